/* Where the program's functions begin and end. Only the runner can read symbols, so it lists the
 * functions of each file that is mapped. All of this needs the lock. */
#pragma once

#include "exact/call_tree.h"
#include "translator/core/mappings.h"

struct function {
    uint64_t start, end; /* of the function, or else of the gap between two, or of the mapping */
    uint64_t tag;        /* makes an address in it a location; see exact/call_tree.h */
    bool is_known;
    enum function_role role;
};

void functions_add(const struct mapping *mapping);
/* True if a file's code lay in the range. */
bool functions_forget(uint64_t start, uint64_t end);
struct function function_at(uint64_t address);
