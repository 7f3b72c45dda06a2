#include "translator/instruments/simulation/blocks.h"

#include "base/random.h"
#include "exact/call_tree.h"
#include "translator/runtime/arena.h"
#include "translator/runtime/own_memory.h"

enum {
    OPERATIONS_AT_ONCE = 1 << 16
};

struct simulated_block *simulated_blocks;
_Atomic uint32_t simulated_block_relocations;
static struct map numbers; /* by a hash of the address and the bytes */

static struct operation *room_for(size_t count)
{
    static struct operation *next, *end;
    if ((size_t)(end - next) < count) {
        next = reserve(OPERATIONS_AT_ONCE * sizeof *next);
        end = next + OPERATIONS_AT_ONCE;
    }
    return EXCHANGE(next, next + count);
}

/* Each lane accesses memory by itself, and passes what it has loaded on to the instruction. */
static void split_into_lanes(struct operation *operations, size_t lanes)
{
    struct operation *whole = &operations[lanes], lane = *whole;
    lane.class = CLASS_NOP;
    lane.length = 0;
    lane.is_logged = lane.is_fused = true;
    lane.targets[0] = whole->loads ? LANES_REGISTER : NEVER_READ;
    lane.targets[1] = NEVER_READ;
    for (size_t i = 0; i < lanes; i++) {
        operations[i] = lane;
        lane.sources[2] = whole->loads ? LANES_REGISTER : lane.sources[2];
    }
    whole->sources[2] = lane.sources[2];
    whole->loads = whole->stores = false;
}

/* By this operation, or by a later one through the same registers. */
static bool is_written(const struct operation *access, const struct operation *end)
{
    const uint8_t *registers = access->address_sources;
    for (const struct operation *each = access; each < end && registers[0] != NEVER_WRITTEN;
         each++) {
        if (each->stores && !memcmp(each->address_sources, registers, sizeof each->address_sources))
            return true;
        if (each->targets[0] == registers[0])
            break;
    }
    return access->stores;
}

static struct simulated_block describe(const struct translation *translation)
{
    size_t lanes = operation_of(translation->instructions)->lanes;
    struct operation *operations = room_for(lanes + translation->count);
    struct simulated_block block = {translation->address, .operations = operations,
                                    .size = translation->end - translation->address,
                                    .count = lanes + translation->count,
                                    .kind = translation_last(translation)->info.kind};
    for (size_t i = 0; i < translation->count; i++)
        operations[lanes + i] = *operation_of(&translation->instructions[i]);
    if (lanes)
        split_into_lanes(operations, lanes);
    for (size_t i = 0; i < block.count; i++)
        if (operations[i].is_logged) {
            block.store_mask |= (operations[i].stores && !operations[i].loads)
                                << block.access_count;
            block.write_mask |= is_written(&operations[i], operations + block.count)
                                << block.access_count++;
        }
    return block;
}

uint32_t simulated_block_number(const struct translation *translation, uint64_t tag)
{
    uint32_t mapping_number = tag >> LOCATION_ADDRESS_BITS;
    uint64_t key = mix_bits(translation->address);
    for (size_t i = 0; i < translation->count; i++)
        for (size_t byte = 0; byte < translation->instructions[i].info.length; byte++)
            key = key * 0x100000001b3 + translation->instructions[i].bytes[byte] + 1;
    uint64_t *number = checked_memory(map_upsert(&numbers, key));
    if (*number) {
        if (EXCHANGE(simulated_blocks[*number].mapping_number, mapping_number) != mapping_number)
            simulated_block_relocations++;
        return *number;
    }
    if (numbers.count == MAX_SIMULATED_BLOCKS)
        stop_program(
            "it ran more than 8 million different blocks, which is all that can be simulated");
    if (!simulated_blocks)
        simulated_blocks = reserve(MAX_SIMULATED_BLOCKS * sizeof *simulated_blocks);
    simulated_blocks[numbers.count] = describe(translation);
    simulated_blocks[numbers.count].mapping_number = mapping_number;
    return *number = numbers.count;
}

uint64_t simulated_location(const struct simulated_block *block, size_t place)
{
    uint64_t address = block->address;
    while (place--)
        address += block->operations[place].length;
    return (uint64_t)block->mapping_number << LOCATION_ADDRESS_BITS | address;
}

size_t simulated_place_of_access(const struct simulated_block *block, size_t access)
{
    size_t place = 0;
    while (!block->operations[place].is_logged || access--)
        place++;
    return place;
}

size_t simulated_place_of_address(const struct simulated_block *block, uint64_t address)
{
    size_t place = 0;
    for (uint64_t end = block->address; (end += block->operations[place].length) <= address;)
        place++;
    return place;
}
