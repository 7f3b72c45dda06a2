#include "translator/window.h"

#include "base/array.h"
#include "translator/accounts.h"
#include "translator/emit.h"
#include "translator/gate.h"
#include "translator/question.h"

enum {
    BOTH_ACTIONS = MARK_START | MARK_STOP
};

static uint8_t **const cursor = &cache_cursor;

/* Returns the end of a jrcxz whose distance is still to be set. */
static uint8_t *emit_skip_if_zero(void)
{
    EMIT(cursor, 0xe3, 0);
    return *cursor;
}

void window_emit_exit(unsigned actions, enum exit_kind kind, uint64_t address)
{
    uint8_t *skips[2] = {emit_skip_if_zero()};
    emit_constant(cursor, RCX, (uint64_t)&arena->triggers.window);
    /* movzx ecx, byte [rcx + awaited]; lea ecx, [rcx - the action that is not among them] */
    EMIT(cursor, 0x0f, 0xb6, 0x49, offsetof(struct window, awaited_action));
    EMIT(cursor, 0x8d, 0x49, -(~actions & BOTH_ACTIONS));
    skips[1] = emit_skip_if_zero();
    emit_restore(cursor, RCX, SLOT_RCX);
    EMIT(cursor, 0xe9);
    cache_emit_exit(cursor, kind, address);
    for (size_t i = 0; i < LENGTH_OF(skips); i++)
        skips[i][-1] = *cursor - skips[i];
    emit_restore(cursor, RCX, SLOT_RCX);
}

static void emit_crossing(unsigned action, uint64_t address)
{
    emit_save(cursor, RCX, SLOT_RCX);
    emit_constant(cursor, RCX, (uint64_t)&arena->triggers.window);
    /* mov byte [rcx + offset], value */
    EMIT(cursor, 0xc6, 0x41, offsetof(struct window, awaited_action), action ^ BOTH_ACTIONS);
    EMIT(cursor, 0xc6, 0x41, offsetof(struct window, has_acted) + (action == MARK_STOP), true);
    emit_restore(cursor, RCX, SLOT_RCX);
    gate_emit_crossing(address);
}

void window_emit_mark(unsigned actions, uint64_t address)
{
    actions &= BOTH_ACTIONS;
    if (!actions)
        return;
    if (!arena->triggers.window.is_private || actions == BOTH_ACTIONS) {
        emit_save(cursor, RCX, SLOT_RCX);
        emit_constant(cursor, RCX, 1);
        window_emit_exit(actions, EXIT_MARK, address);
    } else if (cache_is_muted == (actions == MARK_START)) {
        emit_crossing(actions, address);
    }
}

static void tell_runner(const struct thread *thread, bool is_started)
{
    question_ask(thread, is_started ? QUESTION_START : QUESTION_STOP);
}

bool window_act(struct thread *thread, unsigned actions)
{
    struct window *window = &arena->triggers.window;
    uint64_t address = thread->registers[REG_RIP];
    unsigned due = actions & window->awaited_action;
    /* A place that both starts and stops would undo itself if one passing acted twice. */
    if (thread->repeated_mark == address)
        due = thread->repeated_mark = 0;
    if (due)
        window->has_acted[due == MARK_STOP] = true;
    if (due && window->is_private)
        window->awaited_action = due ^ BOTH_ACTIONS;
    else if (due)
        tell_runner(thread, due == MARK_START);
    if (thread->has_signal && (actions & BOTH_ACTIONS) == BOTH_ACTIONS)
        thread->repeated_mark = address;
    return due && window->is_private;
}

bool window_share(const struct thread *thread)
{
    struct window *window = &arena->triggers.window;
    if (!window->is_private)
        return false;
    window->is_private = false;
    tell_runner(thread, window->awaited_action == MARK_STOP);
    HOLD_IMAGE_LOCK;
    cache_drop_all();
    return true;
}
