#include "translator/linux/loader.h"

#include "base/array.h"
#include "translator/core/arch.h"
#include "translator/linux/address_limit.h"
#include "translator/linux/executable.h"
#include "translator/linux/identity.h"
#include "translator/linux/memory_calls.h"
#include "translator/linux/scheduler/program_clock.h"
#include "translator/linux/syscalls.h"
#include "translator/runtime/arena.h"

#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>

enum {
    /* The program lies below its libraries and its dynamic linker above them, as natively. The
     * linker sorts them by address, so its count depends on that. */
    PROGRAM_BELOW_CACHE = 1 << 30,
    LINKER_ABOVE_OUR_OWN = 2 << 20,
    SMALL_HOLE = 32 << 10,
    STACK_GAP = 64 << 10,
    FIRST_STACK_BYTES = 128 << 10,
    RANDOM_BYTES = 16,
    PINNED_STACK_UNIT = 1 << 20,
    PINNED_LISTS_UNIT = 8 << 10,
    AUXILIARY_ROOM = 1 << 10, /* for that vector, and what it points to */
    FIXED_MAPPING_UNIT = 256 << 20,
    FIXED_BREAK_UNIT = 1 << 20,
};

struct loaded {
    struct elf_headers headers;
    uint64_t bias;
};

static struct address_range span_of(const Elf64_Phdr *segments, size_t count, unsigned flags)
{
    struct address_range span = {UINT64_MAX, 0};
    for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++)
        if (segment->p_type == PT_LOAD && (segment->p_flags & flags) == flags)
            span = (struct address_range){MIN(span.start, segment->p_vaddr),
                                          MAX(span.end, segment->p_vaddr + segment->p_memsz)};
    return span;
}

static int note_object(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size, (void)context;
    struct address_range span = span_of(object->dlpi_phdr, object->dlpi_phnum, 0);
    if (object->dlpi_addr + span.start != getauxval(AT_SYSINFO_EHDR))
        own_memory_add(object->dlpi_addr + span.start, object->dlpi_addr + span.end);
    return 0;
}

void loader_note_own_memory(void)
{
    dl_iterate_phdr(note_object, NULL);
    /* libc's thread-local variables lie below the thread pointer, and its own fields above. */
    own_memory_add(MIN((uint64_t)&errno, thread_pointer()) - PAGE_BYTES / 4,
                   thread_pointer() + PAGE_BYTES / 2);
    own_memory_add((uint64_t)arena, (uint64_t)arena_slab(arena, arena->slab_count));
}

static long reserve_gap(uint64_t address, size_t size)
{
    return SYSTEM(mmap, address, size, PROT_NONE,
                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address ? MAP_FIXED_NOREPLACE : 0),
                  -1);
}

void loader_fix_addresses(void)
{
    SYSTEM(brk, round_up(SYSTEM(brk, 0), FIXED_BREAK_UNIT));
    /* In the legacy layout the kernel maps upwards, and the loop would not end. */
    if ((uint64_t)arena > getauxval(AT_BASE))
        return;
    long boundary = round_down((uint64_t)arena, FIXED_MAPPING_UNIT);
    /* The space below the arena is usually free, and then only small holes are left to find. */
    size_t below = (uint64_t)arena - boundary;
    bool is_filled = reserve_gap(boundary, below) == boundary;
    if (is_filled)
        own_memory_add(boundary, (uint64_t)arena);
    for (size_t size = is_filled ? SMALL_HOLE : FIXED_MAPPING_UNIT / 2; size >= PAGE_BYTES;
         size /= 2) {
        long start;
        while ((start = reserve_gap(0, size)) >= boundary)
            own_memory_add(start, start + size);
        if (!is_failure(start))
            SYSTEM(munmap, start, size);
    }
}

static uint64_t map_or_stop(uint64_t address, size_t size, int protection, int flags, int fd,
                            uint64_t offset)
{
    long start =
        memory_mmap((const long[]){address, size, protection, MAP_PRIVATE | flags, fd, offset});
    if (is_failure(start))
        stop_program(start == -ENOMEM ? "it does not fit beside the translator (ulimit -v)"
                                      : "its file could not be mapped");
    return start;
}

static void map_segment(int fd, const Elf64_Phdr *segment, uint64_t bias)
{
    int protection = (segment->p_flags & PF_R ? PROT_READ : 0) |
                     (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                     (segment->p_flags & PF_X ? PROT_EXEC : 0);
    uint64_t address = bias + segment->p_vaddr, start = round_down(address, PAGE_BYTES);
    uint64_t file_end = address + segment->p_filesz, end = address + segment->p_memsz;
    uint64_t zeros = segment->p_filesz ? round_up(file_end, PAGE_BYTES) : start;
    if (segment->p_filesz)
        map_or_stop(start, zeros - start, protection, MAP_FIXED, fd,
                    segment->p_offset - (address - start));
    static const char blank[PAGE_BYTES];
    if (end > file_end && zeros > file_end)
        copy_checked((void *)file_end, blank, zeros - file_end);
    if (end > zeros)
        map_or_stop(zeros, end - zeros, protection, MAP_FIXED | MAP_ANONYMOUS, -1, 0);
}

/* A file that can lie anywhere ends near `wanted_end`. */
static void load_file(int fd, struct loaded *loaded, uint64_t wanted_end)
{
    if (fd < 0 || !elf_read_headers(fd, &loaded->headers))
        stop_program("it or its dynamic linker is not a " MACHINE_DESCRIPTION " program");
    const Elf64_Phdr *first = loaded->headers.segments, *end = first + loaded->headers.file.e_phnum;
    struct address_range span = span_of(first, end - first, 0);
    uint64_t low = round_down(span.start, PAGE_BYTES), high = round_up(span.end, PAGE_BYTES);
    uint64_t alignment = PAGE_BYTES;
    for (const Elf64_Phdr *segment = first; segment < end; segment++)
        if (segment->p_type == PT_LOAD)
            alignment = MAX(alignment, segment->p_align);
    bool is_fixed = loaded->headers.file.e_type == ET_EXEC;
    uint64_t size = high - low, wanted = is_fixed ? low : round_down(wanted_end - size, alignment);
    uint64_t start = map_or_stop(wanted, size, PROT_NONE,
                                 MAP_ANONYMOUS | (is_fixed ? MAP_FIXED_NOREPLACE : 0), -1, 0);
    SYSTEM(munmap, start, size);
    loaded->bias = start - low;
    for (const Elf64_Phdr *segment = first; segment < end; segment++)
        if (segment->p_type == PT_LOAD)
            map_segment(fd, segment, loaded->bias);
}

static void note_vdso(void)
{
    uint64_t start = getauxval(AT_SYSINFO_EHDR);
    if (!start)
        return;
    /* Faults the clock's pages in now; see translate_all_reachable. */
    clock_gettime(CLOCK_MONOTONIC, &(struct timespec){0});
    /* Its section headers come last. */
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)start;
    uint64_t size = header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr);
    mappings_add((struct mapping){start, start + round_up(size, PAGE_BYTES), .path = "[vdso]",
                                  .is_vdso = true, .is_pristine = true,
                                  .protection = PROT_READ | PROT_EXEC});
}

static uint64_t headers_address(const struct loaded *program)
{
    const Elf64_Phdr *own = elf_segment(&program->headers, PT_PHDR);
    const Elf64_Phdr *first = elf_segment(&program->headers, PT_LOAD);
    return program->bias +
           (own ? own->p_vaddr : first->p_vaddr - first->p_offset + program->headers.file.e_phoff);
}

static char *push_bytes(char **top, const void *bytes, size_t size)
{
    return memcpy(*top -= size, bytes, size);
}

static char *push_string(char **top, const char *text)
{
    return push_bytes(top, text, strlen(text) + 1);
}

/* Points the list at the copies, and returns its length with the final NULL. */
static size_t push_strings(char **top, char **list)
{
    size_t count = 0;
    while (list[count])
        count++;
    for (size_t i = count; i--;)
        list[i] = push_string(top, list[i]);
    return count + 1;
}

static void set_auxiliary(Elf64_auxv_t *entry, uint64_t type, uint64_t value)
{
    for (; entry->a_type != AT_NULL; entry++)
        if (entry->a_type == type)
            entry->a_un.a_val = value;
}

/* A fixed CPU level also leaves out what differs from one kernel to the next, the vDSO among it.
 * The vDSO would also tell the real CPU and time. Returns the list's length with its end. */
static size_t choose_auxiliary(Elf64_auxv_t *list)
{
    size_t length = 0;
    for (const Elf64_auxv_t *entry = list;; entry++) {
        if (entry->a_type == AT_SYSINFO_EHDR && arena->pins.mask & (PIN_CPUS | PIN_CLOCK))
            continue;
        if (arena->cpu_level == CPU_LEVEL_HOST || entry->a_type <= AT_HWCAP2 ||
            entry->a_type == AT_EXECFN)
            list[length++] = *entry;
        if (entry->a_type == AT_NULL)
            return length;
    }
}

struct stack_place {
    uint64_t top;
    uint64_t pointer; /* the first one, or 0 for the highest that leaves enough room */
};

/* The first stack pointer and the arguments get addresses that depend on the size of nothing. */
static struct stack_place pin_stack(const struct startup *startup, uint64_t highest)
{
    size_t lists = AUXILIARY_ROOM, strings = sizeof(uint64_t) + strlen(startup->name) + 1;
    char **const both[] = {startup->argv, startup->environment};
    for (size_t i = 0; i < LENGTH_OF(both); i++)
        for (char **word = both[i]; *word; word++) {
            lists += sizeof *word;
            strings += strlen(*word) + 1;
        }
    size_t size = round_up(lists, PINNED_LISTS_UNIT) + strings;
    uint64_t pointer = round_down(highest - size, PINNED_STACK_UNIT);
    return (struct stack_place){pointer + size, pointer};
}

/* Byte for byte as the kernel lays it out: string functions' counts depend on alignment. */
static void build_stack(struct thread *thread, const struct startup *startup,
                        struct stack_place place, const struct loaded *program,
                        uint64_t linker_base, struct prctl_mm_map *layout)
{
    char *top = (char *)place.top;
    push_bytes(&top, &(uint64_t){0}, sizeof(uint64_t));
    char *name = push_string(&top, startup->name);
    layout->env_end = (uint64_t)top;
    size_t environment_length = push_strings(&top, startup->environment);
    layout->env_start = layout->arg_end = (uint64_t)top;
    size_t argv_length = push_strings(&top, startup->argv);
    layout->arg_start = (uint64_t)top;
    size_t auxiliary_length = choose_auxiliary(startup->auxiliary);
    top = (char *)round_down((uint64_t)top, 16);
    char *platform = push_string(&top, MACHINE_PLATFORM);
    char *random = push_bytes(&top, (void *)getauxval(AT_RANDOM), RANDOM_BYTES);
    if (arena->pins_random)
        pinned_random_bytes(thread, random, RANDOM_BYTES);

    size_t size = (1 + argv_length + environment_length + 2 * auxiliary_length) * sizeof(uint64_t);
    top = (char *)(place.pointer ?: round_down((uint64_t)top - size, 16)) + size;
    Elf64_auxv_t *auxiliary =
        (Elf64_auxv_t *)push_bytes(&top, startup->auxiliary, auxiliary_length * sizeof *auxiliary);
    set_auxiliary(auxiliary, AT_PHDR, headers_address(program));
    set_auxiliary(auxiliary, AT_PHNUM, program->headers.file.e_phnum);
    set_auxiliary(auxiliary, AT_ENTRY, program->bias + program->headers.file.e_entry);
    set_auxiliary(auxiliary, AT_BASE, linker_base);
    set_auxiliary(auxiliary, AT_EXECFN, (uint64_t)name);
    set_auxiliary(auxiliary, AT_PLATFORM, (uint64_t)platform);
    set_auxiliary(auxiliary, AT_RANDOM, (uint64_t)random);
    push_bytes(&top, startup->environment, environment_length * sizeof(char *));
    push_bytes(&top, startup->argv, argv_length * sizeof(char *));
    layout->auxv = (__u64 *)auxiliary;
    layout->auxv_size = auxiliary_length * sizeof *auxiliary;
    layout->start_stack =
        (uint64_t)push_bytes(&top, &(uint64_t){argv_length - 1}, sizeof(uint64_t));
}

/* `ulimit -s` applies to each mapping by itself, so with one of its own the program gets all of
 * that. MAP_NORESERVE keeps the kernel from merging it with the translator's. */
static void map_stack(uint64_t top)
{
    size_t size = round_down(MIN(FIRST_STACK_BYTES, soft_limit(RLIMIT_STACK)), PAGE_BYTES);
    map_or_stop(top - size, size, PROT_READ | PROT_WRITE,
                MAP_FIXED | MAP_ANONYMOUS | MAP_GROWSDOWN | MAP_NORESERVE, -1, 0);
    own_memory_add(top, (uint64_t)getauxval(AT_EXECFN) + strlen((char *)getauxval(AT_EXECFN)));
}

void load_program(struct thread *thread, const struct startup *startup)
{
    struct loaded program, linker = {0};
    load_file(startup->fd, &program, (uint64_t)current_cache->start - PROGRAM_BELOW_CACHE);
    char path[MAX_PATH_SIZE];
    bool has_linker = !elf_linker_path(startup->fd, &program.headers, path);
    if (has_linker) {
        AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
        load_file(fd, &linker,
                  round_up(getauxval(AT_BASE), LINKER_ABOVE_OUR_OWN) + LINKER_ABOVE_OUR_OWN);
    }
    note_vdso();

    struct stack_place place = {round_down((uint64_t)&program - STACK_GAP / 2, STACK_GAP)};
    if (arena->pins.mask & PIN_ENVIRONMENT)
        place = pin_stack(startup, place.top);
    uint64_t top = round_up(place.top, PAGE_BYTES);
    map_stack(top);
    const struct loaded *first = has_linker ? &linker : &program;
    registers_start(thread);
    thread->registers[REGISTER_PC] = first->bias + first->headers.file.e_entry;
    program_clock_linker = has_linker ? thread->registers[REGISTER_PC] : 0;
    struct address_range code =
        span_of(program.headers.segments, program.headers.file.e_phnum, PF_X);
    struct prctl_mm_map layout = {program.bias + code.start, program.bias + code.end};
    /* Above a program that can lie anywhere, the heap would have no room to grow. */
    if (program.headers.file.e_type == ET_EXEC)
        layout.brk = round_up(
            span_of(program.headers.segments, program.headers.file.e_phnum, 0).end, PAGE_BYTES);
    build_stack(thread, startup, place, &program, linker.bias, &layout);
    thread->registers[REGISTER_SP] = layout.start_stack;
    identity_set(layout, startup->fd);
    if (arena->pins.heap_offset)
        SYSTEM(brk, SYSTEM(brk, 0) + arena->pins.heap_offset);
    const Elf64_Phdr *stack = elf_segment(&program.headers, PT_GNU_STACK);
    if (stack && stack->p_flags & PF_X)
        memory_mprotect(SYS_mprotect,
                        (const long[6]){top - PAGE_BYTES, PAGE_BYTES,
                                        PROT_READ | PROT_WRITE | PROT_EXEC | PROT_GROWSDOWN});
}
