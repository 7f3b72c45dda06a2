"""Where something keeps Tallyho from the right answer, it gets there another way or says so."""

import os
import resource
import shutil
import signal

import pytest
from harness import need, need_translator, run
from test_exact import build, exact
from test_regions import about, regions


@pytest.mark.parametrize("command", [
    ["stat", "--per-thread", "--", "true"], ["record", "-g", "--", "true"], ["doctor"], ["list"],
    ["stat", "-M", "deep=" + "(" * 90 + "faults" + ")" * 90, "--", "true"]])
def test_a_small_stack(tallyho, command):
    def limit():
        resource.setrlimit(resource.RLIMIT_STACK, (32 << 10, 32 << 10))

    assert tallyho(*command, preexec_fn=limit, env={"PATH": "/bin"}, status=None).returncode == \
        tallyho(*command, status=None).returncode


def test_the_command_keeps_a_small_stack(tallyho):
    tallyho.prefix = [need("prlimit"), "--stack=131072"]
    assert tallyho("stat", "--", "sh", "-c", "ulimit -s").stdout == "128\n"


OVERWRITES = r"""
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#define HAS(word) strstr(argv[1], word)
static void save(char result) {
    int fd = open("code", O_WRONLY | O_CREAT, 0700);
    if (write(fd, (char[]){0xb8, result, 0, 0, 0, 0xc3}, 6) != 6) abort();
    close(fd);
}
int main(int argc, char **argv) {
    save(1);
    utimensat(AT_FDCWD, "code", (struct timespec[2]){{1}, {1}}, 0);
    int (*code)(void) = mmap(0, 6, HAS("late") ? PROT_READ : PROT_READ | PROT_EXEC, MAP_PRIVATE,
                             open("code", O_RDONLY), 0);
    mprotect(code, 6, PROT_READ | PROT_EXEC);
    int first = code();
    if (HAS("replaces")) unlink("code");
    if (!HAS("child")) save(2);
    else if (!fork()) save(2), _exit(0);
    wait(0);
    int both = first * 10 + code();
    if (HAS("unmaps")) munmap(code, 6);
    if (HAS("execs")) execl("/bin/true", "true", NULL);
    return both;
}
"""


@pytest.fixture
def overwrites(folder):
    need_translator()
    (folder / "overwrites.c").write_text(OVERWRITES)
    return build(folder / "overwrites.c", folder / "overwrites")


@pytest.mark.parametrize("way, status",
                         [("itself", 12), ("child late", 12), ("child replaces", 11)])
def test_code_follows_its_file(tallyho, overwrites, way, status):
    assert exact(tallyho, "--", overwrites, way, status=status)["status"] == "counted"


@pytest.mark.parametrize("way", ["child", "child unmaps", "child execs"])
def test_code_that_another_process_overwrites_has_no_count(tallyho, overwrites, way):
    row = exact(tallyho, "--", overwrites, way, status=None)
    assert row["status"] == "not-counted" and "/code was modified in place" in row["reason"]


def test_a_later_translator_that_cannot_load(tallyho, folder):
    need_translator()
    for name in "tallyho", "tallyho-translator":
        shutil.copy(tallyho.build / name, folder)
    tallyho.build = folder
    assert not exact(tallyho, "--", "sh", "-c", "/bin/true; /missing; /bin/true").get("reason")
    script = "cp /bin/false new; mv new tallyho-translator; /bin/true"
    row = exact(tallyho, "--", "sh", "-c", script, status=1)
    assert "translator did not start" in row["reason"]


def test_a_debugger_runs_its_program_natively(tallyho):
    need_translator()
    gdb = need("gdb"), "-batch", "-nx", "-ex", "break exit", "-ex", "run", "/bin/true"
    result = tallyho("stat", "--exact", "-e", "instructions", "--", *gdb)
    assert "\nBreakpoint 1, " in result.stdout and "has a tracer" in result.stderr


def test_strace_sees_only_the_programs_calls(tallyho):
    need_translator()
    strace = need("strace"), "-o/dev/stdout", "-e", "trace=%memory,%process", "/bin/true"
    seen = tallyho("stat", "--exact", "--", *strace).stdout
    assert len(seen.splitlines()) == len(run(*strace).splitlines())


def test_regions_of_a_program_without_the_variable(anyone):
    command = "--", "env", "-i", "sh", "-c", '"$0" child; true', anyone.program("regions")
    [row] = [row for row in anyone.stat("-e", "page-faults", *command) if "region" in row]
    assert row["region"] == "(missing)" and "inherit TALLYHO_REGIONS" in row["reason"]
    assert regions(anyone, "child")["child"]["value"] == about(100)


def test_exact_regions_need_no_variable(tallyho):
    need_translator()
    options = "--exact", "-e", "instructions"
    rows = tallyho.stat(*options, "--", "env", "-i", tallyho.program("regions"), "loops")
    [loop] = [row for row in rows if row.get("region") == "loop"]
    assert loop["value"] == regions(tallyho, "loops", *options)["loop"]["value"]


def report_on(tallyho, program):
    tallyho("record", "--", program)
    return tallyho("report").stdout


SPIN = "for (volatile long i = 0; i < 100000000; i++) continue;"


@pytest.mark.parametrize("depth", [20, 70])
def test_deep_inlining(tallyho, folder, depth):
    bodies = [SPIN] + [f"f{i}();" for i in range(depth)]
    (folder / "deep.c").write_text("".join(
        f"static inline __attribute__((always_inline)) void f{i}(void) {{ {body} }}\n"
        for i, body in enumerate(bodies)) + f"int main(void) {{ f{depth}(); }}")
    report = report_on(tallyho, build(folder / "deep.c", folder / "deep", "-g"))
    assert ("or more deep" in report) == (depth > 64)


def test_embedded_symbols_that_cannot_be_read(tallyho, folder):
    (folder / "spin.c").write_text(f"int main(void) {{ {SPIN} }}")
    program = build(folder / "spin.c", folder / "spin", "-s")
    run("objcopy", f"--add-section=.gnu_debugdata={folder}/spin.c", program)
    assert ".gnu_debugdata, which names functions, is damaged" in report_on(tallyho, program)


def test_a_job_in_a_session_of_its_own_is_found_without_events(anyone):
    os.mkfifo(anyone.folder / "ready", 0o666)
    os.chmod(anyone.folder / "ready", 0o666)
    job = "setsid -f sh -c 'echo $$ >ready; sleep 5 & wait' >/dev/null 2>&1; read pid <ready"
    result = anyone("stat", "-n", "--", "sh", "-c", job + "; echo $pid")
    os.killpg(int(result.stdout), signal.SIGKILL)
    assert "partial:" in result.stderr
    assert "partial:" not in anyone("stat", "-n", "--", "sh", "-c", "true & wait").stderr


@pytest.mark.parametrize("options", [["--per-thread", "-e", "faults"], ["-e", "calls:malloc"]])
def test_a_child_that_another_tracer_takes_makes_a_count_partial(tallyho, options):
    reason = tallyho.stat(*options, "--", need("strace"), "-o/dev/null", "true")[-1]["reason"]
    assert "partial: a thread or child was not followed" in reason
    assert reason.count("not followed") == 1
