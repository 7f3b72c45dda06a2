/* The lines and inlined calls of single addresses, which a recording carries for a file that its
 * reader will not find. Each is the address, a count of frames, and for each frame its line, its
 * file and the five parts of its function's identity. What is unknown is "". */
#include "object/internal.h"

struct carried_frames {
    size_t count;
    struct source_frame frames[DEEPEST_INLINING];
};

void carried_source_write(struct object *object, uint64_t address, FILE *out)
{
    struct source_frame frames[DEEPEST_INLINING];
    size_t count = object_source_frames(object, address, frames, DEEPEST_INLINING);
    if (!count)
        return;
    portable_write_number(out, address);
    portable_write_number(out, count);
    for (const struct source_frame *frame = frames; frame < frames + count; frame++) {
        portable_write_number(out, frame->line);
        portable_write_string(out, frame->file ?: "");
        struct function_identity identity =
            frame->identity ? *frame->identity : (struct function_identity){0};
        const char **parts[] = IDENTITY_PARTS(identity);
        for (size_t i = 0; i < LENGTH_OF(parts); i++)
            portable_write_string(out, *parts[i] ?: "");
    }
}

static bool keep_frame(struct intern *strings, struct source_frame *frame)
{
    struct function_identity identity = *frame->identity;
    const char **parts[] = IDENTITY_PARTS(identity);
    for (size_t i = 0; i < LENGTH_OF(parts); i++)
        if (!(*parts[i] = intern_string(strings, *parts[i])))
            return false;
    frame->function = identity.name;
    return (frame->file = intern_string(strings, frame->file)) &&
           (frame->identity = intern_keep(strings, &identity, sizeof identity));
}

static int add_frames(struct object *object, uint64_t address, const struct source_frame *frames,
                      size_t count)
{
    struct carried_frames kept = {count};
    for (size_t i = 0; i < count; i++) {
        kept.frames[i] = frames[i];
        if (!keep_frame(&object->strings, &kept.frames[i]))
            return -ENOMEM;
    }
    const void *copy = intern_copy(
        &object->strings, &kept, offsetof(struct carried_frames, frames) + count * sizeof *frames);
    return copy && map_put(&object->carried_source, address, (uintptr_t)copy) ? 0 : -ENOMEM;
}

int carried_source_read(struct object *object, struct cursor *in)
{
    uint64_t address = portable_read_number(in), count = portable_read_number(in);
    struct source_frame frames[DEEPEST_INLINING];
    struct function_identity identities[DEEPEST_INLINING];
    count = MIN(count, DEEPEST_INLINING);
    for (size_t i = 0; i < count; i++) {
        frames[i] = (struct source_frame){.line = portable_read_number(in), &identities[i]};
        frames[i].file = cursor_string(in);
        const char **parts[] = IDENTITY_PARTS(identities[i]);
        for (size_t j = 0; j < LENGTH_OF(parts); j++)
            *parts[j] = cursor_string(in);
    }
    return add_frames(object, address, frames, count);
}

int carried_source_merge(struct object *object, const struct object *later)
{
    MAP_EACH (entry, &later->carried_source) {
        const struct carried_frames *known = (const void *)(uintptr_t)entry->value;
        TRY(add_frames(object, entry->key, known->frames, known->count));
    }
    return 0;
}

size_t carried_source_frames(const struct object *object, uint64_t address,
                             struct source_frame *frames, size_t capacity)
{
    const uint64_t *entry = map_find(&object->carried_source, address);
    const struct carried_frames *known = entry ? (const void *)(uintptr_t)*entry : NULL;
    size_t count = known ? MIN(known->count, capacity) : 0;
    for (size_t i = 0; i < count; i++) {
        /* Short of room, keep the last place for the function that was really called. */
        struct source_frame frame = known->frames[i + 1 < count ? i : known->count - 1];
        frames[i] = (struct source_frame){*frame.function ? frame.function : NULL,
                                          *frame.file ? frame.file : NULL, frame.line,
                                          *frame.function ? frame.identity : NULL};
    }
    return count;
}
