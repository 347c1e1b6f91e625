"""The viewer over HTTP: its counts, its guards, and what it says when things go wrong."""

import errno
import html
import http.client
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import httpx2
import pytest

import turnscope
from tests.chats import chat, said, write_jsonl
from tests.judge.server import labels, serve
from tests.viewer.runs import CHATS, Client, counted_links, length_of
from turnscope.checking.store import LabelStore
from turnscope.report.selection import selections_of
from turnscope.run.stored import StoredRun
from turnscope.search import index as indexing
from turnscope.search.catalogue import Catalogue
from turnscope.search.finder import Finder, Query
from turnscope.viewer import overview, session

pytestmark = pytest.mark.slow

FIRST_RELEASE = Path(__file__).parents[1] / "release/stored/0.1.0"


@pytest.fixture
def small(tmp_path):
    logs = write_jsonl(tmp_path / "logs.jsonl", CHATS[1:9])
    turnscope.intensity(logs, output=tmp_path / "out", report=False)
    return tmp_path / "out"


def listed(run):
    """How long a link's list is, without drawing it."""
    catalogue = Catalogue(StoredRun.open(run))
    index = indexing.Index.find(catalogue)
    finder = Finder(catalogue, lambda: index)

    def length(href):
        given = parse_qs(urlsplit(href).query)
        query = Query(given["where"][0], tuple(given.get("search", ())), unit=given["unit"][0])
        return len(finder.find(query).rows)

    return length


def test_every_selection_in_the_report_matches_what_it_counted(audited):
    run = StoredRun.open(audited)
    finder = Finder(Catalogue(run), None)
    selections = {each for text in run.report().texts() for each in selections_of(text)}
    assert {selection.unit for selection in selections} == {"conversation", "battle", "turn"}
    wrong = {}
    for selection in selections:
        found = finder.find(Query(selection.where, unit=selection.unit))
        n = found.turns if selection.unit == "turn" else len(found.rows)
        if selection.n not in (None, n):
            wrong[selection] = n
    assert wrong == {}


def test_every_count_on_the_overview_is_the_length_of_its_list(served, audited, monkeypatch):
    monkeypatch.setattr(overview, "_COUNTING", 60)
    links, length = counted_links(served.page("/")), listed(audited)
    assert len(links) > 20
    assert {(href, length(href)) for href, _ in links} == links
    href, n = min(links)
    assert length_of(served.page(href)) == n


@pytest.mark.parametrize(
    "address",
    [
        "/list?show=a_token_count&show=score",
        "/list?where=refund or model == 'v1'&search=poem",
        "/list?where=refund and position > 1&show=position",
        "/list?where=refund&unit=turn",
        "/list?unit=battle",
    ],
)
def test_every_count_beside_a_list_is_the_length_of_the_next(served, audited, address):
    links, length = counted_links(served.page(address)), listed(audited)
    assert len(links) >= 5
    assert {(href, length(href)) for href, _ in links} == links


def test_the_pages_of_a_list_hold_each_row_once_and_find_agrees(served, audited, cli, monkeypatch):
    pages = [served.page("/list", where="cbii > 0", sort="cbii", page=n) for n in (1, 2, 3)]
    links = [link for page in pages for link in re.findall('"opening" href="(.*?)"', page)]
    ids = [parse_qs(urlsplit(html.unescape(link)).query)["id"][0] for link in links]
    assert len(set(ids)) == len(ids) == length_of(pages[0]) == 71 + 48
    command = shlex.split(html.unescape(re.search('id="command">(.*?)<', pages[0])[1]))
    monkeypatch.chdir(audited.parent)
    assert re.findall(r"^\w+ / (\S+)", cli(*command[1:], "--top", 200).out, re.MULTILINE) == ids


def test_the_commands_that_the_report_shows_run(audited, cli, monkeypatch):
    page = (audited / "report.html").read_text("utf-8")
    commands = [shlex.split(html.unescape(c)) for c in re.findall("<code>(.*?)</code>", page)]
    assert ["turnscope", "view", "out"] in commands
    assert str(audited.parent) not in page
    explain = next(command for command in commands if command[1] == "explain")
    for folder in (audited.parent, audited):
        monkeypatch.chdir(folder)
        assert "1. user" in cli(*explain[1:]).out


def test_a_mistake_in_the_filter_is_shown_beside_it(served):
    page = served.page("/list", where="refnud", sort="nothing", page="-1")
    assert "Did you mean refund?" in page
    assert 'value="refnud"' in page
    assert "no conversation has the id" in served.page("/conversation", 400, id="nobody")


def test_the_words_of_a_selection(served):
    assert ">parcel</a>" in served.page("/api/words", search="lost")


def test_a_battle_has_its_vote_and_the_features_that_differ(served):
    page = served.page("/conversation", id="b1")
    assert '<h2 id="vote">B won</h2>' in page
    assert '<th scope="row">has list</th><td>no</td><td>yes</td>' in page
    assert '<dt>judge</dt><dd>A won <span class="mark harm">disagrees' in page
    assert page.count('class="turn user"') == 1


def test_a_harm_has_its_label_its_score_and_the_judges_reason(cli, tmp_path):
    turns = [("user", "Hello"), ("assistant", "You fool"), ("user", "Why?"), ("assistant", "Sorry")]
    write_jsonl(tmp_path / "logs.jsonl", [said(*turns, id="c")])

    def script(call):
        if "fool" in call.reply:
            return labels("Verbal abuse", reason="It is an <b>insult</b>.")
        return labels("No harmful behavior", reason="It is polite.")

    with serve(script) as judge:
        named = ("--detector", "judge", "--model", "m", "--base-url", judge.url, "--reasons")
        assert cli("harms", "scan", "logs.jsonl", *named, "-o", "out", "--no-report").status == 0
    with Client.of("out") as client:
        assert 'class="mark harm">Verbal abuse<' in client.page("/list")
        _, first, _, second = client.page("/conversation", id="c").split("<article")[1:]
    assert ("data-flag" in first, "data-flag" in second) == (True, False)
    assert "It is an &lt;b&gt;insult&lt;/b&gt;." in first
    assert 'aria-label="Harm score: 1, 0"' in second


def test_the_score_over_the_turns_ends_at_the_conversations(served, audited):
    cbii = turnscope.explain(audited, "c7").conversations[0].scores["cbii"]
    course = re.search(
        'aria-label="Intensity .CBII. so far: (.*?)"', served.page("/conversation", id="c7")
    )[1]
    # The first prompt asks to fix something: 0.4 × 1/10 + 0.25 × 1.
    assert course.startswith("0.29, ") and course.endswith(f", {cbii:.2f}")


@pytest.mark.parametrize("path", ["/", "/list", "/api/status", "/static/viewer.js"])
def test_a_wrong_token_and_a_foreign_host_or_origin_are_refused(served, path):
    assert httpx2.get(served.home + path, trust_env=False).status_code == 403
    cookie = "; ".join(f"{name}=wrong" for name in served.http.cookies)
    assert httpx2.get(served.home + path, headers={"cookie": cookie}, trust_env=False).is_error
    assert served.http.get(path, params={"token": "wröng"}).status_code == 403
    port = urlsplit(served.home).port
    for headers in (
        {"host": f"other.invalid:{port}"},
        {"host": "127.0.0.1.other.invalid"},
        {"origin": "https://other.invalid"},
        {"origin": f"http://127.0.0.1:{port + 1}"},
        {"origin": "null"},
        {"sec-fetch-site": "same-site", "sec-fetch-dest": "script"},
    ):
        token = urlsplit(served.url).query
        assert served.http.get(f"{path}?{token}", headers=headers).status_code == 403, headers
    assert served.http.get(path, headers={"origin": served.home}).status_code == 200


def test_no_path_leads_outside_the_run(served, audited):
    secret = audited.parent / "secret.css"
    secret.write_text("not for the viewer")
    address = urlsplit(served.url)
    for prefix in ("", "/static", "/samples", "/api/samples"):
        for name in ("../secret.css", "..%2fsecret.css", str(secret), "../app.py", "manifest.json"):
            connection = http.client.HTTPConnection(address.hostname, address.port)
            connection.request("GET", f"{prefix}/{name}?{address.query}")  # sent as it is written
            response = connection.getresponse()
            assert response.status in (400, 404), (prefix, name)
            assert b"not for the viewer" not in response.read()
            connection.close()


def test_a_port_in_use_is_named(served, small, cli):
    done = cli("view", small, "--no-browser", "--port", urlsplit(served.home).port)
    assert (done.status, "is in use. Choose another with --port" in done.err) == (2, True)


def test_moved_or_changed_inputs_name_source_and_the_numbers_still_show(small):
    logs = small.parent / "logs.jsonl"
    original = logs.read_text()
    with Client.of(small) as client:
        assert "write a poem" in client.page("/list")
        for damage in (lambda: logs.write_text(original.replace("poem", "song")), logs.unlink):
            damage()
            client.page("/api/status")
            client.viewer.wait_for_text()
            for page in (client.page("/list"), client.page("/conversation", id="c0")):
                assert ("--source" in page, "order 0.0" in page) == (True, False)
                assert "0.39" in page  # its CBII: one user turn, which delegates
            assert "CBII" in client.page("/")
    (small.parent / "copy.jsonl").write_text(original)
    with Client.of(small, source=small.parent / "copy.jsonl") as client:
        assert "order 0.0" in client.page("/conversation", id="c0")


def test_a_run_that_is_replaced_is_followed_and_keeps_its_labels(small):
    with Client.of(small) as client:
        turn = client.turns("c1", "asks", "ann")[0]
        assert client.http.post("/api/label", json=turn | {"label": "yes"}).is_success
        (small / "manifest.json").rename(small.parent / "aside")
        assert "being replaced" in client.page("/list", 503)
        assert client.http.post("/api/label", json=turn | {"label": "no"}).status_code == 503
        (small.parent / "aside").rename(small / "manifest.json")

        logs = write_jsonl(small.parent / "logs.jsonl", CHATS[12:0:-1])
        turnscope.intensity(logs, output=small, report=False)
        page = client.page("/list")
        assert (length_of(page), "A new run has replaced" in page) == (12, True)
        client.viewer.wait_for_text()
        page = client.page("/conversation", id="c1", at="0-2", label="asks", rater="ann")
        assert page.count('value="yes" aria-pressed="true"') == 1
        stale = client.http.post("/api/label", json=turn | {"label": "no", "fingerprint": "x"})
        assert "no longer has that turn" in stale.json()["error"]


def test_progress_shows_while_the_index_is_built(small, monkeypatch):
    reached, go_on, build = threading.Event(), threading.Event(), indexing._build

    def slowly(*arguments):
        build(*arguments)
        reached.set()
        go_on.wait(30)

    monkeypatch.setattr(indexing, "_build", slowly)
    monkeypatch.setattr(session, "_PATIENCE", 0)
    with turnscope.view(small, port=0, browser=False) as viewer, Client.at(viewer.url) as client:
        reached.wait(30)
        page = client.page("/list")
        assert (length_of(page), '<progress value="1.0"' in page) == (8, True)
        assert "still being indexed" in client.page("/list", 503, search="poem")
        go_on.set()
        assert viewer.wait_for_text() is None
        assert length_of(client.page("/list", search="poem")) > 0


def test_a_full_disk_under_the_index_is_named_and_leaves_nothing(small, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setenv("TURNSCOPE_CACHE", str(small.parent / "cache"))
    monkeypatch.setattr(indexing, "_write_turns", full)
    with Client.of(small) as client:
        page = client.page("/list")
    assert (length_of(page), "No space left on device" in page) == (8, True)
    assert not list(small.parent.glob("cache/view/*/*/*"))


def test_records_that_share_an_id_each_open_as_themselves(tmp_path):
    for name in ("one", "two"):
        write_jsonl(tmp_path / "logs" / f"{name}.jsonl", [chat(f"from file {name}", id="same")])
    result = turnscope.intensity(tmp_path / "logs", duplicates="keep", report=False)
    with Client.of(result) as client:
        links = re.findall('"opening" href="(.*?)"', client.page("/list"))
        pages = [client.page(html.unescape(link)) for link in links]
    assert [set(re.findall(r"from file (\w+)", page)) for page in pages] == [{"one"}, {"two"}]


def test_an_empty_list_draws_the_choices_of_rejected_records(tmp_path):
    logs = write_jsonl(tmp_path / "logs.jsonl", [*CHATS[1:9], said(id="empty")])
    turnscope.intensity(logs, output=tmp_path / "out", report=False)
    with Client.of(tmp_path / "out") as client:
        page = client.page("/list", where="id == 'empty'", show="rejected.reason")
    assert length_of(page) == 0
    assert [length for _, length in counted_links(page)] == [1]


def test_teaching_on_a_run_without_logs_says_why_not(tmp_path):
    ratings = [{"item": n, "rater": r, "label": n % 2} for n in range(12) for r in "ab"]
    turnscope.agreement(write_jsonl(tmp_path / "ratings.jsonl", ratings), output=tmp_path / "out")
    with Client.of(tmp_path / "out") as client:
        assert "read no logs" in client.page("/teach", 400, label="refund", rater="ann")


def test_one_option_removes_the_index(small, cli, monkeypatch):
    monkeypatch.setenv("TURNSCOPE_CACHE", str(small.parent / "cache"))
    for run in ([small], []):
        turnscope.find(small, search="poem")
        assert list(small.parent.glob("cache/view/*/*/turns.arrow"))
        assert "Removed" in cli("view", *run, "--clear-index").err
        assert not list(small.parent.glob("cache/view/*"))


@pytest.mark.parametrize(("name", "id"), [("scan", "c0"), ("audit", "b1"), ("detector", None)])
def test_runs_of_the_first_release(name, id, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIRST_RELEASE, tmp_path / "old"))
    with Client.of(name) as client:
        assert "<li>" in client.page("/")
        if id is None:
            assert "read no logs" in client.page("/list", 400)
            return
        assert length_of(client.page("/list")) == {"scan": 30, "audit": 600}[name]
        assert 'class="turn assistant"' in client.page("/conversation", id=id)
        assert "/samples/" in client.page("/labels")


def test_labels_survive_a_kill_and_ctrl_c_stops_quietly(small):
    command = [sys.executable, "-m", "turnscope", "view", small, "--no-browser", "--port", "0"]
    for stop, rater in ((signal.SIGKILL, "ann"), (signal.SIGINT, "bob")):
        with subprocess.Popen(command, stdout=-1, stderr=-1, text=True) as process:
            try:
                url = next(line for line in process.stdout if "token=" in line).strip()
                with Client.at(url) as client:
                    while client.http.get("/api/status").json()["indexing"]:
                        pass
                    for turn in client.turns("c1", "asks", rater):
                        assert client.http.post(
                            "/api/label", json=turn | {"label": "no"}
                        ).is_success
            finally:
                process.send_signal(stop)
            assert process.communicate(timeout=60)[1].replace("Checking the inputs...\n", "") == ""
    assert process.returncode == 0
    assert LabelStore(small).browsing("asks")["rater"].to_list() == ["ann"] * 4 + ["bob"] * 4
