#include "count/result/aggregator.h"

#include "base/scope.h"
#include "count/multiplex/bounds.h"
#include "count/multiplex/estimate.h"

/* The entries of a part, which is added if it is new; NULL if memory ran out. */
static struct aggregate *entries_of(struct aggregator *self, const struct split *split)
{
    const intptr_t key[] = {split->kind, split->pid, split->tid, split->cpu,
                            (intptr_t)split->cgroup};
    ssize_t part = intern_bytes(&self->parts, key, sizeof key);
    size_t width = self->events->events.count, first = part * width;
    if (part < 0 || !ARRAY_RESERVE(&self->entries, first + width))
        return NULL;
    while (self->entries.count < first + width)
        self->entries.items[self->entries.count++] = (struct aggregate){0};
    return &self->entries.items[first];
}

static void add_subtotal(struct aggregate *entry, const struct subtotal *subtotal)
{
    if (EXCHANGE(entry->is_reported, true))
        subtotal_add(&entry->now, subtotal);
    else
        entry->now = *subtotal;
}

static bool extend_history(struct aggregate *entry, struct read_stamp read_stamp)
{
    const struct reading *now = &entry->now.reading;
    if (!entry->is_reported || !reading_waiting_ns(now))
        return true;
    if (!entry->history && !(entry->history = calloc(1, sizeof *entry->history)))
        return false;
    struct reading recent = reading_since(now, &entry->before);
    rate_stats_add(&entry->history->whole, now, read_stamp);
    rate_stats_add(&entry->history->recent, &recent, read_stamp);
    return true;
}

int aggregator_update(struct aggregator *self, const subtotal_list *subtotals, bool is_shuffled,
                      tly_error *error)
{
    if (!entries_of(self, &SPLIT_OF(SPLIT_NONE)))
        return FAIL_MEMORY(error);
    ARRAY_EACH (entry, &self->entries)
        entry->is_reported = false;
    ARRAY_EACH (subtotal, subtotals) {
        add_subtotal(&self->entries.items[subtotal->event], subtotal);
        if (subtotal->split.kind == SPLIT_NONE)
            continue;
        struct aggregate *part = entries_of(self, &subtotal->split);
        if (!part)
            return FAIL_MEMORY(error);
        add_subtotal(&part[subtotal->event], subtotal);
    }
    for (size_t i = 0; i < self->events->events.count; i++) {
        struct aggregate *total = &self->entries.items[i];
        if (!total->is_reported)
            add_subtotal(
                total, (struct subtotal[]){subtotal_of_absent(&self->events->events.items[i], i)});
        total->now.split = SPLIT_OF(SPLIT_NONE);
        total->now.has_ended = false;
    }
    struct read_stamp read_stamp = {++self->updates, is_shuffled};
    ARRAY_EACH (entry, &self->entries)
        if (!extend_history(entry, read_stamp))
            return FAIL_MEMORY(error);
    return 0;
}

static bool add_row(const struct aggregator *self, const struct aggregate *entry,
                    const struct subtotal *subtotal, uint64_t time_ns, row_list *rows)
{
    struct row row = estimate_row(self->events, subtotal);
    row.time_ns = time_ns;
    struct gap_stats gap_stats = {0};
    if (entry->history)
        rate_stats_sum(time_ns ? &entry->history->recent : &entry->history->whole, &gap_stats);
    bounds_set_row(&row, &subtotal->reading, &gap_stats);
    return ARRAY_PUSH(rows, row);
}

/* The total's entries are stored first and shown last. */
static struct aggregate *entry_shown_at(const struct aggregator *self, size_t place)
{
    return &self->entries.items[(place + self->events->events.count) % self->entries.count];
}

int aggregator_totals(const struct aggregator *self, row_list *rows, tly_error *error)
{
    for (size_t i = 0; i < self->entries.count; i++) {
        const struct aggregate *entry = entry_shown_at(self, i);
        if (entry->is_reported && !add_row(self, entry, &entry->now, 0, rows))
            return FAIL_MEMORY(error);
    }
    return 0;
}

static struct subtotal since_last_interval(const struct aggregate *entry)
{
    const struct reading *now = &entry->now.reading, *before = &entry->before;
    struct subtotal change = entry->now;
    if (now->raw < before->raw)
        subtotal_add_status(&change, TLY_INCONSISTENT, "the count fell during this interval");
    change.reading = reading_since(now, before);
    return change;
}

int aggregator_interval(struct aggregator *self, uint64_t time_ns, row_list *rows, tly_error *error)
{
    for (size_t i = 0; i < self->entries.count; i++) {
        struct aggregate *entry = entry_shown_at(self, i);
        /* A peak can't be divided into intervals. */
        if (!entry->is_reported || (entry->is_closed && entry->now.has_ended) ||
            self->events->events.items[entry->now.event].meaning == EVENT_PEAK_MEMORY)
            continue;
        struct subtotal change = since_last_interval(entry);
        if (!add_row(self, entry, &change, time_ns, rows))
            return FAIL_MEMORY(error);
        if (change.status == TLY_COUNTED)
            entry->before = entry->now.reading;
        if (entry->history)
            entry->history->recent = (struct rate_stats){0};
        entry->is_closed = entry->now.has_ended;
    }
    return 0;
}

void aggregator_free(struct aggregator *self)
{
    ARRAY_EACH (entry, &self->entries)
        free(entry->history);
    array_free(&self->entries);
    intern_free(&self->parts);
}
