"""An open page is drawn again when there is news for it, and only then."""

import html
import re
import time

import pytest
from sqlalchemy import insert

from maldiwatch.broker.heartbeat import Heartbeat
from maldiwatch.broker.messages import Kind, Message
from maldiwatch.senders import Sender
from maldiwatch.store.audit import audit
from maldiwatch.store.spectra.predictions import add_predictions
from maldiwatch_hub.actions import isolates, promotions
from maldiwatch_hub.intake.heartbeats import Health
from maldiwatch_hub.web import news, pages
from support.installation.laboratory import COLI, KLEBSIELLA, sqlite_only


@pytest.fixture(autouse=True)
def _look_every_time(monkeypatch):
    monkeypatch.setattr(news, "LOOK_SECONDS", 0)
    monkeypatch.setattr(news, "OLDEST_SECONDS", 3600)


class OpenPage:
    def __init__(self, client):
        self.client, self.stamp = client, ""
        self.has_news()

    def has_news(self):
        answer = self.client.get("/", headers={"if-none-match": self.stamp})
        if answer.status_code == 304:
            return False
        self.text = answer.raise_for_status().text
        self.stamp = html.unescape(re.search('data-stamp="(.*?)"', self.text)[1])
        return True


def beat(lab, **state):
    body = Heartbeat(sent_at=time.time(), **state).encode()
    Health(lab.engine).record([Message(Kind.HEARTBEAT, Sender("north", "bench"), body)])


def test_each_step_of_an_isolate_is_news_at_its_site_alone(lab, sign_on):
    lab.add_usual_models()
    clients = sign_on("vera", north="viewer"), sign_on("sam", south="viewer")
    north, south = map(OpenPage, clients)
    for step in (
        lambda: lab.shoot("A260001"),
        lambda: lab.report(deliver=False),
        lambda: lab.deliver(None),
        lab.deliver,
        lambda: lab.identify("A260001", COLI, ceftriaxone="R"),
        lab.report,
        lambda: lab.act(isolates.retract, 1),
        lambda: beat(lab),
        lambda: beat(lab, folder_ok=False),
    ):
        step()
        assert (north.has_news(), north.has_news(), south.has_news()) == (True, False, False)
    beat(lab, folder_ok=False)
    assert not north.has_news()


@sqlite_only
def test_a_row_that_is_committed_after_a_later_one_is_news(lab, sign_on):
    def note(key, site):
        entry = {**lab.rows("audit")[0]._asdict(), "id": key, "site": site}
        with lab.engine.begin() as connection:
            connection.execute(insert(audit), entry)

    north = OpenPage(sign_on("vera", north="viewer"))
    note(101, "south")
    assert not north.has_news()
    note(100, "north")
    assert north.has_news()


@sqlite_only
def test_news_is_drawn_once_for_all_of_a_persons_pages(lab, sign_on, monkeypatch):
    clients = [sign_on("vera", north="viewer")] * 3 + [sign_on("sam", south="viewer")]
    opened, drawn, render = list(map(OpenPage, clients)), [], pages.render
    monkeypatch.setattr(pages, "render", lambda *a, **k: drawn.append(a) or render(*a, **k))
    lab.shoot("A260001")
    lab.shoot("B260001", site="south")
    assert all(page.has_news() for page in opened)
    assert ["A260001" in page.text for page in opened] == [True, True, True, False]
    assert len(drawn) == 2


@sqlite_only
def test_a_plate_that_was_drawn_before_follows_models_and_the_laboratory(lab, client):
    def said():
        answers = client.get("/api/plates/1").json()["spots"]["H12"]["answers"]
        return [
            (each["model"]["name"], each["model"]["standing"], each["words"]) for each in answers
        ]

    lab.add("species", "species")
    lab.add("other", "resistance", organism=KLEBSIELLA)
    lab.shoot("A260001")
    lab.report()
    cro = lab.add("cro", "resistance", promote=())
    assert said() == [("species", "serving", COLI)]
    with lab.engine.begin() as connection:
        add_predictions(connection, [(1, lab.result("A260001"))])
    assert said()[1:] == [("cro", "shadow", "Resistance likely")]
    lab.act(promotions.promote, cro, "north")
    assert said()[1:] == [("cro", "serving", "Resistance likely")]
    lab.identify("A260001", KLEBSIELLA)
    assert [words for *_, words in said()] == ["No call"] * 3
