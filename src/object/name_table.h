/* A table of named address ranges, which is stored in the user's cache and searched without being
 * parsed. */
#pragma once

#include "object/spans.h"

/* A zeroed one is closed. */
struct name_table {
    void *bytes;
    size_t size, count;
};

struct named_span {
    struct span span;
    const char *name;
};

/* Each of the items begins with a named_span. They are in order of address. */
void name_table_save(const char *entry, const void *items, size_t count, size_t item_size);
#define NAME_TABLE_SAVE(entry, array)                                                              \
    name_table_save(entry, (array)->items, (array)->count, sizeof *(array)->items)

/* False if the cache has no such entry, or a damaged one. */
bool name_table_open(struct name_table *table, const char *entry);
void name_table_close(struct name_table *table);

/* The span that holds the address, or the first with the name. Its name is NULL if there
 * is none. */
struct named_span name_table_at(const struct name_table *table, uint64_t address);
struct named_span name_table_named(const struct name_table *table, const char *name);
