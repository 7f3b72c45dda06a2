#include "unwind/code.h"

#include "base/cursor.h"

#include <string.h>

enum {
    LONGEST_CALL = 7,
    ARM64_B = 0x05,
    ARM64_BL = 0x25,
    PROLOGUE_START_LIMIT = 256, /* early exits may come before it */
    PROLOGUE_SIZE = 64,
    PROBE_DISTANCE = 4096, /* a large frame is made in such steps, to touch each page */
    PROBE_SIZE = 24,       /* of the code between two steps */
    ARGUMENTS_SIZE = 128   /* calls rarely pass more on the stack */
};

static struct cursor code_of(const struct object *object, struct object_function function)
{
    size_t size;
    const uint8_t *code = object_bytes(object, function.address, &size);
    return cursor_over(code, code ? MIN(size, function.size) : 0);
}

static int32_t read_i32(const uint8_t *code)
{
    int32_t value;
    memcpy(&value, code, sizeof value);
    return value;
}

/* Calls and jumps */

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

static int64_t arm64_distance(uint32_t instruction)
{
    return (int32_t)(instruction << 6) >> 4;
}

static bool follows_arm64_call(const uint8_t *end, uint64_t address, uint64_t *target)
{
    uint32_t instruction = read_i32(end - 4);
    bool is_bl = instruction >> 26 == ARM64_BL, is_blr = (instruction & 0xfefff000) == 0xd63f0000;
    if (is_bl)
        *target = address - 4 + arm64_distance(instruction);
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

static int64_t x86_jump_distance(const uint8_t *at, size_t left)
{
    return left >= 2 && at[0] == 0xeb                      ? 2 + (int8_t)at[1]
           : left >= 5 && at[0] == 0xe9                    ? 5LL + read_i32(at + 1)
           : left >= 6 && at[0] == 0x0f && at[1] >> 4 == 8 ? 6LL + read_i32(at + 2)
                                                           : 0;
}

static int64_t arm64_jump_distance(const uint8_t *at, size_t left, bool with_calls)
{
    uint32_t instruction = left >= 4 ? read_i32(at) : 0, opcode = instruction >> 26;
    return opcode == ARM64_B || (opcode == ARM64_BL && with_calls) ? arm64_distance(instruction)
                                                                   : 0;
}

uint64_t code_next_exit(const struct unwind_machine *machine, const struct object *object,
                        struct object_function function, bool with_calls, size_t *offset)
{
    struct cursor code = code_of(object, function);
    for (size_t size = cursor_left(&code); *offset < size;) {
        size_t i = *offset;
        *offset += machine->has_link_register ? 4 : 1;
        uint64_t target =
            i + (machine->has_link_register ? arm64_jump_distance(code.at + i, size - i, with_calls)
                                            : x86_jump_distance(code.at + i, size - i));
        if (target >= function.size)
            return function.address + target;
    }
    return 0;
}

/* Frames. Compilers mix other instructions into prologues, so each is searched for. */

/* The constant of `add`, `and` or `sub`, by its ModRM byte, or 0 for any other instruction. */
static int64_t x86_constant(const uint8_t *at, uint8_t rex, uint8_t modrm)
{
    if (at[0] != rex || at[2] != modrm)
        return 0;
    return at[1] == 0x83 ? (int8_t)at[3] : at[1] == 0x81 ? read_i32(at + 3) : 0;
}

/* `sub rsp, REGISTER`, or `mov rsp, REGISTER` other than an epilogue's. */
static bool x86_allocates(const uint8_t *at)
{
    bool is_epilogue = at[0] == 0x48 && at[2] == 0xec;
    return (at[0] & 0xfb) == 0x48 && (at[1] == 0x29 || (at[1] == 0x89 && !is_epilogue)) &&
           (at[2] & 0xc7) == 0xc4;
}

/* Of `and rsp`, for which GCC may clear its lowest byte. */
static int64_t x86_alignment(const uint8_t *at)
{
    bool clears_byte = !memcmp(at, "\x40\xb4\x00", 3) || !memcmp(at, "\x40\x30\xe4", 3);
    return clears_byte ? 256 : -x86_constant(at, 0x48, 0xe4);
}

static const uint8_t *x86_prologue(struct cursor code)
{
    static const uint8_t mov_rbp_rsp[] = {0x48, 0x89, 0xe5};
    return memmem(code.at, MIN(cursor_left(&code), PROLOGUE_START_LIMIT), mov_rbp_rsp, 3);
}

/* Of a part with no prologue, it is what that part adds. */
static struct frame_size x86_frame_size(struct cursor code)
{
    static const uint8_t lea_r11[] = {0x4c, 0x8d, 0x9c, 0x24};
    const uint8_t *prologue = x86_prologue(code), *end = code.at + cursor_left(&code);
    int64_t stepped = 0, looped = 0, alignment = 0;
    const uint8_t *prologue_end = prologue ? prologue + PROLOGUE_SIZE : code.at;
    for (const uint8_t *at = prologue ?: code.at; end - at >= 8; at++) {
        if ((at[0] & 0xf0) != 0x40) /* all of these have a REX prefix */
            continue;
        if (x86_allocates(at))
            return ANY_FRAME_SIZE;
        alignment = MAX(alignment, x86_alignment(at));
        int64_t step = x86_constant(at, 0x48, 0xec) ?: -x86_constant(at, 0x48, 0xc4);
        if (at >= prologue_end) {
            if (step > ARGUMENTS_SIZE)
                return ANY_FRAME_SIZE; /* alloca of a constant */
        } else if (step > 0) {
            stepped += looped && step == PROBE_DISTANCE ? 0 : step;
            prologue_end = step == PROBE_DISTANCE ? at + PROBE_SIZE : at; /* others come last */
        } else {
            /* A loop of steps runs until the stack pointer reaches r11. */
            looped +=
                memcmp(at, lea_r11, 4) ? x86_constant(at, 0x49, 0xeb) : -(int64_t)read_i32(at + 4);
        }
    }
    uint64_t least = stepped + MAX(looped, 0);
    return (struct frame_size){least, least + alignment};
}

static struct frame_size arm64_frame_size(const uint8_t *code, size_t size)
{
    size_t prologue_end = 0;
    uint64_t least = 0;
    for (size_t i = 0; i + 4 <= size; i += 4) {
        uint32_t instruction = read_i32(code + i);
        uint32_t constant = (instruction >> 10 & 0xfff) << (instruction >> 22 & 1) * 12;
        if (!prologue_end && (instruction & 0xffc003ff) == 0x910003fd) { /* add x29, sp, # */
            prologue_end = i + PROLOGUE_SIZE;
            least = constant;
        }
        bool steps = (instruction & 0xff8003ff) == 0xd10003ff;         /* sub sp, sp, # */
        bool uses_register = (instruction & 0xdfe003ff) == 0xcb2003ff; /* sub or cmp */
        bool moves = (instruction & 0xfffffc1f) == 0x9100001f && (instruction >> 5 & 31) != 29;
        bool aligns = (instruction & 0xff80001f) == 0x9200001f;
        if (prologue_end && (uses_register || moves || aligns || (steps && i >= prologue_end)))
            return ANY_FRAME_SIZE;
        least += prologue_end && steps ? constant : 0;
    }
    return (struct frame_size){least, least};
}

struct frame_size code_frame_size(const struct unwind_machine *machine, const struct object *object,
                                  struct object_function function, struct object_function part)
{
    struct cursor code = code_of(object, function), moved = code_of(object, part);
    if (!code.at || !moved.at)
        return ANY_FRAME_SIZE;
    if (machine->has_link_register)
        return arm64_frame_size(code.at, cursor_left(&code));
    if (x86_prologue(moved))
        return x86_frame_size(moved);
    return x86_prologue(code) && !x86_frame_size(moved).most ? x86_frame_size(code)
                                                             : ANY_FRAME_SIZE;
}
