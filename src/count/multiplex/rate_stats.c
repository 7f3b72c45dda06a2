#include "count/multiplex/rate_stats.h"

#include "base/random.h"
#include "base/scope.h"
#include "os/clock.h"

/* Readings that are far apart, or that add up several threads, never show the counter away. Then a
 * spell is about as long as the kernel leaves an event on a counter: a tick for each counter. */
#define LONGEST_SPELL_NS (32 * NS_PER_MS)

enum {
    SLIVER = 16,      /* a reading never falls just at a change of turn */
    SHUFFLED_GAPS = 6 /* two turns in each round leave gaps of at most four times the mean */
};

static double rate_of(const struct reading *spell)
{
    return (double)spell->raw / (double)spell->running_ns;
}

/* The error that the last two spells suggest for a gap. If both last r and their rates differ by d,
 * its square is a stratified sample's variance, d² / 2 × gap × (gap + r). A much shorter spell's
 * noise counts for less. */
static double error_in_gap(const struct scatter *scatter, double gap)
{
    const struct reading *a = &scatter->older, *b = &scatter->previous;
    double a_ns = (double)a->running_ns, b_ns = (double)b->running_ns, both = a_ns + b_ns;
    return (rate_of(a) - rate_of(b)) / both *
           __builtin_sqrt(2 * a_ns * b_ns * gap * (gap + both / 2));
}

/* The same if the gap is as long as gaps are on average, by what each spell counted beyond the mean
 * rate. That allows for turns whose length depends on what the program does. */
static double error_in_mean_gap(const struct scatter *scatter)
{
    const struct reading *a = &scatter->older, *b = &scatter->previous, *all = &scatter->last;
    double away = (double)reading_waiting_ns(all) / (double)all->running_ns;
    double difference = (double)a->raw - (double)b->raw -
                        rate_of(all) * ((double)a->running_ns - (double)b->running_ns);
    return difference * __builtin_sqrt(away * (away + 1) / 2);
}

/* Shuffling makes the error that of the mean gap, wherever the turns happened to fall. */
static bool is_by_chance(const struct scatter *scatter, double gap, struct moment moment)
{
    const struct reading *all = &scatter->last;
    double spell = (double)(scatter->older.running_ns + scatter->previous.running_ns) / 2;
    return moment.is_shuffled &&
           gap * (double)all->running_ns <= SHUFFLED_GAPS * spell * (double)reading_waiting_ns(all);
}

static double error_of(struct scatter *scatter, double gap, struct moment moment)
{
    double local = error_in_gap(scatter, gap), usual = error_in_mean_gap(scatter);
    if (!is_by_chance(scatter, gap, moment))
        return gap && usual * usual > local * local ? usual : local;
    /* A lasting change of rate misleads shuffled turns less than noise of that size does. Taking
     * off some of the difference before gives noise its full weight, and such a change three
     * quarters. */
    return (3 * usual - EXCHANGE(scatter->difference, usual)) / __builtin_sqrt(13);
}

static void add_gap(struct scatter *scatter, uint64_t gap_ns, struct moment moment)
{
    const struct reading *a = &scatter->older, *b = &scatter->previous;
    double gap = (double)gap_ns, error = error_of(scatter, gap, moment);
    struct evidence *evidence = &scatter->evidence;
    evidence->gaps_ns += gap;
    evidence->gap_squares += gap * gap;
    evidence->unseen +=
        gap * ((double)a->raw + (double)b->raw) / (double)(a->running_ns + b->running_ns);
    evidence->variance += error * error;
    evidence->fourth_powers += error * error * error * error;
    uint64_t signs = random_next(&moment.number);
    for (int i = 0; i < ERROR_DRAWS; i++)
        evidence->draws[i] += signs >> i & 1 ? error : -error;
}

static void end_spell(struct scatter *scatter, struct moment moment)
{
    bool is_second = !scatter->older.running_ns;
    scatter->older = scatter->previous;
    scatter->previous = EXCHANGE(scatter->spell, (struct reading){0});
    if (!scatter->older.running_ns)
        return;
    uint64_t gap_ns = reading_waiting_ns(&scatter->previous);
    scatter->evidence.pairs += gap_ns || moment.is_shuffled;
    add_gap(scatter, gap_ns, moment);
    moment.number = ~moment.number;
    if (is_second) /* the gap before the first has waited for it */
        add_gap(scatter, reading_waiting_ns(&scatter->older), moment);
}

void scatter_add(struct scatter *scatter, const struct reading *now, struct moment moment)
{
    struct reading slice = reading_since(now, &scatter->last);
    if (!slice.enabled_ns)
        return;
    reading_add(&scatter->last, &slice);
    bool is_away = slice.running_ns < slice.enabled_ns / SLIVER;
    bool was_there = !EXCHANGE(scatter->is_away, is_away) && scatter->spell.running_ns;
    if (was_there &&
        (is_away || moment.is_shuffled || scatter->spell.running_ns >= LONGEST_SPELL_NS))
        end_spell(scatter, moment);
    reading_add(&scatter->spell, &slice);
}

void scatter_sum_up(const struct scatter *scatter, struct evidence *sum)
{
    struct scatter ended = *scatter;
    if (ended.spell.running_ns && !ended.is_away)
        end_spell(&ended, (struct moment){0});
    else if (ended.older.running_ns)
        add_gap(&ended, reading_waiting_ns(&ended.spell), (struct moment){0});
    const struct evidence *own = &ended.evidence;
    sum->pairs += own->pairs;
    sum->gaps_ns += own->gaps_ns;
    sum->gap_squares += own->gap_squares;
    sum->unseen += own->unseen;
    sum->variance += own->variance;
    sum->fourth_powers += own->fourth_powers;
    for (int i = 0; i < ERROR_DRAWS; i++)
        sum->draws[i] += own->draws[i];
}
