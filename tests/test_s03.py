import runpy

from helpers import every_lesson, write
from promptsteps.tooling.tutor import course


def test_the_four_sections_in_order(run, workspace):
    write(workspace, {"AGENTS.md": "Be kind.\n"})
    identity, runtime, memory, hint = run("s03", "--show-prompt").stdout.split("\n\n---\n\n")
    assert identity + "\n" == run("s02", "--show-prompt").stdout
    assert runtime.startswith("## Runtime Context\n")
    assert memory == "## Workspace Memory\n\nBe kind."
    assert "read_file, write_file, edit_file, shell" in hint


def test_the_hint_follows_the_registry(workspace):
    s03 = runpy.run_path(str(course.find_lesson("s03")))
    registry = s03["ToolRegistry"]()
    context = s03["ContextBuilder"](workspace, registry)
    assert context.build_system_prompt().count("---") == 1

    def brew() -> str:
        return "tea"

    registry.register(brew)
    assert "brew" in context.build_system_prompt()
    assert "read_file" not in context.build_system_prompt()


@every_lesson("s03", "s06")
def test_agents_md_wins_and_stderr_says_so(run, workspace, lesson):
    write(workspace, {"AGENTS.md": "first", "CLAUDE.md": "second"})
    result = run(lesson, "--show-prompt")
    assert "first" in result.stdout
    assert "second" not in result.stdout
    assert "Loaded AGENTS.md, passed over CLAUDE.md" in result.stderr
