#include "object/go_table.h"

#include "object/dies.h"

enum {
    MAGIC_1_16 = 0xfa, /* the low byte; all other bits are set */
    MAGIC_1_18 = 0xf0,
    MAGIC_1_20 = 0xf1,
    LONGEST_HEADER = 128,
    LONGEST_NAME = 16 << 10,
    /* Places in the runtime's `moduledata`, in words. */
    MODULE_FIRST_SLICE = 1,
    MODULE_BUCKETS = 19,
    MODULE_TEXT = 22,
    MODULE_FUNCTION_DATA_1_18 = 38,
    MODULE_FUNCTION_DATA_1_20 = 40,
    MODULE_LAST_KNOWN = 48,
    /* Which of a function's tables and data describe its inlined calls. */
    INLINED_INDEX = 2,
    INLINED_TREE = 3,
    FLAG_OUTERMOST = 1,
    FLAG_SWITCHES_STACK = 2
};

struct go_table {
    const struct object *object;
    struct map relocated; /* the pointers that only the loader fills in, by their address */
    bool swapped;
    unsigned word, version, instruction_size;
    uint64_t text, function_data;
    struct cursor names, unit_files, files, values;
    uint64_t records, index, count; /* the addresses of the functions' records and their index */
};

struct go_function {
    struct span span;
    const char *name;
    uint32_t frame_sizes, files, lines, inlined_index; /* offsets into `values`, or 0 */
    uint32_t first_file, flags;
    uint64_t inlined_tree;
};

void go_table_free(struct go_table *table)
{
    if (table)
        map_free(&table->relocated);
    free(table);
}

static struct cursor bytes_at(const struct go_table *table, uint64_t address)
{
    size_t size;
    const uint8_t *bytes = object_bytes(table->object, address, &size);
    struct cursor cursor = cursor_over(bytes, size);
    cursor.swapped = table->swapped;
    return cursor;
}

static uint64_t pointer_at(const struct go_table *table, uint64_t address)
{
    struct cursor bytes = bytes_at(table, address);
    uint64_t value = table->word == sizeof value ? cursor_u64(&bytes) : cursor_u32(&bytes);
    const uint64_t *relocated = value ? NULL : map_find(&table->relocated, address);
    return relocated ? *relocated : value;
}

static struct cursor from_offset(struct cursor bytes, uint64_t offset)
{
    cursor_bytes(&bytes, offset);
    return bytes;
}

static uint32_t u32_at(struct cursor bytes, uint64_t offset)
{
    cursor_bytes(&bytes, offset);
    return cursor_u32(&bytes);
}

static const char *string_at(struct cursor bytes, uint64_t offset)
{
    cursor_bytes(&bytes, offset);
    bytes = cursor_part(&bytes, MIN(cursor_left(&bytes), LONGEST_NAME));
    return cursor_string(&bytes);
}

/* Finding the table */

static bool read_relocations(struct go_table *table, Elf *elf)
{
    for (struct elf_section section = {0}; elf_section_next(elf, &section);) {
        Elf_Data *data =
            section.header.sh_type == SHT_RELA ? elf_getdata(section.handle, NULL) : NULL;
        GElf_Rela entry;
        for (int i = 0; data && gelf_getrela(data, i, &entry); i++)
            if (!GELF_R_SYM(entry.r_info) && !pointer_at(table, entry.r_offset) &&
                !map_put(&table->relocated, entry.r_offset, entry.r_addend))
                return false;
    }
    return true;
}

static uint64_t module_word(const struct go_table *table, uint64_t module, unsigned number)
{
    return pointer_at(table, module + (uint64_t)number * table->word);
}

static uint64_t find_function_data(const struct go_table *table, uint64_t module)
{
    if (table->version != MAGIC_1_20)
        return module_word(table, module, MODULE_FUNCTION_DATA_1_18);
    /* From Go 1.26 the data is inside the table, so it is known whatever fields come before it. */
    for (unsigned i = MODULE_FUNCTION_DATA_1_20; i <= MODULE_LAST_KNOWN; i++) {
        uint64_t address = module_word(table, module, i);
        if (address > table->records && address < module_word(table, module, MODULE_BUCKETS))
            return address;
    }
    return module_word(table, module, MODULE_FUNCTION_DATA_1_20);
}

/* A module begins with the address of the table's header, and then of the names that follow it. */
static bool read_module(struct go_table *table, uint64_t module)
{
    uint64_t address = module_word(table, module, 0);
    if (module_word(table, module, MODULE_FIRST_SLICE) - address > LONGEST_HEADER)
        return false;
    struct cursor header = bytes_at(table, address);
    table->version = cursor_u32(&header) - 0xffffff00;
    uint16_t padding = cursor_u16(&header);
    table->instruction_size = cursor_u8(&header);
    if (padding || cursor_u8(&header) != table->word ||
        (table->version != MAGIC_1_16 && table->version != MAGIC_1_18 &&
         table->version != MAGIC_1_20))
        return false;
    struct cursor *parts[] = {&table->names, &table->unit_files, &table->files, &table->values};
    const unsigned slice_words = 3;
    unsigned slice = MODULE_FIRST_SLICE;
    for (size_t i = 0; i < LENGTH_OF(parts); i++, slice += slice_words)
        *parts[i] = bytes_at(table, module_word(table, module, slice));
    table->records = module_word(table, module, slice);
    table->index = module_word(table, module, slice + slice_words);
    struct cursor index = bytes_at(table, table->index);
    table->count = MIN(pointer_at(table, address + 8), cursor_left(&index) / 8);
    table->text = module_word(table, module, MODULE_TEXT);
    table->function_data = find_function_data(table, module);
    return true;
}

/* The table has no section of its own in a PIE that the system's linker made, and since Go 1.26 it
 * does not say where the code is. The runtime's description of the module gives both. */
static struct go_table *open_table(const struct object *object)
{
    Elf *elf = object->file.elf;
    struct elf_section data = elf_section_named(elf, ".go.module");
    data = data.handle ? data : elf_section_named(elf, ".noptrdata");
    struct cursor bytes = elf_section_bytes(elf, &data);
    struct go_table *table = cursor_left(&bytes) ? malloc(sizeof *table) : NULL;
    if (!table)
        return NULL;
    *table = (struct go_table){object, .swapped = bytes.swapped,
                               .word = gelf_getclass(elf) == ELFCLASS64 ? 8 : 4};
    if (read_relocations(table, elf))
        for (size_t at = 0; at < cursor_left(&bytes); at += table->word)
            if (read_module(table, data.header.sh_addr + at))
                return table;
    go_table_free(table);
    return NULL;
}

static const struct go_table *table_of(struct object *object)
{
    if (!EXCHANGE(object->has_sought.go_table, true) && object->file.elf)
        object->go_table = open_table(object);
    return object->go_table;
}

/* Functions */

/* The index has two fields for each function, its start and the offset of its record, and then the
 * end of the last. They are words until Go 1.18. */
static uint64_t index_field(const struct go_table *table, uint64_t number)
{
    if (table->version == MAGIC_1_16)
        return pointer_at(table, table->index + number * table->word);
    return u32_at(bytes_at(table, table->index), number * 4) + (number % 2 ? 0 : table->text);
}

static uint64_t read_inlined_tree(const struct go_table *table, uint64_t list)
{
    if (table->version == MAGIC_1_16)
        return pointer_at(table, roundup(list, table->word) + (uint64_t)INLINED_TREE * table->word);
    uint32_t offset = u32_at(bytes_at(table, list), INLINED_TREE * sizeof offset);
    return offset == UINT32_MAX ? 0 : table->function_data + offset;
}

static struct go_function read_function(const struct go_table *table, uint64_t number)
{
    uint64_t start = index_field(table, 2 * number), end = index_field(table, 2 * number + 2);
    struct go_function function = {{start, end > start ? end - start : 0}};
    uint64_t address = table->records + index_field(table, 2 * number + 1);
    struct cursor record = bytes_at(table, address);
    size_t size = cursor_left(&record);
    cursor_bytes(&record, table->version == MAGIC_1_16 ? table->word : 4); /* the start, again */
    function.name = string_at(table->names, cursor_u32(&record));
    cursor_u64(&record); /* the arguments' size, and where deferred calls return to */
    function.frame_sizes = cursor_u32(&record);
    function.files = cursor_u32(&record);
    function.lines = cursor_u32(&record);
    uint64_t table_count = cursor_u32(&record);
    function.first_file = cursor_u32(&record);
    cursor_bytes(&record, table->version == MAGIC_1_20 ? 5 : 1); /* the first line, and a kind */
    function.flags = cursor_u8(&record);
    cursor_u8(&record);
    if (cursor_u8(&record) > INLINED_TREE && table_count > INLINED_INDEX) {
        function.inlined_index = u32_at(record, INLINED_INDEX * sizeof(uint32_t));
        function.inlined_tree =
            read_inlined_tree(table, address + (size - cursor_left(&record)) + 4 * table_count);
    }
    return function;
}

static bool find_function(const struct go_table *table, uint64_t address,
                          struct go_function *function)
{
    if (!table || !table->count)
        return false;
    uint64_t first = 0;
    for (uint64_t count = table->count; count > 1; count -= count / 2)
        first += index_field(table, 2 * (first + count / 2)) <= address ? count / 2 : 0;
    *function = read_function(table, first);
    return *function->name && span_holds(&function->span, address);
}

static uint32_t read_varint(struct cursor *bytes)
{
    uint32_t value = 0;
    for (unsigned shift = 0, byte = 0x80; byte & 0x80 && shift < 32; shift += 7)
        value |= ((byte = cursor_u8(bytes)) & 0x7f) << shift;
    return value;
}

/* A table of values is a run of changes, each with the length of code for which it then holds.
 * Gives -1 if the address has no value. */
static int32_t value_at(const struct go_table *table, const struct go_function *function,
                        uint32_t offset, uint64_t address)
{
    struct cursor changes = from_offset(table->values, offset);
    uint32_t value = -1;
    for (uint64_t end = function->span.address; offset && end <= address;) {
        uint32_t change = read_varint(&changes);
        if (changes.overrun || (!change && end != function->span.address))
            return -1;
        value += -(change & 1) ^ change >> 1;
        end += (uint64_t)read_varint(&changes) * table->instruction_size;
    }
    return (int32_t)value;
}

static struct source_frame position_at(const struct go_table *table,
                                       const struct go_function *function, uint64_t address)
{
    int32_t file = value_at(table, function, function->files, address);
    int32_t line = value_at(table, function, function->lines, address);
    uint32_t offset = u32_at(table->unit_files, 4 * ((uint64_t)function->first_file + file));
    const char *path = file < 0 || line < 0 ? "" : string_at(table->files, offset);
    return *path ? (struct source_frame){.file = path, .line = line} : (struct source_frame){0};
}

void go_list_functions(struct object *object)
{
    const struct go_table *table = table_of(object);
    for (uint64_t i = 0; table && i < table->count; i++) {
        struct go_function found = read_function(table, i);
        if (*found.name && found.span.size &&
            !ARRAY_PUSH(&object->functions, (struct function){found.span, found.name}))
            return;
    }
}

/* A function that assembly code calls has a wrapper of the same name, which passes the call on. */
static bool is_wrapper(const struct go_table *table, const struct go_function *function)
{
    return !strcmp(position_at(table, function, function->span.address).file ?: "",
                   "<autogenerated>");
}

int go_find_symbol(struct object *object, const char *name, symbol_list *found)
{
    const struct go_table *table = table_of(object);
    size_t before = found->count, length = strlen(name);
    /* A symbol table adds this to the names of assembly functions. */
    const char *suffix = strrchr(name, '.');
    length -= suffix && !strcmp(suffix, ".abi0") ? strlen(suffix) : 0;
    for (int takes_wrappers = 0; takes_wrappers < 2 && found->count == before; takes_wrappers++) {
        for (uint64_t i = 0; table && i < table->count; i++) {
            struct go_function function = read_function(table, i);
            struct object_symbol symbol = {function.span.address, function.span.size};
            if (!strncmp(function.name, name, length) && !function.name[length] &&
                (takes_wrappers || !is_wrapper(table, &function)) && !ARRAY_PUSH(found, symbol))
                return -ENOMEM;
        }
    }
    return 0;
}

/* Lines and frames */

/* The name of the function that was inlined at the address, which moves to its call. Or NULL. */
static const char *leave_inlined(const struct go_table *table, const struct go_function *function,
                                 uint64_t *address)
{
    int32_t number = value_at(table, function, function->inlined_index, *address);
    if (number < 0 || !function->inlined_tree)
        return NULL;
    bool is_short = table->version == MAGIC_1_20;
    struct cursor call = from_offset(bytes_at(table, function->inlined_tree),
                                     (uint64_t)number * (is_short ? 16 : 20) + (is_short ? 4 : 12));
    const char *name = string_at(table->names, cursor_u32(&call));
    uint32_t site = cursor_u32(&call);
    if (call.overrun || !*name || site >= function->span.size)
        return NULL;
    *address = function->span.address + site;
    return name;
}

size_t go_source_frames(struct object *object, uint64_t address, struct source_frame *frames,
                        size_t capacity)
{
    const struct go_table *table = table_of(object);
    struct go_function function;
    if (!find_function(table, address, &function))
        return 0;
    size_t count = 0;
    for (size_t depth = 1; count < capacity; depth++) {
        struct source_frame frame = position_at(table, &function, address);
        const char *inlined = depth < NESTING_LIMIT ? leave_inlined(table, &function, &address) : 0;
        frame.function = intern_string(&object->strings, inlined ?: function.name);
        struct function_identity identity = {frame.function, "", "", "", ""};
        frame.identity =
            frame.function ? intern_keep(&object->strings, &identity, sizeof identity) : NULL;
        /* Short of room, keep the last place for the function that was really called. */
        if (count + 1 < capacity || !inlined)
            frames[count++] = frame;
        if (!inlined)
            break;
    }
    return count;
}

/* mcall and morestack enter the scheduler, which may hand the calling goroutine to another thread.
 * Their frame pointer then leads into a stack that is no longer this thread's. */
static bool is_outermost(const struct go_function *function)
{
    return function->flags & FLAG_OUTERMOST ||
           !strcmp(function->name, "runtime.goexit") || /* Go 1.16 has no flags */
           !strcmp(function->name, "runtime.mcall") || !strcmp(function->name, "runtime.morestack");
}

bool go_frame_at(struct object *object, uint64_t address, struct go_frame *frame)
{
    const struct go_table *table = table_of(object);
    struct go_function function;
    if (!find_function(table, address, &function))
        return false;
    int32_t size = value_at(table, &function, function.frame_sizes, address);
    *frame = (struct go_frame){MAX(size, 0), is_outermost(&function),
                               function.flags & FLAG_SWITCHES_STACK};
    return size >= 0 || frame->is_outermost;
}
