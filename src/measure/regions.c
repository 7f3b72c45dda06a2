#include "measure/regions.h"

#include "base/scope.h"
#include "os/proc/memory.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static int is_our_library(const struct memory_mapping *mapping, void *unused)
{
    (void)unused;
    return strstr(mapping->path, "/libtallyho.so") != NULL;
}

static bool attaches_to_library(const struct target_spec *target)
{
    ARRAY_EACH (id, &target->ids)
        if (memory_list_mappings(*id, is_our_library, NULL) > 0)
            return true;
    return false;
}

void regions_open(struct regions *regions, struct measure_request *request, bool is_exact)
{
    regions->may_miss_some = request->wants_regions && attaches_to_library(&request->target);
    if (request->wants_regions && request->target.argv)
        store_share(&regions->shared);
    if (!regions->shared.address)
        return;
    if (regions->shared.store.header)
        regions->first_entry = store_offer(&regions->shared.store, request->events, is_exact,
                                           request->exact.simulates);
    if (request->exact.is_explicit) /* the engine sets the variable, and gives the address */
        return;
    /* Always as long, for the environment's size moves the stack. */
    snprintf(regions->variable, sizeof regions->variable, REGIONS_VARIABLE "=%019" PRId64,
             regions->shared.address);
    regions->variables[0] = regions->variable;
    request->target.launch.set_variables = regions->variables;
}

/* How the triggers and ptrace affect a region's count, or NULL if they don't. */
static const char *caveat_of(const struct regions *regions, const struct measure_request *request,
                             const struct row *row)
{
    const struct trigger_options *triggers = &request->triggers;
    if (row->meaning == EVENT_CONTEXT_SWITCHES && regions->was_followed)
        return "includes a switch for each signal, new thread and trigger, where following stops "
               "the target";
    return trigger_options_any(triggers)
               ? "covers all the region's calls, not just what the triggers chose"
               : NULL;
}

static bool is_unknown_to_library(const struct measure_request *request, const struct row *row)
{
    return !strcmp(row->count.reason ?: "", REASON_NO_ENGINE_COUNT) &&
           event_engine_counts(&request->events->events.items[row->event],
                               request->exact.simulates);
}

int regions_take_rows(struct regions *regions, const struct measure_request *request,
                      row_list *rows, tly_error *error)
{
    struct store *none = &(struct store){&(struct store_header){0}};
    struct store *store = regions->shared.store.header ? &regions->shared.store : none;
    if (store_was_out_of_reach(&regions->shared))
        store_note_trouble(store, TROUBLE_OUT_OF_REACH);
    if (regions->may_miss_some)
        store_note_trouble(store, TROUBLE_ATTACHED);
    TRY(region_rows_read(&regions->found, store, regions->first_entry, request->events,
                         request->split, error));
    ARRAY_EACH (row, &regions->found.rows)
        if (is_unknown_to_library(request, row))
            row->count.reason = "the program's libtallyho is too old to count it; link a newer one";
        else if (status_has_value(row->count.status))
            row->count.reason = reason_join(&regions->found.strings,
                                            caveat_of(regions, request, row), row->count.reason);
    *rows = EXCHANGE(regions->found.rows, *rows);
    return 0;
}

void regions_close(struct regions *regions)
{
    store_unshare(&regions->shared);
    region_rows_free(&regions->found);
}
