#include "profile/own_code.h"

#include "base/scope.h"
#include "object/object.h"
#include "object/python_code.h"

#include <fnmatch.h>

/* A stack's own frame is the innermost of its highest rank. */
enum rank {
    RANK_KERNEL,
    RANK_RUNTIME, /* the C library, and the languages' standard libraries */
    RANK_LIBRARY, /* the system's other libraries, and interpreters */
    RANK_SCRIPT_LIBRARY,
    RANK_PROGRAM
};

#define RUNTIME_OBJECTS                                                                            \
    "@(@(libc|libpthread|librt|libm|libstdc++|libc++|libgcc_s|libgomp|libomp)[.-]*|ld-*|ld64.so*|" \
    "\\[vdso\\]|\\[unknown\\])"
/* These tell the runtime where it is linked statically, or inlined. */
#define RUNTIME_FUNCTIONS                                                                          \
    "@(__*|_IO_*|_start|pthread_*|sem_*|futex_*|lll_*|?(<)@(std|core|alloc)::*|"                   \
    "@(runtime|syscall|sync|time|os|net)[./]*|internal/*|?(p)@(read|write)?(v|64)|"                \
    "?(u|nano|clock_nano)sleep|?(p)@(poll|select)|epoll_?(p)wait|@(recv|send)?(from|to|msg)|"      \
    "accept?(4)|connect|wait?(4|pid|id)|pause|syscall|start_thread|clone?(3))"
#define LIBRARY_PATHS                                                                              \
    "@(?(/usr)/lib?(64)/*.so*|*/lib@(jvm|java|nio|net|jli).so|*/?(lib)python[23]*)"
/* As the JVM and Node name their generated code. */
#define GENERATED_STUBS "@(Interpreter|StubRoutines*|* stub|Builtin:*|BytecodeHandler:*)"
#define SCRIPT_LIBRARY_FUNCTIONS "@(+([! ]) @(java|javax|jdk|sun).*|* node:*)"
#define SCRIPT_LIBRARY_PATHS "@(*/lib/python[23]*.py|<frozen *>)"

static bool matches(const char *pattern, const char *text)
{
    return !fnmatch(pattern, text, FNM_EXTMATCH);
}

bool path_is_runtime(const char *path)
{
    return matches(RUNTIME_OBJECTS, basename(path));
}

static enum rank judge(const struct profile *profile, const struct profile_function *function)
{
    const struct profile_object *object = &profile->objects.items[function->object];
    if (object->in_kernel)
        return RANK_KERNEL;
    const char *file = function->identity.file;
    if (!strcmp(object->path, PYTHON_PATH))
        return !*file                                ? RANK_RUNTIME
               : matches(SCRIPT_LIBRARY_PATHS, file) ? RANK_SCRIPT_LIBRARY
                                                     : RANK_PROGRAM;
    if (path_is_runtime(object->path) || matches(RUNTIME_FUNCTIONS, function->identity.name))
        return RANK_RUNTIME;
    if (matches(SCRIPT_LIBRARY_FUNCTIONS, function->identity.name))
        return RANK_SCRIPT_LIBRARY;
    bool is_nameless_code = object->path[0] != '/' || object->path[1] == '/' || !object->object;
    return matches(LIBRARY_PATHS, object->path) ||
                   matches(GENERATED_STUBS, function->identity.name) ||
                   (is_nameless_code && !strcmp(function->identity.name, UNKNOWN_NAME))
               ? RANK_LIBRARY
               : RANK_PROGRAM;
}

static enum rank rank_of(struct own_code *own, const struct profile *profile, uint32_t function)
{
    const uint64_t *known = map_find(&own->ranks, function);
    if (known)
        return *known;
    enum rank rank = judge(profile, &profile->functions.items[function]);
    map_put(&own->ranks, function, rank); /* without memory, it is only judged again */
    return rank;
}

/* `depth` is how many of the functions that were inlined at the location lie inside `function`. */
static ssize_t add_line(struct own_code *own, struct names *names, uint32_t number,
                        uint32_t function, size_t depth)
{
    const struct location *location = &names->locations.items[number];
    struct profile *profile = names->profile;
    uint64_t key = (uint64_t)number << 32 | function;
    const uint64_t *known = map_find(&own->lines, key);
    if (known)
        return (ssize_t)*known;
    struct source_frame frames[DEEPEST_INLINING];
    size_t count =
        location->module && location->module->object && !names->options->lines
            ? object_source_frames(location->module->object,
                                   profile->instructions.items[location->instruction].address,
                                   frames, DEEPEST_INLINING)
            : 0;
    depth = function == location->function ? count - 1 : depth;
    ssize_t line = depth < count
                       ? profile_add_line(profile, function, frames[depth].file, frames[depth].line)
                       : function;
    return line < 0 || map_put(&own->lines, key, line) ? line : -ENOMEM;
}

int own_code_find(struct own_code *own, struct names *names, const struct resolved_sample *sample,
                  struct profile_stack stack, struct wait_site *site, uint32_t *instruction)
{
    const struct profile *profile = names->profile;
    size_t best = 0;
    enum rank highest = RANK_KERNEL;
    for (size_t i = 0; i < stack.depth && highest < RANK_PROGRAM; i++) {
        enum rank rank = rank_of(own, profile, stack.functions[i]);
        best = rank > highest ? i : best;
        highest = MAX(highest, rank);
    }
    site->own = profile->functions.items[stack.functions[best]].whole;
    if (site->state != THREAD_BLOCKED)
        return 0;
    for (size_t i = best + 1, count = 0; i < stack.depth && count < WAIT_CALLERS; i++)
        if (rank_of(own, profile, stack.functions[i]) == highest)
            site->callers[count++] = profile->functions.items[stack.functions[i]].whole;

    bool shows_inlined = stack.depth > sample->frame_count + sample->is_cut;
    for (size_t i = 0, depth = best; i < sample->frame_count; i++) {
        uint32_t number = sample->frames[i].location;
        size_t inlined = shows_inlined ? names->locations.items[number].inlined_count : 0;
        if (depth <= inlined) {
            *instruction = names->locations.items[number].instruction;
            ssize_t line = add_line(own, names, number, stack.functions[best], depth);
            site->own = line;
            return line < 0 ? -ENOMEM : 0;
        }
        depth -= inlined + 1;
    }
    return 0;
}

void own_code_free(struct own_code *own)
{
    map_free(&own->ranks);
    map_free(&own->lines);
}
