/* The table of an event that has waits: the program's own code, and what that waited for. */
#include "profile/waits.h"
#include "base/scope.h"
#include "render/format/json.h"
#include "render/report/parts.h"

#include <string.h>

enum {
    WIDEST_NAME = 32,
    WIDEST_WAIT = 48
};

struct wait_cells {
    struct long_text line, wait, callers;
    const char *function;
};

static const char *name_of(const struct profile *profile, uint32_t function)
{
    return profile->functions.items[function].name;
}

static void fill_cells(struct wait_cells *cells, const struct profile *profile,
                       const struct wait_row *row)
{
    struct wait_site site = row->site;
    cells->function = UNKNOWN_NAME;
    cells->line.text[0] = '\0';
    if (site.own != NO_FUNCTION) {
        const struct profile_function *own = &profile->functions.items[site.own];
        cells->function = name_of(profile, site.own);
        cells->line = own->file ? text_format("%s:%u", basename(own->file), own->line)
                                : text_format("%s", object_name_of(profile, site.own));
    }
    cells->wait = site.leaf == NO_FUNCTION ? text_format("running") : wait_text(profile, site.leaf);
    if (row->others)
        cells->wait = text_format("%s and %s other%s", cells->wait.text,
                                  text_grouped(row->others).text, row->others == 1 ? "" : "s");
    cells->callers.text[0] = '\0';
    for (size_t i = 0; i < WAIT_CALLERS && site.callers[i] != NO_FUNCTION; i++)
        cells->callers = text_format("%s%s%s", cells->callers.text, i ? " < " : "",
                                     name_of(profile, site.callers[i]));
}

static void sum_states(const wait_table *table, uint64_t ns[static THREAD_STATES])
{
    ARRAY_EACH (row, table)
        ns[row->site.state] += row->weight.period;
}

static void write_states(FILE *out, const struct profile_event *event, const wait_table *table)
{
    uint64_t ns[THREAD_STATES] = {0};
    sum_states(table, ns);
    fprintf(out, "Blocked %s, waiting for a CPU %s", amount_text(event, ns[THREAD_BLOCKED]).text,
            amount_text(event, ns[THREAD_RUNNABLE]).text);
    if (ns[THREAD_RUNNING])
        fprintf(out, ", running %s", amount_text(event, ns[THREAD_RUNNING]).text);
    fputc('\n', out);
}

static int widen(int width, const char *text, int most)
{
    return MAX(width, text_fit(text, most).width);
}

int write_waits(const struct report *report, const struct profile_event *event)
{
    AUTO(array_free) wait_table table = {0};
    TRY(wait_table_build(&table, event, report->rows == SIZE_MAX));
    write_states(report->out, event, &table);
    size_t count = MIN(table.count, report->rows);
    struct wait_cells cells;
    int function = strlen("Function"), line = strlen("Line"), wait = strlen("Waiting for");
    for (size_t i = 0; i < count; i++) {
        fill_cells(&cells, report->profile, &table.items[i]);
        function = widen(function, cells.function, WIDEST_NAME);
        line = widen(line, cells.line.text, WIDEST_NAME);
        wait = widen(wait, cells.wait.text, WIDEST_WAIT);
    }
    const struct text_table layout =
        REPORT_TABLE(report, {0, 8}, {1, 10}, {2, -function}, {2, -line}, {2, -wait}, {2});
    TABLE_ROW(&layout, "Share", "Time", "Function", "Line", "Waiting for", "Called from");
    for (size_t i = 0; i < count; i++) {
        const struct wait_row *row = &table.items[i];
        fill_cells(&cells, report->profile, row);
        TABLE_ROW(&layout, share_text(row->weight.period, event->total.period).text,
                  amount_text(event, row->weight.period).text, cells.function, cells.line.text,
                  cells.wait.text, cells.callers.text);
    }
    write_rest(report, table.count);
    return 0;
}

static void write_json_row(struct json *json, const struct profile *profile,
                           const struct wait_row *row)
{
    struct wait_site site = row->site;
    bool has_own = site.own != NO_FUNCTION;
    JSON_OBJECT(json, NULL);
    json_string(json, "name", has_own ? name_of(profile, site.own) : NULL);
    json_string(json, "object", has_own ? object_name_of(profile, site.own) : NULL);
    json_string(json, "file", has_own ? profile->functions.items[site.own].file : NULL);
    if (has_own && profile->functions.items[site.own].file)
        json_unsigned(json, "line", profile->functions.items[site.own].line);
    json_string(json, "state", thread_state_name(site.state));
    json_string(json, "waiting_for",
                site.state == THREAD_BLOCKED ? wait_text(profile, site.leaf).text : NULL);
    json_unsigned(json, "period", row->weight.period);
    JSON_ARRAY(json, "callers");
    for (size_t i = 0; i < WAIT_CALLERS && site.callers[i] != NO_FUNCTION; i++)
        json_string(json, NULL, name_of(profile, site.callers[i]));
}

int write_waits_as_json(struct json *json, const struct report *report,
                        const struct profile_event *event)
{
    AUTO(array_free) wait_table table = {0};
    TRY(wait_table_build(&table, event, true));
    uint64_t ns[THREAD_STATES] = {0};
    sum_states(&table, ns);
    for (size_t state = 0; state < THREAD_STATES; state++)
        json_unsigned(json, thread_state_name(state), ns[state]);
    json_unsigned(json, "estimated", event->stats.estimated_ns);
    JSON_ARRAY(json, "waits");
    for (size_t i = 0; i < MIN(table.count, report->rows ?: SIZE_MAX); i++)
        write_json_row(json, report->profile, &table.items[i]);
    return 0;
}
