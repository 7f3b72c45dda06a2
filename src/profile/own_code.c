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
    RANK_PACKAGE, /* which is the program itself, where that was installed as one */
    RANK_PROGRAM
};

#define RUNTIME_OBJECTS                                                                            \
    "@(@(libc|libpthread|librt|libm|libstdc++|libc++|libgcc_s|libgomp|libomp)[.-]*|ld-*|ld64.so*|" \
    "\\[vdso\\]|\\[unknown\\])"
/* These tell the runtime where it is linked statically, or inlined. */
#define RUNTIME_FUNCTIONS                                                                          \
    "@(__*|_IO_*|_start|pthread_*|sem_*|futex_*|lll_*|"                                            \
    "?(<)?(&)?(mut |dyn )@(std|core|alloc)::*|"                                                    \
    "@(runtime|syscall|sync|time|os|net|io|bufio|bytes|fmt|log|context|reflect)[./]*|"             \
    "@(internal|compress|crypto|database|encoding)/*|?(p)@(read|write)?(v|64)|"                    \
    "?(u|nano|clock_nano)sleep|?(p)@(poll|select)|epoll_?(p)wait|@(recv|send)?(from|to|msg)|"      \
    "accept?(4)|connect|wait?(4|pid|id)|pause|syscall|start_thread|clone?(3))"
#define LIBRARY_PATHS                                                                              \
    "@(?(/usr)/lib?(64)/*.so*|*/lib@(jvm|java|nio|net|jli).so|*/?(lib)python[23]*)"
/* As the JVM and Node name their generated code. */
#define GENERATED_STUBS "@(Interpreter|StubRoutines*|* stub|Builtin:*|BytecodeHandler:*)"
/* These go by a name from its first space on, which follows a Java method's return type. */
#define SCRIPT_LIBRARY_FUNCTIONS "@( @(java|javax|jdk|sun).*|* node:*)"
#define SCRIPT_LIBRARY_PATHS "@(*/lib?(64)/python[23]*.py|<* *>)"
/* Go's modules have their version in their path. */
#define PACKAGE_PATHS                                                                              \
    "@(*/@(@(site|dist)-packages|node_modules|.cargo/@(registry|git))/*|*@v[0-9]*.go)"
#define SYSTEM_SOURCE_PATHS "@(/usr/include|/rustc|/rust/deps)/*"
/* What starts an installed program: a script such as bin/gunicorn, or the text of `python -c`. */
#define LAUNCHER_PATHS "@(*/bin/*|<string>)"

/* No pattern may use "+(" or "*(", for which glibc overflows the stack on a long text. */
static bool matches(const char *pattern, const char *text)
{
    return !fnmatch(pattern, text, FNM_EXTMATCH);
}

bool path_is_runtime(const char *path)
{
    return matches(RUNTIME_OBJECTS, basename(path));
}

static enum rank judge_python(const struct function_identity *function)
{
    if (!*function->file)
        return RANK_RUNTIME;
    if (matches(PACKAGE_PATHS, function->file) ||
        (!strcmp(function->name, "<module>") && matches(LAUNCHER_PATHS, function->file) &&
         !strchr(basename(function->file), '.')))
        return RANK_PACKAGE;
    return matches(SCRIPT_LIBRARY_PATHS, function->file) ? RANK_SCRIPT_LIBRARY : RANK_PROGRAM;
}

static enum rank judge(const struct profile *profile, const struct profile_function *function)
{
    const struct profile_object *object = &profile->objects.items[function->object];
    if (object->in_kernel)
        return RANK_KERNEL;
    if (!strcmp(object->path, PYTHON_PATH))
        return judge_python(&function->identity);
    if (path_is_runtime(object->path) || matches(RUNTIME_FUNCTIONS, function->identity.name))
        return RANK_RUNTIME;
    if (matches(SCRIPT_LIBRARY_FUNCTIONS, strchrnul(function->identity.name, ' ')))
        return RANK_SCRIPT_LIBRARY;
    /* Node's names end in their file. */
    if (matches(PACKAGE_PATHS, function->identity.name))
        return RANK_PACKAGE;
    bool is_nameless_code = object->path[0] != '/' || object->path[1] == '/' || !object->object;
    return matches(LIBRARY_PATHS, object->path) ||
                   matches(GENERATED_STUBS, function->identity.name) ||
                   (is_nameless_code && !strcmp(function->identity.name, UNKNOWN_NAME))
               ? RANK_LIBRARY
               : RANK_PROGRAM;
}

/* A stack's functions, with the sample that they were named from. */
struct named_stack {
    struct names *names;
    const struct resolved_sample *sample;
    struct profile_stack stack;
};

/* The number of the location that holds the stack's function at `*depth`, which becomes how many of
 * the functions that were inlined there lie inside it. -1 for the mark of a cut stack. */
static ssize_t location_at(const struct named_stack *named, size_t *depth)
{
    const struct resolved_sample *sample = named->sample;
    bool shows_inlined = named->stack.depth > sample->frame_count + sample->is_cut;
    for (size_t i = 0; i < sample->frame_count; i++) {
        uint32_t number = sample->frames[i].location;
        size_t inlined = shows_inlined ? named->names->locations.items[number].inlined_count : 0;
        if (*depth <= inlined)
            return number;
        *depth -= inlined + 1;
    }
    return -1;
}

/* Of the stack's function at `depth`. The file is NULL if it is not known. */
static struct source_frame source_at(const struct named_stack *named, size_t depth)
{
    const struct names *names = named->names;
    uint32_t function = named->stack.functions[depth];
    if (names->options->lines)
        return (struct source_frame){.file = names->profile->functions.items[function].file};
    ssize_t number = location_at(named, &depth);
    const struct location *location = number < 0 ? NULL : &names->locations.items[number];
    if (!location || !location->module || !location->module->object)
        return (struct source_frame){0};
    struct source_frame frames[DEEPEST_INLINING];
    size_t count = object_source_frames(
        location->module->object, names->profile->instructions.items[location->instruction].address,
        frames, DEEPEST_INLINING);
    depth = function == location->function ? count - 1 : depth;
    return depth < count ? frames[depth] : (struct source_frame){0};
}

static enum rank rank_at(struct own_code *own, const struct named_stack *named, size_t depth)
{
    const struct profile *profile = named->names->profile;
    uint32_t function = named->stack.functions[depth];
    const uint64_t *known = map_find(&own->ranks, function);
    if (known)
        return *known;
    enum rank rank = judge(profile, &profile->functions.items[function]);
    /* Only its source tells a library that was compiled into the program. */
    const char *file = rank == RANK_PROGRAM ? source_at(named, depth).file : NULL;
    if (file && matches(SYSTEM_SOURCE_PATHS, file))
        rank = RANK_RUNTIME;
    else if (file && matches(PACKAGE_PATHS, file))
        rank = RANK_PACKAGE;
    map_put(&own->ranks, function, rank); /* without memory, it is only judged again */
    return rank;
}

/* The line that the stack's function at `depth` is on, at the location of that number. */
static ssize_t add_line(struct own_code *own, const struct named_stack *named, size_t depth,
                        uint32_t number)
{
    uint32_t function = named->stack.functions[depth];
    uint64_t key = (uint64_t)number << 32 | function;
    const uint64_t *known = map_find(&own->lines, key);
    if (known)
        return (ssize_t)*known;
    struct source_frame source = source_at(named, depth);
    ssize_t line = source.file && !named->names->options->lines
                       ? profile_add_line(named->names->profile, function, source.file, source.line)
                       : function;
    return line < 0 || map_put(&own->lines, key, line) ? line : -ENOMEM;
}

int own_code_find(struct own_code *own, struct names *names, const struct resolved_sample *sample,
                  struct profile_stack stack, struct wait_site *site, uint32_t *instruction)
{
    const struct profile *profile = names->profile;
    const struct named_stack named = {names, sample, stack};
    size_t best = 0;
    enum rank highest = RANK_KERNEL;
    for (size_t i = 0; i < stack.depth && highest < RANK_PROGRAM; i++) {
        enum rank rank = rank_at(own, &named, i);
        best = rank > highest ? i : best;
        highest = MAX(highest, rank);
    }
    site->own = profile->functions.items[stack.functions[best]].whole;
    if (site->state != THREAD_BLOCKED)
        return 0;
    for (size_t i = best + 1, count = 0; i < stack.depth && count < WAIT_CALLERS; i++)
        if (rank_at(own, &named, i) == highest)
            site->callers[count++] = profile->functions.items[stack.functions[i]].whole;

    ssize_t number = location_at(&named, &(size_t){best});
    if (number < 0)
        return 0;
    *instruction = names->locations.items[number].instruction;
    ssize_t line = add_line(own, &named, best, number);
    site->own = line;
    return line < 0 ? -ENOMEM : 0;
}

void own_code_free(struct own_code *own)
{
    map_free(&own->ranks);
    map_free(&own->lines);
}
