#include "metric/builtin.h"

#include "base/array.h"
#include "base/text.h"
#include "event/quirks.h"

#include <string.h>

#define RATE(name, misses, accesses, group, what)                                                  \
    {                                                                                              \
        name, "\"" misses "\" / \"" accesses "\"", what, group ";rates", "100%"                    \
    }
#define MPKI(name, misses, group, what)                                                            \
    {                                                                                              \
        name, "\"" misses "\" / instructions", what " per thousand instructions", group ";mpki",   \
            "1000MPKI"                                                                             \
    }
#define MIX(name, event, what)                                                                     \
    {                                                                                              \
        name "_share", "\"" event "\" / instructions", what ", as a share of all instructions",    \
            "mix", "100%"                                                                          \
    }
#define SHARE(name, for_cpus, formula)                                                             \
    {                                                                                              \
#name, formula, name##_description, "topdown;TopdownL1", "100%", .cpus = (for_cpus)        \
    }
#define PART(name, for_cpus, formula)                                                              \
    {                                                                                              \
        name, formula, NULL, "", .cpus = (for_cpus)                                                \
    }
/* A hypervisor that filters the code leaves its count at 0, which then gives no value. */
#define STALLS(event, code)                                                                        \
    PART(event "_count", arm,                                                                      \
         event " if has_event(" event ") else (cpu@event=" code "@ if cpu@event=" code             \
               "@ else 0 / 0)")

static const char simulated[] = SIMULATED_CPU;
static const char intel[] = "GenuineIntel-.*";
static const char ice_lake[] = "GenuineIntel-6-(" MODELS_ICE_LAKE_TO_ROCKET_LAKE ")";
static const char ivy_bridge_to_rocket_lake[] =
    "GenuineIntel-6-(" MODELS_IVY_BRIDGE_TO_COMET_LAKE "|" MODELS_ICE_LAKE_TO_ROCKET_LAKE ")";
static const char alder_lake[] = "GenuineIntel-6-(97|9A|B7|BA|BF)";
static const char sapphire_rapids[] = "GenuineIntel-6-(8F|AD|AE|CF)";
static const char amd[] = "(AuthenticAMD|HygonGenuine)-.*";
static const char zen_4[] = "AuthenticAMD-25-[167A][0-9A-F]";
static const char zen_4_or_5[] = "AuthenticAMD-(25-[167A][0-9A-F]|26-[0-9A-F]+)";
static const char arm[] = "0x(00000000)?[1-9a-f][0-9a-f]{7}";
static const char power[] = "0x00[1-9a-f][0-9a-f]....";
static const char neoverse_v1[] = "0x(00000000)?41.fd40.";
static const char neoverse_n2_or_v2[] = "0x(00000000)?41.fd4[9f].";

static const char frontend_bound_description[] = "Issue slots that the front end left empty";
static const char bad_speculation_description[] = "Issue slots spent on work that was discarded";
static const char backend_bound_description[] = "Issue slots that the back end could not take";
static const char retiring_description[] = "Issue slots spent on work that retired";
static const char smt_contention_description[] = "Issue slots given to the core's other thread";
static const char kernel_bound_description[] = "Cycles spent in system calls and page faults";

const struct metric_definition builtin_metrics[] = {
    {"ipc", "instructions / cycles", "Instructions per cycle", "basic"},
    {"cpi", "cycles / instructions", "Cycles per instruction", ""},
    /* A whole CPU's clock also runs while it is idle. x86's MPERF counts the rest at the TSC's
       rate. */
    PART("cycle_rate", NULL, "cycles / \"task-clock\""),
    PART("busy_cycle_rate", NULL, "msr@aperf@ / msr@mperf@ * msr@tsc@ / \"cpu-clock\""),
    {"frequency",
     "(busy_cycle_rate if #core_wide else cycle_rate) if has_event(msr@mperf@) else cycle_rate",
     "Mean clock frequency over the CPU time", "basic", "1GHz"},
    {"cpus_used", "\"task-clock\" / 1e9 / duration_time", "CPU time over elapsed time", "basic;os",
     "1CPUs"},
    {"page_fault_rate", "\"page-faults\" / duration_time", "Page faults per elapsed second", "os",
     "1/s"},
    {"context_switch_rate", "\"context-switches\" / duration_time",
     "Context switches per elapsed second", "os", "1/s"},

    /* On these CPUs a portable event is not what its name says; see event/quirks.c. */
    PART("l1d_misses", ivy_bridge_to_rocket_lake, "cpu@event=0xd1,umask=0x08@"),
    PART("l1d_misses", NULL, "\"L1-dcache-load-misses\""),
    PART("llc_accesses", power, "\"LLC-loads\" + \"LLC-load-misses\""),
    PART("llc_accesses", NULL, "\"LLC-loads\""),
    PART("dtlb_accesses", amd, "\"L1-dcache-loads\""),
    PART("dtlb_accesses", NULL, "\"dTLB-loads\""),

    RATE("branch_miss_rate", "branch-misses", "branches", "basic;branch",
         "Branches that were mispredicted"),
    RATE("cache_miss_rate", "cache-misses", "cache-references", "cache",
         "Cache references that missed"),
    RATE("l1d_miss_rate", "l1d_misses", "L1-dcache-loads", "cache",
         "Loads that missed the level 1 data cache"),
    RATE("llc_miss_rate", "LLC-load-misses", "llc_accesses", "cache",
         "Loads that reached the last-level cache and missed it"),
    RATE("dtlb_miss_rate", "dTLB-load-misses", "dtlb_accesses", "tlb",
         "Loads that missed the data TLB"),
    MPKI("branch_mpki", "branch-misses", "branch", "Mispredicted branches"),
    MPKI("cache_mpki", "cache-misses", "cache", "Cache misses"),
    MPKI("l1d_mpki", "l1d_misses", "cache", "Level 1 data cache load misses"),
    MPKI("l1i_mpki", "L1-icache-load-misses", "cache", "Level 1 instruction cache misses"),
    MPKI("llc_mpki", "LLC-load-misses", "cache", "Last-level cache load misses"),
    MPKI("dtlb_mpki", "dTLB-load-misses", "tlb", "Data TLB load misses"),
    MPKI("itlb_mpki", "iTLB-load-misses", "tlb", "Instruction TLB misses"),

    {"arithmetic_intensity", "flops / (\"bytes-loaded\" + \"bytes-stored\")",
     "Floating-point operations per byte loaded or stored", "roofline"},
    {"vectorised_share", "\"flops-vector\" / flops",
     "Floating-point operations that vector instructions did", "roofline", "100%"},
    MIX("integer", "integer-instructions", "Integer arithmetic and logic"),
    MIX("move", "move-instructions", "Moves of data"),
    MIX("branch", "branches", "Branches"),
    MIX("fp", "fp-instructions", "Floating-point arithmetic"),
    MIX("simd", "simd-instructions", "Other work in vector registers"),
    MIX("other", "other-instructions", "Instructions of no other kind"),
    MIX("vector_128", "vector-128-instructions", "Those on 128-bit vectors"),
    MIX("vector_256", "vector-256-instructions", "Those on 256-bit vectors"),
    MIX("vector_512", "vector-512-instructions", "Those on 512-bit vectors"),

    {"package_energy", "power@energy-pkg@", "Energy that all CPU packages used", "energy", "1J"},
    {"package_power", "package_energy / duration_time", "Mean power of all CPU packages", "energy",
     "1W"},
    {"memory_energy", "power@energy-ram@", "Energy that all memory used", "energy", "1J"},

    SHARE(frontend_bound, simulated, "\"frontend-bound-cycles\" / cycles"),
    SHARE(bad_speculation, simulated, "\"bad-speculation-cycles\" / cycles"),
    SHARE(backend_bound, simulated, "memory_bound + core_bound"),
    SHARE(retiring, simulated, "\"retiring-cycles\" / cycles"),
    SHARE(kernel_bound, simulated, "1 - \"cycles:u\" / cycles"),
    {"memory_bound", "\"memory-bound-cycles\" / cycles", "Cycles lost to data cache and TLB misses",
     "TopdownL2", "100%", .cpus = simulated},
    {"core_bound", "\"core-bound-cycles\" / cycles",
     "Cycles lost to dependency chains and busy units", "TopdownL2", "100%", .cpus = simulated},
    {"l2_miss_rate", "\"L2-load-misses\" / \"L2-loads\"",
     "Loads that reached the level 2 cache and missed it", "cache;rates", "100%",
     .cpus = simulated},

    /* Up to Skylake, the kernel's events count for both of a core's threads. One thread has half
     * of the slots, and the other half too for the share of the time that it is alone. */
    PART("shares_core", intel, "#smt_on & #core_wide < 1"),
    PART("halves", intel, "1 + cpu@event=0x3c,umask=0x2@ / cpu@event=0x3c,umask=0x1@"),
    PART("total_slots", intel,
         "cpu@topdown-total-slots,any=0@ * halves if shares_core else \"topdown-total-slots\""),
    PART("recovery_slots", intel,
         "cpu@topdown-recovery-bubbles,any=0@ * halves if shares_core "
         "else \"topdown-recovery-bubbles\""),
    /* Later CPUs give the four shares. They take dropped operations for the front end's fault, and
     * Ice Lake takes the back end's stalls after a clear for bad speculation. */
    PART("has_shares", intel, "has_event(\"topdown-retiring\")"),
    PART("dropped_slots", ice_lake, "cpu@event=0x0d,umask=0x10@"),
    PART("dropped_slots", sapphire_rapids, "cpu@event=0xad,umask=0x10@"),
    PART("dropped_slots", alder_lake,
         "cpu_core@event=0xad,umask=0x10@ "
         "if has_event(cpu_core@cycles@) > has_event(cpu_atom@cycles@) else 0"),
    PART("dropped_slots", intel, "0"),
    PART("cleared_slots", ice_lake, "5 * cpu@event=0x0d,umask=0x1,cmask=1,edge=1@"),
    PART("cleared_slots", intel, "0"),
    PART("issue_slots", intel,
         "\"topdown-fe-bound\" + \"topdown-bad-spec\" + \"topdown-be-bound\" + "
         "\"topdown-retiring\" if has_shares else total_slots"),
    SHARE(frontend_bound, intel,
          "(\"topdown-fe-bound\" - dropped_slots if has_shares else \"topdown-fetch-bubbles\") / "
          "issue_slots"),
    SHARE(bad_speculation, intel,
          "(max(\"topdown-bad-spec\" + dropped_slots - cleared_slots, 0) if has_shares else "
          "\"topdown-slots-issued\" - \"topdown-slots-retired\" + recovery_slots) / issue_slots"),
    SHARE(backend_bound, intel,
          "(\"topdown-be-bound\" + cleared_slots) / issue_slots if has_shares "
          "else 1 - frontend_bound - bad_speculation - retiring"),
    SHARE(retiring, intel,
          "(\"topdown-retiring\" if has_shares else \"topdown-slots-retired\") / issue_slots"),

    /* 0x1a0 counts unused dispatch slots by cause, 0xaa dispatched ops and 0xc1 retired ones. */
    PART("issue_slots", zen_4, "6 * cycles"),
    PART("issue_slots", zen_4_or_5, "8 * cycles"),
    SHARE(frontend_bound, zen_4_or_5, "cpu@event=0x1a0,umask=0x01@ / issue_slots"),
    SHARE(bad_speculation, zen_4_or_5,
          "(cpu@event=0xaa,umask=0x07@ - cpu@event=0xc1@) / issue_slots"),
    SHARE(backend_bound, zen_4_or_5, "cpu@event=0x1a0,umask=0x1e@ / issue_slots"),
    SHARE(retiring, zen_4_or_5, "cpu@event=0xc1@ / issue_slots"),
    SHARE(smt_contention, zen_4_or_5, "cpu@event=0x1a0,umask=0x60@ / issue_slots"),

    PART("issue_slots", neoverse_v1, "8 * cycles"),
    PART("issue_slots", arm, "#slots * cycles"),
    /* Neoverse N2 before r0p3 counts one front-end slot too many in each cycle. */
    PART("excess_slots", arm,
         "cycles if strcmp_cpuid_str(0x410fd490) > strcmp_cpuid_str(0x410fd493) else 0"),
    /* The four cycles that follow a misprediction are counted as stalls. */
    PART("frontend_recovery", neoverse_v1, "4 * br_mis_pred / cycles"),
    PART("frontend_recovery", neoverse_n2_or_v2, "br_mis_pred / cycles"),
    PART("frontend_recovery", arm, "0"),
    PART("backend_recovery", neoverse_n2_or_v2, "3 * br_mis_pred / cycles"),
    PART("backend_recovery", arm, "0"),
    /* KVM hides the names of these three, but lets a guest count them. */
    STALLS("stall_slot", "0x3f"),
    STALLS("stall_slot_frontend", "0x3e"),
    STALLS("stall_slot_backend", "0x3d"),
    PART("busy_share", arm, "1 - (stall_slot_count - excess_slots) / issue_slots"),
    SHARE(frontend_bound, arm,
          "(stall_slot_frontend_count - excess_slots) / issue_slots - frontend_recovery"),
    SHARE(bad_speculation, arm,
          "busy_share * (1 - op_retired / op_spec) + frontend_recovery + backend_recovery"),
    SHARE(backend_bound, arm, "stall_slot_backend_count / issue_slots - backend_recovery"),
    SHARE(retiring, arm, "busy_share * op_retired / op_spec"),
    {0},
};

const char *topdown_remark(const char *metric)
{
    static const char *const remarks[][2] = {
        {"frontend_bound", "The core mostly waits for instructions: look at code size and layout, "
                           "and at instruction cache and TLB misses."},
        {"bad_speculation", "The core mostly does work that it discards: look at mispredicted "
                            "branches."},
        {"backend_bound", "The core mostly waits for data or for busy units: look at cache misses "
                          "and at long chains of dependent instructions."},
        {"retiring", "The core mostly does useful work: to go faster, run fewer instructions or "
                     "wider ones."},
        {"smt_contention", "The core mostly serves its other thread: measure again with that one "
                           "idle."},
        {"kernel_bound",
         "The kernel does most of the work: make fewer system calls, and reuse memory."},
    };
    metric += text_starts_with(metric, "tma_") ? strlen("tma_") : 0; /* as Intel's catalogs have */
    for (size_t i = 0; i < LENGTH_OF(remarks); i++)
        if (!strcasecmp(metric, remarks[i][0]))
            return remarks[i][1];
    return NULL;
}
