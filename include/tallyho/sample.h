/* Sampling threads of this program or of another. Include <tallyho.h> instead.
 *
 *     static void print_sample(const tly_sample *sample, void *context)
 *     {
 *         printf("thread %d\n", sample->tid);
 *     }
 *     tly_error error;
 *     tly_sampler *sampler;
 *     tly_sampler_open(&sampler, "cpu-clock", NULL, &error);
 *     tly_sampler_start(sampler, &error);
 *     work();                             // meanwhile, drain whenever tly_sampler_fd is readable
 *     tly_sampler_stop(sampler, &error);
 *     tly_sampler_drain(sampler, print_sample, NULL);
 *     tly_sampler_close(sampler);
 *
 * Each thread has its own ring buffer. Every counter overflow is counted as a kept sample or as a
 * lost one. Any thread may call these functions at any time, except for tly_sampler_close. Signal
 * handlers and the callback of tly_sampler_drain must not call them, and a child of fork gets
 * -EPERM. If the program closes one of the sampler's descriptors, the functions that need it return
 * -EBADF. `error` may be NULL. */
#ifndef TALLYHO_SAMPLE_H
#define TALLYHO_SAMPLE_H

#include <tallyho/types.h>

typedef struct tly_sampler tly_sampler;

enum {
    /* Lose no samples: a thread waits while its ring buffer is full. Only user mode is sampled.
     *
     * Threads of this program wait in a SIGURG handler, so they must not block that signal. Other
     * SIGURG signals are passed to the handler that was installed before. The thread that last
     * called tly_sampler_drain never waits, and the others stop waiting after ten seconds without a
     * drain. */
    TLY_SAMPLE_BLOCK = 1 << 0,
    TLY_SAMPLE_STACKS = 1 << 1,      /* record call stacks, from frame pointers */
    TLY_SAMPLE_ADDRESSES = 1 << 2,   /* record the data address, latency and data source */
    TLY_SAMPLE_OTHERS_ONLY = 1 << 3, /* leave out the thread that opens the sampler */
};

/* Zero it, and set `size` to its size. */
typedef struct tly_sampler_options {
    size_t size;
    /* Set at most one of these. The default is 999 Hz, or every hit of a tracepoint or
     * breakpoint. */
    uint64_t period, frequency;
    uint32_t buffer_pages; /* for each thread: a power of two, or 0 for 512 KiB */
    uint32_t flags;
    /* Another process, whose threads and children are followed with ptrace. With 0, the calling
     * thread and those given to tly_sampler_add_thread are sampled. */
    int pid;
    int reserved;
    tly_catalog *catalog; /* adds event names; see tallyho/tools.h */
} tly_sampler_options;

/* This struct and its arrays are valid only during the callback. */
typedef struct tly_sample {
    int pid, tid, cpu;
    int is_in_kernel;
    uint64_t batch;  /* numbers the drains of this thread's ring buffer: 1, 2, 3, with no gaps */
    uint64_t time;   /* in nanoseconds, on CLOCK_MONOTONIC */
    uint64_t ip;     /* the instruction's address */
    uint64_t period; /* how many events it stands for */
    uint64_t address, latency, data_source; /* 0 where the event has none */
    const uint64_t *stack;                  /* `ip`, then the return addresses */
    size_t stack_depth;
    const uint64_t *counts; /* each event's count since this thread's last sample, if several */
    size_t count_count;
} tly_sample;

/* A sampler's statistics. */
typedef struct tly_sample_books {
    uint64_t kept, lost;
    uint64_t throttles; /* times that the kernel paused the event for firing too often */
    uint64_t wakeups;   /* drains that found records */
    uint64_t stops;     /* times that a thread waited for a drain */
    uint64_t damaged;   /* batches that held invalid data, and were partly or wholly dropped */
    int is_loss_exact;  /* if 0, `lost` is a lower bound: before Linux 6.0, or if `damaged` */
    int is_user_only;   /* what happens in the kernel is not sampled */
    uint64_t reserved[5];
} tly_sample_books;

/* On a hybrid CPU, a thread has one of these for each core type, each with its own batches. */
typedef struct tly_sampled_thread {
    int pid, tid;
    int has_ended;
    uint64_t batches, kept, lost;
    uint64_t reserved[3];
} tly_sampled_thread;

/* Creates a stopped sampler. It samples the first of the comma-separated events, and reads the
 * others with each sample. On failure `*sampler` is NULL. `options` may be NULL. */
TLY_API int tly_sampler_open(tly_sampler **sampler, const char *events,
                             const tly_sampler_options *options, tly_error *error);
/* Also samples this thread of the program until it ends. A `tid` of 0 is the calling thread. */
TLY_API int tly_sampler_add_thread(tly_sampler *sampler, int tid, tly_error *error);
TLY_API int tly_sampler_start(tly_sampler *sampler, tly_error *error);
TLY_API int tly_sampler_stop(tly_sampler *sampler, tly_error *error);

/* Returns a descriptor that the sampler owns. It becomes readable when a ring buffer is a quarter
 * full, or a thread is waiting or has ended. Call tly_sampler_drain each time that it does. */
TLY_API int tly_sampler_fd(const tly_sampler *sampler);
/* Calls `fn` for each pending sample, oldest first, in the calling thread. Returns the number of
 * samples, or a negative errno value. */
TLY_API int64_t tly_sampler_drain(tly_sampler *sampler, void (*fn)(const tly_sample *, void *),
                                  void *context);

/* Stores the statistics so far. After a stop and a drain, `kept` and `lost` account for every
 * overflow. */
TLY_API int tly_sampler_books(tly_sampler *sampler, tly_sample_books *books);
/* Fills in up to `n` threads, the ended ones included, and returns how many there are. */
TLY_API int tly_sampler_threads(tly_sampler *sampler, tly_sampled_thread *threads, size_t n);

/* Releases any waiting threads and frees the sampler, which may be NULL. Returns an error if some
 * thread of another process could not be sampled. */
TLY_API int tly_sampler_close(tly_sampler *sampler);

#endif
