"""Random histories, after each step of which the LIS, the page and the error rates must agree.

The LIS here knows only the HL7 that it has accepted. Every step starts the hub's jobs anew, so
each is also a restart. `MALDIWATCH_HISTORIES` sets how many are played.
"""

import os
import random
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from maldiwatch.errors import Refusal, UsageError
from maldiwatch.files.sample_ids import filed_under
from maldiwatch.isolates.bands import Basis, Side, SiteBand
from maldiwatch.labels import ANY_TIME, Order
from maldiwatch.laboratory.hl7.segments import parse
from maldiwatch.store.models.bands import current_band
from maldiwatch.store.models.lists import load_list
from maldiwatch.store.reporting.orders import add_merge, add_order
from maldiwatch.store.reporting.performance import performance
from maldiwatch_hub.actions import isolates, messages, promotions, sample_ids
from maldiwatch_hub.reporting.banding import store_band
from support.installation.laboratory import COLI, KLEBSIELLA, SERIAL, sqlite_only

STEPS = 60
ACCESSIONS = ("A260001", "A260002", "A260003")
RUNS = ("one", "two", "three")
CALLS = {"Resistance likely": "R", "Resistance unlikely": "S"}


class History:
    def __init__(self, lab, client, seed):
        self.lab, self.client, self.random = lab, client, random.Random(seed)
        lab.configure(require_order=seed % 4 == 3)
        self.models = [
            *lab.add_usual_models(),
            lab.add("candidate", "resistance", promote=()),
            lab.add("shadow", "species", promote=()),
        ]
        self.lis = defaultdict(dict)
        """By patient and report id, the wording of each prediction that stands."""
        self.orders, self.patients = defaultdict(set), ["77", "88"]
        """By accession, the patients whom it is ordered for."""
        self.retracted, self.incomplete = set(), []

    def play(self):
        steps = [self.shoot] * 5 + [self.answer] * 5 + [self.act_on_isolate] * 3
        steps += [self.order] * 3 + [self.merge]
        steps += [self.control, self.label, self.choose_model, self.complete]
        steps += [self.act_on_message, self.act_on_message, self.assign, self.release_plate]
        steps += [self.rename, self.change_band]
        for _ in range(STEPS):
            with suppress(Refusal, UsageError):
                self.random.choice(steps)()
            # Sometimes several things happen before the hub comes round.
            if self.random.random() < 0.6:
                self.lab.report(deliver=False)
                self.check()
        self.lab.report(deliver=False)
        self.answer("AA")
        self.check()

    def pick(self, table):
        return self.random.choice(self.lab.rows(table)[-6:] or [None])

    def shoot(self):
        choose = self.random.choice
        chances = {card.name: choose([0.95, 0.95, 0.5, 0.05]) for card in self.lab.cards.values()}
        result = self.lab.result(
            choose([*ACCESSIONS, *ACCESSIONS, None]),
            run=choose(RUNS),
            age=timedelta(days=choose([0] * 8 + [4])),
            flat=self.random.random() < 0.05,
            serial=choose([SERIAL] * 5 + ["another"]),
            backfill=self.random.random() < 0.05,
            **chances | {"species": choose([0.95] * 12 + [0.05])},
        )
        if self.random.random() < 0.15:
            self.incomplete.append(result)
            result = replace(result, predictions=self.random.sample(result.predictions, 3))
        self.lab.record(result)

    def rename(self):
        """A spot's files come again under another name, which its agent may have seen change."""
        spot = self.pick("results")
        if spot and spot.role == "sample":
            name, left = self.random.choice(ACCESSIONS), [filed_under(spot.path)]
            copy = self.lab.result(name, id=spot.acquisition, run=spot.run, predictions=())
            seen = self.random.choice([left, []])
            self.lab.record(replace(copy, namings=[copy.path], renamed_from=seen))

    def complete(self):
        self.lab.record(*self.incomplete)

    def control(self):
        faults = [{}, {}, {}, {"flat": True}, {"calibrant_ppm": 5000.0, "species": 0.05}]
        name = self.random.choice(["BTS", "BTS", "ATCC 25922"])
        self.lab.shoot(name, run=self.random.choice(RUNS), **self.random.choice(faults))

    def order(self):
        accession = self.random.choice(ACCESSIONS)
        patient, ordered = self.random.choice(self.patients), self.orders[accession]
        kind = self.random.choice(["new", "amends", "amends", "cancelled"])
        if kind == "amends":
            ordered.clear()
        (ordered.discard if kind == "cancelled" else ordered.add)(patient)
        order = _order(patient, cancelled=kind == "cancelled", amends=kind == "amends")
        with self.lab.engine.begin() as connection:
            add_order(connection, "north", accession, order, ANY_TIME)

    def merge(self):
        """The LIS gives a patient a new id, and moves the orders and reports that it holds."""
        prior = self.patients.pop(0)
        self.patients.append(survivor := f"{prior}1")
        for ordered in self.orders.values():
            if prior in ordered:
                ordered ^= {prior, survivor}
        for patient, report_id in list(self.lis):
            if patient == prior:
                self.lis[survivor, report_id] = self.lis.pop((prior, report_id))
        with self.lab.engine.begin() as connection:
            add_merge(connection, "north", _order(survivor, merged_from=prior))

    def label(self):
        species = self.random.choice([COLI] * 5 + ["Escherichia", KLEBSIELLA])
        results = self.random.choice([{}, {"ceftriaxone": "R"}, {"ceftriaxone": "S"}])
        self.lab.identify(self.random.choice(ACCESSIONS), species, **results)

    def choose_model(self):
        action = self.random.choice([promotions.promote, promotions.promote, promotions.roll_back])
        self.lab.act(action, self.random.choice(self.models), "north")

    def change_band(self):
        """As labels of other isolates would. This site's own few soon change it back."""
        closed = Side(Basis.FAILING)
        negative = self.random.choice([closed, Side(Basis.LOCAL, 0.01), Side(Basis.LOCAL, 0.4)])
        band = SiteBand(negative, self.random.choice([closed, Side(Basis.LOCAL, 0.6)]))
        with self.lab.engine.begin() as connection:
            store_band(connection, self.random.choice(self.models[1:3]), "north", band)

    def act_on_isolate(self):
        if isolate := self.pick("isolates"):
            action = self.random.choice([isolates.retract, isolates.release, isolates.release])
            done = self.lab.act(action, isolate.id)
            spots = {spot.id for spot in self.lab.rows("results") if spot.isolate_id == isolate.id}
            if done.startswith("Retracted"):
                self.retracted |= spots
            elif done.startswith("Released"):
                kept = {spot.id for spot in self.lab.rows("results") if spot.retracted_at}
                self.retracted -= spots - kept

    def act_on_message(self):
        if message := self.pick("outbox"):
            action = self.random.choice([messages.resend, messages.rewrite, messages.drop])
            self.lab.act(action, message.control_id)

    def assign(self):
        if (spot := self.pick("results")) and self.random.random() < 0.25:
            self.lab.act(sample_ids.unassign, spot.id, confirmed=True)
        elif spot:
            sample_id = self.random.choice([*ACCESSIONS, *ACCESSIONS, "empty"])
            alone = self.random.random() < 0.5
            self.lab.act(
                sample_ids.assign, spot.id, sample_id, only_this_spot=alone, confirmed=True
            )

    def release_plate(self):
        if plate := self.pick("plates"):
            self.lab.act(isolates.release_plate, plate.id)

    def answer(self, code=None):
        code = code or self.random.choice(["AA", "AA", "AA", "AE", None])
        tested = {row.isolate_id for row in self.lab.rows("labels") if row.target == "ceftriaxone"}
        for message in self.lab.deliver(code):
            said = _predictions(message.body)
            patient = next((s.get(3) for s in parse(message.body) if s.name == "PID"), "")
            assert patient in ("", *self.patients)
            if said:
                assert self.may_hold(patient, message.isolate_id)
            # A report without a patient is filed under whoever its first order names.
            before = self.lis.get((patient, message.report_id), self.lis["", message.report_id])
            if said != before:
                assert self.retracted.isdisjoint(message.content["result_ids"])
            if message.isolate_id in tested and said.get("ceftriaxone") in CALLS:
                assert said["ceftriaxone"] == before.get("ceftriaxone")
            if said.get("ceftriaxone") in CALLS.keys() - {before.get("ceftriaxone")}:
                self.check_side_is_open(message.content["statements"][-1])
            if code == "AA":
                self.lis.pop(("", message.report_id))
                self.lis[patient, message.report_id] = said

    def may_hold(self, patient, isolate_id):
        isolate = next(row for row in self.lab.rows("isolates") if row.id == isolate_id)
        ordered = self.orders.get(isolate.accession)
        if patient:
            return ordered == {patient}
        return ordered is None or (len(ordered) != 1 and isolate.released_at)

    def check_side_is_open(self, statement):
        with self.lab.engine.connect() as connection:
            band = current_band(connection, statement["model_hash"], "north")
        assert (band.positive if statement["value"] == "LIKELY" else band.negative).open

    def check(self):
        pages = [
            (row, self.client.get(f"/api/isolates/{row.id}").json())
            for row in self.lab.rows("isolates")
        ]
        isolate_ids = {m.report_id: m.isolate_id for m in self.lab.rows("outbox")}
        for row, page in pages:
            held = {
                patient: said
                for (patient, report_id), said in self.lis.items()
                if said and isolate_ids[report_id] == row.id
            }
            self.check_isolate(row, page, held)
        for model in self.models[1:3]:
            self.check_rates(model, [page for _, page in pages])

    def check_isolate(self, row, page, held):
        in_lis = {said["target"]: said["words"] for said in page["in_lis"]}
        assert in_lis in held.values() if held else not in_lis
        counted = {spot["id"] for spot in page["spots"] if not spot["set_aside"]}
        assert self.retracted.isdisjoint(counted)
        assert counted or not page["answers"]
        current = (m for m in self.lab.rows("outbox") if m.state != "superseded")
        latest = {m.report_id: m for m in current if m.isolate_id == row.id}.values()
        if latest and all(m.state != "dropped" for m in latest):
            assert (row.state == "reported") == any(m.kind != "retraction" for m in latest)
        if any(m.state != "delivered" for m in latest):
            return
        assert len(held) < 2
        assert all(self.may_hold(patient, row.id) for patient in held)
        with self.lab.engine.connect() as connection:
            reporting = load_list(connection, row.model_list)
        shown = {
            answer["model"]["target"]: answer["words"].replace("No call", "No prediction")
            for answer in page["answers"]
            if answer["model"]["hash"] in reporting and answer["status"] != "not_applicable"
        }
        assert in_lis.items() <= shown.items()
        if shown.get("ceftriaxone") in CALLS and "ceftriaxone" not in in_lis:
            cleared = all(
                map(_is_cleared, (a for a in page["answers"] if a["model"]["hash"] in reporting))
            )
            assert page["isolate"]["reason"] or page["results"] or not cleared

    def check_rates(self, model, pages):
        seen = Counter(
            (page["results"]["ceftriaxone"], answer["label"])
            for page in pages
            for answer in page["answers"]
            if page["results"] and answer["model"]["hash"] == model
            if page["species"] == [COLI]
            or (page["species"] == ["Escherichia"] and _is_cleared(answer))
        )
        with self.lab.engine.connect() as connection:
            rates = performance(connection, model, "north")
        assert rates.no_call.total == seen.total()
        assert (rates.very_major.count, rates.major.count) == (seen["R", "S"], seen["S", "R"])


def _order(patient, **kind):
    named = {"patient_id": patient, "pid": f"PID|1||{patient}"}
    return Order(sample_id="", sent_at=datetime.now(UTC), **named, **kind)


def _is_cleared(answer):
    return answer["reason_code"] not in ("species_unknown", "species_disputed", "other_species")


def _predictions(hl7):
    targets = {"MW-SPECIES": "species", "MW-PRED-CRO": "ceftriaxone"}
    return {
        targets[segment.get(3)]: segment.get(5, 2)
        for segment in parse(hl7)
        if segment.name == "OBX" and segment.get(3) in targets and segment.get(11) == "P"
    }


@sqlite_only
@pytest.mark.parametrize("seed", range(int(os.environ.get("MALDIWATCH_HISTORIES", 8))))
def test_the_lis_the_page_and_the_error_rates_agree(lab, client, seed):
    History(lab, client, seed).play()
