"""Every example runs as it is written. docs/testing.md has the rules for writing one."""

import functools
import itertools
import json
import os
import re
import shutil

import pytest
from example_shell import type_commands
from examples import all_examples, is_system_wide, markdown_pages, matches
from harness import HAS_TRANSLATOR, NO_TRANSLATOR, SOURCE, data, need, need_events

EXAMPLES = all_examples()
FIXTURES = SOURCE / "tests/examples"


def examples_in(*languages):
    chosen = [example for example in EXAMPLES if example.language in languages]
    return pytest.mark.parametrize("example", chosen, ids=str)


@pytest.fixture(scope="module")
def environment(prefix, libdir, tmp_path_factory):
    return {**os.environ, "PATH": f"{prefix}/bin:{FIXTURES}/bin:{os.environ['PATH']}",
            "PKG_CONFIG_PATH": f"{libdir}/pkgconfig", "LD_LIBRARY_PATH": str(libdir),
            "CMAKE_PREFIX_PATH": str(prefix), "TERM": "xterm",
            "HOME": str(tmp_path_factory.mktemp("home"))}


@pytest.fixture(scope="module")
def folder_of(environment, tmp_path_factory):
    """The examples of one page share a folder, so each finds what the earlier ones left."""
    need("pkg-config")
    need_events()
    prepared = shutil.copytree(FIXTURES, tmp_path_factory.mktemp("examples") / "prepared")
    status, output = type_commands(["./prepare"], prepared, environment)
    assert status == 0, output[-2000:]
    return functools.cache(lambda page: shutil.copytree(
        prepared, prepared.parent / page.replace("/", "-"), symlinks=True))


def obstacle(command):
    """Why a command can't be tried on this machine, if it can't."""
    if is_system_wide(command):
        return "it measures whole CPUs, so `make test-guests` runs it"
    if re.match(r"sudo (?!make )", command):
        return "it changes the machine"
    if command.startswith("srun "):
        return "it needs a cluster"
    if command.startswith(("scripts/", ".ci/")):
        return "it is a job of CI"
    translates = r"--exact|--simulate|--cpu-level|--pin|tallyho run|tallyho-valgrind|verify"
    if re.search(translates, command) and not HAS_TRANSLATOR:
        return NO_TRANSLATOR
    if re.search(r"\w::", command) and os.uname().machine != "x86_64":
        return "it names an event of x86's libpfm4"
    return None


ABSENT = re.compile(r"\S+: command not found|cannot run [\w+-]+: No such file|"
                    r"^tallyho: .*(no PMU|not in Linux|needs Linux).*", re.M)


def assert_runs(commands, folder, environment):
    status, output = type_commands(commands, folder, environment)
    if status and (absent := ABSENT.search(output)):
        assert not re.match(r"(cannot run )?tally[\w-]*: (command not|No such)", absent[0])
        pytest.skip(absent[0])
    assert status == 0, output[-2000:]
    assert "was found in the program" not in output  # of a function that an example names


@examples_in("sh", "console")
def test_commands_run(example, folder_of, environment):
    commands, folder = example.commands(), folder_of(example.page)
    assert commands
    runnable = list(itertools.takewhile(lambda command: not obstacle(command), commands))
    if any("pmu-events" in command for command in runnable):
        catalog = data("catalogs/x86/sapphirerapids")  # one model, used whatever the CPU
        if not (folder / "pmu-events").exists():
            (folder / "pmu-events").symlink_to(catalog)
    assert_runs(runnable, folder, environment)
    for command in commands[len(runnable):]:
        pytest.skip(f"{command}: {obstacle(command)}")


def whole_program(fragment):
    """Functions and directives stay outside, and the statements become main()."""
    if "main(" in fragment:
        return fragment
    outside = re.compile(r"^#.*?$|^\w[^\n;]*\)\n\{.*?^\}|^(?:typedef|const|int|size_t|void|"
                         r"tly_session) [^=;]*\)\s*;", re.M | re.S)
    return ('#include "surroundings.h"\n' + "\n".join(outside.findall(fragment)) +
            "\nint main(void)\n{\n" + outside.sub("", fragment) + "}\n")


@examples_in("c", "cpp")
def test_code_compiles_and_runs(example, folder_of, environment):
    folder, source = folder_of(example.page), f"example.{example.language}"
    (folder / source).write_text(whole_program(example.text))
    compiler = "cc" if example.language == "c" else "c++"
    assert_runs([f"{compiler} -Wall -Werror -pthread -o example {source} "
                 "$(pkg-config --cflags --libs tallyho-tools)", "./example"], folder, environment)


@examples_in("cmake")
def test_cmake_builds(example, folder_of, environment):
    folder = folder_of(example.page)
    (folder / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.20)\nproject(example C)\n"
        "add_executable(program program.c)\n" + example.text)
    assert_runs(["cmake -B made", "cmake --build made", "made/program"], folder, environment)


@examples_in("json")
def test_json_parses(example):
    assert json.loads(example.text)


def test_every_block_has_a_language_that_is_tested_or_is_text():
    known = ("sh", "console", "c", "cpp", "cmake", "json", "text")
    known += ("fortran", "python")  # test_languages.py runs these
    assert not [str(example) for example in EXAMPLES if example.language not in known]


def test_every_kind_of_page_gives_examples():
    for kind in ("README.md", "docs/counting.md", "docs/man/", "include/", "src/cli/"):
        assert any(example.page.startswith(kind) for example in EXAMPLES)


def test_commands_in_running_text_have_the_options_that_they_name(tallyho):
    help_of = functools.cache(lambda command: tallyho("help", command).stdout)
    commands = "|".join(re.findall(r"^  (\w+) ", tallyho("--help").stdout, re.M))
    unknown = [f"{page}:{line}: {option}" for path in markdown_pages()
               for page, line, match in matches(path, rf"`(?:tallyho )?({commands}) ([^`\n]*)`")
               for option in re.findall(r"(?<!\S)--?[a-zA-Z][\w-]*", match[2].split(" -- ")[0])
               if not re.search(rf" {option}\b(?!-)", help_of(match[1]))]
    assert not unknown


def test_every_page_is_linked_to():
    linked = "".join(path.read_text() for path in markdown_pages())
    assert not [path.name for path in markdown_pages()[1:] if f"{path.name})" not in linked]


def test_links_lead_to_a_file_and_a_heading():
    def headings(path):
        return [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")
                for title in re.findall(r"^#+ (.*)", path.read_text(), re.M)]

    broken = []
    for path in markdown_pages():
        for page, line, match in matches(path, r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)"):
            target = path.parent / match[1] if match[1] else path
            if not target.exists() or (match[2] and match[2] not in headings(target)):
                broken.append(f"{page}:{line}: {match[0]}")
    assert not broken
