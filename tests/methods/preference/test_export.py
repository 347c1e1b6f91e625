"""--export: the source records as they came, with their weights."""

import csv
import gzip
import json
import subprocess
import sys
import zipfile

import openpyxl
import polars as pl
import pytest

import turnscope
from tests.chats import write_jsonl
from tests.corpus.hub_server import Repo
from tests.corpus.test_hub import hub  # noqa: F401
from tests.methods.preference.simulate import ranked, written
from turnscope.corpus.containers import base
from turnscope.errors import InputError

pytestmark = pytest.mark.slow

ADDED = ["weight", "style_probability"]
PLAIN = written(200)
BATTLES = [r | {"note": '=1+1, "NA"\r\nnaïve \u2028 😀'} for r in PLAIN]


def export(source, path, **options):
    return turnscope.preference(source, export=path, only="repair", language=False, **options)


def save(records, path):
    if path.suffix == ".json":
        path.write_text(json.dumps(records, indent=1), encoding="utf-8")
    elif path.suffix == ".jsonl":
        write_jsonl(path, records)
    elif path.suffix == ".parquet":
        pl.DataFrame(records).write_parquet(path)
    else:
        pl.DataFrame(records).write_csv(path, separator="\t" if path.suffix == ".tsv" else ",")
    return path


def load(path):
    if path.suffix == ".parquet":
        return pl.read_parquet(path).to_dicts()
    opener = gzip.open if path.suffix == ".gz" else open
    with opener(path, "rt", encoding="utf-8", newline="") as file:
        if ".jsonl" in path.suffixes:
            return [json.loads(line) for line in file]
        if path.suffix == ".json":
            return json.load(file)
        return list(csv.DictReader(file, delimiter="\t" if path.suffix == ".tsv" else ","))


def without_added(records):
    return [{key: value for key, value in r.items() if key not in ADDED} for r in records]


@pytest.fixture(scope="module")
def weights():
    return turnscope.preference(BATTLES, only="repair", language=False).weights["weight"].to_list()


@pytest.mark.parametrize(
    ("source", "target"),
    [
        *((suffix, suffix) for suffix in ("jsonl", "json", "csv", "tsv", "parquet")),
        *[("jsonl", "parquet"), ("jsonl", "csv.gz"), ("csv", "jsonl.gz"), ("parquet", "jsonl")],
    ],
)
def test_each_container_round_trips(source, target, weights, tmp_path, monkeypatch):
    monkeypatch.setattr(base, "CHUNK_BYTES", 60_000)
    out = tmp_path / f"out.{target}"
    export(save(BATTLES, tmp_path / f"in.{source}"), out)
    records = load(out)
    assert without_added(records) == BATTLES
    assert list(records[0]) == [*BATTLES[0], *ADDED]
    assert [float(r["weight"]) for r in records] == weights


@pytest.mark.parametrize("kind", [list, pl.DataFrame])
def test_from_memory(kind, tmp_path):
    export(kind(BATTLES), tmp_path / "out.parquet")
    assert without_added(load(tmp_path / "out.parquet")) == BATTLES


def test_a_key_that_first_appears_late_in_a_list_is_kept(tmp_path):
    export([*BATTLES, BATTLES[0] | {"late": 7}], tmp_path / "out.jsonl")
    assert load(tmp_path / "out.jsonl")[-1]["late"] == 7


def as_zip(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("a/votes.csv", pl.DataFrame(PLAIN[:90]).write_csv())
        archive.writestr("b/votes.json", json.dumps({"data": PLAIN[90:]}))


def as_workbook(path):
    book = openpyxl.Workbook()
    for row in (PLAIN[0].keys(), *(record.values() for record in PLAIN)):
        book.active.append(list(row))
    book.save(path)


SAVERS = {
    "in.zip": as_zip,
    "in.xlsx": as_workbook,
    "in.arrow": pl.DataFrame(PLAIN).write_ipc,
    "in.csv": lambda path: path.write_text(pl.DataFrame(PLAIN).write_csv(separator=";"), "utf-16"),
}


@pytest.mark.parametrize("name", SAVERS)
def test_from_containers_that_are_only_read(name, weights, tmp_path):
    SAVERS[name](tmp_path / name)
    export(tmp_path / name, tmp_path / "out.jsonl")
    records = load(tmp_path / "out.jsonl")
    assert (without_added(records), [r["weight"] for r in records]) == (PLAIN, weights)


def test_from_standard_input(tmp_path):
    command = [sys.executable, "-m", "turnscope", "preference", "-", "--only", "repair"]
    command += ["--no-report", "-o", tmp_path / "run", "--export", tmp_path / "out.parquet"]
    subprocess.run(command, input=save(BATTLES, tmp_path / "in.jsonl").read_bytes(), check=True)
    assert without_added(load(tmp_path / "out.parquet")) == BATTLES


def test_from_the_hub(hub, tmp_path):  # noqa: F811
    data = save(BATTLES, tmp_path / "in.parquet").read_bytes()
    hub.repos["org/votes"] = Repo({"main": {"data/train-00000-of-00001.parquet": data}})
    for _ in range(2):  # the second time, in place of the first
        export("hf://datasets/org/votes", tmp_path / "out.jsonl")
    assert without_added(load(tmp_path / "out.jsonl")) == BATTLES


def test_chosen_stays_chosen_and_the_longer_winner_weighs_less(tmp_path):
    pairs = [
        {"prompt": battle["prompt"], "chosen": [{"role": "assistant", "content": chosen}]}
        | {"rejected": [{"role": "assistant", "content": rejected}]}
        for battle, (chosen, rejected) in zip(BATTLES, map(ranked, BATTLES), strict=True)
    ]
    export(save(pairs, tmp_path / "in.jsonl"), tmp_path / "out.jsonl")
    records = load(tmp_path / "out.jsonl")
    assert without_added(records) == pairs
    for record in records:
        gap = len(record["chosen"][0]["content"]) - len(record["rejected"][0]["content"])
        assert record["weight"] * record["style_probability"] == pytest.approx(0.5)
        assert abs(gap) < 8 or (record["weight"] < 1) == (gap > 0)


def test_odd_json_is_kept_and_a_broken_line_shifts_no_weight(tmp_path):
    records = [*written(260)]
    records[250] |= {"late": {"big": 2**70, "half": "\ud83d"}, "winner": "skipped"}
    lines = [json.dumps(record) for record in records]
    (tmp_path / "in.jsonl").write_text("\n".join([*lines[:9], "", "{oops", *lines[9:]]), "utf-8")
    result = export(tmp_path / "in.jsonl", tmp_path / "out.jsonl")
    exported = load(tmp_path / "out.jsonl")
    assert without_added(exported) == records
    assert [(r["id"], r["weight"]) for r in exported] == result.weights["id", "weight"].rows()
    assert exported[250]["weight"] is None
    assert any("No weight for 1 exported record" in text for text in result.warnings)


def test_an_export_read_again_keeps_its_old_weights_apart(tmp_path):
    export(BATTLES, tmp_path / "first.csv")
    result = export(tmp_path / "first.csv", tmp_path / "second.csv")
    assert all(r["source_weight"] == r["weight"] for r in load(tmp_path / "second.csv"))
    assert 'The source\'s own "weight" is exported as "source_weight".' in result.warnings


def test_several_files_and_a_sample(tmp_path):
    (tmp_path / "in").mkdir()
    save(BATTLES[:120], tmp_path / "in/1.jsonl")
    save(BATTLES[120:], tmp_path / "in/2.parquet")
    result = export(tmp_path / "in", tmp_path / "out.jsonl", sample=150)
    exported = load(tmp_path / "out.jsonl")
    assert len(exported) == 150
    assert [(r["id"], r["weight"]) for r in exported] == result.weights["id", "weight"].rows()


def test_only_an_unchanged_export_is_replaced(cli, tmp_path):
    source, out = save(BATTLES, tmp_path / "in.jsonl"), tmp_path / "out.jsonl"
    command = ("preference", source, "--only", "repair", "--no-report", "-o", "run", "--export")
    assert "Wrote 200 records to out.jsonl" in cli(*command, out).out
    assert cli(*command, out, "--seed", 7).status == 0

    write_jsonl(out, load(out)[:50])
    (tmp_path / "link.jsonl").symlink_to(tmp_path / "nowhere")
    before = {path: path.read_bytes() for path in (source, out)}
    for path, why in ((source, "an input"), (out, "exists"), ("link.jsonl", "exists")):
        done = cli(*command, path)
        assert (done.status, why in done.err) == (2, True)
    assert {path: path.read_bytes() for path in before} == before


def test_nothing_is_written_where_there_is_no_repair(cli, tmp_path):
    done = cli(
        "preference", save(BATTLES[:12], tmp_path / "in.csv"), "-o", "run", "--export", "o.csv"
    )
    assert (done.status, "--export: too few battles" in done.err) == (1, True)
    assert not (tmp_path / "o.csv").exists()


def test_mixed_types_cannot_be_parquet_and_leave_no_draft(tmp_path):
    records = [r | {"note": n if n % 2 else "none"} for n, r in enumerate(BATTLES)]
    with pytest.raises(InputError, match=r"Export to a \.jsonl file"):
        export(records, tmp_path / "out.parquet")
    assert not list(tmp_path.iterdir())


def test_an_unknown_suffix_is_refused(tmp_path):
    with pytest.raises(InputError, match="must end in"):
        export(BATTLES, tmp_path / "out.pkl")


def test_arena_140k_keeps_its_schema(shared, tmp_path):
    source = pl.read_parquet(shared / "data/battles/arena-140k/arena_140k_sample.parquet")
    source = source.with_columns(model_a=pl.lit("x"), model_b=pl.lit("y"))  # too few for 48 models
    source.write_parquet(tmp_path / "in.parquet")
    export(tmp_path / "in.parquet", tmp_path / "out.parquet", all_evaluations=True)
    assert pl.read_parquet(tmp_path / "out.parquet").drop(ADDED).equals(source)
