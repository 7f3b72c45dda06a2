/* Keeping fork out of the library's critical sections, so that a child finds no lock held and no
 * list half changed by a thread that it does not have. */
#pragma once

/* From now on, fork waits for every thread to leave such sections. Returns 0 or -ENOMEM. */
int forks_register_handlers(void);

/* For HOLD_OFF_FORKS. */
int forks_hold_off(void);
void forks_allow(const int *hold);

/* To the end of the scope, which must not fork or wait for a thread that has yet to enter one. It
 * nests. */
#define HOLD_OFF_FORKS __attribute__((cleanup(forks_allow), unused)) int forks_ = forks_hold_off()
