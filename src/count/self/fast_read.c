#include "count/self/fast_read.h"

#include "base/scope.h"
#include "count/multiplex/estimate.h"
#include "os/clock.h"

#include <sys/mman.h>

/* The scheduler's clock is not quite ours, so CPU time is carried forward for this long at most. */
#define LONGEST_CARRY_NS (2 * NS_PER_MS)

static const struct event *event_of(const struct anchors *anchors, size_t index)
{
    return &anchors->plan->events->events.items[index];
}

static size_t spec_number(const struct anchors *anchors, const struct counter *counter)
{
    return counter - anchors->instance->counters;
}

static const struct counter_spec *spec_of(const struct anchors *anchors,
                                          const struct counter *counter)
{
    return &anchors->plan->specs.items[spec_number(anchors, counter)];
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

static bool may_have_register(const struct anchors *anchors, const struct counter_spec *spec)
{
    bool is_hybrid = spans_core_types(event_of(anchors, spec->event));
    /* The page of a counter that notifies comes with its ring. */
    return spec->part->is_core && !spec->attr.sample_period &&
           (is_hybrid ? pmu_register_is_on_every_core(0) : pmu_register_is_readable(0));
}

static void find_counters(struct anchors *anchors)
{
    for (size_t i = 0; i < anchors->plan->specs.count; i++) {
        const struct counter_spec *spec = &anchors->plan->specs.items[i];
        struct counter *counter = &anchors->instance->counters[i];
        if (counter->fd < 0 || spec->is_topdown_leader)
            continue;
        anchors->pages[i] = may_have_register(anchors, spec) ? map_page(counter->fd) : NULL;
        if (anchors->pages[i] || !spans_core_types(event_of(anchors, spec->event))) {
            anchors->each[spec->event].counter = counter;
            anchors->each[spec->event].page = anchors->pages[i];
        }
    }
}

/* Each mapped page makes every switch dearer, so the software events share one. */
static void find_switch_page(struct fast_read *fast_read)
{
    struct anchors *anchors = fast_read->anchors;
    bool wants_switch_page = false;
    for (size_t i = 0; i < anchors->count; i++) {
        const struct counter *counter = anchors->each[i].counter;
        const struct event *event = event_of(anchors, i);
        wants_switch_page |= changes_at_switches(event);
        const struct counter_spec *spec = counter ? spec_of(anchors, counter) : NULL;
        if (spec && !anchors->switch_page && !spec->attr.sample_period && !spec->can_multiplex &&
            (meaning_is_cpu_time(event->meaning) || changes_at_switches(event)))
            anchors->switch_page = map_page(counter->fd);
    }
    if (wants_switch_page && !anchors->switch_page) {
        struct opening how = {&anchors->instance->where, -1};
        fast_read->switch_page_fd = plan_open_clock(&how);
        anchors->switch_page = map_page(fast_read->switch_page_fd);
    }
}

int fast_read_open(struct fast_read *fast_read, struct instance *instance, const struct plan *plan,
                   tly_error *error)
{
    size_t count = plan->events->events.count;
    size_t size =
        sizeof(struct anchors) + count * sizeof(struct anchor) + plan->specs.count * sizeof(void *);
    struct anchors *anchors =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (anchors == MAP_FAILED)
        return FAIL_MEMORY(error);
    *fast_read = (struct fast_read){anchors, size, -1};
    *anchors =
        (struct anchors){.count = count, .is_original = true, .instance = instance, .plan = plan};
    anchors->pages = (void *)&anchors->each[count];
    if (madvise(anchors, size, MADV_WIPEONFORK))
        return FAIL_SYSTEM(error, errno, "cannot keep the counters from child processes");
    find_counters(anchors);
    find_switch_page(fast_read);
    return 0;
}

void fast_read_close(struct fast_read *fast_read)
{
    struct anchors *anchors = TAKE(fast_read->anchors);
    if (!anchors)
        return;
    for (size_t i = 0; anchors->pages && i < anchors->plan->specs.count; i++)
        unmap_page(anchors->pages[i]);
    unmap_page(anchors->switch_page);
    if (fast_read->switch_page_fd >= 0)
        kernel_perf_close(fast_read->switch_page_fd);
    munmap(anchors, fast_read->size);
}

static void follow_core_type(struct anchors *anchors)
{
    for (size_t i = 0; i < anchors->plan->specs.count; i++) {
        const volatile struct perf_event_mmap_page *page = anchors->pages[i];
        struct anchor *anchor = &anchors->each[anchors->plan->specs.items[i].event];
        if (page && page != anchor->page && page->index) {
            anchor->page = anchors->pages[i];
            STORE(anchor->counter, &anchors->instance->counters[i]);
        }
    }
}

bool anchors_prepare(struct anchors *anchors)
{
    if (anchors->is_being_set)
        return false;
    anchors->is_being_set = true;
    anchors_drop(anchors);
    STORE(anchors->generation, anchors->generation + 1);
    follow_core_type(anchors);
    anchors->switch_page_lock = anchors->switch_page ? page_lock(anchors->switch_page) : 0;
    for (struct anchor *anchor = anchors->each; anchor < anchors->each + anchors->count; anchor++)
        anchor->lock = anchor->page ? page_lock(anchor->page) : 0;
    SIGNAL_FENCE();
    return true;
}

/* The register is believed only if it carries on from what the kernel has just said. */
static bool anchor_on_register(struct anchor *anchor, bool is_hybrid)
{
    uint64_t from_kernel = anchor->count.raw - anchor->base;
    const volatile struct perf_event_mmap_page *page = anchor->page;
    uint32_t index = page->index, width = page->pmc_width;
    uint64_t offset = page->offset;
    if (!page->cap_user_rdpmc || !index || !pmu_register_is_readable(index - 1) ||
        (is_hybrid && !pmu_register_is_on_every_core(index - 1)) || width < 2 || width > 64 ||
        page->lock != anchor->lock)
        return false;
    uint64_t now = offset + register_extend(pmu_register_read(index - 1), 64 - width);
    if (now - from_kernel >= 1ULL << (width - 2))
        return false;
    anchor->register_number = index - 1;
    anchor->unused_bits = 64 - width;
    anchor->base += offset;
    return true;
}

/* What the event has counted apart from its present counter. The other core types' counters stand
 * still for as long as that one's lock does. */
static uint64_t counted_elsewhere(const struct anchors *anchors, const struct anchor *anchor)
{
    size_t event = anchor - anchors->each;
    uint64_t sum = anchor->counter->carried.raw;
    if (!spans_core_types(event_of(anchors, event)))
        return sum;
    for (size_t i = 0; i < anchors->plan->specs.count; i++) {
        const struct counter_spec *spec = &anchors->plan->specs.items[i];
        const struct counter *other = &anchors->instance->counters[i];
        if (spec->event == event && !spec->is_topdown_leader && other != anchor->counter)
            sum += counter_reading(other).raw;
    }
    return sum;
}

/* False if only a full reading can give this event. */
static bool choose_kind(struct anchors *anchors, size_t index, const struct subtotal *subtotal)
{
    struct anchor *anchor = &anchors->each[index];
    const struct event *event = event_of(anchors, index);
    anchor->kind = ANCHOR_STILL;
    anchor->base = anchor->count.raw;
    if (subtotal->status != TLY_COUNTED)
        return true;
    if (anchor->count.status != TLY_COUNTED)
        return false;
    if (event->meaning == EVENT_ELAPSED_TIME) {
        anchor->kind = ANCHOR_ELAPSED;
        return true;
    }
    bool has_counter = anchor->counter && subtotal->source != TLY_SOURCE_RUSAGE;
    if (anchors->switch_page && changes_at_switches(event))
        return true;
    if (!has_counter)
        return false;
    if (anchors->switch_page && meaning_is_cpu_time(event->meaning) &&
        !spec_of(anchors, anchor->counter)->can_multiplex) {
        anchor->kind = ANCHOR_CPU_TIME;
        return true;
    }
    anchor->base = counted_elsewhere(anchors, anchor);
    bool has_register = anchor->page && anchor_on_register(anchor, spans_core_types(event));
    anchor->kind = has_register ? ANCHOR_REGISTER : ANCHOR_KERNEL;
    if (!has_register && spans_core_types(event))
        return false;
    /* A switch just now is no reason to give up the register, so the next reading tries again. */
    return !anchor->page || anchor_holds(anchor);
}

static bool share_group(const struct anchors *anchors, const struct anchor *a,
                        const struct anchor *b)
{
    return b->counter && b->count.status == TLY_COUNTED && b->count.source != TLY_SOURCE_RUSAGE &&
           spec_of(anchors, a->counter)->group == spec_of(anchors, b->counter)->group;
}

/* A read() answers for its whole group, so no other member needs a way of its own. */
static void join_groups(struct anchors *anchors)
{
    struct anchor *end = anchors->each + anchors->count;
    for (struct anchor *anchor = anchors->each; anchor < end; anchor++) {
        if (anchor->kind != ANCHOR_KERNEL)
            continue;
        bool is_first = true;
        for (struct anchor *member = anchors->each; member < end; member++) {
            if (!share_group(anchors, anchor, member))
                continue;
            member->kind = ANCHOR_KERNEL;
            member->base = counted_elsewhere(anchors, member);
            member->reads_group = EXCHANGE(is_first, false);
        }
    }
}

void anchors_set(struct anchors *anchors, const struct subtotal *subtotals, uint64_t elapsed_base)
{
    /* After the kernel's reading, so that CPU time trails the kernel's and never leads it. */
    anchors->set_ns = anchors->switch_page ? clock_read_ns(CLOCK_MONOTONIC_RAW) : 0;
    bool is_usable = true;
    for (size_t i = 0; i < anchors->count && is_usable; i++) {
        anchors->each[i].count = estimate_count(event_of(anchors, i), &subtotals[i]);
        is_usable = choose_kind(anchors, i, &subtotals[i]);
    }
    if (is_usable)
        join_groups(anchors);
    size_t register_count = anchors->count;
    anchors->needs_switch_page = false;
    for (struct anchor *anchor = anchors->each; anchor < anchors->each + anchors->count; anchor++) {
        if (anchor->kind == ANCHOR_ELAPSED)
            anchor->base = -elapsed_base;
        if (anchor->kind != ANCHOR_REGISTER || !is_usable) {
            register_count = 0;
            anchor->lock = LOCK_NEVER_SEEN; /* stops a read that this handler interrupted */
        }
        anchors->needs_switch_page |=
            anchor->kind == ANCHOR_CPU_TIME ||
            (anchor->kind == ANCHOR_STILL && anchor->count.status == TLY_COUNTED);
    }
    STORE(anchors->register_count, register_count);
    __atomic_store_n(&anchors->owner, is_usable ? self_token : 0, __ATOMIC_SEQ_CST);
    anchors->is_being_set = false;
}

uint32_t *anchors_first_lock(struct anchors *anchors)
{
    for (struct anchor *anchor = anchors->each; anchor < anchors->each + anchors->count; anchor++)
        if (anchor->kind == ANCHOR_REGISTER)
            return &anchor->lock;
    return &anchors->switch_page_lock;
}

void anchors_note_floors(const struct anchors *anchors, uint64_t *floors)
{
    for (size_t i = 0; i < anchors->count; i++)
        floors[i] = LOAD(anchors->each[i].given);
}

void anchors_apply_floors(const struct anchors *anchors, const uint64_t *floors,
                          struct subtotal *subtotals)
{
    for (size_t i = 0; i < anchors->count; i++) {
        struct counter *counter = LOAD(anchors->each[i].counter);
        if (subtotals[i].status != TLY_COUNTED || subtotals[i].reading.raw >= floors[i])
            continue;
        subtotals[i].reading.raw = floors[i];
        if (!meaning_is_cpu_time(event_of(anchors, i)->meaning)) {
            counter_has_fallen(counter);
            subtotal_add_status(&subtotals[i], TLY_INCONSISTENT, LOAD(counter->reason));
        }
    }
}

static bool read_cpu_time(const struct anchors *anchors, struct anchor *anchor, uint64_t *raw)
{
    uint64_t since_ns = clock_read_ns(CLOCK_MONOTONIC_RAW) - anchors->set_ns;
    *raw = anchor->base + since_ns;
    SIGNAL_FENCE();
    if (since_ns > LONGEST_CARRY_NS || page_lock(anchors->switch_page) != anchors->switch_page_lock)
        return false;
    /* Another thread may have had a later value from the kernel. */
    uint64_t from_kernel = anchor->counter->carried.raw + LOAD(anchor->counter->last.raw);
    *raw = MAX(*raw, from_kernel);
    return true;
}

static bool read_from_kernel(const struct anchors *anchors, const struct anchor *anchor,
                             uint64_t *raw)
{
    const struct counter *counter = anchor->counter;
    if (anchor->reads_group)
        instance_refresh_group(anchors->instance, anchors->plan, spec_number(anchors, counter));
    *raw = MAX(anchor->base + LOAD(counter->last.raw), anchor->given);
    return LOAD(counter->status) == TLY_COUNTED &&
           LOAD(counter->last.running_ns) >= LOAD(counter->last.enabled_ns);
}

static bool read_anchor(const struct anchors *anchors, struct anchor *anchor, uint64_t *raw)
{
    switch (anchor->kind) {
    case ANCHOR_REGISTER:
        return anchor_holds(anchor) && anchor_read_register(anchor, raw);
    case ANCHOR_CPU_TIME:
        return read_cpu_time(anchors, anchor, raw);
    case ANCHOR_KERNEL:
        return read_from_kernel(anchors, anchor, raw);
    case ANCHOR_ELAPSED:
        *raw = anchor->base + clock_now_ns();
        return true;
    default:
        *raw = anchor->base;
        return true;
    }
}

bool anchors_read(struct anchors *anchors, uint64_t *raws)
{
    unsigned generation = LOAD(anchors->generation);
    SIGNAL_FENCE();
    if (LOAD(anchors->owner) != self_token)
        return false;
    for (size_t i = 0; i < anchors->count; i++)
        if (!read_anchor(anchors, &anchors->each[i], &raws[i]))
            return false;
    SIGNAL_FENCE();
    if ((anchors->needs_switch_page &&
         page_lock(anchors->switch_page) != anchors->switch_page_lock) ||
        anchors->generation != generation || LOAD(anchors->owner) != self_token)
        return false;
    for (size_t i = 0; i < anchors->count; i++)
        if (anchors->each[i].kind == ANCHOR_CPU_TIME)
            STORE(anchors->each[i].given, raws[i]);
    return true;
}
