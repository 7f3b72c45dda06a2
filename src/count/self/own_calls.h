/* calls:FUNCTION within the calling process, for the functions that dlsym can find. */
#pragma once

#include "event/event.h"

/* Gives each such event of the list a breakpoint, or the reason why it has none. Breakpoints
 * that children inherit must end at their exec, which takes Linux 5.13. */
int own_calls_bind(struct event_list *events, bool is_inherited, tly_error *error);
