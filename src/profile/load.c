#include "profile/load.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/perf/ring.h"
#include "profile/accesses.h"
#include "profile/filter.h"
#include "profile/paths.h"
#include "profile/replay.h"
#include "profile/timeline.h"
#include "profile/wait_sample.h"

/* A sample that has its functions, and is ready to be summed. */
struct observation {
    uint32_t event, thread, instruction;
    uint64_t time, period;
    struct profile_stack stack;
    bool is_cut;
    uint64_t length; /* if the period is spread over so long a time */
};

/* Where a thread last left its CPU, in a recording that has only the context switches. */
struct absence {
    ARRAY(uint32_t) functions; /* empty if no sample told */
    uint32_t instruction;
    bool is_cut;
    uint64_t since; /* 0 while it runs */
};

struct profile_feed {
    struct profile *profile;
    struct profile_options options;
    struct replay replay;
    struct filter filter;
    ARRAY(struct timeline) timelines; /* as the profile numbers events */
    ARRAY(struct absence) absences;   /* as the replay numbers tasks */
    ARRAY(uint32_t) functions;
    struct own_code own_code;
    bool samples_switches;
    bool has_started;
    uint64_t start_time, last_switch_time;
    uint64_t duration; /* of this recording; the profile has the longest */
};

static uint64_t time_since_start(struct profile_feed *feed, uint64_t time)
{
    struct profile *profile = feed->profile;
    if (!EXCHANGE(feed->has_started, true)) {
        feed->start_time = feed->replay.recording.stats.start_ns ?: time;
        profile->start_time = profile->start_time ?: feed->start_time;
    }
    /* perf dates its off-CPU samples to the end of time. */
    uint64_t elapsed = (int64_t)time > (int64_t)feed->start_time ? time - feed->start_time : 0;
    feed->duration = MAX(feed->duration, elapsed);
    profile->duration = MAX(profile->duration, elapsed);
    return elapsed;
}

/* Leaves the part of a wait that lies in the filter's range of time. Returns when that begins. */
static uint64_t clip_to_range(struct profile_feed *feed, struct observation *seen)
{
    const struct profile_filter *range = &feed->options.filter;
    uint64_t since = time_since_start(feed, seen->time);
    if (!seen->length)
        return since;
    uint64_t until = time_since_start(feed, seen->time + seen->length);
    uint64_t first = MAX(since, range->from), last = MIN(until, range->until ?: until);
    if (first >= last)
        return since;
    /* As a difference, so that adjacent ranges add up. */
    __uint128_t period = seen->period;
    seen->period = (uint64_t)(period * (last - since) / (until - since) -
                              period * (first - since) / (until - since));
    seen->length = last - first;
    return first;
}

/* A long wait gets several points, or a timeline would have all of it at its start. */
static int add_points(struct profile_feed *feed, const struct observation *seen,
                      struct profile_point whole)
{
    const uint64_t spacing_ns = 20000000, most = 128;
    struct timeline *timeline = ARRAY_GROW_TO(&feed->timelines, seen->event);
    if (!timeline)
        return -ENOMEM;
    for (uint64_t count = MIN(seen->length / spacing_ns + 1, most), left = count; left; left--) {
        struct profile_point point = whole;
        point.weight.period /= left;
        TRY(timeline_add(timeline, &feed->profile->events.items[seen->event], point,
                         feed->options.timeline_limit));
        whole.weight = (struct weight){0, whole.weight.period - point.weight.period};
        whole.time += seen->length / count;
    }
    return 0;
}

/* Returns 1 if the filters kept it. */
static int observe(struct profile_feed *feed, struct observation *seen)
{
    struct profile_event *event = &feed->profile->events.items[seen->event];
    uint64_t time = clip_to_range(feed, seen);
    if (!filter_keeps(&feed->filter, time, seen->thread, seen->stack)) {
        event->stats.filtered++;
        return 0;
    }
    event->stats.cut += seen->is_cut;
    ssize_t stack = profile_add_stack(feed->profile, seen->stack.functions, seen->stack.depth);
    TRY(stack);
    struct weight weight = {event->is_exact ? seen->period : 1, seen->period};
    ssize_t entry = profile_add_weight(event, (struct profile_entry){stack, seen->thread, weight},
                                       seen->instruction);
    TRY(entry);
    return feed->options.timeline_limit
               ? add_points(feed, seen, (struct profile_point){time, entry, weight}) ?: 1
               : 1;
}

static int list_functions(struct profile_feed *feed, const struct resolved_sample *sample)
{
    struct names *names = &feed->replay.names;
    bool shows_inlined = feed->replay.events.items[sample->event].shows_inlined;
    size_t count = 0;
    for (size_t i = 0; i < sample->frame_count; i++) {
        struct location *location = &names->locations.items[sample->frames[i].location];
        if (!location->knows_inlined && (shows_inlined || feed->options.lines))
            TRY(names_find_inlined(names, location));
        size_t inlined = shows_inlined ? location->inlined_count : 0;
        if (!ARRAY_RESERVE(&feed->functions, count + inlined + 3)) /* with a cut and a wait */
            return -ENOMEM;
        for (size_t j = 0; j < inlined; j++)
            feed->functions.items[count++] = names->inlined.items[location->first_inlined + j];
        feed->functions.items[count++] = location->function;
    }
    if (sample->is_cut)
        feed->functions.items[count++] = names->locations.items[CUT_LOCATION].function;
    feed->functions.count = count;
    return 0;
}

static struct absence *absence_of(struct profile_feed *feed, const struct task *task)
{
    size_t number = task - feed->replay.tasks.items;
    return ARRAY_GROW_TO(&feed->absences, number);
}

static bool is_of_switches(const struct profile_feed *feed, size_t event, const char *name)
{
    const struct perf_event_attr *attr = &feed->replay.recording.events.items[event].attr;
    return attr->type == PERF_TYPE_SOFTWARE
               ? attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES
               : attr->type == PERF_TYPE_TRACEPOINT && text_starts_with(name, "sched:sched_switch");
}

static int remember_departure(struct profile_feed *feed, const struct resolved_sample *sample,
                              struct profile_stack stack)
{
    size_t first = MIN(scheduler_depth(feed->profile, stack), sample->frame_count - 1);
    struct absence *absence = absence_of(feed, sample->task);
    if (!absence || !ARRAY_RESERVE(&absence->functions, stack.depth))
        return -ENOMEM;
    absence->functions.count = 0;
    for (size_t i = first; i < stack.depth; i++)
        absence->functions.items[absence->functions.count++] = stack.functions[i];
    absence->instruction =
        feed->replay.names.locations.items[sample->frames[first].location].instruction;
    absence->is_cut = sample->is_cut;
    feed->samples_switches = true;
    return 0;
}

static int observe_wait(struct profile_feed *feed, const struct resolved_sample *sample,
                        struct observation seen)
{
    struct wait_sample wait;
    TRY(wait_sample_read(&wait, &feed->own_code, &feed->replay.names, sample, feed->functions.items,
                         feed->functions.count));
    if (feed->options.off_cpu && wait.site.state == THREAD_RUNNING)
        return 0;
    seen.instruction = wait.instruction;
    seen.stack = wait.stack;
    seen.time = wait.since;
    seen.length = wait.until - wait.since;
    int is_kept = observe(feed, &seen);
    if (is_kept <= 0)
        return is_kept;
    struct profile_event *event = &feed->profile->events.items[seen.event];
    event->stats.estimated_ns += wait.is_estimated ? seen.period : 0;
    struct profile_bucket bucket = {.weight = {1, seen.period}};
    memcpy(bucket.key, &wait.site, sizeof bucket.key);
    return profile_add_bucket(&event->waits, bucket);
}

static int take_sample(void *context, const struct resolved_sample *sample)
{
    struct profile_feed *feed = context;
    struct replay *replay = &feed->replay;
    ssize_t thread = replay_thread(replay, sample->task);
    TRY(thread);
    TRY(list_functions(feed, sample));
    struct observation seen = {
        .event = replay->events.items[sample->event].number,
        .thread = thread,
        .instruction = replay->names.locations.items[sample->frames[0].location].instruction,
        .time = replay->events.items[sample->event].has_times ? sample->fields->origin.time : 0,
        .period = sample->period,
        .stack = {feed->functions.items, feed->functions.count},
        .is_cut = sample->is_cut};
    if (replay->events.items[sample->event].has_waits)
        return observe_wait(feed, sample, seen);
    struct profile_event *event = &feed->profile->events.items[seen.event];
    if (is_of_switches(feed, sample->event, event->name))
        TRY(remember_departure(feed, sample, seen.stack));
    int is_kept = observe(feed, &seen);
    struct profile_core_type part = {replay->events.items[sample->event].core_type_event,
                                     {1, sample->period}};
    if (is_kept > 0 && part.event)
        TRY(profile_add_core_type(event, part));
    if (is_kept > 0 && feed->options.memory)
        TRY(add_memory_access(replay, event, sample, seen.stack.functions[0]));
    if (is_kept > 0 && feed->options.branches)
        TRY(add_branches(replay, event, sample));
    return MIN(is_kept, 0);
}

static int observe_absence(struct profile_feed *feed, struct task *task,
                           const struct absence *absence, uint64_t until)
{
    ssize_t thread = replay_thread(&feed->replay, task);
    ssize_t number = profile_add_event(feed->profile, OFF_CPU_EVENT);
    if (thread < 0 || number < 0)
        return -ENOMEM;
    struct profile_event *event = &feed->profile->events.items[number];
    event->unit = "ns";
    event->is_derived = true;
    event->has_stacks |= absence->functions.count > 1;
    struct observation seen = {number,
                               thread,
                               absence->instruction,
                               absence->since,
                               until - absence->since,
                               {absence->functions.items, absence->functions.count},
                               absence->is_cut};
    if (!seen.stack.depth) {
        const struct location *unknown = &feed->replay.names.locations.items[UNKNOWN_LOCATION];
        seen = (struct observation){number,    thread,      unknown->instruction,
                                    seen.time, seen.period, {&unknown->function, 1}};
    }
    seen.length = seen.period;
    return observe(feed, &seen);
}

static int take_switch(void *context, struct task *task, uint64_t time, bool is_leaving)
{
    struct profile_feed *feed = context;
    if (feed->replay.recording.stats.start_ns ||
        (!feed->options.off_cpu && !feed->samples_switches))
        return 0;
    feed->last_switch_time = time;
    struct absence *absence = absence_of(feed, task);
    if (!absence)
        return -ENOMEM;
    if (!is_leaving && absence->since && time > absence->since)
        TRY(observe_absence(feed, task, absence, time));
    absence->since = is_leaving ? time : 0;
    if (!is_leaving)
        absence->functions.count = 0;
    return 0;
}

static int take_paths(void *context, struct thread_costs *thread)
{
    struct profile_feed *feed = context;
    return paths_add(&feed->filter, thread);
}

int profile_feed_open(struct profile_feed **result, struct profile *profile,
                      const struct profile_options *options, tly_error *error)
{
    TRY(filter_check(&options->filter, error));
    AUTO(guard_feed) struct profile_feed *feed = calloc(1, sizeof *feed);
    if (!feed)
        return FAIL_MEMORY(error);
    feed->profile = profile;
    feed->options = *options;
    feed->filter = (struct filter){&feed->options.filter, profile};
    profile->command = profile->command ?: "";
    struct replay_sink sink = {take_sample, take_switch, feed, take_paths};
    TRY(replay_open(&feed->replay, profile, &feed->options, sink, error));
    *result = TAKE(feed);
    return 0;
}

int profile_feed_events(struct profile_feed *feed, const struct recorded_event *events,
                        size_t count, tly_error *error)
{
    struct recording *recording = &feed->replay.recording;
    for (size_t i = 0; i < count; i++) {
        struct described_event event = {events[i].attr,
                                        intern_string(&recording->strings, events[i].name)};
        if (!event.name || !ARRAY_PUSH(&recording->events, event))
            return FAIL_MEMORY(error);
    }
    return replay_add_events(&feed->replay) < 0 ? FAIL_MEMORY(error) : 0;
}

struct profile_event *profile_feed_event(const struct profile_feed *feed, size_t event)
{
    return &feed->profile->events.items[feed->replay.events.items[event].number];
}

int profile_feed_record(void *context, size_t event, const struct perf_event_header *record,
                        tly_error *error)
{
    struct profile_feed *feed = context;
    if (record->type >= PERFDATA_RECORD_ATTR)
        return 0;
    struct perfdata_record live = {record->type, record->misc, event, .body = record_body(record)};
    return replay_record(&feed->replay, &live, error);
}

void profile_feed_close(struct profile_feed *feed)
{
    ARRAY_EACH (timeline, &feed->timelines)
        timeline_free(timeline);
    ARRAY_EACH (absence, &feed->absences)
        array_free(&absence->functions);
    array_free(&feed->timelines);
    array_free(&feed->absences);
    array_free(&feed->functions);
    own_code_free(&feed->own_code);
    filter_free(&feed->filter);
    replay_close(&feed->replay);
    free(feed);
}

static int end_absences(struct profile_feed *feed)
{
    uint64_t end = MAX(feed->last_switch_time, feed->start_time + feed->duration);
    for (size_t i = 0; i < feed->absences.count; i++)
        if (!feed->replay.tasks.items[i].has_ended)
            TRY(take_switch(feed, &feed->replay.tasks.items[i], end, false));
    return 0;
}

int profile_load(struct profile *profile, const char *path, const struct profile_options *options,
                 tly_error *error)
{
    AUTO(guard_feed) struct profile_feed *feed = NULL;
    TRY(profile_feed_open(&feed, profile, options, error));
    TRY(replay_file(&feed->replay, path, error));
    return end_absences(feed) < 0 ? FAIL_MEMORY(error) : 0;
}
