#include "translator/core/cache.h"

#include "base/array.h"
#include "translator/core/arch.h"
#include "translator/core/dispatch.h"
#include "translator/core/instrument.h"
#include "translator/runtime/arena.h"

#include <sys/mman.h>

enum {
    CODE_BYTES = 512 << 20,
    COLD_BYTES = 160 << 20,
    LITERAL_BYTES = (32 << 20) - (256 << 10),
    /* The program's addresses follow from this, and some programs' counts from those. */
    CACHE_BYTES = CODE_BYTES + COLD_BYTES + LITERAL_BYTES + SLAB_SIZE,
    MAX_STEPS = 32 << 20,
    MAX_EXITS = COLD_BYTES / STUB_BYTES,
    MAX_CODE_PAGES = 1 << 18,
    MAX_SAVED_BYTES = MAX_STEPS * (MAX_INSTRUCTION_LENGTH + TRAP_LENGTH) + 1,
    MAX_HANDLERS = 32,
    /* A cache is full at this share of any limit, which leaves room to finish a translation. */
    FULL_SIXTEENTHS = 15,
    FEW_DROPPED_BLOCKS = 1 << 18,
    HUGE_PAGE_BYTES = 2 << 20,
    SMALL_PROGRAM_BYTES = 256 << 10,
    SMALL_TABLE_BYTES = 384 << 10,
    BYTES_PER_LIST = PAGE_BYTES / LENGTH_OF(((struct code_page *)0)->lists),
};

struct cache *current_cache;
static bool has_had_threads;
static exit_handler *handlers[MAX_HANDLERS];

/* Huge pages are several times quicker to fill, and make much code run faster. But clearing one
 * would slow a small program down, so they begin only some way into a table or the code. */
static void *reserve_table(size_t size)
{
    uint64_t space = (uint64_t)reserve(size + HUGE_PAGE_BYTES);
    uint64_t huge = round_up(space + SMALL_TABLE_BYTES, HUGE_PAGE_BYTES);
    SYSTEM(madvise, huge, round_down(size - SMALL_TABLE_BYTES, PAGE_BYTES), MADV_HUGEPAGE);
    return (void *)(huge - SMALL_TABLE_BYTES);
}

/* The program's libraries come to lie within reach below the first cache. */
static uint8_t *reserve_code(void)
{
    size_t size = CACHE_BYTES + HUGE_PAGE_BYTES;
    uint64_t space = (uint64_t)(current_cache ? reserve(size) : reserve_beside_program(size));
    uint64_t huge = round_up(space + SMALL_PROGRAM_BYTES, HUGE_PAGE_BYTES);
    SYSTEM(madvise, huge, CODE_BYTES - HUGE_PAGE_BYTES, MADV_HUGEPAGE);
    SYSTEM(madvise, huge + CODE_BYTES, COLD_BYTES - HUGE_PAGE_BYTES, MADV_HUGEPAGE);
    uint8_t *start = (uint8_t *)(huge - SMALL_PROGRAM_BYTES);
    if (SYSTEM(mprotect, start, CODE_BYTES + COLD_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC))
        stop_program("this system forbids memory that is both writable and executable");
    return start;
}

static struct cache *create(void)
{
    struct cache *cache = reserve(sizeof *cache);
    cache->blocks = reserve_table(MAX_BLOCKS * sizeof *cache->blocks);
    cache->steps = reserve_table(MAX_STEPS * sizeof *cache->steps);
    cache->exits = reserve_table(MAX_EXITS * sizeof *cache->exits);
    cache->pages = reserve_table(MAX_CODE_PAGES * sizeof *cache->pages);
    cache->chains = reserve(MAX_CHAINS * sizeof *cache->chains);
    cache->start = reserve_code();
    cache->next = current_cache ? EXCHANGE(current_cache->next, cache) : cache;
    return cache;
}

static uint8_t number_handler(exit_handler *handler)
{
    uint8_t number = 0;
    for (; handlers[number] != handler; number++)
        if (!handlers[number + 1])
            handlers[number + 1] = handler;
    return number;
}

/* The memory is used again as it is, since it will fill up as before. */
static void empty(struct cache *cache)
{
    memset(cache->first_pages, 0, sizeof cache->first_pages);
    map_free(&cache->parts);
    cache->page_count = cache->step_count = cache->saved_size = cache->dropped_count = 0;
    cache->chain_count = 0;
    cache->wants_flush = false;
}

void cache_begin(struct cache *unused, struct image_slab *image)
{
    static uint64_t generation;
    struct cache *cache = unused ?: create();
    cache->generation = ++generation;
    empty(cache);
    cache->image = image;
    cache->near_slab = has_had_threads ? NULL : (void *)(cache->start + CACHE_BYTES - SLAB_SIZE);
    cache->cursor = cache->start + 1; /* an offset of 0 means "none" */
    cache->cold_cursor = cache->start + CODE_BYTES;
    cache->next_literal = (uint64_t *)(cache->start + CODE_BYTES + COLD_BYTES);
    cache->exits[0] =
        (struct exit){.handler = number_handler(dispatch_indirect), .is_indirect = true};
    cache->exit_count = 1;
    arch_start_cache(cache);
    current_cache = cache;
}

void cache_bring_near(struct thread_slab *slab)
{
    if (!current_cache || !current_cache->near_slab ||
        !is_failure(SYSTEM(mremap, slab, 0, SLAB_SIZE, MREMAP_MAYMOVE | MREMAP_FIXED,
                           current_cache->near_slab)))
        return;
    /* A sandbox may lack this use of mremap. */
    cache_expect_threads();
}

void cache_expect_threads(void)
{
    has_had_threads = true;
    current_cache->wants_flush |=
        TAKE(current_cache->near_slab) && current_cache->image->block_count;
}

void cache_list_pieces(struct cache *cache, struct iovec pieces[CACHE_PIECES])
{
    uint8_t *cold = cache->start + CODE_BYTES, *literals = cold + COLD_BYTES;
    size_t block_count = cache->image->block_count;
    const struct iovec all[CACHE_PIECES] = {
        {cache, sizeof *cache},
        {handlers, sizeof handlers},
        {cache->start, cache->cursor - cache->start},
        {cold, cache->cold_cursor - cold},
        {literals, (uint8_t *)cache->next_literal - literals},
        {cache->blocks, block_count * sizeof *cache->blocks},
        {cache->steps, cache->step_count * sizeof *cache->steps},
        {cache->exits, cache->exit_count * sizeof *cache->exits},
        {cache->pages, cache->page_count * sizeof *cache->pages},
        {cache->chains, cache->chain_count * sizeof *cache->chains},
        {cache->image->weights, block_count * sizeof *cache->image->weights},
    };
    memcpy(pieces, all, sizeof all);
}

static bool is_nearly(size_t used, size_t limit)
{
    return used > limit / 16 * FULL_SIXTEENTHS;
}

bool cache_is_full(const struct cache *cache)
{
    const uint8_t *cold = cache->start + CODE_BYTES;
    uint32_t block_count = cache->image->block_count;
    /* Dropping a block may give any exit a stub, and must never fail. */
    size_t cold_size = cache->cold_cursor - cold + (size_t)cache->exit_count * STUB_BYTES;
    return cache->wants_flush || is_nearly(cache->cursor - cache->start, CODE_BYTES) ||
           is_nearly(cold_size, COLD_BYTES) || is_nearly(block_count, MAX_BLOCKS) ||
           is_nearly(cache->next_literal - (const uint64_t *)(cold + COLD_BYTES),
                     LITERAL_BYTES / sizeof(uint64_t)) ||
           is_nearly(cache->step_count, MAX_STEPS) ||
           is_nearly(cache->page_count, MAX_CODE_PAGES) ||
           (cache->dropped_count > FEW_DROPPED_BLOCKS &&
            cache->dropped_count > block_count / 4 * 3);
}

bool cache_holds(const struct cache *cache, uint64_t code)
{
    return cache && code - (uint64_t)cache->start < CODE_BYTES + COLD_BYTES;
}

uint64_t block_address_of(const struct cache *cache, const struct block *block, size_t step)
{
    uint64_t address = block->address;
    for (size_t i = 0; i < step; i++)
        address += block_steps(cache, block)[i].length;
    return address;
}

const uint64_t *cache_literal(struct cache *cache, uint64_t value)
{
    *cache->next_literal = value;
    return cache->next_literal++;
}

uint8_t *cache_save_bytes(struct cache *cache, struct block *block, size_t size)
{
    if (!cache->saved_bytes)
        cache->saved_bytes = reserve(MAX_SAVED_BYTES);
    block->saved_bytes = 1 + EXCHANGE(cache->saved_size, cache->saved_size + size);
    return cache->saved_bytes + block->saved_bytes;
}

const struct code_page *cache_page(const struct cache *cache, uint64_t address)
{
    for (uint32_t next = cache->first_pages[address / PAGE_BYTES % PAGE_HASHES]; next;) {
        const struct code_page *page = &cache->pages[next - 1];
        if (page->address == round_down(address, PAGE_BYTES))
            return page;
        next = page->next;
    }
    return NULL;
}

struct code_page *cache_add_page(struct cache *cache, uint64_t address)
{
    const struct code_page *known = cache_page(cache, address);
    if (known)
        return &cache->pages[known - cache->pages];
    struct code_page *page = &cache->pages[cache->page_count++];
    uint32_t *first = &cache->first_pages[address / PAGE_BYTES % PAGE_HASHES];
    *page =
        (struct code_page){round_down(address, PAGE_BYTES), EXCHANGE(*first, cache->page_count)};
    return page;
}

static struct block *find(const struct cache *cache, enum version version, uint64_t address,
                          enum block_role last_role, size_t prefix_count)
{
    const struct code_page *page = cache_page(cache, address);
    const struct block_list *list =
        page ? &page->lists[address % PAGE_BYTES / BYTES_PER_LIST] : NULL;
    if (!list || !(list->starts >> address % BYTES_PER_LIST & 1))
        return NULL;
    for (uint32_t next = list->first; next;) {
        struct block *block = &cache->blocks[next - 1];
        if (block->role == BLOCK_TRACE_REST)
            break;
        if (block->address == address && block->version == version && block->role <= last_role &&
            (block->is_prefix ? block->step_count : 0) == prefix_count)
            return block;
        next = block->next_in_list;
    }
    return NULL;
}

struct block *cache_find(const struct cache *cache, enum version version, uint64_t address)
{
    return find(cache, version, address, BLOCK_TRACE_HEAD, 0);
}

struct block *cache_find_original(const struct cache *cache, enum version version, uint64_t address)
{
    return find(cache, version, address, BLOCK_ORIGINAL, 0);
}

struct block *cache_find_prefix(const struct cache *cache, const struct block *whole, size_t count)
{
    return find(cache, whole->version, whole->address, BLOCK_ORIGINAL, count);
}

static struct block_list *list_of(struct code_page *page, uint64_t address)
{
    return &page->lists[address % PAGE_BYTES / BYTES_PER_LIST];
}

struct block *cache_block_before(const struct cache *cache, uint64_t code)
{
    size_t low = 0, high = cache->image->block_count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        if ((uint64_t)cache->start + cache->blocks[middle].code <= code)
            low = middle;
        else
            high = middle;
    }
    return &cache->blocks[low];
}

static struct block *number_block(struct cache *cache, const struct block *described)
{
    uint32_t number = cache->image->block_count;
    struct block *block = &cache->blocks[number];
    *block = *described;
    block->code = cache->cursor - cache->start;
    INSTRUMENTS_CALL(numbered, cache, block);
    /* The runner may now read what the instruments wrote. */
    atomic_store_explicit(&cache->image->block_count, number + 1, memory_order_release);
    return block;
}

struct block *cache_add(struct cache *cache, const struct block *described,
                        const struct instruction *instructions)
{
    struct block copy = *described;
    copy.first_step = cache->step_count;
    for (size_t i = 0; i < copy.step_count; i++) {
        const struct instruction_info *info = &instructions[i].info;
        cache->steps[cache->step_count++] = (struct step){.length = info->length,
                                                          .kind = info->kind,
                                                          .loads = info->loads,
                                                          .stores = info->stores,
                                                          .repeats = info->repeats};
    }
    struct block *block = number_block(cache, &copy);
    block->is_live = true;
    struct code_page *page = cache_add_page(cache, block->address);
    page->is_all_suspended = false;
    struct block_list *list = list_of(page, block->address);
    list->starts |= 1U << block->address % BYTES_PER_LIST;
    /* Thousands of traces may run through one block, so their copies come last. */
    uint32_t *place = &list->first;
    while (block->role == BLOCK_TRACE_REST && *place &&
           cache->blocks[*place - 1].role != BLOCK_TRACE_REST)
        place = &cache->blocks[*place - 1].next_in_list;
    block->next_in_list = EXCHANGE(*place, block_number(cache, block) + 1);
    return block;
}

uint32_t cache_part_of(struct cache *cache, const struct block *block, size_t first, size_t count)
{
    uint64_t key = (uint64_t)block_number(cache, block) << 16 | first << 8 | count;
    uint64_t *number = checked_memory(map_upsert(&cache->parts, key));
    const struct block part = {block_address_of(cache, block, first),
                               .first_step = block->first_step + first, .step_count = count,
                               .role = BLOCK_PART, .version = block->version};
    if (!*number)
        *number = block_number(cache, number_block(cache, &part));
    return *number;
}

static void lead_to_translator(struct cache *cache, struct exit *exit)
{
    if (!exit->stub)
        exit->stub = rewrite_stub(cache, exit - cache->exits) - cache->start;
    exit->is_linked = false;
    patch_jump(cache->start + exit->end, cache->start + exit->stub);
}

void cache_remove(struct cache *cache, struct block *block)
{
    block->is_live = false;
    cache->dropped_count++;
    uint32_t *place = &list_of(cache_add_page(cache, block->address), block->address)->first;
    while (&cache->blocks[*place - 1] != block)
        place = &cache->blocks[*place - 1].next_in_list;
    *place = block->next_in_list;
    for (uint32_t link = block->first_link; link; link = cache->exits[link].next_link)
        lead_to_translator(cache, &cache->exits[link]);
    if (block->entry)
        lookup_withdraw(cache, block);
}

void cache_link(struct cache *cache, struct exit *exit, struct block *target)
{
    if (exit->is_linked)
        return;
    exit->is_linked = true;
    exit->next_link = EXCHANGE(target->first_link, exit - cache->exits);
    target->has_far_link |= exit->is_far;
    patch_jump(cache->start + exit->end, cache->start + target->code);
}

void cache_move_links(struct cache *cache, struct block *from, struct block *to)
{
    while (from->first_link) {
        struct exit *exit = &cache->exits[from->first_link];
        from->first_link = exit->next_link;
        exit->is_linked = false;
        cache_link(cache, exit, to);
    }
}

exit_handler *cache_exit_handler(const struct exit *exit)
{
    return handlers[exit->handler];
}

void cache_add_exit(struct cache *cache, struct exit described, exit_handler *handler)
{
    struct exit *exit = &cache->exits[cache->exit_count++];
    *exit = described;
    exit->handler = number_handler(handler);
    struct block *target = handler ? NULL : cache_find(cache, exit->version, exit->address);
    if (target && !target->is_suspended) {
        cache_link(cache, exit, target);
    } else {
        lead_to_translator(cache, exit);
        __builtin_prefetch((void *)exit->address); /* it may be translated next */
    }
}
