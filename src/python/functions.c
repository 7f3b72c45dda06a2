#include "python/functions.h"

#include "base/scope.h"

#include <string.h>

int python_functions_init(struct python_functions *functions)
{
    *functions = (struct python_functions){.lock = PTHREAD_MUTEX_INITIALIZER};
    TRY(python_functions_add(functions, PYTHON_UNCERTAIN_NAME, "", 0));
    TRY(python_functions_add(functions, PYTHON_UNREAD_NAME, "", 0));
    return 0;
}

/* A key is the first line, the name and the file. */
ssize_t python_functions_add(struct python_functions *functions, const char *name, const char *file,
                             unsigned first_line)
{
    size_t name_size = strlen(name) + 1, size = sizeof first_line + name_size + strlen(file) + 1;
    AUTO_FREE char *key = malloc(size);
    if (!key)
        return -ENOMEM;
    stpcpy(mempcpy(mempcpy(key, &first_line, sizeof first_line), name, name_size), file);
    HOLD_LOCK(&functions->lock);
    if (functions->keys.by_number.count < PYTHON_FUNCTION_LIMIT)
        return intern_bytes(&functions->keys, key, size);
    ssize_t number = intern_find(&functions->keys, key, size);
    return number < 0 ? -E2BIG : number;
}

int python_functions_publish(struct python_functions *functions, struct object *object)
{
    HOLD_LOCK(&functions->lock);
    for (; functions->published < functions->keys.by_number.count; functions->published++) {
        const unsigned *first_line = functions->keys.by_number.items[functions->published].bytes;
        const char *name = (const char *)(first_line + 1);
        if (!python_code_add(object, name, name + strlen(name) + 1, *first_line))
            return -ENOMEM;
    }
    return 0;
}

void python_functions_free(struct python_functions *functions)
{
    intern_free(&functions->keys);
}
