/* A whole program that runs a known number of instructions, counting the call that ends it. */
#include "hardware/known_length.h"

#if defined(__powerpc64__)
    .abiversion 2
#endif
    .text
    .globl _start
_start:
#if defined(__x86_64__)
    mov $(KNOWN_LENGTH_ITERATIONS & 0xffff0000), %ecx
    or $(KNOWN_LENGTH_ITERATIONS & 0xffff), %ecx
1:  dec %ecx
    jnz 1b
    mov $60, %eax
    xor %edi, %edi
    syscall
#elif defined(__aarch64__)
    movz x1, KNOWN_LENGTH_ITERATIONS >> 16, lsl 16
    movk x1, KNOWN_LENGTH_ITERATIONS & 0xffff
1:  subs x1, x1, 1
    b.ne 1b
    mov x8, 93
    mov x0, 0
    svc 0
#elif defined(__powerpc64__)
    lis 4, KNOWN_LENGTH_ITERATIONS >> 16
    ori 4, 4, KNOWN_LENGTH_ITERATIONS & 0xffff
1:  addic. 4, 4, -1
    bne 1b
    li 0, 1
    li 3, 0
    sc
#endif
