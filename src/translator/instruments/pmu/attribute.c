#include "translator/instruments/pmu/attribute.h"

enum {
    HIGHEST_FREQUENCY = 100000,
    PLACE_FIELDS = PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER |
                   PERF_SAMPLE_REGS_INTR | PERF_SAMPLE_STACK_USER,
    CLOCKS = 1 << CLOCK_REALTIME | 1 << CLOCK_MONOTONIC | 1 << CLOCK_MONOTONIC_RAW |
             1 << CLOCK_BOOTTIME | 1 << CLOCK_TAI,
};

static bool is_all_zero(const uint8_t *bytes, size_t size)
{
    uint8_t byte = 0;
    while (size && !copy_checked(&byte, bytes++, 1) && !byte)
        size--;
    return !size;
}

int attribute_read(struct perf_event_attr *attr, struct perf_event_attr *given)
{
    uint32_t size, known = sizeof *attr;
    *attr = (struct perf_event_attr){0};
    TRY(copy_checked(attr, given, offsetof(struct perf_event_attr, config)));
    size = attr->size ?: PERF_ATTR_SIZE_VER0;
    if (size >= PERF_ATTR_SIZE_VER0 && size <= PAGE_BYTES) {
        TRY(copy_checked(attr, given, MIN(size, known)));
        if (size <= known || is_all_zero((uint8_t *)given + known, size - known))
            return 0;
    }
    if (event_code_is_hardware(attr->type))
        copy_checked(&given->size, &known, sizeof known);
    return -E2BIG;
}

int attribute_check_rate(const struct perf_event_attr *attr, uint64_t period_or_frequency)
{
    return period_or_frequency > (attr->freq ? HIGHEST_FREQUENCY : INT64_MAX) ? -EINVAL : 0;
}

bool attribute_adopt_clock(struct perf_event_attr *attr)
{
    if (!event_code_is_clock(attr) || !attr->sample_period || !(attr->sample_type & PLACE_FIELDS) ||
        attribute_check_rate(attr, attr->sample_period))
        return false;
    if (attr->freq)
        attr->sample_period = 1000000000 / attr->sample_freq;
    attr->freq = false;
    return true;
}

static bool are_registers_valid(uint64_t is_sampled, uint64_t registers)
{
    return !is_sampled || (registers && !(registers & ~MACHINE_SAMPLED_REGISTERS));
}

static bool is_sample_valid(const struct perf_event_attr *attr)
{
    uint64_t type = attr->sample_type;
    return type < PERF_SAMPLE_WEIGHT_STRUCT << 1 && !(type & PERF_SAMPLE_AUX) &&
           (type & PERF_SAMPLE_WEIGHT_TYPE) != PERF_SAMPLE_WEIGHT_TYPE &&
           are_registers_valid(type & PERF_SAMPLE_REGS_USER, attr->sample_regs_user) &&
           are_registers_valid(type & PERF_SAMPLE_REGS_INTR, attr->sample_regs_intr) &&
           !(type & PERF_SAMPLE_STACK_USER &&
             (attr->sample_stack_user >= UINT16_MAX || attr->sample_stack_user % 8)) &&
           !(attr->inherit && type & PERF_SAMPLE_READ && !(type & PERF_SAMPLE_TID));
}

/* A kernel that is too old for a flag refuses it likewise, and programs then do without. */
static bool are_flags_valid(const struct perf_event_attr *attr)
{
    return !attr->__reserved_1 && !attr->__reserved_2 && !attr->__reserved_3 &&
           !attr->context_switch && !attr->write_backward && !attr->namespaces &&
           !attr->aux_output && attr->inherit_thread <= attr->inherit &&
           attr->sigtrap <= attr->remove_on_exec &&
           !(attr->remove_on_exec && attr->enable_on_exec) &&
           (unsigned)attribute_clock(attr) < 32 && CLOCKS >> attribute_clock(attr) & 1;
}

/* A real PMU would fill in these fields, and ours would be 0. */
static bool samples_accesses(const struct perf_event_attr *attr)
{
    return attr->precise_ip && attr->type != PERF_TYPE_HARDWARE &&
           attr->sample_type & (PERF_SAMPLE_ADDR | PERF_SAMPLE_PHYS_ADDR | PERF_SAMPLE_WEIGHT_TYPE);
}

int attribute_check(const struct perf_event_attr *attr, struct event_code *code)
{
    if (!are_flags_valid(attr) || !is_sample_valid(attr) ||
        attr->read_format >= PERF_FORMAT_LOST << 1)
        return -EINVAL;
    TRY(attribute_check_rate(attr, attr->sample_period));
    TRY(event_code_decode(attr, code));
    if (event_code_counts(*code) & ~arena->pmu.offered_counts)
        return -ENOENT;
    if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK || samples_accesses(attr) ||
        (attr->sample_period && code->subtracted))
        return -EOPNOTSUPP;
    if (attr->sample_type & PERF_SAMPLE_CALLCHAIN && attr->sample_max_stack > PERF_MAX_STACK_DEPTH)
        return -EOVERFLOW;
    return attr->precise_ip && !attr->sample_period ? -EINVAL : 0;
}
