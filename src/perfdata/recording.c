#include "perfdata/recording.h"

#include "base/scope.h"
#include "object/object.h"

enum {
    NOTE_LIMIT = 100
};

const char *recording_keep_text(struct recording *recording, struct cursor text)
{
    size_t length = text.at ? strnlen((const char *)text.at, cursor_left(&text)) : 0;
    return intern_keep(&recording->strings, text.at, length);
}

int recording_add_fault(struct recording *recording, const char *format, ...)
{
    char text[512];
    FORMAT_INTO(text, format);
    const char *fault = intern_string(&recording->strings, text);
    return fault && ARRAY_PUSH(&recording->faults, fault) ? 0 : -ENOMEM;
}

static void reverse_bytes(uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size / 2; i++)
        bytes[i] = EXCHANGE(bytes[size - 1 - i], bytes[i]);
}

static uint8_t reverse_bits(uint8_t byte)
{
    uint8_t reversed = 0;
    for (int bit = 0; bit < 8; bit++)
        reversed |= (byte >> bit & 1) << (7 - bit);
    return reversed;
}

static void swap_attribute(struct perf_event_attr *attr)
{
    /* The fields' widths in order, with 0 for the eight bytes of bit-fields. */
    static const uint8_t widths[] = {4, 4, 8, 8, 8, 8, 0, 4, 4, 8, 8, 8, 8, 4, 4, 8, 4, 2, 2};
    uint8_t *field = (uint8_t *)attr;
    for (size_t i = 0; i < LENGTH_OF(widths); field += widths[i++] ?: 8) {
        reverse_bytes(field, widths[i]);
        for (size_t byte = 0; !widths[i] && byte < 8; byte++)
            field[byte] = reverse_bits(field[byte]);
    }
    attr->precise_ip = reverse_bits(attr->precise_ip) >> 6;
}

int recording_add_event(struct recording *recording, struct cursor attr, struct cursor ids)
{
    if (cursor_left(&attr) < PERF_ATTR_SIZE_VER0)
        return -EBADMSG;
    if (recording->events.count == RECORDING_EVENT_LIMIT)
        return -E2BIG;
    struct described_event event = {0};
    memcpy(&event.attr, attr.at, MIN(cursor_left(&attr), sizeof event.attr));
    if (attr.swapped)
        swap_attribute(&event.attr);
    if (!ARRAY_PUSH(&recording->events, event))
        return -ENOMEM;
    while (cursor_left(&ids) >= sizeof(uint64_t))
        if (!map_put(&recording->event_by_id, cursor_u64(&ids), recording->events.count - 1))
            return -ENOMEM;
    return 0;
}

int recording_update_event(struct recording *recording, struct cursor body)
{
    enum {
        UPDATE_NAME = 2
    };
    uint64_t what = cursor_u64(&body);
    const uint64_t *event = map_find(&recording->event_by_id, cursor_u64(&body));
    if (body.overrun)
        return -EBADMSG;
    if (what != UPDATE_NAME || !event)
        return 0;
    recording->events.items[*event].name = recording_keep_text(recording, body);
    return recording->events.items[*event].name ? 0 : -ENOMEM;
}

int recording_add_build(struct recording *recording, uint16_t misc, struct cursor body)
{
    cursor_u32(&body); /* the machine */
    const uint8_t *id = cursor_bytes(&body, BUILD_ID_LIMIT + 4);
    if (!id)
        return -EBADMSG;
    unsigned mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
        return 0;
    const char *path = recording_keep_text(recording, body);
    if (path && mode == PERF_RECORD_MISC_KERNEL && strstr(basename(path), "vmlinux"))
        path = intern_string(&recording->strings, KERNEL_PATH);
    size_t size = misc & PERFDATA_MISC_BUILD_ID_SIZE ? id[BUILD_ID_LIMIT] : BUILD_ID_LIMIT;
    struct build_id build = build_id_from(id, size);
    const void *kept = intern_keep(&recording->strings, &build, sizeof build);
    return path && kept && map_put(&recording->build_by_path, (uintptr_t)path, (uintptr_t)kept)
               ? 0
               : -ENOMEM;
}

const struct build_id *recording_build_id(const struct recording *recording, const char *path)
{
    ssize_t text = intern_find(&recording->strings, path, strlen(path));
    if (text < 0)
        return NULL;
    const void *kept = recording->strings.by_number.items[text].bytes;
    const uint64_t *id = map_find(&recording->build_by_path, (uintptr_t)kept);
    return id ? (const struct build_id *)(uintptr_t)*id : NULL;
}

/* Fills a struct of u64 fields, of which the recording may have more or fewer. */
static void read_words(struct cursor part, void *words, size_t size)
{
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word = cursor_u64(&part);
        memcpy((char *)words + at, &word, sizeof word);
    }
}

static int read_stats(struct recording *recording, struct cursor contents)
{
    struct cursor first = contents;
    struct perfdata_stats *stats = &recording->stats;
    read_words(cursor_part(&contents, cursor_u64(&first)), stats, sizeof *stats);
    for (size_t i = 0; i < MIN(stats->event_count, recording->events.count); i++)
        read_words(cursor_part(&contents, stats->event_size), &recording->events.items[i].stats,
                   sizeof(struct perfdata_event_stats));
    recording->is_ours = true;
    return contents.overrun ? -EBADMSG : 0;
}

int recording_add_extension(struct recording *recording, unsigned kind, struct cursor contents)
{
    if (kind == PERFDATA_EXTENSION_STATS)
        return read_stats(recording, contents);
    if (kind == PERFDATA_EXTENSION_MODEL) {
        recording->model = intern_keep(&recording->strings, contents.at, cursor_left(&contents));
        return recording->model ? 0 : -ENOMEM;
    }
    if (kind != PERFDATA_EXTENSION_NAMES &&
        (kind != PERFDATA_EXTENSION_NOTE || recording->notes.count == NOTE_LIMIT)) {
        recording->unknown_records++;
        return 0;
    }
    ssize_t number = intern_bytes(&recording->strings, contents.at, cursor_left(&contents));
    TRY(number);
    struct interned kept = recording->strings.by_number.items[number];
    recording->names_size += sizeof kept + kept.size;
    bool added = kind == PERFDATA_EXTENSION_NAMES ? ARRAY_PUSH(&recording->names, kept)
                                                  : ARRAY_PUSH(&recording->notes, kept.bytes);
    return added ? 0 : -ENOMEM;
}

void recording_free(struct recording *recording)
{
    array_free(&recording->events);
    array_free(&recording->tracepoints);
    array_free(&recording->names);
    array_free(&recording->notes);
    array_free(&recording->faults);
    map_free(&recording->event_by_id);
    map_free(&recording->build_by_path);
    intern_free(&recording->strings);
}
