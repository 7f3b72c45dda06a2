#include "event/presets.h"

#include "base/engine_call.h"

#include <strings.h>

#define DATA_ACCESSES (COUNT_BIT(LOADS) | COUNT_BIT(STORES))
#define SIMULATED(counts) .engine_counts = (counts), TLY_SOURCE_SIMULATED
#define EXACT(counts) .engine_counts = (counts), TLY_SOURCE_EXACT
#define MINUS(counts) .subtracted_counts = (counts)
#define PACKED(precision)                                                                          \
    (AMOUNT_BIT(128_##precision) | AMOUNT_BIT(256_##precision) | AMOUNT_BIT(512_##precision))

static const char vendor_only[] = "no portable, exact or simulated event counts it; 'tallyho list "
                                  "vendor' shows this CPU's own events";
static const char no_operation[] =
    "floating-point instructions are not counted by operation; PAPI_FP_INS counts them all";
static const char no_l1_hits[] =
    "a string instruction is one access but can miss many lines, so hits are not counted; "
    "PAPI_L1_DCA and PAPI_L1_DCM count accesses and misses";
static const char no_stall_cause[] =
    "stalls for loads and for stores are not counted apart; PAPI_MEM_SCY counts both";

const struct preset presets[] = {
    /* Instructions and operations */
    {"PAPI_TOT_INS", "Instructions retired", "instructions"},
    {"PAPI_TOT_IIS", "Instructions issued, including those on a wrong path",
     .reason = "CPUs count issued micro-operations instead; PAPI_TOT_INS counts the instructions "
               "that retired"},
    {"PAPI_INT_INS", "Arithmetic and logic in general registers", "integer-instructions"},
    {"PAPI_LD_INS", "Instructions that read memory", "loads"},
    {"PAPI_SR_INS", "Instructions that write memory", "stores"},
    {"PAPI_LST_INS", "Loads plus stores", EXACT(DATA_ACCESSES)},
    {"PAPI_FP_INS", "Floating-point arithmetic instructions", "fp-instructions"},
    {"PAPI_FP_OPS", "Floating-point operations", "flops"},
    {"PAPI_SP_OPS", "Single-precision operations", "flops-sp"},
    {"PAPI_DP_OPS", "Double-precision operations", "flops-dp"},
    {"PAPI_VEC_INS", "Instructions on whole vectors", "vector-instructions"},
    {"PAPI_VEC_SP", "Single-precision vector arithmetic; a fused multiply-add is two",
     EXACT(PACKED(SINGLE))},
    {"PAPI_VEC_DP", "Double-precision vector arithmetic; a fused multiply-add is two",
     EXACT(PACKED(DOUBLE))},
    {"PAPI_FMA_INS", "Floating-point fused multiply-adds", .reason = no_operation},
    {"PAPI_FML_INS", "Floating-point multiplications", .reason = no_operation},
    {"PAPI_FAD_INS", "Floating-point additions", .reason = no_operation},
    {"PAPI_FDV_INS", "Floating-point divisions", .reason = no_operation},
    {"PAPI_FSQ_INS", "Floating-point square roots", .reason = no_operation},
    {"PAPI_FNV_INS", "Floating-point reciprocals", .reason = no_operation},
    {"PAPI_SYC_INS", "Barriers and other instructions that synchronise", .reason = vendor_only},
    {"PAPI_CSR_TOT", "Conditional stores", .reason = vendor_only},
    {"PAPI_CSR_SUC", "Conditional stores that took effect", .reason = vendor_only},
    {"PAPI_CSR_FAL", "Conditional stores that had no effect", .reason = vendor_only},

    /* Branches */
    {"PAPI_BR_INS", "Branches of every kind", "branches"},
    {"PAPI_BR_CN", "Conditional branches", "conditional-branches"},
    {"PAPI_BR_UCN", "Branches with no condition", EXACT(COUNT_BIT(BRANCHES)),
     MINUS(COUNT_BIT(CONDITIONAL_BRANCHES))},
    {"PAPI_BR_TKN", "Conditional branches that jumped", EXACT(COUNT_BIT(CONDITIONAL_BRANCHES)),
     MINUS(AMOUNT_BIT(NOT_TAKEN))},
    {"PAPI_BR_NTK", "Conditional branches that fell through", "not-taken-branches"},
    {"PAPI_BR_MSP", "Mispredicted branches", "branch-misses"},
    {"PAPI_BR_PRC", "Conditional branches that were predicted rightly",
     SIMULATED(COUNT_BIT(CONDITIONAL_BRANCHES)), MINUS(AMOUNT_BIT(CONDITIONAL_MISSES))},
    {"PAPI_BTAC_M", "Branches whose target the predictor lacked", .reason = vendor_only},

    /* Cycles */
    {"PAPI_TOT_CYC", "Core clock cycles", "cycles"},
    {"PAPI_REF_CYC", "Cycles of a clock with a fixed rate", "ref-cycles"},
    {"PAPI_STL_ICY", "Cycles in which the front end delivered nothing", "stalled-cycles-frontend"},
    {"PAPI_RES_STL", "Cycles in which the back end accepted nothing", "stalled-cycles-backend"},
    {"PAPI_MEM_SCY", "Cycles lost to data cache and TLB misses", "memory-bound-cycles"},
    {"PAPI_MEM_RCY", "Cycles lost to loads", .reason = no_stall_cause},
    {"PAPI_MEM_WCY", "Cycles lost to stores", .reason = no_stall_cause},
    {"PAPI_FUL_ICY", "Cycles that issued at the full width", .reason = vendor_only},
    {"PAPI_STL_CCY", "Cycles that retired nothing",
     SIMULATED(AMOUNT_BITS(FRONTEND_CYCLES, CORE_CYCLES))},
    {"PAPI_FUL_CCY", "Cycles that retired at the full width", "retiring-cycles"},
    {"PAPI_FP_STAL", "Cycles in which a floating-point unit waited", .reason = vendor_only},
    {"PAPI_BRU_IDL", "Cycles with no work for the branch units", .reason = vendor_only},
    {"PAPI_FXU_IDL", "Cycles with no work for the integer units", .reason = vendor_only},
    {"PAPI_FPU_IDL", "Cycles with no work for the floating-point units", .reason = vendor_only},
    {"PAPI_LSU_IDL", "Cycles with no work for the load and store units", .reason = vendor_only},

    /* The level 1 caches */
    {"PAPI_L1_DCA", "Data accesses that reached level 1", SIMULATED(DATA_ACCESSES),
     "L1D_CACHE_ACCESS"},
    {"PAPI_L1_DCM", "Data accesses that missed level 1",
     SIMULATED(AMOUNT_BITS(L1_LOAD_MISSES, L1_STORE_MISSES)), "L1D:REPLACEMENT|L1D_CACHE_REFILL"},
    {"PAPI_L1_DCH", "Data accesses that hit in level 1", .reason = no_l1_hits},
    {"PAPI_L1_ICA", "Instruction fetches that reached level 1", "L1-icache-loads"},
    {"PAPI_L1_ICM", "Instruction fetches that missed level 1", "L1-icache-load-misses"},
    {"PAPI_L1_ICH", "Instruction fetches that hit in level 1", SIMULATED(COUNT_BIT(INSTRUCTIONS)),
     MINUS(AMOUNT_BIT(L1_FETCH_MISSES))},
    {"PAPI_L1_TCA", "All accesses that reached level 1",
     SIMULATED(COUNT_BIT(INSTRUCTIONS) | DATA_ACCESSES)},
    {"PAPI_L1_TCM", "All accesses that missed level 1",
     SIMULATED(AMOUNT_BITS(L1_FETCH_MISSES, L1_STORE_MISSES))},
    {"PAPI_L1_TCH", "All accesses that hit in level 1", .reason = no_l1_hits},
    {"PAPI_L1_DCR", "Loads that reached level 1", "L1-dcache-loads"},
    {"PAPI_L1_LDM", "Loads that missed level 1", "L1-dcache-load-misses"},
    {"PAPI_L1_DCW", "Stores that reached level 1", "L1-dcache-stores"},
    {"PAPI_L1_STM", "Stores that missed level 1", "L1-dcache-store-misses"},
    {"PAPI_L1_ICR", "Reads of code that reached level 1", "L1-icache-loads"},
    {"PAPI_L1_ICW", "Writes of code into level 1", .reason = vendor_only},
    {"PAPI_L1_TCR", "Loads and fetches that reached level 1",
     SIMULATED(COUNT_BIT(INSTRUCTIONS) | COUNT_BIT(LOADS))},
    {"PAPI_L1_TCW", "All writes that reached level 1", "L1-dcache-stores"},

    /* The level 2 cache */
    {"PAPI_L2_DCA", "Data accesses that reached level 2",
     SIMULATED(AMOUNT_BITS(L1_LOAD_MISSES, L1_STORE_MISSES))},
    {"PAPI_L2_DCM", "Data accesses that missed level 2",
     SIMULATED(AMOUNT_BITS(L2_LOAD_MISSES, L2_PREFETCH_MISSES))},
    {"PAPI_L2_DCH", "Data accesses that hit in level 2",
     SIMULATED(AMOUNT_BITS(L1_LOAD_MISSES, L1_STORE_MISSES)),
     MINUS(AMOUNT_BITS(L2_LOAD_MISSES, L2_PREFETCH_MISSES))},
    {"PAPI_L2_ICA", "Instruction fetches that reached level 2",
     SIMULATED(AMOUNT_BIT(L1_FETCH_MISSES)), "L2_RQSTS:ALL_CODE_RD"},
    {"PAPI_L2_ICM", "Instruction fetches that missed level 2",
     SIMULATED(AMOUNT_BIT(L2_FETCH_MISSES)), "L2_RQSTS:CODE_RD_MISS"},
    {"PAPI_L2_ICH", "Instruction fetches that hit in level 2",
     SIMULATED(AMOUNT_BIT(L1_FETCH_MISSES)), MINUS(AMOUNT_BIT(L2_FETCH_MISSES))},
    {"PAPI_L2_TCA", "All accesses that reached level 2",
     SIMULATED(AMOUNT_BITS(L1_FETCH_MISSES, L1_STORE_MISSES)),
     "L2_RQSTS:REFERENCES|L2D_CACHE_ACCESS"},
    {"PAPI_L2_TCM", "All accesses that missed level 2",
     SIMULATED(AMOUNT_BITS(L2_FETCH_MISSES, L2_PREFETCH_MISSES)), "L2_RQSTS:MISS|L2D_CACHE_REFILL"},
    {"PAPI_L2_TCH", "All accesses that hit in level 2",
     SIMULATED(AMOUNT_BITS(L1_FETCH_MISSES, L1_STORE_MISSES)),
     MINUS(AMOUNT_BITS(L2_FETCH_MISSES, L2_PREFETCH_MISSES))},
    {"PAPI_L2_DCR", "Loads that reached level 2", SIMULATED(AMOUNT_BIT(L1_LOAD_MISSES)),
     "L2_RQSTS:ALL_DEMAND_DATA_RD"},
    {"PAPI_L2_LDM", "Loads that missed level 2", SIMULATED(AMOUNT_BIT(L2_LOAD_MISSES)),
     "L2_RQSTS:DEMAND_DATA_RD_MISS"},
    {"PAPI_L2_DCW", "Stores that reached level 2", SIMULATED(AMOUNT_BIT(L1_STORE_MISSES)),
     "L2_RQSTS:ALL_RFO"},
    {"PAPI_L2_STM", "Stores that missed level 2", SIMULATED(AMOUNT_BIT(L2_STORE_MISSES)),
     "L2_RQSTS:RFO_MISS"},
    {"PAPI_L2_ICR", "Reads of code that reached level 2", SIMULATED(AMOUNT_BIT(L1_FETCH_MISSES)),
     "L2_RQSTS:ALL_CODE_RD"},
    {"PAPI_L2_ICW", "Writes of code into level 2", .reason = vendor_only},
    {"PAPI_L2_TCR", "Loads and fetches that reached level 2",
     SIMULATED(AMOUNT_BITS(L1_FETCH_MISSES, L1_LOAD_MISSES))},
    {"PAPI_L2_TCW", "All writes that reached level 2", SIMULATED(AMOUNT_BIT(L1_STORE_MISSES)),
     "L2_RQSTS:ALL_RFO"},
    {"PAPI_PRF_DM", "Prefetches that missed level 2", "L2-prefetch-misses"},

    /* The last-level cache stands for level 3 */
    {"PAPI_L3_DCA", "Data accesses that reached the last level",
     SIMULATED(AMOUNT_BITS(L2_LOAD_MISSES, L2_PREFETCH_MISSES))},
    {"PAPI_L3_DCM", "Data accesses that missed the last level",
     SIMULATED(AMOUNT_BITS(LLC_LOAD_MISSES, LLC_PREFETCH_MISSES))},
    {"PAPI_L3_DCH", "Data accesses that hit in the last level",
     SIMULATED(AMOUNT_BITS(L2_LOAD_MISSES, L2_PREFETCH_MISSES)),
     MINUS(AMOUNT_BITS(LLC_LOAD_MISSES, LLC_PREFETCH_MISSES))},
    {"PAPI_L3_ICA", "Instruction fetches that reached the last level",
     SIMULATED(AMOUNT_BIT(L2_FETCH_MISSES)), "L2_RQSTS:CODE_RD_MISS"},
    {"PAPI_L3_ICM", "Instruction fetches that missed the last level",
     SIMULATED(AMOUNT_BIT(LLC_FETCH_MISSES))},
    {"PAPI_L3_ICH", "Instruction fetches that hit in the last level",
     SIMULATED(AMOUNT_BIT(L2_FETCH_MISSES)), MINUS(AMOUNT_BIT(LLC_FETCH_MISSES))},
    {"PAPI_L3_TCA", "All accesses that reached the last level",
     SIMULATED(AMOUNT_BITS(L2_FETCH_MISSES, L2_PREFETCH_MISSES)), "LONGEST_LAT_CACHE:REFERENCE"},
    {"PAPI_L3_TCM", "All accesses that missed the last level",
     SIMULATED(AMOUNT_BITS(LLC_FETCH_MISSES, LLC_PREFETCH_MISSES)), "LONGEST_LAT_CACHE:MISS"},
    {"PAPI_L3_TCH", "All accesses that hit in the last level",
     SIMULATED(AMOUNT_BITS(L2_FETCH_MISSES, L2_PREFETCH_MISSES)),
     MINUS(AMOUNT_BITS(LLC_FETCH_MISSES, LLC_PREFETCH_MISSES))},
    {"PAPI_L3_DCR", "Loads that reached the last level", "LLC-loads"},
    {"PAPI_L3_LDM", "Loads that missed the last level", "LLC-load-misses"},
    {"PAPI_L3_DCW", "Stores that reached the last level", "LLC-stores"},
    {"PAPI_L3_STM", "Stores that missed the last level", "LLC-store-misses"},
    {"PAPI_L3_ICR", "Reads of code that reached the last level",
     SIMULATED(AMOUNT_BIT(L2_FETCH_MISSES)), "L2_RQSTS:CODE_RD_MISS"},
    {"PAPI_L3_ICW", "Writes of code into the last level", .reason = vendor_only},
    {"PAPI_L3_TCR", "Loads and fetches that reached the last level",
     SIMULATED(AMOUNT_BITS(L2_FETCH_MISSES, L2_LOAD_MISSES))},
    {"PAPI_L3_TCW", "All writes that reached the last level", "LLC-stores"},

    /* TLBs, coherence and interrupts */
    {"PAPI_TLB_DM", "Loads and stores that missed the data TLB",
     SIMULATED(AMOUNT_BITS(TLB_LOAD_MISSES, TLB_STORE_MISSES))},
    {"PAPI_TLB_IM", "Fetches that missed the instruction TLB", "iTLB-load-misses"},
    {"PAPI_TLB_TL", "All misses of the TLBs",
     .reason = "no one event has both TLBs, and the instruction TLB is not simulated; count "
               "dTLB-load-misses, dTLB-store-misses and iTLB-load-misses"},
    {"PAPI_TLB_SD", "TLB flushes that another CPU asked for",
     .reason = "it is the kernel's work; the tracepoint tlb:tlb_flush counts flushes"},
    {"PAPI_CA_SNP", "Snoops of the cache", .reason = vendor_only},
    {"PAPI_CA_SHR", "Requests to own a line that is shared", .reason = vendor_only},
    {"PAPI_CA_CLN", "Requests to own a line that is clean", .reason = vendor_only},
    {"PAPI_CA_INV", "Requests to drop a line", .reason = vendor_only},
    {"PAPI_CA_ITV", "Requests for a line that another core holds", .reason = vendor_only},
    {"PAPI_HW_INT", "Interrupts from devices",
     .reason = "it is the kernel's work; the tracepoint irq:irq_handler_entry counts interrupts"},
};

const struct preset *preset_find(const char *name)
{
    if (strncasecmp(name, "PAPI_", sizeof "PAPI_" - 1) != 0)
        return NULL;
    for (size_t i = 0; i < PRESET_COUNT; i++)
        if (!strcasecmp(name, presets[i].name))
            return &presets[i];
    return NULL;
}
