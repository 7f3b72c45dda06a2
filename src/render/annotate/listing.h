/* The text of one annotated function: its source, then its instructions. */
#pragma once

#include "object/object.h"
#include "profile/profile.h"

#include <stdio.h>

struct listed_hit {
    uint64_t address;
    struct weight weight;
};

typedef ARRAY(struct listed_hit) hit_list;

/* One instruction's calls of one function, with their inclusive weight. */
struct listed_call {
    uint64_t address;
    const char *callee;
    uint64_t count;
    struct weight weight;
};

typedef ARRAY(struct listed_call) call_list;

struct listing {
    const char *name;
    const char *inlined; /* if not NULL, the hits are only those of this function's code in it */
    const struct profile_object *object;
    struct object_function extent; /* zeroed if it is not known */
    const struct profile_event *event;
    const hit_list *hits; /* by address, and not empty */
    call_list *calls;     /* those that the function makes, in any order; they get sorted */
    bool is_whole;        /* a long function keeps the code that is far from any hit */
};

/* Shows what it can, and says what is missing and why. Returns 0 or -ENOMEM. */
int listing_write(FILE *out, const struct listing *listing);
