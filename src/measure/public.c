/* tly_measure: one measure_run, whose rows are kept for the caller. */
#include <tallyho/measure.h>

#include "base/scope.h"
#include "base/sized.h"
#include "count/result/table.h"
#include "measure/measure.h"

#include <math.h>

_Static_assert((int)TLY_CPU_LEVEL_X86_64_V4 == CPU_LEVEL_V4, "the CPU levels are numbered alike");

struct tly_measurement {
    row_list rows;
    ARRAY(tly_result) results; /* one for each row */
    struct intern strings;
    uint64_t elapsed_ns;
    int exit_status;
};

static int keep_rows(void *context, const row_list *rows, uint64_t elapsed_ns, tly_error *error)
{
    tly_measurement *self = context;
    self->elapsed_ns = elapsed_ns;
    ARRAY_EACH (each, rows) {
        struct row row = *each;
        if (!row_keep_strings(&row, &self->strings) || !ARRAY_PUSH(&self->rows, row))
            return FAIL_MEMORY(error);
        tly_result result = {row.count,         row.is_metric,    row_value(&row), row_low(&row),
                             row_high(&row),    row.split.pid,    row.split.tid,   row.split.cpu,
                             row.split.command, row.split.region, row.model};
        if (!status_has_value(row.count.status))
            result.value = result.low = result.high = NAN;
        if (!ARRAY_PUSH(&self->results, result))
            return FAIL_MEMORY(error);
    }
    return 0;
}

/* The list borrows the caller's array, so it is never freed. */
static trigger_names names_of(const char *const *names)
{
    trigger_names list = {(const char **)names};
    while (names && names[list.count])
        list.count++;
    return list;
}

static int measure(tly_measurement *self, char *const *command, const tly_measure_options *given,
                   tly_error *error)
{
    tly_measure_options options;
    TRY(sized_copy(&options, sizeof options, given, "tly_measure_options", error));
    if (!command || !command[0] || (!options.events && !options.metrics))
        return FAIL(error, EINVAL, "give a command, and events or metrics to count");
    if ((unsigned)options.split > TLY_SPLIT_CPU ||
        (unsigned)options.cpu_level > TLY_CPU_LEVEL_X86_64_V4)
        return FAIL(error, EINVAL, "the options have an unknown split or CPU level");
    if (forks_register_handlers() < 0)
        return FAIL_MEMORY(error);
    AUTO(catalog_free) struct catalog catalog = catalog_of_public(options.catalog);
    struct event_lookups lookups = catalog_lookups(&catalog);
    AUTO(event_list_free) struct event_list events = {0};
    TRY(options.events ? event_list_parse(&events, options.events, &lookups, error) : 0);
    AUTO(metrics_free) struct metrics metrics = {0};
    TRY(metrics_plan(&metrics,
                     &(struct metrics_request){&options.metrics, !!options.metrics, &catalog,
                                               .simulates = options.model},
                     &events, error));
    struct measure_request request = {
        .target = {.argv = command, .launch.is_embedded = true},
        .events = &events,
        .metrics = metrics,
        .split = (enum split_kind)options.split,
        .wants_regions = true,
        .triggers = {names_of(options.functions), names_of(options.start_at),
                     names_of(options.stop_at), options.children,
                     (int64_t)MIN(options.delay_ms, INT64_MAX)},
        .exact = {.is_explicit =
                      options.is_exact || options.cpu_level || options.pins_random || options.pin,
                  .cpu_level = (enum cpu_level)options.cpu_level,
                  .pins_random = options.pins_random},
        .multiplexing.mode = MULTIPLEX_SLICED};
    if (options.pin)
        TRY(pin_choice_parse(&request.exact.pinned, options.pin, true, error));
    if (options.model)
        TRY(exact_choose_model(&request.exact, options.model, error));
    struct measure_outcome outcome;
    TRY(measure_run(&request, &(struct measure_sink){.totals = keep_rows, .context = self},
                    &outcome, error));
    self->exit_status = outcome.is_status_lost ? -ECHILD : outcome.exit_status;
    return 0;
}

tly_measurement *tly_measure(char *const *command, const tly_measure_options *options,
                             tly_error *error)
{
    tly_measurement *self = calloc(1, sizeof *self);
    if ((self ? measure(self, command, options, error) : FAIL_MEMORY(error)) < 0)
        tly_measurement_close(TAKE(self));
    return self;
}

const tly_result *tly_measurement_result_at(const tly_measurement *measurement, size_t index)
{
    return measurement && index < measurement->results.count ? &measurement->results.items[index]
                                                             : NULL;
}

int tly_measurement_exit_status(const tly_measurement *measurement)
{
    return measurement ? measurement->exit_status : -EINVAL;
}

int tly_measurement_print(const tly_measurement *measurement, FILE *out)
{
    return measurement ? table_print_all(out, &measurement->rows, measurement->elapsed_ns)
                       : -EINVAL;
}

void tly_measurement_close(tly_measurement *measurement)
{
    if (!measurement)
        return;
    array_free(&measurement->rows);
    array_free(&measurement->results);
    intern_free(&measurement->strings);
    free(measurement);
}
