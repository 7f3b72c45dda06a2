#include "valgrind/session.h"

#include "base/text.h"
#include "exact/arena.h"
#include "exact/profile.h"
#include "exact/responder.h"
#include "os/file/output_file.h"
#include "os/proc/sysfs.h"
#include "target/interrupt.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/wait.h>

/* Processes */

static const char *read_command(struct session *session, const struct arena_task *task)
{
    AUTO_FCLOSE FILE *in =
        task->state == TASK_OPEN ? sysfs_open("/proc/%d/cmdline", task->pid) : NULL;
    AUTO(array_free) ARRAY(char) words = {0};
    for (int byte; in && (byte = getc(in)) != EOF;)
        if (!ARRAY_PUSH(&words, (char)(byte ?: ' ')))
            return NULL;
    if (!words.count)
        return intern_format(&session->texts, "%.*s", (int)sizeof task->command, task->command);
    return intern_keep(&session->texts, words.items, words.count - 1);
}

static int add_process(struct session *session, const struct arena_task *task, tly_error *error)
{
    const struct valgrind_options *options = session->options;
    struct task_status status = {0};
    task_read_status(task->pid, &status);
    const struct process added = {task->pid, status.parent, read_command(session, task)};
    if (!added.command || !ARRAY_PUSH(&session->processes, added))
        return FAIL_MEMORY(error);
    struct process *process = ARRAY_LAST(&session->processes);
    int sequence = (int)session->processes.count;
    TRY(valgrind_expand(&process->out_file, options->out_file, task->pid, sequence, error));
    if (options->log_file)
        TRY(valgrind_expand(&process->log_file, options->log_file, task->pid, sequence, error));
    return map_put(&session->process_numbers, task->first_of_process, sequence - 1)
               ? 0
               : FAIL_MEMORY(error);
}

static struct process *process_of(const struct session *session, const struct arena_task *task)
{
    const uint64_t *number = map_find(&session->process_numbers, task->first_of_process);
    return number ? &session->processes.items[*number] : NULL;
}

static int add_task(struct session *session, size_t number, tly_error *error)
{
    const struct arena_task *task = &session->engine->arena->tasks[number + 1];
    TRY(process_of(session, task) ? 0 : add_process(session, task, error));
    struct process *process = process_of(session, task);
    bool is_known = false;
    ARRAY_EACH (tid, &process->threads)
        is_known |= *tid == task->tid;
    return (is_known || ARRAY_PUSH(&process->threads, task->tid)) &&
                   ARRAY_PUSH(&process->tasks, number)
               ? 0
               : FAIL_MEMORY(error);
}

/* A task that has yet to run has no thread ID, and is looked at again. */
static int add_new_tasks(struct session *session, tly_error *error)
{
    for (size_t last = arena_last_task(session->engine); session->tasks_seen < last;)
        if (!ARRAY_PUSH(&session->new_tasks, session->tasks_seen++))
            return FAIL_MEMORY(error);
    size_t kept = 0;
    ARRAY_EACH (number, &session->new_tasks) {
        const struct arena_task *task = &session->engine->arena->tasks[*number + 1];
        if (task->tid)
            TRY(add_task(session, *number, error));
        else if (task->state != TASK_CLOSED)
            session->new_tasks.items[kept++] = *number;
    }
    session->new_tasks.count = kept;
    return 0;
}

/* Requests */

static bool follows_exec(const struct valgrind_options *options, const char *path)
{
    for (const char *glob = options->skipped_children ?: ""; *(glob += strspn(glob, ","));
         glob += strcspn(glob, ",")) {
        AUTO_FREE char *pattern = valgrind_glob(glob, strcspn(glob, ","));
        if (pattern && !fnmatch(pattern, path, 0))
            return false;
    }
    return options->traces_children;
}

static int obey(struct session *session, enum request_kind kind, const struct request *request,
                const char *text, tly_error *error)
{
    TRY(add_new_tasks(session, error));
    const struct arena_task *task =
        &session->engine->arena->tasks[MIN(request->task, MAX_TASKS - 1)];
    struct process *process = process_of(session, task);
    if (!process)
        return 0;
    if (kind == REQUEST_NEW_PROGRAM || kind == REQUEST_NEW_PROCESS)
        return log_begin(session, process, kind == REQUEST_NEW_PROGRAM, error);
    if (kind == REQUEST_DESCRIBE)
        text = intern_string(&session->texts, text);
    if (kind == REQUEST_DUMP_BEFORE || kind == REQUEST_DUMP_AFTER)
        text =
            marks_trigger(session, kind == REQUEST_DUMP_AFTER ? MARK_DUMP_AFTER : MARK_DUMP_BEFORE,
                          request->start);
    if (!text)
        return FAIL_MEMORY(error);
    if (kind == REQUEST_DESCRIBE)
        return option_texts(&process->descriptions, text, error);
    pid_t tid = session->options->separates_threads ? task->tid : 0;
    session->engine->arena->is_profile_being_read = true;
    int code = (kind == REQUEST_ZERO ? 0 : dump_write(session, process, tid, text, error))
                   ?: dump_zero(session, process, tid, error);
    session->engine->arena->is_profile_being_read = false;
    return code;
}

/* Our failure is not the program's, which runs on to its end. */
static void answer(void *context, enum request_kind kind, struct request *request, const char *text)
{
    struct session *session = context;
    if (kind == REQUEST_EXEC)
        request->is_selected = follows_exec(session->options, text);
    else if (!session->failure.code && kind == REQUEST_MAPPING)
        marks_find(session, request, text, &session->failure);
    else if (!session->failure.code)
        obey(session, kind, request, text, &session->failure);
}

static int set_handlers(struct session *session, request_handler *handler, tly_error *error)
{
    TRY(responder_set(session->engine, REQUEST_MAPPING, handler, session, error));
    for (enum request_kind kind = REQUEST_NEW_PROGRAM; kind <= REQUEST_DESCRIBE; kind++)
        TRY(responder_set(session->engine, kind, handler, session, error));
    return 0;
}

/* The run */

static int check_writable(const char *pattern, pid_t pid, tly_error *error)
{
    AUTO_FREE char *name = NULL;
    TRY(valgrind_expand(&name, pattern, pid, 1, error));
    AUTO(output_file_close) struct output_file file = {0};
    return output_file_open(&file, name, OUTPUT_RESULTS, error);
}

static int warn(const struct session *session, const struct process *first, tly_error *error)
{
    if (first->is_replaced)
        TRY(log_warn(session, first,
                     "the program replaced itself with another, which only --trace-children=yes "
                     "follows, so there is no profile of it",
                     error));
    ARRAY_EACH (note, &exact_recorder_stats(session->recorder)->notes.by_number)
        TRY(log_warn(session, first, note->bytes, error));
    return marks_warn_of_unmatched(session, first, error);
}

static int finish_process(struct session *session, struct process *process, tly_error *error)
{
    if (process->is_replaced)
        return 0;
    TRY(dump_write(session, process, 0, NULL, error));
    return log_summary(session, process, error);
}

/* The first process comes last, as it mostly ends last. Its file stays if all have one name. */
static int finish(struct session *session, tly_error *error)
{
    size_t task_count;
    TRY(exact_profile_hold(session->engine, &task_count, error));
    TRY(error_pass_on(error, &session->failure));
    TRY(add_new_tasks(session, error));
    for (size_t task = 1; task <= task_count; task++) {
        struct process *process = process_of(session, &session->engine->arena->tasks[task]);
        if (process)
            process->is_replaced |= session->engine->arena->tasks[task].is_in_exec;
    }
    struct process *first = NULL;
    ARRAY_EACH (process, &session->processes)
        if (process->pid == session->first_pid)
            first = process;
        else
            TRY(finish_process(session, process, error));
    TRY(first ? warn(session, first, error) : 0);
    return first ? finish_process(session, first, error) : 0;
}

static void session_close(struct session *session)
{
    if (session->recorder)
        exact_recorder_close(session->recorder);
    ARRAY_EACH (process, &session->processes) {
        free(process->out_file);
        free(process->log_file);
        array_free(&process->threads);
        array_free(&process->tasks);
        array_free(&process->descriptions);
    }
    array_free(&session->processes);
    array_free(&session->new_tasks);
    map_free(&session->process_numbers);
    array_free(&session->points);
    map_free(&session->marked_names);
    map_free(&session->matched_globs);
    intern_free(&session->texts);
    valgrind_events_free(&session->events);
}

static int serve_clients(struct session *session, tly_error *error)
{
    const struct valgrind_options *options = session->options;
    session->engine = exact_recorder_engine(session->recorder);
    struct arena *arena = session->engine->arena;
    arena->clients = (struct arena_clients){options->tool, options->instruments_at_start,
                                            options->collects_at_start};
    for (int kind = 0; kind < MARK_KINDS; kind++)
        arena->triggers.has_names |= options->marks[kind].count > 0;
    return set_handlers(session, answer, error);
}

int session_run(const struct valgrind_options *options, int *wait_status, tly_error *error)
{
    AUTO(session_close) struct session session = {options};
    TRY(valgrind_events_choose(&session.events, options, error));
    bool is_callgrind = options->tool == CLIENTS_OF_CALLGRIND;
    const struct record_options recording = {
        &session.events.list, .call_graph = is_callgrind ? CALL_GRAPH_UNWIND : CALL_GRAPH_NONE};
    /* Valgrind shows the program a CPU of this level too, so libc picks the same routines. */
    enum cpu_level level = exact_has_cpu_level(CPU_LEVEL_V3) ? CPU_LEVEL_V3 : CPU_LEVEL_HOST;
    const struct exact_options engine = {
        .cpu_level = level, .may_pause = is_callgrind, .model = &session.events.model.parameters};
    struct target_spec spec = {TARGET_COMMAND, options->command};
    TRY(interrupt_catch(error));
    TRY(exact_recorder_open(&session.recorder, &recording, engine, &spec, error));
    AUTO(target_close) struct target target;
    TRY(target_open(&target, &spec, error));
    session.first_pid = target.launch.pid;
    TRY(check_writable(options->out_file, session.first_pid, error));
    TRY(options->log_file ? check_writable(options->log_file, session.first_pid, error) : 0);
    if (!options->log_file && fcntl((int)options->log_descriptor, F_GETFD) < 0)
        return FAIL_SYSTEM(error, errno, "--log-fd=%d", (int)options->log_descriptor);
    TRY(serve_clients(&session, error));
    int code = exact_recorder_await(session.recorder, &target, error);
    set_handlers(&session, NULL, NULL);
    if (target.launch.exec_failure)
        *wait_status = W_EXITCODE(target_exit_status(&target), 0);
    TRY(code);
    TRY(finish(&session, error));
    *wait_status = target.launch.wait_status;
    return 0;
}
