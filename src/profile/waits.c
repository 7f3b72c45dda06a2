#include "profile/waits.h"

#include "base/scope.h"

#include <string.h>

enum {
    LEAVES_OF_A_SITE = 4
};

const char *thread_state_name(enum thread_state state)
{
    return state == THREAD_RUNNING ? "running" : state == THREAD_RUNNABLE ? "runnable" : "blocked";
}

bool function_is_wait(const struct profile *profile, uint32_t function)
{
    return !strcmp(object_of(profile, function)->path, WAIT_OBJECT);
}

struct long_text wait_text(const struct profile *profile, uint32_t leaf)
{
    const char *name = profile->functions.items[leaf].identity.name;
    size_t length = strlen(name);
    return length < 2 ? text_format("%s", name) : text_format("%.*s", (int)length - 2, name + 1);
}

static int compare_rows(const void *first, const void *second)
{
    const struct wait_row *a = first, *b = second;
    return ORDER_OF(b->weight.period, a->weight.period)
               ?: memcmp(&a->site, &b->site, sizeof a->site);
}

struct site_rows {
    size_t rows, last;
};

/* A thousand threads may each wait on a socket of their own at one line. */
static int merge_light_leaves(wait_table *table)
{
    AUTO(intern_free) struct intern sites = {0};
    AUTO(array_free) ARRAY(struct site_rows) shown = {0};
    size_t kept = 0;
    for (size_t i = 0; i < table->count; i++) {
        struct wait_row row = table->items[i];
        struct wait_site site = row.site;
        site.leaf = 0;
        ssize_t number = intern_bytes(&sites, &site, sizeof site);
        if (number < 0 || !ARRAY_GROW_TO(&shown, (size_t)number))
            return -ENOMEM;
        if (shown.items[number].rows++ < LEAVES_OF_A_SITE) {
            table->items[shown.items[number].last = kept++] = row;
        } else {
            weight_add(&table->items[shown.items[number].last].weight, row.weight);
            table->items[shown.items[number].last].others++;
        }
    }
    table->count = kept;
    return 0;
}

int wait_table_build(wait_table *table, const struct profile_event *event, bool is_complete)
{
    ARRAY_EACH (bucket, &event->waits.rows) {
        struct wait_row row = {.weight = bucket->weight};
        memcpy(&row.site, bucket->key, sizeof row.site);
        if (!ARRAY_PUSH(table, row))
            return -ENOMEM;
    }
    ARRAY_SORT(table, compare_rows);
    TRY(is_complete ? 0 : merge_light_leaves(table));
    ARRAY_SORT(table, compare_rows);
    return 0;
}
