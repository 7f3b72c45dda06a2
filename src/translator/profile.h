/* The translator's side of an exact profile; exact/protocol.h has its form. */
#pragma once

#include "exact/protocol.h"
#include "translator/regions.h"

/* Describes a new block of this image. Needs the lock. */
void profile_add_block(uint32_t number, const struct region *region, uint64_t address,
                       const uint8_t *lengths, size_t count);
/* Gives the account an extract. False if that is too large for a slab. */
bool profile_extract(struct account *account);
