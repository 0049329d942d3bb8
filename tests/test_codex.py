"""Our account of Codex against the real one, which runs with no network and a scratch home."""

import json
import os
import random
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from helpers import execute, needs, write
from promptsteps.explain import codex

pytestmark = [pytest.mark.slow, needs("codex"), needs("bwrap")]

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
    return base / chance.choice([*FOLDERS[1:], "repo/api/v1/", "repo/api/v1/"])


def really_sent(base, start):
    (base / "home").mkdir(exist_ok=True)
    sandbox = ["bwrap", "--unshare-net", "--die-with-parent", "--ro-bind", "/", "/"]
    result = execute(
        [*sandbox, "--dev", "/dev", "--bind", base, base, "codex", "debug", "prompt-input", "hi"],
        cwd=start,
        env={"PATH": os.environ["PATH"], "HOME": str(base / "home")},
    )
    assert result.returncode == 0, result.stderr
    frame = r"# AGENTS\.md instructions[^\n]*\n\n<INSTRUCTIONS>\n(.*)\n</INSTRUCTIONS>"
    parts = [part for item in json.loads(result.stdout) for part in item.get("content", [])]
    return "".join(m[1] for part in parts if (m := re.fullmatch(frame, part["text"], re.S)))


def test_codex_sends_exactly_what_we_say(tmp_path, monkeypatch):
    cases = {}
    for seed in range(40):
        base = tmp_path.resolve() / f"seed{seed}"
        cases[base] = seeded(base, seed)
    for number, files in enumerate(EDGES):
        base = tmp_path.resolve() / f"edge{number}"
        write(base, {"repo/.git/HEAD": "", "repo/api/main.py": "", **files})
        cases[base] = base / "repo/api"
    with ThreadPoolExecutor(10) as pool:  # Each run is idle for most of its five seconds.
        real = list(pool.map(really_sent, cases, cases.values()))

    monkeypatch.delenv("CODEX_HOME", raising=False)
    differences, seen = {}, set()
    for (base, start), theirs in zip(cases.items(), real, strict=True):
        monkeypatch.setenv("HOME", str(base / "home"))
        rows = codex.fates(start, sorted((base / "repo").rglob("*.md")))
        seen |= {row.fate for row in rows}
        sent = [row for row in rows if row.fate in ("loaded", "cut")]
        home = "".join(row.text for row in sent if ".codex" in row.path.parts)
        project = "\n\n".join(row.text for row in sent if ".codex" not in row.path.parts)
        ours = "\n\n--- project-doc ---\n\n".join(filter(None, [home, project]))
        if ours != theirs:
            at = len(os.path.commonprefix([ours, theirs]))  # noqa: RUF071  (text, not paths)
            differences[base.name] = (at, ours[at : at + 40], theirs[at : at + 40])
    assert not differences, str(differences)
    assert seen == {"loaded", "cut", "ignored"}
