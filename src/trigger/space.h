/* Resolves the locations to addresses in one process. */
#pragma once

#include "trigger/files.h"

/* One executable mapping of a file. */
struct module {
    struct code_file *file;
    uint64_t start, end, bias;
    bool is_program;
    bool is_late; /* it came by dlopen, and so may go again */
};

struct resolved_location {
    size_t location;
    uint64_t address;  /* 0 until an IFUNC has chosen */
    unsigned size;     /* of the part of a variable that is watched */
    uint64_t resolver; /* an IFUNC's, or 0 */
    struct module module;
};

typedef ARRAY(struct module) module_list;
typedef ARRAY(struct resolved_location) resolved_list;

/* A zeroed one is empty. */
struct space {
    module_list modules;
    resolved_list resolved_locations; /* in the order of the locations */
    uint64_t vdso_start, vdso_end;
    bool has_libraries; /* those that the program started with are there */
};

/* Looks at the mappings again. Returns 1 if they have changed, and 0 if not. */
int space_scan(struct space *space, pid_t tid, struct code_files *files, tly_error *error);
/* Fills an empty space with just one mapping. */
int space_of_mapping(struct space *space, pid_t tid, const struct memory_mapping *mapping,
                     bool is_program, struct code_files *files, tly_error *error);
/* False if memory ran out. */
bool space_copy(struct space *copy, const struct space *space);
void space_free(struct space *space);

/* Whether the dynamic linker's code is there. */
bool space_is_loader_at(const struct space *space, uint64_t address);
/* NULL if no file's code is there. */
const struct module *space_module_at(const struct space *space, uint64_t address);
