#include "translator/runtime/system.h"

#include "base/array.h"
#include "translator/runtime/arena.h"

#include <linux/futex.h>
#include <stdarg.h>
#include <sys/mman.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

enum {
    LOCK_FREE,
    LOCK_HELD,
    LOCK_AWAITED
};

static _Atomic int lock;

static void *reserve_near(uint64_t hint, size_t size)
{
    long start = SYSTEM(mmap, hint, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
    return checked_memory(is_failure(start) ? NULL : (void *)start);
}

void *reserve(size_t size)
{
    /* Far below the kernel's own choices, and still where sanitizers expect mappings. */
    static uint64_t lowest = 0x7f0000000000;
    uint64_t hint = __atomic_sub_fetch(&lowest, round_up(size, PAGE_BYTES), __ATOMIC_RELAXED);
    return reserve_near(hint, size);
}

void *reserve_beside_program(size_t size)
{
    return reserve_near(0, size);
}

void prefault(void *start, size_t size)
{
    SYSTEM(madvise, start, size, MADV_POPULATE_WRITE); /* before Linux 5.14, they just fault */
}

long copy_string_checked(char *to, const char *from, size_t capacity)
{
    for (size_t length = 0; length < capacity;) {
        size_t left_in_page = PAGE_BYTES - (uint64_t)(from + length) % PAGE_BYTES;
        size_t end = MIN(capacity, length + MIN(left_in_page, 256));
        TRY(copy_checked(to + length, from + length, end - length));
        for (; length < end; length++)
            if (!to[length])
                return length;
    }
    return -ENAMETOOLONG;
}

int lock_take(void)
{
    int expected = LOCK_FREE;
    if (!atomic_compare_exchange_strong(&lock, &expected, LOCK_HELD))
        while (atomic_exchange(&lock, LOCK_AWAITED) != LOCK_FREE)
            SYSTEM(futex, &lock, FUTEX_WAIT_PRIVATE, LOCK_AWAITED);
    return 0;
}

void lock_release(const int *guard)
{
    (void)guard;
    if (atomic_exchange(&lock, LOCK_FREE) == LOCK_AWAITED)
        SYSTEM(futex, &lock, FUTEX_WAKE_PRIVATE, 1);
}

void lock_await(void)
{
    if (lock != LOCK_FREE) {
        HOLD_IMAGE_LOCK;
    }
}

void copy_text(char *to, size_t capacity, const char *text)
{
    size_t length = MIN(strlen(text), capacity - 1);
    memcpy(to, text, length);
    to[length] = '\0';
}

void format_text(char *text, size_t capacity, const char *format, ...)
{
    BORROW_LIBC;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, capacity, format, arguments);
    va_end(arguments);
}
