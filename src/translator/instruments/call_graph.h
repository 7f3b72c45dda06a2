/* What the call graph does for other instruments. These need the lock. */
#pragma once

#include "translator/core/thread.h"

/* Adds to the samples of the recorded event in that column, at the instruction and below the calls
 * that are under way. */
void call_graph_add_samples(struct thread *thread, uint64_t address, size_t column, int count);
/* From now on, the thread's paths begin at that account's root. Its log must be empty. */
void call_graph_set_account(struct thread *thread, uint64_t account);
/* Counts the call that uncounted code made of the calling thread's function. It needs no lock. */
void call_graph_count_current_call(struct thread *thread);

/* The offset in the TLS at which to add a recorded amount of work. That must not be in a trace. */
uint32_t call_graph_pending_offset(int count);
/* The offset in the TLS of the thread's current node. Nodes move only after the `catch_up` hooks.
 */
uint32_t call_graph_node_offset(void);
/* A pointer for the simulator to keep a node in, which moves with that node. It begins as the
 * thread's first. This needs no lock. */
struct call_node **call_graph_held_node(const struct thread *thread);
