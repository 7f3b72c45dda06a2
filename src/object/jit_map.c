/* The lists of generated code that Node, Java, Python and others write for profilers. */
#include "object/internal.h"

#include "base/text.h"
#include "os/file/trust.h"

#include <fcntl.h>
#include <limits.h>

/* Lines are "ADDRESS SIZE NAME", in hexadecimal. A later line replaces one for the same address. */
static int read_functions(struct object *object, FILE *file, tly_error *error)
{
    AUTO_FREE char *line = NULL;
    for (size_t line_size = 0; getline(&line, &line_size, file) > 0;) {
        char *size, *name;
        struct function function = {.precedence = object->functions.count};
        function.span.address = strtoull(line, &size, 16);
        function.span.size = strtoull(size, &name, 16);
        name = text_trim(name);
        if (!function.span.size || !*name)
            continue;
        function.name = function.symbol = intern_string(&object->strings, name);
        if (!function.name || !ARRAY_PUSH(&object->functions, function))
            return FAIL_MEMORY(error);
    }
    return 0;
}

static void mark_reused(struct object *object)
{
    struct function *longest = NULL;
    ARRAY_EACH (function, &object->functions) {
        if (longest && span_holds(&longest->span, function->span.address) &&
            (longest->name != function->name || longest->is_reused))
            longest->is_reused = function->is_reused = true;
        if (!longest || function->span.address + function->span.size >=
                            longest->span.address + longest->span.size)
            longest = function;
    }
}

static int open_map(const struct object *object, uid_t owner, tly_error *error)
{
    struct stat status;
    AUTO_CLOSE int fd = regular_file_open(FORMATTED("%s%s", object->search.root, object->path),
                                          O_NOFOLLOW, &status);
    if (fd < 0)
        fd = regular_file_open(object->path, O_NOFOLLOW, &status);
    if (fd < 0)
        return FAIL_SYSTEM(error, fd, "cannot open %s", object->path);
    if (!trust_user(status.st_uid) && status.st_uid != owner)
        return FAIL(error, EPERM, "%s belongs to another user", object->path);
    if (status.st_nlink > 1)
        return FAIL(error, EPERM, "%s is a link to another file", object->path);
    return TAKE_FD(fd);
}

int object_open_jit(struct object **result, pid_t pid, uid_t owner,
                    const struct object_search *search, tly_error *error)
{
    *result = NULL;
    AUTO(guard_object) struct object *object = object_create(FORMATTED(JIT_MAP_PATH, pid), search);
    if (!object || !object_map_flat(object))
        return FAIL_MEMORY(error);
    AUTO_CLOSE int fd = open_map(object, owner, error);
    TRY(fd);
    AUTO_FCLOSE FILE *file = fdopen(fd, "r");
    if (!file)
        return FAIL_MEMORY(error);
    fd = -1;
    TRY(read_functions(object, file, error));
    functions_sort(object);
    mark_reused(object);
    *result = TAKE(object);
    return 0;
}

bool object_met_reused_code(const struct object *object)
{
    return object->met_reused_code;
}
