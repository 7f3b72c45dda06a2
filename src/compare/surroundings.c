#include "compare/surroundings.h"

#include "base/random.h"
#include "base/scope.h"
#include "base/text.h"
#include "compare/quoting.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

enum {
    /* The dynamic linker and getenv turn most names down by these. */
    KEPT_LETTERS = 3,
    LONGEST_NAME = 255,
    LONGEST_VALUE = 100000 /* the kernel takes a little more */
};

/* Variables */

struct name {
    char text[LONGEST_NAME + 1];
};

static struct name disguised(const char *variable)
{
    struct name name = {""};
    size_t length = MIN(strcspn(variable, "="), LONGEST_NAME);
    uint64_t state = 0;
    for (size_t i = 0; i < length; i++)
        state = mix_bits(state + (unsigned char)variable[i]);
    for (size_t i = 0; i < length; i++)
        name.text[i] = (char)(i < MIN(KEPT_LETTERS, length - 1) ? (uint64_t)variable[i]
                                                                : 'a' + random_below(&state, 26));
    return name;
}

static size_t value_length(const char *variable)
{
    return strlen(variable + strcspn(variable, "="));
}

int surroundings_capture(struct surroundings *here, tly_error *error)
{
    char directory[PATH_MAX];
    here->user = geteuid();
    for (char **variable = environ; *variable; variable++) {
        here->value_bytes += value_length(*variable);
        if (!intern_string(&here->names, disguised(*variable).text))
            return FAIL_MEMORY(error);
    }
    const char *path = getcwd(directory, sizeof directory) ?: "";
    here->directory = intern_copy(&here->names, path, strlen(path));
    return here->directory ? 0 : FAIL_MEMORY(error);
}

void surroundings_free(struct surroundings *surroundings)
{
    intern_free(&surroundings->names);
}

int stand_ins_add(stand_ins *list, struct intern *storage, const char *name, size_t value_bytes,
                  tly_error *error)
{
    if (!*name || getenv(name)) /* it would replace a real one */
        return 0;
    int width = (int)MIN(value_bytes, LONGEST_VALUE);
    char *variable = (char *)intern_format(storage, "%s=%.*d", name, width, 0);
    return variable && ARRAY_PUSH(list, variable) ? 0 : FAIL_MEMORY(error);
}

int stand_ins_add_like(stand_ins *list, struct intern *storage, const char *variable,
                       tly_error *error)
{
    return stand_ins_add(list, storage, disguised(variable).text,
                         MAX(value_length(variable), 1) - 1, error);
}

static bool has_name(const struct surroundings *surroundings, const char *name)
{
    return intern_find(&surroundings->names, name, strlen(name)) >= 0;
}

/* The baseline's own variables share what is left of its bytes. Their names come from a file, so
 * they are disguised once more. */
static int add_stand_ins(struct difference *difference, const struct surroundings *then,
                         const struct surroundings *here, tly_error *error)
{
    int64_t surplus = (int64_t)(here->value_bytes - then->value_bytes);
    for (char **variable = environ; *variable; variable++) {
        if (has_name(then, disguised(*variable).text))
            continue;
        difference->variables[SIDE_HERE]++;
        surplus -= (int64_t)value_length(*variable);
        TRY(stand_ins_add_like(&difference->only[SIDE_HERE], &difference->storage, *variable,
                               error));
    }
    ARRAY_EACH (name, &then->names.by_number)
        difference->variables[SIDE_BASELINE] += !has_name(here, name->bytes);
    int64_t share = MAX(-surplus / (int64_t)MAX(difference->variables[SIDE_BASELINE], 1), 1);
    ARRAY_EACH (name, &then->names.by_number) {
        if (has_name(here, name->bytes))
            continue;
        surplus += share;
        TRY(stand_ins_add(&difference->only[SIDE_BASELINE], &difference->storage,
                          disguised(name->bytes).text, share - 1, error));
    }
    difference->value_bytes = surplus;
    for (int side = SIDE_HERE; surplus && side <= SIDE_BASELINE; side++)
        TRY(stand_ins_add(&difference->only[side], &difference->storage, STAND_IN_PREFIX,
                          MAX(side == SIDE_HERE ? surplus : -surplus, 0), error));
    return 0;
}

/* Paths */

struct span {
    const char *start;
    size_t length;
};

/* The first word. It ends at a blank or a shell's operator that is not quoted or escaped. */
static struct span program_of(const char *command)
{
    const char *start = command + strspn(command, " \t"), *end = start;
    for (struct quoting quoting = {0};
         *end && (quoting.quote || quoting.is_escaped || !strchr(" \t\n;|&<>", *end)); end++)
        quoting_follow(&quoting, end);
    return (struct span){start, end - start};
}

/* The length of the assignments with which it begins, as in "LANG=C sort". */
static size_t assignments_length(const char *command)
{
    for (const char *end = command;;) {
        struct span word = program_of(end);
        size_t name_length = strspn(word.start, LETTERS "_0123456789");
        if (!name_length || word.start[name_length] != '=')
            return end - command;
        end = word.start + word.length;
    }
}

/* 0 if any differs. The first then passes for the program, and the others for arguments. */
static size_t shared_assignments(const char *a, const char *b)
{
    size_t length = assignments_length(a);
    return length == assignments_length(b) && !memcmp(a, b, length) ? length : 0;
}

const char *arguments_of(const char *command)
{
    struct span program = program_of(command);
    const char *end = program.start + program.length;
    return end + strspn(end, " \t");
}

static struct span span_of(const char *text)
{
    return (struct span){text, strlen(text)};
}

static bool spans_are_same(struct span a, struct span b)
{
    return a.length == b.length && !memcmp(a.start, b.start, a.length);
}

/* With its last slash. */
static struct span folder_of(struct span path)
{
    const char *slash = memrchr(path.start, '/', path.length);
    return (struct span){path.start, slash ? slash + 1 - path.start : 0};
}

static struct span after(struct span whole, size_t skipped)
{
    return (struct span){whole.start + skipped, whole.length - skipped};
}

static size_t bytes_apart(struct span a, struct span b)
{
    return MAX(MAX(a.length, b.length) - MIN(a.length, b.length), !spans_are_same(a, b));
}

int difference_find(struct difference *difference, const struct surroundings *then,
                    const char *command_then, const char *command, tly_error *error)
{
    AUTO(surroundings_free) struct surroundings here = {0};
    TRY(surroundings_capture(&here, error));
    difference->has_other_user = here.user != then->user;
    difference->has_other_directory_length = strlen(then->directory) != strlen(here.directory);
    difference->has_other_command_length = strlen(command_then) != strlen(command);
    size_t shared = shared_assignments(command_then, command);
    command_then += shared;
    command += shared;
    difference->path_bytes =
        bytes_apart(span_of(then->directory), span_of(here.directory)) +
        bytes_apart(folder_of(program_of(command_then)), folder_of(program_of(command))) +
        bytes_apart(span_of(arguments_of(command_then)), span_of(arguments_of(command)));
    return add_stand_ins(difference, then, &here, error);
}

bool difference_is_any(const struct difference *difference)
{
    return difference->variables[SIDE_HERE] || difference->variables[SIDE_BASELINE] ||
           difference->value_bytes || difference->path_bytes || difference->has_other_user;
}

void difference_free(struct difference *difference)
{
    array_free(&difference->only[SIDE_HERE]);
    array_free(&difference->only[SIDE_BASELINE]);
    intern_free(&difference->storage);
}

/* A path in the directory, without that; or else no start. */
static struct span within(struct span path, const char *directory)
{
    size_t length = strlen(directory ?: "");
    bool is_inside = length > 1 && path.length >= length &&
                     !memcmp(path.start, directory, length) &&
                     (path.length == length || path.start[length] == '/');
    return is_inside ? after(path, length) : (struct span){0};
}

/* A pattern such as /a/p only looks like a path, so the folder must exist. */
static bool paths_match(struct span then, const char *directory_then, struct span here)
{
    char directory[PATH_MAX];
    struct span inside_then = within(then, directory_then);
    struct span inside_here = within(here, getcwd(directory, sizeof directory));
    if (inside_then.start && inside_here.start && spans_are_same(inside_then, inside_here))
        return true;
    if (inside_then.start && inside_here.start && !strcmp(directory, directory_then))
        return false;
    struct span folder = folder_of(here), name = after(here, folder.length);
    return name.length && spans_are_same(name, after(then, folder_of(then).length)) &&
           !access(FORMATTED("%.*s", (int)folder.length, folder.start), F_OK);
}

/* As in "/a", "--input=/a", "</a" and "-I/a", but not in "b/a" or "http://a". */
static bool starts_path(const char *arguments, const char *at)
{
    if (at - arguments >= 2 && at[-2] == '-' && strchr(LETTERS, at[-1]))
        at -= 2;
    return at == arguments || strchr(" \t'\"=<>,@", at[-1]);
}

bool arguments_match(const char *command_then, const char *directory_then, const char *command)
{
    size_t shared = shared_assignments(command_then, command);
    const char *arguments = arguments_of(command + shared), *here = arguments;
    for (const char *then = arguments_of(command_then + shared); *then == *here;) {
        if (!*here)
            return true;
        size_t then_length = 1, here_length = 1;
        /* A path in quotes may have spaces. */
        const char *const ends[] = {" \t\n'\";|&<>),", "'\""};
        size_t tries = *here != '/' || !starts_path(arguments, here)   ? 0
                       : here > arguments && strchr(ends[1], here[-1]) ? 2
                                                                       : 1;
        for (size_t i = 0; i < tries; i++) {
            struct span a = {then, strcspn(then, ends[i])}, b = {here, strcspn(here, ends[i])};
            if (paths_match(a, directory_then, b)) {
                then_length = a.length;
                here_length = b.length;
                break;
            }
        }
        then += then_length;
        here += here_length;
    }
    return false;
}
