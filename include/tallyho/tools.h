/* libtallyho-tools: reads catalogs and recordings, Tallyho's or perf's, and measures commands
 * (see tallyho/measure.h). Build with `pkg-config tallyho-tools`.
 *
 *     tly_error error;
 *     tly_profile *profile = tly_profile_open("perf.data", NULL, &error);
 *     const tly_profile_function *hottest = tly_profile_function_at(profile, 0, 0);
 *     if (hottest)
 *         printf("%s: %" PRIu64 " samples\n", hottest->name, hottest->self_samples);
 *     tly_profile_close(profile);
 *
 * A profile never changes once it is open, so any number of threads may read it. All that it
 * returns lives until tly_profile_close. Later releases add fields at the end of the structs that
 * it returns. Nothing here may be called from a signal handler. */
#ifndef TALLYHO_TOOLS_H
#define TALLYHO_TOOLS_H

#include <tallyho/measure.h>

typedef struct tly_profile tly_profile;

/* Zero this struct, and set `size` to its size. Patterns may contain shell wildcards. */
typedef struct tly_profile_options {
    size_t size;
    const char *const *more_paths; /* recordings to merge with the first, ending with NULL */
    const char *event;             /* only events of this name; it may name a core type */
    const char *threads;           /* only these: comma-separated IDs and name patterns */
    const char *function;          /* only stacks with a function that matches this pattern */
    uint64_t from_ns, until_ns;    /* after the first sample; `until_ns` 0 is the end */
    const char *root;              /* a folder to try first for the recorded programs */
    int uses_debuginfod;           /* fetch missing files from the servers in DEBUGINFOD_URLS */
    int hides_inlined;             /* count inlined code as part of the containing function */
} tly_profile_options;

typedef struct tly_profile_event {
    const char *name;
    const char *unit; /* of a period: "ns", or "" for a count */
    uint64_t samples;
    uint64_t period; /* the sum of the samples' periods */
    uint64_t lost;   /* samples that the recorder could not keep */
    uint64_t cut;    /* samples whose stack does not reach its root; it ends with "[cut]" */
    int lost_is_lower_bound;
    int has_stacks; /* if 0, a function's total equals its self cost */
    int has_calls;  /* it is an exact profile with a call graph */
} tly_profile_event;

typedef struct tly_profile_function {
    const char *name;   /* demangled and unique in its object, or "[unknown]" */
    const char *object; /* the file's name, with folders if it needs them, or such as "[kernel]" */
    uint64_t self_samples, self_period;   /* taken in the function itself */
    uint64_t total_samples, total_period; /* including its callees; recursion counts once */
    uint64_t calls;                       /* 0 unless the event `has_calls` */
} tly_profile_function;

/* All of an event's samples with one stack in one thread. */
typedef struct tly_profile_stack {
    const tly_profile_function *const *functions; /* from the leaf to the root */
    size_t depth;
    int pid, tid;
    const char *thread; /* its name */
    uint64_t samples, period;
    uint64_t calls; /* of the leaf by this path; such a stack may have no samples */
} tly_profile_stack;

/* Reads a recording, or standard input for "-". `options` and `error` may be NULL. Returns NULL on
 * failure. A truncated recording can be opened, and gets a note. */
TLY_API tly_profile *tly_profile_open(const char *path, const tly_profile_options *options,
                                      tly_error *error);
/* Accepts NULL. */
TLY_API void tly_profile_close(tly_profile *profile);

/* Indexes start at 0. These return NULL past the end, or if `profile` is NULL. */

TLY_API const tly_profile_event *tly_profile_event_at(const tly_profile *profile, size_t index);
/* The hottest first, by `self_period`. */
TLY_API const tly_profile_function *tly_profile_function_at(const tly_profile *profile,
                                                            size_t event, size_t index);
/* Notes to show with the figures, for example that a program's function names are missing. */
TLY_API const char *tly_profile_note_at(const tly_profile *profile, size_t index);

/* The stack and its array are valid only during the call. Return nonzero to end the visit. */
typedef int tly_stack_visitor(const tly_profile_stack *stack, void *context);

/* Returns 0, the visitor's result, -EINVAL if there is no such event, or -ENOMEM. */
TLY_API int tly_profile_visit_stacks(const tly_profile *profile, size_t event,
                                     tly_stack_visitor *visit, void *context);

/* Opens a catalog of vendor events, for the `catalog` field of a session's or sampler's options.
 * `folder` and `cpu_id` mean the same as --catalog and --cpu-id. If both are NULL, this uses the
 * installed catalog, if any, and reads it only when a name needs it. `error` may be NULL. Returns
 * NULL on failure.
 *
 * Any number of threads may use the catalog, and you may close it once the sessions are open. */
TLY_API tly_catalog *tly_catalog_open(const char *folder, const char *cpu_id, tly_error *error);
/* Accepts NULL. */
TLY_API void tly_catalog_close(tly_catalog *catalog);

#endif
