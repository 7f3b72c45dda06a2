#include "event/vendor.h"

#include "base/scope.h"
#include "base/text.h"
#include "event/libpfm.h"
#include "event/resolver.h"

#include <string.h>

enum {
    ALL_MODES = PFM_PLM0 | PFM_PLM3 | PFM_PLMH
};

void vendor_allow_other_cpus(void)
{
    setenv("LIBPFM_ENCODE_INACTIVE", "1", true);
}

static pfm_pmu_info_t pmu_of_event(const struct libpfm *library, int index)
{
    pfm_event_info_t event = {.size = sizeof event};
    pfm_pmu_info_t pmu = {.name = "", .size = sizeof pmu};
    if (library->get_event_info(index, PFM_OS_NONE, &event) == PFM_SUCCESS)
        library->get_pmu_info(event.pmu, &pmu);
    return pmu;
}

static enum processor_family family_of(const pfm_pmu_info_t *pmu)
{
    if (pmu->type != PFM_PMU_TYPE_CORE)
        return PROCESSOR_UNKNOWN;
    if (text_starts_with(pmu->name, "amd64"))
        return PROCESSOR_AMD;
    if (text_starts_with(pmu->name, "arm_"))
        return PROCESSOR_ARM;
    if (text_starts_with(pmu->name, "power"))
        return PROCESSOR_POWER;
    bool is_intel = strcasestr(pmu->desc, "Intel") && !text_starts_with(pmu->name, "netburst");
    return is_intel ? PROCESSOR_INTEL : PROCESSOR_UNKNOWN;
}

bool vendor_registers_of(const char *name, struct vendor_registers *registers)
{
    const struct libpfm *library = libpfm_load();
    pfm_pmu_encode_arg_t encoding = {
        .codes = registers->values, .count = LENGTH_OF(registers->values), .size = sizeof encoding};
    if (!library || library->get_os_event_encoding(name, ALL_MODES, PFM_OS_NONE, &encoding))
        return false;
    pfm_pmu_info_t pmu = pmu_of_event(library, encoding.idx);
    registers->count = encoding.count;
    return pmu.type != PFM_PMU_TYPE_OS_GENERIC;
}

static bool names_a_mode(const char *name)
{
    for (const char *at = strpbrk(name, ":."); at; at = strpbrk(at + 1, ":."))
        if (at[1] && strchr("ukhUKH", at[1]) && strchr(":.=", at[2]))
            return true;
    return false;
}

/* Of an Arm CPU with several core types, libpfm4 describes the first and does not name its PMU. */
static bool is_pmu_of(const struct pmu *pmu, const struct perf_event_attr *attr)
{
    return pmu->type == attr->type ||
           (attr->type == PERF_TYPE_RAW && text_starts_with(pmu->name, "armv") && pmu->cpus &&
            cpus_has(pmu->cpus, 0));
}

static int add_part(struct resolver *resolver, const pfm_pmu_info_t *table,
                    const struct perf_event_attr *attr)
{
    if (table->type == PFM_PMU_TYPE_OS_GENERIC && attr->type < PERF_TYPE_MAX)
        return resolver_add_generic(resolver, attr);
    AUTO(array_free) pmu_list pmus = {0};
    bool is_core = table->type == PFM_PMU_TYPE_CORE;
    if (table->is_present)
        TRY(resolver_find_pmus(resolver, is_core ? "cpu" : "*", &pmus));
    resolver->event->vendor_name = resolver->event->name;
    resolver->event->vendor_family = family_of(table);
    bool must_name_core = is_core && pmus.count && resolver_must_name_core(resolver);
    /* Intel's architected events are the same on every core type. */
    if (must_name_core && !strcmp(table->name, "ix86arch"))
        return resolver_add_generic(resolver, attr);
    struct pmu pmu = {table->name, attr->type, .is_core = is_core};
    ARRAY_EACH (candidate, &pmus)
        if (is_pmu_of(candidate, attr))
            pmu = *candidate;
    if (pmu.name == table->name && is_core && pmus.count && pmus.items->has_siblings)
        return resolver_refuse(resolver, TLY_UNSUPPORTED,
                               "it is an event of %s::, a core type that no online CPU has",
                               table->name);
    struct perf_event_attr own = *attr;
    own.type = must_name_core ? pmu.type : attr->type;
    TRY(resolver_add_part(resolver, &pmu, &own));
    ARRAY_LAST(&resolver->event->parts)->pmu = table->name;
    return 1;
}

static bool is_word(const char *word, const char *text, size_t length)
{
    return strlen(word) == length && !strncasecmp(word, text, length);
}

static bool has_event(const struct libpfm *library, const pfm_pmu_info_t *pmu, const char *name)
{
    for (pfm_event_info_t event = {0}; libpfm_next_event(library, pmu, &event);)
        if (is_word(event.name, name, strcspn(name, ":.")))
            return true;
    return false;
}

static int refuse_other_cpu(struct resolver *resolver, const pfm_pmu_info_t *pmu)
{
    return resolver_refuse(resolver, TLY_UNSUPPORTED,
                           "it is an event of %s:: (%s), which is not this machine's hardware",
                           pmu->name, pmu->desc);
}

/* libpfm4 makes no attribute for an uncore PMU that sysfs lacks, but still knows its registers. */
static int show_absent_uncore(struct resolver *resolver, const pfm_pmu_info_t *pmu)
{
    struct vendor_registers raw = {0};
    if (!resolver->lookups->is_for_show || !vendor_registers_of(resolver->event->name, &raw))
        return 0;
    struct perf_event_attr attr = {
        .type = PMU_TYPE_UNKNOWN, .config = raw.values[0], .config1 = raw.values[1]};
    return add_part(resolver, pmu, &attr);
}

static int resolve_on_other_cpu(struct resolver *resolver, const struct libpfm *library,
                                const char *text)
{
    const char *separator = strstr(text, "::");
    const char *name = separator ? separator + 2 : text;
    for (pfm_pmu_info_t pmu = {0}; libpfm_next_pmu(library, &pmu);)
        if (!pmu.is_present && (!separator || is_word(pmu.name, text, separator - text)) &&
            has_event(library, &pmu, name))
            return show_absent_uncore(resolver, &pmu) ?: refuse_other_cpu(resolver, &pmu);
    return 0;
}

static int fail_attributes(struct resolver *resolver, const struct libpfm *library, int result)
{
    const char *name = resolver->event->name;
    int code =
        FAIL(resolver->error, EINVAL, "libpfm4 says of '%s': %s", name, library->strerror(result));
    error_hint(resolver->error, "it takes libpfm4's modifiers, as in :u:c=1:i:precise=2");
    if (result == PFM_ERR_UMASK || result == PFM_ERR_ATTR)
        event_names_suggest(name, resolver->lookups, resolver->error);
    return code;
}

bool vendor_is_core_event(const char *name)
{
    const struct libpfm *library = libpfm_load();
    struct perf_event_attr attr = {0};
    pfm_perf_encode_arg_t encoding = {.attr = &attr, .size = sizeof encoding};
    if (!library || library->get_os_event_encoding(name, ALL_MODES, PFM_OS_PERF_EVENT_EXT,
                                                   &encoding) != PFM_SUCCESS)
        return false;
    pfm_pmu_info_t pmu = pmu_of_event(library, encoding.idx);
    return pmu.is_present && pmu.type == PFM_PMU_TYPE_CORE;
}

int resolve_vendor(struct resolver *resolver, const char *text)
{
    /* No vendor's name has a hyphen, and formulas try many that do, such as "faults-1". */
    if (text[strcspn(text, ":-")] == '-')
        return 0;
    const struct libpfm *library = libpfm_load();
    if (!library)
        return 0;
    struct perf_event_attr attr = {0};
    pfm_perf_encode_arg_t encoding = {.attr = &attr, .size = sizeof encoding};
    int result = library->get_os_event_encoding(text, ALL_MODES, PFM_OS_PERF_EVENT_EXT, &encoding);
    if (result == PFM_ERR_NOTFOUND || result == PFM_ERR_NOTSUPP)
        return resolve_on_other_cpu(resolver, library, text);
    if (result != PFM_SUCCESS)
        return fail_attributes(resolver, library, result);

    pfm_pmu_info_t pmu = pmu_of_event(library, encoding.idx);
    if (!pmu.is_present && !resolver->lookups->is_for_show)
        return refuse_other_cpu(resolver, &pmu);
    if (names_a_mode(text)) {
        /* x86 has no third mode to count in. */
        if (attr.exclude_user && attr.exclude_kernel &&
            (attr.exclude_hv || processor_family_is_x86(family_of(&pmu))))
            return FAIL(resolver->error, EINVAL, "'%s' leaves no mode to count in", text);
        resolver->modifiers.user |= !attr.exclude_user;
        resolver->modifiers.kernel |= !attr.exclude_kernel;
        resolver->modifiers.hypervisor |= !attr.exclude_hv;
    }
    /* AMD's :g is a bit of the register, which the kernel takes only from the attribute. */
    struct vendor_registers raw = {0};
    if (family_of(&pmu) == PROCESSOR_AMD && vendor_registers_of(text, &raw))
        resolver->modifiers.guest |= !!(raw.values[0] & AMD_GUEST_ONLY);
    /* libpfm4 excludes guests by default, which uncore PMUs refuse. */
    resolver->modifiers.host |= attr.exclude_guest && strcasestr(text, ":mh");
    attr.exclude_guest &= !!attr.precise_ip;
    return add_part(resolver, &pmu, &attr);
}

static int visit_masks(const struct libpfm *library, const pfm_pmu_info_t *pmu,
                       const pfm_event_info_t *event, event_name_visitor *visit, void *context)
{
    char name[256], description[1024];
    struct event_name entry = {.name = name, .description = description, .kind = "vendor"};
    bool has_masks = false, has_default = false;
    for (int i = 0; i < event->nattrs; i++) {
        pfm_event_attr_info_t mask = {.size = sizeof mask};
        if (library->get_event_attr_info(event->idx, i, PFM_OS_NONE, &mask) != PFM_SUCCESS ||
            mask.type != PFM_ATTR_UMASK)
            continue;
        has_masks = true;
        has_default |= mask.is_dfl;
        snprintf(name, sizeof name, "%s::%s:%s", pmu->name, event->name, mask.name);
        snprintf(description, sizeof description, "%s: %s", event->desc, mask.desc);
        TRY(visit(&entry, context));
    }
    snprintf(name, sizeof name, "%s::%s", pmu->name, event->name);
    entry.description = event->desc;
    return has_masks && !has_default ? 0 : visit(&entry, context);
}

int vendor_each_name(const char *pmu_name, event_name_visitor *visit, void *context)
{
    const struct libpfm *library = libpfm_load();
    for (pfm_pmu_info_t pmu = {0}; library && libpfm_next_pmu(library, &pmu);) {
        if (pmu_name ? strcasecmp(pmu.name, pmu_name) != 0
                     : !pmu.is_present || pmu.type == PFM_PMU_TYPE_OS_GENERIC)
            continue;
        for (pfm_event_info_t event = {0}; libpfm_next_event(library, &pmu, &event);)
            TRY(visit_masks(library, &pmu, &event, visit, context));
    }
    return 0;
}
