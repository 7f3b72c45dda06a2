#include "support/command.h"

#include "base/array.h"
#include "base/intern.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/perf/kernel.h"
#include "support/test.h"

#include <fcntl.h>
#include <grp.h>
#include <json-c/json.h>
#include <math.h>
#include <string.h>
#include <sys/wait.h>

enum {
    NOBODY = 65534
};

static struct intern texts;

static _Noreturn void become_shell(const char *line, bool is_unprivileged, int output)
{
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    bool must_change_user = is_unprivileged && !geteuid();
    if (!must_change_user || (!setgroups(0, NULL) && !setgid(NOBODY) && !setuid(NOBODY)))
        execl("/bin/sh", "sh", "-c", line, NULL);
    _exit(127);
}

__attribute__((format(printf, 2, 0))) static struct outcome
run_shell(bool is_unprivileged, const char *format, va_list arguments)
{
    char typed[4096];
    assert_in_range(vsnprintf(typed, sizeof typed, format, arguments), 0, sizeof typed - 1);
    const char *line = intern_format(&texts, "PATH='%s:%s':$PATH; %s", test_built(""),
                                     test_built("tests/programs"), typed);
    int ends[2];
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    pid_t child = fork();
    if (!child)
        become_shell(line, is_unprivileged, ends[1]);
    close(ends[1]);

    AUTO_FCLOSE FILE *stream = fdopen(ends[0], "r");
    AUTO_FREE char *output = NULL;
    bool has_output = getdelim(&output, &(size_t){0}, '\0', stream) > 0;
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    return (struct outcome){WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
                            has_output ? intern_format(&texts, "%s", output) : ""};
}

struct outcome test_shell(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct outcome outcome = run_shell(false, format, arguments);
    va_end(arguments);
    return outcome;
}

struct outcome test_shell_unprivileged(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct outcome outcome = run_shell(true, format, arguments);
    va_end(arguments);
    return outcome;
}

static const char *text_of(json_object *row, const char *key)
{
    return intern_format(&texts, "%s",
                         json_object_get_string(json_object_object_get(row, key)) ?: "");
}

static double number_of(json_object *row, const char *key, double if_missing)
{
    json_object *number = json_object_object_get(row, key);
    return number ? json_object_get_double(number) : if_missing;
}

DEFINE_GUARD(guard_json, json_object *, json_object_put)

struct json_rows test_rows(struct outcome outcome)
{
    if (outcome.status)
        test_fail(__FILE__, __LINE__, "the command failed", outcome.output);
    struct json_rows rows = {0};
    AUTO_FREE char *lines = strdup(outcome.output);
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
        AUTO(guard_json) json_object *row = json_tokener_parse(line);
        const char *name_key = json_object_object_get(row, "metric") ? "metric" : "event";
        if (!json_object_object_get(row, name_key))
            continue;
        assert_true(rows.count < LENGTH_OF(rows.items));
        rows.items[rows.count++] = (struct json_row){
            .event = text_of(row, name_key),
            .status = text_of(row, "status"),
            .reason = text_of(row, "reason"),
            .region = text_of(row, "region"),
            .value = number_of(row, "value", NAN),
            .low = number_of(row, "low", NAN),
            .high = number_of(row, "high", NAN),
            .time = number_of(row, "time", -1),
            .cpu = (int)number_of(row, "cpu", -1),
        };
    }
    return rows;
}

bool test_is_in_guest(const char *name)
{
    const char *guest = getenv("TALLYHO_GUEST");
    return guest && text_starts_with(guest, name);
}

void test_need_guest(void)
{
    if (!test_is_in_guest(""))
        SKIP("it changes or measures the whole system, so it runs only in `make test-guests`");
}

void test_need_pmu(void)
{
    const struct perf_event_attr instructions = {.config = PERF_COUNT_HW_INSTRUCTIONS,
                                                 .exclude_kernel = 1};
    AUTO_CLOSE int fd = kernel_perf_open(&instructions, 0, -1, -1, 0);
    /* A guest that lost its PMU must fail, and not pass by skipping everything. */
    if (fd < 0 && !test_is_in_guest(""))
        SKIP("this user has no PMU here; `make test-guests` runs it on an emulated one");
    assert_true(fd >= 0);
}
