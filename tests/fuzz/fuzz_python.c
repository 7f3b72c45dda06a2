/* The input is a Python process's memory, with the runtime at its start. It is walked as each
 * version would be, and joined to a made-up native stack. */
#include "fuzz.h"
#include "python/join.h"

#include <sys/mman.h>

enum {
    START = 0x10000000, /* as in seeds.py */
    SIZE = 64 << 10,
    THREAD_ID = 0x7e57ab1e, /* stands for ours in the input */
    NATIVE_FRAMES = 4
};

static void load(struct cursor input)
{
    static uint32_t *memory;
    if (!memory)
        memory = mmap((void *)START, SIZE, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    REQUIRE(memory != MAP_FAILED);
    for (size_t i = 0; i < SIZE / sizeof *memory; i++) {
        uint32_t word = cursor_u32(&input);
        memory[i] = word == THREAD_ID ? (uint32_t)gettid() : word;
    }
}

static void join(struct python_stack python, unsigned choice)
{
    static const uint64_t addresses[NATIVE_FRAMES] = {0x400, 0x410, 0x420, 0x430};
    static const uint64_t stack_pointers[] = {START, START + 256, START + 1024, START + SIZE};
    uint8_t kinds[NATIVE_FRAMES];
    for (size_t i = 0; i < NATIVE_FRAMES; i++)
        kinds[i] = choice >> 2 * i & 3;
    const struct native_stack native = {addresses, stack_pointers, kinds, NATIVE_FRAMES,
                                        choice & 1};
    uint64_t frames[16];
    struct joined_stack joined = {frames, LENGTH_OF(frames)};
    if (!python_join(&native, python, &joined))
        python_join_marked(&native, python, &joined);
    REQUIRE(joined.count && joined.count <= LENGTH_OF(frames));
    for (size_t i = 0; i < joined.count; i++)
        REQUIRE(python_code_holds(frames[i]) || frames[i] <= addresses[NATIVE_FRAMES - 1]);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct cursor input = cursor_over(bytes, size);
    unsigned choice = fuzz_choice(&input);
    load(input);
    AUTO(python_functions_free) struct python_functions functions;
    REQUIRE(!python_functions_init(&functions));
    for (unsigned minor = PYTHON_OLDEST_MINOR; minor <= PYTHON_NEWEST_MINOR; minor++) {
        struct python_layout layout = *python_layout(minor);
        layout.runtime_interpreters = layout.runtime_interpreters ?: 40;
        layout.interpreter_threads = layout.interpreter_threads ?: 72;
        AUTO(python_walker_free) struct python_walker walker = {.code.functions = &functions};
        struct python_stack stack;
        if (python_walk(&walker, (struct python_runtime){&layout, START}, getpid(), gettid(),
                        &stack) < 0)
            continue;
        REQUIRE(stack.count <= 2 * (size_t)PYTHON_FRAME_LIMIT);
        join(stack, choice);
    }
    return 0;
}
