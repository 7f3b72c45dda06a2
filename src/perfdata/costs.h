/* The contents of a PERFDATA_EXTENSION_COSTS: what one thread of an exact recording cost, by
 * instruction and by path of calls. Every number is an unsigned LEB128, and a difference has its
 * sign in the lowest bit.
 *
 *   the process ID, the thread ID, the number of events, and the number of nodes
 *   each node: its kind, how far before it its parent is, its site, its callee, its calls, costs
 *   to the end, each instruction: its place, and its costs unless they are the last one's
 *
 * A place is the difference from the last address of its sort, shifted left by two. Bit 0 says that
 * another mapping's number follows, and bit 1 that an instruction has new costs. Costs are a mask
 * of the events that have any, and then those amounts. An instruction may appear several times. */
#pragma once

#include "base/array.h"
#include "base/cursor.h"

enum {
    COSTS_EVENT_LIMIT = 64,
    COSTS_FRAME_LIMIT = 1 << 28, /* the sum of the depths of a tree's nodes */
};

struct cost_place {
    uint64_t address;
    uint32_t mapping; /* the Nth PERFDATA_EXTENSION_CODE of the recording, from 1; 0 is nowhere */
};

enum cost_node_kind {
    COST_ROOT,   /* the first node */
    COST_CALL,   /* its costs are the callee's own on this path */
    COST_FOLDED, /* a recursive call, whose cost is in an ancestor of the same function */
    COST_SAMPLE, /* the callee is a sampled instruction, and the costs are numbers of samples */
    COST_MERGED, /* all paths below its parent that were too cold to be kept */
    /* These two are no paths. They hold what the merged paths had for one site and callee: calls
     * and self cost, and the inclusive cost of the calls that were not inside that same callee.
     * The site, or also the callee, is 0 for what the translator had no room to keep apart. */
    COST_MERGED_SELF,
    COST_MERGED_TOTAL,
    COST_KINDS
};

struct cost_node {
    enum cost_node_kind kind;
    uint32_t parent;
    struct cost_place site, callee;
    uint64_t calls;
};

struct costs_header {
    uint32_t pid, tid;
    size_t event_count, node_count;
};

/* What writer and reader both remember of the items before. */
struct costs_history {
    size_t event_count, node_count;
    struct cost_place site, callee, instruction;
    uint64_t costs[COSTS_EVENT_LIMIT]; /* of the last instruction */
};

/* A zeroed one is empty. Call the functions in the order of the format. */
struct costs_writer {
    ARRAY(uint8_t) bytes;
    bool is_out_of_memory;
    struct costs_history last;
};

void costs_write_header(struct costs_writer *writer, struct costs_header header);
void costs_write_node(struct costs_writer *writer, const struct cost_node *node,
                      const uint64_t *costs);
void costs_write_instruction(struct costs_writer *writer, struct cost_place place,
                             const uint64_t *costs);

/* Set `bytes` and zero the rest. Each function returns false if the bytes are damaged. */
struct costs_reader {
    struct cursor bytes;
    struct costs_history last;
};

bool costs_read_header(struct costs_reader *reader, struct costs_header *header);
bool costs_read_node(struct costs_reader *reader, struct cost_node *node, uint64_t *costs);
/* Leaves it in `last.instruction` and `last.costs`. */
bool costs_read_instruction(struct costs_reader *reader);
