#include "translator/instruments/simulation/caches.h"

#include "base/array.h"
#include "translator/runtime/own_memory.h"
#include "translator/runtime/system.h"

enum {
    LINES_PER_PAGE_BITS = 6,
    MAX_STREAM_STEP = 2 /* lines */
};

static struct first_level open_first_level(struct model_cache cache, uint32_t line_size)
{
    uint32_t set_count = cache.size / line_size / cache.ways;
    return (struct first_level){reserve(L1_LINES * sizeof(uint32_t)),
                                reserve(set_count * cache.ways * sizeof(uint32_t)), set_count,
                                cache.ways};
}

static struct tag_array open_tags(uint32_t count, uint32_t ways, bool is_physical)
{
    return count ? (struct tag_array){reserve(count * sizeof(uint32_t)), count / ways, ways,
                                      is_physical}
                 : (struct tag_array){0};
}

/* A model with no L2 is one of Cachegrind's, which goes by virtual addresses. */
void caches_open(struct caches *caches, const struct model *model)
{
    const struct model_cache *l2 = &model->caches[LEVEL_L2], *llc = &model->caches[LEVEL_LLC];
    caches->l1i = open_first_level(model->l1i, model->line_size);
    caches->l1d = open_first_level(model->caches[LEVEL_L1], model->line_size);
    caches->l2 = open_tags(l2->size / model->line_size, l2->ways, true);
    caches->llc = open_tags(llc->size / model->line_size, llc->ways, l2->size);
    caches->tlb = open_tags(model->tlb_entries, model->tlb_ways, false);
    caches->now = 1;
}

void caches_close(struct caches *caches)
{
    for (int i = 0; i < 2; i++) {
        const struct first_level *cache = i ? &caches->l1i : &caches->l1d;
        release(cache->last_use, L1_LINES * sizeof(uint32_t));
        release(cache->lines, cache->set_count * cache->ways * sizeof(uint32_t));
    }
    const struct tag_array arrays[] = {caches->l2, caches->llc, caches->tlb};
    for (size_t i = 0; i < LENGTH_OF(arrays); i++)
        if (arrays[i].tags)
            release(arrays[i].tags, arrays[i].set_count * arrays[i].ways * sizeof(uint32_t));
}

void caches_empty(struct caches *caches)
{
    for (int i = 0; i < 2; i++) {
        const struct first_level *cache = i ? &caches->l1i : &caches->l1d;
        for (size_t way = 0; way < cache->set_count * cache->ways; way++)
            if (cache->lines[way])
                cache->last_use[EXCHANGE(cache->lines[way], 0) - 1] = 0;
    }
    const struct tag_array arrays[] = {caches->l2, caches->llc, caches->tlb};
    for (size_t i = 0; i < LENGTH_OF(arrays); i++)
        if (arrays[i].tags)
            memset(arrays[i].tags, 0, arrays[i].set_count * arrays[i].ways * sizeof(uint32_t));
}

static uint32_t set_of(uint32_t number, uint32_t set_count)
{
    return set_count & (set_count - 1) ? number % set_count : number & (set_count - 1);
}

static void fill_first_level(struct first_level *cache, uint64_t line, uint32_t now)
{
    uint32_t *lines = cache->lines + set_of(line, cache->set_count) * cache->ways;
    uint64_t oldest = 0; /* its age, and then its way */
    for (uint32_t way = 0; way < cache->ways; way++) {
        uint32_t age = lines[way] ? now - cache->last_use[lines[way] - 1] : UINT32_MAX;
        oldest = MAX(oldest, (uint64_t)age << 8 | way);
    }
    uint32_t victim = EXCHANGE(lines[(uint8_t)oldest], line % L1_LINES + 1);
    if (victim)
        cache->last_use[victim - 1] = 0;
    cache->last_use[line % L1_LINES] = now;
}

/* Physical pages lie anywhere, so large strides don't crowd into one set. Rotating the sets by the
 * upper bits gives that, and still spreads a contiguous range evenly wherever it lies. */
static uint32_t *tags_for(const struct tag_array *array, uint64_t number)
{
    uint32_t place = number;
    if (array->is_physical)
        place += (place >> (31 - __builtin_clz(array->set_count))) << LINES_PER_PAGE_BITS;
    return array->tags + set_of(place, array->set_count) * array->ways;
}

static uint32_t tag_of(uint64_t number)
{
    return (number + (number >> 32) * 0x9e3779b1) * 2 + 1;
}

static bool use_tag(const struct tag_array *array, uint64_t number)
{
    uint32_t tag = tag_of(number), *tags = tags_for(array, number), moved = tag;
    for (uint32_t way = 0; way < array->ways; way++)
        if ((moved = EXCHANGE(tags[way], moved)) == tag)
            return true;
    return false;
}

static bool remove_tag(const struct tag_array *array, uint64_t number)
{
    uint32_t *tags = tags_for(array, number);
    for (uint32_t way = 0; way < array->ways; way++)
        if (tags[way] == tag_of(number)) {
            for (; way + 1 < array->ways; way++)
                tags[way] = tags[way + 1];
            tags[way] = 0;
            return true;
        }
    return false;
}

/* A growing buffer was last used at its end, so the work is bounded by the cache's size. */
void caches_move(struct caches *caches, uint64_t from, uint64_t to, uint64_t count)
{
    const struct tag_array *llc = &caches->llc;
    uint64_t most = 2ULL * llc->set_count * llc->ways;
    for (uint64_t i = count - MIN(count, most); i < count; i++)
        if (remove_tag(llc, from + i))
            use_tag(llc, to + i);
}

static enum memory_level find_below(const struct caches *caches, uint64_t line)
{
    return caches->l2.tags && use_tag(&caches->l2, line) ? LEVEL_L2
           : use_tag(&caches->llc, line)                 ? LEVEL_LLC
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
    miss.walks_page_table =
        caches->tlb.tags && !use_tag(&caches->tlb, line * model->line_size / PAGE_BYTES);
    miss.was_prefetched = model->prefetch_streams &&
                          (continues_stride(caches, model, line, source) ||
                           (miss.level > LEVEL_L2 && continues_stream(caches, model, line)));
    return miss;
}
