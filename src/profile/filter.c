#include "profile/filter.h"

#include "base/text.h"
#include "profile/labels.h"

#include <fnmatch.h>
#include <string.h>

enum {
    ITEM_SIZE = 256
};

bool name_matches(const char *pattern, const char *name)
{
    if (text_starts_with(name, pattern) && strchr("(", name[strlen(pattern)]))
        return true;
    /* "[kernel]" is a name, and not a choice of one letter. */
    return strpbrk(pattern, "*?") && !fnmatch(pattern, name, 0);
}

/* The next item of a comma list that is not empty, or NULL. */
static const char *next_item(const char **list, char item[ITEM_SIZE])
{
    while (**list) {
        size_t length = strcspn(*list, ",");
        snprintf(item, ITEM_SIZE, "%.*s", (int)length, *list);
        *list += length + ((*list)[length] == ',');
        const char *trimmed = text_trim(item);
        if (*trimmed)
            return trimmed;
    }
    return NULL;
}

int filter_check(const struct profile_filter *wanted, tly_error *error)
{
    char buffer[ITEM_SIZE];
    uint64_t id;
    for (const char *list = wanted->processes ?: "", *item; (item = next_item(&list, buffer));)
        if (!text_to_u64(item, &id))
            return FAIL(error, EINVAL, "'%s' is not a process ID", item);
    return 0;
}

static bool is_listed(const char *list, int32_t id, const char *name)
{
    char buffer[ITEM_SIZE];
    uint64_t number;
    for (const char *item; (item = next_item(&list, buffer));)
        if (text_to_u64(item, &number) ? number == (uint64_t)id : name_matches(item, name))
            return true;
    return false;
}

typedef bool filter_test(const struct filter *filter, uint32_t number);

static bool test_thread(const struct filter *filter, uint32_t number)
{
    const struct profile_filter *wanted = filter->wanted;
    const struct profile_thread *thread = &filter->profile->threads.items[number];
    return (!wanted->threads || is_listed(wanted->threads, thread->tid, thread->name)) &&
           (!wanted->processes || is_listed(wanted->processes, thread->pid, ""));
}

static bool has_ids(const char *list)
{
    char buffer[ITEM_SIZE];
    uint64_t id;
    for (const char *item; list && (item = next_item(&list, buffer));)
        if (text_to_u64(item, &id))
            return true;
    return false;
}

static const struct profile_thread *first_wanted(const struct profile_filter *wanted,
                                                 const struct profile *profile)
{
    for (size_t i = 0; i < profile->threads.count; i++)
        if (test_thread(&(struct filter){.wanted = wanted, .profile = profile}, i))
            return &profile->threads.items[i];
    return NULL;
}

int filter_check_comparison(const struct profile_filter *wanted, const struct profile *profile,
                            const struct profile *baseline, tly_error *error)
{
    if (!has_ids(wanted->threads) && !has_ids(wanted->processes))
        return 0;
    const struct profile_thread *later = first_wanted(wanted, profile);
    const struct profile_thread *earlier = first_wanted(wanted, baseline);
    if (!later == !earlier)
        return 0;
    /* If both recordings are of one process, the thread did run in only one of them. */
    ARRAY_EACH (thread, later ? &baseline->threads : &profile->threads)
        if (thread->pid == (later ?: earlier)->pid)
            return 0;
    int code =
        FAIL(error, EINVAL, "the %s recording has none of those IDs, as each run has its own",
             later ? "earlier" : "later");
    error_hint(error, "give thread names, or the IDs from both recordings; "
                      "'tallyho report --sort thread' lists them");
    return code;
}

static bool test_function(const struct filter *filter, uint32_t number)
{
    return function_matches(filter->wanted->function, &filter->profile->functions.items[number]);
}

static bool test_object(const struct filter *filter, uint32_t number)
{
    const struct profile_object *object = &filter->profile->objects.items[number];
    return name_matches(filter->wanted->object, object->name) ||
           name_matches(filter->wanted->object, object->path);
}

static bool passes(struct filter *filter, struct map *verdicts, filter_test *test, uint32_t number)
{
    const uint64_t *known = map_find(verdicts, number);
    if (known)
        return *known;
    bool verdict = test(filter, number);
    map_put(verdicts, number, verdict); /* without memory, it is only tested again */
    return verdict;
}

bool filter_keeps(struct filter *filter, uint64_t time, uint32_t thread, struct profile_stack stack)
{
    const struct profile_filter *wanted = filter->wanted;
    if (time < wanted->from || (wanted->until && time >= wanted->until))
        return false;
    if ((wanted->threads || wanted->processes) &&
        !passes(filter, &filter->threads, test_thread, thread))
        return false;
    if (wanted->object && !passes(filter, &filter->objects, test_object,
                                  filter->profile->functions.items[stack.functions[0]].object))
        return false;
    for (size_t i = 0; wanted->function && i < stack.depth; i++)
        if (passes(filter, &filter->functions, test_function, stack.functions[i]))
            return true;
    return !wanted->function;
}

void filter_free(struct filter *filter)
{
    map_free(&filter->threads);
    map_free(&filter->functions);
    map_free(&filter->objects);
}
