"""Samples of loads and stores: the simulator's, and what `report --memory` makes of any."""

import re
import struct

import pytest
from harness import need, needs_translator, run
from recordings import USER, USUAL, Recording
from test_exact_calls import report

PROGRAM = r"""
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#define APART __attribute__((noipa))
#define ROUNDS 100000
static volatile char huge[64 << 20], small[64];
const char table[64] = {1};
volatile long packed[8] __attribute__((aligned(64))), padded[16] __attribute__((aligned(64)));
volatile long common[8] __attribute__((aligned(64)));
APART void load(const volatile char *data, long size, long step) {
    for (long i = 0, at = 0; i < ROUNDS; i++, at = (at + step) % size)
        data[at];
}
APART void *store(void *number) {
    for (long i = 0, own = (long)number; i < ROUNDS; i++)
        packed[own]++, padded[own * 8]++, common[0]++, common[1]++;
    return 0;
}
int main(int argc, char **argv) {
    char local[64];
    load(huge, sizeof huge, 1234567), load(small, 64, 1), load(table, 64, 1);
    load(malloc(64), 64, 1), load(local, 64, 1), load(malloc(1 << 20), 64, 1);
    char *file = mmap(0, 64, PROT_READ, MAP_PRIVATE, open(argv[1], O_RDONLY), 0);
    load(file, 64, 1), munmap(file, 64);
    load(mmap(file, 64, PROT_READ, MAP_PRIVATE | MAP_FIXED, open(argv[2], O_RDONLY), 0), 64, 1);
    pthread_t threads[2];
    for (long i = 0; i < 2; i++)
        pthread_create(&threads[i], 0, store, (void *)i);
    for (long i = 0; i < 2; i++)
        pthread_join(threads[i], 0);
}
"""


@pytest.fixture
def record(tallyho):
    folder = tallyho.folder
    for name, text in ("data.c", PROGRAM), ("first", "1"), ("second", "2"):
        (folder / name).write_text(text)
    run("gcc", "-O1", "-pthread", folder / "data.c", "-o", folder / "data")
    return lambda *options: tallyho("record", "--simulate", "--memory", "-c", 100, *options,
                                    "./data", "first", "second")


@needs_translator
def test_loads_have_their_data_level_and_latency(tallyho, record):
    assert "about one in 100" in record().stderr
    loads = report(tallyho, "--memory", "--all")["events"][0]
    assert loads["name"] == "mem-loads" and loads["model"].startswith("generic/")
    data = {row["variable"] or row["mapping"].rsplit("/", 1)[-1]: row
            for row in loads["memory_data"]}
    for name in "huge", "small", "table", "[heap]", "[stack]", "anon", "first", "second":
        assert data[name]["samples"] == pytest.approx(1000, rel=.15), name
    assert data["huge"]["latency"] > 20 * data["small"]["latency"] > 0
    levels = {row["level"]: row["samples"] for row in loads["memory_levels"]}
    assert levels["load, RAM hit"] == pytest.approx(1000, rel=.15)
    assert loads["memory_functions"][0]["name"] == "load"


@needs_translator
def test_only_the_line_with_two_threads_own_offsets_is_falsely_shared(tallyho, record):
    record()
    line, = report(tallyho, "--memory", "-e", "mem-stores")["events"][0]["false_sharing"]
    assert [(row["variable"], row["offset"], row["name"]) for row in line["stores"]] == [
        ("packed", 0, "store"), ("packed", 8, "store")]
    assert len({row["tid"] for row in line["stores"]}) == 2
    assert re.search(r"False sharing of the line at 0x.*\n.*\n.* packed +store\n.* packed\+8 ",
                     tallyho("report", "--memory").stdout)


@needs_translator
def test_triggers_choose_the_samples(tallyho, record):
    record("--function", "store")
    for event in report(tallyho, "--memory")["events"]:
        assert {row["name"] for row in event["memory_functions"]} == {"store"}


@needs_translator
def test_perf_reads_the_samples(tallyho, record):
    need("perf")
    record()
    text = run("perf", "script", "-i", tallyho.folder / "perf.data", "-F", "data_src,ip,sym")
    assert len(re.findall(r"OP LOAD.*RAM hit.* load\n", text)) == pytest.approx(1000, rel=.15)


@needs_translator
@pytest.mark.parametrize("options, message", [
    (["--exact"], "--memory needs --simulate"), (["--simulate", "-e", "cycles"], "takes no -e")])
def test_what_cannot_be_sampled_is_refused(tallyho, options, message):
    assert message in tallyho("record", "--memory", *options, "true", status=125).stderr


# Each is the process, the thread, the offset in one line, and the number of samples.
@pytest.mark.parametrize("stores, is_falsely_shared", [
    ([(10, 10, 0, 5), (10, 11, 56, 5)], True),
    ([(10, 10, 0, 1), (10, 11, 0, 50), (10, 12, 8, 50)], True),  # after it was set up
    ([(10, 10, 56, 5), (10, 11, 64, 5)], False),
    ([(10, 10, 0, 5), (10, 10, 8, 5)], False),
    ([(10, 10, 0, 5), (20, 20, 8, 5)], False),
    ([(10, 10, 0, 9), (10, 11, 0, 4), (10, 10, 8, 4), (10, 11, 8, 9)], False),
    ([(10, 10, 0, 1), (10, 11, 8, 1)], False)])
def test_false_sharing_in_the_hardwares_samples(tallyho, stores, is_falsely_shared):
    address, data_source, store_to_l1 = 8, 1 << 15, 4 | 0xa << 5
    recording = Recording((4, 0x82d0), fields=USUAL | address | data_source)
    for pid, tid, offset, count in stores:
        for _ in range(count):
            recording.add(9, struct.pack("<QQII5Q", 1, 0x1000, pid, tid, recording.tick(None),
                                         0x5000 + offset, 1, 0, store_to_l1), USER)
    (tallyho.folder / "perf.data").write_bytes(recording.file())
    lines = report(tallyho, "--memory")["events"][0]["false_sharing"]
    assert [line["address"] for line in lines] == ["0x5000"] * is_falsely_shared
