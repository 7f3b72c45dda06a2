#include "trigger/control.h"

#include "base/array.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/file/safe_path.h"
#include "os/process/signals.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

static int open_descriptor(const char *text, int direction, tly_error *error)
{
    uint64_t number;
    if (!text_to_u64(text, &number) || number > INT_MAX)
        return FAIL(error, EINVAL, "--control: '%s' is not a descriptor's number", text);
    int flags = fcntl((int)number, F_GETFL);
    /* One that closes on exec was not inherited: it is our own. */
    if (flags < 0 || fcntl((int)number, F_GETFD) & FD_CLOEXEC ||
        ((flags & O_ACCMODE) != direction && (flags & O_ACCMODE) != O_RDWR))
        return FAIL(error, EBADF, "--control: descriptor %s is not open for %s", text,
                    direction == O_RDONLY ? "reading" : "writing");
    int fd = fcntl((int)number, F_DUPFD_CLOEXEC, 0);
    return fd < 0 ? FAIL_SYSTEM(error, errno, "--control: cannot use descriptor %s", text) : fd;
}

/* Open at both ends, a pipe neither waits for its peer nor ends when the peer goes. */
static int open_fifo(const char *path, tly_error *error)
{
    AUTO(safe_path_close) struct safe_path resolved;
    int code = safe_path_resolve(&resolved, path, error);
    if (code < 0) {
        error_prefix(error, "--control: cannot open %s", path);
        return code;
    }
    int fd = S_ISFIFO(resolved.status.st_mode) ? safe_path_open(&resolved, O_RDWR | O_NONBLOCK)
                                               : -ENOENT;
    if (fd >= 0)
        return fd;
    code = fd == -ENOENT && resolved.file >= 0
               ? FAIL(error, EINVAL, "--control: %s is not a named pipe", path)
               : FAIL_SYSTEM(error, fd, "--control: cannot open %s", path);
    error_hint(error, "make it with mkfifo");
    return code;
}

int control_open(struct control *control, const char *text, tly_error *error)
{
    bool is_fifo = text_starts_with(text, "fifo:");
    if (!is_fifo && !text_starts_with(text, "fd:"))
        return FAIL(error, EINVAL,
                    "--control takes fd:CONTROL[,ACK] or fifo:CONTROL[,ACK], not '%s'", text);
    AUTO_FREE char *commands = strdup(strchr(text, ':') + 1);
    if (!commands)
        return FAIL_MEMORY(error);
    char *answers = commands;
    strsep(&answers, ",");
    TRY(control->commands =
            is_fifo ? open_fifo(commands, error) : open_descriptor(commands, O_RDONLY, error));
    if (answers)
        TRY(control->answers =
                is_fifo ? open_fifo(answers, error) : open_descriptor(answers, O_WRONLY, error));
    return 0;
}

static void obey(struct control *control, const char *command)
{
    if (!*command)
        return;
    bool enables = !strcasecmp(command, "enable");
    if (enables || !strcasecmp(command, "disable"))
        control->enable(control->context, enables);
    else if (strcasecmp(command, "ping") != 0)
        control->met_unknown_command = true;
    /* A peer that never reads its answers must not hold up the next command. */
    struct pollfd room = {control->answers, POLLOUT};
    if (poll(&room, 1, 0) > 0 && write(control->answers, "ack\n", strlen("ack\n")) < 0)
        guard_close(&control->answers);
}

static void end_line(struct control *control)
{
    control->line[EXCHANGE(control->line_length, 0)] = '\0';
    obey(control, text_trim(control->line));
}

static void read_commands(struct control *control)
{
    char bytes[256];
    ssize_t size = read(control->commands, bytes, sizeof bytes);
    if (size == 0 || (size < 0 && errno != EAGAIN)) {
        end_line(control);
        guard_close(&control->commands);
    }
    for (ssize_t i = 0; i < size; i++) {
        if (bytes[i] == '\n' || !bytes[i])
            end_line(control);
        else if (control->line_length + 1 < sizeof control->line)
            control->line[control->line_length++] = bytes[i];
    }
    /* perf obeys a command that has no line end, and its users rely on that. */
    control->line[control->line_length] = '\0';
    if (!strcmp(control->line, "enable") || !strcmp(control->line, "disable"))
        end_line(control);
}

static void *serve(void *context)
{
    struct control *control = context;
    for (;;) {
        struct pollfd fds[] = {
            {control->ending, POLLIN}, {control->timer, POLLIN}, {control->commands, POLLIN}};
        if ((poll(fds, LENGTH_OF(fds), -1) < 0 && errno != EINTR) || fds[0].revents)
            return NULL;
        if (fds[1].revents) {
            guard_close(&control->timer);
            control->enable(control->context, true);
        }
        if (fds[2].revents)
            read_commands(control);
    }
}

static int start_timer(struct control *control, int64_t delay_ms)
{
    struct itimerspec delay = {.it_value = {delay_ms / 1000, delay_ms % 1000 * (long)NS_PER_MS}};
    control->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    return control->timer < 0 ? -1 : timerfd_settime(control->timer, 0, &delay, NULL);
}

int control_start(struct control *control, int64_t delay_ms, tly_error *error)
{
    if (control->commands < 0 && delay_ms <= 0)
        return 0;
    control->ending = eventfd(0, EFD_CLOEXEC);
    bool is_ready = control->ending >= 0 && (delay_ms <= 0 || !start_timer(control, delay_ms));
    int code = is_ready ? signals_start_thread(&control->thread, serve, control) : errno;
    control->is_running = !code;
    return code ? FAIL_SYSTEM(error, code, "cannot wait for the delay or for commands") : 0;
}

void control_close(struct control *control)
{
    if (EXCHANGE(control->is_running, false)) {
        eventfd_write(control->ending, 1);
        pthread_join(control->thread, NULL);
    }
    guard_close(&control->commands);
    guard_close(&control->answers);
    guard_close(&control->timer);
    guard_close(&control->ending);
}
