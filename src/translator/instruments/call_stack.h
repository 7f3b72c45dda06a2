/* A shadow stack: the calls that are under way on one of the program's stacks, and the node of the
 * function that is running. All of this needs the lock. */
#pragma once

#include "translator/core/emit_calls.h"
#include "translator/instruments/call_tree.h"

struct call_stack {
    struct tree *tree; /* which holds its nodes; NULL while it is free */
    struct call_node *node;
    struct call_frame *frames; /* the first is no call, and nothing returns to it */
    size_t depth, capacity;    /* `depth` is the place of the top frame */
    uint64_t account;          /* at whose root its paths begin */
    struct call_stack *next, *next_free;
};

/* A new stack, in the root of the tree. */
struct call_stack *call_stack_create(struct tree *tree);
/* A new stack in `tree`, with the calls of `original`. */
struct call_stack *call_stack_copy(const struct call_stack *original, struct tree *tree);
void call_stack_free(struct call_stack *stack);
void call_stack_move(struct call_stack *stack, struct tree *tree);
void call_stack_set_account(struct call_stack *stack, uint64_t account);
/* Moves the stacks whose `tree` is `owner`. Their nodes are now in `from`. */
void call_stacks_move_all(const struct tree *owner, const struct tree *from, struct tree *to);

uint64_t call_site_key(uint64_t site);

/* Each returns the node that counts the branch's calls. */
struct call_node *call_stack_call(struct call_stack *stack, uint64_t site, uint64_t target,
                                  struct call_frame frame);
struct call_node *call_stack_jump(struct call_stack *stack, uint64_t site, uint64_t target);
void call_stack_push(struct call_stack *stack, struct call_frame frame);

/* Ends the calls that this stack pointer has passed. */
void call_stack_unwind(struct call_stack *stack, uint64_t stack_pointer);
/* Whether that would lead to the function that holds the address. */
bool call_stack_unwinds_to(const struct call_stack *stack, uint64_t stack_pointer,
                           uint64_t address);
/* For a thread that has come to the address with no call or jump: enters its function, if need be.
 */
void call_stack_arrive(struct call_stack *stack, uint64_t address);
