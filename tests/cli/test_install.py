"""What is installed and packaged, used as its users would use it."""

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


@pytest.fixture
def consumer(tmp_path):
    (tmp_path / "consumer.c").write_text(CONSUMER)
    return tmp_path


def assert_command_works(prefix, folder):
    counts = folder / "counts.json"
    exact = ["--exact", "-e", "instructions"] if os.uname().machine == "x86_64" else []
    run(prefix / "bin/tallyho", "stat", "--json", "-o", counts, *exact, "--", "true")
    assert json_lines(counts.read_text())[1]["value"] > 0


def build_with_cmake(folder, how, *options):
    (folder / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.20)
        project(consumer C)
        {how}
        foreach(kind tallyho static)
          add_executable(with_${{kind}} consumer.c)
          target_link_libraries(with_${{kind}} tallyho::${{kind}})
        endforeach()""")
    run("cmake", "-S", folder, "-B", folder / "build", *options)
    run("cmake", "--build", folder / "build", "-j2")
    for kind in ("tallyho", "static"):
        assert "task-clock" in run(folder / f"build/with_{kind}")


def test_the_command_works_from_a_moved_prefix(prefix, tmp_path):
    assert_command_works(prefix, tmp_path)


@pytest.mark.parametrize("compiler", [["cc", "-std=c99"], ["g++", "-std=c++11", "-x", "c++"]])
def test_pkg_config_builds_a_program(libdir, consumer, compiler):
    flags = run("pkg-config", "--cflags", "--libs", "tallyho-tools",
                PKG_CONFIG_PATH=libdir / "pkgconfig")
    run(*compiler, "-Wall", "-Wextra", "-Wpedantic", "-Werror", consumer / "consumer.c",
        "-o", consumer / "program", *shlex.split(flags))
    assert "task-clock" in run(consumer / "program", LD_LIBRARY_PATH=libdir)


def test_find_package_builds_a_program(prefix, consumer):
    build_with_cmake(consumer, "find_package(tallyho 0.1 REQUIRED)",
                     f"-DCMAKE_PREFIX_PATH={prefix}")


def test_fetch_content_builds_only_the_library(consumer):
    build_with_cmake(consumer, f"""
        include(FetchContent)
        FetchContent_Declare(tallyho SOURCE_DIR "{SOURCE}")
        FetchContent_MakeAvailable(tallyho)""")
    assert "TALLYHO_LIBRARY_" not in (consumer / "build/CMakeCache.txt").read_text()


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


def test_the_deb_unpacks_and_works(tmp_path):
    need("dpkg-shlibdeps")
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path)
    (package,) = tmp_path.glob("tallyho_*.deb")
    assert re.search(r"libpfm4.*libc6", run("dpkg-deb", "--field", package, "Depends"))
    run("dpkg-deb", "--extract", package, tmp_path / "root")
    assert_command_works(tmp_path / "root/usr", tmp_path)
    assert (tmp_path / "root/usr/share/bash-completion/completions/tallyho").exists()
