/* Finds the known names that are closest to a misspelt one. */
#pragma once

#include "base/error.h"

/* Start with only `typed` set. */
struct nearest {
    const char *typed;
    struct {
        char name[128];
        size_t distance;
    } best[3];
    size_t count;
};

void nearest_offer(struct nearest *nearest, const char *name);
/* Makes "did you mean ...?" the error's hint, if a name was near and none was the typed one. */
void nearest_hint(const struct nearest *nearest, tly_error *error);
