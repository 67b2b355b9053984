"""A report in Chromium, used as a reader would: with real key presses and clicks."""

import json
import re

SHIFT, CONTROL = 8, 2
KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27, "ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40}
AFTER_PAINTING = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
COMPLAINTS = ("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded", "Page.javascriptDialogOpening")


def data_of(path):
    return json.loads(re.search(r'<script type="application/json" id="data">(.*?)</script>', path.read_text())[1])


class Page:
    def __init__(self, browser, path, scheme="light", width=1280):
        self.browser = browser
        self.url = path.as_uri()
        for domain in ("Runtime", "Log", "Network"):
            browser.call(f"{domain}.enable")
        browser.call("Emulation.setFocusEmulationEnabled", enabled=True)
        browser.call("Emulation.setDeviceMetricsOverride", width=width, height=900, deviceScaleFactor=1, mobile=False)
        browser.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        browser.open(self.url)
        self.settle()

    def settle(self):
        self.browser.evaluate(AFTER_PAINTING)

    def complaints(self):
        """Whatever reached the console, and every request but that for the page itself."""
        self.settle()
        events = self.browser.events
        urls = [e["params"]["request"]["url"] for e in events if e.get("method") == "Network.requestWillBeSent"]
        assert self.url in urls, "requests are not being watched"
        return [e for e in events if e.get("method") in COMPLAINTS] + [url for url in urls if url != self.url]

    def each(self, selector, expression):
        return self.browser.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map(e => {expression})")

    def texts(self, selector):
        return self.each(selector, "e.innerText")

    def text(self, selector):
        return self.texts(selector)[0]

    def picture(self, selector):
        return self.each(f"{selector} canvas", "e.toDataURL()")[0]

    def column(self, table, title):
        place = self.texts(f'table[aria-label="{table}"] th').index(title) + 1
        return self.texts(f'table[aria-label="{table}"] td:nth-child({place})')

    def point(self, selector, text=None, across=0.5, down=0.5):
        """Scrolls to the first element that matches, and gives a place in it."""
        script = f"""{{
            const found = [...document.querySelectorAll({json.dumps(selector)})]
                .find(e => e.checkVisibility() && [null, e.innerText].includes({json.dumps(text)}));
            found.scrollIntoView({{block: "center"}});
            const box = found.getBoundingClientRect();
            ({{x: box.left + box.width * {across}, y: box.top + box.height * {down}}})
        }}"""
        return self.browser.evaluate(script)

    def mouse(self, kind, **details):
        self.browser.call("Input.dispatchMouseEvent", type=kind, **details)

    def click(self, *where, **place):
        self.drag(self.point(*where, **place), 0)

    def drag(self, point, pixels):
        end = point | {"x": point["x"] + pixels}
        self.mouse("mousePressed", button="left", clickCount=1, **point)
        self.mouse("mouseMoved", button="left", buttons=1, **end)
        self.mouse("mouseReleased", button="left", clickCount=1, **end)

    def press(self, *keys, modifiers=0):
        for key in keys:
            typed = {"text": key} if len(key) == 1 else {"text": "\r"} if key == "Enter" else {}
            details = {"key": key, "modifiers": modifiers, "windowsVirtualKeyCode": KEY_CODES.get(key, 0)}
            self.browser.call("Input.dispatchKeyEvent", type="keyDown", **details, **typed)
            self.browser.call("Input.dispatchKeyEvent", type="keyUp", **details)

    def tab_to(self, selector):
        for _ in range(200):
            self.press("Tab")
            if any(self.each(selector, "e === document.activeElement")):
                return
        raise AssertionError(f"Tab never reaches {selector}")

    def chosen(self):
        return self.each("#filter", "e.value")[0]
