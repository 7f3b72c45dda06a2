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

/* Appends the entry once for each of its ranges of addresses. */
void die_add_spans(die_spans *spans, Dwarf_Die *die);
/* Each fills an empty list, in order of address. */
void dies_list_units(die_spans *units, Dwarf *dwarf);
void dies_list_functions(die_spans *functions, Dwarf_Die *unit);

/* Whether it is a block or an inlined call. */
bool die_is_scope(Dwarf_Die *die);
/* Each is NULL if there is none. */
const char *die_text(Dwarf_Die *die, unsigned attribute);
const char *die_function_name(struct object *object, Dwarf_Die *function);
