/* Pairs that differ in their system calls, or in the pages that they touch. */
#include "pairs.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

PAIR(buffered_or_direct_writes)
{
    FILE *file = fopen("/dev/null", "w");
    if (second)
        setvbuf(file, NULL, _IONBF, 0);
    REPEAT (300000)
        fputs("a short line\n", file);
}

PAIR(large_or_small_reads)
{
    static char buffer[64 * KB];
    int fd = open("/dev/zero", O_RDONLY);
    size_t size = second ? 512 : sizeof buffer;
    REPEAT ((long)(128 * MB / size))
        KEEP(read(fd, buffer, size));
}

PAIR(kept_or_fresh_memory)
{
    char *memory = NULL;
    REPEAT (100) {
        if (second || !memory)
            memory = mmap(NULL, MB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        KEEP(memset(memory, 1, MB));
        if (second)
            munmap(memory, MB);
    }
}

PAIR(kept_or_reopened_file)
{
    struct stat status;
    int fd = open("/dev/null", O_RDONLY);
    REPEAT (50000) {
        if (second && !close(fd))
            fd = open("/dev/null", O_RDONLY);
        KEEP(fstat(fd, &status));
    }
}

PAIR(function_or_process)
{
    REPEAT (200) {
        if (second && fork()) {
            wait(NULL);
            continue;
        }
        for (int i = 0; i < 30000; i++)
            KEEP(next_random());
        if (second)
            _exit(0);
    }
}

PAIR(memcpy_or_pipe)
{
    static char from[4 * KB], to[4 * KB];
    int ends[2];
    KEEP(pipe(ends));
    REPEAT (50000)
        if (second)
            KEEP(write(ends[1], from, sizeof from) + read(ends[0], to, sizeof to));
        else
            KEEP(memcpy(to, from, sizeof to));
}
