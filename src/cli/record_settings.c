#include "cli/record_settings.h"

#include "base/text.h"
#include "os/proc/sysfs.h"

#include <string.h>

#define CALL_GRAPHS "unwind|fp|lbr|none"

static int parse_call_graph(void *field, const char *argument, tly_error *error)
{
    bool is_perfs_name = !strcmp(argument, "dwarf") || text_starts_with(argument, "dwarf,");
    int choice = is_perfs_name ? CALL_GRAPH_UNWIND : option_choice(CALL_GRAPHS, argument, error);
    TRY(choice);
    *(enum call_graph *)field = choice;
    return 0;
}

static int parse_frequency(void *field, const char *argument, tly_error *error)
{
    if (strcasecmp(argument, "max") != 0)
        return option_count(field, argument, error);
    int code = sysfs_read_number(field, "/proc/sys/kernel/perf_event_max_sample_rate");
    return code < 0 ? FAIL_SYSTEM(error, code, "cannot read the kernel's limit") : 0;
}

/* Pages, or a size such as 8M. */
static int parse_pages(void *field, const char *argument, tly_error *error)
{
    size_t digits = strspn(argument, DIGITS);
    int unit = option_choice("B|K|M|G", argument + digits, NULL);
    if (unit < 0 || !digits || digits > 9)
        return option_count(field, argument, error);
    uint64_t bytes = strtoull(argument, NULL, 10) << 10 * unit;
    *(uint64_t *)field = MAX(howmany(bytes, (uint64_t)getpagesize()), 1);
    return 0;
}

static int parse_clock(void *field, const char *argument, tly_error *error)
{
    (void)field;
    if (option_choice("mono|monotonic|CLOCK_MONOTONIC|1", argument, NULL) < 0)
        return FAIL(error, EINVAL, "samples are always timed by CLOCK_MONOTONIC");
    return 0;
}

static int parse_jitter(void *field, const char *argument, tly_error *error)
{
    TRY(option_percent(field, argument, error));
    return *(double *)field < 100 ? 0 : FAIL(error, EINVAL, "%s is not below 100", argument);
}

static int parse_branch_filter(void *field, const char *argument, tly_error *error)
{
    /* In the order of the kernel's bits. */
    static const char kinds[] = "u|k|hv|any|any_call|any_ret|ind_call|abort_tx|in_tx|no_tx|cond";
    AUTO_FREE char *copy = strdup(argument ? argument : "any");
    if (!copy)
        return FAIL_MEMORY(error);
    uint64_t *filter = field;
    for (char *rest = copy, *word; (word = strsep(&rest, ","));) {
        int bit = option_choice(kinds, text_trim(word), error);
        TRY(bit);
        *filter |= 1ULL << bit;
    }
    if (!(*filter & ~PERF_SAMPLE_BRANCH_PLM_ALL))
        *filter |= PERF_SAMPLE_BRANCH_ANY;
    return 0;
}

#define FIELD(name) offsetof(struct record_settings, options.name)

const struct command_option sampling_options[] = {
    {"event", 'e', "EVENTS", option_texts, offsetof(struct record_settings, event_texts),
     "what to sample; see 'tallyho list'"},
    {"freq", 'F', "HZ", parse_frequency, FIELD(frequency),
     "take HZ samples a second (default 999), or max"},
    {"count", 'c', "PERIOD", option_count, FIELD(period), "take a sample every PERIOD events"},
    {"call-graph", 0, CALL_GRAPHS, parse_call_graph, FIELD(call_graph),
     "how to collect stacks (default unwind)"},
    {"stacks", 'g', NULL, option_ignored, 0, "collect stacks (the default)"},
    {"block", 0, NULL, option_flag, FIELD(blocks),
     "lose no samples: stop threads until buffers are drained"},
    {"jitter", 0, "PERCENT", parse_jitter, FIELD(jitter_percent), "vary each period at random"},
    {"mmap-pages", 'm', "PAGES", parse_pages, FIELD(ring_pages),
     "the size of each ring buffer, in pages or as in 8M"},
    {0},
};

const struct command_option detail_options[] = {
    {"memory", 0, NULL, option_flag, FIELD(samples_memory),
     "sample loads and stores, with address, latency and source"},
    {"data", 'd', NULL, option_flag, FIELD(records_addresses), "record data addresses"},
    {"branch-any", 'b', NULL, parse_branch_filter, FIELD(branch_filter),
     "record the latest branches with each sample"},
    {"branch-filter", 'j', "KINDS", parse_branch_filter, FIELD(branch_filter),
     "record only these branches: any_call, any_ret, ind_call, cond, u, k"},
    {"off-cpu", 0, NULL, option_flag, FIELD(records_off_cpu), "also record where threads wait"},
    {"wall", 0, NULL, option_flag, FIELD(records_wall),
     "record wall time: both running and waiting"},
    {"clockid", 'k', "CLOCK", parse_clock},
    {"timestamp", 'T', NULL, option_ignored},
    {"period", 'P', NULL, option_ignored},
    {"no-buildid-cache", 'N', NULL, option_ignored},
    {"buildid-mmap", 0, NULL, option_ignored},
    {0},
};

int record_settings_finish(struct record_settings *settings, char **operands, tly_error *error)
{
    TRY(target_options_finish(&settings->target, operands, error));
    TRY(catalog_check_used(&settings->catalog, settings->event_texts.count, error));
    settings->options.events = &settings->events;
    return catalog_parse_events(&settings->catalog, &settings->event_texts, &settings->events,
                                error);
}

void record_settings_free(struct record_settings *settings)
{
    event_list_free(&settings->events);
    array_free(&settings->event_texts);
    catalog_free(&settings->catalog);
    array_free(&settings->target.ids);
    trigger_options_free(&settings->options.triggers);
}
