"""py3langid, which is plain Python and so installs anywhere."""

from functools import cache
from typing import Any

from turnscope.text.detectors.short_texts import SHORT, by_common_words

_READ = 600  # characters: more seldom change the answer, and each costs a step in Python
_FEWEST, _FEWEST_FOR_TWO = 8, 80  # bytes of letters
_GUESS, _SURE = 0.15, 0.6  # the least chance of an answer


def ask(text: str, guess: bool) -> tuple[str, bool]:
    """It names one language only, so any text that is long enough may have a second."""
    size = len("".join(filter(str.isalpha, text[:_READ])).encode())
    code, chance = _model().classify(text[:_READ]) if size >= _FEWEST else ("un", 0)
    is_sure = chance >= _SURE
    if guess and size <= SHORT and (voted := by_common_words(text, code if is_sure else None)):
        code = voted
    elif not (is_sure or (guess and chance >= _GUESS)):
        code = "un"
    return code, size > _FEWEST_FOR_TWO


@cache
def _model() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    model = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    model.set_languages([code for code in model.labels if len(code) == 2])
    return model
