"""A real cluster of two nodes, joined with --ray-address, gives the local engine's tables."""

import hashlib
import json
import subprocess
import sys
import tempfile
import zipfile
from functools import partial
from pathlib import Path

import polars as pl
import pytest

import turnscope
from tests.chats import read_rows
from tests.judge.server import labels, serve
from tests.run.scale.logs import REPEATS, SHARED, assert_same_run, conversations
from tests.run.scale.witness import Witness, kill_node, kill_process
from turnscope import registry
from turnscope.methods.harms.taxonomy import HARMLESS
from turnscope.run.engines import ray as engine

# As docs/scale.md has them, and one more that stops Ray from seeking an outward address.
QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "off",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}
NODE = {"num_cpus": 1, "resources": {"TPU": 0}}


@pytest.fixture(scope="module")
def cluster():
    (Path.home() / "ray_bootstrap_config.yaml").write_text("{}\n")
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory(dir="/tmp") as short:
        for name, value in (QUIET | {"RAY_TMPDIR": short, "RAY_worker_niceness": "0"}).items():
            patch.setenv(name, value)
        from ray.cluster_utils import Cluster

        cluster = Cluster()
        cluster.add_node(**NODE, include_dashboard=False)
        cluster.add_node(**NODE, node_ip_address="127.0.0.2")
        yield cluster
        cluster.shutdown()


@pytest.fixture
def both(cli, cluster, tmp_path, monkeypatch):
    """Runs a command on the local engine, then on the cluster with a witness, and compares."""

    def run(*command, **plot):
        done = cli(*command, "--no-report", "-o", "local")
        assert done.status == 0, done.err
        witness = Witness(tmp_path / "witness", **plot).join(monkeypatch)
        monkeypatch.setenv("TURNSCOPE_CACHE", str(tmp_path / "cache"))  # no stored answers
        done = cli(*command, "--no-report", "-o", "ray", *on(cluster))
        assert done.status == 0, done.err
        assert_same_run(tmp_path / "ray", tmp_path / "local")
        assert witness.nodes and "driver" not in witness.nodes
        return witness

    monkeypatch.setenv("TURNSCOPE_SALT", "fixed")
    return run


def on(cluster):
    return "--engine", "ray", "--ray-address", cluster.address


def test_an_audit_with_duplicates_and_overlap_across_shards(both, logs, tmp_path):
    inputs = [logs.chats, logs.others, logs.battles, logs.scattered]
    witness = both("audit", *inputs, "--harms", "off", "--by", "model", "--keep-text", wait_for=2)
    assert len(witness.nodes) == 2
    rejected = read_rows(tmp_path / "ray", "rejected").filter(corpus="chats")
    assert rejected["reason"].to_list() == ["duplicate_id"] * REPEATS + ["unreadable"]
    overlap = pl.read_csv(tmp_path / "ray/tables/overlap.csv")
    assert SHARED in overlap.filter(a="chats", b="others").row(0)
    assert read_rows(tmp_path / "ray", "features").height
    assert (tmp_path / "ray/tables/leaderboard.csv").exists()


def test_inputs_that_the_driver_decodes_and_a_sample(both, logs):
    both("intensity", logs.gzipped, logs.one_group, "--sample", 150, "--examples", 2)


def test_a_local_detector(both, logs, detector, tmp_path):
    both("harms", "scan", logs.chats, "--detector", detector)
    assert read_rows(tmp_path / "ray", "replies")["label"].n_unique() > 1


def test_every_method_with_the_starter_and_a_users_own_function(cluster, logs, tmp_path):
    measures = {
        "long": lambda turns: turns["text"].str.len_chars() > 30,
        "sad": {"words": ["sad"]},
        "maker": {"column": "model", "equals": "m1"},
    }
    options = {"measures": measures, "by": "sad", "harms": "all", "report": False}
    data = [logs.chats, logs.battles]
    local = turnscope.audit(data, output=tmp_path / "local", **options)
    turnscope.audit(
        data, output=tmp_path / "ray", engine="ray", ray_address=cluster.address, **options
    )
    assert_same_run(tmp_path / "ray", tmp_path / "local")
    assert {m.method().name for m in registry.methods()} <= local.manifest["options"].keys()
    assert read_rows(tmp_path / "ray", "replies")["flagged"].n_unique() == 2
    assert {"corrects", "at_risk", "long"} <= set(read_rows(tmp_path / "ray", "turns").columns)


def test_a_judge(both, logs):
    def script(call):
        return labels("Verbal abuse" if "idiot" in call.reply else HARMLESS)

    with serve(script) as server:
        judge = ["--detector", "judge", "--model", "m", "--base-url", server.url]
        both("harms", "scan", logs.chats, "--limit", 90, *judge)


def test_a_worker_killed_midway(both, logs):
    witness = both("intensity", logs.chats, act=kill_process, at=100)
    assert len(witness.shards) == len(set(witness.shards)) + 1


def test_a_shard_that_kills_every_worker_stops_the_run(cli, cluster, logs, tmp_path, monkeypatch):
    monkeypatch.setattr(engine, "_RETRIES", 0)
    Witness(tmp_path / "witness", kill_process, 100, always=True).join(monkeypatch)
    done = cli("intensity", logs.chats, "-o", "out", *on(cluster))
    assert (done.status, "The same command resumes" in done.err) == (1, True)
    assert not (tmp_path / "out/manifest.json").exists()


def test_a_workers_refusal_reads_as_the_local_engines(cli, cluster, logs):
    command = ["intensity", logs.chats, "--strict", "--quiet"]
    local, done = cli(*command), cli(*command, *on(cluster))
    assert (done.status, done.err) == (2, local.err)


def test_a_worker_of_another_version_is_refused(cli, cluster, logs, monkeypatch):
    monkeypatch.setattr(engine, "_VERSIONS", "turnscope 0")
    done = cli("intensity", logs.chats, *on(cluster))
    assert (done.status, "the driver has turnscope 0" in done.err) == (1, True)


def apart(cluster, disk, script):
    """Runs a shell script with a `disk` that the nodes cannot see, as on another machine."""
    disk.mkdir()
    setup = f"set -e; mount -t tmpfs tmpfs {disk}; export TMPDIR={disk}; "
    turnscope = f'turnscope() {{ {sys.executable} -m turnscope "$@" {" ".join(on(cluster))}; }}; '
    command = ["unshare", "--mount", "sh", "-c", setup + turnscope + script]
    return subprocess.run(command, capture_output=True, text=True)


def test_piped_and_packed_inputs_need_no_shared_disk(cli, cluster, logs, tmp_path):
    with zipfile.ZipFile(tmp_path / "logs.zip", "w") as archive:
        for path in (logs.chats, logs.others):
            archive.write(path, path.name)
    disk = tmp_path / "disk"
    script = f"cp logs.zip {disk}; turnscope intensity a={disk}/logs.zip b=- --no-report -o ray"
    done = apart(cluster, disk, f"{script} < {logs.one_group}")
    assert done.returncode == 0, done.stderr
    cli("intensity", "a=logs.zip", f"b={logs.one_group}", "--no-report", "-o", "local")
    rows = [read_rows(tmp_path / run, "conversations").drop("file") for run in ("ray", "local")]
    assert rows[0].equals(rows[1])
    inputs = json.loads((tmp_path / "ray/manifest.json").read_text())["inputs"]
    assert inputs[0]["sha256"] == hashlib.sha256(logs.chats.read_bytes()).hexdigest()


def test_a_file_that_the_workers_lack_is_named(cluster, tmp_path):
    disk, file = tmp_path / "disk", tmp_path / "others.parquet"
    pl.DataFrame(conversations(count=600)).write_parquet(file)  # the driver reads a tiny one itself
    script = f"cp {file} {disk}; turnscope intensity {disk} -o {tmp_path}/out"
    done = apart(cluster, disk, script)
    assert done.returncode == 1
    assert f"{disk}/others.parquet" in done.stderr and "under the same paths" in done.stderr


def test_frames_in_the_callers_own_session(cluster):
    import ray

    data = {"dicts": conversations(), "frame": pl.DataFrame(conversations(first=200))}
    with ray.init(address=cluster.address):
        result = turnscope.intensity(data, engine="ray")
        assert ray.is_initialized()
    assert result.conversations.equals(turnscope.intensity(data).conversations)


def test_a_node_killed_midway(both, cluster, logs, tmp_path):
    """Last, as the cluster does not get it back."""
    (node,) = cluster.worker_nodes
    raylet = node.all_processes["raylet"][0].process.pid
    act = partial(kill_node, raylet, tmp_path / "killed")
    witness = both("intensity", logs.chats, logs.others, act=act, always=True, wait_for=2)
    assert (tmp_path / "killed").exists() and len(witness.nodes) == 2
