#include "count/region/store.h"

#include "base/atomic.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/process/segment.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    /* More than any entry of a thread takes, so that one view has all of it. */
    VIEW_OVERHANG = 64 << 10,
    DOORBELL_MODE = 0666
};

static size_t view_limit(int view)
{
    return STORE_SIZE >> 2 * (STORE_VIEWS - 1 - view);
}

static size_t view_size(int view)
{
    return MIN(view_limit(view) + VIEW_OVERHANG, STORE_SIZE);
}

static void *map_private(size_t size)
{
    void *start = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED)
        return NULL;
    madvise(start, size, MADV_NOHUGEPAGE);
    return start;
}

void *store_at(struct store *store, size_t place)
{
    if (place >= STORE_SIZE)
        return NULL;
    int view = 0;
    while (place >= view_limit(view))
        view++;
    char *start = __atomic_load_n(&store->views[view], __ATOMIC_ACQUIRE);
    if (start)
        return start + place;
    char *added = store->is_private ? map_private(view_size(view))
                                    : segment_map_again(store->header, view_size(view));
    if (!added)
        return NULL;
    if (__atomic_compare_exchange_n(&store->views[view], &start, added, false, __ATOMIC_ACQ_REL,
                                    __ATOMIC_ACQUIRE))
        return added + place;
    munmap(added, view_size(view));
    return start + place;
}

bool store_create_private(struct store *store)
{
    *store = (struct store){.is_private = true};
    store->header = store_at(store, 0);
    if (store->header)
        store->header->used = STORE_ALIGNMENT;
    return store->header;
}

void store_close(struct store *store)
{
    for (int view = 0; view < STORE_VIEWS; view++)
        if (store->views[view])
            munmap(store->views[view], view_size(view));
    *store = (struct store){0};
}

/* An address is a key, and then the store's segment. Where there is a doorbell, the key is its
 * segment. */
struct store_doorbell {
    uint64_t address;
    uint64_t has_rung;
};

void store_share(struct shared_store *shared)
{
    void *store, *doorbell = NULL;
    int segment = segment_create(&store, STORE_SIZE, 0600);
    /* Anyone may ring it, and that is all that is ever read from it. */
    int key = segment_create(&doorbell, sizeof *shared->doorbell, DOORBELL_MODE);
    if (!doorbell)
        key = (int)(1 + clock_now_ns() % (1U << 29));
    *shared = (struct shared_store){
        {store}, doorbell, store || doorbell ? (int64_t)key << 32 | (uint32_t)segment : 0};
    if (store)
        *shared->store.header = (struct store_header){.key = key, STORE_VERSION};
    for (int view = 0; view < STORE_VIEWS; view++)
        shared->store.views[view] = store;
    if (doorbell)
        shared->doorbell->address = shared->address;
}

bool store_was_out_of_reach(const struct shared_store *shared)
{
    return shared->doorbell && LOAD(shared->doorbell->has_rung);
}

void store_unshare(struct shared_store *shared)
{
    segment_leave(shared->store.header);
    segment_leave(shared->doorbell);
}

static void ring_doorbell(int key)
{
    struct store_doorbell *doorbell = segment_join(key, sizeof *doorbell);
    if (doorbell && LOAD(doorbell->address) >> 32 == (uint64_t)key)
        STORE(doorbell->has_rung, true);
    segment_leave(doorbell);
}

static bool find_address(uint64_t *address)
{
    const char *text = secure_getenv(REGIONS_VARIABLE);
    if (!text || strcmp(text, REGIONS_ASK_ENGINE) != 0)
        return text && text_to_u64(text, address);
    long answer = syscall(ENGINE_CALL_REGIONS);
    *address = answer;
    return answer > 0;
}

static struct store_header *attach(uint64_t address)
{
    struct store_header *header = segment_join((int)address, STORE_SIZE);
    if (!header)
        return NULL;
    if (header->key != address >> 32) {
        segment_leave(header);
        return NULL;
    }
    segment_shorten(header, STORE_SIZE, view_size(0));
    madvise(header, view_size(0), MADV_DONTDUMP);
    return header;
}

bool regions_are_benchmarks;
static struct store_header *attached_early;
static int ancestors_key = -1;

/* For a program that was started without the variable. The engine knows that it measures this one.
 * An ancestor may be measuring another of its children, so it is only told what it may lack. */
static bool recover_address(uint64_t *address)
{
    long answer = syscall(SYS_shmctl, -1L, (long)ENGINE_CALL_REGIONS, NULL);
    if (answer < 0 && errno == EINVAL)
        ancestors_key = segment_find_ancestors(sizeof(struct store_doorbell), DOORBELL_MODE);
    *address = answer;
    return answer > 0;
}

/* A segment can only be attached whole, so this comes before the program can call mlockall. It also
 * comes before the program can clear its environment, change its user or enter a namespace. */
__attribute__((constructor)) static void attach_early(void)
{
    int saved_errno = errno;
    uint64_t address;
    bool is_found =
        secure_getenv(REGIONS_VARIABLE) ? find_address(&address) : recover_address(&address);
    attached_early = is_found ? attach(address) : NULL;
    regions_are_benchmarks = !is_found &&
                             !strcmp(secure_getenv(REGIONS_VARIABLE) ?: "", REGIONS_ASK_ENGINE) &&
                             !syscall(ENGINE_CALL_MARK, (long)ENGINE_MARK_BEGIN, NULL);
    errno = saved_errno;
}

bool store_join(struct store *store)
{
    struct store_header *header = __atomic_exchange_n(&attached_early, NULL, __ATOMIC_SEQ_CST);
    uint64_t address;
    if (!header && find_address(&address) && !(header = attach(address)))
        ring_doorbell((int)(address >> 32));
    else if (!header && ancestors_key >= 0)
        ring_doorbell(ancestors_key);
    *store = (struct store){header, {(char *)header}};
    if (header && header->version != STORE_VERSION) {
        store_note_trouble(store, TROUBLE_VERSION);
        store_close(store);
    }
    return store->header;
}

/* The program's libtallyho has no catalog. Returns the end of the text. */
static char *spell_for_library(char *at, const struct event *event)
{
    if (!event->is_from_catalog || event->parts.count != 1)
        return stpcpy(at, event->name);
    const struct perf_event_attr *attr = &event->parts.items->attr;
    return at + sprintf(at, "%s/config=%#llx,config1=%#llx/%s%s", event->parts.items->pmu,
                        (unsigned long long)attr->config, (unsigned long long)attr->config1,
                        event->names_modes && !attr->exclude_user ? "u" : "",
                        event->names_modes && !attr->exclude_kernel ? "k" : "");
}

/* Whether ENGINE_CALL_READ gives the event, as one count that is not simulated. */
static bool is_plain_count(const struct event *event)
{
    return __builtin_popcountll(event->engine_counts) == 1 &&
           !(event->engine_counts >> ENGINE_COUNTS) && !event_needs_model(event);
}

uint32_t store_offer(struct store *store, const struct event_list *events, bool is_exact,
                     bool simulates)
{
    struct store_header *header = store->header;
    char *at = header->events;
    ARRAY_EACH (event, &events->events) {
        uint64_t counts = is_exact ? event_engine_counts(event, simulates) : 0;
        *at++ = (char)(!counts                 ? 0
                       : is_plain_count(event) ? __builtin_ctzll(counts) + 1
                                               : OFFER_SUM);
        at = spell_for_library(at, event) + 1;
    }
    ARRAY_EACH (event, &events->events) {
        struct offered_sum sum = {event_engine_counts(event, simulates), event->subtracted_counts,
                                  event_engine_source(event)};
        if (is_exact && sum.engine_counts && !is_plain_count(event))
            at = mempcpy(at, &sum, sizeof sum);
    }
    header->is_exact = is_exact;
    header->event_count = events->events.count;
    return header->used = roundup(at - (char *)header, STORE_ALIGNMENT);
}

void store_note_trouble(struct store *store, enum store_trouble trouble)
{
    uint32_t worst = LOAD(store->header->trouble);
    while (worst < trouble &&
           !__atomic_compare_exchange_n(&store->header->trouble, &worst, trouble, true,
                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        continue;
}

static bool fits(size_t place, size_t size)
{
    return place && place % STORE_ALIGNMENT == 0 && place + size <= STORE_SIZE;
}

/* Writing the size is what takes the place, so a writer that dies leaves the chain whole. */
void *store_reserve(struct store *store, size_t size)
{
    size = roundup(size, STORE_ALIGNMENT);
    for (uint32_t place; fits(place = LOAD(store->header->used), size);) {
        struct entry *entry = store_at(store, place);
        if (!entry)
            break;
        uint32_t taken = 0;
        bool is_ours = __atomic_compare_exchange_n(&entry->size, &taken, size, false,
                                                   __ATOMIC_RELAXED, __ATOMIC_RELAXED);
        __atomic_compare_exchange_n(&store->header->used, &place, place + (is_ours ? size : taken),
                                    false, __ATOMIC_RELEASE, __ATOMIC_RELAXED);
        if (is_ours)
            return entry;
    }
    store_note_trouble(store, TROUBLE_FULL);
    return NULL;
}

uint32_t store_publish(struct store *store, struct entry *entry, enum entry_kind kind)
{
    __atomic_store_n(&entry->kind, kind, __ATOMIC_RELEASE);
    for (int view = 0;; view++) {
        uintptr_t start = (uintptr_t)LOAD(store->views[view]), place = (uintptr_t)entry - start;
        if (start && place < view_limit(view))
            return place;
    }
}

uint32_t store_add_text(struct store *store, const char *text)
{
    size_t length = strnlen(text, STORE_TEXT_LIMIT - 1);
    struct text_entry *added = store_reserve(store, sizeof *added + length + 1);
    if (!added)
        return 0;
    memcpy(added->text, text, length);
    return store_publish(store, &added->entry, ENTRY_TEXT);
}

const void *store_entry_at(struct store *store, uint32_t place, enum entry_kind kind,
                           size_t least_size)
{
    const struct entry *entry = fits(place, least_size) ? store_at(store, place) : NULL;
    if (!entry)
        return NULL;
    bool is_of_kind = __atomic_load_n(&entry->kind, __ATOMIC_ACQUIRE) == kind;
    return is_of_kind && LOAD(entry->size) >= least_size ? entry : NULL;
}

void store_copy_string(struct store *store, size_t place, size_t offset, char *copy, size_t size)
{
    const char *bytes = store_at(store, place);
    size_t length = 0;
    while (bytes && length < size - 1 && place + offset + length < STORE_SIZE &&
           (copy[length] = LOAD(bytes[offset + length])))
        length++;
    copy[length] = '\0';
}

void rate_stats_copy(struct rate_stats *to, const struct rate_stats *from)
{
    typedef uint64_t __attribute__((may_alias)) word;
    for (size_t i = 0; i < sizeof *to / sizeof(word); i++)
        STORE(((word *)to)[i], LOAD(((const word *)from)[i]));
}
