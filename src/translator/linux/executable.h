/* What the kernel would run for a path: an ELF file, perhaps behind scripts. */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>

enum {
    MAX_SCRIPT_DEPTH = 5,
    FIRST_LINE_BYTES = 256,
    MAX_SEGMENTS = 128
};

struct elf_headers {
    Elf64_Ehdr file;
    Elf64_Phdr segments[MAX_SEGMENTS];
};

/* False unless the file is a program for x86-64. */
bool elf_read_headers(int fd, struct elf_headers *headers);
const Elf64_Phdr *elf_segment(const struct elf_headers *headers, unsigned type);
/* Gives the dynamic linker's path, in MAX_PATH_SIZE bytes. -ENODATA if the program needs none. */
int elf_linker_path(int fd, const struct elf_headers *headers, char *path);

struct executable {
    int fd;               /* of the ELF file, or -1. It stays open across exec. */
    const char *obstacle; /* why only the kernel can run it, or NULL */
    /* Interpreters and their arguments, which go before the script's name: the last one first. */
    const char *words[2 * MAX_SCRIPT_DEPTH];
    size_t word_count;
    char lines[MAX_SCRIPT_DEPTH + 1][FIRST_LINE_BYTES + 1];
};

/* Takes execveat's folder, path and flags. It fails only if there is no such file. Whatever else
 * exec may refuse is an obstacle, so that the kernel gives the error. Call executable_close. */
int executable_open(struct executable *executable, int folder, const char *path, int flags);
void executable_close(struct executable *executable);
