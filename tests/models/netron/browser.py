"""Netron in headless Chromium. Both run in a network namespace that has only loopback.

`start` runs this file there. Each line of its input is a call of a Browser's method, as JSON, and
it answers with what the page then shows.
"""

import functools
import http.server
import json
import re
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from types import SimpleNamespace

from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

LOOPBACK_ONLY = ["unshare", "--map-root-user", "--net"]
LOOPBACK_ONLY += ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"]

FLAGS = [
    "--headless",
    "--no-sandbox",  # it is root in the namespace
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1100,1000",
]

SURVEY = """
const all = (selector, read, root = document) => [...root.querySelectorAll(selector)].map(read);
const text = (element) => element.textContent;
return {
    failure: document.body.classList.contains('alert')
        ? text(document.getElementById('message-text')) : null,
    boxes: all('.graph-node', (box) => text(box.querySelector('.node-item-type text'))),
    weights: all('.node-argument > text', text).length,
    edges: document.querySelectorAll('.edge-path').length,
    shapes: all('.edge-label', text),
    path: all('.toolbar-path-name-button', text),
    sidebar: all('#sidebar-content .sidebar-item', (row) => [
        row.querySelector('.sidebar-item-name input').value,
        all('.sidebar-item-value-line', text, row).join(' ')]),
    scripts: document.scripts.length,
    requests: performance.getEntriesByType('resource').map((entry) => entry.name),
};
"""


def copy_netron(site):
    """As in its source tree, where it sends no telemetry and never asks for an update."""
    shutil.copytree(files("netron"), site)
    page = (site / "index.html").read_text()
    for name, content in (("version", "0.0.0"), ("date", "")):
        page, count = re.subn(rf'(<meta name="{name}" content=")[^"]*', rf"\g<1>{content}", page)
        assert count == 1
    (site / "index.html").write_text(page)


class QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


class Browser:
    def __init__(self, driver, site):
        self.driver, self.site, self.opened = driver, site, 0
        handler = functools.partial(QuietHandler, directory=site)
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.origin = f"http://127.0.0.1:{server.server_port}/"
        # Without this, Netron asks an outside service for the user's country.
        cookie = {"name": "consent", "value": "1", "url": self.origin}
        driver.execute_cdp_cmd("Network.setCookie", cookie)

    def wait(self, condition):
        return WebDriverWait(self.driver, 200, poll_frequency=0.1).until(lambda _: condition())

    def wait_for(self, selector):
        return self.wait(lambda: self.driver.find_elements(By.CSS_SELECTOR, selector))

    def parts_of(self, box):
        return self.wait_for(".graph-node")[box].find_elements(By.CSS_SELECTOR, ".node-item-type")

    def click(self, element):
        """By an event, since the element may lie outside the window or under the sidebar."""
        self.driver.execute_script(
            "arguments[0].dispatchEvent(new MouseEvent('click', {bubbles: true}))", element
        )

    def open(self, path):
        self.opened += 1
        name = f"view{self.opened}{Path(path).suffix}"
        shutil.copy(path, self.site / name)
        self.driver.get(f"{self.origin}index.html?url={name}")
        self.wait_for("body.default, body.alert")

    def inspect(self, box):
        self.click(self.parts_of(box)[0])
        self.wait_for("#sidebar-content .sidebar-item")

    def enter(self, box):
        """Clicks the button that opens a function."""
        _, button = self.parts_of(box)
        outside = self.survey()["path"]
        self.click(button)
        self.wait(lambda: self.survey()["path"] != outside)

    def photograph(self, path):
        self.driver.execute_async_script(
            "Promise.allSettled(document.getAnimations().map((a) => a.finished)).then(arguments[0])"
        )
        assert self.driver.save_screenshot(path)

    def survey(self):
        page = self.driver.execute_script(SURVEY)
        assert all(url.startswith(self.origin) for url in page.pop("requests"))
        return page


def serve(folder):
    assert [name for _, name in socket.if_nameindex() if is_up(name)] == ["lo"]
    copy_netron(folder / "site")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in [*FLAGS, f"--user-data-dir={folder / 'profile'}"]:
        options.add_argument(flag)
    service = webdriver.ChromeService(executable_path="/usr/bin/chromedriver")
    with webdriver.Chrome(options, service) as driver:
        browser = Browser(driver, folder / "site")
        for line in sys.stdin:
            method, argument = json.loads(line)
            getattr(browser, method)(argument)
            print(json.dumps(browser.survey()), flush=True)


def is_up(interface):
    return subprocess.check_output(["ip", "link", "show", "up", "dev", interface]) != b""


@contextmanager
def start(folder):
    """Yields a function that takes the name of a Browser's method and its argument."""
    line = [*LOOPBACK_ONLY, sys.executable, __file__, folder]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:

        def call(method, argument):
            print(json.dumps([method, argument], default=str), file=child.stdin, flush=True)
            answer = child.stdout.readline()
            assert answer, "the browser has failed; see its stderr"
            return SimpleNamespace(**json.loads(answer))

        yield call


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
