/* What differs from one runner to the next and can't be pinned: the variables, the paths and the
 * user. */
#pragma once

#include "base/intern.h"

#define STAND_IN_PREFIX "TALLYHO_STAND_IN"

/* It holds no variable's value, and of each name only the length and the first letters. A zeroed
 * one is unknown. */
struct surroundings {
    const char *directory;
    uint64_t user, value_bytes;
    struct intern names; /* disguised */
};

int surroundings_capture(struct surroundings *here, tly_error *error);
void surroundings_free(struct surroundings *surroundings);

enum side {
    SIDE_HERE,
    SIDE_BASELINE
};

typedef ARRAY(char *) stand_ins;

/* A zeroed one is none. */
struct difference {
    /* For the variables that only that side has: ones that are as much work, and mean nothing. */
    stand_ins only[2];
    size_t variables[2]; /* how many those are */
    int64_t value_bytes; /* more here, in the other variables */
    size_t path_bytes;   /* by which the lengths differ; at least 1 if any path does */
    bool has_other_user, has_other_command_length, has_other_directory_length;
    struct intern storage;
};

int difference_find(struct difference *difference, const struct surroundings *then,
                    const char *command_then, const char *command, tly_error *error);
bool difference_is_any(const struct difference *difference);
void difference_free(struct difference *difference);

/* Adds a variable with that many bytes in its value. */
int stand_ins_add(stand_ins *list, struct intern *storage, const char *name, size_t value_bytes,
                  tly_error *error);

/* Adds one that is as much work as "NAME=value". */
int stand_ins_add_like(stand_ins *list, struct intern *storage, const char *variable,
                       tly_error *error);

/* Whether two commands have the same arguments, except for the folders in absolute paths. */
bool arguments_match(const char *command_then, const char *directory_then, const char *command);
/* What follows the program's name, which may differ, for two builds are often at two paths. */
const char *arguments_of(const char *command);
