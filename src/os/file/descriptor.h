/* Protects the library's descriptors from the host program, which may close them at any time, as a
 * daemon does, and reuse their numbers. Each open file gets a mark, which is checked before every
 * use. Everything here is safe in a signal handler. */
#pragma once

#include "base/error.h"

#include <fcntl.h>
#include <stdbool.h>

/* For F_SETFL. O_APPEND does nothing, but tells ours from a program's file that sends SIGURG. */
#define DESCRIPTOR_ASYNC (O_ASYNC | O_APPEND)

#define DESCRIPTOR_CLOSED_REASON                                                                   \
    "the program closed or replaced a descriptor of libtallyho; close descriptors before "         \
    "counting begins"

/* Takes what a call that opens a close-on-exec descriptor has just returned, with errno as it left
 * it. Gives the marked descriptor, which may have another number, or a negative errno value. */
int descriptor_claim(int fd);
bool descriptor_is_ours(int fd);
/* The descriptor or else -1, which every system call refuses with EBADF and poll ignores. */
int descriptor_checked(int fd);
/* Gives up the number, closes it if it is still ours, and sets it to -1. Takes a negative one. */
void descriptor_close(int *fd);

/* Returns `code`. If that is -EBADF, `error` names the cause. */
int descriptor_explain(int code, tly_error *error);

/* For the tallyho command, where no other code could close them. It saves the checks' cost. */
void descriptors_trust(void);
