"""The practice folder, and the commands that go with it."""

import os
import re
import subprocess
import sys

import pytest

from helpers import CLI, assert_failed, copy_checkout, execute, full_disk, write
from promptsteps import InputError
from promptsteps.tooling.tutor import course, grading, practice

FIRST, SECOND = course.NAMES[:2]


@pytest.fixture
def shop(workspace, monkeypatch):
    practice.make(folder := workspace / "茶 shop")
    monkeypatch.chdir(folder)
    return folder


def test_a_second_run_only_adds_what_is_missing(shop):
    write(shop, {"AGENTS.md": "mine"})
    (shop / "hours.txt").unlink()
    assert "Added 1 file" in execute([*CLI, "practice", "."]).stdout
    assert (shop / "AGENTS.md").read_text() == "mine"
    assert (shop / "hours.txt").exists()
    assert not any(path.is_symlink() for path in shop.rglob("*"))
    assert "-- solved" not in (shop / f"exercises/{FIRST}.py").read_text("utf-8")


def test_a_reset_keeps_every_old_version(shop):
    for version in ("one", "two"):
        write(shop, {"AGENTS.md": version})
        assert ".bak" in execute([*CLI, "practice", ".", "--reset", "AGENTS.md"]).stdout
    assert [path.read_text() for path in sorted(shop.glob("*.bak"))] == ["one", "two"]
    assert "kettle" in (shop / "AGENTS.md").read_text()
    assert practice.reset(shop, f"exercises\\{FIRST}.py") == (f"exercises/{FIRST}.py", None)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("practice . --reset mine.txt", "no original"),
        ("practice .. --reset AGENTS.md", "not a practice folder"),
        ("practice .. --upgrade", "not a practice folder"),
        ("practice hours.txt", "Cannot write"),
        ("practice ..", "another project"),
        ("check s03", "several"),
        ("hint nope", "no exercise"),
    ],
)
def test_a_mistake_is_named(shop, arguments, cause):
    assert_failed(execute([*CLI, *arguments.split()]), 2, cause)


def test_check_needs_a_practice_folder(workspace):
    assert_failed(execute([*CLI, "check"]), 2, "promptsteps practice DIR")


@pytest.mark.slow
def test_one_exercise_from_failing_to_passing(shop):
    failed = execute([*CLI, "check", "send"])
    assert failed.returncode == 1
    assert "scripted" in failed.stdout and f"exercises/{FIRST}.py, line " in failed.stdout
    assert execute([*CLI, "hint", "send"]).stdout.strip() == course.hint(FIRST)
    solution = execute([*CLI, "solution", "send"]).stdout
    write(shop, {f"exercises/{FIRST}.py": solution.replace("\n", "\r\n").encode("utf-16")})
    passed = execute([*CLI, "check", f"{FIRST}.py"], cwd=shop / "exercises")
    assert (passed.returncode, f"Next: exercises/{SECOND}.py" in passed.stdout) == (0, True)


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("", "define `join_parts`"),
        ("import sys\nsys.exit(0)", "line 2: sys.exit(0)"),
        ("import os\nos._exit(0)", "ended before"),
        ("x = 1\ndef f(:\n", "line 2: def f(:"),
        ("def join_parts(_):\n    return {}['tea']", "line 2: return"),
        ("def join_parts(_):\n    return input()", "EOFError"),
        ("def join_parts(_):\n    return 'answer'", "Got:      'answer'"),
        ("def join_parts(_):\n    print('mine' * 9999)", "printed:\nminemine"),
        ("def join_parts(_):\n    return 'x' * 5_000_000", "xxx [...]"),
        ("from helper import join_parts", "Got:      'helped'"),
        pytest.param("\nwhile True: pass", "line 2: while", marks=pytest.mark.slow),
    ],
)
def test_what_never_passes(shop, text, told):
    write(
        shop, {"mine.py": f"{text}\nSEPARATOR = ''", "helper.py": "join_parts = lambda _: 'helped'"}
    )
    fault = grading.fault("s03_join_parts", shop / "mine.py")
    assert told in fault and len(fault) < 4000


@pytest.mark.slow
def test_watch_moves_on_and_ends_when_all_pass(shop):
    def save(names):
        write(shop, {f"exercises/{name}.py": course.solved(name) for name in names})

    shorten = "from promptsteps.tooling.tutor import course; del course.NAMES[2:-1]"
    check = [*CLI[:2], f"{shorten}; {CLI[2]}", "check"]
    save(course.NAMES[-1:])
    assert execute(check).returncode == 1
    with subprocess.Popen([*check, "--watch"], stdout=subprocess.PIPE, text=True) as watch:
        for name in (FIRST, SECOND):
            assert any(f"{name}.py does not pass" in line for line in watch.stdout)
            save([name])
        counts = re.findall(r"(\d+ of \d+ \w+) exercises pass", watch.stdout.read())
        assert counts[-2:] == ["2 of 2 core", "1 of 1 optional"]
    assert watch.returncode == execute(check).returncode == 0


@pytest.mark.parametrize("installed", [False, True])
@pytest.mark.slow
def test_a_script_there_reads_the_practice_folders_dotenv(api, shop, tmp_path, installed):
    package = copy_checkout(tmp_path / "checkout") / "agents"
    if installed:
        package = package.rename(tmp_path / "site-packages")
    for folder in (tmp_path / "checkout", shop, shop.parent):
        write(folder, {".env": f"ANTHROPIC_API_KEY={'own' if folder == shop else folder.name}"})
    env = {"PYTHONPATH": str(package), "PYTHON_DOTENV_DISABLED": "", "ANTHROPIC_API_KEY": ""}
    script = shop / "agents/s01_agent_loop.py"
    execute([sys.executable, script, "q"], cwd=shop.parent, env=os.environ | env)
    assert api.keys == ["Bearer own"]


def test_an_exercise_never_gets_the_key(api, shop):
    write(shop, {"mine.py": "import os\nraise ValueError(os.getenv('ANTHROPIC_API_KEY'))"})
    assert grading.fault(FIRST, shop / "mine.py").startswith("ValueError: None")


def test_every_command_finds_the_enclosing_folder(shop):
    (shop / "hours.txt").unlink()
    below = {"cwd": shop / "exercises"}
    assert "Added 1 file" in execute([*CLI, "practice", "."], **below).stdout
    assert execute([*CLI, "practice", ".", "--reset", "AGENTS.md"], **below).returncode == 0
    assert FIRST in execute([*CLI, "hint"], **below).stdout
    assert list(shop.rglob(".promptsteps")) == [shop / ".promptsteps"]


def test_a_full_disk_leaves_no_stump(workspace):
    with full_disk(), pytest.raises(InputError):
        practice.make(workspace)
    practice.make(workspace)
    assert all((workspace / n).read_bytes() == data for n, data in practice.originals().items())


@pytest.mark.slow
def test_from_a_wheel_run_reads_the_folders_dotenv_but_keeps_the_shells_key(api, shop, tmp_path):
    package = (copy_checkout(tmp_path / "checkout") / "agents").rename(tmp_path / "site-packages")
    env = {"PYTHONPATH": str(package), "PYTHON_DOTENV_DISABLED": "", "ANTHROPIC_BASE_URL": ""}
    for key in ("own", ""):
        write(shop, {".env": f"ANTHROPIC_BASE_URL={api.url}\nANTHROPIC_API_KEY={key}"})
        shell = os.environ | env | {"HTTPS_PROXY": api.url, "https_proxy": api.url}
        execute([*CLI, "run", "s03", "q"], env=shell, cwd=shop / "exercises")
    assert api.keys == ["Bearer own", "Bearer none"]
    no_yaml = f"import sys; sys.modules['yaml'] = None; {CLI[-1]}"
    result = execute([*CLI[:-1], no_yaml, "run", "s10", "q"], env=os.environ | env)
    assert_failed(result, 2, 'run pip install "promptsteps[templates]".')


def test_next_is_the_first_exercise_that_is_undone(shop):
    write(shop, {"exercises/s03_git_branch.py": course.solved("s03_git_branch")})
    assert f"Next: exercises/{FIRST}.py" in execute([*CLI, "check", "s03_git_branch"]).stdout
