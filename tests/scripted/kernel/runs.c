#include "scripted/kernel/runs.h"

#include "base/scope.h"
#include "count/counting.h"
#include "scripted/kernel/script.h"
#include "support/test.h"

#include <string.h>

const struct row *run_counting(const char *names)
{
    static struct event_list events;
    static row_list rows;
    event_list_free(&events);
    rows.count = 0;
    assert_ok(event_list_parse(&events, names, NULL, &test_error));
    pid_t self = gettid();
    struct target_spec spec = {TARGET_THREADS, .ids = {&self, 1}};
    AUTO(counting_close) struct counting counting = {0};
    assert_ok(counting_open(&counting, &events, &spec,
                            (struct counting_options){.multiplexing.mode = MULTIPLEX_SLICED},
                            &test_error));
    assert_ok(counting_start(&counting, &test_error));
    assert_ok(counting_finish(&counting, &test_error));
    assert_ok(aggregator_totals(&counting.aggregator, &rows, &test_error));
    ARRAY_EACH (row, &rows)
        row->count.reason = intern_string(&events.storage, row->count.reason ?: "");
    return rows.items;
}

static char notes[1024];

DEFINE_GUARD(guard_recorder, struct recorder *, recorder_close)

int run_recording(const char *names, struct record_options options)
{
    AUTO(event_list_free) struct event_list events = {0};
    if (names)
        assert_ok(event_list_parse(&events, names, NULL, &test_error));
    options.events = &events;
    pid_t self = gettid();
    const struct target_spec spec = {TARGET_THREADS, .ids = {&self, 1}};
    AUTO(target_close) struct target target;
    assert_ok(target_open(&target, &spec, &test_error));
    AUTO(guard_recorder) struct recorder *recorder = NULL;
    TRY(recorder_open(&recorder, &options, &target, &test_error));
    notes[0] = '\0';
    ARRAY_EACH (note, &recorder_stats(recorder)->notes.by_number)
        snprintf(strchr(notes, '\0'), sizeof notes - strlen(notes), "%s\n",
                 (const char *)note->bytes);
    return 0;
}

const char *run_notes(void)
{
    return notes;
}

const struct perf_event_attr *run_sampled(void)
{
    ARRAY_EACH (event, &script.events)
        if ((*event)->attr.watermark && (*event)->attr.sample_period && (*event)->tid)
            return &(*event)->attr;
    test_fail(__FILE__, __LINE__, "the recorder", "it sampled nothing");
}
