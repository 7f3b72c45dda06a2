/* The translator is started with the program's own arguments and environment, and with one more
 * variable that says what to run. docs/exact-internals.md describes the whole. */
#include "translator/core/arch.h"
#include "translator/core/dispatch.h"
#include "translator/core/hotness.h"
#include "translator/core/instrument.h"
#include "translator/core/tasks.h"
#include "translator/core/write_protection.h"
#include "translator/linux/address_limit.h"
#include "translator/linux/exec.h"
#include "translator/linux/executable.h"
#include "translator/linux/identity.h"
#include "translator/linux/loader.h"
#include "translator/linux/scheduler/program_clock.h"
#include "translator/linux/signals.h"
#include "translator/linux/snapshot_files.h"
#include "translator/runtime/arena.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/personality.h>
#include <sys/stat.h>

enum {
    EXIT_NOT_RUNNABLE = 126,
    EXIT_NOT_FOUND = 127
};

/* The rest of what the engine's variable says; see ENGINE_VARIABLE. */
struct handover {
    int segment;
    size_t caller, script_words;
};

static struct startup startup;
static struct handover handover;
static uint64_t first_mask;

/* Leaves the environment as the program is to see it, and returns the engine's variable. */
static char *clean_environment(void)
{
    char *found = NULL, **kept = startup.environment, **variable = kept;
    for (; *variable; variable++) {
        if (has_prefix(*variable, MASKED_LINKER_PREFIX))
            **variable = LINKER_PREFIX[0];
        if (has_prefix(*variable, ENGINE_VARIABLE))
            found = *variable;
        else
            *kept++ = *variable;
    }
    *kept = NULL;
    startup.auxiliary = (Elf64_auxv_t *)(variable + 1);
    return found;
}

static long next_number(char **rest)
{
    long number = strtol(*rest, rest, 10);
    *rest += **rest == ':';
    return number;
}

static bool read_variable(void)
{
    static char name[MAX_PATH_SIZE];
    char *variable = clean_environment();
    if (!variable)
        return false;
    char *rest = variable + strlen(ENGINE_VARIABLE);
    handover.segment = next_number(&rest);
    handover.caller = next_number(&rest);
    startup.fd = next_number(&rest);
    handover.script_words = next_number(&rest);
    copy_text(name, sizeof name, rest);
    startup.name = name;
    /* /proc/self/environ may show these bytes. */
    memset(variable, 0, strlen(variable));
    return *name && handover.caller < MAX_TASKS;
}

static _Noreturn void fail_to_run(int failure)
{
    char reason[MAX_FAILURE_SIZE];
    snprintf(reason, sizeof reason, "cannot run %.200s: %s", startup.name,
             strerrordesc_np(failure));
    SYSTEM(prctl, PR_SET_NAME, "tallyho");
    if (arena)
        report_failure(reason);
    _exit(failure == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_RUNNABLE);
}

/* The name may have led through a descriptor that exec closed, or through /proc/self/exe. */
static bool is_reached_by_name(void)
{
    struct stat named, opened;
    return startup.fd < 0 || handover.script_words ||
           (!stat(startup.name, &named) && !fstat(startup.fd, &opened) &&
            named.st_dev == opened.st_dev && named.st_ino == opened.st_ino);
}

/* It is too late for the program's exec to fail. Without an arena there is nobody to tell. */
static _Noreturn void run_natively(const char *cause)
{
    char reason[MAX_FAILURE_SIZE];
    snprintf(reason, sizeof reason, "ran uncounted, because %s", cause);
    uint32_t report = arena ? report_failure(reason) : 0;
    if (arena)
        arena->tasks[handover.caller].pmu.is_native = true;
    signals_set_mask(first_mask);
    address_limit_hand_over(true);
    fcntl(startup.fd, F_SETFD, FD_CLOEXEC);
    if (is_reached_by_name())
        execvpe(startup.name, startup.argv + handover.script_words, startup.environment);
    else
        fexecve(startup.fd, startup.argv, startup.environment);
    if (report && !handover.caller)
        withdraw_failure(report);
    fail_to_run(errno);
}

static long exec_again(struct thread *thread, const char *name, char **argv)
{
    return exec_make(thread, SYS_execve,
                     (const long[6]){(long)name, (long)argv, (long)startup.environment});
}

/* Opens the command itself, as execvp would. Anything but a plain program takes another exec. */
static int open_command(struct thread *thread)
{
    struct executable executable;
    if (!executable_open(&executable, AT_FDCWD, startup.name, 0) && !executable.obstacle &&
        !executable.word_count)
        return executable.fd;
    executable_close(&executable);
    SYSTEM(prctl, PR_SET_NAME, "tallyho");
    long failure = exec_again(thread, startup.name, startup.argv);
    if (failure == -ENOEXEC) {
        /* The word before argv held argc. */
        startup.argv[0] = (char *)startup.name;
        startup.argv[-1] = "/bin/sh";
        failure = exec_again(thread, "/bin/sh", startup.argv - 1);
    }
    fail_to_run(-failure);
}

static void take_signals(struct thread *thread)
{
    stack_t stack = thread_handler_stack(thread);
    struct signal_action action;
    if (SYSTEM(rt_sigprocmask, SIG_BLOCK, &(uint64_t){UINT64_MAX}, NULL, sizeof first_mask) ||
        SYSTEM(sigaltstack, &stack) ||
        SYSTEM(rt_sigaction, SIGSEGV, NULL, &action, sizeof action.mask))
        stop_program("this system does not let the translator handle signals");
    signals_install(thread, 0);
    thread->blocked_own_signals = OWN_SIGNALS; /* one may be pending since before the exec */
    signals_set_mask(~OWN_SIGNALS);
}

int main(int argc, char **argv)
{
    arch_start();
    translator_path = (const char *)getauxval(AT_EXECFN);
    startup = (struct startup){.argv = argv, .environment = argv + argc + 1};
    if (!read_variable()) {
        fputs("tallyho-translator: only `tallyho` of the same version can start this\n", stderr);
        return EXIT_ENGINE_FAILURE;
    }
    SYSTEM(rt_sigprocmask, SIG_BLOCK, NULL, &first_mask, sizeof first_mask);
    address_limit_start();
    /* A job in the background loses the arena at its first exec after the runner has ended. */
    if (!arena_attach(handover.segment))
        run_natively("the arena is gone");
    arena->unstarted_translators -= handover.caller != 0;
    instead_of_stopping = run_natively;
    identity_set_name(startup.name, startup.fd);
    loader_note_own_memory();
    struct image_slab *image = image_create(NULL);
    struct thread *thread = thread_create();
    thread_assign(thread, task_open(image, NULL), NULL);
    thread_attach(thread);
    long persona = SYSTEM(personality, QUERY_PERSONALITY);
    bool is_layout_random = is_failure(persona) || !(persona & ADDR_NO_RANDOMIZE);
    if (!is_layout_random)
        loader_fix_addresses();
    if (startup.fd < 0) {
        arena->is_layout_random = is_layout_random;
        startup.fd = open_command(thread);
    }

    take_signals(thread);
    hotness_start();
    write_protection_start();
    tls_former_stack = tls_allocate(sizeof(uint64_t));
    struct arena_task *caller = &arena->tasks[handover.caller];
    instruments_start(argv[0], handover.caller ? caller : NULL);
    thread->task->excluded_cpus = caller->excluded_cpus;
    program_clock_start(caller);
    if (caller->state == TASK_OPEN)
        tasks_close_after_exec(caller);
    tasks_close_abandoned();
    cache_begin(NULL, image);
    cache_bring_near(thread->slab);
    snapshot_files_start(startup.fd);
    load_program(thread, &startup);
    thread_start(thread, ORIGIN_EXEC);
    close(startup.fd);
    instead_of_stopping = NULL;
    arena->has_started = true;
    signals_resume(thread, first_mask, NULL);
}
