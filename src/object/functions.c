/* The table from addresses to functions. */
#include "object/internal.h"

#include "base/text.h"

#include <inttypes.h>

/* Of several names for one address, the one that people know sorts last, where a search lands. */
static int function_order(const void *first, const void *second)
{
    const struct function *a = first, *b = second;
    if (a->span.address != b->span.address)
        return span_order(a, b);
    if (a->is_open_ended != b->is_open_ended)
        return ORDER_OF(b->is_open_ended, a->is_open_ended);
    int order = ORDER_OF(strspn(b->symbol, "_"), strspn(a->symbol, "_"));
    if (!order)
        order = ORDER_OF(a->precedence, b->precedence);
    if (!order)
        order = ORDER_OF(strcspn(b->symbol, "@"), strcspn(a->symbol, "@"));
    return order ? order : strcmp(b->symbol, a->symbol);
}

/* Ends each open-ended function at the next, and drops those that are labels inside another. */
static void settle_sizes(struct object *object)
{
    struct function *functions = object->functions.items;
    struct span enclosing = {0};
    size_t count = 0;
    ARRAY_EACH (function, &object->functions) {
        if (!function->is_open_ended)
            enclosing = function->span;
        else if (span_holds(&enclosing, function->span.address))
            continue;
        struct function *previous = count ? &functions[count - 1] : NULL;
        if (previous && previous->is_open_ended)
            previous->span.size =
                MIN(previous->span.size, function->span.address - previous->span.address);
        functions[count++] = *function;
    }
    object->functions.count = count;
}

static void functions_sort(struct object *object)
{
    ARRAY_SORT(&object->functions, function_order);
    settle_sizes(object);
    object->listed_count = object->functions.count;
}

void functions_load(struct object *object)
{
    void (*list)(struct object *) = TAKE(object->list_functions);
    struct cache_entry entry;
    bool is_cached = list && cached_name_entry(object, "functions", &entry);
    if (!list || (is_cached && name_table_open(&object->cached_functions, entry.name)))
        return;
    list(object);
    functions_sort(object);
    if (is_cached && object->functions.count)
        NAME_TABLE_SAVE(entry.name, &object->functions);
}

static ssize_t find_listed(struct object *object, uint64_t address)
{
    struct named_span cached = name_table_at(&object->cached_functions, address);
    if (cached.name) {
        ssize_t number = functions_other(object, &cached.span);
        if (number >= 0) {
            object->functions.items[number].symbol = cached.name;
            object->functions.items[number].unit = "";
        }
        return number;
    }
    const struct function *function =
        spans_search(object->functions.items, object->listed_count, sizeof *function, address);
    return function ? function - object->functions.items : -1;
}

ssize_t functions_other(struct object *object, const struct span *span)
{
    const uint64_t *known = map_find(&object->others_by_address, span->address);
    if (known)
        return (ssize_t)*known;
    size_t number = object->functions.count;
    if (!ARRAY_PUSH(&object->functions, (struct function){.span = *span}) ||
        !map_put(&object->others_by_address, span->address, number))
        return -1;
    return (ssize_t)number;
}

static const struct span *other_span_at(struct object *object, uint64_t address)
{
    if (!EXCHANGE(object->has_sought.other_spans, true)) {
        eh_frame_list_spans(object);
        ARRAY_SORT(&object->other_spans, span_order);
    }
    return SPANS_FIND(&object->other_spans, address);
}

ssize_t object_find_function(struct object *object, uint64_t address)
{
    functions_load(object);
    ssize_t number = find_listed(object, address);
    const struct span *span = number < 0 ? other_span_at(object, address) : NULL;
    if (!span)
        return number;
    /* A symbol with no size, or with another nested in it, still names all that it begins. */
    number = find_listed(object, span->address);
    if (number >= 0 && object->functions.items[number].span.address == span->address)
        return number;
    return functions_other(object, span);
}

struct object_function object_function(const struct object *object, size_t number)
{
    const struct function *function = &object->functions.items[number];
    return (struct object_function){function->span.address, function->span.size, function->symbol};
}

const char *object_function_name(struct object *object, size_t number)
{
    struct function *function = &object->functions.items[number];
    if (!function->name)
        function->name = function->symbol
                             ? demangle(&object->strings, function->symbol)
                             : intern_format(&object->strings, "%s+0x%" PRIx64,
                                             basename(object->path), function->span.address);
    return function->name ? function->name : object->path;
}

/* In C++ the part has its function's name already. It is always static, and its function may be. */
size_t object_whole_function(struct object *object, size_t number)
{
    const char *name = object_function_name(object, number), *suffix = symbol_cold_suffix(name);
    const char *unit = object->functions.items[number].unit;
    size_t whole = number;
    for (size_t i = 0; suffix && i < object->functions.count; i++) {
        const struct function *other = &object->functions.items[i];
        if (!other->symbol || strncmp(other->symbol, name, suffix - name) != 0 ||
            other->symbol[suffix - name])
            continue;
        if (other->unit && unit && !strcmp(other->unit, unit))
            return i;
        whole = other->unit && *other->unit ? whole : i;
    }
    return whole;
}

/* Optimisers split a function and add such as ".cold" to its symbol, but in C++ not to its name. So
 * where no unit is known, an address sets apart only the second function with one symbol. */
static bool is_first_of_symbol(struct object *object, const struct function *function)
{
    size_t length = strcspn(function->symbol, ".");
    const char *whole = intern_keep(&object->strings, function->symbol, length);
    uint64_t *first = whole ? map_upsert(&object->first_addresses, (uintptr_t)whole) : NULL;
    if (!first || function->symbol[length])
        return first;
    *first = *first ?: function->span.address;
    return *first == function->span.address;
}

/* The number that link-time optimisation adds to make a static C++ function unique, or NULL. */
static const char *unique_mark(struct object *object, const char *symbol)
{
    const char *mark =
        strstr(symbol, ".llvm.") ?: strstr(symbol, ".lto_priv.") ?: strstr(symbol, ".__uniq.");
    const char *number = mark && text_starts_with(symbol, "_Z") ? strchr(mark + 1, '.') + 1 : NULL;
    return number ? intern_keep(&object->strings, number, strspn(number, DIGITS)) : NULL;
}

struct function_identity object_function_identity(struct object *object, size_t number)
{
    struct function_identity identity = {object_function_name(object, number), "", "", "", ""};
    const struct function *function = &object->functions.items[number];
    const char *symbol = function->symbol;
    if (symbol && object_is_python(object))
        return python_code_identity(function);
    if (!symbol || symbol_is_stub(symbol))
        return identity;
    identity.variant = demangle_variant(&object->strings, symbol, identity.name);
    bool is_kernel = !strcmp(object->path, KERNEL_PATH);
    bool may_repeat = is_kernel || (function->unit && symbol_may_repeat(symbol));
    const char *mark = symbol_may_repeat(symbol) ? unique_mark(object, symbol) : NULL;
    /* Each boot moves the kernel's code, by whole pages. */
    uint64_t address = is_kernel ? function->span.address % 4096 : function->span.address;
    if (mark)
        identity.position = mark;
    else if (may_repeat && function->unit && *function->unit)
        identity.file = function->unit;
    else if (may_repeat ? !text_starts_with(symbol, "_Z") || !is_first_of_symbol(object, function)
                        : object->file.elf && strchr(symbol, '@'))
        identity.position = intern_format(&object->strings, "0x%" PRIx64, address);
    identity.name = identity.variant && identity.position ? identity.name : NULL;
    return identity;
}
