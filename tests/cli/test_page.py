"""The page in Chromium and Firefox, and the picture, on recordings with known counts."""

import json
import re
import shutil
from xml.etree import ElementTree

import browsers
import pytest
import test_exact
import test_views
from harness import SOURCE, data, run
from test_views import FAULTS, MARKUP, about, number

browser, recorded, annotate = browsers.browser, test_views.recorded, test_views.annotate
PROGRAM = (SOURCE / "tests/programs/faulting_tree.c").read_text().splitlines()
TEMPLATES = """
#include <map>
#include <string>
#include <sys/mman.h>
template <class Key> struct Index {
    __attribute__((noinline)) static void fill(int pages) {
        auto *memory = (volatile char *)mmap(0, pages << 16, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        madvise((void *)memory, pages << 16, MADV_NOHUGEPAGE);
        while (pages--)
            memory[pages << 16] = 1;
    }
};
int main() { Index<std::map<std::string, std::string>>::fill(700); }
"""


@pytest.fixture
def open_page(browser, recorded):
    """Writes and opens a report. A script error or a blocked request fails the test."""
    pages = []

    def opened(*arguments, recording="after.data", command="report", state=""):
        recorded(command, "-i", recording, "-o", "page.html", *arguments)
        pages.append(browsers.Page(browser, recorded.folder / "page.html", state))
        return pages[-1]

    yield opened
    if pages:
        assert pages[-1].errors() == []


@pytest.fixture(scope="module")
def two_events(recorded):
    recorded("record", "-e", "page-faults:u,minor-faults:u", "-c", 1, "--block", "-o", "two.data",
             "--", recorded.program("faulting_tree"))
    return "two.data"


def signed(text):
    return -number(text) if text.startswith("−") else number(text)


def totals(recorded, *arguments):
    """By event, what the text report's figures add up to."""
    events = json.loads(recorded("report", "--json", *arguments).stdout)["events"]
    return {event["name"]: event["period"] for event in events}


def test_the_table_has_the_true_counts_and_sorts(open_page):
    page = open_page()
    rows = page.rows()
    assert list(rows)[:3] == ["late", "early", MARKUP]
    assert number(rows["late"]["Self"]) == about(3000)
    assert number(rows["descend"]["Total"]) == about(3000), "a recursion counts once"

    page.click("#function-headings th", "Function")
    assert list(page.rows()) == sorted(page.rows())
    page.click("#function-headings th", "Function")
    assert list(page.rows()) == sorted(page.rows(), reverse=True)


def test_names_that_are_markup_stay_text_and_nothing_is_fetched(open_page):
    page = open_page(state="#search=%3Cimg+src%3Dx%3E&colour=%3Cb%3E&zoom=9999999&range=x&event=no")
    assert page["#search"].get_property("value") == "<img src=x>"
    page.press(page.browser.keys.ESCAPE)
    page["#inverted"].click()
    assert page.tooltip(1, across=0.92)[:2] == [MARKUP, "<i>tree"]
    page.select(MARKUP)
    assert page.text("#details-name") == MARKUP
    assert "<b>late" in page["#thread-names"].text
    assert "<i>tree" in page.run("document.title")
    assert page.run("document.querySelectorAll('img, b, i').length") == 0
    assert page.run("performance.getEntriesByType('resource').length") == 0


def test_the_inverted_graph_has_self_costs_and_zooms(open_page, browser):
    page = open_page()
    assert page.tooltip(1)[0] != "late"
    page["#inverted"].click()
    assert [page.tooltip(depth)[0] for depth in (1, 5, 6)] == ["late", "descend", "second_thread"]
    assert page.tooltip(1)[2].startswith("Self 3,00")
    assert re.fullmatch(r"Self 3,00.* of late, this way", page.tooltip(5)[2])

    page.press(browser.keys.ARROW_DOWN)
    assert page["#zoomed"].text.startswith("late"), "the keys work before any click on the graph"
    page.press(browser.keys.ARROW_RIGHT)
    assert page["#zoomed"].text.startswith("early")
    assert page.tooltip(2, across=0.9)[0] == "main"
    page.frame(2).click().perform()
    assert page["#zoomed"].text.startswith("main")
    page.press(browser.keys.ESCAPE)
    assert not page["#zoom-out"].is_enabled()


def test_the_share_beside_the_search_box_is_that_of_its_text(open_page, browser):
    page = open_page()
    plain = page.pixels()
    assert number(page.search("/^(descend|late)$/")) == about(3000)
    assert set(page.rows()) == {"descend", "late"}
    assert page.pixels() != plain

    share = page.search("/^(EARLY|LATE)$/gi")
    assert number(share) == about(5000)
    page.select("early")
    assert page.text("#matches") == share

    assert page.search("/(late/").startswith("Invalid regular expression")
    page["#inverted"].click()
    assert page.text("#matches").startswith("Invalid regular expression")


def test_the_keys_go_from_one_marked_frame_to_the_next(open_page, browser):
    page = open_page()
    page.search("/^(early|late)$/")
    page.press(browser.keys.ENTER)
    assert page["#zoomed"].text.startswith("late")
    page.press(browser.keys.ESCAPE, "n")
    assert page["#zoomed"].text.startswith("early")
    assert page["#search"].get_property("value") == "/^(early|late)$/"
    page["#previous-mark"].click()
    assert page["#zoomed"].text.startswith("late")


def test_two_ranges_of_the_timeline_add_up_to_the_whole(open_page):
    page = open_page()
    whole = number(page["#summary"].text)
    page.drag(0.5, -0.02)
    assert "from 0 s to" in page["#selection"].text
    first = number(page["#summary"].text)
    page.drag(0.5, 1.005)
    second = number(page["#summary"].text)
    assert 0 < first < whole and 0 < second < whole
    assert first + second >= whole, "the slice at the cut is in both"
    page["#select-all"].click()
    assert number(page["#summary"].text) == whole


def test_a_selection_can_be_the_baseline_and_the_recording_comes_back(open_page):
    page = open_page("--diff", "before.data")
    lanes = page.pixels("lane-canvas")
    page.click("#thread-names button", "<b>late")
    assert "early" not in page.rows()
    page["#pin"].click()
    page["#select-all"].click()
    assert page.rows()["late"]["Self change"] == "0"
    assert signed(page.rows()["early"]["Self change"]) == about(2000)
    assert page.pixels("lane-canvas") != lanes, "the pinned selection is drawn"
    page.choose("baseline", "Baseline: before.data")
    assert signed(page.rows()["early"]["Self change"]) == about(1000)


def test_a_baseline_shows_the_change_in_absolute_terms(open_page):
    page = open_page("--diff", "before.data")
    rows = page.rows()
    assert list(rows)[0] == "early", "the largest change comes first"
    assert signed(rows["early"]["Self change"]) == about(1000)
    assert signed(rows["late"]["Self change"]) == about(0), "its share fell, but its count did not"
    coloured = page.pixels()
    page.choose("baseline", "No baseline")
    assert page.pixels() != coloured


def test_a_selection_is_compared_with_the_same_part_of_the_baseline(open_page, recorded):
    def figures():
        return [number(part) for part in page.text("#summary").split("·")[1:]]

    def expected(*options):
        return [sum(totals(recorded, "-i", f"{name}.data", *options).values())
                for name in ("after", "before")]

    page = open_page("--diff", "before.data")
    page.click("#thread-names button", "<b>late")
    assert figures() == expected("--thread", "<b>late")
    page["#select-all"].click()
    page.drag(0.3, -0.02)
    end, unit = page["#selection"].text.split()[-2:]
    seconds = float(end) * {"s": 1, "ms": 1e-3, "µs": 1e-6}[unit]
    assert figures() == expected("--time", f",{seconds:.9f}")


def test_threads_of_one_name_are_paired_in_order_though_the_program_is_renamed(open_page, recorded):
    for name, pages in (("old", 300), ("new", 900)):
        shutil.copy(recorded.program("faulting_tree"), recorded.folder / name)
        recorded("record", *FAULTS, "-o", f"{name}.data", "--", "sh", "-c",
                 f"./{name} 100; ./{name} {pages}; :")
    page = open_page("--diff", "old.data", "--no-inline", recording="new.data")
    page.click("#thread-names button", "new ")  # the busier one
    assert signed(page.rows()["early"]["Self change"]) == about(600)


def test_a_baseline_with_no_stacks_is_compared_by_self_cost(open_page, recorded, annotate):
    recorded("record", *FAULTS, "--call-graph", "none", "-o", "flat.data", "--",
             recorded.program("faulting_tree"), 2500)
    page = open_page("--diff", "flat.data", recording="debug.data")
    assert "Only one of the recordings has stacks" in page.text("#notes")
    assert signed(page.rows()["early"]["Self change"]) == about(-1500)
    assert "fault" not in page.rows() and "Total" not in page.rows()["early"]
    assert page.tooltip(1, across=0.75)[0] == "early"
    red, _, blue, _ = page.colour(1, across=0.75)
    assert blue > red
    after, before = page.search("/^(main|late)$/").split("baseline")
    assert (number(after), number(before)) == (about(3000), about(3000)), "no callee counts"


def test_what_only_the_baseline_has_is_named_and_found(open_page, two_events):
    page = open_page("--diff", two_events)
    assert "Only the baseline has minor-faults:u." in page.text("#notes")
    after, before = page.search("/^markup$/").split("baseline")
    assert (number(after), number(before)) == (0, about(500))
    page.press(page.browser.keys.ENTER)
    assert page["#baseline-widths"].get_attribute("aria-pressed") == "true"
    assert page["#zoomed"].text.startswith("markup")


@pytest.mark.parametrize("option, field", [("--thread", "tid"), ("--pid", "pid")])
def test_ids_of_one_run_are_not_compared_with_nothing(recorded, option, field):
    before, after = (recorded("script", "-i", f"{name}.data", "-F", field).stdout.split()[0]
                     for name in ("before", "after"))

    def diff(ids, **expected):
        return recorded("diff", "before.data", "after.data", option, ids, **expected)

    assert "the earlier recording has none of those IDs" in diff(after, status=2).stderr
    assert "the later recording has none of those IDs" in diff(before, status=2).stderr
    assert re.search(r"\dx .*\(everything\)", diff(f"{before},{after}").stdout)


def test_a_name_that_is_cut_keeps_its_method_or_address(open_page):
    page = open_page()
    for start, end in [("Set", "::operator>(std::string const&)"),
                       ("Set", "::operator std::vector<int>"),
                       ("Set::operator<<(int)::Local", "::run"),
                       ("libclang-cpp.so.14", "+0x2c5e7e0")]:
        assert page.run("[...nameColumn('', {}).text(arguments[0]).children]"
                        ".map(part => part.textContent)", start + end) == [start, end]


def test_callees_take_the_room_that_the_lines_leave(open_page):
    page = open_page()
    page.select("main")
    page.run("(rows => rows.append(...Array.from({length: 50}, () => rows.firstChild"
             ".cloneNode(true))))(document.getElementById('callees-rows'))")
    lines, neighbours, panel = (page[name].rect for name in ("#lines", "#neighbours", "#details"))
    assert 0 < lines["height"] < neighbours["height"]
    assert neighbours["y"] + neighbours["height"] == pytest.approx(panel["y"] + panel["height"],
                                                                   abs=2)


def test_a_function_has_lines_callers_and_callees(open_page, recorded, annotate):
    call = PROGRAM.index("        late();") + 1
    page = open_page(recording="debug.data")
    page.select("descend")
    assert number(page.rows("lines", "Line")[f"faulting_tree.c:{call}"]["Total"]) == about(3000)
    for name, key, functions in [("callers", "Caller", ["descend", "second_thread"]),
                                 ("callees", "Callee", ["descend", "late"])]:
        costs = {function: number(row["Total"]) for function, row in page.rows(name, key).items()}
        assert costs == dict.fromkeys(functions, about(3000))
    page.click("#callees-rows .name", "late")
    assert page.text("#details-name") == "late"
    assert "--source" in page.text("#line-notes")
    written = (recorded.folder / "page.html").read_text()
    assert "fault(3000)" not in written and "/faulting_tree.c" not in written


def test_annotate_opens_on_the_function_and_its_lines_follow_the_selection(open_page, annotate):
    def store():
        return page.rows("lines", "Source")["        ((volatile char *)memory)[at] = 1;"]["Self"]

    page = open_page("fault", "--source", recording="debug.data", command="annotate")
    assert number(store()) == about(4500)
    page.click("#thread-names button", "<b>late")
    assert number(store()) == about(3500)
    page["#select-all"].click()
    page.drag(0.6, -0.02)
    assert 0 < number(store()) < 4500
    assert number(store()) == about(number(page.rows()["fault"]["Self"]))


def test_back_a_reload_and_a_link_restore_the_whole_state(open_page, two_events, browser):
    def state():
        return [page["#event"].get_property("value"), page["#baseline"].get_property("value"),
                page["#search"].get_property("value"), page.table(),
                *map(page.text, ["#selection", "#zoomed", "#summary", "#matches"])]

    page = open_page(recording=two_events)
    page["#pin"].click()
    page.click("#thread-names button", "<b>late")
    page.drag(0.02, 0.98)
    page.search("a")
    page.frame(1).click().perform()
    first = state()
    page.choose("event", "minor-faults")
    second = state()
    assert (first[0], second[0]) == ("page-faults:u", "minor-faults:u")
    assert "<b>late" in second[4] and second[4] == first[4], "the selection stays"
    assert second[5].split("·")[0] == first[5].split("·")[0], "and so does the zoom"

    browser.driver.refresh()
    assert state() == second
    link = page.run("location.hash")
    browser.driver.back()
    page.wait_until(lambda: state() == first)
    page = open_page(recording=two_events, state=link)
    assert state() == second


@pytest.mark.parametrize("name", ["quipper/perf.data.armv7-3.4", "hotspot/perf.data.PerfFormatLost",
                                  "quipper/perf.data.lost_samples-4.4"])
def test_perfs_hardware_events_have_columns_and_ratios(open_page, recorded, name):
    path = data(f"recordings/{name}")
    sums = totals(recorded, "-i", path)
    page = open_page(recording=path)
    assert set(list(sums)[1:]) | {"IPC"} <= set(page.table()[0])
    page.choose("colour", "Colour by IPC")
    sums = {event.split(":")[0]: period for event, period in sums.items()}
    assert page.tooltip(0)[-1] == f"IPC {sums['instructions'] / sums['cycles']:.3g}"
    if "branch-misses" in sums:
        page.choose("colour", "Colour by branch miss rate")
        rate = 100 * sums["branch-misses"] / sums["branches"]
        assert page.tooltip(0)[-1] == f"branch miss rate {rate:.3g}%"


def test_a_well_known_ratio_is_of_one_pmu_and_one_level(open_page):
    def known(*names):
        return page.run("(events => ratiosOf(events, events[0]).filter(each => each.isWellKnown)"
                        ".map(each => [each.name, each.above.name, each.below.name]))"
                        "(arguments[0].map(name => ({name})))", names)

    page = open_page()
    assert known("cycles", "cpu_core/instructions/", "instructions:u", "constructor") == []
    assert known("cpu_atom/cycles/", "cpu_core/cycles/", "cpu_core/instructions/") == [
        ["IPC", "cpu_core/instructions/", "cpu_core/cycles/"]]
    assert known("cpu/cpu-cycles/upp", "instructions:u") == [
        ["IPC", "instructions:u", "cpu/cpu-cycles/upp"]]


def test_narrow_frames_are_drawn_as_one_and_can_be_reached(open_page, recorded):
    numbers = range(1500)
    (recorded.folder / "many.c").write_text(
        "#include <sys/mman.h>\n#define PAGE (char *)mmap(0, 1, 3, MAP_SHARED | MAP_ANON, -1, 0)\n"
        + "".join(f"void f{i}(void) {{ *PAGE = 1; }}\n" for i in numbers)
        + f"int main(void) {{ {''.join(f'f{i}();' for i in numbers)} }}\n")
    run("gcc", recorded.folder / "many.c", "-o", recorded.folder / "many")
    recorded("record", *FAULTS, "-o", "many.data", "./many")
    page = open_page(recording="many.data", state="#inverted=1")
    assert re.fullmatch(r"1,\d+ narrow frames", page.tooltip(1, across=0.99)[0])
    assert page.colour(1, across=0.99)[3] == 255
    page.search("f1234")
    page["#next-mark"].click()
    assert page["#zoomed"].text.startswith("f1234")


def test_the_time_axis_stays_while_the_threads_scroll(open_page):
    page = open_page(recording=data("recordings/quipper/perf.data.callgraph-3.8"))
    top = page["#axis"].location["y"]
    assert page.run("(lanes.scrollTop = 60, lanes.scrollTop)") == 60
    assert page["#axis"].location["y"] == pytest.approx(top, abs=1)


@pytest.mark.parametrize("width", [960, 520])
def test_no_number_is_cut_in_a_narrow_window(open_page, browser, width):
    browser.driver.set_window_size(width, browsers.WINDOW[1])
    page = open_page(recording=data("recordings/quipper/perf.data.armv7-3.4"))
    page.press(browser.keys.ARROW_DOWN)
    cut = page.run("[...document.querySelectorAll('td.number, #zoomed')]"
                   ".map(cell => cell.scrollWidth > cell.clientWidth)")
    browser.driver.set_window_size(*browsers.WINDOW)
    assert cut and not any(cut)


@test_exact.pytestmark
def test_the_lines_of_a_simulated_profile_add_up_for_each_event(open_page, recorded, annotate):
    recorded("record", "--simulate", "-o", "simulated.data", recorded.program("faulting_tree"))
    page = open_page("descend", recording="simulated.data", command="annotate")
    assert page.text("#summary").startswith("Simulated")
    page.search("descend")
    row, lines = page.rows()["descend"], page.table("lines")
    # Cycles are rounded for each instruction.
    for title, slack in {"Self": 10, "Total": 10, "instructions": 0, "branch-misses": 0}.items():
        assert sum(number(line[title] or "0") for line in lines) == pytest.approx(
            number(row[title]), abs=slack), title
    assert {name: row["Calls"] for name, row in page.rows("callers", "Caller").items()} == {
        "descend": "3", "second_thread": "1"}
    assert float(row["IPC"]) == pytest.approx(number(row["instructions"]) / number(row["Self"]),
                                              rel=0.01)


def test_template_arguments_are_folded_until_they_are_asked_for(open_page, recorded):
    (recorded.folder / "templates.cpp").write_text(TEMPLATES)
    run("g++", "-O1", recorded.folder / "templates.cpp", "-o", recorded.folder / "templates")
    recorded("record", *FAULTS, "-o", "templates.data", "./templates")
    page = open_page(recording="templates.data")
    assert list(page.rows())[0] == "Index<...>::fill"
    page["#full-names"].click()
    full = list(page.rows())[0]
    assert full.startswith("Index<std::map<std::__cxx11::basic_string<char")

    def text(*options):
        return recorded("report", "-i", "templates.data", *options).stdout

    for options in ([], ["--tree"], ["--callers", full], ["--function", "Index<...>::fill"]):
        assert "Index<...>::fill" in text(*options) and full not in text(*options)
    assert full in text("--full-names") and full in text("--format", "folded")


@test_exact.pytestmark
def test_compare_folds_template_arguments(tallyho):
    for pages in ("70", "700"):
        (tallyho.folder / "templates.cpp").write_text(TEMPLATES.replace("700", pages))
        (tallyho.folder / pages).mkdir()
        run("g++", "-O1", tallyho.folder / "templates.cpp", "-o", tallyho.folder / pages / "fill")
    result = tallyho("compare", "--exact", "70/fill", "700/fill")
    assert "main > Index<map<...>>::fill" in result.stdout + result.stderr
    assert "basic_string" not in result.stdout + result.stderr


def test_the_theme_follows_the_button_and_the_system(open_page, browser):
    def is_dark():
        return number(page["body"].value_of_css_property("background-color")[:8]) < 64

    page = open_page()
    was_dark, pixels = is_dark(), page.pixels()
    page["#theme"].click()
    assert is_dark() != was_dark and page.pixels() != pixels
    if browser.name == "chromium":  # Firefox's driver can't change the system's theme
        page = open_page()
        for scheme in ("dark", "light"):
            browser.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {
                "features": [{"name": "prefers-color-scheme", "value": scheme}]})
            page.wait_until(lambda: is_dark() == (scheme == "dark"))


def frames_of(svg):
    """By name: the figures and the rectangle of its last frame."""
    frames = {}
    for title, rectangle, *_ in ElementTree.fromstring(svg).iterfind("{*}g"):
        name, figures = title.text.rsplit(" (", 1)
        frames[name] = (figures, rectangle.attrib)
    return frames


def test_the_picture_has_frames_as_wide_as_their_costs(recorded):
    recorded("report", "-i", "after.data", "-o", "graph.svg")
    svg = (recorded.folder / "graph.svg").read_text()
    assert svg == recorded("report", "-i", "after.data", "--format", "svg").stdout
    assert "<script" not in svg and "<img" not in svg
    frames = frames_of(svg)
    for name, pages in (("early", 2000), ("late", 3000), (MARKUP, 500)):
        figures, box = frames[name]
        assert number(figures) == about(pages)
        assert float(box["width"]) == pytest.approx(1180 * pages / number(frames["all"][0]), abs=3)
    assert float(frames["early"][1]["x"]) > float(frames["late"][1]["x"]) + 600

    changes = frames_of(recorded("diff", "before.data", "after.data", "--format", "svg").stdout)
    assert number(changes["early"][0].split("+")[1]) == about(1000)
    red, _, blue = bytes.fromhex(changes["early"][1]["fill"][1:])
    assert red > blue + 50


def test_the_picture_keeps_a_closure_with_its_function(recorded):
    name = "module::" + "parse" * 40 + "::{closure#0}"
    run("objcopy", "--strip-debug", "--redefine-sym", f"late={name}",
        recorded.program("faulting_tree"), recorded.folder / "closure")
    recorded("record", *FAULTS, "-o", "closure.data", "./closure")
    svg = recorded("report", "-i", "closure.data", "--format", "svg").stdout
    assert re.search(r"<text [^>]*>parseparse", svg)


@pytest.mark.parametrize("arguments, message", [
    (["report", "--source"], "--source has no effect"),
    (["report", "--json", "--full-names"], "--full-names has no effect"),
    (["annotate", "-o", "x.svg"], "only as text or html"),
    (["annotate", "earlu", "-o", "x.html"], "did you mean")])
def test_a_view_that_cannot_be_written_is_refused(recorded, arguments, message):
    assert message in recorded(*arguments, "-i", "after.data", status=2).stderr
