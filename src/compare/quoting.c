#include "compare/quoting.h"

#include "base/scope.h"
#include "base/text.h"

#include <string.h>

void quoting_follow(struct quoting *quoting, const char *at)
{
    if (EXCHANGE(quoting->is_escaped, false))
        return;
    if (quoting->quote != '\'') {
        quoting->is_escaped = *at == '\\';
        quoting->is_unknown |= *at == '`' || (*at == '$' && strspn(at + 1, "({['")) ||
                               (!quoting->quote && (*at == '#' || text_starts_with(at, "<<")));
    }
    if (*at == quoting->quote)
        quoting->quote = 0;
    else if (!quoting->quote && (*at == '\'' || *at == '"'))
        quoting->quote = *at;
}
