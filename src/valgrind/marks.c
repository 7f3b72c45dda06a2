/* Finding the functions that --toggle-collect and its kin name. */
#include "base/text.h"
#include "object/object.h"
#include "valgrind/session.h"

#include <string.h>

static const struct {
    const char *option;
    uint16_t action;
} marks[MARK_KINDS] = {[MARK_TOGGLE] = {"--toggle-collect", ACTION_TOGGLE},
                       [MARK_ZERO_BEFORE] = {"--zero-before", ACTION_ZERO_BEFORE},
                       [MARK_DUMP_BEFORE] = {"--dump-before", ACTION_DUMP_BEFORE},
                       [MARK_DUMP_AFTER] = {"--dump-after", ACTION_DUMP_AFTER}};

struct search {
    struct session *session;
    struct object *object;
    struct request *request;
};

static int add_point(struct search *search, const struct object_symbol *symbol,
                     enum valgrind_mark kind, const char *glob, tly_error *error)
{
    struct session *session = search->session;
    struct request *request = search->request;
    uint64_t offset;
    if (!object_address_to_offset(search->object, symbol->address, &offset) ||
        offset - request->offset >= request->end - request->start)
        return 0;
    uint64_t address = request->start + offset - request->offset;
    const struct trigger_point point = {address, marks[kind].action,
                                        symbol->kind == SYMBOL_RESOLVER};
    ssize_t function =
        kind >= MARK_DUMP_BEFORE ? object_find_function(search->object, symbol->address) : -1;
    const char *name = function < 0 ? NULL : object_function_name(search->object, function);
    return ARRAY_PUSH(&session->points, point) &&
                   map_put(&session->matched_globs, (uintptr_t)glob, true) &&
                   (!name || map_put(&session->marked_names, address,
                                     (uintptr_t)intern_string(&session->texts, name)))
               ? 0
               : FAIL_MEMORY(error);
}

static int add_matches(struct search *search, enum valgrind_mark kind, const char *glob,
                       tly_error *error)
{
    AUTO_FREE char *pattern = valgrind_glob(glob, strlen(glob));
    AUTO(array_free) symbol_list found = {0};
    if (!pattern || object_match_functions(search->object, pattern, &found) < 0)
        return FAIL_MEMORY(error);
    ARRAY_EACH (symbol, &found)
        TRY(add_point(search, symbol, kind, glob, error));
    return 0;
}

static int find_points(struct session *session, struct request *request, const char *path,
                       tly_error *error)
{
    session->points.count = 0;
    session->points_asker = request->tid;
    struct long_text root = text_format("/proc/%d/root", request->tid);
    AUTO(guard_object) struct object *object = NULL;
    if (object_open(&object, path, NULL, &(struct object_search){root.text}, NULL) < 0)
        return 0;
    struct search search = {session, object, request};
    for (int kind = 0; kind < MARK_KINDS; kind++)
        ARRAY_EACH (glob, &session->options->marks[kind])
            TRY(add_matches(&search, kind, *glob, error));
    return 0;
}

int marks_find(struct session *session, struct request *request, const char *path, tly_error *error)
{
    size_t first = request->first_point, count = 0;
    if (!first || session->points_asker != request->tid)
        TRY(find_points(session, request, path, error));
    for (; count < MAX_TRIGGER_POINTS && first + count < session->points.count; count++)
        request->points[count] = session->points.items[first + count];
    request->point_count = count;
    request->has_more_points = first + count < session->points.count;
    return 0;
}

const char *marks_trigger(struct session *session, enum valgrind_mark kind, uint64_t function)
{
    const uint64_t *name = map_find(&session->marked_names, function);
    return intern_format(&session->texts, "%s=%s", marks[kind].option,
                         name && *name ? (const char *)(uintptr_t)*name : "???");
}

int marks_warn_of_unmatched(const struct session *session, const struct process *process,
                            tly_error *error)
{
    for (int kind = 0; kind < MARK_KINDS; kind++)
        ARRAY_EACH (glob, &session->options->marks[kind])
            if (!map_find(&session->matched_globs, (uintptr_t)*glob))
                TRY(log_warn(session, process,
                             FORMATTED("%s=%s matched no function; it may be inlined or stripped",
                                       marks[kind].option, *glob),
                             error));
    return 0;
}
