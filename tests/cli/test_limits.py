"""The limits of docs/inputs.md. Past each, input is refused with its cause. Below them, large
inputs of odd shapes give whole results. Both happen under caps on memory and CPU time."""

import json
import resource
import struct
import subprocess

import pytest
from harness import BUILD, SOURCE, need
from recordings import Recording

MEMORY_CAP, CPU_SECONDS_CAP = 768 << 20, 20
COUNTS_HEADER = '{"format":"tallyho-counts","version":1%s}\n'
ROW = '{"event":"%s","value":1,"status":"counted","source":"software"}\n'


@pytest.fixture
def capped(tallyho):
    if b"__asan_init" in (BUILD / "tallyho").read_bytes():
        pytest.skip("the sanitizer reserves more memory than the cap")

    def set_caps():
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS_CAP, CPU_SECONDS_CAP))

    return lambda *words, **options: tallyho(*words, preexec_fn=set_caps, timeout=600, **options)


def cases(names, **by_id):
    """A case starts with a function, so that its large input exists only while it is used."""
    return pytest.mark.parametrize(names, by_id.values(), ids=by_id.keys())


def write_catalog(folder, entries, pattern="GenuineIntel-6-8F"):
    (folder / "model").mkdir()
    (folder / "mapfile.csv").write_text(f"{pattern},v1,model,core\n")
    text = entries if isinstance(entries, str) else json.dumps(entries)
    (folder / "model/entries.json").write_text(text)
    return ["--catalog", folder, "--cpu-id", "GenuineIntel-6-8F"]


def chain(count, formula):
    """Each metric is a formula of the next, and the last is an event."""
    return [{"MetricName": f"m{i}", "MetricExpr": formula.format(f"m{i + 1}")}
            for i in range(count)] + [{"MetricName": f"m{count}", "MetricExpr": "duration_time"}]


@cases("make, cause",
       long_name=(lambda: ["a" * 4096], "under 4096 bytes"),
       nested_groups=(lambda: ["{" * 100_000 + "cs}"], "can't hold another group"),
       many=(lambda: [",".join(["cs"] * 40_000)] * 2, "at most 65536 events"))
def test_events_past_a_limit(capped, make, cause):
    assert cause in capped("encode", *make(), status=2).stderr


def test_a_long_list_of_events(capped):
    lines = capped("encode", "--json", *[",".join(["{cs,cs}"] * 16_000)] * 2).stdout.splitlines()
    assert len(lines) == 64_000


@cases("make, cause",
       long=(lambda: "cs+" * 6000 + "cs", "at most 16384 bytes"),
       deep=(lambda: "(" * 8000 + "cs" + ")" * 8000, "deeper than 100"),
       chained=(lambda: "cs" + "+1" * 8000, "more than 2000 operations"),
       many=(lambda: ",".join(f"m{i}=duration_time" for i in range(2049)), "at most 2048 metrics"))
def test_formulas_past_a_limit(capped, make, cause):
    assert cause in capped("stat", "-M", make(), "true", status=125).stderr


@cases("make, cause",
       cycle=(lambda: chain(50, "{}")[:-1] + [{"MetricName": "m50", "MetricExpr": "m0"}],
              "by way of itself"),
       chained=(lambda: chain(5000, "{} + 1"), "more than 2000 operations"),
       many=(lambda: chain(8192, "{}"), "at most 8192 metrics"),
       deep=(lambda: '[{"MetricName":"m0","a":' + "[" * 10**6 + "]" * 10**6 + "}]", "too deep"),
       long_name=(lambda: [{"MetricName": "m" * 256}], "under 256 bytes"),
       large=(lambda: "[" + " " * (64 << 20) + "]", "at most 64 MiB"))
def test_catalogs_past_a_limit(capped, folder, make, cause):
    write_catalog(folder, make())
    result = capped("stat", "--catalog", folder / "model", "-M", "m0", "true", status=125)
    assert cause in result.stderr


@pytest.mark.parametrize("pattern", ["x" * 401, "(" * 60 + "x" + ")+" * 60, "(x{99}){99}",
                                     "(" + "x?" * 150 + "){32000}", "x" + "+" * 99, r"(x*)*\1"],
                         ids=["long", "nested", "counts", "count", "repeated", "reference"])
def test_a_mapfiles_pattern_that_could_take_for_ever(capped, folder, pattern):
    options = write_catalog(folder, [], pattern)
    assert "mapfile.csv, line 1" in capped("encode", *options, "name", status=2).stderr


@cases("make, count",
       doubling=((lambda: chain(300, "{0} + {0}")), 301),
       chained=((lambda: chain(1000, "{}")), 1001),
       events=((lambda: [{"EventName": f"m{i}", "EventCode": "1"} for i in range(20_000)]),
               20_000))
def test_a_large_catalog_is_listed(capped, folder, make, count):
    listed = capped("list", "--json", *write_catalog(folder, make()), "m[0-9]*").stdout
    assert len(listed.splitlines()) == count


@cases("make, cause",
       long_line=(lambda: COUNTS_HEADER % "" + ROW % ("a" * (16 << 20)), "longer than 16 MiB"),
       deep=(lambda: COUNTS_HEADER % (',"a":' + "[" * 10**6), "too deep"),
       totals=(lambda: COUNTS_HEADER % "" + ROW % "same" * 8193, "at most 8192 events"),
       ranks=(lambda: COUNTS_HEADER % ',"ranks":16777217', "from 0 to 16777216"))
def test_saved_counts_past_a_limit(capped, folder, make, cause):
    (folder / "counts").write_text(make())
    assert cause in capped("merge", "counts", status=2).stderr


def test_many_saved_regions(capped, folder):
    rows = "".join(ROW % f'cs","region":"region{i // 2}' for i in range(60_000))
    (folder / "counts").write_text(COUNTS_HEADER % ',"rank":0,"ranks":2' + rows + ROW % "cs")
    assert capped("merge", "counts").stdout.count("\n") > 60_000


def test_a_baseline_with_many_runs_and_functions(capped, folder):
    header = (SOURCE / "tests/saved/baseline-1.json").read_text().splitlines()[0]
    lines = [header, json.dumps({"event": "a", "unit": "", "source": "exact",
                                 "values": list(range(10**6))}),
             *(f'{{"function":"f{i}","instructions":1}}' for i in range(200_000)), '{"end":true}']
    (folder / "base").write_text("\n".join(lines))
    refusal = capped("compare", "--baseline", "base", "true other", status=2).stderr
    assert "not comparable" in refusal


def compressed_bomb():
    """Each block of 4 bytes stands for 128 KiB of one byte: records of no known type."""
    recording = Recording()
    block = struct.pack("<I", 128 << 10 << 3 | 2)[:3] + b"\x08"
    recording.add(81, b"\x28\xb5\x2f\xfd\0\x38")
    for _ in range(100):
        recording.add(81, block * 16_000)
    return recording.file()


def huge_window():
    recording = Recording()
    recording.add(81, b"\x28\xb5\x2f\xfd\0\xa8" + bytes(8))
    return recording.file()


def endless_note():
    recording = Recording()
    recording.add(65, b"TALLYHO1" + recording.pack("HHI", 2, 1, 65000) + bytes(65000))
    frame = subprocess.check_output([need("zstd"), "-c"], input=recording.records.pop() * 100)
    for _ in range(45):
        recording.add(81, frame)
        recording.add(68, bytes(30_000))  # so that it inflates to less than that limit
    return recording.file()


def with_word(offset, value):
    contents = bytearray(Recording().file())
    struct.pack_into("<Q", contents, offset, value)
    return contents


def with_record(kind, *words):
    recording = Recording()
    recording.add(kind, recording.pack(f"{len(words)}Q", *words))
    return recording.file()


@cases("make, cause",
       bomb=(compressed_bomb, "limit of 4096 times"),
       window=(huge_window, "too much memory"),
       note=(endless_note, "limit of 256 MiB"),
       events=(lambda: Recording(*[(4, i) for i in range(4097)]).stream(), "limit of 4096 events"),
       attribute_size=(lambda: with_word(16, 1 << 62), "cannot take"),
       attributes_size=(lambda: with_word(32, 1 << 62), "the file ends"),
       ids_size=(lambda: with_word(248, 1 << 62), "the file ends"),
       frames=(lambda: with_record(9, 1, 0, 0, 0, 1, 1 << 61), "too short"))
def test_recordings_past_a_limit(capped, folder, make, cause):
    (folder / "perf.data").write_bytes(make())
    assert cause in capped("report", status=2).stderr


def forks_of_many_mappings():
    recording = Recording()
    for i in range(10_000, 0, -1):
        recording.map(f"/gone/{i % 50}", start=i << 24)
    for pid in range(100, 10_100):
        recording.fork(pid, 10)
        recording.map("/gone/own", start=1 << 50, pid=pid)
        recording.sample(pid << 24, pid=pid)
    return recording


def carried_names():
    recording = Recording()
    for i in range(10_000):
        names = (recording.pack("Q", 1) + f"/gone/{i}\0".encode()
                 + recording.pack("7Q", 0, 1, 0, 0, 99, 0, 99) + f"f{i}\0\0".encode())
        recording.add(65, b"TALLYHO1" + recording.pack("HHI", 2, 0, len(names)) + names)
        recording.map(f"/gone/{i}", start=i << 24)
        recording.sample(i << 24, 1)
    return recording


def deep_stacks():
    recording = Recording()
    for i in range(2):
        recording.map(f"/gone/{i}", start=i << 24)
    for i in range(100):
        recording.sample(*[(depth % (i + 2) == 0) << 24 | 1 for depth in range(8000)])
    return recording


def many_events():
    recording = Recording(*[(4, i) for i in range(400)])
    for i in range(400):
        recording.map(f"/gone/{i}", start=i << 24)
        recording.sample(i << 24, 1, event=i + 1, tid=i + 100)
    return recording


@pytest.mark.parametrize("make", [forks_of_many_mappings, carried_names, deep_stacks, many_events])
def test_each_report_of_a_recording_of_an_odd_shape(capped, folder, make):
    recording = make()
    (folder / "perf.data").write_bytes(recording.file())
    samples = sum(record[0] == 9 for record in recording.records)
    events = json.loads(capped("report", "--format", "json", "--callers", "*").stdout)["events"]
    assert sum(event["samples"] for event in events) == samples
    assert capped("script", "-F", "tid").stdout.count("\n") == samples
    for options in (["--tree", "--all"], ["--diff", "perf.data"], ["--format", "folded"],
                    ["--format", "html"], ["--format", "pprof"]):
        assert capped("report", *options, text=False).stdout


@pytest.mark.parametrize("name, site, leaves", [
    ("f" * 16383, 1, ["f" * 16383, "main.g"]), ("f" * 16384, 1, ["[program]"]),
    ("main.f", 0x30, ["main.f"] + ["main.g"] * 63)], ids=["long", "too-long", "inlined-in-itself"])
def test_gos_table_at_its_limits(capped, folder, monkeypatch, name, site, leaves):
    monkeypatch.syspath_prepend(SOURCE / "tests/fuzz")
    from seeds import go_program
    (folder / "program").write_bytes(go_program(0xf1, name.encode(), site))
    recording = Recording()
    recording.map(folder / "program")
    recording.sample(0x430)
    (folder / "perf.data").write_bytes(recording.file())
    folded = capped("report", "--format", "folded").stdout
    assert folded.split()[0].split(";") == leaves


@pytest.mark.parametrize("forks", [15, 16])
def test_a_child_inherits_the_names_of_generated_code(capped, folder, forks):
    first = 2**22 + 1  # no process has it, so no real map does
    (folder / "tmp").mkdir()
    (folder / f"tmp/perf-{first + 1}.map").write_text("1000 10 generated\n")
    recording = Recording()
    recording.map("//anon", pid=first)
    for pid in range(first, first + 1 + forks):
        recording.fork(pid + 1, pid)
    recording.sample(0x1000, pid=pid + 1)
    (folder / "perf.data").write_bytes(recording.file())
    folded = capped("report", "--format", "folded", "--symfs", ".").stdout
    assert folded.startswith("generated") == (forks == 15)
