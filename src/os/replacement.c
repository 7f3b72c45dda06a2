#include "os/replacement.h"

#include "base/scope.h"
#include "os/clock.h"

#include <inttypes.h>
#include <sys/stat.h>

int replacement_open(struct replacement *file, const char *path, tly_error *error)
{
    *file = (struct replacement){path};
    struct stat status;
    if (!stat(path, &status) && !S_ISREG(status.st_mode))
        return FAIL(error, EINVAL, "%s is not an ordinary file", path);
    char *draft;
    if (asprintf(&draft, "%s.%d.%" PRIx64, path, getpid(), clock_now_ns()) < 0)
        return FAIL_MEMORY(error);
    file->draft = draft;
    file->out = fopen(draft, "wxe"); /* which follows no link that someone has put there */
    return file->out ? 0 : FAIL_SYSTEM(error, errno, "cannot write %s", path);
}

int replacement_commit(struct replacement *file, tly_error *error)
{
    if (fflush(file->out) || ferror(file->out) || fclose(TAKE(file->out)) ||
        rename(file->draft, file->path))
        return FAIL_SYSTEM(error, errno, "cannot write %s", file->path);
    free(TAKE(file->draft));
    return 0;
}

void replacement_close(struct replacement *file)
{
    guard_fclose(&file->out);
    if (file->draft)
        unlink(file->draft);
    free(file->draft);
}
