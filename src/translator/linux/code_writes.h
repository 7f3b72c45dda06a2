/* Handles the system calls that can change read-only code: writes to /proc/PID/mem, and ptrace. If
 * the process changes its own code, that code is translated again. If it changes another process's
 * code, the counts become invalid. */
#pragma once

/* Takes the path of each file that the program opens. */
void code_writes_note_opening(const char *path);
/* For write and its kin. */
long code_writes_write(long number, const long arguments[6]);
long code_writes_ptrace(const long arguments[6]);
