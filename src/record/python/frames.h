/* Adds Python's frames to the unwound stacks of any process that turns out to have CPython. */
#pragma once

#include "python/interpreter.h"
#include "python/join.h"
#include "record/processes.h"
#include "record/python/readings.h"

/* A zeroed one is ready once `processes` is set. It must not move. */
struct python_frames {
    struct processes *processes;
    struct sampler *sampler; /* whose samples it will get, or NULL */
    uint64_t joined, marked; /* how many stacks */

    struct map interpreters; /* by object; 0 for one that has none */
    struct module *module;   /* PYTHON_PATH, once there is an interpreter */
    struct python_functions functions;
    struct readings readings;
    struct python_walker walker;
    const char *unsupported;
    bool was_refused;
    ARRAY(uint8_t) kinds, live_stack;
    ARRAY(uint64_t) addresses;
};

/* `stack` holds the sample's unwound frames, which are replaced. They stay as they are if memory
 * runs out. */
void python_frames_add(struct python_frames *python, const struct sample *sample,
                       const uint64_t *stack_pointers, struct joined_stack *stack);
/* Says why Python frames are missing or marked, if they are. */
int python_frames_note(const struct python_frames *python, struct intern *notes, tly_error *error);
/* Call it before the sampler is freed. */
void python_frames_leave_sampler(struct python_frames *python);
void python_frames_free(struct python_frames *python);
