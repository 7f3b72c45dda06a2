/* The memory that is the translator's and not the program's. None of this needs the lock. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct address_range {
    uint64_t start, end;
};

/* The program has called mlockall with MCL_FUTURE. */
extern bool new_memory_is_locked;

/* Zeroed memory that costs nothing until it is touched. Stops the program if there is none. It lies
 * apart from the program's mappings, since their addresses can change what the program does. */
void *reserve(size_t size);
void *reserve_beside_program(size_t size);
void release(void *start, size_t size);
/* Makes reserved pages present at once, which is cheaper than a fault for each. */
void prefault(void *start, size_t size);

/* For pages that did not come from `reserve`. */
void own_memory_add(uint64_t start, uint64_t end);
bool own_memory_overlaps(uint64_t start, uint64_t end);
uint64_t own_memory_size(void);
/* Takes from `rest` its first piece that holds none of this memory. False if there is none. */
bool next_program_piece(struct address_range *rest, struct address_range *piece);
