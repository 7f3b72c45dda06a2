/* An indirect branch jumps through a table, on the low bits of its target, to a chain of entries.
 * Each entry tests for its own block's address. */
#include "translator/core/arch.h"
#include "translator/core/instrument.h"
#include "translator/x86_64/emit.h"

enum {
    JUMP_BYTES = 5,
    WIDE_BUCKETS = 1 << 16,
    NARROW_BUCKETS = 1 << 8,
    MAX_NARROW_BLOCKS = 1 << 14, /* which keeps chains short where no code is hot */
    TABLE_BYTES = WIDE_BUCKETS * sizeof(uint8_t *),
    MOVE_LOW_BYTE = (int)0xcb88413e, /* mov r11b, cl, with a prefix that does nothing */
    MOVE_LOW_WORD = (int)0xcb894166, /* mov r11w, cx */
};

static void clear_buckets(struct lookup_table *table)
{
    for (size_t version = 0; version < (instruments.have_versions ? VERSION_COUNT : 1); version++)
        for (size_t i = 0; i < table->bucket_count; i++)
            __atomic_store_n(&table->buckets[version * WIDE_BUCKETS + i], table->miss,
                             __ATOMIC_RELEASE);
}

void lookup_start(struct cache *cache)
{
    struct lookup_table *table = &cache->lookup;
    table->miss = rewrite_stub(cache, 0);
    if (!table->buckets)
        table->buckets =
            (uint8_t **)round_up((uint64_t)reserve((VERSION_COUNT + 1) * TABLE_BYTES), TABLE_BYTES);
    table->bucket_count = NARROW_BUCKETS;
    table->narrow_count = 0;
    clear_buckets(table);
    if (instruments.forbid_traces)
        lookup_widen(cache);
}

void lookup_clear(struct cache *cache)
{
    struct lookup_table *table = &cache->lookup;
    if (table->bucket_count == WIDE_BUCKETS)
        prefault(table->buckets, TABLE_BYTES);
    clear_buckets(table);
}

/* A thread that has already taken a narrow index only misses. */
void lookup_widen(struct cache *cache)
{
    struct lookup_table *table = &cache->lookup;
    if (EXCHANGE(table->bucket_count, WIDE_BUCKETS) == WIDE_BUCKETS)
        return;
    prefault(table->buckets, TABLE_BYTES);
    clear_buckets(table);
    for (size_t i = 0; i < table->narrow_count; i++)
        patch_32(table->narrow_jumps[i], MOVE_LOW_WORD);
}

static uint8_t **bucket_of(const struct cache *cache, enum version version, uint64_t address)
{
    const struct lookup_table *table = &cache->lookup;
    return &table->buckets[version * WIDE_BUCKETS + (address & (table->bucket_count - 1))];
}

/* The table is aligned to its size, so its address and the index fit one register. */
void lookup_emit_jump(struct cache *cache, uint8_t **cursor, enum version version)
{
    struct lookup_table *table = &cache->lookup;
    if (table->narrow_count == MAX_NARROW_JUMPS)
        lookup_widen(cache);
    bool is_narrow = table->bucket_count == NARROW_BUCKETS;
    emit_constant(cursor, R11, (uint64_t)bucket_of(cache, version, 0) / sizeof *table->buckets);
    if (is_narrow) {
        emit_padding(cursor, 0, 4);
        table->narrow_jumps[table->narrow_count++] = *cursor;
    }
    emit_32(cursor, is_narrow ? MOVE_LOW_BYTE : MOVE_LOW_WORD);
    EMIT(cursor, 0x42, 0xff, 0x24, 0xdd, 0, 0, 0, 0); /* jmp [r11 * 8] */
}

/* Leaves the flags alone. */
static void emit_add_to_rcx(uint8_t **cursor, uint64_t value)
{
    if (fits_32(value)) {
        EMIT(cursor, REX_WIDE, 0x8d, 0x89); /* lea rcx, [rcx + value] */
        emit_32(cursor, value);
    } else {
        emit_constant(cursor, R11, value);
        EMIT(cursor, 0x4a, 0x8d, 0x0c, 0x19); /* lea rcx, [rcx + r11] */
    }
}

static uint8_t *after_add_to_rcx(uint8_t *code)
{
    return code + (code[0] == REX_WIDE ? 7 : 14);
}

static uint8_t *jump_target(uint8_t *jump_end)
{
    int32_t distance;
    memcpy(&distance, jump_end - sizeof distance, sizeof distance);
    return jump_end + distance;
}

/* A test is:         rcx -= address; jrcxz hit; jmp miss; hit: restore
 * and, in the cold:  miss: rcx += address */
void lookup_emit_test(struct cache *cache, uint64_t address)
{
    emit_add_to_rcx(&cache->cursor, -address);
    EMIT(&cache->cursor, 0xe3, JUMP_BYTES);
    emit_jump(&cache->cursor, cache->cold_cursor);
    emit_restore(&cache->cursor, RCX, TLS_RCX);
    emit_restore(&cache->cursor, R11, TLS_R11);
    emit_add_to_rcx(&cache->cold_cursor, address);
}

/* An entry is a test whose miss jumps to the next entry. */
uint32_t lookup_emit_entry(struct cache *cache, uint64_t address)
{
    emit_padding(&cache->cold_cursor, fits_32(address) ? 8 : 15, 4);
    uint32_t entry = cache->cursor - cache->start;
    lookup_emit_test(cache, address);
    emit_jump(&cache->cold_cursor, cache->lookup.miss);
    return entry;
}

/* The end of its jump to the next entry. */
static uint8_t *chain_link(uint8_t *entry)
{
    uint8_t *miss = jump_target(after_add_to_rcx(entry) + 2 + JUMP_BYTES);
    return after_add_to_rcx(miss) + JUMP_BYTES;
}

/* Puts the chain that starts at `first` last in the bucket, since the targets that are needed most
 * often tend to be missed first. If `is_single`, that is only the one entry. */
static void append(const struct lookup_table *table, uint8_t **bucket, uint8_t *first,
                   bool is_single)
{
    uint8_t *last_link = NULL;
    for (uint8_t *other = *bucket; other != table->miss; other = jump_target(last_link)) {
        if (other == first)
            return;
        last_link = chain_link(other);
    }
    if (is_single && jump_target(chain_link(first)) != table->miss)
        patch_jump(chain_link(first), table->miss);
    if (last_link)
        patch_jump(last_link, first);
    else
        __atomic_store_n(bucket, first, __ATOMIC_RELEASE);
}

void lookup_publish(struct cache *cache, struct block *block)
{
    if (!block->entry) {
        block->entry = lookup_emit_entry(cache, block->address);
        emit_jump(&cache->cursor, cache->start + block->code);
    }
    if (cache->image->block_count > MAX_NARROW_BLOCKS)
        lookup_widen(cache);
    append(&cache->lookup, bucket_of(cache, block->version, block->address),
           cache->start + block->entry, true);
}

void lookup_take_chains(struct cache *cache)
{
    struct lookup_table *table = &cache->lookup;
    for (uint32_t i = 0; i < table->bucket_count && cache->chain_count < MAX_CHAINS; i++)
        if (table->buckets[i] != table->miss)
            cache->chains[cache->chain_count++] =
                (struct lookup_chain){i, table->buckets[i] - cache->start};
    clear_buckets(table);
}

void lookup_add_chains(struct cache *cache, size_t first, size_t end)
{
    for (const struct lookup_chain *chain = cache->chains + first; chain < cache->chains + end;
         chain++)
        append(&cache->lookup, &cache->lookup.buckets[chain->bucket], cache->start + chain->first,
               false);
}

/* The others of its chain come back when they are next missed. */
void lookup_withdraw(struct cache *cache, const struct block *block)
{
    __atomic_store_n(bucket_of(cache, block->version, block->address), cache->lookup.miss,
                     __ATOMIC_RELEASE);
}
