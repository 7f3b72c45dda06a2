/* Running the command from C, for tests that must also work in the guests, which have no Python. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

struct outcome {
    int status;
    const char *output; /* standard output and error; holds until the test program ends */
};

/* Runs a line of shell, with tallyho and tests/programs on the path. */
PRINTF_LIKE(1) struct outcome test_shell(const char *format, ...);
/* The same as a user with no privileges, who must be able to reach the build folder. */
PRINTF_LIKE(1) struct outcome test_shell_unprivileged(const char *format, ...);

/* A row of `stat --json`. A missing text is "", a missing value NaN, and a missing number -1. */
struct json_row {
    const char *event, *status, *reason, *region;
    double value, low, high, time;
    int cpu;
};

struct json_rows {
    struct json_row items[256];
    size_t count;
};

/* The rows in the output of a command, which must have succeeded. */
struct json_rows test_rows(struct outcome outcome);
#define test_stat(...) test_rows(test_shell("tallyho stat --json " __VA_ARGS__))

/* The name that scripts/guest gives the emulated machine begins so; "" matches any guest. */
bool test_is_in_guest(const char *name);
/* These skip the test unless they hold. Only in a guest may a test change the system. */
void test_need_guest(void);
void test_need_pmu(void);
