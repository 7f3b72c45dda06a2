/* C++ and Rust names with their template arguments folded, so that the method shows. */
#pragma once

#include "base/text.h"
#include "profile/profile.h"

/* Sets each function's `short_name` from its name: "std::map<...>::find". Names that would then be
 * alike keep their first argument or, failing that, are numbered. A function has one short name in
 * the profile and the baseline, which may be NULL. Returns 0 or -ENOMEM. */
int short_names_set(struct profile *profile, struct profile *baseline);

/* Replaces the names with the short ones, for views that have room for only one. */
void short_names_use(struct profile *profile);

/* One name, with each template's first argument kept. */
struct long_text short_name_of(const char *name);

/* Whether folding `name` can give `folded`. */
bool short_name_matches(const char *folded, const char *name);
