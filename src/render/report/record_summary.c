#include "render/report/record_summary.h"

#include "base/text.h"
#include "os/clock.h"

#include <math.h>

/* Rounded down, so that 100% means all. */
static double percent(uint64_t part, uint64_t whole)
{
    return floor(1000.0 * (double)part / (double)whole) / 10;
}

static void write_heading(FILE *out, const char *path, uint64_t size)
{
    fprintf(out, "tallyho: wrote %s bytes to ", text_grouped(size).text);
    text_write_printable(out, path);
    fputc('\n', out);
}

static void write_event(FILE *out, const struct recorded_event *event,
                        const struct perfdata_event_stats *stats, bool is_minimum)
{
    fputs("  ", out);
    text_write_printable(out, event->name);
    if (!event->attr.sample_period) {
        fputs(": read with each sample\n", out);
        return;
    }
    fprintf(out, ": %s samples kept, %s%s lost, throttled %s times\n",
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

void record_summary_write(FILE *out, const struct record_stats *stats,
                          const struct recorded_event *events, const char *path, uint64_t size)
{
    const struct perfdata_stats *totals = &stats->totals;
    write_heading(out, path, size);
    uint64_t lost = 0;
    for (size_t i = 0; i + 1 < totals->event_count; i++) {
        write_event(out, &events[i], &stats->events[i],
                    totals->flags & PERFDATA_STATS_LOSS_IS_MINIMUM);
        lost += stats->events[i].lost;
    }
    write_totals(out, totals);
    ARRAY_EACH (note, &stats->notes)
        fprintf(out, "  note: %s\n", *note);
    if (lost)
        fputs("  hint: to lose none, use --block, a larger -m, or a lower rate\n", out);
}

void record_summary_write_exact(FILE *out, uint64_t instructions, uint64_t period, const char *path,
                                uint64_t size)
{
    write_heading(out, path, size);
    if (period)
        fprintf(out, "  instructions: %s samples kept, exactly one in %s\n",
                text_grouped(instructions / period).text, text_grouped(period).text);
    else
        fprintf(out, "  instructions: %s, recorded exactly\n", text_grouped(instructions).text);
}
