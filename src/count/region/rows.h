/* Converts a store to rows. The measured program may have overwritten any of it. */
#pragma once

#include "count/region/store.h"

/* A zeroed one is empty. */
struct region_rows {
    row_list rows;
    struct intern strings;
};

/* Gives each region's rows, in the order first seen. With a split by thread or process, the rows of
 * its parts come first. Calls that could not be recorded are reported under the region name
 * "(missing)". `first` is the offset of the first entry. */
int region_rows_read(struct region_rows *rows, struct store *store, uint32_t first,
                     const struct event_list *events, enum split_kind split, tly_error *error);
void region_rows_free(struct region_rows *rows);
