/* A profile as one page that needs nothing else: a flame graph, a timeline and a table. The page
 * itself is in render/page. */
#pragma once

#include "profile/profile.h"

#include <stdio.h>

enum {
    HTML_TIMELINE_LIMIT = 250000 /* for profile_options: more would only slow the page down */
};

/* With a `baseline`, which may be NULL, the page opens on the difference from it. */
int render_html(FILE *out, const struct profile *profile, const struct profile *baseline,
                tly_error *error);
