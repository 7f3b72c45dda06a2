/* What the runner and the translators of one command share: a System V segment, the arena. It
 * needs no descriptor, outlives a killed program, and goes away with its last user.
 *
 * The arena is a row of slabs, of which only the touched pages take memory. The first hold
 * struct arena. Each address space, an image, has one with the weights of its blocks, and each
 * thread has one with a counter for each block. A thread's counts are their products, summed. */
#pragma once

#include "base/engine_call.h"
#include "exact/model.h"
#include "exact/pins.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* "NAME=SEGMENT:TASK:FD:WORDS:PATH" in the translator's environment; the program
 * never sees it. TASK is the thread that called exec and FD is the program's file. For the command
 * itself they are 0 and -1. WORDS counts the arguments that come before a script's name. The widths
 * are fixed, so that the numbers don't move the stack. */
#define ENGINE_VARIABLE "TALLYHO_ENGINE="
#define ENGINE_VARIABLE_FORMAT ENGINE_VARIABLE "%010d:%010u:%010d:%02u:%s"

#define QUERY_PERSONALITY 0xffffffff

enum {
    SLAB_SIZE = 32 << 20,
    MAX_SLABS = 8192,
    MAX_TASKS = 180000,
    MAX_BLOCKS = 3 << 20,
    MAX_RUN_COUNTERS = MAX_BLOCKS + (1 << 16), /* the further ones count units of work */
    BLOCKS_IN_GROUP = 32,
    MAX_GROUPS = MAX_BLOCKS / BLOCKS_IN_GROUP,
    TOTAL_LANES = 16, /* blocks that all added to one word would each wait for the one before */
    MAX_PATH_SIZE = 4096,
    MAX_TRIGGER_POINTS = 1024, /* in one answer */
    MAX_CALL_COUNTS = AMOUNT_LAST_CALLS + 1,
    TASK_COUNTS = ENGINE_COUNTS + AMOUNT_COUNT,
    MAX_SNAPSHOT_FOLDER_BYTES = 512 << 20,
    CPUID_CACHE_CPUS = 64, /* further ones share these */
    CPUID_CACHE_ENTRIES = 256,
    MAX_FAILURES = 31,
    MAX_FAILURE_SIZE = 400,
    EXIT_ENGINE_FAILURE = 125,
};

enum cpu_level {
    CPU_LEVEL_HOST,
    CPU_LEVEL_V2,
    CPU_LEVEL_V3,
    CPU_LEVEL_V4
};

/* What those levels need, in the names of <cpuid.h>: leaf 1's ECX, and leaf 7's EBX. */
#define CPU_V2_FEATURES                                                                            \
    (bit_SSE3 | bit_SSSE3 | bit_CMPXCHG16B | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT)
#define CPU_V3_FEATURES (bit_FMA | bit_MOVBE | bit_XSAVE | bit_OSXSAVE | bit_AVX | bit_F16C)
#define CPU_V3_LEAF_7_FEATURES (bit_BMI | bit_AVX2 | bit_BMI2)
#define CPU_V4_LEAF_7_FEATURES                                                                     \
    (bit_AVX512F | bit_AVX512DQ | bit_AVX512CD | bit_AVX512BW | bit_AVX512VL)
#define CPU_V4_STATE 0xe0 /* the bits of XCR0 for AVX-512's registers */

/* What one run of a block adds to each count. */
struct weights {
    uint8_t of[ENGINE_COUNTS];
    bool is_uncounted; /* it runs while the triggers have counting off */
};

struct image_slab {
    _Atomic uint32_t block_count;
    _Atomic uint32_t users;
    uint32_t profile_slab; /* or 0 */
    uint32_t number;       /* unlike its slab, never another's */
    struct weights weights[MAX_BLOCKS];
};

enum trigger_action {
    ACTION_FUNCTION = 1,
    ACTION_START = 2,
    ACTION_STOP = 4,
    /* 8 is the translator's own. These four are Callgrind's. */
    ACTION_TOGGLE = 0x10,
    ACTION_ZERO_BEFORE = 0x20,
    ACTION_DUMP_BEFORE = 0x40,
    ACTION_DUMP_AFTER = 0x80,
    ACTION_FIRST_CALLS = 0x100, /* and a bit for each further count of calls */
};

enum {
    ACCESS_READ = 1,
    ACCESS_WRITE = 2
};

/* Where a trigger acts. */
struct trigger_point {
    uint64_t address;
    uint16_t actions;
    bool is_resolver;     /* of an IFUNC: the actions are for the address that it returns */
    uint8_t access, size; /* of a variable; 0 for code */
};

enum request_kind {
    REQUEST_NONE,
    REQUEST_PROGRAM, /* is `command`, with `path` as its first argument, to be counted? */
    REQUEST_MAPPING, /* which trigger points does it hold? */
    REQUEST_START,   /* these only wait while the runner takes a reading */
    REQUEST_STOP,
    REQUEST_FUNCTIONS,  /* where are those of a mapping's file? */
    REQUEST_BENCHMARKS, /* which of those are benchmarks, or parts of a harness? */
    REQUEST_HAS_DUMPS,  /* does the file ask Callgrind to dump? */
    /* From here to REQUEST_DESCRIBE, they come only if arena.clients has a tool. */
    REQUEST_NEW_PROGRAM,
    REQUEST_NEW_PROCESS,
    REQUEST_EXEC, /* is `path` to be translated? */
    REQUEST_ZERO,
    REQUEST_DUMP,        /* `path` says why */
    REQUEST_DUMP_BEFORE, /* the function at `start` */
    REQUEST_DUMP_AFTER,
    REQUEST_DESCRIBE, /* `path` is for the header of the next dump */
    REQUEST_KINDS
};

/* From a thread to the runner, which answers and then clears the futex `kind`. */
struct request {
    _Atomic uint32_t kind;
    int32_t tid;
    uint32_t task;
    uint64_t start, end, offset, mapped_ns;
    /* In the arena, of as many struct function_bounds or benchmark_function as follows. */
    uint64_t bounds_offset;
    uint32_t bounds_count, mapping_number;
    bool is_program, is_selected, is_loader, is_go;
    char command[16], path[MAX_PATH_SIZE];
    uint32_t first_point, point_count;
    bool has_more_points; /* so the thread asks again, for those that follow */
    struct trigger_point points[MAX_TRIGGER_POINTS];
};

/* See translator/instruments/start_stop.h. */
struct start_stop {
    _Atomic uint8_t awaited_action; /* ACTION_START or ACTION_STOP */
    _Atomic bool has_acted[2];      /* at a start, and at a stop */
    bool is_private;
};

struct arena_triggers {
    bool has_names, has_functions, selects_programs;
    struct start_stop start_stop;
};

/* The first number of the tool's client requests. */
enum client_tool {
    CLIENTS_UNSERVED,
    CLIENTS_OF_CACHEGRIND = 0x43470000,
    CLIENTS_OF_CALLGRIND = 0x43540000,
};

/* Valgrind's tools count indirect jumps and calls, and have no use for this count of their own. */
#define CLIENTS_INDIRECT_BRANCHES ENGINE_CALLS

/* See translator/instruments/client_requests.h. */
struct arena_clients {
    uint32_t tool;
    bool instruments_at_start, collects_at_start;
};

/* See exact/account.h. */
struct arena_benchmarks {
    bool are_wanted;
    _Atomic uint32_t account_count;
    _Atomic uint64_t newest_account;
};

/* See translator/linux/snapshot_files.h. */
struct arena_snapshots {
    _Atomic bool is_usable; /* until a program installs a seccomp filter */
    _Atomic uint64_t added_bytes;
    uint64_t boot;          /* a digest of its ID, which stands for the kernel and the CPU */
    uint64_t device, inode; /* of the folder */
    char folder[MAX_PATH_SIZE];
};

struct arena_requests {
    int32_t runner;
    _Atomic bool is_over;   /* nobody answers any more */
    _Atomic uint32_t count; /* a futex */
    _Atomic bool is_asking[MAX_SLABS];
};

/* The PMU that programs get from perf_event_open; see translator/instruments/pmu/. */
struct arena_pmu {
    uint64_t offered_counts;       /* a bit for each that its events may use. 0 for no PMU. */
    _Atomic uint32_t used_sources; /* each enum engine_source of an event that was used */
    _Atomic uint32_t lock, slab;   /* which has the events, once there are any */
};

/* What the translator must do for the events on a task. */
struct pmu_needs {
    uint64_t counts;
    bool samples, records;
};

struct task_pmu {
    struct pmu_needs needs, met;
    bool is_ready;        /* its translator has started */
    bool has_added_needs; /* to any task's, by starting an event that was to wait for an exec */
    bool is_native;       /* it has gone on to a program that is not translated */
    uint32_t first_counter;
    int32_t cpu;
    uint64_t cpu_ns, read_ns; /* its CPU time, and when that was read */
};

struct thread_slab {
    uint64_t tls[256];                           /* the translator's own */
    uint64_t amounts[2][AMOUNT_COUNT];           /* while the triggers have counting on, and off */
    uint64_t totals[ENGINE_COUNTS][TOTAL_LANES]; /* of those that a program's events need */
    uint64_t instruction_limit;  /* for the first lane: where to look for overflows */
    uint64_t continuations[256]; /* see translator/x86_64/returns.c */
    uint64_t runs[MAX_RUN_COUNTERS];
    uint8_t has_run[MAX_GROUPS]; /* since the thread last asked for its counts */
    struct request request;
};

#define PROFILE_MAPPING UINT32_MAX

/* A profile is a row of these, each padded to 8 bytes. Blocks come in the order of their numbers,
 * and lie in the last mapping before them. */
struct block_entry {
    uint64_t address;
    uint32_t block; /* its number, or PROFILE_MAPPING */
    uint16_t size;  /* of what follows: a struct profile_mapping, or a byte for each instruction */
    uint8_t branch_counts; /* a bit for each of the engine's counts that its last one adds to */
    bool is_trace_head : 1;
    bool continues_trace : 1; /* so its runs are those of the block before it too */
    /* It is no further block, but says what work each count of that counter stands for. Each
     * instruction's byte is then followed by a uint16_t for each recorded amount of work. */
    bool is_work : 1;
};

/* In the byte of an instruction. */
enum {
    PROFILE_LENGTH_MASK = 15,
    PROFILE_LOADS = 16,
    PROFILE_STORES = 32
};

struct profile_mapping {
    uint64_t size, offset;
    uint64_t mapped_ns; /* on CLOCK_REALTIME, which tells whether the file has changed since */
    char path[];
};

struct profile_slab {
    uint64_t size;
    uint8_t entries[SLAB_SIZE - 8];
};

enum task_state {
    TASK_UNUSED,
    TASK_OPEN,    /* its counts are in its slabs */
    TASK_CLOSING, /* they still are, and one process is adding them up */
    TASK_CLOSED,  /* its counts are in `totals`, and its slabs may be another's */
};

/* One thread, in one image. */
struct arena_task {
    _Atomic uint32_t state;
    int32_t pid, tid;
    uint16_t thread_slab, image_slab;
    _Atomic uint16_t next_image_slab; /* that its thread is to move to after a flush, or 0 */
    uint32_t image;
    uint32_t first_of_process; /* the number of its process's first task */
    uint32_t pid_namespace;
    int32_t tid_in_parent;  /* known before it has run */
    uint64_t excluded_cpus; /* the pinned ones that its affinity mask lacks */
    char command[16];
    /* What stays of a profile once it is closed: the entries of the blocks that it ran and of their
     * mappings, which take this size, and then those blocks' runs. */
    uint32_t extract_size;
    uint64_t extract_offset; /* in the arena */
    uint64_t tree_offset;    /* in the arena, of its struct call_tree; or 0 */
    uint64_t charges_offset; /* in the arena, of its newest struct charge_chunk; or 0 */
    _Atomic bool is_tree_locked;
    bool is_in_exec; /* for good, if that succeeds */
    /* After a flush of the code cache, a thread's tree goes on in its next task. */
    bool has_passed_tree_on;
    uint32_t tree_giver; /* the number of that earlier task, or 0 */
    uint64_t clock;      /* the pinned one, at its last system call */
    struct task_pmu pmu;
    /* These two are kept in a process's first task, if benchmarks are wanted. */
    uint32_t parent_process;          /* the number of its first task, or 0 */
    _Atomic uint64_t offered_account; /* for the work of child processes, or 0 */
    uint64_t totals[TASK_COUNTS];
};

struct cpuid_entry {
    uint64_t checksum;
    uint32_t answer[4];
};

struct arena {
    /* ARENA_VERSION, which the build derives from the headers. A translator of any version must
     * find these first three fields. */
    uint32_t version;
    /* Programs that ran uncounted or were stopped: a bit for each text, and one for all others. */
    _Atomic uint32_t failures;
    char failure[MAX_FAILURES][MAX_FAILURE_SIZE];
    uint32_t slab_count;
    _Atomic bool has_started; /* the first translator has come to the program's code */
    _Atomic uint32_t unstarted_translators; /* later ones, from their exec until they attach */
    _Atomic bool has_tracer; /* a process of the command has begun to trace another */
    uint64_t sample_period;
    uint32_t access_period; /* of the samples of simulated loads and stores, or 0 */
    uint32_t cpu_level;
    struct pins pins;
    bool notes_variation;
    _Atomic uint32_t variation_sources; /* if so */
    int64_t regions;                    /* the answer to ENGINE_CALL_REGIONS, or 0 */
    uint64_t recorded_events; /* a bit for each of the engine's counts that a profile has */
    bool pins_random, keeps_profile, keeps_call_graph, may_pause;
    bool has_no_meter;          /* nobody reads the blocks' counters */
    bool shows_virtual_cpu;     /* to every program; see translator/linux/virtual_cpu.h */
    bool is_layout_random;      /* as the first translator found it */
    _Atomic uint32_t last_task; /* they are numbered from 1 */
    _Atomic uint32_t last_image;
    _Atomic uint64_t latest_clock; /* of all tasks */
    _Atomic uint64_t first_date;   /* in seconds: that of the pinned clock's first moment */
    _Atomic uint64_t extracts_end;
    _Atomic bool is_profile_being_read; /* so a task that closes must leave its slabs whole */
    _Atomic bool is_slab_taken[MAX_SLABS];
    uint64_t wanted_amounts; /* a bit for each */
    struct model model;      /* if any of those is simulated */
    struct arena_pmu pmu;
    bool has_fast_clock, has_read_clock; /* the pinned one; see struct exact_options */
    struct arena_triggers triggers;
    struct arena_clients clients;
    struct arena_benchmarks benchmarks;
    struct arena_snapshots snapshots;
    struct arena_requests requests;
    struct cpuid_entry cpuid_cache[CPUID_CACHE_CPUS][CPUID_CACHE_ENTRIES];
    struct arena_task tasks[MAX_TASKS];
};

enum {
    FIRST_FREE_SLAB = (sizeof(struct arena) + SLAB_SIZE - 1) / SLAB_SIZE
};

_Static_assert(sizeof(struct image_slab) <= SLAB_SIZE && sizeof(struct thread_slab) <= SLAB_SIZE,
               "each fits a slab");

#define WORK_COUNTS AMOUNT_BITS(FIRST_WORK, LAST_WORK)
#define SIMULATED_COUNTS (-AMOUNT_BIT(FIRST_SIMULATED))

/* Whether the simulator must say where its counts were. */
static inline bool arena_wants_charges(const struct arena *arena)
{
    return arena->recorded_events >= AMOUNT_BIT(FIRST_SIMULATED) || arena->access_period;
}

static inline void *arena_slab(const struct arena *arena, uint32_t number)
{
    return (char *)arena + (size_t)number * SLAB_SIZE;
}

/* 0 if all are taken. */
static inline uint32_t arena_try_slab(struct arena *arena, uint32_t slab_count)
{
    for (uint32_t number = FIRST_FREE_SLAB; number < slab_count; number++)
        if (!arena->is_slab_taken[number] && !atomic_exchange(&arena->is_slab_taken[number], true))
            return number;
    return 0;
}

/* The offset of that many bytes, which are never freed. 0 if there is no room. */
static inline uint64_t arena_take_room(struct arena *arena, uint32_t slab_count, size_t size)
{
    size = (size | 63) + 1;
    uint64_t start = arena->extracts_end;
    while (start && start / SLAB_SIZE < slab_count && start % SLAB_SIZE + size < SLAB_SIZE)
        if (atomic_compare_exchange_weak(&arena->extracts_end, &start, start + size))
            return start;
    start = size < SLAB_SIZE ? (uint64_t)arena_try_slab(arena, slab_count) * SLAB_SIZE : 0;
    if (start)
        arena->extracts_end = start + size;
    return start;
}

static inline size_t profile_entry_size(size_t following)
{
    return sizeof(struct block_entry) + ((following + 7) & ~(size_t)7);
}

/* Adds what the thread has run. */
static inline void add_block_counts(uint64_t totals[TASK_COUNTS], const struct image_slab *image,
                                    const struct thread_slab *thread, size_t block_count)
{
    for (int count = 0; count < AMOUNT_COUNT; count++)
        totals[ENGINE_COUNTS + count] +=
            __atomic_load_n(&thread->amounts[0][count], __ATOMIC_RELAXED);
    for (size_t block = 0; block < block_count; block++) {
        uint64_t runs = __atomic_load_n(&thread->runs[block], __ATOMIC_RELAXED);
        if (!runs || image->weights[block].is_uncounted)
            continue;
        for (int count = 0; count < ENGINE_COUNTS; count++)
            totals[count] += runs * image->weights[block].of[count];
    }
}

/* LD_PRELOAD and its kin are meant for the program, so they pass the translator's own dynamic
 * linker under another first letter. */
#define LINKER_PREFIX "LD_"
#define MASKED_LINKER_PREFIX "\001D_"
