#include "translator/instruments/client_requests.h"

#include "translator/core/arch.h"
#include "translator/core/dispatch.h"
#include "translator/core/instrument.h"
#include "translator/core/invalidate.h"
#include "translator/core/request.h"
#include "translator/instruments/simulation/simulation.h"
#include "translator/runtime/arena.h"

enum {
    TOOL_BITS = 0xffff0000,
};

static uint32_t tls_is_collecting;
static _Atomic bool is_instrumented;

static bool start(void)
{
    tls_is_collecting = tls_allocate(sizeof(uint64_t));
    is_instrumented = arena->clients.instruments_at_start;
    return arena->clients.tool;
}

static enum version version(const struct thread *thread)
{
    return is_instrumented && *tls_word(thread, tls_is_collecting) ? VERSION_COUNTED
                                                                   : VERSION_UNCOUNTED;
}

void client_toggle_collection(const struct thread *thread)
{
    *tls_word(thread, tls_is_collecting) ^= true;
}

/* The other threads then wait for the lock, and choose their version of the code anew. */
static void stop_other_threads(void)
{
    if (threads_count() == 1)
        return;
    evict_threads();
    current_cache->wants_flush = true;
}

void client_tell_runner(struct thread *thread, enum request_kind kind)
{
    INSTRUMENTS_CALL(catch_up, thread);
    HOLD_IMAGE_LOCK;
    if (is_instrumented)
        stop_other_threads();
    request_send(thread, kind);
}

/* Valgrind's tools simulate nothing until they first start, and Callgrind empties its caches at
 * each start. */
static void set_instrumented(struct thread *thread, bool is_on)
{
    static bool has_switched;
    HOLD_IMAGE_LOCK;
    if (atomic_exchange(&is_instrumented, is_on) == is_on)
        return;
    bool is_first = !EXCHANGE(has_switched, true);
    if (is_on && (is_first || arena->clients.tool == CLIENTS_OF_CALLGRIND))
        simulation_restart(thread);
    stop_other_threads();
}

/* A text that is too long is cut, and one that can't be read is empty. */
static void put_text(struct thread *thread, const char *prefix, uint64_t text)
{
    struct request *request = &thread->slab->request;
    size_t used = strlen(prefix), room = sizeof request->path - used;
    memcpy(request->path, prefix, used);
    if (copy_string_checked(request->path + used, (const char *)text, room) == -EFAULT)
        request->path[used] = '\0';
}

static void obey(struct thread *thread, uint64_t number, uint64_t argument)
{
    switch (number) {
    case CALLGRIND_DUMP:
    case CALLGRIND_DUMP_WITH_LABEL:
        put_text(thread, number == CALLGRIND_DUMP ? "Client Request" : "Client Request: ",
                 number == CALLGRIND_DUMP ? (uint64_t) "" : argument);
        client_tell_runner(thread, REQUEST_DUMP);
        break;
    case CALLGRIND_ZERO:
        client_tell_runner(thread, REQUEST_ZERO);
        break;
    case CALLGRIND_TOGGLE:
        client_toggle_collection(thread);
        break;
    case CALLGRIND_START:
    case CACHEGRIND_START:
        set_instrumented(thread, true);
        break;
    case CALLGRIND_STOP:
    case CACHEGRIND_STOP:
        set_instrumented(thread, false);
        break;
    case CODSPEED_DESCRIBE:
        put_text(thread, "", argument);
        request_send(thread, REQUEST_DESCRIBE);
        break;
    default:
        break;
    }
}

/* Any other request keeps the default answer that the program gave it. */
static const void *serve(struct thread *thread, const struct exit *exit)
{
    (void)exit;
    uint64_t words[2];
    if (!client_request_take(thread, words))
        return dispatch_address(thread);
    if (words[0] == RUNNING_ON_VALGRIND)
        client_request_answer(thread, 1);
    else if ((words[0] & TOOL_BITS) == arena->clients.tool)
        obey(thread, words[0], words[1]);
    return dispatch_address(thread);
}

bool client_request_begins_block(const struct translation *translation,
                                 const struct instruction *next)
{
    (void)translation;
    return instruction_begins_client_request(next);
}

bool client_request_is_first(const struct translation *translation)
{
    return instruction_begins_client_request(translation->instructions);
}

static void block(struct translation *translation)
{
    if (client_request_is_first(translation))
        emit_exit(translation, serve);
}

static bool follows_exec(struct thread *thread, const char *path)
{
    struct request *request = &thread->slab->request;
    copy_text(request->path, sizeof request->path, path);
    request->is_selected = false;
    request_send(thread, REQUEST_EXEC);
    return request->is_selected;
}

static void thread_started(struct thread *thread, enum thread_origin origin)
{
    if (origin == ORIGIN_EXEC || origin == ORIGIN_THREAD)
        *tls_word(thread, tls_is_collecting) = arena->clients.collects_at_start;
    if (origin == ORIGIN_EXEC || origin == ORIGIN_FORK)
        request_send(thread, origin == ORIGIN_EXEC ? REQUEST_NEW_PROGRAM : REQUEST_NEW_PROCESS);
}

const struct instrument client_requests = {
    start,
    .begins_block = client_request_begins_block,
    .begins_trace = client_request_is_first,
    .block = block,
    .version = version,
    .follows_exec = follows_exec,
    .thread_started = thread_started,
};
