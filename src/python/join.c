#include "python/join.h"

static void add(struct joined_stack *joined, uint64_t address)
{
    if (joined->count < joined->capacity)
        joined->addresses[joined->count++] = address;
    else
        joined->is_cut = true;
}

static void add_native(struct joined_stack *joined, const struct native_stack *native, size_t from,
                       size_t until)
{
    for (size_t i = from; i < until; i++)
        add(joined, native->addresses[i]);
}

/* All but a stack's first frame are return addresses. */
static void add_python(struct joined_stack *joined, const uint64_t *entries, size_t from,
                       size_t until)
{
    for (size_t i = from; i < until; i++)
        if (!python_is_boundary(entries[i]))
            add(joined, entries[i] + (joined->count > 0));
}

size_t native_first_evaluator(const struct native_stack *native)
{
    size_t i = 0;
    while (i < native->count && native->kinds[i] != NATIVE_EVALUATOR)
        i++;
    return i;
}

/* The first frame from `from` on whose part of the stack holds the address, or the count. Where the
 * last one ends is not known. */
static size_t frame_holding(const struct native_stack *native, size_t from, uint64_t address)
{
    for (size_t i = from; i + 1 < native->count; i++)
        if (address >= native->stack_pointers[i] && address < native->stack_pointers[i + 1])
            return i;
    return native->count;
}

bool python_join(const struct native_stack *native, struct python_stack python,
                 struct joined_stack *joined)
{
    joined->count = 0;
    joined->is_cut = native->is_cut || python.is_cut;
    size_t next_native = 0, next_python = 0;
    for (size_t i = 0; i < python.count; i++) {
        if (!python_is_boundary(python.entries[i]))
            continue;
        size_t evaluator = frame_holding(native, next_native, python.entries[i]);
        if (evaluator == native->count)
            break;
        if (native->kinds[evaluator] < NATIVE_INTERPRETER)
            return false;
        bool has_frames = next_python < i;
        add_native(joined, native, next_native, evaluator + !has_frames);
        add_python(joined, python.entries, next_python, i);
        next_native = evaluator + 1;
        next_native += has_frames && native->kinds[next_native] == NATIVE_GENERATED;
        next_python = i + 1;
    }
    if (next_python == python.count) {
        add_native(joined, native, next_native, python.is_cut ? next_native : native->count);
        return true;
    }
    /* Where either stack was cut, the remaining Python frames are known but not what lay between.
     * Native frames that broke off before any evaluator may have been called from anywhere. */
    size_t last = next_native;
    while (last < native->count && native->kinds[last] != NATIVE_EVALUATOR)
        last++;
    if (!joined->is_cut || (!next_native && last == native->count))
        return false;
    add_native(joined, native, next_native, last);
    add_python(joined, python.entries, next_python, python.count);
    return true;
}

void python_join_marked(const struct native_stack *native, struct python_stack python,
                        struct joined_stack *joined)
{
    joined->count = 0;
    joined->is_cut = native->is_cut || python.is_cut;
    size_t first = native_first_evaluator(native), rest = MIN(first + 1, native->count);
    add_native(joined, native, 0, rest);
    add(joined, python_code_address(python.count ? PYTHON_UNCERTAIN : PYTHON_UNREAD, 0) + 1);
    add_python(joined, python.entries, 0, python.count);
    for (size_t i = rest; python.count && i < native->count; i++)
        if (native->kinds[i] == NATIVE_EVALUATOR)
            rest = i + 1;
    add_native(joined, native, rest, python.count && joined->is_cut ? rest : native->count);
}
