/* The parts of core/emit.h that need no insertion. This code leaves the flags alone, so it branches
 * only on whether RCX is 0. */
#include "translator/x86_64/emit.h"

#include "translator/x86_64/operands.h"

void emit_exit(struct translation *translation, exit_handler *handler)
{
    emit_exit_if(translation, hot_cursor(translation), ALWAYS,
                 exit_to(translation, translation->address), handler);
}

void emit_jump_to(struct translation *translation, enum version version, uint64_t address)
{
    struct exit exit = exit_to(translation, address);
    exit.version = version;
    emit_exit_if(translation, hot_cursor(translation), ALWAYS, exit, NULL);
}

/* The program's RCX is in the TLS. */
static void emit_exit_unless_byte(struct translation *translation, const void *byte, uint8_t value,
                                  exit_handler *handler)
{
    uint8_t **cursor = hot_cursor(translation);
    emit_constant(cursor, RCX, (uint64_t)byte);
    EMIT(cursor, 0x0f, 0xb6, 0x09); /* movzx ecx, byte [rcx] */
    emit_lea(cursor, RCX, RCX, -value);
    uint8_t *skip = emit_skip_if_rcx_is_0(cursor);
    emit_restore(cursor, RCX, TLS_RCX);
    emit_exit(translation, handler);
    emit_landing(cursor, skip);
}

/* A thread that comes back from the exit restores RCX again, which changes nothing. */
void emit_exit_unless(struct translation *translation, const void *byte, uint8_t value,
                      exit_handler *handler)
{
    emit_save(hot_cursor(translation), RCX, TLS_RCX);
    emit_exit_unless_byte(translation, byte, value, handler);
    emit_restore(hot_cursor(translation), RCX, TLS_RCX);
}

/* Makes RCX 0 if it was neither negative nor huge. */
static void emit_take_sign(uint8_t **cursor)
{
    EMIT(cursor, REX_WIDE, 0x0f, 0xc9, 0x0f, 0xb6, 0xc9); /* bswap rcx; movzx ecx, cl */
}

void emit_exit_at_limit(struct translation *translation, uint32_t offset, int32_t more,
                        uint32_t limit_offset, exit_handler *handler)
{
    uint8_t **cursor = hot_cursor(translation);
    emit_save(cursor, RCX, TLS_RCX);
    emit_save(cursor, R11, TLS_R11);
    emit_restore(cursor, RCX, limit_offset);
    emit_restore(cursor, R11, offset);
    EMIT(cursor, 0x49, 0xf7, 0xd3); /* not r11 */
    emit_address_of(cursor, RCX,
                    &(struct operand){.base = RCX, .index = R11, .displacement = -more});
    emit_restore(cursor, R11, TLS_R11);
    emit_take_sign(cursor);
    uint8_t *skip = emit_skip_if_rcx_is_0(cursor);
    emit_restore(cursor, RCX, TLS_RCX);
    emit_exit(translation, handler);
    emit_landing(cursor, skip);
    emit_restore(cursor, RCX, TLS_RCX);
}

void emit_exit_on_touch(struct translation *translation, const struct operands *operands,
                        const struct watched_range *ranges, size_t range_count, const void *byte,
                        uint8_t value, exit_handler *handler)
{
    uint8_t **cursor = hot_cursor(translation);
    emit_save(cursor, RCX, TLS_RCX);
    operands_emit_test(translation, operands, ranges, range_count);
    uint8_t *skip = emit_skip_if_rcx_is_0(cursor);
    emit_exit_unless_byte(translation, byte, value, handler);
    emit_landing(cursor, skip);
    emit_restore(cursor, RCX, TLS_RCX);
}

void emit_store(struct translation *translation, void *byte, uint8_t value)
{
    uint8_t **cursor = hot_cursor(translation);
    emit_save(cursor, RCX, TLS_RCX);
    emit_constant(cursor, RCX, (uint64_t)byte);
    EMIT(cursor, 0xc6, 0x01, value); /* mov byte [rcx], value */
    emit_restore(cursor, RCX, TLS_RCX);
}

void emit_note_frame(struct translation *translation, uint32_t offset)
{
    uint8_t **cursor = hot_cursor(translation);
    emit_save(cursor, R11, TLS_R11);
    emit_move(cursor, R11, RSP);
    EMIT(cursor, 0x49, 0xf7, 0xd3); /* not r11 */
    emit_lea(cursor, R11, R11, -7); /* which gives -(rsp + 8) */
    emit_save(cursor, R11, offset);
    emit_restore(cursor, R11, TLS_R11);
}

static void emit_height_above_frame(uint8_t **cursor, uint32_t offset)
{
    emit_restore(cursor, RCX, offset);
    EMIT(cursor, REX_WIDE, 0x8d, 0x0c, 0x0c); /* lea rcx, [rsp + rcx] */
}

void emit_frame_check(struct translation *translation, uint32_t offset, exit_handler *handler)
{
    uint8_t **cursor = hot_cursor(translation), **cold = cold_cursor(translation);
    emit_move(cursor, R11, RCX);
    emit_height_above_frame(cursor, offset);
    emit_take_sign(cursor);
    EMIT(cursor, 0xe3, 2, 0xeb, 5); /* only 0 takes the next jump */
    emit_jump(cursor, *cold);
    emit_move(cursor, RCX, R11);

    emit_height_above_frame(cold, offset);
    uint8_t *is_at_frame = emit_skip_if_rcx_is_0(cold);
    emit_move(cold, RCX, R11);
    emit_indirect_exit(translation, cold, handler);
    emit_landing(cold, is_at_frame);
    emit_save(cold, RCX, offset);
    emit_move(cold, RCX, R11);
    lookup_emit_jump(translation->source.cache, cold, VERSION_UNCOUNTED);
}
