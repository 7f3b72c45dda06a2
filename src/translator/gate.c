/* The code that is written here leaves the flags alone, so it branches only on whether RCX is 0. */
#include "translator/gate.h"

#include "translator/accounts.h"
#include "translator/cache.h"
#include "translator/emit.h"
#include "translator/lookup.h"

static uint8_t **const cursor = &cache_cursor;
static const uint8_t *leaving;

bool gate_is_closed(void)
{
    const struct window *window = &arena->triggers.window;
    return image_is_ignored || (window->is_private && window->awaited_action == MARK_START) ||
           (arena->triggers.has_functions && !*thread_slot(SLOT_MINUS_FRAME));
}

bool gate_may_close(void)
{
    return image_is_ignored || arena->triggers.window.is_private || arena->triggers.has_functions;
}

void gate_emit_crossing(uint64_t address)
{
    emit_padding(cursor, 1, 4);
    EMIT(cursor, 0xe9);
    cache_is_muted = !cache_is_muted;
    cache_emit_exit(cursor, EXIT_LINK, address);
    cache_is_muted = !cache_is_muted;
}

void gate_emit_entry(uint64_t address)
{
    emit_save(cursor, R11, SLOT_R11);
    EMIT(cursor, 0x49, 0x89, 0xe3);       /* mov r11, rsp */
    EMIT(cursor, 0x49, 0xf7, 0xd3);       /* not r11 */
    EMIT(cursor, 0x4d, 0x8d, 0x5b, 0xf9); /* lea r11, [r11 - 7], which is -(rsp + 8) */
    emit_save(cursor, R11, SLOT_MINUS_FRAME);
    emit_restore(cursor, R11, SLOT_R11);
    gate_emit_crossing(address);
}

static void emit_height_above_frame(void)
{
    emit_restore(cursor, RCX, SLOT_MINUS_FRAME);
    EMIT(cursor, REX_WIDE, 0x8d, 0x0c, 0x0c); /* lea rcx, [rsp + rcx] */
}

/* The five bytes that follow run only if RCX is 0. */
static void emit_if_zero(void)
{
    EMIT(cursor, 0xe3, 2, 0xeb, 5); /* jrcxz to them; jmp over them */
}

static void emit_recover_target(void)
{
    EMIT(cursor, 0x4c, 0x89, 0xd9); /* mov rcx, r11 */
}

void gate_emit_check(void)
{
    if (!leaving || cache_is_muted)
        return;
    EMIT(cursor, 0x49, 0x89, 0xcb); /* mov r11, rcx */
    emit_height_above_frame();
    EMIT(cursor, REX_WIDE, 0x0f, 0xc9, 0x0f, 0xb6, 0xc9); /* bswap rcx; movzx ecx, cl: its sign */
    emit_if_zero();
    emit_jump(cursor, leaving);
    emit_recover_target();
}

/* A plain return, which ends exactly at the frame, needs no help from the translator. */
void gate_start(void)
{
    if (!arena->triggers.has_functions)
        return;
    const uint8_t *returning = *cursor;
    emit_save(cursor, RCX, SLOT_MINUS_FRAME);
    emit_recover_target();
    cache_is_muted = true;
    lookup_emit_jump(cursor);

    leaving = *cursor;
    emit_height_above_frame();
    emit_if_zero();
    emit_jump(cursor, returning);
    emit_recover_target();
    EMIT(cursor, 0xe9);
    cache_emit_exit(cursor, EXIT_ESCAPE, 0);
}

static bool is_on_signal_stack(const struct thread *thread, uint64_t address)
{
    return address - (uint64_t)thread->signal_stack.ss_sp < thread->signal_stack.ss_size;
}

void gate_escape(const struct thread *thread)
{
    uint64_t *minus_frame = thread_slot(SLOT_MINUS_FRAME);
    /* A signal handler's own stack may lie above the frame. */
    if (!is_on_signal_stack(thread, thread->registers[REG_RSP]) ||
        is_on_signal_stack(thread, -*minus_frame))
        *minus_frame = 0;
}
