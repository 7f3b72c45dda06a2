#include "event/registers.h"

#include "event/pmu.h"
#include "os/proc/sysfs.h"

#include <stdio.h>

/* The bits of x86's event select register that the kernel sets, and no term can. */
static const struct named_format x86_controls[] = {
    {"usr", "config:16"}, {"os", "config:17"}, {"int", "config:20"}, {"en", "config:22"}, {0},
};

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

static uint64_t with_bits(uint64_t value, uint64_t bits, bool are_set)
{
    return are_set ? value | bits : value & ~bits;
}

/* The kernel takes these bits from the attribute's flags, whatever the event's code has there. */
static uint64_t with_controls(uint64_t value, enum processor_family family,
                              const struct perf_event_attr *attr)
{
    enum {
        X86_USER = 1 << 16,
        X86_KERNEL = 1 << 17,
        X86_INTERRUPT = 1 << 20,
        X86_ENABLE = 1 << 22
    };
    const uint64_t arm_not_kernel = 1U << 31, arm_not_user = 1 << 30;
    if (processor_family_is_x86(family)) {
        value = with_bits(value, X86_USER, !attr->exclude_user);
        value = with_bits(value, X86_KERNEL, !attr->exclude_kernel) | X86_INTERRUPT | X86_ENABLE;
    }
    if (family == PROCESSOR_AMD) {
        value = with_bits(value, AMD_GUEST_ONLY, attr->exclude_host);
        value = with_bits(value, AMD_HOST_ONLY, attr->exclude_guest);
    }
    if (family == PROCESSOR_ARM) {
        value = with_bits(value, arm_not_user, attr->exclude_user);
        value = with_bits(value, arm_not_kernel, attr->exclude_kernel);
    }
    return value;
}

struct event_registers event_registers_of(const struct event *event, const struct event_part *part,
                                          const char *cpu_id)
{
    const struct perf_event_attr *attr = &part->attr;
    struct event_registers registers = {0};
    if (attr->type < PERF_TYPE_MAX && attr->type != PERF_TYPE_RAW && !event->vendor_name)
        return registers;
    if (!event->vendor_name || !vendor_registers_of(event->vendor_name, &registers.raw))
        registers.raw = (struct vendor_registers){{attr->config, attr->config1, attr->config2},
                                                  attr->config2 ? 3 : 1 + !!attr->config1};
    enum processor_family family = event->vendor_family;
    if (!event->vendor_name && part->is_core)
        family = processor_family_of(cpu_id ?: processor_of_host().text);
    registers.raw.values[0] = with_controls(registers.raw.values[0], family, attr);
    add_fields(&registers, formats_of_family(family));
    if (processor_family_is_x86(family))
        add_fields(&registers, x86_controls);
    if (!part->is_core)
        sysfs_list(add_sysfs_field, &(struct sysfs_walk){&registers, part}, PMU_FOLDER "/%s/format",
                   part->pmu);
    return registers;
}
