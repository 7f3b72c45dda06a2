#include "base/random.h"
#include "base/scope.h"
#include "base/text.h"
#include "object/jit_code.h"
#include "support/test.h"

#include <fcntl.h>
#include <string.h>

static const char *name_at(struct object *object, uint64_t address, uint64_t time)
{
    struct jit_location found = jit_locate(object, address, time);
    return found.is_found
               ? object_function_name(object, object_find_function(object, found.address))
               : "";
}

static void write_map(const char *name, int flags, const char *text)
{
    AUTO_CLOSE int fd = open(test_scratch(name), O_WRONLY | O_CREAT | flags, 0600);
    assert_int_equal(write(fd, text, strlen(text)), strlen(text));
}

TEST(a_map_is_dated_as_it_grows_or_is_written_anew)
{
    AUTO(guard_object) struct object *object = jit_create(1);
    AUTO(jit_file_close) struct jit_file file = {0};
    write_map("map", O_TRUNC, "1000 20 old\r\n\nnonsense\n0x2000 10 JS:*run a@b.js:1\n1000 10 n");
    assert_ok(jit_file_open(&file, "", test_scratch("map"), -1, &test_error));
    assert_ok(jit_file_read(&file, object, 100, false));
    write_map("map", O_APPEND, "ew\n");
    assert_ok(jit_file_read(&file, object, 200, false));
    write_map("map", O_TRUNC,
              "1000 8 newest, in a file that is longer than it was before\n3000 8 end");
    assert_ok(jit_file_read(&file, object, 300, true));
    assert_string_equal(name_at(object, 0x1000, 50), "old");
    assert_string_equal(name_at(object, 0x1000, 150), "new");
    assert_memory_equal(name_at(object, 0x1000, 250), "newest", 6);
    assert_string_equal(name_at(object, 0x2000, 50), "JS:*run a@b.js:1");
    assert_string_equal(name_at(object, 0x2010, 50), "");
    assert_string_equal(name_at(object, 0x3000, 50), "end");
}

TEST(a_link_or_another_users_map_is_refused)
{
    AUTO(jit_file_close) struct jit_file file = {0};
    write_map("first", O_TRUNC, "");
    assert_int_equal(link(test_scratch("first"), test_scratch("second")), 0);
    assert_int_equal(jit_file_open(&file, "", test_scratch("second"), -1, &test_error), -EPERM);
    unlink(test_scratch("second"));
    if (chown(test_scratch("first"), 12345, -1))
        return;
    assert_int_equal(jit_file_open(&file, "", test_scratch("first"), -1, &test_error), -EPERM);
    assert_ok(jit_file_open(&file, "", test_scratch("first"), 12345, &test_error));
}

/* Names travel in two exports, so the importer gets them out of order. */
TEST(overlapping_code_is_found_as_a_plain_search_finds_it)
{
    enum {
        LOADS = 300,
        ADDRESSES = 4096
    };
    struct jit_load loads[LOADS];
    uint64_t random = 1;
    AUTO(guard_object) struct object *object = jit_create(1);
    for (size_t i = 0; i < LOADS; i++) {
        loads[i].span.address = random_next(&random) % ADDRESSES;
        loads[i].span.size = 1 + random_next(&random) % (4 << i % 9);
        loads[i] = (struct jit_load){loads[i].span, 1 + i / 2, 1 + i / 2};
        assert_ok(jit_add_code(object, loads[i], FORMATTED("%zu", i)));
    }
    AUTO(guard_object) struct object *copy = NULL;
    for (uint64_t stride = 512; stride; stride /= 512) {
        for (uint64_t address = 0; address < ADDRESSES; address += stride)
            jit_keep(object, address);
        AUTO_FREE void *bytes = NULL;
        size_t size;
        AUTO(guard_object) struct object *part = NULL;
        assert_ok(object_export(object, &bytes, &size, &test_error));
        assert_ok(object_import(copy ? &part : &copy, bytes, size, &test_error));
        assert_ok(part ? object_merge(copy, part, &test_error) : 0);
    }
    for (uint64_t address = 0; address < ADDRESSES; address++) {
        uint64_t time = random_next(&random) % LOADS;
        int expected = -1;
        for (int i = 0; i < LOADS; i++)
            if (span_holds(&loads[i].span, address) && (expected < 0 || loads[i].earliest <= time))
                expected = i;
        assert_string_equal(name_at(copy, address, time),
                            expected < 0 ? "" : FORMATTED("%d", expected));
    }
}

TEST(moves_do_not_multiply_lines_without_end)
{
    AUTO(guard_object) struct object *object = jit_create(1);
    const uint64_t size = 4096, moves = 300;
    assert_ok(jit_add_code(object, (struct jit_load){{size, size}}, "moving"));
    for (uint32_t i = 0; i < size; i++)
        assert_ok(jit_add_line(object, i, "a.js", i + 1));
    for (uint64_t i = 1; i <= moves; i++)
        assert_ok(jit_move_code(object, (struct jit_load){{(i + 1) * size, size}, i, i}, i * size));
    struct source_frame frame;
    assert_true(jit_source_line(object, jit_locate(object, 2 * size + 6, moves).address, &frame));
    assert_int_equal(frame.line, 7);
    assert_string_equal(name_at(object, moves * size, moves), "moving");
    assert_false(jit_source_line(object, jit_locate(object, moves * size, moves).address, &frame));
}

TEST(a_file_over_the_limit_is_refused)
{
    AUTO(jit_file_close) struct jit_file file = {0};
    write_map("large", O_TRUNC, "");
    if (truncate(test_scratch("large"), (16LL << 30) + 1))
        SKIP("no file here can be so large");
    assert_int_equal(jit_file_open(&file, "", test_scratch("large"), -1, &test_error), -EFBIG);
    assert_contains(test_error.message, "16 GiB");
}

static struct object *read_whole(FILE *out, const char *name)
{
    assert_int_equal(fclose(out), 0);
    struct object *object = jit_create(1);
    AUTO(jit_file_close) struct jit_file file = {0};
    assert_ok(jit_file_open(&file, "", test_scratch(name), -1, &test_error));
    assert_ok(jit_file_read(&file, object, 1, true));
    return object;
}

TEST(a_long_line_is_skipped_and_large_code_is_cut)
{
    FILE *out = fopen(test_scratch("long"), "w");
    fprintf(out, "1000 8 %*s\n2000 200000000 next\n", 1 << 20, "3000 8 end");
    AUTO(guard_object) struct object *object = read_whole(out, "long");
    assert_string_equal(name_at(object, 0x1000, 1), "");
    assert_string_equal(name_at(object, 0x3000, 1), "next");
    assert_string_equal(name_at(object, 0x2000ULL + UINT32_MAX - 1, 1), "next");
    assert_string_equal(name_at(object, 0x2000ULL + UINT32_MAX, 1), "");
}

TEST(a_record_of_more_than_is_read_keeps_its_name_and_its_successor)
{
    FILE *out = fopen(test_scratch("jit-1.dump"), "w");
    fwrite((uint32_t[10]){0x4a695444, 1, 40}, 40, 1, out);
    for (uint64_t i = 1, size = 3 << 20; i <= 2; i++) {
        const uint64_t fields[] = {1, 0, i << 24, i << 24, size, i};
        fwrite((uint32_t[]){0, 8 + sizeof fields + 2 + size}, 8, 1, out);
        fwrite(fields, sizeof fields, 1, out);
        fprintf(out, "%d%c%*s", (int)i, 0, (int)size, "");
    }
    AUTO(guard_object) struct object *object = read_whole(out, "jit-1.dump");
    assert_string_equal(name_at(object, 1 << 24, 1), "1");
    assert_string_equal(name_at(object, 2 << 24, 1), "2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_map_is_dated_as_it_grows_or_is_written_anew),
        cmocka_unit_test(a_link_or_another_users_map_is_refused),
        cmocka_unit_test(overlapping_code_is_found_as_a_plain_search_finds_it),
        cmocka_unit_test(moves_do_not_multiply_lines_without_end),
        cmocka_unit_test(a_file_over_the_limit_is_refused),
        cmocka_unit_test(a_long_line_is_skipped_and_large_code_is_cut),
        cmocka_unit_test(a_record_of_more_than_is_read_keeps_its_name_and_its_successor),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
