#include "translator/runtime/system.h"

#include "base/array.h"
#include "translator/runtime/arena.h"

#include <linux/futex.h>
#include <stdarg.h>

enum {
    LOCK_FREE,
    LOCK_HELD,
    LOCK_AWAITED
};

uint8_t call_rules[MAX_CALL_NUMBER + 1];
static _Atomic int lock;

long filtered_call(long number, const long arguments[6])
{
    if (call_rules[number] == CALL_IS_AVOIDED)
        return -EPERM;
    /* A report makes this call itself where the processor can't set the thread pointer. */
    uint32_t report = number == SYS_arch_prctl
                          ? 0
                          : report_failure("was killed by its seccomp filter for a system call "
                                           "that the translator needs");
    long result = system_call(number, arguments);
    withdraw_failure(report);
    return result;
}

const char *last_part(const char *path)
{
    const char *last = path + strlen(path);
    while (last > path && last[-1] != '/')
        last--;
    return last;
}

bool read_link(int folder, const char *path, char *target)
{
    long length = SYSTEM(readlinkat, folder, path, target, MAX_PATH_SIZE - 1);
    target[MAX(length, 0)] = '\0';
    return length > 0;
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
