"""Runs fuzz targets, one after another, on their seeds and on the inputs that once failed."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "cli"))
import seeds  # noqa: E402

# Comparisons can be of addresses, which differ from run to run.
REPEATABLE = ["-seed=1", "-use_cmp=0", "-reload=0", "-timeout=120", "-verbosity=0",
              "-print_funcs=0"]


def fuzz(programs, target, seconds, runs):
    with tempfile.TemporaryDirectory(prefix="tallyho-fuzz-") as name:
        folder = Path(name)
        seeds.prepare(folder)
        (folder / "seeds").mkdir()
        for number, seed in enumerate(seeds.OF_TARGET[target](folder)):
            (folder / "seeds" / str(number)).write_bytes(seed)
        inputs = sorted((folder / "seeds").iterdir()) + sorted(HERE.glob(f"findings/{target}-*"))
        argv = [programs / f"fuzz_{target}", f"-artifact_prefix={programs}/{target}-",
                "-seed_inputs=" + ",".join(map(str, inputs)), "-max_len=16384",
                "-malloc_limit_mb=512", "-print_final_stats=1"]
        if runs:
            argv += [f"-runs={runs}", *REPEATABLE]
        else:
            corpus = programs / "corpus" / target
            corpus.mkdir(parents=True, exist_ok=True)
            argv += [f"-max_total_time={seconds}", "-timeout=10", corpus]
        return subprocess.run(argv, cwd=folder, env={**os.environ, "HOME": name}).returncode


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=600, help="for each target")
    parser.add_argument("--runs", type=int, help="try so many inputs, the same ones each time")
    parser.add_argument("programs", type=Path, help="the folder that holds the built targets")
    parser.add_argument("targets", nargs="*", default=list(seeds.OF_TARGET))
    arguments = parser.parse_args()
    failed = [target for target in arguments.targets
              if fuzz(arguments.programs.resolve(), target, arguments.seconds, arguments.runs)]
    sys.exit(f"fuzzing failed: {' '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
