/* The system calls that change code although it is not writable: writes to /proc/PID/mem, and
 * ptrace. The process's own code is translated again. Another's can't be, so that voids the counts.
 */
#pragma once

/* Takes the path of each file that the program opens. */
void code_writes_note_opening(const char *path);
/* For write and its kin. */
long code_writes_write(long number, const long arguments[6]);
long code_writes_ptrace(const long arguments[6]);
