"""Headless Chromium, driven as a person would drive it."""

import base64
import shutil
import time
from collections.abc import Callable
from pathlib import Path

from selenium.webdriver import ActionChains, Chrome, ChromeOptions, ChromeService, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.remote.webelement import WebElement

# It only keeps a broken check from hanging.
DEADLINE_S = 120
# Only loopback can be reached. `rebound.test` stands for a site that has pointed its name there.
RESOLVER = "MAP rebound.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"
LOOKS = {"light": (1280, "light"), "dark": (1280, "dark"), "narrow": (360, "light")}


def expect(holds: object, what: str) -> None:
    if not holds:
        raise SystemExit(f"failed: {what}")


def eventually(what: str, probe: Callable[[], object]) -> None:
    started = time.monotonic()
    while not probe():
        expect(time.monotonic() - started < DEADLINE_S, what)
        time.sleep(0.2)


def installed(program: str) -> str:
    path = shutil.which(program)
    expect(path, f"{program} is on the PATH; Debian has it in chromium and chromium-driver")
    return str(path)


class Browser(Chrome):
    def __init__(self) -> None:
        options = ChromeOptions()
        options.binary_location = installed("chromium")
        # Chromium's sandbox does not start as root, which CI is.
        for flag in (
            "--headless=new",
            "--no-sandbox",
            "--no-proxy-server",
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--hide-scrollbars",
            f"--host-resolver-rules={RESOLVER}",
        ):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        super().__init__(options, ChromeService(installed("chromedriver")))
        self.look("light")

    def look(self, name: str) -> None:
        width, scheme = LOOKS[name]
        metrics = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        self.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        media = {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
        self.execute_cdp_cmd("Emulation.setEmulatedMedia", media)

    def one(self, selector: str) -> WebElement:
        return self.find_element(By.CSS_SELECTOR, selector)

    def all(self, selector: str) -> list[WebElement]:
        return self.find_elements(By.CSS_SELECTOR, selector)

    def text(self) -> str:
        return str(self.execute_script("return document.body?.innerText ?? ''"))

    def until_it_says(self, words: str) -> None:
        eventually(f"the page says {words!r}", lambda: words in self.text())

    def reload_until(self, url: str, words: str) -> None:
        def says() -> bool:
            self.get(url)
            return words in self.text()

        eventually(f"{url} says {words!r}", says)

    def press(self, *keys: str) -> None:
        ActionChains(self).send_keys(*keys).perform()

    def tab_to(self, selector: str) -> None:
        """Presses Tab until such an element has the focus, which must show at every stop."""
        for _ in range(60):
            self.press(Keys.TAB)
            found, outline = self.execute_script(
                "const it = document.activeElement;"
                "return [it.matches(arguments[0]), getComputedStyle(it).outlineStyle]",
                selector,
            )
            expect(outline != "none", f"the focus shows on the way to {selector}")
            if found:
                return
        expect(False, f"Tab reaches {selector}")

    def complaints(self) -> list[str]:
        """What the browser has logged since it was last asked, such as a breach of the page's policy."""
        return [entry["message"] for entry in self.execute("getLog", {"type": "browser"})["value"]]

    def photograph(self, file: Path) -> None:
        size = self.execute_cdp_cmd("Page.getLayoutMetrics", {})["cssContentSize"]
        whole = {"captureBeyondViewport": True, "clip": {**size, "scale": 1}}
        file.write_bytes(base64.b64decode(self.execute_cdp_cmd("Page.captureScreenshot", whole)["data"]))
