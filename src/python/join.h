/* Replaces the frames of CPython's evaluator in a native stack with the Python frames that they
 * run. */
#pragma once

#include "python/walker.h"

enum native_kind {
    NATIVE_OTHER,
    NATIVE_GENERATED,   /* in no file, as the trampolines of `-X perf` are */
    NATIVE_INTERPRETER, /* in the interpreter's file; with no symbols it may be the evaluator too */
    NATIVE_EVALUATOR,
};

/* As unwind_sample gives it, and each frame's enum native_kind. */
struct native_stack {
    const uint64_t *addresses, *stack_pointers;
    const uint8_t *kinds;
    size_t count;
    bool is_cut;
};

/* Frames in the form of the native stack's. The caller sets the first two fields. */
struct joined_stack {
    uint64_t *addresses;
    size_t capacity, count;
    bool is_cut;
};

/* The index of the innermost evaluator, or the stack's count. */
size_t native_first_evaluator(const struct native_stack *native);

/* For stacks of the same moment. False if they do not fit together after all. */
bool python_join(const struct native_stack *native, struct python_stack python,
                 struct joined_stack *joined);
/* Puts all of the Python frames, which may be none, after a marker. */
void python_join_marked(const struct native_stack *native, struct python_stack python,
                        struct joined_stack *joined);
