#include "profile/profile.h"

#include "base/text.h"
#include "object/object.h"

#include <stdlib.h>
#include <string.h>

/* The name's length without its closing modifiers for precision, which change no count. */
static size_t length_without_precision(const char *name)
{
    size_t length = strlen(name);
    const char *colon = strrchr(name, ':');
    if (!colon || colon[1 + strspn(colon + 1, "ukhpP")])
        return length;
    while (name + length > colon && strchr("pP:", name[length - 1]))
        length--;
    return length;
}

bool event_names_agree(const char *a, const char *b)
{
    size_t length = length_without_precision(a);
    return !strncmp(a, b, length) && length_without_precision(b) == length;
}

const struct profile_event *profile_event_named(const struct profile *profile, const char *name)
{
    if (!profile)
        return NULL;
    ARRAY_EACH (event, &profile->events)
        if (!strcmp(event->name, name))
            return event;
    ARRAY_EACH (event, &profile->events)
        if (event_names_agree(event->name, name))
            return event;
    return NULL;
}

static struct long_text origin_text(const char *model)
{
    return text_format("%s%s", model ? "simulated with " : "measured", model ?: "");
}

int profile_check_same_model(const struct profile_event *event, const char *model,
                             const char *action, tly_error *error)
{
    if (!strcmp(event->model ?: "", model ?: ""))
        return 0;
    return FAIL(error, EINVAL, "%s is %s in one recording and %s in another, so they can't be %s",
                event->name, origin_text(event->model).text, origin_text(model).text, action);
}

ssize_t profile_add_event(struct profile *profile, const char *name)
{
    name = intern_string(&profile->strings, name);
    ARRAY_EACH (event, &profile->events)
        if (event->name == name)
            return event - profile->events.items;
    if (!name || !ARRAY_PUSH(&profile->events, (struct profile_event){.name = name, .unit = ""}))
        return -ENOMEM;
    return (ssize_t)profile->events.count - 1;
}

ssize_t profile_add_object(struct profile *profile, const char *path, const char *build_id)
{
    struct profile_object object = {.path = intern_string(&profile->strings, path),
                                    .build_id = intern_string(&profile->strings, build_id)};
    if (!object.path || !object.build_id)
        return -ENOMEM;
    object.name = basename(object.path);
    const char *key[] = {object.path, object.build_id};
    return INTERN_ITEM(&profile->object_keys, key, sizeof key, &profile->objects, object);
}

ssize_t profile_add_function(struct profile *profile, const char *name, uint32_t object)
{
    return profile_add_identity(profile, object, &(struct function_identity){name, "", "", "", ""},
                                NULL);
}

/* Makes the text the profile's own. */
static bool keep_text(struct profile *profile, const char **text)
{
    *text = **text ? intern_string(&profile->strings, *text) : "";
    return *text;
}

static ssize_t add_in_unit(struct profile *profile, uint32_t object, struct function_identity own,
                           const char *unit)
{
    const char *texts[] = {own.name, own.variant, own.file, own.position, unit};
    uint64_t key[LENGTH_OF(texts) + 1] = {object};
    for (size_t i = 0; i < LENGTH_OF(texts); i++)
        key[i + 1] = *texts[i] ? (uintptr_t)texts[i] : 0;
    struct profile_function function = {own.name, object, .whole = profile->functions.count,
                                        .identity = own};
    return INTERN_ITEM(&profile->function_keys, key, sizeof key, &profile->functions, function);
}

ssize_t profile_add_identity(struct profile *profile, uint32_t object,
                             const struct function_identity *identity,
                             const struct function_identity *symbol)
{
    struct function_identity own = *identity;
    const char *variant = symbol ? symbol->variant : "", *unit = symbol ? symbol->file : "";
    const char *position = symbol ? symbol->position : "";
    const char **texts[] = {&own.name,     &own.variant, &own.instance, &own.file,
                            &own.position, &variant,     &unit,         &position};
    for (size_t i = 0; i < LENGTH_OF(texts); i++)
        if (!keep_text(profile, texts[i]))
            return -ENOMEM;
    ssize_t number = add_in_unit(profile, object, own, "");
    if (number < 0 || !symbol)
        return number;
    /* Macros can make another function of the same text in each unit. */
    const char *known_unit = profile->functions.items[number].unit;
    if (*own.file && known_unit && strcmp(known_unit, unit) != 0)
        number = add_in_unit(profile, object, own, unit);
    TRY(number);
    profile->functions.items[number].symbol_variant = variant;
    profile->functions.items[number].unit = unit;
    profile->functions.items[number].symbol_position = position;
    return number;
}

ssize_t profile_add_line(struct profile *profile, uint32_t function, const char *file,
                         uint32_t line)
{
    struct profile_function part = profile->functions.items[function];
    if (!file)
        return function;
    part.line = line;
    part.file = intern_string(&profile->strings, file);
    uint64_t key[] = {part.whole, (uintptr_t)part.file, line};
    return part.file
               ? INTERN_ITEM(&profile->function_keys, key, sizeof key, &profile->functions, part)
               : -ENOMEM;
}

ssize_t profile_add_instruction(struct profile *profile, uint32_t function, uint64_t address)
{
    uint64_t key[] = {address, function};
    struct profile_instruction instruction = {address, function};
    return INTERN_ITEM(&profile->instruction_keys, key, sizeof key, &profile->instructions,
                       instruction);
}

ssize_t profile_add_thread(struct profile *profile, int32_t pid, int32_t tid, const char *name)
{
    struct profile_thread thread = {pid, tid, intern_string(&profile->strings, name)};
    if (!thread.name)
        return -ENOMEM;
    uint64_t key[] = {(uint32_t)pid, (uint32_t)tid, (uintptr_t)thread.name};
    return INTERN_ITEM(&profile->thread_keys, key, sizeof key, &profile->threads, thread);
}

ssize_t profile_add_stack(struct profile *profile, const uint32_t *functions, size_t depth)
{
    return intern_bytes(&profile->stacks, functions, depth * sizeof *functions);
}

ssize_t profile_extend_stack(struct profile *profile, ssize_t callers, uint32_t function)
{
    enum {
        ROOM_SIZE = 1 << 16
    };
    uint64_t *known = map_upsert(&profile->longer_stacks, (uint64_t)(callers + 1) << 32 | function);
    if (!known || *known)
        return known ? (ssize_t)*known - 1 : -ENOMEM;
    struct profile_stack rest =
        callers < 0 ? (struct profile_stack){&function} : profile_stack(profile, callers);
    if ((size_t)(profile->stack_room_end - profile->stack_room) <= rest.depth) {
        size_t size = ROOM_SIZE + rest.depth;
        uint32_t *room = malloc(size * sizeof *room);
        if (!room || !ARRAY_PUSH(&profile->stacks.blocks, (char *)room)) {
            free(room);
            return -ENOMEM;
        }
        profile->stack_room = room;
        profile->stack_room_end = room + size;
    }
    if (rest.functions != profile->stack_room_end)
        memcpy(profile->stack_room_end -= rest.depth, rest.functions, rest.depth * sizeof function);
    *--profile->stack_room_end = function;
    if (!ARRAY_PUSH(&profile->stacks.by_number,
                    (struct interned){profile->stack_room_end, (rest.depth + 1) * sizeof function}))
        return -ENOMEM;
    return (ssize_t)(*known = profile_stack_count(profile)) - 1;
}

ssize_t profile_add_entry(struct profile_event *event, struct profile_entry entry)
{
    struct profile_entry *sum =
        MAP_ITEM(&event->entry_numbers, (uint64_t)entry.thread << 32 | entry.stack, &event->entries,
                 (struct profile_entry){entry.stack, entry.thread});
    if (!sum)
        return -ENOMEM;
    weight_add(&sum->weight, entry.weight);
    sum->calls += entry.calls;
    weight_add(&event->total, entry.weight);
    return sum - event->entries.items;
}

int profile_add_hit(struct profile_event *event, uint32_t instruction, struct weight weight)
{
    struct profile_hit *hit =
        MAP_ITEM(&event->hit_numbers, instruction, &event->hits, (struct profile_hit){instruction});
    if (hit)
        weight_add(&hit->weight, weight);
    return hit ? 0 : -ENOMEM;
}

ssize_t profile_add_weight(struct profile_event *event, struct profile_entry entry,
                           uint32_t instruction)
{
    TRY(profile_add_hit(event, instruction, entry.weight));
    return profile_add_entry(event, entry);
}

/* Rows are only sums, so one of another thread is simply left behind. */
int profile_add_merged(struct profile_event *event, struct profile_merged merged)
{
    uint64_t *number =
        map_upsert(&event->merged_numbers, (uint64_t)merged.caller << 32 | merged.callee);
    if (!number)
        return -ENOMEM;
    struct profile_merged *sum = *number ? &event->merged.items[*number - 1] : NULL;
    if (!sum || sum->thread != merged.thread) {
        if (!ARRAY_PUSH(&event->merged, merged))
            return -ENOMEM;
        *number = event->merged.count;
        return 0;
    }
    weight_add(&sum->self, merged.self);
    weight_add(&sum->total, merged.total);
    sum->calls += merged.calls;
    return 0;
}

int profile_add_core_type(struct profile_event *event, struct profile_core_type part)
{
    ARRAY_EACH (known, &event->core_types) {
        if (known->event == part.event) {
            weight_add(&known->weight, part.weight);
            return 0;
        }
    }
    return ARRAY_PUSH(&event->core_types, part) ? 0 : -ENOMEM;
}

int profile_add_bucket(struct profile_histogram *histogram, struct profile_bucket bucket)
{
    struct profile_bucket empty = {.key = {bucket.key[0], bucket.key[1]}};
    ssize_t number =
        INTERN_ITEM(&histogram->keys, bucket.key, sizeof bucket.key, &histogram->rows, empty);
    TRY(number);
    weight_add(&histogram->rows.items[number].weight, bucket.weight);
    histogram->rows.items[number].amount += bucket.amount;
    return 0;
}

int profile_add_note(struct profile *profile, const char *format, ...)
{
    char text[8192];
    FORMAT_INTO(text, format);
    const char *note = intern_string(&profile->strings, text);
    ARRAY_EACH (known, &profile->notes)
        if (*known == note)
            return 0;
    return note && ARRAY_PUSH(&profile->notes, note) ? 0 : -ENOMEM;
}

static void free_histogram(struct profile_histogram *histogram)
{
    array_free(&histogram->rows);
    intern_free(&histogram->keys);
}

void profile_event_forget_samples(struct profile_event *event)
{
    event->total = (struct weight){0};
    event->stats.cut = event->stats.filtered = event->stats.estimated_ns = 0;
    array_free(&event->core_types);
    array_free(&event->entries);
    array_free(&event->hits);
    array_free(&event->timeline);
    free_histogram(&event->waits);
    free_histogram(&event->memory_levels);
    free_histogram(&event->data_addresses);
    free_histogram(&event->memory_code);
    free_histogram(&event->memory_data);
    array_free(&event->stores);
    intern_free(&event->store_keys);
    free_histogram(&event->branches);
    map_free(&event->entry_numbers);
    map_free(&event->hit_numbers);
    array_free(&event->merged);
    map_free(&event->merged_numbers);
    free_histogram(&event->call_sites);
}

void profile_forget_samples(struct profile *profile)
{
    ARRAY_EACH (event, &profile->events)
        profile_event_forget_samples(event);
    intern_free(&profile->stacks);
    map_free(&profile->longer_stacks);
    profile->stack_room = profile->stack_room_end = NULL;
}

void profile_free(struct profile *profile)
{
    profile_forget_samples(profile);
    ARRAY_EACH (object, &profile->opened)
        object_close(*object);
    array_free(&profile->opened);
    array_free(&profile->notes);
    array_free(&profile->events);
    array_free(&profile->objects);
    array_free(&profile->functions);
    array_free(&profile->instructions);
    array_free(&profile->threads);
    intern_free(&profile->strings);
    intern_free(&profile->object_keys);
    intern_free(&profile->function_keys);
    intern_free(&profile->instruction_keys);
    intern_free(&profile->thread_keys);
    *profile = (struct profile){0};
}
