/* A snapshot is the code cache as a process left it, from which a later run of the same program
 * starts. It fits only a translator with the same settings at the same addresses.
 *
 * Its blocks come from *sources*, which are mappings of files. A source is unconfirmed until the
 * program maps the same bytes at the same address. If it maps anything else there, the source's
 * blocks are dropped. All of this needs the lock, or a process that has one thread. */
#pragma once

#include "translator/core/cache.h"
#include "translator/core/mappings.h"

enum {
    GROWTH_SHARE = 16
};

/* A digest of what a snapshot must have been made with, or 0 if this process can have none. It is
 * for the current cache, before that has a block. */
uint64_t snapshot_settings(void);
/* False, with the cache left empty, if the file is not a whole snapshot with that key. */
bool snapshot_restore(int fd, uint64_t key);

/* Drops the blocks that a snapshot can't hold, and returns its size. That is 0 if the cache is
 * unfit, or has not grown by a share of GROWTH_SHARE since it was restored. */
size_t snapshot_prepare(void);
/* False if that fails, or if most of the cache is dropped code. */
bool snapshot_write(int fd, uint64_t key);

/* For each mapping that becomes executable. */
void snapshot_confirm(const struct mapping *mapping);
/* Comes before a thread goes to the address, which may be in no mapping. */
void snapshot_doubt(uint64_t address);
