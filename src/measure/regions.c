#include "measure/regions.h"

#include "exact/meter.h"

static bool list_variables(struct regions *regions, char *const *others)
{
    bool has_room = ARRAY_PUSH(&regions->variables, regions->variable.text);
    while (has_room && others && *others)
        has_room = ARRAY_PUSH(&regions->variables, *others++);
    return has_room && ARRAY_PUSH(&regions->variables, NULL);
}

void regions_open(struct regions *regions, struct target_spec *target,
                  const struct event_list *events, bool is_exact)
{
    if (target->kind == TARGET_COMMAND)
        regions->store = store_create_shared(&regions->variable);
    if (!regions->store)
        return;
    regions->first_entry = store_offer(regions->store, events, is_exact ? exact_count_of : NULL);
    if (list_variables(regions, target->launch.set_variables))
        target->launch.set_variables = regions->variables.items;
}

int regions_add_rows(struct regions *regions, const struct event_list *events,
                     enum split_kind split, row_list *rows, tly_error *error)
{
    if (regions->store)
        TRY(region_rows_read(&regions->found, regions->store, regions->first_entry, events, split,
                             error));
    ARRAY_EACH (row, &regions->found.rows)
        if (!ARRAY_PUSH(rows, *row))
            return FAIL_MEMORY(error);
    return 0;
}

void regions_close(struct regions *regions)
{
    if (regions->store)
        store_close_shared(regions->store);
    array_free(&regions->variables);
    region_rows_free(&regions->found);
}
