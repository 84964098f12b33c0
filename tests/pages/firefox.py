"""The installed Firefox, driven by WebDriver BiDi under the names that Playwright uses.

Playwright can drive only its own patched build of Firefox, which is not what readers have.
"""

import base64
import json
import os
import shutil
import subprocess
import time
from contextlib import closing, contextmanager
from types import SimpleNamespace

import pytest
import websocket

_PATIENCE = 120  # seconds


def until(condition):
    deadline = time.monotonic() + _PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "Firefox did not get there in time"
        time.sleep(0.05)
    return result


class Tab:
    def __init__(self, socket, downloads):
        self._socket, self._downloads = socket, downloads
        self._call("session.new", capabilities={})
        self._context = self._call("browsingContext.getTree")["contexts"][0]["context"]

    def _call(self, method, **params):
        self._socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        reply = json.loads(self._socket.recv())
        assert reply["type"] == "success", reply
        return reply["result"]

    def goto(self, url):
        self._call("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def evaluate(self, expression):
        options = {"target": {"context": self._context}, "awaitPromise": True}
        reply = self._call("script.evaluate", expression=expression, userActivation=True, **options)
        assert reply["type"] == "success", reply
        return reply["result"].get("value")

    def pdf(self):
        reply = self._call("browsingContext.print", context=self._context, shrinkToFit=False)
        return base64.b64decode(reply["data"])

    @contextmanager
    def expect_download(self):
        download = SimpleNamespace()
        yield download
        file = until(lambda: [f for f in self._downloads.glob("*.csv") if f.stat().st_size])[0]
        download.value = SimpleNamespace(path=lambda: file)


@contextmanager
def tab(folder):
    """A tab whose profile and downloads are in `folder`."""
    program = os.environ.get("FIREFOX") or shutil.which("firefox-esr") or shutil.which("firefox")
    if program is None:
        pytest.skip("no Firefox on PATH; install it, or set FIREFOX")
    settings = {"browser.download.folderList": 2, "browser.download.dir": str(folder)}
    lines = (f"user_pref({json.dumps(k)}, {json.dumps(v)});\n" for k, v in settings.items())
    (folder / "user.js").write_text("".join(lines))
    command = [program, "--headless", "--profile", folder, "--remote-debugging-port", "0"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=os.environ | {"HOME": str(folder)}, **quiet) as process:
        try:
            server = folder / "WebDriverBiDiServer.json"
            port = json.loads(until(lambda: server.exists() and server.read_text()))["ws_port"]
            address = f"ws://127.0.0.1:{port}/session"
            socket = websocket.create_connection(address, _PATIENCE, suppress_origin=True)
            with closing(socket):
                yield Tab(socket, folder)
        finally:
            process.terminate()
