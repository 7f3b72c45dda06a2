#include "support/test.h"

#include "base/text.h"
#include "os/proc/tasks.h"
#include "scripted/kernel/script.h"

#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

static uint64_t since_ns;

static bool finds_job(pid_t since, pid_t newest, const char *variable)
{
    script_file("/proc/loadavg", FORMATTED("0.00 0.00 0.00 1/9 %d\n", newest));
    return task_is_any_job((struct job_search){since, since_ns, variable});
}

static void a_job_is_newer_than_its_command_when_the_numbers_start_again(void **state)
{
    (void)state;
    setpgid(0, 0); /* so that the group has no orphans */
    char *argv[] = {"sh", "-c", "kill -STOP $$", NULL}, *variables[] = {"A=1", "JOB=1", NULL};
    pid_t job;
    assert_int_equal(posix_spawn(&job, "/bin/sh", NULL, NULL, argv, variables), 0);
    waitpid(job, NULL, WUNTRACED);
    uint64_t fields[STAT_FIELDS];
    since_ns = task_read_stat(job, false, fields) ? 0 : fields[STAT_STARTED_NS];
    bool found[] = {finds_job(job - 1, job, "JOB=1"), finds_job(job + 9, job, "JOB=1"),
                    finds_job(job - 2, job - 1, "JOB=1"), finds_job(job - 1, job, "JOB=2")};
    kill(job, SIGKILL);
    waitpid(job, NULL, 0);
    assert_true(found[0] && found[1]);
    assert_false(found[2] || found[3]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_job_is_newer_than_its_command_when_the_numbers_start_again,
                               script_reset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
