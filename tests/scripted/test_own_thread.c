/* The short way of reading, and notifications, against pages and rings that the test writes. */
#include "support/test.h"

#include "count/self/fast_read.h"
#include "os/process/listener.h"
#include "scripted/kernel/script.h"

#include <tallyho.h>
#include <ucontext.h>

enum {
    WIDTH = 48,
    /* No CPU has this counter, so rdpmc faults, and the test answers in the CPU's place. */
    REGISTER_NUMBER = 0x1234
};

static tly_session *session;
static struct scripted_event *counter;
static volatile uint64_t register_number, register_value, register_reads;
static void (*volatile during_register_read)(void);

static int offer_register(struct scripted_event *event)
{
    counter = event;
    event->page->cap_user_rdpmc = 1;
    event->page->pmc_width = WIDTH;
    return 0;
}

static int set_up(void **state)
{
    script_reset(state);
    script_core_pmu("cpu", PERF_TYPE_RAW, NULL);
    script.on_map = offer_register;
    during_register_read = NULL;
    register_reads = 0;
    register_number = REGISTER_NUMBER;
    session = tly_open("instructions", NULL);
    return tly_start(session);
}

static int tear_down(void **state)
{
    (void)state;
    tly_close(session);
    return 0;
}

static tly_count read_count(void)
{
    tly_count count;
    assert_int_equal(tly_read(session, &count, 1), 0);
    return count;
}

TEST(a_counter_of_48_bits_is_extended_by_its_sign)
{
    assert_int_equal(0x7fffffffffff + register_extend(0x80000373f8ca, 64 - WIDTH), 0x373f8c9);
    assert_int_equal(register_extend(0xffffffff, 32), UINT64_MAX);
    assert_int_equal(register_extend(UINT64_MAX - 1, 0), UINT64_MAX - 1);
}

#if defined(__x86_64__)
static void emulate_rdpmc(int signal_number, siginfo_t *information, void *context)
{
    (void)signal_number, (void)information;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    if (memcmp((void *)registers[REG_RIP], "\x0f\x33", 2) != 0 ||
        (uint32_t)registers[REG_RCX] != register_number)
        _exit(1);
    if (during_register_read)
        during_register_read();
    registers[REG_RAX] = (uint32_t)register_value;
    registers[REG_RDX] = (greg_t)(register_value >> 32);
    registers[REG_RIP] += 2;
    register_reads++;
}

static void need_rdpmc(void)
{
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = emulate_rdpmc, .sa_flags = SA_SIGINFO},
              NULL);
}
#else
static void need_rdpmc(void)
{
    SKIP("rdpmc is an x86 instruction");
}
#endif

/* As the kernel does when it switches the thread in. */
static void schedule(uint64_t count, uint64_t in_register)
{
    counter->value = count;
    register_value = in_register;
    counter->page->offset = (int64_t)(count - register_extend(in_register, 64 - WIDTH));
    counter->page->index = register_number + 1;
    counter->page->lock += 2;
}

static void count_on(uint64_t events)
{
    counter->value += events;
    register_value = (register_value + events) % (1ULL << WIDTH);
}

TEST(rdpmc_gives_the_count_with_no_system_call_and_no_jump)
{
    need_rdpmc();
    schedule(0, 0x800000000001);
    assert_int_equal(counter->page->offset, 0x7fffffffffff);
    read_count();
    unsigned system_calls = counter->reads;
    count_on(0x373f8c9);
    assert_int_equal(register_value, 0x80000373f8ca);
    tly_count count = read_count();
    assert_int_equal(count.value, 0x373f8c9);
    assert_int_equal(count.status, TLY_COUNTED);
    assert_string_equal(count.event, "instructions");
    count_on(1ULL << (WIDTH - 1)); /* through the wrap */
    assert_int_equal(read_count().value, counter->value);
    assert_int_equal(counter->reads, system_calls);
}

static void switch_away_and_back(void)
{
    during_register_read = NULL;
    schedule(counter->value + 5, 77);
}

TEST(a_switch_in_the_middle_of_a_reading_is_noticed)
{
    need_rdpmc();
    schedule(1000, -4096ULL % (1ULL << WIDTH));
    read_count();
    during_register_read = switch_away_and_back;
    assert_int_equal(read_count().value, 1005);
}

TEST(a_switch_in_the_middle_of_a_full_reading_does_not_cost_the_register)
{
    need_rdpmc();
    schedule(1000, 0);
    during_register_read = switch_away_and_back;
    read_count();
    read_count();
    unsigned system_calls = counter->reads;
    assert_int_equal(read_count().value, 1005);
    assert_int_equal(counter->reads, system_calls);
}

TEST(a_count_that_falls_between_the_two_ways_is_inconsistent)
{
    need_rdpmc();
    schedule(59000, 0);
    read_count();
    count_on(695);
    assert_int_equal(read_count().value, 59695);
    schedule(59637, 0);
    assert_int_equal(read_count().status, TLY_INCONSISTENT);
    assert_int_equal(read_count().status, TLY_INCONSISTENT);
}

TEST(a_register_that_is_not_offered_or_disagrees_is_not_used)
{
    need_rdpmc();
    schedule(100, 0);
    counter->page->index = 0;
    read_count();
    count_on(1);
    assert_int_equal(read_count().value, 101);
    assert_int_equal(register_reads, 0);

    schedule(200, 0);
    counter->page->offset -= 1LL << WIDTH;
    tly_stop(session);
    tly_start(session);
    read_count();
    count_on(1);
    assert_int_equal(read_count().value, 201);
}

TEST(an_event_that_has_waited_for_a_counter_is_estimated)
{
    need_rdpmc();
    schedule(100, 0);
    read_count();
    schedule(500, 0);
    ARRAY_EACH (event, &script.events)
        (*event)->enabled_ns = (*event)->running_ns = 2000;
    counter->running_ns = 1000;
    for (int round = 0; round < 2; round++) {
        assert_int_equal(read_count().status, TLY_ESTIMATED);
        assert_int_equal(read_count().value, 1000);
    }
}

/* A register that CPUs do have is readable here only if the administrator has opened it to all. */
static void use_hybrid_cpu(void)
{
    need_rdpmc();
    register_number = 1U << 30;
    pmu_register_read(register_number);
    if (!register_reads)
        SKIP("rdpmc does not fault on this machine");
    tly_close(session);
    script_reset(NULL);
    script_core_pmu("cpu_core", PERF_TYPE_RAW, "0");
    script_core_pmu("cpu_atom", 10, "1");
    script.on_map = offer_register;
    session = tly_open("instructions", NULL);
    assert_int_equal(tly_start(session), 0);
}

static void move_to_core_type(size_t type, uint64_t number)
{
    counter->page->index = 0;
    counter->page->lock += 2;
    size_t mapped = 0;
    ARRAY_EACH (event, &script.events)
        if ((*event)->page && mapped++ == type)
            counter = *event;
    register_number = number;
    schedule(counter->value, 77);
}

static void move_to_first_core_type(void)
{
    during_register_read = NULL;
    move_to_core_type(0, register_number);
}

TEST(the_register_of_the_present_core_type_carries_on_from_the_others)
{
    use_hybrid_cpu();
    for (uint64_t round = 0; round < 4; round++) {
        move_to_core_type(round % 2, round < 2 ? 1U << 30 : 5);
        assert_int_equal(read_count().value, round * 1000);
        unsigned system_calls = counter->reads;
        count_on(1000);
        assert_int_equal(read_count().value, round * 1000 + 1000);
        assert_int_equal(counter->reads, system_calls);
    }
    during_register_read = move_to_first_core_type;
    assert_int_equal(read_count().value, 4000);
}

TEST(a_register_that_another_core_type_may_lack_is_not_read)
{
    use_hybrid_cpu();
    register_reads = 0;
    move_to_core_type(0, 6);
    count_on(10);
    assert_int_equal(read_count().value, 10);
    move_to_core_type(1, 1U << 30 | 4);
    count_on(5);
    assert_int_equal(read_count().value, 15);
    assert_int_equal(register_reads, 0);
}

static struct {
    uint64_t calls, missed, ip;
} seen;

static void take_note(const tly_overflow *overflow, void *context)
{
    (void)context;
    seen.calls++;
    seen.missed += overflow->missed;
    seen.ip = overflow->ip;
}

static void write_record(uint32_t type, uint16_t size, uint64_t count)
{
    struct {
        struct perf_event_header header;
        uint64_t ip, members, enabled_ns, running_ns, count;
    } record = {{type, 0, size ?: sizeof record}, 0x401000, 1, .count = counter->value = count};
    struct perf_event_mmap_page *page = counter->page;
    memcpy((char *)page + page->data_offset + page->data_head, &record, sizeof record);
    page->data_head += sizeof record;
    raise(LISTENER_SIGNAL);
}

TEST(a_corrupt_record_is_reported_as_missed_and_notifications_go_on)
{
    assert_int_equal(tly_notify(session, "instructions", 100, take_note, NULL), 0);
    write_record(PERF_RECORD_SAMPLE, 0, 100);
    write_record(PERF_RECORD_SAMPLE, 4000, 200);
    write_record(PERF_RECORD_SAMPLE, 0, 300);
    assert_int_equal(seen.calls, 2);
    assert_int_equal(seen.missed, 1);
    assert_int_equal(seen.ip, 0x401000);
}

TEST(a_throttled_counter_says_that_it_may_fall_short)
{
    assert_int_equal(tly_notify(session, "instructions", 1, take_note, NULL), 0);
    assert_null(read_count().reason);
    write_record(PERF_RECORD_THROTTLE, 0, 1);
    assert_contains(read_count().reason ?: "", "longer period");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_counter_of_48_bits_is_extended_by_its_sign, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(rdpmc_gives_the_count_with_no_system_call_and_no_jump,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_switch_in_the_middle_of_a_reading_is_noticed, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(
            a_switch_in_the_middle_of_a_full_reading_does_not_cost_the_register, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_count_that_falls_between_the_two_ways_is_inconsistent,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_register_that_is_not_offered_or_disagrees_is_not_used,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(an_event_that_has_waited_for_a_counter_is_estimated, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(
            a_corrupt_record_is_reported_as_missed_and_notifications_go_on, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_throttled_counter_says_that_it_may_fall_short, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(
            the_register_of_the_present_core_type_carries_on_from_the_others, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_register_that_another_core_type_may_lack_is_not_read,
                                        set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
