/* From a store, which may hold anything, to rows. */
#pragma once

#include "count/region/store.h"

/* A zeroed one is empty. */
struct region_rows {
    row_list rows;
    struct intern strings;
};

/* Gives each region's rows, in the order first seen. Under a split by thread or process, its parts'
 * rows come before its own. Calls that are in no row are told of in the region "(missing)". `first`
 * is the place of the first entry. */
int region_rows_read(struct region_rows *rows, struct store *store, uint32_t first,
                     const struct event_list *events, enum split_kind split, tly_error *error);
void region_rows_free(struct region_rows *rows);
