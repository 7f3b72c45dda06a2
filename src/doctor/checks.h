/* What the doctor's checks share. */
#pragma once

#include "doctor/diagnosis.h"
#include "os/perf/kernel.h"

#define SET_RESULT(result, result_status, ...)                                                     \
    ((result)->status = (result_status), (void)error_set(&(result)->words, 0, __VA_ARGS__))

/* A check starts from CHECK_OK and no words. A table of them ends with a zeroed one. */
struct check {
    const char *name;
    void (*run)(struct check_result *result); /* may be NULL */
    const char *event;  /* if not NULL, the check fails at once unless this event opens */
    const char *detail; /* what the result says unless the event or `run` says otherwise */
};

extern const struct check ability_checks[], limit_checks[], self_test_checks[];
