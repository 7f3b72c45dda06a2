"""`doctor`, and the causes that it and `stat` give for a refusal."""

import errno
import os
import re
import resource
from pathlib import Path

import pytest
from harness import Tallyho, json_lines, need_events, needs_translator


def diagnose(tallyho, **options):
    """The header, and the findings by name. A host's PMU may be found wrong, which exits 1."""
    header, *findings = json_lines(tallyho("doctor", "--json", status=None, **options).stdout)
    return header, {finding["check"]: finding for finding in findings}


def filtered(tallyho, code):
    prefix = [*tallyho.prefix, tallyho.program("filtered"), code]
    return Tallyho(tallyho.build, tallyho.folder, prefix)


def test_page_faults_are_proved_on_known_work(tallyho):
    need_events()
    header, findings = diagnose(tallyho)
    assert header["kernel"] == os.uname().release
    assert findings["software events"]["status"] == "ok"
    proof = findings["page-faults"]
    assert (proof["kind"], proof["status"], proof["measured"]) == ("proof", "ok", proof["expected"])


def test_the_text_has_every_finding(tallyho):
    text = tallyho("doctor", status=None).stdout
    for finding in diagnose(tallyho)[1].values():
        assert f"{finding['check']:<20} {finding['status']}" in text
        assert finding.get("fix", "") in text


def test_without_a_pmu_that_is_the_cause_and_nothing_is_proved(unprivileged):
    need_events()
    pmus = Path("/sys/bus/event_source/devices")
    if (pmus / "cpu").exists() or any(pmus.glob("*/cpus")):
        pytest.skip("this machine has a PMU")
    findings = diagnose(unprivileged)[1]
    for name in ("hardware events", "instructions"):
        assert findings[name]["status"] == "unsupported"
        assert "no PMU" in findings[name]["detail"]
        assert "measured" not in findings[name]
    assert unprivileged("doctor").stdout.count("hypervisor") == 1

    cycles, faults = unprivileged.stat("-e", "cycles,page-faults", "--", "true")
    assert (cycles["status"], cycles["value"]) == ("unsupported", None)
    assert "no PMU" in cycles["reason"] and "sysctl" not in cycles["reason"]
    # Lifting a filter would not help either.
    assert filtered(unprivileged, errno.EPERM).stat("-e", "cycles", "--", "true") == [cycles]
    assert faults["value"] > 0


def test_a_plain_user_gets_the_highest_level_that_would_do(unprivileged):
    need_events()
    findings = diagnose(unprivileged)[1]
    assert findings["page-faults"]["status"] == "ok"
    for name, level in (("kernel mode", 1), ("whole CPUs", 0)):
        assert findings[name]["status"] == "denied"
        assert f"kernel.perf_event_paranoid={level}" in findings[name]["fix"]


@pytest.mark.parametrize("code", [errno.EPERM, errno.ENOSYS, errno.EACCES])
def test_a_seccomp_filter_is_named_and_the_sysctl_is_not(unprivileged, code):
    sandboxed = filtered(unprivileged, code)
    header, findings = diagnose(sandboxed)
    assert header["blocked_by_seccomp"]
    assert findings["software events"]["status"] == "denied"
    assert "seccomp" in findings["software events"]["detail"]
    assert "paranoid=" not in sandboxed("doctor").stdout

    (row,) = sandboxed.stat("-e", "cpu-migrations", "--", "true")
    assert (row["status"], row["value"]) == ("denied", None)
    assert "seccomp" in row["reason"] and "sysctl" not in row["reason"]


@needs_translator
def test_a_sandbox_leaves_the_translator(unprivileged):
    sandboxed = filtered(unprivileged, errno.EPERM)
    findings = diagnose(sandboxed)[1]
    assert findings["virtual PMU"]["status"] == "ok"
    assert re.search("--simulate.*tallyho run", findings["hardware events"]["fix"])
    assert sandboxed.stat("--simulate", "-e", "cycles", "--", "true")[0]["value"] > 0
    assert re.search("--exact|--simulate", sandboxed("record", "true", status=125).stderr)
    sandboxed("record", "--exact", "true")


def test_a_filter_that_allows_the_call_is_not_blamed(unprivileged):
    need_events()
    header, findings = diagnose(filtered(unprivileged, 0))
    assert not header["blocked_by_seccomp"]
    assert "perf_event_paranoid" in findings["kernel mode"]["detail"]


def test_low_limits_are_found(unprivileged):
    def lower_limits():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (0, 0))

    findings = diagnose(unprivileged, preexec_fn=lower_limits)[1]
    assert findings["open files"]["status"] == "limited"
    assert "ulimit" in findings["open files"]["fix"]
    allowance = int(Path("/proc/sys/kernel/perf_event_mlock_kb").read_text())
    assert f"{allowance:,} KiB" in findings["sample buffers"]["detail"]
