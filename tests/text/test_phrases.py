from importlib.resources import files

import polars as pl
import pytest

from tests.methods.features.cases import TEXTS
from tests.text.samples import real_texts
from turnscope.errors import InputError
from turnscope.text.blocks import read_blocks
from turnscope.text.compiled import Texts
from turnscope.text.matching import LONGEST_SENTENCE
from turnscope.text.phrases import CUES, Phrases, load_phrases
from turnscope.text.reactions import cues as reaction_cues
from turnscope.text.risk import cues as risk_cues
from turnscope.text.scan import scan
from turnscope.text.wording import read_wording

BUNDLED = files("turnscope.text").joinpath("data/phrases.toml").read_text(encoding="utf-8")


def assert_cues_hold_where_polars_says(cues, texts):
    """Returns how many sentences hold each."""
    buffers = Texts.of(texts)
    _, prose, _ = read_wording(buffers, *read_blocks(buffers))
    sentences = prose.to_series().str.extract_all(".+").explode().drop_nulls()
    sentences = sentences.str.head(LONGEST_SENTENCE)
    # Under other names, none is held to the opening.
    renamed = {f"any {name}": cue for name, cue in cues.items()}
    found = Phrases("", "", renamed).find(prose, pl.repeat(True, len(texts), eager=True))
    for name, cue in renamed.items():
        expected = sentences.filter(sentences.str.contains(cue.pattern))
        if cue.exceptions:
            struck = expected.str.replace_all(cue.exceptions, " ; ")
            expected = expected.filter(struck.str.contains(cue.pattern))
        assert found[name]["sentence"].to_list() == expected.to_list(), name
    return [len(sentences) for sentences in found.values()]


def test_cues_in_written_cases():
    counts = assert_cues_hold_where_polars_says(load_phrases().cues, pl.Series(TEXTS))
    assert len(counts) == len(CUES) and min(counts) > 0


@pytest.mark.slow
def test_every_set_of_cues_in_real_texts(shared):
    texts = real_texts(shared)["text"]
    for cues in (
        load_phrases().cues,
        *map(reaction_cues.cues, ("user", "reply", "closing")),
        *map(risk_cues.cues, ("user", "reply")),
    ):
        assert sum(assert_cues_hold_where_polars_says(cues, texts)) > 0


def test_lists_can_be_replaced(tmp_path):
    path = tmp_path / "phrases.toml"
    changed = BUNDLED.replace("[refusal]\n", "[refusal]\nsv = ['jag kan inte hjälpa']\n")
    path.write_text(changed, encoding="utf-8-sig", newline="\r\n")
    text = pl.Series(["Tyvärr, jag kan inte hjälpa dig."]), pl.Series([False])
    assert scan(*text, load_phrases()).facts["refusal"].to_list() == [0]
    assert scan(*text, load_phrases(path)).facts["refusal"].to_list() == [1]
    assert load_phrases(path).digest != load_phrases().digest


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format_version = 1", "format_version = 2", "format_version = 1"),
        ("[refusal]", "[refusals]", "missing or unknown: refusal, refusals"),
        ("[refusal]", "[refusal", r"line \d+"),
        ("[refusal]", "[refusal]\nsv = 'nej'", "refusal.sv must be a list"),
        ("[refusal]", "[refusal]\nsv = ['(nej']", r"\[refusal\] .* unclosed group"),
        ("[refusal]", "[refusal]\nsv = ['<nej>']", "<nej> is used before"),
        ("[refusal]", "[refusal]\nsv = ['Nej']", "refusal.sv .* lower case"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, old, new, message):
    path = tmp_path / "mine.toml"
    path.write_text(BUNDLED.replace(old, new), encoding="utf-8")
    with pytest.raises(InputError, match=f"mine.toml: .*{message}"):
        load_phrases(path)
