"""The pages quote today's code, and their commands work as pasted."""

import os
import re
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from fake_api import says
from helpers import CLI, ROOT, copy_checkout, execute, write
from promptsteps.tooling.tutor import course, practice

PAGES = [ROOT / "README.md", *ROOT.glob("lessons/**/*.md"), *ROOT.glob("docs/*.md")]


SET_UP = 'python3 -m venv .venv && . .venv/bin/activate && pip install -q -e ".[local]"'


def fences(page):
    tokens = MarkdownIt().parse(page.read_text("utf-8"))
    return [(token.info, token.content) for token in tokens if token.type == "fence"]


def commands(page):
    blocks = [content for language, content in fences(page) if language == "sh"]
    # The scripted server answers every question, even one that a page gives to the local model.
    lines = "".join(blocks).replace(SET_UP + " && ", "").replace(" --local", "").splitlines(True)
    return [line for line in lines if "pip install" not in line]


def test_generated_parts_are_fresh():
    check = execute([sys.executable, "-m", "cogapp", "--check", "@publish/pages.txt"], cwd=ROOT)
    assert check.returncode == 0, f"Run `cog -r @publish/pages.txt`.\n{check.stdout}{check.stderr}"


def test_every_script_has_a_page():
    for script in course.lessons():
        assert script.name in (ROOT / "lessons" / f"{script.stem}.md").read_text("utf-8")


@pytest.mark.parametrize(
    "name",
    ["index", "playground", "ignored_rule", *(script.stem for script in course.lessons()[:3])],
)
def test_a_chinese_page_keeps_up_with_the_english(name):
    english, chinese = ROOT / f"lessons/{name}.md", ROOT / f"lessons/zh/{name}.md"
    assert fences(chinese) == fences(english)
    for pattern in (r"https://[^)]+", r"(?<!`)`[^`\n]+`(?!`)"):  # Sources, and names in code type.
        found = [set(re.findall(pattern, page.read_text("utf-8"))) for page in (english, chinese)]
        assert found[0] == found[1]
    assert "由模型译自" in chinese.read_text("utf-8")


def lasting_words(picture):
    """Leave out what depends on the day or the machine."""
    drawn = ElementTree.parse(picture).iter("{http://www.w3.org/2000/svg}text")
    lines = [node.text for node in drawn if not re.search(r"(time|system):|UTC", node.text)]
    return re.findall(r"[A-Za-z_]+", " ".join(lines))


def test_the_picture_shows_todays_prompt_and_loads_nothing(tmp_path):
    clone, name = copy_checkout(tmp_path / "clone"), "public/pictures/prompt.svg"
    (clone / name).unlink()
    assert execute([sys.executable, "publish/draw_pictures.py"], cwd=clone).returncode == 0
    assert "Workspace folder home you tea shop" in " ".join(lasting_words(clone / name))
    assert lasting_words(ROOT / name) == lasting_words(clone / name), "Draw the picture again."
    assert not re.search(r"url\((?!#)", (ROOT / name).read_text("utf-8"))


def test_s07s_table_has_todays_rows(run, workspace):
    practice.make(workspace)
    blocks = [content for _, content in fences(ROOT / "lessons/s07_workspace.md")]
    [quoted] = [block for block in blocks if block.startswith("Section")]
    printed = run("s07", "--explain").stdout.partition("\n\n")[0]
    assert re.findall("[A-Za-z]+", quoted) == re.findall("[A-Za-z]+", printed)


def test_the_menus_list_every_page():
    menus = "".join(path.read_text("utf-8") for path in ROOT.glob("zensical*.yml"))
    listed = set(re.findall(r"(?:lessons|docs)/[\w/-]+\.md", menus))
    assert listed == {page.relative_to(ROOT).as_posix() for page in PAGES[1:]}


def test_ci_runs_the_readmes_test_command():
    [command] = re.findall(r"^.*&& pytest$", (ROOT / "README.md").read_text("utf-8"), re.M)
    assert command in (ROOT / ".ci/run").read_text()


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    sorted(page for page in PAGES if commands(page) and page.parent.name != "zh"),
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_a_pages_commands_work(api, tmp_path, page):
    """Paste the blocks in order, in a practice folder for a lesson, or else in a clone.

    The Chinese pages have the same blocks, which a test above makes sure of.
    """
    verdict = says('{"reason": "Fine.", "passed": true}')
    api.script(lambda request: verdict if "output_config" in request else says("ok"))
    script = "trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n" + "".join(commands(page))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    folder = tmp_path / "tea shop"
    guides = "build_your_own", "full_size_prompt", "ignored_rule"
    if page.stem[1:3].isdigit() or page.stem in guides:
        practice.make(folder)
    else:
        copy_checkout(folder)
    result = execute(
        ["bash", "-e", "-o", "pipefail", "-c", script],
        timeout=600,
        cwd=folder,
        env=os.environ | {"PATH": path, "TMPDIR": str(tmp_path)},
    )
    assert result.returncode == 0, result.stderr


def test_no_page_links_to_a_solution():
    assert not [page for page in PAGES if re.search(r"\]\(\S*public/exercises", page.read_text())]


@pytest.mark.parametrize("script", course.lessons(), ids=lambda script: script.stem)
def test_a_lesson_shows_its_code_in_small_pieces(script):
    pieces = [text for kind, text in fences(ROOT / f"lessons/{script.stem}.md") if kind == "python"]
    assert pieces and max(piece.count("\n") for piece in pieces) <= 25


@pytest.mark.slow
def test_the_small_install_does_what_the_index_says(workspace, monkeypatch):
    """It lacks every extra, so hide their libraries."""
    extras = ["yaml", "jinja2", "scipy", "phonenumbers", "platformdirs", "filelock", "xllamacpp"]
    hide = f"import sys; sys.modules.update(dict.fromkeys({extras}))"
    write(workspace, {"hiding/sitecustomize.py": hide})
    monkeypatch.setenv("PYTHONPATH", str(workspace / "hiding"))
    assert execute([*CLI, "diff", "s06", "s07"]).returncode == 0
    assert "skills extra" in execute([*CLI, "diff", "s07", "s08"]).stderr


def test_every_link_works_on_the_teachers_stick():
    page = (ROOT / "lessons/teach_a_team.md").read_text("utf-8")
    [copied] = re.findall(r'cp -r (README.md .*) "\$stick"', page)
    for file in PAGES:
        for link in re.findall(r"\]\((?!https?:|#)([^)#]+)", file.read_text("utf-8")):
            target = Path(os.path.normpath(file.parent / link))
            assert target.relative_to(ROOT).parts[0] in copied.split(), (file, link)
