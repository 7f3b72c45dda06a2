/* The program's exec, which starts a new translator on the new program. */
#pragma once

#include "translator/core/thread.h"

extern const char *translator_path;

/* For execve and execveat. A program that can't be translated runs natively, and voids the counts.
 * Returns only if the program goes on. */
long exec_make(struct thread *thread, long number, const long arguments[6]);
