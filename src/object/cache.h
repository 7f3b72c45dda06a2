/* The user's cache of symbol tables: tallyho/names in $XDG_CACHE_HOME or ~/.cache. If the folder
 * can't be used, reports are slower but the same. */
#pragma once

#include <stdbool.h>

struct cache_entry {
    char name[96];
};

/* A descriptor for that folder of the cache, which only this user can write to; or -1. */
int cache_open_folder(const char *name);

bool cache_is_usable(void);

/* A descriptor for the entry, or a negative value. */
int cache_open(const char *name);

/* Adds an entry, if `write` fills the file and returns true. No reader sees part of one. */
void cache_add(const char *name, bool (*write)(int fd, void *context), void *context);
