"""Headless Chromium, driven by what a user sees: the text of buttons, labels and links."""

import os
import shutil
from collections.abc import Callable
from typing import Any

from servers import free_port, skip_all, wait_until

try:
    from selenium import webdriver
    from selenium.common.exceptions import ElementClickInterceptedException, StaleElementReferenceException
    from selenium.webdriver.chrome.service import Service
    from selenium.webdriver.remote.webelement import WebElement
except ImportError:
    skip_all("python3-selenium")
if not shutil.which("chromium") or not shutil.which("chromedriver"):
    skip_all("chromium and chromium-driver")

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --no-proxy-server --disable-dev-shm-usage --window-size=1280,1400"
)

# While a dialog is open, a user can reach nothing else.
SCOPE = "const scope = [...document.querySelectorAll('dialog[open]')].at(-1) ?? document.body;"
FIND = (
    SCOPE
    + """
    const [selector, text, row] = arguments;
    if (scope.querySelector("[aria-busy]")) return null; // things still move
    const labelOf = (each) => each.labels?.[0]?.querySelector("span") ?? each.labels?.[0] ?? each;
    const isInRow = (each) => !row || each.closest("tr")?.textContent.includes(row);
    return [...scope.querySelectorAll(selector)]
        .filter((each) => !each.disabled && each.checkVisibility() && isInRow(each))
        .findLast((each) => (each.ariaLabel ?? labelOf(each).textContent) === text);
    """
)

# A refresh may move an element between the aim and the click. Such a click does nothing, and AIM's caller learns of it.
AIM = """
    const [wanted] = arguments;
    window.hasHit = false;
    window.judgeClick = (event) => {
        if (wanted.contains(event.target)) return void (window.hasHit = true);
        event.preventDefault();
        event.stopPropagation();
    };
    addEventListener("click", judgeClick, true);
"""
END_AIM = "removeEventListener('click', window.judgeClick, true); return window.hasHit"


class Browser:
    def __init__(self) -> None:
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        options.ignore_local_proxy_environment_variables()
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        for flag in FLAGS.split() + ["--no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(flag)
        self.driver = webdriver.Chrome(service=Service(shutil.which("chromedriver"), free_port()), options=options)
        self.script = self.driver.execute_script

    def text(self) -> str:
        return self.script(SCOPE + "return scope.innerText")

    def wait(self, condition: Callable[[], Any], what: str = "") -> Any:
        return wait_until(condition, lambda: f"{what}; the page says:\n{self.text()}")

    def sees(self, *texts: str) -> None:
        """The page refreshes at once when its tab is shown, which spares the test the wait for its timer."""

        def has_all() -> bool:
            shown = self.text()
            if all(text in shown for text in texts):
                return True
            self.script("document.dispatchEvent(new Event('visibilitychange'))")
            return False

        self.wait(has_all, f"wanted {texts}")

    def go(self, address: str) -> None:
        self.driver.execute_async_script(
            """const [address, done] = arguments;
            history.replaceState(null, "", "#elsewhere");
            addEventListener("hashchange", () => setTimeout(done), {once: true});
            location.hash = address;""",
            address,
        )

    def find(self, selector: str, text: str, row: str = "") -> WebElement:
        return self.wait(lambda: self.script(FIND, selector, text, row), f"wanted {selector} {text!r}")

    def click(self, text: str, row: str = "") -> None:
        def has_clicked() -> bool:
            element = self.find("button, a, summary, input[type=checkbox]", text, row)
            try:
                self.script(AIM, element)
                element.click()
            except (ElementClickInterceptedException, StaleElementReferenceException):
                self.script(END_AIM)
                return False
            return self.script(END_AIM)

        self.wait(has_clicked, f"wanted to click {text!r}")

    def fill(self, label: str, text: str) -> None:
        self.find("input, textarea, select", label).send_keys(text)

    def confirm(self, text: str) -> None:
        self.click(text)
        self.wait(lambda: self.script("return !document.querySelector('dialog[open] form')"), "the dialog stays")

    def press(self, *keys: str) -> None:
        webdriver.ActionChains(self.driver, duration=0).send_keys(*keys).perform()

    def errors(self) -> list[str]:
        """Exceptions and breaches of the content security policy. A call that was refused is not one."""
        return [entry["message"] for entry in self.driver.get_log("browser") if entry["source"] != "network"]
