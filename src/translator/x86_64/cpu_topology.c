#include "translator/x86_64/cpu_topology.h"

#include "translator/linux/pinned_cpus.h"
#include "translator/runtime/arena.h"

enum {
    EAX,
    EBX,
    ECX,
    EDX
};

enum {
    HAS_SEVERAL_CPUS = 1 << 28,
    SHARED_CACHE_LEVEL = 3
};

static void set_field(uint32_t *word, int first_bit, int width, uint32_t value)
{
    *word = (*word & ~(((1U << width) - 1) << first_bit)) | value << first_bit;
}

void cpu_topology_pin(uint32_t leaf, uint32_t subleaf, uint32_t answer[4])
{
    if (!(arena->pins.mask & PIN_CPUS))
        return;
    uint32_t count = arena->pins.cpu_count, own = pinned_cpu_of(thread_current()->task);
    uint32_t id_bits = 31 - __builtin_clz(2 * count - 1);
    switch (leaf) {
    case 1:
        set_field(&answer[EBX], 16, 8, count);
        set_field(&answer[EBX], 24, 8, own);
        answer[EDX] |= HAS_SEVERAL_CPUS;
        break;
    case 4:          /* Intel's caches */
    case 0x8000001d: /* AMD's */
        if (!answer[EAX])
            break;
        set_field(&answer[EAX], 14, 12, answer[EAX] / 32 % 8 >= SHARED_CACHE_LEVEL ? count - 1 : 0);
        set_field(&answer[EAX], 26, 6, leaf == 4 ? count - 1 : 0);
        break;
    case 0xb: /* the threads of a core, and then the cores */
    case 0x1f:
    case 0x80000026:
        answer[EAX] = subleaf == 1 ? id_bits : 0;
        answer[EBX] = subleaf == 1 ? count : !subleaf;
        answer[ECX] = (subleaf < 2 ? subleaf + 1 : 0) << 8 | subleaf % 256;
        answer[EDX] = own;
        break;
    case 0x80000008:
        set_field(&answer[ECX], 0, 16, id_bits << 12 | (count - 1));
        break;
    case 0x8000001e:
        answer[EAX] = answer[EBX] = own;
        answer[ECX] = 0;
        break;
    default:
        break;
    }
}
