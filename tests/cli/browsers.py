"""Chromium and Firefox, and a report's page in them."""

import os
from types import SimpleNamespace

import pytest
from harness import need

CHROMIUM_FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-sync
    --disable-background-networking --disable-component-update --disable-dev-shm-usage""".split()
WINDOW = (1280, 1000)
ROW_HEIGHT = 19


def start_chromium(webdriver):
    options = webdriver.ChromeOptions()
    options.binary_location = need("chromium")
    for flag in CHROMIUM_FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    service = webdriver.chrome.service.Service(need("chromedriver"))
    return webdriver.Chrome(service=service, options=options)


def start_firefox(webdriver):
    options = webdriver.FirefoxOptions()
    options.binary_location = need("firefox-esr")
    options.add_argument("-headless")
    service = webdriver.firefox.service.Service(need("geckodriver"), log_path=os.devnull)
    return webdriver.Firefox(service=service, options=options)


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request):
    webdriver = pytest.importorskip("selenium.webdriver")
    wait = pytest.importorskip("selenium.webdriver.support.wait")
    start = start_chromium if request.param == "chromium" else start_firefox
    with start(webdriver) as driver:
        driver.set_window_size(*WINDOW)
        yield SimpleNamespace(name=request.param, driver=driver, actions=webdriver.ActionChains,
                              keys=webdriver.Keys, waiting=wait.WebDriverWait(driver, 20, 0.05))


class Page:
    """A report in the browser, used with the mouse and the keyboard."""

    def __init__(self, browser, path, state=""):
        self.browser = browser
        browser.driver.get("about:blank")
        browser.driver.get(path.as_uri() + state)
        self.run("errors = [], addEventListener('error', event => errors.push(event.message))")
        assert self.text("#summary"), "the page's script did not run to its end"

    def errors(self):
        """Of the script, and in Chromium also of blocked requests."""
        log = self.browser.driver.get_log("browser") if self.browser.name == "chromium" else []
        return self.run("window.errors ?? []") + [line for line in log if line["level"] == "SEVERE"]

    def __getitem__(self, selector):
        return self.browser.driver.find_element("css selector", selector)

    def run(self, script, *arguments):
        return self.browser.driver.execute_script(f"return {script}", *arguments)

    def wait_until(self, condition):
        self.browser.waiting.until(lambda _: condition())

    def text(self, selector):
        return self.run("document.querySelector(arguments[0]).textContent", selector)

    def table(self, name="function"):
        """For each row, the text of its cells by their titles."""
        titles, *rows = self.run(
            f"[...document.querySelectorAll('#{name}-headings, #{name}-rows tr')]"
            ".map(row => [...row.children].map(cell => cell.textContent))")
        return [dict(zip(titles, row)) for row in rows]

    def rows(self, name="function", key="Function"):
        return {row[key]: row for row in self.table(name)}

    def click(self, selector, text):
        """Clicks the first such element that starts with the text."""
        found = self.run("[...document.querySelectorAll(arguments[0])]"
                         ".find(each => each.textContent.startsWith(arguments[1]))", selector, text)
        self.run("arguments[0].scrollIntoView({block: 'center'})", found)
        found.click()

    def select(self, function):
        self.click("#function-rows .name", function)

    def choose(self, menu, label):
        self.click(f"#{menu} option", label)

    def press(self, *keys):
        self.browser.actions(self.browser.driver, duration=0).send_keys(*keys).perform()

    def search(self, text):
        self.run("document.getElementById('flame-canvas').focus()")
        self.press("/", text)
        return self.text("#matches")

    def point(self, selector, across, down, actions=None):
        """Moves the mouse to a share of an element's width, some pixels below its top."""
        size = self[selector].size
        offset = (int((across - 0.5) * size["width"]), int(down - size["height"] / 2))
        actions = actions or self.browser.actions(self.browser.driver, duration=0)
        return actions.move_to_element_with_offset(self[selector], *offset)

    def frame(self, depth, across=0.01):
        return self.point("#flame-canvas", across, (depth + 0.5) * ROW_HEIGHT)

    def tooltip(self, depth, across=0.01):
        self.frame(depth, across).move_by_offset(1, 0).perform()  # it may be there already
        return self["#tooltip"].text.splitlines()

    def drag(self, start, end):
        holding = self.point("#lane-canvas", start, 10).click_and_hold()
        self.point("#lane-canvas", end, 10, holding).release().perform()

    def pixels(self, canvas="flame-canvas"):
        return self.run(f"document.getElementById('{canvas}').toDataURL()")

    def colour(self, depth, across):
        """Red, green, blue and opacity, at the top of a frame."""
        return self.run("(canvas => [...canvas.getContext('2d').getImageData(arguments[0] * "
                        "canvas.width, arguments[1], 1, 1).data])"
                        "(document.getElementById('flame-canvas'))", across, depth * ROW_HEIGHT + 2)
