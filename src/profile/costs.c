#include "profile/costs.h"

#include "base/scope.h"

#include <string.h>

enum {
    ORDINARY_DEPTH = 100 /* a loop that begins with its function is folded at any depth */
};

bool replay_uses_paths(const struct replay *replay)
{
    uint64_t flags = replay->recording.stats.flags;
    /* A path has only the cost of its whole function, and not that of each inlined part. */
    return flags & PERFDATA_STATS_HAS_PATHS &&
           !(flags & PERFDATA_STATS_EXACT && replay->names.options->inlining == INLINE_ALWAYS);
}

bool replay_uses_costs(const struct replay *replay)
{
    const struct profile_options *options = replay->names.options;
    return replay->recording.stats.flags & PERFDATA_STATS_HAS_COSTS &&
           (replay_uses_paths(replay) || options->instructions || options->lines ||
            options->inlining == INLINE_ALWAYS);
}

static int add_code(struct replay *replay, struct cursor body)
{
    const struct space *space = spaces_of(&replay->spaces, (int32_t)cursor_u64(&body));
    const struct mapping *mapping = space_find(space, cursor_u64(&body));
    if (body.overrun)
        return -EBADMSG;
    return ARRAY_PUSH(&replay->code, mapping ? *mapping : (struct mapping){0}) ? 0 : -ENOMEM;
}

static int locate(struct replay *replay, struct cost_place place, struct frame *frame)
{
    if (place.mapping > replay->code.count)
        return -EBADMSG;
    const struct mapping *mapping = place.mapping ? &replay->code.items[place.mapping - 1] : NULL;
    ssize_t location = mapping && mapping->module
                           ? names_locate_in(&replay->names, mapping, place.address)
                           : UNKNOWN_LOCATION;
    *frame = (struct frame){place.address, location};
    return MIN(location, 0);
}

static int add_notes(const struct thread_costs *thread)
{
    bool is_merged = false, is_folded = false, lacks_callers = false, lacks_functions = false;
    ARRAY_EACH (node, &thread->nodes) {
        is_merged |= node->kind == COST_MERGED;
        is_folded |= node->kind == COST_FOLDED &&
                     (node->depth > ORDINARY_DEPTH ||
                      node->callee.location != thread->nodes.items[node->parent].callee.location);
        lacks_callers |= node->kind == COST_MERGED_TOTAL && !node->site.address;
        lacks_functions |= !node_is_path(node) && !node->callee.address;
    }
    struct profile *profile = thread->replay->names.profile;
    const char *totals = lacks_functions ? "There were too many functions in them to keep apart, "
                                           "so the costs and calls of some are too low."
                         : lacks_callers ? "Functions keep their exact totals and calls, but the "
                                           "callers of some merged calls are not known."
                                         : "Functions keep their exact totals and calls.";
    if (is_merged)
        TRY(profile_add_note(
            profile,
            "There were too many call paths to keep, so the coldest are merged as " MERGED_NAME
            ". %s An object's Total is only a lower bound.",
            totals));
    return is_folded
               ? profile_add_note(profile,
                                  "Some recursive calls are folded into the earlier call of "
                                  "their function. This changes no function's total or calls.")
               : 0;
}

static int read_node(struct thread_costs *thread, uint64_t *costs)
{
    struct cost_node read;
    if (!costs_read_node(&thread->reader, &read, costs))
        return -EBADMSG;
    struct path_node node = {read.kind, read.parent, .calls = read.calls};
    if (read.kind != COST_ROOT) {
        const struct path_node *parent = &thread->nodes.items[read.parent];
        node.depth = parent->depth + 1;
        if (parent->kind > COST_CALL)
            return -EBADMSG;
        if ((thread->frame_count += node.depth) > COSTS_FRAME_LIMIT)
            return -ELOOP;
    }
    TRY(locate(thread->replay, read.site, &node.site));
    TRY(locate(thread->replay, read.callee, &node.callee));
    if (read.kind == COST_MERGED) {
        ssize_t merged = names_locate_merged(&thread->replay->names);
        TRY(merged);
        node.callee.location = merged;
    }
    /* The totals of different functions overlap, so their sum means nothing. */
    if (read.kind == COST_MERGED_TOTAL && !read.callee.address)
        memset(costs, 0, thread->event_count * sizeof *costs);
    return ARRAY_PUSH(&thread->nodes, node) ? 0 : -ENOMEM;
}

static int read_nodes(struct thread_costs *thread, size_t count)
{
    bool keeps = replay_uses_paths(thread->replay);
    for (size_t i = 0; i < count; i++) {
        size_t start = keeps ? i * thread->event_count : 0;
        struct cost_node unwanted;
        if (!ARRAY_RESERVE(&thread->costs, start + thread->event_count + 1))
            return -ENOMEM;
        if (keeps)
            TRY(read_node(thread, thread->costs.items + start));
        else if (!costs_read_node(&thread->reader, &unwanted, thread->costs.items))
            return -EBADMSG;
    }
    return add_notes(thread);
}

struct weight thread_costs_weight(const struct thread_costs *thread, size_t node, size_t event)
{
    const struct recording *recording = &thread->replay->recording;
    uint64_t cost = thread->costs.items[node * thread->event_count + event];
    return (struct weight){cost, recording->stats.flags & PERFDATA_STATS_EXACT
                                     ? cost
                                     : cost * recording->events.items[event].attr.sample_period};
}

/* A node has no site if its function was not called, but found running. */
struct frame thread_costs_caller(const struct thread_costs *thread, const struct path_node *node)
{
    const struct names *names = &thread->replay->names;
    struct frame entry = thread->nodes.items[node->parent].callee;
    return names_host(names, node->site.location) == names_host(names, entry.location) ? node->site
                                                                                       : entry;
}

int thread_costs_next(struct thread_costs *thread, struct frame *instruction)
{
    if (!cursor_left(&thread->reader.bytes))
        return 0;
    if (!costs_read_instruction(&thread->reader))
        return -EBADMSG;
    TRY(locate(thread->replay, thread->reader.last.instruction, instruction));
    return 1;
}

static int deliver(const struct thread_costs *thread, size_t event, const struct frame *frames,
                   size_t count, uint64_t period)
{
    const struct sample fields = {
        {thread->task->pid, thread->task->tid}, frames->address, .period = period};
    const struct resolved_sample sample = {&fields, event, period, thread->task, frames, count};
    return thread->replay->sink.sample(thread->replay->sink.context, &sample);
}

static int deliver_instructions(struct thread_costs *thread)
{
    struct frame frame;
    int found;
    while ((found = thread_costs_next(thread, &frame)) > 0)
        for (size_t event = 0; event < thread->event_count; event++)
            if (thread->reader.last.costs[event])
                TRY(deliver(thread, event, &frame, 1, thread->reader.last.costs[event]));
    return found;
}

/* With -c, a path gives each of its samples. Otherwise it gives one, whose period is its cost. */
static int deliver_path(const struct thread_costs *thread, size_t number)
{
    const struct recording *recording = &thread->replay->recording;
    const struct path_node *node = &thread->nodes.items[number];
    __auto_type frames = &thread->replay->frames;
    if (!ARRAY_RESERVE(frames, node->depth + 1))
        return -ENOMEM;
    frames->count = 0;
    frames->items[frames->count++] = node->callee;
    if (node->kind == COST_SAMPLE)
        node = &thread->nodes.items[node->parent];
    for (; node->parent; node = &thread->nodes.items[node->parent])
        frames->items[frames->count++] = thread_costs_caller(thread, node);
    for (size_t event = 0; event < thread->event_count; event++) {
        struct weight weight = thread_costs_weight(thread, number, event);
        uint64_t copies =
            recording->stats.flags & PERFDATA_STATS_EXACT ? !!weight.samples : weight.samples;
        /* The file has a sample for each of them, which bounds the work. */
        if (copies > 1 && __builtin_sub_overflow(thread->replay->skipped_samples, copies,
                                                 &thread->replay->skipped_samples))
            return -EBADMSG;
        for (uint64_t i = 0; i < copies; i++)
            TRY(deliver(thread, event, frames->items, frames->count, weight.period / copies));
    }
    return 0;
}

static void thread_costs_free(struct thread_costs *thread)
{
    array_free(&thread->nodes);
    array_free(&thread->costs);
}

static int play_costs(struct replay *replay, struct cursor body)
{
    AUTO(thread_costs_free) struct thread_costs thread = {replay, .reader.bytes = body};
    struct costs_header header;
    if (!costs_read_header(&thread.reader, &header) ||
        header.event_count > replay->recording.events.count)
        return -EBADMSG;
    TRY(replay_add_events(replay));
    thread.event_count = header.event_count;
    thread.task = replay_task(replay, (int32_t)header.pid, (int32_t)header.tid);
    if (!thread.task)
        return -ENOMEM;
    TRY(read_nodes(&thread, header.node_count));
    if (!thread.nodes.count)
        return deliver_instructions(&thread);
    if (replay->sink.paths)
        return replay->sink.paths(replay->sink.context, &thread);
    for (size_t i = 0; i < thread.nodes.count; i++)
        if (node_is_path(&thread.nodes.items[i]))
            TRY(deliver_path(&thread, i));
    return 0;
}

int replay_extension(struct replay *replay, const struct perfdata_record *record)
{
    if (!replay_uses_costs(replay))
        return 0;
    return (record->misc == PERFDATA_EXTENSION_CODE ? add_code : play_costs)(replay, record->body);
}
