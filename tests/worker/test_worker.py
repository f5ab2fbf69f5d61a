import threading
from dataclasses import replace

import pytest
from sqlalchemy import update

from maldiwatch.broker.envelope import pack, too_large
from maldiwatch.broker.messages import Kind, Message
from maldiwatch.results.messages import decode_results
from maldiwatch.results.rescoring import Reply, Request
from maldiwatch.senders import Sender
from maldiwatch.store.database import make_engine, open_database
from maldiwatch.store.models import registry
from maldiwatch_hub.actions import promotions
from maldiwatch_hub.actions.acting import Act
from maldiwatch_worker.catalogue import Catalogue
from maldiwatch_worker.settings import WorkerSettings
from maldiwatch_worker.worker import Worker
from support.samples.models import simulate
from support.servers.processes import wait_for

NORTH, SOUTH = Sender("north", "bench"), Sender("south", "bench")

on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


@pytest.fixture
def shots(tmp_path):
    return [acquisition for _, acquisition in simulate(tmp_path, 4, spots=1)]


def add(engine, file):
    with engine.begin() as connection:
        return registry.add_model(connection, file.read_bytes(), actor="test").hash


def answer(catalogue, *messages, **settings):
    answers = Worker(catalogue, WorkerSettings(**settings)).answer(messages)
    return [result for message in answers for result in decode_results(message.body)]


def catalogue_of(engine):
    catalogue = Catalogue(engine)
    assert catalogue.refresh()
    return catalogue


@on_sqlite
def test_a_score_does_not_depend_on_its_batch(engine, species_model, shots):
    add(engine, species_model)
    catalogue, messages = catalogue_of(engine), [Message(Kind.LIVE, NORTH, pack(s)) for s in shots]
    together = [result.predictions for result in answer(catalogue, *messages)]
    assert together == [answer(catalogue, message)[0].predictions for message in messages]
    assert len({prediction.label for (prediction,) in together}) == 4


@on_sqlite
def test_backfill_stays_backfill_and_keeps_its_sender(engine, shots):
    worker = Worker(catalogue_of(engine), WorkerSettings())
    body = pack(shots[0])
    live, old = worker.answer(
        [Message(Kind.LIVE, NORTH, body), Message(Kind.BACKFILL, SOUTH, body)]
    )
    assert (live.kind, live.sender) == (Kind.RESULTS, NORTH)
    assert (old.kind, old.sender) == (Kind.BACKFILL_RESULTS, SOUTH)
    results = [*decode_results(live.body), *decode_results(old.body)]
    assert [(r.site, r.backfill) for r in results] == [("north", False), ("south", True)]


@on_sqlite
def test_a_message_with_no_spectrum_is_a_refusal_beside_its_batch_mates(engine, shots):
    bodies = b"junk", pack(shots[0], too_large()), pack(shots[1])
    results = answer(catalogue_of(engine), *(Message(Kind.LIVE, NORTH, body) for body in bodies))
    assert [result.reason_code for result in results] == ["envelope", "too_large", None]
    assert results[1].path == shots[0].path


@on_sqlite
def test_each_site_has_its_own_culture_conditions(engine, resistance_model, shots):
    add(engine, resistance_model)
    messages = [Message(Kind.LIVE, sender, pack(shots[0])) for sender in (NORTH, SOUTH)]
    grown = {"north": {"culture_age": "24 h"}, "south": {"culture_age": "48 h"}}
    results = answer(catalogue_of(engine), *messages, conditions=grown)
    assert [result.predictions[0].status for result in results] == ["call", "not_applicable"]


@on_sqlite
def test_rescoring_uses_only_the_models_asked_for(engine, species_model, resistance_model, shots):
    asked, _ = (add(engine, file) for file in (species_model, resistance_model))
    named = {"acquisition": "a1", "scans": [0], "reference": None, "conditions": None}
    request = Request(**named, models=[asked], envelope=pack(shots[0]))
    bodies = [r.encode() for r in (request, replace(request, reference="gone"))]
    worker = Worker(catalogue_of(engine), WorkerSettings())
    answers = worker.answer([Message(Kind.RESCORE, NORTH, body) for body in bodies])
    scored, failed = (Reply.decode(message.body) for message in answers)
    assert [(r.id, p.model_hash) for r in scored.results for p in r.predictions] == [("a1", asked)]
    assert (failed.results, failed.failure[0]) == ([], "unknown_reference")


@on_sqlite
def test_the_catalogue_follows_the_registry(engine, species_model, resistance_model):
    catalogue = catalogue_of(engine)
    hashes = [add(engine, file) for file in (species_model, resistance_model)]
    catalogue.refresh()
    assert [model.hash for model in catalogue.models] == hashes
    with engine.begin() as connection:
        promotions.retire(Act(connection, {}, "ada", "a test"), hashes[0])
    catalogue.refresh()
    assert [model.hash for model in catalogue.models] == hashes[1:]


@on_sqlite
def test_a_damaged_model_does_not_stop_the_others(engine, species_model, resistance_model):
    damaged, sound = (add(engine, file) for file in (species_model, resistance_model))
    with engine.begin() as connection:
        connection.execute(update(registry.model_files).filter_by(hash=damaged), {"onnx": b"junk"})
    assert [model.hash for model in catalogue_of(engine).models] == [sound]


def test_a_new_worker_waits_for_the_registry(tmp_path):
    url = f"sqlite:///{tmp_path}/maldiwatch.db"
    catalogue = Catalogue(make_engine(url))
    assert not catalogue.refresh()
    (filling := threading.Thread(target=catalogue.fill, args=[threading.Event()])).start()
    filling.join(1)
    assert filling.is_alive()
    open_database(url)
    wait_for(lambda: not filling.is_alive())
