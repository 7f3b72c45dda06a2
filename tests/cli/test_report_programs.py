"""`report` on real programs, as perf and as `record` saw them."""

import json
import random
import re
import subprocess

import pytest
from harness import need

FAULTS = """#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#define TOUCH(name) __attribute__((noinline, noclone)) void name(long pages) { \\
    long size = getpagesize(); \\
    volatile char *bytes = mmap(0, pages * size, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); \\
    madvise((void *)bytes, pages * size, MADV_NOHUGEPAGE); \\
    for (long i = 0; i < pages; i++) bytes[i * size] = sizeof #name; }
TOUCH(slower) TOUCH(same)
int main(int argc, char **argv) { slower(atoi(argv[1])); same(20); return 0; }
"""


@pytest.fixture
def faults(folder):
    subprocess.run([need("gcc"), "-O1", "-xc", "-", "-o", folder / "faults"], input=FAULTS,
                   text=True, check=True)
    return folder / "faults"


def perf_record(tallyho, *arguments):
    subprocess.run([need("perf"), "record", "-N", "-o", "perf.data",
                    *map(str, arguments)], cwd=tallyho.folder,
                   capture_output=True, check=True)


def functions(tallyho, *options, **how):
    result = json.loads(tallyho("report", "--format", "json", *options, **how).stdout)
    return {row["name"]: row for row in result["events"][0]["functions"]}


def test_stripped_xz_is_grouped_by_function(tallyho):
    (tallyho.folder / "input").write_text("".join(map(str, random.Random(1).choices(
        range(10**6), k=300_000))))
    tallyho("record", "-e", "cpu-clock:u", "-F", "4000", "--call-graph", "none", "--",
            need("xz"), "-T2", "--block-size=500KiB", "input")
    result = json.loads(tallyho("report", "--format", "json", "--sort", "object").stdout)
    event = result["events"][0]
    library = next((row for row in event["objects"] if "liblzma" in row["name"]), None)
    if not library:
        pytest.skip("this xz does not use a shared liblzma")
    rows = [row for row in event["functions"] if row["object"] == library["name"]]
    tables = subprocess.check_output([need("readelf"), "--debug-dump=frames", library["path"]],
                                     text=True)
    starts = {int(start, 16) for start in re.findall(r"pc=(\w+)\.\.", tables)}
    assert {int(row["name"].split("+")[1], 16) for row in rows if "+0x" in row["name"]} <= starts
    assert sum(row["self"] for row in rows[:10]) > 0.8 * library["self"]
    assert sum(row["self"] for row in rows if row["name"] == "[unknown]") < 0.02 * library["self"]


def test_a_function_that_doubles_is_shown_to_double(tallyho, faults):
    for name, pages in (("before.data", 2000), ("after.data", 4000)):
        tallyho("record", "-e", "page-faults:u", "-c", "1", "--call-graph", "none", "-o", name,
                "--", faults, pages)
    rows = functions(tallyho, "--diff", "before.data", "after.data")
    assert next(iter(rows)) == "slower"
    assert rows["slower"]["change"] == pytest.approx(2000, abs=2)
    assert rows["same"]["change"] == pytest.approx(0, abs=2)


def test_perfs_copies_of_the_stack_are_unwound(tallyho, faults):
    perf_record(tallyho, "-e", "page-faults:u", "-c", 1, "-m", 256, "--call-graph", "dwarf,2048",
                faults, 50)
    stacks = tallyho("report", "--format", "folded").stdout
    assert re.search(r"^_start;.*;main;slower 5\d$", stacks, re.MULTILINE)


@pytest.mark.parametrize("fields", [None, "+pid,-period", "comm,time,ip,sym", "pid,ip,sym,dso"])
def test_script_agrees_with_perf_on_a_programs_samples(tallyho, faults, fields):
    perf_record(tallyho, "-e", "page-faults:u", "-c", 1, faults, 50)
    script = ["script", *(["-F", fields] if fields else [])]
    theirs = subprocess.check_output([need("perf"), *script], cwd=tallyho.folder, text=True)

    def own_lines(text):
        return [line.split() for line in text.splitlines() if re.search(r" (slower|same)\b", line)]

    assert own_lines(tallyho(*script).stdout) == own_lines(theirs) != []


def test_a_program_replaced_while_perf_recorded_gets_none_of_the_new_ones_names(tallyho, faults):
    subprocess.run([need("gcc"), "-O1", "-xc", "-", "-o", tallyho.folder / "next"],
                   input=FAULTS.replace("slower", "newest"), text=True, check=True)
    perf_record(tallyho, "-e", "page-faults:u", "-c", 1, "sh", "-c",
                "./faults 300; mv next faults; ./faults 50")
    if subprocess.check_output(["stat", "-c%W", tallyho.folder / "perf.data"]).strip() == b"0":
        pytest.skip("this file system does not know when a file was made")
    assert functions(tallyho)["newest"]["self"] == pytest.approx(50, abs=5)
    assert "No names for faults (replaced): it was replaced" in tallyho("report").stdout


def test_names_travel_through_a_pipe_after_the_program_is_gone(tallyho, faults):
    stream = tallyho("record", "-e", "page-faults:u", "-c", "1", "--call-graph", "none", "-z",
                     "-o", "-", "--", faults, 50, text=False).stdout
    faults.unlink()
    assert functions(tallyho, "-i", "-", input=stream, text=False)["slower"]["self"] >= 50
