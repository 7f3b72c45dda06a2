/* Checks what this user can measure on this machine, and finds the cause of each limit. */
#pragma once

#include "base/array.h"
#include "base/error.h"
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

enum check_kind {
    CHECK_ABILITY,
    CHECK_LIMIT,
    CHECK_SELF_TEST,
    CHECK_KINDS
};

struct check_result {
    const char *check;
    enum check_kind kind;
    enum check_status status;
    tly_error
        words; /* the message says what works, or why not; the hint is the fix. Either may be "". */
    int64_t expected, measured; /* of a self-test that ran; else both are 0 */
};

struct diagnosis {
    struct utsname system;
    struct processor_id processor;
    struct access access;
    uid_t user;
    bool has_wrong_count;
    ARRAY(struct check_result) results; /* in order of kind */
};

/* Measures only the calling thread, and changes nothing. `diagnosis` must be zeroed, and must be
 * freed even after a failure. */
int diagnosis_make(struct diagnosis *diagnosis, tly_error *error);
void diagnosis_free(struct diagnosis *diagnosis);
