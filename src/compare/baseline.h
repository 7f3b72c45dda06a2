/* Reads a baseline: a command's saved runs, to compare a later build with. */
#pragma once

#include "compare/candidate.h"

#define BASELINE_FORMAT "tallyho-baseline"
#define BASELINE_FORMAT_VERSION 1

/* How and where the runs were made. */
struct baseline {
    const char *architecture, *cpu;
    struct exact_choice exact;
    uint32_t scheduler;               /* its version; only for reading */
    const char *events;               /* those that decide, as -e takes them; "" for the default */
    bool hides_benchmarks;            /* as 0.2.0 did, in which markers cost less */
    trigger_names patterns;           /* of --benchmarks */
    struct surroundings surroundings; /* only for writing; its directory may be NULL */
};

/* The strings and patterns of `baseline` belong to `saved`. */
int baseline_read(const char *path, struct baseline *baseline, struct candidate *saved,
                  tly_error *error);

/* Refuses, with the cause, if runs of `command` here would not be comparable with the
 * saved ones. */
int baseline_check(const struct baseline *baseline, const struct candidate *saved,
                   const struct candidate *later, const struct exact_choice *exact,
                   tly_error *error);

/* "x86-64-v3" and so on, or "host". */
const char *baseline_level_name(enum cpu_level level);
