"""pprof in Go's tool, and annotation, on recordings with known counts."""

import os
import platform
import re
import subprocess

import pytest
from harness import BUILD, SOURCE, Tallyho, need

MARKUP = '</script><img src=x onerror="document.title=1">&amp;<!--'
FAULTS = ("-e", "page-faults:u", "-c", "1", "--block")
STRAY_FAULTS = 5  # a function's own code or stack may be on a page that is not yet mapped


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """A command in whose folder `early` faulted 1,000 times in before.data, 2,000 in after.data."""
    tallyho = Tallyho(BUILD, tmp_path_factory.mktemp("views"))
    program = tallyho.folder / "<i>tree"
    rename = ("--redefine-sym", f"markup={MARKUP}", tallyho.program("faulting_tree"))
    subprocess.run([need("objcopy"), "--strip-debug", *rename, program], check=True)
    for name, pages in (("before", 1000), ("after", 2000)):
        tallyho("record", *FAULTS, "-o", f"{name}.data", "--", program, pages)
    return tallyho


@pytest.fixture(scope="module")
def annotate(recorded):
    """Annotates a function of the program as it was built, with its debug information."""
    program = recorded.program("faulting_tree")
    if b".debug_info" not in program.read_bytes():
        pytest.skip("this build has no debug information")
    recorded("record", *FAULTS, "-o", "debug.data", "--", program)
    return lambda name: recorded("report", "-i", "debug.data", "--annotate", name).stdout


def about(pages):
    return pytest.approx(pages, abs=STRAY_FAULTS)


def number(text):
    return int(re.search(r"[\d,]+", text)[0].replace(",", ""))


def pprof_top(tallyho, recording, *options):
    """The rows of `pprof -top`, by their last word."""
    tallyho("report", "-i", recording, "--format", "pprof", "-o", "profile.pb.gz")
    command = [need("go"), "tool", "pprof", "-top", *options, tallyho.folder / "profile.pb.gz"]
    text = subprocess.check_output(command, text=True,
                                   env={**os.environ, "HOME": str(tallyho.folder)})
    return {row[-1]: row for row in map(str.split, text.splitlines()) if row}


def test_go_reads_the_stacks_counts_and_threads_of_pprof(recorded):
    rows = pprof_top(recorded, "after.data")
    assert int(rows["early"][0]) == about(2000)
    assert (int(rows["descend"][0]), int(rows["descend"][3])) == (about(0), about(3000))
    assert "early" not in pprof_top(recorded, "after.data", "-tagfocus", "thread=late")


def test_pprof_has_the_line_of_each_call(recorded, annotate):
    path = SOURCE / "tests/programs/faulting_tree.c"
    line = path.read_text().splitlines().index("    fault(3000);") + 1
    rows = pprof_top(recorded, "debug.data", "-lines")
    calls = [row for place, row in rows.items() if place.endswith(f"{path.name}:{line}")]
    assert [(row[5], int(row[3])) for row in calls] == [("late", about(3000))]


def test_annotation_puts_the_samples_on_the_line_and_the_store_that_faulted(annotate):
    text = annotate("late")
    hot = [line for line in text.splitlines() if re.match(r" +(99\.\d|100\.0)%", line)]
    source = (SOURCE / "tests/programs/faulting_tree.c").read_text().splitlines()
    assert hot[0].split()[2:] == [str(source.index("    fault(3000);") + 1), "fault(3000);"]
    assert number(hot[1].split()[1]) == about(3000)
    assert "((volatile char *)memory)[at] = 1;" in text.split(hot[1])[0].rsplit("; faulting", 1)[1]
    if platform.machine() == "x86_64":
        assert re.search(r"mov byte ptr \[.*\], 0x01", hot[1])
        assert re.search(r"call 0x\w+ <mmap(64)?@plt>", text)


def test_an_inlined_function_is_annotated_within_each_of_its_callers(annotate):
    hosts = re.findall(r"^fault, as inlined into (\w+).*\((.*) sampled", annotate("fault"), re.M)
    counts = {name: number(samples) for name, samples in hosts}
    assert counts == {"early": about(1000), "late": about(3000), "markup": about(500)}


def test_annotation_without_debug_information_says_so(recorded):
    text = recorded("report", "-i", "after.data", "--annotate", "early").stdout
    assert "no debug information" in text
    assert re.search(r"(99\.\d|100\.0)% +2,00\d", text)


def test_annotating_a_mistyped_name_suggests_the_right_one(recorded):
    result = recorded("report", "-i", "after.data", "--annotate", "earlu", status=2)
    assert re.search("did you mean .*early", result.stderr)
