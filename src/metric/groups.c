#include "metric/groups.h"

#include "base/scope.h"
#include "count/perf/plan.h"
#include "count/perf/probe.h"

/* Places in the binder's inputs. */
typedef ARRAY(size_t) input_set;

struct grouping {
    struct binder *binder;
    struct event_list *events;
    ARRAY(input_set) groups;
    struct map group_of; /* from a metric and an input to the group that serves them */
    struct map index_of; /* from a group and an input to an index in `events` */
    tly_error *error;
};

static void grouping_free(struct grouping *grouping)
{
    ARRAY_EACH (group, &grouping->groups)
        array_free(group);
    array_free(&grouping->groups);
    map_free(&grouping->group_of);
    map_free(&grouping->index_of);
}

static uint64_t pair(size_t first, size_t second)
{
    return (uint64_t)first << 32 | second;
}

static const struct event *input_at(const struct grouping *grouping, size_t input)
{
    return &grouping->binder->inputs.events.items[input];
}

static bool has_input(const input_set *set, size_t input)
{
    ARRAY_EACH (member, set)
        if (*member == input)
            return true;
    return false;
}

static int add_input(struct grouping *grouping, input_set *set, size_t input)
{
    return has_input(set, input) || ARRAY_PUSH(set, input) ? 0 : FAIL_MEMORY(grouping->error);
}

static int collect_counters(struct grouping *grouping, const struct bound_metric *bound,
                            input_set *set)
{
    ARRAY_EACH (step, &bound->steps)
        if (step->operation == OPERATION_NAME && event_is_core(input_at(grouping, step->event)))
            TRY(add_input(grouping, set, step->event));
    return 0;
}

static int runs_together(struct grouping *grouping, const input_set *set)
{
    if (set->count > PLAN_MOST_IN_GROUP)
        return 0;
    const struct event *members[PLAN_MOST_IN_GROUP];
    for (size_t i = 0; i < set->count; i++)
        members[i] = input_at(grouping, set->items[i]);
    return probe_together(members, set->count, grouping->error);
}

/* 1 if the group now has all of `wanted`. */
static int try_joining(struct grouping *grouping, input_set *group, const input_set *wanted)
{
    AUTO(array_free) input_set joined = {0};
    ARRAY_EACH (input, group)
        TRY(add_input(grouping, &joined, *input));
    ARRAY_EACH (input, wanted)
        TRY(add_input(grouping, &joined, *input));
    int fits = joined.count == group->count ? 1 : runs_together(grouping, &joined);
    if (fits > 0)
        *group = EXCHANGE(joined, *group);
    return fits;
}

static bool has_all(const input_set *group, const input_set *wanted)
{
    ARRAY_EACH (input, wanted)
        if (!has_input(group, *input))
            return false;
    return true;
}

/* Finds, widens or begins a group for all of `wanted`. Returns 0 if no group can hold them. */
static int find_group(struct grouping *grouping, const input_set *wanted, size_t *number)
{
    enum {
        MOST_TRIED = 8 /* older groups are mostly full, and each trial takes system calls */
    };
    size_t count = grouping->groups.count;
    for (*number = 0; *number < count; ++*number)
        if (has_all(&grouping->groups.items[*number], wanted))
            return 1;
    if (!ARRAY_PUSH(&grouping->groups, (input_set){0}))
        return FAIL_MEMORY(grouping->error);
    int found = 0;
    for (size_t i = count - MIN(count, MOST_TRIED); !found && i <= count; i++) {
        found = try_joining(grouping, &grouping->groups.items[i], wanted);
        *number = i;
    }
    grouping->groups.count -= !ARRAY_LAST(&grouping->groups)->count;
    return found;
}

/* Inputs that are too many for one group get as few as will hold them. Returns how many. */
static int group_inputs(struct grouping *grouping, const input_set *all, size_t metric_index)
{
    int pieces = 0;
    for (size_t first = 0; first < all->count; pieces++) {
        input_set piece = {all->items + first, MIN(all->count - first, PLAN_MOST_IN_GROUP)};
        size_t number;
        int found;
        while (!(found = find_group(grouping, &piece, &number)))
            piece.count--;
        TRY(found);
        ARRAY_EACH (input, &piece)
            if (!map_find(&grouping->group_of, pair(metric_index, *input)) &&
                !map_put(&grouping->group_of, pair(metric_index, *input), number))
                return FAIL_MEMORY(grouping->error);
        first += piece.count;
    }
    return pieces;
}

static int group_metric(struct grouping *grouping, struct metric *metric, size_t metric_index)
{
    AUTO(array_free) input_set all = {0};
    TRY(collect_counters(grouping, &metric->bound, &all));
    int pieces = group_inputs(grouping, &all, metric_index);
    metric->is_split = pieces > 1;
    return pieces;
}

/* 1 if some group counts the input already, and now serves the metric with it. */
static int share_input(struct grouping *grouping, size_t input, size_t metric_index)
{
    if (map_find(&grouping->group_of, pair(metric_index, input)))
        return 1;
    for (size_t number = 0; number < grouping->groups.count; number++)
        if (has_input(&grouping->groups.items[number], input))
            return map_put(&grouping->group_of, pair(metric_index, input), number)
                       ? 1
                       : FAIL_MEMORY(grouping->error);
    return 0;
}

/* A threshold is coarse, so it makes do with the events of any group, and adds only the rest. */
static int group_threshold(struct grouping *grouping, const struct metric *metric,
                           size_t metric_index)
{
    AUTO(array_free) input_set all = {0}, rest = {0};
    TRY(collect_counters(grouping, &metric->threshold, &all));
    ARRAY_EACH (input, &all) {
        int is_shared = share_input(grouping, *input, metric_index);
        TRY(is_shared ?: add_input(grouping, &rest, *input));
    }
    return group_inputs(grouping, &rest, metric_index);
}

/* An event that the user asked for anyway is not counted a second time. */
static int place_input(struct grouping *grouping, size_t input, int group)
{
    struct event_list *events = grouping->events;
    const struct event *wanted = input_at(grouping, input);
    ARRAY_EACH (event, &events->events) {
        if (!(group && event->group) && events_are_same(event, wanted)) {
            event->group = event->group ?: group;
            return (int)(event - events->events.items);
        }
    }
    TRY(event_list_parse(events, wanted->name, &grouping->binder->library->lookups,
                         grouping->error));
    ARRAY_LAST(&events->events)->group = group;
    return (int)events->events.count - 1;
}

static int place_group(struct grouping *grouping, size_t number)
{
    const input_set *members = &grouping->groups.items[number];
    int group = event_list_new_group(grouping->events);
    ARRAY_EACH (input, members) {
        int index = place_input(grouping, *input, group);
        TRY(index);
        if (!map_put(&grouping->index_of, pair(number, *input), index))
            return FAIL_MEMORY(grouping->error);
    }
    return 0;
}

static int point_at_events(struct grouping *grouping, struct bound_metric *bound,
                           size_t metric_index)
{
    ARRAY_EACH (step, &bound->steps) {
        if (step->operation != OPERATION_NAME)
            continue;
        const uint64_t *group = map_find(&grouping->group_of, pair(metric_index, step->event));
        int index = group ? (int)*map_find(&grouping->index_of, pair(*group, step->event))
                          : place_input(grouping, step->event, 0);
        TRY(index);
        step->event = index;
    }
    return 0;
}

int metrics_place_events(struct metrics *metrics, struct binder *binder, struct event_list *events,
                         tly_error *error)
{
    AUTO(grouping_free) struct grouping grouping = {binder, events, .error = error};
    for (size_t i = 0; i < metrics->list.count && !binder->simulates; i++)
        TRY(group_metric(&grouping, &metrics->list.items[i], i));
    for (size_t i = 0; i < metrics->list.count && !binder->simulates; i++)
        TRY(group_threshold(&grouping, &metrics->list.items[i], i));
    for (size_t i = 0; i < grouping.groups.count; i++)
        TRY(place_group(&grouping, i));
    for (size_t i = 0; i < metrics->list.count; i++) {
        TRY(point_at_events(&grouping, &metrics->list.items[i].bound, i));
        TRY(point_at_events(&grouping, &metrics->list.items[i].threshold, i));
    }
    return 0;
}
