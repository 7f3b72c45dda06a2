/* For words that one thread writes while others, or signal handlers, read them. */
#pragma once

#define LOAD(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)
#define STORE(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELAXED)

/* Keeps the order of accesses as the calling thread's own signal handlers see it. */
#define SIGNAL_FENCE() __atomic_signal_fence(__ATOMIC_SEQ_CST)

/* Reached in a few instructions, and never allocated on first use, so a handler may touch it. */
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
