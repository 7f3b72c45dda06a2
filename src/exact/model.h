/* The processor that the translator simulates. The runner reads it from a model file. */
#pragma once

#include <stdint.h>

enum {
    TICKS_PER_CYCLE = 120, /* so that common widths divide it */
    MAX_MODEL_WAYS = 32,
    MIN_MODEL_LINE_SIZE = 16,
    MAX_MODEL_L1_SIZE = 512 << 10,
    MAX_MODEL_PREDICTOR_ENTRIES = 1 << 20,
    MAX_MODEL_WINDOW = 1024,
    MAX_MODEL_MISSES = 128,
    MAX_MODEL_STREAMS = 64,
};

/* What an instruction does, apart from loading and storing: its name in a model file, and the unit
 * that it occupies. */
#define OPERATION_CLASSES(CLASS)                                                                   \
    CLASS(NOP, "nop", NONE)                                                                        \
    CLASS(MOVE, "move", NONE)                                                                      \
    CLASS(ALU, "alu", ALU)                                                                         \
    CLASS(SHIFT, "shift", SHIFT)                                                                   \
    CLASS(MULTIPLY, "multiply", MULTIPLY)                                                          \
    CLASS(DIVIDE_32, "divide-32", DIVIDE)                                                          \
    CLASS(DIVIDE_64, "divide-64", DIVIDE)                                                          \
    CLASS(BIT_SCAN, "bit-scan", MULTIPLY)                                                          \
    CLASS(BRANCH, "branch", BRANCH)                                                                \
    CLASS(VECTOR_ALU, "vector-alu", VECTOR)                                                        \
    CLASS(VECTOR_MULTIPLY, "vector-multiply", FP_MULTIPLY)                                         \
    CLASS(SHUFFLE, "shuffle", SHUFFLE)                                                             \
    CLASS(PERMUTE, "permute", SHUFFLE)                                                             \
    CLASS(TRANSFER, "transfer", TRANSFER)                                                          \
    CLASS(CONVERT, "convert", FP_ADD)                                                              \
    CLASS(FP_ADD, "fp-add", FP_ADD)                                                                \
    CLASS(FP_MULTIPLY, "fp-multiply", FP_MULTIPLY)                                                 \
    CLASS(FP_FUSED, "fp-fused", FP_MULTIPLY)                                                       \
    CLASS(FP_DIVIDE_SINGLE, "fp-divide-single", FP_DIVIDE)                                         \
    CLASS(FP_DIVIDE_DOUBLE, "fp-divide-double", FP_DIVIDE)                                         \
    CLASS(FP_ROOT_SINGLE, "fp-root-single", FP_DIVIDE)                                             \
    CLASS(FP_ROOT_DOUBLE, "fp-root-double", FP_DIVIDE)                                             \
    CLASS(CRYPTO, "crypto", FP_MULTIPLY)                                                           \
    CLASS(GATHER, "gather", MICROCODE)                                                             \
    CLASS(X87, "x87", X87)                                                                         \
    CLASS(X87_FUNCTION, "x87-function", MICROCODE)                                                 \
    CLASS(STRING, "string", MICROCODE)                                                             \
    CLASS(ATOMIC, "atomic", MICROCODE)                                                             \
    CLASS(MICROCODED, "microcoded", MICROCODE)

enum execution_unit {
    UNIT_NONE,
    UNIT_ALU,
    UNIT_SHIFT,
    UNIT_MULTIPLY,
    UNIT_DIVIDE,
    UNIT_BRANCH,
    UNIT_VECTOR,
    UNIT_SHUFFLE,
    UNIT_TRANSFER,
    UNIT_FP_ADD,
    UNIT_FP_MULTIPLY,
    UNIT_FP_DIVIDE,
    UNIT_X87,
    UNIT_MICROCODE, /* which also holds up the instructions that follow */
    UNIT_COUNT
};

enum operation_class {
#define CLASS_ENUMERATOR(name, text, unit) CLASS_##name,
    OPERATION_CLASSES(CLASS_ENUMERATOR) CLASS_COUNT
};

/* From here on, times are in ticks and sizes in bytes. */
struct operation_cost {
    uint32_t latency, interval; /* the interval is the reciprocal of the throughput */
};

enum memory_level {
    LEVEL_L1,
    LEVEL_L2,
    LEVEL_LLC,
    LEVEL_MEMORY,
    LEVEL_COUNT
};

struct model_cache {
    uint32_t size; /* 0 for an L2 that is absent. Any whole number of sets will do. */
    uint32_t ways;
};

struct model {
    uint32_t line_size; /* a power of two, from 16 to 256 */
    struct model_cache l1i, caches[LEVEL_MEMORY];
    /* From a load to its use, and between two lines that come from that level. L1's interval is the
     * one between two loads. */
    struct operation_cost levels[LEVEL_COUNT];
    struct operation_cost store;  /* its latency is that of forwarding it to a load */
    uint32_t failed_forwarding;   /* after a store that has only part of what a load wants */
    uint32_t vector_load_latency; /* added to a load into a vector register */
    uint32_t outstanding_misses, misses_per_set; /* in all, and for one set of L1 */
    uint32_t prefetch_streams;                   /* 0 for no prefetcher */
    uint32_t prefetch_max_stride;                /* that one instruction's accesses may have */
    uint32_t tlb_entries, tlb_ways, page_walk;

    uint32_t width, window; /* instructions a cycle, and in flight */
    uint32_t taken_branch;  /* the least time between two */
    uint32_t misprediction;
    uint32_t predictor_entries, return_stack_entries;
    struct operation_cost costs[CLASS_COUNT];
    uint32_t string_bytes_per_cycle;

    /* The kernel's work. */
    uint32_t system_call, file_call, mapping_call, thread_call, process_call;
    uint32_t copied_kilobyte, first_touch;
};
