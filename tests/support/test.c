#include "support/test.h"

#include "base/intern.h"

#include <ftw.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

tly_error test_error;
static struct intern paths;

void test_fail(const char *file, int line, const char *what, const char *detail)
{
    print_error("%s: %s\n", what, detail);
    _fail(file, line);
    abort();
}

void test_contains(const char *file, int line, const char *text, const char *part)
{
    if (!text || !strstr(text, part))
        test_fail(file, line, intern_format(&paths, "expected \"%s\" in", part), text ?: "(null)");
}

const char *test_built(const char *name)
{
    char self[PATH_MAX] = "";
    assert_true(readlink("/proc/self/exe", self, sizeof self - 1) > 0);
    return intern_format(&paths, "%s/%s", dirname(dirname(self)), name);
}

const char *test_data(const char *name)
{
    const char *path = intern_format(&paths, "%s/%s", getenv("TALLYHO_TEST_DATA") ?: "", name);
    if (!getenv("TALLYHO_TEST_DATA") || access(path, R_OK))
        SKIP("TALLYHO_TEST_DATA names no folder that holds %s", name);
    return path;
}

static char scratch[] = "/tmp/tallyho-test-XXXXXX";
static pid_t scratch_owner;

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static void remove_scratch(void)
{
    if (getpid() == scratch_owner)
        nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

const char *test_scratch(const char *name)
{
    if (!scratch_owner) {
        assert_non_null(mkdtemp(scratch));
        scratch_owner = getpid();
        atexit(remove_scratch);
    }
    return intern_format(&paths, "%s/%s", scratch, name);
}
