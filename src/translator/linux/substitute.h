/* Files and folders of /proc and /sys whose contents the translator makes up, so that they describe
 * the machine that the program is shown. Each is written to a memfd when the program names it. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

/* What the functions of substitute.c's table fill in. One that does nothing leaves the real file.
 */
struct substitute {
    const char *path; /* absolute, with no "." or ".." */
    const char *rest; /* what follows the table's path and its slash; it may be empty */
    bool is_absent, is_folder;
    int fd; /* or -1 */
};

/* Appends up to a page of text, and so makes it a file. */
PRINTF_LIKE(2) void substitute_print(struct substitute *file, const char *format, ...);
/* Appends an entry of a type such as DT_DIR, and so makes it a folder. */
void substitute_add_name(struct substitute *folder, const char *name, unsigned char type);

/* Starts the file afresh, and calls `edit` for each line that an earlier function or the kernel
 * gave it. A line has no newline, and stays only if `edit` prints it. */
void substitute_edit(struct substitute *file,
                     void (*edit)(struct substitute *file, const char *line, void *context),
                     void *context);
/* Adds the real folder's entries, except those that `is_hidden` chooses. */
void substitute_add_real_names(struct substitute *folder, bool (*is_hidden)(const char *name));

/* Makes any call, and answers it if it is about such a file. */
long substitute_call(long number, const long arguments[6]);
