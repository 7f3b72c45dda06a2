#include "perfdata/costs.h"

enum {
    NEW_MAPPING = 1,
    NEW_COSTS = 2,
    FLAG_BITS = 2,
    LONGEST_NUMBER = 10,
    SHORTEST_NODE = 6,
};

static void write_number(struct costs_writer *writer, uint64_t number)
{
    __auto_type bytes = &writer->bytes;
    if (!ARRAY_RESERVE(bytes, bytes->count + LONGEST_NUMBER)) {
        writer->is_out_of_memory = true;
        return;
    }
    for (; number > 0x7f; number >>= 7)
        bytes->items[bytes->count++] = number | 0x80;
    bytes->items[bytes->count++] = number;
}

static inline uint64_t read_number(struct costs_reader *reader)
{
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint64_t byte = cursor_u8(&reader->bytes);
        number |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
    reader->bytes.overrun = true;
    return 0;
}

/* User addresses leave room for the flags. */
static void write_place(struct costs_writer *writer, struct cost_place *last,
                        struct cost_place place, unsigned flags)
{
    uint64_t step = place.address - last->address;
    flags |= place.mapping != last->mapping ? NEW_MAPPING : 0;
    write_number(writer, (step << 1 ^ -(step >> 63)) << FLAG_BITS | flags);
    if (flags & NEW_MAPPING)
        write_number(writer, place.mapping);
    *last = place;
}

/* Returns the flags. */
static unsigned read_place(struct costs_reader *reader, struct cost_place *place)
{
    uint64_t number = read_number(reader), step = number >> FLAG_BITS;
    place->address += step >> 1 ^ -(step & 1);
    if (number & NEW_MAPPING)
        place->mapping = read_number(reader);
    return number;
}

static void write_costs(struct costs_writer *writer, const uint64_t *costs)
{
    uint64_t mask = 0;
    for (size_t i = 0; i < writer->last.event_count; i++)
        mask |= (uint64_t)(costs[i] != 0) << i;
    write_number(writer, mask);
    for (; mask; mask &= mask - 1)
        write_number(writer, costs[__builtin_ctzll(mask)]);
}

static void read_costs(struct costs_reader *reader, uint64_t *costs)
{
    uint64_t mask = read_number(reader);
    for (size_t i = 0; i < reader->last.event_count; i++)
        costs[i] = mask >> i & 1 ? read_number(reader) : 0;
}

void costs_write_header(struct costs_writer *writer, struct costs_header header)
{
    writer->last.event_count = header.event_count;
    write_number(writer, header.pid);
    write_number(writer, header.tid);
    write_number(writer, header.event_count);
    write_number(writer, header.node_count);
}

bool costs_read_header(struct costs_reader *reader, struct costs_header *header)
{
    header->pid = read_number(reader);
    header->tid = read_number(reader);
    header->event_count = reader->last.event_count = read_number(reader);
    header->node_count = read_number(reader);
    return !reader->bytes.overrun && header->event_count <= COSTS_EVENT_LIMIT &&
           header->node_count <= cursor_left(&reader->bytes) / SHORTEST_NODE;
}

void costs_write_node(struct costs_writer *writer, const struct cost_node *node,
                      const uint64_t *costs)
{
    write_number(writer, node->kind);
    write_number(writer, writer->last.node_count++ - node->parent);
    write_place(writer, &writer->last.site, node->site, 0);
    write_place(writer, &writer->last.callee, node->callee, 0);
    write_number(writer, node->calls);
    write_costs(writer, costs);
}

bool costs_read_node(struct costs_reader *reader, struct cost_node *node, uint64_t *costs)
{
    uint64_t number = reader->last.node_count++, kind = read_number(reader);
    uint64_t distance = read_number(reader);
    read_place(reader, &reader->last.site);
    read_place(reader, &reader->last.callee);
    *node = (struct cost_node){kind % COST_KINDS, number - distance, reader->last.site,
                               reader->last.callee, read_number(reader)};
    read_costs(reader, costs);
    return !reader->bytes.overrun && kind < COST_KINDS && (kind == COST_ROOT) == !number &&
           distance <= number && !distance == !number;
}

void costs_write_instruction(struct costs_writer *writer, struct cost_place place,
                             const uint64_t *costs)
{
    bool differs = false;
    for (size_t i = 0; i < writer->last.event_count; i++) {
        differs |= writer->last.costs[i] != costs[i];
        writer->last.costs[i] = costs[i];
    }
    write_place(writer, &writer->last.instruction, place, differs ? NEW_COSTS : 0);
    if (differs)
        write_costs(writer, costs);
}

bool costs_read_instruction(struct costs_reader *reader)
{
    if (read_place(reader, &reader->last.instruction) & NEW_COSTS)
        read_costs(reader, reader->last.costs);
    return !reader->bytes.overrun;
}
