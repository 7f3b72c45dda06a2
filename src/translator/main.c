/* The translator is started with the program's own arguments and environment, and with one more
 * variable that says what to run. docs/exact-internals.md describes the whole. */
#include "translator/core/arch.h"
#include "translator/core/dispatch.h"
#include "translator/core/hotness.h"
#include "translator/core/instrument.h"
#include "translator/core/tasks.h"
#include "translator/linux/exec.h"
#include "translator/linux/executable.h"
#include "translator/linux/loader.h"
#include "translator/linux/signals.h"
#include "translator/runtime/arena.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/personality.h>
#include <sys/prctl.h>

enum {
    EXIT_NOT_RUNNABLE = 126,
    EXIT_NOT_FOUND = 127
};

/* Leaves the environment as the program is to see it, and returns the engine's variable. */
static char *clean_environment(struct startup *startup)
{
    char *found = NULL, **kept = startup->environment, **variable = kept;
    for (; *variable; variable++) {
        if (has_prefix(*variable, MASKED_LINKER_PREFIX))
            **variable = LINKER_PREFIX[0];
        if (has_prefix(*variable, ENGINE_VARIABLE))
            found = *variable;
        else
            *kept++ = *variable;
    }
    *kept = NULL;
    startup->auxiliary = (Elf64_auxv_t *)(variable + 1);
    return found;
}

/* Returns the task of the thread that called exec, or NULL if there is no arena. */
static struct arena_task *attach(struct startup *startup)
{
    static char name[MAX_PATH_SIZE];
    char *variable = clean_environment(startup), *rest;
    if (!variable)
        return NULL;
    int segment = strtol(variable + strlen(ENGINE_VARIABLE), &rest, 10);
    unsigned long caller = *rest ? strtoul(rest + 1, &rest, 10) : 0;
    startup->fd = *rest ? strtol(rest + 1, &rest, 10) : -1;
    if (!*rest || caller >= MAX_TASKS || !arena_attach(segment))
        return NULL;
    snprintf(name, sizeof name, "%s", rest + 1);
    startup->name = name;
    /* /proc/self/environ shows these bytes. */
    memset(variable, 0, strlen(variable));
    return &arena->tasks[caller];
}

static long exec_again(struct thread *thread, const char *name, char **argv, char **environment)
{
    return exec_make(thread, (const long[6]){AT_FDCWD, (long)name, (long)argv, (long)environment});
}

/* Opens the command itself, as execvp would. Anything but a plain program takes another exec. */
static int open_command(struct thread *thread, const struct startup *startup)
{
    struct executable executable;
    if (!executable_open(&executable, startup->name) && !executable.obstacle &&
        !executable.word_count)
        return executable.fd;
    executable_close(&executable);
    SYSTEM(prctl, PR_SET_NAME, "tallyho");
    long failure = exec_again(thread, startup->name, startup->argv, startup->environment);
    if (failure == -ENOEXEC) {
        /* The word before argv held argc. */
        startup->argv[0] = (char *)startup->name;
        startup->argv[-1] = "/bin/sh";
        failure = exec_again(thread, "/bin/sh", startup->argv - 1, startup->environment);
    }
    char reason[sizeof arena->failure];
    snprintf(reason, sizeof reason, "cannot run %.200s: %s", startup->name,
             strerrordesc_np(-failure));
    report_failure(reason);
    _exit(failure == -ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_RUNNABLE);
}

int main(int argc, char **argv)
{
    arch_start();
    translator_path = (const char *)getauxval(AT_EXECFN);
    struct startup startup = {.argv = argv, .environment = argv + argc + 1};
    const struct arena_task *caller = attach(&startup);
    if (!caller) {
        fputs("tallyho-translator: only `tallyho` of the same version can start this\n", stderr);
        return EXIT_ENGINE_FAILURE;
    }
    SYSTEM(prctl, PR_SET_NAME, basename(startup.name));
    struct image_slab *image = image_create(NULL);
    struct thread *thread = thread_create();
    thread_assign(thread, task_open(image, NULL), NULL);
    thread_attach(thread);
    bool is_layout_random = !(SYSTEM(personality, QUERY_PERSONALITY) & ADDR_NO_RANDOMIZE);
    if (!is_layout_random)
        loader_fix_addresses();
    if (startup.fd < 0) {
        arena->is_layout_random = is_layout_random;
        startup.fd = open_command(thread, &startup);
    }

    uint64_t mask = 0;
    signals_block_all(thread, &mask);
    signals_install(thread, caller->ignored_signals);
    thread->blocked_own_signals = OWN_SIGNALS; /* one may be pending since before the exec */
    signals_set_mask(~OWN_SIGNALS);
    hotness_start();
    tls_former_stack = tls_allocate(sizeof(uint64_t));
    instruments_start(thread, argv[0]);
    if (caller->state == TASK_OPEN)
        tasks_close_after_exec(caller);
    cache_begin(NULL, image);
    load_program(thread, &startup);
    thread_start(thread, ORIGIN_EXEC);
    exec_remember_program(startup.fd);
    close(startup.fd);
    signals_resume(thread, mask | caller->blocked_signals, NULL);
}
