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
 * Each thread has a buffer of its own. Samples kept plus samples lost are the overflows that
 * happened. Any thread may call any function but tly_sampler_close at any time; a signal handler
 * and the drain's callback may call none, and a child of fork gets -EPERM. Once the program has
 * closed one of the sampler's descriptors, the functions that need it give -EBADF. `error` may be
 * NULL. */
#ifndef TALLYHO_SAMPLE_H
#define TALLYHO_SAMPLE_H

#include <tallyho/types.h>

typedef struct tly_sampler tly_sampler;

enum {
    /* Lose nothing: a thread waits while its buffer is full. Only user mode is sampled.
     *
     * This program's threads wait in a handler of SIGURG, which they must not block. It passes
     * other SIGURGs to the handler before it. The thread that last drained never waits, and the
     * others give up after ten seconds without a drain. */
    TLY_SAMPLE_BLOCK = 1 << 0,
    TLY_SAMPLE_STACKS = 1 << 1,      /* give callers, as far as frame pointers lead */
    TLY_SAMPLE_ADDRESSES = 1 << 2,   /* give the data address, latency and data source */
    TLY_SAMPLE_OTHERS_ONLY = 1 << 3, /* leave out the thread that opens the sampler */
};

/* Zero it, and set `size` to its size. */
typedef struct tly_sampler_options {
    size_t size;
    /* At most one of these. The default is 999 Hz, or every hit of a tracepoint or breakpoint. */
    uint64_t period, frequency;
    uint32_t buffer_pages; /* for each thread: a power of two, or 0 for 512 KiB */
    uint32_t flags;
    /* Another process, whose threads and children are followed with ptrace. With 0, the calling
     * thread and those given to tly_sampler_add_thread are sampled. */
    int pid;
    int reserved;
    tly_catalog *catalog; /* more names of events; see tallyho/tools.h */
} tly_sampler_options;

/* It and its arrays last only for the callback. */
typedef struct tly_sample {
    int pid, tid, cpu;
    int is_in_kernel;
    uint64_t batch;  /* which drain of this thread's buffer brought it: 1, 2, 3, with no gaps */
    uint64_t time;   /* in nanoseconds, on CLOCK_MONOTONIC */
    uint64_t ip;     /* the instruction's address */
    uint64_t period; /* how many events it stands for */
    uint64_t address, latency, data_source; /* 0 where the event has none */
    const uint64_t *stack;                  /* `ip`, then the return addresses */
    size_t stack_depth;
    const uint64_t *counts; /* with several events, each one's since the thread's last sample */
    size_t count_count;
} tly_sample;

typedef struct tly_sample_books {
    uint64_t kept, lost;
    uint64_t throttles; /* times that the kernel paused the event for firing too often */
    uint64_t wakeups;   /* drains that found something */
    uint64_t stops;     /* times that a thread waited for one */
    uint64_t damaged;   /* batches that were dropped, whole or in part, as impossible */
    int is_loss_exact;  /* else `lost` is a minimum: before Linux 6.0, or after damage */
    int is_user_only;   /* what happens in the kernel is not sampled */
    uint64_t reserved[5];
} tly_sample_books;

/* On a CPU with two kinds of core, a thread has one of these, and its batches, for each kind. */
typedef struct tly_sampled_thread {
    int pid, tid;
    int has_ended;
    uint64_t batches, kept, lost;
    uint64_t reserved[3];
} tly_sampled_thread;

/* Samples the first of the comma-separated events, and reads any others with each sample. It is
 * stopped at first. On failure `*sampler` is NULL. `options` may be NULL. */
TLY_API int tly_sampler_open(tly_sampler **sampler, const char *events,
                             const tly_sampler_options *options, tly_error *error);
/* Adds a thread of this program, or the calling one if `tid` is 0, until it ends. */
TLY_API int tly_sampler_add_thread(tly_sampler *sampler, int tid, tly_error *error);
TLY_API int tly_sampler_start(tly_sampler *sampler, tly_error *error);
TLY_API int tly_sampler_stop(tly_sampler *sampler, tly_error *error);

/* Polls as readable when a buffer is a quarter full, a thread waits, or a thread has ended. Drain
 * after each such poll. The sampler owns it. */
TLY_API int tly_sampler_fd(const tly_sampler *sampler);
/* Calls `fn` for each sample that waits, oldest first, on the calling thread. Returns how many
 * there were, or a negative error. */
TLY_API int64_t tly_sampler_drain(tly_sampler *sampler, void (*fn)(const tly_sample *, void *),
                                  void *context);

/* The totals so far. They balance after a stop and a drain. */
TLY_API int tly_sampler_books(tly_sampler *sampler, tly_sample_books *books);
/* Fills in up to `n` threads, the ended ones included, and returns how many there are. */
TLY_API int tly_sampler_threads(tly_sampler *sampler, tly_sampled_thread *threads, size_t n);

/* Lets waiting threads go on. Takes NULL. Fails if some thread of another process could not be
 * sampled. */
TLY_API int tly_sampler_close(tly_sampler *sampler);

#endif
