#include "base/random.h"
#include "base/scope.h"
#include "object/spaces.h"
#include "perfdata/order.h"
#include "perfdata/tracepoint.h"
#include "profile/timeline.h"
#include "render/export/script.h"
#include "render/report/report.h"
#include "support/test.h"

#include <tallyho/tools.h>

TEST(the_queue_sorts_by_time_and_keeps_the_order_of_ties)
{
    uint64_t random = 1, time = 0, count = 20000;
    AUTO(order_free) struct order_queue queue = {0};
    for (uint64_t i = 0; i < count; i++) {
        time = random_below(&random, 3000) ? time + random_below(&random, 2) : i % 100;
        struct perfdata_record record = {.offset = i, .body = cursor_over(&time, sizeof time)};
        assert_int_equal(order_push(&queue, time, &record), 0);
    }
    struct perfdata_record record;
    uint64_t last_time = 0, next_offset = 0;
    for (uint64_t limit = 0; count; limit += 100) {
        for (; order_pop(&queue, limit, &record); count--) {
            time = cursor_u64(&record.body);
            assert_in_range(time, last_time, limit);
            assert_true(time > last_time || record.offset >= next_offset);
            last_time = time;
            next_offset = record.offset + 1;
        }
    }
    assert_int_equal(queue.size, 0);
}

TEST(spaces_agree_with_a_table_of_every_address)
{
    enum {
        PROCESSES = 3,
        ADDRESSES = 64
    };
    uint64_t random = 2, offsets[PROCESSES][ADDRESSES] = {0};
    AUTO(spaces_free) struct spaces spaces = {0};
    struct module *module = spaces_module(&spaces, "a", (struct build_id){0});
    for (uint64_t step = 1; step < 2000; step++) {
        int pid = random_below(&random, PROCESSES), other = random_below(&random, PROCESSES);
        uint64_t start = random_below(&random, ADDRESSES), length = random_below(&random, 20);
        struct mapping mapping = {start, MIN(start + length, ADDRESSES), step * 100, module};
        if (step % 97 == 0) {
            spaces_clear(&spaces, pid);
            memset(offsets[pid], 0, sizeof offsets[pid]);
        } else if (step % 11 == 0) {
            assert_int_equal(spaces_fork(&spaces, other, pid), 0);
            memmove(offsets[pid], offsets[other], sizeof offsets[pid]);
        } else {
            assert_int_equal(spaces_map(&spaces, pid, mapping), 0);
            for (uint64_t address = start; address < mapping.end; address++)
                offsets[pid][address] = mapping.offset + address - start;
        }
        for (uint64_t address = 0; address < ADDRESSES; address++) {
            const struct mapping *found = space_find(spaces_of(&spaces, other), address);
            assert_int_equal(found ? mapping_file_offset(found, address) : 0,
                             offsets[other][address]);
        }
    }
}

TEST(a_full_timeline_keeps_each_threads_weight_and_order)
{
    AUTO(profile_free) struct profile profile = {0};
    AUTO(timeline_free) struct timeline timeline = {0};
    assert_int_equal(profile_add_event(&profile, "cycles"), 0);
    struct profile_event *event = profile.events.items;
    uint64_t random = 3, periods[4] = {0}, times[4] = {0};
    for (uint64_t time = 0; time < 50000; time++) {
        struct profile_entry entry = {time % 7, time % 4, {1, random_below(&random, 100)}};
        struct profile_point point = {time * 1000, profile_add_weight(event, entry, 0),
                                      entry.weight};
        assert_int_equal(timeline_add(&timeline, event, point, 500), 0);
        periods[entry.thread] += entry.weight.period;
    }
    assert_in_range(event->timeline.count, 100, 500);
    ARRAY_EACH (point, &event->timeline) {
        uint32_t thread = event->entries.items[point->entry].thread;
        assert_true(point->time >= EXCHANGE(times[thread], point->time));
        periods[thread] -= point->weight.period;
    }
    assert_memory_equal(periods, (uint64_t[4]){0}, sizeof periods);
}

TEST(tracepoints_are_printed_by_their_format)
{
    static const char *const cases[][2] = {
        {"\"%s:%d %s\", REC->comm, REC->state, __get_str(path)", "cat:-2 /x"},
        {"\"%#x %04u|%-4s|%%\", REC->state & 0xf, (unsigned)(1 + 2 * 3), \"a\"", "0xe 0007|a   |%"},
        {"\"%s\", REC->state < 0 && !0 ? \"yes\" : \"no\"", "yes"},
        {"\"%s\", __print_flags(REC->state & 15, \"|\", { 1, \"A\" }, { 2, \"B\" }, {1 << 2, "
         "\"C\"})",
         "B|C|0x8"},
        {"\"%s\", __print_symbolic(-REC->state, { 1, \"ONE\" }, { 2, \"TWO\" })", "TWO"},
        {"\"%d\", 1 / (REC->state + 2)", "0"},
        {"\"%02X %#x\", 10, 0", "0A 0"},
        {"\"%#06x %04d\", 31, REC->state", "0x001f -002"},
        {"\"%hx %hhu %hd\", REC->state, REC->state, 65535", "fffe 254 -1"},
        {"\"%pS\", REC->state", "comm=cat state=-2 path=/x"},
        {"\"%d\", helper(REC->state)", "comm=cat state=-2 path=/x"},
        {"\"%d\", ((((((((", "comm=cat state=-2 path=/x"},
    };
    struct {
        char comm[4];
        int32_t state;
        uint32_t path;
        char tail[4];
    } raw = {"cat", -2, 3 << 16 | 12, "/x"};
    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        char format[512], text[64];
        snprintf(format, sizeof format,
                 "\tfield:char comm[4];\toffset:0;\tsize:4;\tsigned:1;\n"
                 "\tfield:int state;\toffset:4;\tsize:4;\tsigned:1;\n"
                 "\tfield:__data_loc char[] path;\toffset:8;\tsize:4;\tsigned:1;\n"
                 "\nprint fmt: %s\n",
                 cases[i][0]);
        AUTO(tracepoint_layout_free) struct tracepoint_layout layout = {0};
        assert_int_equal(tracepoint_layout_parse(&layout, format), 0);
        tracepoint_describe(&layout, cursor_over(&raw, sizeof raw), text, sizeof text);
        assert_string_equal(text, cases[i][1]);
        if (strlen(text) > 5) {
            tracepoint_describe(&layout, cursor_over(&raw, sizeof raw), text, 6);
            assert_string_equal(text + 2, "...");
        }
    }
}

TEST(events_that_differ_only_in_precision_are_compared)
{
    AUTO(profile_free) struct profile baseline = {0};
    assert_int_equal(profile_add_event(&baseline, "cycles:ppp"), 0);
    assert_non_null(profile_event_named(&baseline, "cycles"));
    assert_non_null(profile_event_named(&baseline, "cycles:P"));
    assert_null(profile_event_named(&baseline, "cycles:upp"));
    assert_null(profile_event_named(&baseline, ":p"));
}

static void write_every_view(FILE *out, const struct profile *profile)
{
    for (enum report_view view = 0; view <= VIEW_BRANCHES; view++) {
        struct report report = {out, profile, .view = view, .function = "*", .width = 40};
        assert_int_equal(report_as_text(&report), 0);
        assert_int_equal(report_as_json(&report), 0);
    }
    struct report difference = {out, profile, profile};
    assert_int_equal(report_as_text(&difference), 0);
    assert_int_equal(report_as_folded(&difference), 0);
}

static void read_or_refuse(const char *path, FILE *out)
{
    struct profile_options options = {
        .memory = true, .branches = true, .off_cpu = true, .timeline_limit = 4};
    AUTO(profile_free) struct profile profile = {0}, scripted = {0};
    if (profile_load(&profile, path, &options, &test_error) >= 0)
        write_every_view(out, &profile);
    else if (test_error.code != -EINVAL) /* which means that it claims to be a folder's */
        assert_contains(test_error.message, "at offset ");
    render_script(out, path, (struct script_fields){0}, &scripted, &options, &test_error);
}

static void spoil_and_read(const char *name, uint64_t *random, FILE *out)
{
    static uint8_t original[1 << 16], spoiled[sizeof original];
    const char *path = test_scratch("spoiled.data");
    AUTO_FCLOSE FILE *source = fopen(test_data(name), "r");
    size_t size = fread(original, 1, sizeof original, source);
    for (int round = 0; round < 64; round++) {
        memcpy(spoiled, original, size);
        for (int change = round % 16; change >= 0; change--) {
            size_t at = random_below(random, change % 3 ? size : 512);
            spoiled[at] = round % 2 ? random_next(random) : (round & 2 ? 0 : 0xff);
        }
        unlink(path);
        AUTO_FCLOSE FILE *copy = fopen(path, "w");
        fwrite(spoiled, 1, round % 5 ? size : random_below(random, size), copy);
        fflush(copy);
        read_or_refuse(path, out);
    }
}

TEST(a_damaged_recording_is_read_or_refused_with_an_offset)
{
    static const char *const names[] = {
        "recordings/quipper/perf.data.branch-4.14",
        "recordings/quipper/perf.data.lost_samples-4.4",
        "recordings/quipper/perf.data.piped.ctx_switch_namespaces-4.14",
        "recordings/quipper/perf.data.piped.header_feautres_group_desc-6.8",
        "recordings/linux-perf-data/sleep.compressed2.data",
        "recordings/perfparser/probe.data.stream",
        "recordings/hotspot/perf.data.true.v1",
        "recordings/hotspot/perf.data.true.v2",
    };
    AUTO_FCLOSE FILE *out = fopen("/dev/null", "w");
    uint64_t random = 4;
    for (size_t i = 0; i < LENGTH_OF(names); i++)
        spoil_and_read(names[i], &random, out);
}

static int add_period(const tly_profile_stack *stack, void *sum)
{
    assert_true(stack->functions[0]->self_samples >= stack->samples);
    assert_true(stack->functions[stack->depth - 1]->total_period >= stack->period);
    *(uint64_t *)sum += stack->period;
    return 0;
}

TEST(the_public_profile_adds_up)
{
    const char *paths[] = {test_data("recordings/quipper/perf.data.callgraph-3.8"), NULL};
    tly_profile_options options = {sizeof options, .more_paths = paths};
    tly_profile *profile = tly_profile_open(paths[0], &options, &test_error);
    const tly_profile_event *event = tly_profile_event_at(profile, 0);
    assert_string_equal(event->name, "cycles");
    assert_int_equal(event->samples, 2 * 1768);
    assert_null(tly_profile_event_at(profile, 1));
    assert_contains(tly_profile_note_at(profile, 0), "No names for ");

    uint64_t of_functions = 0, of_stacks = 0;
    const tly_profile_function *function;
    for (size_t i = 0; (function = tly_profile_function_at(profile, 0, i)); i++)
        of_functions += function->self_period;
    assert_int_equal(tly_profile_visit_stacks(profile, 0, add_period, &of_stacks), 0);
    assert_int_equal(of_functions, 2 * 291177942ULL);
    assert_int_equal(of_stacks, event->period);
    tly_profile_close(profile);
}

TEST(a_profile_that_cannot_open_gives_the_cause_and_no_figures)
{
    tly_profile *profile = tly_profile_open(test_scratch("absent"), NULL, &test_error);
    assert_int_equal(test_error.code, -ENOENT);
    assert_null(tly_profile_function_at(profile, 0, 0));
    assert_int_equal(tly_profile_visit_stacks(profile, 0, add_period, NULL), -EINVAL);
    assert_null(tly_profile_open(NULL, NULL, NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_queue_sorts_by_time_and_keeps_the_order_of_ties),
        cmocka_unit_test(spaces_agree_with_a_table_of_every_address),
        cmocka_unit_test(a_full_timeline_keeps_each_threads_weight_and_order),
        cmocka_unit_test(tracepoints_are_printed_by_their_format),
        cmocka_unit_test(events_that_differ_only_in_precision_are_compared),
        cmocka_unit_test(a_damaged_recording_is_read_or_refused_with_an_offset),
        cmocka_unit_test(the_public_profile_adds_up),
        cmocka_unit_test(a_profile_that_cannot_open_gives_the_cause_and_no_figures),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
