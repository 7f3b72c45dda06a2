#include "support/test.h"

#include "base/scope.h"
#include "base/text_table.h"

static void assert_row(int line_width, const char *first, const char *second, const char *third,
                       const char *expected)
{
    AUTO_FREE char *text = NULL;
    size_t size;
    struct text_table table = {open_memstream(&text, &size), {{0, 4}, {1, -6}, {2}}, line_width};
    TABLE_ROW(&table, first, second, third);
    fclose(table.out);
    assert_string_equal(text, expected);
}

TEST(cells_are_aligned_and_no_line_ends_in_spaces)
{
    assert_row(0, "1", "ab", "c", "   1 ab      c\n");
    assert_row(0, "", "", "c", "             c\n");
    assert_row(0, "1", NULL, "c", "   1  c\n");
    assert_row(0, "1", "ab", "", "   1 ab\n");
}

TEST(only_a_terminal_cuts_cells_and_never_a_number)
{
    const char *name = "0123456789012345678901234567890123456789";
    assert_row(0, "12345", "abcdefgh", "c", "12345 abcdefgh  c\n");
    assert_row(40, "12345", "abcdefgh", name, "12345 abcde~  0123456789012345678901234~\n");
}

TEST(untrusted_and_wide_characters_keep_the_columns)
{
    assert_row(0, "1", "\033[2J\n", "%s", "   1 ?[2J?   %s\n");
    assert_row(80, "1", "日本語版", "c", "   1 日本~   c\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cells_are_aligned_and_no_line_ends_in_spaces),
        cmocka_unit_test(only_a_terminal_cuts_cells_and_never_a_number),
        cmocka_unit_test(untrusted_and_wide_characters_keep_the_columns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
