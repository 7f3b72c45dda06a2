#include "profile/timeline.h"

#include "base/random.h"
#include "base/scope.h"

static int append(struct timeline *timeline, struct profile_event *event,
                  struct profile_point point)
{
    uint64_t *latest = map_upsert(&timeline->latest, event->entries.items[point.entry].thread);
    if (!latest)
        return -ENOMEM;
    struct profile_point *last = *latest ? &event->timeline.items[*latest - 1] : NULL;
    if (!last || (last->time ^ point.time) >> timeline->span_bits) {
        *latest = event->timeline.count + 1;
        return ARRAY_PUSH(&event->timeline, point) ? 0 : -ENOMEM;
    }
    /* Choosing in proportion to weight leaves every stack's expected share as it was. */
    weight_add(&last->weight, point.weight);
    if (random_below(&timeline->random, last->weight.period) < point.weight.period)
        last->entry = point.entry;
    return 0;
}

static int widen_spans(struct timeline *timeline, struct profile_event *event)
{
    timeline->span_bits++;
    map_free(&timeline->latest);
    size_t count = EXCHANGE(event->timeline.count, 0);
    for (size_t i = 0; i < count; i++)
        TRY(append(timeline, event, event->timeline.items[i]));
    return 0;
}

int timeline_add(struct timeline *timeline, struct profile_event *event, struct profile_point point,
                 size_t limit)
{
    TRY(append(timeline, event, point));
    limit = MAX(limit, timeline->least_limit);
    if (event->timeline.count <= limit)
        return 0;
    /* Shorter spans than the mean gap between points would merge few. */
    while (timeline->span_bits < 62 && point.time / limit >> timeline->span_bits > 1)
        timeline->span_bits++;
    while (timeline->span_bits < 63 && event->timeline.count > limit - limit / 4)
        TRY(widen_spans(timeline, event));
    if (event->timeline.count > limit - limit / 4)
        timeline->least_limit = 2 * event->timeline.count;
    return 0;
}

void timeline_free(struct timeline *timeline)
{
    map_free(&timeline->latest);
}
