#include "profile/groups.h"

#include "base/scope.h"
#include "profile/table.h"

#include <string.h>

static int by_weight(const void *left, const void *right)
{
    const struct group *a = left, *b = right;
    return ORDER_OF(b->self.period, a->self.period)
               ?: ORDER_OF(a->thread, b->thread) ?: ORDER_OF(a->function, b->function);
}

int groups_build(group_table *table, const struct profile *profile,
                 const struct profile_event *event, const struct group_keys *keys)
{
    AUTO(intern_free) struct intern numbers = {0};
    AUTO(map_free) struct map leaders = {0};
    TRY(table_find_leaders(&leaders, profile));
    ARRAY_EACH (entry, &event->entries) {
        const struct profile_thread *thread = &profile->threads.items[entry->thread];
        struct group group = {profile_stack(profile, entry->stack).functions[0], entry->thread,
                              *map_find(&leaders, thread->pid)};
        const struct profile_function *function = &profile->functions.items[group.function];
        const uint64_t values[GROUP_KEYS][2] = {
            [KEY_FUNCTION] = {function->whole},
            [KEY_OBJECT] = {function->object},
            [KEY_THREAD] = {group.thread},
            [KEY_PROCESS] = {group.process},
            [KEY_LINE] = {(uintptr_t)function->file, function->line},
            [KEY_NAME] = {(uintptr_t)thread->name}};
        uint64_t key[GROUP_KEYS][2] = {0};
        for (size_t i = 0; i < keys->count; i++)
            memcpy(key[i], values[keys->items[i]], sizeof *key);
        ssize_t number = INTERN_ITEM(&numbers, key, keys->count * sizeof *key, table, group);
        if (number < 0)
            return -ENOMEM;
        weight_add(&table->items[number].self, entry->weight);
    }
    ARRAY_SORT(table, by_weight);
    return 0;
}
