/* A name that is looked for in every program and library that the target maps. */
#pragma once

#include "base/array.h"
#include "base/error.h"

enum watch_role {
    WATCH_CALLS,    /* calls:FUNCTION */
    WATCH_FUNCTION, /* --function */
    WATCH_START,
    WATCH_STOP,
    /* Functions of the runtime, which tell what is about to happen: */
    WATCH_LOADER, /* libraries have come or gone */
    WATCH_THROW,  /* an exception is about to land */
    WATCH_JUMP,   /* longjmp */
    WATCH_SWAP_CONTEXT,
    WATCH_SET_CONTEXT,
    WATCH_GO_SCHEDULE, /* a thread has put its goroutine aside */
    WATCH_GO_RESUME,   /* a thread is about to run one */
};

struct watch {
    enum watch_role role;
    const char *name;
    unsigned access;  /* HW_BREAKPOINT_X, or how a variable is touched */
    uint64_t address; /* in the program, as it was linked, if the name is a number */
    size_t event;     /* of WATCH_CALLS: its place in the event list */
    bool was_found, was_reached;
    bool names_other_kind; /* a variable has the function's name, or the other way round */
    /* Some of its hits may have been missed if the status is not TLY_COUNTED. */
    tly_status status;
    char reason[sizeof(tly_error)];
};

typedef ARRAY(struct watch) watch_list;

/* Takes FUNCTION or 0xADDRESS and, to start or stop, those after "read:", "write:" or "access:".
 * `text` must outlive the list. */
int watch_add(watch_list *watches, enum watch_role role, const char *text, tly_error *error);

static inline bool watch_is_users(const struct watch *watch)
{
    return watch->role < WATCH_LOADER;
}

/* Keeps the first cause. */
void watch_refuse(struct watch *watch, tly_status status, const tly_error *why);
/* TLY_COUNTED if the watch was found and no hit has been missed; else `reason` says why not.
 * `unreadable` is a file whose names could not be read, or NULL. */
tly_status watch_status(struct watch *watch, const char *unreadable);
