#include "render/report/stacks.h"

#include "base/scope.h"
#include "profile/notes.h"
#include "profile/waits.h"
#include "render/format/json.h"

#include <string.h>

enum {
    THREADS_LISTED = 5
};

struct listed_thread {
    const struct profile_thread *thread;
    struct profile_stack stack; /* without the made-up leaf */
    uint32_t leaf;              /* or NO_FUNCTION */
    size_t group, group_size;
};

typedef ARRAY(struct listed_thread) thread_list;

/* The largest groups come first, so that the odd thread is still on the screen at the end. */
static int compare_threads(const void *first, const void *second)
{
    const struct listed_thread *a = first, *b = second;
    return ORDER_OF(b->group_size, a->group_size) ?: ORDER_OF(a->group, b->group)
                                                  ?: ORDER_OF(a->thread->tid, b->thread->tid);
}

static int compare_ids(const void *first, const void *second)
{
    const struct listed_thread *a = first, *b = second;
    return ORDER_OF(a->thread->tid, b->thread->tid);
}

static int list_threads(thread_list *threads, const struct profile *profile)
{
    ARRAY_EACH (entry, &profile->events.items->entries) {
        struct listed_thread listed = {&profile->threads.items[entry->thread],
                                       profile_stack(profile, entry->stack), NO_FUNCTION};
        if (function_is_wait(profile, *listed.stack.functions)) {
            listed.leaf = *listed.stack.functions++;
            listed.stack.depth--;
        }
        if (!ARRAY_PUSH(threads, listed))
            return -ENOMEM;
    }
    ARRAY_SORT(threads, compare_ids);
    AUTO(intern_free) struct intern stacks = {0};
    AUTO_FREE size_t *sizes = calloc(threads->count + 1, sizeof *sizes);
    ARRAY_EACH (listed, threads) {
        ssize_t group =
            intern_bytes(&stacks, listed->stack.functions, listed->stack.depth * sizeof(uint32_t));
        if (group < 0 || !sizes)
            return -ENOMEM;
        sizes[listed->group = group]++;
    }
    ARRAY_EACH (listed, threads)
        listed->group_size = sizes[listed->group];
    ARRAY_SORT(threads, compare_threads);
    return 0;
}

static bool is_blocked(const struct profile *profile, const struct listed_thread *listed)
{
    return listed->leaf != NO_FUNCTION &&
           strcmp(wait_text(profile, listed->leaf).text, UNSAMPLED_TEXT) != 0;
}

static void write_frame(const struct stacks_report *report, const struct profile_function *function,
                        size_t repeats)
{
    const struct profile *profile = report->profile;
    text_print(report->out, "    %s  %s%s\n", function->name,
               function->file ? FORMATTED("%s:%u", basename(function->file), function->line)
                              : FORMATTED("(%s)", profile->objects.items[function->object].name),
               repeats > 1 ? FORMATTED("  (%zu times)", repeats) : "");
}

static void write_group(const struct stacks_report *report, const struct listed_thread *group)
{
    const struct profile *profile = report->profile;
    size_t size = group->group_size;
    size_t shown = report->lists_all || size <= THREADS_LISTED + 1 ? size : THREADS_LISTED;
    if (size > 1)
        fprintf(report->out, "%s threads:\n", text_grouped(size).text);
    for (const struct listed_thread *listed = group; listed < group + shown; listed++) {
        const struct profile_thread *thread = listed->thread;
        text_print(report->out, "Thread %d (%s) of process %d: %s\n", thread->tid, thread->name,
                   thread->pid,
                   is_blocked(profile, listed) ? wait_text(profile, listed->leaf).text : "running");
    }
    if (shown < size)
        fprintf(report->out, "... and %s more; --all lists them\n",
                text_grouped(size - shown).text);
    const uint32_t *functions = group->stack.functions;
    for (size_t i = 0, repeats; i < group->stack.depth; i += repeats) {
        for (repeats = 1;
             i + repeats < group->stack.depth && functions[i + repeats] == functions[i];)
            repeats++;
        write_frame(report, &profile->functions.items[functions[i]], repeats);
    }
}

int stacks_as_text(const struct stacks_report *report)
{
    AUTO(array_free) thread_list threads = {0};
    TRY(list_threads(&threads, report->profile));
    for (size_t i = 0; i < threads.count; i += threads.items[i].group_size) {
        fputs(i ? "\n" : "", report->out);
        write_group(report, &threads.items[i]);
    }
    return 0;
}

static void write_json_threads(struct json *json, const struct profile *profile,
                               const struct listed_thread *group)
{
    JSON_ARRAY(json, "threads");
    for (const struct listed_thread *listed = group; listed < group + group->group_size; listed++) {
        bool waits = is_blocked(profile, listed);
        JSON_OBJECT(json, NULL);
        json_signed(json, "pid", listed->thread->pid);
        json_signed(json, "tid", listed->thread->tid);
        json_string(json, "name", listed->thread->name);
        json_string(json, "state", thread_state_name(waits ? THREAD_BLOCKED : THREAD_RUNNING));
        json_string(json, "waiting_for", waits ? wait_text(profile, listed->leaf).text : NULL);
    }
}

static void write_json_frames(struct json *json, const struct profile *profile,
                              struct profile_stack stack)
{
    JSON_ARRAY(json, "frames");
    for (size_t i = 0; i < stack.depth; i++) {
        const struct profile_function *function = &profile->functions.items[stack.functions[i]];
        JSON_OBJECT(json, NULL);
        json_string(json, "name", function->name);
        json_string(json, "object", profile->objects.items[function->object].name);
        json_string(json, "file", function->file);
        if (function->file)
            json_unsigned(json, "line", function->line);
    }
}

int stacks_as_json(const struct stacks_report *report)
{
    AUTO(array_free) thread_list threads = {0};
    TRY(list_threads(&threads, report->profile));
    struct json json = {report->out};
    JSON_OBJECT(&json, NULL);
    json_open_array(&json, "notes");
    notes_visit(report->profile, NULL, json_append_string, &json);
    json_close_array(&json);
    JSON_ARRAY(&json, "stacks");
    for (size_t i = 0; i < threads.count; i += threads.items[i].group_size) {
        JSON_OBJECT(&json, NULL);
        write_json_threads(&json, report->profile, &threads.items[i]);
        write_json_frames(&json, report->profile, threads.items[i].stack);
    }
    return 0;
}
