#include "render/machine/available_events.h"

#include "base/scope.h"
#include "base/text.h"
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
    json_open_object(&json, NULL);
    json_string(&json, is_metric(entry) ? "metric" : "event", entry->name);
    json_string(&json, "description", entry->description);
    json_bool(&json, "available", !why->code);
    json_string(&json, "kind", entry->kind);
    if (entry->synonyms)
        json_string(&json, is_metric(entry) ? "groups" : "synonyms", entry->synonyms);
    if (why->code)
        json_string(&json, "reason", why->message);
    json_close_object(&json);
}

static void write_text(struct available_events *available_events, const struct event_name *entry,
                       const tly_error *why)
{
    enum {
        NAME_WIDTH = 34
    };
    FILE *out = available_events->out;
    if (!available_events->kind)
        fputs("+ available here    - not available\n", out);
    if (!available_events->kind || strcmp(available_events->kind, entry->kind) != 0)
        fprintf(out, "\n%s%s\n", entry->kind, is_metric(entry) ? "" : " events");
    available_events->kind = entry->kind;
    fputs(why->code ? "  - " : "  + ", out);
    int width = text_write_printable(out, entry->name);
    if (*entry->description)
        fprintf(out, "%*s", MAX(NAME_WIDTH - width, 2), "");
    text_write_printable(out, entry->description);
    if (is_metric(entry) && *entry->synonyms) {
        fputs(" [", out);
        text_write_printable(out, entry->synonyms);
        fputc(']', out);
    }
    fputc('\n', out);
    if (why->code && strcmp(why->message, available_events->last_why.message) != 0) {
        fprintf(out, "    %*s(", NAME_WIDTH, "");
        text_write_printable(out, why->message);
        fputs(")\n", out);
        available_events->last_why = *why;
    }
}

static void write_entry(struct available_events *available_events, const struct event_name *entry,
                        const tly_error *why)
{
    if (why->code && available_events->request->only_available)
        return;
    available_events->count++;
    if (available_events->request->json)
        write_json(available_events->out, entry, why);
    else
        write_text(available_events, entry, why);
}

static bool is_for_other_cpu(const struct available_events *available_events, tly_error *why)
{
    const char *id = available_events->lookups.cpu_id;
    struct processor_id host = processor_of_host();
    return id && catalog_id_matches(id, host.text) <= 0 &&
           FAIL(why, ENOTSUP, "it is for CPU %s, and this one is %s", id, host.text);
}

static void try_event(struct available_events *available_events, const char *name, tly_error *why)
{
    AUTO(event_list_free) struct event_list list = {0};
    if (!event_list_parse(&list, name, &available_events->lookups, why) &&
        !probe_event(list.events.items, why))
        why->code = 0;
}

static int visit_event(const struct event_name *entry, void *context)
{
    struct available_events *available_events = context;
    if (!matches(available_events->request->pattern, entry))
        return 0;
    tly_error why = {0};
    if (!strcmp(entry->kind, "tracepoint")) {
        if (!EXCHANGE(available_events->has_tried_tracepoint, true))
            try_event(available_events, entry->name, &available_events->tracepoint_why);
        why = available_events->tracepoint_why;
    } else if (strcmp(entry->kind, "catalog") != 0 || !is_for_other_cpu(available_events, &why)) {
        try_event(available_events, entry->name, &why);
    }
    write_entry(available_events, entry, &why);
    return 0;
}

static bool wants_metric(const struct metric_definition *metric, void *context)
{
    const struct available_events *available_events = context;
    return matches(
        available_events->request->pattern,
        &(struct event_name){metric->name, metric->groups, metric->description, metric_kind});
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
    struct available_events available_events = {out, request, catalog_lookups(request->catalog)};
    TRY(event_names_each(request->pattern, &available_events.lookups, visit_event,
                         &available_events, error));
    struct metric_survey survey = {wants_metric, visit_metric, &available_events};
    TRY(metrics_survey(request->catalog, &survey, error));
    return available_events.count;
}
