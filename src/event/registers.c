#include "event/registers.h"

#include "event/pmu.h"
#include "os/sysfs.h"

#include <stdio.h>

/* The bits of x86's event select register that the kernel sets, and no term can. */
static const struct named_format x86_controls[] = {
    {"usr", "config:16"}, {"os", "config:17"}, {"int", "config:20"}, {"en", "config:22"}, {0},
};

static bool is_x86(enum processor_family family)
{
    return family == PROCESSOR_INTEL || family == PROCESSOR_AMD;
}

static void add_field(struct event_registers *registers, const char *name, uint64_t value)
{
    if (registers->field_count == LENGTH_OF(registers->fields))
        return;
    __auto_type field = &registers->fields[registers->field_count++];
    snprintf(field->name, sizeof field->name, "%s", name);
    field->value = value;
}

static void add_fields(struct event_registers *registers, const struct named_format *formats)
{
    const struct perf_event_attr first = {.config = registers->raw.values[0]};
    for (struct format format; formats->name; formats++)
        if (format_parse(&format, formats->text) && !format.word)
            add_field(registers, formats->name, format_load(format, &first));
}

struct sysfs_walk {
    struct event_registers *registers;
    const struct event_part *part;
};

static int add_sysfs_field(const char *name, void *context)
{
    struct sysfs_walk *walk = context;
    struct format format;
    if (pmu_format(&(struct pmu){.name = walk->part->pmu}, name, &format))
        add_field(walk->registers, name, format_load(format, &walk->part->attr));
    return 0;
}

static struct vendor_registers registers_from_attribute(const struct event_part *part,
                                                        const char *cpu_id)
{
    const struct perf_event_attr *attr = &part->attr;
    struct vendor_registers raw = {.values = {attr->config, attr->config1, attr->config2},
                                   .count = attr->config2 ? 3 : 1 + !!attr->config1};
    if (part->is_core)
        raw.family = processor_family_of(cpu_id ?: processor_of_host().text);
    if (is_x86(raw.family))
        raw.values[0] |=
            !attr->exclude_user << 16 | !attr->exclude_kernel << 17 | 1 << 20 | 1 << 22;
    return raw;
}

struct event_registers event_registers_of(const struct event *event, const struct event_part *part,
                                          const char *cpu_id)
{
    struct event_registers registers = {0};
    if (part->attr.type < PERF_TYPE_MAX && part->attr.type != PERF_TYPE_RAW && !event->vendor_name)
        return registers;
    if (!event->vendor_name || !vendor_registers_of(event->vendor_name, &registers.raw))
        registers.raw = registers_from_attribute(part, cpu_id);
    add_fields(&registers, formats_of_family(registers.raw.family));
    if (is_x86(registers.raw.family))
        add_fields(&registers, x86_controls);
    if (!part->is_core)
        sysfs_list(add_sysfs_field, &(struct sysfs_walk){&registers, part}, PMU_FOLDER "/%s/format",
                   part->pmu);
    return registers;
}
