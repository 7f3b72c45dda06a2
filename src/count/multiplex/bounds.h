/* An estimate's 95% interval. Safe in a signal handler. */
#pragma once

#include "count/multiplex/rate_stats.h"

/* These change only an estimate. The less the evidence explains of the
 * reading's time away, the wider the interval. */
void bounds_set(tly_count *count, const struct reading *reading, const struct gap_stats *gap_stats);
/* Sets the row's draws too. */
void bounds_set_row(struct row *row, const struct reading *reading,
                    const struct gap_stats *gap_stats);
