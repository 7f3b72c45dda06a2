/* The raw event codes of the virtual PMU, which are those of Intel's Skylake server cores. */
#include "base/array.h"
#include "base/engine_event.h"
#include "translator/core/event_code.h"

enum {
    EVENT_SELECT = 0xff,
    /* USR, OS, pin control, INT and EN, which the kernel sets for itself */
    IGNORED_BITS = 0x5b << 16,
};

#define LOAD_MISSES(level) AMOUNT_BIT(level##_LOAD_MISSES)

/* A config has the event select in its low byte, and the unit mask in the next. */
struct raw_event {
    uint32_t config;
    struct event_code code;
};

/* These match only as they are. */
static const struct raw_event whole_events[] = {
    {0x003c, {ALL_CYCLES}},              /* CPU_CLK_UNHALTED.THREAD_P */
    {0x0300, {ALL_CYCLES}},              /* CPU_CLK_UNHALTED.REF_TSC */
    {0x00c0, {COUNT_BIT(INSTRUCTIONS)}}, /* INST_RETIRED.ANY_P */
    {0x01c0, {COUNT_BIT(INSTRUCTIONS)}}, /* INST_RETIRED.PREC_DIST */
    {0x00c4, {COUNT_BIT(BRANCHES)}},     /* BR_INST_RETIRED.ALL_BRANCHES */
    {0x04c4, {COUNT_BIT(BRANCHES)}},     /* BR_INST_RETIRED.ALL_BRANCHES_PEBS */
    {0x00c5, {ALL_BRANCH_MISSES}},       /* BR_MISP_RETIRED.ALL_BRANCHES */
    {0x04c5, {ALL_BRANCH_MISSES}},       /* BR_MISP_RETIRED.ALL_BRANCHES_PEBS */
    {0x4f2e, {ALL_L2_MISSES}},           /* LONGEST_LAT_CACHE.REFERENCE */
    {0x412e, {ALL_LLC_MISSES}},          /* LONGEST_LAT_CACHE.MISS */
    {0x0151, {AMOUNT_BITS(L1_LOAD_MISSES, L1_STORE_MISSES)}}, /* L1D.REPLACEMENT */
};

/* These count separate things, so a unit mask may combine several. */
static const struct raw_event parts[] = {
    {0x01c4, {COUNT_BIT(CONDITIONAL_BRANCHES)}},   /* BR_INST_RETIRED.CONDITIONAL */
    {0x02c4, {COUNT_BIT(CALLS)}},                  /* BR_INST_RETIRED.NEAR_CALL */
    {0x08c4, {COUNT_BIT(RETURNS)}},                /* BR_INST_RETIRED.NEAR_RETURN */
    {0x01c5, {AMOUNT_BIT(CONDITIONAL_MISSES)}},    /* BR_MISP_RETIRED.CONDITIONAL */
    {0x81d0, {COUNT_BIT(LOADS)}},                  /* MEM_INST_RETIRED.ALL_LOADS */
    {0x82d0, {COUNT_BIT(STORES)}},                 /* MEM_INST_RETIRED.ALL_STORES */
    {0x01d1, {COUNT_BIT(LOADS), LOAD_MISSES(L1)}}, /* MEM_LOAD_RETIRED.L1_HIT */
};

struct event_code event_code_of_raw(uint64_t config)
{
    config &= ~(uint64_t)IGNORED_BITS;
    for (size_t i = 0; i < LENGTH_OF(whole_events); i++)
        if (whole_events[i].config == config)
            return whole_events[i].code;
    uint64_t covered = 0, added = 0, subtracted = 0;
    for (const struct raw_event *part = parts; part < parts + LENGTH_OF(parts); part++) {
        if ((part->config ^ config) & EVENT_SELECT || part->config & ~config)
            continue;
        covered |= part->config;
        added |= part->code.added;
        subtracted |= part->code.subtracted;
    }
    if (covered != config)
        return (struct event_code){0};
    return (struct event_code){added & ~subtracted, subtracted & ~added};
}
