#include "record/python/frames.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/proc/memory.h"
#include "record/stats.h"

#include <sys/mman.h>

enum {
    /* A later reading says too little about its sample. With a hook, those that it missed come
     * in a run, as at the start, and would all be charged to one moment. */
    FAIR_DELAY_NS = 50 * NS_PER_MS,
    FAIR_DELAY_IF_HOOKED_NS = NS_PER_MS,
    NOTED_SHARE = 20 /* one stack in so many */
};

static const struct python_interpreter *interpreter_in(struct python_frames *python,
                                                       struct object *object)
{
    const uint64_t *known = map_find(&python->interpreters, (uintptr_t)object);
    if (known)
        return (const void *)(uintptr_t)*known;
    AUTO_FREE struct python_interpreter *found = malloc(sizeof *found);
    if (found && !python_interpreter_find(object, found))
        free(TAKE(found));
    if (found && *found->unsupported)
        python->unsupported = found->unsupported;
    return map_put(&python->interpreters, (uintptr_t)object, (uintptr_t)found) ? TAKE(found) : NULL;
}

/* Sets each frame's kind. Gives no layout if none is in an interpreter that can be read. */
static struct python_runtime classify(struct python_frames *python, const struct space *space,
                                      const struct joined_stack *stack)
{
    struct python_runtime runtime = {0};
    const struct mapping *mapping = NULL;
    const struct python_interpreter *interpreter = NULL;
    for (size_t i = 0; i < stack->count; i++) {
        uint64_t address = stack->addresses[i] - (i > 0), linked;
        if (!mapping || address < mapping->start || address >= mapping->end) {
            mapping = space_find(space, address);
            struct object *object = mapping ? mapping->module->object : NULL;
            interpreter = object ? interpreter_in(python, object) : NULL;
        }
        uint8_t *kind = &python->kinds.items[i];
        *kind = mapping && !mapping->module->build_id.size ? NATIVE_GENERATED : NATIVE_OTHER;
        if (!interpreter || *interpreter->unsupported ||
            !mapping_linked_address(mapping, address, &linked))
            continue;
        *kind = linked - interpreter->evaluator < interpreter->evaluator_size ? NATIVE_EVALUATOR
                                                                              : NATIVE_INTERPRETER;
        runtime =
            (struct python_runtime){&interpreter->layout, interpreter->runtime + address - linked};
    }
    return runtime;
}

static int map_functions(struct python_frames *python, const struct sample_id *origin)
{
    struct spaces *spaces = &python->processes->spaces;
    if (!python->module) {
        struct module *module = spaces_module(spaces, PYTHON_PATH, (struct build_id){0});
        if (!module || !(module->object = module->object ?: python_code_create()))
            return -ENOMEM;
        TRY(python_functions_init(&python->functions));
        python->readings.functions = python->walker.code.functions = &python->functions;
        python->module = module;
    }
    if (space_find(spaces_of(spaces, (int32_t)origin->pid), PYTHON_CODE_START))
        return 0;
    const struct code_mapping mapping = {*origin, .protection = PROT_READ | PROT_EXEC,
                                         .flags = MAP_PRIVATE, .misc = PERF_RECORD_MISC_USER};
    return processes_map_module(
        python->processes, mapping,
        (struct mapping){PYTHON_CODE_START, PYTHON_CODE_END, PYTHON_CODE_START, python->module});
}

/* Whether the thread is still in the call that the evaluator had made, as a blocked one is. Those
 * frames hold the evaluator's registers, and so its place in the bytecode. */
static bool has_stayed(struct python_frames *python, const struct sample *sample,
                       const struct native_stack *native)
{
    size_t evaluator = native_first_evaluator(native);
    if (!evaluator || evaluator == native->count)
        return false;
    uint64_t start = native->stack_pointers[0];
    size_t size = MIN(native->stack_pointers[MIN(evaluator + 1, native->count - 1)] - start,
                      cursor_left(&sample->stack));
    return size && ARRAY_RESERVE(&python->live_stack, size) &&
           memory_read((pid_t)sample->origin.tid, start, python->live_stack.items, size) ==
               (ssize_t)size &&
           !memcmp(python->live_stack.items, sample->stack.at, size);
}

/* On a busy CPU the hook runs late, but often the thread has had to wait as well. */
static bool was_in_place(const struct python_reading *reading, const struct sample *sample,
                         uint64_t stack_pointer)
{
    uint64_t start = MAX(reading->window_start, stack_pointer);
    uint64_t end = MIN(reading->window_start + reading->window_size,
                       stack_pointer + cursor_left(&sample->stack));
    return reading->is_prompt ||
           (start < end && !memcmp(reading->window + (start - reading->window_start),
                                   sample->stack.at + (start - stack_pointer), end - start));
}

/* False if the native stack is to stay as it is. */
static bool join(struct python_frames *python, const struct sample *sample,
                 struct python_runtime runtime, const struct native_stack *native,
                 struct joined_stack *joined)
{
    const struct sample_id *origin = &sample->origin;
    struct python_reading reading;
    bool has_reading =
        readings_take(&python->readings, origin, &reading) && reading.runtime == runtime.address;
    if (has_reading && was_in_place(&reading, sample, native->stack_pointers[0]) &&
        python_join(native, reading.stack, joined))
        return ++python->joined;
    if (native_first_evaluator(native) == native->count && !(has_reading && native->is_cut))
        return false;
    struct python_stack now;
    int code = python_walk(&python->walker, runtime, (pid_t)origin->pid, (pid_t)origin->tid, &now);
    python->was_refused |= code == -EPERM;
    if (code == -EPERM)
        return false;
    if (now.count && has_stayed(python, sample, native) && python_join(native, now, joined))
        return ++python->joined;
    if (clock_now_ns() - origin->time >
        (python->readings.hook ? FAIR_DELAY_IF_HOOKED_NS : FAIR_DELAY_NS))
        now = (struct python_stack){0};
    python_join_marked(native, has_reading ? reading.stack : now, joined);
    return ++python->marked;
}

void python_frames_add(struct python_frames *python, const struct sample *sample,
                       const uint64_t *stack_pointers, struct joined_stack *stack)
{
    pid_t pid = (pid_t)sample->origin.pid;
    if (!ARRAY_RESERVE(&python->kinds, stack->count))
        return;
    struct python_runtime runtime =
        classify(python, spaces_of(&python->processes->spaces, pid), stack);
    if (!runtime.layout || !ARRAY_RESERVE(&python->addresses, stack->capacity) ||
        map_functions(python, &sample->origin) < 0 ||
        (python->sampler && readings_follow(&python->readings, python->sampler, pid, runtime) < 0))
        return;
    const struct native_stack native = {stack->addresses, stack_pointers, python->kinds.items,
                                        stack->count, stack->is_cut};
    struct joined_stack joined = {python->addresses.items, stack->capacity};
    if (!join(python, sample, runtime, &native, &joined) ||
        python_functions_publish(&python->functions, python->module->object) < 0)
        return;
    memcpy(stack->addresses, joined.addresses, joined.count * sizeof *joined.addresses);
    stack->count = joined.count;
    stack->is_cut = joined.is_cut;
}

int python_frames_note(const struct python_frames *python, struct intern *notes, tly_error *error)
{
    if (python->unsupported)
        TRY(note_add(notes, error,
                     "%s has only native frames: Python functions are named in the usual builds of "
                     "CPython 3.%d to 3.%d",
                     python->unsupported, PYTHON_OLDEST_MINOR, PYTHON_NEWEST_MINOR));
    if (python->was_refused)
        TRY(note_add(notes, error,
                     "Python functions are missing, because the process's memory may not be read; "
                     "that needs root, or its owner with kernel.yama.ptrace_scope at 0"));
    uint64_t total = python->joined + python->marked;
    if (python->sampler && python->marked >= NOTED_SHARE && python->marked * NOTED_SHARE > total)
        TRY(note_add(notes, error,
                     "%s of %s Python stacks could not be read in time, and are marked %s or %s",
                     text_grouped(python->marked).text, text_grouped(total).text,
                     PYTHON_UNCERTAIN_NAME, PYTHON_UNREAD_NAME));
    return 0;
}

void python_frames_leave_sampler(struct python_frames *python)
{
    readings_stop(&python->readings);
    python->sampler = NULL;
}

void python_frames_free(struct python_frames *python)
{
    MAP_EACH (entry, &python->interpreters)
        free((void *)(uintptr_t)entry->value);
    map_free(&python->interpreters);
    python_functions_free(&python->functions);
    python_walker_free(&python->walker);
    array_free(&python->kinds);
    array_free(&python->live_stack);
    array_free(&python->addresses);
}
