/* Prints the call tree without building it. Each branch that is heavy enough to show partitions its
 * own stacks among its children, so light branches cost nothing. */
#include "base/scope.h"
#include "render/report/parts.h"

#include <string.h>

enum {
    DEEPEST_INDENT = 24,
    DEPTH_LIMIT = 2048
};

struct member {
    uint32_t entry;
    uint32_t function; /* at the depth that is being sorted out */
};

struct branch {
    struct table_row row;
    uint32_t size, end; /* of its run of members */
};

typedef ARRAY(struct branch) branch_list;

struct tree_walk {
    const struct report *report;
    const struct profile_event *event;
    struct branch *by_function; /* zero between uses */
    struct member *spare;       /* room for all of them */
};

static uint32_t function_at(const struct tree_walk *walk, uint32_t entry, size_t depth)
{
    struct profile_stack stack =
        profile_stack(walk->report->profile, walk->event->entries.items[entry].stack);
    if (depth >= stack.depth)
        return NO_FUNCTION;
    return stack.functions[walk->report->view == VIEW_TREE ? stack.depth - 1 - depth : depth];
}

static void add_to_branch(const struct tree_walk *walk, const struct member *member, size_t depth)
{
    const struct profile_entry *entry = &walk->event->entries.items[member->entry];
    struct branch *branch = &walk->by_function[member->function];
    size_t leaf = walk->report->view == VIEW_TREE
                      ? profile_stack(walk->report->profile, entry->stack).depth - 1
                      : 0;
    branch->row.subject = member->function;
    branch->size++;
    weight_add(&branch->row.total, entry->weight);
    if (depth == leaf)
        weight_add(&branch->row.self, entry->weight);
    /* An inverted tree's branch has the calls of its first function that came this way. */
    if (depth == leaf || walk->report->view != VIEW_TREE)
        branch->row.calls += entry->calls;
}

static int by_weight(const void *left, const void *right)
{
    const struct branch *a = left, *b = right;
    return ORDER_OF(b->row.total.period, a->row.total.period)
               ?: ORDER_OF(a->row.subject, b->row.subject);
}

static int list_branches(const struct tree_walk *walk, struct member *members, size_t count,
                         size_t depth, branch_list *branches)
{
    for (size_t i = 0; i < count; i++)
        if ((members[i].function = function_at(walk, members[i].entry, depth)) != NO_FUNCTION)
            add_to_branch(walk, &members[i], depth);
    double least = walk->report->least_share * walk->event->total.period;
    for (size_t i = 0; i < count; i++) {
        if (members[i].function == NO_FUNCTION)
            continue;
        struct branch branch = EXCHANGE(walk->by_function[members[i].function], (struct branch){0});
        if ((branch.row.total.period || branch.row.calls) && branch.row.total.period >= least &&
            !ARRAY_PUSH(branches, branch))
            return -ENOMEM;
    }
    ARRAY_SORT(branches, by_weight);
    return 0;
}

/* Moves the members of the branches to the front, in the branches' order. */
static void gather(const struct tree_walk *walk, struct member *members, size_t count,
                   const branch_list *branches)
{
    uint32_t end = 0;
    ARRAY_EACH (branch, branches)
        walk->by_function[branch->row.subject].end = end += branch->size;
    for (size_t i = 0; i < count; i++)
        if (members[i].function != NO_FUNCTION && walk->by_function[members[i].function].end)
            walk->spare[--walk->by_function[members[i].function].end] = members[i];
    ARRAY_EACH (branch, branches)
        walk->by_function[branch->row.subject].end = 0;
    memcpy(members, walk->spare, end * sizeof *members);
}

/* Writes the cells that the event has figures for, and leaves the line open. */
static void write_cells(const struct tree_walk *walk, const char *const figures[4], size_t depth,
                        const char *name)
{
    const struct profile_event *event = walk->event;
    int width = MAX(strlen(text_grouped(event->total.period).text), 10);
    int indent = 2 + 2 * (int)MIN(depth, DEEPEST_INDENT);
    TABLE_CELLS(
        &REPORT_TABLE(walk->report, {0, 8}, {0, 8}, {1, width}, {1, CALLS_WIDTH}, {indent}, {0}),
        event->has_stacks ? figures[0] : NULL, figures[1], event->has_calls ? figures[2] : NULL,
        event->has_calls ? figures[3] : NULL,
        depth > DEEPEST_INDENT ? FORMATTED("(%zu) ", depth) : "", name);
}

static void write_branch(const struct tree_walk *walk, const struct table_row *branch, size_t depth)
{
    const struct report *report = walk->report;
    uint64_t whole = walk->event->total.period;
    write_cells(
        walk,
        (const char *[]){share_text(branch->total.period, whole).text,
                         branch->self.period ? share_text(branch->self.period, whole).text : "",
                         text_grouped(branch->total.period).text, text_grouped(branch->calls).text},
        depth, report->profile->functions.items[branch->subject].name);
    fputs(depth < DEPTH_LIMIT ? "\n" : " ...\n", report->out);
}

static int write_branches_at(const struct tree_walk *walk, struct member *members, size_t count,
                             size_t depth)
{
    AUTO(array_free) branch_list branches = {0};
    TRY(list_branches(walk, members, count, depth, &branches));
    gather(walk, members, count, &branches);
    ARRAY_EACH (branch, &branches) {
        write_branch(walk, &branch->row, depth);
        if (depth < DEPTH_LIMIT)
            TRY(write_branches_at(walk, members, branch->size, depth + 1));
        members += branch->size;
    }
    return 0;
}

int write_tree(const struct report *report, const struct profile_event *event)
{
    AUTO_FREE struct branch *branches = calloc(report->profile->functions.count, sizeof *branches);
    AUTO_FREE struct member *members = calloc(2 * event->entries.count, sizeof *members);
    if (!branches || !members)
        return -ENOMEM;
    for (size_t i = 0; i < event->entries.count; i++)
        members[i].entry = i;
    struct tree_walk walk = {report, event, branches, members + event->entries.count};
    write_cells(&walk, (const char *[]){"Total", "Self", "Inclusive", "Calls"}, 0,
                !event->has_stacks          ? "Function, with no callers recorded"
                : report->view == VIEW_TREE ? "Function, and what it calls"
                                            : "Function, and what calls it");
    if (report->least_share > 0)
        fprintf(report->out, " (from %g%% up)", 100 * report->least_share);
    putc('\n', report->out);
    return write_branches_at(&walk, members, event->entries.count, 0);
}
