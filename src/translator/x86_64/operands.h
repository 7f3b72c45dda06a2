/* This folder's own part of core/access.h. */
#pragma once

#include "translator/core/access.h"

/* Writes code that leaves RCX at 0 if the operands certainly touch none of the ranges, and all else
 * as it was. */
void operands_emit_test(const struct translation *translation, const struct operands *operands,
                        const struct watched_range *ranges, size_t range_count);
