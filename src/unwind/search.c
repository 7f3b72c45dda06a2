#include "unwind/search.h"

#include "object/go_table.h"
#include "unwind/code.h"

enum {
    LARGEST_FRAME = 1 << 20,
    TRIAL_DEPTH = 64,
    MOST_TRIALS = 256
};

/* With the parts that a compiler moved away. The object is NULL if no function is known. */
struct function {
    struct object *object;
    size_t number;
};

enum call_kind {
    CALL_NONE,
    CALL_UNNAMED, /* it may have reached any function */
    CALL_OF_FUNCTION,
    CALL_OF_ANOTHER, /* which may have ended in an indirect jump */
};

static struct function function_in(struct object *object, uint64_t linked)
{
    ssize_t number = object_find_function(object, linked);
    return number < 0 ? (struct function){0}
                      : (struct function){object, object_whole_function(object, number)};
}

static struct function function_at(struct walk *walk, uint64_t address)
{
    uint64_t linked;
    return address && walk_enter_mapping(walk, address) && walk->object &&
                   mapping_linked_address(&walk->mapping, address, &linked)
               ? function_in(walk->object, linked)
               : (struct function){0};
}

static bool is_same(struct function one, struct function other)
{
    return one.object == other.object && one.number == other.number;
}

static struct object_function bounds_of(struct function function)
{
    return object_function(function.object, function.number);
}

static const char *name_of(struct function function)
{
    return object_function_name(function.object, function.number) ?: "";
}

static bool is_stub(struct function function)
{
    return strstr(name_of(function), "@plt");
}

/* Calls */

/* Whether a call ends at `caller`. `target` becomes what it calls, or 0 if that is unknown. */
static bool follows_call(struct walk *walk, uint64_t caller, uint64_t *target)
{
    uint64_t linked;
    *target = 0;
    if (!walk_enter_mapping(walk, caller - 1))
        return false;
    if (!walk->object)
        return true; /* generated code can't be checked */
    if (!mapping_linked_address(&walk->mapping, caller - 1, &linked) ||
        !code_follows_call(walk->machine, walk->object, ++linked, target))
        return false;
    *target += *target ? caller - linked : 0;
    return true;
}

static bool stands_for(struct function called, struct function function)
{
    if (!called.object || !function.object)
        return false;
    if (called.object == function.object && !is_stub(called))
        return called.number == function.number;
    size_t length = strlen(name_of(function));
    const char *stub = name_of(called);
    return !strncmp(stub, name_of(function), length) && !strcmp(stub + length, "@plt");
}

static bool leads_to(const struct unwind_machine *machine, struct function from,
                     struct function function, bool with_calls)
{
    uint64_t target;
    for (size_t offset = 0;
         (target = code_next_exit(machine, from.object, bounds_of(from), with_calls, &offset));)
        if (stands_for(function_in(from.object, target), function))
            return true;
    return false;
}

static enum call_kind classify(const struct unwind_machine *machine, struct function called,
                               struct function function)
{
    if (stands_for(called, function))
        return CALL_OF_FUNCTION;
    /* A function may have several names, so a stub with a different one proves nothing. */
    if (!called.object || !function.object || is_stub(called))
        return CALL_UNNAMED;
    return leads_to(machine, called, function, false) ? CALL_OF_FUNCTION : CALL_OF_ANOTHER;
}

/* Records */

struct search {
    const struct walk *from;
    struct walk scan;
    struct function function; /* the walk's */
    bool is_hidden;           /* the record is not its own, but its caller's */
    uint64_t bottom;          /* of the frame that holds the record */
};

/* Whether the words at `record` could be a frame record. `target` is as for follows_call. */
static bool could_be_record(struct search *search, uint64_t record, uint64_t *target)
{
    struct walk *scan = &search->scan;
    uint64_t caller, next;
    if (!stack_read(&scan->stack, record + WORD, &caller) ||
        !follows_call(scan, caller & scan->machine->address_mask, target) ||
        !stack_read(&scan->stack, record, &next))
        return false;
    /* Generated code and all of arm64's keep a chain of records. */
    bool leads_up = next - record - 1 < LARGEST_FRAME;
    return scan->object ? leads_up || !next || !search->is_hidden : leads_up;
}

static enum call_kind call_in_record(struct search *search, uint64_t record)
{
    const struct unwind_machine *machine = search->scan.machine;
    uint64_t target, distance = record - search->bottom;
    if (!could_be_record(search, record, &target))
        return CALL_NONE;
    struct function called = function_at(&search->scan, target);
    if (!search->is_hidden)
        return classify(machine, called, search->function);
    if (!called.object || is_stub(called))
        return CALL_UNNAMED;
    struct frame_size size = code_frame_size(machine, called.object, bounds_of(called));
    if (distance < size.least || distance > size.most)
        return CALL_OF_ANOTHER;
    /* One that doesn't call the function may call a wrapper that jumps to it. */
    return leads_to(machine, called, search->function, true) ? CALL_OF_FUNCTION
           : size.least == size.most                         ? CALL_UNNAMED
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
    unsigned doubt; /* how many calls are of another function, or TRIAL_DEPTH if it was lost */
    bool meets_function, is_called_by_outermost;
};

static struct trial try_record(const struct search *search, uint64_t record)
{
    struct walk walk = *search->from;
    uint64_t frames[TRIAL_DEPTH], target;
    size_t count = 0;
    walk.stack_pointers = NULL;
    walk.is_interrupted = false;
    take_record(&walk, record);
    enum unwind_end end =
        walk_step_by_record(&walk) ? walk_up(&walk, frames, TRIAL_DEPTH, &count) : UNWIND_LOST;
    if (end == UNWIND_LOST)
        return (struct trial){TRIAL_DEPTH};
    struct trial trial = {.is_called_by_outermost = end == UNWIND_WHOLE && count == 1};
    for (size_t i = 0; i < count; i++) {
        struct function callee = function_at(&walk, frames[i] - 1);
        trial.meets_function |= callee.object && is_same(callee, search->function);
        trial.doubt +=
            i + 1 < count && follows_call(&walk, frames[i + 1], &target) &&
            classify(walk.machine, function_at(&walk, target), callee) == CALL_OF_ANOTHER;
    }
    return trial;
}

/* For a frame whose size is not fixed. Of the records whose calls name the function, it is the one
 * in least doubt. Failing that, it is one with an unnamed call. Returns 0 if there is none, or if
 * there are two: either the first is stale, or the second belongs to an outer frame. */
static uint64_t choose_record(struct search *search, struct frame_size size)
{
    uint64_t named = 0, unnamed = 0;
    unsigned least_doubt = UINT_MAX, unnamed_count = 0, trials = 0;
    for (uint64_t distance = size.least; distance <= size.most && !search->scan.stack.was_outrun;
         distance += WORD) {
        uint64_t record = search->bottom + distance;
        enum call_kind kind = call_in_record(search, record);
        if (kind != CALL_OF_FUNCTION && (kind != CALL_UNNAMED || named || unnamed_count > 1))
            continue;
        if (++trials > MOST_TRIALS)
            return named;
        struct trial trial = try_record(search, record);
        if (kind == CALL_OF_FUNCTION && !trial.doubt && !least_doubt)
            return 0;
        if (kind == CALL_OF_FUNCTION && !trial.doubt && trial.meets_function)
            return record; /* a recursion, whose outer records are no rivals */
        if (kind == CALL_OF_FUNCTION && trial.doubt < least_doubt) {
            named = record;
            least_doubt = trial.doubt;
        }
        /* A thread's outermost function makes only one call, so nothing stale leads up to it. */
        if (kind == CALL_UNNAMED && trial.doubt < TRIAL_DEPTH && !trial.meets_function &&
            !(unnamed && trial.is_called_by_outermost)) {
            unnamed = record;
            unnamed_count++;
        }
    }
    return named ?: unnamed_count == 1 ? unnamed : 0;
}

/* For a frame of fixed size, which only arguments on the stack can have extended. */
static uint64_t nearest_record(struct search *search, uint64_t size)
{
    for (uint64_t first = search->bottom + size, record = first; !search->scan.stack.was_outrun;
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
        struct go_frame go;
        if (go_frame_at(function.object, bounds_of(function).address, &go) && go.switches_stack)
            return false; /* its record is on another stack, and any on this one is stale */
        size = code_frame_size(machine, function.object, bounds_of(function));
        search.bottom += pushed_size(machine, rule);
    }
    return conclude(&search, walk,
                    size.least == size.most ? nearest_record(&search, size.least)
                                            : choose_record(&search, size));
}

bool search_hidden_record(struct walk *walk, uint64_t pc, uint64_t bottom, uint64_t *hidden)
{
    struct search search = {walk, *walk, function_at(walk, pc), true, bottom};
    /* GCC puts the record at the bottom of the frame, and clang above the variables. */
    enum call_kind lowest = call_in_record(&search, bottom);
    bool is_sure = lowest == CALL_OF_FUNCTION && !try_record(&search, bottom).doubt;
    uint64_t target, record = is_sure ? bottom : choose_record(&search, ANY_FRAME_SIZE);
    if (!record && lowest == CALL_UNNAMED)
        record = bottom;
    if (record && could_be_record(&search, record, &target)) {
        struct function called = function_at(&search.scan, target);
        *hidden = called.object && !is_stub(called) ? target : 0;
    }
    return conclude(&search, walk, record);
}
