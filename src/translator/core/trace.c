#include "translator/core/trace.h"

#include "base/array.h"
#include "translator/core/arch.h"
#include "translator/core/dispatch.h"
#include "translator/core/flush.h"
#include "translator/core/hotness.h"
#include "translator/core/instrument.h"

enum {
    MAX_TRACE_BLOCKS = 32,
    MAX_TRACE_INSTRUCTIONS = UINT8_MAX, /* the largest weight */
    MAX_UNROLLED_INSTRUCTIONS = 128,
};

struct trace {
    struct cache *cache;
    enum version version;
    struct translation pair[2]; /* for the blocks in turn */
    uint64_t addresses[MAX_TRACE_BLOCKS], return_addresses[MAX_TRACE_BLOCKS];
    size_t block_count, instruction_count, call_depth;
    size_t rounds, first_of_round; /* if it is an unrolled loop */
};

/* Each increment of a counter waits for the one before, which may take longer than a short loop's
 * round. So such a loop is unrolled, by whole rounds. */
static bool has_room_for_round(const struct trace *trace)
{
    size_t rounds = trace->rounds;
    return trace->block_count * (rounds + 1) <= MAX_TRACE_BLOCKS * rounds &&
           trace->instruction_count * (rounds + 1) <= MAX_UNROLLED_INSTRUCTIONS * rounds;
}

/* Reads the block, if it is fit to be the trace's next. */
static struct translation *extend(struct trace *trace, uint64_t address)
{
    struct code_source source;
    if (trace->block_count == MAX_TRACE_BLOCKS ||
        !code_source_at(&source, trace->version, address) ||
        !cache_find_original(trace->cache, trace->version, address))
        return NULL;
    if (trace->block_count && address == trace->addresses[0] && has_room_for_round(trace)) {
        trace->rounds++;
        trace->first_of_round = trace->block_count;
    }
    for (size_t i = trace->first_of_round; i < trace->block_count; i++)
        if (trace->addresses[i] == address)
            return NULL;
    struct translation *translation = &trace->pair[trace->block_count % 2];
    translation_read(translation, &source, address, false);
    trace->instruction_count += translation->count;
    if (!translation->count || !hotness_allows_tracing(translation) ||
        trace->instruction_count > MAX_TRACE_INSTRUCTIONS)
        return NULL;
    INSTRUMENTS_WITH (begins_trace)
        if (trace->block_count && instrument->begins_trace(translation))
            return NULL;
    translation->role = trace->block_count ? BLOCK_TRACE_REST : BLOCK_TRACE_HEAD;
    trace->addresses[trace->block_count++] = address;
    return translation;
}

/* A pointer at a fixed address, such as a PLT's, seldom changes. */
static uint64_t present_target(const struct instruction *branch)
{
    uint64_t pointer = branch_pointer(branch), target;
    return pointer && !copy_checked(&target, (void *)pointer, sizeof target) ? target : 0;
}

/* 0 if there is no telling. */
static uint64_t usual_successor(struct trace *trace, const struct translation *translation)
{
    const struct instruction *last = translation_last(translation);
    struct block *original =
        cache_find_original(trace->cache, trace->version, translation->address);
    hotness_note_traced(original);
    if (is_call(last->info.kind) && !trace->cache->real_returns.are_on)
        trace->return_addresses[trace->call_depth++] = translation->end;
    bool has_target = last->info.kind == KIND_CONDITIONAL || last->info.kind == KIND_JUMP;
    if ((has_target && instruments_watch_edge(translation, branch_target(last))) ||
        (translation_runs_on(translation) && instruments_watch_edge(translation, translation->end)))
        return 0;
    switch (last->info.kind) {
    case KIND_PLAIN:
        return translation->may_switch_stack ? 0 : translation->end;
    case KIND_CONDITIONAL:
        return hotness_usual_way(original, last);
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

/* Returns its last block. */
static struct translation *write_trace(struct trace *trace, struct translation *translation)
{
    for (struct translation *next; (next = extend(trace, usual_successor(trace, translation)));
         translation = next)
        rewrite_trace_block(translation, next->address);
    rewrite_block(translation);
    return translation;
}

/* NULL unless the original is still what runs at its address. */
static struct translation *begin_trace(struct trace *trace, const struct block *original)
{
    trace->block_count = trace->instruction_count = trace->call_depth = trace->first_of_round = 0;
    trace->rounds = 1;
    return !cache_is_full(trace->cache) &&
                   cache_find(trace->cache, trace->version, original->address) == original
               ? extend(trace, original->address)
               : NULL;
}

/* The head's entry waits until it is missed, so that its chain forms again with the hottest first.
 */
static void take_over(struct cache *cache, struct block *head)
{
    struct block *original = cache_find_original(cache, head->version, head->address);
    cache_move_links(cache, original, head);
    if (original->entry)
        lookup_withdraw(cache, original);
}

/* Traces from the block, and from each hot one that a trace runs on to. */
static void write_traces(struct cache *cache, struct block *original)
{
    lookup_widen(cache);
    struct trace trace;
    trace.cache = cache;
    trace.version = original->version;
    struct translation *first = begin_trace(&trace, original);
    for (bool is_first = true; first; is_first = false) {
        uint32_t entry =
            is_first && original->entry ? lookup_emit_entry(cache, original->address) : 0;
        struct translation last = *write_trace(&trace, first);
        struct block *head = cache_find(cache, trace.version, original->address);
        head->entry = entry;
        head->is_fallen_into = !is_first;
        if (!translation_runs_on(&last))
            return;
        original = cache_find(cache, trace.version, last.end);
        bool is_due =
            original && original->role == BLOCK_ORIGINAL && hotness_was_ever_hot(original);
        first = is_due ? begin_trace(&trace, original) : NULL;
        if (!first)
            emit_jump_to(&last, trace.version, last.end);
    }
}

/* The exit is a copy, since a flush may reuse its place. */
static void scan(struct thread *thread, struct exit exit)
{
    HOLD_IMAGE_LOCK;
    flush_catch_up(thread);
    struct cache *cache = current_cache;
    for (struct block *hot = hotness_next_hot(hotness_begin_scan(thread, &exit)); hot;
         hot = hotness_next_hot(block_number(cache, hot) + 1))
        write_traces(cache, hot);
    /* Other threads are running, so nothing may lead to a trace before what follows it is there. */
    for (uint32_t number = cache->first_of_scan; number < cache->image->block_count; number++)
        if (cache->blocks[number].role == BLOCK_TRACE_HEAD)
            take_over(cache, &cache->blocks[number]);
    instruction_pause_reading();
}

const void *trace_hot_code(struct thread *thread, const struct exit *exit)
{
    scan(thread, *exit);
    return dispatch_address(thread);
}
