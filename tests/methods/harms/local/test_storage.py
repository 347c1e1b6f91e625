import hashlib
import json
import pickle
import shutil

import numpy as np
import pytest

from tests.methods.harms.local.toy import labelled, write_encoder
from turnscope.errors import InputError
from turnscope.methods.harms.local import load
from turnscope.methods.harms.local.card import render, score_rows


def edit(folder, **changes):
    path = folder / "detector.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def replace_arrays(folder, **changes):
    path = folder / "weights.npz"
    np.savez(path, **dict(np.load(path)) | changes)
    edit(folder, weights_sha256=hashlib.sha256(path.read_bytes()).hexdigest())


def test_a_saved_detector_is_the_same_detector(trained, saved):
    loaded, rows = load(saved), labelled(60, seed=1)
    assert loaded.detect(rows).equals(trained.detect(rows))
    assert loaded.seen(labelled()).all()
    assert loaded.describe() == trained.describe() | {"name": "mine"}
    assert (loaded.card, loaded.taxonomy.names) == (trained.card, trained.taxonomy.names)
    assert "| Control | " in (saved / "card.md").read_text()
    assert load(saved / "detector.json").name == "mine"


def test_it_can_be_sent_to_another_process(trained):
    rows = labelled(10)
    assert pickle.loads(pickle.dumps(trained)).detect(rows).equals(trained.detect(rows))


def test_settings_resaved_by_a_windows_editor_still_load(trained, saved):
    path = saved / "detector.json"
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert load(saved).threshold == trained.threshold


def test_saving_replaces_a_detector_and_nothing_else(trained, saved, tmp_path):
    (saved / "notes.txt").write_text("mine")
    trained.save(saved)
    assert len(list(saved.iterdir())) == 4
    (tmp_path / "card.md").write_text("mine")
    for place in (tmp_path, tmp_path / "card.md", tmp_path / "card.md" / "below"):
        with pytest.raises(InputError):
            trained.save(place)
    assert (tmp_path / "card.md").read_text() == "mine"


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: (f / "detector.json").write_text("{"), "is not a detector"),
        (lambda f: shutil.rmtree(f), "is not a detector"),
        (lambda f: (f / "weights.npz").unlink(), "weights.npz cannot be used"),
        (lambda f: (f / "weights.npz").write_bytes(b"PK"), "checksum"),
        (lambda f: edit(f, format_version=2), "format_version 2"),
        (lambda f: edit(f, threshold=7), "threshold"),
        (lambda f: edit(f, kinds=["Control"]), "do not match"),
        (lambda f: edit(f, assessed=["Rude"]), "not in its taxonomy"),
        (lambda f: edit(f, taxonomy=None), "damaged"),
        (lambda f: replace_arrays(f, calibration=np.array([np.nan, 0])), "not a number"),
        (lambda f: replace_arrays(f, **{"harm.reply": np.zeros(3)}), "damaged"),
        (lambda f: replace_arrays(f, calibration=np.array([{}, {}])), "allow_pickle=False"),
    ],
)
def test_a_damaged_detector_is_refused_by_name(saved, damage, message):
    damage(saved)
    with pytest.raises(InputError, match=message) as error:
        load(saved)
    assert str(saved) in str(error.value)


def test_only_the_encoder_it_was_trained_on_will_do(saved, toy_encoder, tmp_path, monkeypatch):
    copy = shutil.copytree(toy_encoder, tmp_path / "copy")
    monkeypatch.setenv("TURNSCOPE_ENCODER", str(write_encoder(tmp_path, seed=1)))
    with pytest.raises(InputError, match="differ"):
        load(saved)
    assert load(saved, encoder=str(copy)).name == "mine"


def test_labels_stay_text_on_the_card(trained):
    card = render(trained.card | {"labels": {"<b>a|b</b>\n# c": 1}})
    assert r"| \<b\>a\|b\</b\> # c | 1 |" in card


def test_the_card_says_which_labels_its_macro_f1_averages(trained):
    assert "that a held-out reply has or that the detector gave" in render(trained.card)
    gold, predicted, score = np.array([0, 0, 1, 1]), np.array([0, 0, 1, 2]), np.arange(4) / 4
    found = score_rows(gold, predicted, score, np.ones(4), np.arange(4), seed=0)
    assert found["macro_f1"]["value"] == pytest.approx((1 + 2 / 3 + 0) / 3, abs=1e-3)
