"""How long the page for a million samples takes to write, and to open in Chromium.

Most samples have a stack of their own, up to 25 frames deep: a hard case for the page.
"""

import json
import os
import re
import shutil
import statistics
from collections.abc import Iterator
from pathlib import Path

from harness import TALLYHO, Figure, cost, need, output, program

SAMPLES = 1_000_000
RATE = 25_000  # at twice this, a virtual machine may lose many
BROWSER_FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-sync
    --disable-background-networking --disable-component-update --window-size=1920,1080""".split()

# It runs when the page's own script has drawn every panel. Then it times a click on the first
# function, and one on Inverted.
STOPWATCH = """<script>
const times = [performance.now()];
for (const selector of ["#function-rows tr", "#inverted"]) {
  const start = performance.now();
  document.querySelector(selector).click();
  times.push(performance.now() - start);
}
document.documentElement.textContent = `times ${times.join(" ")}`;
</script>"""


def browser_seconds(page: Path) -> list[float]:
    """From the start of the navigation until the page is drawn; and for each click."""
    profile = page.with_suffix(".browser")
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    text = output([need("chromium"), *BROWSER_FLAGS, *as_root, f"--user-data-dir={profile}",
                   "--dump-dom", page.as_uri()])
    shutil.rmtree(profile, ignore_errors=True)
    return [float(time) / 1000 for time in re.findall(r"times" + r" ([\d.]+)" * 3, text)[0]]


def run(folder: Path) -> Iterator[Figure]:
    need("chromium")
    seconds_each = 1.08 * SAMPLES / RATE / 2
    cost([need("perf"), "record", "-N", "-g", "-m", 4096, "-e", "cpu-clock:u", "-c", 10**9 // RATE,
          "--", "sh", "-c", '"$@" & "$@"; wait', "sh", program("call_maze"), seconds_each])
    report = [TALLYHO, "report", "--format"]
    samples = json.loads(output([*report, "json"]))["events"][0]["samples"]
    yield Figure("samples recorded", samples, "", at_least=SAMPLES)
    page = folder / "page.html"
    yield Figure("writing their page, CPU time", cost([*report, "html", "-o", page]).cpu, "s")
    yield Figure("writing their pprof file, CPU time", cost([*report, "pprof"]).cpu, "s")
    yield Figure("the page's size", page.stat().st_size / 1e6, "MB")
    with page.open("a") as file:
        file.write(STOPWATCH)
    opening, selecting, inverting = zip(*(browser_seconds(page) for _ in range(3)))
    yield Figure("opening the page", statistics.median(opening), "s", at_most=2)
    yield Figure("selecting a function", statistics.median(selecting), "s")
    yield Figure("inverting its flame graph", statistics.median(inverting), "s")
