#include "cli/process.h"

#include "object/elf_file.h"
#include "os/process/limits.h"

#include <malloc.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

static void supply_zeros(int number, siginfo_t *info, void *context)
{
    (void)context;
    size_t page_size = getpagesize();
    char *page = (char *)info->si_addr - (uintptr_t)info->si_addr % page_size;
    if (info->si_code == BUS_ADRERR &&
        mmap(page, page_size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == page)
        return;
    (void)signal(number, SIG_DFL);
    (void)raise(number);
}

void process_survive_truncated_files(void)
{
    struct sigaction action = {.sa_sigaction = supply_zeros, .sa_flags = SA_SIGINFO}, inherited;
    sigaction(SIGBUS, &action, &inherited);
    if (inherited.sa_handler == SIG_IGN) /* a measured command must inherit that */
        sigaction(SIGBUS, &inherited, NULL);
    else
        elf_files_allow_mapping();
}

void process_prepare_to_sample(void)
{
    limits_raise_files();
    /* With a threshold that adapts, malloc would keep the pages of the collector's freed queues. */
    mallopt(M_MMAP_THRESHOLD, 128 << 10);
}

void process_raise_priority(void)
{
    setpriority(PRIO_PROCESS, 0, PRIO_MIN);
}
