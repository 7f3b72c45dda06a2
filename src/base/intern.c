#include "base/intern.h"

#include "base/scope.h"

#include <string.h>

static uint64_t hash_of(const char *bytes, size_t size)
{
    uint64_t hash = size;
    for (size_t at = 0; at < size; at += sizeof hash) {
        uint64_t word = 0;
        if (size - at >= sizeof word)
            memcpy(&word, bytes + at, sizeof word);
        else
            memcpy(&word, bytes + at, size - at);
        __uint128_t product = (__uint128_t)(hash ^ word ^ 0x2545f4914f6cdd1d) * 0x9e3779b97f4a7c15;
        hash = (uint64_t)product ^ (uint64_t)(product >> 64);
    }
    return hash;
}

/* Different bytes with one hash take consecutive keys. Leaves `key` at the first unused one. */
static ssize_t search(const struct intern *table, const void *bytes, size_t size, uint64_t *key)
{
    *key = hash_of(bytes, size);
    for (const uint64_t *number; (number = map_find(&table->by_hash, *key)); ++*key) {
        const struct interned *known = &table->by_number.items[*number];
        if (known->size == size && (!size || !memcmp(known->bytes, bytes, size)))
            return (ssize_t)*number;
    }
    return -ENOENT;
}

const void *intern_copy(struct intern *table, const void *bytes, size_t size)
{
    size_t padded = roundup(size + 1, 8);
    if (padded > table->unused_size) {
        size_t block_size = MAX(padded, (size_t)512 << MIN(table->blocks.count, 11));
        AUTO_FREE char *block = malloc(block_size);
        if (!block || !ARRAY_PUSH(&table->blocks, block))
            return NULL;
        table->unused = TAKE(block);
        table->unused_size = block_size;
    }
    char *copy = table->unused;
    table->unused += padded;
    table->unused_size -= padded;
    if (size)
        memcpy(copy, bytes, size);
    copy[size] = '\0';
    return copy;
}

ssize_t intern_find(const struct intern *table, const void *bytes, size_t size)
{
    uint64_t key;
    return search(table, bytes, size, &key);
}

ssize_t intern_bytes(struct intern *table, const void *bytes, size_t size)
{
    uint64_t key;
    ssize_t number = search(table, bytes, size, &key);
    if (number >= 0)
        return number;
    size_t count = table->by_number.count;
    const void *copy = intern_copy(table, bytes, size);
    if (!copy || !ARRAY_RESERVE(&table->by_number, count + 1) ||
        !map_put(&table->by_hash, key, count))
        return -ENOMEM;
    table->by_number.items[table->by_number.count++] = (struct interned){copy, size};
    return (ssize_t)count;
}

const void *intern_keep(struct intern *table, const void *bytes, size_t size)
{
    ssize_t number = intern_bytes(table, bytes, size);
    return number < 0 ? NULL : table->by_number.items[number].bytes;
}

const char *intern_string(struct intern *table, const char *text)
{
    return intern_keep(table, text, strlen(text));
}

const char *intern_format(struct intern *table, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        return NULL;
    const char *copy = intern_string(table, text);
    free(text);
    return copy;
}

void intern_free(struct intern *table)
{
    ARRAY_EACH (block, &table->blocks)
        free(*block);
    array_free(&table->blocks);
    array_free(&table->by_number);
    map_free(&table->by_hash);
    *table = (struct intern){0};
}
