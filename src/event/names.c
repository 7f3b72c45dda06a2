#include "event/names.h"

#include "base/nearest.h"
#include "base/scope.h"
#include "event/modifiers.h"
#include "event/pmu.h"
#include "event/portable.h"
#include "event/presets.h"
#include "event/tracepoint.h"
#include "event/vendor.h"
#include "os/proc/sysfs.h"

#include <string.h>

struct walk {
    event_name_visitor *visit;
    void *context;
    const struct pmu *pmu;
    struct intern *seen;
    int failure;
};

/* Core types and the boxes of an uncore PMU repeat each other's names. */
static int visit_once(struct walk *walk, const struct event_name *name, tly_error *error)
{
    size_t count = walk->seen->by_number.count;
    if (!intern_string(walk->seen, name->name))
        return FAIL_MEMORY(error);
    return walk->seen->by_number.count > count ? walk->visit(name, walk->context) : 0;
}

static int visit_portable(const struct portable_event *event, void *context)
{
    char names[128], *synonyms = names;
    snprintf(names, sizeof names, "%s", event->names);
    strsep(&synonyms, "|");
    struct event_name name = {names, synonyms, event->description, "portable"};
    if (event->type == PERF_TYPE_HARDWARE || event->type == PERF_TYPE_SOFTWARE)
        name.perf_class = event->type == PERF_TYPE_HARDWARE ? "hw" : "sw";
    return visit_once(context, &name, NULL);
}

static int visit_presets(struct walk *walk)
{
    for (const struct preset *preset = presets; preset < presets + PRESET_COUNT; preset++) {
        char description[128];
        snprintf(description, sizeof description, "%s%s%s", preset->description,
                 preset->portable ? "; the same as " : "", preset->portable ?: "");
        TRY(walk->visit(&(struct event_name){preset->name, NULL, description, "PAPI"},
                        walk->context));
    }
    return 0;
}

static int visit_alias(const char *file, void *context)
{
    struct walk *walk = context;
    const struct pmu *pmu = walk->pmu;
    struct pmu_alias alias;
    if (!pmu_alias(pmu, file, &alias))
        return 0;
    char name[512];
    int length = (int)(pmu->is_core ? strlen(pmu->name) : pmu_kind_length(pmu->name));
    snprintf(name, sizeof name, "%.*s/%s/", length, pmu->name, file);
    walk->failure = visit_once(walk, &(struct event_name){name, file, alias.terms, "sysfs"}, NULL);
    return walk->failure;
}

static int visit_aliases(struct walk *walk, tly_error *error)
{
    AUTO(intern_free) struct intern storage = {0};
    AUTO(array_free) pmu_list pmus = {0};
    if (pmu_find_matching(&pmus, "*", &storage) < 0)
        return FAIL_MEMORY(error);
    ARRAY_EACH (pmu, &pmus) {
        walk->pmu = pmu;
        sysfs_list(visit_alias, walk, PMU_FOLDER "/%s/events", pmu->name);
        TRY(walk->failure);
    }
    return 0;
}

static int visit_definition(const struct event_definition *event, void *context)
{
    return visit_once(context,
                      &(struct event_name){event->name, NULL, event->description, "catalog"}, NULL);
}

static int visit_tracepoint(const char *name, void *context)
{
    struct walk *walk = context;
    return walk->visit(&(struct event_name){name, NULL, "", "tracepoint"}, walk->context);
}

int event_names_each(const char *typed, const struct event_lookups *lookups,
                     event_name_visitor *visit, void *context, tly_error *error)
{
    const char *separator = strstr(typed, "::");
    if (separator) {
        char pmu[64];
        snprintf(pmu, sizeof pmu, "%.*s", (int)(separator - typed), typed);
        return vendor_each_name(pmu, visit, context);
    }
    AUTO(intern_free) struct intern seen = {0};
    struct walk walk = {visit, context, .seen = &seen};
    TRY(portable_each(visit_portable, &walk));
    TRY(visit_presets(&walk));
    TRY(visit_aliases(&walk, error));
    if (lookups->each_definition)
        TRY(lookups->each_definition(lookups->source, NULL, visit_definition, &walk, error));
    TRY(vendor_each_name(NULL, visit, context));
    return tracepoint_each("*", "*", visit_tracepoint, &walk, error);
}

static int offer(const struct event_name *name, void *context)
{
    struct nearest *nearest = context;
    const char *separator = strstr(name->name, "::");
    nearest_offer(nearest, separator && !strstr(nearest->typed, "::") ? separator + 2 : name->name);
    char synonyms[256];
    snprintf(synonyms, sizeof synonyms, "%s", name->synonyms ?: "");
    for (char *rest = synonyms; rest;)
        nearest_offer(nearest, strsep(&rest, "|"));
    return 0;
}

void event_names_suggest(const char *typed, const struct event_lookups *lookups, tly_error *error)
{
    char name[128];
    snprintf(name, sizeof name, "%s", typed);
    for (char *colon; (colon = strrchr(name, ':')) &&
                      (modifiers_are_plausible(colon + 1) || strchr(colon, '='));)
        *colon = '\0';
    struct nearest nearest = {.typed = name};
    event_names_each(name, lookups, offer, &nearest, NULL);
    vendor_each_name("perf", offer, &nearest);
    nearest_hint(&nearest, error);
}
