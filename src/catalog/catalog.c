#include "catalog/catalog.h"

#include "base/scope.h"
#include "catalog/entry.h"
#include "catalog/index.h"
#include "catalog/mapfile.h"
#include "event/processor.h"

struct catalog_contents {
    struct catalog_index model, architecture;
    tly_error failure; /* -ENODATA if there is just nothing for this CPU */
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
    char own[PATH_MAX];
    const char *root = catalog->folder ?: standard_folder(own);
    if (!root)
        return 0;
    struct catalog_place place;
    TRY(catalog_locate(&place, root, catalog->cpu_id ?: processor_of_host().text, error));
    TRY(catalog_index_read(&catalog->contents->model, place.model, error));
    if (!catalog->contents->model.texts.count)
        return FAIL(error, ENODATA, "%s has no mapfile.csv for this CPU and no JSON files", root);
    if (!place.architecture[0])
        return 0;
    return catalog_index_read(&catalog->contents->architecture, place.architecture, error);
}

int catalog_check(struct catalog *catalog, tly_error *error)
{
    if (!catalog->contents) {
        catalog->contents = calloc(1, sizeof *catalog->contents);
        if (!catalog->contents)
            return FAIL_MEMORY(error);
        read_contents(catalog, &catalog->contents->failure);
    }
    const tly_error *failure = &catalog->contents->failure;
    if (failure->code && error)
        *error = *failure;
    return failure->code;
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
    const char *name = json_object_get_string(json_object_object_get(fields->own, "ArchStdEvent"));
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

static int each_event(void *source, const char *name, event_definition_visitor *visit,
                      void *context, tly_error *error)
{
    struct catalog *catalog = source;
    TRY(load(catalog, error));
    size_t count;
    struct catalog_entry *entries = catalog_index_find(&catalog->contents->model, name, &count);
    for (size_t i = 0; i < count; i++) {
        struct entry_fields fields;
        int is_event = read_fields(catalog, &entries[i], false, &fields, error);
        TRY(is_event > 0 ? entry_visit_event(&fields, visit, context, error) : is_event);
    }
    return 0;
}

int catalog_each_metric(struct catalog *catalog, metric_definition_visitor *visit, void *context,
                        tly_error *error)
{
    TRY(load(catalog, error));
    ARRAY_EACH (entry, &catalog->contents->model.entries) {
        struct entry_fields fields;
        int is_metric = read_fields(catalog, entry, true, &fields, error);
        TRY(is_metric > 0 ? entry_visit_metric(&fields, visit, context, error) : is_metric);
    }
    return 0;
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
    free(TAKE(catalog->contents));
}
