/* The benchmarks of a command and their counts, as they lie in the arena. Every offset is one in
 * the arena, and 0 stands for none. */
#pragma once

#include "exact/protocol.h"

enum {
    MAX_ACCOUNTS = 1 << 16
};

/* A benchmark. Several may have the same name, since each process makes its own. */
struct benchmark_label {
    uint64_t name_offset; /* 0 if its work is not to be reported */
    uint64_t iterations;  /* of each call, if a harness has told them; else 0 */
    _Atomic uint64_t calls;
    uint64_t beginnings; /* also after a pause */
    bool is_unmatched;   /* a harness has named it, and no function that a pattern matches ran it */
};

/* The work done in a benchmark while it was inside the outer one, and had no inner one. */
struct account {
    uint64_t older_offset, outer_offset, label_offset;
    _Atomic uint64_t counts[TASK_COUNTS];
};

enum benchmark_role {
    ROLE_BENCHMARK,
    /* These three are given one of Google Benchmark's Benchmarks, and the next its State. */
    ROLE_GOOGLE_REGISTERS,
    ROLE_GOOGLE_RUNS,
    ROLE_GOOGLE_RUNS_FUNCTION,
    ROLE_GOOGLE_BEGINS_LOOP,
    ROLE_RESUMES_LOOP,
    ROLE_PAUSES_LOOP,
    ROLE_SKIPS_LOOP,
    ROLE_GO_RUNS,
    ROLE_GO_RESTARTS_LOOP,
    ROLE_GO_ENDS_GOROUTINE,
};

/* A function that is a benchmark, or a part of a harness. */
struct benchmark_function {
    uint64_t address, name_offset;
    enum benchmark_role role;
};
