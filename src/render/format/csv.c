#include "render/format/csv.h"

#include "base/text.h"

#include <string.h>

void csv_write_text(FILE *out, const char *text, const char *separator)
{
    bool needs_quotes = strstr(text, separator) || strpbrk(text, "\"\r\n");
    fputs(needs_quotes ? "\"" : "", out);
    fputs(strspn(text, "=+-@\t\r") ? "'" : "", out);
    while (*text) {
        size_t length = text_character_length(text);
        if (!length)
            fputs("\ufffd", out);
        else if (*text == '"')
            fputs("\"\"", out);
        else
            fwrite(text, 1, length, out);
        text += length ?: 1;
    }
    fputs(needs_quotes ? "\"" : "", out);
}
