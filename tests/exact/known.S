/* A program whose every count is known: see KNOWN in tests/cli/test_exact.py. */
    .globl _start
_start:
    mov $1000, %ebx
1:  call leaf
    push %rbx
    addq $1, (%rsp)
    nopl (%rax)
    lea 8(%rsp), %rsp
    jmp 2f
2:  dec %ebx
    jnz 1b
    mov $60, %eax
    xor %edi, %edi
    syscall
leaf:
    mov (%rsp), %rax
    ret

    .section .note.GNU-stack, "", @progbits
