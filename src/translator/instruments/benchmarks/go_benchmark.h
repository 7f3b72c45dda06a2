/* Reads the objects of Go's package testing. */
#pragma once

#include "translator/core/thread.h"

/* For a thread that enters (*B).runN: the label of that benchmark's name and iterations, or 0 if it
 * has no name. It needs the lock. */
uint64_t go_loop_label(const struct thread *thread);
