#include "render/machine/available_events.h"

#include "base/scope.h"
#include "base/text_table.h"
#include "catalog/mapfile.h"
#include "count/perf/probe.h"
#include "event/names.h"
#include "event/processor.h"
#include "metric/survey.h"
#include "render/format/json.h"

#include <fnmatch.h>
#include <string.h>

struct available_events {
    FILE *out;
    const struct available_events_request *request;
    struct event_lookups lookups;
    int count;
    const char *kind;   /* of the last line */
    tly_error last_why; /* the last reason that was printed */
    /* Closing a tracepoint takes up to 100 ms, so the first stands for all. */
    bool has_tried_tracepoint;
    tly_error tracepoint_why;
};

static bool matches(const char *pattern, const struct event_name *entry)
{
    if (!strcmp(pattern, "hw") || !strcmp(pattern, "sw"))
        return !strcmp(pattern, entry->perf_class ?: "");
    if (strpbrk(pattern, "*?[")) {
        const char *separator = strstr(entry->name, "::");
        return !fnmatch(pattern, entry->name, FNM_CASEFOLD) ||
               (separator && !fnmatch(pattern, separator + 2, FNM_CASEFOLD));
    }
    return strcasestr(entry->name, pattern) || strcasestr(entry->synonyms ?: "", pattern) ||
           strcasestr(entry->description, pattern) ||
           strcasestr(entry->kind, pattern) == entry->kind;
}

/* A metric is listed as an event of this kind, with its groups for synonyms. */
static const char metric_kind[] = "metrics";

static bool is_metric(const struct event_name *entry)
{
    return entry->kind == metric_kind;
}

static void write_json(FILE *out, const struct event_name *entry, const tly_error *why)
{
    struct json json = {.out = out};
    JSON_OBJECT(&json, NULL);
    json_string(&json, is_metric(entry) ? "metric" : "event", entry->name);
    json_string(&json, "description", entry->description);
    json_bool(&json, "available", !why->code);
    json_string(&json, "kind", entry->kind);
    if (entry->synonyms)
        json_string(&json, is_metric(entry) ? "groups" : "synonyms", entry->synonyms);
    if (why->code)
        json_string(&json, "reason", why->message);
}

static void write_text(struct available_events *list, const struct event_name *entry,
                       const tly_error *why)
{
    FILE *out = list->out;
    if (!list->kind)
        fputs("+ available here    - not available\n", out);
    if (!list->kind || strcmp(list->kind, entry->kind) != 0)
        fprintf(out, "\n%s%s\n", entry->kind, is_metric(entry) ? "" : " events");
    list->kind = entry->kind;
    const struct text_table table = {out, {{2, 1}, {1, -32}, {2}}};
    TABLE_CELLS(&table, why->code ? "-" : "+", entry->name, entry->description);
    if (is_metric(entry) && *entry->synonyms)
        text_print(out, " [%s]", entry->synonyms);
    fputc('\n', out);
    if (why->code && strcmp(why->message, list->last_why.message) != 0) {
        TABLE_ROW(&table, "", "", FORMATTED("(%s)", why->message));
        list->last_why = *why;
    }
}

static void write_entry(struct available_events *list, const struct event_name *entry,
                        const tly_error *why)
{
    if (why->code && list->request->only_available)
        return;
    list->count++;
    if (list->request->json)
        write_json(list->out, entry, why);
    else
        write_text(list, entry, why);
}

static bool is_for_other_cpu(const struct available_events *list, tly_error *why)
{
    const char *id = list->lookups.cpu_id;
    struct processor_id host = processor_of_host();
    return id && catalog_id_matches(id, host.text) <= 0 &&
           FAIL(why, ENOTSUP, "it is for CPU %s, and this one is %s", id, host.text);
}

static void try_event(struct available_events *list, const char *name, tly_error *why)
{
    AUTO(event_list_free) struct event_list events = {0};
    if (!event_list_parse(&events, name, &list->lookups, why) &&
        !probe_event(events.events.items, why))
        why->code = 0;
}

static int visit_event(const struct event_name *entry, void *context)
{
    struct available_events *list = context;
    if (!matches(list->request->pattern, entry))
        return 0;
    tly_error why = {0};
    if (!strcmp(entry->kind, "tracepoint")) {
        if (!EXCHANGE(list->has_tried_tracepoint, true))
            try_event(list, entry->name, &list->tracepoint_why);
        why = list->tracepoint_why;
    } else if (strcmp(entry->kind, "catalog") != 0 || !is_for_other_cpu(list, &why)) {
        try_event(list, entry->name, &why);
    }
    write_entry(list, entry, &why);
    return 0;
}

static bool wants_metric(const struct metric_definition *metric, void *context)
{
    const struct available_events *list = context;
    return matches(list->request->pattern, &(struct event_name){metric->name, metric->groups,
                                                                metric->description, metric_kind});
}

static void visit_metric(const struct metric_definition *metric, const char *name,
                         const tly_error *why, void *context)
{
    tly_error other;
    write_entry(context,
                &(struct event_name){name, metric->groups, metric->description, metric_kind},
                is_for_other_cpu(context, &other) ? &other : why);
}

int available_events_write(FILE *out, const struct available_events_request *request,
                           tly_error *error)
{
    struct available_events list = {out, request, catalog_lookups(request->catalog)};
    TRY(event_names_each(request->pattern, &list.lookups, visit_event, &list, error));
    struct metric_survey survey = {wants_metric, visit_metric, &list};
    TRY(metrics_survey(request->catalog, &survey, error));
    return list.count;
}
