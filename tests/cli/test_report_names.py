"""Two different functions never share a row, and debug information is read in all its forms."""

import gzip
import json
import re
import subprocess

import pytest
from harness import need, needs_translator

TOUCH = """#include <sys/mman.h>
#define KEPT __attribute__((noinline))
#define INLINED inline __attribute__((always_inline))
#define TOUCH(pages) do { \\
    volatile char *bytes = (char *)mmap(0, pages << 16, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); \\
    madvise((void *)bytes, pages << 16, MADV_NOHUGEPAGE); \\
    for (long i = 0; i < pages; i++) bytes[i << 16] = 1; } while (0)
"""
COMPILERS = pytest.mark.parametrize("compiler", ["gcc", "clang"])


def build(folder, compiler, sources, *options):
    for name, text in sources.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(TOUCH + text)
    subprocess.run([need(compiler), "-O1", "-o", "program", *sources, *options], cwd=folder,
                   check=True)


def record(tallyho, *command, options=()):
    tallyho("record", "-e", "page-faults:u", "-c", 1, "--block", *options, "--",
            *(command or ["./program"]))


def report(tallyho, *options):
    return json.loads(tallyho("report", "--json", *options).stdout)


def heavy(tallyho, *options):
    """The name of each function that touched memory, by its hundreds of pages."""
    rows = [row for row in report(tallyho, *options)["events"][0]["functions"] if row["self"] >= 95]
    found = {round(row["self"] / 100): row["name"] for row in rows}
    assert len(found) == len(rows)
    return found


def static_helpers(first, second, kind="KEPT"):
    helper = f"static {kind} void helper(void)"
    return {first: helper + "{ TOUCH(100); } void a(void) { helper(); }",
            second: helper + "{ TOUCH(200); } void b(void) { helper(); }",
            "main.c": "void a(void), b(void); int main(int count, char **words) {"
                      "if (count != 2) a(); if (count != 3) b(); }"}


@COMPILERS
@pytest.mark.parametrize("kind, options", [("KEPT", []), ("KEPT", ["-g"]), ("INLINED", ["-g"])])
def test_static_functions_are_told_apart_by_file(tallyho, folder, compiler, kind, options):
    build(folder, compiler, static_helpers("a.c", "b.c", kind), *options)
    record(tallyho)
    assert heavy(tallyho) == {1: "helper (a.c)", 2: "helper (b.c)"}
    assert heavy(tallyho, "--function", "helper (b.c)") == {2: "helper (b.c)"}
    assert len(heavy(tallyho, "--function", "helper")) == 2
    assert ";b;helper (b.c) 20" in tallyho("report", "--format", "folded").stdout
    assert b"helper (b.c)" in gzip.decompress(
        tallyho("report", "--format", "pprof", text=False).stdout)
    assert "helper (b.c)" in tallyho("report", "--format", "html").stdout


@pytest.mark.parametrize("options, names", [
    (["-g"], ["helper (x/util.c)", "helper (y/util.c)"]),
    ([], ["helper (util.c)", "helper (util.c#2)"])])
def test_files_of_one_name_are_told_apart(tallyho, folder, options, names):
    build(folder, "gcc", static_helpers("x/util.c", "y/util.c"), *options)
    record(tallyho)
    assert heavy(tallyho) == dict(enumerate(names, 1))
    (folder / "program").unlink()
    assert heavy(tallyho) == {1: "helper (util.c)", 2: "helper (util.c#2)"}
    assert any("debug information of program could not be read" in note
               for note in report(tallyho)["notes"]) == bool(options)


@pytest.mark.parametrize("has_units", [True, False])
def test_the_page_takes_the_names_that_symbols_alone_give(tallyho, folder, has_units):
    build(folder, "gcc", static_helpers("x/util.c", "y/util.c"), "-g")
    if not has_units:
        subprocess.run("objcopy --only-keep-debug program debug && "
                       "objcopy -g --add-gnu-debuglink=debug program", shell=True, cwd=folder,
                       check=True)
    record(tallyho, options=["--call-graph", "none"])
    name = heavy(tallyho)[2]
    assert name.startswith("helper (util.c#2)" if has_units else "helper (0x")
    tallyho("annotate", name, "-o", "page.html")
    assert heavy(tallyho, "--inline", "--function", name) == {2: "helper (y/util.c)"}


def test_diff_does_not_pair_namesakes(tallyho, folder):
    build(folder, "gcc", static_helpers("a.c", "b.c"), "-g")
    record(tallyho, "./program", "a", "only", options=["-o", "before.data"])
    record(tallyho, "./program", "b")
    rows = report(tallyho, "--diff", "before.data")["events"][0]["functions"]
    changes = {row["name"]: round(row["change"], -2) for row in rows if "helper" in row["name"]}
    assert changes == {"helper (a.c)": -100, "helper (b.c)": 200}


@COMPILERS
def test_a_function_has_one_row_whether_inlined_or_not(tallyho, folder, compiler):
    (folder / "shared.h").write_text("static INLINED void shared(void) { TOUCH(100); }")
    build(folder, compiler, {
        "x/a.c": '#include "../shared.h"\nvoid a(void) { shared(); }',
        "b.c": '#include "shared.h"\nvoid a(void), (*volatile b)(void) = shared;'
               "int main(void) { a(); b(); shared(); }"}, "-g")
    record(tallyho)
    assert heavy(tallyho) == {3: "shared"}


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.parametrize("kind", ["KEPT", "INLINED", "static KEPT", "static INLINED"])
def test_overloads_methods_and_lambdas_are_told_apart(tallyho, folder, compiler, kind):
    member = kind.split()[-1]
    build(folder, compiler, {"a.cpp": f"""
        {kind} void parse(int) {{ TOUCH(100); }}
        {kind} void parse(double) {{ TOUCH(200); }}
        namespace {{ struct A {{ {member} void run() {{ TOUCH(300); }} }}; }}
        namespace n {{ namespace {{ struct B {{ {member} void run() {{ TOUCH(400); }} }}; }} }}
        int main() {{
            parse(1), parse(1.0), A().run(), n::B().run();
            []() {{ TOUCH(500); }}(), []() {{ TOUCH(600); }}();
        }}"""}, "-g")
    record(tallyho)
    names = heavy(tallyho)
    assert len(set(names.values())) == 6
    assert re.fullmatch(r"parse(\(int\)| \(a.cpp:9\))", names[1])
    assert names[4] == "n::(anonymous namespace)::B::run"


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_instances_for_different_lambdas_are_told_apart(tallyho, folder, compiler):
    build(folder, compiler, {"a.cpp": """
        template <class F> INLINED void apply(F count) { long pages = count(); TOUCH(pages); }
        int main() { apply([] { return 100; }), apply([] { return 200; }); }"""}, "-g")
    record(tallyho)
    assert len(set(heavy(tallyho).values())) == 2


@pytest.mark.parametrize("inlining", ["never", "always"])
def test_each_instance_of_a_rust_generic_has_a_row(tallyho, folder, inlining):
    (folder / "a.rs").write_text(f"""#[inline({inlining})] fn touch<T>(pages: usize) {{
        extern "C" {{ fn mmap(at: usize, size: usize, how: i32, kind: i32, fd: i32, offset: usize)
            -> *mut u8; fn madvise(at: *mut u8, size: usize, advice: i32); }}
        unsafe {{ let bytes = mmap(0, pages << 16, 3, 0x22, -1, 0); madvise(bytes, pages << 16, 15);
            for i in 0..pages {{ *bytes.add(i << 16) = std::mem::size_of::<T>() as u8; }} }} }}
        fn main() {{ touch::<u8>(100); touch::<u32>(200); }}""")
    subprocess.run([need("rustc"), "-g", "-Copt-level=1", "a.rs", "-o", "program"], cwd=folder,
                   check=True)
    record(tallyho)
    names = heavy(tallyho)
    assert names[1].endswith("<u8>") and names[2].endswith("<u32>")


def test_the_pieces_of_a_function_share_its_row(tallyho, folder):
    build(folder, "g++", {"a.cpp": """static KEPT void whole() { TOUCH(100); }
        static KEPT void piece() { TOUCH(200); } int main() { whole(), piece(); }"""})
    subprocess.run([need("objcopy"), "--strip-debug", "--redefine-sym",
                    "_ZL5piecev=_ZL5wholev.cold", "program"], cwd=folder, check=True)
    record(tallyho)
    assert heavy(tallyho) == {3: "whole"}


def test_programs_of_one_name_share_no_row(tallyho, folder):
    for pages, place in ((100, "old"), (200, "new")):
        build(folder, "gcc", {f"{place}/a.c": f"int main(void) {{ TOUCH({pages}); }}"})
        (folder / "program").rename(folder / place / "server")
    record(tallyho, "sh", "-c", "old/server; new/server")
    rows = report(tallyho)["events"][0]["functions"]
    assert {row["object"] for row in rows if row["name"] == "main"} >= {"old/server", "new/server"}
    stacks = tallyho("report", "--format", "folded").stdout
    assert re.search(r";main 20\d$", stacks, re.M)
    assert re.search(r";main \[old/server\] 10\d$", stacks, re.M)
    assert b"main [old/server]" in gzip.decompress(
        tallyho("report", "--format", "pprof", text=False).stdout)


def test_a_program_that_is_stripped_later_keeps_its_names(tallyho, folder):
    build(folder, "gcc", static_helpers("a.c", "b.c"))
    record(tallyho)
    subprocess.run([need("strip"), folder / "program"], check=True)
    assert heavy(tallyho) == {1: "helper (a.c)", 2: "helper (b.c)"}


@COMPILERS
@pytest.mark.parametrize("version", [4, 5])
@pytest.mark.parametrize("options", [[], ["-ffunction-sections"]])
def test_packed_split_dwarf_reads_as_whole_dwarf(tallyho, folder, compiler, version, options):
    def own_stacks():
        record(tallyho)
        stacks = tallyho("report", "--format", "folded").stdout
        return sorted(re.findall(r";(main;.*) \d\d\d$", stacks, re.M))

    sources = static_helpers("a.c", "b.c", "INLINED")
    # In DWARF 4, gcc ends a list of ranges by mistake if its first is at the unit's start.
    sources["a.c"] = sources["a.c"].replace("{ helper", "{ extern volatile int n; if (n) helper")
    sources["b.c"] = """static INLINED void inner(int n) { if (n > 9) TOUCH(300); else TOUCH(200); }
        static INLINED void helper(int n) { for (int i = 0; i < n; i++) inner(n * i); }
        volatile int n = 1; KEPT void c(void) { helper(n); } void b(void) { c(); n++; }"""
    options = [*options, "-O2", "-fno-optimize-sibling-calls", f"-gdwarf-{version}"]
    build(folder, compiler, sources, *options)
    expected = own_stacks()
    assert expected == ["main;a;helper (a.c)", "main;b;c;helper (b.c);inner"]
    build(folder, compiler, sources, *options, "-gsplit-dwarf")
    parts = list(folder.glob("*.dwo"))
    subprocess.run([need("llvm-dwp" if version == 5 else "dwp"), *parts, "-o", "packed"],
                   cwd=folder, check=True, timeout=20)
    for part in parts:
        part.unlink()
    assert own_stacks() == ["main;a", "main;b;c"]
    assert re.search(r"debug information of program could not be read.*\.dwo is missing",
                     tallyho("report").stdout)
    (folder / "packed").rename(folder / "program.dwp")
    assert own_stacks() == expected
    assert "could not be read" not in tallyho("report").stdout


def test_debug_information_compressed_with_zstd_is_read(tallyho, folder):
    build(folder, "gcc", static_helpers("a.c", "b.c", "INLINED"), "-g")
    if subprocess.run([need("objcopy"), "--compress-debug-sections=zstd", "program"],
                      cwd=folder).returncode:
        pytest.skip("this objcopy has no zstd")
    record(tallyho)
    assert heavy(tallyho) == {1: "helper (a.c)", 2: "helper (b.c)"}


@needs_translator
@pytest.mark.parametrize("order", [("stacks", "flat"), ("flat", "stacks")])
def test_merged_recordings_of_different_kinds(tallyho, folder, order):
    build(folder, "gcc", static_helpers("a.c", "b.c"), "-g")
    for name, *options in (["exact"], ["stacks", "-c", 7],
                           ["flat", "-c", 7, "--call-graph", "none"]):
        tallyho("record", "--exact", *options, "-o", name, "./program")
    flat, both = report(tallyho, "flat"), report(tallyho, *order)
    assert "add only to self costs" in tallyho("report", *order).stdout
    selves = [{row["name"]: row["self"] for row in found["events"][0]["functions"]
               if row["name"].startswith("helper")} for found in (flat, both)]
    assert len(selves[0]) == 2 and selves[1] == {name: 2 * n for name, n in selves[0].items()}
    mixed = [name.replace("flat", "exact") for name in order]
    assert "exact in one recording" in tallyho("report", *mixed, status=2).stderr
