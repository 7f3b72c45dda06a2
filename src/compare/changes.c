#include "compare/changes.h"

#include "base/scope.h"

#include <string.h>

enum {
    SIDES = 2,
    PATH_SHARE = 20 /* a path gets a row if its change is a twentieth of the largest */
};

/* How many fields of a struct function_name must agree. */
enum likeness {
    SAME_NAME = 1,
    SAME_PARAMETERS,
    SAME_UNIT,
    SAME_OBJECT
};

/* The two runs as one, whose counts are the later's less the earlier's. */
struct join {
    const struct function_counts *sides[SIDES];
    uint32_t *numbers[SIDES]; /* in `both` plus one, by a side's function; 0 until it is joined */
    struct function_counts both;
    ARRAY(const char *) labels; /* by function of `both` */
};

static void join_free(struct join *join)
{
    for (size_t side = 0; side < SIDES; side++)
        free(join->numbers[side]);
    function_counts_free(&join->both);
    array_free(&join->labels);
}

static ssize_t number_likeness(struct intern *keys, struct function_name called,
                               enum likeness likeness)
{
    const char *fields[] = {called.name, called.parameters, called.unit, called.object};
    uint64_t key[LENGTH_OF(fields)] = {0};
    for (size_t i = 0; i < likeness; i++) {
        ssize_t number = intern_bytes(keys, fields[i], strlen(fields[i]) + 1);
        TRY(number);
        key[i] = number + 1;
    }
    return intern_bytes(keys, key, sizeof key);
}

static int join_as(struct join *join, size_t side, size_t function, struct function_name called)
{
    uint64_t cost = join->sides[side]->functions.items[function].cost;
    ssize_t number = function_counts_add(&join->both, called, side ? cost : -cost);
    join->numbers[side][function] = MAX(number + 1, 0);
    return MIN(number, 0);
}

/* Joins the functions that are left where each side has just one of that likeness. */
static int join_pairs(struct join *join, enum likeness likeness)
{
    const uint64_t several = UINT64_MAX;
    AUTO(intern_free) struct intern keys = {0};
    AUTO(map_free) struct map found = {0}; /* the function plus one, by key and side */
    for (size_t side = 0; side < SIDES; side++)
        for (size_t i = 0; i < join->sides[side]->functions.count; i++) {
            if (join->numbers[side][i])
                continue;
            ssize_t key =
                number_likeness(&keys, join->sides[side]->functions.items[i].called, likeness);
            uint64_t *one = key < 0 ? NULL : map_upsert(&found, key * SIDES + side);
            if (!one)
                return -ENOMEM;
            *one = *one ? several : i + 1;
        }
    MAP_EACH (later, &found) {
        const uint64_t *earlier = later->key % SIDES ? map_find(&found, later->key - 1) : NULL;
        if (!earlier || *earlier == several || later->value == several)
            continue;
        struct function_name called = join->sides[1]->functions.items[later->value - 1].called;
        TRY(join_as(join, 0, *earlier - 1, called));
        TRY(join_as(join, 1, later->value - 1, called));
    }
    return 0;
}

/* A program may be renamed, and a function may move to another file or gain a parameter. */
static int join_functions(struct join *join)
{
    bool has_only_names = !*join->sides[0]->functions.items->called.object;
    for (enum likeness likeness = SAME_OBJECT; !has_only_names && likeness; likeness--)
        TRY(join_pairs(join, likeness));
    for (size_t side = 0; side < SIDES; side++)
        for (size_t i = 0; i < join->sides[side]->functions.count; i++) {
            struct function_name called = join->sides[side]->functions.items[i].called;
            if (!join->numbers[side][i])
                TRY(join_as(join, side, i,
                            has_only_names ? (struct function_name){called.name, "", "", ""}
                                           : called));
        }
    return 0;
}

/* A function gets each field in which it differs from one that is alike so far. */
static int label_functions(struct join *join, struct intern *labels)
{
    AUTO(intern_free) struct intern keys = {0};
    AUTO(map_free) struct map sizes = {0}; /* of each likeness */
    for (int pass = 0; pass < 2; pass++)
        ARRAY_EACH (function, &join->both.functions) {
            struct function_name called = function->called;
            uint64_t alike[SAME_OBJECT + 1];
            for (enum likeness likeness = SAME_NAME; likeness <= SAME_OBJECT; likeness++) {
                ssize_t key = number_likeness(&keys, called, likeness);
                uint64_t *size = key < 0 ? NULL : map_upsert(&sizes, key);
                if (!size)
                    return -ENOMEM;
                alike[likeness] = *size += !pass;
            }
            if (!pass)
                continue;
            bool has_unit = alike[SAME_UNIT] < alike[SAME_PARAMETERS] && *called.unit;
            bool has_object = alike[SAME_OBJECT] < alike[SAME_UNIT];
            const char *label = intern_format(
                labels, "%s%s%s%s%s%s%s%s", called.name,
                alike[SAME_PARAMETERS] < alike[SAME_NAME] ? called.parameters : "",
                has_unit ? " (" : "", has_unit ? called.unit : "", has_unit ? ")" : "",
                has_object ? " [" : "", has_object ? called.object : "", has_object ? "]" : "");
            if (!label || !ARRAY_PUSH(&join->labels, label))
                return -ENOMEM;
        }
    return 0;
}

static uint64_t size_of(int64_t change)
{
    return change < 0 ? -(uint64_t)change : (uint64_t)change;
}

static int by_function_change(const void *first, const void *second)
{
    const struct function_change *a = first, *b = second;
    return ORDER_OF(size_of(b->cost), size_of(a->cost)) ?: strcmp(a->name, b->name);
}

static int list_functions(struct changes *changes, const struct join *join)
{
    for (size_t i = 0; i < join->labels.count; i++) {
        int64_t change = (int64_t)join->both.functions.items[i].cost;
        if (change && !ARRAY_PUSH(&changes->functions,
                                  (struct function_change){join->labels.items[i], change}))
            return -ENOMEM;
    }
    ARRAY_SORT(&changes->functions, by_function_change);
    return 0;
}

/* Paths */

static int join_paths(struct join *join, size_t side)
{
    const struct function_counts *counts = join->sides[side];
    AUTO_FREE uint32_t *joined = calloc(counts->paths.count + 1, sizeof *joined);
    for (size_t i = 0; joined && i < counts->paths.count; i++) {
        struct counted_path path = counts->paths.items[i];
        ssize_t number = function_counts_add_path(
            &join->both,
            (struct counted_path){joined[path.parent], join->numbers[side][path.function] - 1,
                                  side ? path.cost : -path.cost});
        TRY(number);
        joined[i + 1] = number + 1;
    }
    return joined ? 0 : -ENOMEM;
}

static int add_path(struct changes *changes, const struct join *join, size_t number)
{
    const struct counted_path *paths = join->both.paths.items;
    size_t depth = 0;
    for (size_t at = number + 1; at; at = paths[at - 1].parent)
        depth++;
    AUTO_FREE const char **names = calloc(depth, sizeof *names);
    for (size_t at = number + 1, place = depth; names && at; at = paths[at - 1].parent)
        names[--place] = join->labels.items[paths[at - 1].function];
    struct path_change change = {
        names ? intern_copy(&changes->storage, names, depth * sizeof *names) : NULL, depth,
        (int64_t)paths[number].cost};
    return change.names && ARRAY_PUSH(&changes->paths, change) ? 0 : -ENOMEM;
}

static int by_path_change(const void *first, const void *second)
{
    const struct path_change *a = first, *b = second;
    return ORDER_OF(size_of(b->cost), size_of(a->cost))
               ?: ORDER_OF(a->depth, b->depth)
                      ?: strcmp(a->names[a->depth - 1], b->names[b->depth - 1]);
}

/* A change that is spread over many paths is told once, at the caller that they share. */
static int list_paths(struct changes *changes, struct join *join)
{
    struct counted_path *paths = join->both.paths.items;
    size_t count = join->both.paths.count;
    AUTO_FREE struct {
        uint64_t inclusive;
        bool has_row_below;
    } *sums = calloc(count + 1, sizeof *sums);
    if (!sums)
        return -ENOMEM;
    uint64_t largest = 0;
    for (size_t i = count; i; i--) {
        sums[paths[i - 1].parent].inclusive += sums[i].inclusive += paths[i - 1].cost;
        largest = MAX(largest, size_of((int64_t)sums[i].inclusive));
    }
    for (size_t i = count; i; i--) {
        struct counted_path *path = &paths[i - 1];
        if (path->parent && !sums[i].has_row_below &&
            size_of((int64_t)sums[i].inclusive) <= largest / PATH_SHARE) {
            paths[path->parent - 1].cost += path->cost;
            continue;
        }
        sums[path->parent].has_row_below = true;
        if (path->cost)
            TRY(add_path(changes, join, i - 1));
    }
    ARRAY_SORT(&changes->paths, by_path_change);
    return 0;
}

static int find(struct changes *changes, struct join *join)
{
    for (size_t side = 0; side < SIDES; side++)
        if (!(join->numbers[side] =
                  calloc(join->sides[side]->functions.count + 1, sizeof(uint32_t))))
            return -ENOMEM;
    TRY(join_functions(join));
    TRY(label_functions(join, &changes->storage));
    TRY(list_functions(changes, join));
    if (!changes->functions.count || !join->sides[0]->paths.count || !join->sides[1]->paths.count)
        return 0;
    for (size_t side = 0; side < SIDES; side++)
        TRY(join_paths(join, side));
    return list_paths(changes, join);
}

int changes_find(struct changes *changes, const struct function_counts *from,
                 const struct function_counts *to, tly_error *error)
{
    AUTO(join_free) struct join join = {{from, to}};
    return from->functions.count && to->functions.count && find(changes, &join) < 0
               ? FAIL_MEMORY(error)
               : 0;
}

int changes_balance(struct changes *changes, int64_t total, bool is_noisy, tly_error *error)
{
    static const char *const names[] = {"[rounding]", "[variation between runs]"};
    const char *const *name = &names[is_noisy];
    int64_t in_functions = 0, in_paths = 0;
    ARRAY_EACH (change, &changes->functions)
        in_functions += change->cost;
    ARRAY_EACH (change, &changes->paths)
        in_paths += change->cost;
    if ((changes->functions.count && in_functions != total &&
         !ARRAY_PUSH(&changes->functions, (struct function_change){*name, total - in_functions})) ||
        (changes->paths.count && in_paths != total &&
         !ARRAY_PUSH(&changes->paths, (struct path_change){name, 1, total - in_paths})))
        return FAIL_MEMORY(error);
    ARRAY_SORT(&changes->functions, by_function_change);
    ARRAY_SORT(&changes->paths, by_path_change);
    return 0;
}

void changes_free(struct changes *changes)
{
    array_free(&changes->functions);
    array_free(&changes->paths);
    intern_free(&changes->storage);
}
