/* What this machine and this user can measure, and why not. */
#pragma once

#include "base/array.h"
#include "base/error.h"
#include "base/intern.h"
#include "event/processor.h"
#include "os/perf/access.h"

#include <sys/utsname.h>

enum check_status {
    CHECK_OK,
    CHECK_LIMITED,
    CHECK_UNSUPPORTED, /* by the machine */
    CHECK_DENIED,      /* to this user or sandbox */
    CHECK_WRONG,       /* a counter miscounted known work */
};

struct check_result {
    const char *check;
    enum check_status status;
    const char *detail; /* what works, or the cause; may be "" */
    const char *fix;    /* or "" */
    /* Of a self-test that ran; else both are 0. */
    int64_t expected, measured;
};

typedef ARRAY(struct check_result) check_results;

struct diagnosis {
    struct utsname system;
    struct processor_id processor;
    struct access access;
    uid_t user;
    check_results abilities, limits, self_tests;
    struct intern texts;
};

/* Measures only the calling thread, and changes nothing. `diagnosis` must be zeroed, and must be
 * freed even after a failure. */
int diagnosis_make(struct diagnosis *diagnosis, tly_error *error);
void diagnosis_free(struct diagnosis *diagnosis);

bool diagnosis_has_wrong_count(const struct diagnosis *diagnosis);
