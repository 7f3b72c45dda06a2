#include "support/test.h"

#include "base/random.h"
#include "base/scope.h"
#include "cli/top/view.h"
#include "render/annotate/annotate.h"
#include "render/annotate/disassembler.h"
#include "render/annotate/source_files.h"
#include "render/export/pprof.h"
#include "render/page/html.h"
#include "render/report/call_tree.h"

#include <elf.h>
#include <locale.h>
#include <string.h>
#include <sys/stat.h>

#define STACK(...) ((const char *[]){__VA_ARGS__, NULL})

/* One sample at 0x1000 of the first name, which is the leaf. */
static void add_sample(struct profile *profile, const char *path, const char **names,
                       uint64_t period)
{
    uint32_t functions[8], depth = 0;
    for (; names[depth]; depth++)
        functions[depth] =
            profile_add_function(profile, names[depth], profile_add_object(profile, path, ""));
    struct profile_entry entry = {profile_add_stack(profile, functions, depth),
                                  profile_add_thread(profile, 1, 1, "thread"),
                                  {1, period}};
    ssize_t event = profile_add_event(profile, "cycles");
    assert_ok(profile_add_weight(&profile->events.items[event], entry,
                                 profile_add_instruction(profile, functions[0], 0x1000)));
}

/* What `call`, an expression of `out`, wrote. The caller frees it. */
#define OUTPUT_OF(call)                                                                            \
    ({                                                                                             \
        char *text_;                                                                               \
        size_t size_;                                                                              \
        FILE *out = open_memstream(&text_, &size_);                                                \
        assert_ok(call);                                                                           \
        fclose(out);                                                                               \
        text_;                                                                                     \
    })

TEST(each_leaf_of_the_tree_leads_back_through_its_stack)
{
    const char *names[] = {"a", "b", "c"};
    AUTO(profile_free) struct profile profile = {0};
    uint64_t seed = 1;
    for (int i = 0; i < 500; i++) {
        const char *stack[8] = {0};
        for (size_t depth = 1 + random_below(&seed, 7); depth--;)
            stack[depth] = names[random_below(&seed, LENGTH_OF(names))];
        add_sample(&profile, "/bin/program", stack, 1);
    }
    AUTO(call_tree_free) struct call_tree tree = {0};
    AUTO(array_free) number_list leaves = {0}, functions = {0};
    assert_ok(call_tree_add(&tree, &profile, &functions, &leaves));
    assert_ok(call_tree_order(&tree, &leaves, &(number_list){0}));

    /* In depth-first order, a node's parent is the node before it or one of that one's callers. */
    for (uint32_t node = 1; node < tree.nodes.count; node++) {
        uint32_t above = node - 1;
        while (above > tree.nodes.items[node].parent)
            above = tree.nodes.items[above].parent;
        assert_int_equal(above, tree.nodes.items[node].parent);
    }
    assert_int_equal(leaves.count, profile_stack_count(&profile));
    for (size_t i = 0; i < leaves.count; i++) {
        struct profile_stack stack = profile_stack(&profile, i);
        uint32_t node = leaves.items[i];
        for (size_t depth = 0; depth < stack.depth; depth++) {
            struct call_node frame = tree.nodes.items[node];
            assert_string_equal(tree.functions.items[frame.function].name,
                                profile.functions.items[stack.functions[depth]].name);
            assert_true(frame.parent < node);
            node = frame.parent;
        }
        assert_int_equal(node, 0);
    }
}

TEST(a_baseline_joins_by_name_and_prefers_the_same_object)
{
    AUTO(profile_free) struct profile after = {0};
    AUTO(profile_free) struct profile before = {0};
    add_sample(&after, "/new", STACK("init"), 1);
    add_sample(&after, "/lib/libz.so", STACK("init"), 1);
    add_sample(&before, "/elsewhere/libz.so", STACK("init"), 1);
    add_sample(&before, "/old", STACK("init"), 1);
    AUTO(call_tree_free) struct call_tree tree = {0};
    AUTO(array_free) number_list leaves = {0}, functions = {0}, earlier = {0};
    assert_ok(call_tree_add(&tree, &after, &functions, &leaves));
    assert_ok(call_tree_add(&tree, &before, &earlier, &leaves));

    assert_int_equal(tree.functions.count, 2);
    assert_int_equal(leaves.items[2], leaves.items[1]);
    assert_int_equal(leaves.items[3], leaves.items[0]);
}

TEST(the_page_holds_no_markup_from_the_recording_and_states_its_losses)
{
    AUTO(profile_free) struct profile profile = {.command = "<command>"};
    add_sample(&profile, "/<object>", STACK("</script><function>", "\xff{{data}}"), 1);
    profile.events.items->stats = (struct profile_stats){.lost = 1234};
    assert_ok(profile_add_note(&profile, "<note>"));
    AUTO_FREE char *page =
        OUTPUT_OF(render_html(&(struct report){out, &profile, &profile}, &test_error));

    const char *tags[] = {"<command>", "<object>", "<function>", "<note>", "\xff"};
    for (size_t i = 0; i < LENGTH_OF(tags); i++)
        assert_null(strstr(page, tags[i]));
    assert_contains(page, "\\u003c/script>\\u003cfunction>");
    assert_contains(page, "1,234");
}

TEST(pprof_reports_a_full_disk)
{
    AUTO(profile_free) struct profile profile = {0};
    add_sample(&profile, "/bin/program", STACK("work"), 1);
    AUTO_FCLOSE FILE *full = fopen("/dev/full", "we");
    assert_int_equal(render_pprof(full, &profile, &test_error), -ENOSPC);
}

TEST(a_function_whose_code_is_gone_is_listed_by_address)
{
    AUTO(profile_free) struct profile profile = {0};
    add_sample(&profile, "/bin/program", STACK("work(int\033[2J)", "main"), 3);
    add_sample(&profile, "/bin/program", STACK("worker", "main"), 1);
    profile.objects.items->problem = "it was deleted";
    AUTO_FREE char *text = OUTPUT_OF(
        render_annotation(&(struct report){.out = out, .profile = &profile}, "work", &test_error));

    assert_contains(text, "work(int?[2J) in program: 75.0% of cycles");
    assert_contains(text, "it was deleted");
    assert_contains(text, "100.0%             1      1000\n");
    assert_null(strstr(text, "worker"));
}

TEST(a_function_without_samples_is_explained)
{
    AUTO(profile_free) struct profile profile = {0};
    add_sample(&profile, "/bin/program", STACK("compress_block", "main"), 1);
    assert_int_equal(render_annotation(&(struct report){.out = stdout, .profile = &profile}, "main",
                                       &test_error),
                     -ENOENT);
    assert_contains(test_error.message, "no sampled instructions of its own");
    assert_int_equal(render_annotation(&(struct report){.out = stdout, .profile = &profile},
                                       "compres_block", &test_error),
                     -ENOENT);
    assert_contains(test_error.hint, "compress_block");
}

TEST(x86_code_is_disassembled_and_a_bad_byte_stands_alone)
{
    AUTO(disassembler_close) struct disassembler disassembler = {0};
    assert_int_equal(disassembler_open(&disassembler, EM_AARCH64, &test_error), -ENOTSUP);
    if (disassembler_open(&disassembler, EM_X86_64, &test_error) == -ELIBACC)
        SKIP("%s", test_error.message);

    const uint8_t call[] = {0xe8, 0x0b, 0, 0, 0};
    struct instruction whole = disassemble(&disassembler, call, sizeof call, 0x1000);
    assert_string_equal(whole.text, "call 0x1010");
    assert_int_equal(whole.target, 0x1010);
    assert_int_equal(whole.size, sizeof call);
    struct instruction cut = disassemble(&disassembler, call, sizeof call - 1, 0x1000);
    assert_string_equal(cut.text, ".byte 0xe8");
    assert_int_equal(cut.size, 1);
}

TEST(source_lines_lose_their_ends_tabs_and_escapes)
{
    const char *path = test_scratch("source.c");
    FILE *source = fopen(path, "we");
    fputs("first\r\n\r\nab\tc\033[2J\r\nlast", source);
    fclose(source);
    AUTO(source_files_free) struct source_files set = {0};
    const struct source_file *file = source_files_get(&set, path, geteuid());

    assert_int_equal(file->lines.count, 4);
    AUTO_FREE char *third =
        OUTPUT_OF((text_write_printable(out, source_file_line(file, 3).text), 0));
    assert_string_equal(third, "ab      c?[2J");
    AUTO_FREE char *fifth =
        OUTPUT_OF((text_write_printable(out, source_file_line(file, 5).text), 0));
    assert_string_equal(fifth, "");
}

TEST(a_source_that_is_a_pipe_is_not_waited_for)
{
    const char *path = test_scratch("pipe.c");
    assert_ok(mkfifo(path, 0600));
    AUTO(source_files_free) struct source_files set = {0};
    assert_int_equal(source_files_get(&set, path, geteuid())->problem, -EINVAL);
}

TEST(the_intervals_of_top_add_up_to_the_whole_run)
{
    AUTO(profile_free) struct profile profile = {0};
    AUTO(tables_free) struct top_tables tables = {0};
    add_sample(&profile, "/bin/program", STACK("work", "main"), 5);
    assert_ok(tables_update(&tables, &profile, 100));
    add_sample(&profile, "/bin/program", STACK("main"), 2);
    assert_ok(tables_update(&tables, &profile, 50));

    const struct tables_event *event = tables.events.items;
    assert_int_equal(tables.overall_ns, 150);
    assert_int_equal(event->recent.sum.period, 2);
    assert_int_equal(event->recent.tables[BY_FUNCTION].count, 1);
    const struct table_row *main_row = &event->overall.tables[BY_FUNCTION].items[1];
    assert_int_equal(main_row->self.period, 2);
    assert_int_equal(main_row->total.period, 7);
    assert_int_equal(profile_stack_count(&profile), 0);
}

TEST(top_lines_its_columns_up_whatever_the_names_hold)
{
    if (!setlocale(LC_CTYPE, "C.UTF-8"))
        SKIP("there is no C.UTF-8 locale");
    AUTO(profile_free) struct profile profile = {0};
    AUTO(tables_free) struct top_tables tables = {0};
    add_sample(&profile, "/a一二三四五六七八九十", STACK("wide"), 1);
    add_sample(&profile, "/\033[2J\xff", STACK("\033[H"), 1);
    assert_ok(tables_update(&tables, &profile, 1));
    AUTO_FREE char *text = OUTPUT_OF(view_write(out, &(struct view){0}, &tables, &profile, 10));

    assert_contains(text, "1  a一二三四五六七八九   wide\n");
    assert_contains(text, "1  ?[2J?                 ?[H\n");
}

TEST(an_exact_profile_has_no_timeline)
{
    AUTO(profile_free) struct profile profile = {.duration = 5};
    add_sample(&profile, "/bin/program", STACK("work"), 1);
    struct profile_event *event = profile.events.items;
    assert_true(ARRAY_PUSH(&event->timeline, (struct profile_point){5, 0, event->total}));
    AUTO_FREE char *sampled = OUTPUT_OF(render_html(&(struct report){out, &profile}, &test_error));
    assert_contains(sampled, "\"slice\":{\"count\":1,");
    event->is_exact = true;
    AUTO_FREE char *exact = OUTPUT_OF(render_html(&(struct report){out, &profile}, &test_error));
    assert_contains(exact, "\"slice\":{\"count\":0,");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_leaf_of_the_tree_leads_back_through_its_stack),
        cmocka_unit_test(a_baseline_joins_by_name_and_prefers_the_same_object),
        cmocka_unit_test(the_page_holds_no_markup_from_the_recording_and_states_its_losses),
        cmocka_unit_test(pprof_reports_a_full_disk),
        cmocka_unit_test(a_function_whose_code_is_gone_is_listed_by_address),
        cmocka_unit_test(a_function_without_samples_is_explained),
        cmocka_unit_test(x86_code_is_disassembled_and_a_bad_byte_stands_alone),
        cmocka_unit_test(source_lines_lose_their_ends_tabs_and_escapes),
        cmocka_unit_test(a_source_that_is_a_pipe_is_not_waited_for),
        cmocka_unit_test(the_intervals_of_top_add_up_to_the_whole_run),
        cmocka_unit_test(top_lines_its_columns_up_whatever_the_names_hold),
        cmocka_unit_test(an_exact_profile_has_no_timeline),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
