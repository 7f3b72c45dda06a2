#include "translator/instruments/simulation/caches.h"

#include "base/array.h"
#include "translator/runtime/system.h"

enum {
    LINES_PER_PAGE_BITS = 6,
    MAX_STREAM_STEP = 2 /* lines */
};

size_t caches_way_count(const struct model *model)
{
    return 1 + model->tlb_entries +
           (model->caches[LEVEL_L2].size + model->caches[LEVEL_LLC].size) / model->line_size;
}

static struct geometry geometry_of(struct model_cache shape, uint32_t line_size)
{
    return (struct geometry){shape.size / line_size / shape.ways, shape.ways};
}

static void open_first_level(struct first_level *cache, struct geometry geometry)
{
    cache->geometry = geometry;
    cache->table[0] = geometry.set_count * geometry.way_count + 1;
}

/* Returns the ways that are left. */
static union way *open_lower_level(struct lower_level *cache, struct geometry geometry,
                                   union way *ways)
{
    cache->geometry = (struct geometry){geometry.set_count, 1};
    cache->most_ways = geometry.way_count;
    cache->ways = ways;
    return ways + (size_t)geometry.set_count * geometry.way_count;
}

/* A model with no L2 is one of Cachegrind's, which goes by virtual addresses. */
void caches_open(struct caches *caches, const struct model *model, union way *ways)
{
    const struct model_cache *shapes = model->caches, tlb = {model->tlb_entries, model->tlb_ways};
    open_first_level(&caches->l1i, geometry_of(model->l1i, model->line_size));
    open_first_level(&caches->l1d, geometry_of(shapes[LEVEL_L1], model->line_size));
    ways = open_lower_level(&caches->tlb, geometry_of(tlb, 1), ways);
    ways = open_lower_level(&caches->l2, geometry_of(shapes[LEVEL_L2], model->line_size), ways);
    open_lower_level(&caches->llc, geometry_of(shapes[LEVEL_LLC], model->line_size), ways);
    caches->l2.is_physical = caches->llc.is_physical = shapes[LEVEL_L2].size;
}

/* A set's ways are numbered from 1, so this is the place before its first. */
static inline size_t set_of(struct geometry geometry, uint32_t number)
{
    uint32_t count = geometry.set_count;
    size_t set = __builtin_expect(count & (count - 1), 0) ? number % count : number & (count - 1);
    return set * geometry.way_count;
}

/* Returns the entry of the line that was used longest ago, or 0 if a way is empty. */
static inline uint32_t oldest_entry(const union way *set, uint32_t way_count, uint32_t now)
{
    uint64_t newest = (union way){{UINT32_MAX, now}}.both, oldest[2] = {0};
    const union way *way = set + way_count;
    for (; way >= set + 4; way -= 4)
        for (int i = 0; i < 2; i++)
            oldest[i] = MAX(oldest[i], MAX(newest - way[-i].both, newest - way[-i - 2].both));
    for (; way > set; way--)
        oldest[0] = MAX(oldest[0], newest - way->both);
    return ~MAX(oldest[0], oldest[1]);
}

static size_t empty_way(const union way *set)
{
    size_t way = 1;
    while (set[way].entry)
        way++;
    return way;
}

static inline void fill_first_level(struct first_level *cache, uint64_t line, uint32_t now)
{
    size_t set = set_of(cache->geometry, line);
    uint32_t oldest = oldest_entry(cache->ways + set, cache->geometry.way_count, now);
    size_t way = oldest ? EXCHANGE(cache->table[oldest], 0) : set + empty_way(cache->ways + set);
    cache->ways[way].both = (union way){{line % TABLE_LINES, now}}.both;
    cache->table[line % TABLE_LINES] = way;
}

/* Physical pages lie anywhere, so large strides don't crowd into one set. Rotating the sets by the
 * upper bits gives that, and still spreads a contiguous range evenly wherever it lies. */
static inline union way *lower_set(const struct lower_level *cache, uint32_t entry)
{
    uint32_t place = entry;
    if (cache->is_physical)
        place += (place >> (31 - __builtin_clz(cache->geometry.set_count))) << LINES_PER_PAGE_BITS;
    return cache->ways + set_of(cache->geometry, place);
}

/* Two arrays of the table's size must not share their entries in step. The low bits stay, since
 * they choose the set. */
static inline uint32_t lower_entry(uint64_t number)
{
    return (number + number / TABLE_LINES * (37 << 20)) % TABLE_LINES + 1;
}

/* Doubles the ways of each set. Empty ways are not written, since their pages may be untouched. */
static void widen(struct lower_level *cache)
{
    size_t old_count = cache->geometry.way_count, new_count = MIN(2 * old_count, cache->most_ways);
    for (size_t set = cache->geometry.set_count; --set;)
        for (size_t way = old_count; way; way--)
            if (cache->ways[set * old_count + way].entry)
                cache->ways[set * new_count + way].both =
                    EXCHANGE(cache->ways[set * old_count + way].both, 0);
    cache->geometry.way_count = new_count;
}

static inline __attribute__((always_inline)) bool use_lower(struct lower_level *cache,
                                                            uint64_t number)
{
    uint32_t entry = lower_entry(number), now = ++cache->now;
    union way *set = lower_set(cache, entry - 1);
    size_t way = cache->table[entry];
    if (way) {
        set[way].both = (union way){{entry, now}}.both;
        return true;
    }
    uint32_t oldest = oldest_entry(set, cache->geometry.way_count, now);
    if (SELDOM(oldest && cache->geometry.way_count < cache->most_ways)) {
        widen(cache);
        set = lower_set(cache, entry - 1);
        oldest = 0;
    }
    way = cache->table[entry] = oldest ? EXCHANGE(cache->table[oldest], 0) : empty_way(set);
    set[way].both = (union way){{entry, now}}.both;
    return false;
}

void caches_forget(struct caches *caches, uint64_t first_line, uint64_t count)
{
    struct first_level *cache = &caches->l1d;
    if (!caches->l2.is_physical)
        return;
    for (size_t i = 1; i <= (size_t)cache->geometry.set_count * cache->geometry.way_count; i++) {
        union way *way = &cache->ways[i];
        if (way->entry && (way->entry - first_line) % TABLE_LINES < count) {
            cache->table[way->entry] = 0;
            way->both = 0;
        }
    }
}

/* A growing buffer was last used at its end, so the work is bounded by the cache's size. */
void caches_move(struct caches *caches, uint64_t from, uint64_t to, uint64_t count)
{
    struct lower_level *llc = &caches->llc;
    uint64_t most = 2ULL * llc->geometry.set_count * llc->most_ways;
    for (uint64_t i = count - MIN(count, most); i < count; i++) {
        uint32_t entry = lower_entry(from + i);
        if (!llc->table[entry])
            continue;
        lower_set(llc, entry - 1)[EXCHANGE(llc->table[entry], 0)].both = 0;
        use_lower(llc, to + i);
    }
}

static inline __attribute__((always_inline)) enum memory_level find_below(struct caches *caches,
                                                                          uint64_t line)
{
    return caches->l2.geometry.set_count && use_lower(&caches->l2, line) ? LEVEL_L2
           : use_lower(&caches->llc, line)                               ? LEVEL_LLC
                                                                         : LEVEL_MEMORY;
}

struct miss caches_fetch(struct caches *caches, uint64_t line)
{
    fill_first_level(&caches->l1i, line, caches->now);
    return (struct miss){find_below(caches, line)};
}

static bool continues_stride(struct caches *caches, const struct model *model, uint64_t line,
                             uint32_t source)
{
    struct stride *stride =
        &caches->strides[source * 0x9e3779b1 / (UINT32_MAX / LENGTH_OF(caches->strides) + 1)];
    int64_t step = line - EXCHANGE(stride->line, line);
    /* A stride that is no multiple of the line size gives two steps in turn. */
    return llabs(step - EXCHANGE(stride->step, step)) <= 1 &&
           (uint64_t)llabs(step) * model->line_size <= model->prefetch_max_stride;
}

static bool continues_stream(struct caches *caches, const struct model *model, uint64_t line)
{
    for (size_t i = 0; i < model->prefetch_streams; i++)
        if (line - caches->streams[i] + MAX_STREAM_STEP <= 2 * MAX_STREAM_STEP) {
            caches->streams[i] = line;
            return true;
        }
    caches->streams[caches->next_stream++] = line;
    if (caches->next_stream == model->prefetch_streams)
        caches->next_stream = 0;
    return false;
}

/* The prefetcher moves no lines of its own. It only says which it would have asked for in time. A
 * hit in the first level is taken to be one in the TLB too, which covers far more memory. */
struct miss caches_access(struct caches *caches, const struct model *model, uint64_t line,
                          uint32_t source)
{
    fill_first_level(&caches->l1d, line, caches->now);
    struct miss miss = {find_below(caches, line)};
    miss.walks_page_table = caches->tlb.geometry.set_count &&
                            !use_lower(&caches->tlb, line * model->line_size / PAGE_BYTES);
    miss.was_prefetched = model->prefetch_streams &&
                          (continues_stride(caches, model, line, source) ||
                           (miss.level > LEVEL_L2 && continues_stream(caches, model, line)));
    return miss;
}
