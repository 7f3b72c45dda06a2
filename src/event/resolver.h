/* What the files of this folder share while they resolve one event.
 *
 * Each resolve_ function tries one kind of name. It returns 1 if it has filled in the event, 0 if
 * the name is not of its kind, or a negative error. */
#pragma once

#include "event/lookup.h"
#include "event/modifiers.h"
#include "event/pmu.h"
#include "event/portable.h"

struct resolver {
    struct intern *storage;
    const struct event_lookups *lookups; /* never NULL */
    tly_error *error;
    pmu_list cores; /* read when first needed */

    struct event *event;
    struct modifiers modifiers; /* its group's, and then its own too */
};

/* Fills in `resolver->event` from its name, which is shorter than EVENT_NAME_LIMIT. */
int resolve_event(struct resolver *resolver);

/* Makes `cores` hold at least one PMU: a stand-in if the kernel shows none. */
int resolver_load_cores(struct resolver *resolver);
int resolver_find_pmus(struct resolver *resolver, const char *pattern, pmu_list *found);
int resolver_add_part(struct resolver *resolver, const struct pmu *pmu,
                      const struct perf_event_attr *attr);
/* Whether an event must name its PMU, because the kernel's default may not cover all `cores`. */
bool resolver_must_name_core(const struct resolver *resolver);
/* Makes a hardware event of one of the kernel's fixed types count on this core type alone. */
void resolver_aim_at_core(const struct resolver *resolver, const struct pmu *core,
                          struct perf_event_attr *attr);
/* Adds an event of one of the kernel's fixed types, on each core type if it is a hardware one. */
int resolver_add_generic(struct resolver *resolver, const struct perf_event_attr *attr);
/* Marks the event as a valid name that this machine cannot count. Returns 1. */
PRINTF_LIKE(3)
int resolver_refuse(struct resolver *resolver, tly_status status, const char *reason, ...);
/* Refuses an event whose PMU was not found. Returns 1. */
int resolver_refuse_absent_pmu(struct resolver *resolver, const char *pmu);

/* terms.c */
int resolve_pmu_terms(struct resolver *resolver, const char *pattern, const char *terms);
int resolve_alias(struct resolver *resolver, const char *name);
int resolve_definition(struct resolver *resolver, const char *name);
/* Applies terms such as period=1000, which need no PMU, to the parts that the event has. */
int resolver_apply_settings(struct resolver *resolver, const char *terms);

/* breakpoint.c: `text` is what follows "mem:". */
int resolve_breakpoint(struct resolver *resolver, char *text);

/* vendor.c */
int resolve_vendor(struct resolver *resolver, const char *text);

/* tracepoint.c */
int resolve_tracepoint(struct resolver *resolver, const char *text);
/* Refuses what looks like a tracepoint, if their names can't be read here. */
int resolve_hidden_tracepoint(struct resolver *resolver, const char *text);

/* resolve.c: "r5100c0" or "r0x5100c0". */
bool raw_code_parse(const char *name, uint64_t *code);
