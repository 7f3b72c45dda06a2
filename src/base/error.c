#include "base/error.h"

#include <stdlib.h>
#include <string.h>

int error_set(tly_error *error, int code, const char *format, ...)
{
    if (error) {
        char message[sizeof error->message]; /* an argument may be the old message */
        FORMAT_INTO(message, format);
        memcpy(error->message, message, strlen(message) + 1);
        error->code = error_negative(-abs(code));
        error->hint[0] = '\0';
    }
    return -abs(code);
}

int error_set_system(tly_error *error, int code, const char *format, ...)
{
    char action[sizeof error->message], words[128];
    FORMAT_INTO(action, format);
    return error_set(error, code, "%s: %s", action, strerror_r(abs(code), words, sizeof words));
}

int error_pass_on(tly_error *error, const tly_error *kept)
{
    if (kept->code && error)
        *error = *kept;
    return kept->code;
}

void error_hint(tly_error *error, const char *format, ...)
{
    if (error)
        FORMAT_INTO(error->hint, format);
}

void error_prefix(tly_error *error, const char *format, ...)
{
    if (!error)
        return;
    char context[sizeof error->message], message[sizeof error->message];
    FORMAT_INTO(context, format);
    memcpy(message, error->message, sizeof message);
    snprintf(error->message, sizeof error->message, "%s: %s", context, message);
}
