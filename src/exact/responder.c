#include "exact/responder.h"

#include "exact/arena.h"
#include "os/process/signals.h"

#include <linux/futex.h>
#include <string.h>
#include <sys/syscall.h>

struct responder {
    pthread_t thread;
    pthread_mutex_t lock;
    bool is_running;
    _Atomic bool is_ending;
    struct {
        request_handler *handle;
        void *context;
    } handlers[REQUEST_KINDS];
};

static void wake(_Atomic uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, 1);
}

static void answer(struct responder *responder, struct request *request)
{
    HOLD_LOCK(&responder->lock);
    char path[sizeof request->path] = "";
    memcpy(path, request->path, sizeof path - 1);
    uint32_t kind = request->kind;
    if (kind < REQUEST_KINDS && responder->handlers[kind].handle)
        responder->handlers[kind].handle(responder->handlers[kind].context, kind, request, path);
    request->kind = REQUEST_NONE;
    wake(&request->kind);
}

static void *respond(void *context)
{
    const struct exact_engine *engine = context;
    struct arena_requests *requests = &engine->arena->requests;
    for (uint32_t seen = requests->count; !engine->responder->is_ending; seen = requests->count) {
        for (uint32_t slab = FIRST_FREE_SLAB; slab < engine->slab_count; slab++)
            if (requests->is_asking[slab] && atomic_exchange(&requests->is_asking[slab], false))
                answer(engine->responder,
                       &((struct thread_slab *)arena_slab(engine->arena, slab))->request);
        syscall(SYS_futex, &requests->count, FUTEX_WAIT, seen, NULL);
    }
    return NULL;
}

int responder_open(struct exact_engine *engine, tly_error *error)
{
    engine->responder = malloc(sizeof *engine->responder);
    if (!engine->responder)
        return FAIL_MEMORY(error);
    *engine->responder = (struct responder){.lock = PTHREAD_MUTEX_INITIALIZER};
    engine->arena->requests.runner = getpid();
    return 0;
}

static int start(const struct exact_engine *engine, tly_error *error)
{
    int code = signals_start_thread(&engine->responder->thread, respond, (void *)engine);
    engine->responder->is_running = !code;
    return code ? FAIL_SYSTEM(error, code, "cannot start a thread for the translator") : 0;
}

int responder_set(const struct exact_engine *engine, enum request_kind kind,
                  request_handler *handler, void *context, tly_error *error)
{
    if (handler && !engine->responder->is_running)
        TRY(start(engine, error));
    HOLD_LOCK(&engine->responder->lock);
    engine->responder->handlers[kind].handle = handler;
    engine->responder->handlers[kind].context = context;
    return 0;
}

void responder_close(struct exact_engine *engine)
{
    if (!engine->responder)
        return;
    struct arena_requests *requests = &engine->arena->requests;
    requests->is_over = engine->responder->is_ending = true;
    requests->count++;
    wake(&requests->count);
    if (engine->responder->is_running)
        pthread_join(engine->responder->thread, NULL);
    free(TAKE(engine->responder));
}
