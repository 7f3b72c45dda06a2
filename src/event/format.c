#include "event/format.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

bool format_parse(struct format *format, const char *text)
{
    if (!text_starts_with(text, "config"))
        return false;
    const char *at = text + strlen("config");
    *format = (struct format){.word = *at == '1' || *at == '2' ? *at++ - '0' : 0};
    for (char separator = ':'; *at == separator; separator = ',') {
        char *end;
        unsigned long low = strtoul(at + 1, &end, 10);
        unsigned long high = *end == '-' ? strtoul(end + 1, &end, 10) : low;
        if (end == at + 1 || low > high || high > 63)
            return false;
        format->mask |= UINT64_MAX >> (63 - high) & UINT64_MAX << low;
        at = end;
    }
    return !*at && format->mask;
}

bool format_store(struct format format, struct perf_event_attr *attr, uint64_t value)
{
    __u64 *words[] = {&attr->config, &attr->config1, &attr->config2};
    uint64_t word = *words[format.word] & ~format.mask;
    for (uint64_t left = format.mask; left; left &= left - 1, value >>= 1)
        word |= value & 1 ? left & -left : 0;
    *words[format.word] = word;
    return !value;
}

uint64_t format_load(struct format format, const struct perf_event_attr *attr)
{
    const uint64_t words[] = {attr->config, attr->config1, attr->config2};
    uint64_t value = 0;
    for (uint64_t left = format.mask, bit = 1; left; left &= left - 1, bit <<= 1)
        value |= words[format.word] & left & -left ? bit : 0;
    return value;
}

static const struct named_format intel_formats[] = {
    {"event", "config:0-7"},
    {"umask", "config:8-15,40-47"},
    {"edge", "config:18"},
    {"pc", "config:19"},
    {"any", "config:21"},
    {"inv", "config:23"},
    {"cmask", "config:24-31"},
    {"in_tx", "config:32"},
    {"in_tx_cp", "config:33"},
    {"eq", "config:36"},
    {"offcore_rsp", "config1:0-63"},
    {"ldlat", "config1:0-15"},
    {"frontend", "config1:0-23"},
    {0},
};

static const struct named_format amd_formats[] = {
    {"event", "config:0-7,32-35"}, {"umask", "config:8-15"},  {"edge", "config:18"},
    {"inv", "config:23"},          {"cmask", "config:24-31"}, {0},
};

static const struct named_format arm_formats[] = {
    {"event", "config:0-15"},
    {"long", "config1:0"},
    {0},
};

static const struct named_format power_formats[] = {
    {"event", "config:0-59"}, {"pmcxsel", "config:0-7"}, {"mark", "config:8"},
    {"unit", "config:12-15"}, {"pmc", "config:16-19"},   {0},
};

const struct named_format *formats_of_family(enum processor_family family)
{
    static const struct named_format none[] = {{0}};
    static const struct named_format *const tables[] = {
        [PROCESSOR_UNKNOWN] = none,        [PROCESSOR_INTEL] = intel_formats,
        [PROCESSOR_AMD] = amd_formats,     [PROCESSOR_ARM] = arm_formats,
        [PROCESSOR_POWER] = power_formats,
    };
    return tables[family];
}
