"""tly_measure, called by a program that is built against an installed and moved copy."""

import errno
import os
import shlex

import pytest
from harness import BUILD, SOURCE, json_lines, needs_translator, run

WORK = """
__attribute__((noinline)) void work(void) { for (volatile int i = 0; i < 1000; i++) continue; }
int main(void) { work(); work(); work(); return 7; }
"""


@pytest.fixture(scope="module")
def programs(tmp_path_factory, libdir):
    folder = tmp_path_factory.mktemp("measure")
    flags = run("pkg-config", "--cflags", "--libs", "tallyho-tools",
                PKG_CONFIG_PATH=libdir / "pkgconfig")
    run("cc", "-D_GNU_SOURCE", "-pthread", SOURCE / "tests/cli/measurer.c", "-o",
        folder / "measurer", *shlex.split(flags), f"-Wl,-rpath,{libdir}")
    (folder / "work.c").write_text(WORK)
    run("cc", "-O1", folder / "work.c", "-o", folder / "work")
    return folder


@pytest.fixture
def measure(programs):
    def call(*options, command=(programs / "work",)):
        no_command, *lines = json_lines(run(programs / "measurer", *options, "--", *command))
        assert no_command["status"] == -errno.EINVAL and "give a command" in no_command["error"]
        return lines
    return call


@needs_translator
@pytest.mark.parametrize("trigger", ["function", "start-at"])
def test_exact_counts_and_metrics_under_a_trigger_equal_those_of_stat(
        measure, programs, tallyho, trigger):
    formula = "share=loads/instructions"
    *rows, end = measure("exact", "events=instructions,loads,calls:work", f"metrics={formula}",
                         f"{trigger}=work")
    expected = tallyho.stat("--exact", "-e", "instructions,loads,calls:work", "-M", formula,
                            f"--{trigger}", "work", "--", programs / "work", status=7)
    assert end == {"status": 7, "error": ""}
    assert [row["event"] for row in rows] == ["instructions", "loads", "calls:work", "share"]
    assert [row["value"] for row in rows] == pytest.approx([row["value"] for row in expected])
    assert rows[0]["source"] == "exact" and rows[0]["value"] > 12000 and rows[2]["value"] == 3


@pytest.mark.parametrize("options", [[], ["ignore-children"]])
def test_native_triggers_and_calls(measure, options):
    calls, clock, end = measure("events=calls:work,task-clock", "function=work", *options)
    if "breakpoint" in calls["reason"] and not calls["has_value"]:
        pytest.skip(calls["reason"])
    assert calls["value"] == 3 and clock["value"] > 0 and end["status"] == 7


def test_calls_have_no_value_if_the_host_closes_their_counter(programs, folder):
    (folder / "asks.c").write_text("""
        #include <signal.h>
        #include <stdlib.h>
        __attribute__((noipa)) void work(void) {}
        int main(void) {
            sigset_t set;
            int number;
            sigemptyset(&set);
            sigaddset(&set, SIGUSR1);
            sigprocmask(SIG_BLOCK, &set, NULL);
            work();
            return kill(atoi(getenv("HOST")), SIGUSR1) || sigwait(&set, &number);
        }""")
    run("cc", "-O1", folder / "asks.c", "-o", folder / "asks")
    _, calls, end = json_lines(run("sh", "-c", 'HOST=$$ exec "$@"', "sh", programs / "measurer",
                                   "close-events", "events=calls:work", "--", folder / "asks"))
    if "breakpoint" in calls["reason"] and not calls["has_value"]:
        pytest.skip(calls["reason"])
    assert end["status"] == 0 and not calls["has_value"] and "closed" in calls["reason"]


@needs_translator
def test_a_pin_reaches_the_command(measure):
    row, end = measure("pin=cpus=7", "events=instructions", command=("sh", "-c", "exit $(nproc)"))
    assert row["has_value"] and end["status"] == 7


@needs_translator
@pytest.mark.parametrize("options", [[], ["ignore-children"]])
def test_threads_measure_at_once(measure, options):
    lines = measure("exact", "events=instructions", "function=work", "threads", *options)
    assert len(lines) == 16 and lines[0]["value"] > 12000 and not lines[0]["reason"]
    assert lines == [lines[0], {"status": 7, "error": ""}] * 8


def test_parts_add_up_to_the_total(measure):
    *parts, total, _ = measure("events=page-faults", "split=2",
                               command=["sh", "-c", "/bin/true; /bin/true; :"])
    assert len({part["pid"] for part in parts}) == 3 and total["pid"] == -1
    assert sum(part["value"] for part in parts) == total["value"] > 0


def test_the_limit_on_open_files_is_not_raised(programs):
    events = "events=" + ",".join(["page-faults"] * 40)
    output = run("prlimit", "--nofile=32:", programs / "measurer", events, "--", "true")
    assert "the limit of 32 open files" in json_lines(output)[-1]["error"]


def test_a_function_that_is_not_found_leaves_no_value(measure):
    row, _ = measure("events=task-clock", "function=absent")
    assert not row["has_value"] and "'absent'" in row["reason"]


@pytest.mark.parametrize("options, command, message", [
    ([], "true", "events or metrics"),
    (["events=nonsense"], "true", "nonsense"),
    (["metrics=a=("], "true", "metric 'a'"),
    (["events=cs", "split=9"], "true", "unknown split"),
    (["events=cs"], "/absent", os.strerror(errno.ENOENT)),
])
def test_a_failure_names_its_cause(measure, options, command, message):
    [end] = measure(*options, command=[command])
    assert end["status"] == -errno.EINVAL and message in end["error"]


@needs_translator
def test_the_example_finds_the_translator_in_the_build_folder():
    lines = run(BUILD / "examples/measure_command", "true").splitlines()
    values = {name: float(value) for name, value in (line.split(": ") for line in lines)}
    assert values["load_share"] == pytest.approx(values["loads"] / values["instructions"], abs=1e-3)


def test_released_symbols_keep_their_versions_and_new_ones_get_a_new_version(libdir):
    released = set((SOURCE / "tests/saved/abi/symbols.txt").read_text().split())
    listing = run("nm", "-D", "--defined-only", libdir / "libtallyho.so",
                  libdir / "libtallyho-tools.so")
    present = {word for word in listing.split() if word.startswith("tly_")}
    old_nodes = {symbol.split("@@")[1] for symbol in released}
    assert released <= present
    assert not {symbol for symbol in present - released if symbol.split("@@")[1] in old_nodes}


@needs_translator
def test_simulated_counts_and_their_label_equal_those_of_stat(measure, programs, tallyho):
    *rows, _ = measure("model=", "events=cycles", "metrics=cpi")
    expected = tallyho.stat("--simulate", "-e", "cycles", "-M", "cpi", "--", programs / "work",
                            status=7)
    assert [(row["source"], row["model"]) for row in rows] == [
        (row["source"], row.get("model", "")) for row in expected]
    assert rows[0]["value"] == pytest.approx(expected[0]["value"], rel=0.05)
    assert "cannot read it" in measure("model=absent", "events=cycles")[-1]["error"]
