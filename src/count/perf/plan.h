/* Which attributes to open for a list of events, and in which kernel groups. */
#pragma once

#include "count/multiplex/multiplexing.h"
#include "count/result/row.h"
#include "event/refusal.h"
#include "target/target.h"

/* One perf_event_attr to open: an event on one PMU. The first perf_event_open finds out what the
 * kernel allows, and the result is kept here. */
struct counter_spec {
    size_t event;
    const struct event_part *part;
    const struct cpus *cpus; /* NULL if it works on every CPU */
    struct perf_event_attr attr;
    /* Specs with the same number, unless it is 0, belong in one event group and are adjacent. */
    int bundle;
    enum topdown_role topdown;
    bool has_topdown_metric; /* some part of its event is a top-down share */
    bool is_topdown_leader;  /* a slots event that the kernel requires; not reported */
    size_t group;            /* the specs of a kernel group are adjacent, and share this number */
    bool can_multiplex;      /* it, or another in its group, needs a hardware counter */
    unsigned set;            /* its event set, from 1; 0 if it always counts */
    bool has_left_group;     /* its {group} fits in no set */
    bool covers_some_cores;  /* the event is missing on another core type */
    bool may_borrow_time;    /* task-clock, which a software group's running time equals */
    bool has_opened, is_user_only;
    tly_source source; /* if the translator is the PMU; else TLY_SOURCE_HARDWARE */
    tly_status status; /* TLY_COUNTED until it is refused */
    const char *reason;
};

struct plan_options {
    bool inherits; /* a thread's events also count the threads and children it starts */
    struct multiplex_options multiplexing;
    bool has_many_instances; /* one for each thread, so every descriptor and call is worth saving */
};

struct plan {
    const struct event_list *events;
    struct plan_options options;
    ARRAY(struct counter_spec) specs;
    bool needs_each_cpu;  /* some event exists on only one of the CPU's core types */
    bool has_split_group; /* some group's events could not run together */
    unsigned sets, current_set;
    struct intern reasons;
    struct refusal_cache refusals;
};

enum {
    PLAN_MOST_IN_GROUP = 64
};

/* Plans every event of the list. Call plan_free whatever it returns. */
int plan_make(struct plan *plan, const struct event_list *events, struct plan_options options,
              tly_error *error);
void plan_free(struct plan *plan);
/* Whether the kernel refuses this event outright. Known once an instance has been opened. */
bool plan_was_refused(const struct plan *plan, size_t event);

/* Appends to a reason, which may be NULL. The result lives as long as the plan. */
void plan_add_note(struct plan *plan, const char **reason, const char *note);

bool specs_share_cpus(const struct counter_spec *a, const struct counter_spec *b);
/* Where to try opening it: on the calling thread or, for an uncore event, on one of its CPUs. */
struct attach_point spec_trial_point(const struct counter_spec *spec);
/* Puts the specs of one kernel group in an order that the kernel takes. */
void specs_order_group(struct counter_spec *specs, size_t count);

static inline bool spec_is_scheduled(const struct plan *plan, const struct counter_spec *spec)
{
    return !spec->set || spec->set == plan->current_set;
}

/* How a spec is opened on one instance. */
struct opening {
    const struct attach_point *where;
    int leader_fd;
    bool is_disabled, starts_at_exec, inherits;
    uint64_t read_format;
};

/* Returns a descriptor. A refusal is a negative errno value, with `status` and `reason` set. */
int plan_open_spec(struct plan *plan, struct counter_spec *spec, const struct opening *how,
                   tly_status *status, const char **reason);
/* Opens a dummy event, whose running time tells how long the target ran. Returns a descriptor or a
 * negative errno value. */
int plan_open_clock(const struct opening *how);
