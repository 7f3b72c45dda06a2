#include "translator/instruments/benchmarks/google_benchmark.h"

#include "base/array.h"
#include "translator/core/mappings.h"
#include "translator/instruments/benchmarks/accounts.h"

enum {
    RUN_SLOT = 2, /* in the virtual table, after the destructors */
    MAX_OBJECT_WORDS = 64,
    MAX_ARGUMENTS = 16, /* that go into a name */
    MAX_NUMBER_LENGTH = sizeof "/threads:-9223372036854775808",
    MAX_NAME_SIZE = MAX_PATH_SIZE - (MAX_ARGUMENTS + 1) * MAX_NUMBER_LENGTH,
};

/* These are the starts of its classes, in every release from 1.4 on. */
struct google_benchmark {
    uint64_t virtual_table, name[3];
};

struct google_state {
    int64_t total_iterations, batch_leftover, max_iterations, flags;
    const int64_t *arguments, *arguments_end;
};

/* Where the function lies depends on the release, but no field before it leads to code yet. */
uint64_t google_function_of(uint64_t address, uint64_t plain_run)
{
    uint64_t word;
    if (copy_checked(&word, (void *)address, sizeof word) ||
        copy_checked(&word, (uint64_t *)word + RUN_SLOT, sizeof word) || word != plain_run)
        return 0;
    for (size_t i = 1; i < MAX_OBJECT_WORDS; i++)
        if (!copy_checked(&word, (uint64_t *)address + i, sizeof word) && mapping_of_code(word))
            return word;
    return 0;
}

/* A string of libstdc++ begins with the address of its text. One of libc++ begins with a bit that
 * says whether that address comes last, or else the text follows. */
uint64_t google_registered_name(const struct thread *thread, uint64_t address)
{
    const struct google_benchmark *object = (void *)address;
    struct google_benchmark read;
    if (copy_checked(&read, object, sizeof read))
        return 0;
    char *name = thread->slab->request.path;
    long length = copy_string_checked(name, (char *)read.name[0], MAX_NAME_SIZE);
    if (length == -EFAULT)
        length = copy_string_checked(
            name, read.name[0] & 1 ? (const char *)read.name[2] : (const char *)object->name + 1,
            MAX_NAME_SIZE);
    name[MAX_NAME_SIZE - 1] = '\0';
    return length > 0 || length == -ENAMETOOLONG ? label_find(name, UINT64_MAX) : 0;
}

static void append_number(char *name, const char *prefix, int64_t number)
{
    char digits[MAX_NUMBER_LENGTH], *first = digits + sizeof digits;
    uint64_t size = number < 0 ? -(uint64_t)number : (uint64_t)number;
    *--first = '\0';
    do
        *--first = (char)('0' + size % 10);
    while (size /= 10);
    if (number < 0)
        *--first = '-';
    memcpy(first -= strlen(prefix), prefix, strlen(prefix));
    copy_text(name + strlen(name), MAX_NUMBER_LENGTH, first);
}

uint64_t google_loop_label(const struct thread *thread, const char *registered)
{
    struct google_state state;
    int64_t arguments[MAX_ARGUMENTS];
    if (copy_checked(&state, (void *)thread->registers[REGISTER_ARGUMENT], sizeof state))
        return 0;
    size_t count = MIN((size_t)(state.arguments_end - state.arguments), MAX_ARGUMENTS);
    if (copy_checked(arguments, state.arguments, count * sizeof *arguments))
        count = 0;
    char *name = thread->slab->request.path;
    copy_text(name, MAX_NAME_SIZE, registered);
    for (size_t i = 0; i < count; i++)
        append_number(name, "/", arguments[i]);
    return label_find(name, state.max_iterations);
}

uint64_t google_label_with_threads(const struct thread *thread, uint64_t label, size_t count)
{
    if (count == 1)
        return label;
    char *name = thread->slab->request.path;
    copy_text(name, MAX_PATH_SIZE - MAX_NUMBER_LENGTH, label_name(label));
    append_number(name, "/threads:", (int64_t)count);
    return label_find(name, label_at(label)->iterations);
}
