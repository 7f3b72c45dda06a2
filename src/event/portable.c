#include "event/portable.h"

#include "base/engine_event.h"
#include "event/presets.h"

#include <stdio.h>
#include <string.h>

#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name
#define SOFTWARE(name) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name
#define NO_PARTS PORTABLE_NO_TYPE, 0
#define EXACT(name, description, counts)                                                           \
    {                                                                                              \
        name, NO_PARTS, EVENT_OTHER, description ", with --exact", counts                          \
    }
#define SIMULATED(name, meaning, description, counts)                                              \
    {                                                                                              \
        name, NO_PARTS, meaning, description ", with --simulate", counts                           \
    }

static const struct portable_event named_events[] = {
    {"cycles|cpu-cycles", HARDWARE(CPU_CYCLES), EVENT_CYCLES,
     "Core clock cycles, at whatever frequency the core ran"},
    {"instructions", HARDWARE(INSTRUCTIONS), EVENT_INSTRUCTIONS, "Instructions retired"},
    {"branches|branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS), EVENT_BRANCHES,
     "Branch instructions retired"},
    {"branch-misses", HARDWARE(BRANCH_MISSES), EVENT_BRANCH_MISSES, "Mispredicted branches"},
    {"cache-references", HARDWARE(CACHE_REFERENCES), EVENT_CACHE_REFERENCES,
     "Cache accesses, at a level that depends on the CPU"},
    {"cache-misses", HARDWARE(CACHE_MISSES), EVENT_CACHE_MISSES, "Misses among cache-references"},
    {"ref-cycles", HARDWARE(REF_CPU_CYCLES), EVENT_OTHER,
     "Cycles of a clock that does not follow the core's frequency"},
    {"bus-cycles", HARDWARE(BUS_CYCLES), EVENT_OTHER, "Cycles of the bus clock"},
    {"stalled-cycles-frontend|idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND), EVENT_OTHER,
     "Cycles in which the front end delivered nothing"},
    {"stalled-cycles-backend|idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND), EVENT_OTHER,
     "Cycles in which the back end accepted nothing"},

    {"task-clock", SOFTWARE(TASK_CLOCK), EVENT_TASK_CLOCK, "CPU time of the measured threads"},
    {"cpu-clock", SOFTWARE(CPU_CLOCK), EVENT_CPU_CLOCK, "Time by the CPU's own timer"},
    {"page-faults|faults", SOFTWARE(PAGE_FAULTS), EVENT_PAGE_FAULTS, "Page faults"},
    {"minor-faults", SOFTWARE(PAGE_FAULTS_MIN), EVENT_MINOR_FAULTS,
     "Page faults served from memory"},
    {"major-faults", SOFTWARE(PAGE_FAULTS_MAJ), EVENT_MAJOR_FAULTS,
     "Page faults that waited for storage"},
    {"context-switches|cs", SOFTWARE(CONTEXT_SWITCHES), EVENT_CONTEXT_SWITCHES,
     "Times that a thread left its CPU"},
    {"cpu-migrations|migrations", SOFTWARE(CPU_MIGRATIONS), EVENT_MIGRATIONS,
     "Times that a thread moved to another CPU"},
    {"cgroup-switches", SOFTWARE(CGROUP_SWITCHES), EVENT_OTHER,
     "Context switches to a thread of another cgroup"},
    {"alignment-faults", SOFTWARE(ALIGNMENT_FAULTS), EVENT_OTHER,
     "Unaligned accesses that the kernel completed"},
    {"emulation-faults", SOFTWARE(EMULATION_FAULTS), EVENT_OTHER,
     "Instructions that the kernel emulated"},
    {"dummy", SOFTWARE(DUMMY), EVENT_OTHER, "Counts nothing"},

    EXACT("conditional-branches", "Conditional branch instructions",
          COUNT_BIT(CONDITIONAL_BRANCHES)),
    EXACT("calls", "Call instructions", COUNT_BIT(CALLS)),
    EXACT("returns", "Return instructions", COUNT_BIT(RETURNS)),
    EXACT("loads", "Reads of memory", COUNT_BIT(LOADS)),
    EXACT("stores", "Writes to memory", COUNT_BIT(STORES)),
    EXACT("syscalls", "System calls", COUNT_BIT(SYSTEM_CALLS)),
    EXACT("not-taken-branches", "Conditional branches that fell through", AMOUNT_BIT(NOT_TAKEN)),
    EXACT("flops", "Floating-point operations", AMOUNT_BITS(SINGLE_FLOPS, OTHER_FLOPS)),
    EXACT("flops-sp", "Single-precision operations", AMOUNT_BIT(SINGLE_FLOPS)),
    EXACT("flops-dp", "Double-precision operations", AMOUNT_BIT(DOUBLE_FLOPS)),
    EXACT("flops-vector", "Floating-point operations of vector instructions",
          AMOUNT_BIT(VECTOR_FLOPS)),
    EXACT("bytes-loaded", "Bytes that instructions read from memory", AMOUNT_BIT(BYTES_LOADED)),
    EXACT("bytes-stored", "Bytes that instructions wrote to memory", AMOUNT_BIT(BYTES_STORED)),
    EXACT("rep-bytes", "Bytes that rep instructions copied, filled or searched",
          AMOUNT_BIT(REP_BYTES)),
    EXACT("integer-instructions", "Arithmetic and logic in general registers",
          AMOUNT_BIT(INTEGER_INSTRUCTIONS)),
    EXACT("move-instructions", "Instructions that only move data", AMOUNT_BIT(MOVE_INSTRUCTIONS)),
    EXACT("fp-instructions", "Floating-point arithmetic instructions", AMOUNT_BIT(FP_INSTRUCTIONS)),
    EXACT("simd-instructions", "Other work in vector and mask registers",
          AMOUNT_BIT(SIMD_INSTRUCTIONS)),
    EXACT("other-instructions", "Instructions of no other kind, such as nop",
          AMOUNT_BIT(OTHER_INSTRUCTIONS)),
    EXACT("vector-instructions", "Instructions on whole vectors",
          AMOUNT_BITS(VECTOR_64, VECTOR_512)),
    EXACT("vector-64-instructions", "Instructions on 64-bit vectors", AMOUNT_BIT(VECTOR_64)),
    EXACT("vector-128-instructions", "Instructions on 128-bit vectors", AMOUNT_BIT(VECTOR_128)),
    EXACT("vector-256-instructions", "Instructions on 256-bit vectors", AMOUNT_BIT(VECTOR_256)),
    EXACT("vector-512-instructions", "Instructions on 512-bit vectors", AMOUNT_BIT(VECTOR_512)),

    SIMULATED("retiring-cycles", EVENT_CYCLES_PART,
              "Cycles that the instructions take at the core's full width",
              AMOUNT_BIT(RETIRING_CYCLES)),
    SIMULATED("frontend-bound-cycles", EVENT_CYCLES_PART, "Cycles lost to fetching instructions",
              AMOUNT_BIT(FRONTEND_CYCLES)),
    SIMULATED("bad-speculation-cycles", EVENT_CYCLES_PART, "Cycles lost to mispredicted branches",
              AMOUNT_BIT(BAD_SPECULATION_CYCLES)),
    SIMULATED("memory-bound-cycles", EVENT_CYCLES_PART, "Cycles lost to data cache and TLB misses",
              AMOUNT_BIT(MEMORY_CYCLES)),
    SIMULATED("core-bound-cycles", EVENT_CYCLES_PART,
              "Cycles lost to dependency chains and busy units", AMOUNT_BIT(CORE_CYCLES)),
    SIMULATED("conditional-branch-misses", EVENT_OTHER, "Mispredicted conditional branches",
              AMOUNT_BIT(CONDITIONAL_MISSES)),
    SIMULATED("indirect-branch-misses", EVENT_OTHER, "Mispredicted indirect jumps and calls",
              AMOUNT_BIT(INDIRECT_MISSES)),
    SIMULATED("return-misses", EVENT_OTHER, "Mispredicted returns", AMOUNT_BIT(RETURN_MISSES)),
    SIMULATED("L2-references", EVENT_OTHER, "All requests that reached the level 2 cache",
              AMOUNT_BITS(L1_FETCH_MISSES, L1_STORE_MISSES)),
    SIMULATED("L2-misses", EVENT_OTHER, "All that missed the level 2 cache, prefetches included",
              ALL_L2_MISSES),
    SIMULATED("L2-loads", EVENT_OTHER, "All loads that reached the level 2 cache",
              AMOUNT_BIT(L1_LOAD_MISSES)),
    SIMULATED("L2-load-misses", EVENT_OTHER, "The loads that missed the level 2 cache",
              AMOUNT_BIT(L2_LOAD_MISSES)),
    SIMULATED("L2-stores", EVENT_OTHER, "All stores that reached the level 2 cache",
              AMOUNT_BIT(L1_STORE_MISSES)),
    SIMULATED("L2-store-misses", EVENT_OTHER, "The stores that missed the level 2 cache",
              AMOUNT_BIT(L2_STORE_MISSES)),
    SIMULATED("L2-prefetches", EVENT_OTHER, "All prefetches that reached the level 2 cache",
              AMOUNT_BIT(PREFETCHES)),
    SIMULATED("L2-prefetch-misses", EVENT_OTHER, "The prefetches that missed the level 2 cache",
              AMOUNT_BIT(L2_PREFETCH_MISSES)),

    {"duration_time", NO_PARTS, EVENT_ELAPSED_TIME, "Elapsed time"},
    {"user_time", NO_PARTS, EVENT_USER_TIME, "CPU time in user mode"},
    {"system_time", NO_PARTS, EVENT_SYSTEM_TIME, "CPU time in the kernel"},
    {"max-rss", NO_PARTS, EVENT_PEAK_MEMORY, "Peak resident memory"},
};

/* A cache event is CACHE[-OPERATION][-RESULT]. Each table is in the kernel's order. */
enum {
    LOAD = 1 << PERF_COUNT_HW_CACHE_OP_READ,
    STORE = 1 << PERF_COUNT_HW_CACHE_OP_WRITE,
    PREFETCH = 1 << PERF_COUNT_HW_CACHE_OP_PREFETCH,
};

static const struct {
    const char *names, *description;
    unsigned operations;
} caches[] = {
    {"L1-dcache|l1-d|l1d|L1-data", "the level 1 data cache", LOAD | STORE | PREFETCH},
    {"L1-icache|l1-i|l1i|L1-instruction", "the level 1 instruction cache", LOAD | PREFETCH},
    {"LLC", "the last-level cache", LOAD | STORE | PREFETCH},
    {"dTLB|d-tlb|Data-TLB", "the data TLB", LOAD | STORE | PREFETCH},
    {"iTLB|i-tlb|Instruction-TLB", "the instruction TLB", LOAD},
    {"branch|bpu|btb|bpc", "the branch predictor", LOAD},
    {"node", "the local NUMA node's memory", LOAD | STORE | PREFETCH},
};

static const struct {
    const char *names, *singular, *plural;
} operations[] = {
    {"load|loads|read", "load", "loads"},
    {"store|stores|write", "store", "stores"},
    {"prefetch|prefetches|speculative-read|speculative-load", "prefetch", "prefetches"},
};

/* Steps over whichever of the words begins the text, and the hyphen after it. */
static bool take_word(const char **text, const char *words)
{
    for (const char *word = words; *word; word += *word == '|') {
        size_t length = strcspn(word, "|");
        if (!strncasecmp(*text, word, length)) {
            const char *rest = *text + length;
            if (!*rest || (*rest == '-' && rest[1])) {
                *text = rest + (*rest == '-');
                return true;
            }
        }
        word += length;
    }
    return false;
}

static uint64_t cache_config(size_t cache, size_t operation, bool is_miss)
{
    return cache | operation << 8 | (uint64_t)is_miss << 16;
}

static bool find_cache_event(const char *name, struct portable_event *found)
{
    size_t cache = 0, operation = 0;
    while (cache < LENGTH_OF(caches) && !take_word(&name, caches[cache].names))
        cache++;
    if (cache == LENGTH_OF(caches))
        return false;
    while (operation < LENGTH_OF(operations) && !take_word(&name, operations[operation].names))
        operation++;
    if (operation == LENGTH_OF(operations))
        operation = PERF_COUNT_HW_CACHE_OP_READ;
    bool is_miss = take_word(&name, "misses|miss");
    if (!is_miss)
        take_word(&name, "refs|reference|ops|access");
    *found = (struct portable_event){.type = PERF_TYPE_HW_CACHE,
                                     .config = cache_config(cache, operation, is_miss)};
    found->engine_counts = engine_event_counts(found->type, found->config);
    return !*name && caches[cache].operations & 1U << operation;
}

bool portable_find(const char *name, struct portable_event *found)
{
    const struct preset *preset = preset_find(name);
    if (preset && preset->portable)
        name = preset->portable;
    for (size_t i = 0; i < LENGTH_OF(named_events); i++) {
        const char *rest = name;
        if (take_word(&rest, named_events[i].names) && !*rest) {
            *found = named_events[i];
            found->engine_counts |= engine_event_counts(found->type, found->config);
            return true;
        }
    }
    return find_cache_event(name, found);
}

struct portable_event portable_of(const struct perf_event_attr *attr)
{
    struct portable_event found = {.type = attr->type, .config = attr->config};
    for (size_t i = 0; i < LENGTH_OF(named_events) && attr->type != PORTABLE_NO_TYPE; i++)
        if (named_events[i].type == attr->type && named_events[i].config == attr->config)
            found = named_events[i];
    found.engine_counts = engine_event_counts(attr->type, attr->config);
    return found;
}

enum event_meaning portable_meaning(const struct perf_event_attr *attr)
{
    return portable_of(attr).meaning;
}

void portable_describe(struct event *event, const struct portable_event *portable)
{
    enum event_meaning meaning = event->meaning = portable->meaning;
    event->engine_counts = portable->engine_counts;
    if (portable->type == PORTABLE_NO_TYPE && portable->engine_counts)
        event->source = portable->engine_counts >= AMOUNT_BIT(FIRST_SIMULATED)
                            ? TLY_SOURCE_SIMULATED
                            : TLY_SOURCE_EXACT;
    switch (meaning) {
    case EVENT_TASK_CLOCK:
    case EVENT_CPU_CLOCK:
    case EVENT_ELAPSED_TIME:
        event->source = TLY_SOURCE_SOFTWARE;
        event->unit = "ns";
        break;
    case EVENT_USER_TIME ... EVENT_PEAK_MEMORY:
        event->source = TLY_SOURCE_RUSAGE;
        event->unit = meaning == EVENT_PEAK_MEMORY ? "bytes" : "ns";
        break;
    default:
        break;
    }
}

typedef int portable_visitor(const struct portable_event *event, void *context);

static int visit_cache_event(size_t cache, size_t operation, bool is_miss, portable_visitor *visit,
                             void *context)
{
    char names[64], description[96];
    snprintf(names, sizeof names, "%.*s-%s%s", (int)strcspn(caches[cache].names, "|"),
             caches[cache].names,
             is_miss ? operations[operation].singular : operations[operation].plural,
             is_miss ? "-misses" : "");
    snprintf(description, sizeof description, "%s %s that %s %s", is_miss ? "The" : "All",
             operations[operation].plural, is_miss ? "missed" : "reached",
             caches[cache].description);
    struct portable_event event = {names, PERF_TYPE_HW_CACHE,
                                   cache_config(cache, operation, is_miss), EVENT_OTHER,
                                   description};
    return visit(&event, context);
}

int portable_each(portable_visitor *visit, void *context)
{
    for (size_t i = 0; i < LENGTH_OF(named_events); i++)
        TRY(visit(&named_events[i], context));
    for (size_t cache = 0; cache < LENGTH_OF(caches); cache++) {
        for (size_t operation = 0; operation < LENGTH_OF(operations); operation++) {
            if (!(caches[cache].operations & 1U << operation))
                continue;
            TRY(visit_cache_event(cache, operation, false, visit, context));
            TRY(visit_cache_event(cache, operation, true, visit, context));
        }
    }
    return 0;
}
