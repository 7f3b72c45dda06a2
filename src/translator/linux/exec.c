#include "translator/linux/exec.h"

#include "translator/core/instrument.h"
#include "translator/core/switch.h"
#include "translator/linux/address_limit.h"
#include "translator/linux/code_files.h"
#include "translator/linux/executable.h"
#include "translator/linux/program_file.h"
#include "translator/linux/seccomp.h"
#include "translator/linux/snapshot_files.h"
#include "translator/runtime/arena.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/shm.h>

/* What a translator needs before it can give up and run its program natively. */
enum {
    START_STACK_BYTES = 48 << 10,
    START_DATA_BYTES = 1 << 20,
    START_ADDRESS_BYTES = 16 << 20
};

/* The program's call, with execveat's arguments. */
struct exec_call {
    long number;
    int folder, flags;
    char path[MAX_PATH_SIZE];
    char *const *argv, *const *environment;
    char name[MAX_PATH_SIZE + 32]; /* that the kernel would give the program */
};

/* More than the kernel takes. */
enum {
    MAX_WORDS = 1 << 20,
    TEXT_BYTES = 8 << 20
};

/* Where the new argument list and environment are put together. */
struct exec_space {
    const char *words[MAX_WORDS];
    char text[TEXT_BYTES];
};

struct builder {
    struct exec_space *space;
    size_t word_count, text_size;
    bool has_engine_variable;
};

const char *translator_path;

static int add_word(struct builder *builder, const char *word)
{
    if (builder->word_count == MAX_WORDS)
        return -E2BIG;
    builder->space->words[builder->word_count++] = word;
    return 0;
}

static int add_copy(struct builder *builder, const char *word)
{
    char *copy = builder->space->text + builder->text_size;
    long length = copy_string_checked(copy, word, TEXT_BYTES - builder->text_size);
    TRY(length);
    builder->text_size += length + 1;
    return add_word(builder, copy);
}

static int add_variable(struct builder *builder, const char *variable)
{
    char *copy = builder->space->text + builder->text_size;
    TRY(add_copy(builder, variable));
    builder->has_engine_variable |= has_prefix(copy, ENGINE_VARIABLE);
    if (has_prefix(copy, LINKER_PREFIX))
        copy[0] = MASKED_LINKER_PREFIX[0];
    return 0;
}

/* Adds the words of a list in the program's memory, from the `first` on. */
static int add_list(struct builder *builder, char *const *list, size_t first,
                    int (*add)(struct builder *, const char *))
{
    for (size_t i = 0; list; i++) {
        const char *word;
        TRY(copy_checked(&word, &list[i], sizeof word));
        if (!word)
            break;
        if (i >= first)
            TRY(add(builder, word));
    }
    return 0;
}

static int add_arguments(struct builder *builder, const struct executable *executable,
                         const char *name, char *const *argv)
{
    bool is_script = executable->word_count;
    for (size_t i = executable->word_count; i--;)
        TRY(add_word(builder, executable->words[i]));
    if (is_script)
        TRY(add_word(builder, name));
    TRY(add_list(builder, argv, is_script, add_copy));
    return add_word(builder, NULL);
}

static bool is_relative(const struct exec_call *call)
{
    return call->folder != AT_FDCWD && *call->path != '/';
}

static int read_call(struct exec_call *call, long number, const long arguments[6])
{
    bool has_folder = number == SYS_execveat;
    call->number = number;
    call->folder = has_folder ? arguments[0] : AT_FDCWD;
    call->flags = has_folder ? arguments[4] : 0;
    call->argv = (char **)arguments[has_folder + 1];
    call->environment = (char **)arguments[has_folder + 2];
    TRY(copy_string_checked(call->path, (char *)arguments[has_folder], sizeof call->path));
    if (is_relative(call))
        format_text(call->name, sizeof call->name, "/dev/fd/%d%s%s", call->folder,
                    *call->path ? "/" : "", call->path);
    else
        copy_text(call->name, sizeof call->name, call->path);
    return 0;
}

static bool is_arena_in_reach(void)
{
    /* Capabilities that let this thread reach the segment may not outlast the exec. */
    struct shmid_ds segment = {0};
    long user = SYSTEM(geteuid, 0);
    return !SYSTEM(shmctl, arena_segment, IPC_STAT, &segment) &&
           segment.shm_segsz == (size_t)arena->slab_count * SLAB_SIZE &&
           (!user || user == segment.shm_perm.uid);
}

static const char *obstacle_to_start(const struct builder *builder)
{
    if (builder->has_engine_variable)
        return "is another translator";
    if (!is_arena_in_reach())
        return "is out of the translator's reach after a change of user or namespace";
    if (soft_limit(RLIMIT_STACK) <
        START_STACK_BYTES + builder->text_size + builder->word_count * sizeof(char *))
        return "has too small a stack for the translator (ulimit -s)";
    if (soft_limit(RLIMIT_DATA) < START_DATA_BYTES)
        return "has too little memory for the translator (ulimit -d)";
    if (soft_limit(RLIMIT_AS) < (size_t)arena->slab_count * SLAB_SIZE + START_ADDRESS_BYTES)
        return "has too little address space for the translator (ulimit -v)";
    return NULL;
}

/* Returns a failure. If that may be the translator's and not the program's, sets the obstacle. */
static long run_translated(struct thread *thread, const struct exec_call *call,
                           const char **obstacle)
{
    AUTO(executable_close) struct executable executable;
    TRY(executable_open(&executable, call->folder, call->path, call->flags));
    if ((*obstacle = executable.obstacle))
        return 0;
    /* The interpreter could not open the script. */
    if (executable.word_count && is_relative(call) &&
        SYSTEM(fcntl, call->folder, F_GETFD) == FD_CLOEXEC)
        return -ENOENT;

    if (!thread->exec_space)
        thread->exec_space = reserve(sizeof(struct exec_space));
    struct builder builder = {thread->exec_space};
    char variable[sizeof call->name + 80];
    format_text(variable, sizeof variable, ENGINE_VARIABLE_FORMAT, arena_segment,
                (unsigned)(thread->task - arena->tasks), executable.fd,
                (unsigned)executable.word_count, call->name);
    const char *const crowded = "has no room in its arguments for the translator's variable";
    *obstacle = crowded;
    TRY(add_arguments(&builder, &executable, call->name, call->argv));
    const char **environment = builder.space->words + builder.word_count;
    TRY(add_list(&builder, call->environment, 0, add_variable));
    TRY(add_word(&builder, variable));
    TRY(add_word(&builder, NULL));
    if ((*obstacle = obstacle_to_start(&builder)))
        return 0;
    code_files_check();
    if (threads_count() == 1) /* a child of vfork leaves the cache to its parent */
        snapshot_files_save();
    arena->unstarted_translators++;
    long result =
        program_call(SYS_execve, (const long[6]){(long)translator_path, (long)builder.space->words,
                                                 (long)environment});
    arena->unstarted_translators--;
    if (result != CALL_NOT_BEGUN && result != CALL_TO_RESTART)
        *obstacle = result == -E2BIG ? crowded
                                     : "could not run the translator, whose file is missing or out "
                                       "of reach after a change of user or root";
    return result;
}

/* With no obstacle, the user wants it so, and the counts stay valid. */
static long run_natively(struct exec_call *call, const char *obstacle, const long given[6])
{
    char reason[MAX_FAILURE_SIZE];
    format_text(reason, sizeof reason, "started %.200s, which %s, so that ran uncounted",
                call->name, obstacle ?: "");
    long arguments[6];
    memcpy(arguments, given, sizeof arguments);
    if (!(call->flags & AT_SYMLINK_NOFOLLOW) && program_file_redirect(call->folder, call->path))
        arguments[call->number == SYS_execveat] = (long)call->path;
    uint32_t report = obstacle ? report_failure(reason) : 0;
    address_limit_hand_over(true);
    thread_current()->task->pmu.is_native = true;
    long result = program_call(call->number, arguments);
    thread_current()->task->pmu.is_native = false;
    address_limit_hand_over(false);
    withdraw_failure(report);
    return result;
}

static bool is_traced(void)
{
    char status[512] = "";
    int fd = SYSTEM(open, "/proc/thread-self/status", O_RDONLY | O_CLOEXEC);
    SYSTEM(read, fd, status, sizeof status - 1);
    SYSTEM(close, fd);
    for (const char *at = status; at < status + sizeof status / 2; at++)
        if (has_prefix(at, "\nTracerPid:\t0"))
            return false;
    return true;
}

static long replace_program(struct thread *thread, long number, const long arguments[6])
{
    struct exec_call call;
    TRY(read_call(&call, number, arguments));
    INSTRUMENTS_WITH (follows_exec)
        if (!instrument->follows_exec(thread, call.name))
            return run_natively(&call, NULL, arguments);
    const char *obstacle = NULL;
    long result = 0;
    if (seccomp_forbids_translator)
        obstacle = "has a seccomp filter that forbids the translator's system calls";
    else if (arena->has_tracer && is_traced())
        obstacle = "has a tracer, such as gdb or strace, that would see the translator";
    else if (call.flags & ~(AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW))
        obstacle = "was given flags of execveat that the translator does not know";
    else
        result = run_translated(thread, &call, &obstacle);
    return obstacle ? run_natively(&call, obstacle, arguments) : result;
}

long exec_make(struct thread *thread, long number, const long arguments[6])
{
    thread->task->is_in_exec = true;
    long result = replace_program(thread, number, arguments);
    thread->task->is_in_exec = false;
    return result;
}
