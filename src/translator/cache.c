#include "translator/cache.h"

#include "base/array.h"
#include "base/map.h"
#include "translator/accounts.h"
#include "translator/emit.h"
#include "translator/lookup.h"
#include "translator/switch.h"

#include <sys/mman.h>

enum {
    CODE_BYTES = 512 << 20,
    COLD_BYTES = 192 << 20,
    CACHE_BYTES = CODE_BYTES + COLD_BYTES + MAX_BLOCKS * sizeof(uint64_t),
    ROOM_FOR_A_BLOCK = 16 << 10,
    MAX_STEPS = 32 << 20,
    MAX_EXITS = 3 * MAX_BLOCKS,
    HUGE_PAGE_BYTES = 2 << 20,
    SMALL_PROGRAM_BYTES = 256 << 10,
    BYTES_PER_LIST = 32,
    MAX_CODE_PAGES = 1 << 18,
};

uint8_t *cache_cursor;
bool cache_is_muted;
static uint8_t *start, *cold_cursor, *leave;
static uint64_t *next_literal;

static struct block *blocks;
static struct step *all_steps;
static struct exit *exits;
static uint32_t step_count, exit_count = 1;

/* The live blocks that start in one page of the program, in lists by address. Branches mostly stay
 * near, so this misses the processor's cache far less often than one hash table would. */
struct code_page {
    struct block_list {
        uint32_t first;  /* 1 + a block's number, or 0 */
        uint32_t starts; /* a bit for each byte at which one ever started */
    } lists[PAGE_BYTES / BYTES_PER_LIST];
};

static struct map code_pages;
static struct code_page *next_code_page;

uint8_t *cache_emit_stub(uint32_t exit_number)
{
    uint8_t *stub = cold_cursor;
    EMIT(&cold_cursor, PREFIX_GS, 0xc7, 0x04, 0x25); /* mov dword gs:[SLOT_EXIT], number */
    emit_32(&cold_cursor, SLOT_EXIT);
    emit_32(&cold_cursor, exit_number);
    emit_jump(&cold_cursor, leave);
    return stub;
}

/* Huge pages make much code run faster, but clearing one would slow a small program down. */
static uint8_t *reserve_cache(void)
{
    uint64_t space = (uint64_t)reserve_beside_program(CACHE_BYTES + HUGE_PAGE_BYTES);
    uint64_t huge = round_up(space + SMALL_PROGRAM_BYTES, HUGE_PAGE_BYTES);
    SYSTEM(madvise, huge, CODE_BYTES - HUGE_PAGE_BYTES, MADV_HUGEPAGE);
    return (uint8_t *)(huge - SMALL_PROGRAM_BYTES);
}

void cache_start(void)
{
    blocks = reserve(MAX_BLOCKS * sizeof *blocks);
    all_steps = reserve(MAX_STEPS * sizeof *all_steps);
    exits = reserve(MAX_EXITS * sizeof *exits);
    next_code_page = reserve(MAX_CODE_PAGES * sizeof *next_code_page);
    /* The program's libraries come to lie within reach below it. */
    cache_cursor = start = reserve_cache();
    if (SYSTEM(mprotect, start, CODE_BYTES + COLD_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC))
        stop_program("this system forbids memory that is both writable and executable");
    leave = cold_cursor = start + CODE_BYTES;
    next_literal = (uint64_t *)(start + CODE_BYTES + COLD_BYTES);
    EMIT(&cache_cursor, 0xcc);      /* no code is at offset 0 */
    EMIT(&cold_cursor, 0xff, 0x25); /* jmp [rip + distance] */
    emit_distance(&cold_cursor, cache_literal((uint64_t)leave_cache));
}

bool cache_holds(uint64_t code)
{
    return code - (uint64_t)start < CODE_BYTES + COLD_BYTES;
}

uint8_t *cache_code(uint32_t offset)
{
    return start + offset;
}

struct exit *cache_exit(uint32_t number)
{
    return &exits[number];
}

uint32_t cache_exit_count(void)
{
    return exit_count;
}

struct block *cache_block(uint32_t number)
{
    return &blocks[number];
}

uint32_t block_number(const struct block *block)
{
    return block - blocks;
}

const struct step *block_steps(const struct block *block)
{
    return all_steps + block->first_step;
}

uint8_t **cache_cold_cursor(void)
{
    return &cold_cursor;
}

const uint64_t *cache_literal(uint64_t value)
{
    *next_literal = value;
    return next_literal++;
}

static struct block_list *list_in(uint64_t page, uint64_t address)
{
    return &((struct code_page *)page)->lists[address % PAGE_BYTES / BYTES_PER_LIST];
}

static struct block *find(uint64_t address, enum block_role last_role)
{
    const uint64_t *page = map_find(&code_pages, address / PAGE_BYTES);
    const struct block_list *list = page ? list_in(*page, address) : NULL;
    if (!list || !(list->starts >> address % BYTES_PER_LIST & 1))
        return NULL;
    for (uint32_t next = list->first; next;) {
        struct block *block = &blocks[next - 1];
        if (block->address == address && block->is_muted == cache_is_muted &&
            block->role <= last_role)
            return block;
        next = block->next_in_list;
    }
    return NULL;
}

struct block *cache_find(uint64_t address)
{
    return find(address, BLOCK_TRACE_HEAD);
}

struct block *cache_find_original(uint64_t address)
{
    return find(address, BLOCK_ORIGINAL);
}

static struct block_list *list_of(const struct block *block)
{
    uint64_t *page = checked_memory(map_slot(&code_pages, block->address / PAGE_BYTES));
    if (!*page)
        *page = (uint64_t)next_code_page++;
    return list_in(*page, block->address);
}

struct block *cache_block_before(uint64_t code)
{
    size_t low = 0, high = image->block_count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        if ((uint64_t)start + blocks[middle].code <= code)
            low = middle;
        else
            high = middle;
    }
    return &blocks[low];
}

static struct weights weights_of(const struct step *steps, size_t count)
{
    static const uint8_t by_kind[16][ENGINE_COUNTS] = {
        [KIND_CONDITIONAL] = {[ENGINE_BRANCHES] = 1, [ENGINE_CONDITIONAL_BRANCHES] = 1},
        [KIND_COUNTED_LOOP] = {[ENGINE_BRANCHES] = 1, [ENGINE_CONDITIONAL_BRANCHES] = 1},
        [KIND_JUMP] = {[ENGINE_BRANCHES] = 1},
        [KIND_INDIRECT_JUMP] = {[ENGINE_BRANCHES] = 1},
        [KIND_CALL] = {[ENGINE_BRANCHES] = 1, [ENGINE_CALLS] = 1},
        [KIND_INDIRECT_CALL] = {[ENGINE_BRANCHES] = 1, [ENGINE_CALLS] = 1},
        [KIND_RETURN] = {[ENGINE_BRANCHES] = 1, [ENGINE_RETURNS] = 1},
        [KIND_SYSCALL] = {[ENGINE_SYSTEM_CALLS] = 1},
    };
    struct weights weights;
    /* Only a block's last instruction can be of those kinds. */
    memcpy(&weights, by_kind[count ? steps[count - 1].kind : KIND_PLAIN], sizeof weights);
    weights.of[ENGINE_INSTRUCTIONS] = count;
    for (size_t i = 0; i < count; i++) {
        weights.of[ENGINE_LOADS] += steps[i].loads;
        weights.of[ENGINE_STORES] += steps[i].stores;
    }
    return weights;
}

void cache_check_room(void)
{
    if (cache_cursor + ROOM_FOR_A_BLOCK > start + CODE_BYTES ||
        cold_cursor + ROOM_FOR_A_BLOCK > start + CODE_BYTES + COLD_BYTES ||
        step_count + MAX_BLOCK_INSTRUCTIONS > MAX_STEPS ||
        exit_count + ROOM_FOR_A_BLOCK > MAX_EXITS || code_pages.count == MAX_CODE_PAGES)
        stop_program("it ran or rewrote more code than the exact engine has room for");
}

static struct block *number_block(uint64_t address, enum block_role role, const struct step *steps,
                                  size_t count)
{
    cache_check_room();
    uint8_t lengths[MAX_BLOCK_INSTRUCTIONS];
    for (size_t i = 0; i < count; i++)
        lengths[i] = steps[i].length;
    const struct region *region = image->profile_slab ? region_of_code(address) : NULL;
    struct weights weights = weights_of(steps, cache_is_muted ? 0 : count);
    for (int i = 0; role == BLOCK_TRACE_REST && i < ENGINE_COUNTS; i++)
        weights.of[i] += image->weights[image->block_count - 1].of[i];
    uint32_t number = image_add_block(weights, region, address, lengths);
    struct block *block = &blocks[number];
    *block = (struct block){.address = address,
                            .code = cache_cursor - start,
                            .first_step = step_count,
                            .step_count = count,
                            .role = role,
                            .is_fallen_into = role == BLOCK_TRACE_REST,
                            .is_muted = cache_is_muted};
    return block;
}

struct block *cache_add(uint64_t address, enum block_role role, const struct step *steps,
                        size_t count, struct step **kept_steps)
{
    struct block *block = number_block(address, role, steps, count);
    *kept_steps = all_steps + step_count;
    for (size_t i = 0; i < count; i++)
        all_steps[step_count++] = steps[i];
    block->is_live = true;
    struct block_list *list = list_of(block);
    list->starts |= 1U << address % BYTES_PER_LIST;
    block->next_in_list = EXCHANGE(list->first, block_number(block) + 1);
    return block;
}

static uint64_t address_of_step(const struct block *block, size_t step)
{
    uint64_t address = block->address;
    for (size_t i = 0; i < step; i++)
        address += block_steps(block)[i].length;
    return address;
}

uint32_t cache_part_of(const struct block *block, size_t first, size_t count)
{
    static struct map parts;
    uint64_t key = (uint64_t)block_number(block) << 16 | first << 8 | count;
    uint64_t *number = checked_memory(map_slot(&parts, key));
    cache_is_muted = block->is_muted;
    if (!*number)
        *number = block_number(number_block(address_of_step(block, first), BLOCK_ORIGINAL,
                                            block_steps(block) + first, count));
    return *number;
}

static void lead_to_translator(struct exit *exit)
{
    if (!exit->stub)
        exit->stub = cache_emit_stub(exit - exits) - start;
    exit->is_linked = false;
    redirect(start + exit->end, start + exit->stub);
}

void cache_link(struct exit *exit, struct block *target)
{
    if (EXCHANGE(exit->is_linked, true))
        return;
    exit->next_link = EXCHANGE(target->first_link, exit - exits);
    redirect(start + exit->end, start + target->code);
}

void cache_move_links(struct block *from, struct block *to)
{
    while (from->first_link) {
        struct exit *exit = &exits[from->first_link];
        from->first_link = exit->next_link;
        exit->is_linked = false;
        cache_link(exit, to);
    }
}

void cache_emit_exit(uint8_t **cursor, enum exit_kind kind, uint64_t address)
{
    *cursor += 4;
    struct exit *exit = &exits[exit_count++];
    *exit = (struct exit){.address = address, .end = *cursor - start, .kind = kind};
    struct block *target = kind == EXIT_LINK ? cache_find(address) : NULL;
    if (target) {
        cache_link(exit, target);
    } else {
        lead_to_translator(exit);
        __builtin_prefetch((void *)address); /* it may be translated next */
    }
}

static bool follows_test(const struct block *block)
{
    return block->role == BLOCK_TRACE_REST &&
           is_indirect(block_steps(block - 1)[block[-1].step_count - 1].kind);
}

void cache_drop(struct block *block)
{
    for (; block->is_live; block--) {
        cache_check_room();
        block->is_live = false;
        uint32_t *place = &list_of(block)->first;
        while (&blocks[*place - 1] != block)
            place = &blocks[*place - 1].next_in_list;
        *place = block->next_in_list;
        for (uint32_t link = block->first_link; link; link = exits[link].next_link)
            lead_to_translator(&exits[link]);
        if (block->entry)
            lookup_withdraw(block);
        /* A thread may be earlier in the trace, about to take the lock that guards this code. */
        if (follows_test(block))
            lookup_spoil_test(start + block->code);
        if (!block->is_fallen_into)
            break;
    }
}

static void drop_on_page(const struct code_page *page, uint64_t range_start)
{
    for (size_t list = 0; list < LENGTH_OF(page->lists); list++)
        for (uint32_t next = page->lists[list].first; next; next = blocks[next - 1].next_in_list)
            if (address_of_step(&blocks[next - 1], blocks[next - 1].step_count) > range_start)
                cache_drop(&blocks[next - 1]);
}

void cache_drop_range(uint64_t range_start, uint64_t range_end)
{
    /* A block may reach in from the page before. */
    for (uint64_t page = range_start / PAGE_BYTES - 1; page < range_end / PAGE_BYTES; page++) {
        const uint64_t *known = map_find(&code_pages, page);
        if (known)
            drop_on_page((struct code_page *)*known, range_start);
    }
}

void cache_drop_all(void)
{
    for (uint32_t number = 0; number < image->block_count; number++)
        cache_drop(&blocks[number]);
}
