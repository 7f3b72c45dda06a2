#include "cli/top/held_output.h"

#include "base/array.h"
#include "base/scope.h"
#include "base/text.h"

#include <fcntl.h>
#include <sys/uio.h>

int held_output_open(struct held_output *output, tly_error *error)
{
    int ends[2] = {-1, -1};
    bool failed = pipe2(ends, O_CLOEXEC) || fcntl(ends[0], F_SETFL, O_NONBLOCK);
    output->read_end = ends[0];
    output->write_end = ends[1];
    output->size = 0;
    return failed ? FAIL_SYSTEM(error, errno, "cannot make a pipe for the command's output") : 0;
}

int held_output_redirect(void *context)
{
    const struct held_output *output = context;
    AUTO_CLOSE int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (isatty(fd) && dup2(fd == STDIN_FILENO ? nothing : output->write_end, fd) < 0)
            return -errno;
    return 0;
}

void held_output_take(struct held_output *output)
{
    size_t end = output->size % HELD_OUTPUT_SIZE;
    struct iovec parts[] = {{output->ring + end, HELD_OUTPUT_SIZE - end}, {output->ring, end}};
    ssize_t size = readv(output->read_end, parts, LENGTH_OF(parts));
    output->size += MAX(size, 0);
}

void held_output_show(const struct held_output *output, FILE *out)
{
    size_t end = output->size % HELD_OUTPUT_SIZE;
    if (output->size > HELD_OUTPUT_SIZE)
        fprintf(out, "The command's first %s bytes are not shown. Redirect them to keep them.\n",
                text_grouped(output->size - HELD_OUTPUT_SIZE).text);
    if (output->size >= HELD_OUTPUT_SIZE)
        fwrite(output->ring + end, 1, HELD_OUTPUT_SIZE - end, out);
    fwrite(output->ring, 1, end, out);
    if (output->size && output->ring[(output->size - 1) % HELD_OUTPUT_SIZE] != '\n')
        putc('\n', out);
}

void held_output_close(struct held_output *output)
{
    guard_close(&output->read_end);
    guard_close(&output->write_end);
}
