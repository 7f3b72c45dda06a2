#include "event/resolver.h"

#include "base/text.h"
#include "event/quirks.h"
#include "os/proc/sysfs.h"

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

static enum topdown_role topdown_role_of(const struct pmu *pmu, const struct perf_event_attr *attr)
{
    const uint64_t event_and_mask = 0xffff, first_share = 0x8000, share_number = 0x0700;
    uint64_t code = attr->config & event_and_mask;
    enum topdown_role role = code == TOPDOWN_SLOTS_CONFIG            ? TOPDOWN_SLOTS
                             : (code & ~share_number) == first_share ? TOPDOWN_SHARE
                                                                     : TOPDOWN_NONE;
    bool has_shares = role && pmu->is_core && attr->type == pmu->type &&
                      sysfs_exists(PMU_FOLDER "/%s/events/slots", pmu->name);
    return has_shares ? role : TOPDOWN_NONE;
}

/* The offline CPUs of a core type that was left out refuse the other's events. */
static bool is_everywhere(const struct resolver *resolver, const struct pmu *pmu)
{
    if (!pmu->is_core || resolver->cores.count != 1)
        return false;
    struct cpus present;
    return !resolver->cores.items->has_siblings || !pmu->cpus ||
           (!cpus_present(&present, NULL) && cpus_count(&present) == cpus_count(pmu->cpus));
}

int resolver_add_part(struct resolver *resolver, const struct pmu *pmu,
                      const struct perf_event_attr *attr)
{
    struct event_part part = {
        *attr,          pmu->name,    is_everywhere(resolver, pmu) ? NULL : pmu->cpus,
        pmu->is_uncore, pmu->is_core, topdown_role_of(pmu, attr)};
    part.attr.size = sizeof part.attr;
    if (text_starts_with(pmu->name, "power") && pmu->is_uncore)
        resolver->event->note = "the hardware updates it only about once a millisecond";
    resolver->event->source = is_software(pmu) ? TLY_SOURCE_SOFTWARE : TLY_SOURCE_HARDWARE;
    return ARRAY_PUSH(&resolver->event->parts, part) ? 1 : FAIL_MEMORY(resolver->error);
}

/* The architected event of Arm's that a portable one stands for, if the core has it. */
static bool find_architected_code(const struct pmu *core, const struct perf_event_attr *attr,
                                  uint64_t *code)
{
    static const struct {
        uint64_t config;
        const char *name;
    } events[] = {
        {PERF_COUNT_HW_CPU_CYCLES, "cpu_cycles"},
        {PERF_COUNT_HW_INSTRUCTIONS, "inst_retired"},
        {PERF_COUNT_HW_CACHE_REFERENCES, "l1d_cache"},
        {PERF_COUNT_HW_CACHE_MISSES, "l1d_cache_refill"},
        {PERF_COUNT_HW_BRANCH_INSTRUCTIONS, "br_retired"},
        {PERF_COUNT_HW_BRANCH_INSTRUCTIONS, "pc_write_retired"},
        {PERF_COUNT_HW_BRANCH_MISSES, "br_mis_pred_retired"},
        {PERF_COUNT_HW_BRANCH_MISSES, "br_mis_pred"},
        {PERF_COUNT_HW_BUS_CYCLES, "bus_cycles"},
        {PERF_COUNT_HW_STALLED_CYCLES_FRONTEND, "stall_frontend"},
        {PERF_COUNT_HW_STALLED_CYCLES_BACKEND, "stall_backend"},
    };
    if (attr->type != PERF_TYPE_HARDWARE || !text_starts_with(core->name, "armv"))
        return false;
    char terms[32];
    for (size_t i = 0; i < LENGTH_OF(events); i++)
        if (events[i].config == attr->config &&
            sysfs_read(terms, sizeof terms, PMU_FOLDER "/%s/events/%s", core->name,
                       events[i].name) > 0)
            return text_starts_with(terms, "event=") && text_to_u64(terms + strlen("event="), code);
    return false;
}

bool resolver_must_name_core(const struct resolver *resolver)
{
    const struct pmu *first = resolver->cores.items;
    return resolver->cores.count > 1 || (first->has_siblings && first->type != PERF_TYPE_RAW);
}

/* Arm's drivers take a portable event for one core type only since Linux 6.6, but an architected
 * one in any version. They also choose badly for branches: older ones count writes to the program
 * counter, which many cores don't offer, and all include mispredictions on discarded paths. */
void resolver_aim_at_core(const struct resolver *resolver, const struct pmu *core,
                          struct perf_event_attr *attr)
{
    bool must_name = resolver_must_name_core(resolver);
    enum event_meaning meaning = portable_meaning(attr);
    if (!must_name && meaning != EVENT_BRANCHES && meaning != EVENT_BRANCH_MISSES)
        return;
    uint64_t code = attr->config;
    if (attr->type == PERF_TYPE_RAW || find_architected_code(core, attr, &code)) {
        attr->type = core->type;
        attr->config = code;
    } else if (must_name) {
        attr->config |= (uint64_t)core->type << PERF_PMU_TYPE_SHIFT;
    }
}

int resolver_add_generic(struct resolver *resolver, const struct perf_event_attr *attr)
{
    static const char *const other_pmus[PERF_TYPE_MAX] = {
        [PERF_TYPE_SOFTWARE] = "software",
        [PERF_TYPE_TRACEPOINT] = "tracepoint",
        [PERF_TYPE_BREAKPOINT] = "breakpoint",
    };
    struct portable_event portable = portable_of(attr);
    portable_describe(resolver->event, &portable);
    if (other_pmus[attr->type])
        return resolver_add_part(resolver, &(struct pmu){other_pmus[attr->type], attr->type}, attr);

    TRY(resolver_load_cores(resolver));
    resolver->event->note = quirk_of(attr, resolver->lookups->cpu_id);
    ARRAY_EACH (core, &resolver->cores) {
        struct perf_event_attr own = *attr;
        resolver_aim_at_core(resolver, core, &own);
        TRY(resolver_add_part(resolver, core, &own));
    }
    return 1;
}

int resolver_refuse(struct resolver *resolver, tly_status status, const char *reason, ...)
{
    char text[512];
    FORMAT_INTO(text, reason);
    array_free(&resolver->event->parts);
    resolver->event->refusal = status;
    resolver->event->reason = intern_string(resolver->storage, text);
    return resolver->event->reason ? 1 : FAIL_MEMORY(resolver->error);
}

int resolver_refuse_absent_pmu(struct resolver *resolver, const char *pmu)
{
    if (sysfs_exists(PMU_FOLDER "/%s/type", pmu))
        return resolver_refuse(resolver, TLY_UNSUPPORTED, "no online CPU has the PMU %s", pmu);
    return resolver_refuse(resolver, TLY_UNSUPPORTED, "this machine has no PMU named %s", pmu);
}
