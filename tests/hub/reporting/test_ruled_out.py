"""Models for other organisms share their rows, and read back as if each had its own."""

import json
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from msgspec import structs
from sqlalchemy import select

from maldiwatch.store.admin.retention import prune_results
from maldiwatch.store.reporting.answers import answers_of
from maldiwatch.store.spectra.predictions import SAID, WHOSE, lacks_prediction, predictions_of
from maldiwatch.store.spectra.records import results
from support.installation.laboratory import COLI, KLEBSIELLA

DRUGS = "amikacin", "cefepime", "gentamicin", "meropenem"


@pytest.fixture
def others(lab):
    lab.add_usual_models()
    return [lab.add(drug, "resistance", target=drug, organism=KLEBSIELLA) for drug in DRUGS]


def declined(result, hashes, reason="far off"):
    said = {"status": "not_applicable", "label": None, "probabilities": {}, "shift_ppm": -12.5}
    predictions = [
        structs.replace(p, **said, reason=reason, reason_code="novel")
        if p.model_hash in hashes
        else p
        for p in result.predictions
    ]
    return replace(result, predictions=predictions)


def stored(lab):
    with lab.engine.connect() as connection:
        return predictions_of(connection, [1])[1]


def as_json(predictions):
    return json.dumps([structs.asdict(prediction) for prediction in predictions])


def test_they_are_read_as_they_were_sent(lab, others):
    lab.record(sent := declined(lab.result("A260001"), others))
    assert as_json(stored(lab)) == as_json(sorted(sent.predictions, key=lambda p: p.model))
    assert (*sorted(WHOSE), *SAID) == sent.predictions[0].__struct_fields__


def test_a_later_copy_adds_only_the_models_that_were_missing(lab, others):
    whole = lab.result("A260001")
    first = declined(replace(whole, predictions=whole.predictions[:-1]), others)
    lab.record(first)
    with lab.engine.connect() as connection:
        lacking = [
            connection.scalar(select(results.c.id).where(lacks_prediction(results.c.id, key)))
            for key in lab.cards
        ]
    assert lacking == [None] * 5 + [1]
    lab.record(*[declined(whole, lab.cards, "changed")] * 2)
    reasons = {p.model: p.reason for p in stored(lab)}
    assert len(stored(lab)) == len(reasons) == 6
    assert [reasons[name] for name in ("cro", *DRUGS)] == [None, *["far off"] * 3, "changed"]


def test_their_answers_follow_what_is_known_of_the_species(lab):
    cro = lab.add("cro", "resistance")
    others = [lab.add(drug, "resistance", target=drug, organism=KLEBSIELLA) for drug in DRUGS]
    lab.shoot("A260001")

    def answers_once_named(species):
        lab.identify("A260001", species)
        lab.report()
        with lab.engine.connect() as connection:
            return answers_of(connection, [1])[1]

    answers = answers_once_named(COLI)
    assert (answers.pop(cro).label, len(lab.rows("answers"))) == ("R", 1)
    assert {key: answer[:3] for key, answer in answers.items()} == dict.fromkeys(
        others, ("not_applicable", None, f"this is not {KLEBSIELLA}")
    )
    in_doubt = answers_once_named(KLEBSIELLA)  # It may be either of the two.
    assert [answer.reason_code for answer in in_doubt.values()] == ["species_unknown"] * 5


def test_they_are_pruned_with_their_isolate(lab, others):
    lab.record(declined(lab.result("A260001"), others))
    lab.report()
    assert lab.rows("ruled_out_answers")
    assert prune_results(lab.engine, datetime.now(UTC)) == 1
    assert lab.rows("scorings") == lab.rows("ruled_out_answers") == []


def test_answers_come_in_one_order_whichever_table_holds_them(lab, others):
    lab.shoot("A260001")
    lab.report()
    with lab.engine.connect() as connection:
        assert list(answers_of(connection, [1])[1]) == sorted(lab.cards)
