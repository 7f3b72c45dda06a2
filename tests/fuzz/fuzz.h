/* What the fuzz targets share. They run in a folder that seeds.py has filled, whose `machine`
 * stands for /sys and /proc and whose kernel opens no event. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "base/scope.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(#condition))
__attribute__((noreturn)) void fuzz_fail(const char *expectation);

/* For calls that take `&fuzz_error`: true if it succeeded. A refusal must give its cause. */
extern tly_error fuzz_error;
bool fuzz_accepts(int status);

/* Off at first, since libpfm4 takes milliseconds to say that it lacks a name. */
extern bool fuzz_has_libpfm;

/* Takes the input's last byte, which chooses what to do with the rest. */
unsigned fuzz_choice(struct cursor *input);
/* Takes the input up to the next line that is "--", or all of it. */
struct cursor fuzz_part(struct cursor *input);
/* A copy to free. */
char *fuzz_text(struct cursor input);
/* Returns `path`. */
const char *fuzz_write_file(const char *path, struct cursor contents);

/* Collects what is written to `file`. */
struct fuzz_output {
    FILE *file;
    char *text;
    size_t size;
};

FILE *fuzz_output_open(struct fuzz_output *output);
/* Each closes the output, and suits AUTO. */
void fuzz_expect_anything(struct fuzz_output *output);
void fuzz_expect_printable(struct fuzz_output *output);
void fuzz_expect_json(struct fuzz_output *output);
