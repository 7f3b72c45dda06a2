#include "record/exact_writer.h"

#include "base/scope.h"
#include "exact/arena.h"
#include "exact/calls.h"
#include "exact/charges.h"
#include "exact/profile.h"

#include <sys/mman.h>

static size_t event_count(const struct exact_writer *writer)
{
    return writer->stats->totals.event_count - 1;
}

static bool writes_costs(const struct exact_writer *writer)
{
    return writer->stats->totals.flags & PERFDATA_STATS_HAS_COSTS;
}

static int enter_thread(struct exact_writer *writer, pid_t pid, pid_t tid, uint32_t image,
                        const char *command)
{
    struct sample_id *origin = &writer->origin;
    if (origin->tid == (uint32_t)tid && writer->image == image)
        return 0;
    *origin = (struct sample_id){pid, tid, .time = origin->time + 1};
    if (EXCHANGE(writer->image, image) != image)
        spaces_clear(&writer->processes.spaces, pid);
    return processes_name_thread(&writer->processes, origin, command, 0);
}

static const struct mapping *mapping_at(const struct exact_writer *writer, uint64_t address)
{
    return space_find(spaces_of(&writer->processes.spaces, (pid_t)writer->origin.pid), address);
}

static struct code_mapping code_mapping_of(struct sample_id origin,
                                           const struct exact_mapping *mapping)
{
    return (struct code_mapping){origin,
                                 mapping->start,
                                 mapping->size,
                                 mapping->offset,
                                 PROT_READ | PROT_EXEC,
                                 MAP_PRIVATE,
                                 mapping->path,
                                 .misc = PERF_RECORD_MISC_USER,
                                 .mapped_ns = mapping->mapped_ns};
}

/* Where the module of that mapping of the file is kept. NULL if memory ran out. */
static struct module **opened_file(struct exact_writer *writer, const struct exact_mapping *mapping)
{
    const uint64_t key[] = {(uintptr_t)intern_string(&writer->paths, mapping->path),
                            mapping->mapped_ns};
    ssize_t number =
        key[0] ? INTERN_ITEM(&writer->file_keys, key, sizeof key, &writer->files, NULL) : -ENOMEM;
    return number < 0 ? NULL : &writer->files.items[number];
}

int exact_writer_open_file(struct exact_writer *writer, pid_t tid,
                           const struct exact_mapping *mapping)
{
    const struct code_mapping code = code_mapping_of((struct sample_id){tid, tid}, mapping);
    struct module **opened = opened_file(writer, mapping);
    if (opened)
        *opened = mapped_module(&writer->processes.spaces, &writer->processes.roots, &code);
    return opened && *opened ? 0 : FAIL_MEMORY(writer->output->error);
}

int exact_writer_enter_mapping(struct exact_writer *writer, const struct exact_mapping *mapping,
                               uint64_t address)
{
    const uint64_t key[] = {writer->image, mapping->start, mapping->size, mapping->offset,
                            mapping->mapped_ns};
    ssize_t number = intern_bytes(&writer->mapping_keys, key, sizeof key);
    uint64_t *module = number < 0 ? NULL : map_upsert(&writer->modules, number);
    if (!module)
        return FAIL_MEMORY(writer->output->error);
    const struct mapping *known = mapping_at(writer, address);
    uint64_t offset = address - mapping->start + mapping->offset;
    if (known && (uintptr_t)known->module == *module &&
        (!mapping->mapped_ns || mapping_file_offset(known, address) == offset))
        return 0;
    writer->origin.time++;
    const struct code_mapping code = code_mapping_of(writer->origin, mapping);
    struct module *const *opened = opened_file(writer, mapping);
    TRY(opened && *opened && (*opened)->object
            ? processes_map_module(
                  &writer->processes, code,
                  (struct mapping){code.start, code.start + code.size, code.offset, *opened})
            : processes_map(&writer->processes, &code));
    known = mapping_at(writer, address);
    *module = known ? (uintptr_t)known->module : 0;
    return 0;
}

/* The recording's number for the mapping that now holds `address`. Each process has its own names
 * for code with no file. */
static ssize_t number_code(struct exact_writer *writer, uint64_t address)
{
    const struct mapping *known = mapping_at(writer, address);
    if (!known || !writes_costs(writer))
        return 0;
    const uint64_t key[] = {(uintptr_t)known->module, known->start - known->offset,
                            known->module->object ? 0 : writer->origin.pid};
    size_t count = writer->code_keys.by_number.count;
    ssize_t number = intern_bytes(&writer->code_keys, key, sizeof key);
    if (number < 0)
        return FAIL_MEMORY(writer->output->error);
    const struct perfdata_code code = {writer->origin.pid, address};
    if ((size_t)number == count)
        TRY(output_extension(writer->output, PERFDATA_EXTENSION_CODE, &code, sizeof code));
    return number + 1;
}

int exact_writer_add_samples(struct exact_writer *writer, size_t event, struct sample sample,
                             uint64_t count)
{
    writer->origin.time++;
    sample.origin = writer->origin;
    for (uint64_t i = 0; i < count; i++)
        TRY(output_sample(writer->output, event, &writer->stats->layouts[event].attr,
                          PERF_RECORD_MISC_USER, &sample));
    writer->stats->events[event].kept += count;
    writer->stats->exact_totals[event] += count * sample.period;
    return 0;
}

/* Instructions */

struct function_key {
    uint64_t start;
    struct exact_mapping mapping;
};

/* Where the costs of the function at `address` are summed, as far as `end`. An instruction in no
 * function stands for itself. NULL if memory ran out. */
static uint64_t *function_costs(struct exact_writer *writer, const struct exact_mapping *mapping,
                                uint64_t address, uint64_t *end)
{
    const struct mapping *known = mapping_at(writer, address);
    struct object *object = known ? known->module->object : NULL;
    uint64_t linked = 0;
    ssize_t number =
        mapping_linked_address(known, address, &linked) ? object_find_function(object, linked) : -1;
    struct object_function function =
        number < 0 ? (struct object_function){linked} : object_function(object, number);
    struct function_key key = {address - (linked - function.address), *mapping};
    *end = key.start + function.size;
    /* Functions may overlap, and a mapping may begin inside one. */
    if (key.start < mapping->start ||
        (number >= 0 && object_find_function(object, function.address) != number))
        key.start = address;
    key.mapping.path = known ? known->module->path : "//anon";
    ssize_t place = intern_bytes(&writer->function_keys, &key, sizeof key);
    size_t count = event_count(writer);
    return place >= 0 && ARRAY_GROW_TO(&writer->function_costs, (place + 1) * count - 1)
               ? &writer->function_costs.items[place * count]
               : NULL;
}

static void begin_costs(struct exact_writer *writer, size_t node_count)
{
    costs_write_header(&writer->costs, (struct costs_header){writer->origin.pid, writer->origin.tid,
                                                             event_count(writer), node_count});
}

/* Instructions of one mapping, in the order of their addresses. */
struct code_run {
    struct exact_mapping mapping;
    struct cost_place place;
    uint64_t *sums, end; /* as from function_costs */
};

static int begin_run(struct exact_writer *writer, struct code_run *run,
                     struct exact_mapping mapping, uint64_t address)
{
    TRY(exact_writer_enter_mapping(writer, &mapping, address));
    ssize_t number = number_code(writer, address);
    TRY(number);
    if (!writer->costs.bytes.count)
        begin_costs(writer, 0);
    *run = (struct code_run){mapping, {address, number}};
    return 0;
}

static int add_instruction(struct exact_writer *writer, struct code_run *run, size_t length,
                           const uint64_t *costs)
{
    if (run->place.address >= run->end)
        run->sums = function_costs(writer, &run->mapping, run->place.address, &run->end);
    if (!run->sums)
        return FAIL_MEMORY(writer->output->error);
    uint64_t any = 0;
    for (size_t event = 0; event < event_count(writer); event++) {
        any |= costs[event];
        run->sums[event] += costs[event];
    }
    if (any)
        costs_write_instruction(&writer->costs, run->place, costs);
    run->place.address += length;
    return 0;
}

static int add_block(void *context, const struct exact_block *block, tly_error *error)
{
    (void)error;
    struct exact_writer *writer = context;
    TRY(enter_thread(writer, block->pid, block->tid, block->image, block->command));
    const struct exact_mapping mapping = {block->path, block->mapping_start, block->mapping_size,
                                          block->mapping_offset, block->mapped_ns};
    struct code_run run;
    TRY(begin_run(writer, &run, mapping, block->address));
    uint64_t costs[COSTS_EVENT_LIMIT] = {0};
    for (size_t i = 0; i < block->instruction_count; i++) {
        for (size_t event = 0; event < event_count(writer); event++)
            costs[event] = block->runs * exact_instruction_weight(block, i, writer->counts[event]);
        TRY(add_instruction(writer, &run, exact_instruction_length(block, i), costs));
    }
    return 0;
}

/* Code with no file has the mapping that its block had, if that is still there. */
static struct exact_mapping mapping_of(const struct exact_writer *writer, struct exact_place place)
{
    if (place.mapping)
        return *place.mapping;
    const struct mapping *known = mapping_at(writer, place.address);
    return known && !known->module->object
               ? (struct exact_mapping){"//anon", known->start, known->end - known->start}
               : (struct exact_mapping){"//anon", place.address, 1};
}

static int add_charge(void *context, const struct exact_charge *charge, tly_error *error)
{
    (void)error;
    struct exact_writer *writer = context;
    struct code_run run;
    TRY(begin_run(writer, &run, mapping_of(writer, charge->place), charge->place.address));
    uint64_t costs[COSTS_EVENT_LIMIT] = {0};
    for (size_t i = 0; i < charge->instruction_count; i++) {
        for (size_t event = 0; event < event_count(writer); event++)
            costs[event] =
                writer->counts[event] >> charge->count & 1 ? charge->instructions[i].amount : 0;
        TRY(add_instruction(writer, &run, charge->instructions[i].length, costs));
    }
    return 0;
}

static int enter_task(struct exact_writer *writer, const struct arena_task *task)
{
    char command[sizeof task->command + 1] = "";
    memcpy(command, task->command, sizeof task->command);
    /* The charges are for all of a thread's tasks, so any of their images will do. */
    return writer->origin.tid ? 0
                              : enter_thread(writer, task->pid, task->tid, task->image, command);
}

static int keep_name(struct exact_writer *writer, uint64_t address)
{
    return embedded_names_keep(&writer->names, (pid_t)writer->origin.pid, &address, 1);
}

static int write_functions(struct exact_writer *writer)
{
    const uint64_t *cost = writer->function_costs.items;
    ARRAY_EACH (known, &writer->function_keys.by_number) {
        const struct function_key *key = known->bytes;
        TRY(exact_writer_enter_mapping(writer, &key->mapping, key->start));
        TRY(keep_name(writer, key->start));
        for (size_t event = 0; event < event_count(writer); event++, cost++)
            TRY(exact_writer_add_samples(
                writer, event, (struct sample){.ip = key->start, .period = *cost}, *cost != 0));
    }
    return 0;
}

/* Paths */

int exact_writer_enter_place(struct exact_writer *writer, struct exact_place place)
{
    const struct exact_mapping mapping = mapping_of(writer, place);
    TRY(exact_writer_enter_mapping(writer, &mapping, place.address));
    return keep_name(writer, place.address);
}

static int find_place(struct exact_writer *writer, struct exact_place place,
                      struct cost_place *found)
{
    if (!place.address)
        return 0;
    uint64_t *known = map_upsert(&writer->tree_mappings, (uintptr_t)place.mapping ?: place.address);
    if (!known)
        return FAIL_MEMORY(writer->output->error);
    /* In an exact profile, the instructions have the names kept. */
    if (!*known || writer->stats->exact_period) {
        TRY(exact_writer_enter_place(writer, place));
        ssize_t number = number_code(writer, place.address);
        TRY(number);
        *known = number;
    }
    *found = (struct cost_place){place.address, *known};
    return 0;
}

/* Returns whether there are any. */
static bool node_costs(const struct exact_writer *writer, const struct exact_node *node,
                       uint64_t *costs)
{
    uint64_t any = 0, recorded = writer->engine->options.recorded_events;
    for (size_t event = 0; event < event_count(writer); event++)
        any |= costs[event] = exact_node_cost(node, recorded, writer->counts[event]);
    return any;
}

static int write_node(struct exact_writer *writer, const struct exact_node *node, uint32_t parent)
{
    static const enum cost_node_kind kinds[] = {[NODE_CALL] = COST_CALL,
                                                [NODE_TAIL_CALL] = COST_CALL,
                                                [NODE_RECURSION] = COST_FOLDED,
                                                [NODE_JUMP_BACK] = COST_CALL,
                                                [NODE_SAMPLE] = COST_SAMPLE,
                                                [NODE_MERGED] = COST_MERGED,
                                                [NODE_MERGED_SELF] = COST_MERGED_SELF,
                                                [NODE_MERGED_TOTAL] = COST_MERGED_TOTAL};
    struct cost_node written = {kinds[node->kind], parent,
                                .calls = writer->stats->exact_period ? 0 : node->calls};
    if (parent || node->kind >= NODE_MERGED_SELF)
        TRY(find_place(writer, node->site, &written.site));
    TRY(find_place(writer, node->callee, &written.callee));
    uint64_t costs[COSTS_EVENT_LIMIT];
    node_costs(writer, node, costs);
    costs_write_node(&writer->costs, &written, costs);
    return 0;
}

static bool has_figures(const struct exact_writer *writer, const struct exact_node *node)
{
    uint64_t costs[COSTS_EVENT_LIMIT];
    return node->kind != NODE_JUMP_BACK &&
           (node_costs(writer, node, costs) || (node->calls && !writer->stats->exact_period));
}

/* Leaves out the paths on which nothing was counted. */
static int write_nodes(struct exact_writer *writer, const struct exact_tree *tree)
{
    AUTO_FREE uint32_t *numbers = calloc(tree->count, sizeof *numbers); /* 0 if left out */
    if (!numbers)
        return FAIL_MEMORY(writer->output->error);
    for (size_t i = tree->count - 1; i; i--)
        numbers[tree->nodes[i].parent] |= numbers[i] |= has_figures(writer, &tree->nodes[i]);
    uint32_t count = 1;
    numbers[0] = 0;
    for (size_t i = 1; i < tree->count; i++) {
        const struct exact_node *node = &tree->nodes[i];
        bool is_outside =
            writer->begins_at_function && !numbers[node->parent] && !has_figures(writer, node);
        numbers[i] = numbers[i] && !is_outside ? count++ : 0;
    }
    begin_costs(writer, count);
    for (size_t i = 0; i < tree->count; i++)
        if (!i || numbers[i])
            TRY(write_node(writer, &tree->nodes[i], numbers[tree->nodes[i].parent]));
    return 0;
}

static int write_leaves(struct exact_writer *writer, const struct exact_tree *tree)
{
    for (const struct exact_node *node = tree->nodes; node < tree->nodes + tree->count; node++) {
        uint64_t costs[COSTS_EVENT_LIMIT] = {0};
        if ((node->kind != NODE_SAMPLE && node->kind != NODE_MERGED_SELF) ||
            !node_costs(writer, node, costs))
            continue;
        TRY(exact_writer_enter_place(writer, node->callee));
        for (size_t event = 0; event < event_count(writer); event++)
            TRY(exact_writer_add_samples(
                writer, event,
                (struct sample){.ip = node->callee.address, .period = writer->stats->exact_period},
                costs[event]));
    }
    return 0;
}

static int add_tree(void *context, const struct exact_tree *tree, tly_error *error)
{
    (void)error;
    struct exact_writer *writer = context;
    TRY(enter_thread(writer, tree->pid, tree->tid, tree->image, tree->command));
    TRY(writer->stats->exact_period ? write_leaves(writer, tree) : 0);
    return writes_costs(writer) ? write_nodes(writer, tree) : 0;
}

static void forget_task(struct exact_writer *writer)
{
    array_free(&writer->costs.bytes);
    writer->costs = (struct costs_writer){0};
    map_free(&writer->tree_mappings);
    intern_free(&writer->function_keys);
    array_free(&writer->function_costs);
}

int exact_writer_add_task(struct exact_writer *writer, size_t task)
{
    tly_error *error = writer->output->error;
    const struct arena_task *tasks = writer->engine->arena->tasks + 1;
    if (tasks[task].has_passed_tree_on)
        return 0;
    writer->origin.tid = 0;
    forget_task(writer);
    TRY(exact_calls_visit_task(writer->engine, task, add_tree, writer, error));
    /* Instructions go with the tree that holds their paths, or a report would count both. */
    for (size_t i = task; i != SIZE_MAX; i = exact_task_giver(writer->engine, i))
        TRY(exact_profile_visit_task(writer->engine, i, add_block, writer, error));
    TRY(tasks[task].charges_offset ? enter_task(writer, &tasks[task]) : 0);
    if (writer->engine->options.access_period)
        return exact_writer_add_accesses(writer, task);
    TRY(exact_charges_visit_task(writer->engine, task, add_charge, writer, error));
    TRY(write_functions(writer));
    if (writer->costs.is_out_of_memory)
        return FAIL_MEMORY(error);
    return output_extension(writer->output, PERFDATA_EXTENSION_COSTS, writer->costs.bytes.items,
                            writer->costs.bytes.count);
}

void exact_writer_restart(struct exact_writer *writer)
{
    writer->image = 0;
    intern_free(&writer->code_keys);
}

void exact_writer_free(struct exact_writer *writer)
{
    forget_task(writer);
    embedded_names_free(&writer->names);
    processes_free(&writer->processes);
    intern_free(&writer->mapping_keys);
    map_free(&writer->modules);
    intern_free(&writer->code_keys);
    intern_free(&writer->paths);
    intern_free(&writer->file_keys);
    array_free(&writer->files);
}
