/* The entries of a folder's JSON files, by name. Parsing a whole model takes tens of milliseconds,
 * so the files are only cut into entries, and an entry is parsed when it is used. */
#pragma once

#include "base/intern.h"

#include <json-c/json_object.h>
#include <json-c/json_object_iterator.h>

#define FIELDS_EACH(field, object)                                                                 \
    for (struct json_object_iterator field = json_object_iter_begin(object),                       \
                                     end_ = json_object_iter_end(object);                          \
         !json_object_iter_equal(&(field), &end_); json_object_iter_next(&(field)))

struct catalog_entry {
    const char *file;
    const char *file_text, *text;
    size_t size;
    const char *name; /* in lower case */
    bool is_metric;
    bool is_inherited; /* it names an ArchStdEvent, which may be a metric */
    struct json_object *fields;
};

/* A zeroed index is empty. */
struct catalog_index {
    ARRAY(struct catalog_entry) entries; /* by name */
    ARRAY(char *) texts;
    struct intern storage;
};

int catalog_index_read(struct catalog_index *index, const char *folder, tly_error *error);
/* Reads each folder named sys that lies at most `levels` below. */
int catalog_index_read_systems(struct catalog_index *index, const char *folder, int levels,
                               tly_error *error);
/* The entries with this name in any letter case, which are adjacent, or all if it is NULL. */
struct catalog_entry *catalog_index_find(const struct catalog_index *index, const char *name,
                                         size_t *count);
/* Sets `fields`. */
int catalog_entry_parse(struct catalog_entry *entry, tly_error *error);
void catalog_index_free(struct catalog_index *index);

/* A text file of at most 64 MiB, without its byte order mark. The caller frees `*text`. */
int catalog_read_file(const char *path, char **text, tly_error *error);
