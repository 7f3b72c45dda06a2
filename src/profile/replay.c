#include "profile/replay.h"

#include "base/scope.h"
#include "object/jit.h"
#include "perfdata/reader.h"

int replay_open(struct replay *replay, struct profile *profile,
                const struct profile_options *options, struct replay_sink sink, tly_error *error)
{
    replay->names = (struct names){profile, &replay->recording, &replay->spaces, options};
    replay->sink = sink;
    return names_start(&replay->names) < 0 ? FAIL_MEMORY(error) : 0;
}

struct task *replay_task(struct replay *replay, int32_t pid, int32_t tid)
{
    const uint64_t *number = map_find(&replay->task_numbers, (uint32_t)tid);
    if (number) {
        struct task *task = &replay->tasks.items[*number];
        if (task->pid != pid && pid != -1)
            *task = (struct task){pid, tid, task->name, -1};
        return task;
    }
    if (!ARRAY_PUSH(&replay->tasks, (struct task){pid, tid, tid ? NULL : "swapper", -1}) ||
        !map_put(&replay->task_numbers, (uint32_t)tid, replay->tasks.count - 1))
        return NULL;
    return ARRAY_LAST(&replay->tasks);
}

static const char *command_line_of(const struct replay *replay, int32_t pid)
{
    const uint64_t *first = map_find(&replay->task_numbers, (uint32_t)pid);
    return first ? replay->tasks.items[*first].command_line : NULL;
}

static int pass_on_command_line(struct replay *replay, const struct task *task)
{
    const char *line = command_line_of(replay, task->pid);
    struct profile *profile = replay->names.profile;
    if (!line || task->thread < 0)
        return 0;
    line = profile->threads.items[task->thread].command_line =
        intern_string(&profile->strings, line);
    return line ? 0 : -ENOMEM;
}

ssize_t replay_thread(struct replay *replay, struct task *task)
{
    if (task->thread < 0) {
        char number[16];
        snprintf(number, sizeof number, ":%d", task->tid);
        task->thread =
            profile_add_thread(replay->names.profile, task->pid, task->tid, task->name ?: number);
        TRY(task->thread);
        TRY(pass_on_command_line(replay, task));
    }
    return task->thread;
}

static int name_task(struct replay *replay, int32_t pid, int32_t tid, const char *name,
                     const char *command_line)
{
    struct task *task = replay_task(replay, pid, tid);
    if (!task)
        return -ENOMEM;
    ssize_t thread = task->name == name && task->pid == pid ? task->thread : -1;
    *task = (struct task){pid, tid, name, thread, .command_line = command_line};
    return pass_on_command_line(replay, task);
}

/* An exec keeps the old mappings until they are covered: samples in the rest of the system call
 * still have the old program's frames. */
static int play_name(struct replay *replay, const struct perfdata_record *record)
{
    struct cursor body = record->body;
    int32_t pid = cursor_u32(&body), tid = cursor_u32(&body);
    if (body.overrun)
        return -EBADMSG;
    const char *name = recording_keep_text(&replay->recording, body);
    const char *line =
        record->misc & PERF_RECORD_MISC_COMM_EXEC ? NULL : command_line_of(replay, pid);
    cursor_bytes(&body, name ? roundup(strlen(name) + 1, sizeof(uint64_t)) : 0);
    if (cursor_u64(&body) == PERFDATA_EXTENSION_MAGIC &&
        !(line = recording_keep_text(&replay->recording, body)))
        return -ENOMEM;
    return name ? name_task(replay, pid, tid, name, line) : -ENOMEM;
}

static int play_fork(struct replay *replay, const struct perfdata_record *record)
{
    struct cursor body = record->body;
    int32_t pid = cursor_u32(&body), parent_pid = cursor_u32(&body);
    int32_t tid = cursor_u32(&body), parent_tid = cursor_u32(&body);
    if (body.overrun)
        return -EBADMSG;
    const uint64_t *parent = map_find(&replay->task_numbers, (uint32_t)parent_tid);
    TRY(name_task(replay, pid, tid, parent ? replay->tasks.items[*parent].name : NULL,
                  command_line_of(replay, parent_pid)));
    /* perf makes up a fork, so marked, for each process that was already running. */
    if (record->misc & PERF_RECORD_MISC_FORK_EXEC || pid == KERNEL_PID)
        return 0;
    TRY(generated_fork(&replay->names, parent_pid, pid, cursor_u64(&body)));
    return spaces_fork(&replay->spaces, parent_pid, pid);
}

/* The mappings stay, since samples go on for a moment and other threads may for long. */
static void play_exit(struct replay *replay, struct cursor body)
{
    int32_t pid = cursor_u32(&body);
    cursor_u32(&body); /* the parent */
    struct space *space = spaces_of(&replay->spaces, pid);
    int32_t tid = cursor_u32(&body);
    const uint64_t *task = map_find(&replay->task_numbers, (uint32_t)tid);
    if (task)
        replay->tasks.items[*task].has_ended = true;
    if (space && space->users == 1 && tid == pid)
        map_free(&space->cache);
}

static int play_switch(struct replay *replay, const struct perfdata_record *record)
{
    struct cursor body = record->body;
    struct sample_id origin;
    if (!sample_id_decode(&replay->recording.events.items[record->event].attr, &body, &origin))
        return -EBADMSG;
    if (!replay->sink.switched || (int32_t)origin.tid <= 0)
        return 0;
    struct task *task = replay_task(replay, origin.pid, origin.tid);
    return task ? replay->sink.switched(replay->sink.context, task, origin.time,
                                        record->misc & PERF_RECORD_MISC_SWITCH_OUT)
                : -ENOMEM;
}

/* A sample that read counters is one of each, for as much as each has risen. */
static int deliver_counters(struct replay *replay, struct resolved_sample *sample, uint64_t format)
{
    struct counter_reader reader = counter_reader_over(format, sample->fields->counters);
    const struct perf_event_attr *attr = &replay->recording.events.items[sample->event].attr;
    /* The threads that inherit a counter share its ID, and each reads its own value. */
    uint64_t owner = attr->inherit ? (uint64_t)sample->fields->origin.tid << 40 : 0;
    for (struct counter_value counter; counter_reader_next(&reader, &counter);) {
        const uint64_t *event = map_find(&replay->recording.event_by_id, counter.id);
        uint64_t *last = map_upsert(&replay->counters, counter.id ^ owner);
        if (!last)
            return -ENOMEM;
        uint64_t before = EXCHANGE(*last, counter.value);
        replay->recording.records_of_no_event += !event;
        if (!event || counter.value <= before)
            continue;
        sample->event = *event;
        sample->period = counter.value - before;
        TRY(replay->sink.sample(replay->sink.context, sample));
    }
    return 0;
}

static int play_sample(struct replay *replay, const struct perfdata_record *record)
{
    const struct perf_event_attr *attr = &replay->recording.events.items[record->event].attr;
    struct sample fields;
    if (!sample_decode(attr, record->body, &fields))
        return -EBADMSG;
    if (!(attr->sample_type & PERF_SAMPLE_TID))
        fields.origin.pid = fields.origin.tid = -1;
    struct resolved_sample sample = {&fields, record->event, fields.period,
                                     replay_task(replay, fields.origin.pid, fields.origin.tid)};
    if (!sample.task)
        return -ENOMEM;
    if (replay->events.count < replay->recording.events.count)
        TRY(replay_add_events(replay));
    unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    replay->has_guests |=
        mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER;
    bool is_dated = attr->sample_type & PERF_SAMPLE_TIME && attr->use_clockid &&
                    attr->clockid == CLOCK_MONOTONIC;
    replay->names.pid = (int32_t)fields.origin.pid;
    replay->names.time = is_dated ? fields.origin.time : JIT_NO_TIME;
    TRY(replay_frames(replay, mode, &sample));
    if (attr->sample_type & PERF_SAMPLE_READ && attr->read_format & PERF_FORMAT_ID &&
        replay->recording.event_by_id.count)
        return deliver_counters(replay, &sample, attr->read_format);
    return replay->sink.sample(replay->sink.context, &sample);
}

static int play(struct replay *replay, const struct perfdata_record *record)
{
    switch (record->type) {
    case PERF_RECORD_SAMPLE:
        if (!replay_uses_costs(replay))
            return play_sample(replay, record);
        replay->skipped_samples++;
        return 0;
    case PERFDATA_RECORD_EVENT_TYPE:
        return replay_extension(replay, record);
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
    case PERF_RECORD_KSYMBOL:
        return replay_mapping(replay, record);
    case PERF_RECORD_COMM:
        return play_name(replay, record);
    case PERF_RECORD_FORK:
        return play_fork(replay, record);
    case PERF_RECORD_EXIT:
        play_exit(replay, record->body);
        return 0;
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        return play_switch(replay, record);
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
    case PERF_RECORD_THROTTLE:
        return replay_shortfall(replay, record);
    default:
        return 0;
    }
}

int replay_record(void *replay, const struct perfdata_record *record, tly_error *error)
{
    return perfdata_explain(play(replay, record), record, error);
}

/* Whether the profile and its filters can take that event of the recording. */
static int check_event(const struct replay *replay, size_t number, const char *label,
                       tly_error *error)
{
    const struct replay_event *played = &replay->events.items[number];
    const struct profile_event *event = &replay->names.profile->events.items[played->number];
    const struct profile_filter *filter = &replay->names.options->filter;
    if (event->is_carrier)
        return 0;
    if ((filter->from || filter->until) && !played->has_times)
        return FAIL(error, EINVAL, "%s has no times for %s, so no range of time can be chosen",
                    label, event->name);
    if (event->is_exact == !(replay->recording.stats.flags & PERFDATA_STATS_EXACT))
        return FAIL(error, EINVAL,
                    "%s is exact in one recording and sampled in another, so they can't be added",
                    event->name);
    return profile_check_same_model(event, replay_model_of(replay, number), "added", error);
}

int replay_file(struct replay *replay, const char *path, tly_error *error)
{
    const struct profile_options *options = replay->names.options;
    struct perfdata_visitor visitor = {replay_record, replay, options->progress,
                                       options->progress_context};
    const char *label = strcmp(path, "-") ? path : "standard input";
    int status = perfdata_read(path, &replay->recording, &visitor, error);
    if (status < 0) {
        error_prefix(error, "%s", label);
        return status;
    }
    if (replay_finish_stats(replay, label) < 0)
        return FAIL_MEMORY(error);
    for (size_t i = 0; i < replay->events.count; i++)
        TRY(check_event(replay, i, label, error));
    return 0;
}

void replay_close(struct replay *replay)
{
    unwinder_free(&replay->unwinder);
    array_free(&replay->frames);
    array_free(&replay->code);
    map_free(&replay->counters);
    map_free(&replay->task_numbers);
    array_free(&replay->tasks);
    array_free(&replay->events);
    names_free(&replay->names);
    spaces_free(&replay->spaces);
    recording_free(&replay->recording);
}
