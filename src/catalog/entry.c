#include "catalog/entry.h"

#include "base/array.h"
#include "base/text.h"
#include "catalog/index.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char *field_in(struct json_object *object, const char *wanted)
{
    if (!object)
        return NULL;
    FIELDS_EACH (field, object)
        if (!strcasecmp(json_object_iter_peek_name(&field), wanted))
            return json_object_get_string(json_object_iter_peek_value(&field));
    return NULL;
}

const char *entry_field(const struct entry_fields *fields, const char *key)
{
    return field_in(fields->own, key) ?: field_in(fields->inherited, key);
}

static const char *description_of(const struct entry_fields *fields)
{
    return entry_field(fields, "BriefDescription") ?: entry_field(fields, "PublicDescription") ?: "";
}

/* Of a list, such as "0xB7, 0xBB", the first: the kernel picks among them. Only hexadecimal numbers
 * make one, since the comma of "1,000" or "1,5" means something else. */
static bool parse_number(const char *text, uint64_t *value)
{
    char copy[128];
    if (snprintf(copy, sizeof copy, "%s", text) >= (int)sizeof copy)
        return false;
    bool is_list = strchr(text, ',');
    uint64_t other;
    for (char *rest = copy; rest; value = &other) {
        const char *item = text_trim(strsep(&rest, ","));
        if (!text_to_u64(item, value) || (is_list && strncasecmp(item, "0x", 2) != 0))
            return false;
    }
    return true;
}

/* 0 if it is absent. */
static int number_field(const struct entry_fields *fields, const char *key, uint64_t *value,
                        tly_error *error)
{
    const char *text = entry_field(fields, key) ?: "0";
    if (!parse_number(text, value))
        return FAIL(error, EINVAL, "the catalog gives '%s' as the %s of %s, which is not a number",
                    text, key, entry_field(fields, "EventName"));
    return 0;
}

struct terms {
    char text[1024];
};

static void add_term(struct terms *terms, const char *term, uint64_t value)
{
    size_t length = strlen(terms->text);
    snprintf(terms->text + length, sizeof terms->text - length, "%s%s=%#" PRIx64, length ? "," : "",
             term, value);
}

static int add_code(struct terms *terms, const struct entry_fields *fields, tly_error *error)
{
    static const char *const keys[][2] = {
        {"ConfigCode", "config"}, {"EventidCode", "eventid"}, {"EventCode", "event"}};
    size_t i = 0;
    while (i + 1 < LENGTH_OF(keys) && !entry_field(fields, keys[i][0]))
        i++;
    if (!entry_field(fields, keys[i][0]) && !entry_field(fields, "UMask") &&
        !entry_field(fields, "Counter"))
        return FAIL(error, EINVAL, "the catalog gives no EventCode for %s",
                    entry_field(fields, "EventName"));
    uint64_t code, extension;
    TRY(number_field(fields, keys[i][0], &code, error));
    TRY(number_field(fields, "ExtSel", &extension, error));
    add_term(terms, keys[i][1], code | extension << 8);
    return 0;
}

static int add_qualifiers(struct terms *terms, const struct entry_fields *fields, tly_error *error)
{
    static const char *const keys[][2] = {
        {"UMask", "umask"},
        {"CounterMask", "cmask"},
        {"Invert", "inv"},
        {"EdgeDetect", "edge"},
        {"AnyThread", "any"},
        {"PortMask", "ch_mask"},
        {"FCMask", "fc_mask"},
        {"NodeType", "type"},
        {"RdWrMask", "rdwrmask"},
        {"SliceId", "sliceid"},
        {"EnAllCores", "enallcores"},
        {"EnAllSlices", "enallslices"},
        {"ThreadMask", "threadmask"},
        {"Equal", "eq"},
    };
    for (size_t i = 0; i < LENGTH_OF(keys); i++) {
        uint64_t value;
        TRY(number_field(fields, keys[i][0], &value, error));
        if (value)
            add_term(terms, keys[i][1], value);
    }
    /* Intel's own files have the upper bits of a wide mask apart. An I/O event's repeat its
     * PortMask and FCMask. */
    uint64_t low, high, ports, functions;
    TRY(number_field(fields, "UMask", &low, error));
    TRY(number_field(fields, "UMaskExt", &high, error));
    TRY(number_field(fields, "PortMask", &ports, error));
    TRY(number_field(fields, "FCMask", &functions, error));
    if (high && low <= UINT8_MAX && !ports && !functions)
        add_term(terms, "umask", high << 8 | low);
    return 0;
}

static int add_extra_register(struct terms *terms, const struct entry_fields *fields,
                              tly_error *error)
{
    uint64_t address, value;
    TRY(number_field(fields, "MSRIndex", &address, error));
    TRY(number_field(fields, "MSRValue", &value, error));
    if (address) /* each of Intel's extra registers is written from config1 */
        add_term(terms, "config1", value);
    return 0;
}

/* Intel lists these under made-up codes of its fixed counters. The real codes work on any. */
static const char *fixed_counter_terms(const char *name)
{
    static const char *const events[][2] = {
        {"INST_RETIRED.ANY", "event=0xc0"},
        {"INST_RETIRED.ANY_P", "event=0xc0"},
        {"CPU_CLK_UNHALTED.THREAD", "event=0x3c"},
        {"CPU_CLK_UNHALTED.CORE", "event=0x3c"},
        {"CPU_CLK_UNHALTED.THREAD_ANY", "event=0x3c,any=1"},
        {"CPU_CLK_UNHALTED.REF", "event=0,umask=0x3"},
    };
    for (size_t i = 0; i < LENGTH_OF(events); i++)
        if (!strcasecmp(name, events[i][0]))
            return events[i][1];
    return NULL;
}

struct entry_pmu entry_pmu(const struct entry_fields *fields)
{
    static const char *const irregular[][2] = {
        {"core", "cpu"},          {"CBO", "uncore_cbox"},   {"SBO", "uncore_sbox"},
        {"QPI LL", "uncore_qpi"}, {"UPI LL", "uncore_upi"}, {"iMPH-U", "uncore_arb"},
        {"L3PMC", "amd_l3"},      {"DFPMC", "amd_df"},      {"UMCPMC", "amd_umc"},
    };
    const char *unit = entry_field(fields, "Unit") ?: "cpu", *comma = strchr(unit, ',');
    struct entry_pmu pmu;
    if (comma) /* "hisi_sccl,l3c" stands for hisi_sccl1_l3c0 and its like */
        snprintf(pmu.name, sizeof pmu.name, "%.*s*%s[0-9_]*", (int)(comma - unit), unit, comma + 1);
    else
        snprintf(pmu.name, sizeof pmu.name, "%s", unit);
    for (size_t i = 0; i < LENGTH_OF(irregular); i++)
        if (!strcasecmp(unit, irregular[i][0]))
            snprintf(pmu.name, sizeof pmu.name, "%s", irregular[i][1]);
    return pmu;
}

int scale_unit_parse(const char *text, const char *owner, double *scale, const char **unit,
                     tly_error *error)
{
    USE_C_LOCALE;
    text = text ?: "";
    char *end = (char *)text;
    *scale = *text && strchr(DIGITS ".+-", *text) ? strtod(text, &end) : 1;
    *unit = end + strspn(end, WHITE_SPACE);
    /* What is left of "0,5", "1 000" or "1.2.3" would pass for the unit. */
    const char *first = *unit + strcspn(*unit, DIGITS LETTERS "%");
    bool has_more_digits = *first && strchr(DIGITS, *first) && **unit != '/';
    if (*scale > 0 && isfinite(*scale) && !has_more_digits)
        return 0;
    int code = FAIL(error, EINVAL,
                    "the catalog gives '%s' as the ScaleUnit of %s, which is not a positive number "
                    "and a unit",
                    text, owner);
    error_hint(error, "write the number with a decimal point and no separators, as in 6.1e-5MiB");
    return code;
}

int entry_visit_event(const struct entry_fields *fields, const char *pmu,
                      event_definition_visitor *visit, void *context, tly_error *error)
{
    struct terms terms = {""};
    struct event_definition event = {.name = entry_field(fields, "EventName") ?: "",
                                     .pmu = pmu,
                                     .description = description_of(fields)};
    TRY(scale_unit_parse(entry_field(fields, "ScaleUnit"), event.name, &event.scale, &event.unit,
                         error));
    event.terms = fixed_counter_terms(event.name);
    if (!event.terms) {
        TRY(add_code(&terms, fields, error));
        TRY(add_qualifiers(&terms, fields, error));
        TRY(add_extra_register(&terms, fields, error));
        size_t length = strlen(terms.text);
        const char *filter = entry_field(fields, "Filter");
        if (filter && snprintf(terms.text + length, sizeof terms.text - length, ",%s", filter) >=
                          (int)(sizeof terms.text - length))
            return FAIL(error, E2BIG, "the terms of %s, with its Filter, must be under %zu bytes",
                        event.name, sizeof terms.text);
        event.terms = terms.text;
    }
    return visit(&event, context);
}

int entry_visit_metric(const struct entry_fields *fields, metric_definition_visitor *visit,
                       void *context, tly_error *error)
{
    const char *unit = entry_field(fields, "Unit");
    struct metric_definition metric = {
        .name = entry_field(fields, "MetricName") ?: "",
        .formula = entry_field(fields, "MetricExpr"),
        .description = description_of(fields),
        .groups = entry_field(fields, "MetricGroup") ?: "",
        .scale_unit = entry_field(fields, "ScaleUnit"),
        .core_type = unit && text_starts_with(unit, "cpu_") ? unit : NULL,
        .threshold = entry_field(fields, "MetricThreshold"),
        .is_per_chip = !strcasecmp(entry_field(fields, "AggregationMode") ?: "", "PerChip"),
    };
    if (!metric.formula)
        return FAIL(error, EINVAL, "the catalog gives no MetricExpr for %s", metric.name);
    return visit(&metric, context);
}
