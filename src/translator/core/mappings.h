/* What is known of the program's memory: each mapping that is or was executable, is shared, or is
 * of a file. Every change invalidates the translations that it touches. All of this needs the lock.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct mapping {
    uint64_t start, end, offset;
    const char *path;   /* only if an instrument needs it */
    uint64_t mapped_ns; /* with a path, on CLOCK_REALTIME */
    int protection;
    bool is_shared, is_vdso;
    bool has_one_view; /* it is shared, but anonymous, and nothing has duplicated it yet */
    bool is_pristine;  /* it is of a file, and has never been writable */
    bool was_executable;
    uint64_t age; /* see mappings_age */
};

/* The program uses userfaultfd, so a page may wait for one of its own threads. While it holds the
 * lock, the translator then reads only the page that a thread has reached. */
extern bool mappings_may_block;

/* The mapping that holds the address, or NULL. It lasts until the next change. */
const struct mapping *mapping_at(uint64_t address);
/* The same, but only if it is executable. */
const struct mapping *mapping_of_code(uint64_t address);
/* How far an instruction that starts in the mapping may reach. */
uint64_t mapping_code_limit(const struct mapping *mapping);
/* Whether a write elsewhere can change it. */
bool mapping_has_other_views(const struct mapping *mapping);
/* Whether its bytes can change with no system call. */
bool mapping_is_volatile(const struct mapping *mapping);

void mappings_add(struct mapping mapping);
/* A number that grows with each mapping. It needs no lock. */
uint64_t mappings_age(void);
/* Forgets the range, but not what another thread has mapped there since that age. */
void mappings_remove(uint64_t start, uint64_t end, uint64_t age);
/* For bytes that have changed in place. */
void mappings_invalidate(uint64_t start, uint64_t end);
/* For bytes that may change with no further notice. */
void mappings_mark_shared(uint64_t start, uint64_t end);
/* Comes before any anonymous shared memory may get a second view. */
void mappings_expect_views(void);
/* Visits each executable mapping. `visit` must not change any. */
void mappings_each_code(void (*visit)(const struct mapping *mapping));
/* Acts on the part of the range that each writable and executable mapping holds. */
void mappings_each_writable_code(uint64_t start, uint64_t end,
                                 void (*act)(uint64_t start, uint64_t end));

/* These come before and after a change of protection, under one holding of the lock. The second
 * gets only the part that the kernel has changed. */
void mappings_before_protect(uint64_t start, uint64_t end, int protection);
void mappings_after_protect(uint64_t start, uint64_t end, int protection);
