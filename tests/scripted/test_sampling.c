/* Sampling on a scripted kernel: damaged rings, old kernels, and PMUs that are not at hand. */
#include "record/plan.h"
#include "sample/attribute.h"
#include "scripted/kernel/script.h"
#include "support/test.h"

#include <sys/ioctl.h>
#include <tallyho.h>
#include <unistd.h>

#define DEVICES "/sys/bus/event_source/devices/"

static struct scripted_event *sampled;

static int note_mapped(struct scripted_event *event)
{
    sampled = event;
    return 0;
}

static tly_sampler *open_sampler(const char *event)
{
    script.on_map = note_mapped;
    tly_sampler *sampler;
    tly_sampler_options options = {sizeof options, .period = 100, .buffer_pages = 1};
    assert_ok(tly_sampler_open(&sampler, event, &options, &test_error));
    return sampler;
}

static uint64_t sampled_id(void)
{
    uint64_t id;
    assert_ok(kernel_perf_ioctl(sampled->fd, PERF_EVENT_IOC_ID, (uintptr_t)&id));
    return id;
}

static void put_record(struct perf_event_header header, const uint64_t *words, size_t count)
{
    size_t page = getpagesize();
    char *data = (char *)sampled->page + page;
    for (size_t i = 0; i <= count; i++, sampled->page->data_head += sizeof *words)
        memcpy(data + sampled->page->data_head % page, i ? (void *)&words[i - 1] : &header, 8);
}

enum {
    SAMPLE_SIZE = 48
};

static void put_sample(uint64_t ip, uint16_t claimed_size)
{
    const uint64_t words[] = {sampled_id(), ip, 0, 1, 0};
    put_record((struct perf_event_header){PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, claimed_size},
               words, LENGTH_OF(words));
}

struct seen {
    uint64_t last_ip, last_batch;
};

static void check_order(const tly_sample *sample, void *context)
{
    struct seen *seen = context;
    assert_true(sample->ip > seen->last_ip);
    assert_in_range(sample->batch, seen->last_batch, seen->last_batch + 1);
    assert_int_equal(sample->period, 100);
    *seen = (struct seen){sample->ip, sample->batch};
}

static tly_sample_books finish_stats(tly_sampler *sampler)
{
    tly_sample_books stats;
    assert_ok(tly_sampler_books(sampler, &stats));
    assert_ok(tly_sampler_close(sampler));
    return stats;
}

TEST(records_that_wrap_arrive_whole_in_batches_without_gaps)
{
    tly_sampler *sampler = open_sampler("page-faults");
    struct seen seen = {0};
    uint64_t ip = 0;
    for (int batch = 1; batch <= 80; batch++) {
        for (int i = 0; i < batch; i++)
            put_sample(++ip, SAMPLE_SIZE);
        assert_int_equal(tly_sampler_drain(sampler, check_order, &seen), batch);
        assert_int_equal(tly_sampler_drain(sampler, check_order, &seen), 0);
        assert_int_equal(seen.last_batch, batch);
        assert_int_equal(seen.last_ip, ip);
    }
    sampled->lost = 7;
    tly_sample_books stats = finish_stats(sampler);
    assert_int_equal(stats.kept, ip);
    assert_int_equal(stats.lost, 7);
    assert_int_equal(stats.wakeups, 80);
    assert_true(stats.is_loss_exact);
}

TEST(a_corrupt_size_costs_one_batch_at_most)
{
    static const uint16_t sizes[] = {0, 4, 8, 44, 4000, UINT16_MAX};
    tly_sampler *sampler = open_sampler("page-faults");
    struct seen seen = {0};
    uint64_t ip = 0;
    for (size_t i = 0; i < LENGTH_OF(sizes); i++) {
        put_sample(++ip, SAMPLE_SIZE);
        put_sample(++ip, sizes[i]);
        assert_int_equal(tly_sampler_drain(sampler, check_order, &seen), 1);
        put_sample(++ip, SAMPLE_SIZE);
        assert_int_equal(tly_sampler_drain(sampler, check_order, &seen), 1);
        assert_int_equal(seen.last_ip, ip);
    }
    tly_sample_books stats = finish_stats(sampler);
    assert_true(stats.damaged >= LENGTH_OF(sizes));
    assert_false(stats.is_loss_exact);
}

TEST(a_head_that_jumps_costs_one_batch_at_most)
{
    static const int64_t jumps[] = {1 << 30, -4096, 3, INT64_MAX};
    tly_sampler *sampler = open_sampler("page-faults");
    struct seen seen = {0};
    uint64_t ip = 0;
    for (size_t i = 0; i < LENGTH_OF(jumps); i++) {
        put_sample(++ip, SAMPLE_SIZE);
        sampled->page->data_head += jumps[i];
        assert_int_equal(tly_sampler_drain(sampler, check_order, &seen), 0);
        sampled->page->data_head -= jumps[i];
        put_sample(++ip, SAMPLE_SIZE);
        assert_true(tly_sampler_drain(sampler, check_order, &seen) >= 1);
        assert_int_equal(seen.last_ip, ip);
    }
    assert_int_equal(finish_stats(sampler).damaged, LENGTH_OF(jumps));
}

TEST(a_head_that_stays_ahead_is_caught_up_with)
{
    tly_sampler *sampler = open_sampler("page-faults");
    struct seen seen = {0};
    sampled->page->data_head += 1 << 20;
    assert_int_equal(tly_sampler_drain(sampler, check_order, &seen), 0);
    put_sample(1, SAMPLE_SIZE);
    assert_int_equal(tly_sampler_drain(sampler, check_order, &seen), 1);
    assert_int_equal(finish_stats(sampler).damaged, 1);
}

TEST(before_linux_6_the_loss_is_a_minimum)
{
    script.version = LINUX(5, 19);
    tly_sampler *sampler = open_sampler("page-faults");
    const uint64_t lost[] = {sampled_id(), 12, 0, 1, 0, sampled_id()};
    put_record((struct perf_event_header){PERF_RECORD_LOST, 0, 56}, lost, LENGTH_OF(lost));
    put_record((struct perf_event_header){PERF_RECORD_THROTTLE, 0, 56}, lost, LENGTH_OF(lost));
    assert_int_equal(tly_sampler_drain(sampler, check_order, NULL), 0);
    tly_sample_books stats = finish_stats(sampler);
    assert_int_equal(stats.lost, 12);
    assert_int_equal(stats.throttles, 1);
    assert_false(stats.is_loss_exact);
}

static int offer_precision_two_in_user_mode(struct scripted_event *event)
{
    if (!event->attr.exclude_kernel)
        return -EACCES;
    return event->attr.precise_ip > 2 ? -EOPNOTSUPP : 0;
}

TEST(the_best_precision_is_chosen_and_a_named_one_is_never_lowered)
{
    script_core_pmu("cpu", PERF_TYPE_RAW, NULL);
    script.on_open = offer_precision_two_in_user_mode;
    tly_sampler *sampler = open_sampler("cycles:P");
    assert_int_equal(sampled->attr.precise_ip, 2);
    assert_true(finish_stats(sampler).is_user_only);
    assert_int_equal(tly_sampler_open(&sampler, "cycles:ppp", NULL, &test_error), -EOPNOTSUPP);
    assert_int_equal(tly_sampler_open(&sampler, "cycles:k", NULL, &test_error), -EACCES);
}

/* Plans */

static struct record_plan plan;
static struct intern notes;

static const struct sampled_event *plan_for(struct record_options options)
{
    const struct target_spec spec = {TARGET_COMMAND};
    struct target target = {&spec};
    cpus_add(&target.cpus, 0);
    record_plan_free(&plan);
    intern_free(&notes);
    return record_plan_make(&plan, &options, &target, &notes, &test_error) < 0 ? NULL
                                                                               : plan.events.items;
}

static void script_pebs(void)
{
    script_core_pmu("cpu", PERF_TYPE_RAW, NULL);
    script_file(DEVICES "cpu/format/ldlat", "config1:0-15");
    script_file(DEVICES "cpu/events/mem-loads", "event=0xcd,umask=0x1,ldlat=3");
    script_file(DEVICES "cpu/events/mem-stores", "event=0xd0,umask=0x82");
}

#define MEMORY_FIELDS (PERF_SAMPLE_ADDR | PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC)

TEST(memory_is_sampled_by_pebs_on_intel)
{
    script_pebs();
    const struct sampled_event *events = plan_for((struct record_options){.samples_memory = true});
    assert_int_equal(plan.events.count, 3);
    assert_int_equal(events[0].attr.config, 0x1cd);
    assert_int_equal(events[0].attr.config1, 30);
    assert_int_equal(events[1].attr.config, 0x82d0);
    assert_true(events[0].fallbacks.best_precision && events[1].fallbacks.best_precision);
    assert_int_equal(events[0].attr.sample_type & MEMORY_FIELDS, MEMORY_FIELDS);
    assert_true(events[2].attr.mmap_data);
}

TEST(loads_follow_their_auxiliary_event_where_there_is_one)
{
    script_pebs();
    script_file(DEVICES "cpu/events/mem-loads-aux", "event=0x03,umask=0x82");
    const struct sampled_event *events = plan_for((struct record_options){.samples_memory = true});
    assert_int_equal(events[0].attr.config, 0x8203);
    assert_int_equal(events[1].attr.config, 0x1cd);
    assert_int_equal(events[1].leader, 0);
    assert_false(events[1].is_only_read);
    assert_int_equal(events[2].leader, 2);
}

TEST(memory_is_sampled_by_ibs_on_amd_with_no_mode_excluded)
{
    script_core_pmu("cpu", PERF_TYPE_RAW, NULL);
    script_file(DEVICES "ibs_op/type", "11");
    const struct sampled_event *events = plan_for((struct record_options){.samples_memory = true});
    const struct perf_event_attr *attr = &events->attr;
    assert_int_equal(attr->type, 11);
    assert_int_equal(attr->sample_type & MEMORY_FIELDS, MEMORY_FIELDS);
    assert_false(attr->exclude_user || attr->exclude_kernel || attr->exclude_hv ||
                 attr->exclude_guest || attr->exclude_host || attr->exclude_idle);
}

TEST(memory_sampling_is_refused_without_the_hardware)
{
    assert_null(plan_for((struct record_options){.samples_memory = true}));
    assert_contains(test_error.message, "PEBS");
}

TEST(branch_records_hold_calls_or_branches)
{
    script_core_pmu("cpu", PERF_TYPE_RAW, NULL);
    const struct sampled_event *event =
        plan_for((struct record_options){.call_graph = CALL_GRAPH_BRANCH_RECORDS});
    assert_true(event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK);
    assert_true(event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_USER);
    event = plan_for((struct record_options){.branch_filter = PERF_SAMPLE_BRANCH_ANY});
    assert_true(event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK);
    assert_int_equal(event->attr.branch_sample_type, PERF_SAMPLE_BRANCH_ANY);
}

TEST(a_hybrid_cpu_is_sampled_on_each_kind_of_core)
{
    script_core_pmu("cpu_core", PERF_TYPE_RAW, "0");
    script_core_pmu("cpu_atom", 10, "1");
    const struct sampled_event *events = plan_for((struct record_options){0});
    assert_int_equal(plan.events.count, 3);
    assert_int_equal(cpus_has(events[0].cpus, 0) + cpus_has(events[1].cpus, 0), 1);
    assert_int_equal(events[1].attr.sample_freq, DEFAULT_FREQUENCY);
}

int main(void)
{
#define SCRIPTED(name) cmocka_unit_test_setup(name, script_reset)
    const struct CMUnitTest tests[] = {
        SCRIPTED(records_that_wrap_arrive_whole_in_batches_without_gaps),
        SCRIPTED(a_corrupt_size_costs_one_batch_at_most),
        SCRIPTED(a_head_that_jumps_costs_one_batch_at_most),
        SCRIPTED(a_head_that_stays_ahead_is_caught_up_with),
        SCRIPTED(before_linux_6_the_loss_is_a_minimum),
        SCRIPTED(the_best_precision_is_chosen_and_a_named_one_is_never_lowered),
        SCRIPTED(memory_is_sampled_by_pebs_on_intel),
        SCRIPTED(loads_follow_their_auxiliary_event_where_there_is_one),
        SCRIPTED(memory_is_sampled_by_ibs_on_amd_with_no_mode_excluded),
        SCRIPTED(memory_sampling_is_refused_without_the_hardware),
        SCRIPTED(branch_records_hold_calls_or_branches),
        SCRIPTED(a_hybrid_cpu_is_sampled_on_each_kind_of_core),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
