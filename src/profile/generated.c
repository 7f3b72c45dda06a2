#include "profile/generated.h"

#include "base/scope.h"
#include "base/text.h"
#include "object/jit.h"
#include "profile/names.h"

#define NODE_ADVICE                                                                                \
    "to name JavaScript functions, start node with "                                               \
    "'--perf-basic-prof --interpreted-frames-native-stack'"
#define JAVA_ADVICE                                                                                \
    "to name Java methods, run 'jcmd %d Compiler.perfmap' while it runs, or start java with "      \
    "'-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit'; "                                    \
    "their callers need '-XX:+PreserveFramePointer'"

/* The pointer holds until a generator is next added. */
static struct generator *find(const struct names *names, int32_t pid)
{
    const uint64_t *number = map_find(&names->generator_numbers, (uint32_t)pid);
    return number ? &names->generators.items[*number] : NULL;
}

static struct generator *find_or_add(struct names *names, int32_t pid)
{
    if (!find(names, pid) && ARRAY_PUSH(&names->generators, (struct generator){pid}))
        map_put(&names->generator_numbers, (uint32_t)pid, names->generators.count - 1);
    return find(names, pid);
}

int generated_see_file(struct names *names, int32_t pid, const char *path)
{
    const char *name = basename(path);
    bool is_java = !strcmp(name, "libjvm.so"), is_dump = *name == 'j' && jit_path_is_dump(path);
    bool is_node =
        !strcmp(name, "node") || !strcmp(name, "nodejs") || text_starts_with(name, "libnode.so");
    if (!is_java && !is_node && !is_dump)
        return 0;
    struct intern *strings = &names->profile->strings;
    const char *text = is_dump   ? intern_string(strings, path)
                       : is_java ? intern_format(strings, JAVA_ADVICE, pid)
                                 : NODE_ADVICE;
    struct generator *generator = text ? find_or_add(names, pid) : NULL;
    if (generator)
        *(is_dump ? &generator->dump : &generator->advice) = text;
    return generator ? 0 : -ENOMEM;
}

int generated_fork(struct names *names, int32_t parent, int32_t child, uint64_t time)
{
    if (parent == child || !find(names, parent))
        return 0;
    struct generator *generator = find_or_add(names, child);
    if (!generator)
        return -ENOMEM;
    map_free(&generator->locations);
    *generator = (struct generator){child, parent, time, .module = generator->module};
    return 0;
}

struct module *generated_module(struct names *names, int32_t pid)
{
    struct generator *generator = find_or_add(names, pid);
    if (!generator || generator->module)
        return generator ? generator->module : NULL;
    struct module *module =
        spaces_module(names->spaces, FORMATTED(JIT_MAP_PATH, pid), (struct build_id){0});
    struct module_names *known = module ? names_of_module(names, module) : NULL;
    if (!known)
        return NULL;
    known->jit_pid = pid;
    return generator->module = module;
}

static int read_file(struct object *object, const char *root, const char *path, tly_error *error)
{
    AUTO(jit_file_close) struct jit_file file = {0};
    int status = root ? jit_file_open(&file, root, path, -1, error) : -ENOENT;
    TRY(status == -ENOENT ? jit_file_open(&file, "", path, -1, error) : status);
    return jit_file_read(&file, object, JIT_NO_TIME, true) < 0 ? FAIL_MEMORY(error) : 0;
}

int generated_open(struct names *names, int32_t pid, struct object **object, tly_error *error)
{
    if (!(*object = jit_create(pid)))
        return FAIL_MEMORY(error);
    const char *root = names->options->root, *dump = find(names, pid)->dump;
    int status = read_file(*object, root, object_path(*object), error);
    if (dump && status != -ENOMEM)
        status = read_file(*object, root, dump, error);
    find(names, pid)->is_refused = status < 0 && status != -ENOENT;
    if (status == -ENOMEM || (status < 0 && jit_is_empty(*object))) {
        object_close(TAKE(*object));
        return status;
    }
    return 0;
}

/* Returns the location's number, 0 if the process has no code there, or -ENOMEM. */
static ssize_t locate_in(struct names *names, int32_t pid, uint64_t address, uint64_t time,
                         bool *is_settled)
{
    struct module *module = generated_module(names, pid);
    TRY(module ? names_open_module(names, module) : -ENOMEM);
    /* A child with no list of its own lacks nothing, so a problem is shown only once it matters. */
    struct profile_object *object =
        &names->profile->objects.items[names->modules.items[module->number].object];
    struct generator *generator = find(names, pid);
    generator->problem = generator->problem ?: TAKE(object->problem);
    if (!module->object)
        return 0;
    struct jit_location found = jit_locate(module->object, address, time);
    *is_settled &= found.is_only;
    if (!found.is_found)
        return 0;
    object->problem = NULL;
    if (found.is_doubtful)
        TRY(profile_add_note(names->profile,
                             "Some generated code may have the wrong name: a JIT reused its "
                             "addresses, and when it did is not known."));
    ssize_t number = names_locate_in_module(names, module, found.address);
    if (number >= 0)
        names->locations.items[number].offset = address;
    return number;
}

static ssize_t locate_unnamed(struct names *names, int32_t pid, uint64_t address)
{
    const struct generator *generator = find(names, pid);
    struct module *module = generator->module;
    struct profile_object *object =
        &names->profile->objects.items[names->modules.items[module->number].object];
    bool is_unlisted = !module->object || jit_is_empty(module->object);
    if (is_unlisted)
        object->problem = generator->is_refused ? generator->problem : generator->advice ?: generator->problem;
    return names_locate_unnamed(names, module, address);
}

ssize_t generated_locate(struct names *names, int32_t mapper, uint64_t address)
{
    const struct generator *sampled = find(names, names->pid);
    const uint64_t *known = sampled ? map_find(&sampled->locations, address) : NULL;
    if (known)
        return (ssize_t)*known;
    bool is_settled = !names->options->find_opened; /* a live source may list more */
    ssize_t number = 0;
    /* A child has its own code, and then its parent's as that was at the fork. */
    uint64_t time = names->time;
    const struct generator *heir = sampled;
    for (int i = 0; i < JIT_LINEAGE_LIMIT && heir && heir->pid != mapper && !number; i++) {
        TRY(number = locate_in(names, heir->pid, address, time, &is_settled));
        time = time == JIT_NO_TIME || !heir->parent ? time : heir->forked;
        heir = heir->parent ? find(names, heir->parent) : NULL;
    }
    number = number ?: locate_in(names, mapper, address, time, &is_settled);
    TRY(number = number ?: locate_unnamed(names, mapper, address));
    struct generator *asker = find(names, names->pid);
    return !asker || !is_settled || map_put(&asker->locations, address, number) ? number : -ENOMEM;
}
