/* A result as it is shown and saved: a count, and which part of the run it is about. */
#pragma once

#include "event/event.h"

#include <tallyho.h>

#define COUNTS_FORMAT "tallyho-counts"
#define COUNTS_FORMAT_VERSION 1

/* In the reason of a count that lacks the kernel's share. Saved counts have no other sign
 * of that. */
#define USER_ONLY_REASON "user mode only"

/* In the reason of a count that is known to miss some of the command's work. */
#define PARTIAL_REASON "partial: "

enum split_kind {
    SPLIT_NONE = TLY_SPLIT_NONE, /* the total */
    SPLIT_THREAD = TLY_SPLIT_THREAD,
    SPLIT_PROCESS = TLY_SPLIT_PROCESS,
    SPLIT_CPU = TLY_SPLIT_CPU,
    SPLIT_CGROUP,
    SPLIT_REGION,
};

/* A part of the target. Fields that don't apply are -1 or NULL. */
struct split {
    enum split_kind kind;
    int pid, tid, cpu;
    const char *command; /* a thread's or process's name */
    const char *cgroup, *region;
};

#define SPLIT_OF(split_kind) ((struct split){.kind = (split_kind), .pid = -1, .tid = -1, .cpu = -1})

/* Over a region's calls, repeats or ranks, in the row's unit. Absent if n is 0. */
struct spread {
    uint64_t n;
    double min, max, stddev;
    bool is_of_mean; /* the row's value is the mean of the n, and not their sum */
    bool is_over_ranks;
    int busiest_rank; /* that has the maximum, or -1 */
    double mean;      /* over repeats or ranks */
};

/* The calls of a region that was only estimated have a number, but their other figures are NaN. */
static inline bool spread_has_range(const struct spread *spread)
{
    return spread->n && !__builtin_isnan(spread->min);
}

enum {
    MODE_USER = 1,
    MODE_KERNEL = 2
};

enum {
    ERROR_DRAWS = 16
};

struct row {
    tly_count count; /* for a metric, `event` is its name */
    enum event_meaning meaning;
    size_t event; /* its index in the event list, unless it is a metric */
    bool is_metric;
    const char *model;  /* the label of the one that simulated it, or NULL */
    const char *remark; /* what a metric's value suggests, or NULL; it outlives the run */
    /* A metric or a mean is not an integer, so these replace its value, low and high. */
    bool is_real;
    double real, real_low, real_high;
    /* Random samples of the relative error of an estimate. Their root mean square is the half-width
     * of its interval, and those of events that were scheduled together are correlated. All are 0
     * if the error is unknown. */
    float draws[ERROR_DRAWS];
    unsigned left_out;   /* the modes that it does not cover: MODE_USER, MODE_KERNEL */
    bool is_user_only;   /* the kernel's share was asked for, but could not be counted */
    uint64_t running_ns; /* for how long it was seen */
    uint64_t time_ns;    /* an interval's end, from the start; 0 on other rows */
    double calls;        /* of a region, where the spread is over repeats or ranks; see row_calls */
    struct split split;
    struct spread spread;
};

typedef ARRAY(struct row) row_list;

/* The exact engine's counts, simulated or not, are the same in every run of the same work. */
static inline bool source_is_engine(tly_source source)
{
    return source == TLY_SOURCE_EXACT || source == TLY_SOURCE_SIMULATED;
}

static inline bool status_has_value(tly_status status)
{
    return status == TLY_COUNTED || status == TLY_ESTIMATED;
}

/* In the row's unit. Only for a row whose status has a value. */
static inline double row_value(const struct row *row)
{
    return row->is_real ? row->real : (double)row->count.value * row->count.scale;
}

/* Likewise, the ends of an estimate's interval, or else the value. */
double row_low(const struct row *row);
double row_high(const struct row *row);

/* The part of its reason that says what work it misses, or NULL. */
const char *row_missed_work(const struct row *row);

/* The status of a figure that is computed from two others. */
tly_status status_worse(tly_status a, tly_status b);

/* "first; second", or the one that is not NULL. If memory runs out, it gives `second`. */
const char *reason_join(struct intern *strings, const char *first, const char *second);

/* Copies the row's strings, so that it can outlive its meter. False if memory ran out. */
bool row_keep_strings(struct row *row, struct intern *strings);
/* Numbers a row by its event and part, but not its thread, once its strings have been kept. An
 * event that is named twice has two rows, which `repeat` tells apart. Gives -ENOMEM if memory ran
 * out. */
ssize_t row_number(struct intern *keys, const struct row *row, intptr_t repeat);

/* Likewise, but it gives -ENOENT for a row that has no number yet. */
ssize_t row_find(const struct intern *keys, const struct row *row, intptr_t repeat);

/* How often a region was entered: their mean over repeats, and their sum over ranks. 0 if that is
 * not known, or the row is a metric or no region's. */
double row_calls(const struct row *row);
/* The maximum over the mean, of a row over ranks; 0 if there is none. */
double row_imbalance(const struct row *row);

/* How many of the rows from `first` on are about the same part of the target. */
size_t rows_of_part(const row_list *rows, size_t first);
