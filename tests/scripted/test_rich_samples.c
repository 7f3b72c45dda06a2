/* Samples that only PEBS, IBS and branch records give, from a scripted ring to a file and back. */
#include "base/scope.h"
#include "os/clock.h"
#include "os/perf/decode.h"
#include "perfdata/reader.h"
#include "record/file.h"
#include "scripted/kernel/script.h"
#include "support/command.h"
#include "support/test.h"

#include <unistd.h>

#define DEVICES "/sys/bus/event_source/devices/"
#define LOAD_FROM_L3                                                                               \
    (PERF_MEM_S(OP, LOAD) | PERF_MEM_S(LVL, L3) | PERF_MEM_S(LVL, HIT) | PERF_MEM_S(TLB, MISS))
#define STORE_TO_L1 (PERF_MEM_S(OP, STORE) | PERF_MEM_S(LVL, L1) | PERF_MEM_S(LVL, HIT))

enum {
    WORD = sizeof(uint64_t),
    MOST_WORDS = 16,
    IP = 0x401000,
    SKIDDED_IP = 0x402000,
    PERIOD = 5003,
    LOADS = 0x1cd,
    STORES = 0x82d0
};

struct words {
    size_t count;
    uint64_t items[MOST_WORDS];
};

/* One sample, as it is fed and as it is read back. */
struct rich_sample {
    uint64_t config, ip, address, latency, source;
    struct words branches; /* from, to and flags of each */
    struct words chain;
};

static ARRAY(struct rich_sample) read_back;

static const struct words three_branches = {
    9, {0x401100, 0x401200, 0x71, 0x401300, 0x401400, 0x122, 0x401500, 0x401600, 0x32}};

static void put(struct perf_event_mmap_page *page, const void *bytes, size_t size)
{
    memcpy((char *)page + page->data_offset + page->data_head, bytes, size);
    page->data_head += size;
}

static void put_if(struct perf_event_mmap_page *page, uint64_t is_asked, uint64_t word)
{
    put(page, &word, is_asked ? WORD : 0);
}

static void put_list(struct perf_event_mmap_page *page, const struct words *words, size_t stride)
{
    put_if(page, true, words->count / stride);
    put(page, words->items, words->count * WORD);
}

/* Registers of zero, and a copy of the stack that is mostly padding. */
static void put_user_state(struct perf_event_mmap_page *page, const struct perf_event_attr *attr)
{
    put_if(page, true, PERF_SAMPLE_REGS_ABI_64);
    page->data_head += (size_t)__builtin_popcountll(attr->sample_regs_user) * WORD;
    put_if(page, true, attr->sample_stack_user);
    page->data_head += attr->sample_stack_user;
    put_if(page, true, 64);
}

static const struct scripted_event *event_with(uint64_t config)
{
    ARRAY_EACH (event, &script.events)
        if ((*event)->is_open && (*event)->attr.config == config)
            return *event;
    test_fail(__FILE__, __LINE__, "the recorder", "it did not open the event");
}

/* The fields go in the order of PERF_RECORD_SAMPLE in linux/perf_event.h. */
static void feed(struct perf_event_mmap_page *page, const struct rich_sample *sample)
{
    const struct scripted_event *event = event_with(sample->config);
    uint64_t type = event->attr.sample_type, start = page->data_head;
    struct perf_event_header *header = (void *)((char *)page + page->data_offset + start);
    page->data_head += sizeof *header;
    put_if(page, type & PERF_SAMPLE_IDENTIFIER, event->fd);
    put_if(page, type & PERF_SAMPLE_IP, sample->ip);
    put(page, (uint32_t[]){getpid(), gettid()}, WORD);
    put_if(page, type & PERF_SAMPLE_TIME, clock_now_ns());
    put_if(page, type & PERF_SAMPLE_ADDR, sample->address);
    put_if(page, type & PERF_SAMPLE_CPU, 0);
    put_if(page, type & PERF_SAMPLE_PERIOD, PERIOD);
    if (type & PERF_SAMPLE_CALLCHAIN)
        put_list(page, &sample->chain, 1);
    if (type & PERF_SAMPLE_BRANCH_STACK)
        put_list(page, &sample->branches, 3);
    if (type & PERF_SAMPLE_STACK_USER)
        put_user_state(page, &event->attr);
    put_if(page, type & PERF_SAMPLE_WEIGHT, sample->latency);
    put_if(page, type & PERF_SAMPLE_DATA_SRC, sample->source);
    *header = (struct perf_event_header){PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER,
                                         page->data_head - start};
}

static struct perf_event_mmap_page *first_ring(void)
{
    ARRAY_EACH (event, &script.events)
        if ((*event)->page)
            return (*event)->page;
    test_fail(__FILE__, __LINE__, "the recorder", "it mapped no ring");
}

static struct words words_in(struct cursor cursor)
{
    struct words words = {0};
    while (cursor_left(&cursor) && words.count < MOST_WORDS)
        words.items[words.count++] = cursor_u64(&cursor);
    return words;
}

static int keep_sample(void *context, const struct perfdata_record *record, tly_error *error)
{
    if (record->type != PERF_RECORD_SAMPLE)
        return 0;
    const struct recording *recording = context;
    const struct perf_event_attr *attr = &recording->events.items[record->event].attr;
    struct sample sample;
    assert_true(sample_decode(attr, record->body, &sample));
    assert_int_equal(sample.period, PERIOD);
    struct rich_sample rich = {attr->config,
                               sample.ip,
                               sample.address,
                               sample.weight,
                               sample.data_source,
                               words_in(sample.branches),
                               words_in(sample.callchain)};
    return ARRAY_PUSH(&read_back, rich) ? 0 : FAIL_MEMORY(error);
}

DEFINE_GUARD(guard_recorder, struct recorder *, recorder_close)

static void write_file(const char *path, const struct record_options *options,
                       const struct rich_sample *samples, size_t count)
{
    pid_t self = gettid();
    const struct target_spec spec = {TARGET_THREADS, .ids = {&self, 1}};
    AUTO(record_file_close) struct record_file file;
    assert_ok(record_file_open(&file, path, &test_error));
    AUTO(target_close) struct target target;
    assert_ok(target_open(&target, &spec, &test_error));
    AUTO(guard_recorder) struct recorder *recorder = NULL;
    assert_ok(recorder_open(&recorder, options, &target, &test_error));
    for (size_t i = 0; i < count; i++)
        feed(first_ring(), &samples[i]);
    struct record_sink sink;
    assert_ok(record_file_begin(&file, recorder_stats(recorder), false, &sink, &test_error));
    assert_ok(recorder_start(recorder, &sink, &test_error));
    assert_ok(output_file_publish(&file.destination, &test_error));
    assert_ok(recorder_finish(recorder, &test_error));
    assert_ok(perfdata_writer_finish(file.writer, &test_error));
}

static void assert_words(const struct words *found, const struct words *expected)
{
    assert_int_equal(found->count, expected->count);
    assert_memory_equal(found->items, expected->items, sizeof found->items);
}

/* Records the samples, checks that all but their stacks come back, and returns the file's path. */
static const char *round_trip(struct record_options options, const struct rich_sample *samples,
                              size_t count)
{
    const char *path = test_scratch("rich.data");
    options.carries_names = true;
    write_file(path, &options, samples, count);
    array_free(&read_back);
    AUTO(recording_free) struct recording recording = {0};
    const struct perfdata_visitor visitor = {keep_sample, &recording};
    assert_ok(perfdata_read(path, &recording, &visitor, &test_error));
    assert_int_equal(recording.faults.count + recording.stats.corruptions, 0);
    assert_int_equal(read_back.count, count);
    for (size_t i = 0; i < count; i++) {
        const struct rich_sample *found = &read_back.items[i];
        assert_int_equal(found->config, samples[i].config);
        assert_int_equal(found->ip, samples[i].ip);
        assert_int_equal(found->address, samples[i].address);
        assert_int_equal(found->latency, samples[i].latency);
        assert_int_equal(found->source, samples[i].source);
        assert_words(&found->branches,
                     options.branch_filter ? &samples[i].branches : &(struct words){0});
    }
    return path;
}

static void script_pebs(void)
{
    script_core_pmu("cpu", PERF_TYPE_RAW, NULL);
    script_file(DEVICES "cpu/format/ldlat", "config1:0-15");
    script_file(DEVICES "cpu/events/mem-loads", "event=0xcd,umask=0x1,ldlat=3");
    script_file(DEVICES "cpu/events/mem-stores", "event=0xd0,umask=0x82");
}

static const struct rich_sample load_and_store[] = {
    {LOADS, IP, 0x7f0012345678, 217, LOAD_FROM_L3},
    {STORES, IP + 8, 0x7f00abcdef00, 0, STORE_TO_L1},
};

TEST(pebs_samples_keep_their_address_latency_and_source_with_any_kind_of_stack)
{
    script_pebs();
    for (enum call_graph kind = CALL_GRAPH_UNWIND; kind <= CALL_GRAPH_NONE; kind++)
        round_trip((struct record_options){.samples_memory = true, .call_graph = kind},
                   load_and_store, LENGTH_OF(load_and_store));
}

TEST(loads_behind_their_auxiliary_event_keep_them_too)
{
    script_pebs();
    script_file(DEVICES "cpu/events/mem-loads-aux", "event=0x03,umask=0x82");
    round_trip((struct record_options){.samples_memory = true}, load_and_store,
               LENGTH_OF(load_and_store));
}

TEST(ibs_samples_keep_their_address_latency_and_source)
{
    script_core_pmu("cpu", PERF_TYPE_RAW, NULL);
    script_file(DEVICES "ibs_op/type", "11");
    const struct rich_sample samples[] = {{0, IP, 0x7f0012345678, 412, LOAD_FROM_L3},
                                          {0, IP + 8, .source = PERF_MEM_S(OP, NA)}};
    round_trip((struct record_options){.samples_memory = true}, samples, LENGTH_OF(samples));
}

TEST(a_precise_address_replaces_the_skidded_first_frame)
{
    script_pebs();
    struct rich_sample sample = load_and_store[0];
    sample.chain = (struct words){3, {PERF_CONTEXT_USER, SKIDDED_IP, 0x403000}};
    round_trip(
        (struct record_options){.samples_memory = true, .call_graph = CALL_GRAPH_FRAME_POINTERS},
        &sample, 1);
    assert_words(&read_back.items->chain, &(struct words){3, {PERF_CONTEXT_USER, IP, 0x403000}});
}

TEST(branches_keep_their_order_and_flags)
{
    script_core_pmu("cpu", PERF_TYPE_RAW, NULL);
    const struct rich_sample samples[] = {{.ip = IP, .branches = three_branches}, {.ip = IP + 8}};
    round_trip((struct record_options){.branch_filter = PERF_SAMPLE_BRANCH_ANY}, samples,
               LENGTH_OF(samples));
}

TEST(branch_records_become_a_stack_that_is_cut_if_they_are_full)
{
    script_core_pmu("cpu", PERF_TYPE_RAW, NULL);
    script_file(DEVICES "cpu/caps/branches", "3\n");
    const struct rich_sample samples[] = {{.ip = IP},
                                          {.ip = IP, .branches = {3, {0x401100, 0x401200}}},
                                          {.ip = IP, .branches = three_branches}};
    const struct words chains[] = {
        {2, {PERF_CONTEXT_USER, IP}},
        {3, {PERF_CONTEXT_USER, IP, 0x401101}},
        {6, {PERF_CONTEXT_USER, IP, 0x401101, 0x401301, 0x401501, PERFDATA_CUT_STACK}}};
    round_trip((struct record_options){.call_graph = CALL_GRAPH_BRANCH_RECORDS}, samples,
               LENGTH_OF(samples));
    for (size_t i = 0; i < LENGTH_OF(chains); i++)
        assert_words(&read_back.items[i].chain, &chains[i]);
}

static void need_perf(void)
{
    if (test_shell("perf version").status)
        SKIP("perf is not installed");
}

TEST(perf_reads_the_same_access_and_branches)
{
    need_perf();
    script_pebs();
    struct rich_sample sample = load_and_store[0];
    sample.branches = three_branches;
    const char *path = round_trip(
        (struct record_options){.samples_memory = true, .branch_filter = PERF_SAMPLE_BRANCH_ANY},
        &sample, 1);
    const char *text = test_shell("perf script -i %s -F addr,weight,data_src,brstack", path).output;
    assert_contains(text, "7f0012345678");
    assert_contains(text, " 217");
    assert_contains(text, "L3 hit");
    assert_contains(text, "0x401100/0x401200/M/-/-/7");
    assert_contains(text, "0x401300/0x401400/P/-/-/18");
}

TEST(the_header_tells_of_branches_that_only_a_later_event_has)
{
    need_perf();
    script_core_pmu("cpu", PERF_TYPE_RAW, NULL);
    AUTO(event_list_free) struct event_list events = {0};
    assert_ok(event_list_parse(&events, "context-switches,cycles", NULL, &test_error));
    const struct rich_sample sample = {.ip = IP, .branches = three_branches};
    const char *path = round_trip(
        (struct record_options){&events, .branch_filter = PERF_SAMPLE_BRANCH_ANY}, &sample, 1);
    assert_contains(test_shell("perf report --header-only -i %s", path).output,
                    "contains samples with branch stack");
}

int main(void)
{
#define SCRIPTED(name) cmocka_unit_test_setup(name, script_reset)
    const struct CMUnitTest tests[] = {
        SCRIPTED(pebs_samples_keep_their_address_latency_and_source_with_any_kind_of_stack),
        SCRIPTED(loads_behind_their_auxiliary_event_keep_them_too),
        SCRIPTED(ibs_samples_keep_their_address_latency_and_source),
        SCRIPTED(a_precise_address_replaces_the_skidded_first_frame),
        SCRIPTED(branches_keep_their_order_and_flags),
        SCRIPTED(branch_records_become_a_stack_that_is_cut_if_they_are_full),
        SCRIPTED(perf_reads_the_same_access_and_branches),
        SCRIPTED(the_header_tells_of_branches_that_only_a_later_event_has),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
