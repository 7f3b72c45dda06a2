/* A profile as text for people, and as JSON and folded stacks for programs. */
#pragma once

#include "profile/groups.h"
#include "profile/table.h"

#include <stdio.h>

enum report_view {
    VIEW_FUNCTIONS,
    VIEW_TOTALS, /* functions, with what they call */
    VIEW_OBJECTS,
    VIEW_THREADS,
    VIEW_PROCESSES,
    VIEW_LINES,
    VIEW_CALLERS,
    VIEW_CALLEES,
    VIEW_TREE,
    VIEW_INVERTED_TREE,
    VIEW_MEMORY,
    VIEW_BRANCHES
};

struct report {
    FILE *out;
    const struct profile *profile;
    const struct profile *baseline; /* if not NULL, functions are compared with its */
    const char *baseline_name;
    enum report_view view;
    struct group_keys keys; /* if there are any, text has their table in place of the view's */
    const char *function;   /* a pattern, for callers and callees; the page opens on it */
    size_t rows;            /* the most in one table; 0 to fit a screen */
    double least_share;     /* of a tree's branches, from 0 to 1 */
    int width;              /* of the terminal; 0 if names may be of any length */
    bool fits_screen;       /* set by the text itself, once it has chosen `rows` */
    bool shows_samples;     /* tables have a number of samples where they would have a time */
    bool folds_periods;     /* folded stacks count periods, and not samples */
    bool holds_source;      /* the page has the text of the lines */
    bool has_full_names;    /* the page opens with template arguments unfolded */
};

/* Refuses a view for which the profile has nothing, before anything is written. */
int report_check(const struct report *report, tly_error *error);
/* For formats that hold only the first event: refuses a baseline that lacks it. */
int report_check_first_event(const struct report *report, tly_error *error);
/* Fails with -ENOENT, and suggests other names, if no function matches the pattern. */
int report_check_function(const struct profile *profile, const char *name, tly_error *error);

/* These return 0 or -ENOMEM. */
int report_as_text(const struct report *report);
int report_as_json(const struct report *report);
/* Of the first event. With a baseline, each line has its count and then the profile's. */
int report_as_folded(const struct report *report);
