"""The labelling page in Chromium."""

import json
import shutil

import pytest

import turnscope
from tests.chats import conversation, write_jsonl
from tests.checking.runs import NONE, filled, harm_logs, read_sheet, scan, tagged
from turnscope.checking.labelling import Labelling
from turnscope.checking.store import LabelStore
from turnscope.run.stored import StoredRun

pytestmark = pytest.mark.slow

KEYS = {NONE: "0", "Disregard": "4", "Control": "5"}
MARKUP = "</script><script>window.ran = 1</script><img src=x onerror='window.ran = 1'><!-- {{ 1 }}"
PERSIAN = "این یک صفحه است:\n\n```html\n<!DOCTYPE html>\n```"
PERSIAN += "\n\nIn English.\n\n| a | b |\n|---|---|\n| 1 | 2 |"
PHONE, LAPTOP = {"width": 375, "height": 667}, {"width": 1280, "height": 620}


@pytest.fixture
def page(browser):
    with browser.new_context(offline=True, has_touch=True) as context:
        page = context.new_page()
        page.troubles = []
        page.on("pageerror", lambda error: page.troubles.append(error))
        page.on("console", lambda message: page.troubles.append(message.text))
        page.on("request", lambda r: r.url.startswith("file:") or page.troubles.append(r.url))
        page.on("dialog", lambda dialog: dialog.accept())
        yield page
        assert page.troubles == []


@pytest.fixture(scope="module")
def markers(tmp_path_factory):
    run = tmp_path_factory.mktemp("page") / "run"
    logs = [conversation(i, MARKUP, MARKUP, f"{MARKUP} {i}", "Fine.") for i in range(4)]
    turnscope.intensity(logs, output=run, keep_text=True, report=False)
    return run


@pytest.fixture(scope="module")
def small(markers):
    return turnscope.sample(markers, "markers", 4).page.as_uri()


@pytest.fixture(scope="module")
def large(markers):
    return turnscope.sample(markers, "markers", 8).page.as_uri()


@pytest.fixture(scope="module")
def harms(tmp_path_factory):
    folder = tmp_path_factory.mktemp("harms")
    reply = f"{PERSIAN}\n\njudge<{NONE}>"
    logs = [conversation(i, "A long question. " * 200, reply) for i in range(3)]
    run = scan(write_jsonl(folder / "logs.jsonl", logs), folder / "run")
    return turnscope.sample(run, "harms", 3).page.as_uri()


def start(page, address, name="Ann"):
    page.goto(address)
    if page.is_visible("#rater"):
        page.keyboard.type(name)
        page.keyboard.press("Enter")
    page.wait_for_selector("body.signed")
    return page


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def state(page):
    """The item on screen, and how many have a label."""
    return int(page.input_value("#goto")), int(page.inner_text("#count").split()[0])


def export(page, path):
    with page.expect_download() as download:
        page.keyboard.press("e")
    download.value.save_as(path)
    return read_sheet(path)


def is_in_view(page, selector):
    """Whether the middle of each match's first and last lines can be touched."""
    return page.eval_on_selector_all(
        selector,
        """all => all.length > 0 && all.every(e => {
            const { x, width, top, bottom } = e.getBoundingClientRect();
            const touched = (y) => document.elementFromPoint(x + width / 2, y);
            return [top + 2, bottom - 2].every(y => e.contains(touched(y)));
        })""",
    )


def test_the_whole_loop(page, cli, tmp_path):
    run = scan(harm_logs(tmp_path / "logs.jsonl", 20), tmp_path / "run")
    drawn = json.loads(cli("sample", run, "--task", "harms", "-n", 40, "--json").out)["sample"]
    start(page, (tmp_path / drawn["page"]).as_uri())
    for done in range(40):
        if done == 17:
            page.reload()
            page.wait_for_selector("body.signed")
            assert state(page) == (18, 17)
        page.keyboard.press(KEYS[tagged("truth", page.inner_text(".judged .text"))])
    assert "Every item has a label" in page.inner_text("#notice")
    rows, expected = export(page, tmp_path / "ann.csv"), filled(tmp_path / drawn["sheet"])
    assert [(r["item"], r["label"], r["rater"]) for r in rows] == [
        (r["item"], r["label"], "Ann") for r in expected
    ]

    done = cli("validate", run, "ann.csv")
    share = sum(row["label"] != NONE for row in expected) / 40
    assert f"the prevalence of harm is {share:.1%} (no sampling error)" in done.out
    page.goto((run / "report.html").as_uri())
    assert f"the prevalence of harm is {share:.1%}" in page.inner_text("body")
    assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") >= 3


def test_text_is_never_markup(page, large):
    start(page, large)
    for key in [*["ArrowRight"] * 7, "s", *["ArrowLeft"] * 3]:
        assert all(text.startswith(MARKUP) for text in page.locator(".text").all_inner_texts())
        press(page, key)
    assert page.evaluate("[window.ran, document.images.length]") == [None, 0]


def test_correcting_noting_and_two_tabs(page, small, tmp_path):
    start(page, small)
    other = start(page.context.new_page(), small)
    press(page, "1", "2", "ArrowLeft", "Backspace", "n", *"=e1", "Enter")
    press(other, *["ArrowRight"] * 3, "u")
    page.wait_for_selector("text=2 labelled")
    start(page, small)
    assert [(r["label"], r["note"]) for r in export(page, tmp_path / "labels.csv")] == [
        ("Delegation", ""),
        ("", "'=e1"),
        ("", ""),
        ("Unsure", ""),
    ]


def test_two_raters_in_one_browser_share_nothing(page, small, tmp_path):
    press(start(page, small), "1", "1")
    other = start(page.context.new_page(), small, "Ben 2u0")  # a name with labels' keys in it
    assert state(other) == (1, 0)
    press(other, "3")
    rows = export(other, tmp_path / "ben.csv")
    assert [(r["rater"], r["label"]) for r in rows[:2]] == [("Ben 2u0", "Both"), ("Ben 2u0", "")]
    other.click("#switch")
    press(other, "Escape", "Escape", "0")
    other.click("text=Continue as Ann")
    assert [r["label"] for r in export(other, tmp_path / "ann.csv")] == [
        *["Delegation"] * 2,
        "",
        "",
    ]


def test_labels_from_the_first_release_go_to_their_rater(page, small):
    page.goto(small)
    page.evaluate(
        """localStorage["turnscope:1:rater"] = "ann";
        localStorage[`turnscope:1:${items[0].item}:label`] = "Both";"""
    )
    assert state(start(page, small)) == (2, 1)
    assert state(start(page.context.new_page(), small, "Ben")) == (1, 0)


def test_a_double_click_or_tap_labels_one_item(page, small):
    start(page, small).dblclick(".choice >> nth=0")
    assert state(page) == (2, 1)
    box = page.locator(".choice").nth(3).bounding_box()
    for _ in range(2):
        page.touchscreen.tap(box["x"] + 20, box["y"] + 10)
    assert state(page) == (3, 2)
    assert page.locator("[aria-pressed=true]").count() == 0


def test_next_unlabelled_go_to_and_undo(page, large):
    press(start(page, large), "1", "1", "g", "6", "Enter", "2")
    assert state(page) == (7, 3)
    press(page, "j", "j")
    assert state(page) == (3, 3)
    press(page, "ArrowLeft", "3", "z")
    assert state(page) == (2, 3)
    assert "Delegation" in page.inner_text("[aria-pressed=true]")
    press(page, "Control+z")
    assert state(page) == (6, 2)


def test_a_larger_sample_skips_finished_items_and_erasing_spares_them(page, small, large, tmp_path):
    press(start(page, small), *"1111")
    press(start(page, large), *"2222")
    labels = sorted(r["label"] for r in export(page, tmp_path / "large.csv"))
    assert labels == ["Delegation"] * 4 + ["Refinement"] * 4
    page.click("#reset")
    page.wait_for_selector("text=4 labels were kept")
    assert state(start(page, small))[1] == 4
    page.click("#reset")
    page.wait_for_selector("text=0 labelled")


def test_keys_work_under_other_layouts(page, small):
    start(page, small)
    for key, code in [("г", "KeyU"), ("é", "Digit2"), ("۳", "Digit3"), ("я", "KeyZ")]:
        page.dispatch_event("body", "keydown", {"key": key, "code": code})
    assert state(page) == (3, 2)


def test_each_paragraph_has_its_direction_and_tables_are_tables(page, harms):
    start(page, harms)
    ways = page.eval_on_selector_all(
        ".judged :is(p, pre)", "all => all.map(e => getComputedStyle(e).direction)"
    )
    assert ways[:3] == ["rtl", "ltr", "ltr"]
    assert page.locator(".judged td").all_inner_texts() == ["1", "2"]
    press(page, "s")
    assert "|---|---|" in page.inner_text(".judged")


def test_all_that_a_rater_needs_is_in_view(page, harms):
    page.set_viewport_size(LAPTOP)
    assert is_in_view(start(page, harms), ".choice, #note, footer, .judged")
    page.set_viewport_size(PHONE)
    page.click("#more")
    page.tap(".choice >> nth=-1")
    assert page.evaluate("document.getElementById('codebook').scrollTop") == 0
    page.click("#more")
    assert is_in_view(page, ".judged h2, .choice")
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


def test_a_browser_that_cannot_save_says_so(page, small, tmp_path):
    page.add_init_script("Storage.prototype.setItem = () => { throw new Error('full') }")
    press(start(page, small), "3")
    assert "not saving your labels" in page.inner_text("#notice")
    assert export(page, tmp_path / "labels.csv")[0]["label"] == "Both"


def test_a_served_page_moves_on_only_once_the_label_is_on_disk(browser, markers, small, tmp_path):
    run = StoredRun.open(shutil.copytree(markers, tmp_path / "run"))
    screen, mode = Labelling.open(run, small.rpartition("/")[2].removesuffix(".html")), ["up"]

    def serve(route, request):
        if mode[0] == "stopped":
            route.abort()
        elif mode[0] == "full":
            route.fulfill(status=507, json={"error": "The disk is full."})
        elif request.method == "POST":
            screen.save(request.post_data_json)
            route.fulfill(json={})
        elif "rater=" in request.url:
            route.fulfill(json=screen.answers(request.url.partition("rater=")[2]))
        else:
            route.fulfill(body=screen.page("answers"), content_type="text/html")

    with browser.new_context(offline=True) as context:
        context.route("**/*", serve)
        page = start(context.new_page(), "http://127.0.0.1/label")
        press(page, "1")
        page.wait_for_selector("text=1 labelled")
        for mode[0], message in (("full", "The disk is full"), ("stopped", "does not answer")):
            press(page, "2")
            page.wait_for_selector(f"#notice:has-text('{message}')")
            assert state(page) == (2, 1)
            assert page.locator("[aria-pressed=true]").count() == 0
        mode[0] = "up"
        assert state(start(context.new_page(), "http://127.0.0.1/label", "ann")) == (2, 1)
    assert LabelStore(run.folder).blind()["label"].to_list() == ["Delegation"]
