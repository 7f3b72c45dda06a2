/* Starting and stopping at addresses. While the command has one thread, that thread crosses between
 * counted and uncounted blocks by itself. After that, all threads run counted blocks, and at each
 * start or stop the runner takes a reading of them all. */
#pragma once

#include "translator/core/thread.h"
#include "translator/core/translation.h"

/* Writes what a start or a stop at the block's first instruction does. The handler is to call
 * start_stop_pass. Needs the lock. */
void start_stop_emit(struct translation *translation, unsigned actions, exit_handler *handler);
/* The value of start_stop.awaited_action for which those actions do nothing. */
uint8_t start_stop_idle_value(unsigned actions);

/* Takes the awaited action, if it is among these, and returns the code to enter. */
const void *start_stop_pass(struct thread *thread, const struct exit *exit, unsigned actions);
