/* What this machine and this user can measure, and why not. */
#pragma once

#include "base/array.h"
#include "base/error.h"
#include "base/intern.h"
#include "event/processor.h"
#include "os/perf/access.h"

#include <sys/utsname.h>

enum finding_status {
    FINDING_OK,
    FINDING_LIMITED,
    FINDING_UNSUPPORTED, /* by the machine */
    FINDING_DENIED,      /* to this user or sandbox */
    FINDING_WRONG,       /* a counter miscounted known work */
};

struct finding {
    const char *check;
    enum finding_status status;
    const char *detail; /* what works, or the cause; may be "" */
    const char *fix;    /* or "" */
    /* Of a proof that ran; else both are 0. */
    int64_t expected, measured;
};

typedef ARRAY(struct finding) finding_list;

struct diagnosis {
    struct utsname system;
    struct processor_id processor;
    struct access access;
    uid_t user;
    finding_list abilities, limits, proofs;
    struct intern texts;
};

/* Measures only the calling thread, and changes nothing. `diagnosis` must be zeroed, and must be
 * freed even after a failure. */
int diagnosis_make(struct diagnosis *diagnosis, tly_error *error);
void diagnosis_free(struct diagnosis *diagnosis);

bool diagnosis_has_wrong_count(const struct diagnosis *diagnosis);
