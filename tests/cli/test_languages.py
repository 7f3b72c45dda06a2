"""The Fortran module and the Python package, built and used as their users would."""

import os
import re
import shlex
import sys

import pytest
from examples import all_examples
from harness import SOURCE, need, needs_translator, run

FORTRAN_EXAMPLE = SOURCE / "examples/regions.f90"
FORTRAN_CHECKS = """
program checks
  use tallyho
  implicit none
  type(tly_session) :: session
  type(tly_count), allocatable :: counts(:)
  type(tly_region), allocatable :: regions(:)
  character(:), allocatable :: message
  character(20) :: padded = "step"
  integer :: stat, i

  session = tly_open("cylces")
  call tly_read(session, counts, stat)
  if (stat >= 0 .or. size(counts) /= 0) error stop 1
  if (index(tly_session_error(session), "did you mean cycles") == 0) error stop 2
  call tly_close(session)
  call tly_close(session)

  session = tly_open("PAPI_FMA_INS,task-clock  ")
  call tly_start(session)
  call tly_read(session, counts, stat)
  if (stat /= 0 .or. counts(1)%status /= TLY_UNSUPPORTED .or. counts(1)%reason == "") error stop 3
  if (counts(2)%status /= TLY_COUNTED .or. counts(2)%source /= TLY_SOURCE_SOFTWARE) error stop 4
  if (counts(2)%unit /= "ns" .or. counts(2)%value <= 0 .or. counts(2)%scale < 1) error stop 5
  print "(a)", "first"
  call tly_print(session)

  call tly_regions_collect("cylces", stat, message)
  if (stat >= 0 .or. index(message, "cylces") == 0) error stop 6
  call tly_regions_collect("task-clock,page-faults")
  do i = 1, 3
    call tly_region_begin(padded)
    call tly_region_end("step", stat)
    if (stat /= 0) error stop 7
  end do
  call tly_regions_read(regions)
  if (size(regions) /= 4 .or. count(regions%tid == -1) /= 2) error stop 8
  if (any(regions%calls /= 3) .or. regions(4)%name /= "step") error stop 9
  call tly_regions_print()
  call tly_region_begin(repeat("x", 300), stat)
  if (stat >= 0) error stop 10
  print "(a)", "last"
end program
"""


def in_docs(language):
    found = [example for example in all_examples() if example.language == language]
    return pytest.mark.parametrize("example", found, ids=str)


def regions_of(tallyho, events, *command, **options):
    rows = tallyho.stat("--exact", "-e", events, "--", *command, **options)
    return {(row["region"], row["event"]): row for row in rows if {"region", "event"} <= set(row)}


def compile_fortran(source, libdir, folder):
    def ask(option):
        return shlex.split(run("pkg-config", option, "tallyho-fortran",
                               PKG_CONFIG_PATH=libdir / "pkgconfig"))

    run("gfortran", "-std=f2008", "-O2", "-Wall", "-Wextra", "-Werror", "-J", folder,
        *ask("--variable=source"), source, "-o", folder / "program", *ask("--libs"),
        f"-Wl,-rpath,{libdir}")
    return folder / "program"


@needs_translator
def test_fortran_regions_count_their_operations(tallyho, libdir, folder):
    program = compile_fortran(FORTRAN_EXAMPLE, libdir, folder)
    regions = regions_of(tallyho, "PAPI_DP_OPS,PAPI_LST_INS,loads,stores", program)
    assert regions["dot", "PAPI_DP_OPS"]["value"] == 2_000_000
    assert regions["fill", "PAPI_LST_INS"]["value"] == (regions["fill", "loads"]["value"] +
                                                        regions["fill", "stores"]["value"])


@in_docs("fortran")
def test_fortran_in_the_docs_runs(example, libdir, folder):
    (folder / "example.f90").write_text(example.text)
    run(compile_fortran(folder / "example.f90", libdir, folder))


def test_fortran_gets_counts_errors_and_tables(libdir, folder):
    (folder / "checks.f90").write_text(FORTRAN_CHECKS)
    printed = run(compile_fortran(folder / "checks.f90", libdir, folder))
    assert re.fullmatch(r"first\n.*task-clock.*step.*last\n", printed, re.S)


@pytest.mark.parametrize("how", ["find_package(tallyho REQUIRED)",
                                 f'add_subdirectory("{SOURCE}" tallyho)'],
                         ids=["installed", "subproject"])
def test_cmake_gives_the_fortran_module_to_two_programs(prefix, folder, how):
    need("gfortran")
    (folder / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.20)
        project(consumer Fortran)
        {how}
        foreach(name one two)
          add_executable(${{name}} "{FORTRAN_EXAMPLE}")
          target_link_libraries(${{name}} tallyho::fortran)
        endforeach()""")
    run("cmake", "-S", folder, "-B", folder / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", folder / "build", "-j2", "--target", "one", "two")
    assert re.search(r"^page-faults: [1-9]", run(folder / "build/two"), re.M)


def test_python_package_is_typed_and_on_the_stable_abi(site):
    assert "Tag: cp310-abi3-" in next(site.glob("tallyho-*/WHEEL")).read_text()
    assert (site / "tallyho/py.typed").exists() and (site / "tallyho/_native.pyi").exists()
    exported = run("nm", "--dynamic", "--defined-only", site / "tallyho/_native.abi3.so")
    assert exported.split()[2::3] == ["PyInit__native"]


@in_docs("python")
def test_python_in_the_docs_runs(example, site):
    run(sys.executable, "-c", example.text, PYTHONPATH=site)


def test_python_example_counts_itself(site):
    printed = run(sys.executable, SOURCE / "examples/regions.py", PYTHONPATH=site)
    assert re.search(r"^page-faults: [1-9]", printed, re.M)


@needs_translator
def test_python_regions_lose_none_of_their_work(site, tallyho):
    regions = regions_of(tallyho, "instructions,PAPI_DP_OPS", sys.executable, "-c", """if 1:
        import tallyho
        double = tallyho.region("double")(lambda x: x + x)
        x = 1.5
        for _ in range(100):
            with tallyho.region("outer"):
                with tallyho.region("square"):
                    x * x
                double(x)
        """, env={**os.environ, "PYTHONPATH": str(site)})
    assert {name for name, _ in regions} == {"outer", "square", "double"}
    for name, operations in ("square", 100), ("double", 100), ("outer", 200):
        assert regions[name, "PAPI_DP_OPS"]["value"] == operations
        assert regions[name, "instructions"]["calls"] == 100
        assert regions[name, "instructions"]["min"] > 0


def test_python_regions_leave_out_the_passing_of_keywords(site, tallyho):
    regions = regions_of(tallyho, "instructions", sys.executable, "-c", """if 1:
        import tallyho
        one = tallyho.region("one")(lambda x: None)
        three = tallyho.region("three")(lambda x, y, z: None)
        for _ in range(100):
            one(x=1)
            three(x=1, y=2, z=3)
        """, env={**os.environ, "PYTHONPATH": str(site)})
    for name in "one", "three":
        assert regions[name, "instructions"]["min"] < 100


def test_python_gets_counts_and_errors(site):
    run(sys.executable, "-X", "dev", "-c", """if 1:
        import errno, os, threading, tallyho
        from pytest import raises

        with raises(tallyho.Error, match="did you mean cycles") as caught:
            tallyho.Session("cylces")
        assert caught.value.errno == errno.ENOENT
        with tallyho.Session("task-clock,PAPI_FMA_INS", pid=os.getpid()) as session:
            sum(range(1000))
        clock, absent = session.read()
        assert clock.value > 0 and (clock.unit, clock.source) == ("ns", "software")
        assert (absent.value, absent.status) == (None, "unsupported") and absent.reason
        assert session.read()[0] == clock
        session.close()
        raises(ValueError, session.read)

        for name in "", "x" * 256, "a\\0b":
            raises(ValueError, tallyho.region, name)
        for other in lambda: (yield), staticmethod(id), classmethod(id), property(id), dict:
            raises(TypeError, tallyho.region("no plain function"), other)
        with tallyho.region("not collected"):
            raises(tallyho.Error, tallyho.read_regions)

        @tallyho.region("étape")
        def divide(a, *, by):
            return a / by

        tallyho.collect_regions("task-clock")
        raises(tallyho.Error, tallyho.collect_regions, "task-clock")
        assert divide(6, by=3) == 2 and divide.__name__ == "divide"
        raises(ZeroDivisionError, divide, 1, by=0)
        thread = threading.Thread(target=lambda: divide(1, by=1))
        thread.start()
        thread.join()
        assert sorted((each.name, each.tid == -1, each.calls) for each in tallyho.read_regions()
                      ) == [("étape", False, 1), ("étape", False, 2), ("étape", True, 3)]
        """, PYTHONPATH=site)
