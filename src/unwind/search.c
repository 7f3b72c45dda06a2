#include "unwind/search.h"

#include "object/go_table.h"
#include "unwind/calls.h"
#include "unwind/code.h"

enum {
    LARGEST_FRAME = 1 << 20,
    TRIAL_DEPTH = 64,
    MOST_TRIALS = 256,        /* of each kind of call */
    RIVAL_DISTANCE = 64 << 10 /* how far the search goes on once it has an answer */
};

struct search {
    const struct walk *from;
    struct walk scan;
    struct function function; /* the walk's */
    bool is_hidden;           /* the record is not its own, but its caller's */
    uint64_t bottom;          /* of the frame that holds the record */
};

static bool is_in_copy(struct search *search, uint64_t record)
{
    uint64_t caller;
    return stack_read(&search->scan.stack, record + WORD, &caller);
}

/* Whether the words at `record` could be a frame record. `target` is as for call_ends_at. */
static bool could_be_record(struct search *search, uint64_t record, uint64_t *target)
{
    struct walk *scan = &search->scan;
    uint64_t caller, next;
    if (!stack_read(&scan->stack, record + WORD, &caller) ||
        !call_ends_at(scan, caller & scan->machine->address_mask, target) ||
        !stack_read(&scan->stack, record, &next))
        return false;
    bool leads_up = next - record - 1 < LARGEST_FRAME;
    if (!scan->object)
        return leads_up;                            /* generated code keeps a chain of records */
    return !search->is_hidden || leads_up || !next; /* and so does all of arm64's */
}

static enum call_kind call_in_record(struct search *search, uint64_t record)
{
    const struct unwind_machine *machine = search->scan.machine;
    uint64_t target, distance = record - search->bottom;
    if (!could_be_record(search, record, &target))
        return CALL_NONE;
    struct function called = function_at(&search->scan, target);
    if (!search->is_hidden)
        return call_classify(machine, called, search->function);
    if (!called.object || function_is_stub(called))
        return CALL_UNNAMED;
    struct frame_size size =
        code_frame_size(machine, called.object, function_bounds(called), function_bounds(called));
    if (distance < size.least || distance > size.most)
        return CALL_OF_ANOTHER;
    /* One that doesn't call the function may call a wrapper that jumps to it. */
    return function_leads_to(machine, called, search->function, true) ? CALL_OF_FUNCTION
           : size.least == size.most                                  ? CALL_UNNAMED
                                                                      : CALL_OF_ANOTHER;
}

static void take_record(struct walk *walk, uint64_t record)
{
    walk->frame.registers[walk->machine->frame_pointer] = record;
    walk->lacks_frame_pointer = false;
}

/* A walk from a stale record is lost where later calls overwrote its callers' frames, or else joins
 * the live frames at a call of some other function. */
struct trial {
    uint64_t record; /* or 0 if its walk was lost */
    unsigned doubt;  /* how many of its calls are of another function */
    bool meets_function;
    bool is_start; /* its callers are the few that start a thread or a program */
};

/* The C library has two outermost frames. In the first thread, the program's entry calls them. */
static bool is_start(struct walk *walk, const uint64_t *callers, size_t count)
{
    if (count != 3)
        return count < 3;
    const struct object *library = function_part_at(walk, callers[0] - 1).object;
    return function_part_at(walk, callers[1] - 1).object == library &&
           function_part_at(walk, callers[2] - 1).object != library;
}

static struct trial try_record(const struct search *search, uint64_t record)
{
    struct walk walk = *search->from;
    uint64_t all[TRIAL_DEPTH], target;
    size_t count = 0;
    walk.stack_pointers = NULL;
    take_record(&walk, record);
    walk.is_interrupted &= !search->is_hidden;
    if (search->is_hidden && !walk_step_by_record(&walk))
        return (struct trial){0};
    enum unwind_end end = walk_up(&walk, all, TRIAL_DEPTH, &count);
    /* A return address of 0 ends some stacks, but more often it is a cleared variable. */
    if (end != UNWIND_TOO_DEEP &&
        (end != UNWIND_WHOLE || !walk.frame.registers[walk.machine->program_counter]))
        return (struct trial){0};
    const uint64_t *callers = all + !search->is_hidden;
    count -= !search->is_hidden;
    struct trial trial = {record, .is_start = is_start(&walk, callers, count)};
    for (size_t i = 0; i < count; i++) {
        struct function callee = function_at(&walk, callers[i] - 1);
        trial.meets_function |= callee.object && callee.object == search->function.object &&
                                callee.number == search->function.number;
        trial.doubt +=
            i + 1 < count && call_ends_at(&walk, callers[i + 1], &target) &&
            call_classify(walk.machine, function_at(&walk, target), callee) == CALL_OF_ANOTHER;
    }
    return trial;
}

/* The best records so far, from the lowest up, of those with a call of the function and of those
 * with an unnamed one. Each has a rival if another could as well be the live one. */
struct choice {
    struct trial named, unnamed;
    bool named_has_rival, unnamed_has_rival;
    unsigned least_unnamed_doubt, trials[CALL_KINDS];
    bool may_recurse; /* an unnamed call leads back to the function */
};

static void consider_named(struct choice *choice, struct trial trial)
{
    /* A stale record shares the doubts of the live frames above it. */
    if (trial.doubt > choice->least_unnamed_doubt)
        return;
    if (!choice->named.record || trial.doubt < choice->named.doubt) {
        choice->named = trial;
        choice->named_has_rival = choice->may_recurse;
    } else if (trial.doubt == choice->named.doubt && !choice->named.meets_function) {
        choice->named_has_rival = true;
    }
}

/* What starts a thread calls one function, once, so nothing stale leads up to it. */
static void consider_unnamed(struct choice *choice, struct trial trial)
{
    choice->least_unnamed_doubt = MIN(choice->least_unnamed_doubt, trial.doubt);
    if (choice->named.record) {
        choice->named_has_rival |= trial.doubt < choice->named.doubt && !trial.is_start;
    } else if (trial.meets_function) {
        choice->may_recurse = true;
    } else if (!choice->unnamed.record) {
        choice->unnamed = trial;
        choice->unnamed_has_rival |= choice->may_recurse && !trial.is_start;
    } else if (!trial.is_start) {
        choice->unnamed_has_rival = true;
    }
}

static void consider(struct choice *choice, const struct search *search, enum call_kind kind,
                     uint64_t record)
{
    if (kind == CALL_OF_ANOTHER && (choice->named.record || choice->unnamed.record))
        return;
    if (++choice->trials[kind] > MOST_TRIALS) {
        choice->unnamed_has_rival = true;
        return;
    }
    struct trial trial = try_record(search, record);
    if (!trial.record) /* a live walk too is lost at code that can't be unwound */
        choice->unnamed_has_rival |= kind == CALL_OF_FUNCTION && !choice->unnamed.record;
    else if (kind == CALL_OF_ANOTHER)
        choice->unnamed_has_rival |= !trial.meets_function;
    else
        (kind == CALL_OF_FUNCTION ? consider_named : consider_unnamed)(choice, trial);
}

/* For a frame whose size is not fixed. Returns whether there was any record; `*found` is then the
 * live one, or 0 if that can't be told. */
static bool choose_record(struct search *search, struct frame_size size, uint64_t *found)
{
    struct choice choice = {.least_unnamed_doubt = UINT_MAX};
    bool is_unbounded = !search->is_hidden && size.most == ANY_FRAME_SIZE.most;
    bool has_any = false;
    for (uint64_t distance = size.least;
         distance <= size.most && is_in_copy(search, search->bottom + distance); distance += WORD) {
        uint64_t record = search->bottom + distance;
        enum call_kind kind = call_in_record(search, record);
        if (kind == CALL_NONE)
            continue;
        has_any = true;
        consider(&choice, search, kind, record);
        if (choice.named.record ? !choice.named.doubt : choice.unnamed_has_rival)
            size.most = MIN(size.most, distance + RIVAL_DISTANCE);
    }
    struct trial best = choice.named.record ? choice.named : choice.unnamed;
    bool has_rival = choice.named.record ? choice.named_has_rival : choice.unnamed_has_rival;
    /* A call of another function may have jumped here, and such a frame can hold all below it. */
    *found = has_rival || (is_unbounded && best.doubt) ? 0 : best.record;
    return has_any;
}

/* For a frame that only arguments on the stack can have made larger than `size`. */
static uint64_t nearest_record(struct search *search, uint64_t size)
{
    for (uint64_t first = search->bottom + size, record = first; is_in_copy(search, record);
         record += WORD) {
        enum call_kind kind = call_in_record(search, record);
        if (kind != CALL_NONE && (kind != CALL_OF_ANOTHER || record == first))
            return record;
    }
    return 0;
}

static bool conclude(const struct search *search, struct walk *walk, uint64_t record)
{
    if (record)
        take_record(walk, record);
    else
        walk->stack.was_outrun = search->scan.stack.was_outrun;
    return record;
}

/* How much an x86-64 prologue pushes after the frame pointer. */
static uint64_t pushed_size(const struct unwind_machine *machine, const struct unwind_rule *rule)
{
    int64_t lowest = -FRAME_RECORD_SIZE;
    if (machine->has_link_register || !rule_for(rule, machine->frame_pointer))
        return 0;
    for (size_t i = 0; i < rule->count; i++)
        if (rule->registers[i].kind == VALUE_SAVED)
            lowest = MIN(lowest, rule->registers[i].offset);
    return -lowest - FRAME_RECORD_SIZE;
}

bool search_own_record(struct walk *walk, const struct unwind_rule *rule, uint64_t pc)
{
    const struct unwind_machine *machine = walk->machine;
    struct search search = {walk, *walk, .bottom = walk->frame.registers[machine->stack_pointer]};
    struct function function = search.function = function_at(&search.scan, pc);
    struct frame_size size = {0};
    if (function.object) {
        struct object_function whole = function_bounds(function);
        struct go_frame go;
        if (go_frame_at(function.object, whole.address, &go) && go.switches_stack)
            return false; /* its record is on another stack, and any on this one is stale */
        size = code_frame_size(machine, function.object, whole,
                               function_bounds(function_part_at(&search.scan, pc)));
        search.bottom += pushed_size(machine, rule);
    }
    uint64_t record = 0;
    if (size.least == size.most || !choose_record(&search, size, &record))
        record = nearest_record(&search, size.most);
    return conclude(&search, walk, record);
}

bool search_hidden_record(struct walk *walk, uint64_t pc, uint64_t bottom, uint64_t *hidden)
{
    struct search search = {walk, *walk, function_at(walk, pc), true, bottom};
    /* GCC puts the record at the bottom of the frame, and clang above the variables. */
    enum call_kind lowest = call_in_record(&search, bottom);
    struct trial trial =
        lowest == CALL_OF_FUNCTION ? try_record(&search, bottom) : (struct trial){0};
    uint64_t target, record = trial.doubt ? 0 : trial.record;
    if (!record)
        choose_record(&search, ANY_FRAME_SIZE, &record);
    if (!record && (lowest == CALL_UNNAMED || (lowest == CALL_OF_FUNCTION && !trial.record)))
        record = bottom;
    if (record && could_be_record(&search, record, &target)) {
        struct function called = function_at(&search.scan, target);
        *hidden = called.object && !function_is_stub(called) ? target : 0;
    }
    return conclude(&search, walk, record);
}
