#include "catalog/catalog.h"

#include "base/scope.h"
#include "base/text.h"
#include "catalog/entry.h"
#include "catalog/identified.h"
#include "catalog/index.h"
#include "catalog/mapfile.h"
#include "event/processor.h"

struct catalog_contents {
    struct catalog_index model, architecture;
    tly_error failure; /* -ENODATA if there is just nothing for this CPU */
    struct catalog_folders folders;
    /* These are read only if the model's own names are not enough. */
    struct catalog_index system;
    struct identified_pmus pmus;
    tly_error system_failure;
    bool has_read_pmus, has_read_system;
};

/* NULL if none is installed. */
static const char *standard_folder(char *own)
{
    const char *named = secure_getenv("TALLYHO_CATALOG");
    if (named && *named)
        return named;
    /* Under sudo, HOME may still be a folder that another user can write to. */
    const char *home = geteuid() ? secure_getenv("HOME") : NULL;
    snprintf(own, PATH_MAX, "%s/.local/share/tallyho/catalog", home ?: "");
    const char *const folders[] = {own, "/usr/local/share/tallyho/catalog",
                                   "/usr/share/tallyho/catalog"};
    for (size_t i = home ? 0 : 1; i < LENGTH_OF(folders); i++)
        if (!access(folders[i], F_OK))
            return folders[i];
    return NULL;
}

static int read_contents(const struct catalog *catalog, tly_error *error)
{
    USE_C_LOCALE;
    char own[PATH_MAX];
    const char *root = catalog->folder ?: standard_folder(own);
    if (!root)
        return 0;
    struct catalog_folders *folders = &catalog->contents->folders;
    TRY(catalog_locate(folders, root, catalog->cpu_id ?: processor_of_host().text, error));
    TRY(catalog_index_read(&catalog->contents->model, folders->model, error));
    if (!catalog->contents->model.texts.count)
        return FAIL(error, ENODATA, "%s has no mapfile.csv for this CPU and no JSON files", root);
    if (!folders->architecture[0])
        return 0;
    return catalog_index_read(&catalog->contents->architecture, folders->architecture, error);
}

int catalog_check(struct catalog *catalog, tly_error *error)
{
    if (!catalog->contents) {
        catalog->contents = calloc(1, sizeof *catalog->contents);
        if (!catalog->contents)
            return FAIL_MEMORY(error);
        read_contents(catalog, &catalog->contents->failure);
    }
    return error_pass_on(error, &catalog->contents->failure);
}

/* A catalog that does not know this machine is only an empty one. */
static int load(struct catalog *catalog, tly_error *error)
{
    int code = catalog_check(catalog, error);
    return code == -ENODATA && !catalog->cpu_id ? 0 : code;
}

/* 1 if the entry is of the wanted kind, and then sets its fields. */
static int read_fields(const struct catalog *catalog, struct catalog_entry *entry, bool is_metric,
                       struct entry_fields *fields, tly_error *error)
{
    if (!entry->is_inherited && entry->is_metric != is_metric)
        return 0;
    TRY(catalog_entry_parse(entry, error));
    *fields = (struct entry_fields){.own = entry->fields};
    const char *name = entry_field(fields, "ArchStdEvent");
    if (!name)
        return 1;
    size_t count;
    struct catalog_entry *standard =
        catalog_index_find(&catalog->contents->architecture, name, &count);
    if (!count)
        return FAIL(error, EINVAL, "%s: no file beside mapfile.csv defines the ArchStdEvent %s",
                    entry->file, name);
    TRY(catalog_entry_parse(standard, error));
    fields->inherited = standard->fields;
    return !entry->is_inherited || standard->is_metric == is_metric;
}

static int load_pmus(struct catalog_contents *contents, tly_error *error)
{
    return EXCHANGE(contents->has_read_pmus, true) ? 0
                                                   : identified_pmus_read(&contents->pmus, error);
}

static int load_system(struct catalog_contents *contents, tly_error *error)
{
    TRY(load_pmus(contents, error));
    if (!EXCHANGE(contents->has_read_system, true) && contents->pmus.list.count &&
        contents->folders.architecture[0])
        catalog_index_read_systems(&contents->system, contents->folders.architecture,
                                   3 /* VENDOR/CHIP/sys */, &contents->system_failure);
    return error_pass_on(error, &contents->system_failure);
}

struct walk {
    struct catalog *catalog;
    const char *name; /* or NULL for all */
    event_definition_visitor *visit_event;
    metric_definition_visitor *visit_metric;
    void *context;
    tly_error *error;
};

static int visit_on(const struct walk *walk, const struct entry_fields *fields, const char *pmu)
{
    return walk->visit_metric
               ? entry_visit_metric(fields, walk->visit_metric, walk->context, walk->error)
               : entry_visit_event(fields, pmu, walk->visit_event, walk->context, walk->error);
}

/* An event with a Compat is visited for each PMU that has it, and such a metric once if any has. */
static int visit_entry(const struct walk *walk, const struct entry_fields *fields)
{
    struct entry_pmu kind = entry_pmu(fields);
    const char *compat = entry_field(fields, "Compat");
    if (!compat)
        return visit_on(walk, fields, kind.name);
    TRY(load_pmus(walk->catalog->contents, walk->error));
    ARRAY_EACH (pmu, &walk->catalog->contents->pmus.list) {
        if (!identified_pmu_matches(pmu, kind.name, compat))
            continue;
        TRY(visit_on(walk, fields, pmu->name));
        if (walk->visit_metric)
            break;
    }
    return 0;
}

/* 1 if the index has an entry of the walk's name and kind. */
static int walk_index(const struct walk *walk, const struct catalog_index *index)
{
    size_t count;
    struct catalog_entry *entries = catalog_index_find(index, walk->name, &count);
    bool has_any = false;
    for (size_t i = 0; i < count; i++) {
        struct entry_fields fields;
        int is_wanted =
            read_fields(walk->catalog, &entries[i], walk->visit_metric, &fields, walk->error);
        TRY(is_wanted > 0 ? visit_entry(walk, &fields) : is_wanted);
        has_any |= is_wanted;
    }
    return has_any;
}

static int walk_catalog(const struct walk *walk)
{
    TRY(load(walk->catalog, walk->error));
    struct catalog_contents *contents = walk->catalog->contents;
    int found = walk_index(walk, &contents->model);
    if (found < 0 || (found && walk->name))
        return MIN(found, 0);
    TRY(load_system(contents, walk->error));
    TRY(walk_index(walk, &contents->system));
    return 0;
}

static int each_event(void *source, const char *name, event_definition_visitor *visit,
                      void *context, tly_error *error)
{
    return walk_catalog(&(struct walk){source, name, visit, NULL, context, error});
}

int catalog_each_metric(struct catalog *catalog, metric_definition_visitor *visit, void *context,
                        tly_error *error)
{
    return walk_catalog(&(struct walk){catalog, NULL, NULL, visit, context, error});
}

struct event_lookups catalog_lookups(struct catalog *catalog)
{
    return (struct event_lookups){each_event, catalog, .cpu_id = catalog->cpu_id};
}

void catalog_free(struct catalog *catalog)
{
    if (!catalog->contents)
        return;
    catalog_index_free(&catalog->contents->model);
    catalog_index_free(&catalog->contents->architecture);
    catalog_index_free(&catalog->contents->system);
    identified_pmus_free(&catalog->contents->pmus);
    free(TAKE(catalog->contents));
}
