"""Debian's Chromium, headless, which can reach nothing but 127.0.0.1."""

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from support.waiting import wait_until

FLAGS = ["--headless=new", "--disable-gpu", "--disable-dev-shm-usage", "--window-size=1360,1000",
         "--no-sandbox",  # CI runs as root
         "--disable-background-networking", "--disable-component-update", "--no-proxy-server",
         "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


class Browser:
    def __init__(self, server):
        options = webdriver.ChromeOptions()
        for flag in FLAGS:
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        self.driver = webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options)
        self.url = f"http://{server.host}:{server.http_port}/"

    def close(self):
        self.driver.quit()

    def texts(self, selector):
        """Of the visible elements."""
        return self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])]"
            ".filter(each => each.checkVisibility()).map(each => each.textContent)", selector)

    def sees(self, selector, text):
        wait_until(lambda: text in self.texts(selector), f"{text!r} in {selector}")

    def click(self, selector, text):
        """The first of them with that text."""
        self.sees(selector, text)
        self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])]"
            ".find(each => each.checkVisibility() && each.textContent === arguments[1])",
            selector, text).click()

    def type(self, selector, text):
        control = self.driver.find_element(By.CSS_SELECTOR, selector)
        control.clear()
        control.send_keys(text)

    def log_in(self, user, password):
        self.sees("button", "Log in")
        self.type("[name=user]", user)
        self.type("[name=password]", password)
        self.click("button", "Log in")

    def errors(self):
        """Since the last call: exceptions and breaches of the security policy, not refused requests."""
        return [entry for entry in self.driver.get_log("browser")
                if entry["level"] == "SEVERE" and entry["source"] != "network"]
