import random

import polars as pl
import pytest

from turnscope.text import language
from turnscope.text.language import detect, languages
from turnscope.text.language_codes import name, normalise


def test_labels_become_codes():
    labels = {
        **dict.fromkeys(["English", "en", "EN-us", "eng", " english "], "en"),
        **dict.fromkeys(["Chinese", "zh-Hant", "zh_CN", "Chinese (Simplified)"], "zh"),
        **dict.fromkeys(["Nolang", "und", "unknown"], "unknown"),
        "iw": "he",
        "in": "id",
        "ji": "yi",
        "Bokmal": "no",
        "Scottish Gaelic": "gd",
        "Elvish-High": "elvish-high",
        " ": None,
        None: None,
    }
    assert normalise(pl.Series(list(labels))).to_list() == list(labels.values())
    assert normalise(pl.Series([None, None])).to_list() == [None, None]


def test_every_two_letter_answer_of_the_detector_has_a_name():
    pycld2 = pytest.importorskip("pycld2")
    codes = dict(pycld2.LANGUAGES)
    answers = [codes[language] for language in pycld2.DETECTED_LANGUAGES]
    found = normalise(pl.Series([code for code in answers if len(code) == 2]))
    assert [code for code in found if name(code) == code] == []


def test_no_character_upsets_the_detector():
    points = [*range(0xD800), *range(0xE000, 0x20000), *range(0x10FF00, 0x110000)]
    texts = ["".join(map(chr, points[at : at + 16])) for at in range(0, len(points), 16)]
    assert languages(pl.Series(texts))["language"].null_count() == 0


def test_a_text_without_signs_has_nothing_to_strip():
    pieces = [
        *"`$\\<>_=;{}:([]/~.\t\x85\ufdd0 \n\n\na1",
        *(
            "```",
            "~~~",
            "http://x",
            "www.x",
            "a1b2",
            "import ",
            "from ",
            "if ",
            "def ",
            "#include ",
        ),
        *("class ", "return ", "for ", "while ", "elif ", "word", "word ", "//"),
    ]
    draw = random.Random(0)
    texts = pl.Series(["".join(draw.choices(pieces, k=draw.randrange(6))) for _ in range(20_000)])
    before = texts.to_list()
    assert language.prose_only(texts).to_list() == language._stripped(texts).to_list()
    assert texts.to_list() == before


def test_nothing_to_detect():
    assert detect(pl.Series([None, ""], dtype=pl.String)).to_list() == ["unknown", "unknown"]
    assert languages(pl.Series([], dtype=pl.String)).is_empty()
