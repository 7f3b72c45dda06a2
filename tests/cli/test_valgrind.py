"""Callgrind's files and tallyho-valgrind, against Valgrind's own tools, readers and headers."""

import json
import os
import re
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest
import test_exact
from harness import BUILD, SOURCE, need, need_events, run
from random_calls import random_program

pytestmark, built = test_exact.pytestmark, test_exact.built
OURS = BUILD / "tallyho-valgrind"
GEOMETRY = ["--I1=32768,8,64", "--D1=32768,8,64", "--LL=8388608,16,64"]
GUNGRAUN = [*GEOMETRY, *"""--cache-sim=yes --compress-strings=no --compress-pos=no --dump-line=yes
    --dump-instr=no --combine-dumps=no --separate-threads=yes --trace-children=yes --fair-sched=try
    --error-exitcode=0 --vgdb=no""".split()]
CODSPEED = [*GEOMETRY, *"""-q --trace-children=yes --cache-sim=yes --instr-atstart=no
    --collect-systime=nsec --compress-strings=no --combine-dumps=yes --dump-line=no
    --read-inline-info=yes --trace-children-skip=*esbuild --obj-skip=/lib/none""".split()]


class Part:
    """One dump. Its costs are by function and event."""

    def __init__(self, text, names):
        self.header, self.own, self.calls, self.inclusive = {}, Counter(), Counter(), Counter()
        function = callee = None
        for line in text.splitlines():
            if match := re.fullmatch(r"(c?)fn=(?:\((\d+)\) ?)?(.*)", line):
                name = names.setdefault(match[2], match[3]) if match[2] else match[3]
                function, callee = (function, name) if match[1] else (name, None)
            elif line.startswith("calls="):
                self.calls[function, callee] += int(line[6:].split()[0])
            elif re.match(r"[\d+*-]", line):
                skipped = len(self.header.get("positions", "line").split())
                for event, cost in zip(self.header["events"].split(), line.split()[skipped:]):
                    (self.inclusive if callee else self.own)[callee or function, event] += int(cost)
                callee = None
            elif match := re.fullmatch(r"(?:desc: )?([\w ]+): *(.*)", line):
                self.header[match[1]] = match[2]
            else:
                assert re.match(r"$|#|(c?ob|c?f[ile])=", line), line
        totals = map(int, self.header.get("totals", self.header.get("summary", "")).split())
        self.totals = Counter(dict(zip(self.header.get("events", "").split(), totals)))

    def costs(self, *functions, event="Ir"):
        return [self.own[function, event] for function in functions]

    def adds_up(self):
        sums = Counter()
        for (_, event), cost in self.own.items():
            sums[event] += cost
        return +sums == +self.totals


def parts(path):
    names, (header, *rest) = {}, re.split(r"(?m)^(?=part: )", path.read_text())
    return [Part(header + text, names) for text in rest or [""]]


def part(path):
    [only] = parts(path)
    return only


@pytest.fixture
def valgrind(folder):
    def call(*words, tool="callgrind", out="out", program=OURS, status=0, **options):
        first = [f"--tool={tool}"] * bool(tool) + [f"--{tool}-out-file={out}"] * bool(tool and out)
        result = subprocess.run([program, *first, *words], cwd=folder, text=True, timeout=120,
                                capture_output=True, **options)
        assert result.returncode == status, result.stderr
        return result
    return call


@pytest.fixture
def clients(built):
    if not Path("/usr/include/valgrind/callgrind.h").exists():
        pytest.skip("Valgrind's headers are not installed")
    return built("clients.c", "-g", "-static")


@pytest.fixture
def both(valgrind, folder):
    """Our profile, and that of the real tool."""
    def call(*words, **options):
        valgrind(*words, out="ours", **options)
        valgrind(*words, out="real", program=need("valgrind"), **options)
        assert part(folder / "ours").adds_up()
        return part(folder / "ours"), part(folder / "real")
    return call


def annotated(text, ending):
    return int(re.search(rf"^ *([\d,]+) .*{ending}", text, re.M)[1].replace(",", ""))


def work(*turns):
    """The instructions of those calls of work()."""
    return sum(6 * count + 4 for count in turns)


# report --format callgrind


@pytest.mark.parametrize("seed", range(4))
def test_an_export_has_the_known_costs_and_calls(tallyho, seed):
    program = random_program(seed)
    tallyho("record", "--exact", program.build(tallyho.folder, "-Wl,-z,now"))
    tallyho("report", "-o", "callgrind.out.1")
    found = part(tallyho.folder / "callgrind.out.1")
    functions, calls = program.figures()
    assert found.adds_up()
    assert {name: (found.own[name, "Ir"], found.inclusive[name, "Ir"]) for name in functions} == {
        name: figures[:2] for name, figures in functions.items()}
    assert {pair: found.calls[pair] for pair in calls} == calls


@pytest.mark.parametrize("how", ["--exact", "--exact -e instructions,loads", "--exact -c 1000",
                                 "--exact --call-graph none", "--simulate",
                                 "-e cpu-clock -F 5000"])
def test_callgrind_annotate_shows_the_lines_and_calls_of_any_recording(tallyho, clients, how):
    if "cpu-clock" in how:
        need_events()
    tallyho("record", *how.split(), clients, "race")
    tallyho("report", "--format", "callgrind", "-o", "out")
    found = part(tallyho.folder / "out")
    total = next(iter(found.totals.values()))
    text = run("callgrind_annotate", "--inclusive=yes", tallyho.folder / "out")
    assert found.adds_up() and annotated(text, "PROGRAM TOTALS") == total
    assert total / 5 < annotated(text, "the hot line") < total
    if "none" not in how:
        assert total * 0.9 < annotated(text, r"clients.c:work_long") <= total
        assert total * 0.9 < annotated(text, r"=> .*:work \(") <= total


@pytest.mark.parametrize("recurs", [False, True])
def test_a_function_that_is_both_a_root_and_a_callee_has_its_total(tallyho, folder, recurs):
    (folder / "a.c").write_text(f"""volatile int sink;
        __attribute__((noinline)) void leaf(int n) {{ if (n) leaf(n - 1); sink++; }}
        __attribute__((noinline)) void lead(void) {{ leaf(3); sink++; }}
        int main(void) {{ leaf({5 * recurs}); lead(); }}""")
    run("gcc", "-O1", "-o", folder / "a", folder / "a.c")
    tallyho("record", "--exact", "--function", "leaf", *["--function", "lead"] * (not recurs),
            "./a")
    rows = json.loads(tallyho("report", "--json").stdout)["events"][0]["functions"]
    [leaf] = (row for row in rows if row["name"] == "leaf")
    tallyho("report", "--format", "callgrind", "-o", "out")
    found = part(folder / "out")
    assert found.inclusive["leaf", "Ir"] == leaf["total"] and found.adds_up()
    assert sum(count for (_, name), count in found.calls.items() if name == "leaf") == leaf["calls"]


def test_names_stay_text(tallyho, valgrind):
    folder = tallyho.folder / "a\ncalls=9 9"
    folder.mkdir()
    (folder / "odd.c").write_text(
        'void f(void) __asm__("\\"(7) x\\""); void f(void) {} int main(void) { f(); }')
    run("gcc", "-g", folder / "odd.c", "-o", folder / "odd")
    tallyho("record", "--exact", folder / "odd", "\nevents: x")
    tallyho("report", "-o", "x.callgrind")
    valgrind("--compress-strings=no", folder / "odd", "\nevents: x")
    for name in ("x.callgrind", "out"):
        found = part(tallyho.folder / name)
        assert found.header["events"] == "Ir" and found.calls["main", "(7) x"] == 1


# The command line


@pytest.mark.parametrize("words, status, message", [
    ("true", 1, "memcheck"), ("--tool=massif true", 1, "no tool 'massif'"),
    ("--tool=callgrind", 1, "no program"),
    ("--tool=callgrind --toggle-colect=f true", 1, "did you mean.*--toggle-collect"),
    ("--tool=cachegrind --toggle-collect=f true", 1, "of Callgrind only"),
    ("--tool=callgrind --cache-sim true", 1, "needs a value"),
    ("--tool=callgrind --cache-sim=maybe true", 1, "maybe"),
    ("--tool=callgrind --cacheuse=yes true", 1, "cacheuse=yes: .*can't"),
    ("--tool=cachegrind --D1=1,2 true", 1, "SIZE,WAYS"),
    ("--tool=cachegrind --D1=1000,8,64 true", 125, "--D1"),
    ("--tool=cachegrind --D1=32768,8,32 true", 125, "one line size"),
    ("--tool=callgrind --callgrind-out-file=%x touch ran", 125, "must be followed"),
    ("--tool=callgrind --log-file=%q{NO_SUCH} touch ran", 125, "NO_SUCH is not set"),
    ("--tool=callgrind --log-fd=99 touch ran", 125, "log-fd=99"),
    ("--tool=callgrind --callgrind-out-file=no/where touch ran", 125, "no/where"),
    ("--tool=callgrind no-such-program", 127, "no-such-program")])
def test_refusals_name_their_cause_and_run_nothing(valgrind, folder, words, status, message):
    assert re.search(message, valgrind(*words.split(), tool=None, status=status).stderr)
    assert not os.listdir(folder)


def test_version_and_help(valgrind):
    assert re.match(r"valgrind-3\.\d+\.\d+", valgrind("--version", tool=None).stdout)
    page = (SOURCE / "docs/man/tallyho-valgrind.1.scd").read_text()
    options = re.findall(r" (--[\w-]+)[= ]", valgrind("--help", tool=None).stdout)
    assert len(options) > 25 and [name for name in options if f"*{name}*" not in page] == []


@pytest.mark.parametrize("script, status", [("exit 7", 7), ("kill -ABRT $$", -signal.SIGABRT),
                                            ("kill -KILL $$", -signal.SIGKILL)])
def test_it_ends_as_the_program_did(valgrind, folder, script, status):
    result = valgrind("-q", "--error-exitcode=9", "sh", "-c", f"cat; {script}", status=status,
                      input="text")
    assert (result.stdout, result.stderr) == ("text", "")
    assert part(folder / "out").totals["Ir"] > 10000


def test_patterns_and_the_variable(valgrind, folder):
    options = " --tool=cachegrind --memcheck:leak-check=full\t--cachegrind-out-file=lost "
    result = valgrind("--cachegrind-out-file=%q{KIND}.%p.%%", "--log-file=log.%p", "--", "sh", "-c",
                      "echo $$", tool=None,
                      env={**os.environ, "KIND": "k", "VALGRIND_OPTS": options})
    pid = result.stdout.strip()
    assert sorted(os.listdir(folder)) == [f"k.{pid}.%", f"log.{pid}"] and not result.stderr
    log = (folder / f"log.{pid}").read_text()
    assert f"=={pid}== Command: sh -c echo $$\n=={pid}== Parent PID: " in log
    assert f"I   refs:      {part(folder / f'k.{pid}.%').totals['Ir']:,}\n" in log


def test_the_command_may_have_any_byte(valgrind, folder):
    valgrind("--log-file=log", "true", os.fsdecode(b"a\xffb"), "last")
    assert b"b last\n" in (folder / "log").read_bytes()


# Counts


def test_costs_and_calls_are_callgrinds(both, clients):
    ours, real = both("--separate-recs=1", clients, "calls")
    names = ["work", "inner", "outer", "recurse", "leap", "calls"]
    assert ours.costs(*names) == real.costs(*names)
    for name in ("work", "inner", "outer"):
        assert ours.inclusive[name, "Ir"] == real.inclusive[name, "Ir"] > 0
    pairs = [(caller, callee) for caller in names for callee in names]
    assert [ours.calls[pair] for pair in pairs] == [real.calls[pair] for pair in pairs]


@pytest.mark.parametrize("options", [
    "--toggle-collect=outer", "--toggle-collect=out* --toggle-collect=inn?r",
    "--toggle-collect=recurse", "--toggle-collect=leap", "--toggle-collect=work",
    "--toggle-collect=inner --collect-atstart=yes", "--zero-before=recurse",
    "--toggle-collect=outer --instr-atstart=no"])
def test_toggles_collect_what_callgrinds_do(both, clients, options):
    ours, real = both("--separate-recs=1", *options.split(), clients, "calls")
    names = ["work", "inner", "outer", "recurse", "leap", "calls"]
    assert ours.costs(*names) == real.costs(*names)
    for pair in [("calls", "outer"), ("outer", "inner"), ("inner", "work")]:
        assert ours.calls[pair] == real.calls[pair] or not real.own[pair[1], "Ir"]


def test_toggles_match_demangled_names_and_end_with_an_exception(both, valgrind, folder):
    (folder / "a.cpp").write_text("""
        volatile int sink;
        namespace n { struct V { int operator[](int) { throw 1; } };
                      void f(int) { sink = 1; } void f(double) { sink = 2; sink = 3; } }
        int main() { n::f(1); n::f(1.0); try { n::V()[0]; } catch (int) {}
                     for (int i = 0; i < 1000; i++) sink = i; }""")
    run("g++", "-static", folder / "a.cpp", "-o", folder / "a")
    for glob in ("n::f(double)", "n::f*"):
        ours, real = both(f"--toggle-collect={glob}", "./a")
        assert ours.totals == real.totals and ours.totals["Ir"] > 0
    valgrind("--toggle-collect=*operator[]*", "./a")
    assert part(folder / "out").costs("main") == [0] < part(folder / "out").costs("__cxa_throw")
    assert "matched no function" in valgrind("-q", "--toggle-collect=absent", "./a").stderr


def test_a_glob_may_match_thousands_of_functions(valgrind, folder):
    names = [f"many{number}" for number in range(2500)]
    (folder / "a.c").write_text("".join(f"void {name}(void) {{}}\n" for name in names) +
                                "int main(void) {" + "(); ".join(names) + "(); }")
    run("gcc", folder / "a.c", "-o", folder / "a")
    valgrind("--toggle-collect=many*", "./a")
    assert {name for name, _ in part(folder / "out").own} == set(names)


def test_dumps_around_a_function(valgrind, clients, folder):
    valgrind("--dump-before=recurse", "--dump-after=recurse", clients, "calls")
    before, inside = part(folder / "out.1"), part(folder / "out.2")
    assert before.header["Trigger"] == "--dump-before=recurse" and not before.own["recurse", "Ir"]
    assert inside.totals["Ir"] == inside.own["recurse", "Ir"] + work(*[10] * 5)
    assert not (folder / "out.3").exists()


def test_instructions_have_their_addresses(valgrind, clients, folder):
    valgrind("--dump-instr=yes", "--toggle-collect=inner", clients, "calls")
    address = int(re.search(r"(\w+) T inner", run("nm", clients))[1], 16)
    assert re.search(rf"^{address:#x} \d+ 3$", (folder / "out").read_text(), re.M)
    assert part(folder / "out").adds_up()


@pytest.mark.parametrize("tool", ["callgrind", "cachegrind"])
def test_caches_and_branches_are_close_to_the_real_tools(both, clients, tool):
    ours, real = both(*GEOMETRY, "--cache-sim=yes", "--branch-sim=yes", clients, "windows",
                      tool=tool)
    assert ours.header["events"] == real.header["events"]
    for event in ("Ir", "Dr", "Dw"):
        assert ours.own["walk", event] == real.own["walk", event] > 0
    if tool == "cachegrind":  # Callgrind adds the PLT's jumps to their callers.
        assert ours.own["main", "Bi"] == real.own["main", "Bi"] > 0
    for event in ("D1mr", "DLmr"):
        assert ours.totals[event] == pytest.approx(real.totals[event], rel=0.1)
        assert ours.own["walk", event] == pytest.approx(real.own["walk", event], rel=0.01)
        assert ours.inclusive["walk", event] == ours.own["walk", event] * (tool == "callgrind")


def test_mispredictions_are_close_to_cachegrinds(both):
    ours, real = both("--branch-sim=yes", "perl", "-e", "$h{$_ % 977} .= $_ for 1 .. 50000",
                      tool="cachegrind")
    for event in ("Bcm", "Bim"):
        assert ours.totals[event] == pytest.approx(real.totals[event], rel=0.1)


def test_each_dump_has_its_own_misses(valgrind, clients, folder):
    valgrind("--cache-sim=yes", "--zero-before=walk", "--dump-after=walk", clients, "windows")
    found = [part(folder / f"out.{number}") for number in (1, 2, 3)]
    lines = 2**20 // 64
    assert all(each.adds_up() for each in found)
    assert [each.own["walk", "D1mr"] for each in found] == pytest.approx([lines] * 3, abs=5)
    assert [each.totals["DLmr"] for each in found] == pytest.approx([lines, 0, lines], abs=5)


def test_memory_that_mremap_moves_stays_in_the_last_level(valgrind, clients, folder):
    valgrind("--cache-sim=yes", "--toggle-collect=remap", clients, "remap")
    totals, lines = part(folder / "out").totals, 2**20 // 64
    assert [totals["D1mr"], totals["DLmr"]] == pytest.approx([2 * lines, lines], abs=20)


def test_libc_picks_the_routines_that_it_does_under_valgrind(both, clients):
    def routines(found):
        return {name for name, _ in found.own if name.startswith("__strcmp")}
    ours, real = both(clients, "calls")
    assert routines(ours) == routines(real) != set()


def test_cg_annotate_reads_the_file_and_scripts_the_summary(valgrind, clients, folder):
    words = ["--cache-sim=yes", "--branch-sim=yes", clients, "calls"]
    ours = valgrind(*words, tool="cachegrind").stderr
    text = run("cg_annotate", "--auto=yes", folder / "out")
    assert annotated(text, "PROGRAM TOTALS") == part(folder / "out").totals["Ir"]
    assert annotated(text, "the hot line") == 3 * (5 + 3 * 1110 + 50 + 20)
    real = valgrind(*words, tool="cachegrind", program=need("valgrind")).stderr

    def shape(log):
        return re.sub(r"\d[\d,.]*| ", "", re.sub(r"(?s).*?I +refs", "", log, 1))
    assert shape(ours) == shape(real)


# Client requests


def test_only_the_drop_in_says_that_it_is_valgrind(valgrind, tallyho, clients):
    for tool in ("callgrind", "cachegrind"):
        assert valgrind(clients, "ask", tool=tool).stdout == "1 42\n"
    for command in ("stat", "record"):
        assert tallyho(command, "--exact", clients, "ask").stdout == "0 42\n"


@pytest.mark.parametrize("combines", [False, True])
def test_zero_and_dump(valgrind, clients, folder, combines):
    log = valgrind(*["--combine-dumps=yes"] * combines, clients, "dumps").stderr
    names = ["out"] if combines else ["out.1", "out.2", "out"]
    found = [each for name in names for each in parts(folder / name)]
    assert sorted(os.listdir(folder)) == sorted(names)
    assert [each.own["work", "Ir"] for each in found] == [work(100), work(1000), work(7)]
    assert [each.inclusive["work", "Ir"] for each in found] == [work(100), work(1000), work(7)]
    assert [each.header["Trigger"] for each in found] == [
        "Client Request: first?events: x", "Client Request", "Program termination"]
    assert [each.header.get("Kind") for each in found] == [None, "second", None]
    assert f"Collected : {sum(each.totals['Ir'] for each in found)}\n" in log


@pytest.mark.parametrize("at_start, turns", [("no", 3), ("yes", 5)])
def test_toggles_in_a_hot_loop(valgrind, clients, folder, at_start, turns):
    valgrind(f"--collect-atstart={at_start}", clients, "toggles")
    assert part(folder / "out").own["work", "Ir"] == 100000 * work(turns)


def test_requests_in_hot_code_that_was_writable_lose_no_count(valgrind, clients, folder):
    for case in "toggles", "patched":
        valgrind(clients, case, out=case)
    assert part(folder / "patched").costs("toggles") == part(folder / "toggles").costs("toggles")


@pytest.mark.parametrize("tool, option, cold_walks", [("callgrind", "--instr-atstart=no", 2),
                                                      ("cachegrind", "--instr-at-start=no", 1)])
def test_start_and_stop(valgrind, clients, folder, tool, option, cold_walks):
    valgrind(option, "--cache-sim=yes", clients, "windows", tool=tool)
    found, lines = part(folder / "out"), 2**20 // 64
    assert found.own["work", "Ir"] == 0 and found.own["walk", "Dw"] == 2 * lines
    assert found.totals["D1mr"] == pytest.approx(2 * lines, abs=20)
    assert found.totals["DLmr"] == pytest.approx(cold_walks * lines, abs=20)


def test_start_and_stop_reach_every_thread(valgrind, clients, folder):
    valgrind("--instr-atstart=no", "--separate-threads=yes", clients, "threads")
    first, second = part(folder / "out-01"), part(folder / "out-02")
    assert first.costs("work") + second.costs("work") == [work(1), work(1000)]
    assert second.header["thread"] == "2"


@pytest.mark.parametrize("option", ["--separate-threads=no", "--separate-threads=yes"])
def test_a_dump_repeats_nothing_from_before_a_stop(valgrind, clients, folder, option):
    valgrind("--instr-atstart=no", "--combine-dumps=yes", option, clients, "rounds")
    found = parts(folder / "out")
    assert [each.own["work", "Ir"] for each in found[:4]] == [work(10), work(100), work(1000), 0]
    assert all(each.adds_up() for each in found)


def test_dumps_lose_nothing_of_a_running_thread(valgrind, clients, folder):
    valgrind("--combine-dumps=yes", clients, "race")
    found = parts(folder / "out")
    assert len(found) > 1
    # A dump may count the whole of the trace that the thread is in.
    excess = sum(each.own["work", "Ir"] for each in found) - 1000 * work(100000)
    assert 0 <= excess <= 255 * len(found)


@pytest.mark.parametrize("options, is_traced", [
    ("--trace-children=no", False), ("--trace-children=yes", True),
    ("--trace-children=yes --trace-children-skip=none,*/exe", False)])
def test_each_process_has_its_file(valgrind, clients, folder, options, is_traced):
    valgrind(*options.split(), clients, "children", out="out.%p")
    found = [(each.header["cmd"].split()[-1], *each.costs("work"))
             for each in map(part, folder.iterdir())]
    child = [("calls", work(5, *[100, 1000, 10] * 3, *[10] * 5, 20))] * is_traced
    assert sorted(found) == [*child, ("children", work(10)), ("children", work(100))]


# Harnesses


def test_gungrauns_command_line_on_rust(valgrind, folder):
    (folder / "bench.rs").write_text("""
        fn black_box(n: u64) -> u64 { unsafe { std::ptr::read_volatile(&n) } }
        #[inline(never)]
        fn fib(n: u64) -> u64 { if n < 2 { n } else { fib(n - 1) + fib(n - 2) } }
        mod __gungraun_wrapper_mod { #[inline(never)] pub fn run(n: u64) -> u64 { super::fib(n) } }
        fn main() { black_box(fib(black_box(9)) + __gungraun_wrapper_mod::run(black_box(20))); }""")
    run("rustc", "-O", "-g", folder / "bench.rs", "-o", folder / "bench")
    words = [*GUNGRAUN, "--toggle-collect=*::__gungraun_wrapper_mod::*", "--log-file=log.#%p"]
    valgrind(*words, "./bench", out="ours.#%p")
    valgrind(*words, "./bench", out="real.#%p", program=need("valgrind"))
    [ours], [real] = folder.glob("ours.#*-01"), folder.glob("real.#*-01")
    assert ours.read_text().startswith("# callgrind format\n")
    assert not re.search(r"=\(\d|^[+*-]", ours.read_text(), re.M)
    ours, real = part(ours), part(real)
    assert {"pid", "cmd", "part", "thread", "totals"} <= set(ours.header)
    assert ours.header["events"] == real.header["events"]
    for event in ("Ir", "Dr", "Dw"):
        assert ours.totals[event] == real.totals[event] > 0


def test_codspeeds_node_package(valgrind, folder):
    paths = os.environ.get("NODE_PATH", "") + f":{BUILD}/node_modules"
    if not any(Path(path, "@codspeed/core").exists() for path in paths.split(":")):
        pytest.skip(f"@codspeed/core is absent: npm install --prefix {BUILD} @codspeed/core")
    (folder / "bench.js").write_text("""
        const hooks = require("@codspeed/core").InstrumentHooks;
        const fib = n => n < 2 ? n : fib(n - 1) + fib(n - 2);
        console.log(hooks.isInstrumented());
        hooks.callgrindAddObjSkip(process.execPath);
        for (const n of [1, 20, 25]) {
            hooks.startBenchmark();
            fib(n);
            hooks.stopBenchmark();
            hooks.setExecutedBenchmark(process.pid, `fib ${n}`);
        }""")
    result = valgrind(*CODSPEED, need("node"), "--no-opt", "--no-sparkplug", "bench.js",
                      env={**os.environ, "NODE_PATH": paths})
    assert result.stdout == "true\n"
    found = {each.header["Trigger"]: each.totals["Ir"] for each in parts(folder / "out")}
    ratio = found["Client Request: fib 25"] / found["Client Request: fib 20"]
    assert ratio == pytest.approx(1.618**5, rel=0.1) and found["Program termination"] == 0
