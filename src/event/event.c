/* The grammar of a list of events: commas, groups and wildcards. */
#include "event/event.h"

#include "base/scope.h"
#include "base/text.h"
#include "event/resolver.h"
#include "event/tracepoint.h"

#include <string.h>

struct parser {
    struct event_list *list;
    struct resolver resolver;
    const char *at;
    const char *item; /* where an error is said to be */
    int group;
    struct modifiers group_modifiers;
    const char *wildcard_suffix;
};

/* The bracket that closes the one at `open`; or `open` itself, as for operator<. */
static const char *closing_bracket(const char *open)
{
    int depth = 0;
    for (const char *at = open; *at && at - open < EVENT_NAME_LIMIT; at++) {
        depth += (*at == *open) - (*at == (*open == '(' ? ')' : '>'));
        if (!depth)
            return at;
    }
    return open;
}

/* Commas inside a PMU's slashes or a C++ function's brackets do not end an event. */
static const char *end_of_event(const char *start)
{
    bool is_function = !strncasecmp(start, "calls:", strlen("calls:"));
    bool has_terms = !is_function && !text_starts_with(start, "mem:");
    const char *at = start;
    for (; *at && !strchr(",{}", *at) && at - start < EVENT_NAME_LIMIT; at++) {
        if (is_function && (*at == '(' || *at == '<'))
            at = closing_bracket(at);
        else if (has_terms && *at == '/')
            at = strchr(at + 1, '/') ?: at;
    }
    return at;
}

static int add_event(struct parser *parser, const char *name, const char *suffix)
{
    struct event_list *list = parser->list;
    if (list->events.count == EVENT_LIST_LIMIT)
        return FAIL(parser->resolver.error, E2BIG, "a list may have at most %d events",
                    EVENT_LIST_LIMIT);
    struct event event = {.name = intern_format(&list->storage, "%s%s", name, suffix),
                          .group = parser->group,
                          .unit = "",
                          .scale = 1};
    if (!event.name || !ARRAY_PUSH(&list->events, event))
        return FAIL_MEMORY(parser->resolver.error);
    parser->resolver.event = ARRAY_LAST(&list->events);
    parser->resolver.modifiers = parser->group_modifiers;
    /* The kernel takes these from a group's leader only. */
    parser->group_modifiers.pinned = parser->group_modifiers.exclusive = false;
    return resolve_event(&parser->resolver);
}

static int add_tracepoint(const char *name, void *context)
{
    struct parser *parser = context;
    return add_event(parser, name, parser->wildcard_suffix);
}

/* The number of tracepoints that a name such as sched:* stands for. */
static int add_wildcard(struct parser *parser, const char *name)
{
    const char *colon = strchr(name, ':');
    if (!colon || !strpbrk(name, "*?") || text_starts_with(name, "calls:"))
        return 0;
    parser->wildcard_suffix = strchrnul(colon + 1, ':');
    AUTO_FREE char *system = strndup(name, parser->wildcard_suffix - name);
    if (!system)
        return FAIL_MEMORY(parser->resolver.error);
    system[colon - name] = '\0';
    return tracepoint_each(system, system + (colon - name) + 1, add_tracepoint, parser,
                           parser->resolver.error);
}

static int parse_event(struct parser *parser)
{
    tly_error *error = parser->resolver.error;
    parser->item = parser->at + strspn(parser->at, WHITE_SPACE);
    parser->at = end_of_event(parser->item);
    if (parser->at - parser->item >= EVENT_NAME_LIMIT)
        return FAIL(error, E2BIG, "an event's name must be under %d bytes", EVENT_NAME_LIMIT);
    if (*parser->at == '{' && parser->group)
        return FAIL(error, EINVAL, "a group can't hold another group");
    char copy[EVENT_NAME_LIMIT];
    snprintf(copy, sizeof copy, "%.*s", (int)(parser->at - parser->item), parser->item);
    const char *name = text_trim(copy);
    if (!*name)
        return FAIL(error, EINVAL, "an event's name is missing");
    return add_wildcard(parser, name) ?: add_event(parser, name, "");
}

static bool take(struct parser *parser, char wanted)
{
    parser->at += strspn(parser->at, WHITE_SPACE);
    if (*parser->at != wanted)
        return false;
    parser->at++;
    return true;
}

/* They follow the members, which need them first. Returns where the group ends. */
static int parse_group_modifiers(struct parser *parser, const char **end)
{
    const char *brace = parser->at;
    while (*brace && *brace != '}')
        brace = end_of_event(brace + strspn(brace, WHITE_SPACE ",{"));
    if (!*brace)
        return FAIL(parser->resolver.error, EINVAL, "this group lacks its '}'");
    parser->item = brace + 1;
    size_t length = brace[1] == ':' ? strcspn(parser->item, WHITE_SPACE ",") : 0;
    AUTO_FREE char *letters = strndup(parser->item, length);
    if (!letters)
        return FAIL_MEMORY(parser->resolver.error);
    *end = parser->item + length;
    return modifiers_parse(&parser->group_modifiers, letters + !!length, parser->resolver.error);
}

static int parse_group(struct parser *parser)
{
    const char *end = NULL;
    TRY(parse_group_modifiers(parser, &end));
    parser->group = event_list_new_group(parser->list);
    do
        TRY(parse_event(parser));
    while (take(parser, ','));
    parser->at = end;
    parser->group = 0;
    parser->group_modifiers = (struct modifiers){0};
    return 0;
}

static int parse_list(struct parser *parser)
{
    do {
        parser->item = parser->at;
        TRY(take(parser, '{') ? parse_group(parser) : parse_event(parser));
    } while (take(parser, ','));
    parser->item = parser->at;
    if (*parser->at)
        return FAIL(parser->resolver.error, EINVAL, "a comma must come before '%.20s'", parser->at);
    return 0;
}

int event_list_parse(struct event_list *list, const char *text, const struct event_lookups *lookups,
                     tly_error *error)
{
    USE_C_LOCALE;
    static const struct event_lookups none;
    struct parser parser = {
        .list = list,
        .resolver = {.storage = &list->storage, .lookups = lookups ?: &none, .error = error},
        .at = text,
    };
    size_t count = list->events.count;
    int code = parse_list(&parser);
    array_free(&parser.resolver.cores);
    if (code < 0) {
        event_list_truncate(list, count);
        error_prefix(error, "at column %td of '%.120s%s'", parser.item - text + 1, text,
                     strnlen(text, 121) > 120 ? "..." : "");
    }
    return code;
}

bool events_are_same(const struct event *a, const struct event *b)
{
    if (a->meaning != b->meaning || a->engine_counts != b->engine_counts ||
        a->subtracted_counts != b->subtracted_counts || a->parts.count != b->parts.count ||
        a->scale != b->scale || a->names_modes != b->names_modes ||
        a->counts_kernel != b->counts_kernel || a->wants_most_precise != b->wants_most_precise ||
        a->reason || b->reason || strcmp(a->function ?: "", b->function ?: "") != 0)
        return false;
    for (size_t i = 0; i < a->parts.count; i++)
        if (memcmp(&a->parts.items[i].attr, &b->parts.items[i].attr, sizeof a->parts.items->attr) !=
            0)
            return false;
    return true;
}

int event_list_new_group(struct event_list *list)
{
    return ++list->group_count;
}

void event_list_truncate(struct event_list *list, size_t count)
{
    while (list->events.count > count)
        array_free(&list->events.items[--list->events.count].parts);
}

void event_list_free(struct event_list *list)
{
    event_list_truncate(list, 0);
    array_free(&list->events);
    intern_free(&list->storage);
}
