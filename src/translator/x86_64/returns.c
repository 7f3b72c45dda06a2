/* Returns that the processor can predict. In a large program most returns are too cold for its
 * predictor of jumps, but its stack of return addresses needs no training. So each call also makes
 * a real call, and each return is a real return, to a *landing* that follows that call.
 *
 * The call keeps the landing's address in a small table of its thread's, by the low byte of the
 * program's return address. The landing checks the whole address, so a slot that has been
 * overwritten costs only time. Both use the stack's word for the program's return address, and the
 * landing puts that address back. A return that also pops arguments uses the last of those. */
#include "base/array.h"
#include "translator/core/arch.h"
#include "translator/core/instrument.h"
#include "translator/x86_64/emit.h"

enum {
    /* A real call and return add some five cycles where the jump would have been predicted, as in
     * the hot loop of an interpreter. Those have less code than this, and compilers more. */
    LARGE_CODE_BYTES = 8 << 20,
    /* A call and its return must both be real, or all the outer returns are mispredicted. */
    FEW_BLOCKS = 8192,
    LANDINGS = offsetof(struct thread_slab, landings),
};

/* push gs:[r11 * 8 + ...], which no instruction of the program's is copied as. */
static const uint8_t push_landing[] = {PREFIX_GS, 0x42, 0xff, 0x34, 0xdd};

static bool has_large_code;

/* A landing leads to one version. Simulated cycles depend a little on where traces end. */
static void choose(struct cache *cache)
{
    cache->real_returns.are_on =
        has_large_code && !instruments.have_versions && !instruments.watch_accesses;
}

static void emit_put_back_address(uint8_t **cursor)
{
    emit_on_memory(cursor, 0x89, RCX, RSP, -(int)sizeof(uint64_t)); /* mov */
}

void returns_start(struct cache *cache)
{
    choose(cache);
    cache->real_returns.default_landing = cache->cold_cursor;
    emit_put_back_address(&cache->cold_cursor);
    cache->real_returns.miss = cache->cold_cursor;
    lookup_emit_jump(cache, &cache->cold_cursor, VERSION_COUNTED);
}

void returns_note_code(const struct mapping *mapping)
{
    if (!mapping->is_pristine || mapping->end - mapping->start < LARGE_CODE_BYTES)
        return;
    has_large_code = true;
    if (current_cache->image->block_count < FEW_BLOCKS)
        choose(current_cache);
}

void returns_forget(struct thread *thread)
{
    for (size_t i = 0; i < LENGTH_OF(thread->slab->landings); i++)
        thread->slab->landings[i] = (uint64_t)thread->cache->real_returns.default_landing;
}

void returns_emit_call(const struct translation *translation, const struct instruction *call)
{
    struct cache *cache = translation->source.cache;
    uint8_t **cursor = hot_cursor(translation);
    uint64_t address = next_address(call);
    /* A call of the next instruction only reads the program counter. */
    if (call->info.kind == KIND_CALL && branch_target(call) == address)
        return;
    EMIT(cursor, 0xe8, 0, 0, 0, 0); /* call */
    uint8_t *landing = *cursor;
    emit_put_back_address(cursor);
    lookup_emit_test(cache, address);
    emit_jump(cold_cursor(translation), cache->real_returns.miss);
    struct exit exit = exit_to(translation, address);
    exit.is_far = true;
    emit_exit_if(translation, cursor, ALWAYS, exit, NULL);

    int32_t distance = *cursor - landing;
    memcpy(landing - sizeof distance, &distance, sizeof distance);
    emit_on_tls(cursor, 0x8f, 0, LANDINGS + (uint8_t)address * sizeof address); /* pop */
}

void returns_emit_return(const struct translation *translation)
{
    uint8_t **cursor = hot_cursor(translation);
    EMIT(cursor, 0x44, 0x0f, 0xb6, 0xd9); /* movzx r11d, cl */
    emit_bytes(cursor, push_landing, sizeof push_landing);
    emit_32(cursor, LANDINGS);
    EMIT(cursor, 0xc3); /* ret */
}

bool returns_take_fault(const struct cache *cache, greg_t *registers)
{
    if (!cache_holds(cache, registers[REG_RIP]) ||
        memcmp((void *)registers[REG_RIP], push_landing, sizeof push_landing) != 0)
        return false;
    registers[REG_RIP] = (greg_t)cache->real_returns.miss;
    return true;
}
