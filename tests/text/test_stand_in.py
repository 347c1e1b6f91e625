"""The detector of a Python for which CLD2 has no wheel."""

import json

import polars as pl
import pytest

import turnscope
from turnscope.text import detectors
from turnscope.text.language import detect, languages

pytest.importorskip("py3langid")

TEXTS = {
    "de": "Ich habe gestern den ganzen Tag versucht, diesen Fehler zu finden, aber ohne Erfolg.",
    "fi": "Voisitko kertoa minulle, miten pääsen rautatieasemalta lentokentälle nopeimmin?",
    "he": "אני מחפש מתכון פשוט לעוגת שוקולד בלי ביצים ובלי חלב.",
    "es": "hola",
    "unknown": "12 + 34 = ?",
}
FRENCH = "Nous avons passé toute la journée à chercher cette erreur, mais sans aucun succès."


@pytest.fixture(autouse=True)
def without_cld2(monkeypatch):
    monkeypatch.setattr(detectors, "installed", lambda: detectors.STAND_IN)


def test_it_names_languages_and_sees_a_second():
    assert detect(pl.Series(TEXTS.values())).to_list() == list(TEXTS)
    both = pl.Series([f"{TEXTS['de']}\n{FRENCH}", f"{FRENCH}\n{FRENCH}"])
    assert languages(both)["multilingual"].to_list() == [True, False]


def test_a_run_says_that_it_stood_in(tmp_path):
    turns = [{"role": role, "content": TEXTS["fi"]} for role in ("user", "assistant")]
    (tmp_path / "logs.jsonl").write_text(json.dumps({"messages": turns}))
    run = turnscope.features(tmp_path / "logs.jsonl", output=tmp_path / "out", report=False)
    assert sum("detected by py3langid" in warning for warning in run.warnings) == 1
    manifest = json.loads((tmp_path / "out/manifest.json").read_text())
    assert manifest["language_detector"] == "py3langid"
