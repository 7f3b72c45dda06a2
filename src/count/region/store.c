#include "count/region/store.h"

#include "base/atomic.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/segment.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct store *store_create_private(void)
{
    struct store *store = mmap(NULL, STORE_SIZE, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (store == MAP_FAILED)
        return NULL;
    madvise(store, STORE_SIZE, MADV_NOHUGEPAGE);
    store->used = STORE_ALIGNMENT;
    return store;
}

void store_close_private(struct store *store)
{
    munmap(store, STORE_SIZE);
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
    int key = !store || !geteuid() ? segment_create(&doorbell, sizeof *shared->doorbell, 0666) : -1;
    if (!doorbell)
        key = (int)(1 + clock_now_ns() % (1U << 29));
    *shared = (struct shared_store){store, doorbell,
                                    store || doorbell ? (int64_t)key << 32 | (uint32_t)segment : 0};
    if (store)
        *shared->store = (struct store){.key = key, STORE_VERSION};
    if (doorbell)
        shared->doorbell->address = shared->address;
}

bool store_was_out_of_reach(const struct shared_store *shared)
{
    return shared->doorbell && LOAD(shared->doorbell->has_rung);
}

void store_unshare(struct shared_store *shared)
{
    segment_leave(shared->store);
    segment_leave(shared->doorbell);
}

void store_close_shared(struct store *store)
{
    segment_leave(store);
}

static void ring_doorbell(uint64_t address)
{
    struct store_doorbell *doorbell = segment_join((int)(address >> 32), sizeof *doorbell);
    if (doorbell && LOAD(doorbell->address) == address)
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

struct store *store_join(void)
{
    uint64_t number;
    if (!find_address(&number))
        return NULL;
    struct store *store = segment_join((int)number, STORE_SIZE);
    if (!store) {
        ring_doorbell(number);
        return NULL;
    }
    if (store->key == number >> 32 && store->version == STORE_VERSION) {
        madvise(store, STORE_SIZE, MADV_DONTDUMP);
        return store;
    }
    if (store->key == number >> 32)
        store_note_trouble(store, TROUBLE_VERSION);
    store_close_shared(store);
    return NULL;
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

uint32_t store_offer(struct store *store, const struct event_list *events,
                     int (*engine_count_of)(const struct event *))
{
    char *at = store->events;
    ARRAY_EACH (event, &events->events) {
        *at++ = (char)(engine_count_of ? engine_count_of(event) + 1 : 0);
        at = spell_for_library(at, event) + 1;
    }
    store->is_exact = engine_count_of != NULL;
    store->event_count = events->events.count;
    return store->used = roundup(at - (char *)store, STORE_ALIGNMENT);
}

void store_note_trouble(struct store *store, enum store_trouble trouble)
{
    uint32_t worst = LOAD(store->trouble);
    while (worst < trouble && !__atomic_compare_exchange_n(&store->trouble, &worst, trouble, true,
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
    for (uint32_t place; fits(place = LOAD(store->used), size);) {
        struct entry *entry = (struct entry *)((char *)store + place);
        uint32_t taken = 0;
        bool is_ours = __atomic_compare_exchange_n(&entry->size, &taken, size, false,
                                                   __ATOMIC_RELAXED, __ATOMIC_RELAXED);
        __atomic_compare_exchange_n(&store->used, &place, place + (is_ours ? size : taken), false,
                                    __ATOMIC_RELEASE, __ATOMIC_RELAXED);
        if (is_ours)
            return entry;
    }
    store_note_trouble(store, TROUBLE_FULL);
    return NULL;
}

uint32_t store_publish(struct store *store, struct entry *entry, enum entry_kind kind)
{
    __atomic_store_n(&entry->kind, kind, __ATOMIC_RELEASE);
    return (char *)entry - (char *)store;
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

const void *store_entry_at(const struct store *store, uint32_t place, enum entry_kind kind,
                           size_t least_size)
{
    if (!fits(place, least_size))
        return NULL;
    const struct entry *entry = (const struct entry *)((const char *)store + place);
    bool is_of_kind = __atomic_load_n(&entry->kind, __ATOMIC_ACQUIRE) == kind;
    return is_of_kind && LOAD(entry->size) >= least_size ? entry : NULL;
}

void store_copy_string(const struct store *store, size_t place, char *copy, size_t size)
{
    const char *bytes = (const char *)store;
    size_t length = 0;
    while (length < size - 1 && place + length < STORE_SIZE &&
           (copy[length] = LOAD(bytes[place + length])))
        length++;
    copy[length] = '\0';
}

void scatter_copy(struct scatter *to, const struct scatter *from)
{
    typedef uint64_t __attribute__((may_alias)) word;
    for (size_t i = 0; i < sizeof *to / sizeof(word); i++)
        STORE(((word *)to)[i], LOAD(((const word *)from)[i]));
}
