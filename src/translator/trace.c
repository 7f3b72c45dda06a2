#include "translator/trace.h"

#include "base/array.h"
#include "translator/accounts.h"
#include "translator/heat.h"
#include "translator/lookup.h"
#include "translator/rewrite.h"
#include "translator/system.h"

enum {
    MAX_TRACE_BLOCKS = 32,
    MAX_TRACE_INSTRUCTIONS = UINT8_MAX, /* the largest weight */
};

struct trace {
    struct draft drafts[2]; /* for the blocks in turn */
    uint64_t addresses[MAX_TRACE_BLOCKS], return_addresses[MAX_TRACE_BLOCKS];
    size_t block_count, instruction_count, call_depth;
};

/* Reads the block, if it is fit to be the trace's next. */
static struct draft *extend(struct trace *trace, uint64_t address)
{
    const struct region *region = region_of_code(address);
    if (trace->block_count == MAX_TRACE_BLOCKS || !region || !heat_allows_tracing(region) ||
        !cache_find_original(address))
        return NULL;
    for (size_t i = 0; i < trace->block_count; i++)
        if (trace->addresses[i] == address)
            return NULL;
    struct draft *draft = &trace->drafts[trace->block_count % 2];
    draft_read(draft, region, address, false);
    trace->instruction_count += draft->count;
    if (!draft->count || trace->instruction_count > MAX_TRACE_INSTRUCTIONS)
        return NULL;
    draft->role = trace->block_count ? BLOCK_TRACE_REST : BLOCK_TRACE_HEAD;
    trace->addresses[trace->block_count++] = address;
    return draft;
}

/* A pointer at a fixed address, such as a PLT's, seldom changes. */
static uint64_t present_target(const struct instruction *branch)
{
    uint64_t target;
    return branch->shape.is_rip_relative &&
                   !copy_checked(&target, (void *)rip_relative_target(branch), sizeof target)
               ? target
               : 0;
}

/* 0 if there is no telling. */
static uint64_t usual_successor(struct trace *trace, const struct draft *draft)
{
    const struct instruction *last = draft_last(draft);
    struct block *original = cache_find_original(draft->address);
    heat_note_traced(original);
    if (last->shape.kind == KIND_CALL || last->shape.kind == KIND_INDIRECT_CALL)
        trace->return_addresses[trace->call_depth++] = draft->end;
    switch (last->shape.kind) {
    case KIND_PLAIN:
        return draft->end;
    case KIND_CONDITIONAL:
        return heat_usual_way(original, last);
    case KIND_JUMP:
    case KIND_CALL:
        return branch_target(last);
    case KIND_INDIRECT_JUMP:
    case KIND_INDIRECT_CALL:
        return present_target(last);
    case KIND_RETURN:
        return trace->call_depth ? trace->return_addresses[--trace->call_depth] : 0;
    default:
        return 0;
    }
}

/* Returns the address that the trace runs on to, or 0. */
static uint64_t write_trace(struct trace *trace, struct draft *draft)
{
    for (struct draft *next; (next = extend(trace, usual_successor(trace, draft))); draft = next)
        rewrite_passage(draft, next->address);
    rewrite_block(draft);
    return draft_runs_on(draft) ? draft->end : 0;
}

/* NULL unless the original is still what runs at its address. */
static struct draft *begin_trace(struct trace *trace, const struct block *original)
{
    trace->block_count = trace->instruction_count = trace->call_depth = 0;
    return cache_find(original->address) == original ? extend(trace, original->address) : NULL;
}

static void take_over(struct block *head)
{
    struct block *original = cache_find_original(head->address);
    cache_move_links(original, head);
    if (original->entry)
        lookup_withdraw(original);
    if (head->entry)
        lookup_publish(head);
}

/* Traces from the block, and from each hot one that a trace runs on to. */
static void write_traces(struct block *original)
{
    lookup_widen();
    struct trace trace;
    struct draft *draft = begin_trace(&trace, original);
    for (bool is_first = true; draft; is_first = false) {
        cache_check_room();
        uint32_t entry = is_first && original->entry ? lookup_emit_entry(original->address) : 0;
        uint64_t next = write_trace(&trace, draft);
        struct block *head = cache_find(original->address);
        head->entry = entry;
        head->is_fallen_into = !is_first;
        if (!next)
            return;
        original = cache_find(next);
        bool is_due = original && original->role == BLOCK_ORIGINAL && heat_was_ever_hot(original);
        draft = is_due ? begin_trace(&trace, original) : NULL;
        if (!draft)
            rewrite_jump(next);
    }
}

void trace_hot_code(void)
{
    HOLD_IMAGE_LOCK;
    heat_begin_survey();
    uint32_t first_new = image->block_count;
    for (struct block *hot = heat_next_hot(0); hot; hot = heat_next_hot(block_number(hot) + 1))
        write_traces(hot);
    /* Other threads are running, so nothing may lead to a trace before what follows it is there. */
    for (uint32_t number = first_new; number < image->block_count; number++)
        if (cache_block(number)->role == BLOCK_TRACE_HEAD)
            take_over(cache_block(number));
    draft_pause();
}
