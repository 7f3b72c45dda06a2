#pragma once

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* Takes exactly this many page faults in user mode, once its own code has been run before. It is
 * not instrumented, for a sanitizer's shadow memory would add faults. */
__attribute__((noinline, unused, no_sanitize("address", "thread"))) static void
take_faults(size_t pages)
{
    size_t page_size = getpagesize(), size = pages * page_size;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        abort();
    madvise(memory, size, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < size; at += page_size)
        *(volatile char *)&memory[at] = 1;
    munmap(memory, size);
}
