/* A flame graph as a picture with no script, for a README or a ticket. */
#pragma once

#include "render/report/report.h"

/* Of the first event. With a baseline, the frames are coloured by their change. */
int render_svg(const struct report *report, tly_error *error);
