#include "python/lines.h"

#include "python/layout.h"

/* Each entry is how many bytes of code it covers, and how far the line moves. */
static uint32_t line_in_pairs(struct cursor table, uint32_t line, uint64_t offset)
{
    for (uint64_t end = 0; cursor_left(&table) >= 2;) {
        end += cursor_u8(&table);
        int8_t step = (int8_t)cursor_u8(&table);
        bool has_line = step != INT8_MIN;
        line += has_line ? step : 0;
        if (offset < end)
            return has_line ? line : 0;
    }
    return 0;
}

/* Six bits in each byte, the lowest first, and the sign in the lowest of all. */
static uint32_t signed_varint(struct cursor *table)
{
    uint32_t value = 0, byte = 0x40;
    for (unsigned shift = 0; byte & 0x40 && shift < 32; shift += 6) {
        byte = cursor_u8(table);
        value |= (byte & 0x3f) << shift;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

enum {
    ENTRY_START = 0x80, /* only an entry's first byte has this bit, above its form and its length */
    FORM_SAME_LINE = 10, /* the next two forms move on by one line, and by two */
    FORM_NO_COLUMNS = 13,
    FORM_LONG = 14,
    FORM_NO_LINE = 15
};

static uint32_t line_in_locations(struct cursor table, uint32_t line, uint64_t instruction)
{
    for (uint64_t end = 0; cursor_left(&table);) {
        uint8_t first = cursor_u8(&table), form = first >> 3 & 0xf;
        if (!(first & ENTRY_START))
            continue;
        if (form == FORM_NO_COLUMNS || form == FORM_LONG)
            line += signed_varint(&table);
        else if (form > FORM_SAME_LINE && form < FORM_NO_COLUMNS)
            line += form - FORM_SAME_LINE;
        end += (first & 7) + 1;
        if (instruction < end)
            return form == FORM_NO_LINE ? 0 : line;
    }
    return 0;
}

uint32_t python_line_at(struct cursor table, unsigned minor, uint32_t first_line,
                        uint64_t instruction)
{
    return minor == 10 ? line_in_pairs(table, first_line, instruction * PYTHON_INSTRUCTION_SIZE)
                       : line_in_locations(table, first_line, instruction);
}
