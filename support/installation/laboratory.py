"""A hub whose workers and models are made up, so that a test can say what each spot scored."""

import hashlib
import itertools
import threading
import time
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

COLI, KLEBSIELLA = "Escherichia coli", "Klebsiella pneumoniae"
SERIAL = "8604832.05252"
COLI_GROUP, KLEBSIELLA_GROUP = "Escherichia coli/Shigella", "Klebsiella pneumoniae complex"
"""What a model calls those two unless it tells them from their look-alikes, as ours here does."""
TOLD_APART = (
    COLI,
    KLEBSIELLA,
    "Shigella",
    *(f"Klebsiella {x}" for x in ("africana", "quasipneumoniae", "quasivariicola", "variicola")),
)
GOOD = {"peak_count": 60, "snr": 80.0, "saturation": 0.0}


class Laboratory:
    """Site "north" has a LIS, no settling time, and at first no models."""

    def __init__(self, engine):
        self.engine, self.sites, self.cards = engine, {}, {}
        self._shots, self._messages = itertools.count(), len(self.rows("outbox"))
        self._cultures, self._unlabelled = itertools.count(), []
        self.configure()

    def configure(self, site="north", lis=(), **settings):
        from maldiwatch_hub.settings import SiteSettings

        lis = None if lis is None else dict(lis)
        if lis is not None and "folder" not in lis:
            lis.setdefault("address", "127.0.0.1:0")
        self.sites[site] = SiteSettings(**{"settle_seconds": 0, "lis": lis, **settings})

    def add(self, name, kind, *, promote=("north",), **card):
        """Register a model and return its hash."""
        from maldiwatch.models.card import Card
        from maldiwatch.store.models import registry
        from maldiwatch_hub.actions import promotions

        band = {"thresholds": {"band": {"lower": 0.3, "upper": 0.7}}, "instruments": [SERIAL]}
        usual = {
            "species": {"target": "species", "classes": TOLD_APART, "told_apart": TOLD_APART},
            "resistance": {"target": "ceftriaxone", "organism": COLI, "classes": ("R", "S")}
            | {"positive": "R", "negative": "S", **band},
            "clone": {"target": "clone", "classes": ("ST131", "other")}
            | {"positive": "ST131", "negative": "other", **band},
        }[kind]
        card = Card(**{"name": name, "version": "1", "kind": kind, **usual, **card})
        key = hashlib.sha256(card.model_dump_json().encode()).hexdigest()
        self.cards[key] = card
        with self.engine.begin() as connection:
            registry.register(connection, key, card, b"no graph", actor="ada")
        for site in promote:
            self.act(promotions.promote, key, site)
        return key

    def add_usual_models(self, **options):
        return self.add("species", "species", **options), self.add("cro", "resistance", **options)

    def result(self, sample_id, *, age=timedelta(), flat=False, mixed=False, **given):
        """`cro=0.1` is the probability of the first class of model "cro", instead of 0.95."""
        from maldiwatch.models.calls import decide, no_call
        from maldiwatch.models.file.mixtures import MIXED
        from maldiwatch.results import Prediction, Result

        predictions = []
        for key, card in self.cards.items():
            first = given.get(card.name, 0.95)
            chances = dict(itertools.zip_longest(card.classes, (first, 1 - first), fillvalue=0.0))
            chances = {} if flat else chances
            decision = no_call("flat", "the spectrum is flat") if flat else decide(card, chances)
            if mixed and card.detects_mixtures:
                decision, chances = MIXED, {}
            names = {"model": card.name, "model_hash": key, "target": card.target}
            predictions.append(Prediction(**names, probabilities=chances, **decision._asdict()))
        shot, names = next(self._shots), {card.name for card in self.cards.values()}
        fields = {
            "id": f"{shot:032x}",
            "path": f"/data/run/{sample_id}/0_H12/{shot}/1SLin/fid",
            "outcome": "flat" if flat else "read",
            "sample_id": sample_id,
            "run": "run",
            "spot": "H12",
            "serial": SERIAL,
            "acquired_at": (datetime.now(UTC) - age).isoformat(),
            "fid_sha1": f"{shot:040x}",
            "quality": {} if flat else GOOD,
            "calibrant_ppm": None if flat else 100.0,
            "predictions": tuple(predictions),
            "written_at": time.time(),
            "sent_at": time.time(),
        }
        return Result(**fields | {k: v for k, v in given.items() if k not in names})

    def record(self, *results, site="north"):
        from maldiwatch.broker.messages import Kind, Message
        from maldiwatch.results.messages import encode_results
        from maldiwatch.senders import Sender
        from maldiwatch_hub.intake.recording import Intake

        sender = Sender(site, "bench")
        batch = [Message(Kind.RESULTS, sender, encode_results([result])) for result in results]
        Intake(self.engine, self.sites).record(batch)

    def shoot(self, sample_id, *, site="north", **given):
        result = self.result(sample_id, **given)
        self.record(result, site=site)
        return result

    def count_statements(self, work):
        from sqlalchemy import event

        statements = []

        def note(*arguments):
            statements.append(arguments[2])

        event.listen(self.engine, "before_cursor_execute", note)
        work()
        event.remove(self.engine, "before_cursor_execute", note)
        return len(statements)

    def identify(self, accession, species, source="laboratory", site="north", **results):
        """The LIS or Biotyper names a specimen's only isolate, and may add `ceftriaxone="R"`."""
        from maldiwatch.labels import ANY_TIME, Label
        from maldiwatch.laboratory.linking import Report
        from maldiwatch.store.labels.findings import add_reports

        now = datetime.now(UTC)
        labels = tuple(Label(*label, now) for label in {"species": species, **results}.items())
        said = {"organism": species, "source": source, "labels": labels}
        when = {"opens_at": ANY_TIME[0], "closes_at": ANY_TIME[1], "received_at": now}
        report = Report(accession=accession, number="", dated=True, **said, **when)
        with self.engine.begin() as connection:
            add_reports(connection, site, [report], "test")

    def work_up(self, scores, site="north", *, labelled=True, **given):
        """Shoot and report E. coli with these (resistant, probability), and then label them.

        Returns the messages. Labels that are held back come with the next call.
        """
        results = [self.result(f"B26{next(self._cultures):04}", cro=p, **given) for _, p in scores]
        self.record(*results, site=site)
        sent = self.report()
        self._unlabelled += [
            (result.sample_id, site, "SR"[resistant])
            for result, (resistant, _) in zip(results, scores, strict=True)
        ]
        while labelled and self._unlabelled:
            accession, place, value = self._unlabelled.pop(0)
            self.identify(accession, COLI, site=place, ceftriaxone=value)
        return sent + self.report()

    def act(self, action, *arguments, reason="a test", seen=None, confirmed=False, **options):
        from maldiwatch_hub.actions.acting import Act

        with self.engine.begin() as connection:
            act = Act(connection, self.sites, "ada", reason, seen, confirmed)
            return action(act, *arguments, **options)

    def deliver(self, code="AA", text=""):
        """Send what is queued to a LIS that answers so, and return it. None is no answer."""
        from maldiwatch.store.reporting import outbox
        from maldiwatch_hub.lis.delivery import Courier
        from maldiwatch_hub.lis.hl7.acks import Ack

        sent = []

        def send(message):
            sent.append(message)
            if code is None:
                raise TimeoutError
            yield Ack(message.control_id, code, text)

        transport = SimpleNamespace(open=lambda: None, send=send)
        with self.engine.connect() as connection:
            for name, site in self.sites.items():
                lis = site.lis and site.lis.model_copy(update={"retry_seconds": 0})
                courier = Courier(connection, name, lis, transport, threading.Event())
                while lis and (message := outbox.next_to_send(connection, name)):
                    courier.send(message)
                    if code is None:
                        break
        return sent

    def report(self, deliver=True):
        """Let reporting catch up, and return the messages queued since the last call.

        The LIS accepts them, unless `deliver` is false.
        """
        from maldiwatch_hub.reporting.banding import Banding
        from maldiwatch_hub.reporting.job import Reporting

        reporting = Reporting(self.engine, self.sites)
        while reporting.report_due():
            pass
        Banding(self.engine).update_all()
        while reporting.report_due():
            pass
        new = self.rows("outbox")[self._messages :]
        self._messages += len(new)
        if deliver:
            self.deliver()
        return new

    def told(self):
        """The same, with each message as its statements: {"SPECIES": "Escherichia coli", ...}."""
        return [
            {
                said["code"]: said["label"]
                if said["kind"] == "species" and said["label"]
                else said["value"]
                for said in message.content["statements"]
            }
            | {said["code"]: "withdrawn" for said in message.content["withdrawn"]}
            for message in self.report()
        ]

    def held(self):
        from maldiwatch.store.reporting.holding import holding_list

        with self.engine.connect() as connection:
            return [(entry.kind, entry.id, entry.reason_code) for entry in holding_list(connection)]

    def rows(self, name):
        from maldiwatch.store.database import load_tables

        table = load_tables().tables[name]
        with self.engine.connect() as connection:
            return connection.execute(table.select().order_by(*table.primary_key)).all()


@pytest.fixture
def lab(engine):
    return Laboratory(engine)


sqlite_only = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
"""For a test of decisions, which the dialect has no part in."""
