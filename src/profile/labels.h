/* Gives functions and objects distinct names. Each keeps its plain name unless another has the
 * same, and then gets the shortest addition that tells them apart: "parse(int)", "helper
 * (lexer.c)", "old/server". */
#pragma once

#include "profile/profile.h"

/* Sets the names. Call it again after more samples. A function has one name in the profile and the
 * baseline, which may be NULL. Returns 0 or -ENOMEM. */
int profile_label(struct profile *profile, struct profile *baseline);

/* Whether the pattern matches the function's plain name, or any that it may be given. */
bool function_matches(const char *pattern, const struct profile_function *function);

/* "name [object]", for formats that know functions by name alone. NULL if memory ran out. */
const char *label_with_object(struct intern *labels, const char *name, const char *object);
