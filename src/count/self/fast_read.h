/* Reads the calling thread's counts with rdpmc or the clock, and no system call. A full read saves
 * a checkpoint for each event: a base value, and what to add to it. The kernel changes the `lock`
 * in the event's mapped page when a checkpoint may be stale, and the next read is then a full one.
 * Everything here but opening and closing is async-signal-safe. */
#pragma once

#include "base/hints.h"
#include "count/perf/instance.h"
#include "os/arch/pmu_register.h"
#include "os/process/self.h"

#include <string.h>

/* A page's lock is even, except while the kernel is writing to it. */
#define LOCK_NEVER_SEEN 1

enum checkpoint_kind {
    CHECKPOINT_CONSTANT, /* it has no value, or it changes only when the thread is switched out */
    CHECKPOINT_REGISTER, /* `base` plus a hardware counter */
    CHECKPOINT_CPU_TIME, /* `base` plus the time since, for as long as the thread keeps its CPU */
    CHECKPOINT_ELAPSED,  /* `base` plus the clock */
    CHECKPOINT_KERNEL,   /* `base` plus what read() gives, with one call for each group */
};

struct checkpoint {
    uint64_t given; /* the latest value to come from a register or the clock */
    uint32_t lock, register_number;
    uint64_t base;
    uint64_t unused_bits; /* at the top of the register */
    /* On a hybrid CPU, these two are of the core type that the thread is on. */
    struct perf_event_mmap_page *page; /* NULL unless it may have a register */
    struct counter *counter;
    tly_count count;
    enum checkpoint_kind kind;
    bool reads_group;
};

/* A child of fork finds all of this zeroed, as it finds the events' pages gone. */
struct checkpoints {
    size_t register_count; /* `count` if all are registers, else 0 */
    uint64_t owner;        /* the self_token of the thread that may use them, or 0 */
    size_t count;
    bool is_original, is_being_set, needs_switch_page;
    unsigned generation;
    struct instance *instance;
    const struct plan *plan;
    struct perf_event_mmap_page **pages;      /* of each spec that may have a register */
    struct perf_event_mmap_page *switch_page; /* its lock changes when the thread is switched in */
    uint32_t switch_page_lock;
    uint64_t set_ns;
    struct checkpoint each[];
};

struct fast_read {
    struct checkpoints *checkpoints;
    size_t size;
    int switch_page_fd; /* if no counter could serve as the switch page; else -1 */
};

/* Call fast_read_close whatever it returns. A page that can't be mapped only costs speed. */
int fast_read_open(struct fast_read *fast_read, struct instance *instance, const struct plan *plan,
                   tly_error *error);
void fast_read_close(struct fast_read *fast_read);

/* The counted thread calls these around a full read. The first returns false in a signal handler
 * that interrupted such a pair; skip the second then. `elapsed_base` is the clock minus the elapsed
 * time. */
bool checkpoints_prepare(struct checkpoints *checkpoints);
void checkpoints_set(struct checkpoints *checkpoints, const struct subtotal *subtotals,
                     uint64_t elapsed_base);

static inline void checkpoints_drop(struct checkpoints *checkpoints)
{
    STORE(checkpoints->register_count, 0);
    __atomic_store_n(&checkpoints->owner, 0, __ATOMIC_SEQ_CST);
}

/* The saved lock value that a fast read checks first. */
uint32_t *checkpoints_first_lock(struct checkpoints *checkpoints);

/* Any thread calls these around a full read, so that it never gives less than a fast read did. */
void checkpoints_note_floors(const struct checkpoints *checkpoints, uint64_t *floors);
void checkpoints_apply_floors(const struct checkpoints *checkpoints, const uint64_t *floors,
                              struct subtotal *subtotals);

/* The kernel starts a counter below zero, so the register's top bit is a sign. */
static inline uint64_t register_extend(uint64_t value, uint64_t unused_bits)
{
    return (int64_t)(value << unused_bits) >> unused_bits;
}

/* The kernel's writes come between this thread's instructions, as a signal handler's do. */
static inline uint32_t page_lock(const struct perf_event_mmap_page *page)
{
    return *(const volatile uint32_t *)&page->lock;
}

/* Once the thread has been switched out, even trying a register could fault. */
static inline bool checkpoint_is_valid(const struct checkpoint *checkpoint)
{
    return LIKELY(page_lock(checkpoint->page) == checkpoint->lock);
}

/* After checkpoint_is_valid, of this checkpoint or another. */
static inline bool checkpoint_read_register(struct checkpoint *checkpoint, uint64_t *raw)
{
    /* These come before the rest, for a handler may set the checkpoint anew. */
    const struct perf_event_mmap_page *page = checkpoint->page;
    uint32_t lock = checkpoint->lock;
    uint64_t value = pmu_register_read(checkpoint->register_number);
    value = checkpoint->base + register_extend(value, checkpoint->unused_bits);
    SIGNAL_FENCE();
    if (UNLIKELY(page_lock(page) != lock))
        return false;
    STORE(checkpoint->given, value);
    *raw = value;
    return true;
}

/* How many events the counted thread can read with checkpoint_read_register: all of them, or 0. */
static inline size_t checkpoints_on_registers(const struct checkpoints *checkpoints)
{
    size_t count = LOAD(checkpoints->register_count);
    return LIKELY(count) && checkpoint_is_valid(checkpoints->each) ? count : 0;
}

/* Gives every event's raw count. Returns false if a full read is needed. */
bool checkpoints_read(struct checkpoints *checkpoints, uint64_t *raws);

static inline void checkpoint_describe(const struct checkpoint *checkpoint, uint64_t raw,
                                       tly_count *count)
{
    size_t first = offsetof(tly_count, status), end = offsetof(tly_count, reserved);
    memcpy((char *)count + first, (const char *)&checkpoint->count + first, end - first);
    count->value = count->raw = raw;
}
