"""`list`, `encode` and metrics, as a person would use them."""

import platform
import re
import subprocess

import pytest
from harness import json_lines, need

on_x86 = pytest.mark.skipif(
    platform.machine() != "x86_64", reason="only x86's build of libpfm4 has these tables"
)


def encode(tallyho, *arguments):
    return json_lines(tallyho("encode", "--json", *arguments).stdout)


def listed(tallyho, *arguments):
    rows = json_lines(tallyho("list", "--json", *arguments).stdout)
    return {row.get("event") or row["metric"]: row for row in rows}


@on_x86
@pytest.mark.parametrize(
    "name, config, raw",
    [
        ("core::instructions_retired:u", 0xC0, [0x5100C0]),
        ("NHM::inst_retired:any_p:k", 0xC0, [0x5200C0]),
        ("nhm::INST_RETIRED:ANY_P:c=2:i:e", 0x28400C0, [0x2D700C0]),
        ("skl::OFFCORE_RESPONSE_0:DMND_DATA_RD", 0x1B7, [0x5301B7, 0x10001]),
        ("amd64_fam17h_zen2::RETIRED_INSTRUCTIONS:u", 0xC0, [0x5100C0]),
        ("amd64_fam16h::RETIRED_INSTRUCTIONS", 0xC0, [0x5300C0]),
        ("amd64_fam16h::RETIRED_INSTRUCTIONS:u:h", 0xC0, [0x5100C0]),
        ("amd64_fam19h_zen3::RETIRED_INSTRUCTIONS:g", 0xC0, [0x100005300C0]),
        ("amd64_fam19h_zen3::RETIRED_INSTRUCTIONS:mh", 0xC0, [0x200005300C0]),
        ("skl::INST_RETIRED:ANY_P:mg", 0xC0, [0x5300C0]),
        ("snbep_unc_imc0::UNC_M_CAS_COUNT:RD", 0x304, [0x304]),
    ],
)
def test_other_cpus_encode_as_their_manuals_say(tallyho, name, config, raw):
    (row,) = encode(tallyho, name)
    assert (row["event"], row["pmu"]) == (name, name.split("::")[0].lower())
    assert (row["config"], row["raw"]) == (config, raw)


@pytest.mark.parametrize(
    "cpu, name, raw",
    [
        ("AuthenticAMD-25-11", "rc0:G", 0x100005300C0),
        ("AuthenticAMD-25-11", "r300005300c0:k", 0x5200C0),
        ("GenuineIntel-6-8F", "r5300c0:uH", 0x5100C0),
        ("0x00000000410fd0c0", "r11:u", 0x80000011),
    ],
)
def test_the_register_has_the_modes_of_the_attribute(tallyho, cpu, name, raw):
    (row,) = encode(tallyho, "--cpu-id", cpu, name)
    assert row["raw"] == [raw]


@on_x86
def test_a_vendors_name_takes_its_groups_modes_and_needs_one(tallyho):
    (row,) = encode(tallyho, "{skl::INST_RETIRED:ANY_P}:u")
    assert row["raw"] == [0x5100C0]
    for name in ("skl::INST_RETIRED:ANY_P:k=0", "amd64_fam16h::RETIRED_INSTRUCTIONS:h"):
        assert "no mode" in tallyho("encode", name, status=2).stderr


@on_x86
def test_the_register_is_decoded(tallyho):
    text = tallyho("encode", "nhm::INST_RETIRED:ANY_P:u:c=3").stdout
    assert {"0x35100c0", "event=0xc0", "cmask=3", "usr=1", "os=0"} <= set(text.split())
    (row,) = encode(tallyho, "--cpu-id", "AuthenticAMD-25-11", "cpu/event=0x1a0,umask=0x1e/k")
    assert row["raw"] == [0x100521EA0] and row["fields"]["event"] == 0x1A0


@on_x86
def test_another_cpus_event_is_listed_and_never_counted(tallyho):
    name = "netburst::instr_retired:NBOGUSNTAG"
    assert not listed(tallyho, "netburst::")[name]["available"]
    foreign, faults = tallyho.stat("-e", f"{name},page-faults", "--", "true")
    assert (foreign["status"], foreign["value"]) == ("unsupported", None)
    assert faults["value"] > 0


@pytest.mark.parametrize(
    "name",
    ["cs:u", "faults:k", "minor-faults:uk", "cpu-clock", "mem:0x404040:w", "mem:0x404040/8:rw:u"],
)
def test_attributes_equal_perfs(tallyho, name):
    command = [need("perf"), "stat", "-vv", "-e", name, "true"]
    dump = subprocess.run(command, capture_output=True, text=True).stderr.split("sys_perf_event")[0]
    if "perf_event_attr" not in dump:
        pytest.skip("perf shows no attribute here")
    lines = re.findall(r"^  (?:\{ \w+, )?(\w+)(?: \})? +(0x[0-9a-f]+|\d+)\b", dump, re.M)
    theirs = {key: int(value, 0) for key, value in lines}
    (ours,) = encode(tallyho, name)
    for key in "type config config1 config2 bp_type exclude_user exclude_kernel".split():
        assert ours[key] == theirs.get(key, 0), key


def test_a_misspelt_event_stops_the_run_before_it_starts(tallyho, folder):
    result = tallyho("stat", "-e", "page-faults,cylces", "--", "touch", "ran", status=125)
    assert "column 13" in result.stderr and "did you mean cycles" in result.stderr
    assert not (folder / "ran").exists()
    assert tallyho("encode", "cycles", "cylces", status=2).stdout == ""


def test_libpfm4_is_loaded_only_when_a_name_needs_it(tallyho):
    def loads(name):
        return "libpfm" in tallyho("encode", name, env={"LD_DEBUG": "files"}).stderr

    assert not loads("cycles:u,page-faults,L1-dcache-loads,r00c0,mem:0x1000,calls:main")
    assert loads("PERF_COUNT_SW_PAGE_FAULTS")


def test_list_searches_names_synonyms_and_descriptions(tallyho):
    assert "page-faults" in listed(tallyho, "FAULTS")
    assert "branches" in listed(tallyho, "branch-instructions")
    assert "major-faults" in listed(tallyho, "waited for storage")
    assert set(listed(tallyho, "m??or-faults")) == {"minor-faults", "major-faults"}
    assert listed(tallyho, "ipc")["ipc"]["metric"] == "ipc"
    assert listed(tallyho, "no such words") == {}


def test_what_list_calls_available_is_counted(unprivileged):
    rows = listed(unprivileged, "--available", "portable")
    assert "page-faults" in rows and "loads" not in rows
    for row in unprivileged.stat("-e", ",".join(rows), "--", "true"):
        assert row["status"] not in ("unsupported", "denied"), row


def test_metrics_follow_their_inputs_in_every_interval_and_thread(tallyho):
    rows = tallyho.stat(
        *("-I", "10", "--per-process", "-e", "page-faults", "-M", "twice=2*page-faults"),
        *("--", "sh", "-c", "sleep 0.03; ls >/dev/null; true"),
    )

    def values(key):
        return {(row.get("time"), row.get("pid")): row["value"] for row in rows if key in row}

    assert len(values("event")) > 4
    assert values("metric") == {part: 2 * value for part, value in values("event").items()}


def test_repeats_give_a_metrics_spread(tallyho):
    faults, metric = tallyho.stat("-r", "3", "-M", "negative=-faults", "--", "true")
    assert (metric["n"], metric["min"], metric["max"]) == (3, -faults["max"], -faults["min"])
