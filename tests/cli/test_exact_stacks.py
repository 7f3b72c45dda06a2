"""`--exact --function` follows a function's own stack, through switches and moves."""

import os
import subprocess

import pytest
from harness import SOURCE, need
from test_exact import pytestmark  # noqa: F401


def branches_in(tallyho, function, *command, **options):
    chosen = "--exact", "-e", "conditional-branches", "--function", function
    return tallyho.stat(*chosen, "--", *command, **options)[-1]["value"]


@pytest.fixture(scope="module", params=["gcc -O0", "gcc -O2", "clang -O0", "clang -O2"])
def coroutines(request, tmp_path_factory):
    compiler, level = request.param.split()
    program = tmp_path_factory.mktemp("stacks") / "coroutines"
    source = SOURCE / "tests/exact/coroutines.c"
    flags = level, "-D_GNU_SOURCE", "-Wl,-z,now"
    subprocess.run([need(compiler), *flags, source, "-o", program], check=True)
    return program


@pytest.mark.parametrize("place", ["above", "below"])
@pytest.mark.parametrize("case", ["contexts", "by_hand", "longjmps", "allocas"])
def test_function_keeps_to_its_stack(tallyho, coroutines, case, place):
    assert branches_in(tallyho, "measured", coroutines, case, place) // 10000 == 21


@pytest.fixture(scope="module")
def goroutines(tmp_path_factory):
    folder = tmp_path_factory.mktemp("go")
    environment = {**os.environ, "CGO_ENABLED": "1"}
    need("gcc")
    source = SOURCE / "tests/exact/goroutines.go"
    subprocess.run([need("go"), "build", source], cwd=folder, env=environment, check=True)
    return folder / "goroutines"


@pytest.mark.parametrize("how", ["grows", "moves", "calls_c"])
def test_function_keeps_to_its_goroutine(tallyho, goroutines, how):
    environment = {**os.environ, "GOMAXPROCS": "3"}
    counted = branches_in(tallyho, "main.measured", goroutines, how, env=environment)
    assert counted // 1000000 == 20
