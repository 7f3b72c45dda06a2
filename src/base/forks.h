/* Delays fork while a thread is in one of the library's critical sections, so that the child
 * inherits no held lock and no half-changed list. */
#pragma once

/* From now on, fork waits for every thread to leave such sections. Returns 0 or -ENOMEM. */
int forks_register_handlers(void);

/* For HOLD_OFF_FORKS. */
int forks_hold_off(void);
void forks_allow(const int *hold);

/* Delays forks to the end of the scope, which may nest. The scope must not fork, or wait for a
 * thread that has yet to enter such a scope. */
#define HOLD_OFF_FORKS __attribute__((cleanup(forks_allow), unused)) int forks_ = forks_hold_off()
