#include "translator/linux/executable.h"

#include "exact/protocol.h"
#include "translator/runtime/system.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>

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

int elf_open_linker(int fd, const struct elf_headers *headers)
{
    const Elf64_Phdr *segment = elf_segment(headers, PT_INTERP);
    char path[MAX_PATH_SIZE];
    if (!segment)
        return -ENODATA;
    if (segment->p_filesz >= sizeof path ||
        !read_exactly(fd, path, segment->p_filesz, segment->p_offset))
        return -ENOEXEC;
    path[segment->p_filesz] = '\0';
    return SYSTEM(open, path, O_RDONLY | O_CLOEXEC);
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

static int examine_elf(struct executable *executable)
{
    struct elf_headers headers;
    if (!elf_read_headers(executable->fd, &headers)) {
        executable->obstacle = "is not a " MACHINE_DESCRIPTION " program";
        return 0;
    }
    if (gains_privileges(executable->fd))
        executable->obstacle = "is setuid, setgid or has capabilities";
    int linker = elf_open_linker(executable->fd, &headers);
    return linker >= 0 ? SYSTEM(close, linker) : linker == -ENODATA ? 0 : linker;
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

static int check_permission(const char *path)
{
    struct stat status = {0};
    TRY(SYSTEM(stat, path, &status));
    return S_ISREG(status.st_mode) ? SYSTEM(access, path, X_OK) : -EACCES;
}

int executable_open(struct executable *executable, const char *path)
{
    *executable = (struct executable){.fd = -1};
    for (int depth = 0;; depth++) {
        TRY(check_permission(path));
        executable->fd = SYSTEM(open, path, O_RDONLY);
        if (executable->fd < 0) {
            executable->obstacle = "can't be read";
            return 0;
        }
        char *line = executable->lines[depth];
        SYSTEM(read, executable->fd, line, FIRST_LINE_BYTES);
        if (!has_prefix(line, "#!"))
            return examine_elf(executable);
        executable_close(executable);
        if (depth == MAX_SCRIPT_DEPTH)
            return -ELOOP;
        path = add_interpreter(executable, line);
        if (!*path)
            return -ENOEXEC;
    }
}

void executable_close(struct executable *executable)
{
    if (executable->fd >= 0)
        SYSTEM(close, EXCHANGE(executable->fd, -1));
}
