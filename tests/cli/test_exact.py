"""The exact engine, against the stepper and against native runs."""

import functools
import os
import re
import resource
import shutil
import signal
import struct
import subprocess

import pytest
from harness import BUILD, SOURCE, Tallyho, json_lines, need, needs_translator, run
from random_program import random_program

pytestmark = needs_translator

# Start-up code reads every variable, and stepping is slow.
BARE = {"PATH": "/usr/bin:/bin", "XDG_CACHE_HOME": os.environ["XDG_CACHE_HOME"]}
FREESTANDING = ["-nostdlib", "-static", "-Wl,-z,noexecstack"]
TURNS = 1000000


def build(source, program, *flags):
    compiler = need("g++" if source.suffix == ".cpp" else "gcc")
    common = ["-O1", "-D_GNU_SOURCE", "-pthread", f"-I{SOURCE}/src"]
    subprocess.run([compiler, *common, source, "-o", program, *flags], check=True)
    return program


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """Builds a file of tests/exact, once for each set of flags."""
    folder = tmp_path_factory.mktemp("exact").resolve()

    def program(name, *flags):
        path = folder / "".join([name, *map(os.path.basename, flags)])
        return path if path.exists() else build(SOURCE / "tests/exact" / name, path, *flags)

    return program


def exact(tallyho, *arguments, **options):
    """The total's row for instructions."""
    return tallyho.stat("--exact", "-e", "instructions", *arguments, **options)[-1]


def assert_equals_stepper(tallyho, *command):
    native = subprocess.run(command, env=BARE, cwd=tallyho.folder, capture_output=True).returncode
    status = native if native >= 0 else 128 - native
    translated = exact(tallyho, "--", *command, env=BARE, status=status, errors="replace")
    stepping = ["verify", "--step", "-r", 1, "--json", "-o", "steps.json", "--", *command]
    tallyho(*stepping, env=BARE, errors="replace")
    [stepped] = json_lines((tallyho.folder / "steps.json").read_text())
    assert (stepped["method"], stepped["exact"]) == ("stepper", translated["value"])
    return status


KNOWN = {
    "instructions": 10004,
    "branches": 4000,
    "conditional-branches": 1000,
    "calls": 1000,
    "returns": 1000,
    "loads": 3000,
    "stores": 3000,
    "syscalls": 1,
}


def test_every_count_of_a_known_program(tallyho, built):
    rows = tallyho.stat("--exact", "--", built("known.S", *FREESTANDING))
    assert {row["event"]: row["value"] for row in rows} == KNOWN
    assert {(row["status"], row["source"]) for row in rows} == {("counted", "exact")}


@pytest.mark.parametrize(
    "source, case, status",
    [
        ("signals.c", "fault_in_mid_block", 0),
        ("signals.c", "repeated_strings", 0),
        ("signals.c", "fault_in_indirect_jump", 0),
        ("signals.c", "jump_to_data", 0),
        ("signals.c", "breakpoint_and_segment", 0),
        ("signals.c", "crash", 128 + signal.SIGSEGV),
        ("signals.c", "alternate_stack", 0),
        ("signals.c", "alternate_stack_overflows", 128 + signal.SIGSEGV),
        ("signals.c", "masks", 0),
        ("code.c", "flags_and_red_zone", 0),
        ("code.c", "patch_to_running_block", 0),
        ("code.c", "rewritten_function", 0),
        ("code.c", "code_written_over_data", 0),
        ("code.c", "memfd_mapped_twice", 0),
        ("code.c", "protection_flips", 0),
        ("code.c", "code_read_from_pipe", 0),
        ("code.c", "non_local_returns", 0),
        ("code.c", "wide_vectors", 0),
        ("lifecycle.c", "forks", 0),
        ("lifecycle.c", "vforks", 0),
        ("lifecycle.c", "spawns", 0),
        ("lifecycle.c", "failed_execs", 7),
        ("lifecycle.c", "knows_itself", 0),
    ],
)
def test_trap_counts_as_the_stepper_does(tallyho, built, source, case, status):
    assert assert_equals_stepper(tallyho, built(source, "-static"), case) == status


def test_dynamic_program_that_reuses_an_address_counts_as_the_stepper_does(tallyho, built, folder):
    for answer in 1, 2:
        source = folder / f"{answer}.c"
        source.write_text(f"int answer(void) {{ return {answer}; }}")
        build(source, folder / f"{answer}.so", "-shared", "-nostdlib")
    command = [built("code.c"), "address_reused_after_dlclose", "./1.so", "./2.so"]
    assert assert_equals_stepper(tallyho, *command) == 0


def test_script_counts_as_the_stepper_does(tallyho, built, folder):
    script = folder / "script"
    script.write_text(f"#! {built('lifecycle.c', '-static')}  quit \n")
    script.chmod(0o755)
    assert assert_equals_stepper(tallyho, script) == 7


@pytest.mark.parametrize("seed", range(12))
def test_random_program_counts_as_the_stepper_does(tallyho, folder, seed):
    # In low memory, out of any displacement's reach, and where it could change its code.
    layout = [[], ["-Wl,-Ttext-segment=0x200000000"], ["-Wl,-N"]][seed % 3]
    source = folder / "random.s"
    source.write_text(random_program(seed))
    program = build(source, folder / "random", *FREESTANDING, *layout)
    assert assert_equals_stepper(tallyho, program) == 0
    translated = tallyho("stat", "--exact", "--", program, text=False)
    assert translated.stdout == subprocess.check_output(program)


def test_table_of_common_instructions_agrees_with_zydis(folder):
    decoders = [SOURCE / "src/translator/x86_64" / name for name in ("decode.c", "decode_common.c")]
    program = build(SOURCE / "tests/exact/decoders.c", folder / "decoders", *decoders, "-lZydis")
    *differences, compared = subprocess.check_output(program, text=True).splitlines()
    assert not differences[:20] and int(compared) > 2000000


def assert_traces_change_no_count(tallyho, *command):
    """These runs are too long to step. Under a trigger, though, the engine makes no traces."""
    events = ",".join(KNOWN)
    traced, plain = (
        tallyho.stat("--exact", "-e", listed, "--", *command, errors="replace")[: len(KNOWN)]
        for listed in (events, f"{events},calls:_start")
    )
    assert [row["value"] for row in traced] == [row["value"] for row in plain]
    assert traced[0]["value"] > TURNS


@pytest.mark.parametrize(
    "case",
    ["faults_deep_in_a_trace", "faults_in_an_unrolled_loop", "returns_elsewhere",
     "pointer_changes", "callee_is_rewritten"],
)
def test_hot_code_that_strays_is_counted_exactly(tallyho, built, case):
    assert_traces_change_no_count(tallyho, built("hot.c", "-static"), case)


def test_threads_in_code_that_turns_hot_are_counted_exactly(tallyho, built):
    threads, stages, rounds = 8, 300, 32000
    sizes = f"-DTHREADS={threads}", f"-DSTAGES={stages}", f"-DROUNDS={rounds}"
    program = built("crowd.S", *FREESTANDING, *sizes)
    first = 11 + 6 * threads + 1 + 3
    other = 3 + rounds * (4 * stages + 2) + rounds // 16 * stages + 3
    counting = ["stat", "--exact", "-e", "instructions", "--json", "-o", "counts.json"]
    # Unlike the harness's limit, this one ends the program too.
    limited = Tallyho(tallyho.build, tallyho.folder, [need("timeout"), "-sKILL", 100])
    signals = len(limited(*counting, "--", program).stdout)
    [_, row] = json_lines((tallyho.folder / "counts.json").read_text())
    assert row["value"] == first + threads * other + 8 * signals


def assert_hot_random_program_is_counted_exactly(tallyho, folder, seed, *flags):
    layout = [[], ["-Wl,-Ttext-segment=0x200000000"]][seed % 2]
    source = folder / "random.s"
    source.write_text(random_program(seed, rounds=50000))
    program = build(source, folder / "random", *FREESTANDING, *layout, *flags)
    assert_traces_change_no_count(tallyho, program)
    translated = tallyho("stat", "--exact", "--", program, text=False)
    assert translated.stdout == subprocess.check_output(program)


@pytest.mark.parametrize("seed", range(8))
def test_hot_random_program_is_counted_exactly(tallyho, folder, seed):
    assert_hot_random_program_is_counted_exactly(tallyho, folder, seed)


@pytest.mark.parametrize(
    "source, case",
    [
        ("signals.c", "timer_storm"),
        ("signals.c", "interrupted_read"),
        ("signals.c", "cancellation"),
        ("code.c", "vdso_and_current_cpu"),
        ("code.c", "wide_vectors"),
        ("hot.c", "threads_run_while_one_traces"),
        ("hot.c", "callee_is_rewritten_by_another_thread"),
        ("lifecycle.c", "many_threads"),
    ],
)
def test_trap_that_depends_on_timing_passes_its_own_checks(tallyho, built, source, case):
    subprocess.run([built(source), case], check=True, timeout=120)
    assert exact(tallyho, "--", built(source), case)["status"] == "counted"


def test_exception_is_caught(tallyho, built):
    assert exact(tallyho, "--", built("exceptions.cpp"), status=7)["status"] == "counted"


def test_threads_are_counted_apart_and_add_up(tallyho, built):
    command = [built("lifecycle.c"), "threads"]
    *threads, total = tallyho.stat("--exact", "-e", "instructions", "--per-thread", "--", *command)
    assert sum(row["value"] for row in threads) == total["value"]
    assert sorted(row["value"] // (2 * TURNS) for row in threads) == [0, 1, 2, 3]


def test_processes_of_a_pipeline_are_counted_apart(tallyho, built):
    known = built("known.S", *FREESTANDING)
    command = ["sh", "-c", f"{known} | {known}; :"]
    *parts, total = tallyho.stat("--exact", "-e", "calls", "--per-process", "--", *command)
    assert len({row["pid"] for row in parts}) == 3
    assert sum(row["value"] for row in parts) == total["value"]
    assert all(row["value"] >= KNOWN["calls"] for row in parts)


def test_programs_in_a_row_inherit_no_counts(tallyho, built):
    known = built("known.S", *FREESTANDING)
    command = ["sh", "-c", f"{known}; /bin/true; {known}; {known}; :"]
    rows = tallyho.stat("--exact", "-e", "instructions", "--per-process", "--", *command)
    assert sum(0 < row["value"] - KNOWN["instructions"] < 5000 for row in rows) == 3


def test_profile_of_more_children_than_fit_at_once_is_whole(tallyho, built):
    command = [built("lifecycle.c", "-static"), "many_children"]
    room_for_21 = functools.partial(resource.setrlimit, resource.RLIMIT_AS, (8 << 30, 8 << 30))
    summary = tallyho("record", "--exact", "--", *command, preexec_fn=room_for_21).stderr
    assert f"instructions: {exact(tallyho, '--', *command)['value']:,}," in summary


def test_intervals_add_up(tallyho):
    command = ["sh", "-c", "for i in 1 2 3 4 5; do sleep 0.01; done"]
    *intervals, total = tallyho.stat("--exact", "-e", "instructions", "-I", 5, "--", *command)
    assert len(intervals) > 1 and sum(row["value"] for row in intervals) == total["value"]


@pytest.mark.parametrize(
    "case, status",
    [("is_killed", 137), ("exits_while_others_spin", 7), ("execs_while_others_spin", 7)],
)
def test_killed_thread_reports_what_it_ran(tallyho, built, case, status):
    assert exact(tallyho, "--", built("lifecycle.c"), case, status=status)["value"] > 2 * TURNS


def test_a_killed_process_leaves_nothing_to_be_counted_for_others(tallyho, built):
    """Each of its 1,040 threads runs up to 6,000 instructions, and fewer than that to start."""
    said = tallyho("record", "--exact", "--", built("lifecycle.c"), "kills_cold_children").stderr
    count = re.search(r"instructions: ([\d,]+)", said)[1]
    assert 10 * 6000 < int(count.replace(",", "")) < 1040 * 12000


HOT_LOOP = "let s = 0; for (let i = 0; i < 3e6; i++) s = (s + i * i) % 1009; console.log(s)"


@pytest.mark.parametrize(
    "program, line",
    [
        ("bash", "trap 'echo bye' EXIT; seq 999 | sort -r | md5sum; (exit 3); kill -TERM $$"),
        ("xz", "seq 30000 | xz -T2 --block-size=50000 | xz -d | cksum"),
        ("sqlite3", "sqlite3 :memory: 'select hex(zeroblob(9)), 1.0 / 3'"),
        ("perl", "perl -e '$SIG{ALRM} = sub { print 1; exit 4 }; kill ALRM => $$; sleep'"),
        ("python3", "python3 -S -c 'import zlib; print(zlib.crc32(bytes(99))); 1 / 0'"),
        ("gcc", "echo 'int main() { return 5; }' | gcc -O2 -xc - && ./a.out"),
        ("node", f"node -e '{HOT_LOOP}'"),
        ("java", "java -XX:CompileThreshold=100 --list-modules"),
        ("ls", "ls /proc/self/fd; cat /proc/self/cmdline /proc/self/comm; ulimit -a"),
        ("sort", "ulimit -v 900000; ulimit -v; seq 99999 | sort | cksum"),
        ("env", "LD_PRELOAD=/absent.so LD_X=1 env | grep -e LD_ -e TALLYHO_E"),
    ],
)
def test_output_and_status_are_the_native_ones(tallyho, folder, program, line):
    need(program)
    command = [need("bash"), "-c", line]
    native = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    status = native.returncode if native.returncode >= 0 else 128 - native.returncode
    ours = tallyho("stat", "--exact", "--json", "-o", "counts", "--", *command, status=status)
    assert (ours.stdout, ours.stderr) == (native.stdout, native.stderr)
    assert json_lines((folder / "counts").read_text())[1]["status"] == "counted"


def test_go_preempts_its_goroutines(tallyho, folder):
    source = SOURCE / "tests/exact/preempted.go"
    subprocess.run([need("go"), "build", source], cwd=folder, check=True)
    assert tallyho("stat", "--exact", "-o", "counts", "--", "./preempted").stderr == "collected\n"


@pytest.mark.parametrize(
    "command",
    [
        ["/usr/bin/python3", "-B", "-S", "-c", "sorted(set(dir(str)))"],
        ["perl", "-e", "%h = map { $_ => 1 } 1 .. 999; sort keys %h"],
    ],
)
def test_count_is_the_same_on_every_run(tallyho, command):
    need(command[0])
    # Python reads the clock, and a tick can make the vDSO start again. A CPU level hides it.
    rows = [exact(tallyho, "--cpu-level", "x86-64-v2", "--", *command) for _ in range(3)]
    if "reason" in rows[0]:
        pytest.skip(rows[0]["reason"])
    assert len({row["value"] for row in rows}) == 1


def test_a_profile_leaves_the_programs_addresses_as_they_are(tallyho):
    def libraries(*command):
        return tallyho(*command, "--exact", "--", "grep", r"/libc\.", "/proc/self/maps").stdout

    reason = exact(tallyho, "true").get("reason")
    if reason:
        pytest.skip(reason)
    assert libraries("record") == libraries("stat") != ""


def test_secrets_stay_random_unless_pinned(tallyho, built):
    def secrets(option):
        command = [built("lifecycle.c"), "writes_random_bytes"]
        both = tallyho("stat", option, "--", *command, text=False).stdout
        return {both[:16], both[16:]}

    assert not secrets("--exact") & secrets("--exact")
    assert secrets("--pin-random") == secrets("--pin-random")


@pytest.mark.parametrize("level", [2, 3, 4])
def test_cpu_level_is_what_glibc_sees(tallyho, level):
    linker = need("/lib64/ld-linux-x86-64.so.2")
    if f"x86-64-v{level} (supported" not in subprocess.getoutput(f"{linker} --help"):
        pytest.skip("this CPU is below that level, or glibc doesn't say")
    seen = tallyho("stat", "--cpu-level", f"x86-64-v{level}", "--", linker, "--help").stdout
    assert f"x86-64-v{level} (supported" in seen and f"x86-64-v{level + 1} (supp" not in seen


def test_host_is_shown_without_what_cannot_be_translated(tallyho, built):
    command = [built("code.c"), "writes_new_features"]
    expected = list(struct.unpack("8I", subprocess.check_output(command)))
    expected[1] &= ~(1 << 11)  # RTM
    expected[4:] = [expected[4] & 0x1C30, 0, 0, 0]
    seen = tallyho("stat", "--exact", "-o", "counts", "--", *command, text=False).stdout
    assert list(struct.unpack("8I", seen)) == expected


def test_each_cpu_gives_its_own_answers_to_cpuid(tallyho, built):
    command = [built("code.c"), "writes_identity_of_each_cpu"]
    seen = tallyho("stat", "--exact", "-o", "counts", "--", *command, text=False).stdout
    assert seen == subprocess.check_output(command)


def test_32_bit_program_runs_natively_and_has_no_count(tallyho, folder):
    source = folder / "old.s"
    source.write_text(".globl _start\n_start: mov $1, %eax; mov $9, %ebx; int $0x80\n")
    program = build(source, folder / "old", "-m32", *FREESTANDING)
    if subprocess.run(["sh", "-c", program], capture_output=True).returncode != 9:
        pytest.skip("this kernel runs no 32-bit programs")
    row = exact(tallyho, "--", program, status=9)
    assert row["value"] is None and "not a 64-bit" in row["reason"]


def test_setuid_program_runs_natively_and_has_no_count(unprivileged):
    if not os.stat(need("su")).st_mode & 0o4000:
        pytest.skip("su is not setuid")
    if "NoNewPrivs:\t1" in run("cat", "/proc/self/status"):
        pytest.skip("this process may gain no privileges")
    row = exact(unprivileged, "--", "sh", "-c", "su --version")
    assert row["value"] is None and "setuid" in row["reason"]


def test_program_of_another_user_runs_natively_and_has_no_count(public_build, folder):
    if os.geteuid():
        pytest.skip("only root can become another user")
    row = exact(Tallyho(public_build, folder), "--", need("setpriv"), "--reuid=65534", "true")
    assert row["value"] is None and "change of user" in row["reason"]


def test_command_that_cannot_start(tallyho, folder):
    assert "cannot run absent" in tallyho("stat", "--exact", "--", "absent", status=127).stderr
    script = folder / "script"
    script.write_text("#!/absent\n")
    tallyho("stat", "--exact", "--", script, status=126)
    script.chmod(0o755)
    assert "cannot run" in tallyho("stat", "--exact", "--", script, status=127).stderr
    script.write_text("exit $1\n")
    assert exact(tallyho, "--", script, 3, status=3)["status"] == "counted"


def test_what_translation_inflates_has_no_value(tallyho):
    events = "task-clock,page-faults,duration_time,max-rss,instructions:k"
    rows = tallyho.stat("--exact", "-e", events, "--", "true")
    assert [(row["status"], row["value"]) for row in rows] == [("not-counted", None)] * 5


def test_engine_stands_in_for_a_missing_pmu_and_pins_nothing(tallyho, built):
    [row] = tallyho.stat("-e", "instructions", "--", built("known.S", *FREESTANDING))
    if row["source"] != "exact":
        pytest.skip("this machine has a PMU")
    assert row["value"] == KNOWN["instructions"] and "user mode only" in row["reason"]
    line = ["sh", "-c", "cat /proc/self/personality; env -u TALLYHO_REGIONS"]
    ours = tallyho("stat", "-e", "instructions", "--", *line, env=BARE).stdout
    assert ours == subprocess.check_output(line, env=BARE, cwd=tallyho.folder, text=True)


def test_engine_is_found_in_a_moved_prefix(folder, built):
    subprocess.run(["cmake", "--install", BUILD, "--prefix", folder / "first"], check=True)
    moved = Tallyho(shutil.move(folder / "first", folder / "second") / "bin", folder)
    assert exact(moved, "--", built("known.S", *FREESTANDING))["value"] == KNOWN["instructions"]


def test_verify_gives_the_exact_count_beside_the_pmu(tallyho, built):
    rows = json_lines(tallyho("verify", "--json", "--", built("known.S", *FREESTANDING)).stdout)
    assert [row["exact"] for row in rows] == [KNOWN["instructions"], KNOWN["branches"]]
    for row in rows:
        assert row["reason"] if row["value"] is None else row["n"] == 5
    assert "no exact count" in tallyho("verify", "-e", "cycles", "--", "true", status=2).stderr
