#include "translator/core/emit_calls.h"

#include "base/array.h"
#include "translator/x86_64/insertion.h"

enum {
    ADD_TO_MEMORY = 0x01,
    ADD_FROM_MEMORY = 0x03,
    AND_FROM_MEMORY = 0x23,
    COMPARE_WITH_MEMORY = 0x3b,
    STORE = 0x89,
    LOAD = 0x8b,
};

#define STATE(field) (sequence->call->state + offsetof(struct call_state, field))
#define NODE(field) offsetof(struct call_node, field)
#define FRAME(field) offsetof(struct call_frame, field)

/* It works in R10 and R11. Saving a register delays its next use, and these are seldom live. */
struct sequence {
    struct translation *translation;
    const struct call_transition *call;
    uint8_t **cursor;
    bool saves_flags;
    const uint8_t *slow_path;
};

static void emit_add_registers(uint8_t **cursor, unsigned target, unsigned source)
{
    EMIT(cursor, REX_WIDE | source >> 3 << 2 | target >> 3, 0x01,
         0xc0 | (source & 7) << 3 | (target & 7));
}

static void emit_add_to_tls(uint8_t **cursor, uint32_t offset, int32_t amount)
{
    emit_add(&(struct insertion){.cursor = cursor, .spare = FLAGS_ARE_FREE}, offset, amount);
}

static void emit_borrow(const struct sequence *sequence, uint8_t **cursor)
{
    if (sequence->call->target)
        emit_save(cursor, R11, TLS_R11);
    emit_save(cursor, R10, TLS_BORROWED);
}

static void emit_give_back(const struct sequence *sequence, uint8_t **cursor)
{
    if (sequence->call->target)
        emit_restore(cursor, R11, TLS_R11);
    emit_restore(cursor, R10, TLS_BORROWED);
}

static void emit_slow_path(struct sequence *sequence)
{
    struct translation *translation = sequence->translation;
    const struct call_transition *call = sequence->call;
    uint8_t **cold = cold_cursor(translation);
    sequence->slow_path = *cold;
    emit_constant(cold, R11, call->site);
    emit_save(cold, R11, STATE(site));
    for (size_t i = 0; i < call->event_count && call->uncounted; i++)
        emit_add_to_tls(cold, STATE(cursor.pending) + i * sizeof(uint64_t), call->uncounted[i]);
    if (sequence->saves_flags)
        emit_restore_flags(cold);
    if (translation->continues_trace)
        insertion_count_side_exit(translation, 0);
    emit_give_back(sequence, cold);
    if (call->target)
        emit_exit_if(translation, cold, ALWAYS, exit_to(translation, call->target), call->handler);
    else
        emit_indirect_exit(translation, cold, call->handler);
}

/* An indirect branch has saved RCX and R11 already, and holds its target in RCX. */
static struct sequence begin(struct translation *translation, const struct call_transition *call)
{
    struct sequence begun = {translation, call, hot_cursor(translation),
                             !call->target || !are_all_flags_dead_at(translation, call->target)};
    struct sequence *sequence = &begun;
    emit_slow_path(sequence);
    if (begun.saves_flags)
        emit_save_flags(begun.cursor);
    return begun;
}

/* Makes the node in R10 the thread's, and moves the pending costs to the one that it leaves. */
static void emit_enter_node(const struct sequence *sequence, uint8_t **cursor)
{
    emit_restore(cursor, R11, STATE(cursor.node));
    emit_save(cursor, R10, STATE(cursor.node));
    for (size_t i = 0; i < sequence->call->event_count; i++) {
        uint32_t pending = STATE(cursor.pending) + i * sizeof(uint64_t);
        emit_restore(cursor, R10, pending);
        if (sequence->call->uncounted)
            emit_lea(cursor, R10, R10, sequence->call->uncounted[i]);
        emit_on_memory(cursor, ADD_TO_MEMORY, R10, R11, NODE(columns) + (1 + i) * sizeof(uint64_t));
        emit_on_tls(cursor, 0xc7, 0, pending); /* mov, of the number that follows */
        emit_32(cursor, 0);
    }
}

/* Fills in the frame above the top, and leaves the caller's node in R10. */
static void emit_next_frame(const struct sequence *sequence, uint8_t **cursor)
{
    size_t next = sizeof(struct call_frame);
    emit_on_tls(cursor, COMPARE_WITH_MEMORY, R11, STATE(limit));
    emit_jump_if(cursor, IF_ABOVE_OR_EQUAL, sequence->slow_path);
    emit_lea(cursor, R10, RSP, sizeof(uint64_t));
    emit_on_memory(cursor, STORE, R10, R11, next + FRAME(stack_pointer));
    emit_on_memory(cursor, LOAD, R10, RSP, 0);
    emit_on_memory(cursor, STORE, R10, R11, next + FRAME(return_address));
    emit_restore(cursor, R10, STATE(cursor.node));
    emit_on_memory(cursor, STORE, R10, R11, next + FRAME(caller));
}

/* From the caller's node in R10 to the callee's. */
static void emit_find_node(const struct sequence *sequence, uint8_t **cursor)
{
    const struct call_transition *call = sequence->call;
    emit_on_memory(cursor, 0x69, R11, R10, NODE(key)); /* imul, by the number that follows */
    emit_32(cursor, CALL_KEY_FACTOR);
    emit_constant(cursor, R10, call->site_key + call->target);
    emit_add_registers(cursor, R11, R10);
    if (!call->target)
        emit_add_registers(cursor, R11, RCX);
    emit_move(cursor, R10, R11);
    emit_on_tls(cursor, AND_FROM_MEMORY, R10, STATE(bucket_mask));
    emit_on_tls(cursor, ADD_FROM_MEMORY, R10, STATE(buckets));
    emit_on_memory(cursor, LOAD, R10, R10, 0);
    const uint8_t *again = *cursor;
    emit_on_memory(cursor, COMPARE_WITH_MEMORY, R11, R10, NODE(key));
    uint8_t **cold = cold_cursor(sequence->translation);
    emit_jump_if(cursor, IF_NOT_EQUAL, *cold);

    emit_on_memory(cold, LOAD, R10, R10, NODE(next));
    EMIT(cold, 0x4d, 0x85, 0xd2); /* test r10, r10 */
    emit_jump_if(cold, IF_NOT_EQUAL, again);
    emit_jump(cold, sequence->slow_path);
}

void emit_call_transition(struct translation *translation, const struct call_transition *call)
{
    struct sequence begun = begin(translation, call), *sequence = &begun;
    uint8_t **cursor = begun.cursor, *stays = NULL;
    if (call->end) {
        emit_constant(cursor, R11, -call->start);
        emit_add_registers(cursor, R11, RCX);
        EMIT(cursor, 0x49, 0x81, 0xfb); /* cmp r11, size */
        emit_32(cursor, MIN(call->end - call->start, INT32_MAX));
        emit_jump_if(cursor, IF_BELOW, *cursor);
        stays = *cursor;
    }
    emit_borrow(sequence, cursor);
    if (call->always_exits)
        emit_jump(cursor, begun.slow_path);
    emit_restore(cursor, R11, STATE(top));
    if (call->is_call) {
        emit_next_frame(sequence, cursor);
    } else {
        /* With the stack pointer above the top frame, this is longjmp or an exception. */
        emit_on_memory(cursor, COMPARE_WITH_MEMORY, RSP, R11, FRAME(stack_pointer));
        emit_jump_if(cursor, IF_ABOVE_OR_EQUAL, begun.slow_path);
        emit_restore(cursor, R10, STATE(cursor.node));
    }
    emit_find_node(sequence, cursor);
    if (call->is_counted)
        emit_on_memory(cursor, 0xff, 0, R10, NODE(columns)); /* inc */
    emit_on_memory(cursor, LOAD, R10, R10, NODE(target));
    emit_enter_node(sequence, cursor);
    if (call->is_call)
        emit_add_to_tls(cursor, STATE(top), sizeof(struct call_frame));
    emit_give_back(sequence, cursor);
    if (stays)
        patch_32(stays - 4, *cursor - stays);
    if (begun.saves_flags)
        emit_restore_flags(cursor);
}

void emit_return_transition(struct translation *translation, const struct call_transition *call)
{
    struct sequence begun = begin(translation, call), *sequence = &begun;
    uint8_t **cursor = begun.cursor;
    emit_borrow(sequence, cursor);
    emit_restore(cursor, R11, STATE(top));
    emit_on_memory(cursor, COMPARE_WITH_MEMORY, RSP, R11, FRAME(stack_pointer));
    emit_jump_if(cursor, IF_NOT_EQUAL, begun.slow_path);
    emit_on_memory(cursor, COMPARE_WITH_MEMORY, RCX, R11, FRAME(return_address));
    emit_jump_if(cursor, IF_NOT_EQUAL, begun.slow_path);
    emit_on_memory(cursor, LOAD, R10, R11, FRAME(caller));
    emit_lea(cursor, R11, R11, -(int)sizeof(struct call_frame));
    emit_save(cursor, R11, STATE(top));
    emit_enter_node(sequence, cursor);
    emit_give_back(sequence, cursor);
    emit_restore_flags(cursor);
}

void emit_count_current_call(struct translation *translation, uint32_t state)
{
    uint8_t **cursor = hot_cursor(translation);
    emit_save(cursor, R11, TLS_R11);
    emit_save_flags(cursor);
    emit_restore(cursor, R11, state + offsetof(struct call_state, cursor.node));
    emit_on_memory(cursor, 0xff, 0, R11, NODE(columns)); /* inc */
    emit_restore_flags(cursor);
    emit_restore(cursor, R11, TLS_R11);
}
