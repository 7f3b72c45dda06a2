"""Comparing commands, and gating on a baseline. Page faults decide, as they ignore the load."""

import json
import shutil

import pytest
from harness import SOURCE, json_lines, needs_translator, write_json_lines


def touching(tallyho, pages):
    return f"{tallyho.program('workers')} touch {pages}"


def compare(tallyho, *arguments, **options):
    return json_lines(tallyho("compare", "--json", *arguments, **options).stdout)


def test_each_later_command_gets_a_verdict_on_each_event(tallyho):
    commands = [touching(tallyho, pages) for pages in (2000, 3000, 1000, 2000)]
    rows = compare(tallyho, "-e", "faults", "--time", 100, *commands)
    events = ["faults", "task-clock", "duration_time", "max-rss"]
    assert [row["event"] for row in rows] == events * 3
    assert [row["verdict"] for row in rows[::4]] == ["worse", "better", "same"]
    assert rows[0]["ratio"] == pytest.approx(1.48, abs=0.03)
    assert all(row["low"] <= row["ratio"] <= row["high"] for row in rows)


@pytest.mark.parametrize("limit,status", [("10", 1), ("60%", 0)])
def test_the_gate_needs_the_whole_interval_past_it(tallyho, limit, status):
    commands = [touching(tallyho, pages) for pages in (1000, 1500)]
    shown = tallyho("compare", "-e", "faults", "--fail-above", limit, *commands, status=status)
    assert "worse" in shown.stdout and ("past the limit" in shown.stdout) == bool(status)


def test_runs_are_shuffled_between_their_set_up(tallyho, folder):
    steps = ["--setup", "printf S >> log", "--prepare", "printf . >> log", "-w", 2, "-r", 30]
    rows = compare(tallyho, *steps, "printf a >> log", "printf b >> log")
    log = (folder / "log").read_text()
    assert log[0] == "S" and rows[0]["n"] == 30 and len(log) == 1 + 4 * 32
    assert {log[i:][:4] for i in range(1, len(log), 4)} == {".a.b", ".b.a"}


@pytest.mark.parametrize(
    "arguments,cause",
    [
        (["true", "echo out of luck >&2; exit 3"], "status 3\n         it said: out of luck"),
        (["true", "no-such-program"], "cannot run no-such-program"),
        (["true", "echo 'open"], "quotes"),
        ([], "give the command to measure"),
        (["-e", "cs:u", "true", "true"], "cannot count cs:u"),
        (["-r", "3", "--fail-above", "1", "true", "true"], "too few runs"),
        (["-r", "1", "-o", "/dev/full", "true", "true"], "No space"),
    ],
)
def test_what_stops_a_comparison(tallyho, arguments, cause):
    assert cause in tallyho("compare", *arguments, status=2).stderr


def test_commands_stay_text_in_markdown(tallyho, folder):
    tallyho("compare", "-r", 2, "--markdown", "summary.md", "true", "true '<b>|`@x`\n# y'",
            "true www.a.org \udce9", errors="replace")
    summary = (folder / "summary.md").read_text()
    assert "| <code>task-clock</code> |" in summary
    assert not any(markup in summary for markup in ("<b>", "`", "@", "\n# y", "www."))


@needs_translator
def test_exact_counts_name_the_function_that_changed(tallyho):
    churn = tallyho.program("churn")
    [row] = compare(tallyho, "--exact", f"{churn} 1000001", f"{churn} 1000002")
    assert row["verdict"] == "worse" and row["low"] == row["high"]
    assert row["functions"] == [{"name": "churn", "change": row["b"] - row["a"]}]
    assert 0 < row["b"] - row["a"] < 20


@needs_translator
def test_a_baseline_gates_a_later_build(tallyho, folder, monkeypatch):
    churn = tallyho.program("churn")
    monkeypatch.setenv("CHURN", "1000000")
    tallyho("compare", "--cpu-level", "x86-64-v2", "--save", "base.json", churn)
    saved = (folder / "base.json").read_text()
    assert len(json_lines(saved)[0]["build"]["build_id"]) == 40
    gate = ["--baseline", "base.json", "--fail-above", 1, churn]
    assert compare(tallyho, *gate)[0]["verdict"] == "same"
    monkeypatch.setenv("CHURN", "1100000")
    [row] = compare(tallyho, *gate, "--save", "base.json", status=1)
    assert row["functions"][0]["name"] == "churn"
    assert (folder / "base.json").read_text() == saved


@pytest.fixture
def baseline(tallyho, folder):
    """The lines of one, and a function that compares with other text in its place."""
    tallyho("compare", "-e", "faults", "-r", 8, "--save", "base.json", touching(tallyho, 2000))

    def use(text, *arguments, status=2):
        (folder / "other.json").write_bytes(text.encode())
        command = arguments or [touching(tallyho, 2000)]
        return tallyho("compare", "-j", "-r", 8, "--baseline", "other.json", *command,
                       status=status)

    return (folder / "base.json").read_text().splitlines(keepends=True), use


def test_a_baseline_as_an_editor_saves_it(baseline):
    lines, use = baseline
    text = "\ufeff" + "\r\n \r\n".join(" " + line.strip() for line in lines)
    row = json_lines(use(text, status=0).stdout)[0]
    assert (row["event"], row["verdict"]) == ("faults", "same")


def test_a_baselines_unit_cannot_steer_the_terminal(tallyho, baseline, folder):
    lines, use = baseline
    use("".join(lines).replace('"unit":""', '"unit":"\\u001b[2J"'), status=0)
    text = tallyho("compare", "--baseline", "other.json", "-r", 8, touching(tallyho, 2000)).stdout
    assert "?[2J" in text and "\x1b" not in text


@pytest.mark.parametrize("program", ["'./my dir/true'", '"./my dir"/true', r"./my\ dir/true"])
def test_a_programs_path_may_differ_and_have_blanks(tallyho, folder, program):
    (folder / "my dir").mkdir()
    shutil.copy("/bin/true", folder / "my dir")
    tallyho("compare", "-r", 2, "--save", "base.json", f"{program} input")
    tallyho("compare", "-r", 2, "--baseline", "base.json", "true input")
    refusal = tallyho("compare", "--baseline", "base.json", "true other", status=2).stderr
    assert "arguments are 'input'" in refusal


@pytest.mark.parametrize("operator", ["<", "|cat<", "&&cat<", ";cat<", "\ncat<"])
def test_a_programs_path_ends_at_a_shells_operator(tallyho, folder, operator):
    (folder / "input").touch()
    tallyho("compare", "-r", 2, "--save", "base.json", f"true{operator}input")
    tallyho("compare", "-r", 2, "--baseline", "base.json", f"/bin/true{operator}input")
    refused = tallyho("compare", "--baseline", "base.json", f"true{operator}other", status=2)
    assert "the baseline's arguments are" in refused.stderr


def test_a_private_character_in_an_early_baseline_is_no_byte(tallyho, folder):
    """0.2.0 saved no pins, and wrote such a character as it is."""
    command = "true \uefe9"
    tallyho("compare", "-r", 2, "--save", "base.json", command)
    header, *rest = json_lines((folder / "base.json").read_text())
    del header["pin"]
    write_json_lines(folder / "base.json", [header | {"command": command}, *rest])
    tallyho("compare", "-r", 2, "--baseline", "base.json", command)


def test_what_is_not_comparable_is_refused(tallyho, baseline):
    lines, use = baseline
    text, header = "".join(lines), json.loads(lines[0])
    assert "CPU is 'other'" in use(text.replace(f'"{header["machine"]["cpu"]}"', '"other"')).stderr
    assert "arguments are" in use(text, touching(tallyho, 5)).stderr
    assert "--exact is 'off'" in use(text, "--exact", touching(tallyho, 2000)).stderr
    assert "has no minor-faults" in use(text, "-e", "minor-faults", touching(tallyho, 2000)).stderr
    assert "counted by hardware" in use(text.replace('"software"', '"hardware"')).stderr


def test_damage_is_named_with_its_line(baseline):
    lines, use = baseline
    text = "".join(lines)
    for damaged, message in [
        (text.replace('"version":1', '"version":2'), "other.json:1: its format's version is 2"),
        (lines[0] + lines[1][:40], "other.json:2: the line is cut short"),
        ("".join(lines[:-1]), "the file is cut short"),
        (lines[0] + "<<<<<<< HEAD\n" + lines[1], "other.json:2: this is not JSON"),
        (text.replace('"values":[', '"values":[-1,'), "other.json:2: value 1 of faults"),
        ("[" * 1000, "other.json:1: this is not JSON: nesting"),
        ("", "the file is empty"),
    ]:
        assert message in use(damaged).stderr


@needs_translator
def test_a_baseline_of_format_1_still_opens(tallyho, monkeypatch):
    monkeypatch.setenv("CHURN", "1000")
    saved = SOURCE / "tests/saved/baseline-1.json"
    [row] = compare(tallyho, "--baseline", saved, tallyho.program("churn"))
    assert row["a"] == json_lines(saved.read_text())[1]["values"][0]
    assert row["verdict"] == "better" and row["functions"][0]["name"] == "churn"
