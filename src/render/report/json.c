#include "render/format/json.h"
#include "base/scope.h"
#include "base/text.h"
#include "profile/accesses.h"
#include "profile/false_sharing.h"
#include "profile/notes.h"
#include "render/report/parts.h"

#include <inttypes.h>

struct writer {
    struct json *json;
    const struct profile *profile;
    size_t rows;
    struct function_join *join;
    bool has_calls; /* the event that is being written */
};

static void write_weights(struct json *json, const struct table_row *row)
{
    json_unsigned(json, "self", row->self.samples);
    json_unsigned(json, "total", row->total.samples);
    json_unsigned(json, "self_period", row->self.period);
    json_unsigned(json, "total_period", row->total.period);
}

static void write_function_name(const struct writer *writer, uint32_t function)
{
    json_string(writer->json, "name", writer->profile->functions.items[function].name);
    json_string(writer->json, "object", object_name_of(writer->profile, function));
}

static void write_subject(const struct writer *writer, enum table_subject subject, uint32_t number)
{
    struct json *json = writer->json;
    if (subject == BY_FUNCTION) {
        write_function_name(writer, number);
    } else if (subject == BY_OBJECT) {
        const struct profile_object *object = &writer->profile->objects.items[number];
        json_string(json, "name", object->name);
        json_string(json, "path", object->path);
        json_string(json, "build_id", object->build_id[0] ? object->build_id : NULL);
        json_string(json, "problem", object->problem);
    } else {
        const struct profile_thread *thread = &writer->profile->threads.items[number];
        json_string(json, "name", thread->name);
        json_signed(json, "pid", thread->pid);
        if (subject == BY_THREAD)
            json_signed(json, "tid", thread->tid);
        else
            json_string(json, "command_line", thread->command_line);
    }
}

static void write_rows(const struct writer *writer, const char *key, const profile_table *table,
                       enum table_subject subject)
{
    JSON_ARRAY(writer->json, key);
    for (size_t i = 0; i < MIN(table->count, writer->rows); i++) {
        JSON_OBJECT(writer->json, NULL);
        write_subject(writer, subject, table->items[i].subject);
        write_weights(writer->json, &table->items[i]);
        if (writer->has_calls && subject == BY_FUNCTION)
            json_unsigned(writer->json, "calls", table->items[i].calls);
    }
}

static int write_table(const struct writer *writer, const struct profile_event *event,
                       enum table_subject subject, bool by_total)
{
    static const char *const keys[] = {"functions", "objects", "threads", "processes"};
    AUTO(array_free) profile_table table = {0};
    TRY(table_build(&table, writer->profile, event, subject));
    if (by_total)
        table_sort_by_total(&table);
    write_rows(writer, keys[subject], &table, subject);
    return 0;
}

static int write_lines(const struct writer *writer, const struct profile_event *event)
{
    struct json *json = writer->json;
    AUTO(array_free) line_table table = {0};
    TRY(table_of_lines(&table, writer->profile, event));
    JSON_ARRAY(json, "lines");
    for (size_t i = 0; i < MIN(table.count, writer->rows); i++) {
        const struct line_row *row = &table.items[i];
        JSON_OBJECT(json, NULL);
        write_function_name(writer, row->function);
        json_string(json, "file", row->file);
        if (row->file)
            json_unsigned(json, "line", row->line);
        json_unsigned(json, "self", row->self.samples);
        json_unsigned(json, "self_period", row->self.period);
    }
    return 0;
}

static void write_group_key(const struct writer *writer, const struct group *group,
                            enum group_key key)
{
    struct json *json = writer->json;
    const struct profile *profile = writer->profile;
    const struct profile_function *function = &profile->functions.items[group->function];
    const struct profile_thread *thread = &profile->threads.items[group->thread];
    if (key == KEY_FUNCTION) {
        json_string(json, "function", function->name);
    } else if (key == KEY_OBJECT) {
        json_string(json, "object", object_name_of(profile, group->function));
    } else if (key == KEY_THREAD) {
        json_signed(json, "tid", thread->tid);
        json_string(json, "thread", thread->name);
    } else if (key == KEY_PROCESS) {
        json_signed(json, "pid", thread->pid);
        json_string(json, "command_line", profile->threads.items[group->process].command_line);
    } else if (key == KEY_LINE) {
        json_string(json, "file", function->file);
        if (function->file)
            json_unsigned(json, "line", function->line);
    } else {
        json_string(json, "comm", thread->name);
    }
}

static int write_group_rows(const struct writer *writer, const struct profile_event *event,
                            const struct group_keys *keys)
{
    AUTO(array_free) group_table table = {0};
    TRY(groups_build(&table, writer->profile, event, keys));
    JSON_ARRAY(writer->json, "groups");
    for (size_t i = 0; i < MIN(table.count, writer->rows); i++) {
        JSON_OBJECT(writer->json, NULL);
        for (size_t j = 0; j < keys->count; j++)
            write_group_key(writer, &table.items[i], keys->items[j]);
        json_unsigned(writer->json, "self", table.items[i].self.samples);
        json_unsigned(writer->json, "self_period", table.items[i].self.period);
    }
    return 0;
}

static int write_calls(const struct writer *writer, const struct report *report,
                       const struct profile_event *event)
{
    bool wants_callers = report->view == VIEW_CALLERS;
    AUTO(neighbours_free) neighbour_tables tables = {0};
    TRY(neighbours_find(&tables, writer->profile, event, report->function, wants_callers));
    JSON_ARRAY(writer->json, "calls");
    for (size_t i = 0; i < tables.count; i++) {
        if (!tables.items[i].is_wanted)
            continue;
        JSON_OBJECT(writer->json, NULL);
        write_function_name(writer, i);
        write_rows(writer, wants_callers ? "callers" : "callees", &tables.items[i].table,
                   BY_FUNCTION);
    }
    return 0;
}

/* Many parsers would round so large a number. */
static void write_address(struct json *json, uint64_t address)
{
    json_string(json, "address", FORMATTED("0x%" PRIx64, address));
}

static void write_data(const struct writer *writer, const struct profile_event *event, size_t row)
{
    json_string(writer->json, "mapping", data_mapping(writer->profile, event, row));
    json_string(writer->json, "variable", data_variable(writer->profile, event, row));
}

static void write_shared_line(const struct writer *writer, const struct profile_event *event,
                              const struct shared_line *line)
{
    struct json *json = writer->json;
    JSON_OBJECT(json, NULL);
    write_address(json, line->address);
    json_signed(json, "pid", line->stores->pid);
    json_unsigned(json, "samples", line->samples);
    JSON_ARRAY(json, "stores");
    for (size_t i = 0; i < line->store_count; i++) {
        const struct profile_store *store = &line->stores[i];
        JSON_OBJECT(json, NULL);
        json_unsigned(json, "offset", store->address - line->address);
        json_signed(json, "tid", store->tid);
        json_unsigned(json, "samples", store->samples);
        write_function_name(writer, store->function);
        write_data(writer, event, store->data);
        if (data_variable(writer->profile, event, store->data))
            json_unsigned(json, "variable_offset", store->into);
    }
}

static int write_false_sharing(const struct writer *writer, const struct profile_event *event)
{
    AUTO(false_sharing_free) struct false_sharing found = {0};
    TRY(false_sharing_find(&found, event));
    JSON_ARRAY(writer->json, "false_sharing");
    for (size_t i = 0; i < MIN(found.lines.count, writer->rows); i++)
        write_shared_line(writer, event, &found.lines.items[i]);
    return 0;
}

static void write_key(const struct writer *writer, const struct profile_event *event,
                      const struct profile_histogram *histogram, const uint64_t *key)
{
    if (histogram == &event->memory_levels) {
        json_string(writer->json, "level", memory_level_name(key[0]).text);
    } else if (histogram == &event->memory_code) {
        write_function_name(writer, key[0]);
    } else if (histogram == &event->data_addresses) {
        write_address(writer->json, key[0]);
        write_data(writer, event, key[1]);
    } else if (histogram == &event->memory_data) {
        write_data(writer, event, data_row(event, key));
    }
    for (size_t i = 0; histogram == &event->branches && i < 2; i++) {
        struct profile_instruction instruction = writer->profile->instructions.items[key[i]];
        JSON_OBJECT(writer->json, i ? "to" : "from");
        write_function_name(writer, instruction.function);
        write_address(writer->json, instruction.address);
    }
}

static int write_histogram(const struct writer *writer, const char *name,
                           const struct profile_event *event,
                           const struct profile_histogram *histogram)
{
    AUTO_FREE struct profile_bucket *rows = histogram_sorted(histogram);
    if (!rows)
        return -ENOMEM;
    JSON_ARRAY(writer->json, name);
    for (size_t i = 0; i < MIN(histogram->rows.count, writer->rows); i++) {
        JSON_OBJECT(writer->json, NULL);
        write_key(writer, event, histogram, rows[i].key);
        json_unsigned(writer->json, "samples", rows[i].weight.samples);
        if (histogram == &event->branches)
            json_unsigned(writer->json, "mispredicted", rows[i].amount);
        else if (rows[i].amount)
            json_unsigned(writer->json, "latency", rows[i].amount);
    }
    return 0;
}

static int write_view(const struct writer *writer, const struct report *report,
                      const struct profile_event *event)
{
    switch (report->view) {
    case VIEW_OBJECTS:
    case VIEW_THREADS:
    case VIEW_PROCESSES:
        return write_table(writer, event, report_subject(report), false);
    case VIEW_LINES:
        return write_lines(writer, event);
    case VIEW_CALLERS:
    case VIEW_CALLEES:
        return write_calls(writer, report, event);
    case VIEW_MEMORY:
        TRY(write_histogram(writer, "memory_levels", event, &event->memory_levels));
        TRY(write_histogram(writer, "memory_functions", event, &event->memory_code));
        TRY(write_histogram(writer, "memory_data", event, &event->memory_data));
        TRY(write_histogram(writer, "cache_lines", event, &event->data_addresses));
        return write_false_sharing(writer, event);
    case VIEW_BRANCHES:
        return write_histogram(writer, "branches", event, &event->branches);
    default:
        return 0;
    }
}

static void write_stats(struct json *json, const struct profile_event *event)
{
    json_unsigned(json, "samples", event->total.samples);
    json_unsigned(json, "period", event->total.period);
    json_unsigned(json, "lost", event->stats.lost);
    json_bool(json, "lost_is_lower_bound", event->stats.lost_is_lower_bound);
    json_unsigned(json, "throttles", event->stats.throttles);
    json_unsigned(json, "cut", event->stats.cut);
    json_unsigned(json, "filtered", event->stats.filtered);
    if (!event->core_types.count)
        return;
    JSON_ARRAY(json, "core_types");
    ARRAY_EACH (part, &event->core_types) {
        JSON_OBJECT(json, NULL);
        json_string(json, "name", part->event);
        json_unsigned(json, "samples", part->weight.samples);
        json_unsigned(json, "period", part->weight.period);
    }
}

static int write_comparison(const struct writer *writer, const struct report *report,
                            const struct profile_event *event)
{
    struct json *json = writer->json;
    AUTO(array_free) difference_list list = {0};
    TRY(differences_list(&list, report, event, writer->join));
    json_open_object(json, "baseline");
    write_stats(json, baseline_event(report, event));
    json_close_object(json);
    JSON_ARRAY(json, "functions");
    for (size_t i = 0; i < MIN(list.count, writer->rows); i++) {
        const struct difference *row = &list.items[i];
        JSON_OBJECT(json, NULL);
        json_string(json, "name", row->name);
        json_string(json, "object", row->object);
        write_weights(json, &row->after);
        json_signed(json, "change", row->after.self.period - row->before.self.period);
        if (event->has_calls)
            json_unsigned(json, "calls", row->after.calls);
        JSON_OBJECT(json, "baseline");
        write_weights(json, &row->before);
        if (baseline_event(report, event)->has_calls)
            json_unsigned(json, "calls", row->before.calls);
    }
    return 0;
}

static void write_notes(struct json *json, const char *key, const struct profile *profile)
{
    JSON_ARRAY(json, key);
    notes_visit(profile, NULL, json_append_string, json);
}

int report_as_json(const struct report *report)
{
    struct json json = {report->out};
    AUTO(function_join_free) struct function_join join = {0};
    struct writer writer = {&json, report->profile, report->rows ?: SIZE_MAX, &join};
    JSON_OBJECT(&json, NULL);
    json_string(&json, "command", report->profile->command[0] ? report->profile->command : NULL);
    json_unsigned(&json, "duration", report->profile->duration);
    write_notes(&json, "notes", report->profile);
    if (report->baseline)
        write_notes(&json, "baseline_notes", report->baseline);
    JSON_ARRAY(&json, "events");
    ARRAY_EACH (event, &report->profile->events) {
        JSON_OBJECT(&json, NULL);
        json_string(&json, "name", event->name);
        json_string(&json, "unit", event->unit);
        json_bool(&json, "exact", event->is_exact);
        if (event->model)
            json_string(&json, "model", event->model);
        json_bool(&json, "has_stacks", event->has_stacks);
        writer.has_calls = event->has_calls;
        write_stats(&json, event);
        TRY(baseline_event(report, event)
                ? write_comparison(&writer, report, event)
                : write_table(&writer, event, BY_FUNCTION, report->view == VIEW_TOTALS));
        TRY(event->waits.rows.count ? write_waits_as_json(&json, report, event) : 0);
        TRY(write_view(&writer, report, event));
        TRY(report->keys.count ? write_group_rows(&writer, event, &report->keys) : 0);
    }
    return 0;
}
