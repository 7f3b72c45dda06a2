#include "unwind/code.h"

#include <string.h>

enum {
    LONGEST_CALL = 7,
    PROLOGUE_START_LIMIT = 256, /* early exits may come before it */
    PROLOGUE_SIZE = 64
};

static int32_t read_i32(const uint8_t *code)
{
    int32_t value;
    memcpy(&value, code, sizeof value);
    return value;
}

/* Of `call r/m64`, from its ModRM byte. */
static size_t indirect_call_size(uint8_t modrm)
{
    unsigned mode = modrm >> 6, base = modrm & 7;
    size_t displacement = mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0;
    return 2 + (mode != 3 && base == 4) + displacement;
}

static bool follows_x86_call(const uint8_t *end, uint64_t address, uint64_t *target)
{
    if (end[-5] == 0xe8) {
        *target = address + read_i32(end - 4);
        return true;
    }
    for (size_t size = 2; size <= LONGEST_CALL; size++) {
        const uint8_t *call = end - size;
        bool is_table_call = size == LONGEST_CALL && call[1] == 0x14; /* with no base register */
        if (call[0] == 0xff && (call[1] >> 3 & 7) == 2 &&
            (indirect_call_size(call[1]) == size || is_table_call))
            return true;
    }
    return false;
}

static bool follows_arm64_call(const uint8_t *end, uint64_t address, uint64_t *target)
{
    uint32_t instruction = read_i32(end - 4);
    bool is_bl = instruction >> 26 == 0x25, is_blr = (instruction & 0xfefff000) == 0xd63f0000;
    if (is_bl)
        *target = address - 4 + ((int32_t)(instruction << 6) >> 4);
    return is_bl || is_blr;
}

bool code_follows_call(const struct unwind_machine *machine, const struct object *object,
                       uint64_t address, uint64_t *target)
{
    size_t size;
    const uint8_t *code = object_bytes(object, address - LONGEST_CALL, &size);
    *target = 0;
    return code && size >= LONGEST_CALL &&
           (machine->has_link_register ? follows_arm64_call : follows_x86_call)(code + LONGEST_CALL,
                                                                                address, target);
}

/* Compilers mix other instructions into the prologue, so `sub rsp` is searched for. */
uint64_t code_frame_size(const struct object *object, struct object_function function)
{
    static const uint8_t mov_rbp_rsp[] = {0x48, 0x89, 0xe5};
    size_t size;
    const uint8_t *code = object_bytes(object, function.address, &size);
    if (!code)
        return 0;
    size = MIN(size, function.size);
    const uint8_t *start =
        memmem(code, MIN(size, PROLOGUE_START_LIMIT), mov_rbp_rsp, sizeof mov_rbp_rsp);
    for (size_t i = 0; start && i < PROLOGUE_SIZE && start + i + 7 <= code + size; i++) {
        const uint8_t *at = start + i;
        if (at[0] == 0x48 && at[1] == 0x83 && at[2] == 0xec)
            return MAX((int8_t)at[3], 0);
        if (at[0] == 0x48 && at[1] == 0x83 && at[2] == 0xc4 && at[3] == 0x80) /* add rsp, -128 */
            return 128;
        if (at[0] == 0x48 && at[1] == 0x81 && at[2] == 0xec)
            return MAX(read_i32(at + 3), 0);
    }
    return 0;
}
