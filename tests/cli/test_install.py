"""What is installed and packaged, used as its users would use it."""

import json
import os
import re
import shlex

import pytest
from harness import BUILD, SOURCE, json_lines, need, run

CONSUMER = """
#include <tallyho.h>

/* The library has functions of these names inside. */
int array_free, error_set, sysfs_read;

int main(void)
{
    tly_session *session = tly_open("task-clock", NULL);
    tly_start(session);
    tly_print(session, stdout);
    tly_close(session);
    return 0;
}
"""
TOOLS_CONSUMER = """
#include <stdio.h>
#include <tallyho/tools.h>

int main(void)
{
    tly_error error;
    return tly_profile_open("absent.data", NULL, &error) || puts(error.message) < 0;
}
"""
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
COMPILERS = {"c": ["cc", "-std=c99"], "cpp": ["g++", "-std=c++11"]}
# For each of CMake's targets: the source of a program, and what that prints.
USES = {"tallyho": ("core", "task-clock"), "static": ("core", "task-clock"),
        "tools": ("tools", "absent.data")}


@pytest.fixture
def consumer(tmp_path):
    for language in COMPILERS:
        (tmp_path / f"core.{language}").write_text(CONSUMER)
        (tmp_path / f"tools.{language}").write_text(TOOLS_CONSUMER)
    return tmp_path


def assert_command_works(prefix, folder):
    counts = folder / "counts.json"
    exact = ["--exact", "-e", "instructions"] if os.uname().machine == "x86_64" else []
    run(prefix / "bin/tallyho", "stat", "--json", "-o", counts, *exact, "--", "true")
    assert json_lines(counts.read_text())[1]["value"] > 0
    if exact:
        run(prefix / "bin/tallyho-valgrind", "--tool=callgrind",
            f"--callgrind-out-file={folder}/profile", "true")
        assert re.search(r"^totals: [1-9]", (folder / "profile").read_text(), re.M)
        run(prefix / "bin/tallyho", "stat", "--json", "-o", counts, "--simulate", "-e", "cycles",
            "--", "true")
        assert json_lines(counts.read_text())[1]["source"] == "simulated"
        counted = run(prefix / "bin/tallyho", "run", BUILD / "examples/count_loop")
        assert re.search(r"\d +instructions +exact", counted)


def build_with_cmake(folder, how, kinds, *options):
    """Builds and runs a program for each language and kind of library."""
    programs = {f"{kind}_{language}": (kind, language) for kind in kinds for language in COMPILERS}
    targets = "".join(f"add_executable({name} {USES[kind][0]}.{language})\n"
                      f"target_link_libraries({name} tallyho::{kind})\n"
                      for name, (kind, language) in programs.items())
    (folder / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.20)
        project(consumer C CXX)
        add_compile_options({" ".join(STRICT)})
        {how}
        set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
        {targets}""")
    need("g++")
    run("cmake", "-S", folder, "-B", folder / "build", *options)
    run("cmake", "--build", folder / "build", "-j2")
    for name, (kind, _) in programs.items():
        assert USES[kind][1] in run(folder / "build" / name)
        is_shared = "libtallyho" in run("readelf", "-d", folder / "build" / name)
        assert is_shared == (kind != "static")


def test_the_command_works_from_a_moved_prefix(prefix, tmp_path):
    assert_command_works(prefix, tmp_path)


def test_nothing_installed_leads_back_to_the_checkout(prefix, libdir):
    programs = [*prefix.glob("bin/*"), *prefix.glob("libexec/*/*"), *libdir.glob("*.so")]
    texts = [run("readelf", "--dynamic", path) for path in programs]
    texts += [path.read_text() for path in [*libdir.rglob("*.pc"), *libdir.rglob("*.cmake")]]
    assert not [text for text in texts if f"{BUILD}" in text or f"{SOURCE}/" in text]


@pytest.mark.parametrize("language", COMPILERS)
@pytest.mark.parametrize("kind", USES)
def test_pkg_config_builds_a_program(libdir, consumer, language, kind):
    static = ["--static"] if kind == "static" else []
    flags = run("pkg-config", "--cflags", "--libs", *static,
                "tallyho-tools" if kind == "tools" else "tallyho",
                PKG_CONFIG_PATH=libdir / "pkgconfig")
    source, printed = USES[kind]
    run(*COMPILERS[language], *STRICT, *static, consumer / f"{source}.{language}",
        "-o", consumer / "program", *shlex.split(flags))
    assert printed in run(consumer / "program", LD_LIBRARY_PATH="" if static else libdir)


def test_find_package_builds_programs(prefix, consumer):
    build_with_cmake(consumer, "find_package(tallyho 0.1 REQUIRED)", USES,
                     f"-DCMAKE_PREFIX_PATH={prefix}")


@pytest.fixture
def repository(tmp_path_factory):
    """The working tree as a git repository, with changes that are not committed yet."""
    folder = tmp_path_factory.mktemp("repository")
    git = ["git", "-C", SOURCE, "--git-dir", folder, "--work-tree", SOURCE]
    run("git", "init", "--bare", "--initial-branch=main", folder)
    run(*git, "add", "CMakeLists.txt", "LICENSE", "bindings", "cmake", "include", "src",
        "tests")
    run(*git, "-c", "user.name=test", "-c", "user.email=test", "commit", "--no-gpg-sign", "-m", "-")
    return folder


def test_fetch_content_builds_only_the_library_and_leaves_the_parent_alone(consumer, repository):
    build_with_cmake(consumer, f"""
        enable_testing()
        include(FetchContent)
        FetchContent_Declare(tallyho GIT_REPOSITORY "file://{repository}" GIT_TAG main)
        FetchContent_MakeAvailable(tallyho)""", ["tallyho", "static"],
                     "-DCMAKE_UNITY_BUILD=ON", "-DCMAKE_C_FLAGS=-flto")
    build = consumer / "build"
    cache = (build / "CMakeCache.txt").read_text()
    assert "TALLYHO_LIBRARY_" not in cache and "CMAKE_BUILD_TYPE:STRING=\n" in cache
    assert "Total Tests: 0" in run("ctest", "--test-dir", build, "-N")
    commands = json.loads((build / "compile_commands.json").read_text())
    assert len(commands) == 4
    for entry in commands:
        flags = set(re.findall(r" (-[^oc]\S*)", entry["command"])) - {*STRICT, "-flto"}
        assert flags == {f"-I{build}/_deps/tallyho-src/include"}


def exported(library):
    table = "--extern-only" if library.suffix == ".a" else "--dynamic"
    lines = run("nm", table, "--defined-only", library).splitlines()
    return {line.split()[2].split("@")[0] for line in lines if re.match(r"\w+ [^A] ", line)}


def test_the_libraries_export_what_the_headers_declare_and_no_more(prefix, libdir):
    headers = "".join(path.read_text() for path in (prefix / "include").rglob("*.h"))
    declared = set(re.findall(r"^TLY_[A-Z]+ [^(;]*?(tly_\w+)\(", headers, re.M))
    core, tools = exported(libdir / "libtallyho.so"), exported(libdir / "libtallyho-tools.so")
    assert core | tools == declared
    assert not core & tools
    assert exported(libdir / "libtallyho.a") == core


def test_the_library_needs_only_libc(libdir):
    needed = re.findall(r"NEEDED.*\[(\w+)", run("readelf", "-d", libdir / "libtallyho.so"))
    assert set(needed) <= {"libc", "ld", "ld64"}


def test_every_command_has_a_manual_page_with_all_its_options(prefix, tallyho):
    need("scdoc")
    pages = prefix / "share/man/man1"
    overview = run("man", "-l", pages / "tallyho.1", LC_ALL="C", MANWIDTH="1000")
    missing = []
    for command in re.findall(r"^  (\w+) ", tallyho("--help").stdout, re.M):
        assert f"tallyho-{command}(1)" in overview
        page = run("man", "-l", pages / f"tallyho-{command}.1", LC_ALL="C", MANWIDTH="1000")
        for letter, name in re.findall(r"^  (?:(-\w),|   ) (--[\w-]+)",
                                       tallyho(command, "--help").stdout, re.M):
            if not re.search(rf"(?<![\w-])({name}|{letter or name})\b", page):
                missing.append(f"{command} {name}")
    assert not missing


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    need("dpkg-shlibdeps")
    folder = tmp_path_factory.mktemp("package")
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder)
    return next(folder.glob("tallyho_*.deb"))


def test_the_deb_unpacks_and_works(package, tmp_path):
    assert re.search(r"libpfm4.*libc6", run("dpkg-deb", "--field", package, "Depends"))
    run("dpkg-deb", "--extract", package, tmp_path / "root")
    assert_command_works(tmp_path / "root/usr", tmp_path)
    version = run("dpkg-deb", "--field", package, "Version")
    assert run(tmp_path / "root/usr/bin/tallyho", "--version") == f"tallyho {version}"
    assert (tmp_path / "root/usr/share/bash-completion/completions/tallyho").exists()
    assert (tmp_path / "root/usr/share/doc/tallyho/changelog.gz").exists()
    assert run("dpkg-deb", "--info", package, "triggers") == "activate-noawait ldconfig\n"
