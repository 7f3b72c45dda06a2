"""`report` reads every kind of perf.data, and says what is wrong with a bad one."""

import csv
import json
import re
import shutil
import struct
import subprocess

import pytest
from harness import SOURCE, data, need
from recordings import CPU_CLOCK, CYCLES, FORMAT_LOST, PAGE_FAULTS, Recording

DATA_AT = 256  # in a file with one event


def report(tallyho, contents, *options):
    (tallyho.folder / "perf.data").write_bytes(contents)
    return json.loads(tallyho("report", "--format", "json", *options).stdout)


def objects(result):
    return {row["object"]: row["self"] for row in result["events"][0]["functions"] if row["self"]}


def ten_samples(**options):
    recording = Recording(**options)
    recording.map("/gone/a")
    for _ in range(10):
        recording.sample(0x100, period=7)
    return recording


def test_recordings_from_real_hardware_match_perf(tallyho):
    rows = list(csv.DictReader(data("recordings/expected.tsv").open(), delimiter="\t"))
    assert rows
    for row in rows:
        path = data("recordings") / row["file"]
        events = json.loads(tallyho("report", "--format", "json", "-i", path).stdout)["events"]
        assert sum(event["samples"] for event in events) == int(row["samples"]), path
        if row["events"] != "-":
            found = {"{name}|{samples}|{period}".format(**part)
                     for event in events for part in event.get("core_types", [event])}
            assert found == set(row["events"].split(";")), path
        for event in events:
            assert sum(function["self"] for function in event["functions"]) == event["samples"]
        script = tallyho("script", "-i", path).stdout
        assert len(re.findall(r" \d+\.\d{6}: ", script)) == int(row["samples"]), path


SAVED_STACKS = ["[cut];_start 1", "[cut];_start;few;touch 10", "[cut];_start;many;touch 30"]


@pytest.mark.parametrize("kind, stacks", [
    ("plain", SAVED_STACKS),
    ("compressed", SAVED_STACKS),
    ("exact", ["_start 5", "few 4", "touch 290", "many 4"]),
])
def test_recordings_of_the_first_release_still_open(tallyho, kind, stacks):
    """Their program is gone, so the names are those that they carry."""
    path = SOURCE / f"tests/saved/recording-0.1.0-{kind}.data"
    folded = tallyho("report", "--format", "folded", "-i", path).stdout
    assert sorted(folded.splitlines()) == sorted(stacks)


def test_a_foreign_recording_gets_none_of_this_machines_names(tallyho):
    for name in ("perf.data.piped.target-3.8", "perf.data.piped.header_feautres_group_desc-6.8"):
        path = data("recordings/quipper") / name
        result = json.loads(tallyho("report", "--format", "json", "-i", path).stdout)
        names = {row["name"] for event in result["events"] for row in event["functions"]}
        assert names == {"[unknown]"}


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("layout", ["file", "stream"])
@pytest.mark.parametrize("is_piped", [False, True])
def test_either_byte_order_and_layout_from_a_file_or_a_pipe(tallyho, order, layout, is_piped):
    recording = Recording(CYCLES, CPU_CLOCK, order=order)
    recording.map("/gone/a")
    for event, period in ((1, 5), (2, 1000), (1, 6)):
        recording.sample(0x100, event=event, period=period)
    contents = getattr(recording, layout)()
    if is_piped:
        output = tallyho("report", "--format", "json", "-i", "-", input=contents, text=False)
        result = json.loads(output.stdout)
    else:
        result = report(tallyho, contents)
    totals = [(event["name"], event["samples"], event["period"]) for event in result["events"]]
    assert totals == [("cycles", 2, 11), ("cpu-clock", 1, 1000)]
    assert objects(result) == {"a": 2}


def test_a_piped_file_is_copied_to_tmpdir_and_leaves_nothing(tallyho):
    room = tallyho.folder / "room"
    piped = {"input": Recording().file(), "text": False, "env": {"TMPDIR": str(room)}}
    assert bytes(room) in tallyho("report", "-i", "-", status=None, **piped).stderr
    room.mkdir()
    tallyho("report", "-i", "-", **piped)
    assert not list(room.iterdir())


def test_a_piped_stream_keeps_its_extensions_after_a_long_header(tallyho):
    recording = Recording()
    for _ in range(8):
        recording.add(80, recording.pack("Q", 20) + bytes(60000))  # a feature that is not read

    def add_note(text):
        recording.add(65, b"TALLYHO1" + recording.pack("HHI", 3, 0, len(text)) + text)

    add_note(b"The first note.\0")
    recording.sample(0x100, period=7)
    add_note(b"The other note.\0")
    output = tallyho("report", "-i", "-", input=recording.stream(), text=False).stdout
    assert output.count(b"The first note.") == output.count(b"The other note.") == 1
    assert b"1 sample" in output
    cut = recording.stream() + b"\x09"
    output = tallyho("report", "-i", "-", input=cut, text=False).stdout
    assert b"cut short at offset %d:" % (len(cut) - 1) in output


def test_features_of_a_32_bit_big_endian_machine(tallyho):
    recording = ten_samples(order=">")
    text = recording.pack("I", 8) + b"router\0\0"
    recording.features = {3: text, 11: recording.pack("I", 1) + text}
    contents = bytearray(recording.file())
    contents[72:80] = contents[76:80] + contents[72:76]
    assert report(tallyho, contents)["command"] == "router"


def test_a_mapping_from_a_later_buffer_comes_before_its_samples(tallyho):
    recording = Recording()
    recording.map("/gone/old", time=10)
    recording.sample(0x100, time=20)
    recording.sample(0x100, time=40)
    recording.end_round()
    recording.map("/gone/new", time=30)
    recording.end_round()
    assert objects(report(tallyho, recording.file())) == {"old": 1, "new": 1}


def test_a_child_keeps_its_parents_mappings_as_they_were(tallyho):
    recording = Recording()
    recording.map("/gone/shared")
    recording.fork(11, parent=10)
    recording.map("/gone/later", start=0x100, size=0x100)
    for address, pid in ((0x180, 10), (0x180, 11), (0x280, 10), (0x80, 10), (0x180, 12)):
        recording.sample(address, pid=pid)
    assert objects(report(tallyho, recording.file())) == {"shared": 3, "later": 1, "[unknown]": 1}


@pytest.mark.parametrize("compression", [[], ["-z"]])
def test_the_folder_of_a_recorder_with_threads(tallyho, compression):
    perf = need("perf")
    command = [perf, "record", "-N", "-o", "perf.data", "--threads", *compression,
               "-e", "page-faults:u", "-c1", "true"]
    if subprocess.run(command, cwd=tallyho.folder, capture_output=True).returncode:
        pytest.skip("this perf cannot record with --threads")
    lines = subprocess.check_output([perf, "script"], cwd=tallyho.folder).count(b"page-faults")
    result = json.loads(tallyho("report", "--format", "json").stdout)
    assert result["events"][0]["samples"] == lines > 0
    assert "[unknown]" not in objects(result)


@pytest.mark.parametrize("layout", ["file", "stream"])
def test_a_file_that_was_cut_short_gives_its_whole_records(tallyho, layout):
    recording = ten_samples()
    contents = getattr(recording, layout)()[:-len(recording.records[-1]) - 5]
    result = report(tallyho, contents)
    assert result["events"][0]["samples"] == 8
    assert "cut short at offset" in result["notes"][0]
    assert "cut short" in tallyho("report").stdout.splitlines()[0]


@pytest.mark.parametrize("tail", [b"", bytes(100)])
def test_a_recorder_that_was_killed_before_it_wrote_a_size(tallyho, tail):
    contents = bytearray(ten_samples().file())
    struct.pack_into("<Q", contents, 48, 0)
    result = report(tallyho, contents + tail)
    assert result["events"][0]["samples"] == 10
    assert "the recorder did not finish" in result["notes"][0]


def test_unknown_records_features_and_events_are_counted(tallyho):
    recording = ten_samples()
    recording.events = [PAGE_FAULTS, CYCLES]
    recording.add(60, bytes(16))
    recording.add(200)
    recording.sample(0x100, event=9)
    recording.features[50] = b"anything"
    result = report(tallyho, recording.file())
    assert result["events"][0]["samples"] == 10
    counted = [note.split(": ", 1)[1] for note in result["notes"] if "Skipped" in note]
    assert counted == ["Skipped records of unknown types: 2.", "Skipped unknown features: 1.",
                       "Skipped samples of events that are not described: 1."]


@pytest.mark.parametrize("read_format, lost", [(0, 12), (FORMAT_LOST, 7)])
def test_loss_that_is_told_twice_counts_once(tallyho, read_format, lost):
    recording = ten_samples(read_format=read_format)
    recording.side_band(2, recording.pack("QQ", 1, 5))
    recording.side_band(13, recording.pack("Q", 7))
    event = report(tallyho, recording.file())["events"][0]
    assert (event["lost"], event["lost_is_lower_bound"]) == (lost, not read_format)
    assert "lost" in tallyho("report").stdout.split("page-faults: 10 samples")[0]


def spoiled(offset, layout, value):
    contents = bytearray(ten_samples().file())
    struct.pack_into(layout, contents, offset, value)
    return contents


FIRST_SAMPLE_AT = DATA_AT + len(ten_samples().records[0])


@pytest.mark.parametrize("contents, offset, cause", [
    (b"", 0, "empty"),
    (b"#!/bin/sh\n", 0, "not a perf.data"),
    (ten_samples().file()[:50], 50, "ends inside its header"),
    (ten_samples().file()[:200], 112, "the events"),
    (Recording(*[CYCLES] * 4097).stream(), 16 + 4096 * 144, "limit of 4096 events"),
    (spoiled(16, "<Q", 3), 16, "cannot take 3 bytes"),
    (spoiled(32, "<Q", 2**63), 112, "the file ends"),
    (spoiled(40, "<Q", 2**64 - 1), 40, "cannot start"),
    (spoiled(DATA_AT + 6, "<H", 0), DATA_AT, "smaller than its header"),
    (spoiled(DATA_AT, "<I", 81), DATA_AT, "does not decompress"),
    (spoiled(FIRST_SAMPLE_AT + 48, "<Q", 2**61), FIRST_SAMPLE_AT, "too short"),
    (spoiled(DATA_AT + 6, "<H", 9000) + bytes(9000), DATA_AT, "runs past"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_bad_file_gets_the_offset_and_the_cause(tallyho, contents, offset, cause):
    (tallyho.folder / "bad.data").write_bytes(contents)
    for command in ("report", "script"):
        message = tallyho(command, "-i", "bad.data", status=2).stderr
        assert re.search(rf"bad.data: .*offset {offset}\b", message) and cause in message


@pytest.mark.parametrize("command", ["report", "script"])
def test_a_failure_destroys_neither_the_recording_nor_an_earlier_result(tallyho, command):
    contents = ten_samples().file()
    (tallyho.folder / "perf.data").write_bytes(contents)
    assert "overwrite" in tallyho(command, "-o", "./perf.data", status=2).stderr
    assert (tallyho.folder / "perf.data").read_bytes() == contents
    (tallyho.folder / "earlier").write_text("kept")
    assert "No such file" in tallyho(command, "-i", "absent", "-o", "earlier", status=2).stderr
    assert "not a perf" in tallyho(command, "-i", __file__, "-o", "earlier", status=2).stderr
    assert (tallyho.folder / "earlier").read_text() == "kept"
    assert "No space" in tallyho(command, "-o", "/dev/full", status=2).stderr


def test_memory_does_not_follow_the_size_of_the_file(tallyho):
    time = shutil.which("time") or pytest.skip("GNU time is not installed")
    if b"__asan_init" in (tallyho.build / "tallyho").read_bytes():
        pytest.skip("the sanitizer holds on to freed memory")
    peaks = []
    for rounds in (2, 200):
        recording = Recording()
        for _ in range(4000):
            recording.sample(0x100, 0x200, time=5)
        recording.end_round()
        recording.records *= rounds
        (tallyho.folder / "perf.data").write_bytes(recording.file())
        measured = subprocess.run([time, "-f%M", *tallyho.argv("report")], cwd=tallyho.folder,
                                  capture_output=True, text=True, check=True)
        assert f"{4000 * rounds:,} samples" in measured.stdout
        peaks.append(int(measured.stderr))
    assert peaks[1] < peaks[0] + 8000  # kilobytes, while the file grows by 60,000
