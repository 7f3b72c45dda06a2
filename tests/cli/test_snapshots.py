"""Translated code that is kept between runs: it saves work, and never changes a result."""

import os
import resource
import subprocess

import pytest
from test_exact import BARE, build, pytestmark  # noqa: F401

# It reads its own mappings, as Rust's and Java's runtimes do, and calls a library if it is given
# one. Given only an address, it jumps there.
PROGRAM = r"""
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
int main(int argc, char **argv) {
    FILE *maps = fopen("/proc/self/maps", "r");
    for (unsigned long start; fscanf(maps, "%lx%*[^\n]\n", &start) == 1;) {}
    int (*answer)(void) = argv[1][0] == '0' ? (void *)strtoul(argv[1], 0, 0)
                                            : dlsym(dlopen(argv[1], RTLD_NOW), "answer");
    printf("%d %p\n", answer(), answer);
}
"""
LIBRARY = "int answer(void) { return ANSWER; }"


@pytest.fixture
def measure(tallyho, folder):
    (folder / "program.c").write_text(PROGRAM)
    (folder / "library.c").write_text(LIBRARY)
    (folder / "cache").mkdir(mode=0o700)
    program = build(folder / "program.c", folder / "program", "-ldl")
    make_library(folder, 1)

    def run(argument="./library.so", status=0, **options):
        env = BARE | {"XDG_CACHE_HOME": str(folder / "cache")}
        command = ["stat", "--exact", "-e", "instructions", "-x,", "--", program, argument]
        result = tallyho(*command, env=env, status=status, **options)
        return result.stdout, result.stderr.split(",")[0]

    return run


def make_library(folder, answer):
    return build(folder / "library.c", folder / "library.so", "-shared", "-fPIC",
                 f"-DANSWER={answer}").read_bytes()


def files(folder):
    return list((folder / "cache/tallyho/code").iterdir())


def limit_file_size():
    """Nothing is saved under any such limit."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))


def warm(measure, folder):
    cold = measure()
    assert [file.stat().st_size for file in files(folder)] == [0]
    assert measure() == cold
    [snapshot] = files(folder)
    assert snapshot.stat().st_size > 100000
    return cold, snapshot


def test_counts_are_the_same_cold_and_warm(measure, folder):
    cold, snapshot = warm(measure, folder)
    saved = snapshot.stat()
    assert measure() == cold
    assert snapshot.stat().st_mtime_ns == saved.st_mtime_ns and saved.st_mode & 0o777 == 0o600


THREADED = """
#include <pthread.h>
static void *work(void *sum) {
    for (int i = 0; i < 100000; i++) *(volatile long *)sum += i;
    return 0;
}
int main(void) {
    pthread_t thread;
    long sum = 0;
    pthread_create(&thread, 0, work, &sum);
    pthread_join(thread, 0);
    return sum != 4999950000;
}
"""


def test_a_program_with_threads_has_a_snapshot_for_before_and_after(tallyho, folder):
    (folder / "threaded.c").write_text(THREADED)
    program = build(folder / "threaded.c", folder / "threaded", "-pthread")
    (folder / "cache").mkdir(mode=0o700)
    env = BARE | {"XDG_CACHE_HOME": str(folder / "cache")}
    options = ["--exact", "-e", "instructions", "--per-thread", "--", program]
    # The first thread may or may not have to wait for the second, which has the larger count.
    counts = {sorted(row["value"] for row in tallyho.stat(*options, env=env))[-2] for _ in range(4)}
    assert len(counts) == 1 and [file.stat().st_size > 0 for file in files(folder)] == [True] * 2


def test_a_library_that_changed_in_place_runs_its_new_code(measure, folder):
    (output, _), _ = warm(measure, folder)
    library = folder / "library.so"
    before, old = library.stat(), library.read_bytes()
    with open(library, "r+b") as file:
        file.seek(old.index(bytes.fromhex("b801000000c3")) + 1)  # mov eax, 1; ret
        file.write(b"\2")
    os.utime(library, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert measure()[0] == "2" + output[1:]


# Its argument is a command, which runs between the library's call and the first thread.
OVERWRITING = r"""
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
static void *idle(void *unused) { return unused; }
int main(int argc, char **argv) {
    printf("%d", ((int (*)(void))dlsym(dlopen("./library.so", RTLD_NOW), "answer"))());
    pthread_t thread;
    return system(argv[1]) || pthread_create(&thread, 0, idle, 0) || pthread_join(thread, 0);
}
"""


@pytest.mark.parametrize("afterwards", [
    "true", "touch -d @1 library.so", "cp library.so copy && mv copy library.so"])
def test_code_that_was_overwritten_during_a_run_is_not_kept(measure, folder, afterwards):
    (folder / "program.c").write_text(OVERWRITING)
    build(folder / "program.c", folder / "program", "-ldl", "-pthread")
    place = (folder / "library.so").read_bytes().index(bytes.fromhex("b801000000c3")) + 1
    os.utime(folder / "library.so", (1, 1))
    assert measure("true")[0] == "1"
    measure(f"printf '\\2' | dd of=library.so bs=1 seek={place} conv=notrunc status=none && "
            + afterwards)
    assert measure("true")[0] == "2"


REPROTECTING = r"""
#include <dlfcn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>
int main(int argc, char **argv) {
    int (*answer)(void) = dlsym(dlopen(argv[1], RTLD_NOW), "answer");
    void *page = (void *)((long)answer & -4096);
    printf("%d", answer());
    fflush(stdout);
    mprotect(page, 4096, PROT_NONE);
    mprotect(page, 4096, PROT_READ | PROT_EXEC);
    _exit(0);
}
"""


def test_code_that_was_not_executable_for_a_while_runs_again(measure, folder):
    (folder / "program.c").write_text(REPROTECTING)
    build(folder / "program.c", folder / "program", "-ldl")
    cold, _ = warm(measure, folder)
    assert measure() == cold and cold[0] == "1"


# It maps the file so that its end is at a fixed address, and calls the last page from a hot loop.
WINDOW = r"""
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>
static int (*volatile answer)(void);
static void *idle(void *unused) { return unused; }
int main(int argc, char **argv) {
    int fd = open(argv[1], O_RDONLY), sum = 0;
    long size = lseek(fd, 0, SEEK_END);
    char *end = (char *)0x10000000;
    mmap(end - size, size, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, fd, 0);
    answer = (void *)(end - 4096);
    pthread_t thread;
    pthread_create(&thread, 0, idle, 0);
    pthread_join(thread, 0);
    for (volatile int i = -2; i < 1000000; i++) {
        int result = 0;
        if (i >= 0) __asm__ volatile("call *%1" : "=a"(result) : "m"(answer));
        sum += result;
    }
    printf("%d", sum);
}
"""


def test_a_trace_does_not_lead_into_a_file_that_has_shrunk(measure, folder):
    (folder / "program.c").write_text(WINDOW)
    build(folder / "program.c", folder / "program", "-pthread")
    for pages, answer in [(2, 1), (2, 1), (1, 2)]:
        page = bytes([0xb8, answer, 0, 0, 0, 0xc3]).ljust(4096)  # mov eax, answer; ret
        (folder / "code").write_bytes(page * pages)
        assert measure("code")[0] == f"{answer}000000"


def test_code_that_is_not_mapped_in_this_run_is_not_run(measure, folder):
    (output, _), _ = warm(measure, folder)
    assert measure(output.split()[1], status=128 + 11)[0] == ""


@pytest.mark.parametrize("share", [0.00001, 0.1, 0.5, 0.9])
@pytest.mark.parametrize("is_cut", [False, True])
def test_a_damaged_snapshot_is_replaced(measure, folder, share, is_cut):
    cold, snapshot = warm(measure, folder)
    whole = snapshot.read_bytes()
    place = int(len(whole) * share)
    snapshot.write_bytes(whole[:place] + (b"" if is_cut else b"\xcc" * 64 + whole[place + 64:]))
    assert [measure(), measure(), measure()] == [cold] * 3
    assert snapshot.stat().st_size == len(whole)


def test_a_folder_that_others_can_write_to_is_not_used(measure, folder):
    cold, snapshot = warm(measure, folder)
    snapshot.write_bytes(b"left alone")
    snapshot.parent.chmod(0o777)
    assert measure() == cold and snapshot.read_bytes() == b"left alone"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
@pytest.mark.parametrize("part", ["cache", "cache/tallyho", "cache/tallyho/code", "*/*/code/*"])
def test_root_does_not_read_what_another_user_owns(measure, folder, part):
    cold, snapshot = warm(measure, folder)
    os.chown(next(folder.glob(part)), 65534, 65534)
    snapshot.write_bytes(b"damaged, so it is removed if it is read")
    assert measure(preexec_fn=limit_file_size) == cold and snapshot.exists()


def test_a_limit_on_the_size_of_files_does_not_kill_the_program(measure):
    assert len({measure(preexec_fn=limit_file_size) for _ in range(3)}) == 1


def test_the_oldest_snapshots_make_room(measure, folder):
    measure()
    [own] = files(folder)
    for age in (1, 2, 3):
        subprocess.run(["truncate", "-s", "200M", own.with_name(f"old{age}")], check=True)
        os.utime(own.with_name(f"old{age}"), (0, own.stat().st_mtime - 100 * age))
    measure()
    assert {file.name for file in files(folder)} == {own.name, "old1", "old2"}


def test_what_a_killed_process_began_to_save_is_removed(measure, folder):
    measure()
    [own] = files(folder)
    for name, age in ("begun.1", 0), ("abandoned.2", 100):
        own.with_name(name).touch()
        os.utime(own.with_name(name), (0, own.stat().st_mtime - age))
    measure()
    assert {file.name for file in files(folder)} == {own.name, "begun.1"}


def test_a_named_cache_is_made_if_it_is_missing(measure, folder):
    (folder / "cache").rmdir()
    warm(measure, folder)


@pytest.mark.skipif(os.geteuid() != 0, reason="it needs root")
def test_root_makes_no_cache_in_another_users_folder(measure, folder):
    (folder / "cache").rmdir()
    os.chown(folder, 65534, 65534)
    measure()
    assert not (folder / "cache").exists()
