/* A dump is a recording of some threads, which is kept in memory and written in the tool's format.
 */
#include "base/text.h"
#include "exact/arena.h"
#include "exact/profile.h"
#include "profile/labels.h"
#include "record/file.h"
#include "render/export/callgrind.h"
#include "valgrind/session.h"

#include <sys/mman.h>

static const struct arena_task *task_at(const struct session *session, size_t task)
{
    return &session->engine->arena->tasks[task + 1];
}

static bool is_chosen(const struct session *session, size_t task, pid_t tid)
{
    return !tid || task_at(session, task)->tid == tid;
}

int dump_zero(struct session *session, struct process *process, pid_t tid, tly_error *error)
{
    size_t kept = 0;
    ARRAY_EACH (task, &process->tasks) {
        bool is_zeroed = is_chosen(session, *task, tid);
        if (is_zeroed && task_at(session, *task)->state == TASK_CLOSED)
            continue;
        TRY(is_zeroed ? exact_profile_zero(session->engine, *task, error) : 0);
        process->tasks.items[kept++] = *task;
    }
    process->tasks.count = kept;
    return 0;
}

static int load(struct profile *profile, const struct session *session,
                const struct process *process, pid_t tid, tly_error *error)
{
    AUTO(array_free) ARRAY(size_t) tasks = {0};
    ARRAY_EACH (task, &process->tasks)
        if (is_chosen(session, *task, tid) && !ARRAY_PUSH(&tasks, *task))
            return FAIL_MEMORY(error);
    AUTO_CLOSE int memory = memfd_create("dump", MFD_CLOEXEC);
    AUTO(record_file_close) struct record_file file = {{fdopen(memory, "w"), "a dump in memory"}};
    if (!file.destination.out)
        return FAIL_SYSTEM(error, errno, "cannot get memory for a dump");
    struct long_text path = text_format("/proc/self/fd/%d", TAKE_FD(memory));
    struct record_sink sink;
    TRY(record_file_begin(&file, exact_recorder_stats(session->recorder), false, &sink, error));
    TRY(exact_recorder_write(session->recorder, tasks.items, tasks.count, &sink, error));
    TRY(perfdata_writer_finish(file.writer, error));
    struct profile_options options = {.find_opened = exact_recorder_object,
                                      .find_opened_context = session->recorder};
    callgrind_prepare(&options);
    TRY(profile_load(profile, path.text, &options, error));
    return profile_label(profile, NULL) < 0 ? FAIL_MEMORY(error) : 0;
}

static int describe(text_list *descriptions, struct session *session, const struct process *process,
                    const char *trigger, tly_error *error)
{
    static const char *const names[CACHE_KINDS] = {"I1", "D1", "LL"};
    const struct valgrind_options *options = session->options;
    for (int i = 0; i < CACHE_KINDS; i++) {
        const struct cache_geometry *cache = &options->caches[i];
        const char *text = intern_format(&session->texts, "%s cache: %s", names[i],
                                         options->simulates_caches
                                             ? FORMATTED("%u B, %u B, %u-way associative",
                                                         cache->size, cache->line_size, cache->ways)
                                             : "");
        TRY(text ? option_texts(descriptions, text, error) : FAIL_MEMORY(error));
    }
    ARRAY_EACH (text, &process->descriptions)
        TRY(option_texts(descriptions, *text, error));
    if (options->tool == CLIENTS_OF_CALLGRIND) {
        const char *text =
            intern_format(&session->texts, "Trigger: %s", trigger ?: "Program termination");
        TRY(text ? option_texts(descriptions, text, error) : FAIL_MEMORY(error));
    }
    return ARRAY_PUSH(descriptions, NULL) ? 0 : FAIL_MEMORY(error);
}

static struct long_text name_of(const struct valgrind_options *options,
                                const struct process *process, const struct callgrind_part *part,
                                bool is_last)
{
    if (options->combines_dumps || text_starts_with(process->out_file, "/dev/null"))
        return text_format("%s", process->out_file);
    return text_format("%s%s%s", process->out_file, is_last ? "" : FORMATTED(".%d", part->number),
                       part->thread ? FORMATTED("-%02d", part->thread) : "");
}

/* `thread` is a thread's number, or 0 for all of them. */
static int write_part(struct session *session, struct process *process, int thread,
                      const char *trigger, tly_error *error)
{
    const struct valgrind_options *options = session->options;
    AUTO(profile_free) struct profile profile = {0};
    TRY(load(&profile, session, process, thread ? process->threads.items[thread - 1] : 0, error));
    AUTO(array_free) text_list descriptions = {0};
    TRY(describe(&descriptions, session, process, trigger, error));
    const struct profile_event *events[VALGRIND_EVENTS];
    for (size_t i = 0; i < session->events.count; i++) {
        events[i] = profile_event_named(&profile, session->events.names[i]);
        process->totals[session->events.kinds[i]] += events[i] ? events[i]->total.period : 0;
    }
    const struct callgrind_part part = {
        process->command,
        process->pid,
        process->part_count,
        thread,
        descriptions.items,
        session->events.count,
        session->events.names,
        events,
        .follows_another = options->combines_dumps && EXCHANGE(process->has_dumped, true),
        .has_lines = options->dumps_lines,
        .has_addresses = options->dumps_instructions,
        .compresses_names = options->compresses_names && !options->combines_dumps,
    };
    struct long_text name = name_of(options, process, &part, !trigger);
    AUTO(output_file_close) struct output_file file = {0};
    TRY(output_file_open(&file, name.text, part.follows_another ? OUTPUT_APPENDED : OUTPUT_RESULTS,
                         error));
    TRY((options->tool == CLIENTS_OF_CALLGRIND ? render_callgrind_part : render_cachegrind)(
        file.out, &profile, &part, error));
    return output_file_finish(&file, error);
}

int dump_write(struct session *session, struct process *process, pid_t tid, const char *trigger,
               tly_error *error)
{
    process->part_count++;
    if (!session->options->separates_threads)
        TRY(write_part(session, process, 0, trigger, error));
    for (size_t i = 0; session->options->separates_threads && i < process->threads.count; i++)
        if (!tid || process->threads.items[i] == tid)
            TRY(write_part(session, process, (int)i + 1, trigger, error));
    process->descriptions.count = 0;
    return 0;
}
