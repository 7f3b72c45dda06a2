#include "sample/attribute.h"

#include "os/arch/breakpoint.h"
#include "os/clock.h"
#include "os/perf/access.h"

#include <inttypes.h>

/* The kernel lengthens any below it, silently. */
#define SHORTEST_CLOCK_PERIOD_NS (10 * NS_PER_US)

int attribute_check_event(const struct event *event, tly_error *error)
{
    if (!event->parts.count && event->engine_counts) {
        int code =
            FAIL(error, EOPNOTSUPP, "cannot sample %s: only the translator counts it", event->name);
        error_hint(error,
                   IF_EXACT_ENGINE(
                       "use 'tallyho record --%s', or 'tallyho run' if the program samples itself",
                       "--%s needs an x86-64 machine"),
                   event_needs_model(event) ? "simulate" : "exact");
        return code;
    }
    if (!event->parts.count)
        return FAIL(error, EOPNOTSUPP, "cannot sample %s: %s", event->name,
                    event->reason ? event->reason : "it can only be counted");
    if (event->parts.items[0].is_uncore)
        return FAIL(error, EOPNOTSUPP, "cannot sample %s: it counts a whole package", event->name);
    return 0;
}

static int check_frequency(uint64_t frequency, tly_error *error)
{
    uint64_t most = access_highest_frequency();
    if (frequency <= most)
        return 0;
    int code = FAIL(error, EINVAL, "%" PRIu64 " Hz is above the kernel's limit of %" PRIu64 " Hz",
                    frequency, most);
    error_hint(error, "sample less often, or raise kernel.perf_event_max_sample_rate");
    return code;
}

static int set_rate(struct perf_event_attr *attr, struct sample_rate rate, tly_error *error)
{
    if (rate.frequency && rate.period)
        return FAIL(error, EINVAL, "give a frequency or a period, not both");
    if (!attr->sample_period) {
        bool takes_each = attribute_needs_kernel(attr) || attr->type == PERF_TYPE_BREAKPOINT;
        attr->freq = !rate.period && (rate.frequency || !takes_each);
        attr->sample_period = rate.period ?: rate.frequency ?: takes_each ? 1 : MIN(DEFAULT_FREQUENCY, access_highest_frequency());
    }
    if (attr->sample_period > INT64_MAX / 2)
        return FAIL(error, EINVAL, "%llu is too large", (unsigned long long)attr->sample_period);
    if (attr->freq)
        TRY(check_frequency(attr->sample_freq, error));
    if (attr->freq && attribute_is_clock(attr)) {
        attr->sample_period = NS_PER_SECOND / attr->sample_freq;
        attr->freq = false;
    }
    if (attribute_is_clock(attr) && attr->sample_period < SHORTEST_CLOCK_PERIOD_NS)
        return FAIL(error, EINVAL, "a clock's period is in nanoseconds, and at least %llu",
                    SHORTEST_CLOCK_PERIOD_NS);
    /* With a fixed period, asking for it would make software events sample every occurrence. */
    if (attr->freq)
        attr->sample_type |= PERF_SAMPLE_PERIOD;
    return 0;
}

bool attribute_is_auxiliary(const struct event *event)
{
    return strstr(event->name, "mem-loads-aux");
}

int attribute_for_sampling(struct sampled_event *sampled, const struct event *event,
                           const struct event *leader, size_t leader_part, struct sample_rate rate,
                           tly_error *error)
{
    const struct event_part *first = &leader->parts.items[leader_part];
    const struct event_part *part = event->parts.items;
    for (size_t i = 1; i < event->parts.count && part->cpus != first->cpus; i++)
        part++;
    if (part->cpus && part->cpus != first->cpus)
        return FAIL(error, EINVAL, "%s and its leader %s are not of the same kinds of core",
                    event->name, leader->name);
    *sampled = (struct sampled_event){
        .name = event->name,
        .attr = part->attr,
        .cpus = part->cpus,
        .is_only_read = event != leader && !attribute_is_auxiliary(leader),
        .fallbacks = fallbacks_of(event, part),
    };
    /* A guest's addresses mean nothing here. */
    sampled->attr.exclude_guest |= sampled->fallbacks.may_choose_guests;
    return set_rate(&sampled->attr, rate, error);
}

int attribute_for_calls(struct sampled_event *sampled, const struct event *event,
                        struct sample_rate rate, tly_error *error)
{
    if (event->names_modes && event->counts_kernel)
        return FAIL(error, EINVAL, "cannot sample %s: calls are in user mode, so leave out :k",
                    event->name);
    *sampled =
        (struct sampled_event){event->name, breakpoint_attr(breakpoint_on_code(0)), .calls = event};
    return set_rate(&sampled->attr, rate, error);
}

struct perf_event_attr attribute_aimed_as(struct perf_event_attr attr, struct perf_event_attr aim)
{
    attr.type = aim.type;
    attr.bp_type = aim.bp_type;
    attr.config = aim.config;
    attr.config1 = aim.config1;
    attr.config2 = aim.config2;
    return attr;
}

size_t attribute_sample_size(const struct perf_event_attr *attr)
{
    enum {
        WORD = sizeof(uint64_t),
        MOST_BRANCHES = 64,
        USUAL_RAW_SIZE = 1024
    };
    uint64_t type = attr->sample_type;
    size_t words = 6 + __builtin_popcountll(type) + __builtin_popcountll(attr->sample_regs_user);
    if (type & PERF_SAMPLE_CALLCHAIN &&
        !(attr->exclude_callchain_kernel && attr->exclude_callchain_user))
        words += PERF_MAX_STACK_DEPTH + PERF_MAX_CONTEXTS_PER_STACK;
    if (type & PERF_SAMPLE_BRANCH_STACK)
        words += (size_t)3 * MOST_BRANCHES;
    if (type & PERF_SAMPLE_READ)
        words += (size_t)3 * GROUP_LIMIT;
    size_t size = words * WORD + attr->sample_stack_user;
    return MIN(size + (type & PERF_SAMPLE_RAW ? USUAL_RAW_SIZE : 0), RECORD_SIZE_LIMIT);
}

bool attribute_is_known(const struct perf_event_attr *attr)
{
    return !negotiate_trial(*attr, (struct fallbacks){0});
}
