/* The calling thread's signal mask, and signals from descriptors. */
#pragma once

#include <signal.h>

sigset_t signals_only(int number);

/* Returns the earlier mask, for signals_restore, which suits AUTO. */
sigset_t signals_block_all(void);
void signals_restore(const sigset_t *earlier);

/* As pthread_create, for a thread that takes none of the process's signals. */
int signals_start_thread(pthread_t *thread, void *(*run)(void *), void *context);

/* Makes the descriptor send SIGURG or SIGSTOP to that thread whenever it becomes readable. Returns
 * 0 or -errno. */
int signals_send_from(int fd, int number, pid_t tid);
