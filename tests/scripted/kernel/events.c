#include "scripted/kernel/script.h"

#include "base/scope.h"
#include "os/file/descriptor.h"
#include "scripted/kernel/rules.h"
#include "support/test.h"

#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

struct script script;

int getpagesize(void)
{
    return script.page_size ?: (int)sysconf(_SC_PAGESIZE);
}

static struct scripted_event *event_of(int fd)
{
    ARRAY_EACH (event, &script.events)
        if ((*event)->is_open && (*event)->fd == fd)
            return *event;
    test_fail(__FILE__, __LINE__, "the scripted kernel", "that descriptor is not an open event");
}

int kernel_perf_open(const struct perf_event_attr *attr, pid_t tid, int cpu, int group_fd,
                     unsigned long flags)
{
    if (flags & ~(PERF_FLAG_PID_CGROUP | PERF_FLAG_FD_OUTPUT | PERF_FLAG_FD_NO_GROUP))
        return -EINVAL;
    AUTO_FREE struct scripted_event *event = malloc(sizeof *event);
    if (!event || !ARRAY_RESERVE(&script.events, script.events.count + 1))
        return -ENOMEM;
    *event = (struct scripted_event){.attr = *attr,
                                     .tid = tid,
                                     .cpu = cpu,
                                     .leader = group_fd < 0 ? event : event_of(group_fd),
                                     .is_open = true,
                                     .is_enabled = !attr->disabled};
    TRY(rules_check_request(event));
    if (script.driver)
        TRY(script.driver(event));
    TRY(rules_check_place(event));
    if (script.on_open)
        TRY(script.on_open(event));
    int fd = event->fd = descriptor_claim(eventfd(0, EFD_CLOEXEC));
    TRY(fd);
    script.events.items[script.events.count++] = TAKE(event);
    return fd;
}

struct answer {
    uint64_t words[1024];
    size_t count;
};

static void answer_if(struct answer *answer, uint64_t is_asked, uint64_t word)
{
    if (is_asked)
        answer->words[answer->count++] = word;
}

ssize_t kernel_perf_read(int fd, void *buffer, size_t size)
{
    struct scripted_event *asked = event_of(fd);
    uint64_t format = asked->attr.read_format, is_group = format & PERF_FORMAT_GROUP;
    struct scripted_event *covered[256] = {asked};
    size_t count = !is_group;
    ARRAY_EACH (event, &script.events)
        if (is_group && (*event)->is_open && (*event)->leader == asked->leader)
            covered[count++] = *event;
    for (size_t i = 0; i < count; i++) {
        int verdict = script.on_read ? script.on_read(covered[i]) : 0;
        covered[i]->reads++;
        if (verdict)
            return MIN(verdict, 0);
    }
    struct answer answer = {{is_group ? count : asked->value}, 1};
    answer_if(&answer, format & PERF_FORMAT_TOTAL_TIME_ENABLED, covered[0]->enabled_ns);
    answer_if(&answer, format & PERF_FORMAT_TOTAL_TIME_RUNNING, covered[0]->running_ns);
    for (size_t i = 0; i < count; i++) {
        answer_if(&answer, is_group, covered[i]->value);
        answer_if(&answer, format & PERF_FORMAT_ID, covered[i]->fd);
        answer_if(&answer, format & PERF_FORMAT_LOST, covered[i]->lost);
    }
    if (answer.count * sizeof(uint64_t) > size)
        return -ENOSPC;
    memcpy(buffer, answer.words, answer.count * sizeof(uint64_t));
    return (ssize_t)(answer.count * sizeof(uint64_t));
}

int kernel_perf_ioctl(int fd, unsigned long request, uintptr_t argument)
{
    struct scripted_event *event = event_of(fd);
    TRY(rules_check_ioctl(request));
    if (script.on_ioctl)
        TRY(script.on_ioctl(event, request, argument));
    if (request == PERF_EVENT_IOC_ENABLE || request == PERF_EVENT_IOC_DISABLE)
        event->is_enabled = request == PERF_EVENT_IOC_ENABLE;
    if (request == PERF_EVENT_IOC_ID)
        *(uint64_t *)argument = fd;
    return 0;
}

int kernel_perf_map(int fd, size_t size, int protection, struct perf_event_mmap_page **page)
{
    (void)protection;
    struct scripted_event *event = event_of(fd);
    *page = NULL;
    size_t pages = size / getpagesize() - 1;
    if ((event->attr.inherit && event->cpu == -1) || pages & (pages - 1))
        return -EINVAL;
    TRY(rules_check_locked_memory(pages + 1));
    event->mapped_pages = pages + 1;
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return -errno;
    event->page = memory;
    event->page->data_offset = getpagesize();
    event->page->data_size = size - getpagesize();
    int code = script.on_map ? script.on_map(event) : 0;
    if (code < 0)
        munmap(TAKE(event->page), size);
    *page = event->page;
    return code;
}

void kernel_perf_unmap(struct perf_event_mmap_page *page, size_t size)
{
    ARRAY_EACH (event, &script.events)
        if ((*event)->page == page)
            (*event)->page = NULL;
    munmap(page, size);
}

void kernel_perf_close(int fd)
{
    event_of(fd)->is_open = false;
    descriptor_close(&fd);
}
