"""Regions, under stat and by themselves, and the examples."""

import os
import subprocess

import pytest
from harness import BUILD, SOURCE, need, need_translator


def regions(tallyho, way, *options, **run_options):
    """The rows of one event for each region as a whole, by name."""
    options = options or ("-e", "page-faults")
    rows = tallyho.stat(*options, "--", tallyho.program("regions"), way, **run_options)
    assert "region" not in rows[-1]
    return {row["region"]: row for row in rows if "region" in row and "pid" not in row}


def about(faults):
    """The kernel may add a fault of its own, as when it moves a page."""
    return pytest.approx(faults + 2, abs=2)


def run(*argv, **options):
    return subprocess.run(argv, capture_output=True, text=True, check=True, timeout=120, **options)


@pytest.mark.parametrize("user", ["tallyho", "unprivileged"])
def test_four_threads_in_one_region_each_have_their_count(user, request):
    tallyho = request.getfixturevalue(user)
    program = tallyho.program("regions")
    rows = tallyho.stat("-e", "page-faults", "--per-thread", "--", program, "threads")
    *threads, whole = [row for row in rows if row.get("region") == "touch"]
    values = sorted(row["value"] for row in threads)
    assert values == [about(1000), about(2000), about(3000), about(4000)]
    assert len({row["tid"] for row in threads}) == 4 and "tid" not in whole
    assert (whole["value"], whole["n"]) == (sum(values), 4)
    assert (whole["min"], whole["max"]) == (values[0], values[3])
    assert whole["stddev"] == pytest.approx(1291, abs=5)


def test_an_outer_region_has_its_inner_ones_but_not_their_markers(tallyho):
    found = regions(tallyho, "nested")
    assert len(found) == 101 and found["outer"]["value"] == about(600)
    inner = found["inner 42"]
    assert (inner["value"], inner["n"], inner["min"]) == (about(6), 3, 1)


def test_children_report_with_and_without_an_exec(tallyho):
    found = regions(tallyho, "family", "-e", "page-faults", "--per-process")
    assert found["child"]["n"] == 2 and found["child"]["min"] >= 100
    assert found["parent"]["n"] == 1 and "unbalanced" not in found["parent"].get("reason", "")


def test_a_killed_program_keeps_its_finished_calls(tallyho):
    found = regions(tallyho, "crash", status=137)
    assert found["done"]["value"] == about(50)
    assert found["doomed"]["value"] is None and "1 begun but not" in found["doomed"]["reason"]


def test_unbalanced_markers_are_reported_and_cost_no_other_region(tallyho):
    found = regions(tallyho, "unbalanced")
    assert (found["whole"]["n"], found["whole"]["status"]) == (300, "counted")
    assert "300 begun but not ended" in found["forgotten"]["reason"]
    assert "1 ended but not begun" in found["stray"]["reason"]
    table = tallyho("stat", "--", tallyho.program("regions"), "unbalanced").stderr
    assert table.count("'stray' are unbalanced") == 1


def test_nesting_past_the_limit_is_reported(tallyho):
    deep = regions(tallyho, "deep")["deep"]
    assert deep["n"] == 256 and "10 begun but not ended" in deep["reason"]


def test_a_region_that_calls_itself_counts_everything_once(tallyho):
    found = regions(tallyho, "recursive")
    assert (found["even"]["value"], found["even"]["n"]) == (about(600), 4)
    assert (found["odd"]["value"], found["odd"]["n"]) == (about(400), 2)
    assert found["outer"]["value"] == about(600)


def test_regions_go_on_after_the_program_closes_their_descriptors(tallyho):
    found = regions(tallyho, "daemonised")
    values = [found[name]["value"] for name in ("before", "after", "inside", "across")]
    assert values == [about(100), about(200), about(300), None]
    assert "closed or replaced" in found["across"]["reason"]


def test_the_store_grows_under_stat_and_by_itself(tallyho):
    ways = [("-e", "page-faults")]
    if os.uname().machine == "x86_64":
        ways.append(("--exact", "-e", "instructions"))
    for options in ways:
        found = regions(tallyho, "many", *options)
        assert len(found) == 3000 and {row["n"] for row in found.values()} == {2}
    lines = run(tallyho.program("regions"), "many", "page-faults").stdout.splitlines()
    assert {line.split("|")[0] for line in lines} == set(found)


@pytest.mark.parametrize("own_events", [(), ("page-faults",)])
def test_mlockall_locks_little_of_the_store(tallyho, own_events):
    program = tallyho.program("regions")
    alone = run(program, "locked").stdout.split()
    if not alone or int(alone[1]) == 0:
        pytest.skip("this program can't lock its memory here")
    result = tallyho("stat", "-e", "page-faults", "--", program, "locked", *own_events)
    assert int(result.stdout.split()[1]) < int(alone[1]) + 1024
    assert "region child" in result.stderr


def test_a_program_may_clear_its_environment(tallyho):
    assert regions(tallyho, "without_variables")["child"]["value"] == about(100)


def test_regions_say_what_triggers_do_to_them(tallyho):
    child = regions(tallyho, "child", "-e", "page-faults", "-D", "-1", "--control", "fd:0")["child"]
    assert child["value"] == about(100) and "not just what the triggers chose" in child["reason"]


def test_triggers_leave_exact_regions_alone(tallyho):
    need_translator()
    exact = ("--exact", "-e", "instructions")
    whole = regions(tallyho, "loops", *exact)["loop"]["value"]
    for trigger in (("--function", "threads"), ("--function", "main"), ("--children", "other"),
                    ("--start-at", "threads"), ("--stop-at", "loops"), ("--children", "regions")):
        assert regions(tallyho, "loops", *exact, *trigger)["loop"]["value"] == whole


def test_perfs_columns_say_that_they_leave_regions_out(tallyho):
    result = tallyho("stat", "-x,", "-e", "page-faults", "--", tallyho.program("regions"), "child")
    remark, row = result.stderr.splitlines()
    assert row.split(",")[2] in ("page-faults", "page-faults:u")
    assert remark.startswith("#") and "regions" in remark


def test_attaching_to_a_user_of_the_library_says_that_its_regions_are_missing(tallyho):
    environment = {**os.environ, "LD_PRELOAD": str(BUILD / "libtallyho.so")}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["sh", "-c", "echo; read line"], env=environment, **pipes) as process:
        if not process.stdout.readline():
            pytest.skip("this build of the library can't be preloaded")
        row = tallyho.stat("-e", "task-clock", "-p", str(process.pid), "--", "true")[0]
    assert row["region"] == "(missing)" and "that started it" in row["reason"]


def test_names_stay_text_and_bad_ones_are_reported(tallyho):
    found = regions(tallyho, "names")
    assert len(found) == 3 and found["x" * 255]["n"] == 1
    assert "longer than 255" in found["(missing)"]["reason"]
    table = tallyho("stat", "--", tallyho.program("regions"), "names", errors="replace").stderr
    assert "\033" not in table


def test_a_thread_that_cannot_count_is_reported(tallyho):
    found = regions(tallyho, "without_descriptors")
    assert list(found) == ["(missing)"] and "could not count" in found["(missing)"]["reason"]


def test_a_program_that_overwrites_its_counts_does_stat_no_harm(tallyho):
    runs = [
        regions(tallyho, "scribble", env={**os.environ, "SEED": str(seed)}) for seed in range(42)
    ]
    assert any("overwrote" in found.get("(missing)", {}).get("reason", "") for found in runs)


def test_repeats_give_a_regions_mean(tallyho):
    child = regions(tallyho, "child", "-e", "page-faults", "-r", "3")["child"]
    assert (child["value"], child["n"]) == (about(100), 3)


def test_repeats_say_if_only_some_runs_entered_a_region(tallyho):
    rows = tallyho.stat("-e", "page-faults", "-r", "3", "--", "sh", "-c",
                        'test -e done || { touch done; "$0" child; }', tallyho.program("regions"))
    assert (rows[0]["region"], rows[0]["n"]) == ("child", 1)
    assert "'child' was in only 1 of the 3 runs" in rows[0]["reason"]
    assert "was in only" not in (rows[-1].get("reason") or "")


def test_the_exact_engine_counts_regions_without_their_markers(tallyho):
    need_translator()
    first, second = (regions(tallyho, "loops", "--exact", "-e", "instructions") for _ in range(2))
    assert first == second and first["loop"]["source"] == "exact"
    assert first["empty"]["max"] <= 4
    assert first["loop"]["min"] == first["loop"]["max"] == pytest.approx(2000, abs=4)
    assert first["outer"]["max"] == pytest.approx(2000, abs=12)


def test_the_variable_never_changes_under_the_exact_engine(tallyho):
    need_translator()
    assert tallyho("stat", "--exact", "--", "printenv", "TALLYHO_REGIONS").stdout == "exact\n"


def test_a_program_collects_and_reads_its_own_regions(tallyho):
    result = run(tallyho.program("regions"), "threads", "page-faults")
    *threads, whole = [line.split("|") for line in result.stdout.splitlines()]
    assert len(threads) == 4 and whole[:4] == ["touch", "-1", "4", "page-faults"]
    assert int(whole[4]) == sum(int(thread[4]) for thread in threads) >= 10_000
    assert "region touch" in result.stderr and "4 calls" in result.stderr


def test_a_program_that_collects_for_itself_does_so_under_stat_too(tallyho):
    rows = tallyho.stat("-e", "task-clock", "--", tallyho.program("regions"), "child", "faults")
    assert rows[0]["region"] == "(missing)" and "tly_regions_collect" in rows[0]["reason"]


@pytest.mark.parametrize("value", ["", "junk", "exact", "0", "9" * 19, "9" * 40])
def test_a_stale_variable_leaves_the_markers_idle(tallyho, value):
    result = run(tallyho.program("regions"), "child", env={"TALLYHO_REGIONS": value})
    assert result.stdout == result.stderr == ""


def test_the_variable_has_one_length_and_no_descriptor_comes_with_it(tallyho):
    script = ["sh", "-c", "echo ${#TALLYHO_REGIONS}; ls /proc/$$/fd"]
    assert tallyho("stat", "--", *script).stdout.split() == ["19", "0", "1", "2"]


def test_openmp_threads_use_the_cpp_guard(tallyho, folder):
    (folder / "guard.cc").write_text(
        """#include <tallyho.h>
        int main() {
        #pragma omp parallel num_threads(3)
            try { tly::region guard("thrown"); throw 1; } catch (int) {}
        }"""
    )
    flags = ["-Wall", "-Wextra", "-pedantic", "-Werror", "-fopenmp", f"-I{SOURCE}/include"]
    library = [f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-ltallyho"]
    run(need("g++"), *flags, "guard.cc", *library, cwd=folder)
    row = tallyho.stat("-e", "task-clock", "--", "./a.out")[0]
    assert (row["region"], row["n"], row["status"]) == ("thrown", 3, "counted")


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("flags", [["-fPIE", "-pie"], ["-fno-PIE", "-no-pie"]])
def test_the_first_region_leaves_out_the_dynamic_linkers_work(tallyho, folder, compiler, flags):
    need_translator()
    (folder / "first.c").write_text(
        """#include <tallyho.h>
        int main(void) { tly_region_begin("first"); tly_region_end("first"); }"""
    )
    library = [f"-I{SOURCE}/include", f"-L{BUILD}", f"-Wl,-rpath,{BUILD},-z,lazy", "-ltallyho"]
    run(need(compiler), "-O2", *flags, "first.c", *library, cwd=folder)
    row = tallyho.stat("--exact", "-e", "instructions", "--", "./a.out")[0]
    assert row["region"] == "first" and row["value"] <= 8


def test_a_plugin_with_the_static_library_may_be_unloaded(tallyho, folder):
    (folder / "plugin.c").write_text(
        """#include <tallyho.h>
        void work(void) { tly_region_begin("plugin"); tly_region_end("plugin"); }"""
    )
    (folder / "host.c").write_text(
        """#include <dlfcn.h>
        #include <pthread.h>
        static void *run(void *unused) {
            void *plugin = dlopen("./plugin.so", RTLD_NOW);
            ((void (*)(void))dlsym(plugin, "work"))();
            dlclose(plugin);
            return unused;
        }
        int main(void) { pthread_t t; pthread_create(&t, 0, run, 0); return pthread_join(t, 0); }"""
    )
    plugin = ["-shared", "-fPIC", f"-I{SOURCE}/include", "plugin.c", BUILD / "libtallyho.a"]
    run(need("cc"), *plugin, "-o", "plugin.so", cwd=folder)
    run(need("cc"), "host.c", "-pthread", "-ldl", cwd=folder)
    assert tallyho.stat("-e", "task-clock", "--", "./a.out")[0]["region"] == "plugin"


def test_the_example_counts_a_loop():
    lines = run(BUILD / "examples/count_loop").stdout.splitlines()
    times = [int(line.split()[3]) for line in lines[:3]]
    assert 0 < times[0] < times[1] < times[2] and "task-clock" in lines[3]


def test_the_example_marks_regions_in_threads(tallyho):
    rows = tallyho.stat("-e", "task-clock", "--", BUILD / "examples/regions_in_threads")
    work, fill, sort = rows[:3]
    assert {row["region"]: row["n"] for row in rows[:3]} == {"work": 4, "fill": 4, "sort": 4}
    assert work["value"] >= fill["value"] + sort["value"] > 0


def test_the_example_is_notified_after_it_resumes():
    lines = run(BUILD / "examples/notify_stop_resume").stdout.splitlines()
    assert [line.split()[0] for line in lines[:3]] == ["5", "5", "10"]
