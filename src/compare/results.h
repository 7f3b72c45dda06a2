/* Judges a command, and each of its benchmarks, against the first command or the baseline. */
#pragma once

#include "compare/causes.h"
#include "compare/verdict.h"

#define REP_EVENT "rep-bytes"

enum {
    LAYOUT_COUNT = 2000 /* by less than this, a benchmark may change because something has moved */
};

enum result_side {
    BEFORE,
    AFTER
};

/* Of a whole command, or of one benchmark. */
struct result {
    const char *benchmark; /* its name, or NULL for the whole command */
    /* One for each event that is shown, and first those that decide. For what is new or has been
     * removed, `a` and `b` are the same series. */
    ARRAY(struct judgement) judgements;
    double limit;               /* as a share; infinite if there is none */
    struct changes changes;     /* in the event of result_profiled */
    struct changes rep_changes; /* in REP_EVENT, if that fails */
    struct causes causes;
    bool defers; /* it is a whole command, and its benchmarks are what matters most */

    /* The rest is for a benchmark. Either side may be NULL. */
    const struct benchmark *sides[2];
    series_list series[2]; /* of the runs that had it */
    double calls[2];       /* their medians */
    size_t shared_depth;   /* how many callers all of its work has in common */
    bool is_per_call;      /* the values are those of one call, or of one iteration */
    const char *moved;     /* the event in which it is the same only by LAYOUT_COUNT, or NULL */
    bool follows_clock;    /* its own work does, so that a change in its count says nothing */
};

/* The whole command comes first. */
typedef ARRAY(struct result) result_list;

/* Replaces the results. The first `deciding_events` of `later` decide, and `risk` is as for judge.
 * With no `first`, everything is new. */
int results_judge(result_list *results, const struct candidate *first,
                  const struct candidate *later, const struct verdict_rules *rules,
                  size_t deciding_events, double risk, tly_error *error);
void results_free(result_list *results);

/* Whether it was measured on both sides. */
bool result_is_compared(const struct result *result);
/* That of the event by which functions are listed, or NULL. */
const struct judgement *result_profiled(const struct result *result);
bool series_is_rep(const struct series *series);
bool result_fails(const struct result *result);
/* Whether it fails, or the verdict of a deciding event is not "same". */
bool result_has_changed(const struct result *result);
/* What that side's counts are divided by, in a run with so many calls. */
double result_units(const struct result *result, int side, double calls);
