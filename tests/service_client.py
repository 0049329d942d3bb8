"""Starting s15 for real, and talking to it."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx2

from promptsteps.tooling.tutor import course


def token_of(user):
    return f"{user}-token-for-the-tests"


def wait_for(process, log, pattern):
    for _ in range(1200):
        if found := re.search(pattern, log.read_text()):
            return found[0]
        assert process.poll() is None, log.read_text()
        time.sleep(0.05)
    raise TimeoutError(log.read_text())


class Service(httpx2.Client):
    def send_question(self, user, question, conversation=None, key=None):
        headers = {"Authorization": f"Bearer {token_of(user)}"}
        headers |= {"Idempotency-Key": key} if key else {}
        body = {"question": question, "conversation_id": conversation}
        return self.post("/ask", json=body, headers=headers)

    def ask_and_leave(self, user, question, key):
        headers = {"Authorization": f"Bearer {token_of(user)}", "Idempotency-Key": key}
        with self.stream("POST", "/ask", json={"question": question}, headers=headers) as response:
            assert response.status_code == 200

    def events(self, *arguments, **options):
        response = self.send_question(*arguments, **options)
        assert response.status_code == 200, response.text
        found = re.findall(r"^event: (.*)\ndata: (.*)$", response.text, re.M)
        return [(name, json.loads(data)) for name, data in found]

    def ask(self, *arguments, **options):
        return self.events(*arguments, **options)[-1][1]


@contextmanager
def serving(state, *options, users=("one", "two"), role="editor", env=()):
    with tempfile.TemporaryDirectory() as folder:
        listed, log = Path(folder, "users.toml"), Path(folder, "log")
        rows = (f'{u} = {{ role = "{role}", token = "{token_of(u)}" }}\n' for u in users)
        listed.write_text("".join(rows))
        line = [sys.executable, course.find_lesson("s15"), "--port", "0", "--users", listed]
        with log.open("w") as stderr:
            process = subprocess.Popen(
                [*line, "--state", state, *options], stderr=stderr, env=os.environ | dict(env)
            )
        try:
            url = wait_for(process, log, r"http://127\.0\.0\.1:\d+(?= )")
            with Service(base_url=url, trust_env=False, timeout=60) as client:
                client.process = process
                yield client
        finally:
            process.kill()
            process.wait()
