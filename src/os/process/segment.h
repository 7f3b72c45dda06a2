/* System V shared memory, which needs no descriptor and goes away with its last user. */
#pragma once

#include <sys/types.h>

/* Attaches a new one, of which only the touched pages take memory. Gives its number, or -errno. */
int segment_create(void **start, size_t size, mode_t mode);
/* Attaches the one of that number, if it has that size. NULL otherwise. */
void *segment_join(int number, size_t size);
/* The number of such a segment that the nearest ancestor of this process has created, or -ENOENT.
 */
int segment_find_ancestors(size_t size, mode_t mode);
/* How many processes have it attached. */
size_t segment_users(int number);
/* Keeps only its first `wanted` bytes mapped. From then on, munmap is what leaves it. */
void segment_shorten(void *start, size_t size, size_t wanted);
/* Maps its first `size` bytes at another place, however few are mapped at `start`, and whichever
 * user the process has become. NULL if there is no room. */
void *segment_map_again(void *start, size_t size);
/* Takes NULL. */
void segment_leave(void *start);
