/* The store is the memory that holds regions' counts. Threads append to it without a lock. Under
 * `tallyho stat` it is a System V segment, which needs no descriptor, can't be shrunk while it is
 * being read, and survives a crash. Any process of the measured program can overwrite it. */
#pragma once

#include "base/engine_call.h"
#include "count/multiplex/rate_stats.h"

enum {
    STORE_VERSION = 1,
    STORE_SIZE = 256 << 20, /* only the part in use takes memory */
    STORE_ALIGNMENT = 128,  /* keeps threads out of each other's cache lines */
    REGION_NAME_LIMIT = 255,
    REGION_DEPTH_LIMIT = 256,
    STORE_TEXT_LIMIT = 1024,
    STORE_VIEWS = 7,
};

/* Offsets count from here, and 0 means none. The first three fields are in every version. */
struct store_header {
    uint32_t key;     /* as in the variable, which may outlive its segment */
    uint32_t version; /* of the layout */
    uint32_t trouble; /* the worst store_trouble so far */
    uint32_t trouble_text;
    uint32_t used;
    uint32_t event_count;
    uint32_t is_exact;
    /* For each, a byte with its engine_count plus one, or 0, or OFFER_SUM; and then its name. After
     * the last name comes a struct offered_sum for each OFFER_SUM. */
    char events[];
};

#define REASON_NO_ENGINE_COUNT "the translator does not count it"

enum {
    OFFER_SUM = 255 /* to a library that has no sums, an event that the engine does not count */
};

struct __attribute__((packed)) offered_sum {
    uint64_t engine_counts, subtracted_counts;
    uint8_t source;
};

/* One process's mappings of a store. It maps little more than is in use, since mlockall would
 * commit all of it. Each view starts at offset 0 and is four times as long as the one before. An
 * entry is always reached through the shortest view that holds it, so its address never changes. */
struct store {
    struct store_header *header; /* NULL if it is closed */
    char *views[STORE_VIEWS];    /* NULL until it is needed */
    bool is_private;             /* then the views share no memory */
};

enum store_trouble {
    TROUBLE_NONE,
    TROUBLE_VERSION,
    TROUBLE_NAME,
    TROUBLE_OWN_COLLECTION,
    TROUBLE_THREAD,
    TROUBLE_FULL,
    TROUBLE_DAMAGE,
    TROUBLE_OUT_OF_REACH,
    TROUBLE_ATTACHED,
};

enum entry_kind {
    ENTRY_UNFINISHED,
    ENTRY_TEXT,
    ENTRY_THREAD,
    ENTRY_REGION,
    ENTRY_RATE_STATS
};

struct entry {
    uint32_t size, kind;
};

struct text_entry {
    struct entry entry;
    char text[];
};

/* How a thread counts an event. */
struct event_state {
    uint8_t status, source, is_user_only;
    uint32_t reason;
};

struct thread_entry {
    struct entry entry;
    int32_t pid, tid;
    char name[16];
    struct event_state states[];
};

/* The part of a count whose running time is known. The rest came from fast reads, which only events
 * that have never waited for a counter use. */
struct timed {
    uint64_t raw, running_ns, waiting_ns;
};

/* One event, over the calls of one region in one thread. */
struct figure {
    uint64_t sum, min, max;
    uint64_t squares_low, squares_high;
    struct timed timed;
};

struct region_entry {
    struct entry entry;
    uint32_t thread;
    uint32_t event_rates; /* 0 until an event has waited for a counter during a call */
    uint64_t begun, ended, stray_ends;
    struct figure figures[]; /* and after them, the name */
};

/* Each call of a region is a reading, for its estimates' intervals. */
struct rate_stats_entry {
    struct entry entry;
    struct rate_stats event_rates[]; /* one for each event */
};

/* A program may hold another release's library, so a change to what any of these mean, or to the
 * numbers of their enumerations, needs a new STORE_VERSION. */
_Static_assert(STORE_VERSION == 1 && sizeof(struct store_header) == 28 &&
                   sizeof(struct thread_entry) == 32 && sizeof(struct event_state) == 8 &&
                   sizeof(struct region_entry) == 40 && sizeof(struct figure) == 64 &&
                   sizeof(struct rate_stats) == 288 && ENGINE_COUNTS == 8 && TLY_INCONSISTENT == 5,
               "the store's layout has changed, so its version must too");

static inline void timed_add(struct timed *sum, const struct timed *part)
{
    *sum = (struct timed){sum->raw + part->raw, sum->running_ns + part->running_ns,
                          sum->waiting_ns + part->waiting_ns};
}

/* Word by word, since a report may be made while the thread runs on. */
void rate_stats_copy(struct rate_stats *to, const struct rate_stats *from);

static inline size_t region_name_offset(size_t event_count)
{
    return sizeof(struct region_entry) + event_count * sizeof(struct figure);
}

/* The exact engine is to be told of each marker, for `tallyho compare`. */
extern __attribute__((visibility("hidden"))) bool regions_are_benchmarks;

/* These give false on failure. A private store's entries start at STORE_ALIGNMENT. */
bool store_create_private(struct store *store);
/* The store that this process's environment names, or named when the library was loaded. */
bool store_join(struct store *store);
/* Closes a store from either of those. It takes one that is closed already. */
void store_close(struct store *store);

/* The store as `tallyho stat` holds it. */
struct shared_store {
    struct store store; /* closed if there was no room for one */
    /* A program sets this if it can't attach the store, for example after changing its user. */
    struct store_doorbell *doorbell;
    int64_t address; /* for REGIONS_VARIABLE; 0 if there is neither */
};

void store_share(struct shared_store *shared);
bool store_was_out_of_reach(const struct shared_store *shared);
void store_unshare(struct shared_store *shared);

/* Names the events for the processes that will join. `is_exact` if they run under the exact
 * engine, and `simulates` if that has a model. Returns the offset of the first entry. */
uint32_t store_offer(struct store *store, const struct event_list *events, bool is_exact,
                     bool simulates);

/* A zeroed entry, which readers see after store_publish; or NULL, with the trouble noted. */
void *store_reserve(struct store *store, size_t size);
uint32_t store_publish(struct store *store, struct entry *entry, enum entry_kind kind);
uint32_t store_add_text(struct store *store, const char *text);
void store_note_trouble(struct store *store, enum store_trouble trouble);

/* The bytes from that offset on, for as far as an entry can reach. NULL if they can't be mapped. */
void *store_at(struct store *store, size_t place);
/* The published entry at that offset, if it is of that kind and at least that big; else NULL. */
const void *store_entry_at(struct store *store, uint32_t place, enum entry_kind kind,
                           size_t least_size);
/* Copies at most `size` - 1 bytes of the string that lies `offset` bytes into the entry at that
 * place, as far as the store goes. */
void store_copy_string(struct store *store, size_t place, size_t offset, char *copy, size_t size);
