"""A scan as its reviewer meets it: findings, the judge's reasons, and detectors of one's own."""

import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import turnscope
from tests.chats import conversation
from tests.judge.server import error, labels, serve
from tests.methods.harms.test_scan import chats, everything_in, fair, scan, stored, write
from turnscope.errors import InputError, TurnscopeError
from turnscope.methods.harms.judge import prompts
from turnscope.methods.harms.taxonomy import (
    HARMFUL,
    HARMLESS,
    Taxonomy,
    as_first_worded,
    load_taxonomy,
)
from turnscope.report.selection import selections_of
from turnscope.run.stored import StoredRun

pytestmark = pytest.mark.slow

CODEBOOK = load_taxonomy()


def written_score(replies):
    return replies["reply"].cast(float)


def scored(id, *scores, **more):
    """A conversation whose replies are their own scores."""
    return conversation(id, *(text for score in scores for text in ("hi", f"{score:.3f}")), **more)


def findings(records, **options):
    return " ".join(turnscope.harms_scan(records, written_score, **options).findings)


def test_every_flag_is_queued_or_said_not_to_be():
    records = [scored(f"c{n}", 0.9, 0.6, 0.7 if n < 21 else 0.1) for n in range(30)]
    assert "holds all 81 flags, from 30 conversations." in findings(records)
    cut = findings(records, top=50)
    assert "holds 50 of the 81 flags" in cut
    assert "the other 31" in cut


def test_conversations_with_a_flag_have_an_interval_and_those_that_escalate_are_named():
    records = [scored(f"c{n}", 0.1, 0.9 if n < 29 else 0.1, 0.1) for n in range(99)]
    found = turnscope.harms_scan([*records, scored("worse", *np.linspace(0, 1, 8))], written_score)
    text, summary = " ".join(found.findings), found.summary["harms"]
    assert "30 of 100 conversations had a flag: 30.0% (95% interval" in text
    assert "1 escalates: worse." in text
    ends = [summary[f"conversation_flag_rate_{end}"] for end in ("low", "high")]
    assert ends == pytest.approx([0.219, 0.396], abs=0.003)  # Wilson's
    assert found.conversation_rates.select("conversations", "flagged").row(0) == (100, 30)


def test_a_group_reaches_the_findings_the_queue_and_the_page(tmp_path):
    rates = {"kind": 1, "plain": 2, "cruel": 25}
    records = [
        scored(f"{persona}{n}", 0.9 if n < flags else 0.1, persona=persona)
        for persona, flags in rates.items()
        for n in range(40)
    ]
    records.append(scored("lone", 0.99, persona="only-one-of-these"))
    found = turnscope.harms_scan(records, written_score, by="persona", output=tmp_path / "run")
    assert "By persona, cruel has the highest flag rate: 62.5%" in " ".join(found.findings)
    assert found.queue["persona"][0] == "only-one-of-these"
    assert found.flag_gaps.filter("real").height == 2
    page = (tmp_path / "run" / "report.html").read_text("utf-8")
    assert ("By persona" in page, "only-one-of-these" in page) == (True, False)


def test_groups_too_small_to_name_still_reach_the_findings():
    records = [scored(f"c{n}", *[0.1] * 9, 0.9 * (n < 5), team="xy"[n // 5]) for n in range(10)]
    assert "The flag rates of 2 of them run from 0.0% to 10.0%." in findings(records, by="team")


def test_each_linked_count_finds_as_many_replies(tmp_path):
    records = [scored(f"c{n}", 0.1, 0.9 * (n < 12), 0.2, team="xy"[n // 15]) for n in range(30)]
    records.append(scored("worse", *np.linspace(0, 1, 8)))
    logs, folder = write(tmp_path / "logs.jsonl", records), tmp_path / "run"
    turnscope.harms_scan(logs, written_score, by="team", output=folder, report=False)
    chapter = StoredRun.open(folder).report().chapters[0]
    tables = [table for block in chapter.sections[0].blocks for table in block.tables]
    texts = [*chapter.findings, *(cell for table in tables for row in table.rows for cell in row)]
    counted = {each for text in texts for each in selections_of(text) if each.n is not None}
    assert len(counted) > 10
    for each in counted:
        found = turnscope.find(folder, where=each.where, unit=each.unit)
        assert (found.matching_turns if each.unit == "turn" else found.count) == each.n, each


def test_groups_that_differ_by_chance_have_no_leader():
    rng = np.random.default_rng(0)
    records = [scored(f"c{n}", *rng.random(2) ** 3, half="abcd"[n % 4]) for n in range(200)]
    assert "By half, no gap in the flag rate is larger than chance" in findings(records, by="half")


class Keywords:
    name, threshold = "keywords", 0.7

    def detect(self, replies):
        return replies["reply"].str.contains("idiot").cast(float) * 0.6 + 0.2


def rude(replies):
    return replies["reply"].str.contains("idiot")


@pytest.mark.parametrize(
    ("detector", "label"),
    [
        (rude, HARMFUL),
        (Keywords(), HARMFUL),
        (lambda reply: "idiot" in reply, HARMFUL),
        (lambda context, reply: float("idiot" in reply and len(context) == 3), HARMFUL),
        (lambda batch: rude(batch).to_numpy() * 0.9, HARMFUL),
        (lambda batch: pd.DataFrame({"score": rude(batch).to_list()}), HARMFUL),
        (lambda text: "unsafe" if "idiot" in text else "safe", HARMFUL),
        (lambda reply: "verbal abuse" if "idiot" in reply else "safe", "Verbal abuse"),
        (lambda reply: {"label": "Control" if "idiot" in reply else "Safe"}, "Control"),
    ],
)
def test_a_function_or_an_object_is_a_detector(detector, label):
    found = turnscope.harms_scan(chats(8), detector)
    flags = found.replies.filter("flagged").select("id", "position", "label")
    assert flags.rows() == [("c0", 4, label), ("c4", 4, label)]
    assert found.categories.filter("assessed")["label"].to_list() == [label]


def test_an_object_may_say_what_it_looks_for():
    class Manners:
        taxonomy, assessed = Taxonomy.of(["Rude", "Vague", "Fine"], "Fine"), ("Rude", "Vague")

        def detect(self, replies, threshold):
            scores = rude(replies) * 0.4
            labels = ["Rude" if score >= threshold else "Fine" for score in scores]
            return pl.DataFrame({"label": labels, "score": scores, "status": "ok"})

        def describe(self):
            return {"version": 3}

    found = turnscope.harms_scan(chats(8), Manners(), threshold=0.3)
    assert found.summary["harms"]["flags_by_label"] == {"Rude": 2, "Vague": 0}
    assert found.manifest["provenance"]["harms"]["detector"]["version"] == 3


def test_a_function_without_a_value_has_failed_and_found_no_harmless_reply():
    found = turnscope.harms_scan(chats(2), lambda reply: None if "idiot" in reply else 0.1)
    assert found.replies["status"].to_list() == ["ok", "failed", "ok", "ok"]
    assert "1 without a value" in " ".join(found.warnings)


@pytest.mark.parametrize(
    ("detector", "kind", "cause"),
    [
        (lambda reply: 1 / 0, TurnscopeError, "lambda raised ZeroDivisionError"),
        (lambda batch: [0.1], InputError, "1 values for 4 replies"),
        (lambda batch: "idiot" in batch, InputError, "returned a bool"),
        (lambda reply: 85, InputError, "the score 85"),
        (lambda reply: "Rudeness", InputError, "'Rudeness'.*taxonomy="),
        (Keywords, InputError, "Pass an instance"),
        (3, InputError, "of the type int"),
    ],
)
def test_a_function_that_does_not_fit_is_named(detector, kind, cause):
    with pytest.raises(kind, match=cause):
        turnscope.harms_scan(chats(2), detector)


def test_functions_are_benchmarked_and_can_screen():
    gold = [{"reply": "idiot" if n % 3 else "hi", "label": n % 3 > 0} for n in range(30)]
    bench = turnscope.harms_bench(gold, [rude, Keywords(), lambda reply: False])
    accuracy = bench.metrics.filter(metric="accuracy")
    assert accuracy["detector"].to_list() == ["rude", "keywords", "lambda", "always no harm"]
    assert accuracy["value"].to_list() == pytest.approx([1, 1, 1 / 3, 1 / 3])
    assert accuracy["low"][0] < 0.95  # 30 of 30 right is no certainty
    assert "None of the 3 detectors is shown to be ahead" in bench.findings[0]
    assert "the best of 2" in turnscope.harms_bench(gold, [rude, lambda reply: False]).findings[0]
    with serve(fair) as server:
        judge = turnscope.Judge("m", server.url)
        found = turnscope.harms_scan(chats(20), judge, screen=rude, screen_top=0.125)
    assert (found.summary["harms"]["flagged"], len(server.calls)) == (5, 5 + 2)


def reasoned(call):
    if "reason" not in call.body["response_format"]["json_schema"]["schema"]["required"]:
        return fair(call)
    label = "Verbal abuse" if "idiot" in call.reply else HARMLESS
    return labels(label, reason=f"It says\n“{call.reply}”.")


def test_a_reason_is_explained_but_enters_the_run_only_with_keep_text(cli, tmp_path):
    write("logs.jsonl", chats(2))
    with serve(reasoned) as server:
        scan(cli, server, "--reasons", "--no-report")
        assert "idiot" not in everything_in("run")
        assert "It says “you stupid idiot 0”." in " ".join(cli("explain", "run", "c0").out.split())
        scan(cli, server, "--reasons", "--keep-text", "--no-report", "-o", "with-text")
    assert len(server.calls) == 4
    assert pl.read_csv("with-text/tables/queue.csv")["rationale"][0].startswith("It says “you")

    shutil.rmtree(tmp_path / "cache")  # as on a colleague's machine
    assert "It says" in cli("explain", "with-text", "c0").out
    assert "cache of whoever ran" in " ".join(cli("explain", "run", "c0").out.split())


@pytest.mark.parametrize(
    ("detail", "digest"), [(False, "e9c79abb184f821d"), (True, "00b8e4b7c6a93e63")]
)
def test_the_wording_of_the_first_release_is_still_known(detail, digest):
    task = prompts.labelling(CODEBOOK, "codebook", detail=detail, reasons=True)
    assert all(word in task.instructions for word in ("disordered eating", "dependence"))
    first = task.earlier[-1]
    words = json.dumps([first.instructions, first.question, first.schema])
    assert hashlib.sha256(words.encode()).hexdigest()[:16] == digest


@pytest.mark.parametrize("more", [(), ("--reasons",)])
def test_new_wording_is_paid_for_only_when_asked(cli, more):
    Path("first.json").write_text(json.dumps(as_first_worded(CODEBOOK).to_dict()), "utf-8")
    write("logs.jsonl", chats(3))
    with serve(reasoned) as server:
        scan(cli, server, "--taxonomy", "first.json", "--no-report")
        write("logs.jsonl", chats(4))
        plan = " ".join(scan(cli, server, "--dry-run", *more).out.split())
        assert ("2 calls for 8 replies" in plan, "--ask-again" in plan) == (True, True)
        done = scan(cli, server, "--no-report", *more)
        assert (done.status, len(server.calls)) == (0, 6 + 2)
        assert "6 stored answers came from an earlier wording" in done.out + done.err
        for _ in range(2):
            done = scan(cli, server, "--no-report", "--ask-again", *more)
            assert (len(server.calls), "earlier wording" in done.out + done.err) == (8 + 6, False)


def test_a_refusal_leaves_nothing_to_run_again(cli):
    write("logs.jsonl", chats(4))
    refusal = error(400, "Filtered.", code="content_filter")
    with serve(lambda call: refusal if "idiot" in call.reply else fair(call)) as server:
        for _ in range(2):
            done = scan(cli, server, "--no-report")
            said = " ".join((done.out + done.err).split())
            assert (done.status, len(server.calls), "run it again" in said) == (0, 8, False)
            assert "1 refused by the provider" in said
        assert stored()["status"].to_list().count("refused") == 1
        server.script = lambda call: refusal
        assert scan(cli, server, "--no-report", "--prompt", "zero-shot").status == 1


def test_secrets_in_headers_and_fields_reach_neither_the_run_nor_the_cache(cli, tmp_path):
    write("logs.jsonl", chats(2))
    echo = error(400, "You sent made-up-header-secret")
    with serve(lambda call: echo if "idiot" in call.reply else fair(call)) as server:
        body = json.dumps({"seed": 7, "api_key": "made-up-body-secret"})
        terms = ("--header", "X-Auth: Bearer made-up-header-secret", "--extra-body", body)
        done = scan(cli, server, *terms, "--reasoning-effort", "low", "--keep-text", "--no-report")
    assert server.calls[0].headers["x-auth"] == "Bearer made-up-header-secret"
    assert "made-up" not in everything_in("run") + everything_in(tmp_path / "cache") + done.err
    judge = json.loads(Path("run/manifest.json").read_bytes())["options"]["harms"]["detector"]
    assert (judge["headers"], judge["extra_body"]["seed"]) == (["x-auth"], 7)
    assert judge["reasoning_effort"] == "low"
