/* The text of each thread and each frame is made once, and then only copied. */
#include "render/export/script.h"

#include "base/scope.h"
#include "os/clock.h"
#include "perfdata/tracepoint.h"
#include "profile/accesses.h"
#include "profile/replay.h"

enum {
    FLUSH_SIZE = 1 << 16,
    NUMBER_ROOM = 32
};

/* What a remembered text is of. The rest of its key is the thing's number. */
enum text_kind {
    TEXT_THREAD,
    TEXT_PADDED_THREAD,
    TEXT_EVENT,
    TEXT_INSTRUCTION,
    TEXT_RETURN,
    TEXT_INLINED,
    TEXT_KINDS
};

struct script {
    FILE *out;
    struct script_fields chosen;
    unsigned fields, written; /* of the sample that is being written, and of any */
    struct replay replay;
    ARRAY(char) pending;
    bool is_out_of_memory;
    struct intern strings;
    ARRAY(struct interned) texts[TEXT_KINDS];
    ARRAY(struct tracepoint_layout) layouts; /* as the recording numbers events */
};

static void script_free(struct script *script)
{
    replay_close(&script->replay);
    array_free(&script->pending);
    intern_free(&script->strings);
    for (size_t kind = 0; kind < TEXT_KINDS; kind++)
        array_free(&script->texts[kind]);
    ARRAY_EACH (layout, &script->layouts)
        tracepoint_layout_free(layout);
    array_free(&script->layouts);
}

static inline void put(struct script *script, const void *bytes, size_t size)
{
    if (!ARRAY_RESERVE(&script->pending, script->pending.count + size + 1)) {
        script->is_out_of_memory = true;
        return;
    }
    memcpy(script->pending.items + script->pending.count, bytes, size);
    script->pending.count += size;
}

static inline void put_text(struct script *script, const char *text)
{
    put(script, text, strlen(text));
}

static inline void put_number(struct script *script, uint64_t value, unsigned base, size_t width,
                              char padding)
{
    char digits[NUMBER_ROOM];
    memset(digits, padding, sizeof digits);
    size_t length = 0;
    do
        digits[NUMBER_ROOM - ++length] = "0123456789abcdef"[value % base];
    while (value /= base);
    length = MAX(length, width);
    put(script, digits + NUMBER_ROOM - length, length);
}

/* Writes the remembered text. False if there is none. */
static inline bool put_known(struct script *script, enum text_kind kind, size_t number)
{
    if (number >= script->texts[kind].count || !script->texts[kind].items[number].bytes)
        return false;
    put(script, script->texts[kind].items[number].bytes, script->texts[kind].items[number].size);
    return true;
}

/* Writes a text that may hold anything, and remembers it. NULL means that memory ran out. */
static void put_new(struct script *script, enum text_kind kind, size_t number, const char *text)
{
    AUTO_FREE char *safe = text ? text_printable_copy(text) : NULL;
    const char *kept = safe ? intern_string(&script->strings, safe) : NULL;
    struct interned *known = kept ? ARRAY_GROW_TO(&script->texts[kind], number) : NULL;
    script->is_out_of_memory |= !known;
    if (known) {
        *known = (struct interned){kept, strlen(kept)};
        put(script, known->bytes, known->size);
    }
}

static const char *thread_text(struct script *script, const struct profile_thread *thread,
                               bool has_stack)
{
    char ids[32] = "";
    unsigned id_fields = script->fields & (SCRIPT_PID | SCRIPT_TID);
    if (id_fields == (SCRIPT_PID | SCRIPT_TID))
        snprintf(ids, sizeof ids, "%5d/%-5d ", thread->pid, thread->tid);
    else if (id_fields)
        snprintf(ids, sizeof ids, "%5d ", id_fields == SCRIPT_PID ? thread->pid : thread->tid);
    return script->fields & SCRIPT_COMM
               ? intern_format(&script->strings, "%*s %s", has_stack ? 0 : 16, thread->name, ids)
               : intern_string(&script->strings, ids);
}

static void put_origin(struct script *script, const struct sample_id *origin, uint32_t thread,
                       bool has_stack)
{
    enum text_kind kind = has_stack ? TEXT_THREAD : TEXT_PADDED_THREAD;
    const struct profile_thread *named = &script->replay.names.profile->threads.items[thread];
    if (!put_known(script, kind, thread))
        put_new(script, kind, thread, thread_text(script, named, has_stack));
    if (script->fields & SCRIPT_CPU) {
        put_text(script, "[");
        put_number(script, origin->cpu, 10, 3, '0');
        put_text(script, "] ");
    }
    if (script->fields & SCRIPT_TIME) {
        put_number(script, origin->time / NS_PER_SECOND, 10, 5, ' ');
        put_text(script, ".");
        put_number(script, origin->time % NS_PER_SECOND / NS_PER_US, 10, 6, '0');
        put_text(script, ": ");
    }
}

static void put_event(struct script *script, size_t event)
{
    if (put_known(script, TEXT_EVENT, event))
        return;
    const struct profile *profile = script->replay.names.profile;
    size_t width = 0;
    ARRAY_EACH (other, &profile->events)
        width = MAX(width, strlen(other->name));
    const char *name = profile->events.items[script->replay.events.items[event].number].name;
    put_new(script, TEXT_EVENT, event, intern_format(&script->strings, "%*s: ", (int)width, name));
}

static void put_instruction(struct script *script, const struct frame *frame)
{
    enum text_kind kind = frame->is_return ? TEXT_RETURN : TEXT_INSTRUCTION;
    if (put_known(script, kind, frame->location))
        return;
    const struct profile *profile = script->replay.names.profile;
    const struct location *location = &script->replay.names.locations.items[frame->location];
    struct profile_function function = profile->functions.items[location->function];
    char offset[16] = "";
    bool has_name = script->fields & SCRIPT_SYM, has_path = script->fields & SCRIPT_DSO;
    if (has_name && script->fields & SCRIPT_SYMOFF && location->into_function != UINT32_MAX)
        snprintf(offset, sizeof offset, "+0x%x", location->into_function + frame->is_return);
    put_new(script, kind, frame->location,
            intern_format(&script->strings, has_path ? "%s%s%s (%s)" : "%s%s%s",
                          has_name ? " " : "", has_name ? function.name : "", offset,
                          profile->objects.items[function.object].path));
}

static void put_inlined(struct script *script, struct location *location, uint64_t address)
{
    struct names *names = &script->replay.names;
    if (!location->knows_inlined && names_find_inlined(names, location) < 0)
        script->is_out_of_memory = true;
    for (size_t i = 0; i < location->inlined_count; i++) {
        uint32_t function = names->inlined.items[location->first_inlined + i];
        put_text(script, "\t");
        put_number(script, address, 16, 16, ' ');
        if (!put_known(script, TEXT_INLINED, function))
            put_new(script, TEXT_INLINED, function,
                    intern_format(&script->strings, " %s (inlined)",
                                  names->profile->functions.items[function].name));
        put_text(script, "\n");
    }
}

static void put_stack(struct script *script, const struct resolved_sample *sample,
                      const struct perf_event_attr *attr)
{
    struct names *names = &script->replay.names;
    bool shows_inlined = names->options->inlining == INLINE_IN_STACKS
                             ? attr->sample_type & PERF_SAMPLE_STACK_USER
                             : names->options->inlining == INLINE_ALWAYS;
    put_text(script, "\n");
    for (const struct frame *frame = sample->frames; frame < sample->frames + sample->frame_count;
         frame++) {
        struct location *location = &names->locations.items[frame->location];
        uint64_t address = location->module ? location->offset + frame->is_return : frame->address;
        if (shows_inlined && script->fields & SCRIPT_SYM)
            put_inlined(script, location, address);
        put_text(script, "\t");
        put_number(script, address, 16, 16, ' ');
        put_instruction(script, frame);
        put_text(script, "\n");
    }
}

static void put_access(struct script *script, const struct sample *fields)
{
    if (script->fields & SCRIPT_ADDR)
        put_number(script, fields->address, 16, 16, ' ');
    if (script->fields & SCRIPT_DATA_SRC) {
        put_number(script, fields->data_source, 16, 16, ' ');
        put_text(script, " |");
        put_text(script, memory_level_name(memory_level_key(fields->data_source)).text);
        put_text(script, "|");
    }
    if (script->fields & SCRIPT_WEIGHT)
        put_number(script, fields->weight, 10, 16, ' ');
}

static int put_trace(struct script *script, const struct resolved_sample *sample)
{
    const struct recording *recording = &script->replay.recording;
    while (script->layouts.count <= sample->event) {
        const struct recorded_tracepoint *tracepoint =
            recording_tracepoint(recording, &recording->events.items[script->layouts.count].attr);
        if (!ARRAY_PUSH(&script->layouts, (struct tracepoint_layout){0}))
            return -ENOMEM;
        if (tracepoint)
            TRY(tracepoint_layout_parse(ARRAY_LAST(&script->layouts), tracepoint->format));
    }
    char text[2048];
    tracepoint_describe(&script->layouts.items[sample->event], sample->fields->raw, text,
                        sizeof text);
    AUTO_FREE char *safe = text_printable_copy(text);
    if (!safe)
        return -ENOMEM;
    put_text(script, safe);
    return 0;
}

static int flush(struct script *script)
{
    size_t size = EXCHANGE(script->pending.count, 0);
    return !size || fwrite(script->pending.items, size, 1, script->out) == 1 ? 0 : -errno;
}

static unsigned unrecorded_fields(const struct perf_event_attr *attr)
{
    uint64_t type = attr->sample_type;
    return (type & PERF_SAMPLE_CPU ? 0 : SCRIPT_CPU) | (type & PERF_SAMPLE_TIME ? 0 : SCRIPT_TIME) |
           (type & PERF_SAMPLE_ADDR ? 0 : SCRIPT_ADDR) |
           (type & PERF_SAMPLE_DATA_SRC ? 0 : SCRIPT_DATA_SRC) |
           (type & (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT) ? 0 : SCRIPT_WEIGHT) |
           (attr->type == PERF_TYPE_TRACEPOINT ? 0 : SCRIPT_TRACE);
}

/* Texts are remembered for all events alike, so those of threads and instructions don't depend
 * on this. */
static unsigned usual_fields(const struct perf_event_attr *attr, bool has_stacks)
{
    unsigned fields = SCRIPT_COMM | SCRIPT_TID | SCRIPT_CPU | SCRIPT_TIME | SCRIPT_EVENT |
                      SCRIPT_TRACE | SCRIPT_SYM | SCRIPT_SYMOFF | SCRIPT_DSO;
    if (attr->type == PERF_TYPE_TRACEPOINT)
        return fields | (has_stacks ? SCRIPT_IP : 0);
    /* perf's memory samples are of raw events. */
    return fields | SCRIPT_PERIOD | SCRIPT_IP |
           (attr->type == PERF_TYPE_RAW ? SCRIPT_ADDR | SCRIPT_DATA_SRC | SCRIPT_WEIGHT : 0);
}

static int write_sample(void *context, const struct resolved_sample *sample)
{
    struct script *script = context;
    const struct perf_event_attr *attr = &script->replay.recording.events.items[sample->event].attr;
    const struct replay_event *event = &script->replay.events.items[sample->event];
    unsigned wanted =
        (usual_fields(attr, event->has_stacks) & ~script->chosen.removed) | script->chosen.added;
    script->fields = wanted & ~unrecorded_fields(attr);
    script->written |= script->fields;
    bool has_stack = event->has_stacks && script->fields & SCRIPT_IP;
    ssize_t thread = replay_thread(&script->replay, sample->task);
    TRY(thread);
    put_origin(script, &sample->fields->origin, thread, has_stack);
    if (script->fields & SCRIPT_PERIOD) {
        put_number(script, sample->period, 10, 10, ' ');
        put_text(script, " ");
    }
    if (script->fields & SCRIPT_EVENT)
        put_event(script, sample->event);
    if (script->fields & SCRIPT_TRACE)
        TRY(put_trace(script, sample));
    put_access(script, sample->fields);
    if (has_stack) {
        put_stack(script, sample, attr);
    } else if (script->fields & SCRIPT_IP) {
        put_text(script, " ");
        put_number(script, sample->frames->address, 16, 16, ' ');
        put_instruction(script, sample->frames);
    }
    put_text(script, "\n");

    struct profile_event *counted = &script->replay.names.profile->events.items[event->number];
    weight_add(&counted->total, (struct weight){1, sample->period});
    counted->stats.cut += sample->is_cut;
    if (script->is_out_of_memory)
        return -ENOMEM;
    return script->pending.count >= FLUSH_SIZE ? flush(script) : 0;
}

static int note_unwritten(const struct script *script, struct profile *profile)
{
    const char *name = SCRIPT_FIELD_NAMES;
    for (unsigned field = 1; script->written && *name; field <<= 1) {
        int length = (int)strcspn(name, "|");
        if (field & script->chosen.added & ~script->written)
            TRY(profile_add_note(profile, "The field %.*s was not recorded.", length, name));
        name += length + !!name[length];
    }
    return 0;
}

int render_script(FILE *out, const char *path, struct script_fields fields, struct profile *profile,
                  const struct profile_options *options, tly_error *error)
{
    AUTO(script_free) struct script script = {out, fields};
    struct replay_sink sink = {.sample = write_sample, .context = &script};
    struct profile_options as_recorded = *options;
    as_recorded.splits_core_types = as_recorded.instructions = true;
    TRY(replay_open(&script.replay, profile, &as_recorded, sink, error));
    int status = replay_file(&script.replay, path, error);
    flush(&script);
    if (status >= 0 && note_unwritten(&script, profile) < 0)
        return FAIL_MEMORY(error);
    return ferror(out) ? FAIL_SYSTEM(error, errno, "cannot write the samples") : status;
}
