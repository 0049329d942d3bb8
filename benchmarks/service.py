"""Fifty users at once against the scripted server, and the time that the service adds."""

import logging
import os
import re
import runpy
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from pathlib import Path
from unittest.mock import patch

from promptsteps import Conversation, parse_args
from promptsteps.tooling.tutor import course

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from fake_api import KEY, FakeApi, all_text, says
from service_client import serving

USERS = [f"user-{n:02}" for n in range(50)]
TURNS = 5


def echo_users(request):
    return says(" ".join(sorted(set(re.findall(r"user-\d\d", all_text(request))))))


def timed(action, *arguments):
    started = time.perf_counter()
    return action(*arguments), 1000 * (time.perf_counter() - started)


def median_ms(action):
    return statistics.median(timed(action)[1] for _ in range(40))


def direct_ms(state):
    with patch("sys.argv", ["s15", "--state", state]):
        groups = "--yes", "--budget", "--mode", "guards", "tracing"
        args = parse_args(None, *groups)
    logging.getLogger("promptsteps").setLevel(logging.ERROR)
    agent = runpy.run_path(str(course.find_lesson("s15")))["build_agent"](args)
    return median_ms(lambda: agent.ask("Hello", Conversation(USERS[0])))


def talk(service, user):
    chat, turns = None, []
    for _ in range(TURNS):
        reply, took = timed(service.ask, user, f"I am {user}", chat)
        chat = reply.get("conversation_id")
        turns.append((took, "text" not in reply, reply.get("text", user) != user))
    return turns


def main():
    with (
        FakeApi() as api,
        tempfile.TemporaryDirectory() as state,
        tempfile.TemporaryDirectory() as workspace,
        chdir(workspace),
        patch.dict(os.environ, clear=True, PYTHON_DOTENV_DISABLED="1", HOME=state),
    ):
        os.environ.update(ANTHROPIC_BASE_URL=api.url, ANTHROPIC_API_KEY=KEY)
        api.script(echo_users)
        direct = direct_ms(state)
        with serving(state, users=USERS) as service, ThreadPoolExecutor(len(USERS)) as pool:
            served = median_ms(lambda: service.ask(USERS[0], "Hello"))
            turns = [turn for user in pool.map(talk, [service] * 50, USERS) for turn in user]
    times, errors, leaks = zip(*turns, strict=True)
    print("The service, against a scripted model")
    print(f"  One user: {direct:.1f} ms direct, {served:.1f} ms served, {served - direct:+.1f} ms")
    print(
        f"  {len(USERS)} users, {len(turns)} questions: {sum(errors)} errors, {sum(leaks)} with "
        f"another's text, median {statistics.median(times):.0f} ms, "
        f"95th percentile {statistics.quantiles(times, n=20)[-1]:.0f} ms"
    )
    if any(errors) or any(leaks) or api.rejected:
        sys.exit(1)


if __name__ == "__main__":
    main()
