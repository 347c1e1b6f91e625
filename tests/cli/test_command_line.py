"""The options that all commands share, through the real command line."""

import hashlib
import json
import subprocess
import sys

import polars as pl
import pytest

from tests.chats import chat, read_rows, varied, write_jsonl


@pytest.fixture
def logs(tmp_path):
    return write_jsonl(tmp_path / "logs.jsonl", varied(12, model="m", secret="hunter2", team="red"))


@pytest.fixture
def run(cli, logs):
    return lambda *more: cli("intensity", logs.name, "-o", "out", "--no-report", *more)


def test_a_run_prints_findings_and_records_its_inputs(run, logs, tmp_path):
    done = run()
    assert done.status == 0
    assert "Mean intensity" in done.out
    manifest = json.loads((tmp_path / "out/manifest.json").read_text())
    (entry,) = manifest["inputs"]
    assert (entry["size"], entry["sha256"]) == (
        logs.stat().st_size,
        hashlib.sha256(logs.read_bytes()).hexdigest(),
    )
    assert manifest["format_version"] == 1
    assert len(manifest["checks"]) >= 4
    assert all(manifest["checks"].values())
    assert {path.name for path in (tmp_path / "out").iterdir()} == {
        "chapters.json",
        "manifest.json",
        "summary.json",
        "rows",
        "tables",
    }


def test_json_is_the_summary_and_quiet_is_silent(run, tmp_path):
    assert json.loads(run("--json").out) == json.loads((tmp_path / "out/summary.json").read_text())
    quiet = run("--quiet")
    assert (quiet.out, quiet.err) == ("", "")


def test_other_columns_are_stored_only_when_asked(run, tmp_path):
    run("--by", "team")
    columns = read_rows(tmp_path / "out", "conversations").columns
    assert "team" in columns
    assert "secret" not in columns
    run("--keep", "secret")
    assert read_rows(tmp_path / "out", "conversations")["secret"][0] == "hunter2"


@pytest.mark.parametrize(
    ("gate", "status", "message"),
    [
        ("coverage.rejected > 0", 0, ""),
        ("intensity.corpora.logs.cbii >= 0.1", 1, "intensity.corpora.logs.cbii = 0."),
        ("intensity.corpora.*.n==12", 1, "intensity.corpora.logs.n = 12"),
        ("cbii > 1", 2, "Did you mean intensity.cbii"),
        ("__import__('os') > x", 2, "is no condition"),
    ],
)
def test_fail_if(run, gate, status, message):
    done = run("--fail-if", gate)
    assert done.status == status
    assert message in done.err


def test_config_gives_defaults_that_flags_override(cli, logs, tmp_path):
    (tmp_path / "job.toml").write_text(
        'output = "out"\nno_report = true\nlimit = 5\nharms = "off"\nby = ["team"]\n'
        '[paths]\nmine = "logs.jsonl"\n[map]\nmodel = "team"\n[intensity]\nweights = [1, 0, 0]\n'
    )
    assert cli("intensity", "--config", "job.toml", "--limit", "3").status == 0
    rows = read_rows(tmp_path / "out", "conversations")
    assert rows.select("corpus", "model", "cbii").rows() == [
        ("mine", "red", n / 10) for n in (1, 2, 3)
    ]


@pytest.mark.parametrize(
    ("text", "message"), [("limt = 3", '"limt" is not an option'), ("limit =", "not valid TOML")]
)
def test_a_wrong_config_is_named(run, tmp_path, text, message):
    (tmp_path / "job.toml").write_text(text)
    done = run("--config", "job.toml")
    assert (done.status, message in done.err) == (2, True)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--by", "teem"], 'no input has a column "teem"'),
        (["--map", "messages"], "equals sign"),
        (["--limit", "0"], "--limit"),
        (["--split-after", "soon"], "30m"),
        (["--engine", "steam"], "--engine"),
        (["nowhere.csv"], "nowhere.csv"),
        (["--no-such-option"], "No such option"),
    ],
)
def test_wrong_usage_exits_with_2_and_leaves_nothing(run, tmp_path, more, message):
    done = run(*more)
    assert (done.status, message in done.err) == (2, True)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("text", "message"), [("", "empty"), ('{"alpha": 1}\n', "--map"), ("{oops\n", "no record")]
)
def test_an_unusable_file_exits_with_2(run, logs, text, message):
    logs.write_text(text)
    done = run()
    assert done.status == 2
    assert "logs.jsonl" in done.err
    assert message in done.err


def test_good_records_around_bad_ones_are_kept(run, logs, tmp_path):
    good = json.dumps(chat("a private matter"))
    logs.write_text(
        "\n".join([good, good[:60], "", '{"messages": [{"role": "user", "content": 5}]}', good])
    )
    done = run()
    assert done.status == 0
    assert "logs.jsonl, record 2" in done.err
    assert read_rows(tmp_path / "out", "conversations")["record"].to_list() == [1, 5]
    rejected = read_rows(tmp_path / "out", "rejected")
    assert rejected.select("record", "reason").rows() == [(2, "unreadable"), (4, "unreadable")]
    assert "private" not in str(rejected.rows())
    strict = run("--strict")
    assert (strict.status, "logs.jsonl, record 2" in strict.err) == (2, True)


def test_names_stay_text_in_a_terminal_and_a_spreadsheet(run, logs, tmp_path):
    # Findings name a group only if it clearly leads.
    leading = [chat(*["write it better"] * (6 + n % 3), model="[red]\x1b[2Jx") for n in range(31)]
    write_jsonl(logs, [*varied(30, model="=cmd|x"), *leading])
    done = run("--by", "model")
    assert "\x1b" not in done.out + done.err
    assert "[red]\\x1b[2Jx" in done.out
    assert pl.read_csv(tmp_path / "out/tables/effects.csv")["a"].to_list() == ["'=cmd|x"]
    assert read_rows(tmp_path / "out", "conversations")["model"][0] == "=cmd|x"


def test_the_installed_command_runs_and_its_status_reaches_the_shell(tmp_path):
    done = subprocess.run(
        [sys.executable, "-m", "turnscope", "intensity", "nowhere"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2
    assert done.stderr.startswith("error: nowhere")


def test_help_shows_no_value_beside_a_switch(cli):
    (line,) = (
        line for line in cli("measure", "--help").out.splitlines() if "--no-built-in" in line
    )
    assert line.partition("--no-built-in")[2].split()[0] == "Do"
