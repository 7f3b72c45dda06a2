#include "translator/instruments/benchmarks/go_benchmark.h"

#include "translator/instruments/benchmarks/accounts.h"

#define NAME_PREFIX "Benchmark"

enum {
    MAX_OBJECT_WORDS = 64
};

struct go_string {
    const char *text;
    size_t length;
};

/* Where the name lies depends on the release, but no string before it begins as it does. */
uint64_t go_loop_label(const struct thread *thread)
{
    const uint64_t *object = (void *)thread->registers[REGISTER_GO_ARGUMENT];
    char *name = thread->slab->request.path;
    struct go_string field;
    for (size_t i = 0; i < MAX_OBJECT_WORDS; i++)
        if (!copy_checked(&field, object + i, sizeof field) &&
            field.length >= strlen(NAME_PREFIX) && field.length < MAX_PATH_SIZE &&
            !copy_checked(name, field.text, field.length) &&
            !memcmp(name, NAME_PREFIX, strlen(NAME_PREFIX))) {
            name[field.length] = '\0';
            return label_find(name, thread->registers[REGISTER_GO_SECOND_ARGUMENT]);
        }
    return 0;
}
