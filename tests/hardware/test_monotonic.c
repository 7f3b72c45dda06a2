/* A context switch once restored a stale count on POWER, so that a later reading was smaller. */
#include "support/command.h"
#include "support/test.h"

#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <tallyho.h>
#include <unistd.h>

enum {
    READS = 1000000
};

/* Takes the CPU often, and the counters with it. */
static pid_t start_competitor(const char *event)
{
    pid_t child = fork();
    if (child)
        return child;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    tly_start(tly_open(event, NULL));
    for (;;)
        usleep(200);
}

static void stay_on_this_cpu(void)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(sched_getcpu(), &cpus);
    assert_int_equal(sched_setaffinity(0, sizeof cpus, &cpus), 0);
}

static void assert_never_falls(const char *event)
{
    stay_on_this_cpu();
    pid_t competitor = start_competitor(event);
    assert_true(competitor > 0);
    tly_session *session = tly_open(event, NULL);
    int code = tly_start(session), reads = 0;
    tly_count count = {0};
    for (uint64_t before = 0; reads < READS && !code; reads++, before = count.raw) {
        code = tly_read(session, &count, 1);
        if (count.raw < before || count.status == TLY_INCONSISTENT)
            break;
    }
    tly_close(session);
    kill(competitor, SIGKILL);
    waitpid(competitor, NULL, 0);
    assert_int_equal(code, 0);
    assert_int_equal(reads, READS);
    assert_true(count.raw >= READS);
}

TEST(a_million_reads_of_a_counter_never_fall)
{
    test_need_pmu();
    assert_never_falls("instructions");
}

TEST(a_million_reads_of_a_clock_never_fall)
{
    if (test_is_in_guest(""))
        SKIP("the host runs it");
    assert_never_falls("task-clock");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_million_reads_of_a_counter_never_fall),
        cmocka_unit_test(a_million_reads_of_a_clock_never_fall),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
