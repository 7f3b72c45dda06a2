#include "translator/core/snapshot.h"

#include "base/array.h"
#include "translator/core/arch.h"
#include "translator/core/instrument.h"
#include "translator/core/invalidate.h"
#include "translator/core/switch.h"
#include "translator/linux/code_files.h"
#include "translator/runtime/arena.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    MAX_SOURCES = 256
};

struct source {
    uint64_t start, end;
    uint64_t digest;                  /* of its pages that translating has read */
    uint32_t first_chain, chains_end; /* of its entries, in the cache's list */
    bool is_vdso;
};

struct sources {
    size_t count;
    struct source items[MAX_SOURCES];
};

/* The file has this, and then the cache's pieces. */
struct header {
    uint64_t checksum; /* of the rest of the header, with the key as its seed */
    uint64_t pieces_checksum;
    uint64_t sizes[CACHE_PIECES];
    uint32_t block_count;
    struct sources sources;
};

static struct sources unconfirmed;
static struct header header;
static uint64_t generation; /* of the cache that the settings were taken for */
static uint32_t restored_blocks, restored_drops, restored_buckets;

uint64_t snapshot_settings(void)
{
    const struct cache *cache = current_cache;
    if (!instruments.are_plain || arena->is_layout_random)
        return 0;
    generation = cache->generation;
    restored_blocks = unconfirmed.count = 0;
    const uint64_t settings[] = {
        (uint64_t)leave_cache,
        (uint64_t)cache,
        (uint64_t)cache->pages,
        (uint64_t)cache->start,
        (uint64_t)cache->near_slab,
        (uint64_t)cache->lookup.buckets,
        cache->real_returns.are_on,
        tls_allocate(0),
        arena->cpu_level,
        arena->pins.mask,
        emulates_counter_reads,
        arena->has_no_meter,
        instruments.totalled_counts,
        arena->clients.tool,
    };
    return XXH64(settings, sizeof settings, 0) | 1;
}

static uint64_t header_checksum(uint64_t key)
{
    return XXH64(&header.pieces_checksum, sizeof header - sizeof header.checksum, key);
}

static uint64_t checksum_of(const struct iovec pieces[CACHE_PIECES])
{
    uint64_t checksum = 0;
    for (int i = 0; i < CACHE_PIECES; i++)
        checksum = XXH64(pieces[i].iov_base, pieces[i].iov_len, checksum);
    return checksum;
}

/* The file is read and not mapped. A mapping would show in /proc/PID/maps, and would raise SIGBUS
 * if another machine removed the file from a shared home folder. */
bool snapshot_restore(int fd, uint64_t key)
{
    if (SYSTEM(read, fd, &header, sizeof header) != sizeof header ||
        header.checksum != header_checksum(key))
        return false;
    struct cache *cache = current_cache, empty = *cache;
    struct iovec pieces[CACHE_PIECES];
    cache_list_pieces(cache, pieces);
    for (int i = 0; i < CACHE_PIECES; i++) {
        char *start = pieces[i].iov_base;
        size_t before = (uint64_t)start % PAGE_BYTES;
        pieces[i].iov_len = header.sizes[i];
        if (header.sizes[i] > PAGE_BYTES)
            prefault(start - before, before + header.sizes[i]);
    }
    cache->image->block_count = header.block_count; /* see slab_free */
    SYSTEM(readv, fd, pieces, CACHE_PIECES);
    if (checksum_of(pieces) != header.pieces_checksum) {
        *cache = empty;
        for (int i = 1; i < CACHE_PIECES; i++)
            memset(pieces[i].iov_base, 0, pieces[i].iov_len);
        cache->image->block_count = 0;
        cache_begin(cache, cache->image);
        return false;
    }
    cache->image = empty.image;
    cache->parts = empty.parts;
    cache->generation = empty.generation;
    cache->saved_bytes = empty.saved_bytes;
    cache->saved_size = 0;
    restored_blocks = header.block_count;
    restored_drops = cache->dropped_count;
    restored_buckets = cache->lookup.bucket_count;
    lookup_clear(cache);
    unconfirmed = header.sources;
    mappings_each_code(snapshot_confirm);
    return true;
}

static bool holds(const struct source *source, uint64_t address)
{
    return source->start <= address && address < source->end;
}

static const struct source *source_at(const struct sources *sources, uint64_t address)
{
    for (size_t i = 0; i < sources->count; i++)
        if (holds(&sources->items[i], address))
            return &sources->items[i];
    return NULL;
}

/* A file's times would be quicker to compare, but don't always change with its bytes. */
static uint64_t digest_of(const struct source *source)
{
    const struct cache *cache = current_cache;
    uint8_t bytes[PAGE_BYTES];
    uint64_t digest = 0;
    for (const struct code_page *page = cache->pages; page < cache->pages + cache->page_count;
         page++)
        if (holds(source, page->address))
            digest = copy_checked(bytes, (void *)page->address, sizeof bytes)
                         ? digest + 1
                         : XXH64(bytes, sizeof bytes, digest);
    return digest;
}

static bool may_be_source(const struct mapping *mapping)
{
    return mapping && (mapping->is_pristine || mapping->is_vdso) && !mapping_is_volatile(mapping);
}

/* Each would otherwise come back only when an indirect branch had missed it. */
static void publish_entries(struct cache *cache, const struct source *source)
{
    if (cache->generation == generation && cache->dropped_count == restored_drops &&
        cache->lookup.bucket_count == restored_buckets)
        lookup_add_chains(cache, source->first_chain, source->chains_end);
}

static struct source settle(size_t index)
{
    struct source source = unconfirmed.items[index];
    unconfirmed.items[index] = unconfirmed.items[--unconfirmed.count];
    return source;
}

void snapshot_confirm(const struct mapping *mapping)
{
    for (size_t i = unconfirmed.count; i--;) {
        if (unconfirmed.items[i].end <= mapping->start ||
            mapping->end <= unconfirmed.items[i].start)
            continue;
        struct source source = settle(i);
        if (!may_be_source(mapping) || source.start < mapping->start || mapping->end < source.end ||
            digest_of(&source) != source.digest)
            invalidate_range(source.start, source.end);
        else
            publish_entries(current_cache, &source);
    }
}

void snapshot_doubt(uint64_t address)
{
    const struct source *found = source_at(&unconfirmed, address);
    if (!found)
        return;
    struct source source = settle(found - unconfirmed.items);
    invalidate_range(source.start, source.end);
}

static size_t file_size(void)
{
    struct iovec pieces[CACHE_PIECES];
    cache_list_pieces(current_cache, pieces);
    size_t size = sizeof header;
    for (int i = 0; i < CACHE_PIECES; i++)
        size += pieces[i].iov_len;
    return size;
}

/* Its digest is taken only now, and must be of the bytes that were translated. */
static bool add_source(struct sources *sources, const struct mapping *mapping)
{
    if (!may_be_source(mapping) || sources->count == MAX_SOURCES ||
        (!mapping->is_vdso && !code_files_is_untouched(mapping->start, mapping->end)))
        return false;
    sources->items[sources->count++] =
        (struct source){mapping->start, mapping->end, .is_vdso = mapping->is_vdso};
    return true;
}

/* Drops the blocks that have no source, and leaves none suspended. */
static void find_sources(void)
{
    struct cache *cache = current_cache;
    struct sources *sources = &header.sources;
    *sources = unconfirmed;
    for (const struct code_page *page = cache->pages; page < cache->pages + cache->page_count;
         page++) {
        if (source_at(sources, page->address) ||
            add_source(sources, mapping_of_code(page->address)))
            resume_page(page->address);
        else
            invalidate_range(page->address, page->address + PAGE_BYTES);
    }
}

size_t snapshot_prepare(void)
{
    const struct cache *cache = current_cache;
    uint32_t count = cache->image->block_count, least = restored_blocks / GROWTH_SHARE, added = 0;
    if (cache->generation != generation || cache->wants_flush || !instruments.are_plain ||
        mappings_may_block || count - restored_blocks <= least)
        return 0;
    find_sources();
    for (uint32_t number = restored_blocks; number < count; number++)
        added += cache->blocks[number].is_live;
    return added > least ? file_size() : 0;
}

/* Links each source's entries into chains of their own, so that a later run need not. The vDSO has
 * none; see enter_indirectly. */
static void list_chains(struct cache *cache, struct sources *sources)
{
    lookup_clear(cache);
    cache->chain_count = 0;
    restored_buckets = 0; /* the former list is gone */
    const struct block *end = cache->blocks + cache->image->block_count;
    for (struct source *source = sources->items; source < sources->items + sources->count;
         source++) {
        for (struct block *block = cache->blocks; !source->is_vdso && block < end; block++)
            if (block->entry && holds(source, block->address) &&
                cache_find(cache, block->version, block->address) == block)
                lookup_publish(cache, block);
        source->first_chain = cache->chain_count;
        lookup_take_chains(cache);
        source->chains_end = cache->chain_count;
    }
}

bool snapshot_write(int fd, uint64_t key)
{
    struct cache *cache = current_cache;
    if (cache->dropped_count > cache->image->block_count / 2)
        return false;
    /* The saved bytes are not kept, so a block must save them anew when it is next suspended. */
    for (uint32_t number = 0; cache->saved_size && number < cache->image->block_count; number++)
        cache->blocks[number].saved_bytes = 0;
    for (size_t i = unconfirmed.count; i < header.sources.count; i++)
        header.sources.items[i].digest = digest_of(&header.sources.items[i]);
    list_chains(cache, &header.sources);
    struct iovec pieces[1 + CACHE_PIECES] = {{&header, sizeof header}};
    cache_list_pieces(current_cache, pieces + 1);
    for (int i = 0; i < CACHE_PIECES; i++)
        header.sizes[i] = pieces[1 + i].iov_len;
    header.block_count = current_cache->image->block_count;
    header.pieces_checksum = checksum_of(pieces + 1);
    header.checksum = header_checksum(key);
    return SYSTEM(writev, fd, pieces, LENGTH_OF(pieces)) == (long)file_size();
}
