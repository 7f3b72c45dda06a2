/* Finds frame records on the stack of a thread that was read without its frame pointer. Bytes that
 * a function has not yet written hold stale records: those of calls that have returned. */
#pragma once

#include "unwind/walk.h"

/* Gives the walk the frame pointer of its function at `pc`. False if the stack doesn't tell it. */
bool search_own_record(struct walk *walk, const struct unwind_rule *rule, uint64_t pc);

/* An arm64 function that keeps its return address in the link register hides its caller, whose
 * frame starts at `bottom`. Gives the walk that caller's frame pointer. `hidden` becomes the
 * caller's start if the call in its record tells it, and otherwise 0. */
bool search_hidden_record(struct walk *walk, uint64_t pc, uint64_t bottom, uint64_t *hidden);
