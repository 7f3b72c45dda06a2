"""Model files, and the labels that keep one model's counts apart from all others."""

import csv
import io
import re
from pathlib import Path

import pytest
from harness import SOURCE, json_lines, needs_translator, write_json_lines

BUILT_IN = (SOURCE / "src/model/generic.model").read_text()


def settings(text):
    lines = (line.split("#")[0] for line in text.splitlines())
    return dict(map(str.strip, line.split("=")) for line in lines if line.strip())


LABEL = "{name}/{version}".format(**settings(BUILT_IN))


def write(tallyho, text, name="my.model"):
    (tallyho.folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


def model_of(tallyho, option, name="counts.json"):
    tallyho("stat", option, "-e", "cycles,instructions", "-M", "cpi", "-j", "-o", name, "true")
    return json_lines((tallyho.folder / name).read_text())[0]["model"]


def test_the_printed_model_is_the_built_in_file_and_has_every_setting(tallyho):
    assert tallyho("model").stdout == BUILT_IN
    sources = [SOURCE / "src/model/parameters.c", SOURCE / "src/exact/model.h"]
    text = "".join(path.read_text() for path in sources)
    names = re.findall(r'\{"([\w-]+)", AT', text) + re.findall(r'CLASS\(\w+, "([\w-]+)"', text)
    assert sorted(settings(BUILT_IN)) == sorted(["name", "version", *names])


@pytest.mark.parametrize("text", [
    "name = mine\nl2-size = 512K\nalu = 1.5 0.25\n",
    "\ufeffname = mine\r\n\r\nL2-Size=524288 # half\r\n\talu\t1.5\t.25",
    "# mine\rNAME mine\rl2-size = 0.5 MiB\ralu = 1.50  0.25 \r",
])
def test_a_file_gives_only_what_differs_however_it_is_typed(tallyho, text):
    printed = settings(tallyho("model", write(tallyho, text)).stdout)
    assert printed == {**settings(BUILT_IN), "name": "mine", "l2-size": "512K", "alu": "1.5 0.25"}


@pytest.mark.parametrize("text, message", [
    ("\nl2-sise = 1M", "line 2: a model has no setting named 'l2-sise'.*did you mean l2-size"),
    ("width = 4\nwidth = 5", "line 2: width was given on line 1 already"),
    ("width", "line 1: width: its value is missing"),
    ("width = 0", "line 1: width: 0 is not between 1 and"),
    ("width = 2.5", "not a whole number"),
    ("width = nan", "not a number"),
    ("page-walk = 1,5", "a fraction has a decimal point"),
    ("page-walk = -1", "not between 0 and"),
    ("llc-size = 64G", "not between 256 and 1024M"),
    ("llc-size = 1 lot", "not a size"),
    ("line-size = 48", "not a power of two"),
    ("alu = 1", "a latency and an interval"),
    ("alu = 1 2 3", "a latency and an interval"),
    ("l1d-ways = 8\nl1d-size = 1000\nwidth = 4", "line 2: l1d-size is 1000, which is no multiple"),
    ("tlb-ways = 7", "line 1: tlb-entries is"),
    ("name = a\"b", "one word"),
    ("version = " + "1" * 65, "at most 64"),
    ("# nothing\n", "no settings"),
    ("width = 4".encode("utf-16"), "UTF-16"),
    pytest.param("#" * 70000, "longer than 64 KiB", id="long"),
])
def test_a_bad_file_is_refused_with_its_line_and_cause(tallyho, text, message):
    name = write(tallyho, text)
    assert re.search(message, tallyho("model", name, status=2).stderr, re.S)
    refused = tallyho("stat", f"--simulate={name}", "--", "touch", "ran", status=125)
    assert re.search(message, refused.stderr, re.S) and not (tallyho.folder / "ran").exists()


@pytest.mark.parametrize("name, most", [
    ("line-size", 256), ("l2-ways", 32), ("l1i-size", "512K"), ("l2-size", "64M"),
    ("llc-size", "1024M"), ("tlb-entries", 65536), ("outstanding-misses", 128),
    ("prefetch-streams", 64), ("width", 30), ("window", 1024), ("predictor-entries", 1048576),
    ("return-stack-entries", 256), ("taken-branch", 500), ("misprediction", 10000),
    ("first-touch", 10000000)])
def test_a_setting_goes_up_to_its_documented_limit(tallyho, name, most):
    printed = tallyho("model", write(tallyho, f"{name} = {most}")).stdout
    assert settings(printed)[name] == str(most)
    refused = tallyho("model", write(tallyho, f"{name} = 1{most}"), status=2).stderr
    assert re.search(rf"not between \S+ and {most}$", refused)


def test_host_has_this_machines_caches(tallyho):
    caches = Path("/sys/devices/system/cpu/cpu0/cache")
    if not (caches / "index2/size").exists() or (caches / "index0/type").read_text() != "Data\n":
        pytest.skip("the kernel does not describe this machine's caches")
    printed = settings(tallyho("model", "host").stdout)
    assert printed["name"] == "host"
    assert printed["l1d-size"] == (caches / "index0/size").read_text().strip()


@needs_translator
def test_a_changed_copy_does_not_pass_for_the_original(tallyho):
    original = model_of(tallyho, "--simulate")
    assert original["label"] == LABEL
    assert model_of(tallyho, f"--simulate={write(tallyho, BUILT_IN)}") == original
    write(tallyho, re.sub(r"\nwidth = \d+", "\nwidth = 1", BUILT_IN))
    changed = model_of(tallyho, "--simulate=my.model")
    assert changed["name"] == "custom" and changed["digest"] != original["digest"]
    labels = {model_of(tallyho, f"--simulate={write(tallyho, f'name mine{chr(10)}width {n}')}")
              ["label"] for n in (1, 2)}
    assert len(labels) == 2 and all(label.startswith("mine/") for label in labels)


@needs_translator
def test_every_format_labels_a_simulated_value_and_no_other(tallyho):
    def stat(*options):
        return tallyho("stat", "--simulate", "-e", "cycles,instructions", *options, "true").stderr

    expected = [("simulated", LABEL), ("exact", ""), ("simulated", LABEL)]
    for rows in (json_lines(stat("-M", "cpi", "--json"))[1:],
                 list(csv.DictReader(io.StringIO(stat("-M", "cpi", "--csv"))))):
        assert [(row["source"], row.get("model", "")) for row in rows] == expected
        assert {row["status"] for row in rows} == {"counted"}
    assert [line.split(",")[7:] for line in stat("-x,").splitlines()] == [["simulated", LABEL], []]
    text = stat()
    assert re.search(r"cycles +simulated\n", text) and f"by the model {LABEL}" in text
    stat("-I", 1000, "--prometheus", "counts.prom")
    exported = (tallyho.folder / "counts.prom").read_text()
    assert f'total{{event="cycles",source="simulated",model="{LABEL}"}}' in exported
    assert 'total{event="instructions"}' in exported


@needs_translator
@pytest.mark.parametrize("options", [[], ["--exact"]])
def test_a_simulated_event_needs_the_option_and_the_reason_names_it(tallyho, options):
    rows = tallyho.stat(*options, "-e", "L2-loads,cycles,L1-dcache-loads", "--", "true")
    assert len(rows) == 3 and "--simulate" in rows[0]["reason"]  # no PMU has L2-loads
    for row in rows:
        if row["value"] is None:
            assert "--simulate" in row["reason"] or "PMU" not in row["reason"]
        else:
            assert row["source"] == "hardware"
    assert rows[0]["value"] is None and "--simulate" in rows[0]["reason"]


@needs_translator
def test_what_the_model_lacks_has_no_value(tallyho):
    events = "iTLB-load-misses,branch-misses:k,L2-loads:k,task-clock,r00c0"
    rows = tallyho.stat("--simulate", "-e", events, "-M", "itlb_mpki", "--", "true")
    assert [row["event"] for row in rows if row["value"] is not None] == ["instructions"]


@needs_translator
def test_merge_adds_only_the_counts_of_one_model(tallyho):
    model = model_of(tallyho, "--simulate", "a.json")
    model_of(tallyho, "--simulate", "b.json")
    header, cycles, _, cpi = json_lines(tallyho("merge", "-j", "a.json", "b.json").stdout)
    text = (tallyho.folder / "a.json").read_text()
    _, own_cycles, _, own_cpi = json_lines(text)
    assert header["model"] == model and cycles["model"] == cpi["model"] == LABEL
    assert cycles["value"] == 2 * own_cycles["value"]
    assert cpi["value"] == pytest.approx(own_cpi["value"])
    assert LABEL in tallyho("merge", "a.json", "b.json").stdout

    model_of(tallyho, f"--simulate={write(tallyho, 'width 1')}", "other.json")
    assert "by the model custom/" in tallyho("merge", "a.json", "other.json", status=2).stderr
    write(tallyho, text.replace(model["digest"], "00000000"), "retuned.json")
    assert "+00000000" in tallyho("merge", "a.json", "retuned.json", status=2).stderr
    real = [{key: value for key, value in row.items() if key != "model"}
            for row in json_lines(text.replace('"simulated"', '"hardware"'))]
    write_json_lines(tallyho.folder / "real.json", real)
    assert "counted by hardware" in tallyho("merge", "a.json", "real.json", status=2).stderr


@needs_translator
def test_a_baseline_is_compared_only_under_its_own_model(tallyho):
    write(tallyho, "name = mine\nwidth = 2")
    tallyho("compare", "--simulate", "--save", "generic.json", "true")
    tallyho("compare", "--simulate=my.model", "--save", "mine.json", "true")
    tallyho("compare", "--exact", "--save", "exact.json", "true")
    first, *_ = json_lines(tallyho("compare", "-j", "--baseline", "generic.json", "true").stdout)
    assert (first["event"], first["model"], first["verdict"]) == ("cycles", LABEL, "same")
    assert "mine/" in tallyho("compare", "--simulate=my.model", "--baseline", "mine.json",
                              "true").stdout
    for options in (["--baseline", "mine.json"], ["--simulate", "--baseline", "exact.json"],
                    ["--simulate=my.model", "--baseline", "generic.json"]):
        assert "not comparable" in tallyho("compare", *options, "true", status=2).stderr


def test_a_model_given_as_the_next_word_is_not_run_as_the_command(tallyho):
    refused = tallyho("stat", "--simulate", "my.model", "--", "true", status=125)
    assert "write --simulate=my.model" in refused.stderr


@needs_translator
@pytest.mark.parametrize("end", ["least", "most"])
def test_the_translator_runs_a_model_at_the_limits(tallyho, end):
    def limit(name, value):
        said = tallyho("model", write(tallyho, f"{name} = {re.sub('[^ ]+', '-1', value)}"),
                       status=2).stderr
        found = re.search(r"between (?P<least>\w+) and (?P<most>\w+)", said)[end]
        return f"{name} = {re.sub('[^ ]+', found, value)}\n"

    numbers = [item for item in settings(BUILT_IN).items() if item[0] not in ("name", "version")]
    write(tallyho, "".join([limit(*item) for item in numbers]))
    cycles, *rows = tallyho.stat("--simulate=my.model", "--", "sh", "-c", "ls / | sort")
    assert {row["status"] for row in rows} == {"counted"} and 0 < cycles["value"] < 2**40
