/* Reading a site, and refusing to believe what can't be so. */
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

/* It stays so: every later total would carry the same error. */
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

/* The counters that one read() answers for. */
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

static ssize_t read_batch(const struct site *site, struct batch *batch)
{
    size_t size = (3 + (site->inherits ? 0 : batch->count)) * sizeof *batch->words;
    ssize_t got = kernel_perf_read(batch->counters[0]->fd, batch->words, size);
    if (got <= 0 || (size_t)got == size)
        return got;
    bool is_alone = site->where.cpu >= 0 && got == 4 * sizeof *batch->words;
    return is_alone && read_former_members(batch) ? got : -EIO;
}

static uint64_t read_clock(const struct site *site)
{
    uint64_t words[3];
    bool is_read = kernel_perf_read(site->clock_fd, words, sizeof words) == sizeof words;
    return is_read ? words[2] : UINT64_MAX;
}

static const char *explain_failure(struct site *site, const struct batch *batch)
{
    bool is_lost = site->clock_fd >= 0 && !descriptor_is_ours(site->clock_fd);
    for (size_t i = 0; i < batch->count; i++)
        is_lost |= !descriptor_is_ours(batch->counters[i]->fd);
    if (!is_lost)
        return "the kernel would not give the counter's value";
    STORE(site->has_lost_descriptor, true);
    return DESCRIPTOR_CLOSED_REASON;
}

/* A thread is on one core type at a time, so the parts of its event share its time. */
static bool shares_time(const struct site *site, const struct slot *slot)
{
    return slot->cpus && site->where.cpu < 0;
}

/* `ran` is the clock, if it has been read already. */
static void refresh(struct site *site, const struct slot *slot, struct batch *batch, uint64_t ran)
{
    uint64_t *enabled = &batch->words[1], *running = &batch->words[2];
    ssize_t got = read_batch(site, batch);
    if (got > 0 && ran == UINT64_MAX && site->clock_fd >= 0 &&
        (*running < *enabled || slot->attr.pinned)) {
        ran = read_clock(site);
        /* After the clock, so that it is never behind it. */
        got = ran == UINT64_MAX ? -EIO : read_batch(site, batch);
    }
    /* An event is disabled between its turns, but the target's time goes on. */
    if (slot->set && ran == UINT64_MAX)
        got = -EIO;
    else if (slot->set)
        *enabled = ran;
    /* A pinned event that lost its counter gives end of file or, in a child, stands still. Before
     * Linux 6.2 the clock is switched apart from the hardware, so a slight lag proves no loss. */
    bool pin_lags = got > 0 && slot->attr.pinned && ran != UINT64_MAX && *running < ran;
    bool lost_pin = !got || (pin_lags && !shares_time(site, slot) && ran - *running > ran / 20);
    if (pin_lags)
        *enabled = ran;
    const char *failure = got < 0 ? explain_failure(site, batch) : NULL;
    for (size_t i = 0; i < batch->count; i++) {
        struct counter *counter = batch->counters[i];
        if (failure) {
            discredit(counter, TLY_NOT_COUNTED, failure);
        } else if (lost_pin) {
            discredit_pinned(counter);
        } else if (batch->words[site->inherits ? 0 : 3 + i] < batch->floors[i]) {
            counter_has_fallen(counter);
        } else {
            raise_to(&counter->last.raw, batch->words[site->inherits ? 0 : 3 + i]);
            raise_to(&counter->last.running_ns, *running);
            raise_to(&counter->last.enabled_ns, slot->can_multiplex ? MIN(*enabled, ran) : 0);
        }
    }
}

static void refresh_from(struct site *site, const struct plan *plan, size_t first, uint64_t ran)
{
    struct batch batch;
    batch.count = 0;
    size_t wanted = site->inherits ? 1 : site->counters[first].members;
    for (struct counter *member = &site->counters[first]; batch.count < wanted; member++) {
        if (member->fd >= 0) {
            batch.floors[batch.count] = LOAD(member->last.raw);
            batch.counters[batch.count++] = member;
        }
    }
    const struct slot *slot = &plan->slots.items[first];
    /* Once it has been read after its turn, only the target's time changes until its next. */
    bool rests = !slot_has_turn(plan, slot);
    bool is_unchanged =
        slot->set && EXCHANGE(site->counters[first].rests, rests) && rests && ran != UINT64_MAX;
    for (size_t i = 0; is_unchanged && i < batch.count; i++)
        raise_to(&batch.counters[i]->last.enabled_ns, ran);
    if (batch.count && !is_unchanged)
        refresh(site, slot, &batch, ran);
}

size_t site_leader_of(const struct site *site, size_t slot)
{
    while (!site->counters[slot].leads)
        slot--;
    return slot;
}

void site_refresh_group(struct site *site, const struct plan *plan, size_t slot)
{
    refresh_from(site, plan, site_leader_of(site, slot), UINT64_MAX);
}

static void refresh_all(struct site *site, const struct plan *plan)
{
    uint64_t ran = plan->sets && site->clock_fd >= 0 ? read_clock(site) : UINT64_MAX;
    bool group_slept = false; /* all along, as most of many threads do: its members are at 0 */
    for (size_t i = 0; i < plan->slots.count; i++) {
        const struct counter *counter = &site->counters[i];
        if (counter->fd < 0 || (!counter->leads && (!site->inherits || group_slept)))
            continue;
        refresh_from(site, plan, i, ran);
        group_slept = counter->leads && plan->options.has_many_sites &&
                      !plan->slots.items[i].can_multiplex && LOAD(counter->status) == TLY_COUNTED &&
                      !LOAD(counter->last.running_ns);
    }
}

struct reading counter_reading(const struct counter *counter)
{
    return (struct reading){counter->carried.raw + LOAD(counter->last.raw),
                            counter->carried.enabled_ns + LOAD(counter->last.enabled_ns),
                            counter->carried.running_ns + LOAD(counter->last.running_ns)};
}

static void add_part(struct tally *tally, const struct reading *part, bool is_time_shared)
{
    struct reading *sum = &tally->reading;
    sum->raw += part->raw;
    sum->running_ns += part->running_ns;
    sum->enabled_ns = is_time_shared ? MIN(sum->enabled_ns, part->enabled_ns)
                                     : sum->enabled_ns + MAX(part->enabled_ns, part->running_ns);
}

void site_read(struct site *site, const struct plan *plan, struct tally *tallies,
               bool *is_counted_here)
{
    refresh_all(site, plan);
    if (!tallies)
        return;
    memset(is_counted_here, 0, plan->events->events.count * sizeof *is_counted_here);
    for (size_t i = 0; i < plan->slots.count; i++) {
        const struct slot *slot = &plan->slots.items[i];
        const struct counter *counter = &site->counters[i];
        if (!counter->is_present || slot->is_escort)
            continue;
        struct tally *tally = &tallies[slot->event];
        if (!is_counted_here[slot->event])
            *tally = (struct tally){.event = slot->event,
                                    .reading.enabled_ns = shares_time(site, slot) ? UINT64_MAX : 0,
                                    .status = TLY_COUNTED,
                                    .source = plan->events->events.items[slot->event].source};
        is_counted_here[slot->event] = true;
        bool borrows_time = counter->borrows_time;
        counter = borrows_time ? &site->counters[site_leader_of(site, i)] : counter;
        struct reading part = counter_reading(counter);
        part.raw = borrows_time ? part.running_ns : part.raw;
        add_part(tally, &part, shares_time(site, slot));
        tly_status status = __atomic_load_n(&counter->status, __ATOMIC_ACQUIRE);
        tally_add_status(tally, status,
                         borrows_time && status == TLY_COUNTED ? NULL : LOAD(counter->reason));
        tally->is_user_only |= slot->is_user_only;
    }
    for (size_t i = 0; i < plan->events->events.count; i++)
        if (is_counted_here[i])
            tallies[i].reading.enabled_ns =
                MAX(tallies[i].reading.enabled_ns, tallies[i].reading.running_ns);
}
