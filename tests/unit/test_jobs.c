/* Finding a command's background jobs in /proc, wherever the PIDs have wrapped around. */
#include "support/test.h"

#include "os/clock.h"
#include "os/proc/tasks.h"

#include <limits.h>
#include <sys/wait.h>
#include <unistd.h>

TEST(jobs_are_told_by_their_age)
{
    const uint64_t ticks_ns = 30 * NS_PER_MS;
    int lifeline[2];
    assert_int_equal(pipe(lifeline), 0);
    setpgid(0, 0);
    uint64_t before_ns = clock_read_ns(CLOCK_BOOTTIME) - ticks_ns;
    pid_t parent = fork();
    if (!parent) {
        close(lifeline[1]);
        _exit(fork() ? 0 : (int)read(lifeline[0], &(char){0}, 1));
    }
    assert_int_equal(waitpid(parent, NULL, 0), parent);
    uint64_t after_ns = clock_read_ns(CLOCK_BOOTTIME) + ticks_ns;
    bool finds_newer = task_is_any_job((struct job_search){INT_MAX, before_ns});
    bool finds_older = task_is_any_job((struct job_search){1, after_ns});
    close(lifeline[1]);
    assert_false(finds_older);
    assert_true(finds_newer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(jobs_are_told_by_their_age)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
