/* Events that are given by a PMU's terms: PMU/TERMS/, sysfs aliases and catalogs' definitions. */
#include "base/scope.h"
#include "base/text.h"
#include "event/processor.h"
#include "event/quirks.h"
#include "event/resolver.h"
#include "os/proc/sysfs.h"

#include <inttypes.h>
#include <string.h>

/* One part, while its terms are applied. */
struct part_builder {
    struct resolver *resolver;
    const struct pmu *pmu;
    struct perf_event_attr attr;
    bool is_in_alias;
    struct portable_event portable; /* the one that the user's terms name, if `is_portable` */
    bool is_portable, has_own_field;
    /* The terms that an alias leaves to the user, as "core=?" does. Empty ones are free. */
    char missing[4][32];
};

static int apply_terms(struct part_builder *builder, const char *terms);

static int apply_alias(struct part_builder *builder, const char *terms, const char *unit,
                       double scale)
{
    struct resolver *resolver = builder->resolver;
    if (!scale)
        return FAIL(resolver->error, EINVAL,
                    "the PMU %s gives this event a scale that is not a positive number",
                    builder->pmu->name);
    resolver->event->scale = scale;
    resolver->event->unit = intern_string(resolver->storage, unit);
    if (!resolver->event->unit)
        return FAIL_MEMORY(resolver->error);
    builder->is_in_alias = true;
    TRY(apply_terms(builder, terms));
    builder->is_in_alias = false;
    return 1;
}

static bool is_of_model(const struct pmu *core, const char *id)
{
    return core->cpus &&
           processors_are_alike(processor_of_arm_cpu(cpus_next(core->cpus, -1)).text, id);
}

/* An Arm catalog describes one core type, and its codes mean something else on the others. */
static bool is_of_other_model(const struct resolver *resolver, const struct pmu *pmu)
{
    if (!pmu->is_core || resolver->cores.count < 2 || !text_starts_with(pmu->name, "armv"))
        return false;
    struct processor_id host = processor_of_host();
    const char *id = host.text;
    ARRAY_EACH (core, &resolver->cores)
        if (resolver->lookups->cpu_id && is_of_model(core, resolver->lookups->cpu_id))
            id = resolver->lookups->cpu_id;
    return *id && !is_of_model(pmu, id);
}

struct definition_search {
    struct part_builder *builder;
    bool is_found;
};

static int apply_if_of_this_pmu(const struct event_definition *definition, void *context)
{
    struct definition_search *search = context;
    const struct pmu *pmu = search->builder->pmu;
    bool fits = strcmp(definition->pmu, "cpu") ? pmu_name_matches(pmu->name, definition->pmu)
                                               : pmu->is_core;
    if (!fits || search->is_found || is_of_other_model(search->builder->resolver, pmu))
        return 0;
    search->is_found = search->builder->resolver->event->is_from_catalog = true;
    return apply_alias(search->builder, definition->terms, definition->unit, definition->scale);
}

static int each_definition(struct resolver *resolver, const char *name,
                           event_definition_visitor *visit, void *context)
{
    const struct event_lookups *lookups = resolver->lookups;
    if (!lookups->each_definition)
        return 0;
    return lookups->each_definition(lookups->source, name, visit, context, resolver->error);
}

/* An event's name among the terms, as in cpu/instructions/ or cpu/r00c0/. */
static int apply_name(struct part_builder *builder, const char *name)
{
    const struct pmu *pmu = builder->pmu;
    const struct portable_event *portable = &builder->portable;
    builder->is_portable =
        pmu->is_core && portable_find(name, &builder->portable) &&
        (portable->type == PERF_TYPE_HARDWARE || portable->type == PERF_TYPE_HW_CACHE);
    struct pmu_alias alias;
    if (pmu_alias(pmu, name, &alias))
        return apply_alias(builder, alias.terms, alias.unit, alias.scale);
    uint64_t code;
    if (raw_code_parse(name, &code)) {
        builder->attr.config = code;
        return 1;
    }
    if (builder->is_portable) {
        builder->attr.type = portable->type;
        builder->attr.config = portable->config;
        builder->resolver->event->note =
            quirk_of(&builder->attr, builder->resolver->lookups->cpu_id);
        resolver_aim_at_core(builder->resolver, pmu, &builder->attr);
        return 1;
    }
    struct definition_search search = {.builder = builder};
    TRY(each_definition(builder->resolver, name, apply_if_of_this_pmu, &search));
    return search.is_found;
}

static int parse_value(struct part_builder *builder, const char *term, const char *text,
                       uint64_t *value)
{
    *value = 1;
    if (text && !text_to_u64(text, value))
        return FAIL(builder->resolver->error, EINVAL, "%s needs a number, not '%s'", term, text);
    return 0;
}

static int apply_setting(struct part_builder *builder, const char *term, char *text)
{
    struct resolver *resolver = builder->resolver;
    if (text && *text && !strcasecmp(term, "name")) {
        text += *text == '\'';
        text[strcspn(text, "'")] = '\0';
        resolver->event->name = intern_string(resolver->storage, text);
        return resolver->event->name ? 1 : FAIL_MEMORY(resolver->error);
    }
    if (!text || (strcasecmp(term, "period") != 0 && strcasecmp(term, "freq") != 0))
        return 0;
    uint64_t value;
    TRY(parse_value(builder, term, text, &value));
    builder->attr.freq = !strcasecmp(term, "freq");
    builder->attr.sample_period = value;
    return 1;
}

static void replace_missing(struct part_builder *builder, const char *former, const char *term)
{
    for (size_t i = 0; i < LENGTH_OF(builder->missing); i++) {
        if (!strcasecmp(builder->missing[i], former)) {
            snprintf(builder->missing[i], sizeof builder->missing[i], "%s", term);
            return;
        }
    }
}

static int apply_field(struct part_builder *builder, const char *term, const char *text)
{
    struct format format;
    if (!pmu_format(builder->pmu, term, &format))
        return 0;
    if (text && !strcmp(text, "?")) {
        replace_missing(builder, "", term);
        return 1;
    }
    replace_missing(builder, term, "");
    builder->has_own_field |= !builder->is_in_alias;
    if (builder->attr.type != builder->pmu->type)
        return FAIL(builder->resolver->error, EINVAL, "a portable event has no field %s", term);
    uint64_t value;
    TRY(parse_value(builder, term, text, &value));
    if (!format_store(format, &builder->attr, value))
        return FAIL(builder->resolver->error, ERANGE, "%s=%s does not fit in the field's %d bits",
                    term, text, __builtin_popcountll(format.mask));
    return 1;
}

static int apply_term(struct part_builder *builder, const char *term, char *value)
{
    int found = apply_setting(builder, term, value) ?: apply_field(builder, term, value);
    if (!found && !value && !builder->is_in_alias)
        found = apply_name(builder, term);
    if (found)
        return found;
    if (value || builder->is_in_alias)
        return FAIL(builder->resolver->error, ENOENT, "the PMU %s has no term '%s'",
                    builder->pmu->name, term);
    return FAIL(builder->resolver->error, ENOENT, "the PMU %s has no event '%s'",
                builder->pmu->name, term);
}

static int apply_terms(struct part_builder *builder, const char *terms)
{
    AUTO_FREE char *copy = strdup(terms);
    if (!copy)
        return FAIL_MEMORY(builder->resolver->error);
    for (char *rest = copy, *value; (value = strsep(&rest, ","));) {
        const char *term = text_trim(strsep(&value, "="));
        if (*term || value)
            TRY(apply_term(builder, term, value ? text_trim(value) : NULL));
    }
    return 0;
}

static struct part_builder part_builder_on(struct resolver *resolver, const struct pmu *pmu)
{
    return (struct part_builder){.resolver = resolver, .pmu = pmu, .attr.type = pmu->type};
}

static int add_built_part(struct part_builder *builder)
{
    for (size_t i = 0; i < LENGTH_OF(builder->missing); i++)
        if (builder->missing[i][0])
            return FAIL(builder->resolver->error, EINVAL,
                        "this event needs a value, as in %s/NAME,%s=0/", builder->pmu->name,
                        builder->missing[i]);
    return resolver_add_part(builder->resolver, builder->pmu, &builder->attr);
}

int resolver_apply_settings(struct resolver *resolver, const char *terms)
{
    ARRAY_EACH (part, &resolver->event->parts) {
        struct pmu pmu = {.name = part->pmu, .type = part->attr.type};
        if (part->is_core && resolver->cores.count) {
            pmu.is_stand_in = resolver->cores.items->is_stand_in;
            pmu.cpu_id = resolver->cores.items->cpu_id;
        }
        struct part_builder builder = {resolver, &pmu, part->attr, .is_in_alias = true};
        TRY(apply_terms(&builder, terms));
        part->attr = builder.attr;
    }
    return 1;
}

/* They open, but count 0 and take no samples: all that they give goes to a buffer of their own. */
static bool writes_trace(const struct pmu *pmu)
{
    return !strcmp(pmu->name, "intel_pt") || !strcmp(pmu->name, "intel_bts") ||
           !strcmp(pmu->name, "cs_etm") || pmu_name_matches(pmu->name, "arm_spe");
}

int resolve_pmu_terms(struct resolver *resolver, const char *pattern, const char *terms)
{
    AUTO(array_free) pmu_list pmus = {0};
    TRY(resolver_find_pmus(resolver, pattern, &pmus));
    if (!pmus.count)
        return pmu_name_is_real(pattern) || sysfs_exists(PMU_FOLDER "/%s/type", pattern)
                   ? resolver_refuse_absent_pmu(resolver, pattern)
                   : 0;
    if (writes_trace(pmus.items))
        return resolver_refuse(resolver, TLY_UNSUPPORTED,
                               "%s writes a trace, which perf reads and Tallyho does not",
                               pmus.items->name);
    TRY(resolver_load_cores(resolver));
    int code = 0;
    struct part_builder builder = {0};
    ARRAY_EACH (pmu, &pmus) {
        builder = part_builder_on(resolver, pmu);
        code = apply_terms(&builder, terms);
        if (code != -ENOENT) /* one core type or box may lack what another has */
            TRY(code ?: add_built_part(&builder));
    }
    if (!resolver->event->parts.count)
        return code;
    if (builder.is_portable && !builder.has_own_field && pmus.count == resolver->cores.count)
        portable_describe(resolver->event, &builder.portable);
    return 1;
}

/* A box's numbers may be anywhere in its name, as in hisi_sccl1_l3c0. */
static bool are_of_one_kind(const struct pmu *a, const struct pmu *b)
{
    const char *one = a->name, *one_end = one + pmu_kind_length(one);
    const char *other = b->name, *other_end = other + pmu_kind_length(other);
    for (;; one++, other++) {
        one += strspn(one, DIGITS);
        other += strspn(other, DIGITS);
        if (one >= one_end || other >= other_end || *one != *other)
            return (a->is_core && b->is_core) || (one >= one_end && other >= other_end);
    }
}

static int fail_ambiguous(tly_error *error, const char *name, const char *one, const char *other)
{
    int code = FAIL(error, EINVAL, "both %s and %s have an event '%s'", one, other, name);
    error_hint(error, "name the PMU, as in %.*s/%s/", (int)pmu_kind_length(one), one, name);
    return code;
}

static int add_alias_parts(struct resolver *resolver, const char *pattern, const char *name)
{
    AUTO(array_free) pmu_list pmus = {0};
    TRY(resolver_find_pmus(resolver, pattern, &pmus));
    const struct pmu *first = NULL;
    ARRAY_EACH (pmu, &pmus) {
        struct pmu_alias alias;
        if (!pmu_alias(pmu, name, &alias))
            continue;
        first = first ?: pmu;
        if (!are_of_one_kind(first, pmu))
            return fail_ambiguous(resolver->error, name, first->name, pmu->name);
        struct part_builder builder = part_builder_on(resolver, pmu);
        TRY(apply_alias(&builder, alias.terms, alias.unit, alias.scale));
        TRY(add_built_part(&builder));
    }
    return first != NULL;
}

int resolve_alias(struct resolver *resolver, const char *name)
{
    return add_alias_parts(resolver, "cpu", name) ?: add_alias_parts(resolver, "*", name);
}

struct definition_parts {
    struct resolver *resolver;
    char absent_pmu[64];
    bool lacks_term;
};

static bool has_part_on(const struct event *event, const struct pmu *pmu)
{
    ARRAY_EACH (part, &event->parts)
        if (!strcmp(part->pmu, pmu->name))
            return true;
    return false;
}

static int add_definition_parts(const struct event_definition *definition, void *context)
{
    struct definition_parts *search = context;
    AUTO(array_free) pmu_list pmus = {0};
    TRY(resolver_find_pmus(search->resolver, definition->pmu, &pmus));
    if (!pmus.count)
        snprintf(search->absent_pmu, sizeof search->absent_pmu, "%s", definition->pmu);
    ARRAY_EACH (pmu, &pmus) {
        /* A name that is defined twice counts once. */
        if (has_part_on(search->resolver->event, pmu) || is_of_other_model(search->resolver, pmu))
            continue;
        struct part_builder builder = part_builder_on(search->resolver, pmu);
        int code = apply_alias(&builder, definition->terms, definition->unit, definition->scale);
        search->lacks_term |= code == -ENOENT;
        if (code != -ENOENT)
            TRY(code < 0 ? code : add_built_part(&builder));
    }
    return 0;
}

int resolve_definition(struct resolver *resolver, const char *name)
{
    struct definition_parts search = {.resolver = resolver};
    TRY(each_definition(resolver, name, add_definition_parts, &search));
    if (search.lacks_term)
        return resolver_refuse(resolver, TLY_UNSUPPORTED,
                               "it needs a field that this kernel does not offer for its PMU");
    resolver->event->is_from_catalog = resolver->event->parts.count;
    if (resolver->event->parts.count)
        return 1;
    return search.absent_pmu[0] ? resolver_refuse_absent_pmu(resolver, search.absent_pmu) : 0;
}
