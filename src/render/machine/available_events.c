#include "render/machine/available_events.h"

#include "base/scope.h"
#include "base/text.h"
#include "catalog/mapfile.h"
#include "count/probe.h"
#include "event/names.h"
#include "event/processor.h"
#include "metric/survey.h"
#include "render/format/json.h"

#include <fnmatch.h>
#include <string.h>

struct inventory {
    FILE *out;
    const struct inventory_request *request;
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

static void write_text(struct inventory *inventory, const struct event_name *entry,
                       const tly_error *why)
{
    enum {
        NAME_WIDTH = 34
    };
    FILE *out = inventory->out;
    if (!inventory->kind)
        fputs("+ available here    - not available\n", out);
    if (!inventory->kind || strcmp(inventory->kind, entry->kind) != 0)
        fprintf(out, "\n%s%s\n", entry->kind, is_metric(entry) ? "" : " events");
    inventory->kind = entry->kind;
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
    if (why->code && strcmp(why->message, inventory->last_why.message) != 0) {
        fprintf(out, "    %*s(", NAME_WIDTH, "");
        text_write_printable(out, why->message);
        fputs(")\n", out);
        inventory->last_why = *why;
    }
}

static void write_entry(struct inventory *inventory, const struct event_name *entry,
                        const tly_error *why)
{
    if (why->code && inventory->request->only_available)
        return;
    inventory->count++;
    if (inventory->request->json)
        write_json(inventory->out, entry, why);
    else
        write_text(inventory, entry, why);
}

static bool is_for_other_cpu(const struct inventory *inventory, tly_error *why)
{
    const char *id = inventory->lookups.cpu_id;
    struct processor_id host = processor_of_host();
    return id && catalog_id_matches(id, host.text) <= 0 &&
           FAIL(why, ENOTSUP, "it is for CPU %s, and this one is %s", id, host.text);
}

static void try_event(struct inventory *inventory, const char *name, tly_error *why)
{
    AUTO(event_list_free) struct event_list list = {0};
    if (!event_list_parse(&list, name, &inventory->lookups, why) &&
        !probe_event(list.events.items, why))
        why->code = 0;
}

static int visit_event(const struct event_name *entry, void *context)
{
    struct inventory *inventory = context;
    if (!matches(inventory->request->pattern, entry))
        return 0;
    tly_error why = {0};
    if (!strcmp(entry->kind, "tracepoint")) {
        if (!EXCHANGE(inventory->has_tried_tracepoint, true))
            try_event(inventory, entry->name, &inventory->tracepoint_why);
        why = inventory->tracepoint_why;
    } else if (strcmp(entry->kind, "catalog") != 0 || !is_for_other_cpu(inventory, &why)) {
        try_event(inventory, entry->name, &why);
    }
    write_entry(inventory, entry, &why);
    return 0;
}

static bool wants_metric(const struct metric_definition *metric, void *context)
{
    const struct inventory *inventory = context;
    return matches(
        inventory->request->pattern,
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

int inventory_write(FILE *out, const struct inventory_request *request, tly_error *error)
{
    struct inventory inventory = {out, request, catalog_lookups(request->catalog)};
    TRY(event_names_each(request->pattern, &inventory.lookups, visit_event, &inventory, error));
    struct metric_survey survey = {wants_metric, visit_metric, &inventory};
    TRY(metrics_survey(request->catalog, &survey, error));
    return inventory.count;
}
