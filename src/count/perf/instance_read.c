/* Reads an instance's counters, and rejects values that are impossible. */
#include "count/perf/instance.h"

#include "base/atomic.h"
#include "base/scope.h"
#include "os/file/descriptor.h"

#include <string.h>

static void raise_to(uint64_t *highest, uint64_t value)
{
    uint64_t seen = LOAD(*highest);
    while (seen < value && !__atomic_compare_exchange_n(highest, &seen, value, true,
                                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        continue;
}

/* The status is permanent, since every later total would carry the same error. */
static void discredit(struct counter *counter, tly_status status, const char *reason)
{
    __atomic_store_n(&counter->reason, reason, __ATOMIC_RELAXED);
    __atomic_store_n(&counter->status, status, __ATOMIC_RELEASE);
}

void counter_has_fallen(struct counter *counter)
{
    discredit(counter, TLY_INCONSISTENT,
              "the kernel's count fell, which is a fault in its PMU driver or the hypervisor; a "
              "newer kernel may have the fix");
}

static void discredit_pinned(struct counter *counter)
{
    discredit(counter, TLY_NOT_COUNTED,
              "it is pinned, and other pinned events held every counter; pin fewer events");
}

/* The counters that one read() returns. */
struct batch {
    struct counter *counters[PLAN_MOST_IN_GROUP];
    uint64_t floors[PLAN_MOST_IN_GROUP]; /* taken before the read: another may overtake it */
    size_t count;
    uint64_t words[3 + PLAN_MOST_IN_GROUP]; /* a value or a count, the two times, then any values */
};

/* The kernel takes a group apart when its CPU goes offline, and each member keeps its own count. */
static bool read_former_members(struct batch *batch)
{
    for (size_t i = 1; i < batch->count; i++) {
        uint64_t words[4];
        if (kernel_perf_read(batch->counters[i]->fd, words, sizeof words) != sizeof words)
            return false;
        batch->words[3 + i] = words[3];
    }
    return true;
}

static ssize_t read_batch(const struct instance *instance, struct batch *batch)
{
    size_t size = (3 + (instance->inherits ? 0 : batch->count)) * sizeof *batch->words;
    ssize_t got = kernel_perf_read(batch->counters[0]->fd, batch->words, size);
    if (got <= 0 || (size_t)got == size)
        return got;
    bool is_alone = instance->where.cpu >= 0 && got == 4 * sizeof *batch->words;
    return is_alone && read_former_members(batch) ? got : -EIO;
}

static uint64_t read_clock(const struct instance *instance)
{
    uint64_t words[3];
    bool is_read = kernel_perf_read(instance->clock_fd, words, sizeof words) == sizeof words;
    return is_read ? words[2] : UINT64_MAX;
}

static const char *explain_failure(struct instance *instance, const struct batch *batch)
{
    bool is_lost = instance->clock_fd >= 0 && !descriptor_is_ours(instance->clock_fd);
    for (size_t i = 0; i < batch->count; i++)
        is_lost |= !descriptor_is_ours(batch->counters[i]->fd);
    if (!is_lost)
        return "the kernel would not give the counter's value";
    STORE(instance->has_lost_descriptor, true);
    return DESCRIPTOR_CLOSED_REASON;
}

/* A thread is on one core type at a time, so the parts of its event share its time. */
static bool shares_time(const struct instance *instance, const struct counter_spec *spec)
{
    return spec->cpus && instance->where.cpu < 0;
}

/* `ran` is the clock, if it has been read already. */
static void refresh(struct instance *instance, const struct counter_spec *spec, struct batch *batch,
                    uint64_t ran)
{
    uint64_t *enabled = &batch->words[1], *running = &batch->words[2];
    ssize_t got = read_batch(instance, batch);
    if (got > 0 && ran == UINT64_MAX && instance->clock_fd >= 0 &&
        (*running < *enabled || spec->attr.pinned)) {
        ran = read_clock(instance);
        /* After the clock, so that it is never behind it. */
        got = ran == UINT64_MAX ? -EIO : read_batch(instance, batch);
    }
    /* An event is disabled between its time slices, but the target's time goes on. */
    if (spec->set && ran == UINT64_MAX)
        got = -EIO;
    else if (spec->set)
        *enabled = ran;
    /* A pinned event that lost its counter gives end of file or, in a child, stands still. Before
     * Linux 6.2 the clock is switched apart from the hardware, so a slight lag proves no loss. */
    bool pin_lags = got > 0 && spec->attr.pinned && ran != UINT64_MAX && *running < ran;
    bool lost_pin = !got || (pin_lags && !shares_time(instance, spec) && ran - *running > ran / 20);
    if (pin_lags)
        *enabled = ran;
    const char *failure = got < 0 ? explain_failure(instance, batch) : NULL;
    for (size_t i = 0; i < batch->count; i++) {
        struct counter *counter = batch->counters[i];
        if (failure) {
            discredit(counter, TLY_NOT_COUNTED, failure);
        } else if (lost_pin) {
            discredit_pinned(counter);
        } else if (batch->words[instance->inherits ? 0 : 3 + i] < batch->floors[i]) {
            counter_has_fallen(counter);
        } else {
            raise_to(&counter->last.raw, batch->words[instance->inherits ? 0 : 3 + i]);
            raise_to(&counter->last.running_ns, *running);
            raise_to(&counter->last.enabled_ns, spec->can_multiplex ? MIN(*enabled, ran) : 0);
        }
    }
}

static void refresh_from(struct instance *instance, const struct plan *plan, size_t first,
                         uint64_t ran)
{
    struct batch batch;
    batch.count = 0;
    size_t wanted = instance->inherits ? 1 : instance->counters[first].members;
    for (struct counter *member = &instance->counters[first]; batch.count < wanted; member++) {
        if (member->fd >= 0) {
            batch.floors[batch.count] = LOAD(member->last.raw);
            batch.counters[batch.count++] = member;
        }
    }
    const struct counter_spec *spec = &plan->specs.items[first];
    /* Once it has been read after its time slice, only the target's time changes until its next. */
    bool rests = !spec_is_scheduled(plan, spec);
    bool is_unchanged =
        spec->set && EXCHANGE(instance->counters[first].rests, rests) && rests && ran != UINT64_MAX;
    for (size_t i = 0; is_unchanged && i < batch.count; i++)
        raise_to(&batch.counters[i]->last.enabled_ns, ran);
    if (batch.count && !is_unchanged)
        refresh(instance, spec, &batch, ran);
}

size_t instance_leader_of(const struct instance *instance, size_t spec)
{
    while (!instance->counters[spec].leads)
        spec--;
    return spec;
}

void instance_refresh_group(struct instance *instance, const struct plan *plan, size_t spec)
{
    refresh_from(instance, plan, instance_leader_of(instance, spec), UINT64_MAX);
}

static void refresh_all(struct instance *instance, const struct plan *plan)
{
    uint64_t ran = plan->sets && instance->clock_fd >= 0 ? read_clock(instance) : UINT64_MAX;
    bool group_slept = false; /* all along, as most of many threads do: its members are at 0 */
    for (size_t i = 0; i < plan->specs.count; i++) {
        const struct counter *counter = &instance->counters[i];
        if (counter->fd < 0 || (!counter->leads && (!instance->inherits || group_slept)))
            continue;
        refresh_from(instance, plan, i, ran);
        group_slept = counter->leads && plan->options.has_many_instances &&
                      !plan->specs.items[i].can_multiplex && LOAD(counter->status) == TLY_COUNTED &&
                      !LOAD(counter->last.running_ns);
    }
}

struct reading counter_reading(const struct counter *counter)
{
    return (struct reading){counter->carried.raw + LOAD(counter->last.raw),
                            counter->carried.enabled_ns + LOAD(counter->last.enabled_ns),
                            counter->carried.running_ns + LOAD(counter->last.running_ns)};
}

static void add_part(struct subtotal *subtotal, const struct reading *part, bool is_time_shared)
{
    struct reading *sum = &subtotal->reading;
    sum->raw += part->raw;
    sum->running_ns += part->running_ns;
    sum->enabled_ns = is_time_shared ? MIN(sum->enabled_ns, part->enabled_ns)
                                     : sum->enabled_ns + MAX(part->enabled_ns, part->running_ns);
}

void instance_read(struct instance *instance, const struct plan *plan, struct subtotal *subtotals,
                   bool *is_counted_here)
{
    refresh_all(instance, plan);
    if (!subtotals)
        return;
    memset(is_counted_here, 0, plan->events->events.count * sizeof *is_counted_here);
    for (size_t i = 0; i < plan->specs.count; i++) {
        const struct counter_spec *spec = &plan->specs.items[i];
        const struct counter *counter = &instance->counters[i];
        if (!counter->is_present || spec->is_topdown_leader)
            continue;
        struct subtotal *subtotal = &subtotals[spec->event];
        if (!is_counted_here[spec->event])
            *subtotal = (struct subtotal){
                .event = spec->event,
                .reading.enabled_ns = shares_time(instance, spec) ? UINT64_MAX : 0,
                .status = TLY_COUNTED,
                .source = spec->source ?: plan->events->events.items[spec->event].source};
        is_counted_here[spec->event] = true;
        bool borrows_time = counter->borrows_time;
        counter = borrows_time ? &instance->counters[instance_leader_of(instance, i)] : counter;
        struct reading part = counter_reading(counter);
        part.raw = borrows_time ? part.running_ns : part.raw;
        add_part(subtotal, &part, shares_time(instance, spec));
        tly_status status = __atomic_load_n(&counter->status, __ATOMIC_ACQUIRE);
        subtotal_add_status(subtotal, status,
                            borrows_time && status == TLY_COUNTED ? NULL : LOAD(counter->reason));
        subtotal->is_user_only |= spec->is_user_only;
    }
    for (size_t i = 0; i < plan->events->events.count; i++)
        if (is_counted_here[i])
            subtotals[i].reading.enabled_ns =
                MAX(subtotals[i].reading.enabled_ns, subtotals[i].reading.running_ns);
}
