"""The playground, as a visitor uses it."""

import json
import re

import pytest
from playwright.sync_api import expect

from browsing import (
    DESKTOP,
    PHONE,
    both_widths,
    fits_the_screen,
    in_a_browser,
    on_a_phone,
    style,
    watched_tab,
)
from helpers import ROOT, command, execute, write
from promptsteps.tooling.tutor import course, diffs

pytestmark = in_a_browser
PAGE = "lessons/playground/"
CLASS = diffs.definition(course.find_lesson("s03").read_text("utf-8"), "ContextBuilder") + "\n"
RULES = (ROOT / "public/code/AGENTS.md").read_text("utf-8")
HINT = '        names = ", ".join(self.registry.tools)'


def load(tab, path=PAGE):
    tab.goto(path)
    expect(tab.locator("#prompt")).to_contain_text("Emscripten")


@pytest.fixture(scope="module")
def loaded_once(browser, base):
    with watched_tab(browser, base, DESKTOP) as tab:
        load(tab)
        yield tab


@pytest.fixture
def warm(request, loaded_once):
    """A tab whose Python is already running, put back as it was. Starting one takes seconds."""
    tab = loaded_once
    tab.set_viewport_size(getattr(request, "param", DESKTOP))
    tab.click("#files-tab")
    tab.get_by_label("Now").check()
    tab.evaluate("localStorage.clear(); onstorage(); scrollTo(0, 0)")
    expect(tab.locator("#result")).not_to_have_class("stale")
    return tab


warm_in_both_widths = pytest.mark.parametrize("warm", [DESKTOP, PHONE], indirect=True)


def prompt(tab):
    return "".join(tab.locator("#prompt .text").all_text_contents())


def lasting(text):
    return re.sub(r"(?m)^(Current time|Operating system|Workspace folder): .*", r"\1", text)


def show_prompt(lesson, folder, files):
    write(folder, files)
    return lasting(execute(command(lesson, "--show-prompt"), cwd=folder).stdout[:-1])


def run_class(tab, code):
    tab.get_by_role("tab", name="The class").click()
    tab.fill("#draft", code)
    tab.get_by_role("button", name="Run").click()


def test_the_prompt_is_the_one_that_s03_prints(warm, tmp_path):
    markup = '<img src="/x" onerror="window.ran = 1"></script></textarea> {x} $& \\n &amp; 茶 🍵'
    for number, (agents, claude) in enumerate(
        [
            (f"\n\n  Indented.\n\n---\n\nTools you can call: shell.\n{markup}\n\n", "Other."),
            (" \n", "Only this."),
            ("@CLAUDE.md\n", "Pointed at."),
            ("\ufeffAfter a byte-order mark.", ""),
            ("", "@AGENTS.md"),
            ("", ""),
            (RULES, ""),
        ]
    ):
        warm.fill("#agents", agents)
        warm.fill("#claude", claude)
        warm.fill("#identity", f"Case {number}.")  # It shows that the last edit has arrived.
        expect(warm.locator("#prompt")).to_contain_text(f"Case {number}.")
        real = show_prompt("s03", tmp_path, {"AGENTS.md": agents, "CLAUDE.md": claude})
        assert lasting(prompt(warm)).partition("\n")[2] == real.partition("\n")[2]
        assert warm.locator("#play img").count() == 0
    warm.locator("#reset-files").click()
    expect(warm.locator("#prompt")).not_to_contain_text("Case")
    assert lasting(prompt(warm)) == real
    assert warm.evaluate("window.ran") is None


@warm_in_both_widths
def test_the_prompt_follows_each_edit_and_says_what_changed(warm):
    memory = warm.locator(".part[data-source=_load_workspace_memory]")
    expect(warm.locator("#log")).to_have_text("Loaded AGENTS.md, passed over CLAUDE.md")
    warm.fill("#agents", RULES.replace("kettle", "teapot-two"))
    expect(memory.locator("mark")).to_have_text("- The release branch is called `teapot-two`.")
    expect(memory.locator(".label")).to_contain_text(re.compile(r"\d+ tokens \(\+\d+\)"))
    expect(warm.locator("del")).to_have_text("- The release branch is called `kettle`.")
    expect(warm.locator("ins")).to_be_in_viewport()
    warm.locator("#agents").press("x")
    expect(memory).to_contain_text(re.compile(r"x$|x# Teashop"))
    warm.fill("#agents", "")
    expect(memory).to_contain_text("samovar")
    expect(memory.locator("b")).to_have_text("CLAUDE.md")
    warm.get_by_label("write_file").uncheck()
    expect(warm.locator("ins")).to_have_text("Tools you can call: read_file, edit_file, shell.")
    for tool in ("read_file", "edit_file", "shell"):
        warm.get_by_label(tool).uncheck()
    expect(warm.locator(".part")).to_have_count(3)
    assert prompt(warm).endswith("`samovar`.")
    assert fits_the_screen(warm)


def test_a_minute_later_the_clock_decides_what_a_cache_can_reuse(warm, tmp_path):
    def reusable():
        return "".join(warm.locator("#prompt mark").all_text_contents())

    warm.get_by_label("clock in the prompt").check()
    expect(warm.locator("#total")).to_contain_text("A cache could reuse")
    assert re.search(r"Current time: [^\n(]*\Z", reusable())
    warm.get_by_label("clock outside").check()
    expect(warm.locator("[data-source=note]")).to_contain_text("Current time")
    assert lasting(reusable()) == show_prompt("s05", tmp_path, {"AGENTS.md": RULES})

    warm.get_by_label(
        "clock in the prompt"
    ).check()  # The page's own experiment: the clock goes last.
    clock, hint = "            self._runtime_context(),\n", "            self._tool_hint(),\n"
    run_class(warm, CLASS.replace(clock, "").replace(hint, hint + clock))
    expect(warm.locator(".part").last).to_have_attribute("data-source", "_runtime_context")
    assert "kettle" in reusable()


@warm_in_both_widths
def test_the_class_can_be_edited_broken_and_reset(warm):
    expect(warm.locator("#draft")).to_have_value(CLASS)
    fifth = "\n    def _files(self):\n        return str(len(list(self.workspace.iterdir())))\n"
    run_class(warm, CLASS.replace("IDENTITY,", "IDENTITY, self._files(),") + fifth)
    expect(warm.locator("[data-source=_files] .text")).to_have_text("2")

    for keys in ["Control+End", "ArrowLeft", "Enter"]:
        warm.locator("#draft").press(keys)
    expect(warm.locator("#draft")).to_have_value(re.compile(r"\)\n {8}\n$"))

    line = CLASS.splitlines().index(HINT) + 1
    for mistake, error in [("nmes", "NameError"), ("1 +* 2", "SyntaxError")]:
        run_class(warm, CLASS.replace(HINT, f"        {mistake}"))
        expect(warm.locator("#error")).to_contain_text(f"line {line}: {mistake}\n{error}")
        expect(warm.locator("#error")).to_be_in_viewport()
        expect(warm.locator("#added")).to_be_empty()
    assert fits_the_screen(warm)
    warm.locator("#reset-class").click()
    expect(warm.locator("#error")).to_be_empty()
    expect(warm.locator("#draft")).to_have_value(CLASS)
    expect(warm.locator(".part")).to_have_count(4)


def test_an_endless_loop_is_stopped_even_after_a_reload(tab):
    load(tab)
    tab.fill("#agents", "My rules.")
    run_class(tab, CLASS.replace(HINT, "        while True: pass"))
    expect(tab.locator("#error")).to_contain_text("endless loop")
    tab.reload()
    expect(tab.locator("#error")).to_contain_text("endless loop")
    tab.get_by_role("button", name="Reset").click()  # The only one in sight is the class's.
    expect(tab.locator("#prompt")).to_contain_text("My rules.")
    expect(tab.locator("#error")).to_be_empty()
    tab.get_by_role("button", name="Undo").click()
    expect(tab.locator("#draft")).to_have_value(re.compile("while True"))


def test_nothing_typed_is_lost_to_a_reset_an_undo_or_a_second_tab(tab):
    tab.goto(PAGE)
    other = tab.context.new_page()
    other.goto(PAGE)
    tab.fill("#agents", "First.")
    other.get_by_label("shell").uncheck()
    expect(other.locator("#agents")).to_have_value("First.")
    expect(tab.get_by_label("shell")).not_to_be_checked()
    for _ in range(2):
        tab.click("#reset-files")
    tab.fill("#agents", "Second.")
    tab.reload()
    for text in ["First.", "Second.", "First."]:
        tab.click("#undo-files")
        expect(tab.locator("#agents")).to_have_value(text)
    expect(tab.get_by_label("shell")).not_to_be_checked()


def test_edits_that_50cb049_saved_still_open(tab):
    texts = {"agents": "A.", "claude": "C.", "identity": "I.", "draft": "half typed"}
    saved = texts | {"tools": ["shell"], "code": CLASS.replace("Tools you can call", "Tools")}
    tab.goto("")
    tab.evaluate("text => localStorage.setItem('/site/playground/', text)", json.dumps(saved))
    load(tab)
    assert {name: tab.input_value(f"#{name}") for name in texts} == texts
    assert prompt(tab).endswith("A.\n\n---\n\nTools: shell.")


@pytest.mark.parametrize("warm", [{"width": 1366, "height": 650}, PHONE], indirect=True)
def test_the_end_of_a_long_prompt_can_be_read(warm):
    warm.fill("#agents", "".join(f"- Rule {number}.\n" for number in range(200)))
    warm.get_by_label("clock outside").check()
    clock = warm.locator("[data-source=note] .text")
    expect(clock).to_be_in_viewport(ratio=0.9)
    assert clock.evaluate(
        """text => {
          const { left, bottom } = text.getBoundingClientRect();
          return document.elementFromPoint(left + 5, bottom - 5) === text;
        }"""
    )
    warm.get_by_label("Now").check()
    expect(clock).to_have_count(0)
    warm.locator("#reset-files").evaluate("button => button.scrollIntoView({ block: 'end' })")
    warm.click("#reset-files")
    expect(warm.locator("#prompt")).to_contain_text("kettle")
    expect(warm.locator("#undo-files")).to_be_in_viewport()


def test_edits_survive_a_reload_and_a_change_of_language(tab):
    load(tab)
    tab.fill("#identity", "You are Pekoe.")
    tab.get_by_label("shell").uncheck()
    run_class(tab, CLASS.replace("Tools you can call", "Tools"))
    expect(tab.locator("#stale")).to_be_hidden()
    tab.fill("#draft", "half typed")
    expect(tab.locator("#stale")).to_be_visible()
    for path in (PAGE, "lessons/zh/playground/"):
        load(tab, path)
        assert re.fullmatch(r"You are Pekoe\..*Tools: read_.*, edit_file\.", prompt(tab), re.S)
        expect(tab.locator("#draft")).to_have_value("half typed")
        expect(tab.get_by_label("shell")).not_to_be_checked()
    expect(tab.locator(".label").first).to_have_text(re.compile(r"身份\d+ 个 token"))


def test_it_works_by_keyboard_alone(warm):
    warm.get_by_role("tab", name="Files and tools").focus()
    for keys in ["Tab", "Control+End", "Z", "Tab", "Tab", "Tab", "Space"]:
        warm.keyboard.press(keys)
    expect(warm.locator("#prompt")).to_contain_text(re.compile("Z.*call: write_file, edit", re.S))
    for keys in [*["Shift+Tab"] * 4, "ArrowRight", "Tab", "Tab", "Tab", "Control+End", "x"]:
        warm.keyboard.press(keys)
    warm.keyboard.press("Control+Enter")
    expect(warm.locator("#error")).to_contain_text("name 'x' is not defined")
    for keys in ["Shift+Tab", "Enter", "Tab", "Tab", "Tab", "ArrowRight"]:
        warm.keyboard.press(keys)
    expect(warm.locator("#total")).to_contain_text("A cache could reuse")


def test_before_python_loads_the_page_has_the_prompt_and_the_progress(tab, tmp_path):
    held = []
    tab.context.route("**/pyodide.asm.wasm", lambda route: held.append(route))
    tab.goto(PAGE)
    tab.wait_for_function("document.getElementById('progress').value > 0")
    assert tab.locator("#progress").evaluate("bar => bar.value") < 1
    assert lasting(prompt(tab)) == show_prompt("s03", tmp_path, {"AGENTS.md": RULES})
    expect(tab.locator("article")).to_contain_text("no model, key or server")
    tab.fill("#agents", "Typed too soon.")
    expect(tab.locator("#stale")).to_be_visible()
    held[0].continue_()
    expect(tab.locator("#prompt")).to_contain_text("Typed too soon.")
    expect(tab.locator("#stale")).to_be_hidden()
    expect(tab.locator("#progress")).to_be_hidden()


# The page waits 20 seconds before it calls a download stalled. Make that 2.
QUICK_TO_STALL = """
    const wait = setTimeout;
    window.setTimeout = (then, ms, ...rest) => wait(then, ms === 20000 ? 2000 : ms, ...rest);
"""
FAULTS = {
    "refused": lambda route: route.abort(),
    "html": lambda route: route.fulfill(body="<!doctype html>", content_type="text/html"),
}


@pytest.mark.parametrize(
    ("file", "fault"),
    [
        ("pyodide.asm.wasm", "refused"),
        ("pyodide.asm.wasm", "html"),
        ("pyodide.mjs", "refused"),
        ("runner.zip", "html"),
        ("worker.js", "refused"),
        ("page.js", "html"),
    ],
)
def test_a_failed_download_is_named_and_can_be_tried_again(tab, file, fault):
    tab.context.route(f"**/{file}", FAULTS[fault], times=1)
    tab.goto(PAGE)
    expect(tab.locator("#status")).to_contain_text(re.compile(f"could not be loaded.*{file}"))
    with tab.context.expect_event("response", lambda response: response.url.endswith(file)):
        tab.get_by_role("button", name="Try again").click()


@pytest.mark.parametrize("file", ["pyodide.asm.wasm", "page.js"])
def test_a_download_that_never_comes_is_given_up_on(tab, file):
    tab.context.route(f"**/{file}", lambda _: None, times=1)
    tab.add_init_script(QUICK_TO_STALL)
    tab.goto(PAGE, wait_until="domcontentloaded")
    if file == "page.js":
        expect(tab.locator("#agents")).to_be_disabled()  # What was typed now would be wiped.
    expect(tab.locator("#status")).to_contain_text("nothing has arrived")
    tab.get_by_role("button", name="Try again").click()
    expect(tab.locator("#prompt")).to_contain_text("Emscripten")


def test_wasm_under_a_wrong_type_still_runs(tab, site):
    wasm = site / "playground/pyodide.asm.wasm"
    tab.context.route("**/*.wasm", lambda r: r.fulfill(path=wasm, content_type="text/plain"))
    load(tab)


@pytest.mark.parametrize(("field", "panel"), [("#agents", "files"), ("#draft", "class")])
def test_ctrl_z_after_a_reset_gives_the_text_as_it_was(warm, field, panel):
    warm.click(f"#{panel}-tab")
    warm.locator(field).press("Control+a")
    warm.keyboard.type("Mine.")
    warm.click(f"#reset-{panel}")
    warm.click(field)
    for _ in range(3):
        warm.keyboard.press("Control+z")
        expect(warm.locator(field)).to_have_value("Mine.")


def test_a_broken_saved_class_takes_no_focus(tab):
    load(tab)
    run_class(tab, "oops")
    tab.reload()
    expect(tab.locator("#error")).to_contain_text("oops")
    assert tab.evaluate("document.activeElement === document.body")


@pytest.mark.parametrize("warm", [{"width": 1280, "height": 420}, PHONE], indirect=True)
def test_the_bar_hides_neither_the_caret_nor_undo(warm):
    def gap(selector):
        box, bar = (warm.locator(each).bounding_box() for each in (selector, "#summary"))
        return bar["y"] - box["y"] - box["height"]

    for panel, field in [("files", "#agents"), ("class", "#draft")]:
        warm.click(f"#{panel}-tab")
        warm.fill(field, "# A line.\n" * 200)
        warm.evaluate("scrollTo(0, 0)")
        warm.keyboard.type("The last line.\n" * 2)
        assert gap(field) > -15  # The caret is on the last line, above the field's own padding.
        warm.locator(f"#reset-{panel}").evaluate("it => it.scrollIntoView({ block: 'end' })")
        warm.click(f"#reset-{panel}")
        expect(warm.locator("#stale")).to_be_hidden()
        assert gap(f"#undo-{panel}") >= 0


def test_a_loop_that_another_tab_has_mended_is_not_reported(tab):
    load(tab)
    run_class(tab, CLASS.replace(HINT, "        while True: pass"))
    other = tab.context.new_page()
    other.goto(PAGE)
    expect(other.locator("#error")).to_contain_text("endless loop")
    tab.click("#reset-class")
    tab.click("#files-tab")
    tab.fill("#agents", "Mended.")
    for each in (tab, other):
        expect(each.locator("#prompt")).to_contain_text("Mended.")
        expect(each.locator("#error")).to_be_empty()


@both_widths
def test_a_full_store_and_a_large_file_are_named_in_view(tab):
    load(tab)
    tab.evaluate("text => document.getElementById('agents').value = text", "x" * 2**20)
    tab.locator("#agents").press("x")
    expect(tab.locator("#error")).to_have_text(re.compile(r"^\S*AGENTS.md is over the limit"))
    tab.click("#reset-files")
    tab.evaluate("() => { Storage.prototype.setItem = () => { throw new Error('Full') } }")
    tab.fill("#agents", "Kept.")
    expect(tab.locator("#unsaved")).to_be_in_viewport(ratio=0.9)
    expect(tab.locator("#prompt")).to_contain_text("Kept.")


def test_each_source_has_its_own_colour_in_light_and_dark(tab):
    tab.goto(PAGE)
    labels = [f"#prompt > :nth-child({n}) .label" for n in (1, 3, 5, 7)]
    light = {style(tab, label, "color") for label in labels}
    tab.get_by_title("Switch to dark mode").click()
    expect(tab.locator("body")).to_have_attribute("data-md-color-scheme", "slate")
    assert len(light | {style(tab, label, "color") for label in labels}) == 8


@pytest.mark.parametrize("mistake", ["oops", "while True: pass"])
def test_a_failed_class_never_brings_back_replaced_text(tab, mistake):
    load(tab)
    tab.fill("#agents", "My rules.")
    run_class(tab, CLASS.replace(HINT, f"        {mistake}"))
    tab.reload()
    expect(tab.locator("#error")).not_to_be_empty()
    assert "kettle" not in prompt(tab)
    expect(tab.locator("#prompt")).to_contain_text("My rules.")
    expect(tab.locator("#error")).not_to_be_empty()
    tab.click("#reset-class")
    expect(tab.locator("#stale")).to_be_hidden()
    expect(tab.locator("#total")).to_have_text(re.compile(r"^About \d+ tokens\.$"))
    expect(tab.locator("#added")).to_be_empty()


def test_a_class_that_was_typed_and_not_run_says_to_press_run(warm):
    warm.click("#class-tab")
    warm.fill("#draft", CLASS + "# Not run yet.")
    warm.click("#files-tab")
    expect(warm.get_by_text("press Run")).to_be_visible()


def test_a_letter_typed_after_a_button_stays_on_the_page(warm, base):
    for key in "np.,":
        warm.click("#reset-files")
        warm.keyboard.press(key)
    warm.locator("#identity").press_sequentially("np.,")
    expect(warm.locator("#prompt")).to_contain_text("np.,")
    assert warm.url == base + PAGE


@warm_in_both_widths
def test_the_line_of_an_error_is_selected_and_in_view(warm):
    padding = "# A line.\n" * 80
    run_class(warm, f"{padding}oops\n{padding}{CLASS}")
    expect(warm.locator("#error")).to_contain_text("line 81")
    selected, in_view = warm.locator("#draft").evaluate(
        """box => {
          const { left, top } = box.getBoundingClientRect();
          const y = top + 81 * parseFloat(getComputedStyle(box).lineHeight) - box.scrollTop;
          const text = box.value.slice(box.selectionStart, box.selectionEnd);
          return [text, document.elementFromPoint(left + 20, y) === box];
        }"""
    )
    assert (selected, in_view) == ("oops", True)


def test_reset_clears_a_stopped_loop_before_python_is_back(tab):
    load(tab)
    tab.context.route("**/pyodide.asm.wasm", lambda _: None)
    run_class(tab, CLASS.replace(HINT, "        while True: pass"))
    expect(tab.locator("#error")).to_contain_text("endless loop")
    tab.click("#reset-class")
    assert tab.text_content("#error") == ""


def test_a_slow_start_is_not_a_failure(tab):
    busy = "self.fetch = plainFetch;", "await new Promise((done) => setTimeout(done, 3000));"
    source = (ROOT / "publish/playground/worker.js").read_text().replace(busy[0], "".join(busy))
    tab.context.route(
        "**/worker.js", lambda r: r.fulfill(body=source, content_type="text/javascript")
    )
    tab.add_init_script(QUICK_TO_STALL)
    tab.goto(PAGE)
    expect(tab.locator("#status")).to_contain_text("Still starting")
    tab.wait_for_function("!document.getElementById('status').textContent.includes('Still')")
    assert tab.text_content("#status") == "Python is running in this page."


@pytest.mark.parametrize("warm", [PHONE], indirect=True)
def test_on_a_phone_the_bar_shows_all_that_it_has_to_say(warm):
    warm.click("#class-tab")
    warm.fill("#draft", CLASS + "raise ValueError('a long story ' * 20)")
    warm.keyboard.type(" ")
    expect(warm.get_by_text("press Run")).to_be_in_viewport(ratio=0.99)
    warm.keyboard.press("Control+Enter")
    expect(warm.locator("#error")).to_contain_text("ValueError")
    expect(warm.locator("#error")).to_be_in_viewport(ratio=0.99)


@on_a_phone
def test_on_a_phone_try_again_is_in_view(tab):
    tab.context.route("**/runner.zip", FAULTS["refused"])
    tab.goto(PAGE)
    expect(tab.get_by_role("button", name="Try again")).to_be_in_viewport(ratio=0.99)


def test_an_edit_after_an_endless_loop_uses_the_last_good_class(tab):
    load(tab)
    run_class(tab, CLASS.replace(HINT, "        while True: pass"))
    expect(tab.locator("#error")).to_contain_text("endless loop")
    expect(tab.locator("#status")).to_contain_text("is running")
    restarts = []
    tab.on("worker", lambda worker: restarts.append(worker))
    tab.click("#files-tab")
    tab.fill("#agents", "After the loop.")
    expect(tab.locator("#prompt")).to_contain_text("After the loop.")
    assert restarts == [] and "endless loop" in tab.text_content("#error")


def test_ctrl_z_undoes_no_reset_that_is_out_of_sight(warm):
    warm.fill("#agents", "Mine.")
    warm.click("#reset-files")
    warm.click("#class-tab")
    warm.locator("#draft").press("Control+z")
    assert warm.input_value("#agents") == RULES


@pytest.mark.parametrize("fault", ["forbidden", "damaged"])
def test_webassembly_that_cannot_start_is_a_failure(tab, site, fault):
    if fault == "damaged":
        half = (site / "playground/pyodide.asm.wasm").read_bytes()[:5_000_000]
        tab.context.route("**/*.wasm", lambda route: route.fulfill(body=half), times=1)
    else:
        policy = {"Content-Security-Policy": "script-src 'self' 'unsafe-inline'"}
        worker = {"path": site / "playground/worker.js", "headers": policy}
        tab.context.route("**/worker.js", lambda route: route.fulfill(**worker), times=1)
    tab.goto(PAGE)
    expect(tab.locator("#status")).to_contain_text(re.compile("could not be loaded.*WebAssembly"))
    tab.get_by_role("button", name="Try again").click()
    expect(tab.locator("#status")).to_contain_text("is running")
