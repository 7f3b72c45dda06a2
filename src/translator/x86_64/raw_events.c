/* The raw event codes of the virtual PMU, which are those of Intel's Skylake server cores. */
#include "base/array.h"
#include "base/engine_event.h"
#include "translator/core/event_code.h"

enum {
    EVENT_SELECT = 0xff,
    /* USR, OS, pin control, INT and EN, which the kernel sets for itself */
    IGNORED_BITS = 0x5b << 16,
};

#define MISSES(level, kind) AMOUNT_BIT(level##_##kind##_MISSES)
#define DATA_MISSES(level) AMOUNT_BITS(level##_LOAD_MISSES, level##_STORE_MISSES)
#define BACKEND_CYCLES AMOUNT_BITS(MEMORY_CYCLES, CORE_CYCLES)

/* A config has the event select in its low byte, the unit mask in the next, and the counter mask in
 * the fourth. */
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
    /* BR_INST_RETIRED and BR_MISP_RETIRED */
    {0x00c4, {COUNT_BIT(BRANCHES)}},                        /* ALL_BRANCHES */
    {0x04c4, {COUNT_BIT(BRANCHES)}},                        /* ALL_BRANCHES_PEBS */
    {0x10c4, {AMOUNT_BIT(NOT_TAKEN)}},                      /* NOT_TAKEN */
    {0x20c4, {COUNT_BIT(BRANCHES), AMOUNT_BIT(NOT_TAKEN)}}, /* NEAR_TAKEN */
    {0x00c5, {ALL_BRANCH_MISSES}},                          /* ALL_BRANCHES */
    {0x04c5, {ALL_BRANCH_MISSES}},                          /* ALL_BRANCHES_PEBS */
    /* BR_MISP_EXEC */
    {0xff89, {ALL_BRANCH_MISSES}},           /* ALL_BRANCHES */
    {0xe489, {AMOUNT_BIT(INDIRECT_MISSES)}}, /* INDIRECT */
    /* MEM_LOAD_RETIRED. A line that was prefetched is a hit in L2. */
    {0x01d1, {COUNT_BIT(LOADS), MISSES(L1, LOAD)}},  /* L1_HIT */
    {0x02d1, {MISSES(L1, LOAD), MISSES(L2, LOAD)}},  /* L2_HIT */
    {0x04d1, {MISSES(L2, LOAD), MISSES(LLC, LOAD)}}, /* L3_HIT */
    {0x08d1, {MISSES(L1, LOAD)}},                    /* L1_MISS */
    {0x10d1, {MISSES(L2, LOAD)}},                    /* L2_MISS */
    {0x20d1, {MISSES(LLC, LOAD)}},                   /* L3_MISS */
    /* OFFCORE_REQUESTS */
    {0x08b0, {MISSES(L2, LOAD) | MISSES(L2, PREFETCH)}}, /* ALL_DATA_RD */
    {0x10b0, {MISSES(LLC, LOAD)}},                       /* L3_MISS_DEMAND_DATA_RD */
    {0x80b0, {ALL_L2_MISSES}},                           /* ALL_REQUESTS */
    /* DTLB_LOAD_MISSES and DTLB_STORE_MISSES. Every page has 4 KiB. */
    {0x0108, {MISSES(TLB, LOAD)}},  /* MISS_CAUSES_A_WALK */
    {0x0208, {MISSES(TLB, LOAD)}},  /* WALK_COMPLETED_4K */
    {0x0e08, {MISSES(TLB, LOAD)}},  /* WALK_COMPLETED */
    {0x0149, {MISSES(TLB, STORE)}}, /* MISS_CAUSES_A_WALK */
    {0x0249, {MISSES(TLB, STORE)}}, /* WALK_COMPLETED_4K */
    {0x0e49, {MISSES(TLB, STORE)}}, /* WALK_COMPLETED */

    {0x0151, {DATA_MISSES(L1)}},               /* L1D.REPLACEMENT */
    {0x0283, {MISSES(L1, FETCH)}},             /* ICACHE_64B.IFTAG_MISS */
    {0x1ff1, {ALL_L2_MISSES}},                 /* L2_LINES_IN.ALL */
    {0x4f2e, {ALL_L2_MISSES}},                 /* LONGEST_LAT_CACHE.REFERENCE */
    {0x412e, {ALL_LLC_MISSES}},                /* LONGEST_LAT_CACHE.MISS */
    {0x01a2, {BACKEND_CYCLES}},                /* RESOURCE_STALLS.ANY */
    {0x140014a3, {AMOUNT_BIT(MEMORY_CYCLES)}}, /* CYCLE_ACTIVITY.STALLS_MEM_ANY */
    {0x0400019c,
     {AMOUNT_BIT(FRONTEND_CYCLES)}}, /* IDQ_UOPS_NOT_DELIVERED.CYCLES_0_UOPS_DELIV.CORE */
    /* UOPS_RETIRED.ALL below 1, and from 4. In the model, a cycle is either full or lost. */
    {0x018001c2, {AMOUNT_BITS(FRONTEND_CYCLES, CORE_CYCLES)}},
    {0x040001c2, {AMOUNT_BIT(RETIRING_CYCLES)}},
};

/* These count separate things, so a unit mask may combine several. */
static const struct raw_event parts[] = {
    /* BR_INST_RETIRED and BR_MISP_RETIRED */
    {0x01c4, {COUNT_BIT(CONDITIONAL_BRANCHES)}}, /* CONDITIONAL */
    {0x02c4, {COUNT_BIT(CALLS)}},                /* NEAR_CALL */
    {0x08c4, {COUNT_BIT(RETURNS)}},              /* NEAR_RETURN */
    {0x01c5, {AMOUNT_BIT(CONDITIONAL_MISSES)}},  /* CONDITIONAL */
    {0x08c5, {AMOUNT_BIT(RETURN_MISSES)}},       /* RET */
    /* MEM_INST_RETIRED */
    {0x81d0, {COUNT_BIT(LOADS)}},   /* ALL_LOADS */
    {0x82d0, {COUNT_BIT(STORES)}},  /* ALL_STORES */
    {0x11d0, {MISSES(TLB, LOAD)}},  /* STLB_MISS_LOADS */
    {0x12d0, {MISSES(TLB, STORE)}}, /* STLB_MISS_STORES */
    /* L2_RQSTS: the misses of each kind, and its hits. Level 1 has no prefetcher. */
    {0x2124, {MISSES(L2, LOAD)}},                             /* DEMAND_DATA_RD_MISS */
    {0x2224, {MISSES(L2, STORE)}},                            /* RFO_MISS */
    {0x2424, {MISSES(L2, FETCH)}},                            /* CODE_RD_MISS */
    {0x3824, {MISSES(L2, PREFETCH)}},                         /* PF_MISS */
    {0x4124, {MISSES(L1, LOAD), MISSES(L2, LOAD)}},           /* DEMAND_DATA_RD_HIT */
    {0x4224, {MISSES(L1, STORE), MISSES(L2, STORE)}},         /* RFO_HIT */
    {0x4424, {MISSES(L1, FETCH), MISSES(L2, FETCH)}},         /* CODE_RD_HIT */
    {0x5824, {AMOUNT_BIT(PREFETCHES), MISSES(L2, PREFETCH)}}, /* PF_HIT */
    {0x8024}, /* hits on modified lines, which go with the others */
    /* OFFCORE_REQUESTS */
    {0x01b0, {MISSES(L2, LOAD)}},  /* DEMAND_DATA_RD */
    {0x02b0, {MISSES(L2, FETCH)}}, /* DEMAND_CODE_RD */
    {0x04b0, {MISSES(L2, STORE)}}, /* DEMAND_RFO */
    /* FP_ARITH_INST_RETIRED */
    {0x01c7, {AMOUNT_BIT(SCALAR_DOUBLE)}},
    {0x02c7, {AMOUNT_BIT(SCALAR_SINGLE)}},
    {0x04c7, {AMOUNT_BIT(128_DOUBLE)}},
    {0x08c7, {AMOUNT_BIT(128_SINGLE)}},
    {0x10c7, {AMOUNT_BIT(256_DOUBLE)}},
    {0x20c7, {AMOUNT_BIT(256_SINGLE)}},
    {0x40c7, {AMOUNT_BIT(512_DOUBLE)}},
    {0x80c7, {AMOUNT_BIT(512_SINGLE)}},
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

struct event_code event_code_of_fixed_counter(uint32_t number)
{
    const uint32_t instructions = 1U << 30, cycles = instructions + 1,
                   reference_cycles = cycles + 1;
    if (number == cycles || number == reference_cycles)
        return (struct event_code){AMOUNT_BITS(RETIRING_CYCLES, CORE_CYCLES)};
    return (struct event_code){number == instructions ? COUNT_BIT(INSTRUCTIONS) : 0};
}
