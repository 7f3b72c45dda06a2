/* Loops whose cost follows from one mechanism each, for tests/cli/test_simulator.py. The second
 * argument is a size. Only `measured` is to be counted. */
#include "cases.h"

#include <pthread.h>

#define MEASURED __attribute__((noinline, noclone))
#define ROUNDS 200000

static size_t size_argument(void)
{
    return strtoul(arguments[2], NULL, 0);
}

static void (*work)(void);
static uint8_t *data;
static size_t size, stride;

MEASURED void measured(void);
MEASURED void measured(void)
{
    work();
    __asm__ volatile("");
}

static void measure(void (*chosen)(void))
{
    work = chosen;
    measured();
}

static void fill(size_t bytes)
{
    size = bytes;
    data = memset(map_pages(bytes / PAGE + 1, PROT_READ | PROT_WRITE), 0, bytes);
}

static void read_ten_times(void)
{
    for (int pass = 0; pass < 10; pass++)
        for (size_t i = 0; i < size; i += stride)
            (void)*(volatile uint8_t *)&data[i];
}

static void lines(void)
{
    fill(size_argument());
    stride = 64;
    measure(read_ten_times);
}

static void pages(void)
{
    fill(size_argument());
    stride = PAGE + 64;
    measure(read_ten_times);
}

static uint64_t next_random(void)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005 + 1442695040888963407;
    return state >> 33;
}

/* One cycle through all the lines, in a random order. */
static void link_lines(void)
{
    fill(size_argument());
    uint64_t(*nodes)[8] = (void *)data;
    for (size_t i = 0; i < size / 64; i++)
        nodes[i][0] = i;
    for (size_t i = size / 64; --i;) {
        size_t other = next_random() % i;
        uint64_t next = nodes[i][0];
        nodes[i][0] = nodes[other][0];
        nodes[other][0] = next;
    }
}

static void follow_links(void)
{
    uint64_t place = 0;
    for (int i = 0; i < ROUNDS; i++)
        place = *(volatile uint64_t *)&data[place * 64];
}

static void read_at_random(void)
{
    uint32_t state = 1;
    for (int i = 0; i < ROUNDS; i++)
        (void)*(volatile uint64_t *)&data[((state += 0x9e3779b1) * (size / 64) >> 32) * 64];
}

static void dependent_misses(void)
{
    link_lines();
    measure(follow_links);
}

static void independent_misses(void)
{
    link_lines();
    measure(read_at_random);
}

static void branch_on_data(void)
{
    for (size_t i = 0, place = 0; i < ROUNDS; i++, place = (place + 1) % size)
        __asm__ volatile("test %0, %0; jz 1f; nop; 1:" : : "r"(data[place]) : "cc");
}

static void branch_pattern(void)
{
    fill(size_argument());
    for (size_t i = 0; i < size; i++)
        data[i] = next_random() & 1;
    measure(branch_on_data);
}

#define LOOP(name, body)                                                                           \
    static void name##_loop(void)                                                                  \
    {                                                                                              \
        for (int i = 0; i < ROUNDS; i++)                                                           \
            __asm__ volatile(body : : : "r8", "r9", "r10", "r11", "cc");                           \
    }                                                                                              \
    static void name(void)                                                                         \
    {                                                                                              \
        measure(name##_loop);                                                                      \
    }

LOOP(one_chain, "imul %%r8, %%r8; imul %%r8, %%r8; imul %%r8, %%r8; imul %%r8, %%r8")
LOOP(four_chains, "imul %%r8, %%r8; imul %%r9, %%r9; imul %%r10, %%r10; imul %%r11, %%r11")
LOOP(chain_through_jumps, "imul %%r8, %%r8; jmp 1f; 1: imul %%r8, %%r8; jmp 2f; 2: imul %%r8, %%r8")

static void clear(void)
{
    void *cursor = data;
    size_t left = size;
    __asm__ volatile("rep stosb" : "+D"(cursor), "+c"(left) : "a"(0) : "memory");
}

static void long_string(void)
{
    fill(size_argument());
    measure(clear);
}

static void first_touches(void)
{
    size = size_argument();
    data = map_pages(size / PAGE, PROT_READ | PROT_WRITE);
    measure(clear);
}

static void read_forty_lines_at_a_time(void)
{
    for (uint8_t *at = data; at + 40 * 64 <= data + size; at += 40 * 64)
        __asm__ volatile(
            ".set line, 0; .rept 40; cmpb $0, line * 64(%0); .set line, line + 1; .endr"
            :
            : "r"(at)
            : "cc", "memory");
}

static void long_block(void)
{
    fill(size_argument());
    measure(read_forty_lines_at_a_time);
}

static void *measure_in_thread(void *unused)
{
    measured();
    return unused;
}

static void threads(void)
{
    fill(size_argument());
    stride = 64;
    work = read_ten_times;
    pthread_t all[4];
    for (int i = 0; i < 4; i++)
        assert(!pthread_create(&all[i], NULL, measure_in_thread, NULL));
    for (int i = 0; i < 4; i++)
        assert(!pthread_join(all[i], NULL));
}

MAIN(CASE(lines), CASE(pages), CASE(dependent_misses), CASE(independent_misses),
     CASE(branch_pattern), CASE(one_chain), CASE(four_chains), CASE(chain_through_jumps),
     CASE(long_string), CASE(first_touches), CASE(long_block), CASE(threads))
