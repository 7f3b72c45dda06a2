#include "support/test.h"

#include "base/random.h"
#include "base/scope.h"
#include "profile/labels.h"
#include "profile/short_names.h"

#include <string.h>

#define STRING "std::basic_string<char, std::char_traits<char>, std::allocator<char> >"

static void add(struct profile *profile, const char *name)
{
    assert_ok(profile_add_function(profile, name, profile_add_object(profile, "/bin/program", "")));
}

TEST(arguments_are_folded_and_other_brackets_stay)
{
    static const char *const cases[][2] = {
        {"std::map<" STRING ", int>::operator[]", "std::map<...>::operator[]"},
        {"std::max<int>"},
        {"std::operator<< <" STRING " >", "std::operator<< <...>"},
        {"std::operator< <" STRING " >", "std::operator< <...>"},
        {"std::operator+<char, " STRING " >", "std::operator+<...>"},
        {"std::ranges::views::operator|<" STRING " >", "std::ranges::views::operator|<...>"},
        {"std::operator!=<" STRING " >", "std::operator!=<...>"},
        {"Big::operator<<=<" STRING " >", "Big::operator<<=<...>"},
        {"Big::operator><" STRING " >", "Big::operator><...>"},
        {"<&<T as core::iter::Iterator>::Item as core::fmt::Debug>::fmt",
         "<&<T as Iterator>::Item as Debug>::fmt"},
        {"Box<" STRING " >::operator->", "Box<...>::operator->"},
        {"Box<" STRING " >::operator<=>", "Box<...>::operator<=>"},
        {"Sort<&Key::operator>, (1>2), long>::run", "Sort<...>::run"},
        {"main::{lambda(int)#1}::operator()<" STRING " >",
         "main::{lambda(int)#1}::operator()<...>"},
        {"<alloc::vec::Vec<alloc::string::String> as core::ops::drop::Drop>::drop",
         "<Vec<...> as Drop>::drop"},
        {"core::ptr::drop_in_place<fn(u8) -> alloc::string::String>",
         "core::ptr::drop_in_place<...>"},
        {"core::iter::sum::<core::ops::Range<u64>>::{closure#0}",
         "core::iter::sum::<...>::{closure#0}"},
        {"core::slice::<impl core::cmp::Ord for [T]>::cmp", "core::slice::<impl Ord for [T]>::cmp"},
        {"<Id as a_crate_with_a_long_name::Eq>::eq", "<Id as Eq>::eq"},
        {"outer.<locals>.<listcomp>"},
        {"<frozen importlib._bootstrap>"},
        {"never<closed, whatever follows"},
    };
    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        AUTO(profile_free) struct profile profile = {0};
        add(&profile, cases[i][0]);
        assert_ok(profile_label(&profile, NULL));
        assert_string_equal(profile.functions.items->short_name, cases[i][1] ?: cases[i][0]);
    }
}

TEST(folded_names_stay_distinct_and_agree_with_the_baseline)
{
    AUTO(profile_free) struct profile profile = {0}, baseline = {0};
    add(&profile, "Map<" STRING ", int>::find");
    add(&profile, "Map<int, " STRING " >::find");
    add(&baseline, "Map<int, unsigned long>::find");
    add(&baseline, "Map<int, " STRING " >::find");
    assert_ok(profile_label(&profile, &baseline));
    assert_string_equal(profile.functions.items[0].short_name, "Map<basic_string<...>,...>::find");
    assert_string_equal(profile.functions.items[1].short_name, "Map<int,...>::find #1");
    assert_string_equal(baseline.functions.items[0].short_name, "Map<int,...>::find #2");
    assert_string_equal(baseline.functions.items[1].short_name, "Map<int,...>::find #1");
    assert_true(function_matches("Map<...>::find", &profile.functions.items[0]));
    assert_false(function_matches("Map<int,...>::find", &profile.functions.items[0]));
}

TEST(a_dropped_qualifier_leaves_nothing_behind)
{
    assert_string_equal(short_name_of("sort<a_long_namespace::Id>").text, "sort<Id>");
}

TEST(any_two_names_get_different_short_ones)
{
    static const char *const pieces[] = {"<", ">", "::", ",",        " ",
                                         "(", ")", "-",  "operator", "a_long_name"};
    uint64_t seed = 1;
    AUTO(profile_free) struct profile profile = {0};
    for (int i = 0; i < 3000; i++) {
        char name[256], *end = stpcpy(name, "f");
        for (uint64_t left = random_below(&seed, 16); left; left--)
            end = stpcpy(end, pieces[random_below(&seed, LENGTH_OF(pieces))]);
        add(&profile, name);
    }
    assert_ok(profile_label(&profile, NULL));
    AUTO(intern_free) struct intern seen = {0};
    ARRAY_EACH (function, &profile.functions)
        assert_non_null(intern_string(&seen, function->short_name));
    assert_int_equal(seen.by_number.count, profile.functions.count);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arguments_are_folded_and_other_brackets_stay),
        cmocka_unit_test(folded_names_stay_distinct_and_agree_with_the_baseline),
        cmocka_unit_test(a_dropped_qualifier_leaves_nothing_behind),
        cmocka_unit_test(any_two_names_get_different_short_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
