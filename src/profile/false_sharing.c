#include "profile/false_sharing.h"

#include "profile/accesses.h"

#include <stdlib.h>
#include <string.h>

/* With fewer samples, an offset that all threads write often seems to be one thread's own. */
enum {
    LEAST_OWN_SAMPLES = 3
};

static int by_place(const void *left, const void *right)
{
    const struct profile_store *a = left, *b = right;
    return ORDER_OF(a->pid, b->pid) ?: ORDER_OF(a->address, b->address)
               ?: ORDER_OF(a->tid, b->tid) ?: ORDER_OF(a->function, b->function);
}

static int by_samples(const void *left, const void *right)
{
    const struct shared_line *a = left, *b = right;
    return ORDER_OF(b->samples, a->samples) ?: by_place(a->stores, b->stores);
}

/* Whether two threads each have an offset of their own. An offset is a thread's own even if another
 * has written it once in a long while, as when it was set up. */
static bool is_falsely_shared(const struct shared_line *line)
{
    const struct profile_store *end = line->stores + line->store_count, *first_owner = NULL;
    for (const struct profile_store *store = line->stores; store < end;) {
        const struct profile_store *owner = store;
        uint64_t all = 0, most = 0, own = 0;
        for (uint64_t address = store->address; store < end && store->address == address; store++) {
            own = (all && store->tid == store[-1].tid ? own : 0) + store->samples;
            all += store->samples;
            owner = own > most ? store : owner;
            most = MAX(most, own);
        }
        if (most < LEAST_OWN_SAMPLES || (all - most) * 20 > all)
            continue;
        if (first_owner && first_owner->tid != owner->tid)
            return true;
        first_owner = owner;
    }
    return false;
}

int false_sharing_find(struct false_sharing *found, const struct profile_event *event)
{
    size_t count = event->stores.count;
    if (!count)
        return 0;
    struct profile_store *store = found->stores = calloc(count, sizeof *store);
    if (!store)
        return -ENOMEM;
    qsort(memcpy(store, event->stores.items, count * sizeof *store), count, sizeof *store,
          by_place);
    for (const struct profile_store *end = store + count; store < end;) {
        struct shared_line line = {store->address - store->address % CACHE_LINE_SIZE, 0, store};
        for (; store < end && store->pid == line.stores->pid &&
               store->address - line.address < CACHE_LINE_SIZE;
             store++)
            line.samples += store->samples;
        line.store_count = store - line.stores;
        if (is_falsely_shared(&line) && !ARRAY_PUSH(&found->lines, line))
            return -ENOMEM;
    }
    ARRAY_SORT(&found->lines, by_samples);
    return 0;
}

void false_sharing_free(struct false_sharing *found)
{
    array_free(&found->lines);
    free(found->stores);
}
