/* The user's own folder for what is slow to work out and never changes: tallyho/names in
 * $XDG_CACHE_HOME or ~/.cache. Without one, things are only slower. */
#pragma once

#include <stdbool.h>

struct cache_entry {
    char name[96];
};

bool cache_is_usable(void);

/* A descriptor for the entry, or a negative value. */
int cache_open(const char *name);

/* Adds an entry, if `write` fills the file and returns true. No reader sees part of one. */
void cache_add(const char *name, bool (*write)(int fd, void *context), void *context);
