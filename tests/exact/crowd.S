/* THREADS threads run the same STAGES stages ROUNDS times, so that the code turns hot under them.
 * A timer interrupts them, and prints a byte each time. tests/cli/test_exact.py gives the three
 * numbers, and knows the count. */
#include <asm/unistd.h>

#define AS_A_THREAD 0x10f00 /* CLONE_VM, _FS, _FILES, _SIGHAND and _THREAD */
#define STACK_BYTES 65536
#define ITIMER_PROF 2
#define SIGPROF 27
#define SA_RESTORER 0x4000000

    .globl _start
_start:
    mov $SIGPROF, %edi
    lea action(%rip), %rsi
    xor %edx, %edx
    mov $8, %r10d
    mov $__NR_rt_sigaction, %eax
    syscall
    mov $ITIMER_PROF, %edi
    lea timer(%rip), %rsi
    mov $__NR_setitimer, %eax
    syscall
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

handler:
    mov $1, %edi
    lea dot(%rip), %rsi
    mov $1, %edx
    mov $__NR_write, %eax
    syscall
    ret
restorer:
    mov $__NR_rt_sigreturn, %eax
    syscall

    .data
action:
    .quad handler, SA_RESTORER, restorer, 0
timer:
    .quad 0, 1000, 0, 1000
dot:
    .ascii "."

    .lcomm stacks, THREADS * STACK_BYTES
    .section .note.GNU-stack, "", @progbits
