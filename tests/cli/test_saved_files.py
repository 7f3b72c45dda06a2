"""The files that each release wrote, and that this build writes, open whole."""

import json
import re
import shutil
import subprocess

import pytest
from harness import BUILD, SOURCE, json_lines, need_events, needs_translator, run, write_json_lines

SAVED = SOURCE / "tests/saved"
SAVE = SOURCE / "scripts/save-fixtures"
RELEASES = sorted(path.name for path in SAVED.glob("[0-9]*"))
FAULTS = {"_start;bench_few;touch": 10, "_start;bench_many;touch": 30}


@pytest.fixture(scope="module", params=[*RELEASES, pytest.param("now", marks=needs_translator)])
def release(request, tmp_path_factory):
    if request.param in RELEASES:
        return SAVED / request.param
    need_events()
    folder = tmp_path_factory.mktemp("saved") / "now"
    run(SAVE, BUILD, folder)
    return folder


def files(release, pattern):
    found = sorted(release.glob(pattern))
    assert found
    return found


def build_pages(folder, *flags):
    run("cc", "-nostdlib", "-static", *flags, SAVED / "programs/pages.S", "-o", folder / "pages")


def assert_has(new, old):
    """Formats only gain fields."""
    if isinstance(old, dict):
        for field in old:
            assert_has(new[field], old[field])
    elif isinstance(old, list):
        for pair in zip(new, old, strict=True):
            assert_has(*pair)
    else:
        assert new == old


def values_of_counts(rows):
    fields = "region", "event", "metric", "unit", "status", "source"
    return {tuple(map(row.get, fields)): row["value"] for row in rows}


def values_of_baseline(lines):
    """The first run's, by benchmark and event."""
    whole = {(None, line["event"]): line["values"][0] for line in lines if "event" in line}
    return whole | {(line["benchmark"], event): values[0] for line in lines if "benchmark" in line
                    for event, values in line["values"].items()}


def test_counts_keep_every_row(tallyho, release):
    for path in files(release, "*.counts.json"):
        header, *rows = json_lines(path.read_text())
        merged_header, *merged = json_lines(tallyho("merge", "--json", path).stdout)
        assert merged_header.get("model") == header.get("model")
        assert values_of_counts(merged) == pytest.approx(values_of_counts(rows), rel=1e-12)


def test_recordings_give_the_report_that_they_gave(tallyho, release):
    """Their program is gone, so the names are those that they carry."""
    for path in files(release, "*.data"):
        old = json.loads(path.with_suffix(".report.json").read_text())
        new = json.loads(tallyho("report", "--format", "json", "-i", path).stdout)
        assert not new["notes"] or old["notes"]
        if path.stem in ("exact", "memory"):
            old["duration"] = 0  # they have no times, and earlier releases gave a count of records
        assert_has(new, {field: old[field] for field in ("command", "duration", "events")})


@pytest.mark.parametrize("name", ["sampled", "compressed"])
def test_samples_keep_their_stacks(tallyho, release, name):
    folded = tallyho("report", "--format", "folded", "-i", release / f"{name}.data").stdout
    assert {f"{stack} {count}" for stack, count in FAULTS.items()} <= set(folded.splitlines())


def test_a_baseline_of_software_events_keeps_its_values(tallyho, folder, release):
    """It is refused on another CPU, so it is given this machine's description."""
    header, *lines = json_lines((release / "software.baseline.json").read_text())
    tallyho("compare", "--save", "here.json", "-r", 7, "true")
    header["machine"] = json_lines((folder / "here.json").read_text())[0]["machine"]
    write_json_lines(folder / "base.json", [header, *lines])
    shutil.copy(shutil.which("true"), folder / "pages")
    shown = tallyho("compare", "--json", "-r", 7, "--baseline", "base.json", "./pages").stdout
    medians = {line["event"]: sorted(line["values"])[3] for line in lines if "values" in line}
    assert {row["event"]: row["a"] for row in json_lines(shown)} == medians


@needs_translator
def test_exact_baselines_pass_their_program_and_fail_a_slower_one(tallyho, folder, release):
    """So simulated counts that move by over 1% fail here until the model's version is raised."""
    (built_in_version,) = re.findall(r"^version = (\S+)", tallyho("model").stdout, re.M)
    for path in set(files(release, "*.baseline.json")) - {release / "software.baseline.json"}:
        gate = "compare", "--json", "--baseline", path, "--fail-above", 1, "./pages"
        header, *lines = json_lines(path.read_text())
        benchmarks = {"bench_few", "bench_many"} if header.get("benchmarks") else set()
        saved = values_of_baseline(lines)
        build_pages(folder)
        if "model" in header and header["model"]["version"] != built_in_version:
            assert "has another built-in model" in tallyho(*gate, status=2).stderr
            continue
        rows = json_lines(tallyho(*gate).stdout)
        assert {row.get("benchmark") for row in rows} == {None, *benchmarks}
        for row in rows:
            assert row["a"] == saved[row.get("benchmark"), row["event"]]
            assert row["verdict"] == "same" and row["b"] == pytest.approx(row["a"], rel=0.01)

        build_pages(folder, "-DPAGES=130")
        rows = json_lines(tallyho(*gate, status=1).stdout)
        worse = {row.get("benchmark") for row in rows if row["verdict"] == "worse"}
        assert worse == {None, *benchmarks} - {"bench_few"}
        assert {row["functions"][0]["name"] for row in rows if row.get("functions")} == {"touch"}


def test_a_releases_files_are_never_written_over(tmp_path):
    result = subprocess.run([SAVE, BUILD, tmp_path], capture_output=True, text=True)
    assert result.returncode == 1 and "exists already" in result.stderr
    assert not list(tmp_path.iterdir())


def test_only_samples_with_times_take_a_range_of_time(tallyho, release):
    assert "left out" in tallyho("report", release / "sampled.data", "--time", "1000,").stdout
    for path in release / "exact.data", *release.glob("memory.data"):
        assert "no times" in tallyho("report", path, "--time", ",1", status=2).stderr


def test_the_hint_for_an_exact_recording_with_no_stacks(tallyho):
    refused = tallyho("report", SAVED / "0.2.0/exact.data", "--callers", "touch", status=2)
    assert "record with --call-graph unwind" in refused.stderr
