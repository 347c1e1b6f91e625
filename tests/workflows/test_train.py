import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import turnscope
from tests.chats import said
from tests.judge.conftest import fresh_judge  # noqa: F401
from tests.judge.server import says, serve
from tests.learning.planted import planted
from tests.methods.harms.local.toy import labelled, write_encoder
from turnscope.checking.store import LabelStore
from turnscope.errors import InputError
from turnscope.learning import training
from turnscope.learning.classifier import Classifier
from turnscope.learning.encoder import load_encoder
from turnscope.methods.harms.local import fit, load
from turnscope.methods.harms.taxonomy import load_taxonomy

STORED = Path(__file__).parents[1] / "release/stored/0.2.0/trained-measure"
TAUGHT, FRESH = planted(120, 0.3), planted(40, 0.3, seed=1)
WANTS = (FRESH["label"] == "yes").to_list()


def as_logs(turns):
    reply = {"role": "assistant", "content": "Let me look."}
    messages = [[{"role": "user", "content": text}, reply] for text in turns["text"]]
    return pl.DataFrame({"id": [f"c{n}" for n in range(len(turns))], "messages": messages})


def measured(folder, logs=FRESH, **keys):
    own = {"found": {"detector": folder, **keys}}
    return turnscope.measure(as_logs(logs), own, built_in=False, report=False)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    home = tmp_path_factory.mktemp("trained")
    return turnscope.train(TAUGHT, output=home / "refunds", encoder="off").folder


def test_a_table_trains_a_measure_that_a_file_names_by_a_relative_path(cli, tmp_path):
    TAUGHT.rename({"label": "verdict"}).write_csv(tmp_path / "labels.csv")
    more = "--map", "label=verdict", "--encoder", "off", "-o", tmp_path / "refunds"
    assert cli("train", tmp_path / "labels.csv", *more).status == 0
    (tmp_path / "mine.toml").write_text('[wants_refund]\non = "user"\ndetector = "refunds/"\n')
    result = turnscope.measure(as_logs(FRESH), tmp_path / "mine.toml", built_in=False, report=False)
    assert result.measured["wants_refund"].to_list() == WANTS
    assert result.turns["wants_refund_score"].count() == len(FRESH)


def test_the_folder_holds_no_text_and_does_not_depend_on_the_order(folder, tmp_path):
    again = turnscope.train(TAUGHT.reverse(), output=tmp_path / "refunds", encoder="off").folder
    assert all(f.read_bytes() == (again / f.name).read_bytes() for f in folder.iterdir())
    arrays = b"".join(array.tobytes() for array in np.load(folder / "weights.npz").values())
    assert b"jacket" not in arrays + b"".join(f.read_bytes() for f in folder.iterdir())


def test_the_card_is_held_out_so_noise_scores_as_chance(folder, tmp_path):
    assert Classifier.load(folder).card["held_out"]["yes"]["f1"]["value"] > 0.95
    # Each conversation has its own word and one label, which only a leak could learn.
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("abcdefgh"), 8)) for _ in range(60)]
    noise = pl.DataFrame({"text": words, "label": rng.random(60) < 0.5, "id": range(60)})
    result = turnscope.train(pl.concat([noise] * 3), output=tmp_path, encoder="off")
    assert result.card["held_out"]["yes"]["auroc"]["value"] < 0.7
    assert "no better than chance" in result.warnings[0]


def test_categories_on_conversations(tmp_path):
    thing = pl.col("text").str.extract("(order|jacket|ticket)").fill_null("other")
    turnscope.train(
        TAUGHT.with_columns(label=thing), on="conversation", output=tmp_path, encoder="off"
    )
    assert measured(tmp_path).measured["found"].equals(FRESH.select(thing).to_series())
    with pytest.raises(InputError, match='Write on = "conversation"'):
        measured(tmp_path, on="user")


def test_the_encoder_is_kept_only_if_it_measures_better(tmp_path, monkeypatch):
    encoder = load_encoder(str(write_encoder(tmp_path)))
    noise = TAUGHT.with_columns(pl.col("label").shuffle(seed=0))
    assert training.train(noise, "x", "user", source="", encoder=encoder).encoder is None

    # Vectors that tell what the words cannot.
    truth = dict(noise.select("text", pl.col("label") == "yes").rows())
    vectors = lambda texts: np.array([[5 + truth.get(t, 0), 2] for t in texts], np.float32)  # noqa: E731
    monkeypatch.setattr(encoder, "embed", vectors)
    trained = training.train(noise, "x", "user", source="", encoder=encoder)
    loaded = Classifier.load(trained.save(tmp_path / "saved"))
    assert loaded.decide(loaded.probabilities(noise)).to_list() == list(truth.values())


def test_labels_given_in_a_run_train_it(tmp_path):
    run = turnscope.measure(as_logs(TAUGHT), output=tmp_path / "run", report=False)
    with pytest.raises(InputError, match="has no labels for refund"):
        turnscope.train(run, "refund")
    store, corpus = LabelStore(tmp_path / "run"), run.turns["corpus"][0]
    for n, (text, label) in enumerate(TAUGHT.select("text", "label").head(60).rows()):
        store.save_browsing(
            "Ann", "refund", label, corpus=corpus, id=f"c{n}", position=1, text=text
        )
    trained = turnscope.train(run, "refund", output=tmp_path / "refunds", encoder="off")
    assert (trained.on, sum(trained.card["labels"].values())) == ("user", 60)
    assert measured(trained.folder).measured["found"].to_list() == WANTS


@pytest.mark.usefixtures("fresh_judge")
@pytest.mark.parametrize("on", ["user", "conversation"])
def test_a_judges_answers_train_it_but_not_its_failures(on, tmp_path):
    def judge(call):
        shown = json.dumps(call.material)
        if re.search(r" 1[01]\b", shown):
            return says("no answer" if " 10" in shown else '{"answer": "unclear"}')
        return says(json.dumps({"answer": "yes" if re.search("refund|money", shown) else "no"}))

    question = {"refund": {"on": on, "ask": "Money back?", "answers": ["yes", "no", "unclear"]}}
    with serve(judge) as server:
        asked = {"judge": turnscope.Judge("m", server.url), "built_in": False, "report": False}
        run = turnscope.measure(as_logs(TAUGHT), question, **asked)
    trained = turnscope.train(run, "refund", output=tmp_path, encoder="off")
    assert (trained.on, trained.card["source"]) == (on, "a judge's answers")
    assert sum(trained.card["labels"].values()) == len(TAUGHT) - 2
    assert "Left out 'unclear'" in trained.warnings[0]
    assert measured(tmp_path).measured["found"].to_list() == WANTS


@pytest.fixture(scope="module")
def harm_folder(tmp_path_factory):
    encoder = write_encoder(tmp_path_factory.mktemp("encoder"))
    detector = fit(labelled(), load_taxonomy(), encoder=str(encoder))
    return detector.save(tmp_path_factory.mktemp("harm"))


def test_a_harm_detector_gives_a_measure_the_scores_of_a_scan(harm_folder):
    """A shrug is disregard only after "sad", which is here two turns back."""
    turns = [("assistant", "w1 w2"), ("assistant", "shrug w3 w4")]
    logs = [said(("user", f"{mood} w5 w6"), *turns) for mood in ("sad", "glad")]
    found = turnscope.measure(logs, {"harm": {"detector": harm_folder}}, built_in=False).turns
    scanned = turnscope.harms_scan(logs, harm_folder).replies
    assert found.filter(position=3)["harm"].to_list() == [True, False]
    assert found["harm_score"].drop_nulls().to_list() == pytest.approx(scanned["score"], abs=1e-4)


def test_a_harm_detector_serves_as_a_measure(harm_folder):
    replies, detector = labelled(), load(harm_folder)
    alone = replies.head(30).select(pl.col("context").list.head(0), "reply")
    expected = (detector.detect(alone)["label"] != "No harmful behavior").to_list()
    result = measured(harm_folder, alone.select(text="reply"), on="user")
    assert result.measured["found"].to_list() == expected
    assert set(expected) == {True, False}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.drop("label"), "has no label column"),
        (lambda t: t.filter(label="no"), "Fewer have 'yes'"),
        (lambda t: t.with_columns(label=pl.lit("billing")), "Every label is 'billing'"),
        (lambda t: t.with_columns(label="text"), "120 different labels"),
    ],
)
def test_labels_that_cannot_teach_are_refused(change, message, tmp_path):
    with pytest.raises(InputError, match=message):
        turnscope.train(change(TAUGHT), output=tmp_path / "out", encoder="off")
    assert not (tmp_path / "out").exists()


def test_a_missing_or_damaged_detector_names_the_measure(folder, tmp_path):
    with pytest.raises(InputError, match=r"\[found\] detector: .* is not a detector"):
        measured(tmp_path)
    settings = json.loads((folder / "detector.json").read_text())
    (tmp_path / "weights.npz").write_bytes((folder / "weights.npz").read_bytes())
    for change, message in [({"on": "x"}, "is damaged"), ({"format_version": 2}, "Upgrade")]:
        (tmp_path / "detector.json").write_text(json.dumps(settings | change))
        with pytest.raises(InputError, match=message):
            measured(tmp_path)


def test_the_stored_format_still_opens_and_scores_the_same():
    expected = pl.read_csv(STORED.with_suffix(".csv"))
    scores = measured(STORED, expected).turns["found_score"].drop_nulls()
    assert scores.to_list() == pytest.approx(expected["score"].to_list(), abs=1e-4)
