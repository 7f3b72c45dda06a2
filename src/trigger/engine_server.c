#include "trigger/engine_server.h"

#include "exact/arena.h"
#include "exact/responder.h"

#include <string.h>

static uint16_t action_of(const location_list *locations, size_t index)
{
    static const uint16_t actions[] = {[LOCATION_CALLS] = ACTION_FIRST_CALLS,
                                       [LOCATION_FUNCTION] = ACTION_FUNCTION,
                                       [LOCATION_START] = ACTION_START,
                                       [LOCATION_STOP] = ACTION_STOP};
    enum location_role role = locations->items[index].role;
    int earlier_calls = 0;
    for (size_t i = 0; role == LOCATION_CALLS && i < index; i++)
        earlier_calls += locations->items[i].role == LOCATION_CALLS;
    return earlier_calls < MAX_CALL_COUNTS ? actions[role] << earlier_calls : 0;
}

static struct trigger_point trigger_point_of(const location_list *locations,
                                             const struct resolved_location *resolved)
{
    unsigned access = locations->items[resolved->location].access;
    return (struct trigger_point){
        .address = resolved->address ?: resolved->resolver,
        .actions = action_of(locations, resolved->location),
        .is_resolver = !resolved->address,
        .access = (access & HW_BREAKPOINT_R ? ACCESS_READ : 0) |
                  (access & HW_BREAKPOINT_W ? ACCESS_WRITE : 0),
        .size = resolved->size,
    };
}

static void find_trigger_points(struct tracker *tracker, struct request *request, const char *path)
{
    struct memory_mapping mapping = {request->start, request->end, request->offset,
                                     .is_executable = true, .path = path};
    AUTO(space_free) struct space space = {0};
    space_of_mapping(&space, request->tid, &mapping, request->is_program, &tracker->files,
                     &tracker->failure);
    uint32_t count = 0;
    ARRAY_EACH (resolved, &space.resolved_locations) {
        struct location *location = &tracker->locations.items[resolved->location];
        if (!location_is_users(location))
            continue;
        location->was_found = true;
        if (count < MAX_TRIGGER_POINTS)
            request->points[count++] = trigger_point_of(&tracker->locations, resolved);
        else
            location_refuse(
                location, TLY_NOT_COUNTED,
                &(tly_error){.message = "one file has too many functions of those names"});
    }
    request->point_count = count;
    request->is_loader = space_is_loader_at(&space, mapping.start);
    const struct module *module = space_module_at(&space, mapping.start);
    request->is_go = module && module->file->is_go;
}

static void await_next_action(const struct engine_server *server)
{
    server->engine->arena->triggers.start_stop.awaited_action =
        server->tracker->is_started ? ACTION_STOP : ACTION_START;
}

static void start_or_stop(const struct engine_server *server, enum location_role role)
{
    struct tracker *tracker = server->tracker;
    tracker->is_started = role == LOCATION_START;
    await_next_action(server);
    tracker_update_toggles(tracker);
}

static void answer(void *context, enum request_kind kind, struct request *request, const char *path)
{
    const struct engine_server *server = context;
    struct tracker *tracker = server->tracker;
    HOLD_LOCK(&tracker->lock);
    char command[sizeof request->command] = "";
    memcpy(command, request->command, sizeof command - 1);
    if (kind == REQUEST_PROGRAM)
        request->is_selected = tracker_selects(tracker, command, path);
    else if (kind == REQUEST_MAPPING)
        find_trigger_points(tracker, request, path);
    else
        start_or_stop(server, kind == REQUEST_START ? LOCATION_START : LOCATION_STOP);
}

int engine_server_start(struct engine_server *server, struct tracker *tracker,
                        const struct exact_engine *engine, tly_error *error)
{
    *server = (struct engine_server){tracker, engine};
    struct arena_triggers *triggers = &engine->arena->triggers;
    triggers->selects_programs = tracker->children;
    triggers->has_names = tracker->locations.count;
    triggers->has_functions = tracker_has_role(tracker, LOCATION_FUNCTION);
    await_next_action(server);
    /* Uncounted blocks serve either --function or starts and stops. If they serve the latter,
     * the translator does the starting and stopping, so the meters stay started. */
    triggers->start_stop.is_private =
        !triggers->has_functions &&
        (tracker_has_role(tracker, LOCATION_START) || tracker_has_role(tracker, LOCATION_STOP));
    tracker->is_started |= triggers->start_stop.is_private;
    tracker_update_toggles(tracker);
    for (enum request_kind kind = REQUEST_PROGRAM; kind <= REQUEST_STOP; kind++)
        TRY(responder_set(engine, kind, answer, server, error));
    return 0;
}

void engine_server_note_reached(const struct engine_server *server)
{
    if (!server->engine)
        return;
    const struct start_stop *start_stop = &server->engine->arena->triggers.start_stop;
    ARRAY_EACH (location, &server->tracker->locations)
        if (location->role == LOCATION_START || location->role == LOCATION_STOP)
            location->was_reached = start_stop->has_acted[location->role == LOCATION_STOP];
}

void engine_server_stop(struct engine_server *server)
{
    for (enum request_kind kind = REQUEST_PROGRAM; server->engine && kind <= REQUEST_STOP; kind++)
        responder_set(server->engine, kind, NULL, NULL, NULL);
}
