/* Passing between translated code and the translator. See core/switch.h. */
#include "translator/x86_64/offsets.h"

#include <asm/errno.h>
#include <asm/unistd.h>

.macro label name
    .globl \name
    .hidden \name
\name:
.endm

.macro each_register action
    .set offset, 0
    .irp register, r8, r9, r10, r11, r12, r13, r14, r15, rdi, rsi, rbp, rbx, rdx, rax, rcx
    \action \register
    .set offset, offset + 8
    .endr
.endm

.macro save register
    mov %\register, offset(%rsp)
.endm

.macro restore register
    mov offset(%rsp), %\register
.endm

/* The program may have set the direction flag, or asked for alignment checks. */
.macro clear_flags
    pushq $0
    popfq
.endm

/* The number is in rdi, and rsi points at the six arguments. */
.macro load_call
    mov %rdi, %rax
    mov (%rsi), %rdi
    mov 16(%rsi), %rdx
    mov 24(%rsi), %r10
    mov 32(%rsi), %r8
    mov 40(%rsi), %r9
    mov 8(%rsi), %rsi
.endm

/* For the registers of a thread with a log, see emit_log.c. */
.macro enter_cache has_log
    pushq THREAD_FLAGS(%rsp)
    popfq
    each_register restore
    .if \has_log
    mov %r10, %gs:TLS_PROGRAM_R10
    mov %r11, %gs:TLS_PROGRAM_R11
    mov %gs:TLS_LOG_END, %r10
    .endif
    mov THREAD_RSP(%rsp), %rsp
    jmp *%gs:TLS_NEXT
.endm

    .text

/* The translator's stack lies right below struct thread, so one register points at both. */
label leave_cache
    mov %rsp, %gs:TLS_RSP
    mov %gs:TLS_THREAD, %rsp
    each_register save
    mov %gs:TLS_RSP, %rax
    mov %rax, THREAD_RSP(%rsp)
    pushfq
    popq THREAD_FLAGS(%rsp)
    clear_flags
    mov %rsp, %rdi
    call dispatch_exit
    jmp 1f

label resume_thread
    mov %gs:TLS_THREAD, %rsp
    clear_flags
    mov %rsp, %rdi
    call dispatch_address
1:  mov %rax, %gs:TLS_NEXT
label entering_cache
    cmpb $0, THREAD_HAS_SIGNAL(%rsp)
    jne 2f
    cmpq $0, %gs:TLS_LOG_END
    jne 3f
    enter_cache 0
3:  enter_cache 1
2:  int3
label asked_for_delivery
    ud2

label system_call
    load_call
    syscall
label system_call_return
    ret

/* syscall sets rcx, which tells a call that the kernel has rewound from one not yet begun. */
label interruptible_call
    load_call
    mov %gs:TLS_THREAD, %r11
    xor %ecx, %ecx
label program_call_check
    cmpb $0, THREAD_HAS_SIGNAL(%r11)
    jne 1f
label program_call_instruction
    syscall
label program_call_return
    ret
1:  mov $CALL_NOT_BEGUN, %rax
    ret

label clone_call
    push %rbx
    mov %rdx, %rbx
    load_call
    syscall
    test %rax, %rax
    jz 1f
    pop %rbx
    ret
1:  mov %rbx, %rsp
    mov %rbx, %rdi
    call clone_begin_thread
    ud2

label exit_and_free
    movb $1, THREAD_IS_FREE(%rdi)
    mov %rsi, %rdi
    mov $__NR_exit, %eax
    syscall

label enter_handler
    clear_flags
    jmp signals_handle

label restore_context
    mov %rdi, %rsp
label return_from_handler
    mov $__NR_rt_sigreturn, %eax
    syscall

label copy_checked
    mov %rdx, %rcx
    xor %eax, %eax
label copy_checked_instruction
    rep movsb
    ret
label copy_checked_failure
    mov $-EFAULT, %eax
    ret

    .section .note.GNU-stack, "", @progbits
