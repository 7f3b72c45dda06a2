#include "trigger/engine_server.h"

#include "exact/arena.h"

#include <linux/futex.h>
#include <string.h>
#include <sys/syscall.h>

static void wake(_Atomic uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, 1);
}

static uint16_t action_of(const watch_list *watches, size_t index)
{
    static const uint16_t actions[] = {[WATCH_CALLS] = ACTION_FIRST_CALLS,
                                       [WATCH_FUNCTION] = ACTION_FUNCTION,
                                       [WATCH_START] = ACTION_START,
                                       [WATCH_STOP] = ACTION_STOP};
    enum watch_role role = watches->items[index].role;
    int earlier_calls = 0;
    for (size_t i = 0; role == WATCH_CALLS && i < index; i++)
        earlier_calls += watches->items[i].role == WATCH_CALLS;
    return earlier_calls < MAX_CALL_COUNTS ? actions[role] << earlier_calls : 0;
}

static struct trigger_point mark_of(const watch_list *watches, const struct place *place)
{
    unsigned access = watches->items[place->watch].access;
    return (struct trigger_point){
        .address = place->address ?: place->resolver,
        .actions = action_of(watches, place->watch),
        .is_resolver = !place->address,
        .access = (access & HW_BREAKPOINT_R ? ACCESS_READ : 0) |
                  (access & HW_BREAKPOINT_W ? ACCESS_WRITE : 0),
        .size = place->size,
    };
}

static void find_marks(struct tracker *tracker, struct request *request, const char *path)
{
    struct memory_mapping mapping = {request->start, request->end, request->offset,
                                     .is_executable = true, .path = path};
    AUTO(space_free) struct space space = {0};
    space_of_mapping(&space, request->tid, &mapping, request->is_program, &tracker->files,
                     &tracker->failure);
    uint32_t count = 0;
    ARRAY_EACH (place, &space.places) {
        struct watch *watch = &tracker->watches.items[place->watch];
        if (!watch_is_users(watch))
            continue;
        watch->was_found = true;
        if (count < MAX_TRIGGER_POINTS)
            request->points[count++] = mark_of(&tracker->watches, place);
        else
            watch_refuse(watch, TLY_NOT_COUNTED,
                         &(tly_error){.message = "one file has too many functions of those names"});
    }
    request->point_count = count;
    request->is_loader = space_is_loader_at(&space, mapping.start);
    const struct module *module = space_module_at(&space, mapping.start);
    request->is_go = module && module->file->is_go;
}

static void await_next_action(const struct adviser *adviser)
{
    adviser->engine->arena->triggers.start_stop.awaited_action =
        adviser->tracker->is_started ? ACTION_STOP : ACTION_START;
}

static void move_window(const struct adviser *adviser, enum watch_role role)
{
    struct tracker *tracker = adviser->tracker;
    tracker->is_started = role == WATCH_START;
    await_next_action(adviser);
    tracker_update_gates(tracker);
}

/* The program can write to the request, so its texts are copied before they are used. */
static void answer(const struct adviser *adviser, struct request *request)
{
    struct tracker *tracker = adviser->tracker;
    HOLD_LOCK(&tracker->lock);
    char path[sizeof request->path] = "", command[sizeof request->command] = "";
    memcpy(path, request->path, sizeof path - 1);
    memcpy(command, request->command, sizeof command - 1);
    enum request_kind kind = request->kind;
    if (kind == REQUEST_PROGRAM)
        request->is_selected = tracker_selects(tracker, command, path);
    else if (kind == REQUEST_MAPPING)
        find_marks(tracker, request, path);
    else if (kind != REQUEST_NONE)
        move_window(adviser, kind == REQUEST_START ? WATCH_START : WATCH_STOP);
    request->kind = REQUEST_NONE;
    wake(&request->kind);
}

static void *advise(void *context)
{
    const struct adviser *adviser = context;
    struct arena *arena = adviser->engine->arena;
    struct arena_triggers *triggers = &arena->triggers;
    for (uint32_t seen = triggers->requests; !adviser->is_ending; seen = triggers->requests) {
        for (uint32_t slab = FIRST_FREE_SLAB; slab < adviser->engine->slab_count; slab++)
            if (triggers->is_asking[slab] && atomic_exchange(&triggers->is_asking[slab], false))
                answer(adviser, &((struct thread_slab *)arena_slab(arena, slab))->request);
        syscall(SYS_futex, &triggers->requests, FUTEX_WAIT, seen, NULL);
    }
    return NULL;
}

int adviser_start(struct adviser *adviser, struct tracker *tracker,
                  const struct exact_engine *engine, tly_error *error)
{
    *adviser = (struct adviser){tracker, engine};
    struct arena_triggers *triggers = &engine->arena->triggers;
    triggers->runner = getpid();
    triggers->selects_programs = tracker->children;
    triggers->has_names = tracker->watches.count;
    triggers->has_functions = tracker_has_role(tracker, WATCH_FUNCTION);
    await_next_action(adviser);
    /* Muted blocks serve either functions or the window. While they serve it, ours stays open. */
    triggers->start_stop.is_private =
        !triggers->has_functions &&
        (tracker_has_role(tracker, WATCH_START) || tracker_has_role(tracker, WATCH_STOP));
    tracker->is_started |= triggers->start_stop.is_private;
    tracker_update_gates(tracker);
    int code = pthread_create(&adviser->thread, NULL, advise, adviser);
    adviser->is_running = !code;
    return code ? FAIL_SYSTEM(error, code, "cannot start the triggers") : 0;
}

void adviser_note_reached(const struct adviser *adviser)
{
    if (!adviser->engine)
        return;
    const struct start_stop *window = &adviser->engine->arena->triggers.start_stop;
    ARRAY_EACH (watch, &adviser->tracker->watches)
        if (watch->role == WATCH_START || watch->role == WATCH_STOP)
            watch->was_reached = window->has_acted[watch->role == WATCH_STOP];
}

void adviser_stop(struct adviser *adviser)
{
    if (!EXCHANGE(adviser->is_running, false))
        return;
    struct arena_triggers *triggers = &adviser->engine->arena->triggers;
    triggers->is_over = adviser->is_ending = true;
    triggers->requests++;
    wake(&triggers->requests);
    pthread_join(adviser->thread, NULL);
}
