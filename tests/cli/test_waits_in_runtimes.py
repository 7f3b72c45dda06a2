"""What the waits of Python, Rust and Go programs are called, and whose function leads them."""

import fcntl
import os
import re
import subprocess
import sys
import time

import pytest
from harness import need, run
from test_waits import names, reported, running, stacks


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def longest_wait(tallyho, *command):
    tallyho("record", "--wall", "--", *command)
    return next(row for row in reported(tallyho)["waits"]
                if row["waiting_for"] and row["name"] not in (None, "main"))


@pytest.fixture
def python():
    if not (3, 10) <= sys.version_info < (3, 15):
        pytest.skip("this Python's frames are not read")
    return sys.executable


@pytest.mark.parametrize("script, call, own", [
    ("bin/serve", "server.serve()", "serve"),
    ("job.py", "server.serve()", "<module>"),
    ("bin/job", "threading.Event().wait(0.5)", "<module>"),
    ("bin/job", "def work(): server.serve()\nwork()", "work"),
])
def test_an_installed_program_is_not_hidden_by_its_launcher(tallyho, python, script, call, own):
    packages = tallyho.folder / "lib64/python3.0/site-packages"
    write(packages / "server.py", "import threading\ndef serve(): threading.Event().wait(0.5)\n")
    path = write(tallyho.folder / script, f"import sys, threading\nsys.path.append('{packages}')\n"
                                          f"import server\n{call}\n")
    assert longest_wait(tallyho, python, path)["name"].split(" (")[0] == own


def test_a_rust_crate_does_not_lead(tallyho):
    crate = write(tallyho.folder / ".cargo/registry/src/nap.rs", """
        #[inline(never)] pub fn nap() { std::thread::sleep(std::time::Duration::from_millis(500)) }
        """)
    source = write(tallyho.folder / "own.rs", f"""#[path = "{crate}"] mod nap;
        fn work() {{ nap::nap() }}
        fn main() {{ work() }}""")
    run("rustc", "-g", source, "-o", tallyho.folder / "own")
    row = longest_wait(tallyho, tallyho.folder / "own")
    assert row["name"] == "own::work"
    assert not any("core::" in caller or "std::" in caller for caller in row["callers"])


def test_an_idle_go_thread_is_not_charged_to_its_last_goroutine(tallyho):
    source = write(tallyho.folder / "main.go", """package main
        import ("bufio"; "fmt"; "os"; "time")
        func tick() { for { time.Sleep(time.Millisecond) } }
        func main() {
            for i := 0; i < 8; i++ { go tick() }
            time.Sleep(50 * time.Millisecond)
            fmt.Println("ready")
            bufio.NewReader(os.Stdin).ReadString(0)
        }""")
    run("go", "build", "-o", tallyho.folder / "idle", source)
    with running(tallyho, program=tallyho.folder / "idle") as pid:
        groups = stacks(tallyho, "-p", pid)
        tallyho("record", "--wall", "-p", pid, "--", "sleep", "0.3")
    idle = [names(group) for group in groups if "runtime.mcall" in names(group)]
    assert idle and all(frames[-1] == "runtime.mcall" for frames in idle)
    rows = [row for row in reported(tallyho)["waits"] if row["waiting_for"]]
    own, = (row for row in rows if not (row["name"] or "runtime.").startswith("runtime."))
    assert own["name"] == "main.main" and re.match("read pipe", own["waiting_for"])


@pytest.mark.parametrize("flags", ["", "-s -w"])
def test_a_call_from_go_to_c_gets_no_stale_caller(tallyho, flags):
    source = write(tallyho.folder / "main.go", """package main
        // #include <unistd.h>
        import "C"
        import ("fmt"; "os"; "time")
        func nap() { time.Sleep(time.Millisecond); C.sleep(100) }
        func main() {
            for i := 0; i < 4; i++ { go nap() }
            time.Sleep(200 * time.Millisecond)
            fmt.Println("ready")
            os.Stdin.Read(make([]byte, 1))
        }""")
    run("go", "build", f"-ldflags={flags}", "-o", tallyho.folder / "calls", source, CC="gcc",
        CGO_ENABLED="1")
    with running(tallyho, program=tallyho.folder / "calls") as pid:
        calls = [names(group) for group in stacks(tallyho, "-p", pid) if "sleep" in names(group)]
    assert calls
    for frames in calls:
        caller = frames[next(i for i, name in enumerate(frames) if "asmcgocall" in name) + 1]
        assert caller in ("[cut]", "runtime.cgocall")


def test_a_function_with_a_long_name(tallyho):
    name = "a" * 4000
    source = write(tallyho.folder / "long.c", f"""#include <unistd.h>
        void {name}(void) {{ usleep(300000); }}
        int main(void) {{ {name}(); }}""")
    run("gcc", source, "-o", tallyho.folder / "long")
    assert longest_wait(tallyho, tallyho.folder / "long")["name"] == name


def test_the_gil_is_named(tallyho, python):
    job = write(tallyho.folder / "job.py", """if True:
        import threading, time
        def spin():
            end = time.monotonic() + 0.4
            while time.monotonic() < end: pass
        threading.Thread(target=spin).start()
        spin()""")
    tallyho("record", "--wall", "--", python, job)
    waits = [row["waiting_for"] or "" for row in reported(tallyho)["waits"]]
    assert "lock GIL" in waits and not any("_PyRuntime" in wait for wait in waits)


def await_wait(tallyho, pid, pattern):
    """Each thread's wait by its ID, once one of them matches."""
    for _ in range(100):
        waits = {thread["tid"]: thread["waiting_for"] or ""
                 for group in stacks(tallyho, "-p", pid) for thread in group["threads"]}
        if any(re.fullmatch(pattern, wait) for wait in waits.values()):
            return waits
        time.sleep(0.05)
    pytest.fail(f"no {pattern} in {waits}")


@pytest.mark.parametrize("call", ["flock", "lockf"])
def test_a_file_lock_has_its_holder(tallyho, call):
    job = write(tallyho.folder / "job.py", f"""if True:
        import fcntl
        print("ready", flush=True)
        fcntl.{call}(open("held", "w"), fcntl.LOCK_EX)""")
    with open(tallyho.folder / "held", "w") as held:
        getattr(fcntl, call)(held, fcntl.LOCK_EX)
        with running(tallyho, job, program=sys.executable) as pid:
            try:
                await_wait(tallyho, pid, f"lock /.*/held, held by process {os.getpid()}")
            finally:
                held.close()


def test_a_child_in_a_container_has_our_number(tallyho):
    start = [need("unshare"), "--map-root-user", "--pid", "--fork"]
    if subprocess.run([*start, "true"], capture_output=True).returncode:
        pytest.skip("this user cannot make namespaces")
    job = "import subprocess; print('ready', flush=True); subprocess.run('cat')"
    with running(tallyho, *start[1:], sys.executable, "-c", job, program=start[0]) as pid:
        await_wait(tallyho, pid, "read pipe.*")
        for _ in range(100):
            waits = await_wait(tallyho, pid, "child.*").items()
            children = [int(wait.split()[1]) for _, wait in waits if wait.startswith("child ")]
            if len(children) == 2:
                break
    assert sorted([pid, *children]) == sorted(dict(waits))
