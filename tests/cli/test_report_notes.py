"""Where a recording cannot give the right answer, the report says so."""

import os

import pytest
from recordings import Recording, padded

ARCHITECTURE, SWITCH, EXIT, SWITCH_OUT = 6, 14, 4, 1 << 13
AUXTRACE, SAMPLE, GUEST_KERNEL = 71, 9, 4


def text_of(tallyho, recording, *options):
    (tallyho.folder / "perf.data").write_bytes(recording.file())
    return tallyho("report", *options).stdout


@pytest.mark.parametrize("address, is_doubtful", [(0x1010, True), (0x2010, False), (0x3010, False)])
def test_generated_code_at_a_reused_address(tallyho, folder, address, is_doubtful):
    (folder / "tmp").mkdir()
    (folder / "tmp/perf-10.map").write_text(
        "1000 80 old\n2000 80 only\n3000 80 again\n1000 40 new\n3000 80 again\n")
    recording = Recording()
    recording.map("//anon")
    recording.sample(address)
    assert ("may have the wrong name" in text_of(tallyho, recording, "--symfs", ".")) == is_doubtful


@pytest.mark.parametrize("has_map, note", [(False, "start node with"), (True, "than 16 GiB")])
def test_a_map_that_is_refused_is_not_taken_for_a_missing_one(tallyho, folder, has_map, note):
    pid = 2**22 + 1  # no process has it, so no real map does
    (folder / "tmp").mkdir()
    (folder / f"tmp/perf-{pid}.map").touch()
    os.truncate(folder / f"tmp/perf-{pid}.map", has_map * ((16 << 30) + 1))
    recording = Recording()
    recording.map("/bin/node", start=1 << 30, pid=pid)
    recording.map("//anon", pid=pid)
    recording.sample(0x1000, pid=pid)
    assert note in text_of(tallyho, recording, "--symfs", ".")


def test_a_wait_that_outlasts_the_recording(tallyho):
    recording = Recording()
    for pid in (10, 11, 12):
        recording.side_band(SWITCH, b"", SWITCH_OUT, pid, time=1_000_000)
    recording.side_band(EXIT, recording.pack("IIIIQ", 11, 1, 11, 1, 0), pid=11, time=2_000_000)
    recording.side_band(SWITCH, b"", 0, 10, time=4_000_000)
    assert "2 samples, 6.00 ms" in text_of(tallyho, recording, "--off-cpu")
    assert "2 samples, 2.00 ms" in text_of(tallyho, recording, "--off-cpu", "--time", "0.001,0.002")


@pytest.mark.parametrize("order", [("long", "short"), ("short", "long")])
def test_a_wait_ends_with_its_own_recording(tallyho, folder, order):
    for name, end in (("long", 101_000_000), ("short", 2_000_000)):
        recording = Recording()
        recording.sample(1, time=1_000_000)
        recording.side_band(SWITCH, b"", SWITCH_OUT, 11, time=1_000_000)
        recording.sample(1, time=end)
        (folder / name).write_bytes(recording.file())
    text = tallyho("report", "--off-cpu", "-i", order[0], "-i", order[1]).stdout
    assert "2 samples, 101.00 ms" in text


@pytest.mark.parametrize("machine", ["aarch64", "ppc64le", "x86_64"])
def test_frame_pointers_on_a_machine_with_a_link_register(tallyho, machine):
    recording = Recording()
    recording.features[ARCHITECTURE] = recording.pack("I", len(padded(machine))) + padded(machine)
    recording.sample(1, 2)
    assert ("follow frame pointers" in text_of(tallyho, recording)) == (machine != "x86_64")


def test_a_hardware_trace_and_a_guests_sample(tallyho):
    recording = Recording()
    recording.add(AUXTRACE, bytes(40))
    recording.add(SAMPLE, recording.pack("QQIIQQQ", 1, 1, 10, 10, 1, 1, 0), GUEST_KERNEL)
    text = text_of(tallyho, recording)
    assert "blocks of a hardware trace" in text and "virtual machines have no names" in text


@pytest.mark.parametrize("options, rows", [([], 8), (["--limit", 16], 16)])
def test_a_python_job_has_two_tables_of_the_rows_asked_for(tallyho, folder, options, rows):
    (folder / "tmp").mkdir()
    (folder / "tmp/perf-10.map").write_text("".join(f"{i:x}0 8 py::f{i}\n" for i in range(1, 21)))
    recording = Recording()
    recording.map("//anon")
    for i in range(1, 21):
        recording.sample(i * 16)
    assert text_of(tallyho, recording, "--symfs", ".", *options).count("py::f") == 2 * rows
