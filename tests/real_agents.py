"""Running our own copies of the real agents, with a scratch home and no network."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PROGRAMS = ROOT / ".cache/agents/node_modules"  # .ci/run installs the pinned versions here.
RECORDER = ROOT / "public/examples/record_request.py"
URL = "http://127.0.0.1:8321"  # Each sandbox has a loopback of its own.
PROVIDER = f'model_providers.recorder={{name="recorder", base_url="{URL}"}}'
COMMANDS = {
    "claude": f"ANTHROPIC_BASE_URL={URL} ANTHROPIC_API_KEY=none "
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 claude -p hi",
    "codex": f"codex exec --skip-git-repo-check -c model_provider=recorder -c '{PROVIDER}' hi",
    "gemini": f"GOOGLE_GEMINI_BASE_URL={URL} GEMINI_API_KEY=none GEMINI_CLI_TRUST_WORKSPACE=true "
    "GEMINI_CLI_NO_RELAUNCH=true gemini -m gemini-2.5-pro -p hi",
}
GEMINI_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": False},
}


def in_sandbox(base, start, script):
    """Run a shell script that sees the system's programs, the agents and `base`, and no more."""
    (base / "home").mkdir(exist_ok=True)
    node = Path(shutil.which("node")).resolve().parent
    shared = ["/usr", "/bin", "/lib", "/lib64", sys.base_prefix, node, PROGRAMS, RECORDER]
    command = [shutil.which("bwrap"), "--unshare-all", "--die-with-parent", "--dev", "/dev"]
    command += ["--proc", "/proc", "--tmpfs", "/tmp", "--bind", base, base, "--chdir", start]
    command += [word for path in shared for word in ("--ro-bind-try", path, path)]
    env = {"PATH": f"{PROGRAMS / '.bin'}:{node}:/usr/bin:/bin", "HOME": str(base / "home")}
    command += ["sh", "-c", script]
    options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 180}
    return subprocess.run(command, env=env, **options)


def record(agent, base, start):
    """Return the first real request of an agent that starts in `start`, a folder of `base`."""
    settings, saved = base / "home/.gemini/settings.json", base / f"{agent}.json"
    if agent == "gemini":
        own = json.loads(settings.read_text()) if settings.exists() else {}
        settings.parent.mkdir(parents=True, exist_ok=True)
        settings.write_text(json.dumps(own | GEMINI_SETTINGS))
    saved.unlink(missing_ok=True)
    # The agent starts once the recorder has printed its first line, and ends with the sandbox.
    recorder = f"'{Path(sys.executable).resolve()}' '{RECORDER}' '{saved}'"
    # If it ends first, having sent nothing, it ends the recorder.
    run = f"({COMMANDS[agent]} </dev/null >&2; sleep 2; kill -TERM -1)"
    result = in_sandbox(base, start, f"{recorder} | (read ready; {run} & cat)")
    assert saved.exists(), result.stderr
    return json.loads(saved.read_text("utf-8"))


def strings(value):
    """Yield every string in a request, in order."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from strings(each)
