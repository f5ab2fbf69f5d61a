"""The packet's figures equal a count from the HL7 that a LIS got and the tables that it sent.

The count uses nothing of the hub's: no database, and none of its rules.
"""

import random
from collections import Counter, defaultdict
from dataclasses import replace
from datetime import date

from maldiwatch.laboratory.files import read_file
from maldiwatch.laboratory.sites import Site
from maldiwatch_hub.actions.isolates import retract
from maldiwatch_hub.actions.promotions import promote, roll_back
from maldiwatch_hub.labels.intake import store_reading
from maldiwatch_hub.validation.documents import make_packet, make_summary
from maldiwatch_hub.validation.scope import Scope
from support.installation.laboratory import COLI


class History:
    def __init__(self, lab, folder, seed):
        self.lab, self.folder, self.rng = lab, folder, random.Random(seed)
        self.received, self.results, self.patients = [], {}, {}
        lab.add("species", "species")
        self.old = lab.add("old", "resistance")
        self.new = lab.add("new", "resistance", promote=())

    def work(self, count):
        """Some isolates are shot again, retracted before or after their result, or tested twice."""
        names = [f"H26{len(self.patients) + n:04}" for n in range(count)]
        self.patients |= {name: f"P{self.rng.randrange(1000, 1070)}" for name in names}
        truth = {name: self.rng.choice("RRRSSSSI") for name in names}
        for batch in (names, self.some(names, 0.3)):
            self.lab.record(*(self.shot(name, truth[name]) for name in batch))
            self.deliver()
        self.retract(self.some(names, 0.08))
        self.send({name: truth[name] for name in self.some(names, 0.9)})
        self.retract(self.some(names, 0.12))
        self.send({name: self.rng.choice("RS") for name in self.some(names, 0.1)})

    def some(self, names, share):
        return [name for name in names if self.rng.random() < share]

    def shot(self, name, truth):
        def score():
            resistant = self.rng.choices([0.97, 0.5, 0.03], [9, 1, 1.2])[0]
            return 1 - resistant if truth == "S" else resistant

        return self.lab.result(name, old=score(), new=score())

    def retract(self, names):
        for isolate in self.lab.rows("isolates"):
            if isolate.accession in names:
                self.lab.act(retract, isolate.id)
        self.deliver()

    def send(self, results):
        rows = [f"{name},{self.patients[name]},{COLI},{value}" for name, value in results.items()]
        if rows:
            file = self.folder / "results.csv"
            file.write_text("\n".join(["sample id,patient id,organism,ceftriaxone", *rows]))
            store_reading(self.lab.engine, Site("north"), read_file(file, Site("north")), file.name)
        self.results |= results
        self.deliver()

    def deliver(self):
        self.lab.report(deliver=False)
        self.received += [message.body.decode() for message in self.lab.deliver()]


def read_calls(messages):
    """For the real LIS: each model's calls by sample, and the model and call that it has last."""
    calls, last = defaultdict(lambda: defaultdict(list)), {}
    for message in messages:
        segments = [line.split("|") for line in message.split("\r")]
        if segments[0][10] != "P":
            continue
        (sample,) = (fields[18] for fields in segments if fields[0] == "OBR")
        said = {
            fields[3].split("^")[0]: fields[5].split("^")[0]
            for fields in segments
            if fields[0] == "OBX" and fields[11] == "P"
        }
        last[sample] = None
        if "MW-PRED-CRO" in said:
            call = {"MW-LIKELY": "R", "MW-UNLIKELY": "S", "MW-NOCALL": None}[said["MW-PRED-CRO"]]
            calls[said["MW-MODEL-CRO"]][sample].append(call)
            last[sample] = said["MW-MODEL-CRO"], call
    return calls, last


def fractions(pairs):
    n = Counter(pairs)
    hit, missed, alarm, clear = n["R", "R"], n["R", "S"], n["S", "R"], n["S", "S"]
    return {
        "very_major": (missed, hit + missed + n["R", None]),
        "major": (alarm, alarm + clear + n["S", None]),
        "no_call": (n["R", None] + n["S", None], n.total()),
        "wrong": (missed + alarm, hit + missed + alarm + clear),
        "very_major_of_called": (missed, hit + missed),
        "major_of_called": (alarm, alarm + clear),
        "positive_predictive": (hit, hit + alarm),
        "negative_predictive": (clear, clear + missed),
    }


def stated(rates):
    return {name: (rate["count"], rate["total"]) for name, rate in rates.items()}


def test_the_packet_equals_a_count_from_messages_and_labels(lab, tmp_path):
    history = History(lab, tmp_path, seed=3)
    lab.configure(lis={"test": True})
    history.work(8)
    lab.configure()
    history.work(15)
    lab.act(promote, history.new, "north")
    history.work(50)
    lab.act(roll_back, history.new, "north")
    history.work(40)

    scope = Scope("north", lab.sites["north"], date(2020, 1, 1), date(2199, 1, 1))
    packet, summary = (make(scope, lab.engine, "ada") for make in (make_packet, make_summary))
    figures = {line["model"]: line for line in packet.figures}
    calls, last = read_calls(history.received)
    assert calls.keys() == {"old 1", "new 1"}
    met = set()
    for model, told in calls.items():
        truth = {
            s: history.results[s].replace("I", "R") for s in sorted(told) if s in history.results
        }
        other = {sample: "S" if result == "R" else "R" for sample, result in truth.items()}
        wrong = {sample for sample in truth if other[sample] in told[sample]}
        pairs = {s: (truth[s], other[s] if s in wrong else told[s][-1]) for s in truth}
        firsts = {history.patients[sample]: pairs[sample] for sample in reversed(pairs)}
        held = {s: (truth[s], last[s][1]) for s in truth if last[s] and last[s][0] == model}
        fates = {
            s: "withdrawn" if s not in held else "stands" if held[s] == pairs[s] else "corrected"
            for s in wrong
        }
        met |= {*fates.values()}
        assert len(firsts) < len(pairs)

        found = figures[model]["told"]
        assert stated(found["errors"]) == fractions(pairs.values())
        assert stated(found["first_of_each_patient"]) == fractions(firsts.values())
        assert stated(found["standing"]) == fractions(held.values())
        assert (found["isolates"], found["no_result"]) == (len(told), len(told) - len(truth))
        assert found["taken_back"] == sum(fate != "stands" for fate in fates.values())
        assert fates == {
            each["sample_id"]: each["fate"]
            for each in figures[model]["discrepancies"]
            if each["control_id"] and each["kind"] in ("very_major", "major")
        }
        assert all(f"<bdi>{sample}</bdi>" in packet.html for sample in wrong)
        for name, (count, total) in fractions(pairs.values()).items():
            shown = total - count if name == "wrong" else count
            assert f"<span>{shown}/{total} = " in packet.html
    one = make_packet(replace(scope, model="new"), lab.engine, "ada")
    assert one.figures == [figures["new 1"]]
    assert met == {"withdrawn", "stands", "corrected"}
    assert [line["told"] for line in summary.figures] == [line["told"] for line in packet.figures]
