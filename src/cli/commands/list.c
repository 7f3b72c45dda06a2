#include "base/scope.h"
#include "cli/catalog_options.h"
#include "event/vendor.h"
#include "render/machine/available_events.h"

struct settings {
    struct catalog catalog;
    bool json, only_available;
};

static const char *in_our_words(const char *pattern)
{
    static const char *const ours[] = {"hw", "sw", "cache", "sysfs", "metrics"};
    int place = option_choice("hardware|software|hwcache|pmu|metricgroup", pattern, NULL);
    return place < 0 ? pattern : ours[place];
}

static int run(void *context, char **operands, tly_error *error)
{
    struct settings *settings = context;
    if (operands[0] && operands[1])
        return FAIL(error, EINVAL, "give one pattern; quote it if it has spaces or wildcards");
    vendor_allow_other_cpus();
    AUTO(catalog_free) struct catalog catalog = settings->catalog;
    tly_error absence;
    if (catalog_check(&catalog, &absence) == -ENODATA && !catalog.cpu_id)
        fprintf(stderr, "tallyho: %s\n", absence.message);

    struct available_events_request request = {.pattern = in_our_words(operands[0] ?: ""),
                                               .catalog = &catalog,
                                               .json = settings->json,
                                               .only_available = settings->only_available};
    int count = available_events_write(stdout, &request, error);
    TRY(count);
    if (!count)
        fprintf(stderr, "tallyho: no event or metric matches\n");
    return 0;
}

static const struct command_option options[] = {
    {"available", 0, NULL, option_flag, offsetof(struct settings, only_available),
     "list only what you can count here"},
    {"json", 0, NULL, option_flag, offsetof(struct settings, json),
     "write one JSON object per line"},
    {0},
};

const struct command list_command = {
    .name = "list",
    .summary = "Search events and metrics, and see which are available here",
    .usage = "[OPTION]... [PATTERN]",
    .examples = "  tallyho list --available\n"
                "  tallyho list tlb\n"
                "  tallyho list 'sched:*'\n"
                "  tallyho list nhm::\n",
    .groups = {{NULL, options}, {"Catalog", catalog_options, offsetof(struct settings, catalog)}},
    .settings_size = sizeof(struct settings),
    .failure_status = EXIT_ERROR,
    .run = run,
};
