/* The recorder's count of threads, which tells it when to forget a process's mappings. */
#include "support/test.h"

#include "record/processes.h"

static int discard(void *context, size_t event, const struct perf_event_header *record,
                   tly_error *error)
{
    (void)context, (void)event, (void)record, (void)error;
    return 0;
}

static struct output output = {.sink.write = discard, .error = &test_error};

static void name(struct processes *processes, uint32_t pid, uint32_t tid, uint16_t misc)
{
    assert_ok(processes_name_thread(processes, &(struct sample_id){pid, tid}, "name", misc));
}

static uint64_t threads_of(const struct processes *processes, uint32_t pid)
{
    const uint64_t *count = map_find(&processes->thread_counts, pid);
    return count ? *count : 0;
}

TEST(a_thread_that_calls_exec_gives_up_its_number)
{
    struct processes processes = {0};
    processes_init(&processes, &output);
    name(&processes, 10, 11, 0);
    name(&processes, 20, 21, 0);
    name(&processes, 10, 10, PERF_RECORD_MISC_COMM_EXEC);
    assert_int_equal(threads_of(&processes, 10), 1);
    assert_int_equal(processes.threads.count, 2);
    processes_free(&processes);
}

TEST(a_number_that_is_used_again_changes_hands)
{
    struct processes processes = {0};
    processes_init(&processes, &output);
    name(&processes, 10, 11, 0);
    name(&processes, 20, 20, 0);
    name(&processes, 20, 11, 0);
    assert_int_equal(threads_of(&processes, 10), 0);
    assert_int_equal(threads_of(&processes, 20), 2);
    processes_free(&processes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_thread_that_calls_exec_gives_up_its_number),
        cmocka_unit_test(a_number_that_is_used_again_changes_hands),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
