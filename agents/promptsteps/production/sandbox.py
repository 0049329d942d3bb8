"""The shell tool, run in a bubblewrap sandbox that hides the network and private files."""

import logging
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from itertools import chain
from pathlib import Path

from promptsteps.kit import Tools, clip
from promptsteps.support.errors import InputError
from promptsteps.support.privacy import is_private
from promptsteps.support.process import UNATTENDED, run_command

log = logging.getLogger(__name__)

MEMORY_BYTES = 2**30
TMP_BYTES = 2**26
PATH = "/usr/local/bin:/usr/bin:/bin"
SYSTEM = ["/usr", "/bin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache"]
APPARMOR = (
    ". It needs user namespaces. On Ubuntu 24.04 or later, give {} an AppArmor profile that "
    "allows `userns`: see docs/operating.md."
)


class SandboxedTools(Tools):
    def __init__(self, workspace: Path) -> None:
        super().__init__(workspace)
        if not (bwrap := shutil.which("bwrap")):
            raise InputError("--sandbox needs bubblewrap, on Linux: apt install bubblewrap.")
        if Path.home().resolve().is_relative_to(self.workspace):
            raise InputError("--sandbox can't hide your home folder: it is in the workspace.")
        self.bwrap, self._warned = bwrap, set[Path]()
        # Searching git history for secret files is slow, so cache the result until `.git` changes.
        self._history_is_open = cache(self._look_through_history)
        self._size = ["--size", str(TMP_BYTES)]
        if "Unknown option --size" in (output := self.shell("echo ready")):
            # Old versions of bubblewrap have no --size option.
            log.warning("This bubblewrap can't cap the size of /tmp. A newer one can.")
            self._size = []
            output = self.shell("echo ready")
        if (output := " ".join(output.split())) != "ready":
            denied = "Permission denied" in output or "not permitted" in output
            advice = APPARMOR.format(bwrap) if denied else ""
            raise InputError(f"bubblewrap can't make a sandbox here: {output}{advice}")

    def shell(self, command: str) -> str:
        """Run a shell command and return what it prints. Each starts afresh in the workspace."""
        shell = shutil.which("bash", path=PATH) or "sh"
        with self._workspace_without_secrets() as mounts:
            limited = ["prlimit", f"--as={MEMORY_BYTES}", shell, "-c", command]
            return clip(run_command([*self._walls(mounts), *limited], self.workspace))

    @contextmanager
    def _workspace_without_secrets(self) -> Iterator[list[list[str]]]:
        with tempfile.TemporaryDirectory() as covers:
            Path(covers, "empty").touch()
            # A cover is unreadable. Otherwise copying a private file would quietly give a blank.
            Path(covers, "file").touch(mode=0)
            Path(covers, "folder").mkdir(mode=0)
            folder = str(self.workspace)
            yield [["--bind", folder, folder], *self._covers(self.workspace, covers)]

    def _walls(self, mounts: list[list[str]]) -> list[str]:
        """Build the command that starts the sandbox, with no network and only the listed files."""
        variables = {"PATH": PATH, "HOME": "/tmp", "LANG": "C.UTF-8"} | UNATTENDED
        options = [
            [self.bwrap, "--unshare-all", "--cap-drop", "ALL", "--die-with-parent"],
            ["--new-session", "--clearenv"],
            *(["--setenv", name, value] for name, value in variables.items()),
            *(["--ro-bind-try", path, path] for path in SYSTEM),
            ["--proc", "/proc", "--dev", "/dev", *self._size, "--tmpfs", "/tmp"],
            *mounts,
            ["--remount-ro", "/", "--remount-ro", "/dev", "--remount-ro", "/proc"],
        ]
        return [*chain(*options), "--chdir", str(self.workspace)]

    def _covers(self, folder: Path, covers: str) -> Iterator[list[str]]:
        """Yield the sandbox options that hide each file or folder that may hold secrets."""
        for path in folder.iterdir() if os.access(folder, os.R_OK) else []:
            if path.is_symlink() or path.name in ("node_modules", "site-packages"):
                # Skip links, because the files that they point to are checked separately. Skip
                # installed libraries, because they hold none of your secrets.
                continue
            if path.name == ".git" and self._history_is_open(folder, path.stat().st_mtime_ns):
                # Let git read `.git`, except its config files, which can hold a password.
                yield ["--ro-bind", str(path), str(path)]
                for pattern in ("config*", "modules/**/config", "worktrees/*/config*"):
                    for file in filter(Path.is_file, path.glob(pattern)):
                        yield ["--ro-bind", f"{covers}/empty", str(file)]
            elif is_private(path, self.workspace):
                yield ["--ro-bind", f"{covers}/{'folder' if path.is_dir() else 'file'}", str(path)]
            elif path.is_dir():
                if is_private(path / "config.json", self.workspace):
                    # Stop commands from renaming a folder such as `secrets/`, whose name is what
                    # marks its files as private. Linux won't rename a folder mounted with `--bind`.
                    yield ["--bind", str(path), str(path)]
                yield from self._covers(path, covers)

    def _look_through_history(self, repository: Path, _changed_at: int) -> bool:
        """Return True if no commit ever held a secret file, which git could still print."""
        # Run git inside the sandbox, because a repository's settings can make git run any program.
        walls = self._walls([["--ro-bind", str(self.workspace), str(self.workspace)]])
        log_all = "log --all --reflog -m --no-renames --name-only --format= -z"
        # List the name of every file that git has ever tracked, here and in each submodule.
        each = f"git ls-files -z && git {log_all}"
        script = f'cd "$0" && {each} && git submodule -q foreach --recursive "{each}"'
        command = [*walls, "sh", "-c", script, str(repository)]
        with suppress(subprocess.SubprocessError):
            listed = subprocess.run(command, capture_output=True, check=True, timeout=60).stdout
            names = set(os.fsdecode(listed).replace("\n", "").split("\0"))
            if not any(is_private(repository / name, self.workspace) for name in names):
                return True
        if repository not in self._warned:
            self._warned.add(repository)
            log.warning("Git won't work in %s: its history may hold a private file.", repository)
        return False
