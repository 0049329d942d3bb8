"""The site builds with no broken link, and works in a browser on a desktop and on a phone."""

import re
import shutil
import sys
import tomllib
from functools import partial
from html import unescape
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import unquote, urldefrag, urljoin
from urllib.request import ProxyHandler, build_opener

import pytest
from playwright.sync_api import expect, sync_playwright

from helpers import ROOT, copy_checkout, execute, needs
from promptsteps import course

in_a_browser = needs("chromium")
S03 = "/lessons/s03_system_prompt/"


def build(clone):
    return execute([sys.executable, "publish/build_site.py"], cwd=clone)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    clone = copy_checkout(tmp_path_factory.mktemp("site") / "clone")
    result = build(clone)
    assert result.returncode == 0, result.stdout + result.stderr
    return clone / "site"


@pytest.fixture(scope="module")
def paths(site):
    return [
        f"/{file.relative_to(site)}".removesuffix("index.html") for file in site.rglob("index.html")
    ]


@pytest.fixture(scope="module")
def origin(site):
    handler = partial(SimpleHTTPRequestHandler, directory=site)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=[only_loopback, "--no-proxy-server"]
        )


@pytest.fixture(params=[1280, 375], ids=["desktop", "phone"])
def page(request, browser, origin):
    """A tab that fails its test on a script error, a missing file or a request to another host."""
    with browser.new_context(
        base_url=origin,
        viewport={"width": request.param, "height": 800},
        permissions=["clipboard-read", "clipboard-write"],
    ) as context:
        faults = []
        context.on("request", lambda r: r.url.startswith(origin) or faults.append(r.url))
        context.on("response", lambda r: r.status < 400 or faults.append(r.url))
        context.on("weberror", lambda error: faults.append(error.error.message))
        yield context.new_page()
    assert faults == []


def fetch(url):
    with build_opener(ProxyHandler({})).open(url) as response:
        return response.read().decode(errors="replace")


def test_every_link_in_the_built_pages_leads_somewhere(origin, paths):
    links = {
        urljoin(origin + path, unescape(link))
        for path in paths
        for link in re.findall(r'(?:href|src)="([^"]*)"', fetch(origin + path))
    }
    ours = [urldefrag(link) for link in links if link.startswith(origin)]
    assert len(ours) > len(paths) > len(course.lessons())
    for url, anchor in ours:
        text = fetch(url)
        assert not anchor or f'id="{unquote(anchor)}"' in text, (url, anchor)


@pytest.mark.parametrize("target", ["s99.md", "s01_agent_loop.md#nowhere"])
def test_a_broken_link_fails_the_build(tmp_path, target):
    clone = copy_checkout(tmp_path / "clone")
    with (clone / "lessons/index.md").open("a") as page:
        page.write(f"\n[Broken]({target})\n")
    result = build(clone)
    assert result.returncode != 0
    assert "lessons/index.md" in result.stderr


def test_the_menu_lists_every_page():
    nav = tomllib.loads((ROOT / "zensical.toml").read_text("utf-8"))["project"]["nav"]
    pages = [*ROOT.glob("lessons/**/*.md"), *ROOT.glob("docs/*.md")]
    listed = set(re.findall(r"[\w/-]+\.md", str(nav))) - {"index.md"}
    assert listed == {page.relative_to(ROOT).as_posix() for page in pages}


def test_public_files_are_served_as_they_are(site):
    for name in ("public/code/AGENTS.md", "public/examples/recipes.py"):
        assert (site / name).read_bytes() == (ROOT / name).read_bytes()


@in_a_browser
def test_every_page_fits_the_screen_and_is_fully_rendered(page, paths):
    for path in paths:
        page.goto(path)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), path
        assert page.evaluate("[...document.images].every(image => image.naturalWidth)"), path
        assert not re.search(r"```|\|---|\]\(", " ".join(page.locator("p").all_inner_texts())), path
        assert page.get_attribute("html", "lang") == ("zh-CN" if "/zh/" in path else "en")


@in_a_browser
def test_the_copy_button_copies_the_commands(page):
    page.goto(S03)
    page.locator(".language-sh").first.get_by_title("Copy to clipboard").click()
    copied = page.evaluate("navigator.clipboard.readText()")
    assert f"```sh\n{copied}\n```" in (ROOT / "lessons/s03_system_prompt.md").read_text("utf-8")


@in_a_browser
@pytest.mark.parametrize("path", [S03, "/lessons/zh/s03_system_prompt/"])
def test_the_script_downloads(page, path):
    page.goto(path)
    with page.expect_download() as download:
        page.locator("a[download]").click()
    assert download.value.suggested_filename == "s03_system_prompt.py"
    assert download.value.path().read_bytes() == course.find_lesson("s03").read_bytes()


def colour(page, selector, name="backgroundColor"):
    return page.locator(selector).first.evaluate(f"node => getComputedStyle(node).{name}")


@in_a_browser
def test_diffs_are_coloured_in_light_and_dark_mode(page):
    page.goto(S03)
    light = colour(page, "body")
    assert len({colour(page, part) for part in (".gi", ".gd", ".language-diff code")}) == 3
    page.get_by_title("Switch to dark mode").click()
    expect(page.locator("body")).not_to_have_css("background-color", light)
    assert len({colour(page, part) for part in (".gi", ".gd", ".language-diff code")}) == 3


@in_a_browser
def test_next_and_previous_follow_the_course(page):
    page.goto(S03)
    page.locator(".md-footer__link--next").click()
    expect(page.locator("h1")).to_contain_text("s04")
    page.locator(".md-footer__link--prev").click()
    expect(page.locator("h1")).to_contain_text("s03")


@in_a_browser
@pytest.mark.parametrize(("words", "found"), [("bubblewrap", "s12_guards"), ("注册表", "zh/s02")])
def test_search_finds_a_lesson(page, words, found):
    page.goto("/")
    page.locator(".md-search__button:visible, .md-header [for=__search]:visible").first.click()
    page.get_by_role("combobox").fill(words)
    expect(page.locator(f"ol a[href*='{found}']").first).to_be_visible()
