#include "translator/instruments/simulation/processor_hits.h"

#include "base/array.h"
#include "translator/core/instrument.h"
#include "translator/instruments/simulation/processor_attribution.h"
#include "translator/instruments/simulation/processor_branches.h"
#include "translator/instruments/simulation/processor_memory.h"
#include "translator/runtime/arena.h"

enum {
    USUAL_LINE_BITS = 6
};

struct duties {
    unsigned line_bits; /* 0 if there are no caches */
    bool has_versions, has_nodes, attributes;
};

static inline __attribute__((always_inline)) bool
hits_data(struct caches *caches, const struct block_history *history, const uint64_t *address,
          const uint64_t *end, uint32_t now, unsigned line_bits)
{
#pragma GCC unroll 4
    for (size_t i = 0; i < QUICK_ACCESSES; i++)
        if (!first_level_use(&caches->l1d, *address++ >> line_bits & history->access_masks[i], now))
            return false;
    for (; __builtin_expect(address < end, 0); address++)
        if (!first_level_use(&caches->l1d, (*address >> line_bits) % TABLE_LINES, now))
            return false;
    return true;
}

/* A block that it stops at is left as it was, but that its hits so far are noted. */
static inline __attribute__((always_inline)) const uint64_t *run_hits(struct processor *processor,
                                                                      const uint64_t *log,
                                                                      const uint64_t *end,
                                                                      struct duties duties)
{
    struct block_history *previous = processor->previous, *blocks = processor->blocks;
    struct queued_branch *branch = processor->branches_end;
    uint64_t ticks = 0;
    unsigned depth = processor->return_stack_depth;
    uint32_t now = processor->caches.now;
    OPAQUE(blocks);
    do {
        const uint64_t *next = next_entry(log);
        struct block_history *history = &blocks[logged_number(log)];
        OPAQUE(history);
        depth += history->call_depth_change;
        now++;
        if (SELDOM(--history->credit < 0) || SELDOM(surprises(previous, history)) ||
            SELDOM(depth > processor->return_stack_entries) ||
            SELDOM(duties.has_versions && (*log >> LOG_VERSION_SHIFT & 1) != processor->version) ||
            (duties.line_bits &&
             !(hits_code(&processor->caches, history, now) &&
               hits_data(&processor->caches, history, log + 1 + duties.has_nodes, next, now,
                         duties.line_bits)))) {
            OPAQUE(history); /* or the former values would be kept in registers */
            history->credit++;
            depth -= history->call_depth_change;
            now--;
            break;
        }
        if (duties.has_nodes)
            processor->branch_nodes[branch - processor->branches] =
                EXCHANGE(processor->node, (struct call_node *)log[1]);
        if (duties.attributes)
            attribute_to_block(processor->attribution, logged_number(log), processor->node,
                               retiring_part(history->ticks), core_part(history->ticks));
        branch->from = previous;
        branch->to = history;
        branch = (struct queued_branch *)((char *)branch + previous->queued_bytes);
        ticks += history->ticks;
        previous = history;
        log = next;
    } while (log < end);
    processor->previous = previous;
    processor->branches_end = branch;
    processor->return_stack_depth = depth;
    processor->caches.now = now;
    processor->amounts[AMOUNT_RETIRING_CYCLES] += retiring_part(ticks);
    processor->amounts[AMOUNT_CORE_CYCLES] += core_part(ticks);
    return log;
}

static unsigned line_bits_of(const struct processor *processor)
{
    return processor->parts & SIMULATES_CACHES ? __builtin_ctz(processor->model->line_size) : 0;
}

static const uint64_t *run_counted_hits(struct processor *processor, const uint64_t *log,
                                        const uint64_t *end)
{
    return run_hits(processor, log, end, (struct duties){USUAL_LINE_BITS});
}

static const uint64_t *run_attributed_hits(struct processor *processor, const uint64_t *log,
                                           const uint64_t *end)
{
    return run_hits(processor, log, end, (struct duties){USUAL_LINE_BITS, false, true, true});
}

static const uint64_t *run_any_hits(struct processor *processor, const uint64_t *log,
                                    const uint64_t *end)
{
    return run_hits(processor, log, end,
                    (struct duties){line_bits_of(processor), true, processor->attribution,
                                    attributes(processor)});
}

hit_loop *hit_loop_for(const struct processor *processor)
{
    if (arena->access_period)
        return NULL;
    if (line_bits_of(processor) != USUAL_LINE_BITS || instruments.have_versions)
        return run_any_hits;
    return processor->attribution ? run_attributed_hits : run_counted_hits;
}
