#include "event/resolver.h"

#include "base/text.h"

#include <stdarg.h>
#include <string.h>

static bool is_for_other_cpu(const struct resolver *resolver)
{
    return resolver->lookups->is_for_show && resolver->lookups->cpu_id;
}

static int add_stand_in(struct resolver *resolver, const char *name, pmu_list *found)
{
    struct pmu pmu = {
        .name = intern_string(resolver->storage, name),
        .type =
            !strcmp(name, "cpu") || !strcmp(name, "cpu_core") ? PERF_TYPE_RAW : PMU_TYPE_UNKNOWN,
        .is_core = true,
        .is_stand_in = true,
        .cpu_id = resolver->lookups->cpu_id,
    };
    return pmu.name && ARRAY_PUSH(found, pmu) ? 0 : FAIL_MEMORY(resolver->error);
}

int resolver_load_cores(struct resolver *resolver)
{
    if (resolver->cores.count)
        return 0;
    if (!is_for_other_cpu(resolver) && pmu_find_cores(&resolver->cores, resolver->storage) < 0)
        return FAIL_MEMORY(resolver->error);
    return resolver->cores.count ? 0 : add_stand_in(resolver, "cpu", &resolver->cores);
}

int resolver_find_pmus(struct resolver *resolver, const char *pattern, pmu_list *found)
{
    if (!strcasecmp(pattern, "cpu")) {
        TRY(resolver_load_cores(resolver));
        ARRAY_EACH (core, &resolver->cores)
            if (!ARRAY_PUSH(found, *core))
                return FAIL_MEMORY(resolver->error);
        return 0;
    }
    if (!is_for_other_cpu(resolver) && pmu_find_matching(found, pattern, resolver->storage) < 0)
        return FAIL_MEMORY(resolver->error);
    bool is_core_type = text_starts_with(pattern, "cpu_") && pmu_name_is_real(pattern);
    if (!found->count && is_core_type && resolver->lookups->is_for_show)
        return add_stand_in(resolver, pattern, found);
    return 0;
}

static bool is_software(const struct pmu *pmu)
{
    return pmu->type == PERF_TYPE_SOFTWARE || pmu->type == PERF_TYPE_TRACEPOINT ||
           pmu->type == PERF_TYPE_BREAKPOINT || strstr(pmu->name, "probe");
}

int resolver_add_part(struct resolver *resolver, const struct pmu *pmu,
                      const struct perf_event_attr *attr)
{
    bool is_everywhere = pmu->is_core && resolver->cores.count == 1;
    struct event_part part = {*attr, pmu->name, is_everywhere ? NULL : pmu->cpus, pmu->is_uncore,
                              pmu->is_core};
    part.attr.size = sizeof part.attr;
    resolver->event->source = is_software(pmu) ? TLY_SOURCE_SOFTWARE : TLY_SOURCE_HARDWARE;
    return ARRAY_PUSH(&resolver->event->parts, part) ? 1 : FAIL_MEMORY(resolver->error);
}

int resolver_add_generic(struct resolver *resolver, const struct perf_event_attr *attr)
{
    static const char *const other_pmus[PERF_TYPE_MAX] = {
        [PERF_TYPE_SOFTWARE] = "software",
        [PERF_TYPE_TRACEPOINT] = "tracepoint",
        [PERF_TYPE_BREAKPOINT] = "breakpoint",
    };
    portable_describe(resolver->event, portable_meaning(attr));
    if (other_pmus[attr->type])
        return resolver_add_part(resolver, &(struct pmu){other_pmus[attr->type], attr->type}, attr);

    TRY(resolver_load_cores(resolver));
    ARRAY_EACH (core, &resolver->cores) {
        struct perf_event_attr own = *attr;
        if (resolver->cores.count > 1 && attr->type == PERF_TYPE_RAW)
            own.type = core->type;
        else if (resolver->cores.count > 1)
            own.config |= (uint64_t)core->type << PERF_PMU_TYPE_SHIFT;
        TRY(resolver_add_part(resolver, core, &own));
    }
    return 1;
}

int resolver_refuse(struct resolver *resolver, tly_status status, const char *reason, ...)
{
    char text[512];
    va_list arguments;
    va_start(arguments, reason);
    vsnprintf(text, sizeof text, reason, arguments);
    va_end(arguments);
    array_free(&resolver->event->parts);
    resolver->event->refusal = status;
    resolver->event->reason = intern_string(resolver->storage, text);
    return resolver->event->reason ? 1 : FAIL_MEMORY(resolver->error);
}
