"""The page in Chromium, pprof in Go's tool, and annotation, on recordings with known counts."""

import os
import platform
import re
import subprocess
from types import SimpleNamespace

import pytest
from harness import BUILD, SOURCE, Tallyho, need

MARKUP = '</script><img src=x onerror="document.title=1">&amp;<!--'
FAULTS = ("-e", "page-faults:u", "-c", "1", "--block")
BROWSER_FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-sync
    --disable-background-networking --disable-component-update --disable-dev-shm-usage
    --window-size=1280,900""".split()
ROW_HEIGHT = 19
STRAY_FAULTS = 5  # a function's own code or stack may be on a page that is not yet mapped


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """A command in whose folder `early` faulted 1,000 times in before.data, 2,000 in after.data."""
    tallyho = Tallyho(BUILD, tmp_path_factory.mktemp("views"))
    program = tallyho.folder / "<i>tree"
    rename = ("--redefine-sym", f"markup={MARKUP}", tallyho.program("faulting_tree"))
    subprocess.run([need("objcopy"), "--strip-debug", *rename, program], check=True)
    for name, pages in (("before", 1000), ("after", 2000)):
        tallyho("record", *FAULTS, "-o", f"{name}.data", "--", program, pages)
    return tallyho


@pytest.fixture(scope="module")
def annotate(recorded):
    """Annotates a function of the program as it was built, with its debug information."""
    program = recorded.program("faulting_tree")
    if b".debug_info" not in program.read_bytes():
        pytest.skip("this build has no debug information")
    recorded("record", *FAULTS, "-o", "debug.data", "--", program)
    return lambda name: recorded("report", "-i", "debug.data", "--annotate", name).stdout


def about(pages):
    return pytest.approx(pages, abs=STRAY_FAULTS)


def number(text):
    return int(re.search(r"[\d,]+", text)[0].replace(",", ""))


class Page:
    """A report in the browser, used with the mouse and the keyboard."""

    def __init__(self, browser, path):
        self.browser = browser
        browser.driver.get(path.as_uri())

    def __getitem__(self, selector):
        return self.browser.driver.find_element("css selector", selector)

    def run(self, script):
        return self.browser.driver.execute_script(f"return {script}")

    def rows(self):
        """By function, in the table's order: the text of the four columns of figures."""
        cells = self.run("[...rows.rows].map(row => [...row.cells].map(cell => cell.textContent))")
        return {row[4]: row[:4] for row in cells}

    def point(self, selector, across, down, actions=None):
        """Moves the mouse to a share of an element's width, some pixels below its top."""
        size = self[selector].size
        offset = (int((across - 0.5) * size["width"]), int(down - size["height"] / 2))
        actions = actions or self.browser.actions(self.browser.driver, duration=0)
        return actions.move_to_element_with_offset(self[selector], *offset)

    def frame(self, depth, across=0.01):
        return self.point("#flame-canvas", across, (depth + 0.5) * ROW_HEIGHT)

    def tooltip(self, depth, across=0.01):
        self.frame(depth, across).perform()
        return self["#tooltip"].text.splitlines()

    def drag(self, start, end):
        holding = self.point("#lane-canvas", start, 25).click_and_hold()
        self.point("#lane-canvas", end, 25, holding).release().perform()

    def pixels(self):
        return self.run("document.getElementById('flame-canvas').toDataURL()")


@pytest.fixture(scope="module")
def browser():
    webdriver = pytest.importorskip("selenium.webdriver")
    options = webdriver.ChromeOptions()
    options.binary_location = need("chromium")
    for flag in BROWSER_FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    service = webdriver.chrome.service.Service(need("chromedriver"))
    with webdriver.Chrome(service=service, options=options) as driver:
        yield SimpleNamespace(driver=driver, actions=webdriver.ActionChains, keys=webdriver.Keys)


@pytest.fixture
def open_page(browser, recorded):
    """Writes and opens a report. A script error or a blocked request fails the test."""

    def opened(*arguments):
        recorded("report", "-i", "after.data", "--format", "html", "-o", "page.html", *arguments)
        return Page(browser, recorded.folder / "page.html")

    yield opened
    assert [line for line in browser.driver.get_log("browser") if line["level"] == "SEVERE"] == []


def test_the_table_has_the_true_counts_and_sorts(open_page):
    page = open_page()
    rows = page.rows()
    assert list(rows)[:3] == ["late", "early", MARKUP]
    assert number(rows["late"][0]) == about(3000)
    assert number(rows["descend"][2]) == about(3000), "a recursion counts once"

    page["th:nth-child(5)"].click()
    assert list(page.rows()) == sorted(rows)
    page["th:nth-child(5)"].click()
    assert list(page.rows()) == sorted(rows, reverse=True)


def test_names_that_are_markup_stay_text_and_nothing_is_fetched(open_page):
    page = open_page()
    page["#inverted"].click()
    assert page.tooltip(1, across=0.92)[:2] == [MARKUP, "<i>tree"]
    assert "<b>late" in page["#thread-names"].text
    assert "<i>tree" in page.run("document.title")
    assert page.run("document.querySelectorAll('img, b, i').length") == 0
    assert page.run("performance.getEntriesByType('resource').length") == 0


def test_the_inverted_graph_starts_at_the_running_function_and_zooms(open_page, browser):
    page = open_page()
    assert page.tooltip(1)[0] != "late"
    page["#inverted"].click()
    assert [page.tooltip(depth)[0] for depth in (1, 5, 6)] == ["late", "descend", "second_thread"]

    page.frame(1, across=0.7).click().perform()
    assert page["#zoomed"].text.startswith("early")
    assert page.tooltip(2, across=0.9)[0] == "main"
    page["#flame-canvas"].send_keys(browser.keys.ARROW_LEFT)
    assert page["#zoomed"].text.startswith("late")
    page["#flame-canvas"].send_keys(browser.keys.ESCAPE)
    assert not page["#zoom-out"].is_enabled()


def test_a_search_marks_frames_and_counts_each_sample_once(open_page, browser):
    page = open_page()
    plain = page.pixels()
    page["#search"].send_keys("/^(descend|late)$/")
    assert number(page["#matches"].text) == about(3000)
    assert set(page.rows()) == {"descend", "late"}
    assert page.pixels() != plain

    page["#search"].send_keys(browser.keys.BACKSPACE * 3, "/")
    assert "Invalid regular expression" in page["#matches"].text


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


def test_one_thread_can_be_the_baseline_for_another(open_page):
    page = open_page()
    threads = {button.text.split()[0]: button for button in page.run(
        "[...document.querySelectorAll('#thread-names button')]")}
    threads["<b>late"].click()
    assert "early" not in page.rows()
    page["#pin"].click()
    page["#select-all"].click()
    assert page.rows()["late"][1] == "0"
    assert number(page.rows()["early"][1]) == about(2000)


def test_a_baseline_shows_the_change_in_absolute_terms(open_page):
    page = open_page("--diff", "before.data")
    rows = page.rows()
    assert rows["early"][1].startswith("+") and number(rows["early"][1]) == about(1000)
    assert number(rows["late"][1]) == about(0), "its share fell, but its count did not"
    coloured = page.pixels()
    page["#differential"].click()
    assert page.pixels() != coloured


def test_the_theme_follows_the_system_and_the_button(open_page, browser):
    dark = {"features": [{"name": "prefers-color-scheme", "value": "dark"}]}
    browser.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", dark)
    page = open_page()
    browser.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": []})
    assert number(page["body"].value_of_css_property("background-color")[:8]) < 64
    pixels = page.pixels()
    page["#theme"].click()
    assert number(page["body"].value_of_css_property("background-color")[:8]) > 192
    assert page.pixels() != pixels


def pprof_top(tallyho, recording, *options):
    """The rows of `pprof -top`, by their last word."""
    tallyho("report", "-i", recording, "--format", "pprof", "-o", "profile.pb.gz")
    command = [need("go"), "tool", "pprof", "-top", *options, tallyho.folder / "profile.pb.gz"]
    text = subprocess.check_output(command, text=True,
                                   env={**os.environ, "HOME": str(tallyho.folder)})
    return {row[-1]: row for row in map(str.split, text.splitlines()) if row}


def test_go_reads_the_stacks_counts_and_threads_of_pprof(recorded):
    rows = pprof_top(recorded, "after.data")
    assert int(rows["early"][0]) == about(2000)
    assert (int(rows["descend"][0]), int(rows["descend"][3])) == (about(0), about(3000))
    assert "early" not in pprof_top(recorded, "after.data", "-tagfocus", "thread=late")


def test_pprof_has_the_line_of_each_call(recorded, annotate):
    path = SOURCE / "tests/programs/faulting_tree.c"
    line = path.read_text().splitlines().index("    fault(3000);") + 1
    rows = pprof_top(recorded, "debug.data", "-lines")
    calls = [row for place, row in rows.items() if place.endswith(f"{path.name}:{line}")]
    assert [(row[5], int(row[3])) for row in calls] == [("late", about(3000))]


def test_annotation_puts_the_samples_on_the_line_and_the_store_that_faulted(annotate):
    text = annotate("late")
    hot = [line for line in text.splitlines() if re.match(r" +(99\.\d|100\.0)%", line)]
    source = (SOURCE / "tests/programs/faulting_tree.c").read_text().splitlines()
    assert hot[0].split()[2:] == [str(source.index("    fault(3000);") + 1), "fault(3000);"]
    assert number(hot[1].split()[1]) == about(3000)
    assert "((volatile char *)memory)[at] = 1;" in text.split(hot[1])[0].rsplit("; faulting", 1)[1]
    if platform.machine() == "x86_64":
        assert re.search(r"mov byte ptr \[.*\], 0x01", hot[1])
        assert re.search(r"call 0x\w+ <mmap(64)?@plt>", text)


def test_an_inlined_function_is_annotated_within_each_of_its_callers(annotate):
    hosts = re.findall(r"^fault, as inlined into (\w+).*\((.*) sampled", annotate("fault"), re.M)
    counts = {name: number(samples) for name, samples in hosts}
    assert counts == {"early": about(1000), "late": about(3000), "markup": about(500)}


def test_annotation_without_debug_information_says_so(recorded):
    text = recorded("report", "-i", "after.data", "--annotate", "early").stdout
    assert "no debug information" in text
    assert re.search(r"(99\.\d|100\.0)% +2,00\d", text)


def test_annotating_a_mistyped_name_suggests_the_right_one(recorded):
    result = recorded("report", "-i", "after.data", "--annotate", "earlu", status=2)
    assert re.search("did you mean .*early", result.stderr)
