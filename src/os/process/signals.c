#include "os/process/signals.h"

#include "base/scope.h"

#include "os/file/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <stddef.h>

sigset_t signals_only(int number)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    return only;
}

sigset_t signals_block_all(void)
{
    sigset_t all, earlier;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &earlier);
    return earlier;
}

void signals_restore(const sigset_t *earlier)
{
    pthread_sigmask(SIG_SETMASK, earlier, NULL);
}

int signals_start_thread(pthread_t *thread, void *(*run)(void *), void *context)
{
    AUTO(signals_restore) sigset_t mask = signals_block_all();
    return pthread_create(thread, NULL, run, context);
}

int signals_send_from(int fd, int number, pid_t tid)
{
    struct f_owner_ex owner = {F_OWNER_TID, tid};
    if (fcntl(descriptor_checked(fd), F_SETOWN_EX, &owner) || fcntl(fd, F_SETSIG, number) ||
        fcntl(fd, F_SETFL, DESCRIPTOR_ASYNC))
        return -errno;
    return 0;
}
