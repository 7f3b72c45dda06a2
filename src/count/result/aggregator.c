#include "count/result/aggregator.h"

#include "base/scope.h"
#include "count/multiplex/bounds.h"
#include "count/multiplex/estimate.h"

/* The entries of a part, which is added if it is new; NULL if memory ran out. */
static struct ledger_entry *entries_of(struct ledger *ledger, const struct split *split)
{
    const intptr_t key[] = {split->kind, split->pid, split->tid, split->cpu,
                            (intptr_t)split->cgroup};
    ssize_t part = intern_bytes(&ledger->parts, key, sizeof key);
    size_t width = ledger->events->events.count, first = part * width;
    if (part < 0 || !ARRAY_RESERVE(&ledger->entries, first + width))
        return NULL;
    while (ledger->entries.count < first + width)
        ledger->entries.items[ledger->entries.count++] = (struct ledger_entry){0};
    return &ledger->entries.items[first];
}

static void add_tally(struct ledger_entry *entry, const struct tally *tally)
{
    if (EXCHANGE(entry->is_reported, true))
        tally_add(&entry->now, tally);
    else
        entry->now = *tally;
}

static bool extend_history(struct ledger_entry *entry, struct moment moment)
{
    const struct reading *now = &entry->now.reading;
    if (!entry->is_reported || !reading_waiting_ns(now))
        return true;
    if (!entry->history && !(entry->history = calloc(1, sizeof *entry->history)))
        return false;
    struct reading recent = reading_since(now, &entry->before);
    scatter_add(&entry->history->whole, now, moment);
    scatter_add(&entry->history->recent, &recent, moment);
    return true;
}

int ledger_update(struct ledger *ledger, const tally_list *tallies, bool is_shuffled,
                  tly_error *error)
{
    if (!entries_of(ledger, &SPLIT_OF(SPLIT_NONE)))
        return FAIL_MEMORY(error);
    ARRAY_EACH (entry, &ledger->entries)
        entry->is_reported = false;
    ARRAY_EACH (tally, tallies) {
        add_tally(&ledger->entries.items[tally->event], tally);
        if (tally->split.kind == SPLIT_NONE)
            continue;
        struct ledger_entry *part = entries_of(ledger, &tally->split);
        if (!part)
            return FAIL_MEMORY(error);
        add_tally(&part[tally->event], tally);
    }
    for (size_t i = 0; i < ledger->events->events.count; i++) {
        struct ledger_entry *total = &ledger->entries.items[i];
        if (!total->is_reported)
            add_tally(total,
                      (struct tally[]){tally_of_absent(&ledger->events->events.items[i], i)});
        total->now.split = SPLIT_OF(SPLIT_NONE);
        total->now.has_ended = false;
    }
    struct moment moment = {++ledger->updates, is_shuffled};
    ARRAY_EACH (entry, &ledger->entries)
        if (!extend_history(entry, moment))
            return FAIL_MEMORY(error);
    return 0;
}

static bool add_row(const struct ledger *ledger, const struct ledger_entry *entry,
                    const struct tally *tally, uint64_t time_ns, row_list *rows)
{
    struct row row = estimate_row(ledger->events, tally);
    row.time_ns = time_ns;
    struct evidence evidence = {0};
    if (entry->history)
        scatter_sum_up(time_ns ? &entry->history->recent : &entry->history->whole, &evidence);
    bounds_set_row(&row, &tally->reading, &evidence);
    return ARRAY_PUSH(rows, row);
}

/* The total's entries are stored first and shown last. */
static struct ledger_entry *entry_shown_at(const struct ledger *ledger, size_t place)
{
    return &ledger->entries.items[(place + ledger->events->events.count) % ledger->entries.count];
}

int ledger_totals(const struct ledger *ledger, row_list *rows, tly_error *error)
{
    for (size_t i = 0; i < ledger->entries.count; i++) {
        const struct ledger_entry *entry = entry_shown_at(ledger, i);
        if (entry->is_reported && !add_row(ledger, entry, &entry->now, 0, rows))
            return FAIL_MEMORY(error);
    }
    return 0;
}

static struct tally since_last_interval(const struct ledger_entry *entry)
{
    const struct reading *now = &entry->now.reading, *before = &entry->before;
    struct tally change = entry->now;
    if (now->raw < before->raw)
        tally_add_status(&change, TLY_INCONSISTENT, "the count fell during this interval");
    change.reading = reading_since(now, before);
    return change;
}

int ledger_interval(struct ledger *ledger, uint64_t time_ns, row_list *rows, tly_error *error)
{
    for (size_t i = 0; i < ledger->entries.count; i++) {
        struct ledger_entry *entry = entry_shown_at(ledger, i);
        /* A peak is no sum, so it has no share in an interval. */
        if (!entry->is_reported || (entry->is_closed && entry->now.has_ended) ||
            ledger->events->events.items[entry->now.event].meaning == EVENT_PEAK_MEMORY)
            continue;
        struct tally change = since_last_interval(entry);
        if (!add_row(ledger, entry, &change, time_ns, rows))
            return FAIL_MEMORY(error);
        if (change.status == TLY_COUNTED)
            entry->before = entry->now.reading;
        if (entry->history)
            entry->history->recent = (struct scatter){0};
        entry->is_closed = entry->now.has_ended;
    }
    return 0;
}

void ledger_free(struct ledger *ledger)
{
    ARRAY_EACH (entry, &ledger->entries)
        free(entry->history);
    array_free(&ledger->entries);
    intern_free(&ledger->parts);
}
