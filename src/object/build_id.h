/* The linker's fingerprint of one build of a program, a library or the kernel. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    BUILD_ID_LIMIT = 20 /* what perf.data holds; longer ones are cut */
};

/* A zeroed one is unknown. */
struct build_id {
    uint8_t bytes[BUILD_ID_LIMIT];
    uint8_t size;
};

struct build_id_text {
    char text[2 * BUILD_ID_LIMIT + 1];
};

struct build_id build_id_from(const void *bytes, size_t size);
/* Ignores sizes, since old recordings pad short IDs with zeros. */
bool build_id_equal(const struct build_id *a, const struct build_id *b);
struct build_id_text build_id_text(const struct build_id *id);
/* Unknown if the kernel doesn't tell. */
struct build_id build_id_of_kernel(void);
