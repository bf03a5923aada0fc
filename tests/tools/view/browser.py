"""Headless Chromium with software WebGL, which can reach nothing but loopback."""

import io
import json
import os
import re
import shutil
from contextlib import contextmanager

from PIL import Image
from selenium import webdriver

CHROMIUM, DRIVER = shutil.which("chromium"), shutil.which("chromedriver")
_FLAGS = [
    "--headless=new",
    "--use-angle=swiftshader",
    "--enable-unsafe-swiftshader",
    "--disable-dev-shm-usage",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
# At its full frame rate, drawing in software takes every processor that it can get.
_FEW_FRAMES = """
window.requestAnimationFrame = draw => setTimeout(() => draw(performance.now()), 150);
window.cancelAnimationFrame = clearTimeout;
"""


def view_address(process):
    return process.wait_for(lambda: re.search(r"3D view: (http://127\.0\.0\.1:\d+)\n", process.log))[1]


class Browser:
    def __init__(self, driver):
        self.driver = driver

    def open(self, address):
        self.driver.get(f"{address}/?fixedDpr=1")  # Or viser blurs the picture to keep its frame rate.

    def text(self, element):
        return self.driver.execute_script(f"return document.getElementById('{element}')?.innerText ?? ''")

    def legend(self):
        return self.text("legend")

    def area(self, element):
        """Left, top, right and bottom, in pixels."""
        box = self.driver.execute_script(
            f"return document.getElementById('{element}').getBoundingClientRect()"
        )
        return tuple(round(box[edge]) for edge in ("left", "top", "right", "bottom"))

    def close_notices(self):
        """viser warns that WebGL is in software."""
        self.driver.execute_script(
            "document.querySelectorAll('#root [role=alert] button').forEach(b => b.click())"
        )

    def screenshot(self):
        return Image.open(io.BytesIO(self.driver.get_screenshot_as_png())).convert("RGB")

    def requested(self):
        """Every address that the page has asked the network for."""
        events = [json.loads(entry["message"])["message"] for entry in self.driver.get_log("performance")]
        urls = [event["params"].get("request", event["params"]).get("url", "") for event in events]
        return {url for url in urls if url.startswith(("http", "ws"))}


@contextmanager
def open_browser(width, height):
    options = webdriver.ChromeOptions()
    options.binary_location = CHROMIUM
    options.set_capability("goog:loggingPrefs", {"performance": "ALL"})
    for flag in _FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(DRIVER)) as driver:
        driver.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": _FEW_FRAMES})
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        yield Browser(driver)
