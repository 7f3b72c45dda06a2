#include "python/code.h"

#include "python/lines.h"

#include <stddef.h>

enum {
    LONGEST_TEXT = 1024, /* in characters; the rest is cut off */
    LONGEST_CHARACTER = 4,
    TEXT_SIZE = LONGEST_TEXT * LONGEST_CHARACTER + 1,
    LARGEST_LINE_TABLE = 1 << 20,
    CACHED_KEY_BYTES = 4 << 20,
    REFERENCE_TAGS = 3, /* from 3.14, in the low bits of a frame's references */
    OWNED_BY_GENERATOR = 1
};

/* A freed code object's address is soon used again, and often those of its strings too. From 3.12
 * a serial number tells the two apart. Before that only their texts do, so those are in the key. */
struct code_key {
    uint64_t code, name, file, lines, instruction;
    uint32_t pid, version, first_line, padding;
    char texts[2 * TEXT_SIZE];
};

static void reject(struct remote *remote)
{
    remote->failure = remote->failure ?: -EBADMSG;
}

static char *put_character(char *text, uint32_t character)
{
    /* Python keeps each byte of a file name that is not UTF-8 as such a surrogate. */
    bool is_raw_byte = character >= 0xdc80 && character <= 0xdcff;
    if (character < 0x80 || is_raw_byte) {
        *text++ = (char)(character ?: '?');
        return text;
    }
    unsigned following = character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
    *text++ = (char)(0xff80 >> following | character >> 6 * following);
    while (following--)
        *text++ = (char)(0x80 | (character >> 6 * following & 0x3f));
    return text;
}

/* Writes it as UTF-8 with a NUL, and returns what follows that. */
static char *read_text(struct remote *remote, const struct python_layout *layout, uint64_t string,
                       char *text)
{
    uint64_t length = remote_u64(remote, string + PYTHON_OBJECT_LENGTH);
    uint8_t state = remote_u8(remote, string + PYTHON_STRING_STATE);
    size_t width = state >> PYTHON_STRING_WIDTH_SHIFT & 7;
    if (width != 1 && width != 2 && width != 4)
        reject(remote);
    length = remote->failure ? 0 : MIN(length, LONGEST_TEXT);
    uint64_t data = string + layout->compact_data;
    if (!(state & PYTHON_STRING_IS_COMPACT)) /* as a subclass of str is */
        data = remote_u64(remote, data);
    else if (state & PYTHON_STRING_IS_ASCII)
        data = string + layout->ascii_data;
    uint8_t bytes[LONGEST_TEXT * LONGEST_CHARACTER];
    remote_read(remote, data, bytes, length * width);
    for (struct cursor in = cursor_over(bytes, length * width); cursor_left(&in);)
        text = put_character(text, width == 1   ? cursor_u8(&in)
                                   : width == 2 ? cursor_u16(&in)
                                                : cursor_u32(&in));
    *text = '\0';
    return text + 1;
}

static char *read_texts(struct remote *remote, const struct python_layout *layout,
                        struct code_key *key)
{
    return read_text(remote, layout, key->file, read_text(remote, layout, key->name, key->texts));
}

static bool is_code_object(struct remote *remote, uint64_t object)
{
    char name[sizeof "code"];
    uint64_t type = remote_u64(remote, object + PYTHON_OBJECT_TYPE);
    remote_read(remote, remote_u64(remote, type + PYTHON_TYPE_NAME), name, sizeof name);
    return !memcmp(name, "code", sizeof name);
}

static uint32_t read_line(struct code_cache *cache, struct remote *remote,
                          const struct python_layout *layout, const struct code_key *key)
{
    uint64_t size = remote_u64(remote, key->lines + PYTHON_OBJECT_LENGTH);
    size = MIN(size, LARGEST_LINE_TABLE);
    if (!ARRAY_RESERVE(&cache->table, size))
        return 0;
    /* Only a cache miss needs the table, so the next walk should not fetch it. */
    size_t used = remote->used->count;
    remote_read(remote, key->lines + PYTHON_BYTES_DATA, cache->table.items, size);
    remote->used->count = used;
    return python_line_at(cursor_over(cache->table.items, size), layout->minor, key->first_line,
                          key->instruction);
}

static uint64_t learn(struct code_cache *cache, struct remote *remote,
                      const struct python_layout *layout, struct code_key *key, size_t key_size)
{
    if (!is_code_object(remote, key->code))
        reject(remote);
    if (key->version)
        read_texts(remote, layout, key);
    uint32_t line = read_line(cache, remote, layout, key);
    if (remote->failure)
        return 0;
    const char *name = key->texts, *file = name + strlen(name) + 1;
    ssize_t function = python_functions_add(cache->functions, *name ? name : "?",
                                            *file ? file : "?", key->first_line);
    if (function < 0) {
        remote->failure = (int)function;
        return 0;
    }
    if (cache->key_bytes > CACHED_KEY_BYTES) {
        intern_free(&cache->keys);
        cache->addresses.count = cache->key_bytes = 0;
    }
    uint64_t address = python_code_address(function, line);
    cache->key_bytes += key_size;
    if (ARRAY_PUSH(&cache->addresses, address) && intern_bytes(&cache->keys, key, key_size) < 0)
        cache->addresses.count--;
    return address;
}

/* The index of the frame's present instruction, or a negative one if the frame is hidden. */
static int64_t read_instruction(struct remote *remote, const struct python_layout *layout,
                                uint64_t frame, uint64_t code)
{
    if (!layout->code_instructions) {
        int32_t index = (int32_t)remote_u32(remote, frame + layout->frame_instruction);
        return MAX(index, 0);
    }
    uint64_t at = remote_u64(remote, frame + layout->frame_instruction);
    int64_t index = (int64_t)(at - code - layout->code_instructions) / PYTHON_INSTRUCTION_SIZE;
    if (index < -1 || index > (int64_t)remote_u64(remote, code + PYTHON_OBJECT_LENGTH))
        reject(remote);
    bool has_begun = index >= (int32_t)remote_u32(remote, code + layout->code_first_traceable) ||
                     remote_u8(remote, frame + layout->frame_owner) == OWNED_BY_GENERATOR;
    return has_begun ? index : -1;
}

uint64_t code_of_frame(struct code_cache *cache, struct remote *remote,
                       const struct python_layout *layout, pid_t pid, uint64_t frame)
{
    uint64_t code = remote_u64(remote, frame + layout->frame_code) & ~(uint64_t)REFERENCE_TAGS;
    int64_t instruction = read_instruction(remote, layout, frame, code);
    if (instruction < 0)
        return 0;
    struct code_key key; /* too large to zero for each frame */
    key.code = code;
    key.name = remote_u64(remote, code + layout->code_name);
    key.file = remote_u64(remote, code + layout->code_file);
    key.lines = remote_u64(remote, code + layout->code_lines);
    key.instruction = instruction;
    key.pid = pid;
    key.version = layout->code_version ? remote_u32(remote, code + layout->code_version) : 0;
    key.first_line = remote_u32(remote, code + layout->code_first_line);
    key.padding = 0;
    size_t size = (key.version ? key.texts : read_texts(remote, layout, &key)) - (char *)&key;
    if (remote->failure)
        return 0;
    ssize_t known = intern_find(&cache->keys, &key, size);
    return known < 0 ? learn(cache, remote, layout, &key, size) : cache->addresses.items[known];
}

void code_cache_free(struct code_cache *cache)
{
    intern_free(&cache->keys);
    array_free(&cache->addresses);
    array_free(&cache->table);
}
