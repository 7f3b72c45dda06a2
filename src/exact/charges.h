/* Which instructions the simulated counts were at, and the samples of loads and stores. */
#pragma once

#include "exact/calls.h"
#include "exact/charge_list.h"

/* Instructions that follow each other, and what each had of one count. An instruction may come
 * several times. */
struct exact_charge {
    struct exact_place place; /* of the first */
    int count;
    size_t instruction_count;
    struct {
        uint8_t length;
        uint64_t amount;
    } instructions[UINT8_MAX];
};

typedef int exact_charge_visitor(void *context, const struct exact_charge *charge,
                                 tly_error *error);

/* As for exact_calls_visit_task. The charges go with the task that has the tree. */
int exact_charges_visit_task(const struct exact_engine *engine, size_t task,
                             exact_charge_visitor *visit, void *context, tly_error *error);

struct exact_access_visitor {
    /* Each sample comes after the changes that made the mappings what they then were. */
    int (*mapping)(void *context, const struct exact_mapping *mapping, int protection);
    int (*sample)(void *context, struct exact_place instruction,
                  const struct sampled_access *access);
    void *context;
};

/* With an `access_period`. The visitor's functions report their own errors. */
int exact_accesses_visit_task(const struct exact_engine *engine, size_t task,
                              const struct exact_access_visitor *visitor, tly_error *error);

/* The parts of exact_enable, exact_profile_zero and exact_task_release for the charges. */
void exact_charges_switch(const struct exact_engine *engine);
void exact_charges_zero(const struct exact_engine *engine, size_t task);
void exact_charges_release(const struct exact_engine *engine, struct arena_task *task);
