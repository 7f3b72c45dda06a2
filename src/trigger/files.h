/* Finds the trigger locations in each mapped file. A file is read once, however many processes map
 * it. */
#pragma once

#include "base/intern.h"
#include "object/object.h"
#include "os/proc/memory.h"
#include "trigger/location.h"

#include <sys/stat.h>

struct definitions {
    symbol_list symbols;
    address_list got_entries; /* where the loader stores the name's address for this file */
    bool has_got_entries;
};

struct code_file {
    struct object *object; /* NULL if it can't be read */
    struct stat status;
    bool is_loader, is_go;
    bool has_go_scheduler; /* in a form that we can follow */
    struct definitions by_location[];
};

/* Zeroed but for `locations`, it is empty. */
struct code_files {
    location_list *locations;
    ARRAY(struct code_file *) files;
    struct intern identities; /* numbered as the files are */
    const char *unreadable;   /* the first that was */
    struct intern strings;
};

/* The file behind one of the thread's mappings. Gives NULL if it can't be read. */
int code_files_find(struct code_files *files, pid_t tid, const struct memory_mapping *mapping,
                    struct code_file **file, tly_error *error);
void code_files_free(struct code_files *files);

/* The GOT entries through which the file reaches a location. */
const address_list *code_file_got_entries(struct code_file *file, const location_list *locations,
                                          size_t location);
/* What the executable mapping adds to the file's addresses. False if it holds none of its code. */
bool code_file_bias(const struct code_file *file, const struct memory_mapping *mapping,
                    uint64_t *bias);
