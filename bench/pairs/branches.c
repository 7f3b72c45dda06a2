/* Pairs that differ in their branches, or in the algorithm. */
#include "pairs.h"

static int order_of(const void *a, const void *b)
{
    uint32_t first = *(const uint32_t *)a, second = *(const uint32_t *)b;
    return (first > second) - (first < second);
}

static void sum_large(const uint32_t *words, size_t count, long rounds)
{
    uint64_t sum = 0;
    REPEAT (rounds)
        for (size_t i = 0; i < count; i++)
            if (words[i] >> 31) {
                sum += words[i];
                HIDE(sum);
            }
}

PAIR(sorted_or_random_filter)
{
    uint32_t *words = random_words(128 * KB);
    for (size_t i = 0; !second && i < 128 * KB; i++)
        words[i] = i << 15;
    sum_large(words, 128 * KB, 80);
}

PAIR(branchless_or_branching)
{
    const uint32_t *words = random_words(128 * KB);
    uint64_t sum = 0;
    if (second)
        sum_large(words, 128 * KB, 80);
    REPEAT (second ? 0 : 80)
        for (size_t i = 0; i < 128 * KB; i++) {
            sum += words[i] & -(words[i] >> 31);
            HIDE(sum);
        }
}

PAIR(short_or_long_pattern)
{
    size_t period = second ? 256 * KB : 256;
    sum_large(random_words(period), period, 10 * MB / period);
}

#define STEP(number)                                                                               \
    SEPARATE static uint32_t step_##number(uint32_t value)                                         \
    {                                                                                              \
        return value + (number);                                                                   \
    }
STEP(1)
STEP(2)
STEP(3)
STEP(4)

PAIR(regular_or_random_targets)
{
    uint32_t (*const steps[])(uint32_t) = {step_1, step_2, step_3, step_4};
    uint32_t *choices = random_words(128 * KB), value = 0;
    for (size_t i = 0; i < 128 * KB; i++)
        choices[i] = (second ? choices[i] : i) % 4;
    REPEAT (50)
        for (size_t i = 0; i < 128 * KB; i++)
            value = steps[choices[i]](value);
    KEEP(value);
}

PAIR(fixed_or_varying_trip_counts)
{
    const uint32_t *words = random_words(128 * KB);
    REPEAT (24)
        for (size_t i = 0; i < 128 * KB; i++)
            for (uint32_t left = second ? 1 + words[i] % 7 : 4; left; left--)
                HIDE(left);
}

PAIR(inlined_or_called)
{
    uint32_t value = 0;
    REPEAT (second ? 20000000 : 0)
        value = step_1(value);
    REPEAT (second ? 0 : 20000000) {
        value++;
        HIDE(value);
    }
    KEEP(value);
}

PAIR(masked_or_branching_search)
{
    enum {
        COUNT = 4 * KB
    };
    uint32_t *keys = random_words(COUNT);
    qsort(keys, COUNT, sizeof *keys, order_of);
    REPEAT (700000) {
        uint32_t wanted = next_random();
        size_t place = 0;
        for (size_t half = COUNT / 2; half; half /= 2)
            if (!second) {
                place += half & -(size_t)(keys[place + half] <= wanted);
            } else if (keys[place + half] <= wanted) {
                place += half;
                HIDE(place);
            }
        KEEP(place);
    }
}

static void radix_sort(uint32_t *words, size_t count)
{
    uint32_t *other = malloc(count * sizeof *other);
    for (int shift = 0; shift < 32; shift += 8) {
        size_t starts[257] = {0};
        for (size_t i = 0; i < count; i++)
            starts[1 + (uint8_t)(words[i] >> shift)]++;
        for (int digit = 0; digit < 256; digit++)
            starts[digit + 1] += starts[digit];
        for (size_t i = 0; i < count; i++)
            other[starts[(uint8_t)(words[i] >> shift)]++] = words[i];
        memcpy(words, other, count * sizeof *other);
    }
}

PAIR(radix_sort_or_qsort)
{
    uint32_t *words = random_words(400000);
    if (second)
        qsort(words, 400000, sizeof *words, order_of);
    else
        radix_sort(words, 400000);
    KEEP(words);
}

PAIR(linear_or_binary_search)
{
    enum {
        COUNT = 32
    };
    uint32_t *keys = random_words(COUNT);
    qsort(keys, COUNT, sizeof *keys, order_of);
    REPEAT (600000) {
        uint32_t wanted = keys[next_random() % COUNT], below = 0;
        if (second)
            KEEP(bsearch(&wanted, keys, COUNT, sizeof *keys, order_of));
        for (int i = 0; !second && i < COUNT; i++)
            below += keys[i] < wanted;
        KEEP(below);
    }
}

PAIR(table_or_bitwise_checksum)
{
    uint32_t table[256], sum = 0;
    for (uint32_t byte = 0; byte < 256; byte++) {
        table[byte] = byte;
        for (int bit = 0; bit < 8; bit++)
            table[byte] = table[byte] >> 1 ^ (0xedb88320 & -(table[byte] & 1));
    }
    for (uint32_t i = 0; i < 3000000; i++) {
        sum ^= (uint8_t)i;
        for (int bit = 0; second && bit < 8; bit++)
            sum = sum >> 1 ^ (0xedb88320 & -(sum & 1));
        sum = second ? sum : sum >> 8 ^ table[(uint8_t)sum];
    }
    KEEP(sum);
}

PAIR(binary_or_euclids_divisor)
{
    REPEAT (300000) {
        uint32_t a = next_random() | 1, b = next_random() | 1;
        while (second && b) {
            uint32_t rest = a % b;
            a = b;
            b = rest;
        }
        while (!second && a != b) {
            uint32_t difference = a > b ? a - b : b - a;
            b = a < b ? a : b;
            a = difference >> __builtin_ctz(difference);
        }
        KEEP(a);
    }
}

PAIR(pool_or_malloc)
{
    static char pool[1000][48];
    void *items[1000];
    REPEAT (1000) {
        for (int i = 0; i < 1000; i++)
            KEEP(memset(items[i] = second ? malloc(48) : pool[i], 1, 48));
        for (int i = 0; second && i < 1000; i++)
            free(items[i]);
    }
}
