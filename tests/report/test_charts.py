"""The kit of charts, measured in the browser that shows them."""

import io
import itertools
import re
import shutil
import subprocess
from datetime import date
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image, ImageFilter

from turnscope.report import charts, labels
from turnscope.report.charts import Axis
from turnscope.report.components import Block
from turnscope.report.drawing import draw

LLAMAS = [f"meta-llama/Meta-Llama-3.1-{size}B-Instruct-Turbo-2024-07" for size in (8, 70, 405)]
CHINESE = "通义千问大语言模型企业版第二代增强推理长文本专用"
NAMES = [*LLAMAS, CHINESE, "W" * 300, "$x^$ <b>\x0b"]
SHARE = Axis("A share with a title that is too long for its plot", percent=True, low=0)
MONTHS = [date(2024, month, 1) for month in range(1, 13)]
FIGURES = [
    charts.dots("dots", "", [(n, i / 9, i / 10, float("inf")) for i, n in enumerate(NAMES)], SHARE),
    charts.dots("series", "", {n: [("a", 1e5 * (i + 1))] for i, n in enumerate(NAMES)}),
    charts.dots("ratios", "", [("a", 0.002, 0, 900)], Axis(log=True, reference=1)),
    charts.bars("bars", "", {part: [(n, 0.5) for n in NAMES] for part in "ab"}, SHARE),
    charts.lines("dates", "", {n: [(m, 0.1, 0, 0.2) for m in MONTHS] for n in LLAMAS}, y=SHARE),
    charts.lines("one day", "", [(MONTHS[0], 0.0)], y=SHARE),
    charts.lines("steps", "", [(f"{n} {i}", i) for i in range(9) for n in NAMES]),
    charts.histogram("lengths", "", 2 ** np.arange(21), range(20), Axis(log=True)),
    charts.grid("grid", "", NAMES, NAMES, [["1,234,567"] * 6] * 6, np.eye(6), row_title="Gold"),
]
BOXES = """() => [...document.querySelectorAll("svg, text")].map(element => {
    const {left, right, top, bottom} = element.getBoundingClientRect();
    return [element.textContent, left, right, top, bottom];
})"""


def test_no_label_touches_another_or_leaves_its_figure(browser):
    with browser.new_page() as page:
        for figure in FIGURES:
            page.set_content(figure.render("svg")["svg"].decode())
            (_, *sheet), *texts = page.evaluate(BOXES)
            for index, (text, left, right, top, bottom) in enumerate(texts):
                assert sheet[0] - 1 <= left and right <= sheet[1] + 1, (figure.name, text)
                assert sheet[2] - 2 <= top and bottom <= sheet[3] + 2, (figure.name, text)
                for other, *box in texts[:index]:
                    across = min(right, box[1]) - max(left, box[0])
                    down = min(bottom, box[3]) - max(top, box[2])
                    # A line's box is taller than its letters.
                    assert min(across, down) < 4, (figure.name, text, other)


def test_long_names_stay_whole_where_they_can_and_leave_the_plot_half_the_width():
    canvas = draw(charts.dots("", "", [(name, 0.5) for name in [*LLAMAS, CHINESE]], SHARE).chart)
    names = [label for label in canvas.labels if label.align == "right"]
    assert "".join(label.text for label in names) == "".join([*LLAMAS, CHINESE])
    assert names[0].x < 0.45 * 331


def test_a_name_breaks_between_words_where_it_can():
    assert labels.fit(["wildchat_sample / gpt-4-0314"], 139) == ["wildchat_sample /\ngpt-4-0314"]


def test_names_that_differ_stay_different_and_fit():
    middles = ("".join(part) for n in (1, 4) for part in itertools.product("a通 ", repeat=n))
    names = [f"{'x' * 40}{middle}{'y' * 40}" for middle in middles]
    fitted = labels.fit([*names, *LLAMAS], 110, lines=1)
    assert len(set(fitted)) == len({*names, *LLAMAS})
    assert all(labels.width(label) <= 110 for label in fitted)
    assert [re.search(r"\d+B", label)[0] for label in fitted[-3:]] == ["8B", "70B", "405B"]


@pytest.mark.parametrize(
    ("axis", "value", "tick"),
    [(Axis(percent=True, low=0, high=1), 0.4, "40%"), (Axis(log=True, low=1, high=1e3), 10, "10")],
)
def test_a_dot_lies_at_its_value(axis, value, tick):
    svg = charts.dots("", "", [("a", value)], axis).render("svg")["svg"].decode()
    dot = re.search(r'<path d="M([\d.]+)[^>]*linecap="round"', svg)[1]
    at_tick = re.search(rf'\bx="([\d.]+)"[^>]*>{tick}</text>', svg)[1]
    assert float(dot) == pytest.approx(float(at_tick), abs=0.01)


def test_a_long_legend_makes_the_figure_taller():
    def height(names):
        return draw(charts.lines("", "", {name: [(0, 0), (1, 1)] for name in names}).chart).height

    assert height(["a"]) == height(["a", "b"])
    assert (
        height([f"a name that fills a whole line of it {n}" for n in range(8)]) > height("a") + 72
    )


def test_a_figure_with_no_value_is_left_out_and_files_repeat():
    empty = charts.dots("empty", "", [("a", None), ("b", float("nan"))])
    assert Block("", figures=[empty, FIGURES[0]]).figures == [FIGURES[0]]
    assert FIGURES[3].render("svg", "pdf") == FIGURES[3].render("svg", "pdf")


def poppler(program, figure, *options):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    pdf = figure.render("pdf")["pdf"]
    done = subprocess.run([program, *options], input=pdf, capture_output=True, check=True)
    assert not done.stderr  # it mends a broken file, but says so
    return done.stdout


def test_the_pdf_and_the_svg_look_alike(browser):
    def ink(png):
        image = Image.open(io.BytesIO(png)).convert("RGB").filter(ImageFilter.BoxBlur(3))
        return 255 - np.asarray(image, float)

    series = {name: [(0, n / 9, 0, 1), (1, 1 - n / 9, 0, 1)] for n, name in enumerate("abcdefgh")}
    every_look = charts.lines("looks", "", series, y=SHARE)
    with browser.new_page(device_scale_factor=2) as page:
        for figure in (every_look, FIGURES[2], FIGURES[4], FIGURES[7]):
            page.set_content(f'<body style="margin:0">{figure.render("svg")["svg"].decode()}')
            svg = ink(page.locator("svg").screenshot())
            pdf = ink(poppler("pdftoppm", figure, "-png", "-r", "192"))
            height, width = np.minimum(svg.shape, pdf.shape)[:2]
            svg, pdf = svg[:height, :width], pdf[:height, :width]
            assert np.abs(svg - pdf).sum() < 0.2 * svg.sum(), figure.name


def test_names_stay_text_in_both_files_with_more_letters_than_one_font_holds():
    letters = [chr(code) for code in (*range(0x100, 0x180), *range(0x410, 0x450))]
    letters += [chr(code) for code in range(0x1E00, 0x1E60)]
    names = ["".join(letters[n : n + 12]) for n in range(0, len(letters), 12)]
    names += ["a&b <c> (d) \\e"]
    figure = charts.dots("", "", [(name, 1) for name in names])
    assert set(names) <= set(ElementTree.fromstring(figure.render("svg")["svg"]).itertext())
    assert set(names) <= set(poppler("pdftotext", figure, "-", "-").decode().splitlines())
