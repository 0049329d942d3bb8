import os
import sys

import pytest

from fake_api import KEY, FakeApi
from helpers import assert_failed, copy_checkout, execute, write
from promptsteps import Tools
from promptsteps.support import settings
from promptsteps.tooling.tutor import course


@pytest.mark.parametrize("ending", ["/", "/v1", "/v1/", " "])
def test_a_base_url_as_people_type_it(run, api, monkeypatch, ending):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", api.url + ending)
    assert run("s01", "q").stdout == "ok\n"


def test_a_base_url_needs_no_key(run, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    assert run("s01", "q").stdout == "ok\n"


def test_a_base_url_needs_its_scheme(run, api, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", api.url.removeprefix("http://"))
    assert_failed(run("s01", "q"), 2, "http://")


def test_a_badly_pasted_key_is_named_but_not_shown(run, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", f"“{KEY}”")
    result = run("s01", "q")
    assert_failed(result, 2, "API key")
    assert KEY not in result.stderr


def test_a_proxy_does_not_capture_loopback(run, monkeypatch):
    with FakeApi() as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        monkeypatch.delenv("NO_PROXY", raising=False)
        assert run("s01", "q").stdout == "ok\n"
    assert proxy.keys == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.slow
def test_the_checkouts_dotenv_is_read_and_not_the_workspaces(api, workspace, tmp_path, encoding):
    checkout = copy_checkout(tmp_path / "checkout")
    settings = "ANTHROPIC_API_KEY=from-file\r\n"
    write(checkout, {".env": settings.encode(encoding)})
    write(workspace, {".env": "ANTHROPIC_MODEL=wrong", "../.env": "ANTHROPIC_MODEL=wrong"})
    env = os.environ | {"PYTHON_DOTENV_DISABLED": "", "ANTHROPIC_API_KEY": ""}
    result = execute([sys.executable, checkout / "agents/s01_agent_loop.py", "q"], env=env)
    assert result.stdout == "ok\n"
    assert (api.keys, api.requests[0]["model"]) == (["Bearer from-file"], "claude-sonnet-5-6")


@pytest.mark.parametrize(
    ("beside", "shell", "key", "goes_to_other"),
    [
        ("ANTHROPIC_API_KEY=near\nANTHROPIC_BASE_URL={other}", "", "near", True),
        ("ANTHROPIC_BASE_URL={other}", "", "none", True),
        ("ANTHROPIC_BASE_URL={other}", "shell", "none", True),
        ("ANTHROPIC_BASE_URL={other}\nANTHROPIC_API_KEY=${{MINE}}", "", "${MINE}", True),
        ("DATABASE_URL=theirs", "", "checkout", False),
    ],
)
def test_a_copied_script_reads_the_dotenv_beside_it_and_mixes_no_two(
    run, api, workspace, tmp_path, monkeypatch, beside, shell, key, goes_to_other
):
    env = {"ANTHROPIC_BASE_URL": "", "ANTHROPIC_API_KEY": shell, "MINE": "secret"}
    monkeypatch.setattr(os, "environ", dict(os.environ, PYTHON_DOTENV_DISABLED="", **env))
    monkeypatch.setattr(settings, "CHECKOUT", tmp_path)
    write(tmp_path, {".env": f"ANTHROPIC_API_KEY=checkout\nANTHROPIC_BASE_URL={api.url}"})
    with FakeApi() as other:
        script = course.find_lesson("s03").read_text()
        write(tmp_path / "copy", {"s03.py": script, ".env": beside.format(other=other.url)})
        assert run(tmp_path / "copy/s03.py", "q").stdout == "ok\n"
    assert (other.keys, api.keys)[:: 1 if goes_to_other else -1] == ([f"Bearer {key}"], [])
    assert "DATABASE_URL" not in os.environ


def test_a_key_beside_the_script_never_goes_to_the_checkouts_url(tmp_path, monkeypatch):
    write(tmp_path, {".env": "ANTHROPIC_BASE_URL=http://127.0.0.1:9\nANTHROPIC_MODEL=theirs"})
    write(tmp_path / "copy", {"s03.py": "", ".env": "ANTHROPIC_API_KEY=near"})
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(settings, "CHECKOUT", tmp_path)
    monkeypatch.setattr(sys, "argv", [str(tmp_path / "copy/s03.py")])
    settings.load_settings()
    assert os.environ == {"ANTHROPIC_API_KEY": "near"}


def test_nothing_of_dotenv_that_could_be_secret_reaches_a_command(workspace, tmp_path, monkeypatch):
    lines = "STRIPE_KEY=SECRET-one\nREDIS_URL=redis://:SECRET-two@db\nHF_TOKEN=SECRET-three"
    write(tmp_path, {".env": lines})
    monkeypatch.setattr(os, "environ", dict(os.environ, PYTHON_DOTENV_DISABLED=""))
    monkeypatch.setattr(settings, "CHECKOUT", tmp_path)
    settings.load_settings()
    assert ("REDIS_URL" in os.environ, "STRIPE_KEY" in os.environ) == (True, False)
    assert Tools(workspace).shell("env | grep -c SECRET-").endswith("\n0\n")
