#include "os/process/segment.h"

#include "base/error.h"
#include "os/proc/tasks.h"

#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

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

/* 1 for the parent, and 0 if it is no ancestor. */
static unsigned generations_to(pid_t ancestor)
{
    struct task_status status = {.parent = getppid()};
    unsigned generations = 1;
    for (; status.parent != ancestor; generations++)
        if (status.parent <= 1 || task_read_status(status.parent, &status) < 0)
            return 0;
    return generations;
}

int segment_find_ancestors(size_t size, mode_t mode)
{
    union {
        struct shm_info all;
        struct shmid_ds one;
    } status;
    int found = -ENOENT;
    unsigned nearest = ~0U;
    for (int index = shmctl(0, SHM_INFO, &status.one); index >= 0; index--) {
        int number = shmctl(index, SHM_STAT, &status.one);
        if (number < 0 || status.one.shm_segsz != size ||
            status.one.shm_perm.mode != (mode | SHM_DEST) || !status.one.shm_cpid)
            continue;
        unsigned generations = generations_to(status.one.shm_cpid);
        if (generations && generations < nearest) {
            nearest = generations;
            found = number;
        }
    }
    return found;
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
