/* Makes /proc/PID/exe lead to the program's file, and not to the translator's.
 *
 * The kernel can be told so, but only with CAP_CHECKPOINT_RESTORE. Otherwise each process keeps a
 * descriptor of its file, hidden from the program, and paths that end at such a link go there. */
#pragma once

#include "exact/protocol.h"

/* For when the kernel can't be told. */
void program_file_keep(int fd);

/* If the path, from that folder, is the link of a translated process, changes it to one that
 * reaches the program's file. It has MAX_PATH_SIZE bytes. */
bool program_file_redirect(int folder, char *path);

/* Makes any call that needs no other care. */
long program_file_call(long number, const long arguments[6]);
