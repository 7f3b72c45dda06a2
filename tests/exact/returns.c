/* What a program can notice about its calls and returns. */
#include "cases.h"

#include <stdio.h>

__asm__("just_returns: ret\n"
        "drops_argument: ret $8\n"
        "is_address_left: call just_returns\n"
        "1: lea 1b(%rip), %rax; cmp %rax, -8(%rsp); sete %al; ret\n"
        "is_pushed_address_left: lea 1f(%rip), %rax; push %rax; ret\n"
        "1: cmp %rax, -8(%rsp); sete %al; ret\n"
        "is_argument_left: push $7; call drops_argument; cmpq $7, -8(%rsp); sete %al; ret\n"
        "returns_from: mov %rsp, %rax; mov %rdi, %rsp; ret\n"
        "pops_from: mov %rsp, %rax; mov %rdi, %rsp; ret $8\n"
        "comes_back: mov %rax, %rsp; ret\n"
        "calls_on: mov %rdi, %rsp; call *%rsi\n");
_Bool is_address_left(void), is_pushed_address_left(void), is_argument_left(void);
void returns_from(void *stack), pops_from(void *stack), comes_back(void),
    calls_on(void *stack, void (*callee)(void));

static void leaves_the_stack_as_it_was(void)
{
    assert(is_address_left() && is_pushed_address_left() && is_argument_left());
}

/* Looks for `push gs:[r11 * 8 + ...]` in the translator's first code. */
static void tells_if_returns_are_real(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[4096], *end;
    while (fgets(line, sizeof line, maps) && !strstr(line, " rwxp "))
        continue;
    uintptr_t start = strtoul(line, &end, 16), size = strtoul(end + 1, NULL, 16) - start;
    assert(strstr(line, " rwxp ") && !fclose(maps));
    printf("%d\n", memmem((void *)start, size, "\x65\x42\xff\x34\xdd", 5) != NULL);
}

static void returns_from_a_read_only_stack(void)
{
    void (**stack)(void) = (void *)map_pages(1, PROT_READ | PROT_WRITE);
    *stack = comes_back;
    assert(!mprotect(stack, PAGE, PROT_READ));
    returns_from(stack);
}

static void pops_past_the_stack(void)
{
    uint8_t *end = map_pages(2, PROT_READ | PROT_WRITE) + PAGE;
    void (**stack)(void) = (void *)(end - sizeof *stack);
    *stack = comes_back;
    assert(!mprotect(end, PAGE, PROT_NONE));
    pops_from(stack);
}

static uint8_t *full_stack;

static void check_overflow(int number, siginfo_t *info, void *context)
{
    greg_t *registers = registers_of(context);
    assert(number == SIGSEGV && info->si_addr == full_stack - 8);
    assert(registers[REG_RSP] == (greg_t)full_stack && registers[REG_RIP] == (greg_t)calls_on + 3);
    _exit(0);
}

static void overflows_in_a_call(void)
{
    assert(!sigaltstack(&(stack_t){map_pages(16, PROT_READ | PROT_WRITE), 0, 16 * PAGE}, NULL));
    handle(SIGSEGV, check_overflow, SA_ONSTACK);
    full_stack = map_pages(1, PROT_NONE) + PAGE;
    calls_on(full_stack, comes_back);
}

MAIN(CASE(leaves_the_stack_as_it_was), CASE(tells_if_returns_are_real), CASE(pops_past_the_stack),
     CASE(returns_from_a_read_only_stack), CASE(overflows_in_a_call))
