/* A profile: the samples of one or more recordings, summed by distinct stack, so its size grows
 * with the stacks and not with the samples. Items refer to each other by their index in its arrays,
 * which only grow. Strings live as long as the profile. profile/load.h fills one. */
#pragma once

#include "base/intern.h"
#include "object/identity.h"

struct object;

struct weight {
    uint64_t samples;
    uint64_t period; /* the sum of their periods; shares are shares of this */
};

static inline void weight_add(struct weight *sum, struct weight more)
{
    sum->samples += more.samples;
    sum->period += more.period;
}

struct profile_object {
    const char *path;
    const char *name;      /* the end of the path, or such as "[kernel]"; see profile/labels.h */
    const char *build_id;  /* in hexadecimal, or "" */
    const char *problem;   /* why it has no names, or NULL */
    struct object *object; /* for its code and lines; NULL if it could not be opened */
    bool in_kernel;
};

/* One function of one object. Code that was inlined counts under its own name. */
struct profile_function {
    /* Demangled; UNKNOWN_NAME if there is none; CUT_NAME roots a cut stack. See profile/labels.h.
     */
    const char *name;
    uint32_t object;
    uint32_t line; /* these two are 0 and NULL unless the profile was loaded with `lines` */
    const char *file;
    uint32_t whole; /* the function that it is a line of, or itself */
    struct function_identity identity;
    /* The variant, file and position that its symbol gives; NULL if it was only met inlined. */
    const char *symbol_variant, *unit, *symbol_position;
    const char *short_name; /* see profile/short_names.h; NULL until the profile is labelled */
};

/* One instruction that was sampled or returned to. */
struct profile_instruction {
    uint64_t address;  /* as the object's ELF file numbers it, where that is known */
    uint32_t function; /* the one whose machine code holds it, whatever was inlined there */
};

#define NO_ADDRESS UINT64_MAX /* somewhere in the function */

/* A thread and its name. A thread that execs or renames itself gets another of these. */
struct profile_thread {
    int32_t pid, tid;
    const char *name;
    const char *command_line; /* of its process, with spaces between the words; or NULL */
};

/* All of an event's samples with one stack in one thread. */
struct profile_entry {
    uint32_t stack, thread;
    struct weight weight;
    uint64_t calls; /* of the leaf by its caller, on this stack; the weight may then be zero */
};

/* What the stacks that end in MERGED_NAME held of one caller's calls of one function. */
struct profile_merged {
    uint32_t caller, callee; /* the caller may be NO_FUNCTION */
    uint32_t thread;         /* only with a `timeline_limit`, for views that choose threads later */
    struct weight self, total; /* the total leaves out calls from inside the callee */
    uint64_t calls;
};

/* All of an event's samples that were taken at one instruction. */
struct profile_hit {
    uint32_t instruction;
    struct weight weight;
};

/* A point on the timeline: one sample, with the weight of its thread's nearby dropped samples. */
struct profile_point {
    uint64_t time;  /* ns after the recording's first sample */
    uint32_t entry; /* in its event's entries, which gives the thread and the stack */
    struct weight weight;
};

/* A row of the memory and branch views, or a call site. */
struct profile_bucket {
    uint64_t key[2];
    struct weight weight;
    uint64_t amount; /* latency in cycles, mispredictions or calls */
};

struct profile_histogram {
    ARRAY(struct profile_bucket) rows;
    struct intern keys;
};

/* One thread's sampled stores to one address, from one function. */
struct profile_store {
    uint64_t address;
    int32_t pid, tid;
    uint32_t function;
    uint32_t data; /* a place in `memory_data` */
    uint64_t into; /* its variable */
    uint64_t samples;
};

/* The samples of an event that are missing or incomplete. */
struct profile_stats {
    uint64_t lost;
    bool lost_is_lower_bound;
    uint64_t throttles;
    uint64_t cut;          /* kept samples whose stack does not reach its root */
    uint64_t filtered;     /* samples that the filters left out */
    uint64_t estimated_ns; /* of waits that have the stack of a similar one */
};

/* The part of an event that was sampled on one of a hybrid CPU's core types. */
struct profile_core_type {
    const char *event; /* as it was recorded, among the profile's strings */
    struct weight weight;
};

struct profile_event {
    const char *name;
    const char *unit;       /* of a period: "ns" or "" */
    const char *model;      /* the label of the processor that simulated it, or NULL */
    bool has_stacks;        /* callers were recorded */
    bool lacks_some_stacks; /* but not in all the recordings */
    bool has_calls;         /* the entries have numbers of calls */
    bool is_carrier;        /* a dummy, which only carries the records of mappings and threads */
    bool is_derived; /* its samples are another event's, so only their periods say how much */
    bool is_exact;   /* every instruction was counted, so the samples mean nothing, only periods */
    struct weight total; /* the sum of `entries`, and of `hits` */
    struct profile_stats stats;
    ARRAY(struct profile_core_type) core_types; /* those with samples, if it is their sum */
    ARRAY(struct profile_entry) entries;
    ARRAY(struct profile_hit) hits;
    ARRAY(struct profile_merged) merged;
    /* Only with `timeline_limit`. In order of time within each thread. The weights of a thread's
     * points add up to those of its entries. */
    ARRAY(struct profile_point) timeline;

    struct profile_histogram waits;         /* key: a wait_site; see profile/waits.h */
    struct profile_histogram memory_levels; /* key: see memory_level_name */
    struct profile_histogram
        data_addresses;                   /* key: the cache line, and its place in `memory_data` */
    struct profile_histogram memory_data; /* key: the data's object, and see data_variable */
    struct profile_histogram memory_code; /* key: the function */
    struct profile_histogram branches;    /* key: the instructions that it goes from and to */
    ARRAY(struct profile_store) stores;
    struct intern store_keys;
    /* Key: the instruction and the function that it calls. The weight is inclusive, and counts
     * recursion through the site once. Only with `has_calls`, and the option `instructions`. */
    struct profile_histogram call_sites;

    struct map entry_numbers, hit_numbers, merged_numbers;
};

#define UNKNOWN_NAME "[unknown]"
#define UNKNOWN_FUNCTION 0 /* in a loaded profile, the one for addresses that are in no object */
#define NO_FUNCTION ((1U << 30) - 1) /* it fits the narrowest field for a function */
#define CUT_NAME "[cut]"
#define MERGED_NAME "[merged paths]"

/* Functions, from the leaf to the root. Never empty. */
struct profile_stack {
    const uint32_t *functions;
    size_t depth;
};

/* What the recorder says that it missed, summed over the recordings. */
struct profile_omissions {
    uint64_t lost_records, corruptions;
    uint64_t unseen_ns, cpu_ns;
};

struct profile {
    const char *command;       /* that made the first recording, or "" */
    uint64_t start_time;       /* of the first sample, in ns on the recording's clock */
    uint64_t duration;         /* from the first sample to the last, in ns */
    ARRAY(const char *) notes; /* what a reader must know, such as that a file was cut short */
    bool suggests_debuginfod;  /* servers are configured, and were not asked */
    struct profile_omissions omissions;
    ARRAY(struct profile_event) events;
    ARRAY(struct profile_object) objects;
    ARRAY(struct profile_function) functions;
    ARRAY(struct profile_instruction) instructions;
    ARRAY(struct profile_thread) threads;
    struct intern stacks;
    /* For profile_extend_stack: its results by its arguments, and the room that it fills downwards.
     */
    struct map longer_stacks;
    uint32_t *stack_room, *stack_room_end;
    uint32_t merged_function; /* the one named MERGED_NAME, or 0 */

    struct intern strings, object_keys, function_keys, instruction_keys, thread_keys;
    ARRAY(struct object *) opened; /* all that `objects` point to, which the profile owns */
    struct object *running_kernel; /* one of them, kept because its names are slow to read */
};

static inline size_t profile_stack_count(const struct profile *profile)
{
    return profile->stacks.by_number.count;
}

static inline struct profile_stack profile_stack(const struct profile *profile, uint32_t number)
{
    const struct interned *stack = &profile->stacks.by_number.items[number];
    return (struct profile_stack){stack->bytes, stack->size / sizeof(uint32_t)};
}

static inline struct profile_object *object_of(const struct profile *profile, uint32_t function)
{
    return &profile->objects.items[profile->functions.items[function].object];
}

static inline const char *object_name_of(const struct profile *profile, uint32_t function)
{
    return object_of(profile, function)->name;
}

/* Whether two events' names differ at most in their precision. */
bool event_names_agree(const char *a, const char *b);
/* NULL if it has none, or if `profile` is NULL. "cycles" also finds "cycles:pp". */
const struct profile_event *profile_event_named(const struct profile *profile, const char *name);
/* Fails unless the event is from that model, or from none if `model` is NULL. `action` is what
 * can't be done otherwise, such as "added". */
int profile_check_same_model(const struct profile_event *event, const char *model,
                             const char *action, tly_error *error);

/* Building one by hand. Each returns the number of the thing, added if it is new, or -ENOMEM.
 * A zeroed profile is empty. */
ssize_t profile_add_event(struct profile *profile, const char *name);
ssize_t profile_add_object(struct profile *profile, const char *path, const char *build_id);
ssize_t profile_add_function(struct profile *profile, const char *name, uint32_t object);
/* `symbol` is what the function's symbol says of it, or NULL where it was inlined. */
ssize_t profile_add_identity(struct profile *profile, uint32_t object,
                             const struct function_identity *identity,
                             const struct function_identity *symbol);
ssize_t profile_add_line(struct profile *profile, uint32_t function, const char *file,
                         uint32_t line);
ssize_t profile_add_instruction(struct profile *profile, uint32_t function, uint64_t address);
ssize_t profile_add_thread(struct profile *profile, int32_t pid, int32_t tid, const char *name);
ssize_t profile_add_stack(struct profile *profile, const uint32_t *functions, size_t depth);
/* The stack that has `function` below `callers`, which is an earlier result or -1. It shares their
 * memory where it can, and is not the number that profile_add_stack gives for those functions. */
ssize_t profile_extend_stack(struct profile *profile, ssize_t callers, uint32_t function);
/* Adds to the event's entry, its hit at `instruction`, and its total. Returns the entry's number.
 */
ssize_t profile_add_weight(struct profile_event *event, struct profile_entry entry,
                           uint32_t instruction);
/* The two halves of that, for exact costs, where a stack has no one instruction. */
ssize_t profile_add_entry(struct profile_event *event, struct profile_entry entry);
int profile_add_hit(struct profile_event *event, uint32_t instruction, struct weight weight);
/* These return 0 or -ENOMEM. */
int profile_add_merged(struct profile_event *event, struct profile_merged merged);
int profile_add_core_type(struct profile_event *event, struct profile_core_type part);
int profile_add_bucket(struct profile_histogram *histogram, struct profile_bucket bucket);
PRINTF_LIKE(2) int profile_add_note(struct profile *profile, const char *format, ...);

void profile_event_forget_samples(struct profile_event *event);
/* Forgets every weight and stack, and keeps the events, the names and the losses. For
 * live views. */
void profile_forget_samples(struct profile *profile);
void profile_free(struct profile *profile);
