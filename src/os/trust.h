/* Whose files may be believed, and whose links followed; see docs/security.md. */
#pragma once

#include "base/text.h"

#include <limits.h>
#include <stdbool.h>
#include <sys/stat.h>

/* True for root and for this user. */
bool trust_user(uid_t user);

/* The folder that the variable names, or NULL if it is unset or, as under sudo, another user's. */
const char *trust_folder_in(const char *variable);

bool is_same_file(const struct stat *a, const struct stat *b);

/* A path to what the descriptor has open, whatever has become of its name. */
struct short_text descriptor_path(int fd);

/* Opens for reading a path that someone else chose, so never a device or a pipe: those give
 * -ENOEXEC. `flags` may be O_NOFOLLOW. Returns a descriptor, or -errno. */
int regular_file_open(const char *path, int flags, struct stat *status);

/* Where a path leads, held so that nobody can redirect it afterwards. */
struct place {
    int folder;
    char name[NAME_MAX + 1];
    int file;           /* an O_PATH descriptor of what is there, or -1 */
    struct stat status; /* of that; zeroed if there is none */
    bool is_descriptor; /* it was reached as /dev/fd/N is, so `name` is not its own */
};

/* Refuses a link that leads another user's way out of their own files, and another user's named
 * pipe. The error's message leaves the path out. Whatever it returns, call place_close. */
int place_find(struct place *place, const char *path, tly_error *error);
/* Opens what was found, and nothing that has taken its name since. Gives -errno on failure. */
int place_open(const struct place *place, int flags);
void place_close(struct place *place);
