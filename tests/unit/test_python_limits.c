/* The limits of docs/inputs.md, on the structures of a made-up Python 3.12 in this process. */
#include "python/walker.h"
#include "support/test.h"

#include <string.h>
#include <unistd.h>

enum {
    MIB = 1 << 20,
    FRAMES = 9,
    STRUCTURE_SIZE = 256
};

static struct {
    char runtime[STRUCTURE_SIZE], interpreter[STRUCTURE_SIZE], thread[STRUCTURE_SIZE];
    char type[STRUCTURE_SIZE], text[2048];
    char frames[FRAMES][STRUCTURE_SIZE], codes[FRAMES][STRUCTURE_SIZE], tables[FRAMES][2 * MIB];
} python;
static const struct python_layout *layout;
static struct python_functions functions;
static struct python_walker walker;
static struct python_stack stack;

#define SET(place, value) memcpy(place, &(uint64_t){(uintptr_t)(value)}, sizeof(uint64_t))

/* One thread, with one frame of the first code object. */
static int set_up(__attribute__((unused)) void **state)
{
    layout = python_layout(12);
    SET(python.runtime + layout->runtime_interpreters, python.interpreter);
    SET(python.interpreter + layout->interpreter_threads, python.thread);
    SET(python.thread + PYTHON_THREAD_NEXT, 0);
    SET(python.thread + layout->thread_native_id, gettid());
    SET(python.thread + layout->thread_cframe, python.thread);
    SET(python.thread + layout->cframe_frame, python.frames[0]);
    SET(python.type + PYTHON_TYPE_NAME, "code");
    memset(python.text, 'f', sizeof python.text);
    SET(python.text + PYTHON_OBJECT_LENGTH, 1025);
    python.text[PYTHON_STRING_STATE] =
        1 << PYTHON_STRING_WIDTH_SHIFT | PYTHON_STRING_IS_COMPACT | PYTHON_STRING_IS_ASCII;
    for (size_t i = 0; i < FRAMES; i++) {
        char *frame = python.frames[i], *code = python.codes[i];
        SET(frame + layout->frame_previous, 0);
        SET(frame + layout->frame_code, code);
        SET(frame + layout->frame_instruction, code + layout->code_instructions);
        SET(code + PYTHON_OBJECT_TYPE, python.type);
        SET(code + layout->code_name, python.text);
        SET(code + layout->code_file, python.text);
        SET(code + layout->code_lines, python.tables[i]);
        memcpy(code + layout->code_first_line, &(uint32_t){7}, sizeof(uint32_t));
        SET(python.tables[i] + PYTHON_OBJECT_LENGTH, MIB + 1);
    }
    walker = (struct python_walker){.code.functions = &functions};
    return python_functions_init(&functions);
}

static int tear_down(__attribute__((unused)) void **state)
{
    python_walker_free(&walker);
    python_functions_free(&functions);
    return 0;
}

static int walk(void)
{
    struct python_runtime runtime = {layout, (uintptr_t)python.runtime};
    int code = python_walk(&walker, runtime, getpid(), gettid(), &stack);
    if (code == -EPERM || code == -ENOSYS)
        SKIP("process_vm_readv is refused here");
    return code;
}

TEST(a_loop_of_frames_is_cut)
{
    SET(python.frames[0] + layout->frame_previous, python.frames[0]);
    assert_int_equal(walk(), 0);
    assert_int_equal(stack.count, 2048);
    assert_true(stack.is_cut);
}

TEST(a_loop_of_other_threads_is_refused)
{
    SET(python.thread + PYTHON_THREAD_NEXT, python.thread);
    SET(python.thread + layout->thread_native_id, 0);
    assert_int_equal(walk(), -E2BIG);
}

TEST(a_long_name_is_cut)
{
    assert_int_equal(walk(), 0);
    const char *cut = python.text + layout->ascii_data;
    python.text[layout->ascii_data + 1024] = '\0';
    assert_int_equal(python_code_address(python_functions_add(&functions, cut, cut, 7), 0),
                     stack.entries[0]);
}

TEST(only_the_start_of_a_table_of_lines_is_read)
{
    const size_t entry_at[] = {MIB - 1, MIB};
    for (size_t i = 0; i < LENGTH_OF(entry_at); i++) {
        python.tables[i][PYTHON_BYTES_DATA + entry_at[i]] = (char)0x80;
        SET(python.thread + layout->cframe_frame, python.frames[i]);
        assert_int_equal(walk(), 0);
        assert_int_equal(python_code_line(stack.entries[0]), i ? 0 : 7);
    }
}

TEST(a_stack_that_takes_too_much_reading_is_refused)
{
    for (size_t i = 1; i < FRAMES; i++)
        SET(python.frames[i - 1] + layout->frame_previous, python.frames[i]);
    assert_int_equal(walk(), -E2BIG);
}

TEST(a_function_past_the_limit_is_refused)
{
    for (unsigned line = 0; line < (1 << 20) - 2; line++) /* two are markers */
        assert_true(python_functions_add(&functions, "", "", line) >= 0);
    assert_int_equal(walk(), -E2BIG);
    assert_true(python_functions_add(&functions, "", "", 0) >= 0);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_loop_of_frames_is_cut),
        CASE(a_loop_of_other_threads_is_refused),
        CASE(a_long_name_is_cut),
        CASE(only_the_start_of_a_table_of_lines_is_read),
        CASE(a_stack_that_takes_too_much_reading_is_refused),
        CASE(a_function_past_the_limit_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
