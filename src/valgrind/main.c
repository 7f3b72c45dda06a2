/* tallyho-valgrind: the command line and the files of Callgrind and Cachegrind. */
#include "base/text.h"
#include "cli/process.h"
#include "os/process/signals.h"
#include "valgrind/session.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

/* The release whose options and client requests it has, for scripts that ask. */
#define VALGRIND_VERSION "valgrind-3.22.0"

/* As in Valgrind. */
enum {
    EXIT_BAD_OPTION = 1
};

static int report(const tly_error *error, int status)
{
    text_print(stderr, "tallyho-valgrind: %s\n", error->message);
    if (*error->hint)
        text_print(stderr, "                  %s\n", error->hint);
    return status;
}

/* The program has left its core file, if it was to have one. */
static int end_as(int wait_status)
{
    if (!WIFSIGNALED(wait_status))
        return WEXITSTATUS(wait_status);
    int number = WTERMSIG(wait_status);
    sigset_t only = signals_only(number);
    prctl(PR_SET_DUMPABLE, 0);
    (void)signal(number, SIG_DFL);
    (void)raise(number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    return 128 + number;
}

static int run(int argc, char **argv)
{
    process_reserve_closed_streams();
    tly_error error = {0};
    AUTO(valgrind_options_free) struct valgrind_options options;
    if (valgrind_options_parse(&options, argv + (argc > 0), &error) < 0)
        return report(&error, EXIT_BAD_OPTION);
    if (options.wants_help)
        valgrind_print_help();
    else if (options.wants_version)
        puts(VALGRIND_VERSION ".tallyho-" TLY_VERSION);
    if (options.wants_help || options.wants_version)
        return 0;
    int wait_status = W_EXITCODE(EXIT_OWN_FAILURE, 0);
    return session_run(&options, &wait_status, &error) < 0
               ? report(&error, WEXITSTATUS(wait_status))
               : end_as(wait_status);
}

int main(int argc, char **argv)
{
    return process_run_main(run, argc, argv);
}
