#include "exact/benchmarks.h"

#include "exact/account.h"
#include "exact/arena.h"
#include "exact/benchmark_functions.h"

#include <fnmatch.h>
#include <string.h>

static const void *checked_at(const struct exact_engine *engine, uint64_t offset, size_t size)
{
    return arena_room_at(engine, offset, sizeof(uint64_t)) >= size
               ? (const char *)engine->arena + offset
               : NULL;
}

static uint64_t patterns_matching(const struct exact_options *options, const char *name)
{
    uint64_t bits = 0;
    for (size_t i = 0; i < options->benchmark_pattern_count; i++)
        if (!fnmatch(options->benchmark_patterns[i], name, FNM_LEADING_DIR))
            bits |= pattern_bit(i);
    return bits;
}

/* Returns its place in the list plus one, 0 if it is not to be reported, or -ENOMEM. */
static ssize_t find_benchmark(struct exact_benchmarks *benchmarks,
                              const struct exact_engine *engine,
                              const struct benchmark_label *label)
{
    uint64_t offset = label ? label->name_offset : 0;
    int room = (int)MIN(arena_room_at(engine, offset, 1), MAX_PATH_SIZE);
    if (!label || !room)
        return 0;
    const char *name =
        intern_format(&benchmarks->strings, "%.*s", room, (const char *)engine->arena + offset);
    uint64_t patterns = name ? patterns_matching(&engine->options, name) : 0;
    benchmarks->matched_patterns |= patterns;
    if (name && label->is_unmatched && engine->options.benchmark_pattern_count && !patterns)
        return 0;
    uint64_t key[] = {(uintptr_t)name, label->iterations};
    ssize_t place = name ? INTERN_ITEM(&benchmarks->keys, key, sizeof key, &benchmarks->list,
                                       (struct exact_benchmark){name, key[1]})
                         : -ENOMEM;
    return place < 0 ? place : place + 1;
}

static void add_counts(uint64_t *sums, const struct account *account)
{
    for (size_t i = 0; i < TASK_COUNTS; i++)
        sums[i] += account->counts[i];
}

/* An account is in its outer one's benchmarks, and in its own, whose place plus one is `own`. */
static int add_account(struct exact_benchmarks *benchmarks, const struct account *account,
                       uint64_t offset, uint32_t own)
{
    size_t first = benchmarks->members.count, count;
    exact_benchmarks_of(benchmarks, account->outer_offset, &count);
    if (!ARRAY_RESERVE(&benchmarks->members, first + count + 2))
        return -ENOMEM;
    const uint32_t *outer = exact_benchmarks_of(benchmarks, account->outer_offset, &count);
    uint32_t *members = benchmarks->members.items + first + 1;
    for (size_t i = 0; i < count; i++)
        own = (members[i] = outer[i]) + 1 == own ? 0 : own;
    if (own)
        members[count++] = own - 1;
    members[-1] = count;
    benchmarks->members.count += 1 + count;
    for (size_t i = 0; i < count; i++)
        add_counts(benchmarks->list.items[members[i]].counts, account);
    if (count)
        add_counts(benchmarks->counts, account);
    return map_put(&benchmarks->places, offset, first) ? 0 : -ENOMEM;
}

static int read_accounts(struct exact_benchmarks *benchmarks, const struct exact_engine *engine)
{
    AUTO(array_free) ARRAY(uint64_t) offsets = {0};
    AUTO(map_free) struct map counted_labels = {0};
    const struct account *account;
    for (uint64_t offset = engine->arena->benchmarks.newest_account;
         offsets.count < MAX_ACCOUNTS && (account = checked_at(engine, offset, sizeof *account));
         offset = account->older_offset)
        if (!ARRAY_PUSH(&offsets, offset))
            return -ENOMEM;
    while (offsets.count) {
        uint64_t offset = offsets.items[--offsets.count];
        account = checked_at(engine, offset, sizeof *account);
        const struct benchmark_label *label =
            checked_at(engine, account->label_offset, sizeof *label);
        ssize_t own = find_benchmark(benchmarks, engine, label);
        uint64_t *is_counted = own < 0 ? NULL : map_upsert(&counted_labels, (uintptr_t)label);
        if (!is_counted)
            return -ENOMEM;
        if (own && !EXCHANGE(*is_counted, true))
            benchmarks->list.items[own - 1].calls += label->calls;
        TRY(add_account(benchmarks, account, offset, own));
    }
    return 0;
}

int exact_benchmarks_read(struct exact_benchmarks *benchmarks, const struct exact_engine *engine,
                          tly_error *error)
{
    benchmarks->has_read_clock = engine->arena->has_read_clock;
    benchmarks->matched_patterns = benchmark_functions_matched(engine);
    return read_accounts(benchmarks, engine) < 0 ? FAIL_MEMORY(error) : 0;
}

const uint32_t *exact_benchmarks_of(const struct exact_benchmarks *benchmarks, uint64_t account,
                                    size_t *count)
{
    const uint64_t *place = map_find(&benchmarks->places, account);
    *count = place ? benchmarks->members.items[*place] : 0;
    return place ? benchmarks->members.items + *place + 1 : NULL;
}

void exact_benchmarks_free(struct exact_benchmarks *benchmarks)
{
    array_free(&benchmarks->list);
    array_free(&benchmarks->members);
    intern_free(&benchmarks->keys);
    intern_free(&benchmarks->strings);
    map_free(&benchmarks->places);
}
