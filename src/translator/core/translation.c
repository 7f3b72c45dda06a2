#include "translator/core/translation.h"

#include "base/array.h"
#include "translator/core/instrument.h"
#include "translator/core/invalidate.h"
#include "translator/core/write_protection.h"
#include "translator/runtime/arena.h"

bool code_source_at(struct code_source *source, enum version version, uint64_t address)
{
    const struct mapping *mapping = mapping_of_code(address);
    if (!mapping)
        return false;
    *source = (struct code_source){current_cache, version, mapping, mapping->start, mapping->end};
    source->is_volatile = write_protection_leaves_volatile(mapping, address);
    if (mappings_may_block || mapping_is_volatile(mapping)) {
        source->start = round_down(address, PAGE_BYTES);
        source->end = source->start + PAGE_BYTES;
    }
    return true;
}

bool code_is_stable(uint64_t address)
{
    const struct mapping *mapping = mapping_of_code(address);
    return mapping && !write_protection_leaves_volatile(mapping, address);
}

static bool is_within(const struct code_source *source, uint64_t address)
{
    return address >= source->start && address < source->end;
}

static bool begins_block(const struct translation *translation, const struct instruction *next)
{
    INSTRUMENTS_WITH (begins_block)
        if (instrument->begins_block(translation, next))
            return true;
    return false;
}

static bool is_runnable(enum instruction_kind kind)
{
    return kind != KIND_INVALID && kind != KIND_UNSUPPORTED;
}

/* A store may change the very next instruction, which must then be checked anew. */
static bool ends_block(struct translation *translation, const struct instruction *last)
{
    translation->may_switch_stack =
        instruments.watch_stacks &&
        instruction_may_switch_stack(translation->instructions, translation->count);
    return last->info.kind != KIND_PLAIN || translation->may_switch_stack ||
           (translation->is_checked &&
            (last->info.may_store_code ||
             translation->end - translation->address > MAX_CHECKED_BYTES));
}

void translation_read(struct translation *translation, const struct code_source *source,
                      uint64_t address, bool is_reached)
{
    /* The program has not been here, so its code is not in the processor's cache. */
    __builtin_prefetch((const char *)address + 64);
    __builtin_prefetch((const char *)address + 128);
    translation->source = *source;
    translation->address = translation->end = address;
    translation->count = 0;
    translation->role = BLOCK_ORIGINAL;
    translation->is_followed = translation->continues_trace = translation->may_switch_stack = false;
    translation->is_prefix = false;
    translation->is_checked = source->is_volatile;
    /* Only an instruction that a thread has reached may lead into a page that could block. */
    uint64_t limit = mapping_code_limit(source->mapping);
    uint64_t later_limit = mappings_may_block ? source->end : limit;
    while (translation->count < MAX_BLOCK_INSTRUCTIONS && is_within(source, translation->end)) {
        struct instruction *next = &translation->instructions[translation->count];
        bool is_certain = is_reached && !translation->count;
        if (!instruction_read(next, translation->end, is_certain ? limit : later_limit) ||
            (instruments.split_blocks && translation->count && begins_block(translation, next)))
            return;
        /* Such bytes may be data, or code still to be written, so wait until they are reached. */
        if (!is_runnable(next->info.kind) && !is_certain)
            return;
        if (next->info.kind == KIND_UNSUPPORTED)
            stop_program(instruction_refusal(next));
        /* An instruction that reaches into volatile memory is a checked block by itself. */
        if (next_address(next) > source->end && !source->is_volatile &&
            !code_is_stable(source->end)) {
            if (translation->count)
                return;
            translation->is_checked = true;
        }
        translation->count++;
        translation->end += next->info.length;
        if (ends_block(translation, next))
            return;
    }
}

static void note_page(const struct translation *translation, uint64_t address)
{
    if ((address ^ translation->address) >= PAGE_BYTES)
        cache_add_page(translation->source.cache, address);
}

/* Nothing drops a block when what it peeked at changes, and generated code does change. */
bool translation_peek(const struct translation *translation, uint64_t address,
                      struct instruction *instruction)
{
    const struct code_source *source = &translation->source;
    if (!source->mapping->is_pristine || !is_within(source, address) ||
        !instruction_read(instruction, address, source->end))
        return false;
    note_page(translation, address);
    note_page(translation, next_address(instruction) - 1);
    return true;
}

struct step *translation_add_block(struct translation *translation)
{
    const struct block described = {
        translation->address,
        .step_count = translation->count,
        .role = translation->role,
        .version = translation->source.version,
        .is_fallen_into = translation->role == BLOCK_TRACE_REST,
        .is_checked = translation->is_checked,
        .is_prefix = translation->is_prefix,
    };
    struct cache *cache = translation->source.cache;
    note_page(translation, translation->end - 1);
    translation->block = cache_add(cache, &described, translation->instructions);
    /* Write protection is lifted in a signal handler, where protection keys may forbid reading the
     * code. */
    if (!translation->is_checked && mapping_is_volatile(translation->source.mapping))
        suspend_prepare(translation->block);
    return block_steps(cache, translation->block);
}
