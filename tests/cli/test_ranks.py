"""Parallel jobs: a file for each rank, and merging them."""

import json
import os
import platform
import re
import socket
import subprocess

import pytest
from harness import SOURCE, json_lines, need, needs_translator, run, write_json_lines

# For each implementation: the options that keep the ranks on this machine, and its library.
MPI = {
    "mpich": ("-launcher fork -hosts 127.0.0.1", "libmpich.so.12"),
    "openmpi": ("--allow-run-as-root --oversubscribe --host 127.0.0.1:4 --mca plm isolated "
                "--mca oob_tcp_if_include lo --mca pml ob1 --mca btl self,vader", "libmpi.so.40"),
}
# It needs no header. Rank N runs N + 1 million iterations, of two instructions each.
SOLVER = """
#include <stdlib.h>
#include <tallyho.h>
int MPI_Init(int *, char ***), MPI_Finalize(void);

int main(int argc, char **argv)
{
    if (MPI_Init(&argc, &argv))
        return 1;
    long left = 1000000 * (1 + atol(getenv("OMPI_COMM_WORLD_RANK") ?: getenv("PMI_RANK")));
    tly_session *session = argc > 1 ? tly_open("instructions", NULL) : NULL;
    tly_start(session);
    tly_region_begin("solve");
    __asm__ volatile("1: dec %0; jnz 1b" : "+r"(left));
    tly_region_end("solve");
    tly_count count;
    if (session && tly_read(session, &count, 1) >= 0)
        printf("%d\\n", (int)(count.value / 1000000));
    return MPI_Finalize();
}
"""


@pytest.fixture(params=MPI)
def mpi(request):
    need(f"mpiexec.{request.param}")
    return request.param


def mpiexec(mpi, ranks, tallyho, *arguments):
    argv = [f"mpiexec.{mpi}", *MPI[mpi][0].split(), "-n", str(ranks), *tallyho.argv(*arguments)]
    return subprocess.run(argv, cwd=tallyho.folder, stdin=subprocess.DEVNULL, check=True,
                          stdout=subprocess.PIPE, text=True, timeout=120).stdout


def touch_pages(tallyho):
    rank = "${OMPI_COMM_WORLD_RANK-$PMI_RANK}"
    return "--", "sh", "-c", f"exec {tallyho.program('workers')} touch $((1000 + 1000 * {rank}))"


def test_ranks_merge(tallyho, mpi):
    mpiexec(mpi, 4, tallyho, "stat", "-j", "-e", "faults", "-o", "counts", *touch_pages(tallyho))
    header, row = json_lines(tallyho("merge", "--json", *(f"counts.{i}" for i in range(4))).stdout)
    assert (header["ranks"], header["missing_ranks"]) == (4, [])
    assert 10000 < row["value"] < 12000 and row["max_rank"] == 3
    assert row["max"] - row["min"] == pytest.approx(3000, abs=50)
    shown = tallyho("merge", "counts.0", "counts.3").stdout
    assert "missing ranks: 1-2" in shown and "only 2 of the 4 ranks" in shown


def test_recordings_merge(tallyho, mpi):
    mpiexec(mpi, 4, tallyho, "record", "-e", "page-faults", "-c", 100, "--call-graph", "none",
            *touch_pages(tallyho))

    def samples(*ranks):
        inputs = [word for rank in ranks for word in ("-i", f"perf.data.{rank}")]
        report = json.loads(tallyho("report", "--format", "json", *inputs).stdout)
        return report["events"][0]["samples"]

    assert samples(0, 1, 2, 3) == sum(map(samples, range(4))) > 80


def test_the_recipe_for_profiles_leaves_out_an_earlier_run(tallyho, folder, mpi):
    name, pattern = re.search(r"record -o (\S+) .*\ntallyho report (\S+)",
                              (SOURCE / "docs/clusters.md").read_text()).groups()
    for _ in range(2):
        mpiexec(mpi, 2, tallyho, "record", "-q", "-o", name, "true")
    assert (len(os.listdir(folder)), len(list(folder.glob(pattern)))) == (4, 2)


@needs_translator
def test_ranks_call_mpi_under_the_translator(tallyho, folder, mpi):
    (folder / "solver.c").write_text(SOLVER)
    run("cc", "-O1", f"-I{SOURCE}/include", folder / "solver.c", tallyho.build / "libtallyho.a",
        f"-l:{MPI[mpi][1]}", "-o", folder / "solver")
    for mode, event in ("--exact", "instructions"), ("--simulate", "instructions,cycles"):
        mpiexec(mpi, 2, tallyho, "stat", mode, "-e", event, "-j", "-o", "counts.%r", "./solver")
        row = json_lines(tallyho("merge", "-j", "counts.0", "counts.1").stdout)[1]
        assert (row["region"], row["max_rank"]) == ("solve", 1)
        assert row["max"] - row["min"] == 2_000_000
    assert sorted(mpiexec(mpi, 2, tallyho, "run", "./solver", "own").split()) == ["2", "4"]


def test_a_report_adds_up_the_time_that_its_recordings_did_not_see(tallyho):
    for name, pages in ("a", 20000), ("b", 40000):
        work = tallyho.program("workers"), "touch", pages
        tallyho("record", "-e", "cpu-clock:u", "-o", name, *work)

    def unseen_and_whole(*files):
        (figures,) = re.findall(r"not seen: (\S+) ms of (\S+) ms", tallyho("report", *files).stdout)
        return [int(figure.replace(",", "")) for figure in figures]

    sums = map(sum, zip(unseen_and_whole("a"), unseen_and_whole("b")))
    assert unseen_and_whole("a", "b") == pytest.approx(list(sums), abs=1)


@pytest.mark.parametrize("arguments", [["record", "true"], ["stat", "-e", "misspelt", "true"]])
def test_messages_are_written_in_whole_lines_so_that_ranks_can_share_a_stream(tallyho, arguments):
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with ours:
        with theirs:
            process = tallyho.start(*arguments, stderr=theirs)
        writes = list(iter(lambda: ours.recv(65536), b""))
    process.wait()
    assert writes and all(text.endswith(b"\n") for text in writes)


@pytest.mark.parametrize(
    "variables,pattern,name",
    [
        ({"OMPI_COMM_WORLD_RANK": 2, "OMPI_COMM_WORLD_SIZE": 3}, "c-%r-%h", "c-2-{host}"),
        ({"SLURM_PROCID": 5, "SLURM_STEP_NUM_TASKS": 8}, "c-%h", "c-{host}.5"),
        ({"SLURM_PROCID": 0, "SLURM_STEP_NUM_TASKS": 2, "PMI_RANK": 7, "PMI_SIZE": 9}, "%r", "7"),
        ({"SLURM_PROCID": 0, "SLURM_NTASKS": 8}, "100%%-%x", "100%-%x"),
        ({}, "c%r-%p", "c0-{pid}"),
    ],
)
def test_each_rank_has_a_file_of_its_own(tallyho, folder, variables, pattern, name):
    environment = {"PATH": os.environ["PATH"], **{k: str(v) for k, v in variables.items()}}
    process = tallyho.start("stat", "-o", pattern, "true", env=environment)
    assert process.wait() == 0
    assert os.listdir(folder) == [name.format(host=platform.node(), pid=process.pid)]


def save(folder, rank, *rows, ranks=3, version=1):
    header = {"format": "tallyho-counts", "version": version, "rank": rank, "ranks": ranks}
    usual = {"event": "e", "unit": "", "status": "counted", "source": "hardware"}
    lines = [header, *({**usual, **row} for row in rows)]
    write_json_lines(folder / str(rank), lines)


def test_statuses_regions_and_large_counts_survive(tallyho, folder):
    denied = {"event": "d", "value": None, "status": "denied", "reason": "not allowed"}
    estimate = {"event": "m", "value": 100, "status": "estimated", "reason": "multiplexed"}
    estimate |= {"raw": 50, "coverage": 0.5, "low": 90, "high": 110}
    exact = [{"event": "m", "value": 10}, {"event": "d", "value": 1}]
    parts = [{"value": 9, "time": 1.0}, {"value": 9, "tid": 5}]
    save(folder, 0, *parts, {"value": 2**60 + 1}, *exact)
    save(folder, 1, {"value": 10, "region": "r"}, {"value": 2}, estimate, denied)
    save(folder, 2, {"value": 30, "region": "r"}, {"value": 4}, *exact)
    region, large, mixed, missing = json_lines(tallyho("merge", "-j", 0, 1, 2).stdout)[1:]
    assert [region[k] for k in ("value", "n", "min", "max", "imbalance")] == [40, 2, 10, 30, 1.5]
    assert large["value"] == 2**60 + 7
    assert [mixed[k] for k in ("status", "value", "low", "high")] == ["estimated", 120, 110, 130]
    assert (missing["value"], missing["reason"]) == (None, "rank 1: not allowed")


@pytest.mark.parametrize(
    "rows,options,message",
    [
        ([{"value": 1}], {"version": 2}, "1:1: its format's version is 2"),
        ([{"value": 1}], {"ranks": 4}, "1:1: this is from a job of 4 ranks"),
        ([{"value": "many"}], {}, "1:2: the value of e is not a count"),
        ([{"value": 1, "status": "fine"}], {}, "1:2: 'fine' is not a status"),
        ([{"value": 1, "source": "exact"}], {}, "1:2: e was counted by exact"),
        ([{"value": 1, "time": 1}], {}, "ends before its totals"),
        ([{"value": 1}, {"format": "tallyho-counts"}], {}, "1:3: a second run begins"),
    ],
)
def test_a_file_that_does_not_fit_is_named(tallyho, folder, rows, options, message):
    save(folder, 0, {"value": 1})
    save(folder, 1, *rows, **options)
    assert message in tallyho("merge", 0, 1, status=2).stderr
    assert "from rank 0 too" in tallyho("merge", 0, 0, status=2).stderr


def test_user_only_counts_are_not_added_to_whole_ones(unprivileged, folder):
    (row,) = unprivileged.stat("-e", "page-faults", "true")
    save(folder, 0, row)
    save(folder, 1, row)
    save(folder, 2, {**row, "reason": None})
    assert json_lines(unprivileged("merge", "-j", 0, 1).stdout)[1]["value"] == 2 * row["value"]
    assert "2:2: page-faults covers user mode only in the earlier files" in unprivileged(
        "merge", 0, 2, status=2).stderr
    assert "user mode only here" in unprivileged("merge", 2, 0, status=2).stderr


def test_counts_of_format_1_still_open(tallyho):
    saved = SOURCE / "tests/saved/counts-1.json"
    before = json_lines(saved.read_text())[1:]
    after = json_lines(tallyho("merge", "--json", saved).stdout)[1:]
    for old, new in zip(before, after, strict=True):
        assert all(old[field] == new[field] for field in ("event", "value", "status", "source"))
