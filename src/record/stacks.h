/* Builds a sample's call chain by unwinding, from frame pointers or from branch records. */
#pragma once

#include "record/processes.h"
#include "unwind/unwind.h"

enum {
    MOST_FRAMES = 4096
};

struct stacks {
    enum call_graph call_graph;
    const struct spaces *spaces;
    struct unwinder unwinder;
    size_t branch_depth; /* how many calls the PMU remembers */
    uint64_t whole, cut;
    bool has_touched; /* pages were mapped, so that later samples of that stack are whole */
    uint64_t chain[MOST_FRAMES];
};

void stacks_init(struct stacks *stacks, enum call_graph call_graph, const struct spaces *spaces);
/* Fills `chain` in perf's form, with PERFDATA_CUT_STACK if need be, and returns its length. Without
 * call graphs it holds just the sampled address. */
size_t stacks_make_chain(struct stacks *stacks, const struct sample *sample, bool is_in_kernel);
