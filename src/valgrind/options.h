/* Valgrind's command line, as far as it concerns Callgrind and Cachegrind. */
#pragma once

#include "cli/command.h"
#include "exact/protocol.h"

enum valgrind_mark {
    MARK_TOGGLE,
    MARK_ZERO_BEFORE,
    MARK_DUMP_BEFORE,
    MARK_DUMP_AFTER,
    MARK_KINDS
};

enum valgrind_cache {
    CACHE_I1,
    CACHE_D1,
    CACHE_LL,
    CACHE_KINDS
};

struct cache_geometry {
    unsigned size, ways, line_size;
};

struct valgrind_options {
    enum client_tool tool;
    bool wants_help, wants_version;
    int verbosity; /* 0 with -q */
    char **command;
    const char *out_file, *log_file;
    uint64_t log_descriptor;
    bool traces_children;
    const char *skipped_children; /* globs, with commas between */
    bool instruments_at_start, collects_at_start;
    text_list marks[MARK_KINDS]; /* globs over the names of functions */
    bool separates_threads, combines_dumps, dumps_lines, dumps_instructions, compresses_names;
    bool simulates_caches, simulates_branches, counts_system_calls;
    struct cache_geometry caches[CACHE_KINDS];
    char *variable; /* a copy of VALGRIND_OPTS, which some of the strings lie in */
};

/* Reads VALGRIND_OPTS, and then the arguments. Even if it fails, call valgrind_options_free. */
int valgrind_options_parse(struct valgrind_options *options, char **arguments, tly_error *error);
void valgrind_options_free(struct valgrind_options *options);
void valgrind_print_help(void);

/* Valgrind's globs have only * and ?. This gives a pattern for fnmatch, which the caller frees. */
char *valgrind_glob(const char *glob, size_t length);
/* Replaces %p, %n, %q{VARIABLE} and %% in a file's name. The caller frees the result. */
int valgrind_expand(char **name, const char *pattern, int pid, int sequence, tly_error *error);
