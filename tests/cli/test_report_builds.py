"""Samples go to the build that ran, wherever its file or its code has gone since."""

import json
import subprocess

import pytest
from harness import need, needs_translator

PROGRAM = """#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>
extern char __start_moved[];
__attribute__((noinline, section("moved"), aligned(65536))) void NAME(volatile char *bytes) {
    for (long i = 0; i < 100; i++) bytes[i << 16] = MARK;
}
int main(int argc, char **argv) {
    char *bytes = mmap(0, 100 << 16, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(bytes, 100 << 16, MADV_NOHUGEPAGE);
    if (argc > 1 && !strcmp(argv[1], "memfd")) {
        int fd = memfd_create("copy", 0);
        sendfile(fd, open(argv[0], O_RDONLY), 0, 1 << 30);
        fexecve(fd, (char *[]){"copy", 0}, environ);
    } else if (argc > 1 && !strcmp(argv[1], "unlink")) {
        unlink(argv[0]);
    } else if (argc > 1) {
        long size = getpagesize();
        memcpy(bytes + size, __start_moved, size);
        mmap(__start_moved, size, 7, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
        memcpy(__start_moved, bytes + size, size);
        __builtin___clear_cache(__start_moved, __start_moved + size);
    }
    if (argc > 2)
        for (puts("ready"), fflush(stdout);; madvise(bytes, 100 << 16, MADV_DONTNEED), usleep(9000))
            NAME(bytes);
    NAME(bytes);
    return usleep(300000);
}
"""
HOST = """#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
int main(void) {
    char path[32];
    int fd = memfd_create("copy", 0);
    sendfile(fd, open("library", O_RDONLY), 0, 1 << 30);
    sprintf(path, "/proc/self/fd/%d", fd);
    return ((int (*)(int, char **))dlsym(dlopen(path, RTLD_NOW), "main"))(1, 0);
}
"""
FAULTS = ("-e", "page-faults:u", "-c", 1)


@pytest.fixture(params=["sha1", "none"])
def programs(request, folder):
    """Code at one address under two names, with and without a build ID."""
    for name in ("alpha", "second"):
        subprocess.run([need("gcc"), "-O1", f"-DNAME={name}", f"-Wl,--build-id={request.param}",
                        f"-DMARK={len(name)}", "-xc", "-", "-o", folder / name],
                       input=PROGRAM, text=True, check=True)


def report(tallyho):
    result = json.loads(tallyho("report", "--json").stdout)
    return result["notes"], {row["name"]: row["self"] for row in result["events"][0]["functions"]}


@pytest.mark.parametrize("replace", ["cp", "cp -p", "mv"])
def test_two_programs_at_one_path_keep_their_own_names(tallyho, programs, replace):
    tallyho("record", *FAULTS, "--block", "--", "sh", "-c",
            f"cp alpha a; ./a; {replace} second a; ./a")
    _, rows = report(tallyho)
    assert [rows["alpha"], rows["second"]] == pytest.approx([100, 100], abs=3)


def test_builds_that_differ_only_in_a_name_are_told_apart(tallyho, folder, programs):
    subprocess.run([need("objcopy"), "--redefine-sym", "alpha=omega", "alpha", "omega"], cwd=folder,
                   check=True)
    tallyho("record", *FAULTS, "--block", "--", "sh", "-c", "cp alpha a; ./a; cp omega a; ./a")
    _, rows = report(tallyho)
    assert [rows["alpha"], rows["omega"]] == pytest.approx([100, 100], abs=3)


def test_a_program_overwritten_after_the_recording_keeps_its_names(tallyho, programs):
    tallyho("record", *FAULTS, "--block", "--", "./alpha")
    subprocess.run(["cp", "-p", "second", "alpha"], cwd=tallyho.folder, check=True)
    _, rows = report(tallyho)
    assert "second" not in rows and rows["alpha"] == pytest.approx(100, abs=3)


@pytest.mark.parametrize("how", ["memfd", "unlink", "remap"])
def test_code_with_no_path_keeps_its_names(tallyho, programs, how):
    tallyho("record", *FAULTS, "--block", "--", "./alpha", how)
    assert report(tallyho)[1]["alpha"] == pytest.approx(100, abs=3)


def test_code_that_was_moved_before_an_attach_keeps_its_names(tallyho, programs):
    with subprocess.Popen(["./alpha", "remap", "repeat"], cwd=tallyho.folder,
                          stdout=subprocess.PIPE) as program:
        try:
            program.stdout.readline()
            tallyho("record", *FAULTS, "-p", program.pid, "--", "sleep", "0.3")
        finally:
            program.kill()
    assert report(tallyho)[1]["alpha"] > 0


def test_a_library_in_a_memfd_keeps_its_names_without_privilege(anyone, folder):
    subprocess.run([need("gcc"), "-O1", "-DNAME=alpha", "-DMARK=1", "-shared", "-fPIC", "-xc", "-",
                    "-o", folder / "library"], input=PROGRAM, text=True, check=True)
    subprocess.run([need("gcc"), "-xc", "-", "-o", folder / "host", "-ldl"], input=HOST, text=True,
                   check=True)
    anyone("record", *FAULTS, "--block", "--", "./host")
    assert report(anyone)[1]["alpha"] > 0


def test_moved_code_keeps_its_names_in_perfs_recording(tallyho, programs):
    subprocess.run([need("perf"), "record", "-N", "-o", "perf.data", *map(str, FAULTS), "./alpha",
                    "remap"], cwd=tallyho.folder, capture_output=True, check=True)
    assert report(tallyho)[1]["alpha"] == pytest.approx(100, abs=3)


def test_a_program_overwritten_while_perf_recorded_gets_a_note(tallyho, programs):
    subprocess.run([need("perf"), "record", "-N", "-o", "perf.data", *map(str, FAULTS), "sh", "-c",
                    "./alpha; cp second alpha; ./alpha"], cwd=tallyho.folder, capture_output=True,
                   check=True)
    if subprocess.check_output(["stat", "-c%W", tallyho.folder / "perf.data"]).strip() == b"0":
        pytest.skip("this file system does not know when a file was made")
    assert any("alpha changed while perf recorded" in note for note in report(tallyho)[0])


@needs_translator
def test_an_exact_profile_gives_no_instructions_to_the_next_build(tallyho, programs):
    tallyho("record", "--exact", "--", "./second")
    alone = report(tallyho)[1]["second"]
    for flat in ([], ["--call-graph", "none"]):
        tallyho("record", "--exact", *flat, "--", "sh", "-c", "cp alpha a; ./a; cp second a; ./a")
        notes, rows = report(tallyho)
        assert rows["second"] == alone
        is_lost = any("replaced before the recorder could read it" in note for note in notes)
        assert is_lost == bool(flat)
