#include "count/region/store.h"

#include "base/atomic.h"
#include "base/text.h"
#include "os/clock.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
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

static struct store *attach(int segment)
{
    void *memory = shmat(segment, NULL, 0);
    return memory == (void *)-1 ? NULL : memory;
}

struct store *store_create_shared(int64_t *address)
{
    int segment = shmget(IPC_PRIVATE, STORE_SIZE, SHM_NORESERVE | 0600);
    if (segment < 0)
        return NULL;
    struct store *store = attach(segment);
    /* It goes with its last user, and until then Linux lets others attach. */
    shmctl(segment, IPC_RMID, NULL);
    if (!store)
        return NULL;
    *store = (struct store){.key = 1 + clock_now_ns() % (1U << 29), STORE_VERSION};
    *address = (int64_t)store->key << 32 | segment;
    return store;
}

void store_close_shared(struct store *store)
{
    shmdt(store);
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
    struct shmid_ds segment;
    if (!find_address(&number) || shmctl((int)number, IPC_STAT, &segment) ||
        segment.shm_segsz != STORE_SIZE)
        return NULL;
    struct store *store = attach((int)number);
    if (!store)
        return NULL;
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
