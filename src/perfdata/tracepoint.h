/* A tracepoint's sample as text, by the format that the kernel gave for it. */
#pragma once

#include "base/array.h"
#include "base/cursor.h"

enum field_shape {
    FIELD_NUMBER,
    FIELD_ARRAY,
    FIELD_LOCATED, /* a u32 gives the size and the offset of its bytes */
    FIELD_RELATIVE /* the same, with the offset counted from the field's end */
};

struct tracepoint_field {
    char name[48];
    unsigned offset, size;
    enum field_shape shape;
    bool is_signed, is_text;
};

/* A zeroed one has no fields. */
struct tracepoint_layout {
    ARRAY(struct tracepoint_field) fields;
    const char *print; /* a printf format and its arguments, in C; points into the format's text */
};

/* Returns 0 or -ENOMEM. */
int tracepoint_layout_parse(struct tracepoint_layout *layout, const char *format);
void tracepoint_layout_free(struct tracepoint_layout *layout);

/* Where the format needs one of the kernel's own functions, each field is given as NAME=VALUE. */
void tracepoint_describe(const struct tracepoint_layout *layout, struct cursor raw, char *text,
                         size_t size);
