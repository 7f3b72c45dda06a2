/* What every C test includes. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
/* cmocka needs those first. */
#include <cmocka.h>

#include "base/error.h"

#define TEST(name) static void name(__attribute__((unused)) void **state)

#define SKIP(...)                                                                                  \
    do {                                                                                           \
        print_message("skipped: " __VA_ARGS__);                                                    \
        print_message("\n");                                                                       \
        skip();                                                                                    \
    } while (0)

/* For calls that take `&test_error`: a failure shows its message. */
extern tly_error test_error;
#define assert_ok(call)                                                                            \
    do {                                                                                           \
        if ((call) < 0)                                                                            \
            test_fail(__FILE__, __LINE__, #call, test_error.message);                              \
    } while (0)

#define assert_contains(text, part) test_contains(__FILE__, __LINE__, text, part)
void test_contains(const char *file, int line, const char *text, const char *part);
__attribute__((noreturn)) void test_fail(const char *file, int line, const char *what,
                                         const char *detail);

/* These paths hold until the test program ends. */
/* A file of the build folder, such as "tallyho" or "tests/programs/threads". */
const char *test_built(const char *name);
/* A file of the data from real hardware. Skips the test if that is absent. */
const char *test_data(const char *name);
/* A name in a folder that is removed when the test program ends. */
const char *test_scratch(const char *name);
