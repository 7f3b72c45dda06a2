/* The folder in which translators keep their snapshots: tallyho/code in the user's cache. If it
 * can't be used, programs start more slowly and count the same. */
#pragma once

#include "exact/protocol.h"

/* Returns a descriptor for the folder, or -1. */
int snapshots_offer(struct arena_snapshots *snapshots);
/* Removes the oldest files, down to the folder's limit. */
void snapshots_trim(int folder);
