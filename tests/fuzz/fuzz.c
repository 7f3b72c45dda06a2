#include "fuzz/fuzz.h"

#include "event/libpfm.h"
#include "os/perf/kernel.h"

#include <fcntl.h>
#include <json-c/json_tokener.h>
#include <limits.h>

#define SEPARATOR "\n--\n"

tly_error fuzz_error;
bool fuzz_has_libpfm;

/* NOLINTBEGIN(*-reserved-identifier): the linker's names */
__typeof__(kernel_open) __wrap_kernel_open;
__typeof__(kernel_perf_open) __wrap_kernel_perf_open;
__typeof__(libpfm_load) __wrap_libpfm_load, __real_libpfm_load;
/* NOLINTEND(*-reserved-identifier) */

const struct libpfm *__wrap_libpfm_load(void)
{
    return fuzz_has_libpfm ? __real_libpfm_load() : NULL;
}

int __wrap_kernel_open(const char *path, int flags)
{
    char inside[PATH_MAX];
    snprintf(inside, sizeof inside, "machine%s", path);
    int fd = open(inside, flags | O_RDONLY | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

int __wrap_kernel_perf_open(const struct perf_event_attr *attr, pid_t tid, int cpu, int group_fd,
                            unsigned long flags)
{
    (void)attr, (void)tid, (void)cpu, (void)group_fd, (void)flags;
    return -ENOENT;
}

void fuzz_fail(const char *expectation)
{
    fprintf(stderr, "expected %s\n", expectation);
    abort();
}

bool fuzz_accepts(int status)
{
    REQUIRE(status >= 0 || fuzz_error.message[0]);
    fuzz_error = (tly_error){0};
    return status >= 0;
}

unsigned fuzz_choice(struct cursor *input)
{
    return cursor_left(input) ? *--input->end : 0;
}

struct cursor fuzz_part(struct cursor *input)
{
    const uint8_t *end = memmem(input->at, cursor_left(input), SEPARATOR, strlen(SEPARATOR));
    struct cursor part = cursor_part(input, (end ?: input->end) - input->at);
    cursor_bytes(input, end ? strlen(SEPARATOR) : 0);
    return part;
}

char *fuzz_text(struct cursor input)
{
    char *text = calloc(1, cursor_left(&input) + 1);
    REQUIRE(text);
    return cursor_left(&input) ? memcpy(text, input.at, cursor_left(&input)) : text;
}

const char *fuzz_write_file(const char *path, struct cursor contents)
{
    unlink(path); /* emptying it instead would make ext4 write to the disk */
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    REQUIRE(write(fd, contents.at, cursor_left(&contents)) == (ssize_t)cursor_left(&contents));
    return path;
}

FILE *fuzz_output_open(struct fuzz_output *output)
{
    output->file = open_memstream(&output->text, &output->size);
    REQUIRE(output->file);
    return output->file;
}

void fuzz_expect_anything(struct fuzz_output *output)
{
    fclose(output->file);
    free(output->text);
}

void fuzz_expect_printable(struct fuzz_output *output)
{
    fflush(output->file);
    REQUIRE(!memchr(output->text, '\033', output->size));
    fuzz_expect_anything(output);
}

void fuzz_expect_json(struct fuzz_output *output)
{
    fflush(output->file);
    struct json_tokener *tokener = json_tokener_new();
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT | JSON_TOKENER_ALLOW_TRAILING_CHARS |
                                        JSON_TOKENER_VALIDATE_UTF8);
    for (size_t at = 0; at < output->size; at += json_tokener_get_parse_end(tokener)) {
        json_tokener_reset(tokener);
        struct json_object *object =
            json_tokener_parse_ex(tokener, output->text + at, (int)(output->size - at));
        REQUIRE(object);
        json_object_put(object);
    }
    json_tokener_free(tokener);
    fuzz_expect_printable(output);
}
