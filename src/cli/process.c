#include "cli/process.h"

#include "object/elf_file.h"
#include "os/file/descriptor.h"
#include "os/process/limits.h"

#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <ucontext.h>
#include <unistd.h>

enum {
    USUAL_STACK_BYTES = 8 << 20
};

static void supply_zeros(int number, siginfo_t *info, void *context)
{
    (void)context;
    size_t page_size = getpagesize();
    char *page = (char *)info->si_addr - (uintptr_t)info->si_addr % page_size;
    if (info->si_code == BUS_ADRERR &&
        mmap(page, page_size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == page)
        return;
    (void)signal(number, SIG_DFL);
    (void)raise(number);
}

/* Makes a mapped file that has been truncated read as zeros instead of raising SIGBUS, so that ELF
 * files can be mapped rather than copied. */
static void survive_truncated_files(void)
{
    struct sigaction action = {.sa_sigaction = supply_zeros, .sa_flags = SA_SIGINFO}, inherited;
    sigaction(SIGBUS, &action, &inherited);
    if (inherited.sa_handler == SIG_IGN) /* a measured command must inherit that */
        sigaction(SIGBUS, &inherited, NULL);
    else
        elf_files_allow_mapping();
}

static struct main_call {
    int (*run)(int, char **);
    int argc;
    char **argv;
} main_call;

static void make_main_call(void)
{
    exit(main_call.run(main_call.argc, main_call.argv));
}

/* Runs `run` with a stack of the usual size, and gives new threads one, however low `ulimit -s` is.
 * The limit itself stays, for the measured command. */
static int run_with_stack(int (*run)(int, char **), int argc, char **argv)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_STACK, &limit) || limit.rlim_cur >= USUAL_STACK_BYTES)
        return run(argc, argv);
    pthread_attr_t threads;
    pthread_attr_init(&threads);
    pthread_attr_setstacksize(&threads, USUAL_STACK_BYTES);
    pthread_setattr_default_np(&threads);
    main_call = (struct main_call){run, argc, argv};
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_size = USUAL_STACK_BYTES;
    context.uc_stack.ss_sp = mmap(NULL, USUAL_STACK_BYTES, PROT_READ | PROT_WRITE,
                                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (context.uc_stack.ss_sp != MAP_FAILED) {
        mprotect(context.uc_stack.ss_sp, getpagesize(), PROT_NONE);
        makecontext(&context, make_main_call, 0);
        setcontext(&context);
    }
    return main_call.run(main_call.argc, main_call.argv);
}

int process_run_main(int (*run)(int, char **), int argc, char **argv)
{
    descriptors_trust();
    survive_truncated_files();
    /* Ranks that share standard error must not mix their lines. A terminal stays unbuffered, since
     * it shows progress, which ends no line. */
    if (!isatty(STDERR_FILENO))
        setlinebuf(stderr);
    return run_with_stack(run, argc, argv);
}

void process_reserve_closed_streams(void)
{
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0)
            open("/", O_PATH | O_CLOEXEC);
}

void process_prepare_to_sample(void)
{
    limits_raise_files();
    /* With a threshold that adapts, malloc would keep the pages of the collector's freed queues. */
    mallopt(M_MMAP_THRESHOLD, 128 << 10);
}

void process_raise_priority(void)
{
    setpriority(PRIO_PROCESS, 0, PRIO_MIN);
}
