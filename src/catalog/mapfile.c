#include "catalog/mapfile.h"

#include "base/array.h"
#include "base/scope.h"
#include "base/text.h"
#include "catalog/index.h"
#include "event/processor.h"

#include <regex.h>
#include <string.h>

enum {
    LONGEST_PATTERN = 400
};

/* An Arm identifier stands for its own variant and revision, and for all later ones. */
static bool midr_matches(uint64_t pattern, uint64_t id)
{
    const uint64_t version = MIDR_VERSION_BITS;
    return (pattern & ~version) == (id & ~version) && (id & version) >= (pattern & version);
}

/* VENDOR-FAMILY-MODEL without -STEPPING. */
static size_t length_without_stepping(const char *id)
{
    size_t length = 0;
    for (int field = 0; field < 3 && id[length]; field++)
        length += 1 + strcspn(id + length + 1, "-");
    return length;
}

/* regcomp copies what "+" or "{" repeats, so nested repeats multiply. Back references search.
 * Either can take for ever. */
static bool is_cheap(const char *pattern)
{
    if (strlen(pattern) > LONGEST_PATTERN || strchr(pattern, '\\'))
        return false;
    for (const char *at = pattern; (at = strpbrk(at, "+{")); at++)
        if (at == pattern || strchr(")+*?}", at[-1]) ||
            (*at == '{' && (strchr(at + 1, '{') || strcspn(at, "}") > strlen("{1,8"))))
            return false;
    return true;
}

int catalog_id_matches(const char *pattern, const char *id)
{
    uint64_t wanted, actual;
    if (!strcasecmp(pattern, id))
        return 1;
    if (processor_family_of(id) == PROCESSOR_ARM && text_to_u64(pattern, &wanted))
        return text_to_u64(id, &actual) && midr_matches(wanted, actual);
    regex_t expression;
    if (!is_cheap(pattern) || regcomp(&expression, pattern, REG_EXTENDED | REG_ICASE))
        return -EINVAL;
    regmatch_t match;
    bool is_found = !regexec(&expression, id, 1, &match, 0) && !match.rm_so;
    regfree(&expression);
    return is_found && (!id[match.rm_eo] || (size_t)match.rm_eo == length_without_stepping(id));
}

static char *next_column(char **line)
{
    char *column = strsep(line, ",");
    if (!column)
        return "";
    column = text_trim(column);
    column += *column == '"';
    return strsep(&column, "\"");
}

/* Each line is PATTERN,VERSION,FOLDER,TYPE. */
static int read_mapfile(struct catalog_folders *folders, const char *path, const char *id,
                        tly_error *error)
{
    AUTO_FREE char *text = NULL;
    TRY(catalog_read_file(path, &text, error));
    for (char *end = text; (end = strchr(end, '\r')); end++)
        *end = end[1] == '\n' ? ' ' : '\n';
    int number = 0;
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        number++;
        const char *pattern = next_column(&line);
        next_column(&line);
        const char *folder = next_column(&line);
        if (!*pattern || *pattern == '#')
            continue;
        int matches = *folder ? catalog_id_matches(pattern, id) : -EINVAL;
        if (matches < 0)
            return FAIL(error, EINVAL, "%s, line %d: %s", path, number,
                        *folder ? "its pattern is not a regular expression, or repeats too much"
                                : "this is not PATTERN,VERSION,FOLDER,TYPE");
        if (!matches)
            continue;
        snprintf(folders->model, sizeof folders->model, "%s/%s", folders->architecture, folder);
        if (access(folders->model, F_OK))
            return FAIL(error, ENODATA, "the events of CPU %s belong in %s, which is missing", id,
                        folders->model);
        return 0;
    }
    return FAIL(error, ENODATA, "%s has no line for CPU %s", path, id);
}

static bool has_mapfile(char *path, const char *folder)
{
    snprintf(path, PATH_MAX, "%s/mapfile.csv", folder);
    return !access(path, F_OK);
}

int catalog_locate(struct catalog_folders *folders, const char *root, const char *id,
                   tly_error *error)
{
    static const char *const architectures[] = {
        [PROCESSOR_UNKNOWN] = "x86", [PROCESSOR_INTEL] = "x86",     [PROCESSOR_AMD] = "x86",
        [PROCESSOR_ARM] = "arm64",   [PROCESSOR_POWER] = "powerpc",
    };
    const char *architecture = architectures[processor_family_of(id)];
    const char *const below[][2] = {{"", ""}, {"/", architecture}, {"/arch/", architecture}};
    char mapfile[PATH_MAX];
    for (size_t i = 0; i < LENGTH_OF(below); i++) {
        snprintf(folders->architecture, PATH_MAX, "%s%s%s", root, below[i][0], below[i][1]);
        if (has_mapfile(mapfile, folders->architecture))
            return read_mapfile(folders, mapfile, id, error);
    }
    /* A model's folder is one level below its architecture's, or two if it has a vendor's. */
    snprintf(folders->model, PATH_MAX, "%s", root);
    const char *const above[] = {"..", "../.."};
    for (size_t i = 0; i < LENGTH_OF(above); i++) {
        snprintf(folders->architecture, PATH_MAX, "%s/%s", root, above[i]);
        if (has_mapfile(mapfile, folders->architecture))
            return 0;
    }
    folders->architecture[0] = '\0';
    return 0;
}
