/* Each kernel since Linux 5.4 loses only what it lacks. Every test runs on each version. */
#include "support/test.h"

#include "scripted/kernel/machines.h"
#include "scripted/kernel/runs.h"
#include "scripted/kernel/script.h"

#include <pthread.h>
#include <string.h>
#include <tallyho.h>
#include <unistd.h>

static const unsigned versions[] = {LINUX(5, 4),  LINUX(5, 10), LINUX(5, 12),
                                    LINUX(5, 13), LINUX(6, 0),  LINUX(6, 12)};

static bool use_version(size_t place)
{
    if (place == LENGTH_OF(versions))
        return false;
    script_reset(NULL);
    script.version = versions[place];
    script_machine(MACHINE_SKYLAKE);
    return true;
}

static int answer_to(struct perf_event_attr attr)
{
    attr.type = PERF_TYPE_SOFTWARE;
    int fd = kernel_perf_open(&attr, 0, -1, -1, 0);
    if (fd >= 0)
        kernel_perf_close(fd);
    return MIN(fd, 0);
}

TEST(the_scripted_kernel_refuses_what_came_later)
{
    static const struct {
        struct perf_event_attr attr;
        unsigned since;
        int code;
    } novelties[] = {
        {{.aux_output = 1, .sample_type = PERF_SAMPLE_PHYS_ADDR}, LINUX(5, 4)},
        {{.aux_sample_size = 8}, LINUX(5, 5), E2BIG},
        {{.sample_type = PERF_SAMPLE_AUX}, LINUX(5, 5), EINVAL},
        {{.cgroup = 1}, LINUX(5, 7), EINVAL},
        {{.branch_sample_type = PERF_SAMPLE_BRANCH_HW_INDEX}, LINUX(5, 7), EINVAL},
        {{.sample_type = PERF_SAMPLE_DATA_PAGE_SIZE}, LINUX(5, 11), EINVAL},
        {{.sample_type = PERF_SAMPLE_WEIGHT_STRUCT}, LINUX(5, 12), EINVAL},
        {{.build_id = 1}, LINUX(5, 12), EINVAL},
        {{.remove_on_exec = 1}, LINUX(5, 13), EINVAL},
        {{.sig_data = 1}, LINUX(5, 13), E2BIG},
        {{.config = PERF_COUNT_SW_CGROUP_SWITCHES}, LINUX(5, 13), ENOENT},
        {{.read_format = PERF_FORMAT_LOST}, LINUX(6, 0), EINVAL},
    };
    for (size_t place = 0; use_version(place); place++)
        for (size_t i = 0; i < LENGTH_OF(novelties); i++)
            assert_int_equal(answer_to(novelties[i].attr),
                             script.version < novelties[i].since ? -novelties[i].code : 0);
}

TEST(counting_lacks_only_cgroup_switches)
{
    for (size_t place = 0; use_version(place); place++) {
        const struct row *rows = run_counting(
            "cgroup-switches,task-clock,cs,faults,{cycles,instructions},r101,r102,r103,r104,r105:u,"
            "branches:D,LLC-loads,mem:0x1000:w");
        assert_int_equal(rows->count.status,
                         script.version < LINUX(5, 13) ? TLY_UNSUPPORTED : TLY_COUNTED);
        for (size_t i = 1; i < 14; i++)
            assert_int_equal(rows[i].count.value, MACHINE_COUNT);
    }
}

static tly_count count_calls(int pid)
{
    static char reason[512];
    tly_session *session =
        tly_open("calls:getppid", &(tly_options){sizeof(tly_options), .pid = pid});
    assert_int_equal(tly_start(session), 0);
    tly_count count;
    assert_int_equal(tly_read(session, &count, 1), 0);
    snprintf(reason, sizeof reason, "%s", count.reason ?: "");
    count.reason = reason;
    tly_close(session);
    return count;
}

TEST(the_library_lacks_only_calls_in_the_whole_process)
{
    for (size_t place = 0; use_version(place); place++) {
        assert_int_equal(count_calls(0).value, MACHINE_COUNT);
        tly_count count = count_calls(getpid());
        assert_int_equal(count.status,
                         script.version < LINUX(5, 13) ? TLY_UNSUPPORTED : TLY_COUNTED);
        assert_int_equal(!!strstr(count.reason, "Linux 5.13"), script.version < LINUX(5, 13));
    }
}

static struct perf_event_mmap_page *last_ring(uint64_t *id)
{
    for (size_t i = script.events.count; i--;) {
        const struct scripted_event *event = script.events.items[i];
        *id = event->fd;
        if (event->page && event->page->data_size)
            return event->page;
    }
    test_fail(__FILE__, __LINE__, "the library", "it mapped no ring");
}

static void put_sample(struct perf_event_mmap_page *page, const uint64_t words[5])
{
    struct perf_event_header header = {PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, 48};
    memcpy(mempcpy((char *)page + page->data_offset, &header, sizeof header), words, 40);
    page->data_head = header.size;
}

static void keep_sampled_address(const tly_sample *sample, void *address)
{
    *(uint64_t *)address = sample->ip;
}

TEST(sampling_lacks_only_an_exact_loss)
{
    for (size_t place = 0; use_version(place); place++) {
        tly_sampler *sampler;
        tly_sampler_options options = {sizeof options, .period = 1000, .flags = TLY_SAMPLE_BLOCK};
        assert_ok(tly_sampler_open(&sampler, "cycles", &options, &test_error));
        assert_ok(tly_sampler_start(sampler, &test_error));
        uint64_t id, address = 0;
        struct perf_event_mmap_page *ring = last_ring(&id);
        put_sample(ring, (uint64_t[5]){id, 0x401000});
        assert_int_equal(tly_sampler_drain(sampler, keep_sampled_address, &address), 1);
        assert_int_equal(address, 0x401000);
        tly_sample_books stats;
        assert_ok(tly_sampler_books(sampler, &stats));
        assert_int_equal(stats.is_loss_exact, script.version >= LINUX(6, 0));
        assert_ok(tly_sampler_close(sampler));
    }
}

static void keep_notified_address(const tly_overflow *overflow, void *address)
{
    *(uint64_t *)address = overflow->ip;
}

TEST(notifications_lack_nothing)
{
    for (size_t place = 0; use_version(place); place++) {
        tly_session *session = tly_open("instructions", NULL);
        uint64_t id, address = 0;
        tly_notify_options options = {sizeof options, keep_notified_address, &address, 1000,
                                      .delivery = TLY_DELIVER_BY_FD};
        assert_int_equal(tly_notify_with(session, "instructions", &options), 0);
        assert_int_equal(tly_start(session), 0);
        put_sample(last_ring(&id), (uint64_t[5]){0x401000, 1});
        assert_int_equal(tly_notify_dispatch(session), 1);
        assert_int_equal(address, 0x401000);
        assert_int_equal(tly_notify_period(session, "instructions", 2000), 0);
        tly_close(session);
    }
}

static uint64_t work_done;

static int read_work(struct scripted_event *event)
{
    event->value = work_done;
    event->enabled_ns = event->running_ns = 1000 + work_done;
    return 0;
}

static void *work_in_region(void *failures)
{
    *(int *)failures |= tly_region_begin("work");
    work_done += 7;
    *(int *)failures |= tly_region_end("work");
    return NULL;
}

static void add_total(const tly_region *region, const tly_count *count, void *sum)
{
    if (region->tid < 0)
        *(uint64_t *)sum += count->value;
}

/* A process collects regions only once, but each thread opens counters of its own. */
TEST(regions_lack_nothing)
{
    int failures = 0;
    for (size_t place = 0; use_version(place); place++) {
        script.on_read = read_work;
        if (!place)
            assert_ok(tly_regions_collect("instructions,page-faults", &test_error));
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, NULL, work_in_region, &failures), 0);
        pthread_join(thread, NULL);
    }
    uint64_t sum = 0;
    assert_int_equal(failures | tly_regions_read(add_total, &sum), 0);
    assert_int_equal(sum, 2 * work_done);
}

TEST(recording_lacks_only_build_ids_and_an_exact_loss)
{
    static const struct {
        const char *events;
        struct record_options options;
    } kinds[] = {
        {NULL, {.records_off_cpu = true}},
        {NULL, {.call_graph = CALL_GRAPH_BRANCH_RECORDS}},
        {"cycles:pp", {.samples_memory = true, .branch_filter = PERF_SAMPLE_BRANCH_ANY}},
        {"cpu-clock,page-faults",
         {.call_graph = CALL_GRAPH_FRAME_POINTERS, .records_addresses = true}},
    };
    for (size_t place = 0; use_version(place); place++) {
        for (size_t i = 0; i < LENGTH_OF(kinds); i++)
            assert_ok(run_recording(kinds[i].events, kinds[i].options));
        const struct perf_event_attr *tracking = &(*ARRAY_LAST(&script.events))->attr;
        assert_true(tracking->mmap2 && tracking->comm_exec && tracking->task);
        assert_int_equal(tracking->build_id, script.version >= LINUX(5, 12));
        assert_int_equal(run_sampled()->type, PERF_TYPE_HARDWARE);
        assert_int_equal(!!(run_sampled()->read_format & PERF_FORMAT_LOST),
                         script.version >= LINUX(6, 0));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_scripted_kernel_refuses_what_came_later),
        cmocka_unit_test(counting_lacks_only_cgroup_switches),
        cmocka_unit_test(the_library_lacks_only_calls_in_the_whole_process),
        cmocka_unit_test(sampling_lacks_only_an_exact_loss),
        cmocka_unit_test(notifications_lack_nothing),
        cmocka_unit_test(regions_lack_nothing),
        cmocka_unit_test(recording_lacks_only_build_ids_and_an_exact_loss),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
