#include "cli/top/tables.h"

static int add_rows(profile_table *sums, struct map *places, const profile_table *more)
{
    ARRAY_EACH (row, more) {
        uint64_t *place = map_slot(places, row->subject);
        if (!place)
            return -ENOMEM;
        if (!*place) {
            if (!ARRAY_PUSH(sums, (struct table_row){.subject = row->subject}))
                return -ENOMEM;
            *place = sums->count;
        }
        weight_add(&sums->items[*place - 1].self, row->self);
        weight_add(&sums->items[*place - 1].total, row->total);
    }
    return 0;
}

static int update_event(struct board_event *figures, const struct profile *profile,
                        const struct profile_event *event)
{
    figures->books = event->books;
    figures->recent.sum = event->total;
    weight_add(&figures->overall.sum, event->total);
    for (int subject = 0; subject < BOARD_SUBJECTS; subject++) {
        profile_table *recent = &figures->recent.tables[subject];
        array_free(recent);
        TRY(table_build(recent, profile, event, subject));
        TRY(add_rows(&figures->overall.tables[subject], &figures->overall_rows[subject], recent));
    }
    return 0;
}

int board_update(struct board *board, struct profile *profile, uint64_t interval_ns)
{
    for (size_t i = 0; i < profile->events.count && !profile->events.items[i].is_carrier; i++) {
        if (i == board->events.count && !ARRAY_PUSH(&board->events, (struct board_event){0}))
            return -ENOMEM;
        TRY(update_event(&board->events.items[i], profile, &profile->events.items[i]));
    }
    board->recent_ns = interval_ns;
    board->overall_ns += interval_ns;
    profile_forget_samples(profile);
    return 0;
}

void board_free(struct board *board)
{
    ARRAY_EACH (event, &board->events) {
        for (int subject = 0; subject < BOARD_SUBJECTS; subject++) {
            array_free(&event->recent.tables[subject]);
            array_free(&event->overall.tables[subject]);
            map_free(&event->overall_rows[subject]);
        }
    }
    array_free(&board->events);
}
