/* Names Google Benchmark's timed loops as it does, from its objects in the program's memory. All of
 * this needs the lock. */
#pragma once

#include "translator/core/thread.h"

/* For a Benchmark that has just been made: the function that it is to run, or 0 if it is a fixture
 * or a lambda. `plain_run` is the address of FunctionBenchmark::Run. */
uint64_t google_function_of(uint64_t address, uint64_t plain_run);

/* These give a label, or 0. */

/* The name that the Benchmark at that address was registered with. */
uint64_t google_registered_name(const struct thread *thread, uint64_t address);
/* For a thread that has called a method of a State: that name with the arguments, and the
 * iterations. */
uint64_t google_loop_label(const struct thread *thread, const char *name);
/* That label, for a loop that so many threads run. */
uint64_t google_label_with_threads(const struct thread *thread, uint64_t label, size_t count);
