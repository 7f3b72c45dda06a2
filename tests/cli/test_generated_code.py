"""Code that a JIT generates, named as it was at the time of each sample."""

import json
import struct
import subprocess
from pathlib import Path

import pytest
from harness import need, run
from recordings import Recording

PHASES = """
function phase(name, count, length) {
    for (let i = 0; i < count; i++) {
        const made = new Function(`return function ${name}${i}(n) {
            let s = ${i}; for (let j = 0; j < n; j++) s = (s * 17 + j) | 0; return s }`)();
        for (let round = 0; round < 30; round++) made(length);
    }
}
phase("long_", 30, 400000);
for (let i = 0; i < 8; i++) gc();
phase("short_", 150, 1000);
console.log(process.pid);
"""
SPIN_JS = """function spin(n) {
    let s = 0;
    for (let i = 0; i < n; i++) s = (s * 17 + i) | 0;
    return s;
}
for (let i = 0; i < 300; i++) spin(400000);
console.log(process.pid);
"""
SPIN_JAVA = """public class Spin {
    static long spin(long s) { for (int i = 0; i < 1000000; i++) s = s * 17 + i; return s; }
    public static void main(String[] words) throws Exception {
        long s = 0;
        for (int i = 0; i < 500; i++) s = spin(s);
        System.out.println(ProcessHandle.current().pid() + " " + s);
        System.in.read();
    }
}
"""


@pytest.fixture
def maps():
    """Takes process numbers, and removes their maps after the test."""
    pids = []
    yield pids
    for pid in pids:
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)


def samples(tallyho, word, *options):
    report = json.loads(tallyho("report", "--format", "json", *options).stdout)
    return sum(row["self"] for row in report["events"][0]["functions"] if word in row["name"])


@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_node_reuses_addresses(anyone, folder, maps, flag):
    (folder / "phases.js").write_text(PHASES)
    maps.append(int(anyone("record", "--", need("node"), "--expose-gc", flag, "phases.js").stdout))
    assert samples(anyone, "long_") > 5 * samples(anyone, "short_") + 20


def test_a_jitdump_file_gives_lines_that_the_recording_keeps(tallyho, folder):
    (folder / "spin.js").write_text(SPIN_JS)
    tallyho("record", "--", need("node"), "--perf-prof", "spin.js")
    next(folder.glob("jit-*.dump")).unlink()
    lines = json.loads(tallyho("report", "--sort", "line", "--format", "json").stdout)
    hottest = next(row for row in lines["events"][0]["lines"] if "spin" in row["name"])
    assert (Path(hottest["file"]).name, hottest["line"]) == ("spin.js", 3)


def test_the_advice_for_node_names_its_code(tallyho, folder, maps):
    (folder / "spin.js").write_text(SPIN_JS)
    tallyho("record", "--", need("node"), "spin.js")
    flags = tallyho("report").stdout.split("start node with '")[1].split("'")[0].split()
    maps.append(int(tallyho("record", "--", "node", *flags, "spin.js").stdout))
    assert samples(tallyho, "spin") > 20 and "start node" not in tallyho("report").stdout


def test_the_advice_for_java_names_its_code(tallyho, folder, maps):
    (folder / "Spin.java").write_text(SPIN_JAVA)
    run("javac", folder / "Spin.java")
    maps.append(tallyho("record", "--", need("java"), "Spin", input="").stdout.split()[0])
    advice = tallyho("report").stdout.split("to name Java methods, ")[1].split("'")
    assert advice[1] == f"jcmd {maps[0]} Compiler.perfmap"
    flags = [*advice[3].split(), advice[5]]
    maps.append(tallyho("record", "--", "java", *flags, "Spin", input="").stdout.split()[0])
    assert samples(tallyho, "Spin.") > 20

    with tallyho.start("record", "--", "java", "Spin", stdin=subprocess.PIPE,
                       stdout=subprocess.PIPE) as recorder:
        maps.append(recorder.stdout.readline().split()[0])
        run("jcmd", maps[-1], "Compiler.perfmap")
    assert samples(tallyho, "Spin.") > 20


def dump_record(kind, time, body):
    return struct.pack("<IIQ", kind, 16 + len(body), time) + body


def load(time, address, name):
    return dump_record(0, time, struct.pack("<IIQQQQ", 10, 10, address, address, 64, 0)
                       + name + bytes(65))


def test_a_jitdump_file_beside_a_recording_of_perfs(tallyho, folder):
    lines = struct.pack("<QQ", 0x1000, 2) + b"".join(
        struct.pack("<QII", address, line, 0) + name + b"\0"
        for address, line, name in [(0x1000, 7, b"a.js"), (0x1020, 9, b"\xff")])
    (folder / "jit-10.dump").write_bytes(
        struct.pack("<6IQQ", 0x4A695444, 1, 40, 62, 0, 10, 0, 0) + dump_record(2, 1, lines)
        + load(1, 0x1000, b"moved") + dump_record(4, 2, bytes(2 << 20))
        + dump_record(1, 3, struct.pack("<II5Q", 10, 10, 0x2000, 0x1000, 0x2000, 64, 0))
        + load(4, 0x3000, b"cut short")[:-10])
    recording = Recording()
    recording.map("/jit-10.dump", start=1 << 30)
    recording.map("//anon")
    recording.sample(0x2028)
    recording.sample(0x3000)
    (folder / "perf.data").write_bytes(recording.file())
    report = tallyho("report", "--symfs", ".", "--sort", "line", "--format", "json").stdout
    assert {(row["name"], row["file"], row.get("line"))
            for row in json.loads(report)["events"][0]["lines"]} == {
                ("moved", "a.js", 9), ("[unknown]", None, None)}
