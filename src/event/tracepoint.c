#include "event/tracepoint.h"

#include "base/scope.h"
#include "base/text.h"
#include "event/resolver.h"
#include "os/perf/tracefs.h"

#include <fnmatch.h>
#include <string.h>

/* SYSTEM:NAME[:MODIFIERS] */
struct spelling {
    int system_length, name_length;
    const char *name, *modifiers;
};

static bool split(const char *text, struct spelling *spelling)
{
    static const char word[] = LETTERS DIGITS "_-*?";
    spelling->system_length = (int)strspn(text, word);
    if (!spelling->system_length || text[spelling->system_length] != ':')
        return false;
    spelling->name = text + spelling->system_length + 1;
    spelling->name_length = (int)strspn(spelling->name, word);
    const char *end = spelling->name + spelling->name_length;
    spelling->modifiers = end + (*end == ':');
    return spelling->name_length && (!*end || *end == ':');
}

int resolve_tracepoint(struct resolver *resolver, const char *text)
{
    struct spelling spelling;
    if (!split(text, &spelling))
        return 0;
    AUTO(tracefs_close) struct tracefs tracefs;
    int64_t id;
    if (tracefs_open(&tracefs) < 0 ||
        sysfs_read_number(&id, "%s/%.*s/%.*s/id", tracefs.events, spelling.system_length, text,
                          spelling.name_length, spelling.name) < 0)
        return 0;
    TRY(modifiers_parse(&resolver->modifiers, spelling.modifiers, resolver->error));
    struct perf_event_attr attr = {.type = PERF_TYPE_TRACEPOINT, .config = id};
    return resolver_add_generic(resolver, &attr);
}

int resolve_hidden_tracepoint(struct resolver *resolver, const char *text)
{
    struct spelling spelling;
    if (!split(text, &spelling) || modifiers_are_plausible(spelling.name))
        return 0;
    AUTO(tracefs_close) struct tracefs tracefs;
    char header[2];
    int code = tracefs_open(&tracefs)
                   ?: (int)sysfs_read(header, sizeof header, "%s/header_page", tracefs.events);
    if (code >= 0)
        return 0;
    resolver->event->source = TLY_SOURCE_SOFTWARE;
    if (code == -EACCES)
        return resolver_refuse(resolver, TLY_DENIED,
                               "this user may not read the tracepoints in /sys/kernel/tracing; run "
                               "as root, or remount it with gid= and mode= for one of your groups");
    return resolver_refuse(resolver, TLY_UNSUPPORTED,
                           "tracepoints need tracefs, which is not mounted; as root, run "
                           "'mount -t tracefs tracefs /sys/kernel/tracing'");
}

struct search {
    const char *events, *system_pattern, *name_pattern;
    const char *system;
    struct intern storage;
    ARRAY(const char *) names;
};

static void search_free(struct search *search)
{
    intern_free(&search->storage);
    array_free(&search->names);
}

static int collect_name(const char *name, void *context)
{
    struct search *search = context;
    /* These two are the only files beside a system's tracepoints. */
    if (fnmatch(search->name_pattern, name, 0) || !strcmp(name, "enable") ||
        !strcmp(name, "filter"))
        return 0;
    const char *whole = intern_format(&search->storage, "%s:%s", search->system, name);
    return whole && ARRAY_PUSH(&search->names, whole) ? 0 : -ENOMEM;
}

static int collect_system(const char *system, void *context)
{
    struct search *search = context;
    /* Those of "ftrace" are the tracer's own record types, which perf_event can't count. */
    if (fnmatch(search->system_pattern, system, 0) || !strcmp(system, "ftrace"))
        return 0;
    search->system = system;
    int code = sysfs_list(collect_name, search, "%s/%s", search->events, system);
    return code == -ENOMEM ? code : 0;
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

int tracepoint_each(const char *system, const char *name, sysfs_visitor *visit, void *context,
                    tly_error *error)
{
    AUTO(tracefs_close) struct tracefs tracefs;
    if (tracefs_open(&tracefs) < 0)
        return 0;
    AUTO(search_free) struct search search = {tracefs.events, system, name};
    if (sysfs_list(collect_system, &search, "%s", tracefs.events) == -ENOMEM)
        return FAIL_MEMORY(error);
    ARRAY_SORT(&search.names, by_text);
    ARRAY_EACH (found, &search.names)
        TRY(visit(*found, context));
    return (int)search.names.count;
}
