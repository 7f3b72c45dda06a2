/* What an instruction computes and moves. The architecture's folder implements this. */
#pragma once

#include "translator/core/thread.h"
#include "translator/core/translation.h"

/* Each of these three is in the order of its amounts. */
enum precision {
    PRECISION_SINGLE,
    PRECISION_DOUBLE,
    PRECISION_OTHER
};

enum work_kind {
    WORK_INTEGER,
    WORK_MOVE,
    WORK_FLOATING_POINT,
    WORK_SIMD,
    WORK_OTHER,
    WORK_BRANCH /* which the engine counts anyway */
};

enum vector_width {
    WIDTH_64,
    WIDTH_128,
    WIDTH_256,
    WIDTH_512,
    WIDTH_SCALAR
};

/* What decides how many units of its work an instruction does, if its bytes don't. */
enum unit_source {
    UNITS_FIXED,
    UNITS_ROUNDS,        /* of a string instruction */
    UNITS_MASK_REGISTER, /* the lanes that it chooses */
    UNITS_SIGNS_8,       /* the lanes of a vector, of that many bits, that are negative */
    UNITS_SIGNS_32,
    UNITS_SIGNS_64,
    /* A conditional branch does its one unit if it is not taken. */
    UNITS_CONDITION,
    UNITS_LOOP,
};

/* The figures are for all `units` together. */
struct work {
    uint16_t bytes_loaded, bytes_stored;
    uint8_t flops;
    uint8_t precision : 2, kind : 3, width : 3;
    uint8_t units : 7;
    bool bytes_vary : 1; /* with the units, as the flops always do */
    uint8_t unit_source : 3;
    uint8_t mask_register : 4; /* or the low bits of a branch's opcode */
    bool has_short_count : 1;  /* of rounds: it has 32 bits */
};

/* Needs the lock. */
struct work work_of(const struct instruction *instruction);

/* Each unit adds `factor` to the word at that offset of the thread's slab. */
struct unit_cost {
    uint32_t offset, factor;
};

/* For an instruction whose units are not fixed. The first comes before it, and notes something in
 * the word at `note_offset` in the TLS. The second comes after it, or before a branch, and adds the
 * costs. */
void emit_note_units(struct translation *translation, const struct work *work,
                     uint32_t note_offset);
void emit_add_units(struct translation *translation, const struct work *work, uint32_t note_offset,
                    const struct unit_cost *costs, size_t cost_count);
/* How many rounds a string instruction had made when it was interrupted. */
uint64_t work_rounds_done(const struct thread *thread, const struct work *work, uint64_t note);
