"""Getting a model, from a hub on loopback."""

import shutil
from unittest.mock import Mock

import pytest
from huggingface_hub import constants

from fake_hub import FakeHub
from helpers import write
from promptsteps import InputError
from promptsteps.local import DEFAULT_MODEL as DEFAULT
from promptsteps.local import convert, weights

READY = "ggml-org/SmolLM3-3B-GGUF/SmolLM3-Q4_K_M.gguf"
FULL = f"{DEFAULT}/model.safetensors"


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(weights, "user_cache_path", lambda _: tmp_path / "cache")
    return tmp_path / "cache"


@pytest.fixture
def hub(cache, workspace, monkeypatch):
    def copy(_, shards, target):
        target.write_bytes(b"converted " + b"".join(shard.read_bytes() for shard in shards))

    with FakeHub() as server:
        template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        monkeypatch.setattr(convert, "convert", copy)
        server.files = {f"{DEFAULT}/{name}": b"{}" for name in weights.SMALL_FILES}
        server.files[FULL] = b"weights"
        yield server


def found(name):
    return weights.find_model(name).read_bytes()


def test_the_default_takes_the_publishers_file(hub):
    hub.files[READY] = b"ready"
    assert found(DEFAULT) == found(DEFAULT) == b"ready"
    assert hub.sent == [READY]


@pytest.mark.parametrize("status", [401, 403, 404])
def test_a_hub_that_refuses_it_means_a_conversion(hub, status):
    hub.refusal = status
    assert found(DEFAULT) == b"converted weights"


def test_shards_are_converted_in_order(hub):
    index = b'{"weight_map": {"x": "2.safetensors", "y": "1.safetensors", "z": "2.safetensors"}}'
    files = {weights.INDEX: index, "1.safetensors": b"one ", "2.safetensors": b"two"}
    hub.files |= {f"{DEFAULT}/{name}": data for name, data in files.items()}
    assert found(DEFAULT) == b"converted one two"


@pytest.mark.parametrize("ready", [b"", b"ready"])
def test_a_full_disk_is_found_before_the_download(hub, monkeypatch, ready):
    hub.files[READY] = ready
    monkeypatch.setattr(shutil, "disk_usage", lambda _: Mock(free=10**8))
    with pytest.raises(InputError, match=r"0\.1 GB free"):
        found(DEFAULT)
    assert hub.sent == []


def test_a_model_on_disk_is_kept(hub, cache):
    hub.files[READY] = b"ready"
    write(cache, {"HuggingFaceTB--SmolLM3-3B.gguf": "older"})
    assert (found(DEFAULT), hub.sent) == (b"older", [])


@pytest.mark.parametrize("name", ["ann/tiny-1.5B/tiny.Q4_0.gguf", "ann/tiny/q4/smollm2.gguf"])
def test_any_file_of_the_hub_can_be_named(hub, name):
    hub.files[name] = b"theirs"
    assert found(name) == found(name) == b"theirs"
    assert hub.sent == [name]


def test_a_path_on_disk_wins_over_the_hub(hub, workspace):
    write(workspace, {"models/big/x.gguf": "mine"})
    assert found("models/big/x.gguf") == b"mine"


@pytest.mark.parametrize("name", ["ann/tiny/typo.gguf", "ann/tiny/../../x.gguf"])
def test_a_file_that_is_not_there(hub, name):
    with pytest.raises(InputError, match="LOCAL_MODEL"):
        weights.find_model(name)


@pytest.mark.parametrize(
    ("fault", "raised"), [(KeyboardInterrupt, KeyboardInterrupt), (OSError("full"), InputError)]
)
def test_a_broken_off_run_does_not_spoil_the_next(hub, cache, monkeypatch, fault, raised):
    def half(_, shards, target):
        list(shards)
        target.write_text("half")
        raise fault

    write(cache, {f"{DEFAULT.replace('/', '--')}.download/.cache/killed.incomplete": "x"})
    with monkeypatch.context() as patch, pytest.raises(raised):
        patch.setattr(convert, "convert", half)
        weights.find_model(DEFAULT)
    assert list(cache.rglob("*.incomplete")) == []
    assert found(DEFAULT) == b"converted weights"
    assert hub.sent.count(FULL) == 1
    assert not any(path.is_dir() for path in cache.iterdir())


def test_a_failure_of_the_xet_store_says_how_to_avoid_it(hub, monkeypatch):
    hub.files[READY] = b"ready"
    monkeypatch.setattr("huggingface_hub.hf_hub_download", Mock(side_effect=RuntimeError("403")))
    with pytest.raises(InputError, match=r"403.*HF_HUB_DISABLE_XET=1"):
        found(DEFAULT)


def test_a_deleted_cache_is_filled_again(hub, cache):
    hub.files[READY] = b"ready"
    found(DEFAULT)
    shutil.rmtree(cache)
    assert (found(DEFAULT), hub.sent) == (b"ready", [READY, READY])


def test_the_ready_made_file_is_taken_at_its_pinned_commit(hub):
    hub.files[READY] = b"ready"
    found(DEFAULT)
    assert {len(path.split("/")[4]) for path in hub.paths} == {40}


def test_a_refusal_at_the_download_itself_means_a_conversion(hub):
    hub.files[READY] = b"ready"
    hub.fail = lambda method, name: (method, name) == ("GET", READY) and 403
    assert found(DEFAULT) == b"converted weights"


def test_a_busy_hub_is_asked_again(hub, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: None)
    hub.files[READY], statuses = b"ready", iter([429, 503])
    hub.fail = lambda *_: next(statuses, None)
    assert found(DEFAULT) == b"ready"


def test_a_gated_model_gives_the_hubs_reason(hub):
    hub.refusal = 401
    with pytest.raises(InputError, match=r"own reason.*HF_TOKEN"):
        found("ann/gated/model.gguf")


def test_a_file_in_several_parts_is_refused_before_any_download(hub, cache):
    with pytest.raises(InputError, match="several parts"):
        weights.find_model("a/b/Q4/model-00001-of-00003.gguf")
    assert not cache.exists()
