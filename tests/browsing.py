"""The built site, served under a sub-path as GitHub Pages does, and a browser to read it."""

import shutil
import sys
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from playwright.sync_api import expect, sync_playwright

from helpers import commit, copy_checkout, execute, needs

in_a_browser = [needs("chromium"), needs("npm")]
DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 720}


def build(clone):
    return execute([sys.executable, "publish/build_site.py"], timeout=600, cwd=clone)


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    clone = commit(copy_checkout(tmp_path_factory.mktemp("site") / "clone"))
    (clone / ".env").write_text("ANTHROPIC_API_KEY=not-for-the-archive\n")
    result = build(clone)
    assert result.returncode == 0, result.stdout + result.stderr
    return clone / "site"


@pytest.fixture(scope="session")
def base(site):
    class Host(SimpleHTTPRequestHandler):
        error_message_format = (site / "404.html").read_text("utf-8").replace("%", "%%")

    handler = partial(Host, directory=site.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/site/"
        server.shutdown()


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=[only_loopback, "--no-proxy-server"]
        )


@pytest.fixture
def tab(request, browser, base):
    with watched_tab(browser, base, getattr(request, "param", DESKTOP)) as tab:
        yield tab


@contextmanager
def watched_tab(browser, base, viewport):
    """A tab that fails its test on a script error, a missing file or a request outside the site."""
    with browser.new_context(
        base_url=base,
        viewport=viewport,
        permissions=["clipboard-read", "clipboard-write"],
    ) as context:
        faults = []
        context.on("request", lambda r: r.url.startswith(base) or faults.append(r.url))
        context.on("response", lambda r: r.status < 400 or faults.append(r.url))
        context.on("weberror", lambda error: faults.append(error.error.message))
        yield context.new_page()
    assert faults == []


both_widths = pytest.mark.parametrize("tab", [DESKTOP, PHONE], ids=["wide", "phone"], indirect=True)
on_a_phone = pytest.mark.parametrize("tab", [PHONE], ids=["phone"], indirect=True)


def style(tab, selector, name="backgroundColor"):
    return tab.locator(selector).first.evaluate(f"node => getComputedStyle(node).{name}")


def fits_the_screen(tab):
    return tab.evaluate("document.documentElement.scrollWidth <= innerWidth")
