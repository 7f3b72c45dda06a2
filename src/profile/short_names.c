#include "profile/short_names.h"

#include "base/scope.h"

#include <string.h>

#define NAME_CHARACTERS LETTERS DIGITS "_"

enum {
    LONGEST_KEPT = 12,  /* arguments such as <int, 4> say more than the dots would */
    MOST_BRACKETS = 256 /* each takes a search, so the rest of such a name stays as it is */
};

static bool is_in(const char *set, char character)
{
    return character && strchr(set, character);
}

/* The length of "operator<<" or the like at `at`, whose signs are not brackets; or 0. */
static size_t operator_length(const char *name, const char *at)
{
    static const char *const signs[] = {"<=>", "<<=", ">>=", "->", "<<",
                                        ">>",  "<=",  ">=",  "<",  ">"};
    if (*at != 'o' || !text_starts_with(at, "operator") ||
        (at > name && is_in(NAME_CHARACTERS, at[-1])))
        return 0;
    for (size_t i = 0; i < LENGTH_OF(signs); i++)
        if (text_starts_with(at + strlen("operator"), signs[i]))
            return strlen("operator") + strlen(signs[i]);
    return 0;
}

/* The first of `stops` after the bracket at `at` that is in no further bracket, or NULL. */
static const char *find_outside_brackets(const char *name, const char *at, const char *stops)
{
    int angles = 0, others = 0;
    for (at++; *at; at += operator_length(name, at) ?: 1) {
        bool is_arrow = *at == '>' && at[-1] == '-';
        if (!angles && !others && !is_arrow && strchr(stops, *at))
            return at;
        others += is_in("([{", *at) - is_in(")]}", *at);
        angles += others ? 0 : (*at == '<') - (*at == '>' && !is_arrow);
    }
    return NULL;
}

/* As in "operator+<T>" and "operator<< <T>". */
static bool follows_operator(const char *name, const char *at)
{
    const size_t length = strlen("operator");
    for (size_t left = strlen("<<= "); left && at > name && is_in("+-*/%^&|~!=<>, ", at[-1]);
         left--)
        at--;
    return (size_t)(at - name) >= length && text_starts_with(at - length, "operator");
}

/* Other brackets hold Rust's "<Type as Trait>" and "<impl Type>", or Python's "<module>". */
static bool opens_arguments(const char *name, const char *at)
{
    return at > name && !text_starts_with(at, "<impl ") &&
           (is_in(NAME_CHARACTERS ")]:", at[-1]) || follows_operator(name, at));
}

struct folding {
    const char *name;
    char *start, *out;
    int brackets;
};

static void append(struct folding *folding, const char *text, size_t length)
{
    folding->out = mempcpy(folding->out, text, length);
}

/* Takes back the module or namespace that was just written. */
static bool drop_qualifier(struct folding *folding)
{
    const char *end = folding->out;
    while (folding->out > folding->start && is_in(NAME_CHARACTERS, folding->out[-1]))
        folding->out--;
    return folding->out < end;
}

/* Names inside the brackets that stay lose their qualifiers. */
static void fold_span(struct folding *folding, const char *at, const char *end, bool keeps_first)
{
    const char *name = folding->name, *inside_until = at > name ? end : name;
    while (at < end) {
        const char *close = *at == '<' ? find_outside_brackets(name, at, ">") : NULL;
        if (*at == '<' && (!close || close >= end || ++folding->brackets > MOST_BRACKETS)) {
            append(folding, at, end - at);
            return;
        }
        if (close && opens_arguments(name, at) && close - at - 1 > LONGEST_KEPT) {
            const char *first_end = keeps_first ? find_outside_brackets(name, at, ",>") : at + 1;
            append(folding, "<", 1);
            fold_span(folding, at + 1, first_end - (keeps_first && first_end[-1] == ' '), false);
            const char *rest = !keeps_first ? "...>" : first_end < close ? ",...>" : ">";
            append(folding, rest, strlen(rest));
            at = close + 1;
        } else if (at < inside_until && text_starts_with(at, "::") && is_in(LETTERS "_", at[2]) &&
                   drop_qualifier(folding)) {
            at += strlen("::");
        } else {
            if (close && close > inside_until && !opens_arguments(name, at))
                inside_until = close;
            size_t length = operator_length(name, at) ?: 1;
            append(folding, at, length);
            at += length;
        }
    }
}

/* NULL if memory ran out. */
static char *fold(const char *name, bool keeps_first)
{
    /* Only a last argument that is shorter than the dots makes it grow. */
    size_t length = strlen(name);
    char *folded = malloc(2 * length + 1);
    if (!folded)
        return NULL;
    struct folding folding = {name, folded, folded};
    fold_span(&folding, name, name + length, keeps_first);
    *folding.out = '\0';
    return folded;
}

static const char *intern_folded(struct intern *texts, const char *name, bool keeps_first)
{
    AUTO_FREE char *folded = fold(name, keeps_first);
    return folded ? intern_string(texts, folded) : NULL;
}

struct long_text short_name_of(const char *name)
{
    AUTO_FREE char *folded = fold(name, true);
    return text_format("%s", folded ?: name);
}

bool short_name_matches(const char *folded, const char *name)
{
    if (!strchr(folded, '<') || !strchr(name, '<'))
        return false;
    AUTO_FREE char *shortest = fold(name, false), *longer = fold(name, true);
    return (shortest && !strcmp(folded, shortest)) || (longer && !strcmp(folded, longer));
}

/* The distinct names that have brackets. */
struct shortening {
    struct intern names, texts;
    ARRAY(const char *) folded; /* as `names` numbers them, among the `texts` */
    struct map uses, numbers;   /* by text */
};

static void shortening_free(struct shortening *shortening)
{
    intern_free(&shortening->names);
    intern_free(&shortening->texts);
    array_free(&shortening->folded);
    map_free(&shortening->uses);
    map_free(&shortening->numbers);
}

static int count_uses(struct shortening *shortening)
{
    map_free(&shortening->uses);
    ARRAY_EACH (text, &shortening->folded) {
        uint64_t *uses = *text ? map_upsert(&shortening->uses, (uintptr_t)*text) : NULL;
        if (!uses)
            return -ENOMEM;
        ++*uses;
    }
    return 0;
}

static int tell_apart(struct shortening *shortening)
{
    TRY(count_uses(shortening));
    for (size_t i = 0; i < shortening->folded.count; i++)
        if (*map_find(&shortening->uses, (uintptr_t)shortening->folded.items[i]) > 1)
            shortening->folded.items[i] =
                intern_folded(&shortening->texts, shortening->names.by_number.items[i].bytes, true);
    TRY(count_uses(shortening));
    ARRAY_EACH (text, &shortening->folded) {
        if (*map_find(&shortening->uses, (uintptr_t)*text) == 1)
            continue;
        uint64_t *number = map_upsert(&shortening->numbers, (uintptr_t)*text);
        if (!number ||
            !(*text = intern_format(&shortening->texts, "%s #%u", *text, (unsigned)++*number)))
            return -ENOMEM;
    }
    return 0;
}

int short_names_set(struct profile *profile, struct profile *baseline)
{
    struct profile *const sides[] = {profile, baseline, NULL};
    AUTO(shortening_free) struct shortening shortening = {0};
    for (struct profile *const *side = sides; *side; side++)
        ARRAY_EACH (function, &(*side)->functions)
            if (strchr(function->name, '<') && !intern_string(&shortening.names, function->name))
                return -ENOMEM;
    ARRAY_EACH (name, &shortening.names.by_number)
        if (!ARRAY_PUSH(&shortening.folded, intern_folded(&shortening.texts, name->bytes, false)))
            return -ENOMEM;
    TRY(tell_apart(&shortening));
    for (struct profile *const *side = sides; *side; side++)
        ARRAY_EACH (function, &(*side)->functions) {
            ssize_t number = intern_find(&shortening.names, function->name, strlen(function->name));
            function->short_name =
                number < 0 ? function->name
                           : intern_string(&(*side)->strings, shortening.folded.items[number]);
            if (!function->short_name)
                return -ENOMEM;
        }
    return 0;
}

void short_names_use(struct profile *profile)
{
    ARRAY_EACH (function, &profile->functions)
        function->name = function->short_name;
}
