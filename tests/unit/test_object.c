#include "support/test.h"

#include "base/random.h"
#include "base/scope.h"
#include "object/object.h"

#include <dlfcn.h>
#include <gelf.h>
#include <gnu/libc-version.h>
#include <string.h>
#include <sys/auxv.h>

/* `store` is inlined into `outer` from line 2, and its only statement is on line 1. */
static const char program[] =
    "static inline __attribute__((always_inline)) void store(volatile int *to) { *to = 7; }\n"
    "__attribute__((noinline)) void outer(volatile int *to) { store(to); }\n"
    "int puts(const char *), variable;\n"
    "__attribute__((noinline)) static int hidden(void) { return puts(\"\") + variable; }\n"
    "int main(void) { outer(&variable); return hidden(); }\n";

static void write_file(const char *path, const void *bytes, size_t size)
{
    AUTO_FCLOSE FILE *file = fopen(path, "w");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, size, file), size);
}

static void write_text(const char *path, const char *text)
{
    write_file(path, text, strlen(text));
}

/* Runs shell commands in the scratch folder, beside program.c. Skips if a tool is missing. */
static void build(const char *commands)
{
    write_text(test_scratch("program.c"), program);
    AUTO_FREE char *line = NULL;
    assert_true(asprintf(&line, "cd %s && %s", test_scratch(""), commands) > 0);
    int status = system(line); /* NOLINT(cert-env33-c): the commands are the tests' own */
    if (WEXITSTATUS(status) == 127)
        SKIP("a tool is missing for: %s", commands);
    assert_int_equal(status, 0);
}

static struct object *open_built(const char *name)
{
    struct object *object;
    assert_ok(object_open(&object, test_scratch(name), NULL, NULL, &test_error));
    return object;
}

static size_t count_named(struct object *object, const char *name)
{
    AUTO(array_free) symbol_list found = {0};
    assert_ok(object_find_symbol(object, name, &found, &test_error));
    return found.count;
}

static struct object_symbol symbol_named(struct object *object, const char *name)
{
    AUTO(array_free) symbol_list found = {0};
    assert_ok(object_find_symbol(object, name, &found, &test_error));
    assert_int_equal(found.count, 1);
    return found.count ? found.items[0] : (struct object_symbol){0};
}

static const char *name_at(struct object *object, uint64_t address)
{
    ssize_t number = object_find_function(object, address);
    return number < 0 ? "" : object_function_name(object, number);
}

static bool names_some_code(struct object *object, const char *name)
{
    for (uint64_t offset = 0, address; offset < 1 << 16; offset += 4)
        if (object_offset_to_address(object, offset, &address) &&
            !strcmp(name_at(object, address), name))
            return true;
    return false;
}

static void assert_inlined_frames(struct object *object)
{
    struct object_symbol outer = symbol_named(object, "outer");
    struct source_frame frames[4] = {0};
    size_t count = 0;
    for (uint64_t at = outer.address; count != 2 && at < outer.address + outer.size; at++)
        count = object_source_frames(object, at, frames, LENGTH_OF(frames));
    assert_int_equal(count, 2);
    assert_string_equal(frames[0].function, "store");
    assert_int_equal(frames[0].line, 1);
    assert_string_equal(frames[1].function, "outer");
    assert_int_equal(frames[1].line, 2);
    assert_int_equal(access(frames[1].file ?: "", R_OK), 0);
}

TEST(every_byte_of_a_function_has_its_name)
{
    build("cc -O1 -no-pie -o plain program.c");
    struct object *object = open_built("plain");
    struct object_symbol hidden = symbol_named(object, "hidden");
    assert_false(hidden.is_exported);
    assert_string_equal(name_at(object, hidden.address), "hidden");
    assert_string_equal(name_at(object, hidden.address + hidden.size - 1), "hidden");
    assert_string_not_equal(name_at(object, hidden.address + hidden.size), "hidden");
    struct object_symbol variable = symbol_named(object, "variable");
    assert_int_equal(variable.kind, SYMBOL_VARIABLE);
    assert_string_equal(name_at(object, variable.address), "");

    uint64_t offset = 0, address = 0;
    assert_true(object_address_to_offset(object, hidden.address, &offset));
    assert_true(offset < hidden.address);
    assert_true(object_offset_to_address(object, offset, &address));
    assert_int_equal(address, hidden.address);
    size_t size;
    assert_ptr_equal(object_bytes(object, address, &size),
                     elf_rawfile(object_elf(object), NULL) + offset);
    assert_true(size >= hidden.size);
    object_close(object);
}

TEST(a_file_that_shrinks_once_it_is_open_keeps_its_names)
{
    build("cc -O1 -g -o shrinking program.c");
    struct object *object = open_built("shrinking");
    assert_int_equal(truncate(test_scratch("shrinking"), 0), 0);
    assert_true(names_some_code(object, "hidden"));
    assert_inlined_frames(object);
    object_close(object);
}

TEST(stripped_code_is_grouped_by_function)
{
    build("cc -O1 -o plain program.c && strip -o stripped plain");
    struct object *plain = open_built("plain"), *stripped = open_built("stripped");
    struct object_symbol hidden = symbol_named(plain, "hidden");
    char expected[64];
    snprintf(expected, sizeof expected, "stripped+0x%llx", (unsigned long long)hidden.address);
    assert_string_equal(name_at(stripped, hidden.address + hidden.size - 1), expected);
    assert_int_equal(object_find_function(stripped, hidden.address),
                     object_find_function(stripped, hidden.address + 4));
    assert_int_equal(count_named(stripped, "hidden"), 0);
    object_close(plain);
    object_close(stripped);
}

static void assert_stubs_named(const char *commands)
{
#if defined(__powerpc64__)
    SKIP("POWER's linkers name their own stubs");
#endif
    build(commands);
    struct object *object = open_built("linked");
    assert_true(names_some_code(object, "puts@plt"));
    object_close(object);
}

TEST(stubs_are_named_in_each_layout)
{
    assert_stubs_named("cc -s -o linked program.c");
    assert_stubs_named("cc -s -Wl,-z,now -o linked program.c");
#if defined(__x86_64__)
    assert_stubs_named("cc -s -fcf-protection -Wl,-z,ibtplt -o linked program.c");
#endif
    assert_stubs_named("ld.lld -v >/dev/null && cc -s -fuse-ld=lld -o linked program.c");
    assert_stubs_named("mold -v >/dev/null && cc -s -fuse-ld=mold -o linked program.c");
    assert_stubs_named("cc -s -fuse-ld=mold -Wl,-z,now -o linked program.c");
}

static void assert_source_known(const char *commands)
{
    build(commands);
    struct object *object = open_built("debugged");
    assert_inlined_frames(object);
    object_close(object);
}

TEST(inlined_frames_come_from_each_form_of_dwarf)
{
    assert_source_known("cc -O1 -gdwarf-4 -o debugged program.c");
    assert_source_known("cc -O1 -gdwarf-5 -gz -o debugged program.c");
    assert_source_known("cc -O1 -g -gsplit-dwarf -o debugged program.c");
    assert_source_known("clang -O1 -g -o debugged program.c");
}

#define SEPARATE                                                                                   \
    " && objcopy --only-keep-debug --compress-debug-sections debugged debugged.debug"              \
    " && objcopy --strip-all --add-gnu-debuglink=debugged.debug debugged"

TEST(a_separate_debug_file_is_used_only_for_its_own_build)
{
    static const char *const builds[] = {
        "cc -O1 -g -Wl,--build-id -o debugged program.c" SEPARATE,
        "cc -O1 -g -Wl,--build-id=none -o debugged program.c" SEPARATE};
    for (size_t i = 0; i < LENGTH_OF(builds); i++) {
        assert_source_known(builds[i]);
        build("cc -O0 -g -o debugged.debug program.c");
        struct object *object = open_built("debugged");
        assert_int_equal(count_named(object, "hidden"), 0);
        object_close(object);
    }
}

TEST(code_is_found_at_any_base_and_in_each_linkers_layout)
{
    assert_source_known("cc -O1 -g -no-pie -Wl,-Ttext-segment=0x30000000 -o debugged program.c");
    assert_source_known("ld.lld -v >/dev/null && cc -O1 -g -fuse-ld=lld -o debugged program.c");
    assert_source_known("mold -v >/dev/null && cc -O1 -g -fuse-ld=mold -o debugged program.c");
}

TEST(a_debug_file_for_other_addresses_is_not_used)
{
    build("cc -O1 -g -Wl,--build-id -o debugged program.c" SEPARATE
          " && objcopy --change-section-vma .text+16 debugged.debug 2>/dev/null");
    struct object *object = open_built("debugged");
    assert_int_equal(count_named(object, "hidden"), 0);
    object_close(object);
}

TEST(a_function_past_65279_sections_has_its_name)
{
    build(
        "seq 65300 | sed 's/.*/.section .s&,\"ax\"; .byte 0/' >many.s && "
        "echo '.section .last,\"ax\"; last: .long 0; .size last, 4' >>many.s && as -o many many.s");
    struct object *object = open_built("many");
    assert_string_equal(name_at(object, 2), "last");
    object_close(object);
}

TEST(the_cached_tables_give_the_names_that_the_debug_file_does)
{
    Dl_info libc;
    assert_true(dladdr(gnu_get_libc_version(), &libc));
    build("mkdir -m 700 caches");
    setenv("XDG_CACHE_HOME", test_scratch("caches"), true);
    struct object *plain, *cached = NULL;
    assert_ok(object_open(&plain, libc.dli_fname, NULL, NULL, &test_error));
    for (int visit = 0; visit < 2; visit++) {
        object_close(cached);
        struct object_search search = {.uses_cache = true};
        assert_ok(object_open(&cached, libc.dli_fname, NULL, &search, &test_error));
        for (uint64_t address = visit; address < 1 << 21; address += 211) {
            const struct function_identity *expected[DEEPEST_INLINING], *actual[DEEPEST_INLINING];
            size_t count = MAX(object_source_functions(plain, address, expected), 1);
            assert_int_equal(MAX(object_source_functions(cached, address, actual), 1), count);
            for (size_t i = 0; i + 1 < count; i++) {
                assert_string_equal(actual[i]->name, expected[i]->name);
                assert_string_equal(actual[i]->file, expected[i]->file);
                assert_string_equal(actual[i]->position, expected[i]->position);
            }
            assert_string_equal(name_at(cached, address), name_at(plain, address));
        }
    }
    object_close(plain);
    object_close(cached);
    if (access(test_scratch("caches/tallyho"), F_OK))
        SKIP("libc has no separate debug file");
}

TEST(debug_files_are_found_by_build_id_under_a_root)
{
    build("mkdir -p root/usr/lib/debug/.build-id/12 && "
          "cc -O1 -g -Wl,--build-id=0x12345678 -o root/usr/lib/debug/.build-id/12/345678.debug "
          "program.c && strip -o root/inside root/usr/lib/debug/.build-id/12/345678.debug");
    struct object *object;
    struct object_search search = {.root = test_scratch("root")};
    assert_ok(object_open(&object, "/inside", NULL, &search, &test_error));
    assert_inlined_frames(object);
    object_close(object);
}

TEST(embedded_symbols_are_read)
{
    build(
        "cc -O1 -o small program.c && objcopy --only-keep-debug small symbols && xz -f symbols && "
        "objcopy --strip-all --add-section .gnu_debugdata=symbols.xz small");
    struct object *object = open_built("small");
    assert_true(names_some_code(object, "hidden"));
    object_close(object);
}

TEST(debuginfod_is_used_only_when_asked)
{
    if (!dlopen("libdebuginfod.so.1", RTLD_LAZY))
        SKIP("libdebuginfod is not installed");
    build("mkdir -p server/buildid/abcdef01 && "
          "cc -O1 -g -Wl,--build-id=0xabcdef01 -o server/buildid/abcdef01/debuginfo program.c && "
          "strip -o served server/buildid/abcdef01/debuginfo");
    AUTO_FREE char *address = NULL;
    assert_true(asprintf(&address, "file://%s", test_scratch("server")) > 0);
    setenv("DEBUGINFOD_URLS", address, true);
    setenv("DEBUGINFOD_CACHE_PATH", test_scratch("cache"), true);
    for (int is_asked = 0; is_asked < 2; is_asked++) {
        struct object *object;
        struct object_search search = {.uses_debuginfod = is_asked};
        assert_ok(object_open(&object, test_scratch("served"), NULL, &search, &test_error));
        assert_int_equal(count_named(object, "hidden"), is_asked);
        object_close(object);
    }
}

TEST(another_build_is_refused)
{
    build("cc -Wl,--build-id -o changing program.c");
    struct object *object = open_built("changing");
    struct build_id recorded = *object_build_id(object);
    object_close(object);
    const char *path = test_scratch("changing");
    assert_ok(object_open(&object, path, &recorded, NULL, &test_error));
    object_close(object);
    build("cc -O2 -Wl,--build-id -o changing program.c");
    assert_int_equal(object_open(&object, path, &recorded, NULL, &test_error), -ESTALE);
    assert_contains(test_error.message, build_id_text(&recorded).text);
    assert_int_equal(object_open(&object, "[vdso]", &recorded, NULL, &test_error), -ESTALE);
    assert_int_equal(object_open_kernel(&object, &recorded, &test_error), -ESTALE);
}

TEST(what_is_not_an_object_is_refused_at_once)
{
    build("mkfifo pipe && : >empty");
    static const char *const names[] = {"pipe", "empty", "program.c", ""};
    struct object *object;
    for (size_t i = 0; i < LENGTH_OF(names); i++)
        assert_int_equal(object_open(&object, test_scratch(names[i]), NULL, NULL, NULL), -ENOEXEC);
    assert_int_equal(object_open(&object, test_scratch("absent"), NULL, NULL, NULL), -ENOENT);
}

TEST(names_are_demangled_and_found_as_people_write_them)
{
    static const struct {
        const char *symbol, *shown, *typed;
    } cases[] = {
        {"_ZN6shapes4areaEi", "shapes::area", "shapes::area(int)"},
        {"_ZN6shapes3BoxD1Ev", "shapes::Box::~Box", "shapes::Box::~Box"},
        {"_Znwm", "operator new", "operator new"},
        {"_Z3maxIiET_S0_S0_", "max<int>", "max<int>"},
        {"_ZL4growi.constprop.0", "grow", "grow"},
        {"_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write", "core::fmt::write"},
        {"_RNvNtCs1234_5crate6module4work", "crate::module::work", "crate::module::work"},
        {"tidy.isra.0", "tidy.isra.0", "tidy"},
        {"rare.cold", "rare.cold", "rare.cold"},
    };
    FILE *source = fopen(test_scratch("mangled.c"), "w");
    for (size_t i = 0; i < LENGTH_OF(cases); i++)
        fprintf(source, "int f%zu(void) __asm__(\"%s\"); int f%zu(void) { return 0; }\n", i,
                cases[i].symbol, i);
    fclose(source);
    build("cc -shared -o mangled mangled.c");
    struct object *object = open_built("mangled");
    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        uint64_t address = symbol_named(object, cases[i].symbol).address;
        assert_string_equal(name_at(object, address), cases[i].shown);
        assert_int_equal(symbol_named(object, cases[i].typed).address, address);
    }
    assert_int_equal(count_named(object, "rare"), 0);
    assert_int_equal(count_named(object, "area"), 0);
    object_close(object);
}

TEST(a_name_that_doubles_again_and_again_stays_mangled)
{
    char symbol[1024] = "_Z1fI1PIiiE", assembly[1100];
    for (int i = 0; i < 34; i++) {
        char last = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[i];
        sprintf(symbol + strlen(symbol), "S0_IS%c_S%c_E", last, last);
    }
    sprintf(symbol + strlen(symbol), "Evv");
    sprintf(assembly, "%s: .long 0\n", symbol);
    write_text(test_scratch("doubling.s"), assembly);
    build("as -o doubling doubling.s");
    struct object *object = open_built("doubling");
    assert_string_equal(name_at(object, 0), symbol);
    object_close(object);
}

TEST(the_vdso_has_names)
{
    if (!getauxval(AT_SYSINFO_EHDR))
        SKIP("there is no vDSO");
    struct object *object;
    assert_ok(object_open(&object, "[vdso]", NULL, NULL, &test_error));
    assert_int_equal(count_named(object, "__vdso_clock_gettime") +
                         count_named(object, "__kernel_clock_gettime"),
                     1);
    object_close(object);
}

TEST(the_kernel_has_names)
{
    struct object *object;
    struct build_id running = build_id_of_kernel();
    if (object_open_kernel(&object, &running, &test_error) < 0)
        SKIP("%s", test_error.message);
    assert_string_equal(name_at(object, symbol_named(object, "vfs_read").address + 4), "vfs_read");
    assert_string_equal(name_at(object, 0x1000), "");
    object_close(object);
}

static struct object *carry(struct object *object, uint64_t address)
{
    object_keep_function(object, address);
    AUTO_FREE void *bytes = NULL;
    size_t size;
    assert_ok(object_export(object, &bytes, &size, &test_error));
    struct object *embedded = NULL;
    if (size) {
        assert_int_equal(object_import(&embedded, bytes, size - 1, NULL), -EINVAL);
        assert_ok(object_import(&embedded, bytes, size, &test_error));
    }
    return embedded;
}

TEST(names_travel_in_instalments)
{
    build("cc -O1 -no-pie -Wl,--build-id -o plain program.c");
    struct object *object = open_built("plain");
    uint64_t first = symbol_named(object, "main").address;
    uint64_t second = symbol_named(object, "outer").address;
    struct object *embedded = carry(object, first), *later = carry(object, second);
    assert_null(carry(object, first));
    assert_true(build_id_equal(object_build_id(embedded), object_build_id(object)));
    ssize_t number = object_find_function(embedded, first);
    assert_string_equal(name_at(embedded, second), "");
    assert_ok(object_merge(embedded, later, &test_error));
    object_close(later);
    uint64_t offset = 0, address = 0;
    assert_true(object_address_to_offset(object, second, &offset));
    object_close(object);
    assert_true(object_offset_to_address(embedded, offset, &address));
    assert_string_equal(name_at(embedded, address), "outer");
    assert_string_equal(object_function_name(embedded, number), "main");
    object_close(embedded);
}

TEST(damaged_files_give_what_they_still_hold)
{
    build("cc -O1 -g -o plain program.c");
    struct object *plain = open_built("plain");
    uint64_t address = symbol_named(plain, "outer").address, seed = 1;
    size_t size, named = 0;
    const char *original = elf_rawfile(object_elf(plain), &size);
    AUTO_FREE uint8_t *bytes = malloc(size);
    for (int round = 0; round < 300; round++) {
        memcpy(bytes, original, size);
        for (int i = 0; i < 40; i++)
            bytes[random_below(&seed, size)] = random_next(&seed);
        write_file(test_scratch("damaged"), bytes, round % 10 ? size : random_below(&seed, size));
        struct object *object;
        if (object_open(&object, test_scratch("damaged"), NULL, NULL, NULL) < 0)
            continue;
        named += !strcmp(name_at(object, address), "outer");
        name_at(object, 1);
        count_named(object, "outer");
        object_source_frames(object, address, (struct source_frame[2]){0}, 2);
        object_close(object);
    }
    assert_true(named > 100);
    object_close(plain);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_byte_of_a_function_has_its_name),
        cmocka_unit_test(a_file_that_shrinks_once_it_is_open_keeps_its_names),
        cmocka_unit_test(stripped_code_is_grouped_by_function),
        cmocka_unit_test(stubs_are_named_in_each_layout),
        cmocka_unit_test(inlined_frames_come_from_each_form_of_dwarf),
        cmocka_unit_test(a_separate_debug_file_is_used_only_for_its_own_build),
        cmocka_unit_test(code_is_found_at_any_base_and_in_each_linkers_layout),
        cmocka_unit_test(a_debug_file_for_other_addresses_is_not_used),
        cmocka_unit_test(a_function_past_65279_sections_has_its_name),
        cmocka_unit_test(the_cached_tables_give_the_names_that_the_debug_file_does),
        cmocka_unit_test(debug_files_are_found_by_build_id_under_a_root),
        cmocka_unit_test(embedded_symbols_are_read),
        cmocka_unit_test(debuginfod_is_used_only_when_asked),
        cmocka_unit_test(another_build_is_refused),
        cmocka_unit_test(what_is_not_an_object_is_refused_at_once),
        cmocka_unit_test(names_are_demangled_and_found_as_people_write_them),
        cmocka_unit_test(a_name_that_doubles_again_and_again_stays_mangled),
        cmocka_unit_test(the_vdso_has_names),
        cmocka_unit_test(the_kernel_has_names),
        cmocka_unit_test(names_travel_in_instalments),
        cmocka_unit_test(damaged_files_give_what_they_still_hold),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
