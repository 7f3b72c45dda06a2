/* Resolves event names to the attributes that perf_event_open takes. */
#pragma once

#include "base/array.h"
#include "base/error.h"
#include "base/intern.h"
#include "event/processor.h"
#include "os/perf/kernel.h"
#include "os/proc/cpus.h"

enum {
    EVENT_NAME_LIMIT = 4096, /* bytes */
    EVENT_LIST_LIMIT = 1 << 16
};

/* What an event counts, whichever way it was spelt, where other code needs to know. */
enum event_meaning {
    EVENT_OTHER,
    EVENT_TASK_CLOCK,
    EVENT_CPU_CLOCK,
    EVENT_CONTEXT_SWITCHES,
    EVENT_MIGRATIONS,
    EVENT_PAGE_FAULTS,
    EVENT_MINOR_FAULTS,
    EVENT_MAJOR_FAULTS,
    EVENT_CYCLES,
    EVENT_INSTRUCTIONS,
    EVENT_BRANCHES,
    EVENT_BRANCH_MISSES,
    EVENT_CACHE_REFERENCES,
    EVENT_CACHE_MISSES,
    /* These have no parts. */
    EVENT_CYCLES_PART,    /* such as retiring-cycles, which only a simulation gives */
    EVENT_FUNCTION_CALLS, /* calls:FUNCTION */
    EVENT_ELAPSED_TIME,   /* duration_time */
    EVENT_USER_TIME,      /* user_time */
    EVENT_SYSTEM_TIME,    /* system_time */
    EVENT_PEAK_MEMORY,    /* max-rss, in bytes */
};

static inline bool meaning_is_cpu_time(enum event_meaning meaning)
{
    return meaning == EVENT_TASK_CLOCK || meaning == EVENT_CPU_CLOCK;
}

/* Since Ice Lake, Intel's top-down events are shares of one counter, which must lead
 * their group. */
enum topdown_role {
    TOPDOWN_NONE,
    TOPDOWN_SHARE,
    TOPDOWN_SLOTS
};

#define TOPDOWN_SLOTS_CONFIG 0x0400

/* The event on one PMU. An event has a part for each core type of a hybrid CPU, or for each box of
 * an uncore PMU, and its count is their sum. */
struct event_part {
    struct perf_event_attr attr; /* what the name says; nothing about reading or inheriting */
    const char *pmu;
    const struct cpus *cpus; /* where the PMU works, or NULL for everywhere */
    bool is_uncore;          /* counts a package and not a task: open it on each of `cpus` */
    bool is_core;            /* takes one of a core's own counters */
    enum topdown_role topdown;
};

struct event {
    const char *name; /* as typed */
    enum event_meaning meaning;
    tly_source source;
    uint64_t engine_counts; /* a mask of the exact engine's counts that it is the sum of, or 0 */
    uint64_t subtracted_counts; /* those of them that are subtracted instead */
    ARRAY(struct event_part) parts;
    int group; /* a group's members share a number above 0; a {group}'s are adjacent */
    const char *unit;
    double scale;
    const char *function;                /* of calls:FUNCTION */
    const char *vendor_name;             /* what libpfm4 encoded for a vendor's PMU, or NULL */
    enum processor_family vendor_family; /* of that PMU, if it is a core's */
    const char *note;                    /* what its name does not tell about its count, or NULL */
    bool is_from_catalog;
    bool names_modes;        /* the user chose among u, k and h, so nothing else may be counted */
    bool names_guests;       /* likewise, with G or H */
    bool counts_kernel;      /* false after :u, also for an event with no parts */
    bool wants_most_precise; /* :P */
    bool reads_group; /* :S, so only its group's first event is sampled, and the rest are read */
    /* A real name that can't be counted here has no parts, and this status and reason. */
    tly_status refusal;
    const char *reason;
};

static inline bool event_is_core(const struct event *event)
{
    return event->parts.count && event->parts.items->is_core;
}

static inline bool event_is_uncore(const struct event *event)
{
    return event->parts.count && event->parts.items->is_uncore;
}

/* Whether the exact engine needs a model of a processor to count it. */
static inline bool event_needs_model(const struct event *event)
{
    return event->engine_counts && event->source != TLY_SOURCE_EXACT &&
           event->meaning != EVENT_INSTRUCTIONS && event->meaning != EVENT_BRANCHES;
}

/* The mask of the exact engine's counts whose sum the event is, or 0 if the engine does not count
 * it. Bit N is count N of a task's totals. `simulates` tells whether the engine has a model. */
static inline uint64_t event_engine_counts(const struct event *event, bool simulates)
{
    return simulates || !event_needs_model(event) ? event->engine_counts : 0;
}

/* The source of its count, if the exact engine counts it. */
static inline tly_source event_engine_source(const struct event *event)
{
    return event_needs_model(event) ? TLY_SOURCE_SIMULATED : TLY_SOURCE_EXACT;
}

/* For hints: the exact engine exists only on x86-64. */
#ifdef __x86_64__
#define IF_EXACT_ENGINE(hint, otherwise) hint
#else
#define IF_EXACT_ENGINE(hint, otherwise) otherwise
#endif

/* A zeroed list is empty. It owns all that its events point to. */
struct event_list {
    ARRAY(struct event) events;
    struct intern storage;
    int group_count;
};

/* Where names come from besides sysfs and libpfm4; see event/lookup.h. */
struct event_lookups;

/* Appends the events of a comma-separated text. `lookups` may be NULL. Only a name that nothing
 * knows (-ENOENT), or bad syntax, is an error, and then nothing is appended. */
int event_list_parse(struct event_list *list, const char *text, const struct event_lookups *lookups,
                     tly_error *error);
/* Whether they count the same in the same way, however they are spelt. */
bool events_are_same(const struct event *a, const struct event *b);
/* A number for `group` that no event of the list has. */
int event_list_new_group(struct event_list *list);
/* Keeps the first `count` events. */
void event_list_truncate(struct event_list *list, size_t count);
void event_list_free(struct event_list *list);
