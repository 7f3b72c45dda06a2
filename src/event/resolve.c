/* Decides which kind of name an event has. The kinds that cost least to rule out come first. */
#include "base/engine_event.h"
#include "base/scope.h"
#include "base/text.h"
#include "event/libpfm.h"
#include "event/names.h"
#include "event/presets.h"
#include "event/resolver.h"
#include "event/vendor.h"
#include "os/perf/access.h"
#include "os/proc/sysfs.h"

#include <stdlib.h>
#include <string.h>

bool raw_code_parse(const char *name, uint64_t *code)
{
    if (*name != 'r')
        return false;
    const char *digits = name + (text_starts_with(name, "r0x") ? 3 : 1);
    size_t count = strspn(digits, "0123456789abcdefABCDEF");
    *code = strtoull(digits, NULL, 16);
    return count && count <= 16 && !digits[count];
}

/* Where this process runs under the translator, its virtual PMU counts the engine's own events. */
static int resolve_on_virtual_pmu(struct resolver *resolver)
{
    struct event *event = resolver->event;
    char text[64], *offered;
    if (!event->engine_counts ||
        sysfs_read(text, sizeof text, PMU_FOLDER "/cpu/" ENGINE_PMU_FILE) <= 0 ||
        strtoull(text, &offered, 16) != ENGINE_RAW_CODE ||
        event->engine_counts & ~strtoull(offered, NULL, 16))
        return 0;
    struct perf_event_attr attr = {.type = PERF_TYPE_RAW,
                                   .config = ENGINE_RAW_CODE,
                                   .config1 = event->engine_counts,
                                   .config2 = event->subtracted_counts};
    tly_source source = event->source;
    TRY(resolver_add_part(resolver, &(struct pmu){"cpu", PERF_TYPE_RAW, .is_core = true}, &attr));
    event->source = source;
    return 1;
}

/* The first of the names that this CPU has. On a hybrid CPU, it would count one core type only. */
static int resolve_first_vendor_name(struct resolver *resolver, const char *names)
{
    if (!resolver->lookups->is_for_show && !access_has_core_pmu())
        return 0;
    TRY(resolver_load_cores(resolver));
    char copy[128];
    snprintf(copy, sizeof copy, "%s", names);
    for (char *rest = copy; rest && resolver->cores.count == 1;) {
        const char *name = strsep(&rest, "|");
        if (vendor_is_core_event(name))
            return resolve_vendor(resolver, name);
    }
    return 0;
}

/* A preset that is not another name for a portable event. */
static int resolve_preset(struct resolver *resolver, const char *name)
{
    const struct preset *preset = preset_find(name);
    if (!preset)
        return 0;
    if (preset->reason)
        return resolver_refuse(resolver, TLY_UNSUPPORTED, "%s", preset->reason);
    struct event *event = resolver->event;
    event->engine_counts = preset->engine_counts | preset->subtracted_counts;
    event->subtracted_counts = preset->subtracted_counts;
    event->source = preset->source;
    TRY(resolve_on_virtual_pmu(resolver));
    if (preset->vendor_names && !event->parts.count)
        TRY(resolve_first_vendor_name(resolver, preset->vendor_names));
    return 1;
}

/* A name that is the same on every machine. */
static int resolve_fixed(struct resolver *resolver, const char *name)
{
    struct portable_event found = {.type = PERF_TYPE_RAW};
    if (!raw_code_parse(name, &found.config) && !portable_find(name, &found))
        return resolve_preset(resolver, name);
    if (found.type == PORTABLE_NO_TYPE) {
        portable_describe(resolver->event, &found);
        return resolve_on_virtual_pmu(resolver) ?: 1;
    }
    struct perf_event_attr attr = {.type = found.type, .config = found.config};
    return resolver_add_generic(resolver, &attr);
}

static int resolve_perf_name(struct resolver *resolver, const char *name, const char *modifiers)
{
    int found = resolve_fixed(resolver, name)
                    ?: resolve_alias(resolver, name) ?: resolve_definition(resolver, name);
    if (found > 0)
        TRY(modifiers_parse(&resolver->modifiers, modifiers, resolver->error));
    return found;
}

/* FUNCTION[:MODIFIERS]. A C++ name has its colons in pairs. */
static int resolve_calls(struct resolver *resolver, char *function)
{
    char *colon = strrchr(function, ':');
    if (colon && colon > function && colon[-1] != ':' && modifiers_are_plausible(colon + 1)) {
        TRY(modifiers_parse(&resolver->modifiers, colon + 1, resolver->error));
        *colon = '\0';
    }
    if (!*function)
        return FAIL(resolver->error, EINVAL, "calls: needs a function, as in calls:malloc");
    resolver->event->meaning = EVENT_FUNCTION_CALLS;
    resolver->event->source = TLY_SOURCE_SOFTWARE;
    resolver->event->function = intern_string(resolver->storage, function);
    return resolver->event->function ? 1 : FAIL_MEMORY(resolver->error);
}

/* PMU/TERMS/MODIFIERS, or NAME/SETTINGS/MODIFIERS. */
static int resolve_slashed(struct resolver *resolver, char *text)
{
    const char *head = strsep(&text, "/");
    const char *terms = strsep(&text, "/");
    if (!text)
        return FAIL(resolver->error, EINVAL, "the terms of %s lack their closing '/'", head);
    TRY(modifiers_parse(&resolver->modifiers, text, resolver->error));
    int found = resolve_pmu_terms(resolver, head, terms);
    if (found)
        return found;
    found = resolve_tracepoint(resolver, head) ?: resolve_perf_name(resolver, head, "");
    return found > 0 ? resolver_apply_settings(resolver, terms) : found;
}

static int resolve_plain(struct resolver *resolver, const char *name, const char *suffix)
{
    const char *whole = resolver->event->name;
    if (!suffix || modifiers_are_plausible(suffix))
        return resolve_perf_name(resolver, name, suffix ?: "") ?: resolve_vendor(resolver, whole);
    int found = resolve_tracepoint(resolver, whole);
    /* A name of perf's fails here on its modifier. "syscalls" is a system of tracepoints too. */
    if (!found && *suffix != ':' && strcmp(name, "syscalls") != 0)
        found = resolve_perf_name(resolver, name, suffix);
    return found ?: resolve_vendor(resolver, whole) ?: resolve_hidden_tracepoint(resolver, whole);
}

static int resolve_text(struct resolver *resolver, char *text)
{
    if (!strncasecmp(text, "calls:", strlen("calls:")) && strcasecmp(text, "calls:u") != 0)
        return resolve_calls(resolver, text + strlen("calls:"));
    if (text_starts_with(text, "mem:"))
        return resolve_breakpoint(resolver, text + strlen("mem:"));
    if (strchr(text, '/'))
        return resolve_slashed(resolver, text);
    const char *name = strsep(&text, ":");
    return resolve_plain(resolver, name, text);
}

static void hint_at_names(struct resolver *resolver, const char *name)
{
    if (libpfm_load())
        error_hint(resolver->error, "'tallyho list' shows the events; those of a CPU newer than "
                                    "libpfm4 need --catalog");
    else
        error_hint(resolver->error, "vendors' names need " LIBPFM_FILE ", which did not load");
    event_names_suggest(name, resolver->lookups, resolver->error);
}

int resolve_event(struct resolver *resolver)
{
    const char *name = resolver->event->name;
    AUTO_FREE char *text = strdup(name);
    if (!text)
        return FAIL_MEMORY(resolver->error);
    int found = resolve_text(resolver, text);
    if (!found)
        found = FAIL(resolver->error, ENOENT, "no event is named '%s'", name);
    if (found == -ENOENT && resolver->error)
        hint_at_names(resolver, name);
    TRY(found);
    struct event *event = resolver->event;
    bool needs_translator = event->engine_counts && !event->parts.count;
    modifiers_apply(&resolver->modifiers, event);
    if (needs_translator && !event->engine_counts)
        TRY(resolver_refuse(resolver, TLY_UNSUPPORTED,
                            "it is counted only in user mode; name it without a modifier"));
    return 0;
}
