"""Each recipe, taken from its page: it passes unchanged code, and blames a planted regression."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from examples import RECIPES, in_markdown
from harness import BUILD, json_lines, need, run

pytestmark = pytest.mark.skipif(
    not (BUILD / "tallyho-translator").exists() or "avx2" not in Path("/proc/cpuinfo").read_text(),
    reason="needs the exact engine, and a CPU of level x86-64-v3")
BLOCKS = in_markdown(RECIPES)
WORKFLOWS = [block.text for block in BLOCKS if block.language == "yaml"]
DEBIAN_CRATES = Path("/usr/share/cargo/registry")


def shell(folder, lines, status=0, **variables):
    result = subprocess.run(["bash", "-e", "-c", "\n".join(lines)], cwd=folder, text=True,
                            capture_output=True, timeout=600,
                            env={**os.environ, "PATH": f"{BUILD}:{folder}:{os.environ['PATH']}",
                                 **variables})
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout


def recipe(language):
    """Its source, and the commands that follow that."""
    at = [block.language for block in BLOCKS].index(language)
    return BLOCKS[at].text, BLOCKS[at + 1].commands()


def slowed(source):
    """Each suite has one benchmark of 1000 items."""
    changed, count = re.subn(r"\b1000\b", "1050", source)
    assert count == 1
    return changed


def blamed(folder, path, source, commands, **variables):
    """All the benchmarks, and those that fail once the source has been slowed."""
    path.write_text(source)
    shell(folder, commands, **variables)
    path.write_text(slowed(source))
    *build, _, gate = commands
    rows = json_lines(shell(folder, [*build, f"{gate} --json"], status=1, **variables))
    rows = [row for row in rows if "benchmark" in row]
    return {row["benchmark"] for row in rows}, {row["benchmark"] for row in rows if row["fails"]}


@pytest.fixture
def google_benchmark():
    need("c++")
    if not Path("/usr/include/benchmark/benchmark.h").exists():
        pytest.skip("Google Benchmark is not installed")


def test_google_benchmark(folder, google_benchmark):
    assert blamed(folder, folder / "suite.cpp", *recipe("cpp")) == (
        {"BM_reverse/1024", "BM_reverse/4096", "BM_sum"}, {"BM_sum"})


@pytest.mark.parametrize("pattern", ["suite::bench_*", "<criterion::*Bencher*>::iter*"])
def test_criterion(folder, pattern):
    need("cargo"), need("jq")
    if not list(DEBIAN_CRATES.glob("criterion-0*")):
        pytest.skip("librust-criterion-dev is not installed")
    assert f"'{pattern}'" in RECIPES.read_text()
    for name in ".cargo", "benches":
        (folder / name).mkdir()
    (folder / ".cargo/config.toml").write_text(f"""
        source.crates-io.replace-with = "debian"
        source.debian.directory = "{DEBIAN_CRATES}"
        build.target-dir = "{BUILD}/tests/cargo"
        build.rustflags = ["-C", "symbol-mangling-version=v0"]""")
    (folder / "Cargo.toml").write_text("""
        package = { name = "example", version = "0.1.0", edition = "2021" }
        dev-dependencies.criterion = "*"
        bench = [{ name = "suite", harness = false }]
        profile.bench.package."*".opt-level = 0  # quicker to build""")
    source, commands = recipe("rust")
    commands = [command.replace("suite::bench_*", pattern) for command in commands]
    source += "fn causes_a_warning() {}"
    names, [failed] = blamed(folder, folder / "benches/suite.rs", source, commands)
    assert len(names) == 2 and re.search(r"bench_join|String", failed)


def test_go(folder):
    need("go")
    assert blamed(folder, folder / "suite_test.go", *recipe("go"),
                  GOCACHE=str(BUILD / "go-cache")) == (
        {"BenchmarkCount/short", "BenchmarkCount/long"}, {"BenchmarkCount/short"})


@pytest.fixture
def with_plugin(folder, site):
    """Variables under which `pytest` is this one, with Tallyho's plugin installed."""
    (folder / "pytest").write_text(f"#!{sys.executable}\nimport pytest\n"
                                   "raise SystemExit(pytest.console_main())")
    (folder / "pytest").chmod(0o755)
    return {"PYTHONPATH": str(site)}


def test_pytest(folder, with_plugin):
    tests = [f"test_suite.py::test_{name}" for name in ("encode", "sort[1024]", "sort[4096]")]
    assert blamed(folder, folder / "test_suite.py", *recipe("python"), **with_plugin) == (
        set(tests), {tests[0]})


def test_the_plugin_counts_tests_of_every_kind_and_not_their_fixtures(folder, with_plugin):
    (folder / "test_kinds.py").write_text('''if 1:
        import unittest, pytest

        @pytest.fixture
        def costly():
            sum(range(100_000))
            yield
            sum(range(100_000))

        def test_plain(costly):
            pass

        @pytest.mark.parametrize("long", ["x" * 300 + "a", "x" * 300 + "b"])
        def test_long(long):
            pass

        @pytest.mark.xfail(strict=True)
        def test_raises():
            raise ValueError

        class TestGroup:
            @pytest.fixture
            def late(self, request):
                self.instance = request.instance

            def test_method(self, request):
                request.getfixturevalue("late")
                assert self.instance is self

        class Unit(unittest.TestCase):
            def setUp(self):
                sum(range(100_000))

            def test_unit(self):
                pass

            @unittest.skip("never")
            def test_skipped(self):
                raise ValueError

        class Waiting(unittest.IsolatedAsyncioTestCase):
            async def test_coroutine(self):
                sum(range(100_000))

        def documented():
            """
            >>> sum(range(100_000))
            4999950000
            """
        ''')
    shell(folder, ["tallyho stat --exact -e instructions -j -o out pytest --doctest-modules"],
          **with_plugin)
    counts = {re.split(r"::|\.", row["region"])[-1]: row["value"]
              for row in json_lines((folder / "out").read_text()) if "region" in row}
    assert counts.pop("test_coroutine") > 1e6 and counts.pop("documented") > 1e6
    assert counts.pop("test_method")
    assert sorted(name[:9] for name in counts) == ["test_long", "test_long", "test_plai",
                                                   "test_rais", "test_unit"]
    assert max(counts.values()) < 20_000


@pytest.mark.parametrize("workflow", WORKFLOWS, ids=["gate", "history"])
def test_actionlint_accepts_the_workflow(folder, workflow):
    (folder / "workflow.yml").write_text(workflow)
    assert run("actionlint", folder / "workflow.yml") == ""


def scripts_of(workflow):
    """Those of the steps that don't install anything."""
    [job] = pytest.importorskip("yaml").safe_load(workflow)["jobs"].values()
    return [step["run"] for step in job["steps"]
            if "run" in step and not step["name"].startswith("Install")]


@pytest.mark.parametrize("change,status", [(str, 0), (slowed, 1)], ids=["same", "slower"])
def test_the_workflow_gates_a_pull_request(folder, google_benchmark, change, status):
    build, compare, show = scripts_of(WORKFLOWS[0])
    source, _ = recipe("cpp")
    git = ["git", "-C", folder / "new", "-c", "user.name=test", "-c", "user.email=test@invalid"]
    run("git", "init", folder / "new")
    for text in source, change(source):
        (folder / "new/suite.cpp").write_text(text)
        run(*git, "add", "suite.cpp")
        run(*git, "commit", "--allow-empty", "--no-gpg-sign", "-m", "Change the suite")
    shell(folder, [build, compare], status)
    shell(folder, [show], GITHUB_STEP_SUMMARY="page")
    failed = [line for line in (folder / "page").read_text().splitlines() if "past the" in line]
    assert any("sum" in line for line in failed) == bool(status)


def test_the_history_has_each_benchmarks_cost_of_one_iteration(folder, google_benchmark):
    (folder / "suite.cpp").write_text(recipe("cpp")[0])
    shell(folder, scripts_of(WORKFLOWS[1]))
    cycles = {row["name"].split(":")[0]: row["value"]
              for row in json.loads((folder / "history.json").read_text())}
    assert cycles["BM_reverse/4096"] / cycles["BM_reverse/1024"] == pytest.approx(4, rel=0.25)
    assert 1000 < cycles["BM_sum"] < 10_000
