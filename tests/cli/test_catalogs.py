"""Catalogs of real CPUs, against a second reading of them and libpfm4; and home-made ones."""

import json
import os
import platform

import pytest
from harness import data, json_lines

MODELS = {
    "x86/alderlake": "GenuineIntel-6-97",
    "x86/nehalemep": "GenuineIntel-6-1A",
    "x86/sapphirerapids": "GenuineIntel-6-8F",
    "x86/skylake": "GenuineIntel-6-5E",
    "x86/amdzen4": "AuthenticAMD-25-11",
    "x86/amdzen5": "AuthenticAMD-26-2",
    "arm64/arm/cortex-a57-a72": "0x00000000411fd070",
    "arm64/arm/neoverse-n1": "0x00000000410fd0c0",
    "arm64/arm/neoverse-n2-v2": "0x00000000410fd490",
    "powerpc/power9": "0x004e1202",
    "powerpc/power10": "0x00800200",
}
SHIFTS = {"UMask": 8, "EdgeDetect": 18, "AnyThread": 21, "Invert": 23, "CounterMask": 24}
FIXED_COUNTERS = {
    "INST_RETIRED.ANY": 0xC0,
    "INST_RETIRED.ANY_P": 0xC0,
    "CPU_CLK_UNHALTED.THREAD": 0x3C,
    "CPU_CLK_UNHALTED.CORE": 0x3C,
    "CPU_CLK_UNHALTED.THREAD_ANY": 0x20003C,
    "CPU_CLK_UNHALTED.REF": 0x300,
}


def entries(folder):
    lists = (json.loads(path.read_text()) for path in sorted(folder.glob("*.json")))
    return [entry for items in lists if isinstance(items, list) for entry in items]


def number(entry, key):
    return int(str(entry.get(key, 0)).split(",")[0], 0)


def expected_encodings(model):
    """(config, config1) by name and PMU, for the core's events."""
    common = entries(data("catalogs") / model.split("/")[0])
    standard = {entry["EventName"].upper(): entry for entry in common if "EventName" in entry}
    expected = {}
    for own in entries(data("catalogs") / model):
        entry = {**standard.get(own.get("ArchStdEvent", "").upper(), {}), **own}
        pmu = entry.get("Unit", "cpu")
        if "EventName" not in entry or not pmu.startswith("cpu"):
            continue
        config = number(entry, "EventCode")
        if "amd" in model:
            config = config & 0xFF | config >> 8 << 32
        config |= sum(number(entry, key) << shift for key, shift in SHIFTS.items())
        name = entry["EventName"].upper()
        extra = number(entry, "MSRValue") if number(entry, "MSRIndex") else 0
        expected.setdefault((name, pmu), (FIXED_COUNTERS.get(name, config), extra))
    return expected


def encode(tallyho, *arguments, **options):
    return json_lines(tallyho("encode", "--json", *arguments, **options).stdout)


def catalog_of(model):
    return "--catalog", data("catalogs"), "--cpu-id", MODELS[model]


@pytest.mark.parametrize("model", MODELS)
def test_every_core_event_encodes(tallyho, model):
    expected = expected_encodings(model)
    rows = encode(tallyho, *catalog_of(model), *{name for name, _ in expected})
    assert {(r["event"], r["pmu"]): (r["config"], r["config1"]) for r in rows} == expected


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it needs x86's build of libpfm4")
@pytest.mark.parametrize(
    "model, pmu",
    [("x86/skylake", "skl"), ("x86/sapphirerapids", "spr"), ("x86/nehalemep", "nhm")],
)
def test_libpfm4_agrees(tallyho, model, pmu):
    ours = {name: codes for (name, _), codes in expected_encodings(model).items()}
    theirs = [row["event"] for row in json_lines(tallyho("list", "--json", f"{pmu}::").stdout)]
    names = {name: name.split("::")[1].replace(":", ".").upper() for name in theirs}
    shared = [name for name in theirs if names[name] in ours]
    if len(shared) < 20:
        pytest.skip(f"libpfm4 has few of the catalog's names for {pmu}")
    catalog = encode(tallyho, *catalog_of(model), *(names[name] for name in shared))
    pairs = zip(encode(tallyho, *shared), catalog)
    differing = [b["event"] for a, b in pairs if a["raw"] != b["raw"]]
    # The tables are of different ages and have their own errors, so a few names differ.
    assert len(differing) <= len(shared) * 0.1, differing


def test_list_shows_a_catalogs_events_and_metrics(tallyho):
    rows = json_lines(tallyho("list", "--json", *catalog_of("powerpc/power9"), "miss").stdout)
    assert any(row.get("event") == "PM_DATA_FROM_L2MISS" for row in rows)
    assert any("metric" in row for row in rows)
    assert all(row["description"] is not None for row in rows)


@pytest.mark.parametrize("model", ["x86/alderlake", "x86/amdzen5", "powerpc/power10"])
def test_every_listed_metric_can_be_asked_for(tallyho, model):
    rows = json_lines(tallyho("list", "--json", *catalog_of(model), "metrics").stdout)
    names = {row["metric"] for row in rows if "metric" in row}
    rows = tallyho.stat(*catalog_of(model), "-M", ",".join(sorted(names)), "--", "true")
    assert names <= {row.get("metric") for row in rows}
    assert all(row["value"] is not None or row["reason"] for row in rows)


EVENT = '{"EventName": "MY.EVENT", "EventCode": "0x12", "UMask": 52, "BriefDescription": "a \\"}"}'
METRIC = '{"MetricName": "mine", "MetricExpr": "faults", "ScaleUnit": "4KiB", "MetricGroup": "A;B"}'
MAPFILE = "Family-model,Version,Filename,EventType\nGenuineIntel-6-FF,v1,future,core\n"


def write_catalog(folder, events=f"[{EVENT},\n{METRIC}]\n", mapfile=MAPFILE, **options):
    (folder / "arch/x86/future").mkdir(parents=True)
    (folder / "arch/x86/mapfile.csv").write_text(mapfile, **options)
    (folder / "arch/x86/future/all.json").write_text(events, **options)
    return "--cpu-id", "GenuineIntel-6-FF-2"


@pytest.mark.parametrize("root", [".", "arch", "arch/x86", "arch/x86/future"])
def test_a_new_cpu_needs_only_a_catalog(tallyho, folder, root):
    options = (*write_catalog(folder, encoding="utf-8-sig", newline="\r\n"), "--catalog", root)
    assert encode(tallyho, *options, "my.event:u")[0]["raw"] == [0x513412]
    faults, mine = tallyho.stat(*options, "-M", "b", "--", "true")
    assert (mine["metric"], mine["value"], mine["unit"]) == ("mine", 4 * faults["value"], "KiB")


def test_lines_may_end_with_a_carriage_return_alone(tallyho, folder):
    options = (*write_catalog(folder, newline="\r"), "--catalog", ".")
    assert encode(tallyho, *options, "my.event:u")[0]["raw"] == [0x513412]


def test_an_installed_catalog_is_read_only_when_a_name_needs_it(tallyho, folder):
    cpu = write_catalog(folder, events="damaged")
    environment = {**os.environ, "TALLYHO_CATALOG": str(folder)}
    tallyho.stat(*cpu, "-e", "cycles,faults", "-M", "ipc,x=2*page-faults", "true", env=environment)
    assert "all.json" in tallyho("encode", *cpu, "my.event", env=environment, status=2).stderr


@pytest.mark.parametrize(
    "damage, cause",
    [
        ({"events": f"[{EVENT},\n{METRIC[:-9]}"}, "all.json, line 2"),
        ({"events": f"[{EVENT}"}, "all.json, line 1"),
        ({"events": '[\n\n{"EventName": "MY.EVENT" "EventCode": 1}]'}, "all.json, line 3"),
        ({"events": '[{"EventName": "MY.EVENT", "EventCode": "twelve"}]'}, "not a number"),
        ({"events": '[{"EventName": "MY.EVENT", "EventCod": "0x12"}]'}, "no EventCode"),
        ({"events": '[{"EventName": "MY.EVENT", "EventCode": "0x123"}]'}, "does not fit"),
        ({"events": '[{"ArchStdEvent": "MY.EVENT"}]'}, "ArchStdEvent MY.EVENT"),
        ({"encoding": "utf-16"}, "not UTF-8"),
        ({"mapfile": "GenuineIntel-6-FF\n"}, "mapfile.csv, line 1"),
        ({"mapfile": "GenuineIntel-6-FE,v1,future,core\n"}, "no line for CPU"),
        ({"mapfile": "GenuineIntel-6-FF,v1,absent,core\n"}, "absent, which is missing"),
    ],
)
def test_a_damaged_catalog_gets_the_cause(tallyho, folder, damage, cause):
    cpu = write_catalog(folder, **damage)
    assert cause in tallyho("encode", *cpu, "--catalog", ".", "my.event", status=2).stderr


def test_metrics_that_refer_to_each_other_are_refused(tallyho, folder):
    pairs = [{"MetricName": a, "MetricExpr": f"{b} + 1"} for a, b in ("ab", "ba")]
    cpu = write_catalog(folder, events=json.dumps(pairs))
    result = tallyho("stat", *cpu, "--catalog", ".", "-M", "a", "true", status=125)
    assert "by way of itself" in result.stderr


def test_verify_checks_a_catalogs_event_against_an_exact_count(tallyho, folder):
    options = [*write_catalog(folder), "--catalog", ".", "--json", "-e", "my.event"]
    program = ["--", tallyho.program("known_length")]
    assert "no exact count of my.event" in tallyho("verify", *options, *program, status=2).stderr
    too_many = ["--against", "instructions,branches"]
    assert "one name for each" in tallyho("verify", *options, *too_many, *program, status=2).stderr
    plain, named = (
        json.loads(tallyho("verify", *words, *program).stdout)
        for words in (["--json", "-e", "instructions"], [*options, "--against", "instructions"])
    )
    assert (named["event"], named["against"]) == ("my.event", "instructions")
    assert named["exact"] == plain["exact"]


def test_a_region_counts_a_catalogs_event(tallyho, folder):
    faults = {"EventName": "MY.FAULTS", "Unit": "software", "ConfigCode": 2}
    options = [*write_catalog(folder, events=json.dumps([faults])), "--catalog", "."]
    program = [tallyho.program("regions"), "nested"]
    rows = tallyho.stat(*options, "-e", "my.faults:u,page-faults:u", "--", *program)
    mine, portable = (row for row in rows if row.get("region") == "outer")
    assert mine["event"] == "my.faults:u" and mine["value"] == portable["value"] > 0
