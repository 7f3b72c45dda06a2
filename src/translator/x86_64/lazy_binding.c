/* A PLT's stub for a function that is not yet bound pushes its number, and jumps to the PLT's
 * start. That pushes the object's, and jumps to the dynamic linker, which ends by jumping through
 * R11. */
#include "translator/core/arch.h"

enum {
    PUSH_NUMBER = 0x68,
    JUMP = 0xe9,
    BOUND_PREFIX = 0xf2,
    LONGEST_RESOLVER = 256,
};

static const uint8_t end_branch[] = {0xf3, 0x0f, 0x1e, 0xfa};

struct code {
    uint8_t bytes[16];
    uint64_t address;
    size_t used;
};

static bool read_code(struct code *code, uint64_t address)
{
    *code = (struct code){.address = address};
    return !copy_checked(code->bytes, (void *)address, sizeof code->bytes);
}

static bool take(struct code *code, const uint8_t *bytes, size_t size)
{
    bool is_there = !memcmp(code->bytes + code->used, bytes, size);
    code->used += is_there ? size : 0;
    return is_there;
}

#define TAKE_BYTES(code, ...)                                                                      \
    take(code, (const uint8_t[]){__VA_ARGS__}, sizeof(const uint8_t[]){__VA_ARGS__})

static uint64_t take_relative(struct code *code)
{
    int32_t distance;
    memcpy(&distance, code->bytes + code->used, sizeof distance);
    return code->address + (code->used += sizeof distance) + distance;
}

static uint64_t last_jump_of(uint64_t resolver)
{
    uint8_t bytes[LONGEST_RESOLVER];
    if (copy_checked(bytes, (void *)resolver, sizeof bytes))
        return 0;
    for (size_t at = 1; at + 3 <= sizeof bytes; at++)
        if (!memcmp(bytes + at, (const uint8_t[]){0x41, 0xff, 0xe3}, 3)) /* jmp r11 */
            return resolver + at - (bytes[at - 1] == BOUND_PREFIX);
    return 0;
}

uint64_t lazy_binding_end(const struct instruction *first)
{
    struct code code;
    if ((*first->bytes != PUSH_NUMBER &&
         memcmp(first->bytes, end_branch, sizeof end_branch) != 0) ||
        !read_code(&code, first->address))
        return 0;
    take(&code, end_branch, sizeof end_branch);
    if (!TAKE_BYTES(&code, PUSH_NUMBER))
        return 0;
    code.used += sizeof(int32_t);
    TAKE_BYTES(&code, BOUND_PREFIX);
    if (!TAKE_BYTES(&code, JUMP) || !read_code(&code, take_relative(&code)) ||
        !TAKE_BYTES(&code, 0xff, 0x35)) /* push [rip + ...] */
        return 0;
    code.used += sizeof(int32_t);
    TAKE_BYTES(&code, BOUND_PREFIX);
    uint64_t resolver;
    return TAKE_BYTES(&code, 0xff, 0x25) /* jmp [rip + ...] */ &&
                   !copy_checked(&resolver, (void *)take_relative(&code), sizeof resolver)
               ? last_jump_of(resolver)
               : 0;
}
