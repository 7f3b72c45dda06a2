/* Resolves an address in a recorded process to its function, using the build that was recorded, and
 * caches each answer. Set the first four fields and zero the rest. */
#pragma once

#include "object/spaces.h"
#include "perfdata/recording.h"
#include "profile/generated.h"
#include "profile/load.h"

/* One address of one module. */
struct location {
    uint32_t instruction, function; /* in the profile */
    /* The functions that were inlined there, innermost first, in `names.inlined`. */
    uint32_t first_inlined, inlined_count;
    uint32_t into_function; /* how many bytes after its start, or UINT32_MAX if it has no name */
    bool knows_inlined;
    uint64_t offset;             /* in the file; the address itself for the kernel and a JIT */
    const struct module *module; /* NULL if nothing was mapped there */
};

struct module_names {
    int32_t jit_pid; /* of the process whose generated code it is, or 0 */
    bool has_code;
    uint64_t code_offset;        /* in the file, of the last mapping of its code */
    bool is_one_function;        /* a BPF program or a trampoline, whose path is its name */
    uint32_t object;             /* in the profile, once the module is opened */
    uint64_t slide;              /* from the kernel's recorded addresses to its present ones */
    struct map location_numbers; /* by offset */
    struct map unnamed_numbers;  /* the same for generated code with no name, by address */
    struct map functions;        /* the profile's number plus one, by the object's */
};

struct names {
    struct profile *profile;
    struct recording *recording;
    struct spaces *spaces;
    const struct profile_options *options;

    ARRAY(struct module_names) modules; /* as the spaces number them */
    ARRAY(struct location) locations;
    ARRAY(uint32_t) inlined;
    struct module *kernel;           /* holds the kernel's addresses that are in no mapping */
    const char *reference_symbol;    /* a symbol of the kernel, or NULL */
    uint64_t reference_address;      /* where it was */
    struct map kernel_cache;         /* location numbers, by address */
    ARRAY(struct object *) embedded; /* the recording's own names, which the profile owns */
    struct map inode_counts;         /* how many files were opened as each object of the profile */
    struct intern embedded_keys;
    uint32_t merged_location; /* or 0 */
    ARRAY(struct generator) generators;
    struct map generator_numbers; /* by process */
    int32_t pid;                  /* of the sample that is being named */
    uint64_t time;                /* the same, on CLOCK_MONOTONIC; or JIT_NO_TIME */
    bool reads_source;            /* some event shows inlined functions or lines */
    size_t imported;              /* how many of the recording's exports are in `embedded` */
};

enum {
    UNKNOWN_LOCATION, /* for every address that is in no module */
    CUT_LOCATION      /* stands for the missing end of a stack */
};

/* Adds those two. Returns 0 or -ENOMEM. */
int names_start(struct names *names);
void names_free(struct names *names);

/* Each is NULL if memory ran out. The first holds until it is next called. */
struct module_names *names_of_module(struct names *names, const struct module *module);
struct module *names_kernel(struct names *names);

/* Opens the module unless that was tried before. Its `object` stays NULL, and the profile gets the
 * cause, if the recorded build can't be found. Returns 0 or -ENOMEM. */
int names_open_module(struct names *names, struct module *module);

/* These return a location's number, or -ENOMEM. `space` may be NULL. */
ssize_t names_locate_new(struct names *names, struct space *space, uint64_t address);
ssize_t names_locate_in_module(struct names *names, struct module *module, uint64_t offset);
/* For generated code that has no name. The module must be open. */
ssize_t names_locate_unnamed(struct names *names, const struct module *module, uint64_t address);
ssize_t names_locate_kernel(struct names *names, uint64_t address);
/* For a cost that has no time. */
ssize_t names_locate_in(struct names *names, const struct mapping *mapping, uint64_t address);
/* Stands for the call paths that an exact recording merged. */
ssize_t names_locate_merged(struct names *names);

/* The function whose machine code is at the location, and not one of its lines. */
static inline uint32_t names_host(const struct names *names, uint32_t location)
{
    return names->profile->instructions.items[names->locations.items[location].instruction]
        .function;
}

static inline ssize_t names_locate(struct names *names, struct space *space, uint64_t address)
{
    const uint64_t *known = space ? map_find(&space->cache, address) : NULL;
    return known ? (ssize_t)*known : names_locate_new(names, space, address);
}

/* Sets the location's inlined functions, and its lines if the options ask for them. Both need debug
 * information. Returns 0 or -ENOMEM. */
int names_find_inlined(struct names *names, struct location *location);
