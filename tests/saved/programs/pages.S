/* What the saved baselines and recordings measure. Its counts are the same with any compiler, so
 * the tests can build it again. Any change to it would make those files useless.
 *
 * bench_few touches 10 pages, and bench_many PAGES. */
#ifndef PAGES
#define PAGES 30
#endif

#define BEGIN(name) .type name, @function; name: .cfi_startproc
#define END(name) .cfi_endproc; .size name, . - name

    .file "pages.S"
    .globl _start
BEGIN(_start)
    .cfi_undefined rip
    lea memory(%rip), %rbx
    call bench_few
    call bench_many
    xor %edi, %edi
    mov $231, %eax /* exit_group */
    syscall
END(_start)

BEGIN(bench_few)
    mov $10, %ecx
    call touch
    ret
END(bench_few)

BEGIN(bench_many)
    mov $PAGES, %ecx
    call touch
    ret
END(bench_many)

BEGIN(touch)
    mov $1, %eax
1:  mov %al, (%rbx)
    add $4096, %rbx
    dec %ecx
    jnz 1b
    ret
END(touch)

    .bss
    .balign 4096
memory:
    .skip (10 + PAGES) * 4096

    .section .note.GNU-stack, "", @progbits
