/* An estimate's 95% interval. Safe in a signal handler. */
#pragma once

#include "count/multiplex/rate_stats.h"

/* These leave a count alone unless it is an estimate. The interval is wider the less `gap_stats`
 * says about the time for which the event had no counter. */
void bounds_set(tly_count *count, const struct reading *reading, const struct gap_stats *gap_stats);
/* Also sets the row's `draws`. */
void bounds_set_row(struct row *row, const struct reading *reading,
                    const struct gap_stats *gap_stats);
