#include "cli/results_file.h"

#include "base/scope.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

static int copy_of(int stream)
{
    return fcntl(stream, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

static int open_path(struct results_file *file, const char *path)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    file->is_new = fd >= 0;
    if (fd >= 0 || errno != EEXIST)
        return fd;
    /* /dev/stdout, say: the command writes there too, so share its position and cut nothing. */
    struct stat named = {0}, stream;
    stat(path, &named);
    for (int i = STDOUT_FILENO; i <= STDERR_FILENO; i++)
        if (!fstat(i, &stream) && stream.st_dev == named.st_dev && stream.st_ino == named.st_ino)
            return copy_of(i);
    file->has_old_content = S_ISREG(named.st_mode);
    return open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
}

static int fail(const struct results_file *file, tly_error *error)
{
    return FAIL_SYSTEM(error, errno, "cannot write the results to %s", file->name);
}

int results_file_open(struct results_file *file, const char *path, tly_error *error)
{
    bool is_dash = path && !strcmp(path, "-");
    *file = (struct results_file){.name = is_dash ? "standard output" : path ?: "standard error"};
    AUTO_CLOSE int fd =
        path && !is_dash ? open_path(file, path) : copy_of(is_dash ? STDOUT_FILENO : STDERR_FILENO);
    if (fd < 0 || !(file->out = fdopen(fd, "w")))
        return fail(file, error);
    fd = -1;
    setvbuf(file->out, NULL, _IOFBF, 0);
    return 0;
}

int results_file_begin(struct results_file *file, tly_error *error)
{
    file->is_new = false;
    if (EXCHANGE(file->has_old_content, false) &&
        (fflush(file->out) || ftruncate(fileno(file->out), ftello(file->out))))
        return fail(file, error);
    return 0;
}

int results_file_flush(struct results_file *file, tly_error *error)
{
    return fflush(file->out) || ferror(file->out) ? fail(file, error) : 0;
}

int results_file_finish(struct results_file *file, tly_error *error)
{
    TRY(results_file_flush(file, error));
    return fclose(TAKE(file->out)) ? fail(file, error) : 0;
}

void results_file_close(struct results_file *file)
{
    guard_fclose(&file->out);
    if (file->is_new)
        unlink(file->name);
}
