/* Adds a recording's events to the profile, with their counts of lost samples. */
#include "base/scope.h"
#include "base/text.h"
#include "event/portable.h"
#include "profile/core_types.h"
#include "profile/replay.h"

enum {
    MISC_FILTERED_BY_BPF = 1 << 15 /* perf reports what its user's filter dropped as lost */
};

static bool counts_time(const struct perf_event_attr *attr, const char *name)
{
    return meaning_is_cpu_time(portable_meaning(attr)) || !strcmp(name, PERFS_OFF_CPU_EVENT);
}

static bool has_stacks(const struct perf_event_attr *attr)
{
    return attr->sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER) ||
           attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK;
}

const char *replay_model_of(const struct replay *replay, size_t event)
{
    const struct perf_event_attr *attr = &replay->recording.events.items[event].attr;
    return attr->type == PERF_TYPE_RAW && attr->config >= PERFDATA_LEAST_SIMULATED
               ? replay->recording.model
               : NULL;
}

int replay_add_events(struct replay *replay)
{
    struct profile *profile = replay->names.profile;
    enum profile_inlining inlining = replay->names.options->inlining;
    for (size_t i = replay->events.count; i < replay->recording.events.count; i++) {
        const struct perf_event_attr *attr = &replay->recording.events.items[i].attr;
        const char *recorded = recording_event_name(&replay->recording, i);
        const char *name = replay->names.options->splits_core_types
                               ? recorded
                               : core_types_sum_name(&replay->recording, i);
        recorded = recorded ? intern_string(&profile->strings, recorded) : NULL;
        if (!name || !recorded)
            return -ENOMEM;
        bool has_waits = attr->sample_type & PERF_SAMPLE_RAW &&
                         (!strcmp(name, OFF_CPU_EVENT) || !strcmp(name, WALL_EVENT));
        name = has_waits && replay->names.options->off_cpu ? OFF_CPU_EVENT : name;
        recorded = has_waits ? name : recorded;
        size_t known = profile->events.count;
        ssize_t number = profile_add_event(profile, name);
        struct replay_event played = {number, strcmp(name, recorded) ? recorded : NULL,
                                      has_stacks(attr) || replay_uses_paths(replay)};
        bool is_exact = replay->recording.stats.flags & PERFDATA_STATS_EXACT;
        played.shows_inlined = inlining == INLINE_ALWAYS ||
                               (inlining == INLINE_IN_STACKS && played.has_stacks && !is_exact);
        played.has_waits = has_waits;
        /* The translator has no clock. Its times only keep the records in order. */
        played.has_times = attr->sample_type & PERF_SAMPLE_TIME &&
                           (attr->use_clockid || !replay->recording.is_ours);
        replay->names.reads_source |= played.shows_inlined || replay->names.options->lines;
        if (number < 0 || !ARRAY_PUSH(&replay->events, played))
            return -ENOMEM;
        struct profile_event *event = &profile->events.items[number];
        const char *model = replay_model_of(replay, i);
        bool is_new = (size_t)number == known;
        if (is_new && model && !(event->model = intern_string(&profile->strings, model)))
            return -ENOMEM;
        event->unit = has_waits || counts_time(attr, name) ? "ns" : "";
        event->lacks_some_stacks |= !is_new && event->has_stacks != played.has_stacks;
        event->has_stacks |= played.has_stacks;
        event->is_exact = is_new ? is_exact : event->is_exact;
        event->has_calls |= is_exact && played.has_stacks;
        event->is_derived = has_waits || !attr->sample_period || !strcmp(name, PERFS_OFF_CPU_EVENT);
        event->is_carrier =
            !has_waits && attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_DUMMY;
    }
    return 0;
}

static void settle(struct replay *replay, size_t event)
{
    struct replay_event *played = &replay->events.items[event];
    struct perfdata_event_stats now = replay->recording.events.items[event].stats;
    if (!replay->recording.is_ours) {
        now.lost = played->lost_by_event + (replay->has_whole_losses ? 0 : played->lost_in_ring);
        now.throttles = played->throttles;
    }
    struct profile_stats *stats = &replay->names.profile->events.items[played->number].stats;
    struct perfdata_event_stats before = EXCHANGE(played->booked, now);
    stats->lost += now.lost - before.lost;
    stats->throttles += now.throttles - before.throttles;
}

int replay_shortfall(struct replay *replay, const struct perfdata_record *record)
{
    TRY(replay_add_events(replay));
    struct cursor body = record->body;
    size_t event = record->event;
    if (record->type == PERF_RECORD_THROTTLE) {
        replay->events.items[event].throttles++;
    } else if (record->type == PERF_RECORD_LOST) {
        const uint64_t *named = map_find(&replay->recording.event_by_id, cursor_u64(&body));
        event = named ? *named : event;
        replay->events.items[event].lost_in_ring += cursor_u64(&body);
    } else if (!(record->misc & MISC_FILTERED_BY_BPF)) {
        uint64_t lost = cursor_u64(&body);
        replay->events.items[event].lost_by_event += lost;
        replay->has_whole_losses |=
            lost && replay->recording.events.items[event].attr.read_format & PERF_FORMAT_LOST;
    }
    settle(replay, event);
    return body.overrun ? -EBADMSG : 0;
}

static void add_omissions(struct profile_omissions *sum, const struct perfdata_stats *stats)
{
    sum->lost_records += stats->lost_records;
    sum->corruptions += stats->corruptions;
    if (stats->flags & PERFDATA_STATS_HAS_UNSEEN_TIME) {
        sum->cpu_ns += stats->cpu_ns;
        sum->unseen_ns += stats->unseen_ns;
    }
}

/* The kernel can't tell whether a return address is in the link register or on the stack. */
static int note_frame_pointers(struct profile *profile, const struct recording *recording)
{
    const char *machine = recording->architecture ?: "";
    const char *fault = text_starts_with(machine, "ppc") ? "may be wrong or appear twice"
                        : !strcmp(machine, "aarch64") || !strcmp(machine, "arm64")
                            ? "may be missing"
                            : NULL;
    ARRAY_EACH (event, &recording->events)
        if (fault && event->attr.sample_type & PERF_SAMPLE_CALLCHAIN &&
            !event->attr.context_switch && !event->attr.exclude_callchain_user &&
            !event->attr.exclude_user && !recording->stats.whole_stacks)
            return profile_add_note(profile,
                                    "These stacks follow frame pointers, so on %s the caller of "
                                    "the sampled function %s.",
                                    machine, fault);
    return 0;
}

int replay_finish_stats(struct replay *replay, const char *path)
{
    const struct recording *recording = &replay->recording;
    struct profile *profile = replay->names.profile;
    TRY(replay_add_events(replay));
    for (size_t event = 0; event < replay->events.count; event++)
        settle(replay, event);
    uint64_t flags = recording->stats.flags;
    bool is_lower_bound = recording->is_ours ? flags & PERFDATA_STATS_LOSS_IS_MINIMUM ||
                                                   !(flags & PERFDATA_STATS_FINAL)
                                             : !replay->has_whole_losses;
    ARRAY_EACH (played, &replay->events)
        profile->events.items[played->number].stats.lost_is_lower_bound |=
            is_lower_bound && played->booked.lost;

    if (!profile->command || !profile->command[0])
        profile->command = intern_string(&profile->strings, recording->command ?: "") ?: "";
    ARRAY_EACH (fault, &recording->faults)
        TRY(profile_add_note(profile, "%s: %s", path, *fault));
    ARRAY_EACH (note, &recording->notes)
        TRY(profile_add_note(profile, "%s", *note));
    if (replay->has_guests)
        TRY(profile_add_note(profile, "Samples taken in virtual machines have no names."));
    add_omissions(&profile->omissions, &recording->stats);
    return note_frame_pointers(profile, recording);
}
