/* Doing the kernel's part of exec: mapping the program and its dynamic linker, and laying out its
 * first stack. This runs before the program does, so it may call libc. */
#pragma once

#include "translator/core/thread.h"

#include <elf.h>

struct startup {
    int fd;
    const char *name; /* as exec was given it */
    char **argv, **environment;
    Elf64_auxv_t *auxiliary; /* the translator's own */
};

/* Tells own_memory.h of the translator's file and libraries, and of the arena. */
void loader_note_own_memory(void);

/* Fills the gaps among the translator's own mappings, down to a round address, and rounds the
 * break. The program's addresses then don't depend on this machine's libraries or on the build. */
void loader_fix_addresses(void);

/* Sets the thread's registers, and the process's identity. The program's stack lies below the
 * caller's. */
void load_program(struct thread *thread, const struct startup *startup);
