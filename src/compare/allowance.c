#include "compare/allowance.h"

#include "base/text.h"

#include <math.h>
#include <string.h>

enum {
    PADDING_VARIABLES = 32,
    PADDING_VALUE_BYTES = 42,
    /* A step is half a page, so that one of any two touches a new page. */
    STEP_VARIABLES = 4,
    STEP_VALUE_BYTES = 1960,
    VARIABLES_FOR_A_CURVE = 8, /* fewer cost as good as the same each */
};

/* What no probe can vary, in the cost of one variable. These bound what programs in C, Rust, Go,
 * Python, Perl and JavaScript, dash and bash were seen to do. */
#define VARIABLES_PER_PATH_BYTE (1.0 / 16)
#define VARIABLES_PER_USER 4.0
/* How far a stand-in's cost may be from its variable's. A model charges the first rounds of a loop
 * more than the later ones. */
#define EXACT_DOUBT (1.0 / 8)
#define SIMULATED_DOUBT 1.0
/* Any shift in start-up code changes which of its misses the model times, and few probes meet that.
 */
#define START_UP_CYCLES 25000
/* For when one probe is all that is known. */
#define FIRST_GUESS_FACTOR 16.0
/* Few steps may show little of the scatter. Eight give twice its range. */
#define SCATTER_FACTOR 128.0

static int add_padding(struct difference *difference, stand_ins *list, size_t number, size_t bytes,
                       tly_error *error)
{
    return stand_ins_add(list, &difference->storage, FORMATTED(STAND_IN_PREFIX "_%03zu", number),
                         bytes, error);
}

/* The sizes in a step differ, so that each reaches other parts of an allocator. */
static int add_steps(struct difference *difference, stand_ins *list, size_t steps, tly_error *error)
{
    for (size_t step = 0; step < steps; step++)
        for (size_t i = 0, left = STEP_VALUE_BYTES; i < STEP_VARIABLES; i++) {
            size_t bytes = i + 1 < STEP_VARIABLES ? (11 + 9 * step) << i : left;
            TRY(add_padding(difference, list, step * STEP_VARIABLES + i, bytes, error));
            left -= bytes;
        }
    return 0;
}

static int add_all(stand_ins *list, const stand_ins *added, tly_error *error)
{
    ARRAY_EACH (variable, added)
        if (!ARRAY_PUSH(list, *variable))
            return FAIL_MEMORY(error);
    return 0;
}

int allowances_list(struct allowances *allowances, enum probe probe, stand_ins *list,
                    tly_error *error)
{
    struct difference *difference = &allowances->difference;
    if (probe == PROBE_PADDING) {
        for (size_t i = 0; i < PADDING_VARIABLES; i++)
            TRY(add_padding(difference, list, i, PADDING_VALUE_BYTES, error));
    } else if (probe >= PROBE_FIRST_STEP) {
        TRY(add_steps(difference, list, probe - PROBE_FIRST_STEP + 1, error));
    } else if (probe != PROBE_HERE_TWICE) {
        TRY(add_all(list, &difference->only[probe == PROBE_HERE ? SIDE_HERE : SIDE_BASELINE],
                    error));
    } else if (difference->variables[SIDE_HERE] >= VARIABLES_FOR_A_CURVE) {
        TRY(add_all(list, &difference->only[SIDE_HERE], error));
        ARRAY_EACH (variable, &difference->only[SIDE_HERE])
            TRY(stand_ins_add_like(list, &difference->storage, *variable, error));
    }
    return ARRAY_PUSH(list, NULL) ? 0 : FAIL_MEMORY(error);
}

/* They follow no line, and meet each place in a cache line that malloc can give. */
uint32_t probe_heap_offset(enum probe probe)
{
    static const uint32_t offsets[PROBE_COUNT] = {
        [PROBE_PADDING] = 96, [PROBE_FIRST_STEP] = 48, 16, 160, 32, 112, 64, 208, 80};
    return offsets[probe];
}

static struct long_text key_of(const char *benchmark, const char *event)
{
    return text_format("%.200s%c%s", event, benchmark ? '\t' : '\0', benchmark ?: "");
}

int allowances_note(struct allowances *allowances, const char *benchmark, const char *event,
                    double share, tly_error *error)
{
    struct long_text key = key_of(benchmark, event);
    ssize_t number = INTERN_ITEM(&allowances->keys, key.text, strlen(key.text), &allowances->probed,
                                 (struct probed){{0}});
    if (number < 0)
        return FAIL_MEMORY(error);
    allowances->probed.items[number].added[allowances->next] = share;
    return 0;
}

/* How far the steps' counts lie from a straight line, beyond what plain runs do. */
static double scatter_of(const double *added, size_t steps, double noise)
{
    double slope = added[steps - 1] / (double)steps, lowest = 0, highest = 0;
    for (size_t i = 1; i < steps; i++) {
        lowest = fmin(lowest, added[i - 1] - slope * (double)i);
        highest = fmax(highest, added[i - 1] - slope * (double)i);
    }
    return SCATTER_FACTOR / (double)(steps * steps) * fmax(highest - lowest - noise, 0);
}

/* In shares of the count. `noise` is the range of the plain runs, within which a probe shows
 * nothing. */
static struct allowance estimate(const struct allowances *allowances, struct probed all,
                                 double noise, bool is_simulated)
{
    double *added = all.added;
    for (enum probe probe = 0; probe < PROBE_FIRST_STEP; probe++)
        added[probe] = fabs(added[probe]) > noise ? added[probe] : 0;
    const struct difference *difference = &allowances->difference;
    double here = (double)difference->variables[SIDE_HERE];
    double gone = (double)difference->variables[SIDE_BASELINE];
    double each = fabs(added[PROBE_PADDING]) / PADDING_VARIABLES;
    double unprobed = VARIABLES_PER_PATH_BYTE * (double)difference->path_bytes +
                      VARIABLES_PER_USER * difference->has_other_user;
    double longer = fabs((double)difference->value_bytes) / PADDING_VALUE_BYTES;
    double most = FIRST_GUESS_FACTOR * each * (PADDING_VARIABLES + here + gone + longer + unprobed);
    if (allowances->next < PROBES_TO_ESTIMATE)
        return (struct allowance){0, most};
    /* A shell compares each variable with many others, so stand-ins cost more than their originals.
     */
    double excess = here < VARIABLES_FOR_A_CURVE
                        ? 0
                        : (added[PROBE_HERE_TWICE] - 2 * added[PROBE_HERE]) * (1 - gone / here);
    double probed = fabs(added[PROBE_HERE]) + fabs(added[PROBE_BASELINE]);
    /* A probe may happen to move a garbage collection. So a saving that the baseline's variables
     * can't explain is scatter, or else it would fail a count that has hardly moved. */
    double measured = added[PROBE_HERE] - added[PROBE_BASELINE] - (is_simulated ? 0 : excess);
    double cost = fmax(measured, -fmin(most, fabs(added[PROBE_BASELINE])));
    return (struct allowance){
        cost, cost - measured + (is_simulated ? SIMULATED_DOUBT : EXACT_DOUBT) * probed +
                  (fabs(excess) + noise) / 2 + each * unprobed +
                  scatter_of(added + PROBE_FIRST_STEP, allowances->next - PROBE_FIRST_STEP, noise)};
}

struct allowance allowances_of(const struct allowances *allowances, const char *benchmark,
                               const struct series *series)
{
    if (!allowances->next)
        return (struct allowance){0};
    struct long_text key = key_of(benchmark, series->event);
    ssize_t number = intern_find(&allowances->keys, key.text, strlen(key.text));
    if (number < 0)
        return (struct allowance){0};
    struct summary runs = series_summary(series);
    struct allowance shares =
        estimate(allowances, allowances->probed.items[number], (runs.max - runs.min) / runs.median,
                 series->source == TLY_SOURCE_SIMULATED);
    bool has_start_up =
        (!benchmark || !strcmp(benchmark, OUTSIDE_BENCHMARKS)) && strstr(series->event, "cycles");
    return (struct allowance){shares.cost * runs.median,
                              shares.doubt * runs.median + START_UP_CYCLES * has_start_up};
}

void allowances_free(struct allowances *allowances)
{
    difference_free(&allowances->difference);
    intern_free(&allowances->keys);
    array_free(&allowances->probed);
    function_counts_free(&allowances->profile);
}
