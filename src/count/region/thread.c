#include "count/region/thread.h"

#include "count/multiplex/estimate.h"

#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

static void publish_state(struct region_thread *thread, size_t event,
                          const struct subtotal *subtotal)
{
    struct event_state *state = &thread->entry->states[event];
    /* New counters can't mend the earlier calls. */
    if (thread->place && LOAD(state->status) != TLY_COUNTED)
        return;
    if (thread->lap_states[event].reason != subtotal->reason) {
        thread->lap_states[event].reason = subtotal->reason;
        STORE(state->reason, collection_store_reason(thread->collection, event, subtotal->reason));
    }
    STORE(state->status, subtotal->status);
    STORE(state->source, subtotal->source);
    STORE(state->is_user_only, subtotal->is_user_only);
}

/* False if the program had closed the counters. The reading is then that of new ones. */
static bool read_fully(struct region_thread *thread, struct subtotal *subtotals)
{
    struct own_thread *own = &thread->own;
    own_thread_read(own, subtotals);
    bool is_afresh = own->instance->has_lost_descriptor && !thread->has_given_up &&
                     !(thread->has_given_up = own_thread_start_afresh(own) < 0);
    if (is_afresh)
        own_thread_read(own, subtotals);
    for (size_t i = 0; i < thread->event_count; i++)
        publish_state(thread, i, &subtotals[i]);
    return !is_afresh;
}

static struct thread_entry *reserve_entry(struct region_thread *thread)
{
    struct thread_entry *entry = store_reserve(
        &thread->collection->store, sizeof *entry + thread->event_count * sizeof *entry->states);
    if (!entry)
        return NULL;
    entry->pid = getpid();
    entry->tid = thread->own.tid;
    prctl(PR_GET_NAME, entry->name);
    return entry;
}

/* Hands the open regions to a second entry of the thread, whose states say what happened. */
static void spoil_open_regions(struct region_thread *thread)
{
    static const char reason[] =
        "the program closed or replaced a descriptor of libtallyho during "
        "a call of this region or just before; close descriptors before the first marker";
    struct collection *collection = thread->collection;
    struct thread_entry *entry = thread->spoiled_place ? NULL : reserve_entry(thread);
    for (size_t i = 0; entry && i < thread->event_count; i++) {
        struct event_state *state = &entry->states[i];
        *state = thread->entry->states[i];
        if (state->status == TLY_COUNTED)
            *state = (struct event_state){TLY_NOT_COUNTED, state->source,
                                          .reason = collection_store_reason(collection, i, reason)};
    }
    if (entry)
        thread->spoiled_place = store_publish(&collection->store, &entry->entry, ENTRY_THREAD);
    for (struct frame *frame = thread->top; frame != thread->outside && thread->spoiled_place;
         frame = frame_at(thread, frame, -1))
        STORE(frame->named.region->thread, thread->spoiled_place);
    for (size_t i = 0; i < thread->event_count && !thread->spoiled_place; i++)
        publish_state(thread, i, &(struct subtotal){.status = TLY_NOT_COUNTED, .reason = reason});
}

static void read_engine(const struct region_thread *thread, uint64_t *raws)
{
    uint64_t counts[MOST_ENGINE_COUNTS]; /* the engine answered when the thread was opened */
    syscall(thread->collection->engine_call, counts);
    for (size_t i = 0; i < thread->event_count; i++)
        raws[i] = difference_of_counts(counts, thread->collection->each[i].engine_counts,
                                       thread->collection->each[i].subtracted_counts);
}

static bool read_shortly(struct region_thread *thread, uint64_t *raws)
{
    if (thread->is_exact)
        read_engine(thread, raws);
    return thread->is_exact || checkpoints_read(thread->own.fast_read.checkpoints, raws);
}

bool lap_begin(struct region_thread *thread)
{
    uint64_t raws[OWN_THREAD_MOST_EVENTS];
    struct subtotal subtotals[thread->event_count];
    /* A short reading follows the full one where it can, so that every lap begins alike. */
    for (int tries = 0; tries < 2 && !read_shortly(thread, raws); tries++) {
        read_fully(thread, subtotals);
        for (size_t i = 0; i < thread->event_count; i++) {
            thread->lap_states[i].last = subtotals[i].reading;
            raws[i] = subtotals[i].reading.raw;
        }
        if (!LOAD(thread->own.fast_read.checkpoints->owner))
            break;
    }
    for (size_t i = 0; i < thread->event_count; i++)
        thread->lap_states[i].start = raws[i];
    return checkpoints_on_registers(thread->own.fast_read.checkpoints);
}

/* The lap may have begun after the last full reading. The event had its counter until then, so
 * its running time is shared out by the count. */
static struct timed time_lap(const struct lap_state *lap, const struct reading *now)
{
    struct timed timed = {reading_growth(now->raw, lap->start),
                          reading_growth(now->running_ns, lap->last.running_ns),
                          reading_growth(reading_waiting_ns(now), reading_waiting_ns(&lap->last))};
    uint64_t since_last = reading_growth(now->raw, lap->last.raw);
    if (timed.raw < since_last)
        timed.running_ns = (__uint128_t)timed.running_ns * timed.raw / since_last;
    return timed;
}

static void end_fully(struct region_thread *thread, size_t done)
{
    struct frame *frame = thread->top;
    struct subtotal subtotals[thread->event_count];
    if (!read_fully(thread, subtotals))
        spoil_open_regions(thread);
    for (size_t i = 0; i < thread->event_count; i++) {
        struct lap_state *lap = &thread->lap_states[i];
        struct timed timed = time_lap(lap, &subtotals[i].reading);
        if (i >= done && timed.raw)
            frame->sums[i] += timed.raw - lap->cost[PATH_FULL];
        timed.raw = reading_growth(timed.raw, lap->cost[PATH_FULL]);
        timed_add(&frame_timed(thread, frame)[i], &timed);
        lap->last = subtotals[i].reading;
    }
    frame->is_timed = true;
}

void lap_end(struct region_thread *thread, size_t done)
{
    uint64_t raws[OWN_THREAD_MOST_EVENTS];
    if (!read_shortly(thread, raws)) {
        end_fully(thread, done);
        return;
    }
    for (size_t i = done; i < thread->event_count; i++)
        thread->top->sums[i] += reading_growth(raws[i], thread->lap_states[i].start) -
                                thread->lap_states[i].cost[PATH_SHORT];
}

/* NULL if there is no room. The region's intervals are then as wide as they can be. */
static struct rate_stats_entry *event_rates_of(struct region_thread *thread,
                                               struct region_entry *region)
{
    struct store *store = &thread->collection->store;
    uint64_t *known = map_upsert(&thread->event_rates, (uintptr_t)region);
    if (!known || *known)
        return known ? (struct rate_stats_entry *)*known : NULL;
    struct rate_stats_entry *added =
        store_reserve(store, sizeof *added + thread->event_count * sizeof *added->event_rates);
    if (added)
        STORE(region->event_rates, store_publish(store, &added->entry, ENTRY_RATE_STATS));
    *known = (uintptr_t)added;
    return added;
}

void region_thread_add_call(struct region_thread *thread, struct region_entry *region)
{
    struct rate_stats_entry *kept = NULL;
    for (size_t i = 0; i < thread->event_count; i++) {
        const struct timed *all = &region->figures[i].timed;
        if (!all->waiting_ns || !(kept = kept ?: event_rates_of(thread, region)))
            continue;
        struct reading now = {all->raw, all->running_ns + all->waiting_ns, all->running_ns};
        struct rate_stats rate_stats = kept->event_rates[i];
        rate_stats_add(&rate_stats, &now, (struct read_stamp){region->ended + thread->place});
        rate_stats_copy(&kept->event_rates[i], &rate_stats);
    }
}

static struct region_entry *add_region(struct region_thread *thread, const char *name, size_t size)
{
    struct store *store = &thread->collection->store;
    size_t name_offset = region_name_offset(thread->event_count);
    struct region_entry *region = store_reserve(store, name_offset + size + 1);
    if (!region)
        return NULL;
    if (!ARRAY_RESERVE(&thread->regions, thread->regions.count + 1) ||
        intern_bytes(&thread->names, name, size) < 0) {
        collection_note_failure(store, &(tly_error){.message = "out of memory"});
        return NULL;
    }
    region->thread = thread->place;
    for (size_t i = 0; i < thread->event_count; i++)
        region->figures[i].min = UINT64_MAX;
    memcpy((char *)region + name_offset, name, size);
    store_publish(store, &region->entry, ENTRY_REGION);
    return thread->regions.items[thread->regions.count++] = region;
}

static struct region_entry *find_by_text(struct region_thread *thread, const char *name)
{
    size_t size = name ? strnlen(name, REGION_NAME_LIMIT + 1) : 0;
    if (!size || size > REGION_NAME_LIMIT) {
        store_note_trouble(&thread->collection->store, TROUBLE_NAME);
        return NULL;
    }
    ssize_t number = intern_find(&thread->names, name, size);
    struct region_entry *region =
        number < 0 ? add_region(thread, name, size) : thread->regions.items[number];
    /* Names that are built anew for each call would otherwise fill the map. */
    if (thread->by_address.count > 4 * thread->regions.count + 64)
        map_free(&thread->by_address);
    if (region)
        map_put(&thread->by_address, (uintptr_t)name, (uintptr_t)region);
    return region;
}

static const char *name_of(const struct region_thread *thread, const struct region_entry *region)
{
    return (const char *)region + region_name_offset(thread->event_count);
}

struct named_region region_thread_find(struct region_thread *thread, const char *name)
{
    const uint64_t *hint = map_find(&thread->by_address, (uintptr_t)name);
    struct region_entry *region = hint ? (struct region_entry *)*hint : NULL;
    if (!region || strcmp(name, name_of(thread, region)) != 0)
        region = find_by_text(thread, name);
    if (!region)
        return (struct named_region){0};
    struct address_range constants = thread->collection->constants;
    if ((uintptr_t)name - constants.start < constants.size)
        return *literal_place(thread, name) = (struct named_region){name, region};
    return (struct named_region){name_of(thread, region), region};
}

static int add_entry(struct region_thread *thread, tly_error *error)
{
    struct collection *collection = thread->collection;
    size_t count = thread->event_count;
    struct thread_entry *entry = thread->entry = reserve_entry(thread);
    if (!entry)
        return FAIL(error, ENOSPC, "there is no room for more regions");
    struct subtotal subtotals[count];
    if (!thread->is_exact)
        read_fully(thread, subtotals);
    for (size_t i = 0; i < count && thread->is_exact; i++) {
        struct subtotal subtotal = subtotal_of_absent(&collection->events.events.items[i], i);
        if (collection->each[i].engine_counts)
            subtotal = (struct subtotal){.status = TLY_COUNTED,
                                         .source = collection->each[i].engine_source};
        publish_state(thread, i, &subtotal);
    }
    thread->place = store_publish(&collection->store, &entry->entry, ENTRY_THREAD);
    return 0;
}

int region_thread_open(struct region_thread **opened, struct collection *collection,
                       tly_error *error)
{
    size_t count = collection->events.events.count;
    struct region_thread *thread = *opened =
        calloc(1, sizeof *thread + count * sizeof *thread->lap_states);
    if (!thread)
        return FAIL_MEMORY(error);
    thread->collection = collection;
    thread->event_count = count;
    thread->is_exact = collection->is_exact;
    thread->frame_size = sizeof(struct frame) + count * (sizeof(int64_t) + sizeof(struct timed));
    thread->top = thread->outside = calloc(1 + REGION_DEPTH_LIMIT, thread->frame_size);
    if (!thread->outside)
        return FAIL_MEMORY(error);
    thread->deepest = frame_at(thread, thread->outside, REGION_DEPTH_LIMIT);
    TRY(own_thread_open(&thread->own, &collection->events, error));
    uint64_t counts[MOST_ENGINE_COUNTS];
    if (!thread->is_exact)
        TRY(own_thread_switch(&thread->own, true, error));
    else if (syscall(collection->engine_call, counts))
        return FAIL(error, ENOSYS, "it is not running under the translator");
    return add_entry(thread, error);
}

void region_thread_close(struct region_thread *thread)
{
    if (!thread)
        return;
    own_thread_close(&thread->own);
    map_free(&thread->by_address);
    map_free(&thread->event_rates);
    intern_free(&thread->names);
    array_free(&thread->regions);
    free(thread->outside);
    free(thread);
}
