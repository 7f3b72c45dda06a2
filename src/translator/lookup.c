#include "translator/lookup.h"

#include "base/array.h"
#include "translator/accounts.h"
#include "translator/emit.h"
#include "translator/gate.h"
#include "translator/heat.h"
#include "translator/slots.h"
#include "translator/system.h"

#include <sys/mman.h>

enum {
    JUMP_BYTES = 5,
    RESTORE_BYTES = 9,
    WIDE_SLOTS = 1 << 16,
    NARROW_SLOTS = 1 << 8,
    MAX_NARROW_JUMPS = 1024,
    MOVZX_BYTE = 0xb6,
    MOVZX_WORD = 0xb7,
    LOOKUP_TABLE_HINT = 1 << 20,
};

static uint8_t **lookup_table; /* by an address's low bits: the first of a chain of entries */
static uint8_t *lookup_miss;
static size_t slot_count = NARROW_SLOTS;
static uint8_t *narrow_opcodes[MAX_NARROW_JUMPS];
static size_t narrow_count;

/* The muted blocks have a table of their own, after the other. */
static size_t table_bytes(void)
{
    return (gate_may_close() ? 2 * WIDE_SLOTS : WIDE_SLOTS) * sizeof *lookup_table;
}

static void *map_table(uint64_t address, size_t size, int flags)
{
    long start = SYSTEM(mmap, address, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | flags, -1);
    return checked_memory(is_failure(start) ? NULL : (void *)start);
}

static void clear_slots(size_t count)
{
    for (size_t slot = 0; slot < count; slot++)
        __atomic_store_n(&lookup_table[slot], lookup_miss, __ATOMIC_RELEASE);
}

void lookup_start(void)
{
    lookup_miss = cache_emit_stub(0);
    /* Below 2 GB, a jump can index it with no base register. */
    lookup_table = map_table(LOOKUP_TABLE_HINT, table_bytes(), MAP_32BIT);
    clear_slots(NARROW_SLOTS);
    if (!heat_has_surveys())
        lookup_widen();
}

/* A thread that has already taken a narrow index only misses. */
void lookup_widen(void)
{
    if (EXCHANGE(slot_count, WIDE_SLOTS) == WIDE_SLOTS)
        return;
    map_table((uint64_t)lookup_table + PAGE_BYTES, table_bytes() - PAGE_BYTES,
              MAP_FIXED | MAP_POPULATE);
    clear_slots(table_bytes() / sizeof *lookup_table);
    for (size_t i = 0; i < narrow_count; i++)
        __atomic_store_n(narrow_opcodes[i], MOVZX_WORD, __ATOMIC_RELEASE);
}

static uint8_t **lookup_slot(uint64_t address, bool is_muted)
{
    return &lookup_table[(is_muted ? WIDE_SLOTS : 0) + (address & (slot_count - 1))];
}

void lookup_emit_jump(uint8_t **cursor)
{
    if (narrow_count == MAX_NARROW_JUMPS)
        lookup_widen();
    bool is_narrow = slot_count == NARROW_SLOTS;
    if (is_narrow)
        narrow_opcodes[narrow_count++] = *cursor + 2;
    EMIT(cursor, 0x44, 0x0f, is_narrow ? MOVZX_BYTE : MOVZX_WORD, 0xd9); /* movzx r11d, cl or cx */
    EMIT(cursor, 0x42, 0xff, 0x24, 0xdd);                                /* jmp [table + r11 * 8] */
    emit_32(cursor, (uintptr_t)lookup_slot(0, cache_is_muted));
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
void lookup_emit_test(uint64_t address)
{
    emit_add_to_rcx(&cache_cursor, -address);
    EMIT(&cache_cursor, 0xe3, JUMP_BYTES);
    emit_jump(&cache_cursor, *cache_cold_cursor());
    emit_restore(&cache_cursor, RCX, SLOT_RCX);
    emit_restore(&cache_cursor, R11, SLOT_R11);
    emit_add_to_rcx(cache_cold_cursor(), address);
}

void lookup_spoil_test(uint8_t *end)
{
    uint8_t *jrcxz_end = end - RESTORE_BYTES - RESTORE_BYTES - JUMP_BYTES;
    __atomic_store_n(jrcxz_end - 1, 0, __ATOMIC_RELEASE);
}

/* An entry is a test whose miss jumps to the next entry. */
uint32_t lookup_emit_entry(uint64_t address)
{
    emit_padding(cache_cold_cursor(), fits_32(address) ? 8 : 15, 4);
    uint32_t entry = cache_cursor - cache_code(0);
    lookup_emit_test(address);
    emit_jump(cache_cold_cursor(), lookup_miss);
    return entry;
}

/* The end of its jump to the next entry. */
static uint8_t *chain_link(uint8_t *entry)
{
    uint8_t *miss = jump_target(after_add_to_rcx(entry) + 2 + JUMP_BYTES);
    return after_add_to_rcx(miss) + JUMP_BYTES;
}

void lookup_publish(struct block *block)
{
    if (!block->entry) {
        cache_check_room();
        block->entry = lookup_emit_entry(block->address);
        emit_jump(&cache_cursor, cache_code(block->code));
    }
    uint8_t **slot = lookup_slot(block->address, block->is_muted),
            *entry = cache_code(block->entry);
    for (uint8_t *other = *slot; other != lookup_miss; other = jump_target(chain_link(other)))
        if (other == entry)
            return;
    redirect(chain_link(entry), *slot);
    __atomic_store_n(slot, entry, __ATOMIC_RELEASE);
}

/* The others of its chain come back when they are next missed. */
void lookup_withdraw(const struct block *block)
{
    __atomic_store_n(lookup_slot(block->address, block->is_muted), lookup_miss, __ATOMIC_RELEASE);
}
