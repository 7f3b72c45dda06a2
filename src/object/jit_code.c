#include "object/jit_code.h"

#include "base/text.h"

/* The object's Nth function is its Nth load, and has the addresses from (N + 1) << SIZE_BITS. */
enum {
    SIZE_BITS = 32,
    LEAST_SIZE_BITS = 6,
    /* A move takes 64 bytes of a file, and would copy a table of any size. */
    MOVED_LINES_LIMIT = 1 << 20
};

/* A map that is read this often dates its lines well enough, since a JIT does not run old code up
 * to the moment when it replaces it. */
#define TRUSTED_WINDOW_NS (250 * 1000000ULL)

typedef ARRAY(uint32_t) load_list;

/* Loads are filed by the power of two that bounds their size, and by their start in units of that.
 * So only two lists of each size can hold an address, however the loads overlap. */
struct jit_code {
    ARRAY(struct jit_load) loads;
    ARRAY(struct jit_line) lines; /* by the object's addresses */
    ARRAY(struct filed_loads {
        load_list loads;
        bool is_unsorted; /* by time */
    }) lists;
    struct map list_numbers; /* plus one */
    uint64_t sizes;          /* a bit for each power of two that is in use */
};

bool jit_may_fill(const char *path)
{
    static const char *const prefixes[] = {"//anon", "/dev/zero", "/anon_hugepage", "/SYSV",
                                           "[heap]", "[stack",    "[anon",          "/memfd:"};
    for (size_t i = 0; i < LENGTH_OF(prefixes); i++)
        if (text_starts_with(path, prefixes[i]))
            return true;
    return false;
}

struct object *jit_create(pid_t pid)
{
    AUTO(guard_object) struct object *object = object_create(FORMATTED(JIT_MAP_PATH, pid), NULL);
    return object && jit_start(object) && object_map_flat(object) ? TAKE(object) : NULL;
}

bool jit_start(struct object *object)
{
    return (object->jit = calloc(1, sizeof *object->jit));
}

void jit_free(struct jit_code *jit)
{
    if (!jit)
        return;
    ARRAY_EACH (list, &jit->lists)
        array_free(&list->loads);
    array_free(&jit->lists);
    array_free(&jit->loads);
    array_free(&jit->lines);
    map_free(&jit->list_numbers);
    free(jit);
}

bool jit_is_empty(const struct object *object)
{
    return !object->functions.count;
}

/* Adding code */

static uint64_t list_key(unsigned bits, uint64_t address)
{
    return address >> bits << LEAST_SIZE_BITS | bits;
}

static int load_order(const struct jit_load *a, const struct jit_load *b)
{
    return ORDER_OF(a->earliest, b->earliest) ?: ORDER_OF(a->serial, b->serial);
}

static bool file_last_load(struct jit_code *jit)
{
    const struct jit_load *load = ARRAY_LAST(&jit->loads);
    unsigned bits = MAX(64 - __builtin_clzll(load->span.size), LEAST_SIZE_BITS);
    struct filed_loads *list = MAP_ITEM(&jit->list_numbers, list_key(bits, load->span.address),
                                        &jit->lists, (struct filed_loads){0});
    if (!list)
        return false;
    list->is_unsorted |=
        list->loads.count && load_order(&jit->loads.items[*ARRAY_LAST(&list->loads)], load) > 0;
    jit->sizes |= 1ULL << bits;
    return ARRAY_PUSH(&list->loads, jit->loads.count - 1);
}

int jit_add_code(struct object *object, struct jit_load load, const char *name)
{
    struct jit_code *jit = object->jit;
    uint64_t count = jit->loads.count + 1;
    load.span.size = MAX(MIN(load.span.size, UINT32_MAX), 1);
    load.serial = load.serial ?: count;
    name = intern_string(&object->strings, name);
    if (!name || !ARRAY_RESERVE(&object->functions, count) || !ARRAY_PUSH(&jit->loads, load))
        return -ENOMEM;
    object->functions.items[object->functions.count++] =
        (struct function){{count << SIZE_BITS, load.span.size}, name, name};
    object->listed_count = count;
    return file_last_load(jit) ? 0 : -ENOMEM;
}

int jit_add_line(struct object *object, uint64_t offset, const char *file, uint32_t line)
{
    struct jit_code *jit = object->jit;
    struct span code = ARRAY_LAST(&object->functions)->span;
    struct jit_line added = {
        {code.address + offset, code.size - offset}, intern_string(&object->strings, file), line};
    if (offset >= code.size ||
        (jit->lines.count && ARRAY_LAST(&jit->lines)->span.address > added.span.address))
        return 0;
    return added.file && ARRAY_PUSH(&jit->lines, added) ? 0 : -ENOMEM;
}

/* The number of the first line at or after one of the object's addresses. */
static size_t first_line(const struct jit_code *jit, uint64_t address)
{
    return PARTITION_POINT(i, jit->lines.count, jit->lines.items[i].span.address < address);
}

static int copy_code(struct object *object, struct jit_load load, const struct object *source,
                     size_t number)
{
    struct function code = source->functions.items[number];
    TRY(jit_add_code(object, load, code.name));
    if (source == object && object->jit->lines.count > MOVED_LINES_LIMIT)
        return 0;
    size_t end = first_line(source->jit, code.span.address + code.span.size);
    for (size_t i = first_line(source->jit, code.span.address); i < end; i++) {
        struct jit_line line = source->jit->lines.items[i];
        TRY(jit_add_line(object, line.span.address - code.span.address, line.file, line.line));
    }
    return 0;
}

int jit_move_code(struct object *object, struct jit_load load, uint64_t from)
{
    struct jit_location found = jit_locate(object, from, load.latest);
    return found.is_found ? copy_code(object, load, object, (found.address >> SIZE_BITS) - 1) : 0;
}

/* Finding it */

static int by_time(const void *left, const void *right, void *loads)
{
    const struct jit_load *all = loads;
    return load_order(&all[*(const uint32_t *)left], &all[*(const uint32_t *)right]);
}

/* Writes the lists that may have code at the address, each in order of time. Returns how many. */
static size_t lists_at(struct jit_code *jit, uint64_t address, const load_list *lists[])
{
    size_t count = 0;
    for (uint64_t sizes = jit->sizes; sizes; sizes &= sizes - 1) {
        unsigned bits = __builtin_ctzll(sizes);
        for (uint64_t back = 0; back < 2; back++) {
            uint64_t *number =
                map_find(&jit->list_numbers, list_key(bits, address - (back << bits)));
            struct filed_loads *list = number && *number ? &jit->lists.items[*number - 1] : NULL;
            if (list && EXCHANGE(list->is_unsorted, false))
                qsort_r(list->loads.items, list->loads.count, sizeof *list->loads.items, by_time,
                        jit->loads.items);
            if (list)
                lists[count++] = &list->loads;
        }
    }
    return count;
}

/* The loads at one address that are nearest to a time. Each is NULL if there is none. */
struct neighbours {
    const struct jit_load *present, *previous, *next;
};

static void add_neighbours(struct neighbours *near, const struct jit_code *jit,
                           const load_list *list, uint64_t address, uint64_t time)
{
    size_t begun =
        PARTITION_POINT(i, list->count, jit->loads.items[list->items[i]].earliest <= time);
    for (size_t i = begun; i--;) {
        const struct jit_load *load = &jit->loads.items[list->items[i]];
        if (near->previous && load_order(load, near->previous) < 0)
            break;
        if (span_holds(&load->span, address))
            near->previous = !near->present || load_order(load, near->present) > 0
                                 ? EXCHANGE(near->present, load)
                                 : load;
    }
    for (size_t i = begun; i < list->count; i++) {
        const struct jit_load *load = &jit->loads.items[list->items[i]];
        if (near->next && load_order(load, near->next) > 0)
            break;
        near->next = span_holds(&load->span, address) ? load : near->next;
    }
}

static const struct function *function_of(const struct object *object, const struct jit_load *load)
{
    return &object->functions.items[load - object->jit->loads.items];
}

struct jit_location jit_locate(struct object *object, uint64_t address, uint64_t time)
{
    if (!object->jit) /* a recording of version 0.2 has one name for each address */
        return (struct jit_location){object_find_function(object, address) >= 0, true,
                                     .address = address};
    const load_list *lists[2 * (SIZE_BITS + 1)];
    struct neighbours near = {0};
    for (size_t i = lists_at(object->jit, address, lists); i--;)
        add_neighbours(&near, object->jit, lists[i], address, time);
    const struct jit_load *load = near.present ?: near.next;
    if (!load)
        return (struct jit_location){.is_only = true};
    bool may_be_early = time < load->latest && load->latest - load->earliest > TRUSTED_WINDOW_NS;
    return (struct jit_location){
        .is_found = true,
        .is_only = near.present && !near.previous && !near.next,
        .is_doubtful = near.previous && (time == JIT_NO_TIME || may_be_early) &&
                       function_of(object, near.previous)->name != function_of(object, load)->name,
        .address = function_of(object, load)->span.address + address - load->span.address};
}

void jit_keep(struct object *object, uint64_t address)
{
    const load_list *lists[2 * (SIZE_BITS + 1)];
    for (size_t i = lists_at(object->jit, address, lists); i--;)
        ARRAY_EACH (number, lists[i])
            if (!object->functions.items[*number].is_kept &&
                span_holds(&object->jit->loads.items[*number].span, address))
                object->functions.items[*number].is_kept = ARRAY_PUSH(&object->unexported, *number);
}

bool jit_source_line(const struct object *object, uint64_t address, struct source_frame *frame)
{
    const struct jit_line *line = SPANS_FIND(&object->jit->lines, address);
    *frame = (struct source_frame){.file = line ? line->file : NULL, .line = line ? line->line : 0};
    return line;
}

/* In a recording: the address, size, two times, serial and name, the count of lines, and for each
 * its offset, number and file ("" if it is the one before). */

void jit_write_code(struct object *object, size_t number, FILE *out)
{
    const struct jit_code *jit = object->jit;
    struct jit_load load = jit->loads.items[number];
    struct function code = object->functions.items[number];
    const uint64_t fields[] = {load.span.address, load.span.size, load.earliest, load.latest,
                               load.serial};
    for (size_t i = 0; i < LENGTH_OF(fields); i++)
        portable_write_number(out, fields[i]);
    portable_write_string(out, code.name);
    size_t first = first_line(jit, code.span.address);
    size_t end = first_line(jit, code.span.address + code.span.size);
    portable_write_number(out, end - first);
    for (size_t i = first; i < end; i++) {
        const struct jit_line *line = &jit->lines.items[i];
        portable_write_number(out, line->span.address - code.span.address);
        portable_write_number(out, line->line);
        portable_write_string(out, i > first && line->file == line[-1].file ? "" : line->file);
    }
}

int jit_read_code(struct object *object, struct cursor *in)
{
    struct jit_load load;
    uint64_t *fields[] = {&load.span.address, &load.span.size, &load.earliest, &load.latest,
                          &load.serial};
    for (size_t i = 0; i < LENGTH_OF(fields); i++)
        *fields[i] = portable_read_number(in);
    TRY(jit_add_code(object, load, cursor_string(in)));
    const char *file = "";
    for (uint64_t count = portable_read_number(in); count && !in->overrun; count--) {
        uint64_t offset = portable_read_number(in), line = portable_read_number(in);
        const char *named = cursor_string(in);
        file = *named ? named : file;
        TRY(jit_add_line(object, offset, file, line));
    }
    return 0;
}

int jit_merge(struct object *object, const struct object *later)
{
    for (size_t i = 0; object->jit && later->jit && i < later->jit->loads.count; i++)
        TRY(copy_code(object, later->jit->loads.items[i], later, i));
    return 0;
}
