/* DWARF's entries for code. */
#pragma once

#include "object/internal.h"

enum {
    NESTING_LIMIT = 128
};

struct die_span {
    struct span span;
    Dwarf_Die die;
};

typedef ARRAY(struct die_span) die_spans;

/* A unit of the program, and its functions in order of address. */
struct unit {
    Dwarf_Die die;
    Dwarf_Addr base; /* of its range lists, where libdw does not know that; else 0 */
    die_spans functions;
};

/* Appends the entry once for each of its ranges of addresses. `base` is its unit's. */
void die_add_spans(die_spans *spans, Dwarf_Die *die, Dwarf_Addr base);
bool die_holds(Dwarf_Die *die, Dwarf_Addr base, uint64_t address);
/* Fills an empty list, in order of address. */
void dies_list_units(die_spans *units, Dwarf *dwarf);
/* Sets the rest of a unit that has only its `die`. */
void unit_list_functions(struct object *object, struct unit *unit);
/* The whole path of a file that the unit's line table names, or NULL. */
const char *unit_file_path(struct object *object, Dwarf_Die *unit, const char *file);
/* The file that an attribute such as DW_AT_call_file numbers, or NULL. */
const char *unit_file_of(struct object *object, struct unit *unit, Dwarf_Attribute *number);

/* Whether it is a block or an inlined call. */
bool die_is_scope(Dwarf_Die *die);
/* NULL if there is none. */
const char *die_text(Dwarf_Die *die, unsigned attribute);

/* identity.c: of a function or an inlined call. NULL if it has no name. */
const struct function_identity *die_identity(struct object *object, struct unit *unit,
                                             Dwarf_Die *function);
