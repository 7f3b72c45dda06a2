#include "os/process/segment.h"

#include "base/error.h"

#include <sys/mman.h>
#include <sys/shm.h>

static void *attach(int number)
{
    void *start = shmat(number, NULL, 0);
    return start == (void *)-1 ? NULL : start;
}

int segment_create(void **start, size_t size, mode_t mode)
{
    int number = shmget(IPC_PRIVATE, size, SHM_NORESERVE | (int)mode);
    *start = number < 0 ? NULL : attach(number);
    int result = *start ? number : error_negative(-errno);
    /* Linux lets others attach for as long as anyone is attached. */
    if (number >= 0)
        shmctl(number, IPC_RMID, NULL);
    return result;
}

void *segment_join(int number, size_t size)
{
    struct shmid_ds status;
    return shmctl(number, IPC_STAT, &status) || status.shm_segsz != size ? NULL : attach(number);
}

size_t segment_users(int number)
{
    struct shmid_ds status;
    return shmctl(number, IPC_STAT, &status) ? 0 : status.shm_nattch;
}

void segment_shorten(void *start, size_t size, size_t wanted)
{
    munmap((char *)start + wanted, size - wanted);
}

void *segment_map_again(void *start, size_t size)
{
    void *again = mremap(start, 0, size, MREMAP_MAYMOVE);
    return again == MAP_FAILED ? NULL : again;
}

void segment_leave(void *start)
{
    if (start)
        shmdt(start);
}
