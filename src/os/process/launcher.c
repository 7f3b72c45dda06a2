#include "os/process/launcher.h"

#include "base/array.h"
#include "base/scope.h"
#include "base/text.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>

static int number_in(const char *variable)
{
    uint64_t number;
    return text_to_u64(getenv(variable) ?: "", &number) && number <= INT_MAX ? (int)number : -1;
}

struct job_rank launcher_rank(void)
{
    /* mpiexec inside an allocation comes before Slurm, whose variables it inherits. A batch script
     * has SLURM_PROCID too, but only the tasks of srun have a step's size. */
    static const struct {
        const char *rank, *ranks;
    } launchers[] = {
        {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
        {"PMI_RANK", "PMI_SIZE"},
        {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
    };
    for (size_t i = 0; i < LENGTH_OF(launchers); i++) {
        struct job_rank job = {number_in(launchers[i].rank), number_in(launchers[i].ranks)};
        if (job.rank >= 0 && job.rank < job.ranks)
            return job;
    }
    return (struct job_rank){MAX(number_in("PMIX_RANK"), number_in("PMI_ID")), -1};
}

static bool can_be_shared(const char *path)
{
    struct stat status;
    return !strcmp(path, "-") || text_starts_with(path, "/dev/std") ||
           (!stat(path, &status) && !S_ISREG(status.st_mode));
}

int launcher_output_path(const char *pattern, char **path, tly_error *error)
{
    size_t size;
    FILE *out = open_memstream(path, &size);
    if (!out)
        return FAIL_MEMORY(error);
    struct job_rank job = launcher_rank();
    struct utsname system = {0};
    uname(&system);
    bool has_rank = false, has_host = false, has_process = false;
    for (const char *at = pattern; *at; at++) {
        int key = at[0] == '%' && at[1] && strchr("rhp%", at[1]) ? *++at : 0;
        has_rank |= key == 'r';
        has_host |= key == 'h';
        has_process |= key == 'p';
        if (key == 'r' || key == 'p')
            fprintf(out, "%d", key == 'r' ? MAX(job.rank, 0) : getpid());
        else if (key == 'h')
            fputs(system.nodename, out);
        else
            fputc(*at, out);
    }
    bool is_own = has_rank || (has_host && has_process) || job.rank < 0 || job.ranks == 1;
    if (!is_own && !fflush(out) && !can_be_shared(*path))
        fprintf(out, ".%d", job.rank);
    return fclose(out) ? FAIL_MEMORY(error) : 0;
}
