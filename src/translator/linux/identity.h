/* Makes /proc and prctl describe the program rather than the translator. This runs before the
 * program does, so it may call libc. */
#pragma once

#include <linux/prctl.h>
#include <stdbool.h>

/* `name` is as exec was given it, and `fd` is the ELF file or -1. */
void identity_set_name(const char *name, int fd);
/* Takes the places of the program's code, stack, arguments, environment and auxiliary vector, and
 * its break, which is 0 to keep the translator's. */
void identity_set(struct prctl_mm_map layout, int fd);
