#include "profile/wait_sample.h"

#include "base/scope.h"

static bool is_in_scheduler(const struct profile *profile, uint32_t number)
{
    return object_of(profile, number)->in_kernel &&
           strstr(profile->functions.items[number].name, "sched");
}

size_t scheduler_depth(const struct profile *profile, struct profile_stack stack)
{
    size_t depth = 0;
    while (depth + 1 < stack.depth && is_in_scheduler(profile, stack.functions[depth]))
        depth++;
    return depth;
}

static ssize_t add_leaf(struct profile *profile, enum thread_state state, const char *reason,
                        bool has_stack)
{
    const char *text = state == THREAD_RUNNING    ? UNSAMPLED_TEXT
                       : state == THREAD_RUNNABLE ? "waiting for a CPU"
                       : *reason                  ? reason
                       : has_stack                ? "blocked"
                                                  : "blocked, with no stack";
    ssize_t object = profile_add_object(profile, WAIT_OBJECT, "");
    return object < 0 ? object : profile_add_function(profile, FORMATTED("[%s]", text), object);
}

int wait_sample_read(struct wait_sample *wait, struct own_code *own, struct names *names,
                     const struct resolved_sample *sample, uint32_t *functions, size_t count)
{
    struct cursor raw = sample->fields->raw;
    if (!raw.at)
        return -EBADMSG;
    uint64_t time = sample->fields->origin.time, since = cursor_u64(&raw), until = cursor_u64(&raw);
    uint32_t state = cursor_u32(&raw), is_estimated = cursor_u32(&raw);
    const char *reason = cursor_string(&raw);
    if (raw.overrun || state >= THREAD_STATES || until > since || since > time)
        return -EBADMSG;
    *wait = (struct wait_sample){
        time - since, time - until, is_estimated,
        (struct wait_site){NO_FUNCTION, {NO_FUNCTION, NO_FUNCTION}, NO_FUNCTION, state},
        names->locations.items[sample->frames[0].location].instruction};
    struct profile_stack stack = {functions, sample->fields->ip ? count : 0};
    if (stack.depth)
        TRY(own_code_find(own, names, sample, stack, &wait->site, &wait->instruction));
    wait->stack = stack;
    if (state == THREAD_RUNNING && stack.depth)
        return 0;
    ssize_t leaf = add_leaf(names->profile, state, reason, stack.depth);
    TRY(leaf);
    size_t skipped = scheduler_depth(names->profile, stack);
    memmove(functions + 1, functions + skipped, (stack.depth - skipped) * sizeof *functions);
    functions[0] = wait->site.leaf = leaf;
    wait->stack.depth += 1 - skipped;
    return 0;
}
