/* A profile as one page that needs nothing else: a flame graph, a timeline, a table and each
 * function's lines. The page itself is in render/page. */
#pragma once

#include "profile/load.h"
#include "render/report/report.h"

/* Asks for what the page needs of a recording. */
void html_prepare(struct profile_options *options);

/* With a baseline, the page opens on the difference from it. */
int render_html(const struct report *report, tly_error *error);
