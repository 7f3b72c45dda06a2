/* What the files of this folder share. */
#pragma once

#include "base/intern.h"
#include "base/scope.h"
#include "object/cache.h"
#include "object/elf_file.h"
#include "object/go_table.h"
#include "object/name_table.h"
#include "object/object.h"

struct segment {
    uint64_t address, offset, size;
};

/* It begins as a named_span does. */
struct function {
    struct span span;
    const char *symbol;
    const char *name; /* made when first asked for */
    /* Where a static function was compiled, "" if that is unknown; NULL for other functions. */
    const char *unit;
    uint32_t precedence; /* among those with one address, the highest gives the name */
    bool is_open_ended;  /* its size is only a limit: it ends where the next begins */
    bool is_kept;
};

struct source_index;

struct variable {
    struct span span;
    const char *name, *demangled; /* the second is NULL until it is needed */
};

struct object {
    const char *path;
    struct build_id build_id;
    struct object_search search;
    bool is_kernel;
    struct intern strings;
    ARRAY(struct segment) segments;

    struct elf_file file;
    struct elf_file debug_file;
    struct elf_file embedded_symbols;   /* from .gnu_debugdata */
    struct name_table cached_functions; /* which stand in for the listed ones */
    struct name_table cached_inlined;
    Dwarf *dwarf;
    Dwarf_CFI *eh_frame;
    struct source_index *source;
    struct map identities; /* by the address of a function's entry, or its text in the cache */
    struct dwarf_package *package;
    struct go_table *go_table;
    struct jit_code *jit;
    struct map carried_source; /* by address */
    const char *debug_problem;
    bool had_dwarf; /* the file of an imported one did */

    /* Adds the named functions when they are first needed; NULL after that. */
    void (*list_functions)(struct object *object);
    /* The listed ones in order of address, then the others as they are met or imported. */
    ARRAY(struct function) functions;
    size_t listed_count;
    ARRAY(struct span) other_spans; /* from .eh_frame, or imported */
    struct map others_by_address;
    ARRAY(size_t) unexported;
    struct map first_addresses;       /* of static C++ functions, by their symbol in `strings` */
    ARRAY(struct variable) variables; /* in order of address */

    struct {
        bool debug_file, embedded_symbols, dwarf, eh_frame, source, other_spans, cached_inlined,
            package, go_table, variables;
    } has_sought;
};

/* object.c: an object with no file and no functions, or NULL if memory ran out. */
struct object *object_create(const char *path, const struct object_search *search);
/* Makes its offsets equal its addresses. False if memory ran out. */
bool object_map_flat(struct object *object);
/* NULL if there is no debug information. */
Dwarf *object_dwarf(struct object *object);
bool object_has_own_dwarf(const struct object *object);
/* Keeps the first cause for object_debug_problem. */
PRINTF_LIKE(2) void object_note_problem(struct object *object, const char *format, ...);

/* locate.c */
int locate_file(struct object *object, const struct build_id *expected, tly_error *error);
/* Each is NULL if there is none. */
Elf *locate_debug_file(struct object *object);
Elf *locate_embedded_symbols(struct object *object);
bool locate_package(struct object *object, struct elf_file *file);

/* package.c: finds a skeleton unit's entries in the object's .dwp file. */
bool package_find_unit(struct object *object, Dwarf_Die *skeleton, Dwarf_Die *split);
void package_close(struct dwarf_package *package);

/* cached.c: false if such a table of this object is not worth keeping. */
bool cached_name_entry(struct object *object, const char *kind, struct cache_entry *entry);

/* debuginfod.c: `kind` is "executable" or "debuginfo". Gives a path to free, or NULL. */
char *debuginfod_fetch(const char *kind, const struct build_id *id);

/* functions.c */
void functions_load(struct object *object);
/* The number of the unlisted function that starts there, which is added if it is new; or -1. */
ssize_t functions_other(struct object *object, const struct span *span);

/* jit_code.c: makes an empty object one of generated code. False if memory ran out. */
bool jit_start(struct object *object);
void jit_free(struct jit_code *jit);
bool jit_source_line(const struct object *object, uint64_t address, struct source_frame *frame);

/* portable.c */
void portable_write_number(FILE *out, uint64_t number);
void portable_write_string(FILE *out, const char *text);
uint64_t portable_read_number(struct cursor *in);

/* carried_source.c: reading and merging return 0 or -ENOMEM. */
void carried_source_write(struct object *object, uint64_t address, FILE *out);
int carried_source_read(struct object *object, struct cursor *in);
int carried_source_merge(struct object *object, const struct object *later);
size_t carried_source_frames(const struct object *object, uint64_t address,
                             struct source_frame *frames, size_t capacity);

/* python_code.c */
bool object_is_python(const struct object *object);
struct function_identity python_code_identity(const struct function *function);
bool python_code_source(struct object *object, uint64_t address, struct source_frame *frame);

/* symbols.c */
void symbols_list_functions(struct object *object);

/* stubs.c: adds the PLT's stubs, after the symbols. */
void stubs_list(struct object *object);

/* eh_frame.c: adds the code of each entry to `other_spans`. */
void eh_frame_list_spans(struct object *object);

/* got.c: what the loader stores in one GOT entry. */
struct relocation {
    uint64_t got_entry;
    const char *symbol; /* NULL for an IFUNC of the object's own */
    uint64_t resolver;
};

typedef int relocation_visitor(const struct relocation *relocation, void *context);
int relocations_visit(const struct object *object, relocation_visitor *visit, void *context);

/* source.c */
size_t source_functions(struct object *object, uint64_t address,
                        const struct function_identity *functions[DEEPEST_INLINING]);
void source_index_free(struct source_index *index);

/* demangle.c */
/* The symbol as people write it, without parameters or version. */
const char *demangle(struct intern *strings, const char *symbol);
/* What `name`, which is the symbol demangled, leaves out of it; see struct function_identity. */
const char *demangle_variant(struct intern *strings, const char *symbol, const char *name);
/* Whether another function of the same program can have this symbol, if it is a local one. */
bool symbol_may_repeat(const char *symbol);
bool symbol_is_rusts(const char *symbol);
/* Whether a person who typed `name` may have meant this symbol. */
bool symbol_has_name(const char *symbol, const char *name);
