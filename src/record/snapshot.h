/* Objects map their files, and `cp` or a shell can overwrite one in place while it is recorded. */
#pragma once

#include "object/object.h"

/* From now on, reading a mapped file that has been cut short gives zeros instead of SIGBUS. */
void snapshot_survive_truncation(void);

/* Package managers put a new file in the old one's place, and leave its bytes alone. */
bool path_is_packaged(const char *path);

/* Puts a copy in place of the object's mapping, unless the file is large or the system's. */
void snapshot_take(struct object *object);
