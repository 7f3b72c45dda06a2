/* An instrument measures the program by adding code to its blocks (core/emit.h), and by acting when
 * that code leaves the cache (core/dispatch.h). Every hook but `start` may be NULL. Hooks run in
 * the order of instruments/list.c, and with the lock held unless they say otherwise. */
#pragma once

#include "translator/core/emit.h"
#include "translator/core/thread.h"

struct instrument {
    /* Comes before the program is loaded, without the lock, or from instrument_start_late. False
     * leaves the instrument off. */
    bool (*start)(void);
    bool forbids_traces;
    /* It only counts blocks: all that it adds or notes can go into a snapshot, and nothing depends
     * on where traces end. That goes without saying if it has no hook for translating. */
    bool is_plain;
    bool needs_paths;    /* of the mappings */
    bool needs_prologue; /* `count` must come before a block's first instruction */

    /* Translating. */

    /* Whether a block must begin with the instruction that follows those read so far. */
    bool (*begins_block)(const struct translation *translation, const struct instruction *next);
    /* Whether a trace must not run on into the block. That is so if its code may leave the cache to
     * read the counts or to go elsewhere, since the blocks before it are not yet counted. */
    bool (*begins_trace)(const struct translation *translation);
    /* Whether `branch` is to be called for that way out of a block that ends in a conditional
     * branch, or in none. No trace leads through a direct edge that is watched, but for a call's.
     */
    bool (*watches_edge)(const struct translation *translation, uint64_t target);
    /* A block, or a part of one, has been given its number. */
    void (*numbered)(struct cache *cache, const struct block *block);
    /* Adds code to the start of a block. */
    void (*block)(struct translation *translation);
    /* Adds code before an instruction that loads or stores. That code may leave the cache only if
     * the instruction is the block's first. */
    void (*access)(struct translation *translation, const struct instruction *instruction);
    /* Adds code right before each instruction, which may not leave the cache. */
    void (*instruction)(struct translation *translation, size_t place);
    /* Likewise, right after one of KIND_PLAIN. Only for an instrument that has the hook above. */
    void (*after_instruction)(struct translation *translation, size_t place);
    /* Adds code that runs once in each run of a block, wherever that is cheapest. In a trace, it
     * runs only for the block at which the thread leaves. */
    void (*count)(const struct translation *translation, struct insertion *at);
    /* Adds code to a jump, a call or a return, after its push or pop and before it branches. The
     * target is 0 for an indirect one. */
    void (*branch)(struct translation *translation, const struct instruction *instruction,
                   uint64_t target);

    /* Running. */

    /* Which copy of the code the thread is to run. The highest answer wins. No lock is held. */
    enum version (*version)(const struct thread *thread);
    /* The thread ran only the first `done` instructions of the block. `was_counted` says whether
     * the code from `count` ran. */
    void (*interrupted)(struct thread *thread, const struct block *block, size_t done,
                        bool was_counted);
    /* A fault, or a signal during a string instruction, came between the code from `instruction`
     * and that from `after_instruction`. The thread has its registers of that moment. */
    void (*abandoned)(struct thread *thread, const struct block *block, size_t place);
    /* The thread has loaded its stack pointer, which was that at tls_former_stack. No lock is held.
     */
    void (*stack_switched)(struct thread *thread);
    /* Translated code has faulted at that address. True if the instrument has seen to it, so that
     * the code can go on. No lock is held. */
    bool (*fault)(struct thread *thread, uint64_t address, ucontext_t *context);
    /* Another translator has sent PROMPT while the thread was somewhere in translated code. No lock
     * is held. */
    void (*prompted)(struct thread *thread);
    /* Brings the calling thread's counts up to date, before a system call or a request to the
     * runner. The lock may or may not be held. */
    void (*catch_up)(struct thread *thread);
    /* Comes before a system call, without the lock. True if the instrument has answered it. */
    bool (*system_call)(struct thread *thread, long number, const long arguments[6], long *result);
    /* Comes after one, without the lock. */
    void (*system_call_made)(struct thread *thread, long number, const long arguments[6],
                             long result);
    /* The program reads the performance counter of that number. False if it has none. No lock is
     * held. */
    bool (*read_counter)(struct thread *thread, uint32_t number, uint64_t *value);
    void (*mapped)(const struct mapping *mapping);
    /* If only its protection changes, it is not for good, and `mapped` follows. */
    void (*unmapped)(uint64_t start, uint64_t end, bool is_for_good);
    /* The thread's registers are those with which a handler begins, or to which one has returned.
     */
    void (*signal)(struct thread *thread, bool is_entry);

    /* Threads and tasks. */

    /* Whether the program at that path, which the thread is about to exec, is to be translated. No
     * lock is held. */
    bool (*follows_exec)(struct thread *thread, const char *path);
    /* The calling thread is about to start another process. */
    void (*forking)(struct thread *thread);
    /* The calling thread is about to start the thread or process that will be that task. */
    void (*task_created)(struct thread *thread, struct arena_task *child, bool is_thread);
    /* A thread is about to run for the first time. Its TLS is a copy of its parent's, or all 0 for
     * the first. */
    void (*thread_started)(struct thread *thread, enum thread_origin origin);
    /* Where threads take turns: the calling one is about to wait for its next, or has been given
     * it. No lock is held. */
    void (*turn)(struct thread *thread, bool begins);
    /* The calling thread is about to begin a benchmark. No lock is held. */
    void (*before_benchmark)(struct thread *thread);
    /* The calling thread is about to exit. No lock is held. */
    void (*thread_ending)(struct thread *thread);
    /* The cache has been flushed, and the thread's task is about to be replaced. */
    void (*task_replaced)(struct thread *thread, struct arena_task *next);
    /* The task runs no more, and may be another process's. False keeps its slabs from being reused.
     * The lock may or may not be held. */
    bool (*task_closing)(struct arena_task *task);
};

/* All of them, and then NULL. */
extern const struct instrument *const all_instruments[];

/* Those that are on. */
extern struct active_instruments {
    const struct instrument *const *list; /* for the current cache */
    const char *first_argument;           /* the program's, or NULL; valid during `start` */
    struct arena_task *caller;            /* that made the exec, or NULL; likewise */
    uint64_t wanted_amounts;              /* the arena's, and those that only this process needs */
    uint64_t totalled_counts;             /* a mask; see instruments/pmu/totals.c */
    bool are_plain, forbid_traces, need_paths, need_prologue, have_versions;
    bool split_blocks, watch_instructions, watch_accesses, watch_stacks;
} instruments;

void instruments_start(const char *first_argument, struct arena_task *caller);
/* For a program that is running. A flush must follow, under the same holding of the lock. */
void instrument_start_late(const struct instrument *instrument);
/* For a thread that has moved to the current cache, from one that had those instruments. Each
 * further one gets `thread_started`. */
void instruments_meet(struct thread *thread, const struct instrument *const *former);
bool instruments_watch_edge(const struct translation *translation, uint64_t target);
enum version instruments_version(const struct thread *thread);

/* Declares `instrument`, and points it at each that has the hook, and is on in the calling
 * thread's cache. */
#define INSTRUMENTS_WITH(hook)                                                                     \
    for (const struct instrument *const *each_ = thread_current()->instruments, *instrument;       \
         (instrument = *each_); each_++)                                                           \
        if (instrument->hook)

#define INSTRUMENTS_CALL(hook, ...)                                                                \
    do {                                                                                           \
        INSTRUMENTS_WITH (hook)                                                                    \
            instrument->hook(__VA_ARGS__);                                                         \
    } while (0)
