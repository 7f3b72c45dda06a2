#include "translator/regions.h"

#include "base/array.h"
#include "translator/accounts.h"
#include "translator/cache.h"
#include "translator/marks.h"
#include "translator/system.h"

#include <sys/mman.h>
#include <sys/shm.h>
#include <time.h>

enum {
    EXECUTABLE_STACK_BYTES = 64 << 20,
    PATH_SPACE_BYTES = 1 << 20
};

/* They never overlap. The highest comes first, since the kernel hands out ever lower addresses. */
static ARRAY(struct region) regions;

/* Places count from the lowest. */
static struct region *region_number(size_t place)
{
    return &regions.items[regions.count - 1 - place];
}

static size_t first_ending_after(uint64_t address)
{
    size_t low = 0, high = regions.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (region_number(middle)->end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static const struct region *region_at(uint64_t address)
{
    size_t place = first_ending_after(address);
    return place < regions.count && region_number(place)->start <= address ? region_number(place)
                                                                           : NULL;
}

const struct region *region_of_code(uint64_t address)
{
    const struct region *region = region_at(address);
    return region && region->protection & PROT_EXEC ? region : NULL;
}

uint64_t region_code_limit(const struct region *region)
{
    size_t index = region - regions.items;
    bool continues = index && region[-1].start == region->end && region[-1].protection & PROT_EXEC;
    return continues ? region[-1].end : region->end;
}

bool region_is_volatile(const struct region *region)
{
    return region->is_shared || region->protection & PROT_WRITE;
}

static void insert(size_t place, struct region region)
{
    checked_memory(ARRAY_PUSH(&regions, region) ? regions.items : NULL);
    memmove(region_number(place) + 1, region_number(place), place * sizeof region);
    *region_number(place) = region;
}

/* Returns the place of the first region from the address on. */
static size_t split_at(uint64_t address)
{
    size_t place = first_ending_after(address);
    if (place == regions.count || region_number(place)->start >= address)
        return place;
    struct region upper = *region_number(place);
    upper.offset += address - upper.start;
    upper.start = region_number(place)->end = address;
    insert(place + 1, upper);
    return place + 1;
}

static void drop_translations(uint64_t start, uint64_t end)
{
    for (size_t i = first_ending_after(start); i < regions.count && region_number(i)->start < end;
         i++)
        if (region_number(i)->protection & PROT_EXEC)
            cache_drop_range(MAX(start, region_number(i)->start), MIN(end, region_number(i)->end));
}

/* Returns the place that the range has left. */
static size_t forget(uint64_t start, uint64_t end)
{
    drop_translations(start, end);
    marks_forget(start, end);
    size_t first = split_at(start), last = split_at(end);
    if (last > first)
        memmove(region_number(last - 1), region_number(first) + 1, first * sizeof(struct region));
    regions.count -= last - first;
    return first;
}

void regions_add(struct region region)
{
    size_t place = forget(region.start, region.end);
    struct timespec now;
    if (region.path && !region.mapped_ns && arena->keeps_profile &&
        !SYSTEM(clock_gettime, CLOCK_REALTIME, &now))
        region.mapped_ns = now.tv_sec * 1000000000ULL + now.tv_nsec;
    if (region.protection & PROT_EXEC || region.is_shared || region.path)
        insert(place, region);
    marks_add_region(&region);
}

bool path_of_descriptor(int fd, char *path)
{
    char link[32];
    format_text(link, sizeof link, "/proc/self/fd/%d", fd);
    long length = SYSTEM(readlink, link, path, MAX_PATH_SIZE - 1);
    path[MAX(length, 0)] = '\0';
    return length > 0;
}

static const char *keep_path(int fd)
{
    static char *space, *space_end, *last;
    if (space_end - space < MAX_PATH_SIZE) {
        space = reserve(PATH_SPACE_BYTES);
        space_end = space + PATH_SPACE_BYTES;
    }
    if (!path_of_descriptor(fd, space))
        return NULL;
    size_t size = strlen(space) + 1;
    if (!last || memcmp(last, space, size) != 0)
        last = EXCHANGE(space, space + size);
    return last;
}

static uint64_t end_of(uint64_t start, uint64_t size)
{
    return start + round_up(size, PAGE_BYTES);
}

/* Code is read to be translated, and protection keys make PROT_EXEC alone unreadable. */
static long readable(long protection)
{
    return protection & PROT_EXEC ? protection | PROT_READ : protection;
}

long regions_mmap(const long arguments[6])
{
    long size = arguments[1], protection = readable(arguments[2]), flags = arguments[3];
    long fd = arguments[4], offset = arguments[5];
    long start = SYSTEM(mmap, arguments[0], size, protection, flags, fd, offset);
    if (is_failure(start))
        return start;
    bool is_named = (arena->keeps_profile || arena->triggers.has_names) && !(flags & MAP_ANONYMOUS);
    regions_add((struct region){start, end_of(start, size), offset, is_named ? keep_path(fd) : NULL,
                                protection, flags & MAP_SHARED});
    return start;
}

long regions_munmap(const long arguments[6])
{
    TRY(system_call(SYS_munmap, arguments));
    forget(arguments[0], end_of(arguments[0], arguments[1]));
    return 0;
}

static void set_protection(uint64_t start, uint64_t end, int protection)
{
    while (start < end) {
        size_t place = first_ending_after(start);
        struct region next = place < regions.count ? *region_number(place) : (struct region){end};
        struct region piece = {.end = MIN(next.start, end)};
        if (next.start <= start) {
            piece = next;
            piece.offset += start - next.start;
            piece.end = MIN(next.end, end);
        }
        piece.start = start;
        if (EXCHANGE(piece.protection, protection) != protection)
            regions_add(piece);
        start = piece.end;
    }
}

long regions_mprotect(long number, const long arguments[6])
{
    long start = arguments[0], size = arguments[1], protection = readable(arguments[2]);
    TRY(system_call(number, (const long[6]){start, size, protection, arguments[3]}));
    set_protection(protection & PROT_GROWSDOWN ? start - EXECUTABLE_STACK_BYTES : start,
                   end_of(start, size), protection & (PROT_READ | PROT_WRITE | PROT_EXEC));
    return 0;
}

long regions_mremap(const long arguments[6])
{
    long start = system_call(SYS_mremap, arguments);
    if (is_failure(start))
        return start;
    uint64_t former = arguments[0];
    const struct region *known = region_at(former);
    struct region moved = known ? *known : (struct region){.start = former};
    moved.offset += former - moved.start;
    moved.start = start;
    moved.end = end_of(start, arguments[2]);
    if (arguments[3] & MREMAP_DONTUNMAP)
        drop_translations(former, end_of(former, arguments[1]));
    else
        forget(former, end_of(former, arguments[1]));
    regions_add(moved);
    return start;
}

long regions_madvise(const long arguments[6])
{
    TRY(system_call(SYS_madvise, arguments));
    if (arguments[2] == MADV_DONTNEED)
        drop_translations(arguments[0], end_of(arguments[0], arguments[1]));
    return 0;
}

long regions_shmat(const long arguments[6])
{
    long start = system_call(SYS_shmat, arguments);
    struct shmid_ds segment = {0};
    if (!is_failure(start) && !SYSTEM(shmctl, arguments[0], IPC_STAT, &segment))
        regions_add((struct region){start, end_of(start, segment.shm_segsz), .is_shared = true,
                                    .protection = arguments[2] & SHM_EXEC ? PROT_EXEC : 0});
    return start;
}

long regions_shmdt(const long arguments[6])
{
    TRY(system_call(SYS_shmdt, arguments));
    const struct region *region = region_at(arguments[0]);
    if (region)
        forget(region->start, region->end);
    return 0;
}
