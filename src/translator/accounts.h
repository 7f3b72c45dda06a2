/* The translator's side of the arena. */
#pragma once

#include "exact/protocol.h"
#include "translator/regions.h"

extern struct arena *arena;
extern int arena_segment;
/* This address space's. */
extern struct image_slab *image;
/* The triggers leave its program out. */
extern bool image_is_ignored;

/* False if the segment is gone, or is not an arena of this version. */
bool arena_attach(int segment);
uint32_t arena_take_slab(void);

/* Voids the counts, for a reason that follows the name of the calling thread. */
void report_failure(const char *reason);
void withdraw_failure(void);
/* Reports the failure, and ends the process. */
_Noreturn void stop_program(const char *reason);
/* Stops the program if `memory` is NULL. */
void *checked_memory(void *memory);

/* A new image, with the blocks of `original` unless that is NULL. */
struct image_slab *image_create(const struct image_slab *original);
/* Numbers a new block. Needs the lock. */
uint32_t image_add_block(struct weights weights, const struct region *region, uint64_t address,
                         const uint8_t *lengths);

struct account *account_open(struct image_slab *owner);
/* Notes the calling thread's numbers and name. */
void account_identify(struct account *account);
void account_rename(struct account *account);
/* For a thread that runs no more. Its slabs become free. */
void account_close(struct account *account);
/* Closes the accounts of the process that `caller` belonged to until its exec. */
void accounts_close_after_exec(const struct account *caller);
