#include "cli/top/tables.h"

static int add_rows(profile_table *sums, struct map *positions, const profile_table *more)
{
    ARRAY_EACH (row, more) {
        struct table_row *sum =
            MAP_ITEM(positions, row->subject, sums, (struct table_row){row->subject});
        if (!sum)
            return -ENOMEM;
        weight_add(&sum->self, row->self);
        weight_add(&sum->total, row->total);
    }
    return 0;
}

static int update_event(struct tables_event *figures, const struct profile *profile,
                        const struct profile_event *event)
{
    figures->stats = event->stats;
    figures->recent.sum = event->total;
    weight_add(&figures->overall.sum, event->total);
    for (int subject = 0; subject < TABLES_KEPT; subject++) {
        profile_table *recent = &figures->recent.tables[subject];
        array_free(recent);
        TRY(subject == PYTHON_TABLE ? table_of_python(recent, profile, event)
                                    : table_build(recent, profile, event, subject));
        TRY(add_rows(&figures->overall.tables[subject], &figures->overall_rows[subject], recent));
    }
    return 0;
}

int tables_update(struct top_tables *tables, struct profile *profile, uint64_t interval_ns)
{
    for (size_t i = 0; i < profile->events.count && !profile->events.items[i].is_carrier; i++) {
        struct tables_event *figures = ARRAY_GROW_TO(&tables->events, i);
        TRY(figures ? update_event(figures, profile, &profile->events.items[i]) : -ENOMEM);
    }
    tables->recent_ns = interval_ns;
    tables->overall_ns += interval_ns;
    profile_forget_samples(profile);
    return 0;
}

void tables_free(struct top_tables *tables)
{
    ARRAY_EACH (event, &tables->events) {
        for (int subject = 0; subject < TABLES_KEPT; subject++) {
            array_free(&event->recent.tables[subject]);
            array_free(&event->overall.tables[subject]);
            map_free(&event->overall_rows[subject]);
        }
    }
    array_free(&tables->events);
}
