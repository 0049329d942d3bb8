"""The shell tool, inside bubblewrap."""

import logging
import os
import shutil
import tempfile
from collections.abc import Iterator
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
        self.bwrap = bwrap
        self._size = ["--size", str(TMP_BYTES)]
        if "Unknown option --size" in (output := self.shell("echo ready")):  # Ubuntu 22.04's.
            log.warning("This bubblewrap can't cap the size of /tmp. A newer one can.")
            self._size = []
            output = self.shell("echo ready")
        if (output := " ".join(output.split())) != "ready":
            denied = "Permission denied" in output or "not permitted" in output
            advice = APPARMOR.format(bwrap) if denied else ""
            raise InputError(f"bubblewrap can't make a sandbox here: {output}{advice}")

    def shell(self, command: str) -> str:
        """Run a shell command in the workspace and return what it prints."""
        folder, shell = str(self.workspace), shutil.which("bash", path=PATH) or "sh"
        variables = {"PATH": PATH, "HOME": "/tmp", "LANG": "C.UTF-8"} | UNATTENDED
        with tempfile.NamedTemporaryFile() as empty:
            # It starts with nothing: no network, no files, no variables. All else is added by name.
            options = [
                ["--unshare-all", "--cap-drop", "ALL", "--die-with-parent", "--new-session"],
                ["--clearenv"],
                *(["--setenv", name, value] for name, value in variables.items()),
                *(["--ro-bind-try", path, path] for path in SYSTEM),
                ["--proc", "/proc", "--dev", "/dev", *self._size, "--tmpfs", "/tmp"],
                ["--bind", folder, folder, "--chdir", folder],
                *self._covers(self.workspace, empty.name),
                ["--remount-ro", "/", "--remount-ro", "/dev", "--remount-ro", "/proc"],
                ["prlimit", f"--as={MEMORY_BYTES}", shell, "-c", command],
            ]
            return clip(run_command([self.bwrap, *chain(*options)], self.workspace))

    def _covers(self, folder: Path, empty_file: str) -> Iterator[list[str]]:
        """Yield the options that cover each private file or folder with an empty one."""
        for path in folder.iterdir() if os.access(folder, os.R_OK) else []:
            if path.is_symlink() or path.name in ("node_modules", "site-packages"):
                continue  # A link's target has its own cover. Libraries hold none of your secrets.
            if path.name == ".git":  # Let git read the history, but not a remote's token.
                yield ["--ro-bind", str(path), str(path)]
                for pattern in ("config*", "modules/**/config", "worktrees/*/config*"):
                    for file in filter(Path.is_file, path.glob(pattern)):
                        yield ["--ro-bind", empty_file, str(file)]
            elif not is_private(path, self.workspace) or os.path.isfile(path / "__init__.py"):
                yield from self._covers(path, empty_file) if path.is_dir() else []
            elif path.is_dir():
                yield ["--tmpfs", str(path), "--remount-ro", str(path)]
            else:
                yield ["--ro-bind", empty_file, str(path)]
