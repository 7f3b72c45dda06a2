/* Loops whose cost follows from one mechanism each, for tests/cli/test_simulator.py. The second
 * argument is a size. Only `measured` is to be counted. */
#include "cases.h"

#include <pthread.h>
#include <sys/wait.h>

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
LOOP(chain_with_stack_pointer, "imul %%r8, %%r8; sub %%rsp, %%r8; imul %%r8, %%r8")
LOOP(chain_through_jumps, "imul %%r8, %%r8; jmp 1f; 1: imul %%r8, %%r8; jmp 2f; 2: imul %%r8, %%r8")

/* The first loop outlasts the stretch in which every block is timed. The second is new, and so
 * starts the pipeline, which still runs at the miss. */
static void four_chains_after_a_miss(void)
{
    volatile uint8_t *cold = map_pages(1, PROT_READ);
    one_chain_loop();
    for (int i = 0; i < 100; i++)
        __asm__ volatile("nop");
    (void)*cold;
    four_chains();
}

static MEASURED void load_beside_chain(size_t rounds, size_t step)
{
    for (size_t i = 0; i < rounds; i++)
        __asm__ volatile("mov %0, %%r9b; imul %%r8, %%r8; imul %%r8, %%r8; imul %%r8, %%r8"
                         :
                         : "m"(data[i * step])
                         : "r8", "r9", "cc");
}

static void load_one_line(void)
{
    load_beside_chain(5 * ROUNDS, 0);
}

/* The loop first runs with misses, which hide its chain. */
static void hits_after_misses(void)
{
    data = map_pages(size_argument() / PAGE + 1, PROT_READ);
    load_beside_chain(size_argument() / (PAGE + 64), PAGE + 64);
    measure(load_one_line);
}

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

static void search(void)
{
    void *cursor = data;
    size_t left = size;
    __asm__ volatile("repne scasb" : "+D"(cursor), "+c"(left) : "a"(1) : "memory", "cc");
}

static void long_search(void)
{
    fill(size_argument());
    measure(search);
}

/* They shrink in place, and then move. */
static void remapped_pages(void)
{
    fill(size_argument());
    void *elsewhere = map_pages(size / PAGE, PROT_NONE);
    assert(mremap(data, size + PAGE, size, 0) == data);
    data = mremap(data, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, elsewhere);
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

#define STORE_THEN_LOAD(store, place) store ", " place "; mov " place ", %%r8; imul %%r8, %%r8"
LOOP(whole_store, STORE_THEN_LOAD("mov %%r8", "-128(%%rsp)"))
LOOP(partial_store, STORE_THEN_LOAD("mov %%r8b", "-128(%%rsp)"))
static __thread __attribute__((used)) uint64_t own_word;
LOOP(thread_local_store, STORE_THEN_LOAD("mov %%r8", "%%fs:own_word@tpoff"))

/* Each round reaches lines that lie below its base, one for each lane. The mask has every other. */
#define LANES(name, type, body)                                                                    \
    static void name##_loop(void)                                                                  \
    {                                                                                              \
        type indexes[16], mask[16];                                                                \
        for (int i = 0; i < 16; i++) {                                                             \
            indexes[i] = -8 * (i + 1);                                                             \
            mask[i] = -(i & 1);                                                                    \
        }                                                                                          \
        for (uint8_t *at = data + 1024; at <= data + size; at += 1024)                             \
            __asm__ volatile(body                                                                  \
                             :                                                                     \
                             : "a"(at), "c"(indexes), "d"(mask)                                    \
                             : "r10", "xmm0", "xmm1", "xmm9", "memory");                           \
    }                                                                                              \
    static void name(void)                                                                         \
    {                                                                                              \
        fill(size_argument());                                                                     \
        measure(name##_loop);                                                                      \
    }
#define AVX2 "vmovdqu (%1), %%ymm9; vmovdqu (%2), %%ymm1; "
#define AVX512 "vmovdqu32 (%1), %%zmm25; mov $0xaaaa, %%r10d; kmovw %%r10d, %%k1; "

LANES(gather_8, int32_t, AVX2 "vpgatherdd %%ymm1, (%0, %%ymm9, 8), %%ymm0")
LANES(gather_4, int64_t, AVX2 "mov %0, %%r10; vgatherqpd %%ymm1, 8(%%r10, %%ymm9, 8), %%ymm0")
LANES(gather_16, int32_t, AVX512 "vgatherdps (%0, %%zmm25, 8), %%zmm0%{%%k1%}")
LANES(scatter_8, int64_t, AVX512 "vpscatterqq %%zmm0, (%0, %%zmm25, 8)%{%%k1%}")

static void add_to_pages(void)
{
    for (size_t i = 0; i < size; i += PAGE)
        ((volatile uint8_t *)data)[i]++;
}

static void first_reads(void)
{
    size = size_argument();
    data = map_pages(size / PAGE, PROT_READ | PROT_WRITE);
    measure(add_to_pages);
}

static void map_and_touch_each_page(void)
{
    for (size_t i = 0; i < size; i += PAGE) {
        volatile uint8_t *page = map_pages(1, PROT_READ | PROT_WRITE);
        *page = 1;
        munmap((void *)page, PAGE);
    }
}

static void reused_addresses(void)
{
    size = size_argument();
    measure(map_and_touch_each_page);
}

static void populate_and_touch(void)
{
    data =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    add_to_pages();
}

static void populated(void)
{
    size = size_argument();
    measure(populate_and_touch);
}

static void copies_on_write(void)
{
    fill(size_argument());
    if (fork())
        wait(NULL);
    else
        measure(add_to_pages);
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
     CASE(branch_pattern), CASE(one_chain), CASE(four_chains), CASE(hits_after_misses),
     CASE(four_chains_after_a_miss), CASE(chain_through_jumps), CASE(long_string),
     CASE(first_touches), CASE(long_block), CASE(threads), CASE(long_search), CASE(remapped_pages),
     CASE(chain_with_stack_pointer), CASE(whole_store), CASE(partial_store),
     CASE(thread_local_store), CASE(gather_8), CASE(gather_4), CASE(gather_16), CASE(scatter_8),
     CASE(first_reads), CASE(reused_addresses), CASE(populated), CASE(copies_on_write))
