"""Chromium, driven over the DevTools protocol on a pair of pipes."""

import json
import os
import subprocess

from tests.support.local_pools import eventually

FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    *(["--no-sandbox"] if os.geteuid() == 0 else []),
]


class Browser:
    def __init__(self, profile):
        # It reads descriptor 3 and writes 4.
        shell = ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh"]
        command = [*shell, "chromium", *FLAGS, f"--user-data-dir={profile}"]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._unread, self._session = b"", {}
        self.requested = []
        tab = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **tab)
        self.call("Network.enable")
        self.call("Page.enable")

    def close(self):
        self._process.communicate()

    def call(self, method, **params):
        request = {"id": 1, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        self._process.stdin.flush()
        while "id" not in (message := self._receive()):
            if message["method"] == "Network.requestWillBeSent":
                self.requested.append(message["params"]["request"]["url"])
        return message["result"]

    def _receive(self):
        while b"\0" not in self._unread:
            more = self._process.stdout.read1()
            assert more, "Chromium has ended"
            self._unread += more
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)

    def value(self, script):
        reply = self.call("Runtime.evaluate", expression=script, returnByValue=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def open(self, url, width=1200):
        screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **screen)
        self.requested.clear()
        self.call("Page.navigate", url=url)
        eventually(lambda: self.value("document.readyState == 'complete' && location.href") == url)
        return self.value("document.body.innerText")

    def rows(self, section):
        """Return the rows that a section shows, each as its cells' text by heading."""
        found = f"[...document.querySelectorAll('#{section} .table tbody tr')]"
        cells = "[...row.cells].map(cell => [cell.dataset.label, cell.innerText])"
        rows = self.value(f"{found}.filter(row => row.checkVisibility()).map(row => {cells})")
        return [{heading: " ".join(text.split()) for heading, text in row} for row in rows]

    def tiles(self):
        return dict(zip(self.texts(".tiles dt"), self.texts(".tiles .value"), strict=True))

    def find(self, words, section="jobs"):
        """Type into the page's search, and return the rows that a section then shows."""
        self.value("document.querySelector('#search input').select()")
        self.call("Input.insertText", text=words)
        return self.rows(section)

    def click(self, selector):
        self.value(f"document.querySelector({json.dumps(selector)}).click()")

    def texts(self, selector):
        found = f"document.querySelectorAll({json.dumps(selector)})"
        return self.value(f"Array.from({found}, each => each.textContent.trim())")
