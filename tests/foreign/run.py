"""Runs other projects' tests alone and under each of Tallyho's modes, and compares the outcomes."""

import argparse
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from suites import SUITES, Command, Outcomes, Skip, Suite

BUILD = Path(os.environ.get("TALLYHO_BUILD", Path(__file__).parents[2] / "build")).resolve()
KEPT = BUILD / "tests/foreign"

MODES = {
    "translator": "stat --exact -o FILE",
    "call-graph": "record --exact -o FILE",
    "simulation": "stat --simulate -o FILE",
    "virtual-pmu": "run",
    "pinned": "stat --pin all -o FILE",
    "following": "stat --per-thread -o FILE",
    "triggers": "stat --function getenv --function os.Getenv -o FILE",
    "recording": "record -g -o FILE",
    "wall": "record --wall -o FILE",
}

# Tests of the very thing that a mode is documented to change.
LEFT_OUT = {
    "pinned/stress-ng/vdso": "a pinned clock hides the vDSO",
    "virtual-pmu/stress-ng/x86syscall": "it runs only on Intel's CPUs, and the mode shows one",
}

ATTEMPTS = 3
PATIENCE_SECONDS = 600


def run(suite: Suite, command: Command, mode: str | None, log: Path) -> Outcomes:
    """Each case's outcome, alone if there is no mode."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch, log.open("w") as out:
        os.chmod(scratch, 0o755)  # some tests give up root
        words = command.words
        if mode:
            options = [word.replace("FILE", f"{scratch}/result") for word in MODES[mode].split()]
            words = [str(BUILD / "tallyho"), *options, "--", *words]
        print(f"In {command.folder or 'an empty folder'}:", *words, file=out, flush=True)
        process = subprocess.Popen(words, cwd=command.folder or scratch, stdin=subprocess.DEVNULL,
                                   stdout=out, stderr=out, start_new_session=True,
                                   env=os.environ | {"TMPDIR": scratch})
        try:
            ending = f"status {process.wait(PATIENCE_SECONDS)}"
        except subprocess.TimeoutExpired:
            ending = "a timeout"
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
    return suite.parse(log.read_text(errors="replace")) | {"the run": f"ended with {ending}"}


def differences(alone: list[Outcomes], measured: list[Outcomes]) -> Iterator[str]:
    """A case differs if no run under the mode had an outcome that a run alone had."""
    for case in sorted({case for outcomes in alone + measured for case in outcomes}):
        expected, found = ({outcomes.get(case, "did not run") for outcomes in runs}
                           for runs in (alone, measured))
        if not expected & found:
            yield f"{case}: {' or '.join(sorted(found))}; alone, {' or '.join(sorted(expected))}"


def compare(suite_name: str, test: str, modes: list[str]) -> bool:
    """Prints a line for each mode. False if one changed an outcome."""
    suite, name = SUITES[suite_name], f"{suite_name}/{test}"
    try:
        command = suite.prepare(test, KEPT)
    except Skip as reason:
        print(f"{name}: skipped, as {reason}", flush=True)
        return True
    logs = KEPT / "logs" / name.replace("/", "-")
    shutil.rmtree(logs, ignore_errors=True)
    logs.mkdir(parents=True)
    alone = [run(suite, command, None, logs / "alone-0")]
    if len(alone[0]) < 2:
        print(f"{name}: FAILED, as no case ran even alone; see {logs}", flush=True)
        return False
    is_same = True
    for mode in modes:
        if cause := LEFT_OUT.get(f"{mode}/{name}"):
            print(f"{mode}/{name}: skipped, as {cause}", flush=True)
            continue
        measured: list[Outcomes] = []
        for attempt in range(ATTEMPTS):  # some cases depend on timing
            if attempt == len(alone):
                alone.append(run(suite, command, None, logs / f"alone-{attempt}"))
            start = time.monotonic()
            measured.append(run(suite, command, mode, logs / f"{mode}-{attempt}"))
            seconds = time.monotonic() - start
            found = list(differences(alone, measured))
            if not found or seconds >= PATIENCE_SECONDS:
                break
        verdict = f"DIFFERENT; see {logs}" if found else f"the same in {len(alone[0])} outcomes"
        print("\n    ".join([f"{mode}/{name} ({seconds:.1f} s, attempt {len(measured)}): {verdict}",
                             *found[:20]]), flush=True)
        is_same &= not found
    return is_same


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--short", action="store_true", help="only the tests that CI runs")
    parser.add_argument("only", nargs="?", default="",
                        help="a regular expression, searched for in MODE/SUITE/TEST")
    options = parser.parse_args()
    jobs = [(name, test, modes) for name, suite in SUITES.items()
            for test in suite.short + ([] if options.short else suite.others)
            if (modes := [m for m in MODES if re.search(options.only, f"{m}/{name}/{test}")])]
    if not jobs:
        parser.error(f"no MODE/SUITE/TEST matches '{options.only}'")
    KEPT.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(int(os.environ.get("JOBS", 1))) as pool:
        failures = list(pool.map(lambda job: compare(*job), jobs)).count(False)
    print(f"{failures} of {len(jobs)} tests failed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
