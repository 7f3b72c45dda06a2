/* Recognises CPython in a program or a library, by symbols that stripping leaves in place. */
#pragma once

#include "python/layout.h"

#include <stdbool.h>

struct object;

/* Addresses are as the object was linked. */
struct python_interpreter {
    struct python_layout layout;
    uint64_t runtime;                   /* _PyRuntime */
    uint64_t evaluator, evaluator_size; /* _PyEval_EvalFrameDefault */
    char unsupported[48];               /* what it is, if its stacks cannot be read; or "" */
};

/* False if the object holds no interpreter. */
bool python_interpreter_find(struct object *object, struct python_interpreter *found);
