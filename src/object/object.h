/* A piece of code with names: an ELF file, the vDSO, the kernel, a JIT's code, or the names that a
 * recording carries. Opening reads headers only; each table is built when it is first needed.
 *
 * An `address` is a virtual address as the object was linked, and an `offset` is a place in its
 * file. For a mapping, offset = pc - start + pgoff. The kernel's addresses are those at run time,
 * and equal their offsets; for a JIT's, see jit.h. To name a call, look up its return address less
 * one.
 *
 * An object is for one thread at a time. All that it returns lives until object_close. */
#pragma once

#include "base/array.h"
#include "base/error.h"
#include "base/map.h"
#include "base/scope.h"
#include "object/build_id.h"
#include "object/identity.h"

#include <elfutils/libdw.h>
#include <sys/stat.h>

#define KERNEL_PATH "[kernel.kallsyms]"

struct object;

/* Where to look for files. NULL or a zeroed one searches this machine only. */
struct object_search {
    const char *root;     /* tried first as a prefix of every path: /proc/PID/root, or a sysroot */
    bool uses_debuginfod; /* fetches what is missing from the servers in DEBUGINFOD_URLS */
    bool uses_cache;      /* keeps the names from debug files in the user's cache folder */
};

/* Fails if fetched files would be kept in another user's folder; then none are fetched. */
int object_check_debuginfod(tly_error *error);

/* Opens the ELF file at `path`, or this machine's vDSO for "[vdso]". Given an `expected` ID, it
 * takes that build only, from the path or else from the folders that keep files by build ID. Fails
 * with -ESTALE if there is only another build, and -ENOEXEC if the file is not ELF. */
int object_open(struct object **object, const char *path, const struct build_id *expected,
                const struct object_search *search, tly_error *error);

/* The running kernel with its modules. Fails with -ESTALE if it is not the `expected` build, and
 * -EACCES if it hides its addresses. Another boot may have placed it elsewhere: see
 * object_find_symbol, which knows "_text" and "_stext". */
int object_open_kernel(struct object **object, const struct build_id *expected, tly_error *error);

/* Takes the names of a kernel that was just opened from the user's cache folder, or puts them
 * there. They then leave out BPF programs, which come and go. */
void object_cache_kernel(struct object *object);

void object_close(struct object *object);
DEFINE_GUARD(guard_object, struct object *, object_close)

/* For a file that had to be opened by another name. False if memory ran out. */
bool object_rename(struct object *object, const char *path);

const char *object_path(const struct object *object);
const struct build_id *object_build_id(const struct object *object);
struct build_id object_fingerprint(const struct object *object);
/* Makes that the object's ID. */
void object_take_fingerprint(struct object *object);
/* Whether its bytes still have its ID. They are mapped, and the file may be overwritten. */
bool object_is_intact(const struct object *object);
/* Keeps its present bytes even if the file is overwritten; see elf_file_snapshot. */
void object_snapshot(struct object *object);
/* As the file was when it was opened; zeros if there is none. */
const struct stat *object_file_status(const struct object *object);
/* Whether it can be run, unlike a library that may be unloaded. */
bool object_is_program(const struct object *object);

/* False if no loaded segment contains the offset or the address. */
bool object_offset_to_address(const struct object *object, uint64_t offset, uint64_t *address);
bool object_address_to_offset(const struct object *object, uint64_t address, uint64_t *offset);

/* Functions */

struct object_function {
    uint64_t address, size;
    const char *symbol; /* as it is in the file, or NULL for stripped code */
};

/* The number of the function that holds `address`, or -1. Numbers are small and stable. Stripped
 * code is grouped by its unwind tables, and PLT stubs are functions too. */
ssize_t object_find_function(struct object *object, uint64_t address);
struct object_function object_function(const struct object *object, size_t number);
/* For people: demangled, "memcpy@plt" for a stub, "liblzma.so.5+0x15a40" if stripped. */
const char *object_function_name(struct object *object, size_t number);
/* What its symbol alone tells. Its `file` is the unit that a static function was compiled in:
 * "util.c", or "util.c#2" for the second of that name. The name is NULL if memory ran out. */
struct function_identity object_function_identity(struct object *object, size_t number);

/* Whether it is that of a PLT stub. It may be NULL. */
bool symbol_is_stub(const char *symbol);
/* Where ".cold" begins in the symbol or name of a part that a compiler moved away, or NULL. */
const char *symbol_cold_suffix(const char *symbol);
/* The function that such a part was moved out of, and otherwise `number` itself. */
size_t object_whole_function(struct object *object, size_t number);

enum symbol_kind {
    SYMBOL_FUNCTION,
    SYMBOL_RESOLVER, /* an IFUNC: it returns the address of the function that has this name */
    SYMBOL_VARIABLE,
};

struct object_symbol {
    uint64_t address, size;
    enum symbol_kind kind;
    bool is_exported;
};

typedef ARRAY(struct object_symbol) symbol_list;

/* Appends each definition of `name`, once for each address: static functions, overloads and
 * versions may share a name. A C++ or Rust name may be mangled, or demangled with or without its
 * parameters. Finding none is no failure. */
int object_find_symbol(struct object *object, const char *name, symbol_list *found,
                       tly_error *error);

/* The address that lies `distance` bytes after a mapping of code that starts at `offset`. False
 * unless it is in a segment of data, with its zeroed part. */
bool object_data_address(const struct object *object, uint64_t offset, uint64_t distance,
                         uint64_t *address);
/* The variable that holds the address, demangled, and how far `into` it that is; or NULL. The first
 * call reads the whole symbol table. */
const char *object_find_variable(struct object *object, uint64_t address, uint64_t *into);

/* Appends the functions whose symbol or demangled name, with or without its parameters, matches the
 * shell pattern. One with several names may repeat. Returns 0 or -ENOMEM. */
int object_match_functions(struct object *object, const char *pattern, symbol_list *found);

/* Whether the text is a part of a symbol in the file's own tables. This is quick. */
bool object_mentions(const struct object *object, const char *text);
/* A definition by its exact symbol, in the file's own tables. That it has none is told quickly. */
bool object_own_symbol(struct object *object, const char *symbol, struct object_symbol *found);

typedef ARRAY(uint64_t) address_list;

/* Appends the addresses of the GOT entries where the loader stores the address of `name` for this
 * object or, if `name` is NULL, what the object's own IFUNC at `resolver` returns. */
int object_find_got_entries(const struct object *object, const char *name, uint64_t resolver,
                            address_list *got_entries, tly_error *error);

/* Source */

struct source_frame {
    const char *function; /* demangled; NULL if the debug information has none */
    const char *file;     /* NULL if unknown */
    unsigned line;        /* 0 if unknown */
    const struct function_identity *identity; /* NULL if the debug information has none */
};

enum {
    DEEPEST_INLINING = 64 /* of the frames at one address, views show so many */
};

/* False if it can have no lines or inlined calls. */
bool object_may_have_source(const struct object *object);
/* Opens its separate debug file now, while the search's root is still there. */
void object_hold_debug_file(struct object *object);

/* Where `address` is in the source: the innermost inlined function first, and last the function
 * that was really called. Returns how many frames it wrote; 0 without debug information. With
 * too little room, it leaves out the inlined functions that are nearest to that last one. */
size_t object_source_frames(struct object *object, uint64_t address, struct source_frame *frames,
                            size_t capacity);
/* Only the functions, in the same order, which costs much less. The last is NULL if it has no
 * name, and may be left out if nothing is inlined there. */
size_t object_source_functions(struct object *object, uint64_t address,
                               const struct function_identity *functions[DEEPEST_INLINING]);
/* Why debug information that has been asked for could not be read, or NULL. */
const char *object_debug_problem(const struct object *object);
/* The innermost file and line alone, which costs less. False if they are unknown. */
bool object_source_line(struct object *object, uint64_t address, struct source_frame *frame);

/* Code and unwind tables */

/* The file's bytes at `address`, or NULL. `size` becomes how many follow in that segment. */
const uint8_t *object_bytes(const struct object *object, uint64_t address, size_t *size);
/* EM_X86_64 and so on, or EM_NONE. */
unsigned object_machine(const struct object *object);
/* Whether it holds Go's runtime. */
bool object_is_go(const struct object *object);
/* Of its file; -1 if it has none. */
uid_t object_owner(const struct object *object);

/* Each is NULL if the object has none. Only the last looks for a separate debug file. */
Elf *object_elf(const struct object *object);
Dwarf_CFI *object_eh_frame(struct object *object);
Dwarf_CFI *object_debug_frame(struct object *object);

/* Names that travel with a recording */

/* Marks the function that holds `address`, if one does, for object_export. */
void object_keep_function(struct object *object, uint64_t address);
/* The path, build ID, segments and the functions marked since the last export, as portable bytes
 * that the caller frees. Gives NULL and 0 if nothing has been marked since. */
int object_export(struct object *object, void **bytes, size_t *size, tly_error *error);
/* The same for the lines and inlined calls at the addresses that are the map's keys. */
int object_export_source(struct object *object, const struct map *addresses, void **bytes,
                         size_t *size, tly_error *error);
/* Makes an object of a copy of such bytes, which need not be trusted. It converts offsets and names
 * the marked functions, but has no code or unwind tables. */
int object_import(struct object **object, const void *bytes, size_t size, tly_error *error);
/* Adds the functions of `later`, a later export of the same object, to an imported one. */
int object_merge(struct object *object, const struct object *later, tly_error *error);
/* Whether the file names all of an imported object's functions as that does. Stripping a file, or
 * only renaming its functions, leaves its build ID as it was. */
bool object_agrees(struct object *file, const struct object *imported);
/* Notes why an imported object stands in for its file, if that had debug information. */
void object_note_missing_file(struct object *imported, const char *cause);
