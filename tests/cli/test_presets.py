"""PAPI's preset names."""

import platform
import re
from pathlib import Path

import pytest
from harness import BUILD, json_lines, needs_translator, run


@pytest.fixture
def presets(tallyho):
    rows = json_lines(tallyho("list", "--json", "PAPI").stdout)
    return {row["event"]: row for row in rows if row["kind"] == "PAPI"}


def test_list_has_the_presets_of_papis_header(presets):
    header = Path("/usr/include/papiStdEventDefs.h")
    if not header.exists():
        pytest.skip("libpapi-dev is not installed")
    names = set(re.findall(r"^\s*(PAPI_\w+)_idx\b", header.read_text(), re.M)) - {"PAPI_END"}
    assert set(presets) == names and len(names) == 108


def test_no_preset_fails_a_run(tallyho, presets):
    rows = tallyho.stat("-e", ",".join(["page-faults", *presets]), "--", "true")
    counts = {row["event"]: row for row in rows if "event" in row}
    assert counts["page-faults"]["value"] > 0
    for name in presets:
        has_value = counts[name]["status"] in ("counted", "estimated")
        assert has_value == (counts[name]["value"] is not None), name
        assert has_value or counts[name]["reason"], name


@needs_translator
def test_simulated_presets_agree_with_each_other(tallyho, presets):
    rows = tallyho.stat("--simulate", "-e", ",".join(presets), "--", "ls", "-l", "/usr/bin")
    counts = {row["event"].removeprefix("PAPI_"): row for row in rows if "event" in row}
    value = {name: row["value"] for name, row in counts.items() if row["status"] == "counted"}
    assert len(value) == 74
    assert all(row["reason"] for name, row in counts.items() if name not in value)
    assert value["LST_INS"] == value["LD_INS"] + value["SR_INS"] == value["L1_DCA"]
    assert (counts["LST_INS"]["source"], counts["L1_DCA"]["source"]) == ("exact", "simulated")
    assert value["L1_DCM"] == value["L1_LDM"] + value["L1_STM"]
    for level in ("L1", "L2", "L3"):
        of = {name[3:]: count for name, count in value.items() if name.startswith(level)}
        assert of["TCA"] == of["DCA"] + of["ICA"] and of["TCM"] == of["DCM"] + of["ICM"] > 0
        assert of["TCR"] == of["DCR"] + of["ICR"] and of["TCW"] == of["DCW"] >= of["STM"]
    assert value["BR_INS"] == value["BR_UCN"] + value["BR_TKN"] + value["BR_NTK"]
    assert value["BR_CN"] - value["BR_MSP"] < value["BR_PRC"] < value["BR_CN"]
    for kind in "DIT":
        for cache in (f"L2_{kind}C", f"L3_{kind}C"):
            assert value[cache + "H"] == value[cache + "A"] - value[cache + "M"]
        assert value[f"L2_{kind}CA"] == value[f"L1_{kind}CM"]
        assert value[f"L3_{kind}CA"] == value[f"L2_{kind}CM"]


def test_a_preset_takes_modifiers_and_any_letter_case(tallyho):
    rows = tallyho.stat("-e", "page-faults,papi_fma_ins:u", "--", "true")
    assert rows[1]["status"] == "unsupported" and "PAPI_FP_INS" in rows[1]["reason"]
    assert "did you mean PAPI_L2_DCM" in tallyho("encode", "PAPI_L2_DCMM", status=2).stderr


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86's libpfm4 has this table")
@pytest.mark.parametrize("name, config", [("PAPI_L1_DCM", 0x0151), ("PAPI_L2_TCM", 0x3F24),
                                          ("PAPI_L2_ICM", 0x2424), ("PAPI_L3_TCM", 0x412E)])
def test_cache_presets_are_the_vendors_events(name, config):
    if Path("/sys/bus/event_source/devices/cpu_atom").exists():
        pytest.skip("this CPU is hybrid")
    rows = json_lines(run(BUILD / "tallyho", "encode", "--json", name, LIBPFM_FORCE_PMU="skl"))
    assert rows[0]["config"] == config
