/* A catalog's mapfile, a model's file and its architecture's, through to events and metrics. */
#include "fuzz/fuzz.h"

#include "event/event.h"
#include "fuzz/metrics.h"

enum {
    MOST_TRIED = 4 /* of the events, and of the metrics */
};

struct trial {
    struct catalog *catalog;
    int events, metrics;
};

static int try_event(const struct event_definition *definition, void *context)
{
    struct trial *trial = context;
    struct event_lookups lookups = catalog_lookups(trial->catalog);
    lookups.is_for_show = true;
    AUTO(event_list_free) struct event_list list = {0};
    if (trial->events++ < MOST_TRIED)
        fuzz_accepts(event_list_parse(&list, definition->name, &lookups, &fuzz_error));
    return 0;
}

static int try_metric(const struct metric_definition *metric, void *context)
{
    struct trial *trial = context;
    if (trial->metrics++ < MOST_TRIED)
        fuzz_compute_metrics(metric->name, trial->catalog);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const char *const ids[] = {"GenuineIntel-6-8F-4", "AuthenticAMD-25-11-1",
                                      "0x00000000410fd0c0", "0x004e1202"};
    struct cursor input = cursor_over(bytes, size);
    AUTO(catalog_free)
    struct catalog catalog = {"scratch", ids[fuzz_choice(&input) % LENGTH_OF(ids)]};
    fuzz_write_file("scratch/mapfile.csv", fuzz_part(&input));
    fuzz_write_file("scratch/model/entries.json", fuzz_part(&input));
    fuzz_write_file("scratch/standard.json", input);

    struct trial trial = {&catalog};
    struct event_lookups lookups = catalog_lookups(&catalog);
    fuzz_accepts(lookups.each_definition(lookups.source, NULL, try_event, &trial, &fuzz_error));
    fuzz_accepts(catalog_each_metric(&catalog, try_metric, &trial, &fuzz_error));
    return 0;
}
