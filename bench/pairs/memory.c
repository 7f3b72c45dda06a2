/* Pairs that differ in memory layout or in the order of their accesses. */
#include "pairs.h"

PAIR(rows_or_columns)
{
    enum {
        N = 2048
    };
    uint32_t(*matrix)[N] = filled(sizeof(uint32_t[N][N]), 1), sum = 0;
    REPEAT (3)
        for (int i = 0; i < N; i++)
            for (int j = 0; j < N; j++) {
                sum += second ? matrix[j][i] : matrix[i][j];
                HIDE(sum);
            }
}

PAIR(matrix_product_order)
{
    enum {
        N = 256
    };
    double(*a)[N] = filled(sizeof(double[N][N]), 0), (*b)[N] = filled(sizeof(double[N][N]), 0);
    double(*c)[N] = filled(sizeof(double[N][N]), 0);
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++)
            if (second)
                for (int k = 0; k < N; k++)
                    c[i][j] += a[i][k] * b[k][j];
            else
                for (int k = 0; k < N; k++)
                    c[i][k] += a[i][j] * b[j][k];
    KEEP(c);
}

PAIR(tiled_transpose)
{
    enum {
        N = 1024
    };
    double(*from)[N] = filled(sizeof(double[N][N]), 0), (*to)[N] = filled(sizeof(double[N][N]), 0);
    int tile = second ? N : 8;
    REPEAT (8)
        for (int top = 0; top < N; top += tile)
            for (int left = 0; left < N; left += tile)
                for (int i = top; i < top + tile; i++)
                    for (int j = left; j < left + tile; j++)
                        to[j][i] = from[i][j];
    KEEP(to);
}

static size_t *cycle_through(size_t count, size_t stride, bool is_shuffled)
{
    size_t *links = filled(count * stride * sizeof *links, 0);
    for (size_t i = 0; i < count; i++)
        links[i * stride] = (is_shuffled ? i : (i + 1) % count) * stride;
    for (size_t i = count; is_shuffled && --i;) {
        size_t *other = &links[next_random() % i * stride], link = *other;
        *other = links[i * stride];
        links[i * stride] = link;
    }
    return links;
}

static void follow(const size_t *links, long steps)
{
    size_t place = 0;
    REPEAT (steps)
        place = links[place];
    KEEP(place);
}

PAIR(list_in_order_or_shuffled)
{
    follow(cycle_through(128 * KB, 8, second), 3000000);
}

PAIR(list_in_l1_or_l2)
{
    follow(cycle_through(second ? 6 * KB : 256, 8, true), 12000000);
}

PAIR(one_list_or_four)
{
    const size_t *links = cycle_through(64 * KB, 8, true);
    size_t places[] = {8, 800, 8000, 80000};
    if (second)
        follow(links, 4000000);
    REPEAT (second ? 0 : 1000000)
        for (int i = 0; i < 4; i++)
            places[i] = links[places[i]];
    KEEP(places[0] + places[1] + places[2] + places[3]);
}

PAIR(arrays_or_structures)
{
    enum {
        COUNT = 128 * KB
    };
    size_t stride = second ? 32 : 1;
    const uint32_t *fields = filled(COUNT * 32 * sizeof *fields, 1);
    uint32_t sum = 0;
    REPEAT (120)
        for (size_t i = 0; i < COUNT; i++)
            sum += fields[i * stride];
    KEEP(sum);
}

PAIR(small_or_large_histogram)
{
    uint32_t *counts = filled(64 * MB, 0), mask = second ? 16 * MB - 1 : 4 * KB - 1;
    REPEAT (8000000)
        counts[next_random() & mask]++;
    KEEP(counts);
}

PAIR(padded_or_aligned_rows)
{
    size_t stride = second ? 4096 : 4096 + 64;
    const uint8_t *rows = filled(64 * 4160, 1);
    uint32_t sum = 0;
    REPEAT (300000)
        for (size_t i = 0; i < 64; i++) {
            sum += rows[i * stride];
            HIDE(sum);
        }
}

PAIR(fused_or_separate_passes)
{
    enum {
        COUNT = 8 * MB,
        PASSES = 8
    };
    uint8_t *data = filled(COUNT * 8, 1);
    size_t chunk = second ? COUNT * 8 : 16 * KB;
    for (size_t start = 0; start < COUNT * 8; start += chunk)
        REPEAT (PASSES * 2)
            for (size_t i = start; i < start + chunk; i += 64)
                data[i]++;
    KEEP(data);
}

PAIR(short_or_long_memset)
{
    uint8_t *data = filled(MB, 0);
    REPEAT (3000) {
        size_t size = second ? MB : 64 * KB;
        HIDE(size);
        KEEP(memset(data, 1, size));
    }
}

PAIR(sorted_or_scattered_gather)
{
    enum {
        COUNT = MB
    };
    uint32_t *places = random_words(COUNT);
    const uint64_t *values = filled(2 * COUNT * sizeof *values, 1);
    for (size_t i = 0; i < COUNT; i++)
        places[i] = second ? places[i] % (2 * COUNT) : i * 2;
    uint64_t sum = 0;
    REPEAT (15)
        for (size_t i = 0; i < COUNT; i++)
            sum += values[places[i]];
    KEEP(sum);
}
