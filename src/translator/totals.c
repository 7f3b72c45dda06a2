/* Summing every block at every call would be slow. So from the first call on, blocks are
 * translated to mark their group when they run, and only the marked groups are summed again. */
#include "translator/totals.h"

#include "translator/accounts.h"
#include "translator/counter.h"

enum {
    MARKS_AT_ONCE = 32
};

struct running_totals {
    uint64_t all[ENGINE_COUNTS];
    uint64_t runs_seen[MAX_BLOCKS];
};

static void update_group(struct thread *thread, size_t group)
{
    struct running_totals *totals = thread->running_totals;
    thread->slab->has_run[group] = false;
    for (size_t block = group * BLOCKS_IN_GROUP; block < (group + 1) * BLOCKS_IN_GROUP; block++) {
        uint64_t runs = thread->slab->runs[block] - totals->runs_seen[block];
        if (!runs)
            continue;
        totals->runs_seen[block] += runs;
        for (int count = 0; count < ENGINE_COUNTS; count++)
            totals->all[count] += runs * image->weights[block].of[count];
    }
}

static bool is_any_marked(const uint8_t *marks)
{
    uint64_t words[MARKS_AT_ONCE / 8];
    memcpy(words, marks, sizeof words);
    return words[0] | words[1] | words[2] | words[3];
}

const uint64_t *totals_update(struct thread *thread)
{
    size_t group_count = round_up(image->block_count, BLOCKS_IN_GROUP) / BLOCKS_IN_GROUP;
    uint8_t *marks = thread->slab->has_run;
    if (!thread->running_totals) {
        HOLD_IMAGE_LOCK;
        counters_mark_groups();
        thread->running_totals = reserve(sizeof *thread->running_totals);
        memset(marks, true, group_count);
    }
    for (size_t first = 0; first < group_count; first += MARKS_AT_ONCE)
        if (is_any_marked(marks + first))
            for (size_t group = first; group < first + MARKS_AT_ONCE; group++)
                if (marks[group])
                    update_group(thread, group);
    return thread->running_totals->all;
}

void totals_forget(struct thread *thread)
{
    if (thread->running_totals)
        SYSTEM(munmap, TAKE(thread->running_totals), sizeof(struct running_totals));
}
