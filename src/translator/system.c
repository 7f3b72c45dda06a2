#include "translator/system.h"

#include "base/array.h"
#include "translator/accounts.h"

#include <asm/hwcap2.h>
#include <asm/prctl.h>
#include <cpuid.h>
#include <linux/futex.h>
#include <stdarg.h>
#include <sys/auxv.h>
#include <sys/mman.h>

enum {
    XSAVE_HEADER_OFFSET = 512,
    XSAVE_HEADER_SIZE = 64,
    XSAVE_VECTOR_PARTS = 0xe7, /* x87, SSE, AVX and AVX-512 */
};

enum {
    LOCK_FREE,
    LOCK_HELD,
    LOCK_AWAITED
};

static _Atomic int lock;
static uint64_t own_thread_pointer;
static bool has_base_instructions, has_xsave;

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

static uint64_t thread_pointer(void)
{
    uint64_t pointer = 0;
    if (has_base_instructions)
        __asm__ volatile("rdfsbase %0" : "=r"(pointer));
    else
        SYSTEM(arch_prctl, ARCH_GET_FS, &pointer);
    return pointer;
}

static void set_thread_pointer(uint64_t pointer)
{
    if (has_base_instructions)
        __asm__ volatile("wrfsbase %0" : : "r"(pointer) : "memory");
    else
        SYSTEM(arch_prctl, ARCH_SET_FS, pointer);
}

void libc_remember(void)
{
    unsigned eax, ebx, ecx, edx;
    __cpuid(1, eax, ebx, ecx, edx);
    has_xsave = ecx & bit_OSXSAVE;
    has_base_instructions = getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE;
    own_thread_pointer = thread_pointer();
}

void libc_borrow(struct borrowed_libc *saved)
{
    memset(saved->vector_state + XSAVE_HEADER_OFFSET, 0, XSAVE_HEADER_SIZE);
    if (has_xsave)
        __asm__ volatile("xsave64 %0" : "+m"(*saved) : "a"(XSAVE_VECTOR_PARTS), "d"(0));
    else
        __asm__ volatile("fxsave64 %0" : "+m"(*saved));
    saved->thread_pointer = thread_pointer();
    set_thread_pointer(own_thread_pointer);
}

void libc_return(struct borrowed_libc *saved)
{
    set_thread_pointer(saved->thread_pointer);
    if (has_xsave)
        __asm__ volatile("xrstor64 %0" : : "m"(*saved), "a"(XSAVE_VECTOR_PARTS), "d"(0));
    else
        __asm__ volatile("fxrstor64 %0" : : "m"(*saved));
}

void format_text(char *text, size_t capacity, const char *format, ...)
{
    BORROW_LIBC;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, capacity, format, arguments);
    va_end(arguments);
}
