#include "translator/linux/executable.h"

#include "exact/protocol.h"
#include "translator/linux/program_file.h"
#include "translator/runtime/system.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#define UNREADABLE_LIST (-1L)

static bool read_exactly(int fd, void *buffer, size_t size, uint64_t offset)
{
    return SYSTEM(pread64, fd, buffer, size, offset) == (long)size;
}

bool elf_read_headers(int fd, struct elf_headers *headers)
{
    const Elf64_Ehdr *file = &headers->file;
    memset(&headers->file, 0, sizeof *file);
    return read_exactly(fd, &headers->file, sizeof *file, 0) &&
           has_prefix((const char *)file->e_ident, ELFMAG) &&
           file->e_ident[EI_CLASS] == ELFCLASS64 && file->e_machine == MACHINE_ELF_NUMBER &&
           (file->e_type == ET_EXEC || file->e_type == ET_DYN) &&
           file->e_phentsize == sizeof(Elf64_Phdr) && file->e_phnum <= MAX_SEGMENTS &&
           read_exactly(fd, headers->segments, file->e_phnum * sizeof(Elf64_Phdr), file->e_phoff) &&
           elf_segment(headers, PT_LOAD);
}

const Elf64_Phdr *elf_segment(const struct elf_headers *headers, unsigned type)
{
    for (size_t i = 0; i < headers->file.e_phnum; i++)
        if (headers->segments[i].p_type == type)
            return &headers->segments[i];
    return NULL;
}

int elf_linker_path(int fd, const struct elf_headers *headers, char *path)
{
    const Elf64_Phdr *segment = elf_segment(headers, PT_INTERP);
    if (!segment)
        return -ENODATA;
    bool is_valid = segment->p_filesz >= 2 && segment->p_filesz <= MAX_PATH_SIZE &&
                    read_exactly(fd, path, segment->p_filesz, segment->p_offset) &&
                    !path[segment->p_filesz - 1];
    return is_valid ? 0 : -ENOEXEC;
}

/* A lease is refused while the file is open for writing, but network file systems have more reasons
 * than that. Should a writer come just now, the signal is one that does no harm. */
static bool is_being_written(int fd)
{
    struct statfs system = {0};
    SYSTEM(fstatfs, fd, &system);
    uint32_t type = system.f_type;
    if ((type != EXT4_SUPER_MAGIC && type != XFS_SUPER_MAGIC && type != BTRFS_SUPER_MAGIC &&
         type != OVERLAYFS_SUPER_MAGIC) ||
        SYSTEM(fcntl, fd, F_SETSIG, SIGWINCH))
        return false;
    long result = SYSTEM(fcntl, fd, F_SETLEASE, F_RDLCK);
    SYSTEM(fcntl, fd, F_SETLEASE, F_UNLCK);
    return result == -EAGAIN;
}

/* From Linux 6.8 on, exec checks the file before it reads the arguments. */
static long try_exec(int folder, const char *path)
{
    return folder == AT_FDCWD ? SYSTEM(execve, path, UNREADABLE_LIST)
                              : SYSTEM(execveat, folder, path, UNREADABLE_LIST);
}

/* Returns a descriptor if exec would accept the file, and else -errno. */
static int open_for_exec(int folder, const char *path, int flags)
{
    struct stat status;
    TRY(SYSTEM(newfstatat, folder, path, &status, flags & AT_SYMLINK_NOFOLLOW));
    if (!S_ISREG(status.st_mode))
        return -EACCES;
    long verdict = try_exec(folder, path);
    if (verdict != -EFAULT)
        return verdict < 0 ? verdict : -EPERM;
    bool is_checked = try_exec(AT_FDCWD, "/") != -EFAULT;
    if (!is_checked)
        TRY(SYSTEM(faccessat, folder, path, X_OK));
    int fd = SYSTEM(openat, folder, path, O_RDONLY);
    if (fd < 0 || is_checked || !is_being_written(fd))
        return fd;
    SYSTEM(close, fd);
    return -ETXTBSY;
}

static const char *obstacle_of(int failure)
{
    return failure == -EMFILE || failure == -ENFILE
               ? "left the translator no free descriptor (ulimit -n)"
               : "can't be read";
}

static bool gains_privileges(int fd)
{
    struct stat status = {0};
    SYSTEM(fstat, fd, &status);
    long user = SYSTEM(geteuid, 0);
    bool has_capabilities = user && SYSTEM(fgetxattr, fd, "security.capability") > 0;
    return ((status.st_mode & S_ISUID && status.st_uid != user) ||
            (status.st_mode & S_ISGID && status.st_gid != SYSTEM(getegid, 0)) ||
            has_capabilities) &&
           SYSTEM(prctl, PR_GET_NO_NEW_PRIVS) != 1;
}

/* Returns the obstacle, if any. */
static const char *examine_elf(int fd)
{
    struct elf_headers headers;
    char path[MAX_PATH_SIZE];
    if (!elf_read_headers(fd, &headers))
        return "is not a " MACHINE_DESCRIPTION " program";
    if (gains_privileges(fd))
        return "is setuid, setgid or has capabilities";
    /* Even for a static program, the translator's own dynamic linker needs a second descriptor. */
    int found = elf_linker_path(fd, &headers, path);
    int other = found == -ENODATA ? SYSTEM(dup, fd) : found ?: open_for_exec(AT_FDCWD, path, 0);
    if (other < 0)
        return obstacle_of(other);
    bool is_valid = found == -ENODATA || elf_read_headers(other, &headers);
    SYSTEM(close, other);
    return is_valid ? NULL : "has a dynamic linker that is not a " MACHINE_DESCRIPTION " program";
}

static bool is_blank(char character)
{
    return character == ' ' || character == '\t';
}

static char *skip_blanks(char *text)
{
    while (is_blank(*text))
        text++;
    return text;
}

/* After "#!" comes the interpreter, and all the rest of the line is one argument. */
static const char *add_interpreter(struct executable *executable, char *line)
{
    char *end = line;
    while (*end && *end != '\n')
        end++;
    while (is_blank(end[-1]))
        end--;
    *end = '\0';
    char *interpreter = skip_blanks(line + 2), *rest = interpreter;
    while (*rest && !is_blank(*rest))
        rest++;
    if (*rest) {
        *rest = '\0';
        executable->words[executable->word_count++] = skip_blanks(rest + 1);
    }
    executable->words[executable->word_count++] = interpreter;
    return interpreter;
}

static const char *follow_scripts(struct executable *executable)
{
    for (int depth = 0; executable->fd >= 0; depth++) {
        char *line = executable->lines[depth];
        long size = SYSTEM(pread64, executable->fd, line, FIRST_LINE_BYTES - 1, 0);
        if (size < 2 || !has_prefix(line, "#!"))
            return examine_elf(executable->fd);
        executable_close(executable);
        if (depth == MAX_SCRIPT_DEPTH)
            return "has too many interpreters";
        const char *path = add_interpreter(executable, line);
        if (path + strlen(path) == line + FIRST_LINE_BYTES - 1)
            return "has too long a first line";
        executable->fd = open_for_exec(AT_FDCWD, path, 0);
    }
    return obstacle_of(executable->fd);
}

int executable_open(struct executable *executable, int folder, const char *given, int flags)
{
    char path[MAX_PATH_SIZE];
    bool is_descriptor = !*given && flags & AT_EMPTY_PATH;
    if (is_descriptor)
        format_text(path, sizeof path, "/proc/thread-self/fd/%d", folder);
    else
        copy_text(path, sizeof path, given);
    if (!(flags & AT_SYMLINK_NOFOLLOW))
        program_file_redirect(folder, path);
    *executable = (struct executable){open_for_exec(folder, path, is_descriptor ? 0 : flags)};
    if (executable->fd == -ENOENT && !is_descriptor)
        return -ENOENT;
    executable->obstacle = follow_scripts(executable);
    return 0;
}

void executable_close(struct executable *executable)
{
    if (executable->fd >= 0)
        SYSTEM(close, EXCHANGE(executable->fd, -1));
}
