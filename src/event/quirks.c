#include "event/quirks.h"

#include "base/array.h"
#include "event/processor.h"

#include <fnmatch.h>

#define LOADS(cache) PERF_COUNT_HW_CACHE_##cache
#define LOAD_MISSES(cache) (LOADS(cache) | PERF_COUNT_HW_CACHE_RESULT_MISS << 16)
#define COUNTS "on this CPU it counts "

#define INTEL(models) PROCESSOR_INTEL, "*-6-@(" models ")?(-*)"
#define ZEN PROCESSOR_AMD, "!(*-*)-@(2[3-9]|[3-9][0-9])-*"
#define ANY(family) PROCESSOR_##family, "*"

/* The codes are in the cache tables of Linux's drivers. The first row that matches holds. */
static const struct quirk {
    uint64_t config;
    enum processor_family family;
    const char *cpus, *note;
} quirks[] = {
    {LOAD_MISSES(L1D),
     INTEL("1A|1E|1F|2E|25|2C|2F|2A|2D|" MODELS_IVY_BRIDGE_TO_COMET_LAKE
           "|" MODELS_ICE_LAKE_TO_ROCKET_LAKE),
     COUNTS "all the lines that were filled, also for stores and prefetches" NO_MISS_RATE},
    {LOADS(ITLB), INTEL("2A|2D|" MODELS_IVY_BRIDGE_TO_COMET_LAKE),
     COUNTS "only the fetches that missed the first-level TLB and hit the second" NO_MISS_RATE},
    {LOADS(ITLB), ANY(INTEL), COUNTS "instructions" NO_MISS_RATE},

    {LOADS(DTLB), ZEN,
     COUNTS "only the loads and stores that missed the first-level TLB" NO_MISS_RATE},
    {LOADS(ITLB), ZEN,
     COUNTS "only the fetches that missed the first-level TLB and hit the second" NO_MISS_RATE},
    {LOADS(DTLB), ANY(AMD), COUNTS "stores too"},
    {LOAD_MISSES(DTLB), ANY(AMD), COUNTS "stores too"},
    {LOADS(L1D), ANY(AMD), COUNTS "stores too"},
    {LOAD_MISSES(L1D), ANY(AMD), COUNTS "stores too"},

    {LOADS(DTLB), ANY(ARM), COUNTS "stores too"},
    {LOAD_MISSES(DTLB), ANY(ARM), COUNTS "the first-level TLB's misses, of stores too"},
    {LOAD_MISSES(ITLB), ANY(ARM), COUNTS "the first-level TLB's misses"},
    {LOADS(L1D), ANY(ARM), COUNTS "stores too"},
    {LOAD_MISSES(L1D), ANY(ARM), COUNTS "stores too"},

    {LOADS(L1I), ANY(POWER), COUNTS "only the fetches that hit" NO_MISS_RATE},
    {LOADS(LL), ANY(POWER), COUNTS "only the loads that hit" NO_MISS_RATE},
};

const char *quirk_of(const struct perf_event_attr *attr, const char *cpu_id)
{
    if (attr->type != PERF_TYPE_HW_CACHE)
        return NULL;
    struct processor_id host = processor_of_host();
    const char *id = cpu_id ?: host.text;
    for (const struct quirk *quirk = quirks; quirk < quirks + LENGTH_OF(quirks); quirk++)
        if (quirk->config == attr->config && quirk->family == processor_family_of(id) &&
            !fnmatch(quirk->cpus, id, FNM_EXTMATCH | FNM_CASEFOLD))
            return quirk->note;
    return NULL;
}
