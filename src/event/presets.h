/* PAPI's preset events, such as PAPI_TOT_INS. */
#pragma once

#include <tallyho/types.h>

/* A preset has one of `portable`, `engine_counts` and `reason`. */
struct preset {
    const char *name, *description;
    const char *portable;     /* the portable event that it is another name for */
    uint64_t engine_counts;   /* as in struct event */
    tly_source source;        /* of those counts */
    const char *vendor_names; /* libpfm4's for the same count, with "|" between them; or NULL */
    uint64_t subtracted_counts;
    const char *reason; /* why nothing counts it */
};

enum {
    PRESET_COUNT = 108
};

extern const struct preset presets[PRESET_COUNT];

/* In any letter case. NULL if there is none. */
const struct preset *preset_find(const char *name);
