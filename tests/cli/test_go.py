"""Go programs that have lost their symbols and debug information.

TALLYHO_TEST_GO may list more `go` commands, with colons between, to try other releases."""

import os
import re

import pytest
from harness import need, need_translator, run

PROGRAM = """package main
%s
var sink uint64

func square(i uint64) {
    sink += i * i
}

//go:noinline
func leaf() {
    for i := uint64(0); i < 20000; i++ { square(i); square(sink); square(sink) }
}

//go:noinline
func middle() {
    for i := 0; i < 1500; i++ { leaf() }
}

func main() { middle() }
"""
GO = ["go", *filter(None, os.environ.get("TALLYHO_TEST_GO", "").split(":"))]
LINKS = {
    "plain": ["-ldflags=-s -w"],
    "symbols": ["-ldflags=-w"],
    "pie": ["-buildmode=pie", "-ldflags=-s -w"],
    "cgo": ["-ldflags=-s -w -linkmode=external"],
    "cgo-pie": ["-buildmode=pie", "-ldflags=-s -w -linkmode=external"],
    "lld-pie": ["-buildmode=pie", "-ldflags=-s -w -linkmode=external -extldflags=-fuse-ld=lld"],
}


@pytest.fixture
def build(folder):
    def built(link, go="go"):
        if "lld" in link:
            need("ld.lld")
        is_external = "external" in LINKS[link][-1]
        (folder / "main.go").write_text(PROGRAM % ('import "C"' if is_external else ""))
        run(go, "build", "-o", folder / "program", *LINKS[link], folder / "main.go", CC="gcc",
            CGO_ENABLED="1")
        return folder / "program"
    return built


def share(report, pattern):
    rows = [line.rsplit(" ", 1) for line in report.splitlines()]
    return (sum(int(count) for stack, count in rows if re.search(pattern, stack))
            / sum(int(count) for _, count in rows))


@pytest.mark.parametrize("go", GO)
@pytest.mark.parametrize("link", LINKS)
def test_stacks_have_names_inlined_calls_and_lines(tallyho, build, link, go):
    tallyho("record", "--", build(link, go))
    folded = tallyho("report", "--format", "folded").stdout
    assert share(folded, "^runtime.goexit[^;]*;runtime.main;main.main;main.middle;main.leaf") > 0.7
    assert share(folded, "main.leaf;main.square$") > 0.1
    lines = tallyho("report", "--sort", "line").stdout
    assert "main.go:6" in lines and "is stripped" not in lines


def test_calls_are_counted(tallyho, build):
    rows = tallyho.stat("-e", "calls:main.leaf", "--", build("pie"))
    assert rows[0]["value"] == 1500


def test_a_function_is_followed_through_the_scheduler(tallyho, build):
    row = tallyho.stat("--function", "main.middle", "-e", "task-clock", "--", build("plain"))[0]
    assert row["value"] > 0 and "coroutine" not in row["reason"]


def test_an_exact_profile_has_names(tallyho, build):
    need_translator()
    tallyho("record", "--exact", "--", build("plain"))
    assert share(tallyho("report", "--format", "folded").stdout, "main.(leaf|square)$") > 0.9


@pytest.mark.parametrize("mode", ["stat --exact", "record --exact"])
def test_a_program_starts_after_many_that_ended_with_threads_running(tallyho, mode):
    """Their tasks are closed by whoever next needs room, even a program that is starting."""
    need_translator()
    tools = run("go", "env", "GOTOOLDIR").strip()
    script = 'for i in $(seq 150); do "$0" -V=full || exit; done'
    result = tallyho(*mode.split(), "--", "sh", "-c", script, f"{tools}/asm")
    assert len(result.stdout.splitlines()) == 150
