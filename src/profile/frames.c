/* A sample's stack, from the kernel's call chain, the CPU's branch stack or a copy of the stack. */
#include "profile/replay.h"

#include <elf.h>
#include <sys/utsname.h>

enum {
    UNWOUND_FRAME_LIMIT = 1024,
    BRANCH_SIZE = sizeof(struct perf_branch_entry)
};

struct walk {
    struct replay *replay;
    const struct perf_event_attr *attr;
    struct resolved_sample *sample;
    struct space *space;
    unsigned sampled_mode;
};

/* There is room, since replay_frames makes it. */
static inline int add_frame(const struct walk *walk, unsigned mode, uint64_t address,
                            bool is_return)
{
    struct names *names = &walk->replay->names;
    uint64_t inside = address - is_return;
    ssize_t location = mode == PERF_RECORD_MISC_USER     ? names_locate(names, walk->space, inside)
                       : mode == PERF_RECORD_MISC_KERNEL ? names_locate_kernel(names, inside)
                                                         : UNKNOWN_LOCATION;
    TRY(location);
    __auto_type frames = &walk->replay->frames;
    frames->items[frames->count++] = (struct frame){address, location, is_return};
    return 0;
}

static unsigned mode_after(uint64_t marker)
{
    return marker == (uint64_t)PERF_CONTEXT_USER     ? PERF_RECORD_MISC_USER
           : marker == (uint64_t)PERF_CONTEXT_KERNEL ? PERF_RECORD_MISC_KERNEL
                                                     : PERF_RECORD_MISC_HYPERVISOR;
}

static bool reaches_kernels_limit(const struct walk *walk, size_t addresses)
{
    return addresses == (size_t)(walk->attr->sample_max_stack ?: PERF_MAX_STACK_DEPTH) &&
           !walk->replay->recording.is_ours;
}

/* A chain begins with the interrupted address. For a precise event that is a little after the
 * sampled one, which is already the first frame. */
static int add_chain(const struct walk *walk, bool wants_user_callers)
{
    struct cursor chain = walk->sample->fields->callchain;
    unsigned mode = walk->sampled_mode;
    bool is_return = false;
    size_t addresses = 0;
    uint64_t entry = 0;
    while (cursor_left(&chain) >= sizeof entry) {
        entry = cursor_u64(&chain);
        if (entry >= (uint64_t)PERF_CONTEXT_MAX) {
            mode = mode_after(entry);
            is_return = false;
            continue;
        }
        if (is_return && mode == PERF_RECORD_MISC_USER && !wants_user_callers)
            return 0;
        bool repeats_first = !addresses++ && mode == walk->sampled_mode;
        if (entry && !repeats_first)
            TRY(add_frame(walk, mode, entry, is_return));
        is_return = true;
    }
    walk->sample->is_cut = entry == PERFDATA_CUT_STACK || reaches_kernels_limit(walk, addresses);
    return 0;
}

static int add_recorded_calls(const struct walk *walk)
{
    for (struct cursor calls = walk->sample->fields->branches; cursor_left(&calls);) {
        struct cursor call = cursor_part(&calls, BRANCH_SIZE);
        TRY(add_frame(walk, PERF_RECORD_MISC_USER, cursor_u64(&call), false));
    }
    return 0;
}

static const struct mapping *find_for_unwinder(void *context, uint64_t address)
{
    const struct walk *walk = context;
    const struct mapping *mapping = space_find(walk->space, address);
    return mapping && names_open_module(&walk->replay->names, mapping->module) >= 0 ? mapping
                                                                                    : NULL;
}

static unsigned machine_of(const struct recording *recording)
{
    struct utsname here;
    uname(&here);
    const char *name = recording->architecture ?: here.machine;
    return !strcmp(name, "x86_64")                              ? EM_X86_64
           : !strcmp(name, "aarch64") || !strcmp(name, "arm64") ? EM_AARCH64
                                                                : EM_M32;
}

static int add_unwound(struct walk *walk)
{
    struct replay *replay = walk->replay;
    if (!replay->unwinder.machine)
        replay->unwinder.machine = machine_of(&replay->recording);
    uint64_t addresses[UNWOUND_FRAME_LIMIT];
    struct unwind_result result =
        unwind_sample(&replay->unwinder, walk->sample->fields, find_for_unwinder, walk, addresses,
                      LENGTH_OF(addresses));
    bool has_first = walk->sampled_mode == PERF_RECORD_MISC_USER ||
                     (result.count && ARRAY_LAST(&replay->frames)->address == addresses[0]);
    for (size_t i = has_first; i < result.count; i++)
        TRY(add_frame(walk, PERF_RECORD_MISC_USER, addresses[i], i > 0));
    walk->sample->is_cut = result.end != UNWIND_WHOLE;
    return 0;
}

int replay_frames(struct replay *replay, unsigned mode, struct resolved_sample *sample)
{
    const struct sample *fields = sample->fields;
    struct walk walk = {replay, &replay->recording.events.items[sample->event].attr, sample,
                        spaces_of(&replay->spaces, fields->origin.pid),
                        mode ?: PERF_RECORD_MISC_USER};
    size_t most = 1 + UNWOUND_FRAME_LIMIT + cursor_left(&fields->callchain) / sizeof(uint64_t) +
                  cursor_left(&fields->branches) / BRANCH_SIZE;
    if (!ARRAY_RESERVE(&replay->frames, most))
        return -ENOMEM;
    replay->frames.count = 0;

    bool has_copy = walk.attr->sample_type & PERF_SAMPLE_STACK_USER &&
                    fields->user_registers.abi != PERF_SAMPLE_REGS_ABI_NONE;
    bool has_calls = walk.attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK &&
                     cursor_left(&fields->branches);
    TRY(add_frame(&walk, walk.sampled_mode, fields->ip, false));
    TRY(add_chain(&walk, !has_copy && !has_calls));
    if (has_copy)
        TRY(add_unwound(&walk));
    else if (has_calls)
        TRY(add_recorded_calls(&walk));
    sample->frames = replay->frames.items;
    sample->frame_count = replay->frames.count;
    return 0;
}
