#include "profile/names.h"

#include "object/jit.h"
#include "profile/own_code.h"

struct module_names *names_of_module(struct names *names, const struct module *module)
{
    return ARRAY_GROW_TO(&names->modules, module->number);
}

struct module *names_kernel(struct names *names)
{
    if (!names->kernel &&
        (names->kernel = spaces_module(names->spaces, KERNEL_PATH, (struct build_id){0})))
        names->kernel->in_kernel = true;
    return names->kernel;
}

static bool wants_source(const struct names *names, struct object *object)
{
    return object_may_have_source(object) &&
           !(names->options->skips_runtime_source && path_is_runtime(object_path(object)));
}

static ssize_t add_location(struct names *names, struct location location, ssize_t function,
                            uint64_t address)
{
    TRY(function);
    ssize_t instruction = profile_add_instruction(names->profile, function, address);
    location.function = function;
    location.instruction = instruction;
    if (instruction < 0 || !ARRAY_PUSH(&names->locations, location))
        return -ENOMEM;
    return (ssize_t)names->locations.count - 1;
}

int names_start(struct names *names)
{
    ssize_t nowhere = profile_add_object(names->profile, UNKNOWN_NAME, "");
    TRY(nowhere);
    struct location nameless = {.into_function = UINT32_MAX, .knows_inlined = true};
    TRY(add_location(names, nameless, profile_add_function(names->profile, UNKNOWN_NAME, nowhere),
                     0));
    TRY(add_location(names, nameless, profile_add_function(names->profile, CUT_NAME, nowhere), 0));
    return 0;
}

/* Where inlined functions are shown, a function's own code must meet its inlined copies, so the
 * debug information identifies both. */
static ssize_t add_symbol(struct names *names, struct module_names *known, struct object *object,
                          size_t number, uint64_t address)
{
    uint64_t *added = map_upsert(&known->functions, number);
    if (!added || *added)
        return added ? (ssize_t)*added - 1 : -ENOMEM;
    struct function_identity symbol = object_function_identity(object, number), identity = symbol;
    if (!symbol.name)
        return -ENOMEM;
    const struct function_identity *source[DEEPEST_INLINING];
    size_t depth = names->reads_source && wants_source(names, object)
                       ? object_source_functions(object, address, source)
                       : 0;
    const struct function_identity *host = depth ? source[depth - 1] : NULL;
    /* With -g1, only the symbol may tell overloads apart. */
    if (host && (*host->variant || *host->position || !*symbol.variant))
        identity = *host;
    identity.name = symbol.name;
    ssize_t function = profile_add_identity(names->profile, known->object, &identity, &symbol);
    *added = MAX(function + 1, 0);
    return function;
}

static ssize_t name_offset(struct names *names, const struct module *module,
                           struct module_names *known, uint64_t offset)
{
    struct location location = {
        .into_function = UINT32_MAX, .knows_inlined = true, .offset = offset, .module = module};
    const char *name = known->is_one_function ? module->path : UNKNOWN_NAME;
    uint64_t address = offset;
    struct object *object = module->object;
    ssize_t function = object && object_offset_to_address(object, offset + known->slide, &address)
                           ? object_find_function(object, address)
                           : -1;
    if (function < 0)
        return add_location(names, location,
                            profile_add_function(names->profile, name, known->object), address);
    location.into_function = address - object_function(object, function).address;
    location.knows_inlined = !wants_source(names, object);
    if (names->recording->stats.flags & PERFDATA_STATS_HAS_COSTS)
        function = (ssize_t)object_whole_function(object, function);
    return add_location(names, location, add_symbol(names, known, object, function, address),
                        address);
}

ssize_t names_locate_in_module(struct names *names, struct module *module, uint64_t offset)
{
    TRY(names_open_module(names, module));
    struct module_names *known = &names->modules.items[module->number];
    const uint64_t *number = map_find(&known->location_numbers, offset);
    if (number)
        return (ssize_t)*number;
    ssize_t added = name_offset(names, module, known, offset);
    return added >= 0 && map_put(&known->location_numbers, offset, added) ? added : -ENOMEM;
}

ssize_t names_locate_in(struct names *names, const struct mapping *mapping, uint64_t address)
{
    const struct module_names *known = names_of_module(names, mapping->module);
    if (!known || !known->jit_pid)
        return names_locate_in_module(names, mapping->module,
                                      mapping_file_offset(mapping, address));
    names->pid = known->jit_pid;
    names->time = JIT_NO_TIME;
    return generated_locate(names, known->jit_pid, address);
}

ssize_t names_locate_merged(struct names *names)
{
    if (names->merged_location)
        return names->merged_location;
    struct profile *profile = names->profile;
    uint32_t nowhere = profile->functions.items[UNKNOWN_FUNCTION].object;
    ssize_t function = profile_add_function(profile, MERGED_NAME, nowhere);
    ssize_t number = add_location(names, names->locations.items[UNKNOWN_LOCATION], function, 0);
    TRY(number);
    profile->merged_function = function;
    return names->merged_location = number;
}

ssize_t names_locate_unnamed(struct names *names, const struct module *module, uint64_t address)
{
    struct module_names *known = &names->modules.items[module->number];
    const uint64_t *number = map_find(&known->unnamed_numbers, address);
    if (number)
        return (ssize_t)*number;
    struct location location = {
        .into_function = UINT32_MAX, .knows_inlined = true, .offset = address, .module = module};
    ssize_t added =
        add_location(names, location,
                     profile_add_function(names->profile, UNKNOWN_NAME, known->object), address);
    return added >= 0 && map_put(&known->unnamed_numbers, address, added) ? added : -ENOMEM;
}

ssize_t names_locate_new(struct names *names, struct space *space, uint64_t address)
{
    const struct mapping *mapping = space_find(space, address);
    if (!mapping)
        return UNKNOWN_LOCATION;
    const struct module_names *known = names_of_module(names, mapping->module);
    if (!known || known->jit_pid)
        return known ? generated_locate(names, known->jit_pid, address) : -ENOMEM;
    ssize_t number =
        names_locate_in_module(names, mapping->module, mapping_file_offset(mapping, address));
    return number >= 0 && map_put(&space->cache, address, number) ? number : -ENOMEM;
}

ssize_t names_locate_kernel(struct names *names, uint64_t address)
{
    const uint64_t *known = map_find(&names->kernel_cache, address);
    if (known)
        return (ssize_t)*known;
    const struct mapping *mapping = space_find(spaces_of(names->spaces, KERNEL_PID), address);
    struct module *module = mapping ? mapping->module : names_kernel(names);
    ssize_t number = module ? names_locate_in_module(names, module, address) : -ENOMEM;
    return number >= 0 && map_put(&names->kernel_cache, address, number) ? number : -ENOMEM;
}

static int add_inlined(struct names *names, ssize_t function)
{
    return function >= 0 && ARRAY_PUSH(&names->inlined, function) ? 0 : -ENOMEM;
}

static int find_inlined(struct names *names, const struct location *location, uint64_t address)
{
    const struct function_identity *source[DEEPEST_INLINING];
    size_t count = object_source_functions(location->module->object, address, source);
    uint32_t object = names->profile->functions.items[location->function].object;
    for (size_t i = 0; i + 1 < count; i++)
        TRY(add_inlined(names, profile_add_identity(names->profile, object, source[i], NULL)));
    return 0;
}

static int find_lines(struct names *names, struct location *location, uint64_t address)
{
    struct source_frame frames[DEEPEST_INLINING];
    size_t count =
        object_source_frames(location->module->object, address, frames, DEEPEST_INLINING);
    uint32_t object = names->profile->functions.items[location->function].object;
    for (size_t i = 0; i < count; i++) {
        bool is_host = i + 1 == count;
        if (!is_host && !frames[i].identity)
            continue;
        ssize_t function =
            is_host ? location->function
                    : profile_add_identity(names->profile, object, frames[i].identity, NULL);
        TRY(function);
        function = profile_add_line(names->profile, function, frames[i].file, frames[i].line);
        TRY(is_host ? function : add_inlined(names, function));
        location->function = is_host ? function : location->function;
    }
    return 0;
}

int names_find_inlined(struct names *names, struct location *location)
{
    uint64_t address = names->profile->instructions.items[location->instruction].address;
    location->first_inlined = names->inlined.count;
    TRY(names->options->lines ? find_lines(names, location, address)
                              : find_inlined(names, location, address));
    location->inlined_count = names->inlined.count - location->first_inlined;
    location->knows_inlined = true;
    return 0;
}

void names_free(struct names *names)
{
    ARRAY_EACH (module, &names->modules) {
        map_free(&module->location_numbers);
        map_free(&module->unnamed_numbers);
        map_free(&module->functions);
    }
    ARRAY_EACH (generator, &names->generators)
        map_free(&generator->locations);
    array_free(&names->generators);
    map_free(&names->generator_numbers);
    array_free(&names->modules);
    array_free(&names->locations);
    array_free(&names->inlined);
    array_free(&names->embedded);
    intern_free(&names->embedded_keys);
    map_free(&names->kernel_cache);
    map_free(&names->inode_counts);
}
