/* JSON and CSV, from one list of fields. */
#include "render/counts/counts.h"

#include "base/text.h"
#include "compare/saved_formula.h"
#include "event/processor.h"
#include "os/clock.h"
#include "os/process/launcher.h"
#include "render/format/csv.h"
#include "render/format/json.h"

#include <inttypes.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

struct field {
    const char *name;
    enum {
        ABSENT,
        NO_VALUE,
        TEXT,
        WHOLE,
        REAL
    } type;
    union {
        const char *text;
        uint64_t whole;
        double real;
    };
};

static struct field text_field(const char *name, const char *text)
{
    return (struct field){name, text ? TEXT : ABSENT, .text = text};
}

static struct field whole_field(const char *name, bool is_present, uint64_t whole)
{
    return (struct field){name, is_present ? WHOLE : ABSENT, .whole = whole};
}

static struct field real_field(const char *name, bool is_present, double real)
{
    return (struct field){name, is_present ? REAL : ABSENT, .real = real};
}

/* Whole counts never pass through a double, which has only 53 bits. */
static struct field count_field(const char *name, bool is_present, const struct row *row,
                                uint64_t whole, double real)
{
    if (!row->is_real && row->count.scale == 1)
        return whole_field(name, is_present, whole);
    return real_field(name, is_present, row->is_real ? real : (double)whole * row->count.scale);
}

struct fields {
    struct field all[28];
};

/* CSV's columns are in this order. New ones go at the end. */
static struct fields fields_of(const struct row *row)
{
    const tly_count *count = &row->count;
    const struct split *split = &row->split;
    bool has_value = status_has_value(count->status), is_estimate = count->status == TLY_ESTIMATED;
    bool has_bounds = is_estimate && (row->is_real ? row->real_high >= row->real_low : count->high);
    bool has_spread = has_value && spread_has_range(&row->spread);
    return (struct fields){{
        text_field("event", row->is_metric ? NULL : count->event),
        text_field("metric", row->is_metric ? count->event : NULL),
        has_value ? count_field("value", true, row, count->value, row->real)
                  : (struct field){"value", NO_VALUE},
        text_field("unit", count->unit),
        text_field("status", tly_status_name(count->status)),
        text_field("reason", count->reason),
        text_field("source", tly_source_name(count->source)),
        count_field("raw", is_estimate && !row->is_metric, row, count->raw,
                    (double)count->raw * count->scale),
        real_field("coverage", is_estimate, count->coverage),
        count_field("low", has_bounds, row, count->low, row->real_low),
        count_field("high", has_bounds, row, count->high, row->real_high),
        real_field("time", row->time_ns, (double)row->time_ns / NS_PER_SECOND),
        whole_field("pid", split->pid >= 0, split->pid),
        whole_field("tid", split->tid >= 0, split->tid),
        whole_field("cpu", split->cpu >= 0, split->cpu),
        text_field("cgroup", split->cgroup),
        text_field("region", split->region),
        {"rank", ABSENT}, /* holds its column; a file's rank is in its JSON header */
        whole_field("n", row->spread.n, row->spread.n),
        real_field("min", has_spread, row->spread.min),
        real_field("max", has_spread, row->spread.max),
        real_field("stddev", has_spread, row->spread.stddev),
        text_field("name", split->command),
        real_field("imbalance", row_imbalance(row) > 0, row_imbalance(row)),
        whole_field("max_rank",
                    has_spread && row->spread.is_over_ranks && row->spread.busiest_rank >= 0,
                    row->spread.busiest_rank),
        text_field("remark", row->remark),
        real_field("calls", row_calls(row) > 0, row_calls(row)),
        text_field("model", row->model),
    }};
}

#define FIELDS_EACH(field, fields)                                                                 \
    for (const struct field *(field) = (fields).all;                                               \
         (field) < (fields).all + LENGTH_OF((fields).all); (field)++)

void counts_write_machine(struct json *json)
{
    struct utsname system = {0};
    uname(&system);
    JSON_OBJECT(json, "machine");
    json_string(json, "host", system.nodename);
    json_string(json, "kernel", system.release);
    json_string(json, "architecture", system.machine);
    json_string(json, "cpu", processor_of_host().text);
    json_signed(json, "cpus", sysconf(_SC_NPROCESSORS_ONLN));
}

void counts_write_model(struct json *json, const struct named_model *model)
{
    if (!model)
        return;
    JSON_OBJECT(json, "model");
    json_string(json, "name", model->name);
    json_string(json, "version", model->version);
    json_string(json, "digest", model->digest);
    json_string(json, "label", model->label);
}

void counts_open_json_header(struct json *json, char *const *command)
{
    json_open_object(json, NULL);
    json_string(json, "format", COUNTS_FORMAT);
    json_unsigned(json, "version", COUNTS_FORMAT_VERSION);
    json_string(json, "tallyho", TLY_VERSION);
    JSON_ARRAY(json, "command");
    for (char *const *word = command; word && *word; word++)
        json_string(json, NULL, *word);
}

static void write_step(struct json *json, const struct step *step, const struct event_list *events)
{
    if (step->operation == OPERATION_NUMBER) {
        json_real(json, NULL, step->number);
    } else if (step->operation == OPERATION_NAME) {
        const char *name = events->events.items[step->event].name;
        size_t repeat = 0;
        for (size_t i = 0; i < step->event; i++)
            repeat += !strcmp(events->events.items[i].name, name);
        JSON_OBJECT(json, NULL);
        json_string(json, "event", name);
        if (repeat)
            json_unsigned(json, "repeat", repeat);
    } else {
        JSON_ARRAY(json, NULL);
        json_string(json, NULL, saved_formula_symbol(step->operation));
        for (int i = 0; i < 2 + (step->operation == OPERATION_CHOOSE); i++)
            json_signed(json, NULL, step->operands[i]);
    }
}

/* For compare/saved_formula.h. */
static void write_formulas(struct json *json, const struct metrics *metrics,
                           const struct event_list *events)
{
    JSON_OBJECT(json, "formulas");
    ARRAY_EACH (metric, &metrics->list) {
        const struct bound_metric *bound = &metric->bound;
        if (metric->absence)
            continue;
        JSON_ARRAY(json, metric->name);
        for (int i = 0; i <= bound->result; i++)
            write_step(json, &bound->steps.items[i], events);
        if (metric->scale != 1) {
            json_real(json, NULL, metric->scale);
            write_step(json, &(struct step){OPERATION_MULTIPLY, {bound->result, bound->result + 1}},
                       events);
        }
    }
}

void counts_write_json_header(FILE *out, char *const *command, const struct metrics *metrics,
                              const struct event_list *events, const struct named_model *model)
{
    struct json json = {out};
    counts_open_json_header(&json, command);
    counts_write_machine(&json);
    counts_write_model(&json, model);
    struct job_rank job = launcher_rank();
    if (job.rank >= 0)
        json_signed(&json, "rank", job.rank);
    if (job.ranks > 0)
        json_signed(&json, "ranks", job.ranks);
    if (metrics->list.count)
        write_formulas(&json, metrics, events);
    json_close_object(&json);
}

void counts_write_json(FILE *out, const row_list *rows)
{
    ARRAY_EACH (row, rows) {
        struct json json = {out};
        JSON_OBJECT(&json, NULL);
        struct fields fields = fields_of(row);
        FIELDS_EACH (field, fields) {
            if (field->type == TEXT)
                json_string(&json, field->name, field->text);
            else if (field->type == WHOLE)
                json_unsigned(&json, field->name, field->whole);
            else if (field->type == REAL)
                json_real(&json, field->name, field->real);
            else if (field->type == NO_VALUE)
                json_null(&json, field->name);
        }
    }
}

void counts_write_csv_header(FILE *out)
{
    struct fields fields = fields_of(&(struct row){0});
    FIELDS_EACH (field, fields)
        fprintf(out, "%s%s", field > fields.all ? "," : "", field->name);
    fputc('\n', out);
}

void counts_write_csv(FILE *out, const row_list *rows)
{
    ARRAY_EACH (row, rows) {
        struct fields fields = fields_of(row);
        FIELDS_EACH (field, fields) {
            fputs(field > fields.all ? "," : "", out);
            if (field->type == TEXT)
                csv_write_text(out, field->text, ",");
            else if (field->type == WHOLE)
                fprintf(out, "%" PRIu64, field->whole);
            else if (field->type == REAL)
                fputs(text_real(field->real).text, out);
        }
        fputc('\n', out);
    }
}
