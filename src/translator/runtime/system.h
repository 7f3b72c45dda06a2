/* The translator runs on the program's threads, with the program's thread pointer and vector
 * registers in place. So it calls the kernel directly, and libc only inside BORROW_LIBC. The
 * exceptions are the few functions that freestanding.c replaces. */
#pragma once

#include "base/error.h"
#include "base/scope.h"
#include "translator/core/machine.h"
#include "translator/runtime/own_memory.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/syscall.h>

enum {
    PAGE_BYTES = 4096,
    CALL_CLOSE_RANGE = 436, /* these two are newer than the oldest headers that we build with */
    CALL_EPOLL_PWAIT2 = 441,
    MAX_CALL_NUMBER = 511
};

static inline uint64_t round_down(uint64_t value, uint64_t unit)
{
    return value & -unit;
}

static inline uint64_t round_up(uint64_t value, uint64_t unit)
{
    return round_down(value + unit - 1, unit);
}

static inline uint64_t digest_of_words(uint64_t digest, const uint64_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        digest = (digest << 7 | digest >> 57) + words[i] * 0x9e3779b97f4a7c15;
    return digest;
}

/* Returns the kernel's result, so a failure is -errno. */
long system_call(long number, const long arguments[6]);

/* What the program's seccomp filters mean for each of the translator's own calls. */
enum call_rule {
    CALL_IS_ALLOWED,
    CALL_IS_AVOIDED, /* it fails without being made */
    CALL_IS_RISKED,  /* it is needed, and may kill the program */
};
extern uint8_t call_rules[MAX_CALL_NUMBER + 1];
long filtered_call(long number, const long arguments[6]);

static inline long own_call(long number, const long arguments[6])
{
    return call_rules[number] ? filtered_call(number, arguments) : system_call(number, arguments);
}

#define SYSTEM(name, ...) SYSTEM_WITH_SIX(SYS_##name, __VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define SYSTEM_WITH_SIX(number, a, b, c, d, e, f, ...)                                             \
    own_call(number,                                                                               \
             (const long[]){(long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f)})

static inline bool is_failure(long result)
{
    return result < 0 && result > -PAGE_BYTES;
}

/* Copies to or from the program's memory. Returns 0 or -EFAULT. */
int copy_checked(void *to, const void *from, size_t size);
/* Returns the string's length, -EFAULT or -ENAMETOOLONG. */
long copy_string_checked(char *to, const char *from, size_t capacity);

static inline bool has_prefix(const char *text, const char *prefix)
{
    return !memcmp(text, prefix, strlen(prefix));
}

static inline bool is_same_text(const char *a, const char *b)
{
    return !memcmp(a, b, strlen(b) + 1);
}

/* What follows the last slash. */
const char *last_part(const char *path);
/* `target` has MAX_PATH_SIZE bytes. */
bool read_link(int folder, const char *path, char *target);

/* One lock guards all that the threads of an image share. Translated code runs without it. */
int lock_take(void);
void lock_release(const int *guard);
#define HOLD_IMAGE_LOCK AUTO(lock_release) const int lock_guard = lock_take()

/* Waits until whoever holds the lock now has released it. */
void lock_await(void);

void libc_borrow(struct borrowed_libc *saved);
void libc_return(struct borrowed_libc *saved);
#define BORROW_LIBC                                                                                \
    AUTO(libc_return) struct borrowed_libc borrowed;                                               \
    libc_borrow(&borrowed)

/* Defines the function that the linker uses in place of libc's. */
#define REPLACE(type, name, ...)                                                                   \
    type __wrap_##name(__VA_ARGS__);                                                               \
    __attribute__((used)) type __wrap_##name(__VA_ARGS__)

/* Cuts the text to fit. */
void copy_text(char *to, size_t capacity, const char *text);
PRINTF_LIKE(3) void format_text(char *text, size_t capacity, const char *format, ...);
