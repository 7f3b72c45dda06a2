/* Builds a sample's call chain by unwinding, from frame pointers or from branch records. */
#pragma once

#include "record/python/frames.h"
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
    struct python_frames python;
    uint64_t chain[MOST_FRAMES], stack_pointers[MOST_FRAMES];
};

void stacks_init(struct stacks *stacks, enum call_graph call_graph, struct processes *processes);
/* Fills `chain` in perf's form, with PERFDATA_CUT_STACK if need be, and returns its length. Without
 * call graphs it holds just the sampled address. A sample in Python's evaluator begins with the
 * address of its Python line instead. */
size_t stacks_make_chain(struct stacks *stacks, const struct sample *sample, bool is_in_kernel);
void stacks_free(struct stacks *stacks);
