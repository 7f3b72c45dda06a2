"""scripts/check-abi allows additions and refuses breaks. The libraries here are the public headers
with an empty body for each function, so that a change to them takes no time to build."""

import re
import shutil
import subprocess

import pytest
from harness import SOURCE, need, run


def build_libraries(folder, pattern="^$", replacement=""):
    headers = shutil.copytree(SOURCE / "include", folder / "include")
    bodies = {"libtallyho": "", "libtallyho-tools": ""}
    changes = 0
    for header in headers.rglob("*.h"):
        text, count = re.subn(pattern, replacement, header.read_text())
        header.write_text(text)
        changes += count
        for declaration in re.findall(r"^TLY_[A-Z]+ ([^;]*\));", text, re.M):
            is_tool = header.stem in ("tools", "measure")
            library = "libtallyho-tools" if is_tool else "libtallyho"
            bodies[library] += declaration + " { __builtin_trap(); }\n"
    assert changes or not replacement
    for name, body in bodies.items():
        source = folder / f"{name}.c"
        source.write_text("#include <tallyho.h>\n#include <tallyho/tools.h>\n" + body)
        run("cc", "-g", "-shared", "-fPIC", "-I", headers, source, "-o", folder / f"{name}.so")


def check(folder, baseline, *options):
    need("abidiff")
    return subprocess.run([SOURCE / "scripts/check-abi", folder, "--headers", folder / "include",
                           "--baseline", baseline, *options], text=True, capture_output=True)


@pytest.fixture(scope="module")
def baseline(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    build_libraries(folder)
    assert check(folder, folder, "--save").returncode == 0
    return folder


@pytest.mark.parametrize("pattern, replacement", [
    (r"TLY_API int tly_stop", r"TLY_API int tly_added(void);\n\g<0>"),
    (r"\} tly_(profile_)?options;", r"double added[3];\n\g<0>"),
    (r"uint64_t reserved\[(\d)\];\n\} tly_count", r"double added; uint64_t reserved[\1 - 1];"
                                                  r"\n} tly_count"),
    (r",?( */\*[^\n]*)?\n\} tly_status;", ", TLY_ADDED } tly_status;"),
], ids=["function", "option", "reserved room", "enumerator"])
def test_an_addition_passes(baseline, tmp_path, pattern, replacement):
    build_libraries(tmp_path, pattern, replacement)
    result = check(tmp_path, baseline)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("pattern, replacement, named", [
    (r"\btly_stop\(", "tly_pause(", "tly_stop"),
    (r"int tly_start\(", "int tly_start(int added, ", "tly_start"),
    (r"\} tly_count;", r"int added;\n\g<0>", "tly_count"),
    (r"(struct tly_profile_options \{\n +size_t size;)", r"\1 long added;", "tly_profile_options"),
    (r"(?s)(struct tly_options \{\n +)size_t(.*?)(\} tly_options)", r"\1int\2long added;\3",
     "tly_options"),
    (r"enum tly_status \{", r"\g<0> TLY_ADDED,", "TLY_COUNTED"),
], ids=["function gone", "parameter", "caller's struct grew", "option moved",
        "option changed beside an addition", "enumerator moved"])
def test_a_break_fails_and_is_named(baseline, tmp_path, pattern, replacement, named):
    build_libraries(tmp_path, pattern, replacement)
    result = check(tmp_path, baseline)
    assert result.returncode == 1 and "BREAKS" in result.stdout, result.stdout + result.stderr
    assert named in result.stdout


def test_libraries_without_debug_information_are_refused(baseline, tmp_path):
    build_libraries(tmp_path)
    run("strip", "-g", tmp_path / "libtallyho.so")
    assert "no debug information" in check(tmp_path, baseline).stderr
