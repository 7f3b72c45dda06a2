#include "translator/instruments/start_stop.h"

#include "translator/core/dispatch.h"
#include "translator/core/instrument.h"
#include "translator/core/invalidate.h"
#include "translator/core/request.h"
#include "translator/runtime/arena.h"

enum {
    BOTH_ACTIONS = ACTION_START | ACTION_STOP
};

static uint32_t tls_repeated; /* an address that it will pass again, after a signal's handler */

static bool start(void)
{
    tls_repeated = tls_allocate(sizeof(uint64_t));
    return arena->triggers.start_stop.is_private;
}

uint8_t start_stop_idle_value(unsigned actions)
{
    return ~actions & BOTH_ACTIONS;
}

void start_stop_emit(struct translation *translation, unsigned actions, exit_handler *handler)
{
    struct start_stop *state = &arena->triggers.start_stop;
    actions &= BOTH_ACTIONS;
    enum version wanted = actions == ACTION_START ? VERSION_COUNTED : VERSION_UNCOUNTED;
    if (!actions)
        return;
    if (!state->is_private || actions == BOTH_ACTIONS) {
        emit_exit_unless(translation, (void *)&state->awaited_action,
                         start_stop_idle_value(actions), handler);
    } else if (translation->source.version != wanted) {
        emit_store(translation, (void *)&state->awaited_action, actions ^ BOTH_ACTIONS);
        emit_store(translation, (void *)&state->has_acted[actions == ACTION_STOP], true);
        emit_jump_to(translation, wanted, translation->address);
    }
}

static void tell_runner(struct thread *thread, bool is_started)
{
    INSTRUMENTS_CALL(catch_up, thread);
    request_send(thread, is_started ? REQUEST_START : REQUEST_STOP);
}

const void *start_stop_pass(struct thread *thread, const struct exit *exit, unsigned actions)
{
    struct start_stop *state = &arena->triggers.start_stop;
    uint64_t *repeated = tls_word(thread, tls_repeated);
    unsigned due = actions & state->awaited_action;
    /* A place that both starts and stops would undo itself if one passing acted twice. */
    if (*repeated == exit->address)
        due = *repeated = 0;
    if (due)
        state->has_acted[due == ACTION_STOP] = true;
    if (due && state->is_private)
        state->awaited_action = due ^ BOTH_ACTIONS;
    else if (due)
        tell_runner(thread, due == ACTION_START);
    if (thread->has_signal && (actions & BOTH_ACTIONS) == BOTH_ACTIONS)
        *repeated = exit->address;
    return due && state->is_private ? dispatch_past_hooks(thread) : dispatch_after(thread, exit);
}

static enum version version(const struct thread *thread)
{
    (void)thread;
    const struct start_stop *state = &arena->triggers.start_stop;
    return state->is_private && state->awaited_action == ACTION_START ? VERSION_UNCOUNTED
                                                                      : VERSION_COUNTED;
}

/* Before a second thread starts, the runner takes over, and the call is made again. */
static bool answer_system_call(struct thread *thread, long number, const long arguments[6],
                               long *result)
{
    (void)arguments;
    struct start_stop *state = &arena->triggers.start_stop;
    if (!state->is_private ||
        (number != SYS_clone && number != SYS_clone3 && number != SYS_fork && number != SYS_vfork))
        return false;
    state->is_private = false;
    tell_runner(thread, state->awaited_action == ACTION_STOP);
    HOLD_IMAGE_LOCK;
    invalidate_all();
    *result = CALL_NOT_BEGUN;
    return true;
}

const struct instrument start_stop = {start, .version = version, .system_call = answer_system_call};
