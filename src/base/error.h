/* A function that can fail returns 0 or a negative errno value, and describes the failure in the
 * caller's tly_error, which may be NULL. */
#pragma once

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <tallyho/types.h>

#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))

/* In a PRINTF_LIKE function, formats its arguments into an array of char. */
#define FORMAT_INTO(buffer, format)                                                                \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        vsnprintf(buffer, sizeof(buffer), format, arguments);                                      \
        va_end(arguments);                                                                         \
    } while (0)

/* Returns from the calling function if `call` gives a negative value. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        int failure_ = (call);                                                                     \
        if (failure_ < 0)                                                                          \
            return failure_;                                                                       \
    } while (0)

PRINTF_LIKE(3) int error_set(tly_error *error, int code, const char *format, ...);
PRINTF_LIKE(3) int error_set_system(tly_error *error, int code, const char *format, ...);

/* Lets compilers and analysers see that a failure is never 0. */
static inline int error_negative(int code)
{
    return code < 0 ? code : -EIO;
}

/* `return FAIL(error, EINVAL, "%s is not a number", text);` gives -EINVAL. */
#define FAIL(error, code, ...) error_negative(error_set(error, code, __VA_ARGS__))
/* The same, with ": " and the system's words for `code` (errno, of either sign) appended. */
#define FAIL_SYSTEM(error, code, ...) error_negative(error_set_system(error, code, __VA_ARGS__))
#define FAIL_MEMORY(error) FAIL(error, ENOMEM, "out of memory")

/* Hands on a failure that was kept, if there is one. Returns its code. */
int error_pass_on(tly_error *error, const tly_error *kept);

/* Adds the smallest fix to an error that has been set. */
PRINTF_LIKE(2) void error_hint(tly_error *error, const char *format, ...);
/* Puts context, such as a file's name, and ": " before the message of an error that is set. */
PRINTF_LIKE(2) void error_prefix(tly_error *error, const char *format, ...);
