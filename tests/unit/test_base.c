#include "support/test.h"

#include "base/cursor.h"
#include "base/intern.h"
#include "base/random.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/proc/cpus.h"

TEST(map_agrees_with_a_plain_array)
{
    AUTO(map_free) struct map map = {0};
    uint64_t model[300] = {0}, seed = 1;
    for (int step = 0; step < 50000; step++) {
        uint64_t key = random_below(&seed, LENGTH_OF(model));
        const uint64_t *found = map_find(&map, key << 20);
        assert_int_equal(found ? *found : 0, model[key]);
        model[key] = random_below(&seed, 3);
        if (model[key])
            assert_true(map_put(&map, key << 20, model[key]));
        else
            map_remove(&map, key << 20);
    }
    size_t visited = 0;
    MAP_EACH (entry, &map) {
        assert_int_equal(entry->value, model[entry->key >> 20]);
        visited++;
    }
    assert_int_equal(visited, map.count);
}

TEST(interned_strings_are_numbered_and_never_move)
{
    AUTO(intern_free) struct intern table = {0};
    const char *first = intern_string(&table, "");
    for (int i = 1; i < 5000; i++)
        assert_non_null(intern_format(&table, "name %d", i));
    assert_ptr_equal(intern_string(&table, ""), first);
    assert_int_equal(intern_find(&table, "name 4321", 9), 4321);
    assert_int_equal(intern_find(&table, "name 5000", 9), -ENOENT);
}

TEST(cursor_stays_within_its_bytes)
{
    struct cursor cursor = cursor_over("\1\2ab\0xy", 7);
    cursor.swapped = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__;
    assert_int_equal(cursor_u16(&cursor), 0x102);
    assert_string_equal(cursor_string(&cursor), "ab");
    assert_false(cursor.overrun);
    struct cursor copy = cursor;
    assert_null(cursor_items(&copy, 1ULL << 61, 8));
    assert_string_equal(cursor_string(&cursor), "");
    assert_true(cursor.overrun && copy.overrun);
}

TEST(numbers_are_read_whole)
{
    uint64_t value;
    assert_true(text_to_u64("010", &value) && value == 10);
    assert_true(text_to_u64("0XfF", &value) && value == 255);
    const char *bad[] = {"", "-1", "1k", "0x", "18446744073709551616"};
    for (size_t i = 0; i < LENGTH_OF(bad); i++)
        assert_false(text_to_u64(bad[i], &value));
    assert_string_equal(text_grouped(UINT64_MAX).text, "18,446,744,073,709,551,615");
    assert_int_equal(text_distance("Cycels", "cycles"), 2);
}

TEST(cpu_lists_are_read_as_typed)
{
    struct cpus cpus;
    assert_ok(cpus_parse(&cpus, " 0, 62 - 65,8191\r\n", &test_error));
    assert_int_equal(cpus_count(&cpus), 6);
    assert_int_equal(cpus_next(&cpus, 63), 64);
    assert_int_equal(cpus_next(&cpus, 65), 8191);
    const char *bad[] = {"3-1", "1-", "8192", "a", "1,,2", "1 2"};
    for (size_t i = 0; i < LENGTH_OF(bad); i++)
        assert_int_equal(cpus_parse(&cpus, bad[i], NULL), -EINVAL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(map_agrees_with_a_plain_array),
        cmocka_unit_test(interned_strings_are_numbered_and_never_move),
        cmocka_unit_test(cursor_stays_within_its_bytes),
        cmocka_unit_test(numbers_are_read_whole),
        cmocka_unit_test(cpu_lists_are_read_as_typed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
