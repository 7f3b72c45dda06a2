/* The views of memory samples and of branch stacks. */
#include "profile/accesses.h"
#include "base/scope.h"
#include "profile/false_sharing.h"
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

static const char *data_name(const struct profile *profile, const struct profile_event *event,
                             size_t row)
{
    return data_variable(profile, event, row) ?: data_mapping(profile, event, row);
}

static int write_latencies(const struct report *report, const struct profile_event *event,
                           const struct profile_histogram *histogram, const char *first_title,
                           const char *second_title)
{
    AUTO_FREE struct profile_bucket *rows = histogram_sorted(histogram);
    if (!rows)
        return -ENOMEM;
    const struct profile *profile = report->profile;
    const struct text_table table = REPORT_TABLE(report, {0, 8}, {1, 11}, {1, 10}, NAME_COLUMNS);
    uint64_t all_waiting = whole_amount(&event->memory_levels);
    putc('\n', report->out);
    TABLE_ROW(&table, "Latency", "Mean cycles", "Samples", first_title, second_title);
    for (size_t i = 0; i < MIN(histogram->rows.count, report->rows); i++) {
        const uint64_t *key = rows[i].key;
        struct short_text level = memory_level_name(key[0]), address;
        snprintf(address.text, sizeof address.text, "%#" PRIx64, key[0]);
        const char *first = NULL, *second = level.text;
        if (histogram == &event->memory_code) {
            first = object_name_of(profile, key[0]);
            second = profile->functions.items[key[0]].name;
        } else if (histogram == &event->data_addresses) {
            first = address.text;
            second = data_name(profile, event, key[1]);
        } else if (histogram == &event->memory_data) {
            size_t row = data_row(event, key);
            first = data_variable(profile, event, row) ? profile->objects.items[key[0]].name : "-";
            second = data_name(profile, event, row);
        }
        struct short_text mean = text_grouped(rows[i].amount / rows[i].weight.samples);
        TABLE_ROW(&table, share_text(rows[i].amount, all_waiting).text,
                  rows[i].amount ? mean.text : "-", text_grouped(rows[i].weight.samples).text,
                  first, second);
    }
    write_rest(report, histogram->rows.count);
    return 0;
}

static void write_shared_line(const struct report *report, const struct profile_event *event,
                              const struct shared_line *line)
{
    const struct profile *profile = report->profile;
    const struct text_table table = REPORT_TABLE(report, {0, 8}, {1, 11}, {1, 10}, NAME_COLUMNS);
    fprintf(report->out, "\nFalse sharing of the line at %#" PRIx64 ", in process %d\n",
            line->address, line->stores->pid);
    TABLE_ROW(&table, "Offset", "Thread", "Samples", "Variable or mapping", "Function");
    struct report longer = *report;
    longer.rows = MAX(report->rows, CACHE_LINE_SIZE / sizeof(uint32_t));
    for (size_t i = 0; i < MIN(line->store_count, longer.rows); i++) {
        const struct profile_store *store = &line->stores[i];
        const char *name = data_name(profile, event, store->data);
        TABLE_ROW(&table, FORMATTED("%" PRIu64, store->address - line->address),
                  FORMATTED("%d", store->tid), text_grouped(store->samples).text,
                  store->into ? FORMATTED("%.900s+%" PRIu64, name, store->into) : name,
                  profile->functions.items[store->function].name);
    }
    write_rest(&longer, line->store_count);
}

static int write_false_sharing(const struct report *report, const struct profile_event *event)
{
    AUTO(false_sharing_free) struct false_sharing found = {0};
    TRY(false_sharing_find(&found, event));
    for (size_t i = 0; i < MIN(found.lines.count, report->rows); i++)
        write_shared_line(report, event, &found.lines.items[i]);
    write_rest(report, found.lines.count);
    if (event->stores.count && !found.lines.count)
        fputs("\nThese stores show no false sharing.\n", report->out);
    return 0;
}

int write_memory(const struct report *report, const struct profile_event *event)
{
    if (!event->memory_levels.rows.count)
        return 0;
    TRY(write_latencies(report, event, &event->memory_levels, NULL, "Level"));
    TRY(write_latencies(report, event, &event->memory_code, "Object", "Function"));
    TRY(write_latencies(report, event, &event->memory_data, "Object", "Variable or mapping"));
    TRY(write_latencies(report, event, &event->data_addresses, "Cache line",
                        "Variable or mapping"));
    return write_false_sharing(report, event);
}

static struct long_text instruction_text(const struct profile *profile, uint32_t number)
{
    struct profile_instruction instruction = profile->instructions.items[number];
    const char *name = profile->functions.items[instruction.function].name;
    return text_format("%.500s %#" PRIx64,
                       strcmp(name, UNKNOWN_NAME) ? name
                                                  : object_name_of(profile, instruction.function),
                       instruction.address);
}

int write_branches(const struct report *report, const struct profile_event *event)
{
    AUTO_FREE struct profile_bucket *rows = histogram_sorted(&event->branches);
    if (!rows)
        return -ENOMEM;
    if (!event->branches.rows.count)
        return 0;
    const struct text_table table = REPORT_TABLE(report, {0, 12}, {1, 8}, {1, 10}, {2});
    TABLE_ROW(&table, "Mispredicted", "Rate", "Seen", "From -> to");
    for (size_t i = 0; i < MIN(event->branches.rows.count, report->rows); i++)
        TABLE_ROW(&table, text_grouped(rows[i].amount).text,
                  share_text(rows[i].amount, rows[i].weight.samples).text,
                  text_grouped(rows[i].weight.samples).text,
                  FORMATTED("%s -> %s", instruction_text(report->profile, rows[i].key[0]).text,
                            instruction_text(report->profile, rows[i].key[1]).text));
    write_rest(report, event->branches.rows.count);
    return 0;
}
