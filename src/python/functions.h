/* Numbers the Python functions that any thread meets, so that each line has an address in the
 * PYTHON_PATH object; see object/python_code.h. */
#pragma once

#include "base/intern.h"
#include "object/python_code.h"

#include <pthread.h>

/* The first functions stand for what is not known. */
enum python_marker {
    PYTHON_UNCERTAIN,
    PYTHON_UNREAD
};

struct python_functions {
    pthread_mutex_t lock;
    struct intern keys;
    size_t published;
};

/* Whatever it returns, call python_functions_free. Returns 0 or -ENOMEM. */
int python_functions_init(struct python_functions *functions);
/* Returns the function's number, -E2BIG past PYTHON_FUNCTION_LIMIT, or -ENOMEM. */
ssize_t python_functions_add(struct python_functions *functions, const char *name, const char *file,
                             unsigned first_line);
/* Gives the object those that are new since the last call. Returns 0 or -ENOMEM. */
int python_functions_publish(struct python_functions *functions, struct object *object);
void python_functions_free(struct python_functions *functions);
