/* What the doctor's checks share. */
#pragma once

#include "doctor/diagnosis.h"
#include "os/perf/kernel.h"

/* A result while it is being made. Its texts are those of an error. */
struct verdict {
    enum check_status status;
    tly_error words;
    int64_t expected, measured;
};

#define VERDICT(verdict, verdict_status, ...)                                                      \
    ((verdict)->status = (verdict_status), (void)error_set(&(verdict)->words, 0, __VA_ARGS__))

/* A check starts from CHECK_OK and no words. A table of them ends with a zeroed one. */
struct check {
    const char *name;
    void (*run)(struct verdict *verdict);
};

extern const struct check ability_checks[], limit_checks[], self_test_checks[];

/* Whether the calling thread can open the event. If not, the verdict says why. */
bool check_event_opens(const char *name, struct verdict *verdict);
