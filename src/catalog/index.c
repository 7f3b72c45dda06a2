#include "catalog/index.h"

#include "base/scope.h"
#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <json-c/json_tokener.h>
#include <string.h>
#include <sys/stat.h>

enum {
    LARGEST_FILE = 64 << 20
};

int catalog_read_file(const char *path, char **text, tly_error *error)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    if (fd < 0 || fstat(fd, &status))
        return FAIL(error, EIO, "can't read %s: %m", path);
    if (!S_ISREG(status.st_mode) || status.st_size > LARGEST_FILE)
        return FAIL(error, EFBIG, "%s is not a plain file of at most 64 MiB", path);
    *text = malloc(status.st_size + 1);
    if (!*text)
        return FAIL_MEMORY(error);
    ssize_t size = read(fd, *text, status.st_size);
    if (size < 0)
        return FAIL(error, EIO, "can't read %s: %m", path);
    (*text)[size] = '\0';
    if (memchr(*text, '\0', size))
        return FAIL(error, EINVAL, "%s is not UTF-8 text", path);
    if (text_starts_with(*text, BYTE_ORDER_MARK))
        memset(*text, ' ', strlen(BYTE_ORDER_MARK));
    return 0;
}

static int fail_at(const struct catalog_entry *entry, const char *at, const char *problem,
                   tly_error *error)
{
    int line = 1;
    for (const char *before = entry->file_text; before < at; before++)
        line += *before == '\n';
    return FAIL(error, EINVAL, "%s, line %d: %s", entry->file, line, problem);
}

/* The quote that closes the string, or the end of the text. */
static const char *end_of_string(const char *quote)
{
    for (const char *at = quote;;) {
        at = strchrnul(at + 1, '"');
        const char *escapes = at;
        while (escapes[-1] == '\\')
            escapes--;
        if (!*at || (at - escapes) % 2 == 0)
            return at;
    }
}

/* The opening quotes of an entry's names. One entry may define both an event and a metric. */
struct names {
    const char *event, *metric, *standard;
};

static bool is_key(const char *text, const char *quoted)
{
    return !strncasecmp(text, quoted, strlen(quoted));
}

/* If the string from `key` to `end` is a key that names the entry, notes where its value is. */
static void note_name(struct names *names, const char *key, const char *end)
{
    if (!strchr("eEtT", end[-1]))
        return;
    const char *value = end + 1 + strspn(end + 1, WHITE_SPACE ":");
    if (*value != '"')
        return;
    if (is_key(key, "\"EventName\""))
        names->event = value;
    else if (is_key(key, "\"MetricName\""))
        names->metric = value;
    else if (is_key(key, "\"ArchStdEvent\""))
        names->standard = value;
}

/* Finds the size and the names of the object at `entry->text`. False if it has no end. */
static bool measure_entry(struct catalog_entry *entry, struct names *names)
{
    size_t depth = 0;
    for (const char *at = entry->text; *at; at += !!*at) {
        if (*at == '"') {
            const char *start = at;
            at = end_of_string(start);
            if (depth == 1 && *at)
                note_name(names, start, at);
        } else if (*at == '{') {
            depth++;
        } else if (*at == '}' && !--depth) {
            entry->size = at + 1 - entry->text;
            return true;
        }
    }
    return false;
}

static int add_entry(struct catalog_index *index, struct catalog_entry entry, const char *quote,
                     tly_error *error)
{
    if (!quote)
        return 0;
    char name[256];
    size_t length = end_of_string(quote) - quote - 1;
    if (length >= sizeof name)
        return fail_at(&entry, quote, "a name must be under 256 bytes", error);
    *(char *)mempcpy(name, quote + 1, length) = '\0';
    text_to_lower_case(name);
    entry.name = intern_string(&index->storage, text_trim(name));
    return entry.name && ARRAY_PUSH(&index->entries, entry) ? 0 : FAIL_MEMORY(error);
}

static int add_entries(struct catalog_index *index, struct catalog_entry entry,
                       const struct names *names, tly_error *error)
{
    entry.is_inherited = !names->event && !names->metric;
    TRY(add_entry(index, entry, entry.is_inherited ? names->standard : names->event, error));
    entry.is_metric = true;
    return add_entry(index, entry, names->metric, error);
}

static int read_entries(struct catalog_index *index, const char *path, tly_error *error)
{
    if (!path || !ARRAY_PUSH(&index->texts, NULL))
        return FAIL_MEMORY(error);
    TRY(catalog_read_file(path, ARRAY_LAST(&index->texts), error));
    const struct catalog_entry file = {.file = path, .file_text = *ARRAY_LAST(&index->texts) ?: ""};
    const char *at = file.file_text + strspn(file.file_text, WHITE_SPACE);
    if (*at == '{' && strstr(path, "metricgroups.json")) /* it only describes the groups */
        return 0;
    if (*at != '[')
        return fail_at(&file, at, "a list of events or metrics must begin with '['", error);
    for (at += 1 + strspn(at + 1, WHITE_SPACE); *at != ']'; at += strspn(at, WHITE_SPACE ",")) {
        struct catalog_entry entry = file;
        entry.text = at;
        if (*at != '{')
            return fail_at(&file, at, "expected an entry's '{' or the list's ']'", error);
        struct names names = {0};
        if (!measure_entry(&entry, &names))
            return fail_at(&file, at, "this entry lacks a closing '}' or quote", error);
        TRY(add_entries(index, entry, &names, error));
        at += entry.size;
    }
    at += 1 + strspn(at + 1, WHITE_SPACE);
    return *at ? fail_at(&file, at, "text follows the list's ']'", error) : 0;
}

static int by_name_then_position(const void *a, const void *b)
{
    const struct catalog_entry *one = a, *other = b;
    return strcmp(one->name, other->name)
               ?: strcmp(one->file, other->file) ?: ORDER_OF(one->text, other->text);
}

int catalog_index_read(struct catalog_index *index, const char *folder, tly_error *error)
{
    AUTO_CLOSEDIR DIR *files = opendir(folder);
    if (!files)
        return FAIL(error, EIO, "can't read the catalog %s: %m", folder);
    for (const struct dirent *file; (file = readdir(files));)
        if (file->d_name[0] != '.' && !strcasecmp(strrchr(file->d_name, '.') ?: "", ".json"))
            TRY(read_entries(index, intern_format(&index->storage, "%s/%s", folder, file->d_name),
                             error));
    ARRAY_SORT(&index->entries, by_name_then_position);
    return 0;
}

int catalog_index_read_systems(struct catalog_index *index, const char *folder, int levels,
                               tly_error *error)
{
    AUTO_CLOSEDIR DIR *files = levels ? opendir(folder) : NULL;
    for (const struct dirent *file; files && (file = readdir(files));) {
        if (file->d_name[0] == '.' || file->d_type == DT_REG)
            continue;
        const char *path = intern_format(&index->storage, "%s/%s", folder, file->d_name);
        if (!path)
            return FAIL_MEMORY(error);
        TRY(strcmp(file->d_name, "sys") ? catalog_index_read_systems(index, path, levels - 1, error)
                                        : catalog_index_read(index, path, error));
    }
    return 0;
}

struct catalog_entry *catalog_index_find(const struct catalog_index *index, const char *name,
                                         size_t *count)
{
    struct catalog_entry *entries = index->entries.items;
    *count = index->entries.count;
    if (!name || !*count)
        return entries;
    char wanted[257];
    snprintf(wanted, sizeof wanted, "%s", name);
    text_to_lower_case(wanted);
    size_t first = PARTITION_POINT(i, *count, strcmp(entries[i].name, wanted) < 0);
    size_t end = first;
    while (end < *count && !strcmp(entries[end].name, wanted))
        end++;
    *count = end - first;
    return entries + first;
}

DEFINE_GUARD(guard_tokener, struct json_tokener *, json_tokener_free)

/* Drops the white space at the ends of a string, and around the semicolons of a list of groups. */
static bool tidy_field(const char *key, struct json_object *value)
{
    if (!json_object_is_type(value, json_type_string))
        return true;
    AUTO_FREE char *copy = strdup(json_object_get_string(value));
    if (!copy)
        return false;
    const char *separators = strcasecmp(key, "MetricGroup") ? "" : ";";
    char *end = copy;
    for (char *rest = copy; rest;) {
        const char *item = text_trim(strsep(&rest, separators));
        size_t length = strlen(item);
        end = (char *)memmove(end, item, length + 1) + length;
        *end++ = rest ? ';' : '\0';
    }
    if (!strcasecmp(key, "Unit"))
        text_to_lower_case(copy);
    return !strcmp(copy, json_object_get_string(value)) || json_object_set_string(value, copy);
}

int catalog_entry_parse(struct catalog_entry *entry, tly_error *error)
{
    if (entry->fields)
        return 0;
    AUTO(guard_tokener) struct json_tokener *tokener = json_tokener_new();
    if (!tokener)
        return FAIL_MEMORY(error);
    entry->fields = json_tokener_parse_ex(tokener, entry->text, (int)entry->size);
    if (!entry->fields)
        return fail_at(entry, entry->text + json_tokener_get_parse_end(tokener),
                       json_tokener_error_desc(json_tokener_get_error(tokener)), error);
    FIELDS_EACH (field, entry->fields)
        if (!tidy_field(json_object_iter_peek_name(&field), json_object_iter_peek_value(&field)))
            return FAIL_MEMORY(error);
    return 0;
}

void catalog_index_free(struct catalog_index *index)
{
    ARRAY_EACH (entry, &index->entries)
        json_object_put(entry->fields);
    ARRAY_EACH (text, &index->texts)
        free(*text);
    array_free(&index->entries);
    array_free(&index->texts);
    intern_free(&index->storage);
}
