"""Fixtures for the tests that use the command as a person would."""

import importlib.util
import os
import shutil
import sys
import sysconfig
import tempfile
from pathlib import Path

import pytest
from harness import BUILD, SOURCE, Tallyho, has_events, need_translator, run
from stress import MODES

# Where perf events are denied these files still run, and a test skips once it would open one.
NEED_NO_EVENTS = """abi_check catalogs compare completion doctor events exact exact_triggers
    exact_calls exact_process exact_threads exact_work examples install limits models perf_habits
    ranks run report_files report_views simulated_counts snapshots valgrind variable_triggers views
    gate_changes gate_recipes saved_files""".split()


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.stem.removeprefix("test_") not in NEED_NO_EVENTS and not has_events():
            item.add_marker(pytest.mark.skip("perf events are denied to this user"))


def pytest_configure(config):
    """The tests share a cache, which is not the user's. Go's compiler uses it too."""
    cache = tempfile.TemporaryDirectory(prefix="tallyho-test-")
    os.environ["XDG_CACHE_HOME"] = cache.name
    config.add_cleanup(cache.cleanup)


@pytest.fixture
def folder():
    """A scratch folder that any user can write to."""
    with tempfile.TemporaryDirectory(prefix="tallyho-test-") as name:
        os.chmod(name, 0o777)
        yield Path(name)


@pytest.fixture
def tallyho(folder):
    """The command, run in the scratch folder."""
    return Tallyho(BUILD, folder)


@pytest.fixture(scope="session")
def public_build():
    """A copy of the built programs where any user can reach them."""
    with tempfile.TemporaryDirectory(prefix="tallyho-test-") as name:
        os.chmod(name, 0o755)
        for program in [*BUILD.glob("tallyho*"), *BUILD.glob("libtallyho*.so*")]:
            if program.is_file():
                shutil.copy(program, name)
        if (BUILD / "tests/programs").exists():
            shutil.copytree(BUILD / "tests/programs", Path(name, "tests/programs"))
        yield Path(name)


@pytest.fixture
def unprivileged(public_build, folder):
    """The command, run by a user with no privileges, at perf_event_paranoid 2."""
    level = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
    if level != 2:
        pytest.skip(f"perf_event_paranoid is {level}, not 2")
    as_nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    return Tallyho(public_build, folder, as_nobody if os.geteuid() == 0 else [])


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """An installed tree that has since been moved."""
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", BUILD, "--prefix", folder / "before")
    return (folder / "before").rename(folder / "after")


@pytest.fixture(scope="session")
def libdir(prefix):
    return next(prefix.rglob("libtallyho.a")).parent


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """Where pip has installed the package."""
    if not importlib.util.find_spec("pip"):
        pytest.skip("Python has no pip")
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        pytest.skip("Python's headers are not installed")
    folder = tmp_path_factory.mktemp("python")
    run(sys.executable, "-m", "pip", "install", "--no-index", "--target", folder / "site", SOURCE,
        PYTHONDONTWRITEBYTECODE="1")
    return folder / "site"


@pytest.fixture(params=["tallyho", "unprivileged"])
def anyone(request):
    """The command, as this user and then as one with no privileges."""
    if request.param == "unprivileged" and os.geteuid():
        pytest.skip("this user has no privileges to drop")
    return request.getfixturevalue(request.param)


@pytest.fixture
def alone(unprivileged):
    """The command, where possible as a user who has no other processes to share limits with."""
    user = 2_000_000_000 + os.getpid()
    prefix = [word.replace("65534", str(user)) for word in unprivileged.prefix]
    return Tallyho(unprivileged.build, unprivileged.folder, prefix)


@pytest.fixture(params=MODES)
def mode(request, tallyho):
    """Each way to measure."""
    if "exact" in request.param:
        need_translator()
    return request.param
