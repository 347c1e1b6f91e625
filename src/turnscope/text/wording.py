"""The one pass over every character: words, sentences, paragraphs, scripts, emphasis and emoji.

As it counts, it writes out the little that patterns need to read, so that they need no care for
case, emphasis or code:

- `prose`: a sentence to a line, in lower case and plain punctuation, without code or quoted lines;
- `markup`: the lines that may hold mathematics, HTML or unfenced code, as they were written.

Inline code is a single backtick in both.
"""

import numpy as np

from turnscope.text import characters as c
from turnscope.text.blocks import BLANK, CODE, FENCE, QUOTE
from turnscope.text.characters import decode, encode
from turnscope.text.compiled import (
    Bytes,
    Ints,
    Records,
    Texts,
    helper,
    inlined,
    kernel,
    record_type,
    wide,
)
from turnscope.text.inline import (
    copy_markup,
    ends_sentence,
    inline_code,
    may_be_markup,
    read_bold,
    read_emoji,
)

LONG_SENTENCE, SHORT_SENTENCE = 30, 10

# A token is whatever stands between spaces. A word is a token with a letter or digit in it, or
# two Han or kana characters. Sums of squares let several messages be pooled later.
COUNTS = record_type(
    "tokens visible letters digits latin cyrillic arabic hangul unspaced punctuation emoji"
    " words distinct_words paragraphs paragraph_squares paragraph_sentence_squares"
    " sentences sentence_words sentence_squares long_sentences short_sentences"
    " inline_code bold_stars bold_underscores"
    # How the text ends: its last line, and the line before that.
    " last_line last_line_sentences unfinished_words previous_finished adjacent"
)

_TICK, _STAR, _UNDERSCORE, _SPACE, _NEWLINE = b"`*_ \n"
_MULTIPLIER = 0x2545F4914F6CDD1D
_MAX_SLOTS = 1 << 22  # past two million distinct words in one text, further ones all count as new


def read_wording(
    texts: Texts, lines: Records, blocks: Records, opening: int = 0
) -> tuple[Records, Texts, Texts]:
    """Each text's COUNTS, prose and markup.

    With `opening`, code is skipped, and reading stops once the prose has so many sentences.
    Then only the prose is of use.
    """
    counts = np.zeros(len(texts), COUNTS)
    size = len(texts.data) + len(lines)
    prose, markup = Texts.room_for(len(texts), 2 * size), Texts.room_for(len(texts), size)
    longest = 0 if opening else int(np.diff(texts.offsets).max(initial=0))
    seen = np.zeros((min(_MAX_SLOTS, 1 << (longest + 1).bit_length()), 2), np.int64)
    outputs = prose.data, prose.offsets, markup.data, markup.offsets
    _read(texts.data, texts.offsets, lines, blocks, opening, *c.tables(), seen, counts, *outputs)
    return counts, prose, markup


@kernel
def _read(
    data: Bytes,
    offsets: Ints,
    lines: Records,
    blocks: Records,
    opening: int,
    classes: c.Table,
    plain: c.Table,
    seen: Ints,
    counts: Records,
    prose: Bytes,
    prose_offsets: Ints,
    markup: Bytes,
    markup_offsets: Ints,
) -> None:
    for text in range(len(counts)):
        count, block = counts[text], blocks[text]
        out, markup_out = prose_offsets[text], markup_offsets[text]
        slots = wide(0 if opening else 2)
        while 0 < slots < min(offsets[text + 1] - offsets[text] + 2, len(seen)):
            slots *= 2
        count.last_line = -1
        words_before = sentences_before = tokens_before = 0  # at the start of the paragraph
        written, counted_to = 0, out  # sentences of prose
        for n in range(block.first_line, block.end_line + 1):
            blank = n == block.end_line or lines[n].kind == BLANK
            if opening:
                for at in range(counted_to, out):
                    written += prose[np.uint64(at)] == _NEWLINE
                counted_to = out
                if written >= opening:
                    break
                if blank or lines[n].kind >= FENCE:
                    continue
            if not blank:
                line = lines[n]
                tokens, sentences = count.tokens, count.sentences
                unfinished = count.unfinished_words
                out = _read_line(
                    data,
                    line,
                    classes,
                    plain,
                    seen,
                    slots,
                    text,
                    count,
                    prose,
                    out,
                    opening - written,
                )
                blank = count.tokens == tokens and line.kind != CODE
                if count.tokens > tokens:
                    if count.last_line >= 0:
                        count.previous_finished = unfinished == 0
                        count.adjacent = tokens > tokens_before
                    count.last_line, count.last_line_sentences = n, count.sentences - sentences
                    if line.kind < FENCE and may_be_markup(data, line):
                        markup_out = copy_markup(data, line, markup, markup_out)
                else:
                    count.unfinished_words = unfinished
            if blank and count.tokens > tokens_before:
                words, sentences = count.words - words_before, count.sentences - sentences_before
                count.paragraphs += 1
                count.paragraph_squares += words * words
                count.paragraph_sentence_squares += sentences * sentences
                words_before, sentences_before = count.words, count.sentences
                tokens_before = count.tokens
        prose_offsets[text + 1], markup_offsets[text + 1] = out, markup_out


@helper
def _read_line(
    data: Bytes,
    line: Records,
    classes: c.Table,
    plain: c.Table,
    seen: Ints,
    slots: int,
    text: int,
    count: Records,
    prose: Bytes,
    out: int,
    wanted: int,
) -> int:
    at, end, is_prose = line.start, line.end, line.kind < FENCE
    # Prose is written from here on: not in a marker, inline code, a fence or a quotation.
    prose_from = line.content if is_prose and line.kind != QUOTE else end + 1
    code_end, token_start, sentence_out = at, wide(-1), out
    # `word` is a hash of the word so far, and `pair` counts its Han or kana characters.
    word = in_word = pair = words = stop = bold = classes_met = wide(0)
    tokens = ascii_letters = wide(0)
    emoji_end = previous = -1
    count.unfinished_words = 0
    while at <= end:
        point, size = decode(data, at) if at < end else (_NEWLINE, 1)
        if point < c.TABLE_SIZE:
            bits, lower = wide(classes[np.uint32(point)]), wide(plain[np.uint32(point)])
        else:
            bits, lower = (c.LETTER | c.UNSPACED, point) if point < 0x40000 else (0, _SPACE)

        if in_word and (bits & c.SPACE or pair == 2 or (pair > 0) != (bits & c.UNSPACED > 0)):
            _count_word(word, seen, slots, text, count)
            words += 1
            word = in_word = pair = 0

        if at == end or (stop and not bits & (c.STOP | c.CLOSER)):
            ended = at == end or stop & c.WIDE_STOP or (bits & c.UNSPACED and words > 1)
            if not ended and bits & c.SPACE:
                ended = ends_sentence(data, line, token_start, at, words, classes)
            if ended and is_prose:
                if in_word:
                    _count_word(word, seen, slots, text, count)
                    words += 1
                    word = in_word = pair = 0
                if words:
                    _count_sentence(words, count)
                    count.unfinished_words = 0 if stop else words
                if out > sentence_out:
                    out -= prose[out - 1] == _SPACE
                    prose[out] = _NEWLINE
                    out, wanted = out + 1, wanted - 1
                    if not wanted:
                        break
                words, sentence_out = 0, out
            stop = 0

        if bits & c.SPACE:
            token_start = -1
        else:
            if token_start < 0:
                token_start = at
                tokens += 1
            if point < 128 and bits & c.LETTER:
                # Most text is runs of ASCII letters, which need none of the tests below.
                start, cursor = at, np.uint64(out)
                while at < end and 97 <= data[np.uint64(at)] | 32 <= 122:
                    letter = data[np.uint64(at)] | 32
                    word = (word ^ wide(letter)) * _MULTIPLIER
                    prose[cursor] = letter
                    cursor += np.uint64(1)
                    at += 1
                run, in_word = at - start, 1
                out += run if start >= prose_from else 0
                ascii_letters += run
                previous = point
                if at < end and data[np.uint64(at)] == _SPACE and not stop:
                    _count_word(word, seen, slots, text, count)
                    words, word, in_word, token_start = words + 1, 0, 0, -1
                    prose[np.uint64(out)] = _SPACE
                    out += start >= prose_from
                    at += 1
                continue
            count.visible += 1
            classes_met |= bits
            if bits & (c.LETTER | c.DIGIT):
                word, in_word = (word ^ lower) * _MULTIPLIER, 1
                pair += bits & c.UNSPACED > 0
                _count_letter(bits, count)
            elif point < 128 or bits & c.PUNCTUATION:
                count.punctuation += bits & c.PUNCTUATION > 0
                if is_prose and at >= code_end:
                    stop |= bits & (c.STOP | c.WIDE_STOP)
                    if point == _TICK:
                        code_end, closed = inline_code(data, at, end)
                        count.inline_code += closed
                        if at >= prose_from:
                            prose[out] = _TICK
                            out += 1
                        prose_from = max(prose_from, code_end)
                    elif (point == _STAR or point == _UNDERSCORE) and point != previous:  # noqa: SIM109
                        bold = read_bold(data, line, at, bold, count)
            if point > 0xA0 and not bits & c.LETTER and at >= emoji_end:
                emoji_end = read_emoji(data, at, end, classes)
                count.emoji += emoji_end > at

        if lower > _SPACE:
            out = encode(lower, prose, out) if at >= prose_from else out
        elif lower and at >= prose_from and out > sentence_out and prose[out - 1] != _SPACE:
            prose[out] = _SPACE
            out += 1
        at += size
        previous = point
    line.classes = classes_met
    count.tokens += tokens
    count.visible += ascii_letters
    count.letters += ascii_letters
    count.latin += ascii_letters
    return out


@inlined
def _count_word(word: int, seen: Ints, slots: int, text: int, count: Records) -> None:
    """`seen` is a hash set of (word, text + 1), so it needs no clearing between texts."""
    count.words += 1
    if not slots:
        return
    slot = np.uint64((word >> 36) & (slots - 1))
    while seen[slot, 1] == text + 1:
        if seen[slot, 0] == word:
            return
        slot = np.uint64((wide(slot) + 1) & (slots - 1))
    count.distinct_words += 1
    if count.distinct_words <= slots // 2:
        seen[slot, 0], seen[slot, 1] = word, text + 1


@helper
def _count_letter(bits: int, count: Records) -> None:
    count.letters += bits & c.LETTER > 0
    count.digits += bits & c.DIGIT > 0
    count.latin += bits & c.LATIN > 0
    count.cyrillic += bits & c.CYRILLIC > 0
    count.arabic += bits & c.ARABIC > 0
    count.hangul += bits & c.HANGUL > 0
    count.unspaced += bits & c.UNSPACED > 0


@helper
def _count_sentence(words: int, count: Records) -> None:
    count.sentences += 1
    count.sentence_words += words
    count.sentence_squares += words * words
    count.long_sentences += words >= LONG_SENTENCE
    count.short_sentences += words <= SHORT_SENTENCE
