#pragma once

/* Asks that the calling thread be woken on time, even on a busy CPU. It needs no privilege, and
 * gains no more CPU time. Children would inherit it, so call it once the last has been started. */
void punctual_ask(void);
/* For a thread that must not fall behind. With privilege, it also takes the highest priority. */
void punctual_insist(void);
