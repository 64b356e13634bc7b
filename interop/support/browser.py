"""Debian's Chromium, headless, which can reach nothing but 127.0.0.1."""

from urllib.parse import quote, urlencode

from selenium import webdriver
from selenium.webdriver import ActionChains
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from support.waiting import wait_until

MARKUP = "<img src=x onerror=alert(1)><b>\"'&amp;/#?%é"
WIDE, PHONE = (1360, 1000), (390, 800)
FLAGS = ["--headless=new", "--disable-gpu", "--disable-dev-shm-usage",
         "--no-sandbox",  # CI runs as root
         "--disable-site-isolation-trials", "--renderer-process-limit=1",  # starting a renderer costs more than most tests
         "--disable-background-networking", "--disable-component-update", "--no-proxy-server",
         "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
# While a dialog is open, a user can reach only what is in the topmost one.
VISIBLE = "[...document.querySelectorAll(arguments[0])].filter(each => each.checkVisibility({visibilityProperty: true}))"
USABLE = f"{VISIBLE}.filter(each => ([...document.querySelectorAll('dialog[open]')].at(-1) ?? document).contains(each))"


class Browser:
    def __init__(self):
        options = webdriver.ChromeOptions()
        for flag in FLAGS:
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        options.set_capability("acceptInsecureCerts", True)
        self.driver = webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options)
        self.url = None

    def close(self):
        self.driver.quit()

    def open(self, where, user="guest", password="guest"):
        """Loads the page of a server, or at a URL, afresh. Logs in unless `user` is None."""
        self.leave()
        self.url = where if isinstance(where, str) else f"http://{where.host}:{where.http_port}/"
        self.resize(WIDE)
        self.driver.get(self.url)
        if user is not None:
            self.log_in(user, password)
            self.sees("#user", user)

    def leave(self):
        if self.url:
            self.driver.execute_script("sessionStorage.clear()")
            self.driver.get("about:blank")
            self.url = None

    def resize(self, size):
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                                    {"width": size[0], "height": size[1], "deviceScaleFactor": 1, "mobile": False})

    def go(self, *path, **query):
        """To an address of the page, as a link would. The pointer is taken off any table."""
        address = "#/" + "/".join(quote(name, safe="") for name in path) + (f"?{urlencode(query)}" if query else "")
        self.look_away()
        self.driver.execute_async_script(
            "const [address, done] = arguments, before = location.href;"
            "addEventListener('hashchange', () => done(), {once: true});"
            "location.hash = address; if (location.href === before) done()", address)

    def refresh(self):
        """Refreshes the view now, rather than in two seconds."""
        self.driver.execute_async_script("import('./page/core/view.js').then(view => view.refreshNow()).then(arguments[0])")

    def texts(self, selector):
        """Of the visible elements."""
        return self.driver.execute_script(f"return {VISIBLE}.map(each => each.textContent)", selector)

    def rows(self, label):
        """Of the table with that title or plural noun, each as a dict by the columns' titles."""
        return self.driver.execute_script(
            "return [...document.querySelectorAll('table')].filter(each => each.ariaLabel === arguments[0])"
            ".flatMap(each => [...each.querySelectorAll('tbody tr:not(.gone)')]).map(row => Object.fromEntries("
            "[...row.querySelectorAll('[data-title]')].map(cell => [cell.dataset.title, cell.textContent])))", label)

    def sees(self, selector, text):
        self._waits_for(selector, text, lambda found: found == text)

    def sees_part(self, selector, text):
        self._waits_for(selector, text, lambda found: text in found)

    def _waits_for(self, selector, text, matches):
        try:
            wait_until(lambda: any(map(matches, self.texts(selector))), f"{text!r} in {selector}")
        except AssertionError as error:
            raise AssertionError(f"{error}; there is {self.texts(selector)}, and {self.errors()}") from None

    def find(self, selector, text=None, row=None):
        """The first usable one with that text, in a row that has a cell with the text `row`."""
        return wait_until(lambda: self.driver.execute_script(
            f"const [, text, row] = arguments; return {USABLE}.find(each => (text === null || each.textContent === text) &&"
            "(row === null || [...each.closest('tr')?.cells ?? []].some(cell => cell.textContent === row)))",
            selector, text, row), f"{selector} {text!r} {row!r}")

    def click(self, selector, text=None, row=None):
        self.point_at(selector, text, row).click().perform()

    def double_click(self, selector, text=None, row=None):
        self.point_at(selector, text, row).double_click().perform()

    def point_at(self, selector, text=None, row=None):
        element = self.find(selector, text, row)
        self.driver.execute_script("arguments[0].scrollIntoView({block: 'center', inline: 'center'})", element)
        ActionChains(self.driver, duration=0).move_to_element(element).perform()
        return ActionChains(self.driver, duration=0)

    def look_away(self):
        self.driver.execute_cdp_cmd("Input.dispatchMouseEvent", {"type": "mouseMoved", "x": 1, "y": 1})

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def type(self, selector, text):
        control = self.find(selector)
        control.clear()
        control.send_keys(text)

    def fill(self, **values):
        """A form's fields, by name: a text, the label of an option, or whether a checkbox is on."""
        for name, value in values.items():
            control = self.find(f"[name={name}]")
            if control.tag_name == "select":
                wait_until(lambda: [option for option in Select(control).options
                                    if option.get_property("textContent") == value], f"the option {value!r}")[0].click()
            elif isinstance(value, bool):
                if control.is_selected() != value:
                    control.click()
            else:
                self.type(f"[name={name}]", value)

    def add_entry(self, legend, key, value, kind="Text"):
        """To the field for an AMQP table that has this label."""
        field = self.find("legend", legend).find_element(By.XPATH, "..")
        field.find_element(By.XPATH, ".//button[.='Add an entry']").send_keys("\n")
        self.press(key, "\t", kind, "\t", value)

    def agree(self, *parts):
        """To the question that is asked, which must hold these texts."""
        question = self.find("dialog:has(> .question)").get_property("textContent")
        assert all(part in question for part in parts), question
        self.find("dialog button.danger").send_keys("\n")

    def log_in(self, user, password):
        self.type("#login [name=user]", user)
        self.type("#login [name=password]", password + "\n")

    def errors(self):
        """Since the last call: exceptions and breaches of the security policy, not refused requests."""
        return [entry for entry in self.driver.get_log("browser")
                if entry["level"] == "SEVERE" and entry["source"] != "network"]
