/* A location is a function, variable or address, looked up in each file that the target maps. */
#pragma once

#include "base/array.h"
#include "base/error.h"

enum location_role {
    LOCATION_CALLS,    /* calls:FUNCTION */
    LOCATION_FUNCTION, /* --function */
    LOCATION_START,
    LOCATION_STOP,
    /* Functions of the runtime, which tell what is about to happen: */
    LOCATION_LOADER, /* libraries have come or gone */
    LOCATION_THROW,  /* an exception is about to land */
    LOCATION_JUMP,   /* longjmp */
    LOCATION_SWAP_CONTEXT,
    LOCATION_SET_CONTEXT,
    LOCATION_GO_SCHEDULE, /* a thread has put its goroutine aside */
    LOCATION_GO_RESUME,   /* a thread is about to run one */
};

struct location {
    enum location_role role;
    const char *name;
    unsigned access;  /* HW_BREAKPOINT_X, or how a variable is touched */
    uint64_t address; /* in the program, as it was linked, if the name is a number */
    size_t event;     /* of LOCATION_CALLS: its index in the event list */
    bool was_found, was_reached;
    bool names_other_kind; /* a variable has the function's name, or the other way round */
    /* Some of its hits may have been missed if the status is not TLY_COUNTED. */
    tly_status status;
    char reason[sizeof(tly_error)];
};

typedef ARRAY(struct location) location_list;

/* Takes FUNCTION or 0xADDRESS and, to start or stop, those after "read:", "write:" or "access:".
 * `text` must outlive the list. */
int location_add(location_list *locations, enum location_role role, const char *text,
                 tly_error *error);

static inline bool location_is_users(const struct location *location)
{
    return location->role < LOCATION_LOADER;
}

/* Keeps the first cause. */
void location_refuse(struct location *location, tly_status status, const tly_error *why);
/* TLY_COUNTED if the location was found and no hit has been missed; else `reason` says why not.
 * `unreadable` is a file whose names could not be read, or NULL. */
tly_status location_status(struct location *location, const char *unreadable);
