/* Returns that the processor can predict. In a large program most returns are too cold for its
 * predictor of jumps, but its stack of return addresses needs no training. So each call also makes
 * a real call, and each return is a real return, to a *continuation* that follows that call.
 *
 * The call keeps the continuation's address in a small table of its thread's, by the low byte of
 * the program's return address. The continuation checks the whole address, so a slot that has been
 * overwritten costs only time. A real return borrows the word below the stack pointer, and the
 * continuation puts it back from R11. */
#include "base/array.h"
#include "translator/core/arch.h"
#include "translator/core/instrument.h"
#include "translator/x86_64/emit.h"

enum {
    /* A real call and return add some five cycles where the jump would have been predicted, as in
     * the hot loop of an interpreter. Those have less code than this, and compilers more. */
    LARGE_CODE_BYTES = 8 << 20,
    /* A cache with more blocks goes on as it began. Where only one of a call and its return is
     * real, all the outer returns are mispredicted. */
    FEW_BLOCKS = 8192,
    WORD_BYTES = sizeof(uint64_t),
    CONTINUATIONS = offsetof(struct thread_slab, continuations),
};

/* pop gs:[...] and push gs:[r11 * 8 + ...], which no instruction of the program's is copied as. */
static const uint8_t pop_word[] = {PREFIX_GS, 0x8f, 0x04, 0x25};
static const uint8_t push_continuation[] = {PREFIX_GS, 0x42, 0xff, 0x34, 0xdd};

static bool has_large_code;

static void choose(struct cache *cache)
{
    cache->real_returns.are_on = has_large_code && instruments.are_plain;
}

static void emit_put_back(uint8_t **cursor)
{
    emit_on_memory(cursor, 0x89, R11, RSP, -WORD_BYTES); /* mov */
}

void returns_start(struct cache *cache)
{
    choose(cache);
    cache->real_returns.default_continuation = cache->cold_cursor;
    emit_put_back(&cache->cold_cursor);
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
    for (size_t i = 0; i < LENGTH_OF(thread->slab->continuations); i++)
        thread->slab->continuations[i] = (uint64_t)thread->cache->real_returns.default_continuation;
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
    uint8_t *continuation = *cursor;
    emit_put_back(cursor);
    lookup_emit_test(cache, address);
    emit_jump(cold_cursor(translation), cache->real_returns.miss);
    struct exit exit = exit_to(translation, address);
    exit.is_far = true;
    emit_exit_if(translation, cursor, ALWAYS, exit, NULL);

    patch_jump(continuation, *cursor);
    emit_on_tls(cursor, 0x8f, 0, CONTINUATIONS + (uint8_t)address * WORD_BYTES); /* pop */
}

void returns_emit_return(const struct translation *translation, const struct instruction *branch)
{
    uint8_t **cursor = hot_cursor(translation);
    bool has_popped_more = branch->info.immediate_size;
    if (has_popped_more) {
        emit_lea(cursor, RSP, RSP, -WORD_BYTES);
        emit_bytes(cursor, pop_word, sizeof pop_word);
        emit_32(cursor, TLS_BORROWED);
    }
    EMIT(cursor, 0x44, 0x0f, 0xb6, 0xd9); /* movzx r11d, cl */
    emit_bytes(cursor, push_continuation, sizeof push_continuation);
    emit_32(cursor, CONTINUATIONS);
    if (has_popped_more)
        emit_restore(cursor, R11, TLS_BORROWED);
    else
        emit_move(cursor, R11, RCX);
    EMIT(cursor, 0xc3); /* ret */
}

bool returns_take_fault(const struct cache *cache, greg_t *registers)
{
    const void *code = (const void *)registers[REG_RIP];
    if (!cache_holds(cache, registers[REG_RIP]))
        return false;
    if (!memcmp(code, pop_word, sizeof pop_word))
        registers[REG_RSP] += WORD_BYTES;
    else if (memcmp(code, push_continuation, sizeof push_continuation) != 0)
        return false;
    registers[REG_RIP] = (greg_t)cache->real_returns.miss;
    return true;
}
