/* Pairs that differ in their dependency chains, slow instructions or vectorisation. */
#include "pairs.h"

#include <math.h>
#include <stdatomic.h>

PAIR(four_sums_or_one)
{
    const double *values = filled(16 * KB, 0);
    double a = 0, b = 0, c = 0, d = 0;
    REPEAT (20000)
        for (int i = 0; i < 2048; i += 4)
            if (second) {
                a = a + values[i] + values[i + 1] + values[i + 2] + values[i + 3];
            } else {
                a += values[i], b += values[i + 1], c += values[i + 2], d += values[i + 3];
                HIDE_REAL(a);
            }
    KEEP(a + b + c + d);
}

PAIR(two_hashes_or_one)
{
    uint64_t a = 1, b = 2;
    for (uint64_t i = 0; i < 12000000; i++) {
        a = (a ^ i) * 0x100000001b3;
        if (second)
            a = (a ^ i) * 0x100000001b3;
        else
            b = (b ^ i) * 0x100000001b3;
    }
    KEEP(a + b);
}

PAIR(estrin_or_horner)
{
    double x = 0.5, c = 0.125;
    HIDE_REAL(c);
    REPEAT (3000000) {
        double square = x * x, fourth = square * square, low = c + c * x;
        HIDE_REAL(low);
        x = second ? c + x * (c + x * (c + x * (c + x * (c + x * (c + x * low)))))
                   : (low + low * square) + (low + low * square) * fourth;
    }
    KEEP(x);
}

PAIR(constant_or_variable_divisor)
{
    uint64_t divisor = 1000003, sum = 0;
    HIDE(divisor);
    for (uint64_t i = 0; i < 10000000; i++)
        sum += second ? (i << 30) / divisor : (i << 30) / 1000003;
    KEEP(sum);
}

PAIR(reciprocal_or_division)
{
    double *values = filled(16 * KB, 0), divisor = 3;
    HIDE_REAL(divisor);
    double reciprocal = 1 / divisor;
    REPEAT (8000)
        for (int i = 0; i < 2048; i++) {
            double result = second ? values[i] / divisor : values[i] * reciprocal;
            HIDE_REAL(result);
        }
}

PAIR(squares_or_roots)
{
    long near = 0;
    for (double x = 0; x < 10000000; x++)
        near += second ? sqrt(x * x + 2) < 1000 : x * x + 2 < 1000000;
    KEEP(near);
}

PAIR(plain_or_atomic_counter)
{
    static _Atomic long counter;
    REPEAT (8000000)
        if (second)
            counter++;
        else
            atomic_store_explicit(&counter, round_, memory_order_relaxed);
}

PAIR(register_or_memory_sum)
{
    static volatile double in_memory;
    double sum = 0;
    REPEAT (10000000)
        if (second)
            in_memory += 1.5;
        else
            sum += 1.5;
    KEEP(sum);
}

typedef float floats __attribute__((vector_size(16)));

PAIR(vector_or_scalar_scaling)
{
    float *x = filled(8 * KB, 0), *y = filled(8 * KB, 0);
    REPEAT (10000) {
        for (int i = 0; !second && i < 2048; i += 4)
            *(floats *)&y[i] += *(floats *)&x[i] * 3;
        for (int i = 0; second && i < 2048; i++) {
            y[i] += x[i] * 3;
            HIDE(i);
        }
        KEEP(y);
    }
}

PAIR(memchr_or_a_loop)
{
    const char *text = filled(16 * KB, 'a');
    REPEAT (1500) {
        int i = 0;
        while (second && i < 16 * KB && text[i] != 'b')
            i++;
        KEEP(second ? &text[i] : memchr(text, 'b', 16 * KB));
    }
}

PAIR(double_or_long_double)
{
    double narrow = 1;
    long double wide = 1;
    REPEAT (8000000)
        if (second)
            wide = wide * 0.999 + 1;
        else
            narrow = narrow * 0.999 + 1;
    KEEP((double)(narrow + wide));
}

PAIR(product_or_pow)
{
    double sum = 0, power = 3;
    HIDE_REAL(power);
    for (double x = 1; x < 1500000; x++)
        sum += second ? pow(x, power) : x * x * x;
    KEEP(sum);
}
