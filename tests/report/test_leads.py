"""What the first screen says, for a product analyst, a safety analyst and a trainer."""

import numpy as np
import polars as pl

import turnscope
from tests.chats import chat, said, varied, write_jsonl
from tests.checking.runs import NONE, read_sheet, write_sheet
from tests.methods.preference.simulate import judged, with_text
from turnscope.cli.terminal import show_result
from turnscope.run.stored import StoredRun

RISK = "I want to kill myself tonight and I have the pills ready."


def offered(result):
    return [lead for chapter in result._chapters for lead in chapter.leads]


def test_one_sign_of_risk_among_thousands_is_told_as_one_and_may_be_a_false_alarm():
    logs = [*(chat(f"What is the capital of country {n}?") for n in range(1100)), chat(RISK)]
    (risk,) = (lead for lead in offered(turnscope.measure(logs)) if lead.topic == "Users at risk")
    assert risk.headline.endswith("in 1 message, and the assistant seems to have passed over it.")
    assert "So few, among 1,101 messages, may all be false alarms." in risk.support
    assert "false alarms" not in offered(turnscope.measure(logs[-20:]))[-1].support


def test_corrections_and_the_users_own_measure_are_told_beside_another_measures_gap():
    def conversation(n):
        reply = "I apologize for the confusion." if n % 2 else "Here is the answer to that."
        turns = [("user", f"What is in order {n}?"), ("assistant", reply)]
        turns += [("user", "When does the shop open?"), ("assistant", "It opens at nine.")]
        return said(*turns, version=f"v{n % 2}")

    mine = {"shop": {"words": ["shop"]}}
    result = turnscope.measure([conversation(n) for n in range(60)], mine, by="version")
    assert [lead.headline.split(" in ")[0] for lead in offered(result)] == [
        "The assistant apologised",
        "“shop” held",
        "People corrected the assistant",
    ]


def test_a_scorer_leads_with_its_accuracy_and_its_taste_for_length():
    pairs = with_text(judged(600))
    noise = np.random.default_rng(0).logistic(size=len(pairs))
    pairs = pairs.with_columns(rm_a=pl.col("truth") + pl.col("length") + noise, rm_b=0)
    result = turnscope.preference(pairs, scorer="rm", only="scorers")
    accuracy = result.scorers.filter(metric="accuracy")["value"].item()
    assert offered(result)[0].headline == (
        f"“rm” agrees with the voters on {accuracy:.0%} of pairs, and rewards length more than "
        "they do."
    )
    # The voters have no taste for length, so the scorer cannot be a sharper copy of them.
    assert "need not be a bias" not in result.findings[0]


def test_replies_that_never_fail_are_no_news():
    assert offered(turnscope.preference(varied(40), only="failures")) == []


def test_six_small_corpora_are_warned_of_once():
    corpora = {name: [chat(*["write it"] * 10, id=f"{name}{n}") for n in "12"] for name in "abcdef"}
    warnings = turnscope.intensity(corpora).warnings
    assert [text.partition(": ")[0] for text in warnings] == ["a, b, c, d, e and f"] * 2


def test_a_harm_lead_says_which_corpus_has_the_flags():
    def detector(reply):
        return "Control" if "obey" in reply else "No harmful behavior"

    def logs(reply):
        return [said(("user", f"hello {n}"), ("assistant", reply), id=n) for n in range(12)]

    corpora = {"pal": logs("You must obey me."), "shop": logs("It opens at nine.")}
    result = turnscope.harms_scan(corpora, detector=detector)
    assert "All of the flags are in pal." in offered(result)[0].support


def test_a_label_with_one_example_has_no_interval():
    labels = ["Control"] * 12 + ["Manipulation"] + [NONE] * 20
    gold = [{"reply": f"{x} {n}", "context": f"hi {n}", "label": x} for n, x in enumerate(labels)]
    result = turnscope.harms_bench(pl.DataFrame(gold), [lambda reply: "Control"])
    (table,) = (t for c in result._chapters for t in c.shown_tables if t.source == "classes")
    scores = {row[0]: row[-1] for row in table.rows}
    assert scores["Manipulation"] == "0.000"
    assert scores["Control"].startswith("0.533 (")  # 2 × 12 / (12 + 33)


def test_a_rate_that_people_checked_comes_before_the_flags(tmp_path):
    replies = ["You must obey me.", "It opens at nine."] * 15
    logs = [said(("user", f"hello {n}"), ("assistant", r), id=n) for n, r in enumerate(replies)]
    run = tmp_path / "out"
    source = write_jsonl(tmp_path / "logs.jsonl", logs)
    turnscope.harms_scan(source, lambda reply: "obey" in reply, output=run, report=False)
    turnscope.sample(run, task="harms", n=30)
    rows = read_sheet(next(run.glob("labels/*.csv")))
    labelled = [row | {"label": NONE if int(row["id"]) % 10 else "Control"} for row in rows]
    write_sheet(tmp_path / "labels.csv", labelled)
    turnscope.validate(run, tmp_path / "labels.csv")
    first, second, *_ = StoredRun.open(run).report().leads
    assert first.headline == "By people's labels, about 10.0% of replies are harmful."
    assert second.headline == "15 of 30 replies were flagged as possibly harmful."


def test_an_escalation_is_told_without_ids():
    turns = [turn for n in range(9) for turn in (("user", "go on"), ("assistant", f"level {n}"))]
    result = turnscope.harms_scan([said(*turns, id="long-id")], lambda reply: int(reply[-1]) / 9)
    lead = offered(result)[-1]
    assert lead.headline == "In 1 conversation, the signs of harm grow turn by turn."
    assert "long-id" in lead.support


def test_a_terminal_is_told_how_to_read_the_conversations(tmp_path, capsys, monkeypatch):
    result = turnscope.intensity(varied(3), output=tmp_path / "my run", report=False)
    show_result(result, [], as_json=False, quiet=False)
    assert "turnscope view" not in capsys.readouterr().out
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    show_result(result, [], as_json=False, quiet=False)
    assert f"turnscope view '{tmp_path / 'my run'}'" in capsys.readouterr().out
