#include "record/command_lines.h"

#include "base/command_line.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"

#include <fcntl.h>

#define PATIENCE_NS NS_PER_SECOND

enum {
    LONGEST_LINE = 16 << 10
};

/* Gives the words with spaces between. Of a long line it keeps both ends, since a compiler's source
 * file comes after its options. Returns the length, which is 0 if there is none yet, or -errno. */
static ssize_t read_line(pid_t pid, char line[static LONGEST_LINE])
{
    AUTO_CLOSE int fd = open(FORMATTED("/proc/%d/cmdline", pid), O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : read(fd, line, LONGEST_LINE - 1);
    if (length < 0)
        return -ESRCH;
    static const char gap[] = " ... ";
    char more[LONGEST_LINE / 2], *end = line + length;
    for (ssize_t size; length == LONGEST_LINE - 1 && (size = read(fd, more, sizeof more)) > 0;) {
        memmove(end - sizeof more, end - sizeof more + size, sizeof more - size);
        memcpy(end - size, more, size);
        memcpy(end - sizeof more - (sizeof gap - 1), gap, sizeof gap - 1);
    }
    return (ssize_t)command_line_join(line, length);
}

void command_lines_forget(struct command_lines *lines, pid_t pid)
{
    for (size_t i = lines->awaited.count; i--;)
        if (lines->awaited.items[i].pid == pid)
            lines->awaited.items[i] = lines->awaited.items[--lines->awaited.count];
}

int command_lines_name(struct command_lines *lines, const struct sample_id *origin,
                       const char *name, uint16_t misc)
{
    pid_t pid = (pid_t)origin->pid;
    bool is_first = origin->tid == origin->pid, is_exec = misc & PERF_RECORD_MISC_COMM_EXEC;
    char line[LONGEST_LINE];
    bool has_line = is_first && (is_exec || !origin->time) && read_line(pid, line) > 0;
    ARRAY_EACH (awaited, &lines->awaited)
        if (is_first && awaited->pid == pid)
            snprintf(awaited->name, sizeof awaited->name, "%s", name);
    if (is_exec)
        command_lines_forget(lines, pid);
    if (is_exec && !has_line) {
        struct awaited_command awaited = {pid, .since_ns = origin->time};
        snprintf(awaited.name, sizeof awaited.name, "%s", name);
        if (!ARRAY_PUSH(&lines->awaited, awaited))
            return FAIL_MEMORY(lines->output->error);
    }
    return output_thread_name(lines->output, origin, name, has_line ? line : NULL, misc);
}

/* Ever more seldom, since a process that has ended has no command line either. */
uint64_t command_lines_next_read_ns(const struct command_lines *lines)
{
    uint64_t next = 0, now = lines->awaited.count ? clock_now_ns() : 0;
    ARRAY_EACH (awaited, &lines->awaited)
        next = clock_sooner(next, now + NS_PER_MS + 2 * (now - MIN(awaited->since_ns, now)));
    return next;
}

int command_lines_read(struct command_lines *lines, pid_t pid)
{
    for (size_t i = lines->awaited.count; i--;) {
        struct awaited_command awaited = lines->awaited.items[i];
        if (pid && pid != awaited.pid)
            continue;
        char line[LONGEST_LINE];
        ssize_t length = read_line(awaited.pid, line);
        if (length || clock_now_ns() > awaited.since_ns + PATIENCE_NS)
            command_lines_forget(lines, awaited.pid);
        struct sample_id origin = {awaited.pid, awaited.pid, .time = lines->time};
        TRY(length > 0 ? output_thread_name(lines->output, &origin, awaited.name, line, 0) : 0);
    }
    return 0;
}
