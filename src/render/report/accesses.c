/* The views of memory samples and of branch stacks. */
#include "profile/accesses.h"
#include "base/scope.h"
#include "render/report/parts.h"

#include <inttypes.h>
#include <string.h>

static int by_amount(const void *left, const void *right)
{
    const struct profile_bucket *a = left, *b = right;
    return ORDER_OF(b->amount, a->amount)
               ?: ORDER_OF(b->weight.samples, a->weight.samples)
                      ?: ORDER_OF(a->key[0], b->key[0]) ?: ORDER_OF(a->key[1], b->key[1]);
}

struct profile_bucket *histogram_sorted(const struct profile_histogram *histogram)
{
    struct profile_bucket *rows = calloc(histogram->rows.count + 1, sizeof *rows);
    if (rows && histogram->rows.count) {
        memcpy(rows, histogram->rows.items, histogram->rows.count * sizeof *rows);
        qsort(rows, histogram->rows.count, sizeof *rows, by_amount);
    }
    return rows;
}

static uint64_t whole_amount(const struct profile_histogram *histogram)
{
    uint64_t sum = 0;
    ARRAY_EACH (row, &histogram->rows)
        sum += row->amount;
    return sum;
}

typedef void key_writer(const struct report *report, size_t column, const uint64_t *key);

static void write_level(const struct report *report, size_t column, const uint64_t *key)
{
    write_name(report, column, memory_level_name(key[0]).text);
    putc('\n', report->out);
}

static void write_code(const struct report *report, size_t column, const uint64_t *key)
{
    write_function(report, column, object_name_of(report->profile, key[0]),
                   report->profile->functions.items[key[0]].name);
}

static void write_data(const struct report *report, size_t column, const uint64_t *key)
{
    char address[24];
    snprintf(address, sizeof address, "%#" PRIx64, key[0]);
    write_function(report, column, address, report->profile->objects.items[key[1]].path);
}

static int write_latencies(const struct report *report, const struct profile_event *event,
                           const struct profile_histogram *histogram, const char *heading,
                           key_writer *write_key)
{
    AUTO_FREE struct profile_bucket *rows = histogram_sorted(histogram);
    if (!rows)
        return -ENOMEM;
    uint64_t all_waiting = whole_amount(&event->memory_levels);
    fprintf(report->out, "\n%8s %11s %10s  %s\n", "Latency", "Mean cycles", "Samples", heading);
    for (size_t i = 0; i < MIN(histogram->rows.count, report->rows); i++) {
        uint64_t mean = rows[i].amount / rows[i].weight.samples;
        size_t column =
            fprintf(report->out, "%8s %11s %10s  ", share_text(rows[i].amount, all_waiting).text,
                    rows[i].amount ? text_grouped(mean).text : "-",
                    text_grouped(rows[i].weight.samples).text);
        write_key(report, column, rows[i].key);
    }
    write_rest(report, histogram->rows.count);
    return 0;
}

int write_memory(const struct report *report, const struct profile_event *event)
{
    if (!event->memory_levels.rows.count)
        return 0;
    TRY(write_latencies(report, event, &event->memory_levels, "Level", write_level));
    TRY(write_latencies(report, event, &event->memory_code, FUNCTION_HEADING, write_code));
    return write_latencies(report, event, &event->data_addresses, "Cache line            Mapping",
                           write_data);
}

static void describe_instruction(const struct profile *profile, uint32_t number, char *text,
                                 size_t size)
{
    struct profile_instruction instruction = profile->instructions.items[number];
    const char *name = profile->functions.items[instruction.function].name;
    snprintf(text, size, "%s %#" PRIx64,
             strcmp(name, UNKNOWN_NAME) ? name : object_name_of(profile, instruction.function),
             instruction.address);
}

int write_branches(const struct report *report, const struct profile_event *event)
{
    AUTO_FREE struct profile_bucket *rows = histogram_sorted(&event->branches);
    if (!rows)
        return -ENOMEM;
    if (!event->branches.rows.count)
        return 0;
    fprintf(report->out, "%12s %8s %10s  From -> to\n", "Mispredicted", "Rate", "Seen");
    for (size_t i = 0; i < MIN(event->branches.rows.count, report->rows); i++) {
        char from[512], to[512], both[1100];
        describe_instruction(report->profile, rows[i].key[0], from, sizeof from);
        describe_instruction(report->profile, rows[i].key[1], to, sizeof to);
        snprintf(both, sizeof both, "%s -> %s", from, to);
        size_t column = fprintf(report->out, "%12s %8s %10s  ", text_grouped(rows[i].amount).text,
                                share_text(rows[i].amount, rows[i].weight.samples).text,
                                text_grouped(rows[i].weight.samples).text);
        write_name(report, column, both);
        putc('\n', report->out);
    }
    write_rest(report, event->branches.rows.count);
    return 0;
}
