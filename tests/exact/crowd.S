/* THREADS threads run the same STAGES stages ROUNDS times, so that the code turns hot under them.
 * tests/cli/test_exact.py gives the three numbers, and knows the count. */
#include <asm/unistd.h>

#define AS_A_THREAD 0x10f00 /* CLONE_VM, _FS, _FILES, _SIGHAND and _THREAD */
#define STACK_BYTES 64

    .globl _start
_start:
    lea stacks(%rip), %rsi
    .rept THREADS
    add $STACK_BYTES, %rsi
    mov $AS_A_THREAD, %edi
    mov $__NR_clone, %eax
    syscall
    test %eax, %eax
    jz work
    .endr
    jmp end

work:
    mov $ROUNDS, %ebx
round:
    .rept STAGES
    call leaf
    test $15, %bl
    jnz 1f
    nop
1:
    .endr
    dec %ebx
    jnz round
end:
    mov $__NR_exit, %eax
    xor %edi, %edi
    syscall

leaf:
    ret

    .lcomm stacks, THREADS * STACK_BYTES
    .section .note.GNU-stack, "", @progbits
