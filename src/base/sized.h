/* The public option structs, which begin with their size so that they can grow. */
#pragma once

#include "base/error.h"

/* Copies what the caller's version has, and zeroes the rest. `given` may be NULL. */
int sized_copy(void *copy, size_t size, const void *given, const char *type, tly_error *error);
