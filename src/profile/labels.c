#include "profile/labels.h"

#include "base/scope.h"
#include "base/text.h"
#include "object/object.h"
#include "profile/filter.h"
#include "profile/short_names.h"

#include <string.h>

enum detail {
    PLAIN,
    WITH_PARAMETERS,
    WITH_FILE,
    WITH_FOLDER,
    WITH_LINE,
    WITH_POSITION,
    WITH_EVERYTHING,
    DETAIL_COUNT
};

/* The last `count` parts of the path. */
static const char *path_end(const char *path, size_t count)
{
    const char *start = path + strlen(path);
    while (start > path && (start[-1] != '/' || --count))
        start--;
    return start;
}

/* A baseline's program is often gone, and then only its symbols' units can be compared. */
static const char *label_of(struct intern *labels, const struct profile_function *function,
                            enum detail detail, bool prefers_units)
{
    const struct function_identity *own = &function->identity;
    const char *variant = *own->variant ? own->variant : function->symbol_variant ?: "";
    const char *unit = function->unit ?: "";
    const char *file = *unit && (prefers_units || !*own->file) ? unit : own->file;
    if (detail == PLAIN)
        variant = "";
    else if (*own->instance && !prefers_units && detail < WITH_POSITION)
        variant = own->instance;

    char location[1024] = "";
    const char *separator = *file && *own->position ? ":" : "";
    if (detail == WITH_FILE)
        snprintf(location, sizeof location, "%.*s", (int)strcspn(basename(file), "#"),
                 basename(file));
    else if (detail == WITH_FOLDER)
        snprintf(location, sizeof location, "%s", path_end(file, 2));
    else if (detail == WITH_LINE || detail == WITH_POSITION)
        snprintf(location, sizeof location, "%s%s%.*s", basename(file), separator,
                 (int)strcspn(own->position, detail == WITH_LINE ? ":" : ""), own->position);
    else if (detail == WITH_EVERYTHING)
        snprintf(location, sizeof location, "%s%s%s%s%s", own->file, separator, own->position,
                 *unit ? " in " : "", unit);
    return intern_format(labels, *location ? "%s%s (%s)" : "%s%s%s", own->name, variant, location);
}

bool function_matches(const char *pattern, const struct profile_function *function)
{
    if (name_matches(pattern, function->identity.name) || name_matches(pattern, function->name) ||
        short_name_matches(pattern, function->identity.name) ||
        (function->short_name && !strcmp(pattern, function->short_name)))
        return true;
    if (!text_starts_with(pattern, function->identity.name))
        return false;
    AUTO(intern_free) struct intern labels = {0};
    /* A view that reads no debug information labels it by its symbol. */
    struct profile_function bare = *function;
    if (function->unit)
        bare.identity =
            (struct function_identity){function->identity.name, function->symbol_variant, "",
                                       function->unit, function->symbol_position};
    for (enum detail detail = WITH_PARAMETERS; detail < DETAIL_COUNT; detail++)
        if (!strcmp(pattern, label_of(&labels, function, detail, false) ?: "") ||
            !strcmp(pattern, label_of(&labels, &bare, detail, false) ?: ""))
            return true;
    return false;
}

/* A function that has yet to get a name of its own. */
struct candidate {
    struct profile *profile;
    struct profile_function *function;
    const char *label;
};

typedef ARRAY(struct candidate) candidate_list;

static bool has_namesake(const struct candidate *candidate)
{
    struct object *object = candidate->profile->objects.items[candidate->function->object].object;
    AUTO(array_free) symbol_list found = {0};
    return object &&
           !object_find_symbol(object, candidate->function->identity.name, &found, NULL) &&
           found.count > 1;
}

/* Between two builds a function may move to another file or gain a parameter. But if the program
 * has several of its name, each recording may have sampled another. */
static bool are_namesakes(const struct candidate *a, const struct candidate *b, enum detail detail)
{
    const struct profile_function *first = a->function, *second = b->function;
    return detail < WITH_LINE && first->unit && second->unit &&
           !text_starts_with(first->symbol_variant, "::") /* Rust's hashes come and go */ &&
           (strcmp(first->unit, second->unit) != 0 ||
            (detail == PLAIN && strcmp(first->symbol_variant, second->symbol_variant) != 0)) &&
           (has_namesake(a) || has_namesake(b));
}

/* Names those that this much detail sets apart, and leaves the others in the list. */
static int settle(candidate_list *candidates, enum detail detail, bool has_baseline)
{
    AUTO(intern_free) struct intern labels = {0}, homes = {0};
    AUTO(map_free) struct map firsts = {0}, shared = {0}; /* by label */
    ARRAY_EACH (candidate, candidates) {
        const char *plain = candidate->function->identity.name;
        candidate->label = detail == PLAIN && !has_baseline
                               ? plain
                               : label_of(&labels, candidate->function, detail, has_baseline);
        uintptr_t home[] = {(uintptr_t)candidate->label, (uintptr_t)candidate->profile,
                            candidate->function->object};
        size_t known = homes.by_number.count;
        ssize_t number = candidate->label ? intern_bytes(&homes, home, sizeof home) : -ENOMEM;
        uint64_t *first = number < 0 ? NULL : map_upsert(&firsts, home[0]);
        if (!first)
            return -ENOMEM;
        *first = *first ?: (uintptr_t)candidate;
        const struct candidate *other = (const struct candidate *)(uintptr_t)*first;
        if (((size_t)number < known ||
             (other->profile != candidate->profile && are_namesakes(other, candidate, detail))) &&
            !map_upsert(&shared, home[0]))
            return -ENOMEM;
    }
    size_t left = 0;
    ARRAY_EACH (candidate, candidates) {
        struct profile_function *function = candidate->function;
        const char *name = detail == PLAIN
                               ? function->identity.name
                               : intern_string(&candidate->profile->strings, candidate->label);
        if (!name)
            return -ENOMEM;
        function->name = name;
        if (map_find(&shared, (uintptr_t)candidate->label))
            candidates->items[left++] = *candidate;
    }
    candidates->count = left;
    return 0;
}

static int label_functions(struct profile *profile, struct profile *baseline)
{
    struct profile *const sides[] = {profile, baseline, NULL};
    AUTO(array_free) candidate_list candidates = {0};
    for (struct profile *const *side = sides; *side; side++)
        ARRAY_EACH (function, &(*side)->functions)
            if (!function->file && !ARRAY_PUSH(&candidates, (struct candidate){*side, function}))
                return -ENOMEM;
    for (enum detail detail = PLAIN; detail < DETAIL_COUNT && candidates.count; detail++)
        TRY(settle(&candidates, detail, baseline));
    ARRAY_EACH (last, &candidates)
        if (!(last->function->name = intern_format(&last->profile->strings, "%s #%u",
                                                   last->function->name, last->function->whole)))
            return -ENOMEM;
    for (struct profile *const *side = sides; *side; side++)
        ARRAY_EACH (function, &(*side)->functions)
            function->name = (*side)->functions.items[function->whole].name;
    return 0;
}

/* Copies of one build are one object to the reader. */
static bool is_same_code(const struct profile_object *a, const struct profile_object *b)
{
    return a->build_id == b->build_id && (*a->build_id || a->path == b->path);
}

static int by_file_name(const void *left, const void *right)
{
    const struct profile_object *const *a = left, *const *b = right;
    return strcmp(basename((*a)->path), basename((*b)->path)) ?: ORDER_OF(*a, *b);
}

/* Objects of one file name get as much of their paths as tells them apart. Builds that had the same
 * path are numbered in the order that they were first sampled. */
static int label_namesakes(struct profile *profile, struct profile_object **objects, size_t count)
{
    const size_t most_parts = 16;
    AUTO(intern_free) struct intern paths = {0};
    bool differ = false;
    for (size_t i = 0; i < count; i++) {
        differ |= !is_same_code(objects[i], objects[0]);
        TRY(intern_bytes(&paths, objects[i]->path, strlen(objects[i]->path)));
    }
    size_t parts = 1;
    for (; differ && parts < most_parts; parts++) {
        AUTO(intern_free) struct intern ends = {0};
        ARRAY_EACH (path, &paths.by_number)
            if (!intern_string(&ends, path_end(path->bytes, parts)))
                return -ENOMEM;
        if (ends.by_number.count == paths.by_number.count)
            break;
    }
    AUTO(map_free) struct map builds = {0};
    for (size_t i = 0; differ && i < count; i++) {
        const char *name = intern_string(&profile->strings, path_end(objects[i]->path, parts));
        uint64_t *build = name ? map_upsert(&builds, (uintptr_t)name) : NULL;
        if (build && ++*build > 1)
            name = intern_format(&profile->strings, "%s#%u", name, (unsigned)*build);
        if (!build || !name)
            return -ENOMEM;
        objects[i]->name = name;
    }
    return 0;
}

static int label_objects(struct profile *profile)
{
    AUTO(map_free) struct map seen = {0};
    AUTO(array_free) ARRAY(struct profile_object *) objects = {0};
    ARRAY_EACH (function, &profile->functions) {
        struct profile_object *object = &profile->objects.items[function->object];
        uint64_t *is_seen = map_upsert(&seen, function->object);
        if (!is_seen ||
            (!EXCHANGE(*is_seen, true) && !object->in_kernel && !ARRAY_PUSH(&objects, object)))
            return -ENOMEM;
    }
    ARRAY_SORT(&objects, by_file_name);
    for (size_t first = 0, end; first < objects.count; first = end) {
        const char *name = basename(objects.items[first]->path);
        for (end = first + 1; end < objects.count; end++)
            if (strcmp(basename(objects.items[end]->path), name) != 0)
                break;
        TRY(label_namesakes(profile, objects.items + first, end - first));
    }
    return 0;
}

int profile_label(struct profile *profile, struct profile *baseline)
{
    TRY(label_objects(profile));
    if (baseline)
        TRY(label_objects(baseline));
    TRY(label_functions(profile, baseline));
    return short_names_set(profile, baseline);
}

const char *label_with_object(struct intern *labels, const char *name, const char *object)
{
    return intern_format(labels, *object == '[' ? "%s%s%s" : "%s%s[%s]", name, *name ? " " : "",
                         object);
}
