#include "count/multiplex/rate_stats.h"

#include "base/random.h"
#include "base/scope.h"
#include "os/clock.h"

/* Readings that are far apart, or that add up several threads, never show the counter away. Then a
 * window is about as long as the kernel leaves an event on a counter: a tick for each counter. */
#define LONGEST_WINDOW_NS (32 * NS_PER_MS)

enum {
    SLIVER = 16,      /* a reading never falls just at a change of set */
    SHUFFLED_GAPS = 6 /* two time slices in each round leave gaps of at most four times the mean */
};

static double rate_of(const struct reading *window)
{
    return (double)window->raw / (double)window->running_ns;
}

/* The error that the last two windows suggest for a gap. If both last r and their rates differ by
 * d, its square is a stratified sample's variance, d² / 2 × gap × (gap + r). A much shorter
 * window's noise counts for less. */
static double error_in_gap(const struct rate_stats *stats, double gap)
{
    const struct reading *a = &stats->older, *b = &stats->previous;
    double a_ns = (double)a->running_ns, b_ns = (double)b->running_ns, both = a_ns + b_ns;
    return (rate_of(a) - rate_of(b)) / both *
           __builtin_sqrt(2 * a_ns * b_ns * gap * (gap + both / 2));
}

/* The same if the gap is as long as gaps are on average, by what each window counted beyond the
 * mean rate. That allows for time slices whose length depends on what the program does. */
static double error_in_mean_gap(const struct rate_stats *stats)
{
    const struct reading *a = &stats->older, *b = &stats->previous, *all = &stats->last;
    double away = (double)reading_waiting_ns(all) / (double)all->running_ns;
    double difference = (double)a->raw - (double)b->raw -
                        rate_of(all) * ((double)a->running_ns - (double)b->running_ns);
    return difference * __builtin_sqrt(away * (away + 1) / 2);
}

/* Shuffling makes the error that of the mean gap, wherever the time slices happened to fall. */
static bool is_by_chance(const struct rate_stats *stats, double gap, struct read_stamp read_stamp)
{
    const struct reading *all = &stats->last;
    double window = (double)(stats->older.running_ns + stats->previous.running_ns) / 2;
    return read_stamp.is_shuffled && gap * (double)all->running_ns <=
                                         SHUFFLED_GAPS * window * (double)reading_waiting_ns(all);
}

static double error_of(struct rate_stats *stats, double gap, struct read_stamp read_stamp)
{
    double local = error_in_gap(stats, gap), usual = error_in_mean_gap(stats);
    if (!is_by_chance(stats, gap, read_stamp))
        return gap && usual * usual > local * local ? usual : local;
    /* A lasting change of rate misleads shuffled time slices less than noise of that size does.
     * Taking off some of the difference before gives noise its full weight, and such a change three
     * quarters. */
    return (3 * usual - EXCHANGE(stats->difference, usual)) / __builtin_sqrt(13);
}

static void add_gap(struct rate_stats *stats, uint64_t gap_ns, struct read_stamp read_stamp)
{
    const struct reading *a = &stats->older, *b = &stats->previous;
    double gap = (double)gap_ns, error = error_of(stats, gap, read_stamp);
    struct gap_stats *gap_stats = &stats->gap_stats;
    gap_stats->gaps_ns += gap;
    gap_stats->gap_squares += gap * gap;
    gap_stats->unseen +=
        gap * ((double)a->raw + (double)b->raw) / (double)(a->running_ns + b->running_ns);
    gap_stats->variance += error * error;
    gap_stats->fourth_powers += error * error * error * error;
    uint64_t signs = random_next(&read_stamp.number);
    for (int i = 0; i < ERROR_DRAWS; i++)
        gap_stats->draws[i] += signs >> i & 1 ? error : -error;
}

static void end_window(struct rate_stats *stats, struct read_stamp read_stamp)
{
    bool is_second = !stats->older.running_ns;
    stats->older = stats->previous;
    stats->previous = EXCHANGE(stats->window, (struct reading){0});
    if (!stats->older.running_ns)
        return;
    uint64_t gap_ns = reading_waiting_ns(&stats->previous);
    stats->gap_stats.pairs += gap_ns || read_stamp.is_shuffled;
    add_gap(stats, gap_ns, read_stamp);
    read_stamp.number = ~read_stamp.number;
    if (is_second) /* the gap before the first has waited for it */
        add_gap(stats, reading_waiting_ns(&stats->older), read_stamp);
}

void rate_stats_add(struct rate_stats *stats, const struct reading *now,
                    struct read_stamp read_stamp)
{
    struct reading slice = reading_since(now, &stats->last);
    if (!slice.enabled_ns)
        return;
    reading_add(&stats->last, &slice);
    bool is_away = slice.running_ns < slice.enabled_ns / SLIVER;
    bool was_there = !EXCHANGE(stats->is_away, is_away) && stats->window.running_ns;
    if (was_there &&
        (is_away || read_stamp.is_shuffled || stats->window.running_ns >= LONGEST_WINDOW_NS))
        end_window(stats, read_stamp);
    reading_add(&stats->window, &slice);
}

void rate_stats_sum(const struct rate_stats *stats, struct gap_stats *sum)
{
    struct rate_stats ended = *stats;
    if (ended.window.running_ns && !ended.is_away)
        end_window(&ended, (struct read_stamp){0});
    else if (ended.older.running_ns)
        add_gap(&ended, reading_waiting_ns(&ended.window), (struct read_stamp){0});
    const struct gap_stats *own = &ended.gap_stats;
    sum->pairs += own->pairs;
    sum->gaps_ns += own->gaps_ns;
    sum->gap_squares += own->gap_squares;
    sum->unseen += own->unseen;
    sum->variance += own->variance;
    sum->fourth_powers += own->fourth_powers;
    for (int i = 0; i < ERROR_DRAWS; i++)
        sum->draws[i] += own->draws[i];
}
