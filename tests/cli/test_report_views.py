"""The views of `report` and `script`, on recordings whose every sample is known."""

import os
import platform
import pty
import re
import subprocess

import pytest
from harness import Tallyho, data, event_of, need
from recordings import (BRANCHES, CALL_STACK, CALLCHAIN, CYCLES, PAGE_FAULTS, SWITCHES,
                        USER_FRAMES, USUAL, Recording)

SOURCE = """volatile int sink;
static inline __attribute__((always_inline)) void folded_in(void) { sink = 7; }
__attribute__((noinline)) void leaf(void) { sink++; }
__attribute__((noinline)) void left(void) { leaf(); sink--; }
__attribute__((noinline)) void right(void) { leaf(); sink ^= 1; }
__attribute__((noinline)) void host(void) { folded_in(); }
int main(void) { left(); right(); host(); }
"""
BUILD_ID = bytes(range(20))


class Program:
    """A program whose file offsets equal its addresses."""

    def __init__(self, path, build_id=BUILD_ID, source=SOURCE):
        self.path = path
        path.with_suffix(".c").write_text(source)
        plain_entry = ["-fcf-protection=none"] if platform.machine() == "x86_64" else []
        subprocess.run([need("gcc"), "-O1", "-g", "-pie", "-fPIE", *plain_entry, "-o", path,
                        path.with_suffix(".c"), f"-Wl,--build-id=0x{build_id.hex()}"], check=True)
        symbols = subprocess.check_output([need("nm"), "--defined-only", path], text=True)
        self.addresses = {name: int(address, 16)
                          for address, _, name in map(str.split, symbols.splitlines())}

    def stack(self, folded):
        leaf, *callers = (self.addresses[name] for name in reversed(folded.split(";")))
        return [leaf, *(address + 1 for address in callers)]

    def recording(self, stacks, *events, **options):
        recording = Recording(*events, **options)
        recording.name("first")
        recording.map(self.path, build_id=BUILD_ID)
        for folded, count in stacks.items():
            for _ in range(count):
                recording.sample(*self.stack(folded), period=10)
        return recording


STACKS = {"main;left;leaf": 6, "main;right;leaf": 2, "main;left;left": 1, "main": 1}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return Program(tmp_path_factory.mktemp("program") / "calls")


@pytest.fixture
def save(folder):
    return lambda recording, name="perf.data": (folder / name).write_bytes(recording.file())


@pytest.fixture
def usual(save, program):
    save(program.recording(STACKS))


def folded(tallyho, *options):
    lines = tallyho("report", "--format", "folded", *options).stdout.splitlines()
    stacks = {stack: int(count) for stack, count in (line.rsplit(" ", 1) for line in lines)}
    assert len(stacks) == len(lines)
    return stacks


def rows(tallyho, *options):
    return [line.split() for line in tallyho("report", *options).stdout.splitlines()[2:]]


def test_self_and_total_with_recursion_counted_once(tallyho, usual):
    functions = [(row["name"], row["object"], row["self"], row["total"], row["total_period"])
                 for row in event_of(tallyho)["functions"]]
    assert functions == [("leaf", "calls", 8, 8, 80), ("main", "calls", 1, 10, 100),
                         ("left", "calls", 1, 7, 70), ("right", "calls", 0, 2, 20)]
    assert rows(tallyho)[0] == ["80.00%", "80.00%", "8", "calls", "leaf"]
    by_total = [row[-1] for row in rows(tallyho, "--sort", "total")]
    assert by_total == ["main", "leaf", "left", "right"]


def test_folded_stacks(tallyho, usual):
    assert folded(tallyho) == STACKS
    assert folded(tallyho, "--periods")["main;left;leaf"] == 60


def test_callers_and_callees(tallyho, usual):
    assert rows(tallyho, "--callers", "leaf")[1:] == [["60.00%", "6", "calls", "left"],
                                                      ["20.00%", "2", "calls", "right"]]
    callees = event_of(tallyho, "--callees", "left")["calls"][0]["callees"]
    assert [(row["name"], row["total"]) for row in callees] == [("leaf", 6), ("left", 1)]
    assert "no sampled function" in tallyho("report", "--callers", "lea", status=2).stderr


def test_trees(tallyho, usual):
    assert tallyho("report", "--tree", "--percent-limit", "15").stdout.splitlines()[2:] == [
        " 100.00%  10.00%  main",
        "  70.00%            left",
        "  60.00%  60.00%      leaf",
        "  20.00%            right",
        "  20.00%  20.00%      leaf"]
    assert [row[-1] for row in rows(tallyho, "--inverted")[:5]] == [
        "leaf", "left", "main", "right", "main"]


def test_lines_and_inlined_functions(tallyho, program, save):
    save(program.recording({"main;host": 3, "main;leaf": 1}))
    assert folded(tallyho) == {"main;host;folded_in": 3, "main;leaf": 1}
    assert folded(tallyho, "--no-inline") == {"main;host": 3, "main;leaf": 1}
    assert rows(tallyho, "--sort", "line") == [["75.00%", "3", "calls.c:2", "host"],
                                               ["25.00%", "1", "calls.c:3", "leaf"]]


@pytest.fixture
def threads(save, program):
    recording = program.recording({}, PAGE_FAULTS, CYCLES)
    recording.name("worker one", tid=11)
    recording.fork(12, parent=10)
    for second, (pid, tid, stack) in enumerate(
            [(10, 10, "main"), (10, 11, "left;leaf"), (10, 11, "left"), (12, 12, "right;leaf")], 1):
        recording.sample(*program.stack(stack), pid=pid, tid=tid, time=second * 10**9)
    recording.sample(*program.stack("right"), event=2)
    save(recording)


def test_threads_processes_and_objects(tallyho, threads):
    found = event_of(tallyho, "--sort", "thread")["threads"]
    assert [(row["tid"], row["name"], row["self"]) for row in found] == [
        (11, "worker one", 2), (10, "first", 1), (12, "first", 1)]
    found = event_of(tallyho, "--sort", "process")["processes"]
    assert [(row["pid"], row["self"]) for row in found] == [(10, 3), (12, 1)]
    assert event_of(tallyho, "--sort", "object")["objects"][0]["build_id"] == BUILD_ID.hex()


@pytest.mark.parametrize("options, kept", [
    (["--thread", "worker*"], {"left;leaf", "left"}),
    (["--thread", "10, 12,"], {"main", "right;leaf"}),
    (["--pid", "12"], {"right;leaf"}),
    (["--time", "1,2"], {"left;leaf"}),
    (["--time", "1.5,"], {"left", "right;leaf"}),
    (["--function", "left"], {"left;leaf", "left"}),
    (["--function", "lea?", "--pid", "10"], {"left;leaf"}),
    (["--object", "libc*"], set()),
])
def test_filters_say_what_they_left_out(tallyho, threads, options, kept):
    assert set(folded(tallyho, *options)) == kept
    assert event_of(tallyho, *options)["filtered"] == 4 - len(kept)


def test_events_are_never_added_together(tallyho, threads):
    assert "page-faults only" in tallyho("report", "--format", "folded").stderr
    assert folded(tallyho, "-e", "CYCLES") == {"right": 1}
    assert "it has: page-faults cycles" in tallyho("report", "-e", "other", status=2).stderr


@pytest.mark.parametrize("options, cause", [
    (["--time", "3"], "span of seconds"), (["--time", "3,1"], "span of seconds"),
    (["--pid", "one"], "not a process ID"), (["--tree", "--memory"], "choose one"),
    (["--memory"], "no memory samples"), (["--branches"], "no branch stacks"),
    (["--off-cpu"], "record with --off-cpu"), (["--format", "xml"], "not one of"),
])
def test_a_view_that_cannot_be_given_says_why(tallyho, usual, options, cause):
    assert cause in tallyho("report", *options, status=2).stderr


def test_inputs_merge(tallyho, program, save, usual):
    save(program.recording({"main": 2, "right": 1}), "more.data")
    assert folded(tallyho, "-i", "perf.data", "more.data") == {**STACKS, "main": 3, "right": 1}


def test_a_function_twice_as_slow_shows_in_absolute_terms(tallyho, program, save):
    save(program.recording({"main;leaf": 990, "main;left": 10}), "before.data")
    save(program.recording({"main;leaf": 1980, "main;left": 10, "main;right": 1}))
    assert rows(tallyho, "--diff", "before.data")[:4] == [
        ["+9,910", "1.99x", "10,000", "19,910", "(everything)"],
        ["+9,900", "2.00x", "9,900", "19,800", "calls", "leaf"],
        ["+10", "new", "0", "10", "calls", "right"],
        ["+0", "1.00x", "100", "100", "calls", "left"]]
    first = event_of(tallyho, "--diff", "before.data")["functions"][0]
    assert (first["name"], first["change"], first["baseline"]["self"]) == ("leaf", 9900, 990)
    assert "main;leaf 9900 19800\n" in tallyho(
        "report", "--diff", "before.data", "--format", "folded").stdout
    save(program.recording({"main": 1}, CYCLES), "before.data")
    assert "no event in common" in tallyho("report", "--diff", "before.data", status=2).stderr


def test_a_cut_stack_is_marked_and_its_share_is_at_the_top(tallyho, program, save):
    recording = program.recording({"main": 3})
    recording.sample(*program.stack("left;leaf"), USER_FRAMES)
    save(recording)
    assert folded(tallyho) == {"main": 3, "[cut];left;leaf": 1}
    assert tallyho("report").stdout.splitlines()[0].endswith("root: 1 (25.0%).")


def test_time_off_the_cpu_goes_to_the_stack_that_left_it(tallyho, program, save):
    recording = program.recording({}, SWITCHES)
    for stack, left, back in (("main;left", 2000, 9000), ("main;right", 9500, 9600)):
        recording.sample(*program.stack(stack), time=left - 1)
        recording.side_band(14, b"", misc=1 << 13, time=left)
        recording.side_band(14, b"", time=back)
    save(recording)
    assert folded(tallyho, "--off-cpu") == {"main;left": 7000, "main;right": 100}


@pytest.mark.parametrize("order, mispredicted", [("<", 1), (">", 1 << 63)])
def test_branches_by_misprediction(tallyho, program, save, order, mispredicted):
    recording = program.recording({}, CYCLES, order=order, fields=USUAL & ~CALLCHAIN | BRANCHES)
    main, left, right = (program.addresses[name] for name in ("main", "left", "right"))
    taken = [main, left, 0, main, left, 0, main, left, 0, main, right, mispredicted, main, right, 0]
    recording.sample(main, more=recording.pack("16Q", 5, *taken))
    save(recording)
    found = event_of(tallyho, "--branches")["branches"]
    assert [(row["to"]["name"], row["samples"], row["mispredicted"]) for row in found] == [
        ("right", 2, 1), ("left", 3, 0)]
    assert rows(tallyho, "--branches")[0][:4] == ["1", "50.00%", "2", "main"]


def test_a_call_stack_that_the_cpu_kept(tallyho, program, save):
    recording = program.recording({}, CYCLES, fields=USUAL | BRANCHES)
    recording.branch_kinds = CALL_STACK
    main, left, leaf = (program.addresses[name] for name in ("main", "left", "leaf"))
    recording.sample(leaf, 0xBAD, more=recording.pack("7Q", 2, left, leaf, 0, main, left, 0))
    save(recording)
    assert folded(tallyho) == {"main;left;leaf": 1}


def test_memory_samples_of_a_real_cpu(tallyho):
    path = data("recordings/quipper/perf.data.weight_struct")
    event = event_of(tallyho, "--memory", "-i", path)
    assert {row["level"]: row["samples"] for row in event["memory_levels"]} == {
        "load, LFB hit": 5, "load, L3 hit": 4, "load, L1 hit": 4, "load, L2 hit": 1}
    lines = {row["address"]: row["latency"] for row in event["cache_lines"]}
    assert lines["0x55ffba5cda00"] == 225
    assert "load, LFB hit" in tallyho("report", "--memory", "-i", path).stdout


@pytest.mark.parametrize("has_build_id", [True, False])
def test_another_builds_names_are_never_shown(tallyho, save, has_build_id):
    old = Program(tallyho.folder / "calls")
    recording = Recording()
    recording.map(old.path, build_id=BUILD_ID * has_build_id, inode=old.path.stat().st_ino)
    recording.sample(*old.stack("leaf"))
    save(recording)
    assert folded(tallyho) == {"leaf": 1}
    old.path.rename(tallyho.folder / "holds its inode")
    Program(old.path, bytes(20), SOURCE.replace("leaf", "impostor"))
    assert folded(tallyho) == {"[calls]": 1}
    assert re.match("No names for calls: .*(not the build|has changed)", tallyho("report").stdout)


def test_names_from_a_jit_stay_text(tallyho, save):
    pid = os.getpid()
    recording = Recording()
    recording.name("evil\x1b[2J\n", pid=pid)
    recording.map("//anon", start=0x1000, pid=pid)
    recording.sample(0x1010, pid=pid)
    save(recording)
    with open(f"/tmp/perf-{pid}.map", "w") as names:
        try:
            print('1000 20 a;b "<c>"\x1b[0m', file=names, flush=True)
            assert folded(tallyho) == {'a:b "<c>"?[0m': 1}
            assert event_of(tallyho)["functions"][0]["name"] == 'a;b "<c>"\x1b[0m'
            for command in (["report"], ["report", "--sort", "thread"], ["script"]):
                assert "\x1b" not in tallyho(*command).stdout
        finally:
            os.unlink(names.name)


def test_the_default_fits_one_screen(tallyho, save):
    recording = Recording()
    for number in range(100):
        recording.map(f"//object-{number}")
        recording.sample(0x10)
    save(recording)
    lines = tallyho("report").stdout.splitlines()
    assert len(lines) < 24 and "84 more" in lines[-1]
    assert len(rows(tallyho, "--all")) == 100


def test_slow_reading_shows_progress_on_a_terminal(tallyho):
    recording = Recording()
    header = recording.stream()
    for _ in range(2000):
        recording.sample(0x10)
    terminal, its_end = pty.openpty()
    os.set_blocking(terminal, False)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": its_end}
    with subprocess.Popen(tallyho.argv("report", "-i", "-"), **pipes) as reader:
        reader.stdin.write(header)
        shown = b""
        while b": " not in shown:
            reader.stdin.write(b"".join(recording.records))
            shown += open(terminal, "rb", buffering=0, closefd=False).read(100) or b""
        assert b"samples" in reader.communicate()[0]
    assert shown.startswith(b"\rReading -: ")
    os.close(terminal)
    os.close(its_end)


def test_script_has_perfs_layout(tallyho, program, save):
    save(program.recording({"main;leaf": 1}))
    leaf, main = program.stack("main;leaf")
    assert tallyho("script").stdout == (
        "first    10     0.000001:         10 page-faults: \n"
        f"\t{leaf:16x} leaf+0x0 ({program.path})\n"
        f"\t{main:16x} main+0x1 ({program.path})\n\n")


def test_script_writes_the_chosen_fields_and_names_those_it_lacks(tallyho, program, save):
    save(program.recording({"main;leaf": 1}))
    leaf, main = program.stack("main;leaf")
    bare = tallyho("script", "-F", "sym, ip").stdout
    assert bare == f"\n\t{leaf:16x} leaf\n\t{main:16x} main\n\n"
    result = tallyho("script", "-F", "pid,tid,cpu,period")
    assert result.stdout.split() == ["10/10", "10"]
    assert "The field cpu was not recorded" in result.stderr
    assert "'colour' is not one of" in tallyho("script", "-F", "+colour", status=2).stderr


def test_a_stripped_program_is_said_to_be_so(tallyho, save):
    stripped = Program(tallyho.folder / "calls")
    save(stripped.recording(STACKS))
    assert "stripped" not in tallyho("report").stdout
    subprocess.run([need("strip"), stripped.path], check=True)
    assert tallyho("report").stdout.startswith("calls is stripped")


def test_annotation_leaves_out_the_cold_code_of_a_long_function(tallyho, save):
    if platform.machine() != "x86_64":
        pytest.skip("only x86-64 is disassembled")
    source = 'int main(void) { __asm__(".fill 2000, 1, 0x90"); }'
    save(Program(tallyho.folder / "long", source=source).recording({"main": 1}))
    assert tallyho("report", "--annotate", "main", "--all").stdout.count(" nop") == 2000
    short = tallyho("report", "--annotate", "main").stdout
    assert short.count(" nop") == 49 and re.search(r"1,95\d with no samples", short)


@pytest.mark.parametrize("name, expected", [
    ("perfparser/probe.data.stream",
     "       untitled1 30603 [005] 13780.586519: probe_untitled1:main: (55cc51d16560)"),
    ("quipper/perf.data.i686-3.4",
     "            perf 15499 [000] 176748.365977:     369377     instructions:          81093007"
     " [unknown] ([kernel.kallsyms])"),
])
def test_script_equals_perfs_first_line(tallyho, name, expected):
    assert tallyho("script", "-i", data("recordings") / name).stdout.splitlines()[0] == expected


def test_the_cache_changes_no_name_and_survives_damage(tallyho):
    command = [need("perf"), "record", "-N", "-o", "perf.data",
               "-g", "-e", "page-faults", "-c", "1", "ls"]
    subprocess.run(command, cwd=tallyho.folder, capture_output=True, check=True)
    (tallyho.folder / "cache").mkdir(0o700)
    cached = Tallyho(tallyho.build, tallyho.folder,
                     ["env", f"XDG_CACHE_HOME={tallyho.folder}/cache"])
    expected = folded(cached, "--no-cache")
    assert not list((tallyho.folder / "cache").iterdir())
    assert folded(cached) == folded(cached) == expected
    for entry in (tallyho.folder / "cache").glob("tallyho/names/*"):
        assert entry.stat().st_mode & 0o077 == 0
        os.truncate(entry, entry.stat().st_size // 2)
    assert folded(cached) == expected


@pytest.mark.parametrize("form", ["folded", "svg"])
def test_an_event_that_the_baseline_lacks_is_not_shown_as_zero(tallyho, program, save, threads,
                                                               form):
    save(program.recording({"main": 1}, CYCLES), "before.data")
    asked = ["report", "--diff", "before.data", "--format", form]
    assert "baseline has no page-faults" in tallyho(*asked, status=2).stderr
    assert "right" in tallyho(*asked, "-e", "cycles").stdout


def test_only_the_name_of_a_file_chooses_its_format(tallyho, folder, usual):
    (folder / "callgrind.outputs").mkdir()
    tallyho("report", "-o", "callgrind.outputs/table")
    assert (folder / "callgrind.outputs/table").read_text() == tallyho("report").stdout
