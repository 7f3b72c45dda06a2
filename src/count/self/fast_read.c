#include "count/self/fast_read.h"

#include "base/scope.h"
#include "count/multiplex/estimate.h"
#include "os/clock.h"

#include <sys/mman.h>

/* The scheduler's clock is not quite ours, so CPU time is carried forward for this long at most. */
#define LONGEST_CARRY_NS (2 * NS_PER_MS)

static const struct event *event_of(const struct checkpoints *checkpoints, size_t index)
{
    return &checkpoints->plan->events->events.items[index];
}

static size_t spec_number(const struct checkpoints *checkpoints, const struct counter *counter)
{
    return counter - checkpoints->instance->counters;
}

static const struct counter_spec *spec_of(const struct checkpoints *checkpoints,
                                          const struct counter *counter)
{
    return &checkpoints->plan->specs.items[spec_number(checkpoints, counter)];
}

static bool spans_core_types(const struct event *event)
{
    return event->parts.count > 1;
}

static bool changes_at_switches(const struct event *event)
{
    return event->meaning == EVENT_CONTEXT_SWITCHES || event->meaning == EVENT_MIGRATIONS;
}

static struct perf_event_mmap_page *map_page(int fd)
{
    struct perf_event_mmap_page *page;
    if (fd < 0 || kernel_perf_map(fd, getpagesize(), PROT_READ, &page) < 0)
        return NULL;
    page_lock(page); /* takes the page fault before it could be counted */
    return page;
}

static void unmap_page(struct perf_event_mmap_page *page)
{
    if (page)
        kernel_perf_unmap(page, getpagesize());
}

static bool may_have_register(const struct checkpoints *checkpoints,
                              const struct counter_spec *spec)
{
    bool is_hybrid = spans_core_types(event_of(checkpoints, spec->event));
    /* The page of a counter that notifies comes with its ring. */
    return spec->part->is_core && !spec->attr.sample_period &&
           (is_hybrid ? pmu_register_is_on_every_core(0) : pmu_register_is_readable(0));
}

static void find_counters(struct checkpoints *checkpoints)
{
    for (size_t i = 0; i < checkpoints->plan->specs.count; i++) {
        const struct counter_spec *spec = &checkpoints->plan->specs.items[i];
        struct counter *counter = &checkpoints->instance->counters[i];
        if (counter->fd < 0 || spec->is_topdown_leader)
            continue;
        checkpoints->pages[i] = may_have_register(checkpoints, spec) ? map_page(counter->fd) : NULL;
        if (checkpoints->pages[i] || !spans_core_types(event_of(checkpoints, spec->event))) {
            checkpoints->each[spec->event].counter = counter;
            checkpoints->each[spec->event].page = checkpoints->pages[i];
        }
    }
}

/* Each mapped page makes every switch dearer, so the software events share one. */
static void find_switch_page(struct fast_read *fast_read)
{
    struct checkpoints *checkpoints = fast_read->checkpoints;
    bool wants_switch_page = false;
    for (size_t i = 0; i < checkpoints->count; i++) {
        const struct counter *counter = checkpoints->each[i].counter;
        const struct event *event = event_of(checkpoints, i);
        wants_switch_page |= changes_at_switches(event);
        const struct counter_spec *spec = counter ? spec_of(checkpoints, counter) : NULL;
        if (spec && !checkpoints->switch_page && !spec->attr.sample_period &&
            !spec->can_multiplex &&
            (meaning_is_cpu_time(event->meaning) || changes_at_switches(event)))
            checkpoints->switch_page = map_page(counter->fd);
    }
    if (wants_switch_page && !checkpoints->switch_page) {
        struct opening how = {&checkpoints->instance->where, -1};
        fast_read->switch_page_fd = plan_open_clock(&how);
        checkpoints->switch_page = map_page(fast_read->switch_page_fd);
    }
}

int fast_read_open(struct fast_read *fast_read, struct instance *instance, const struct plan *plan,
                   tly_error *error)
{
    size_t count = plan->events->events.count;
    size_t size = sizeof(struct checkpoints) + count * sizeof(struct checkpoint) +
                  plan->specs.count * sizeof(void *);
    struct checkpoints *checkpoints =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (checkpoints == MAP_FAILED)
        return FAIL_MEMORY(error);
    *fast_read = (struct fast_read){checkpoints, size, -1};
    *checkpoints = (struct checkpoints){
        .count = count, .is_original = true, .instance = instance, .plan = plan};
    checkpoints->pages = (void *)&checkpoints->each[count];
    if (madvise(checkpoints, size, MADV_WIPEONFORK))
        return FAIL_SYSTEM(error, errno, "cannot keep the counters from child processes");
    find_counters(checkpoints);
    find_switch_page(fast_read);
    return 0;
}

void fast_read_close(struct fast_read *fast_read)
{
    struct checkpoints *checkpoints = TAKE(fast_read->checkpoints);
    if (!checkpoints)
        return;
    for (size_t i = 0; checkpoints->pages && i < checkpoints->plan->specs.count; i++)
        unmap_page(checkpoints->pages[i]);
    unmap_page(checkpoints->switch_page);
    if (fast_read->switch_page_fd >= 0)
        kernel_perf_close(fast_read->switch_page_fd);
    munmap(checkpoints, fast_read->size);
}

static void follow_core_type(struct checkpoints *checkpoints)
{
    for (size_t i = 0; i < checkpoints->plan->specs.count; i++) {
        const volatile struct perf_event_mmap_page *page = checkpoints->pages[i];
        struct checkpoint *checkpoint = &checkpoints->each[checkpoints->plan->specs.items[i].event];
        if (page && page != checkpoint->page && page->index) {
            checkpoint->page = checkpoints->pages[i];
            STORE(checkpoint->counter, &checkpoints->instance->counters[i]);
        }
    }
}

bool checkpoints_prepare(struct checkpoints *checkpoints)
{
    if (checkpoints->is_being_set)
        return false;
    checkpoints->is_being_set = true;
    checkpoints_drop(checkpoints);
    STORE(checkpoints->generation, checkpoints->generation + 1);
    follow_core_type(checkpoints);
    checkpoints->switch_page_lock =
        checkpoints->switch_page ? page_lock(checkpoints->switch_page) : 0;
    for (struct checkpoint *checkpoint = checkpoints->each;
         checkpoint < checkpoints->each + checkpoints->count; checkpoint++)
        checkpoint->lock = checkpoint->page ? page_lock(checkpoint->page) : 0;
    SIGNAL_FENCE();
    return true;
}

/* The register is believed only if it carries on from what the kernel has just said. */
static bool checkpoint_on_register(struct checkpoint *checkpoint, bool is_hybrid)
{
    uint64_t from_kernel = checkpoint->count.raw - checkpoint->base;
    const volatile struct perf_event_mmap_page *page = checkpoint->page;
    uint32_t index = page->index, width = page->pmc_width;
    uint64_t offset = page->offset;
    if (!page->cap_user_rdpmc || !index || !pmu_register_is_readable(index - 1) ||
        (is_hybrid && !pmu_register_is_on_every_core(index - 1)) || width < 2 || width > 64 ||
        page->lock != checkpoint->lock)
        return false;
    uint64_t now = offset + register_extend(pmu_register_read(index - 1), 64 - width);
    if (now - from_kernel >= 1ULL << (width - 2))
        return false;
    checkpoint->register_number = index - 1;
    checkpoint->unused_bits = 64 - width;
    checkpoint->base += offset;
    return true;
}

/* What the event has counted apart from its present counter. The other core types' counters stand
 * still for as long as that one's lock does. */
static uint64_t counted_elsewhere(const struct checkpoints *checkpoints,
                                  const struct checkpoint *checkpoint)
{
    size_t event = checkpoint - checkpoints->each;
    uint64_t sum = checkpoint->counter->carried.raw;
    if (!spans_core_types(event_of(checkpoints, event)))
        return sum;
    for (size_t i = 0; i < checkpoints->plan->specs.count; i++) {
        const struct counter_spec *spec = &checkpoints->plan->specs.items[i];
        const struct counter *other = &checkpoints->instance->counters[i];
        if (spec->event == event && !spec->is_topdown_leader && other != checkpoint->counter)
            sum += counter_reading(other).raw;
    }
    return sum;
}

/* False if only a full reading can give this event. */
static bool choose_kind(struct checkpoints *checkpoints, size_t index,
                        const struct subtotal *subtotal)
{
    struct checkpoint *checkpoint = &checkpoints->each[index];
    const struct event *event = event_of(checkpoints, index);
    checkpoint->kind = CHECKPOINT_CONSTANT;
    checkpoint->base = checkpoint->count.raw;
    if (subtotal->status != TLY_COUNTED)
        return true;
    if (checkpoint->count.status != TLY_COUNTED)
        return false;
    if (event->meaning == EVENT_ELAPSED_TIME) {
        checkpoint->kind = CHECKPOINT_ELAPSED;
        return true;
    }
    bool has_counter = checkpoint->counter && subtotal->source != TLY_SOURCE_RUSAGE;
    if (checkpoints->switch_page && changes_at_switches(event))
        return true;
    if (!has_counter)
        return false;
    if (checkpoints->switch_page && meaning_is_cpu_time(event->meaning) &&
        !spec_of(checkpoints, checkpoint->counter)->can_multiplex) {
        checkpoint->kind = CHECKPOINT_CPU_TIME;
        return true;
    }
    checkpoint->base = counted_elsewhere(checkpoints, checkpoint);
    bool has_register =
        checkpoint->page && checkpoint_on_register(checkpoint, spans_core_types(event));
    checkpoint->kind = has_register ? CHECKPOINT_REGISTER : CHECKPOINT_KERNEL;
    if (!has_register && spans_core_types(event))
        return false;
    /* A switch just now is no reason to give up the register, so the next reading tries again. */
    return !checkpoint->page || checkpoint_is_valid(checkpoint);
}

static bool share_group(const struct checkpoints *checkpoints, const struct checkpoint *a,
                        const struct checkpoint *b)
{
    return b->counter && b->count.status == TLY_COUNTED && b->count.source != TLY_SOURCE_RUSAGE &&
           spec_of(checkpoints, a->counter)->group == spec_of(checkpoints, b->counter)->group;
}

/* A read() answers for its whole group, so no other member needs a way of its own. */
static void join_groups(struct checkpoints *checkpoints)
{
    struct checkpoint *end = checkpoints->each + checkpoints->count;
    for (struct checkpoint *checkpoint = checkpoints->each; checkpoint < end; checkpoint++) {
        if (checkpoint->kind != CHECKPOINT_KERNEL)
            continue;
        bool is_first = true;
        for (struct checkpoint *member = checkpoints->each; member < end; member++) {
            if (!share_group(checkpoints, checkpoint, member))
                continue;
            member->kind = CHECKPOINT_KERNEL;
            member->base = counted_elsewhere(checkpoints, member);
            member->reads_group = EXCHANGE(is_first, false);
        }
    }
}

void checkpoints_set(struct checkpoints *checkpoints, const struct subtotal *subtotals,
                     uint64_t elapsed_base)
{
    /* After the kernel's reading, so that CPU time trails the kernel's and never leads it. */
    checkpoints->set_ns = checkpoints->switch_page ? clock_read_ns(CLOCK_MONOTONIC_RAW) : 0;
    bool is_usable = true;
    for (size_t i = 0; i < checkpoints->count && is_usable; i++) {
        checkpoints->each[i].count = estimate_count(event_of(checkpoints, i), &subtotals[i]);
        is_usable = choose_kind(checkpoints, i, &subtotals[i]);
    }
    if (is_usable)
        join_groups(checkpoints);
    size_t register_count = checkpoints->count;
    checkpoints->needs_switch_page = false;
    for (struct checkpoint *checkpoint = checkpoints->each;
         checkpoint < checkpoints->each + checkpoints->count; checkpoint++) {
        if (checkpoint->kind == CHECKPOINT_ELAPSED)
            checkpoint->base = -elapsed_base;
        if (checkpoint->kind != CHECKPOINT_REGISTER || !is_usable) {
            register_count = 0;
            checkpoint->lock = LOCK_NEVER_SEEN; /* stops a read that this handler interrupted */
        }
        checkpoints->needs_switch_page |=
            checkpoint->kind == CHECKPOINT_CPU_TIME ||
            (checkpoint->kind == CHECKPOINT_CONSTANT && checkpoint->count.status == TLY_COUNTED);
    }
    STORE(checkpoints->register_count, register_count);
    __atomic_store_n(&checkpoints->owner, is_usable ? self_token : 0, __ATOMIC_SEQ_CST);
    checkpoints->is_being_set = false;
}

uint32_t *checkpoints_first_lock(struct checkpoints *checkpoints)
{
    for (struct checkpoint *checkpoint = checkpoints->each;
         checkpoint < checkpoints->each + checkpoints->count; checkpoint++)
        if (checkpoint->kind == CHECKPOINT_REGISTER)
            return &checkpoint->lock;
    return &checkpoints->switch_page_lock;
}

void checkpoints_note_floors(const struct checkpoints *checkpoints, uint64_t *floors)
{
    for (size_t i = 0; i < checkpoints->count; i++)
        floors[i] = LOAD(checkpoints->each[i].given);
}

void checkpoints_apply_floors(const struct checkpoints *checkpoints, const uint64_t *floors,
                              struct subtotal *subtotals)
{
    for (size_t i = 0; i < checkpoints->count; i++) {
        struct counter *counter = LOAD(checkpoints->each[i].counter);
        if (subtotals[i].status != TLY_COUNTED || subtotals[i].reading.raw >= floors[i])
            continue;
        subtotals[i].reading.raw = floors[i];
        if (!meaning_is_cpu_time(event_of(checkpoints, i)->meaning)) {
            counter_has_fallen(counter);
            subtotal_add_status(&subtotals[i], TLY_INCONSISTENT, LOAD(counter->reason));
        }
    }
}

static bool read_cpu_time(const struct checkpoints *checkpoints, struct checkpoint *checkpoint,
                          uint64_t *raw)
{
    uint64_t since_ns = clock_read_ns(CLOCK_MONOTONIC_RAW) - checkpoints->set_ns;
    *raw = checkpoint->base + since_ns;
    SIGNAL_FENCE();
    if (since_ns > LONGEST_CARRY_NS ||
        page_lock(checkpoints->switch_page) != checkpoints->switch_page_lock)
        return false;
    /* Another thread may have had a later value from the kernel. */
    uint64_t from_kernel = checkpoint->counter->carried.raw + LOAD(checkpoint->counter->last.raw);
    *raw = MAX(*raw, from_kernel);
    return true;
}

static bool read_from_kernel(const struct checkpoints *checkpoints,
                             const struct checkpoint *checkpoint, uint64_t *raw)
{
    const struct counter *counter = checkpoint->counter;
    if (checkpoint->reads_group)
        instance_refresh_group(checkpoints->instance, checkpoints->plan,
                               spec_number(checkpoints, counter));
    *raw = MAX(checkpoint->base + LOAD(counter->last.raw), checkpoint->given);
    return LOAD(counter->status) == TLY_COUNTED &&
           LOAD(counter->last.running_ns) >= LOAD(counter->last.enabled_ns);
}

static bool read_checkpoint(const struct checkpoints *checkpoints, struct checkpoint *checkpoint,
                            uint64_t *raw)
{
    switch (checkpoint->kind) {
    case CHECKPOINT_REGISTER:
        return checkpoint_is_valid(checkpoint) && checkpoint_read_register(checkpoint, raw);
    case CHECKPOINT_CPU_TIME:
        return read_cpu_time(checkpoints, checkpoint, raw);
    case CHECKPOINT_KERNEL:
        return read_from_kernel(checkpoints, checkpoint, raw);
    case CHECKPOINT_ELAPSED:
        *raw = checkpoint->base + clock_now_ns();
        return true;
    default:
        *raw = checkpoint->base;
        return true;
    }
}

bool checkpoints_read(struct checkpoints *checkpoints, uint64_t *raws)
{
    unsigned generation = LOAD(checkpoints->generation);
    SIGNAL_FENCE();
    if (LOAD(checkpoints->owner) != self_token)
        return false;
    for (size_t i = 0; i < checkpoints->count; i++)
        if (!read_checkpoint(checkpoints, &checkpoints->each[i], &raws[i]))
            return false;
    SIGNAL_FENCE();
    if ((checkpoints->needs_switch_page &&
         page_lock(checkpoints->switch_page) != checkpoints->switch_page_lock) ||
        checkpoints->generation != generation || LOAD(checkpoints->owner) != self_token)
        return false;
    for (size_t i = 0; i < checkpoints->count; i++)
        if (checkpoints->each[i].kind == CHECKPOINT_CPU_TIME)
            STORE(checkpoints->each[i].given, raws[i]);
    return true;
}
