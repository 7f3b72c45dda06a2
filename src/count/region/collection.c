#include "count/region/collection.h"

#include "base/engine_call.h"
#include "base/scope.h"
#include "count/region/rows.h"
#include "count/result/table.h"
#include "count/self/own_calls.h"
#include "count/self/own_thread.h"

#include <tallyho.h>

int regions_are_idle;
static struct collection *chosen;

static void free_collection(struct collection *collection)
{
    store_close(&collection->store);
    event_list_free(&collection->events);
    free(collection);
}

DEFINE_GUARD(guard_collection, struct collection *, free_collection)

static struct collection *new_collection(void)
{
    return calloc(1, sizeof(struct collection) +
                         OWN_THREAD_MOST_EVENTS * sizeof(struct collected_event));
}

static bool choose(struct collection **collection)
{
    struct collection *none = NULL;
    if (!__atomic_compare_exchange_n(&chosen, &none, *collection, false, __ATOMIC_SEQ_CST,
                                     __ATOMIC_SEQ_CST))
        return false;
    *collection = NULL;
    __atomic_store_n(&regions_are_idle, false, __ATOMIC_SEQ_CST);
    return true;
}

static void leave_out(struct event *event, const char *reason)
{
    event->parts.count = 0;
    event->meaning = EVENT_OTHER;
    event->refusal = TLY_NOT_COUNTED;
    event->reason = reason;
}

static int finish_events(struct collection *collection, tly_error *error)
{
    struct event_list *events = &collection->events;
    if (events->events.count > OWN_THREAD_MOST_EVENTS)
        return FAIL(error, E2BIG, "regions count at most %d events", OWN_THREAD_MOST_EVENTS);
    ARRAY_EACH (event, &events->events)
        if (event_is_uncore(event))
            leave_out(event, "it counts the whole machine, so a region has no share in it");
    collection->constants = self_constants();
    return own_calls_bind(events, false, error);
}

/* The results take the names from `tallyho stat`'s own list, so each event must keep its place. */
static int add_offered_event(struct collection *collection, const char *name, tly_error *error)
{
    struct event_list *events = &collection->events;
    size_t count = events->events.count;
    int code = collection->is_exact ? -ENOENT : event_list_parse(events, name, NULL, error);
    if (code == -ENOMEM || (code == 0 && events->events.count == count + 1))
        return code;
    event_list_truncate(events, count);
    struct event absent = {.name = "", .scale = 1};
    leave_out(&absent, collection->is_exact
                           ? REASON_NO_ENGINE_COUNT
                           : "the program's libtallyho does not know this name; give regions the "
                             "event as 'tallyho encode' spells it");
    return ARRAY_PUSH(&events->events, absent) ? 0 : FAIL_MEMORY(error);
}

static int accept_offer(struct collection *collection, tly_error *error)
{
    struct store *store = &collection->store;
    collection->is_exact = store->header->is_exact;
    size_t place = offsetof(struct store_header, events), count = store->header->event_count;
    if (!count || count > OWN_THREAD_MOST_EVENTS)
        return FAIL(error, E2BIG, "regions count at most %d events", OWN_THREAD_MOST_EVENTS);
    bool is_sum[OWN_THREAD_MOST_EVENTS];
    for (size_t i = 0; i < count; i++) {
        char name[EVENT_NAME_LIMIT];
        const uint8_t *first_byte = store_at(store, place++);
        if (!first_byte)
            return FAIL_MEMORY(error);
        uint8_t engine_count = *first_byte;
        store_copy_string(store, place, 0, name, sizeof name);
        place += strlen(name) + 1;
        collection->each[i].engine_source = TLY_SOURCE_EXACT;
        if (engine_count && engine_count <= ENGINE_COUNTS)
            collection->each[i].engine_counts = 1U << (engine_count - 1);
        is_sum[i] = engine_count == OFFER_SUM;
        TRY(add_offered_event(collection, name, error));
    }
    collection->engine_call = ENGINE_CALL_READ;
    for (size_t i = 0; i < count; i++) {
        if (!is_sum[i])
            continue;
        const struct offered_sum *sum = store_at(store, place);
        if (!sum)
            return FAIL_MEMORY(error);
        place += sizeof *sum;
        collection->each[i].engine_counts = sum->engine_counts;
        collection->each[i].subtracted_counts = sum->subtracted_counts;
        collection->each[i].engine_source = sum->source;
        collection->engine_call = ENGINE_CALL_READ_ALL;
    }
    return finish_events(collection, error);
}

static void join_stat(void)
{
    struct store store;
    if (__atomic_load_n(&chosen, __ATOMIC_ACQUIRE) || !store_join(&store))
        return;
    tly_error error = {0};
    AUTO(guard_collection) struct collection *collection = new_collection();
    if (!collection) {
        store_note_trouble(&store, TROUBLE_THREAD);
        store_close(&store);
        return;
    }
    collection->store = store;
    if (accept_offer(collection, &error) < 0)
        collection_note_failure(&collection->store, &error);
    else
        choose(&collection);
}

struct collection *collection_for_markers(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, join_stat);
    struct collection *collection = __atomic_load_n(&chosen, __ATOMIC_SEQ_CST);
    if (collection || regions_are_benchmarks)
        return collection;
    /* Another thread may be choosing one just now. */
    __atomic_store_n(&regions_are_idle, true, __ATOMIC_SEQ_CST);
    collection = __atomic_load_n(&chosen, __ATOMIC_SEQ_CST);
    if (collection)
        __atomic_store_n(&regions_are_idle, false, __ATOMIC_SEQ_CST);
    return collection;
}

uint32_t collection_store_reason(struct collection *collection, size_t event, const char *reason)
{
    if (!reason)
        return 0;
    uint32_t *last = &collection->each[event].reason;
    uint32_t place = __atomic_load_n(last, __ATOMIC_ACQUIRE);
    const struct text_entry *known =
        store_entry_at(&collection->store, place, ENTRY_TEXT, sizeof *known + strlen(reason) + 1);
    if (!known || strcmp(known->text, reason) != 0) {
        place = store_add_text(&collection->store, reason);
        __atomic_store_n(last, place, __ATOMIC_RELEASE);
    }
    return place;
}

void collection_note_failure(struct store *store, const tly_error *error)
{
    if (!LOAD(store->header->trouble_text))
        STORE(store->header->trouble_text, store_add_text(store, error->message));
    store_note_trouble(store, TROUBLE_THREAD);
}

static void tell_stat(void)
{
    struct store store;
    if (store_join(&store))
        store_note_trouble(&store, TROUBLE_OWN_COLLECTION);
    store_close(&store);
}

int tly_regions_collect(const char *events, tly_error *error)
{
    AUTO(guard_collection) struct collection *collection = new_collection();
    if (!collection)
        return FAIL_MEMORY(error);
    TRY(event_list_parse(&collection->events, events ?: "", NULL, error));
    TRY(finish_events(collection, error));
    if (!store_create_private(&collection->store))
        return FAIL_MEMORY(error);
    if (!choose(&collection))
        return FAIL(error, EBUSY, "the regions are already being collected");
    tell_stat();
    return 0;
}

static int read_own_rows(struct region_rows *rows, enum split_kind split)
{
    struct collection *collection = __atomic_load_n(&chosen, __ATOMIC_ACQUIRE);
    if (!collection || !collection->store.is_private)
        return -EINVAL;
    return region_rows_read(rows, &collection->store, STORE_ALIGNMENT, &collection->events, split,
                            NULL);
}

int tly_regions_read(void (*visit)(const tly_region *, const tly_count *, void *context),
                     void *context)
{
    AUTO(region_rows_free) struct region_rows rows = {0};
    TRY(read_own_rows(&rows, SPLIT_THREAD));
    ARRAY_EACH (row, &rows.rows)
        visit(&(tly_region){row->split.region, row->split.pid, row->split.tid, row->spread.n,
                            row->spread.min, row->spread.max, row->spread.stddev},
              &row->count, context);
    return 0;
}

int tly_regions_print(FILE *out)
{
    AUTO(region_rows_free) struct region_rows rows = {0};
    TRY(read_own_rows(&rows, SPLIT_NONE));
    return table_print_all(out, &rows.rows, 0);
}
