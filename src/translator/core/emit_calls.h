/* The code that follows a thread through its calling-context tree (exact/call_tree.h). It keeps a
 * shadow stack, and finds each call's node in a hash table. Anything unusual leaves the cache. */
#pragma once

#include "exact/call_tree.h"
#include "translator/core/translation.h"

#define CALL_KEY_FACTOR 0x2545f491

/* A call that has not returned. */
struct call_frame {
    uint64_t stack_pointer, return_address; /* as its return will leave them */
    struct call_node *caller;
};

/* In the TLS. */
struct call_state {
    struct call_cursor cursor;
    struct call_frame *top, *limit;
    struct call_node **buckets; /* each chain ends in a node whose `next` is NULL */
    uint64_t bucket_mask;       /* for a byte offset */
    uint64_t site;              /* of the branch by which the thread left the cache */
};

struct call_transition {
    uint32_t state; /* its offset */
    size_t event_count;
    const uint8_t *uncounted; /* what to add to the pending costs first, or NULL */
    exit_handler *handler;

    /* The rest is not for returns. */
    bool is_call, is_counted;
    bool always_exits;
    uint64_t site, site_key;
    uint64_t target;     /* 0 for an indirect branch */
    uint64_t start, end; /* an indirect jump into this range is no transition */
};

static inline uint64_t call_key(const struct call_node *caller, uint64_t site_key, uint64_t target)
{
    return caller->key * CALL_KEY_FACTOR + site_key + target;
}

/* Both are for the `branch` hook. The first is for calls, and jumps to another function. */
void emit_call_transition(struct translation *translation, const struct call_transition *call);
void emit_return_transition(struct translation *translation, const struct call_transition *call);
/* For the start of a block: adds 1 to the calls of the thread's node. */
void emit_count_current_call(struct translation *translation, uint32_t state);
