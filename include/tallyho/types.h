/* What every part of the Tallyho API shares. Include <tallyho.h> instead. */
#ifndef TALLYHO_TYPES_H
#define TALLYHO_TYPES_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define TLY_API extern "C" __attribute__((visibility("default")))
#else
#define TLY_API __attribute__((visibility("default")))
#endif

#define TLY_VERSION "0.3.0"

typedef struct tly_session tly_session;
typedef struct tly_catalog tly_catalog;

/* Why something failed. Functions return `code`, which is a negative errno value. */
typedef struct tly_error {
    int code;
    char message[508]; /* the cause */
    char hint[512];    /* how to fix it, or "" */
} tly_error;

/* Only TLY_COUNTED and TLY_ESTIMATED come with a value. */
typedef enum tly_status {
    TLY_NOT_COUNTED,  /* it had no counter, or had one too briefly for an estimate */
    TLY_COUNTED,      /* counted for the whole time */
    TLY_ESTIMATED,    /* multiplexed: counted for part of the time, and scaled */
    TLY_UNSUPPORTED,  /* this machine has no such event */
    TLY_DENIED,       /* this process may not count it */
    TLY_INCONSISTENT, /* the kernel's figures contradict each other */
} tly_status;

typedef enum tly_source {
    TLY_SOURCE_HARDWARE,
    TLY_SOURCE_SOFTWARE,
    TLY_SOURCE_EXACT,     /* binary translation or single-stepping */
    TLY_SOURCE_RUSAGE,    /* resource usage, as from getrusage */
    TLY_SOURCE_SIMULATED, /* a CPU model; don't mix these with hardware counts */
} tly_source;

/* One event's count. Its strings live as long as the session that it came from. */
typedef struct tly_count {
    uint64_t value; /* meaningful only if the status is TLY_COUNTED or TLY_ESTIMATED */
    uint64_t raw;   /* before scaling; equals `value` when counted, and never decreases */
    tly_status status;
    tly_source source;
    double coverage;    /* the share of the time for which it was counted, 0 to 1 */
    const char *event;  /* as it was typed */
    const char *reason; /* why the count is missing or incomplete, and the fix; or NULL */
    const char *unit;   /* of value * scale: "ns", "Joules", or "" for a plain count */
    double scale;       /* 1, except for events such as energy */
    uint64_t low, high; /* an estimate's 95% confidence interval; otherwise both 0 */
    uint64_t reserved[6];
} tly_count;

/* The words that JSON and CSV use: "counted", "not-counted", "hardware" and so on. */
TLY_API const char *tly_status_name(tly_status status);
TLY_API const char *tly_source_name(tly_source source);

#endif
