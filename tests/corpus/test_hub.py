"""hf:// through the real client, against a stand-in for the hub."""

import gzip
import hashlib
import json
import socket
import threading

import numpy as np
import pytest
from huggingface_hub import constants, file_download

from tests.corpus.hub_server import TOKEN, Hub, Repo
from tests.corpus.saving import CLEAN, RECORDS, as_arrow, as_lines, as_parquet, as_zip, seen
from turnscope.corpus.containers import base
from turnscope.corpus.sources.hub import _block
from turnscope.errors import InputError, TurnscopeError

URL = "hf://datasets/org/chats"
FILES = {
    "README.md": b"# Chats",
    "data/train-00000-of-00002.parquet": as_parquet(RECORDS[:2]),
    "data/train-00001-of-00002.parquet": as_parquet(RECORDS[2:3]),
    "data/validation-00000-of-00001.parquet": as_parquet(RECORDS[3:]),
}


def point_at(url, monkeypatch):
    template = url + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "ENDPOINT", url)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    # Before 1.0 the client reads a copy.
    monkeypatch.setattr(file_download, "HUGGINGFACE_CO_URL_TEMPLATE", template, raising=False)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with Hub() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        server.repos["org/chats"] = Repo({"main": FILES})
        point_at(server.url, monkeypatch)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(tmp_path / "no token"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", False)
        monkeypatch.delenv("HF_TOKEN", raising=False)
        monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")
        _block.cache_clear()
        yield server
        server.shutdown()


def test_a_data_set_its_splits_and_its_paths(hub):
    assert seen(URL).kept == CLEAN
    assert seen(URL, split="train").kept == CLEAN[:3]
    assert seen(URL, split="dev").kept == CLEAN[3:]
    assert seen(f"{URL}/data/").kept == CLEAN
    assert seen(f"{URL}/**/*-00001-of-*").kept == CLEAN[2:3]
    assert seen(f"{URL}/data/train-00000-of-00002.parquet").kept == CLEAN[:2]
    assert hub.sent == {name: len(data) for name, data in FILES.items() if "data" in name}


def test_revisions(hub):
    older = {"a.jsonl": as_lines(RECORDS[:1]).encode()}
    hub.repos["org/chats"].revisions |= {"v1": older, "refs/pr/2": older}
    for found in (seen(f"{URL}@v1"), seen(URL, revision="v1"), seen(f"{URL}@refs/pr/2/a.jsonl")):
        assert found.kept == CLEAN[:1]


def test_subsets_come_from_the_card(hub):
    files = {
        f"{name}.jsonl": as_lines([r]).encode() for name, r in zip("abcd", RECORDS, strict=True)
    }
    splits = [{"split": "train", "path": "[ab].jsonl"}, {"split": "test", "path": ["c.jsonl"]}]
    configs = [
        {"config_name": "en", "data_files": splits},
        {"config_name": "fr", "data_files": "d*"},
    ]
    hub.repos["org/chats"] = Repo({"main": files}, {"configs": configs})
    with pytest.raises(InputError, match="Choose with --subset: en, fr"):
        seen(URL)
    assert seen(URL, subset="fr", split="train").kept == CLEAN[3:]
    configs[0]["default"] = True
    assert seen(URL).kept == CLEAN[:3]
    assert seen(URL, split="test").kept == CLEAN[2:3]
    with pytest.raises(InputError, match="Use one of: train, test"):
        seen(URL, split="dev")


@pytest.mark.parametrize("suffix", ["parquet", "jsonl.gz"])
def test_a_limit_fetches_only_the_start(hub, monkeypatch, suffix):
    monkeypatch.setattr(base, "CHUNK_BYTES", 1 << 19)
    noise = np.random.default_rng(0)
    records = [{"prompt": noise.bytes(2000).hex(), "response": "b"} for _ in range(3000)]
    data = as_parquet(records, row_group_size=100)
    data = data if suffix == "parquet" else gzip.compress(as_lines(records).encode(), 0)
    hub.repos["org/chats"] = Repo({"main": {f"{n}.{suffix}": data for n in range(2)}})
    assert [row[2][0] for row in seen(URL, limit=5).kept] == [r["prompt"] for r in records[:5]]
    assert list(hub.sent) == [f"0.{suffix}"]
    assert hub.sent[f"0.{suffix}"] < len(data) / 3


def test_a_limit_goes_on_into_the_next_file(hub):
    assert seen(URL, limit=3).kept == CLEAN[:3]
    assert not any("validation" in name for name in hub.sent)


@pytest.mark.parametrize("limit", [(), ("--limit", "4")])
@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.parquet", as_parquet()),
        ("a.arrow", as_arrow()),
        ("a.jsonl", as_lines().encode()),
        ("a.zip", as_zip({"a.jsonl": as_lines()})),
    ],
    ids=["parquet", "arrow", "lines", "zip"],
)
def test_a_run_is_pinned_to_its_commit_and_keeps_no_token(hub, cli, tmp_path, name, data, limit):
    hub.repos["org/chats"] = repo = Repo({"main": {name: data}}, access="gated")
    done = cli("intensity", URL, "-o", "out", "--no-report", "--token", TOKEN, *limit)
    assert done.status == 0, done.err
    (entry,) = json.loads((tmp_path / "out/manifest.json").read_text())["inputs"]
    assert entry["corpus"] == "chats"
    assert entry["path"].startswith(f"{URL}@{repo.find('main')[0]}/{name}")
    plain = as_lines().encode() if name == "a.zip" else data
    assert entry["sha256"] == hashlib.sha256(plain).hexdigest()
    files = filter(lambda path: path.is_file(), (tmp_path / "out").rglob("*"))
    assert not any(TOKEN.encode() in path.read_bytes() for path in files)
    repo.access = "public"
    assert "come again soon" in cli("explain", "out", "010").out


def test_explain_works_offline_from_the_cache(hub, cli, monkeypatch):
    assert cli("intensity", URL, "-o", "out", "--no-report").status == 0
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert "come again soon" in cli("explain", "out", "010").out


@pytest.mark.parametrize("limit", [None, 1])
@pytest.mark.parametrize(
    ("access", "words"), [("gated", "Accept its terms"), ("private", "If it is private")]
)
def test_a_token_opens_what_is_closed(hub, monkeypatch, access, words, limit):
    hub.repos["org/chats"].access = access
    with pytest.raises(InputError, match=f"{words}.*HF_TOKEN"):
        seen(URL, limit=limit)
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    assert seen(URL, limit=limit).kept == CLEAN[:limit]


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("hf://datasets/org/none", "no such data set"),
        (f"{URL}@v9", "no such revision"),
        (f"{URL}/elsewhere", "holds no Parquet"),
        ("hf://org/chats", "write a data set as hf://datasets/OWNER/NAME"),
    ],
)
def test_what_is_missing_is_named(hub, url, words):
    with pytest.raises(InputError, match=words):
        seen(url)


def test_no_connection(hub, monkeypatch):
    with socket.socket() as deaf:  # bound, and not listening
        deaf.bind(("127.0.0.1", 0))
        point_at(f"http://127.0.0.1:{deaf.getsockname()[1]}", monkeypatch)
        with pytest.raises(TurnscopeError, match="cannot be reached: there is no answer"):
            seen(URL)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
        with pytest.raises(TurnscopeError, match="HF_HUB_OFFLINE is set"):
            seen(URL)


def test_nothing_but_the_data_set_is_asked_for(hub):
    seen(URL)
    assert all("/org/chats" in path or path.startswith("/blobs/") for path, _ in hub.requests)
    assert not any("agent/" in agent or "torch/" in agent for _, agent in hub.requests)
    assert constants.HF_HUB_DISABLE_TELEMETRY


@pytest.mark.parametrize("limit", [None, 2])
def test_a_refused_download_is_not_called_a_lost_connection(hub, limit):
    hub.repos["org/chats"].access = "forbidden"
    with pytest.raises(InputError, match=r"refused access \(status 403\)"):
        seen(URL, limit=limit)
