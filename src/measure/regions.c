#include "measure/regions.h"

#include "base/scope.h"
#include "exact/meter.h"

#include <inttypes.h>
#include <stdio.h>

void regions_open(struct regions *regions, struct measure_request *request, bool is_exact)
{
    if (request->wants_regions && request->target.kind == TARGET_COMMAND)
        store_share(&regions->shared);
    if (!regions->shared.address)
        return;
    if (regions->shared.store)
        regions->first_entry =
            store_offer(regions->shared.store, request->events, is_exact ? exact_count_of : NULL);
    if (request->exact.is_explicit) /* the engine sets the variable, and gives the address */
        return;
    /* Always as long, for the environment's size moves the stack. */
    snprintf(regions->variable, sizeof regions->variable, REGIONS_VARIABLE "=%019" PRId64,
             regions->shared.address);
    regions->variables[0] = regions->variable;
    request->target.launch.set_variables = regions->variables;
}

int regions_take_rows(struct regions *regions, const struct event_list *events,
                      enum split_kind split, row_list *rows, tly_error *error)
{
    struct store *store = regions->shared.store ?: &(struct store){0};
    if (store_was_out_of_reach(&regions->shared))
        store_note_trouble(store, TROUBLE_OUT_OF_REACH);
    TRY(region_rows_read(&regions->found, store, regions->first_entry, events, split, error));
    *rows = EXCHANGE(regions->found.rows, *rows);
    return 0;
}

void regions_close(struct regions *regions)
{
    store_unshare(&regions->shared);
    region_rows_free(&regions->found);
}
