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
/* A file that the linker gave no ID goes by a fingerprint of its bytes, in the form of an ID. A
 * fingerprint is never 0, and no file has this one: */
#define LOST_FILE_FINGERPRINT 1
uint64_t fingerprint_of(const void *bytes, size_t size);
struct build_id build_id_from_fingerprint(uint64_t fingerprint);
/* 0 for a linker's ID. */
uint64_t build_id_fingerprint(const struct build_id *id);

struct build_id_text build_id_text(const struct build_id *id);
/* Unknown if the kernel doesn't tell. */
struct build_id build_id_of_kernel(void);
