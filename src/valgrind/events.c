#include "valgrind/events.h"

#include "base/text.h"

static const struct {
    const char *name;
    uint64_t counts;
} definitions[VALGRIND_EVENTS] = {
    [IR] = {"Ir", COUNT_BIT(INSTRUCTIONS)},
    [DR] = {"Dr", COUNT_BIT(LOADS)},
    [DW] = {"Dw", COUNT_BIT(STORES)},
    [I1MR] = {"I1mr", AMOUNT_BIT(L1_FETCH_MISSES)},
    [D1MR] = {"D1mr", AMOUNT_BIT(L1_LOAD_MISSES)},
    [D1MW] = {"D1mw", AMOUNT_BIT(L1_STORE_MISSES)},
    [ILMR] = {"ILmr", AMOUNT_BIT(LLC_FETCH_MISSES)},
    [DLMR] = {"DLmr", AMOUNT_BIT(LLC_LOAD_MISSES)},
    [DLMW] = {"DLmw", AMOUNT_BIT(LLC_STORE_MISSES)},
    [BC] = {"Bc", COUNT_BIT(CONDITIONAL_BRANCHES)},
    [BCM] = {"Bcm", AMOUNT_BIT(CONDITIONAL_MISSES)},
    [BI] = {"Bi", UINT64_C(1) << CLIENTS_INDIRECT_BRANCHES},
    [BIM] = {"Bim", AMOUNT_BIT(INDIRECT_MISSES)},
    [SYS_COUNT] = {"sysCount", COUNT_BIT(SYSTEM_CALLS)},
};

static bool is_wanted(const struct valgrind_options *options, enum valgrind_event kind)
{
    return kind == IR          ? true
           : kind == SYS_COUNT ? options->counts_system_calls
           : kind < BC         ? options->simulates_caches
                               : options->simulates_branches;
}

/* Cachegrind's processor has no L2 and no prefetcher. */
static int describe_model(struct named_model *model, const struct cache_geometry *caches,
                          tly_error *error)
{
    unsigned line_size = caches[CACHE_D1].line_size;
    if (caches[CACHE_I1].line_size != line_size || caches[CACHE_LL].line_size != line_size)
        return FAIL(error, ENOTSUP, "--I1, --D1 and --LL must have one line size");
    struct long_text text =
        text_format("line-size = %u\nl1i-size = %u\nl1i-ways = %u\nl1d-size = %u\nl1d-ways = %u\n"
                    "llc-size = %u\nllc-ways = %u\nl2-size = 0\nprefetch-streams = 0\n",
                    line_size, caches[CACHE_I1].size, caches[CACHE_I1].ways, caches[CACHE_D1].size,
                    caches[CACHE_D1].ways, caches[CACHE_LL].size, caches[CACHE_LL].ways);
    int code = model_parse(model, text.text, error);
    if (code < 0)
        error_prefix(error, "the model of --I1, --D1 and --LL");
    return code;
}

int valgrind_events_choose(struct valgrind_events *events, const struct valgrind_options *options,
                           tly_error *error)
{
    static const enum valgrind_event cachegrind_order[] = {IR,   I1MR, ILMR, DR,  D1MR,
                                                           DLMR, DW,   D1MW, DLMW};
    for (size_t i = 0; i < VALGRIND_EVENTS; i++) {
        enum valgrind_event kind =
            options->tool == CLIENTS_OF_CACHEGRIND && i < LENGTH_OF(cachegrind_order)
                ? cachegrind_order[i]
                : i;
        if (!is_wanted(options, kind))
            continue;
        uint64_t counts = definitions[kind].counts;
        const struct event event = {definitions[kind].name, .engine_counts = counts,
                                    .source = counts >= AMOUNT_BIT(FIRST_SIMULATED)
                                                  ? TLY_SOURCE_SIMULATED
                                                  : TLY_SOURCE_EXACT};
        if (!ARRAY_PUSH(&events->list.events, event))
            return FAIL_MEMORY(error);
        events->kinds[events->count] = kind;
        events->names[events->count++] = event.name;
    }
    return options->simulates_caches ? describe_model(&events->model, options->caches, error)
                                     : model_load(&events->model, NULL, error);
}

void valgrind_events_free(struct valgrind_events *events)
{
    array_free(&events->list.events);
}
