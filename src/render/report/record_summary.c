#include "render/report/record_summary.h"

#include "base/text.h"
#include "os/clock.h"

#include <math.h>

/* Rounded down, so that 100% means all. */
static double percent(uint64_t part, uint64_t whole)
{
    return floor(1000.0 * (double)part / (double)whole) / 10;
}

static void write_exact(FILE *out, const struct record_stats *stats)
{
    for (size_t i = 0; i + 1 < stats->totals.event_count; i++)
        if (stats->exact_period)
            text_print(out, "  %s: %s samples kept, %s one in %s\n", stats->layouts[i].name,
                       text_grouped(stats->events[i].kept).text, stats->model ? "about" : "exactly",
                       text_grouped(stats->exact_period).text);
        else
            text_print(out, "  %s: %s, %s\n", stats->layouts[i].name,
                       text_grouped(stats->exact_totals[i]).text,
                       stats->layouts[i].attr.config >= PERFDATA_LEAST_SIMULATED
                           ? "simulated"
                           : "recorded exactly");
}

static void write_event(FILE *out, const struct recorded_event *event,
                        const struct perfdata_event_stats *stats, bool is_minimum)
{
    if (!event->attr.sample_period)
        text_print(out, "  %s: read with each sample\n", event->name);
    else
        text_print(out, "  %s: %s samples kept, %s%s lost, throttled %s times\n", event->name,
                   text_grouped(stats->kept).text, is_minimum ? "at least " : "",
                   text_grouped(stats->lost).text, text_grouped(stats->throttles).text);
}

static void write_totals(FILE *out, const struct perfdata_stats *totals)
{
    uint64_t stacks = totals->whole_stacks + totals->cut_stacks;
    if (totals->whole_stacks)
        fprintf(out, "  stacks: %.1f%% whole, %s cut\n", percent(totals->whole_stacks, stacks),
                text_grouped(totals->cut_stacks).text);
    else if (stacks)
        fprintf(out, "  stacks: %s cut, and none known to be whole\n", text_grouped(stacks).text);
    fprintf(out, "  wake-ups: %s", text_grouped(totals->wakeups).text);
    if (totals->stops)
        fprintf(out, "; threads waited %s times", text_grouped(totals->stops).text);
    fputc('\n', out);
    if (totals->cpu_ns)
        fprintf(out, "  CPU time not seen: %.3f s of %.3f s (%.1f%%)\n",
                (double)totals->unseen_ns / NS_PER_SECOND, (double)totals->cpu_ns / NS_PER_SECOND,
                percent(totals->unseen_ns, totals->cpu_ns));
    if (totals->lost_records)
        fprintf(out, "  %s records of mappings, threads or switches were lost\n",
                text_grouped(totals->lost_records).text);
    if (totals->corruptions)
        fprintf(out, "  %s damaged batches were dropped\n", text_grouped(totals->corruptions).text);
}

void record_summary_write(FILE *out, const struct record_stats *stats, const char *path,
                          uint64_t size)
{
    const struct perfdata_stats *totals = &stats->totals;
    text_print(out, "tallyho: wrote %s bytes to %s\n", text_grouped(size).text, path);
    uint64_t lost = 0;
    for (size_t i = 0; !stats->exact_totals && i + 1 < totals->event_count; i++) {
        write_event(out, &stats->layouts[i], &stats->events[i],
                    totals->flags & PERFDATA_STATS_LOSS_IS_MINIMUM);
        lost += stats->events[i].lost;
    }
    if (stats->exact_totals)
        write_exact(out, stats);
    else
        write_totals(out, totals);
    const uint64_t *ns = stats->ns_by_state;
    if (totals->start_ns)
        fprintf(out, "  threads were blocked for %.3f s, and waited %.3f s for a CPU\n",
                (double)ns[THREAD_BLOCKED] / NS_PER_SECOND,
                (double)ns[THREAD_RUNNABLE] / NS_PER_SECOND);
    ARRAY_EACH (note, &stats->notes.by_number)
        text_print(out, "  note: %s\n", (const char *)note->bytes);
    if (lost)
        fprintf(out, "  hint: to lose fewer, use a larger -m or a lower rate%s\n",
                stats->could_block ? "; --block loses none" : "");
}
