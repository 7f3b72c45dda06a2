#include "translator/linux/exec.h"

#include "translator/core/switch.h"
#include "translator/linux/executable.h"
#include "translator/linux/memory_calls.h"
#include "translator/linux/signals.h"
#include "translator/runtime/arena.h"

#include <fcntl.h>
#include <sys/shm.h>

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
static char own_program[MAX_PATH_SIZE];

void exec_remember_program(int fd)
{
    path_of_descriptor(fd, own_program);
}

static bool is_same(const char *a, const char *b)
{
    return !memcmp(a, b, strlen(b) + 1);
}

const char *exec_own_program(const char *path)
{
    char copy[32], numbered[sizeof copy];
    if (!*own_program || copy_string_checked(copy, path, sizeof copy) < 0 ||
        !has_prefix(copy, "/proc/"))
        return NULL;
    format_text(numbered, sizeof numbered, "/proc/%d/exe", thread_current()->task->pid);
    bool is_own = is_same(copy, "/proc/self/exe") || is_same(copy, "/proc/thread-self/exe") ||
                  is_same(copy, numbered);
    return is_own ? own_program : NULL;
}

static int add_word(struct builder *builder, const char *word)
{
    if (builder->word_count == MAX_WORDS)
        return -E2BIG;
    builder->space->words[builder->word_count++] = word;
    return 0;
}

static int add_variable(struct builder *builder, const char *variable)
{
    char *copy = builder->space->text + builder->text_size;
    long length = copy_string_checked(copy, variable, TEXT_BYTES - builder->text_size);
    if (length < 0)
        return length == -EFAULT ? -EFAULT : -E2BIG;
    builder->text_size += length + 1;
    builder->has_engine_variable |= has_prefix(copy, ENGINE_VARIABLE);
    if (has_prefix(copy, LINKER_PREFIX))
        copy[0] = MASKED_LINKER_PREFIX[0];
    return add_word(builder, copy);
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
    TRY(add_list(builder, argv, is_script, add_word));
    return add_word(builder, NULL);
}

/* The name that the kernel would give the program, which also reaches it. */
static int name_program(char *name, const long arguments[6])
{
    int folder = arguments[0];
    char path[MAX_PATH_SIZE];
    TRY(copy_string_checked(path, (const char *)arguments[1], sizeof path));
    if (!*path && !(arguments[4] & AT_EMPTY_PATH))
        return -ENOENT;
    if (folder == AT_FDCWD || *path == '/')
        memcpy(name, path, sizeof path);
    else
        format_text(name, MAX_PATH_SIZE, "/dev/fd/%d%s%s", folder, *path ? "/" : "", path);
    return 0;
}

static bool is_engine_in_reach(void)
{
    /* Capabilities that let this thread reach the segment may not outlast the exec. */
    struct shmid_ds segment = {0};
    long user = SYSTEM(geteuid, 0);
    return !SYSTEM(shmctl, arena_segment, IPC_STAT, &segment) &&
           (!user || user == segment.shm_perm.uid) && !SYSTEM(access, translator_path, X_OK);
}

static long run_natively(const char *name, const char *obstacle, const long arguments[6])
{
    char reason[sizeof arena->failure];
    format_text(reason, sizeof reason, "started %.200s, which %s, so that ran uncounted", name,
                obstacle);
    report_failure(reason);
    long result = program_call(SYS_execveat, arguments);
    withdraw_failure();
    return result;
}

long exec_make(struct thread *thread, const long arguments[6])
{
    char name[MAX_PATH_SIZE], variable[MAX_PATH_SIZE + 64];
    TRY(name_program(name, arguments));
    AUTO(executable_close) struct executable executable;
    TRY(executable_open(&executable, exec_own_program(name) ?: name));

    if (!thread->exec_space)
        thread->exec_space = reserve(sizeof(struct exec_space));
    struct builder builder = {thread->exec_space};
    TRY(add_arguments(&builder, &executable, name, (char **)arguments[2]));
    const char **environment = builder.space->words + builder.word_count;
    TRY(add_list(&builder, (char **)arguments[3], 0, add_variable));
    format_text(variable, sizeof variable, ENGINE_VARIABLE_FORMAT, arena_segment,
                (unsigned)(thread->task - arena->tasks), executable.fd, name);
    TRY(add_word(&builder, variable));
    TRY(add_word(&builder, NULL));

    const char *obstacle = executable.obstacle;
    if (builder.has_engine_variable)
        obstacle = "is another exact engine";
    else if (!is_engine_in_reach())
        obstacle = "is out of the engine's reach after a change of user, root or namespace";
    if (obstacle) {
        executable_close(&executable);
        return run_natively(name, obstacle, arguments);
    }
    thread->task->blocked_signals = thread->blocked_own_signals;
    thread->task->ignored_signals = signals_ignored(thread);
    return program_call(SYS_execve, (const long[6]){(long)translator_path,
                                                    (long)builder.space->words, (long)environment});
}
