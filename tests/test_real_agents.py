"""Our account of each agent against the real one, which has no network and a scratch home."""

import json
import os
import random
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from helpers import needs, write
from promptsteps.support.files import project_root
from promptsteps.tooling.explain import claude, codex, gemini
from promptsteps.tooling.explain.finding import find
from promptsteps.tooling.explain.status import SENT
from real_agents import PROGRAMS, in_sandbox, record, strings

pytestmark = [pytest.mark.slow, needs(str(PROGRAMS / ".bin/claude")), needs("bwrap")]

# The programs are pinned, so a few seeds guard our side. Use 40 when you move a pin.
SEEDS = range(int(os.getenv("REAL_AGENT_SEEDS", "10")))
CAP = 32 * 1024
FOLDERS = ["", "repo/", "repo/api/", "repo/api/v1/", "repo/web/"]
# What chance would seldom make. Each starts in repo/api.
EDGES = [
    {"repo/AGENTS.md": "x" * CAP, "repo/api/AGENTS.md": "No room."},
    {"repo/AGENTS.md": "x" * (CAP - 1), "repo/api/AGENTS.md": "界"},
    {"repo/AGENTS.md": "x" * (CAP - 3) + "🙂"},
    {"repo/AGENTS.md": " " * CAP + "Late.", "repo/api/AGENTS.md": "Room."},
    {"repo/AGENTS.override.md": "", "repo/AGENTS.md": "Hidden."},
    {"repo/AGENTS.override.md/note": "A folder.", "repo/AGENTS.md": "Shown."},
    {"repo/AGENTS.md": "Windows".encode("utf-16"), "repo/api/AGENTS.md": b"caf\xe9"},
    {"home/.codex/AGENTS.md": "\nMine.\n" * 6000, "repo/AGENTS.md": "x" * CAP},
    {"home/.codex/AGENTS.override.md": "\n", "home/.codex/AGENTS.md": "Mine."},
    {"home/.codex/AGENTS.override.md": "For now.", "home/.codex/AGENTS.md": "Mine."},
]


CODEX_SETTINGS = [
    "project_doc_max_bytes = 900",
    'project_doc_fallback_filenames = ["CLAUDE.md"]',
    'project_root_markers = ["repo"]',
    "# Nothing.",
]


def seeded(base, seed):
    chance = random.Random(seed)
    for folder in FOLDERS:
        (base / folder).mkdir(parents=True, exist_ok=True)
        for name, odds in [("AGENTS.md", 0.8), ("AGENTS.override.md", 0.25), ("CLAUDE.md", 0.3)]:
            line = f"{folder}{name}: {chance.choice(['plain', 'café', '用中文回答', '🙂' * 20])}\n"
            texts = ["", " \n\t\n", line, f"\ufeff{line}\r\n@CLAUDE.md", line * 500, line * 1500]
            if chance.random() < odds:
                write(base, {folder + name: chance.choice(texts)})
    if not (link := base / "repo/api/AGENTS.md").exists():
        link.symlink_to("../AGENTS.md")
    markers = [["repo/.git/HEAD"], ["repo/.git"], ["repo/.git/HEAD", "repo/api/.git"], []]
    write(base, dict.fromkeys(markers[seed % 4], ""))
    trust = f'[projects."{base}/repo"]\ntrust_level = "{{}}"'
    for name, last in [
        ("home/.codex", chance.choice(["trusted"] * 3 + ["untrusted"])),
        ("repo/.codex", ""),
    ]:
        if seed % 2:
            lines = [*chance.sample(CODEX_SETTINGS, 2), trust.format(last) if last else ""]
            write(base, {f"{name}/config.toml": "\n".join(lines)})
    return base / chance.choice([*FOLDERS[1:], "repo/api/v1/", "repo/api/v1/"])


def really_sent(base, start):
    result = in_sandbox(base, start, "codex debug prompt-input hi")
    assert result.returncode == 0, result.stderr
    frame = r"# AGENTS\.md instructions[^\n]*\n\n<INSTRUCTIONS>\n(.*)\n</INSTRUCTIONS>"
    parts = [part for item in json.loads(result.stdout) for part in item.get("content", [])]
    return "".join(m[1] for part in parts if (m := re.fullmatch(frame, part["text"], re.S)))


def test_codex_sends_exactly_what_we_say(tmp_path):
    cases = {}
    for seed in SEEDS:
        base = tmp_path.resolve() / f"seed{seed}"
        cases[base] = seeded(base, seed)
    for number, files in enumerate(EDGES):
        base = tmp_path.resolve() / f"edge{number}"
        write(base, {"repo/.git/HEAD": "", "repo/api/main.py": "", **files})
        cases[base] = base / "repo/api"
    with ThreadPoolExecutor(6) as pool:
        real = list(pool.map(really_sent, cases, cases.values()))

    differences, seen = {}, set()
    for (base, start), theirs in zip(cases.items(), real, strict=True):
        rows = codex.statuses(
            start, project_root(start), sorted((base / "repo").rglob("*.md")), base / "home"
        )
        seen |= {row.status for row in rows}
        sent = [row for row in rows if row.status in ("loaded", "cut")]
        home = "".join(row.text for row in sent if ".codex" in row.path.parts)
        project = "\n\n".join(row.text for row in sent if ".codex" not in row.path.parts)
        ours = "\n\n--- project-doc ---\n\n".join(filter(None, [home, project]))
        if ours != theirs:
            at = len(os.path.commonprefix([ours, theirs]))  # noqa: RUF071  (text, not paths)
            differences[base.name] = (at, ours[at : at + 40], theirs[at : at + 40])
    assert not differences, str(differences)
    assert seen == {"loaded", "cut", "ignored"}


MENTIONS = [
    *["@{}", "@./{}", "See @{} first", "See @{}.", "See @{}, too", "(@{})", "**@{}**", "*see @{}*"],
    *["[@{}](x)", "[x](@{})", "`@{}`", "- use `cat @{} now`", "- **@{}**", "> @{}", "# @{}"],
    *["```\n@{}\n```", "    @{}", "<!-- @{} -->", "<div>\n@{}\n</div>", "见 @{}。", "@{}#top"],
    *["(see @{})", "@{}?!", "@{}'s"],
]
TARGETS = ["a.md", "b.md", "docs/c.md", "../a.md", "api/a.md", "d.mdc", "gone.md", "AGENTS.md"]
OPENINGS = ["", "", "", "\ufeff", "---\npaths: '**'\n---\n", "---\npaths:\n  - src/**\n---\n"]
NAMES = {
    "claude": {"CLAUDE.md": 0.3, ".claude/CLAUDE.md": 0.1, "CLAUDE.local.md": 0.1, "AGENTS.md": 0.7}
    | {".claude/rules/x.md": 0.4, ".claude/rules/db/y.md": 0.3},
    "gemini": {"GEMINI.md": 0.7, "AGENTS.md": 0.6},
}
MODE = "claude-md-and-agents-md", "claude-md-and-agents-md", "claude-md", "managed-only"
SETTINGS = {
    "claude": [{"claudeMdExcludes": [glob]} for glob in ("**/db/**", "**/repo/{CLAUDE,a}.md")]
    + [
        {"pluginConfigs": {"agents-md@builtin": {"options": {"instructionFiles": m}}}} for m in MODE
    ],
    "gemini": [{"context": {"fileName": name}} for name in ("AGENTS.md", ["b.md", "AGENTS.md"])]
    + [{"context": {"memoryBoundaryMarkers": ["repo"]}}],
}


def with_imports(agent, base, seed):
    """Make a repository whose files each hold their own name as a mark, and return the start."""
    chance = random.Random(seed)
    odds = NAMES[agent] | dict.fromkeys(["a.md", "b.md", "docs/c.md", "d.mdc"], 0.7)
    names = [folder + name for folder in FOLDERS for name in odds if chance.random() < odds[name]]
    for name in [*names, f"home/.{agent}/{agent.upper()}.md"]:
        mentions = [chance.choice(MENTIONS).format(chance.choice(TARGETS)) for _ in range(4)]
        text = "\n\nText.\n\n".join([f"{chance.choice(OPENINGS)}«{name}»", *mentions])
        saved = [text] * 8 + [" \n", text.replace("\n", "\r\n"), text.encode("utf-16")]
        write(base, {name: chance.choice(saved)})
    for folder in FOLDERS:
        (base / folder).mkdir(exist_ok=True)
        link = base / folder / f"{agent.upper()}.md"
        if chance.random() < 0.2 and not link.exists():
            link.symlink_to(chance.choice(["AGENTS.md", "docs/c.md"]))
    for folder in ["home/", *FOLDERS[1:3]]:
        if chance.random() < 0.35:
            settings = json.dumps(chance.choice(SETTINGS[agent]))
            write(base, {f"{folder}.{agent}/settings.json": settings})
    markers = [["repo/.git/HEAD"], ["repo/.git/HEAD"], ["repo/.git/HEAD", "repo/api/.git"], []]
    write(base, dict.fromkeys(markers[seed % 4], ""))
    return base / chance.choice(["repo", "repo", "repo/api", "repo/api/v1"])


def marks(texts):
    return list(dict.fromkeys(re.findall("«(.*?)»", "".join(texts))))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("agent", [claude, gemini], ids=["claude", "gemini"])
def test_an_agent_sends_the_files_that_we_say(agent, seed, tmp_path):
    name, base = agent.__name__.rpartition(".")[2], tmp_path.resolve()
    start = with_imports(name, base, seed)
    rows = agent.statuses(start, project_root(start), find(base / "repo", start)[0], base / "home")
    ours = marks(row.text for row in rows if row.status in SENT)
    request = record(name, base, start)
    theirs = marks(strings([request.get("systemInstruction"), request]))
    assert sorted(ours) == sorted(theirs)
    if name == "claude":  # The order of its rules is the disk's, so compare the rest.
        rules = [row.path for row in rows if "/.claude/rules/" in row.path.as_posix()]
        if len({path.as_posix().partition(".claude")[0] for path in rules}) < len(rules):
            ours, theirs = ([m for m in each if "CLAUDE" in m] for each in (ours, theirs))
    assert ours == theirs


# Where the repository is, whether it is bare, and where its worktree is.
WORKTREES = {
    "beside": ("repo", False, "feature"),
    "inside": ("repo", False, "repo/.claude/worktrees/feature"),
    "inside-plain": ("repo", False, "repo/trees/feature"),
    "bare-beside": ("repo.git", True, "feature"),
    "bare-inside": ("repo.git", True, "repo.git/feature"),
    "dot-bare": ("repo/.bare", True, "repo/feature"),
}


def with_worktree(base, layout, names):
    """Make the layout with real git. Each folder on the way has files that hold their own name."""
    home, bare, tree = WORKTREES[layout]

    def git(*words):
        author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        subprocess.run(["git", *author, *words], cwd=base, check=True, capture_output=True)

    git("init", "origin")
    git("-C", "origin", "commit", "--allow-empty", "-m", "First")
    git("clone", *["--bare"] * bare, "origin", home)
    git("-C", home, "worktree", "add", "-b", "feature", base / tree)
    if layout == "dot-bare":
        write(base, {"repo/.git": "gitdir: ./.bare\n"})
    for folder in {home.partition("/")[0], tree, f"{tree}/api"}:
        write(base, {f"{folder}/{name}": f"«{folder}/{name}»" for name in names})
    return base / tree


@pytest.mark.parametrize("layout", WORKTREES)
@pytest.mark.parametrize("agent", [claude, codex, gemini], ids=["claude", "codex", "gemini"])
def test_an_agent_in_a_worktree(agent, layout, tmp_path):
    name, base = agent.__name__.rpartition(".")[2], tmp_path.resolve()
    own = ["CLAUDE.md", "CLAUDE.local.md", ".claude/rules/a.md", "GEMINI.md", "AGENTS.override.md"]
    tree = with_worktree(base, layout, ["AGENTS.md", *own * (layout != "inside-plain")])
    start = tree / "api"
    rows = agent.statuses(start, project_root(start), find(tree, start)[0], base / "home")
    real = really_sent(base, start) if agent is codex else strings(record(name, base, start))
    assert marks(row.text for row in rows if row.status in SENT) == marks(real)


@pytest.mark.parametrize(("agent", "follows"), [(claude, True), (gemini, False)])
def test_an_import_right_after_a_byte_order_mark(agent, follows, tmp_path):
    name, base = agent.__name__.rpartition(".")[2], tmp_path.resolve()
    files = {".git/HEAD": "", f"{name.upper()}.md": "\ufeff@AGENTS.md\r\n", "AGENTS.md": "«rule»"}
    write(base / "repo", files)
    rows = agent.statuses(base / "repo", base / "repo", [], base / "home")
    ours = marks(row.text for row in rows if row.status in SENT)
    assert ours == marks(strings(record(name, base, base / "repo"))) == ["rule"] * follows


@pytest.mark.parametrize("agent", [claude, gemini], ids=["claude", "gemini"])
def test_imports_around_a_fence_that_holds_a_shorter_one(agent, tmp_path):
    name, base = agent.__name__.rpartition(".")[2], tmp_path.resolve()
    fences = [
        "````\n```\n@{}\n````",
        "~~~~\n~~~\n@{}\n~~~~~",
        "```\n```sh\n@{}\n```",
        "```a``` @{}",
    ]
    text = "".join(f"{each.format(f'in{n}.md')}\n\n@out{n}.md\n\n" for n, each in enumerate(fences))
    files = {file: f"«{file}»" for file in re.findall(r"@(\S+)", text)}
    write(base / "repo", files | {".git/HEAD": "", f"{name.upper()}.md": text})
    rows = agent.statuses(base / "repo", base / "repo", [], base / "home")
    ours = marks(row.text for row in rows if row.status in SENT)
    assert "out0.md" in ours and ours == marks(strings(record(name, base, base / "repo")))
