#include "os/proc/memory.h"

#include "base/scope.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/uio.h>

bool path_is_deleted(const char *path)
{
    size_t length = strlen(path), mark = strlen(DELETED_MARK);
    return length > mark && !strcmp(path + length - mark, DELETED_MARK);
}

/* "START-END rwxp OFFSET MAJOR:MINOR INODE   PATH" */
static struct memory_mapping parse_mapping(char *line)
{
    struct memory_mapping mapping = {.start = strtoull(line, &line, 16)};
    mapping.end = strtoull(line + 1, &line, 16);
    mapping.is_executable = line[3] == 'x';
    mapping.offset = strtoull(line + strlen(" rwxp"), &line, 16);
    line = strchrnul(line + 1, ' '); /* the device */
    mapping.inode = strtoull(line, &line, 10);
    line += strspn(line, " ");
    line[strcspn(line, "\n")] = '\0';
    if ((mapping.is_deleted = path_is_deleted(line)))
        line[strlen(line) - strlen(DELETED_MARK)] = '\0';
    mapping.path = line;
    return mapping;
}

int memory_list_mappings(pid_t tid, mapping_visitor *visit, void *context)
{
    AUTO_FCLOSE FILE *maps = fopen(FORMATTED("/proc/%d/maps", tid), "re");
    if (!maps)
        return -errno;
    AUTO_FREE char *line = NULL;
    int result = 0;
    for (size_t size = 0; !result && getline(&line, &size, maps) > 0;) {
        struct memory_mapping mapping = parse_mapping(line);
        result = visit(&mapping, context);
    }
    return result;
}

struct long_text memory_mapped_file(pid_t tid, uint64_t start, uint64_t end)
{
    return text_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid, start, end);
}

ssize_t memory_read(pid_t tid, uint64_t address, void *bytes, size_t size)
{
    struct iovec local = {bytes, size}, remote = {(void *)(uintptr_t)address, size};
    ssize_t got = process_vm_readv(tid, &local, 1, &remote, 1, 0);
    return got < 0 ? -errno : got;
}

int memory_read_word(pid_t tid, uint64_t address, uint64_t *word)
{
    ssize_t size = memory_read(tid, address, word, sizeof *word);
    return size == sizeof *word ? 0 : size < 0 ? (int)size : -EFAULT;
}

uint64_t memory_auxiliary_value(pid_t tid, uint64_t type)
{
    AUTO_FCLOSE FILE *vector = fopen(FORMATTED("/proc/%d/auxv", tid), "re");
    for (uint64_t entry[2]; vector && fread(entry, sizeof entry, 1, vector);)
        if (entry[0] == type)
            return entry[1];
    return 0;
}
