/* The program's exec, which starts a new translator on the new program. */
#pragma once

#include "translator/core/thread.h"

extern const char *translator_path;

/* Takes execveat's arguments. A program that can't be translated runs natively, and voids the
 * counts. Returns only a failure. */
long exec_make(struct thread *thread, const long arguments[6]);

void exec_remember_program(int fd);
/* The running program's path if `path`, in its memory, is /proc/self/exe; else NULL. */
const char *exec_own_program(const char *path);
