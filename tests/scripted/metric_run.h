/* Planning metrics on a scripted PMU, and computing them from counts that a test makes up. */
#pragma once

#include "support/test.h"

#include "metric/metric.h"
#include "scripted/kernel/script.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define DEVICES "/sys/bus/event_source/devices/"

static struct {
    struct catalog catalog;
    struct event_list events;
    struct metrics metrics;
    row_list rows;
} run;

static size_t counters, held_by_others;

static inline size_t size_of_group(const struct scripted_event *member)
{
    size_t size = 1;
    ARRAY_EACH (other, &script.events)
        size += *other != member && (*other)->is_open && (*other)->leader == member->leader;
    return size;
}

static inline int refuse_large_groups(struct scripted_event *event)
{
    return size_of_group(event) > counters ? -EINVAL : 0;
}

static inline int starve_crowded_groups(struct scripted_event *event)
{
    event->running_ns = size_of_group(event) + held_by_others <= counters;
    return 0;
}

static inline void forget_run(void)
{
    metrics_free(&run.metrics);
    event_list_free(&run.events);
    catalog_free(&run.catalog);
    array_free(&run.rows);
}

static inline int set_up(void **state)
{
    script_reset(state);
    script_core_pmu("cpu", PERF_TYPE_RAW, NULL);
    script.on_open = refuse_large_groups;
    script.on_read = starve_crowded_groups;
    counters = 8;
    held_by_others = 0;
    forget_run();
    run.catalog = (struct catalog){0};
    return 0;
}

static inline int try_plan(const char *text)
{
    forget_run();
    struct metrics_request request = {&text, 1, &run.catalog};
    return metrics_plan(&run.metrics, &request, &run.events, &test_error);
}

static inline void add_alias(const char *name, const char *terms)
{
    char path[128];
    snprintf(path, sizeof path, DEVICES "cpu/events/%s", name);
    script_file(path, terms);
}

/* As "{a,b}{c}d". */
static inline void assert_groups(const char *expected)
{
    char actual[512] = "", *end = actual;
    int group = 0;
    ARRAY_EACH (event, &run.events.events) {
        end = stpcpy(end, group && event->group != group ? "}" : "");
        end = stpcpy(end, !event->group ? "" : event->group == group ? "," : "{");
        end = stpcpy(end, event->name);
        group = event->group;
    }
    stpcpy(end, group ? "}" : "");
    assert_string_equal(actual, expected);
}

/* Gives each event of the run a row, and returns the first metric's. */
static inline const struct row *compute(const tly_count *counts, size_t count)
{
    assert_int_equal(count, run.events.events.count);
    run.rows.count = 0;
    for (size_t i = 0; i < count; i++) {
        struct row row = {counts[i], run.events.events.items[i].meaning, .event = i,
                          .split = SPLIT_OF(SPLIT_NONE)};
        row.count.scale = run.events.events.items[i].scale;
        assert_true(ARRAY_PUSH(&run.rows, row));
    }
    assert_ok(metrics_add_rows(&run.metrics, &run.rows, &test_error));
    assert_int_equal(run.rows.count, count + run.metrics.list.count);
    return &run.rows.items[count];
}

#define COMPUTE(...)                                                                               \
    compute((const tly_count[]){__VA_ARGS__},                                                      \
            sizeof((tly_count[]){__VA_ARGS__}) / sizeof(tly_count))

static inline tly_count counted(uint64_t value)
{
    return (tly_count){.value = value, .status = TLY_COUNTED, .coverage = 1};
}

static inline tly_count estimated(uint64_t low, uint64_t value, uint64_t high)
{
    return (tly_count){
        .value = value, .status = TLY_ESTIMATED, .coverage = 0.5, .low = low, .high = high};
}

static inline void assert_values(const struct row *row, const double *expected, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        assert_true(status_has_value(row[i].count.status));
        if (fabs(row[i].real - expected[i]) > 1e-9)
            fail_msg("%s is %g, not %g", row[i].count.event, row[i].real, expected[i]);
    }
}

#define ASSERT_VALUES(row, ...)                                                                    \
    assert_values(row, (const double[]){__VA_ARGS__},                                              \
                  sizeof((double[]){__VA_ARGS__}) / sizeof(double))

#define ON_FRESH_MACHINE(test) cmocka_unit_test_setup(test, set_up)
