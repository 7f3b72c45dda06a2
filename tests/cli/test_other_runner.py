"""A gate whose baseline was saved with other variables, paths, CPUs and user."""

import os
import shutil
import subprocess

import pytest
import test_exact
from harness import SOURCE, Tallyho, json_lines, need, write_json_lines
from test_exact import BARE, build

pytestmark = test_exact.pytestmark

SOURCES = SOURCE / "tests/unchanged"
PREFIXES = "GITHUB", "RUNNER", "LD", "CI", "PYTHON"
CROWDED = {**BARE, **{f"{PREFIXES[i % 5]}_SETTING_{i}": "v" * (i * 7 % 90) for i in range(120)}}


@pytest.fixture(scope="session")
def compiled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unchanged")

    def program(name):
        path = folder / name
        if name == "c" and not path.exists():
            build(SOURCES / "sum.c", path, "-fopenmp")
        elif not path.exists():
            compiler = [need("rustc"), "-O"] if name == "rust" else [need("go"), "build"]
            source = SOURCES / ("sum.rs" if name == "rust" else "sum.go")
            subprocess.run([*compiler, "-o", path, source], check=True)
        return path

    return program


class Runner:
    """A checkout and an environment, in which {} in a command is the checkout's path."""

    def __init__(self, who, compiled, place, variables):
        self.compiled, self.variables = compiled, variables
        self.tallyho = Tallyho(who.build, who.folder / place, who.prefix)
        self.baseline = who.folder / "base.json"
        shutil.copytree(SOURCES, self.tallyho.folder)

    def compare(self, command, *options, turns=100, status=0, **more):
        folder = self.tallyho.folder
        (folder / "input").write_text(f"{turns}\n")
        for name in "c", "rust", "go":
            if f"/{name} " in command:
                shutil.copy(self.compiled(name), folder)
        return self.tallyho("compare", *options, command.replace("{}", str(folder)), status=status,
                            env={**self.variables, "PWD": str(folder), **more}).stdout

    def save(self, command, *options, **more):
        self.compare(command, *options, "--save", self.baseline, **more)

    def gate(self, command, *options, limit=0.1, **more):
        return self.compare(command, "--baseline", self.baseline, "--fail-above", limit, *options,
                            **more)

    def row(self, command, **more):
        return json_lines(self.gate(command, "--json", **more))[0]


@pytest.fixture
def laptop(tallyho, compiled):
    return Runner(tallyho, compiled, "me", BARE)


@pytest.fixture
def service(unprivileged, compiled):
    """It has one CPU."""
    prefix = [need("taskset"), "-c", str(min(os.sched_getaffinity(0))), *unprivileged.prefix]
    who = Tallyho(unprivileged.build, unprivileged.folder, prefix)
    return Runner(who, compiled, "home/runner/work/the-project/the-project", CROWDED)


@pytest.mark.parametrize("mode", ["--exact", "--simulate"])
@pytest.mark.parametrize("command", [
    "true",
    "{}/c {}/input",
    "./c {}/input threads",
    "./c {}/input openmp",
    "./rust {}/input threads",
    "./go {}/input",
    "python3 -S {}/sum.py {}/input",
    "cd {} && ./c input && ./c {}/input > /dev/null",
    "bash -c './c {}/input; ./c input'",
])
def test_a_small_unchanged_program_passes(laptop, service, command, mode):
    random = ["--pin-random"] if "/go " in command else []
    laptop.save(command, mode, *random)
    service.gate(command)


def test_the_count_is_corrected_and_the_output_says_so(laptop, service):
    command = "./c {}/input"
    laptop.save(command, "--exact", turns=300_000)
    row = service.row(command, turns=300_000)
    assert row["b"] > 1.02 * row["a"] and row["ratio"] == pytest.approx(1, abs=0.001)
    assert row["ratio"] == pytest.approx((row["b"] - row["surroundings"]) / row["a"])
    assert row["verdict"] == "same" and "functions" not in row
    text = service.gate(command, turns=300_000)
    assert "variables (120 new, 0 gone), paths" in text and "by function" not in text


@pytest.mark.parametrize("is_saved_on_laptop", [True, False])
def test_a_regression_is_neither_hidden_nor_blamed_on_the_linker(
        laptop, service, is_saved_on_laptop):
    first, second = (laptop, service) if is_saved_on_laptop else (service, laptop)
    first.save("./c {}/input", "--exact", turns=300_000)
    row = second.row("./c {}/input", turns=306_000, limit=1, status=1)
    changes = {function["name"]: function["change"] for function in row["functions"]}
    assert sum(changes.values()) == round(row["b"] - row["surroundings"] - row["a"])
    assert changes["work"] == pytest.approx(sum(changes.values()), rel=0.1)


def test_work_that_a_new_variable_asks_for_counts(laptop, service):
    laptop.save("./c {}/input", "--exact", turns=300_000)
    assert service.row("./c {}/input", turns=300_000, SUM_TWICE="1", status=1)["ratio"] > 1.8


def test_the_same_surroundings_give_an_exact_answer(laptop):
    laptop.save("./c {}/input", "--exact")
    row = laptop.row("./c {}/input", turns=101, limit=0, status=1)
    assert row["low"] == row["high"] and "surroundings" not in row


def test_a_baseline_keeps_no_variable(laptop):
    laptop.save("true", "--exact", DEPLOY_TOKEN="hunter2")
    text = laptop.baseline.read_text()
    assert "hunter2" not in text and "DEPL" not in text


def test_a_baseline_cannot_set_a_variable(laptop):
    command = "sh -c 'test -z \"$BASH_ENV\"'"
    laptop.save(command, "--exact")
    header, *rest = json_lines(laptop.baseline.read_text())
    header["surroundings"]["variables"] += ["BASH_ENV", "BASH_ENV=x", "="]
    write_json_lines(laptop.baseline, [header, *rest])
    assert "surroundings" in laptop.row(command, limit=100, ANOTHER="1")


@pytest.mark.parametrize("then, now, are_comparable", [
    ("/elsewhere/input", "{}/input", True),
    ("--file=/elsewhere/input -I/a/me x", "--file={}/input -I{} x", True),
    ("'/with space/input'", "'{}/input'", True),
    ("/elsewhere/input 1", "{}/input 2", False),
    ("/elsewhere/large", "{}/input", False),
    ("{}/large/input", "{}/input", False),
    ("large/input", "./input", False),
    ("/old/p", "/new/p", False),
    ("http://old/tmp", "http://tmp", False),
])
def test_only_the_folders_of_absolute_paths_may_differ(laptop, then, now, are_comparable):
    laptop.save(f"true {then}", "--exact")
    laptop.gate(f"true {now}", status=0 if are_comparable else 2)


def test_the_program_is_the_word_after_any_assignments(laptop):
    laptop.save("LANG=C MODE='a b' /bin/true 1", "--exact")
    laptop.gate("LANG=C MODE='a b' /bin/echo 1", limit=100)
    laptop.gate("LANG=C MODE='a b' /bin/true 2", status=2)
    laptop.gate("LANG=C MODE='a c' /bin/true 1", status=2)


def test_a_baseline_without_pins_is_run_without_them(laptop):
    laptop.save(f"sh -c 'test $(nproc) = {len(os.sched_getaffinity(0))}'", "--no-pin", "all")
    header, *rest = json_lines(laptop.baseline.read_text())
    assert header.pop("pin") == "" and "surroundings" not in header
    write_json_lines(laptop.baseline, [header, *rest])
    laptop.gate(header["command"], "--runs", 8, limit=5)


def test_fewer_variables_do_not_hide_a_regression_from_a_single_run(laptop, service):
    service.save("./c {}/input", "--simulate", turns=10_000_000)
    row = json_lines(laptop.gate("./c {}/input", "--json", "--margin", 1.9, turns=10_200_000,
                                 limit=1, status=1))[0]
    assert row["functions"][0]["name"] == "work"


@pytest.mark.parametrize("mode", ["--exact", "--simulate"])
def test_a_small_benchmark_is_judged_as_sharply_as_at_home(laptop, service, mode):
    laptop.save("./c {}/input", mode, "--benchmarks", "work", turns=10_000)
    service.gate("./c {}/input", turns=10_000)
    rows = json_lines(service.gate("./c {}/input", "--json", turns=10_200, limit=1, status=1))
    assert [row.get("benchmark") for row in rows if row["fails"]] == ["work"]


@pytest.mark.parametrize("mode", ["--exact", "--simulate"])
def test_a_longer_path_that_moves_the_heap_fails_no_benchmark(laptop, mode):
    build(SOURCES / "copies_path.c", laptop.tallyho.folder / "copies", "-fno-builtin")
    counts = set()
    for slashes in 1, 17, 33, 49:
        laptop.save(f"./copies {'/' * slashes}{{}}/input", mode, "--benchmarks", "bench_*")
        rows = json_lines(laptop.gate(f"./copies {'/' * (66 - slashes)}{{}}/input", "--json"))
        counts |= {next(row["b"] for row in rows if "benchmark" in row)}
    assert len(counts) > 1


def test_a_simulated_interval_is_narrowed_only_as_far_as_the_limit_needs(laptop):
    """The saving is for counts of a certain size, which depends on the C library's start-up."""
    command, log = "./c {}/input", laptop.tallyho.folder / "log"

    def runs(turns, limit):
        log.write_text("")
        laptop.gate(command, "--prepare", "echo >>log", turns=turns, limit=limit, RUNNER="other")
        return len(log.read_text())

    for turns in (1_000_000 << step for step in range(8)):
        laptop.save(command, "--simulate", turns=turns)
        if runs(turns, 1) == 2:
            break
    assert runs(turns, 1) == 2 < runs(turns, 0.1)


def test_a_simulated_interval_that_reaches_past_the_margin_is_narrowed(laptop):
    command = "./c {}/input"
    laptop.save(command, "--simulate", turns=20_000_000)
    text = laptop.gate(command, "--json", limit=50, turns=20_170_000, RUNNER="other")
    assert json_lines(text)[0]["verdict"] == "same"


def test_a_command_that_refuses_the_stand_ins_does_not_pass(laptop):
    command = "sh -c 'test -z \"$TALLYHO_STAND_IN_000\"'"
    laptop.save(command, "--exact")
    gate = "compare", "--baseline", laptop.baseline, command
    result = laptop.tallyho(*gate, env=CROWDED, status=2)
    assert "with variables added" in result.stderr and "exited with status 1" in result.stderr


def test_go_is_told_of_its_seed_and_repeats_once_that_is_pinned(laptop):
    [row, *_] = json_lines(laptop.compare("./go input", "--exact", "--json", "-r", 7))
    assert row["varies_with"][0] == "AT_RANDOM"
    [row, *_] = json_lines(laptop.compare("./go input", "--pin-random", "--json", "-r", 3))
    assert row["min"] == row["max"]
