"""Headless Chromium, driven through the DevTools protocol over a pipe."""

import base64
import contextlib
import itertools
import json
import os
import select
import signal
import subprocess

from tests.rigs import COMMAND_TIMEOUT_S, SERVER_LIFETIME_S, require_program, scratch_folder

_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--remote-debugging-pipe",
]
_KEY_CODES = {"Enter": 13, "Tab": 9}


@contextlib.contextmanager
def chromium():
    program = require_program("chromium")
    with scratch_folder("chromium") as folder:
        flags = [*_FLAGS, f"--user-data-dir={folder}"]
        if os.geteuid() == 0:  # It refuses to start as root with its sandbox.
            flags.append("--no-sandbox")
        limit = ["timeout", "--signal=KILL", str(SERVER_LIFETIME_S)]
        # It reads commands from descriptor 3, and answers on 4.
        redirect = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh"]
        with subprocess.Popen(
            [*limit, *redirect, program, *flags, "about:blank"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, "TMPDIR": str(folder)},
            start_new_session=True,
        ) as process:
            try:
                yield Tab(process)
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)


class Tab:
    """A tab that is offline, and that records the errors and requests of its page."""

    def __init__(self, process):
        self._process = process
        self._numbers = itertools.count(1)
        self._unread = b""
        self._events = []
        self._session = {}
        target = self._call("Target.createTarget", url="about:blank")
        self._session = self._call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self._call(f"{domain}.enable")
        speeds = {"latency": 0, "downloadThroughput": -1, "uploadThroughput": -1}
        self._call("Network.emulateNetworkConditions", offline=True, **speeds)

    def open(self, path, *, scheme="light", width=1280, height=900):
        """`path` may be an address."""
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self._call("Emulation.setDeviceMetricsOverride", **size)
        preference = {"name": "prefers-color-scheme", "value": scheme}
        self._call("Emulation.setEmulatedMedia", features=[preference])
        # An address that differs only after its # would not be loaded anew.
        if "#" in self.address + str(path):
            self._load("Page.navigate", url="about:blank")
        self._load("Page.navigate", url=path if isinstance(path, str) else path.absolute().as_uri())

    def reload(self):
        self._load("Page.reload")

    def go(self, steps):
        """Back or forward, within the page."""
        self._move(f"history.go({steps})")

    def follow(self, fragment):
        """Change what follows the #, as a paste into the address bar does."""
        self._move(f"location.hash = {json.dumps(fragment)}")

    def _move(self, statement):
        wait = "addEventListener('popstate', () => setTimeout(done), {once: true})"
        script = f"new Promise(done => {{ {wait}; {statement}; }})"
        self._call("Runtime.evaluate", expression=script, awaitPromise=True)

    @property
    def address(self):
        return self.evaluate("location.href")

    def paste(self):
        """What is on the clipboard, as a box of text gets it."""
        box = "document.body.appendChild(document.createElement('textarea'))"
        self.evaluate(f"{box}.focus({{preventScroll: true}})")
        self.command("paste")
        return self.evaluate("{ const box = document.activeElement; box.remove(); box.value }")

    def command(self, name):
        """As its shortcut does, such as "copy"."""
        self._call("Input.dispatchKeyEvent", type="keyDown", commands=[name])

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self._call("Page.captureScreenshot")["data"]))

    @property
    def errors(self):
        return self._seen("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded")

    @property
    def requests(self):
        """Apart from the one for the page itself."""
        return [event["request"]["url"] for event in self._seen("Network.requestWillBeSent")][1:]

    def evaluate(self, expression):
        answer = self._call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def texts(self, selector):
        return self.evaluate(f"{_all(selector)}.map(node => node.textContent)")

    def click(self, selector, text=""):
        """Click with the mouse on the first match that holds `text`."""
        x, y = self.evaluate(
            f"{{ const node = {_all(selector)}"
            f".find(match => match.textContent.includes({json.dumps(text)}));"
            "node.scrollIntoView({block: 'center'}); const box = node.getBoundingClientRect();"
            "[box.x + box.width / 2, box.y + box.height / 2] }"
        )
        for kind in ("mousePressed", "mouseReleased"):
            self._call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def type(self, text):
        self._call("Input.insertText", text=text)

    def press(self, key):
        keys = {"key": key, "windowsVirtualKeyCode": _KEY_CODES[key]}
        self._call("Input.dispatchKeyEvent", type="keyDown", text=chr(_KEY_CODES[key]), **keys)
        self._call("Input.dispatchKeyEvent", type="keyUp", **keys)

    def _load(self, method, **params):
        self._events.clear()
        self._call(method, **params)
        while not self._seen("Page.loadEventFired"):
            self._events.append(self._receive())

    def _seen(self, *methods):
        return [event["params"] for event in self._events if event.get("method") in methods]

    def _call(self, method, **params):
        number = next(self._numbers)
        command = {"id": number, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(command).encode() + b"\0")
        self._process.stdin.flush()
        while (message := self._receive()).get("id") != number:
            self._events.append(message)
        assert "error" not in message, message
        return message["result"]

    def _receive(self):
        while b"\0" not in self._unread:
            ready, _, _ = select.select([self._process.stdout], [], [], COMMAND_TIMEOUT_S)
            chunk = os.read(self._process.stdout.fileno(), 1 << 20) if ready else b""
            assert chunk, f"Chromium ended, or was silent for {COMMAND_TIMEOUT_S} s."
            self._unread += chunk
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)


def _all(selector):
    return f"[...document.querySelectorAll({json.dumps(selector)})]"
