/* The JSON that Bencher and github-action-benchmark read. They keep the history and do the
 * comparing, so they get what was measured now, and nothing of a baseline. */
#include "base/text.h"
#include "render/compare/comparison.h"
#include "render/format/json.h"

#include <inttypes.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    NAME_LIMIT = 1024, /* Bencher's, in bytes */
    MEASURE_LIMIT = 64,
    HASH_LENGTH = 17
};

/* What a tracker calls a benchmark: a command, or one of its benchmarks. */
struct subject {
    struct long_text name;
    const struct result *result;
    double units; /* the calls or iterations that its values cover */
};

typedef void subject_writer(struct json *json, const struct subject *subject,
                            const struct comparison *comparison);

static bool is_utf8(const char *text)
{
    for (size_t length; (length = text_character_length(text));)
        text += length;
    return !*text;
}

/* A name that is too long, or is not UTF-8, ends in a hash of the whole, so that it stays distinct.
 */
static struct long_text within(const char *name, size_t limit)
{
    struct long_text cut = {""};
    bool fits = strlen(name) <= limit && is_utf8(name);
    for (size_t at = 0, length; name[at]; at += length ?: 1) {
        length = text_character_length(name + at);
        if (!fits && at + (length ?: 1) > limit - HASH_LENGTH)
            break;
        memcpy(cut.text + at, length ? name + at : "?", length ?: 1);
    }
    return fits ? cut : text_format("%s~%016" PRIx64, cut.text, XXH64(name, strlen(name), 0));
}

/* A second command of the same name is "NAME (2)". */
static struct long_text command_name(const struct candidate *first, const struct candidate *own)
{
    size_t number = 1;
    for (const struct candidate *other = first; other < own; other++)
        number += !strcmp(other->name, own->name);
    struct long_text name = within(*own->name ? own->name : own->command, NAME_LIMIT);
    return number > 1 ? text_format("%s (%zu)", name.text, number) : name;
}

/* Whatever number of iterations a harness chose, a history needs the cost of one. */
static double units_of(const struct result *result)
{
    double iterations = (double)MAX(result->sides[AFTER]->iterations, 1);
    return result->is_per_call ? 1 : MAX(result->calls[AFTER], 1) * iterations;
}

/* A command's benchmarks stand for it, since its own count includes the harness's choices. */
static void write_subjects(struct json *json, const struct comparison *comparison,
                           subject_writer *write)
{
    const struct candidate *all = comparison->candidates.items;
    size_t first = comparison_first_measured(comparison), end = comparison->candidates.count;
    for (size_t i = first; i < end; i++) {
        struct long_text command = command_name(all + first, all + i);
        const result_list *results = &comparison->results.items[i];
        if (!all[i].benchmarks.list.count && !all[i].work_follows_clock)
            write(json, &(struct subject){command, results->items, 1}, comparison);
        ARRAY_EACH (result, results) {
            if (!result->sides[AFTER] || result->sides[AFTER]->work_follows_clock)
                continue;
            struct long_text name = within(result->benchmark, NAME_LIMIT);
            if (end - first > 1)
                name = text_format("%s: %s", command.text, name.text);
            write(json, &(struct subject){name, result, units_of(result)}, comparison);
        }
    }
}

/* Neither format has room for a status, so a count that misses some work is left out. */
static bool is_whole(const struct series *series)
{
    return !series->missing && !series->partial && !series->is_detail;
}

static struct summary summary_of(const struct subject *subject, const struct series *series)
{
    struct summary all = series_summary(series);
    double units = subject->units;
    return (struct summary){all.median / units, all.mean / units, all.stddev / units,
                            all.min / units, all.max / units};
}

static struct long_text measure_name(const struct series *series)
{
    const char *label = series->source == TLY_SOURCE_SIMULATED ? "simulated-" : "";
    return within(FORMATTED("%s%s", label, series->event), MEASURE_LIMIT);
}

static void write_measures(struct json *json, const char *key, const struct subject *subject)
{
    JSON_OBJECT(json, key);
    ARRAY_EACH (judgement, &subject->result->judgements) {
        const struct series *each = judgement->b;
        if (!is_whole(each))
            continue;
        struct summary summary = summary_of(subject, each);
        /* Bencher's own name for wall time in nanoseconds. */
        JSON_OBJECT(json,
                    strcmp(each->event, "duration_time") ? measure_name(each).text : "latency");
        json_real(json, "value", summary.median);
        json_real(json, "lower_value", summary.min);
        json_real(json, "upper_value", summary.max);
    }
}

static void write_bencher_v0(struct json *json, const struct subject *subject,
                             const struct comparison *comparison)
{
    (void)comparison;
    write_measures(json, within(subject->name.text, NAME_LIMIT).text, subject);
}

static void write_bencher_v1(struct json *json, const struct subject *subject,
                             const struct comparison *comparison)
{
    (void)comparison;
    JSON_ARRAY(json, within(subject->name.text, NAME_LIMIT).text);
    JSON_OBJECT(json, NULL);
    write_measures(json, "measures", subject);
}

void comparison_write_bencher_v0(FILE *out, const struct comparison *comparison)
{
    struct json json = {out};
    JSON_OBJECT(&json, NULL);
    write_subjects(&json, comparison, write_bencher_v0);
}

void comparison_write_bencher_v1(FILE *out, const struct comparison *comparison)
{
    struct json json = {out};
    JSON_OBJECT(&json, NULL);
    write_subjects(&json, comparison, write_bencher_v1);
}

/* The action puts a name between backticks in a Markdown table, unescaped. What would end either
 * is written as in a URL. */
static struct long_text inert(const char *name)
{
    struct long_text result = {""};
    char *end = result.text;
    for (; *name && end < result.text + sizeof result.text - 4; name++)
        end += sprintf(end, strchr("`|\r\n", *name) ? "%%%02X" : "%c", *name);
    return result;
}

/* The action alerts on every row, so it gets only the deciding events. */
static void write_action_rows(struct json *json, const struct subject *subject,
                              const struct comparison *comparison)
{
    for (size_t i = 0; i < comparison->deciding_events; i++) {
        const struct series *series = subject->result->judgements.items[i].b;
        if (!is_whole(series))
            continue;
        struct summary summary = summary_of(subject, series);
        struct long_text measure = measure_name(series);
        JSON_OBJECT(json, NULL);
        json_string(json, "name",
                    inert(FORMATTED("%s: %s", subject->name.text, measure.text)).text);
        json_real(json, "value", summary.median);
        json_string(json, "unit", inert(*series->unit ? series->unit : measure.text).text);
        if (summary.stddev > 0)
            json_string(json, "range", FORMATTED("± %.3g", summary.stddev));
        if (series->source == TLY_SOURCE_SIMULATED && comparison->model)
            json_string(json, "extra", FORMATTED("model %s", comparison->model->label));
    }
}

void comparison_write_github_benchmark(FILE *out, const struct comparison *comparison)
{
    struct json json = {out};
    JSON_ARRAY(&json, NULL);
    write_subjects(&json, comparison, write_action_rows);
}
