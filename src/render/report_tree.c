/* The call tree as text. It is never built: each branch that is heavy enough to show sorts out its
 * own stacks, so the light ones cost nothing. */
#include "base/scope.h"
#include "render/report_parts.h"

enum {
    DEEPEST_INDENT = 24,
    DEPTH_LIMIT = 2048,
    NO_FUNCTION = UINT32_MAX
};

struct member {
    uint32_t entry;
    uint32_t function; /* at the depth that is being sorted out */
};

struct tree_walk {
    const struct report *report;
    const struct profile_event *event;
    uint64_t *periods; /* by function; zero between uses */
};

static uint32_t function_at(const struct tree_walk *walk, uint32_t entry, size_t depth)
{
    struct profile_stack stack =
        profile_stack(walk->report->profile, walk->event->entries.items[entry].stack);
    if (depth >= stack.depth)
        return NO_FUNCTION;
    return stack.functions[walk->report->view == VIEW_TREE ? stack.depth - 1 - depth : depth];
}

static int list_branches(const struct tree_walk *walk, struct member *members, size_t count,
                         size_t depth, profile_table *branches)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t function = members[i].function = function_at(walk, members[i].entry, depth);
        if (function != NO_FUNCTION)
            walk->periods[function] += walk->event->entries.items[members[i].entry].weight.period;
    }
    double least = walk->report->least_share * walk->event->total.period;
    for (size_t i = 0; i < count; i++) {
        uint32_t function = members[i].function;
        uint64_t period = function == NO_FUNCTION ? 0 : EXCHANGE(walk->periods[function], 0);
        if (period && period >= least &&
            !ARRAY_PUSH(branches, (struct table_row){function, .total.period = period}))
            return -ENOMEM;
    }
    table_sort_by_total(branches);
    return 0;
}

/* Moves the members of a branch to the front, and returns how many they are. */
static size_t gather(const struct tree_walk *walk, struct member *members, size_t count,
                     size_t depth, struct table_row *branch)
{
    size_t gathered = 0;
    for (size_t i = 0; i < count; i++) {
        if (members[i].function != branch->subject)
            continue;
        const struct profile_entry *entry = &walk->event->entries.items[members[i].entry];
        size_t leaf = walk->report->view == VIEW_TREE
                          ? profile_stack(walk->report->profile, entry->stack).depth - 1
                          : 0;
        if (depth == leaf)
            weight_add(&branch->self, entry->weight);
        members[i] = EXCHANGE(members[gathered], members[i]);
        gathered++;
    }
    return gathered;
}

static void write_branch(const struct tree_walk *walk, const struct table_row *branch, size_t depth)
{
    const struct report *report = walk->report;
    uint64_t whole = walk->event->total.period;
    size_t column =
        fprintf(report->out, "%8s%8s  %*s", share_text(branch->total.period, whole).text,
                branch->self.period ? share_text(branch->self.period, whole).text : "",
                2 * (int)MIN(depth, DEEPEST_INDENT), "");
    if (depth > DEEPEST_INDENT)
        column += fprintf(report->out, "(%zu) ", depth);
    write_name(report, column, report->profile->functions.items[branch->subject].name);
    fputs(depth < DEPTH_LIMIT ? "\n" : " ...\n", report->out);
}

static int write_branches_at(const struct tree_walk *walk, struct member *members, size_t count,
                             size_t depth)
{
    AUTO(array_free) profile_table branches = {0};
    TRY(list_branches(walk, members, count, depth, &branches));
    ARRAY_EACH (branch, &branches) {
        size_t gathered = gather(walk, members, count, depth, branch);
        write_branch(walk, branch, depth);
        if (depth < DEPTH_LIMIT)
            TRY(write_branches_at(walk, members, gathered, depth + 1));
        members += gathered;
        count -= gathered;
    }
    return 0;
}

int write_tree(const struct report *report, const struct profile_event *event)
{
    AUTO_FREE uint64_t *periods = calloc(report->profile->functions.count, sizeof *periods);
    AUTO_FREE struct member *members = calloc(event->entries.count, sizeof *members);
    if (!periods || !members)
        return -ENOMEM;
    for (size_t i = 0; i < event->entries.count; i++)
        members[i].entry = i;
    fprintf(report->out, "%8s%8s  Function, and %s", "Total", "Self",
            report->view == VIEW_TREE ? "what it calls" : "what calls it");
    if (report->least_share > 0)
        fprintf(report->out, " (from %g%% up)", 100 * report->least_share);
    putc('\n', report->out);
    struct tree_walk walk = {report, event, periods};
    return write_branches_at(&walk, members, event->entries.count, 0);
}
