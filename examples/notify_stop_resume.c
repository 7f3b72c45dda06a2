/* Is called back every 100 page faults, stops, and resumes with nothing to re-arm.
 *
 *     cc notify_stop_resume.c $(pkg-config --cflags --libs tallyho) && ./a.out */
#include <signal.h>
#include <sys/mman.h>
#include <tallyho.h>
#include <unistd.h>

static volatile sig_atomic_t calls;

/* It runs in a signal handler, so it only takes note. */
static void on_overflow(const tly_overflow *overflow, void *context)
{
    (void)overflow;
    (void)context;
    calls++;
}

static void touch_pages(size_t pages)
{
    size_t page_size = sysconf(_SC_PAGESIZE);
    for (size_t i = 0; i < pages; i++) {
        char *page = mmap(NULL, page_size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (page != MAP_FAILED) {
            *(volatile char *)page = 1;
            munmap(page, page_size);
        }
    }
}

int main(void)
{
    tly_session *session = tly_open("page-faults", NULL);
    tly_notify(session, "page-faults", 100, on_overflow, NULL);

    tly_start(session);
    touch_pages(550);
    tly_stop(session);
    printf("%d calls after 550 faults\n", calls);

    touch_pages(1000);
    printf("%d calls after 1000 more while stopped\n", calls);

    tly_start(session);
    touch_pages(450);
    tly_stop(session);
    printf("%d calls after 450 more\n", calls);

    int status = tly_print(session, stdout) < 0;
    tly_close(session);
    return status;
}
