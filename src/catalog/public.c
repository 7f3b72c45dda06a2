/* tly_catalog. libtallyho reaches it only through the function that it begins with. */
#include <tallyho/tools.h>

#include "base/scope.h"
#include "catalog/catalog.h"

#include <string.h>

struct tly_catalog {
    struct event_lookups lookups;
    struct catalog catalog;
    pthread_mutex_t lock; /* entries are parsed as they are used */
    char *folder, *cpu_id;
};

static int each_definition(void *source, const char *name, event_definition_visitor *visit,
                           void *context, tly_error *error)
{
    tly_catalog *self = source;
    HOLD_LOCK(&self->lock);
    struct event_lookups own = catalog_lookups(&self->catalog);
    return own.each_definition(own.source, name, visit, context, error);
}

static int set_up(tly_catalog *self, const char *folder, const char *cpu_id, tly_error *error)
{
    if ((folder && !(self->folder = strdup(folder))) ||
        (cpu_id && !(self->cpu_id = strdup(cpu_id))))
        return FAIL_MEMORY(error);
    self->catalog = (struct catalog){self->folder, self->cpu_id};
    self->lookups = (struct event_lookups){each_definition, self, .cpu_id = self->cpu_id};
    return folder || cpu_id ? catalog_check(&self->catalog, error) : 0;
}

struct catalog catalog_of_public(const tly_catalog *catalog)
{
    return catalog ? (struct catalog){catalog->folder, catalog->cpu_id} : (struct catalog){0};
}

tly_catalog *tly_catalog_open(const char *folder, const char *cpu_id, tly_error *error)
{
    tly_catalog *self = malloc(sizeof *self);
    if (!self) {
        error_set(error, ENOMEM, "out of memory");
        return NULL;
    }
    *self = (tly_catalog){.lock = PTHREAD_MUTEX_INITIALIZER};
    if (set_up(self, folder, cpu_id, error) < 0)
        tly_catalog_close(TAKE(self));
    return self;
}

void tly_catalog_close(tly_catalog *catalog)
{
    if (!catalog)
        return;
    catalog_free(&catalog->catalog);
    free(catalog->folder);
    free(catalog->cpu_id);
    free(catalog);
}
