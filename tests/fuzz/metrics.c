#include "fuzz/metrics.h"

#include "fuzz/fuzz.h"
#include "metric/metric.h"
#include "render/counts/counts.h"

#include <math.h>

static struct row made_up_row(const struct event *event, size_t place)
{
    static const tly_count counts[] = {
        {.status = TLY_COUNTED, .value = 1000},
        {.status = TLY_COUNTED, .value = 0},
        {.status = TLY_ESTIMATED, .value = 70, .low = 0, .high = 90, .coverage = 0.5},
        {.status = TLY_COUNTED, .value = UINT64_MAX},
        {.status = TLY_DENIED, .reason = "made up"},
    };
    struct row row = {counts[place % LENGTH_OF(counts)], event->meaning, place,
                      .split = SPLIT_OF(SPLIT_NONE)};
    row.count.event = event->name;
    row.count.unit = event->unit;
    row.count.scale = 1;
    return row;
}

void fuzz_compute_metrics(const char *text, struct catalog *catalog)
{
    AUTO(metrics_free) struct metrics metrics = {0};
    AUTO(event_list_free) struct event_list events = {0};
    struct metrics_request request = {&text, 1, catalog};
    if (!fuzz_accepts(metrics_plan(&metrics, &request, &events, &fuzz_error)))
        return;
    AUTO(array_free) row_list rows = {0};
    for (size_t i = 0; i < events.events.count; i++)
        REQUIRE(ARRAY_PUSH(&rows, made_up_row(&events.events.items[i], i)));
    REQUIRE(fuzz_accepts(metrics_add_rows(&metrics, &rows, &fuzz_error)));
    ARRAY_EACH (row, &rows)
        REQUIRE(status_has_value(row->count.status) ? isfinite(row_value(row))
                                                    : row->count.reason != NULL);
    AUTO(fuzz_expect_json) struct fuzz_output json;
    counts_write_json(fuzz_output_open(&json), &rows);
}
