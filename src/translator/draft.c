#include "translator/draft.h"

#include "base/array.h"
#include "translator/accounts.h"
#include "translator/common.h"
#include "translator/cpu_level.h"
#include "translator/marks.h"
#include "translator/syscalls.h"

enum {
    MAX_LOOKAHEAD = 12
};

static struct borrowed_libc borrowed;
static bool has_libc;

void draft_pause(void)
{
    if (EXCHANGE(has_libc, false))
        libc_return(&borrowed);
}

static bool decode_uncommon(struct instruction *instruction, size_t available)
{
    if (!EXCHANGE(has_libc, true))
        libc_borrow(&borrowed);
    struct shape shape;
    if (!decode(instruction->bytes, available, &shape))
        return false;
    if (shape.kind == KIND_CPU_QUERY && !cpu_level_answers(shape.opcode))
        shape.kind = KIND_PLAIN;
    instruction->shape = shape;
    return true;
}

static bool read_instruction(struct instruction *instruction, uint64_t address, uint64_t limit)
{
    size_t available = MIN(limit - address, sizeof instruction->bytes);
    if (available == sizeof instruction->bytes && address % PAGE_BYTES <= PAGE_BYTES - available)
        memcpy(instruction->bytes, (void *)address, sizeof instruction->bytes);
    else if (copy_checked(instruction->bytes, (void *)address, available))
        available = PAGE_BYTES - address % PAGE_BYTES; /* the file ends with this page */
    instruction->address = address;
    return decode_common(instruction->bytes, &instruction->shape)
               ? instruction->shape.length <= available
               : decode_uncommon(instruction, available);
}

bool are_flags_dead_at(uint64_t address, const struct region *region)
{
    struct instruction next = {0};
    for (int i = 0; i < MAX_LOOKAHEAD; i++, address += next.shape.length) {
        if (address < region->start || address >= region->end ||
            !read_instruction(&next, address, region->end) || next.shape.kind != KIND_PLAIN)
            return false;
        if (next.shape.overwrites_flags || next.shape.reads_flags)
            return next.shape.overwrites_flags;
    }
    return false;
}

static bool is_runnable(enum instruction_kind kind)
{
    return kind != KIND_INVALID && kind != KIND_USES_GS && kind != KIND_UNSUPPORTED &&
           kind != KIND_UNKNOWN;
}

static void refuse_if_untranslatable(enum instruction_kind kind)
{
    if (kind == KIND_USES_GS)
        stop_program(USES_GS_REASON);
    if (kind == KIND_UNSUPPORTED)
        stop_program("it uses a 32-bit system call, a far branch, an enclave or a memory "
                     "transaction, which the exact engine can't follow");
    if (kind == KIND_UNKNOWN)
        stop_program("it uses an instruction that the exact engine does not know, such as one of "
                     "APX or AVX10.2; build it for an older CPU");
}

void draft_read(struct draft *draft, const struct region *region, uint64_t address, bool is_reached)
{
    /* The program has not been here, so its code is not in the processor's cache. */
    __builtin_prefetch((const char *)address + 64);
    __builtin_prefetch((const char *)address + 128);
    uint64_t limit = region_code_limit(region);
    draft->address = draft->end = address;
    draft->region = region;
    draft->count = 0;
    draft->role = BLOCK_ORIGINAL;
    draft->is_followed = false;
    draft->is_checked = region_is_volatile(region);
    while (draft->count < MAX_BLOCK_INSTRUCTIONS && draft->end < region->end) {
        struct instruction *next = &draft->instructions[draft->count];
        if (!read_instruction(next, draft->end, limit) ||
            (draft->count && arena->triggers.has_names && marks_hold(next)))
            return;
        /* Such bytes may be data, or code still to be written, so wait until they are reached. */
        if (!is_runnable(next->shape.kind) && (draft->count || !is_reached))
            return;
        refuse_if_untranslatable(next->shape.kind);
        draft->count++;
        draft->end += next->shape.length;
        /* A store may change the very next instruction, which must then be checked anew. */
        if (next->shape.kind != KIND_PLAIN ||
            (draft->is_checked &&
             (next->shape.may_store_code || draft->end - address > MAX_CHECKED_BYTES)))
            return;
    }
}
