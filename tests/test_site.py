"""The site builds with no broken link, and works in a browser on a desktop and on a phone."""

import re
import shutil
import sys
import sysconfig
import tomllib
import zipfile
from html import unescape
from urllib.parse import unquote, urldefrag, urljoin

import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import expect

import promptsteps
from browsing import both_widths, build, fits_the_screen, in_a_browser, on_a_phone, style
from helpers import ROOT, commit, copy_checkout, execute, write
from promptsteps.tooling.tutor import course, diffs

pytestmark = [pytest.mark.slow, *in_a_browser]
S03 = "lessons/s03_system_prompt/"
CORE = [f"lessons/{script.stem}/" for script in course.lessons()[:3]]
GUARDS = "source/agents/promptsteps/production/guards.py/"


@pytest.fixture(scope="module")
def paths(site):
    return [file.relative_to(site).as_posix()[:-10] for file in site.rglob("index.html")]


def article(site, path):
    return BeautifulSoup((site / path / "index.html").read_text("utf-8"), "html.parser").article


def test_every_link_in_the_built_pages_leads_somewhere(site, paths):
    links = {
        urljoin(f"{site.as_uri()}/{path}", unescape(link))
        for path in paths
        for link in re.findall(r'(?:href|src)="([^"]*)"', (site / path / "index.html").read_text())
    }
    ours = [urldefrag(link) for link in links if not link.startswith("http")]
    assert len(ours) > len(paths) > len(course.lessons())
    for url, anchor in ours:
        assert url.startswith(site.as_uri()), url
        file = site / unquote(url).removeprefix(unquote(site.as_uri())).lstrip("/")
        assert url.endswith("/") == file.is_dir(), url  # A plain host would have to redirect.
        text = (file / "index.html" if file.is_dir() else file).read_text(errors="replace")
        assert not anchor or f'id="{unquote(anchor)}"' in text, (url, anchor)


@pytest.fixture(scope="module")  # So that npm, like the real build, has the user's settings.
def broken_build(tmp_path_factory):
    clone = commit(copy_checkout(tmp_path_factory.mktemp("broken") / "clone"))
    write(clone, {"docs/a.md": "# A\n\n[x](s99.md)", "docs/b.md": "# B\n\n[x](api.md#nowhere)"})
    return build(clone)


def test_a_broken_link_fails_the_build(broken_build):
    assert broken_build.returncode != 0
    assert "docs/a.md" in broken_build.stderr
    assert "docs/b.md" in broken_build.stderr


def test_no_page_names_the_folder_that_it_was_built_in(site):
    for file in [*site.rglob("*.html"), *site.rglob("*.svg"), site / "search/index.json"]:
        assert not re.search(rf"{site.parent}|/tmp/tmp\w{{8}}", file.read_text("utf-8")), file


def test_public_files_are_served_as_they_are(site):
    for name in ("public/code/AGENTS.md", "public/examples/recipes.py", "public/agent.py"):
        assert (site / name).read_bytes() == (ROOT / name).read_bytes()


def test_an_exercise_is_shown_and_served_unsolved(site):
    name = "public/exercises/s03_join_parts.py"
    given = course.given("s03_join_parts")
    assert article(site, f"source/{name}").pre.text == (site / name).read_text() == given


@pytest.mark.parametrize("script", course.lessons(), ids=lambda script: script.stem)
def test_a_lesson_links_to_all_the_code_that_it_teaches(site, script):
    lesson = article(site, f"lessons/{script.stem}")
    links = {urldefrag(a["href"]).url.strip("./") for a in lesson.select("a[href]")}
    for file in [script, *diffs.idea(script)]:
        path = f"source/{file.relative_to(ROOT)}"
        assert path in links
        assert article(site, path).pre.text == file.read_text("utf-8")
        assert article(site, path).select(".k")  # A highlighted keyword.
    for excerpt in lesson.select(".language-python, .language-markdown"):
        assert excerpt.find_previous_sibling().select("a[href*='source/']")
    for option in lesson.select("span.whole"):
        assert option.text.startswith(("--retry", "--noproxy")) or "--" not in option.text


@pytest.mark.parametrize(
    ("lesson", "mention", "line"),
    [
        ("playground", "ContextBuilder", "class ContextBuilder:"),
        ("s10_budget", "Budget", "class Budget("),
        ("s12_guards", "RepeatStop", "class RepeatStop("),
        ("s12_guards", "TextChecks", "class TextChecks("),
        ("s01_agent_loop", "shown", "def shown("),
    ],
)
def test_a_name_leads_to_its_definition(tab, lesson, mention, line):
    tab.goto(f"lessons/{lesson}/")
    tab.get_by_role("link", name=mention, exact=True).first.click()
    expect(tab.locator(":target")).to_contain_text(line)
    expect(tab.locator(":target")).to_be_in_viewport()


@both_widths
def test_an_option_leads_to_its_reference(tab):
    tab.goto("lessons/s10_budget/")
    tab.locator(".language-sh").get_by_role("link", name="--budget").first.click()
    expect(tab.locator("tr:has(:target)")).to_contain_text("Limit the system prompt")
    expect(tab.locator("tr:has(:target)")).to_be_in_viewport()


@both_widths
def test_every_page_fits_the_screen_and_is_fully_rendered(tab, paths):
    asked = []
    tab.on("request", lambda request: asked.append(request.url))
    pages = [path for path in paths if not path.startswith("source/") and "playground" not in path]
    for path in [*pages, "source/", GUARDS]:
        tab.goto(path)
        assert fits_the_screen(tab), path
        assert tab.evaluate("[...document.images].every(image => image.naturalWidth)"), path
        prose = " ".join(tab.locator("p").all_inner_texts())
        assert not re.search(r"```|\|---|\]\(|\{ \.", prose), path
        assert tab.get_attribute("html", "lang") == ("zh" if "/zh/" in path else "en")
    assert not [url for url in asked if "playground" in url]  # No other page loads Pyodide.


@on_a_phone
def test_the_first_screen_has_a_way_to_start(tab):
    tab.goto("")
    for name in ("Try it in your browser", "Start the course"):
        expect(tab.get_by_role("link", name=name)).to_be_in_viewport(ratio=1)


@pytest.mark.parametrize("width", [1280, 1600, 2000])
def test_the_cores_code_is_not_clipped(tab, width):
    tab.set_viewport_size({"width": width, "height": 800})
    for path in CORE:
        tab.goto(path)
        blocks = tab.locator("pre > code")
        assert not any(blocks.evaluate_all("all => all.map(c => c.scrollWidth > c.clientWidth)"))


@on_a_phone
def test_the_pictures_are_readable(tab):
    tab.goto(CORE[0])
    loop = tab.locator(".language-text code").first
    assert loop.evaluate("code => code.scrollWidth <= code.clientWidth")
    svg = (ROOT / "public/pictures/prompt.svg").read_text("utf-8")
    drawn_width, font_size = (re.search(p, svg)[1] for p in (r"0 0 (\d+)", r"font-size: (\d+)px"))
    tab.goto(S03)
    scale = tab.locator("article img").bounding_box()["width"] / int(drawn_width)
    assert int(font_size) * scale >= 12


@on_a_phone
@pytest.mark.parametrize("path", ["docs/command-line/", "lessons/s13_evals/", ""])
def test_no_option_is_broken_across_lines(tab, path):
    tab.goto(path)
    lines = tab.evaluate(
        """() => {
          const article = document.querySelector("article"), found = [];
          const walker = document.createTreeWalker(article, NodeFilter.SHOW_TEXT);
          while (walker.nextNode())
            for (const { 0: option, index } of walker.currentNode.data.matchAll(/--\\w[\\w-]*/g)) {
              const range = new Range();
              range.setStart(walker.currentNode, index);
              range.setEnd(walker.currentNode, index + option.length);
              found.push(range.getClientRects().length);
            }
          return found;
        }"""
    )
    assert set(lines) == {1}


@both_widths
def test_the_copy_button_is_clear_of_the_code_and_copies_it(tab):
    tab.goto(S03)
    block = tab.locator(".language-sh").nth(1)
    button, code = block.get_by_title("Copy to clipboard"), block.locator("code").bounding_box()
    assert button.bounding_box()["x"] >= code["x"] + code["width"] - 0.5
    assert min(button.bounding_box()["width"], button.bounding_box()["height"]) >= 44
    button.click()
    copied = tab.evaluate("navigator.clipboard.readText()")
    assert "--show-prompt" in copied
    assert f"```sh\n{copied}\n```" in (ROOT / "lessons/s03_system_prompt.md").read_text("utf-8")


def download(tab, link):
    with tab.expect_download() as started:
        link.click()
    return started.value


@pytest.mark.parametrize("path", [S03, "lessons/zh/s03_system_prompt/"])
def test_the_script_downloads_and_says_what_it_needs(tab, path):
    tab.goto(path)
    script = download(tab, tab.locator("a[download]"))
    assert script.suggested_filename == "s03_system_prompt.py"
    assert script.path().read_bytes() == course.find_lesson("s03").read_bytes()
    expect(tab.locator(".byline a[href$='#install']")).to_be_visible()
    tab.locator(".byline").get_by_role("link", name="agent.py").click()
    alone = download(tab, tab.locator("a[download]"))
    assert alone.path().read_bytes() == (ROOT / "public/agent.py").read_bytes()


@pytest.mark.parametrize(
    ("suffix", "script"), [(".zip", "promptsteps/agents"), (".whl", "promptsteps/scripts")]
)
def test_the_course_downloads_and_runs(tab, tmp_path, suffix, script):
    tab.goto("")
    tab.get_by_role("link", name="a download").click()
    file = download(tab, tab.locator(f"a[download][href$='{suffix}']"))
    assert file.suggested_filename.startswith("promptsteps")
    with zipfile.ZipFile(file.path()) as archive:
        assert not [name for name in archive.namelist() if name.endswith("/.env")]
        archive.extractall(tmp_path)
    write(tmp_path, {"AGENTS.md": "Warm the pot."})
    s03 = f"{script}/s03_system_prompt.py"
    run = (
        f"import runpy, promptsteps; print(promptsteps); runpy.run_path({s03!r}, None, '__main__')"
    )
    home = tmp_path / script if suffix == ".zip" else tmp_path
    command = [sys.executable, "-P", "-c", run, "--show-prompt"]
    result = execute(command, cwd=tmp_path, env={"PYTHONPATH": str(home)})
    assert str(home / "promptsteps/__init__.py") in result.stdout, result.stderr
    assert "Warm the pot." in result.stdout


def test_diffs_are_coloured_in_light_and_dark_mode(tab):
    tab.goto(S03)
    expect(tab.locator(".language-diff")).to_be_hidden()
    tab.get_by_text("The whole change").click()
    light = style(tab, "body")
    assert len({style(tab, part) for part in (".gi", ".gd", ".language-diff code")}) == 3
    tab.get_by_title("Switch to dark mode").click()
    expect(tab.locator("body")).not_to_have_css("background-color", light)
    assert len({style(tab, part) for part in (".gi", ".gd", ".language-diff code")}) == 3


@pytest.mark.parametrize("path", ["lessons/", "lessons/playground/", *CORE])
def test_the_language_switch_works_both_ways(tab, base, path):
    tab.goto(path)
    tab.locator("article").get_by_role("link", name="简体中文").click()
    expect(tab).to_have_url(base + path.replace("lessons/", "lessons/zh/"))
    tab.locator("article").get_by_role("link", name="English").click()
    expect(tab).to_have_url(base + path)


@pytest.mark.parametrize("folder", ["lessons/", "lessons/zh/"])
def test_next_follows_the_course_in_each_language(tab, base, folder):
    tab.goto(folder)
    pages = [*(script.stem for script in course.lessons()[:3]), "ignored_rule"]
    pages += [] if "zh" in folder else ["build_your_own", "full_size_prompt", "teach_a_team"]
    for path in [*(folder + page for page in pages), "lessons/s04_builders"]:
        tab.locator(".md-footer__link--next").click()
        expect(tab).to_have_url(f"{base}{path}/")


def test_a_chinese_reader_opens_an_exercise_copies_it_and_goes_back(tab, base):
    tab.goto("lessons/zh/s03_system_prompt/")
    item = tab.locator("li", has_text="exercises/s03_see_edits.py").last
    expect(item.get_by_role("link")).to_have_count(1)  # Its ContextBuilder is not s03's.
    item.get_by_role("link").click()
    tab.get_by_title("Copy to clipboard").click()
    copied = tab.evaluate("navigator.clipboard.readText()")
    assert copied == course.given("s03_see_edits")
    tab.get_by_role("link", name="s03 中文版").click()
    expect(tab).to_have_url(f"{base}lessons/zh/s03_system_prompt/")


def test_a_mistyped_address_leads_home(browser, base):
    with browser.new_context() as context:
        tab = context.new_page()
        assert tab.goto(f"{base}lessons/s03/typo").status == 404
        expect(tab.get_by_role("link", name="Go to the course")).to_have_attribute("href", base)


def open_search(tab, path):
    tab.goto(path)
    tab.click("#search-button")


def results(tab, words):
    """Clear the list first, so that no result of the last search is taken for this one's."""
    tab.get_by_role("combobox").fill("zzzzzzzz")
    expect(tab.locator("#search [role=status]")).to_have_text(re.compile("No results|没有结果"))
    tab.get_by_role("combobox").fill(words)
    return tab.get_by_role("option").evaluate_all("all => all.map(link => link.href)")


def first_three(tab, words):
    return " ".join(results(tab, words)[:3])


def test_the_chinese_pages_have_chinese_controls(tab):
    open_search(tab, "lessons/zh/s03_system_prompt/")
    for title in ("复制", "切换到深色模式", "本节的链接"):
        expect(tab.get_by_title(title).first).to_be_attached()
    expect(tab.get_by_role("combobox", name="搜索")).to_be_visible()
    assert "/site/lessons/zh/s02" in first_three(tab, "注册表")
    assert "/site/lessons/zh/s03" in first_three(tab, "AGENTS.md")


TAUGHT_IN = {
    "AGENTS.md": "s03",
    "claude.md": "s03",
    "SKILL.md": "s08",
    "guards.py": "s12",
    "--explain": "s04",
    "--budget": "s10",
    "--mode": "s11",
    "show-prompt": "s01",
    "Agent": "s06",
    "on_acting": "s06",
    "Budget": "s10",
    "TextChecks": "s12",
    "bubblewrap": "s12",
    "cache": "s05",
    "kit.read_if_present": "s03",
    "build_system_prompt()": "s03",
}


@both_widths
def test_search_finds_the_lesson_that_teaches_a_name(tab):
    open_search(tab, "")
    for words, lesson in TAUGHT_IN.items():
        found = first_three(tab, words)
        assert f"/site/lessons/{lesson}" in found, words
        assert not found.split()[0].count("/source/"), words
    assert "/docs/models/" in first_three(tab, ".env")


def test_a_query_that_names_a_page_finds_it_first(tab, base):
    open_search(tab, "")
    for name in ("ContextBuilder", "ToolRegistry"):
        assert results(tab, name.lower()) == results(tab, name) != []
    for words, page in {
        "s7": "lessons/s07_workspace/",
        "S12": "lessons/s12_guards/",
        "lesson 3": S03,
        "lesson three": S03,
        "第三课": "lessons/zh/s03_system_prompt/",
        "第 2 课": "lessons/zh/s02_tools/",
        "budget.py": "lessons/s10_budget/",
        "agent.py": "docs/command-line/#agentpy",
        "engine.py": "source/agents/promptsteps/local/engine.py/",
        "install": "lessons/#install",
        "安装": "lessons/zh/#install",
    }.items():
        assert results(tab, words)[0].startswith(base + page), words


def test_an_excerpt_is_a_sentence_of_the_section_that_its_result_opens(tab, base, site):
    open_search(tab, "")
    for words in ("系统提示词", "memory", "prompt is too long"):
        for url in results(tab, words)[:3]:
            excerpt = tab.locator(f"#results a[href='{url}'] small").text_content().strip("… ")
            path, anchor = urldefrag(url.removeprefix(base))
            page = article(site, path)
            start = page.find(id=anchor) if anchor else page.h1
            below = " ".join(" ".join(tag.text for tag in start.find_next_siblings()).split())
            assert len(excerpt) > 10 and excerpt in below and "由模型译自" not in excerpt, url


@pytest.mark.parametrize(
    ("page", "queries"),
    [
        ("s13_evals", ["evaluate", "test my prompt", "compare two prompts"]),
        ("s05_cache", ["cheaper", "save money"]),
        ("s07_workspace", ["remember things between chats"]),
        ("s15_service", ["deploy"]),
        ("teach_a_team", ["workshop"]),
        ("s02_tools", ["add a tool"]),
    ],
)
def test_a_page_is_found_by_words_that_it_does_not_hold(tab, page, queries):
    open_search(tab, "")
    assert [words for words in queries if f"/lessons/{page}/" not in first_three(tab, words)] == []


def test_a_pieces_link_leads_to_its_line(tab):
    tab.goto(S03)
    tab.locator(".caption a").nth(1).click()
    expect(tab.locator(":target")).to_contain_text("def _runtime_context")


@on_a_phone
def test_on_a_phone_the_agenda_fits_and_its_install_is_one_block(tab):
    tab.goto("lessons/teach_a_team/")
    assert tab.locator("table").evaluate("it => it.getBoundingClientRect().right <= innerWidth")
    tab.get_by_role("link", name="Install the course without a model").click()
    block = tab.locator("#without-a-model ~ .language-sh").first
    expect(block).to_contain_text("pip install -q -e .\npromptsteps practice")


def test_everyday_words_find_approval_guards_and_the_free_model(tab):
    open_search(tab, "")
    found = first_three(tab, "stop it from deleting my files")
    assert "/s02_tools/" in found and "/s12_guards/" in found
    assert "/docs/models/" in first_three(tab, "can I run it without paying for a key")


@on_a_phone
def test_a_plain_word_finds_the_learners_section_and_a_tap_shows_it(tab):
    open_search(tab, "lessons/")
    for words, place in {
        "install": "#install",
        "hint": "#exercises-hints-and-solutions",
        "system prompt": "s03_system_prompt/",
        "api key": "#with-an-api-key",
        "uninstall": "#uninstall",
    }.items():
        assert f"/site/lessons/{place}" in first_three(tab, words), words
    tab.get_by_role("option").first.click()
    expect(tab.locator("#uninstall")).to_be_in_viewport()
    tab.locator("#uninstall").click()  # This fails while the search covers the page.


def test_search_finds_every_option_api_name_and_script(tab):
    reference = (ROOT / "docs/command-line.md").read_text("utf-8")
    pages = dict.fromkeys(re.findall(r"--\w[\w-]+", reference), "/docs/command-line/")
    pages |= dict.fromkeys(promptsteps.__all__, "/docs/api/")
    pages |= {script.name: f"/lessons/{script.stem}/" for script in course.lessons()}
    open_search(tab, "")
    for name, page in pages.items():
        assert page in first_three(tab, name), name


@pytest.mark.parametrize(("half", "least"), [("tried", 27), ("kept_back", 16)])
def test_search_answers_a_newcomers_questions(tab, base, half, least):
    questions = tomllib.loads((ROOT / "tests/search_questions.toml").read_text("utf-8"))[half]
    open_search(tab, "")
    missed = []
    for question, right in questions.items():
        pages = [urldefrag(url).url.removeprefix(base) for url in results(tab, question)]
        assert len(pages) == len(set(pages))
        missed += [] if set(pages[:3]) & set(right) else [(question, pages[:3])]
    print(f"{half}: {len(questions) - len(missed)} of {len(questions)}. Missed: {missed}")
    assert len(questions) - len(missed) >= least


@both_widths
def test_typing_before_the_index_loads_and_enter_on_this_page(tab):
    held = []
    tab.route("**/index.json", lambda route: held.append(route))
    tab.goto("lessons/")
    with tab.expect_request("**/index.json"):
        tab.keyboard.press("/")
    tab.keyboard.type("uninstall")
    expect(tab.locator("#search")).to_contain_text("Loading")
    held[0].continue_()
    expect(tab.get_by_role("option").first).to_contain_text("Uninstall")
    assert fits_the_screen(tab)
    tab.keyboard.press("Enter")
    expect(tab.locator("#search")).to_be_hidden()
    expect(tab.locator("#uninstall")).to_be_in_viewport()


def test_a_search_that_cannot_load_says_so(tab):
    tab.route("**/index.json", lambda route: route.abort())
    open_search(tab, "")
    expect(tab.locator("#search")).to_contain_text("could not be loaded")


@pytest.mark.parametrize("folder", ["lessons/", "lessons/zh/"])
def test_each_thing_that_people_come_for_links_to_a_section(site, folder):
    links = article(site, folder).select("#i-want-to + ul a")
    assert len(links) >= 12 and all("#" in link["href"] for link in links)


@pytest.mark.parametrize("script", course.lessons()[7:], ids=lambda script: script.stem)
def test_a_lesson_opens_with_the_extra_that_its_error_names(site, script):
    hidden = "import sys, runpy; sys.modules['yaml'] = None; sys.argv = sys.argv[1:]"
    program = f"{hidden}; runpy.run_path(sys.argv[0], run_name='__main__')"
    error = execute([sys.executable, "-c", program, script, "--show-prompt"]).stderr
    [line] = re.findall(r'pip install -e "\S+"', error)
    page = article(site, f"lessons/{script.stem}").text
    assert page.count("pip install -e") == 1 and line in page.partition("The problem")[0]


def test_the_wheel_installs_with_a_key_and_no_model(site, api, tmp_path):
    [block] = [c.text for c in article(site, "lessons/").select(".language-bash code")]
    shutil.copy(next(site.glob("downloads/*.whl")), tmp_path)
    # Lend the new environment this one's libraries, so that the test downloads nothing.
    packages = "$(echo .venv/lib/python*/site-packages)"
    libraries = f'echo "{sysconfig.get_path("purelib")}" > "{packages}/lent.pth"'
    block = block.replace("pip install", "pip install --no-deps --no-index")
    block = block.replace("promptsteps practice", f"{libraries}\npromptsteps practice")
    script = f"{block}\nANTHROPIC_API_KEY= PYTHON_DOTENV_DISABLED= python agents/s03*.py hi"
    result = execute(["bash", "-ec", script], cwd=tmp_path)
    assert (result.stdout[-3:], api.keys) == ("ok\n", ["Bearer your-key"]), result.stderr


def test_only_what_can_be_pasted_has_a_copy_button(tab):
    tab.goto("")
    tab.get_by_title("Copy to clipboard").first.click()
    assert tab.evaluate("navigator.clipboard.readText()").startswith("python3 -m venv")
    tab.goto(S03)
    expect(tab.locator(".language-sh button").first).to_be_visible()
    expect(tab.locator(":is(.language-text, .language-console) button")).to_have_count(0)


@on_a_phone
def test_on_a_phone_a_tables_names_stay_whole_and_every_command_wraps(tab, paths):
    broken = """all => all.filter(name => /^[!-~]+$/.test(name.textContent))
        .filter(name => new Set([...name.getClientRects()].map(box => box.bottom)).size > 1)
        .map(name => name.textContent)"""
    commands = ":is(.language-sh, .language-bash, .language-powershell) code"
    for path in (path for path in paths if not path.startswith("source/")):
        tab.goto(path)
        assert tab.locator("table :is(code, a:not(:has(code)))").evaluate_all(broken) == [], path
        clipped = "all => all.filter(code => code.scrollWidth > code.clientWidth).length"
        assert tab.locator(commands).evaluate_all(clipped) == 0, path


def test_a_name_links_to_no_other_files_definition(site):
    page = article(site, "docs/command-line")
    assert page.find("code", string="run_tool")
    assert not page.select("a[href*='s01_agent_loop.py']")


@on_a_phone
def test_on_a_phone_a_table_of_sentences_has_several_words_a_line(tab):
    for path in ("lessons/teach_a_team/", "lessons/", "docs/command-line/"):
        tab.goto(path)
        long = "all => all.filter(cell => cell.innerText.length > 60).map(c => c.clientWidth)"
        assert min(tab.locator("td").evaluate_all(long)) > 150, path


@on_a_phone
@pytest.mark.parametrize("path", ["", "lessons/", "lessons/zh/"])
def test_on_a_phone_the_set_up_commands_wrap_only_between_words(tab, path):
    tab.goto(path)
    broken = tab.locator(":is(.language-sh, .language-powershell) code").evaluate_all(
        """all => all.flatMap(code => {
          const walker = document.createTreeWalker(code, NodeFilter.SHOW_TEXT), letters = [];
          while (walker.nextNode())
            for (let at = 0; at < walker.currentNode.length; at++) {
              const range = new Range();
              range.setStart(walker.currentNode, at);
              range.setEnd(walker.currentNode, at + 1);
              letters.push([...range.getClientRects()].at(-1)?.top);
            }
          return [...code.textContent.matchAll(/\\S+/g)]
            .filter(({ 0: word, index }) => letters[index] !== letters[index + word.length - 1])
            .map(([word]) => word).filter(word => word.length < 25);
        })"""
    )
    assert broken == []


@both_widths
@pytest.mark.parametrize(
    ("page", "link", "command"),
    [
        ("", "install in PowerShell", "Activate.ps1"),
        ("lessons/teach_a_team/", "the PowerShell set-up", "Activate.ps1"),
        ("lessons/", "set up from that", "promptsteps-*.whl"),
        ("lessons/zh/", "用它来安装", "promptsteps-*.whl"),
    ],
)
def test_a_link_to_a_fold_opens_it(tab, page, link, command):
    tab.goto(page)
    tab.get_by_role("link", name=link).click()
    expect(tab.locator("details[open] pre", has_text=command)).to_be_in_viewport()


def test_the_install_without_a_model_stands_alone(tab):
    tab.goto("lessons/teach_a_team/")
    tab.get_by_role("link", name="Install the course without a model").click()
    steps = tab.locator("#without-a-model + p")
    expect(steps).to_contain_text("cd")
    steps.get_by_role("link", name="get the course").click()
    expect(tab.get_by_role("link", name="the archive")).to_be_in_viewport()


@pytest.mark.parametrize("option", ["--explain", "--watch"])
def test_a_search_for_an_option_leads_to_its_row(tab, option):
    open_search(tab, "")
    results(tab, option)
    tab.get_by_role("option").first.click()
    expect(tab.locator("tr:has(:target)")).to_contain_text(option)
    expect(tab.locator("tr:has(:target)")).to_be_in_viewport()


def test_a_chinese_word_finds_an_english_lesson(tab):
    open_search(tab, "lessons/zh/")
    for word, lesson in {"省钱": "s05", "技能": "s08", "中间件": "s06"}.items():
        assert f"/lessons/{lesson}" in results(tab, word)[0]
