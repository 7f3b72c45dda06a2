/* The lines of the source files that debug information names. A zeroed set is empty. */
#pragma once

#include "base/intern.h"
#include "base/text.h"

#include <time.h>

struct source_file {
    char *text;
    ARRAY(const char *) lines; /* without their ends; line 1 comes first */
    time_t modified;
    int problem; /* why it could not be read, as a negative errno value; or 0 */
};

struct source_files {
    ARRAY(struct source_file) files;
    struct intern paths;
};

/* Reads the file the first time. The result holds until the next call; NULL if memory ran out.
 * `named_by` owns the program whose debug information gave the path. */
const struct source_file *source_files_get(struct source_files *set, const char *path,
                                           uid_t named_by);
void source_files_free(struct source_files *set);

struct object;
/* Says that the file could not be read, or is newer than the program; or "". */
struct long_text source_file_warning(const struct source_file *file, const char *path,
                                     const struct object *object);

/* One line with its tabs expanded, cut if it is very long. "" if the file lacks it. */
struct long_text source_file_line(const struct source_file *file, unsigned line);
