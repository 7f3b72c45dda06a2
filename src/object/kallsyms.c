/* The running kernel's names. */
#include "object/internal.h"

#include "os/proc/sysfs.h"

enum {
    /* kallsyms has no sizes. This keeps a module's last symbol from naming all that follows. */
    FUNCTION_SIZE_LIMIT = 256 << 10
};

struct kallsyms {
    FILE *file;
    char *line;
    size_t line_size;
    bool skips_bpf;
    char buffer[1 << 14]; /* stdio would read /proc a kilobyte at a time */
};

static void kallsyms_close(struct kallsyms *kallsyms)
{
    guard_fclose(&kallsyms->file);
    free(kallsyms->line);
}

static int kallsyms_open(struct kallsyms *kallsyms)
{
    kallsyms->file = sysfs_open("/proc/kallsyms");
    if (!kallsyms->file)
        return error_negative(-errno);
    setbuffer(kallsyms->file, kallsyms->buffer, sizeof kallsyms->buffer);
    return 0;
}

/* Lines are "ADDRESS TYPE NAME[\t[MODULE]]". The symbol holds until the next call. */
static bool next_function(struct kallsyms *kallsyms, struct function *function)
{
    while (getline(&kallsyms->line, &kallsyms->line_size, kallsyms->file) > 0) {
        char *rest;
        uint64_t address = strtoull(kallsyms->line, &rest, 16);
        if (rest[0] != ' ' || !rest[1] || !strchr("tTwW", rest[1]) || rest[2] != ' ' ||
            (kallsyms->skips_bpf && strstr(rest, "\t[bpf]")))
            continue;
        char *name = rest + 3;
        name[strcspn(name, "\t\n")] = '\0';
        *function = (struct function){{address, FUNCTION_SIZE_LIMIT},
                                      .symbol = name,
                                      .precedence = rest[1] == 'T',
                                      .is_open_ended = true};
        return true;
    }
    return false;
}

static void list_kernel_functions(struct object *object)
{
    AUTO(kallsyms_close) struct kallsyms kallsyms = {.skips_bpf = object->search.uses_cache};
    if (kallsyms_open(&kallsyms) < 0)
        return;
    for (struct function function; next_function(&kallsyms, &function);) {
        function.symbol = intern_copy(&object->strings, function.symbol, strlen(function.symbol));
        if (!function.symbol || !ARRAY_PUSH(&object->functions, function))
            return;
    }
}

static int check_addresses_shown(tly_error *error)
{
    AUTO(kallsyms_close) struct kallsyms kallsyms = {0};
    int result = kallsyms_open(&kallsyms);
    if (result < 0)
        return FAIL_SYSTEM(error, result, "cannot read /proc/kallsyms");
    struct function first;
    if (next_function(&kallsyms, &first) && first.span.address)
        return 0;
    result = FAIL(error, EACCES, "the kernel hides its addresses from this user");
    error_hint(error, "run as root, with kernel.kptr_restrict below 2");
    return result;
}

int object_open_kernel(struct object **result, const struct build_id *expected, tly_error *error)
{
    *result = NULL;
    struct build_id running = build_id_of_kernel();
    if (expected && expected->size && !build_id_equal(expected, &running))
        return FAIL(error, ESTALE,
                    "the running kernel is not the one that was recorded (build ID %s)",
                    build_id_text(expected).text);
    TRY(check_addresses_shown(error));
    AUTO(guard_object) struct object *object = object_create(KERNEL_PATH, NULL);
    if (!object || !object_map_flat(object))
        return FAIL_MEMORY(error);
    object->build_id = running;
    object->is_kernel = true;
    object->list_functions = list_kernel_functions;
    *result = TAKE(object);
    return 0;
}
