"""The model can't know your branch. Make `git_branch` return the workspace's, such as "fix/menu",
or "" if the folder is no repository or is on no branch. Run git there, or read .git/HEAD.
Check: promptsteps check s03_git_branch. Run: python exercises/s03_git_branch.py "QUESTION"
"""

from __future__ import annotations

from functools import partial
from pathlib import Path

from promptsteps import kit

IDENTITY = "You are a coding assistant. Answer briefly."


def git_branch(workspace: Path) -> str:
    # On a branch, .git/HEAD holds a line such as "ref: refs/heads/fix/menu".
    # On none (a "detached HEAD"), it holds a commit's id.
    head = workspace / ".git" / "HEAD"
    if not head.is_file():  # In a subfolder or a worktree, ask `git branch --show-current`.
        return ""
    _, _, branch = head.read_text("utf-8").partition("ref: refs/heads/")
    return branch.strip()


def build_system_prompt(workspace: Path) -> str:
    branch = git_branch(workspace)
    return f"{IDENTITY}\n\nGit branch: {branch}" if branch else IDENTITY


def ask(query: str, workspace: Path) -> str:
    system = build_system_prompt(workspace)
    client, model = kit.connect()
    response = client.messages.create(
        model=model, max_tokens=4000, system=system, messages=[{"role": "user", "content": query}]
    )
    return kit.final_text(response)


if __name__ == "__main__":
    args = kit.parse_args(__doc__)
    prompt = partial(build_system_prompt, args.workspace)
    kit.run(args, partial(ask, workspace=args.workspace), prompt)
