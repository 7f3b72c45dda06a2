#include "translator/gate.h"

#include "translator/accounts.h"
#include "translator/cache.h"
#include "translator/emit.h"

#include <asm/prctl.h>

/* Above any stack. */
#define NO_FRAME (1ULL << 62)

static uint8_t **const cursor = &cache_cursor;
static const uint8_t *leaving;

static uint64_t *slot_in(struct thread_slab *slab, int slot)
{
    return &slab->scratch[slot / 8];
}

static void prepare_slab(struct thread *thread, struct thread_slab *slab, struct thread_slab *other,
                         uint64_t frame)
{
    *slot_in(slab, SLOT_THREAD) = (uint64_t)thread;
    *slot_in(slab, SLOT_SLAB) = (uint64_t)slab;
    *slot_in(slab, SLOT_OTHER_SLAB) = (uint64_t)other;
    *slot_in(slab, SLOT_WAY_IN) = 0;
    *slot_in(slab, SLOT_MINUS_FRAME) = -(frame ?: NO_FRAME);
}

void gate_attach(struct thread *thread)
{
    bool is_outside = image_is_ignored || (arena->triggers.has_functions && !thread->frame);
    if ((is_outside || thread->frame) && !thread->unread_slab)
        thread->unread_slab = reserve(sizeof *thread->unread_slab);
    prepare_slab(thread, thread->slab, thread->unread_slab, thread->frame);
    if (thread->unread_slab) {
        prepare_slab(thread, thread->unread_slab, thread->slab, 0);
        *slot_in(thread->unread_slab, SLOT_WAY_IN) = (uint64_t)thread->slab;
    }
    SYSTEM(arch_prctl, ARCH_SET_GS, is_outside ? thread->unread_slab : thread->slab);
}

uint64_t gate_frame(void)
{
    uint64_t frame = -*thread_slot(SLOT_MINUS_FRAME);
    return frame == NO_FRAME ? 0 : frame;
}

/* The code below leaves the flags alone, so it branches only on whether RCX is 0. */
static uint8_t *emit_jump_if_zero(void)
{
    EMIT(cursor, 0xe3, 0); /* jrcxz */
    return *cursor;
}

static void land(uint8_t *jump_end)
{
    jump_end[-1] = *cursor - jump_end;
}

static void emit_store_in_other_slab(int slot)
{
    EMIT(cursor, 0x4c, 0x89, 0x59, slot); /* mov [rcx + slot], r11 */
}

static void emit_carry_over(int slot)
{
    emit_restore(cursor, R11, slot);
    emit_store_in_other_slab(slot);
}

static void emit_switch_slab(void)
{
    EMIT(cursor, 0xf3, REX_WIDE, 0x0f, 0xae, 0xd9); /* wrgsbase rcx */
}

static void emit_height_above_frame(void)
{
    emit_restore(cursor, RCX, SLOT_MINUS_FRAME);
    EMIT(cursor, REX_WIDE, 0x8d, 0x0c, 0x0c); /* lea rcx, [rsp + rcx] */
}

static void emit_recover_target(void)
{
    EMIT(cursor, 0x4c, 0x89, 0xd9); /* mov rcx, r11 */
}

void gate_emit_entry(void)
{
    emit_save(cursor, RCX, SLOT_RCX);
    emit_restore(cursor, RCX, SLOT_WAY_IN);
    uint8_t *if_inside = emit_jump_if_zero();
    emit_store_in_other_slab(SLOT_R11);
    emit_carry_over(SLOT_RCX);
    EMIT(cursor, 0x49, 0x89, 0xe3);       /* mov r11, rsp */
    EMIT(cursor, 0x49, 0xf7, 0xd3);       /* not r11 */
    EMIT(cursor, 0x4d, 0x8d, 0x5b, 0xf9); /* lea r11, [r11 - 7], which is -(rsp + 8) */
    emit_store_in_other_slab(SLOT_MINUS_FRAME);
    emit_switch_slab();
    emit_restore(cursor, R11, SLOT_R11);
    land(if_inside);
    emit_restore(cursor, RCX, SLOT_RCX);
}

void gate_emit_check(void)
{
    if (!leaving)
        return;
    EMIT(cursor, 0x49, 0x89, 0xcb); /* mov r11, rcx */
    emit_height_above_frame();
    EMIT(cursor, REX_WIDE, 0x0f, 0xc9, 0x0f, 0xb6, 0xc9); /* bswap rcx; movzx ecx, cl: its sign */
    EMIT(cursor, 0xe3, 2, 0xeb, 5);                       /* jrcxz to the jump, or else over it */
    emit_jump(cursor, leaving);
    emit_recover_target();
}

/* A plain return is dealt with here. The target is in R11. */
void gate_start(void)
{
    if (!arena->triggers.has_functions || image_is_ignored)
        return;
    leaving = *cursor;
    emit_height_above_frame();
    uint8_t *if_returning = emit_jump_if_zero();
    emit_recover_target();
    EMIT(cursor, 0xe9);
    cache_emit_exit(cursor, EXIT_ESCAPE, 0);
    land(if_returning);
    emit_restore(cursor, RCX, SLOT_OTHER_SLAB);
    emit_store_in_other_slab(SLOT_BORROWED);
    emit_carry_over(SLOT_RCX);
    emit_carry_over(SLOT_R11);
    emit_switch_slab();
    emit_restore(cursor, RCX, SLOT_BORROWED);
    cache_emit_lookup();
}

static bool is_on_signal_stack(const struct thread *thread, uint64_t address)
{
    return address - (uint64_t)thread->signal_stack.ss_sp < thread->signal_stack.ss_size;
}

void gate_escape(struct thread *thread)
{
    /* A signal handler's own stack may lie above the frame. */
    if (is_on_signal_stack(thread, thread->registers[REG_RSP]) &&
        !is_on_signal_stack(thread, gate_frame()))
        return;
    SYSTEM(arch_prctl, ARCH_SET_GS, thread->unread_slab);
}
