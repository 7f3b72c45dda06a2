/* Switching between the program's state and libc's, and the parts of libc that need neither. */
#include "translator/core/arch.h"
#include "translator/x86_64/decode.h"

#include <asm/hwcap2.h>
#include <asm/prctl.h>
#include <cpuid.h>
#include <sys/auxv.h>

enum {
    XSAVE_HEADER_OFFSET = 512,
    XSAVE_HEADER_SIZE = 64,
    XSAVE_VECTOR_PARTS = 0xe7, /* x87, SSE, AVX and AVX-512 */
};

static uint64_t own_thread_pointer;
static bool has_xsave;
bool has_base_instructions;

uint64_t thread_pointer(void)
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

void arch_start(void)
{
    unsigned eax, ebx, ecx, edx;
    __cpuid(1, eax, ebx, ecx, edx);
    has_xsave = ecx & bit_OSXSAVE;
    has_base_instructions = getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE;
    own_thread_pointer = thread_pointer();
    decode_start();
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

REPLACE(void *, memcpy, void *to, const void *from, size_t size)
{
    void *cursor = to;
    __asm__ volatile("rep movsb" : "+D"(cursor), "+S"(from), "+c"(size) : : "memory");
    return to;
}

REPLACE(void *, memset, void *to, int byte, size_t size)
{
    void *cursor = to;
    __asm__ volatile("rep stosb" : "+D"(cursor), "+c"(size) : "a"(byte) : "memory");
    return to;
}
