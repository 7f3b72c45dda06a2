#include "base/scope.h"
#include "cli/catalog_options.h"
#include "event/vendor.h"
#include "render/machine/encoding.h"

struct settings {
    struct catalog catalog;
    bool json;
};

static int run(void *context, char **operands, tly_error *error)
{
    struct settings *settings = context;
    if (!*operands)
        return FAIL(error, EINVAL, "name an event, as in 'tallyho encode cycles:u'");
    vendor_allow_other_cpus();
    AUTO(catalog_free) struct catalog catalog = settings->catalog;
    struct event_lookups lookups = catalog_lookups(&catalog);
    lookups.is_for_show = true;

    AUTO(event_list_free) struct event_list list = {0};
    for (; *operands; operands++)
        TRY(event_list_parse(&list, *operands, &lookups, error));
    ARRAY_EACH (event, &list.events)
        if (event->reason)
            return FAIL(error, ENOTSUP, "can't encode %s: %s", event->name, event->reason);
    ARRAY_EACH (event, &list.events)
        (settings->json ? encoding_write_json : encoding_write_text)(stdout, event, catalog.cpu_id);
    return 0;
}

static const struct command_option options[] = {
    {"json", 0, NULL, option_flag, offsetof(struct settings, json),
     "write one JSON object per line"},
    {0},
};

const struct command encode_command = {
    .name = "encode",
    .summary = "Show an event's perf_event attribute and its register's fields",
    .usage = "[OPTION]... EVENT...",
    .examples = "  tallyho encode L1-dcache-load-misses:u\n"
                "  tallyho encode nhm::INST_RETIRED:ANY_P:c=2:i\n"
                "  tallyho encode --catalog pmu-events --cpu-id GenuineIntel-6-8F L2_RQSTS.MISS\n",
    .groups = {{NULL, options}, {"Catalog", catalog_options, offsetof(struct settings, catalog)}},
    .settings_size = sizeof(struct settings),
    .failure_status = EXIT_ERROR,
    .run = run,
};
