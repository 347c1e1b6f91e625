import random
import re

import polars as pl
import pytest

from turnscope.text import language
from turnscope.text.letters import count_letters

ENGLISH = "Could you tell me which of these books would be the best one for my children to read? "


def test_letters_are_counted_as_a_regular_expression_counts_them():
    draw = random.Random(0)
    texts = [
        "".join(draw.choices("aZ@[`{ \n\0é×ệяЁіλ中あー・한😀𠀀", k=draw.randrange(30)))
        for _ in range(300)
    ]
    patterns = {
        "latin": "[aZéệ]",
        "others": "[яЁіλ中あー한]",
        "unspaced": "[中あー]",
        "kana": "[あー]",
        "russian": "[яЁ]",
        "words": "[aZéệ]+",
    }
    counts = count_letters(pl.Series(texts))
    for name, pattern in patterns.items():
        assert counts[name].to_list() == [len(re.findall(pattern, text)) for text in texts], name


def test_words_are_english_foreign_or_strange():
    cases = {
        "": (0, 0, 0),
        "THE Parrot was squawking": (2, 0, 0),
        "für die Katze": (0, 2, 0),
        "the lorem ipsum dolor amet": (1, 0, 0),
        "elit tempor": (0, 0, 0),  # a run ends with its text
        "the lorem ipsum ut dolor Magna amet elit and tempor": (2, 0, 5),
    }
    counts = count_letters(pl.Series(list(cases)))
    assert counts["english", "foreign", "strange"].rows() == list(cases.values())
    assert count_letters(pl.Series([], dtype=pl.String)).is_empty()


def test_plain_texts_need_no_detector(monkeypatch):
    monkeypatch.setattr(language.detectors, "asking", lambda: None)
    russian = "Расскажи, пожалуйста, какие книги были бы полезны для детей в первом классе школы."
    found = language.languages(pl.Series([ENGLISH, russian, "请推荐几本适合孩子读的书"]))
    assert found["language", "multilingual"].rows() == [("en", False), ("ru", False), ("zh", False)]


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("nl", "Het was in de winter dat we over het water naar school gingen, want het was koud."),
        ("da", "Jeg vil gerne have en god bog til min datter, for hun er glad for at læse her."),
        ("bg", "Моля те, разкажи ми кои книги са полезни за децата в първи клас на училището."),
        ("be", "Раскажы, калі ласка, якія кнігі былі б карысныя для дзяцей у першым класе школы."),
        (
            "kk",
            "Бірінші сыныптағы балаларға қандай кітаптар пайдалы болады, не оқу керек?",
        ),
    ],
)
def test_neighbours_are_not_taken_for_english_or_russian(code, text):
    assert language.detect(pl.Series([text])).to_list() == [code]


def test_a_foreign_passage_in_english_is_still_seen():
    passage = "Saya ingin membeli beberapa buku cerita untuk anak saya yang baru belajar membaca. "
    found = language.languages(pl.Series([ENGLISH * 8 + passage * 3]))
    assert found["language", "multilingual"].row(0) == ("en", True)
