import threading

import pytest

from maldiwatch_hub.actions import isolates
from maldiwatch_hub.collection import indexing, populations
from maldiwatch_hub.collection.indexing import Indexing
from support.installation.laboratory import COLI, sqlite_only

AUREUS = "Staphylococcus aureus"


def similar(client, isolate_id, **query):
    return client.get(f"/api/isolates/{isolate_id}/similar", params=query).raise_for_status().json()


def called(found):
    return {other["isolate_id"] for other in found["nearest"] if other["indistinguishable"]}


def test_the_nearest_are_of_its_site_and_species(ward, client):
    others, _ = ward.fill(8), ward.fill(3, AUREUS, prefix="C")
    index, repeat, case = (ward.shoot(f"A26000{n}", 1, run=f"day {n}") for n in range(3))
    elsewhere = ward.shoot("A260009", 1, site="south")
    for accession, patient in (("A260000", "77"), ("A260001", "077"), ("A260002", "88")):
        ward.order(accession, patient)
    assert "have yet to be compared" in similar(client, index)["problem"]
    ward.settle()
    found = similar(client, index)
    assert {other["isolate_id"] for other in found["nearest"]} == {*others, repeat, case}
    assert (called(found), found["indistinguishable"], found["compared"]) == ({repeat, case}, 2, 10)
    assert [other["isolate_id"] for other in found["nearest"] if other["same_patient"]] == [repeat]
    assert found["mirror"]["isolate_id"] in (repeat, case)
    assert found["mirror"]["differences"] == []
    assert similar(client, index, other=others[0])["mirror"]["differences"]
    page = f"/isolates/{index}/similar"
    assert client.get(page, params={"other": elsewhere}).status_code == 404
    assert "Indistinguishable by MALDI-TOF from 2 of the 10 others (20%)" in client.get(page).text

    ward.lab.act(isolates.retract, case)
    ward.settle()
    assert called(similar(client, index)) == {repeat}
    assert "retracted" in similar(client, case)["problem"]


@sqlite_only
def test_without_replicates_nothing_is_called_indistinguishable(ward, client):
    index = ward.shoot("A260001", 1, spots=1)
    ward.settle()
    assert "No other isolate" in client.get(f"/isolates/{index}/similar").text
    twin, _ = ward.shoot("A260002", 1, spots=1), ward.fill(4, spots=1)
    ward.settle()
    found = similar(client, index)
    assert (found["nearest"][0]["isolate_id"], found["threshold"], called(found)) == (
        twin,
        None,
        set(),
    )


@sqlite_only
def test_a_look_alike_that_the_laboratory_names_is_another_species(ward, client):
    index, unnamed, _ = (ward.shoot(f"A26000{n}", 1) for n in range(3))
    ward.lab.identify("A260000", COLI)
    ward.lab.identify("A260002", "Shigella sonnei")
    ward.settle()
    assert [other["isolate_id"] for other in similar(client, index)["nearest"]] == [unnamed]


def test_a_stored_population_gives_the_same_answers_and_follows_changes(ward, client, monkeypatch):
    monkeypatch.setattr(indexing, "STORED_FROM", 5)
    monkeypatch.setattr(indexing, "MOST_MISSING", 2)
    monkeypatch.setattr(populations, "PART", 4)
    lab, others = ward.lab, ward.fill(7)
    index, twin = ward.shoot("A260001", 1), ward.shoot("A260002", 1)

    def update():
        ward.settle()
        Indexing(lab.engine).index_sites(threading.Event())
        return [row.id for row in lab.rows("search_indexes")], len(lab.rows("search_parts"))

    def similarities():
        return {o["isolate_id"]: o["similarity"] for o in similar(client, index)["nearest"]}

    ward.settle()
    unstored = similarities()
    assert update() == ([1], 3)
    assert similarities() == pytest.approx(unstored, abs=0.002)

    lab.act(isolates.retract, twin)
    ward.shoot("B260000", 1, spots=4)
    assert update() == ([1], 3)
    assert similarities()[others[0]] > unstored[others[0]] + 0.2
    assert twin not in similarities()
    late = ward.shoot("A260003", 1)
    assert update() == ([1], 4)
    assert next(iter(similarities())) == late
    ward.fill(10, prefix="C")
    assert update() == ([2], 5)


@sqlite_only
def test_with_one_spot_each_a_new_isolate_costs_no_fit_until_replicates_come(
    ward, client, monkeypatch
):
    monkeypatch.setattr(populations, "REFIT_SHARE", 0.9)
    fits, fit = [], populations.fit_metric
    monkeypatch.setattr(populations, "fit_metric", lambda *given: fits.append(1) or fit(*given))
    (index, *_), thresholds = ward.fill(8, spots=1), []
    for n, spots in enumerate((1, 2, 2, 2)):
        ward.shoot(f"A26000{n}", n, spots=spots)
        ward.settle()
        thresholds.append(similar(client, index)["threshold"])
    assert (len(fits), [bool(each) for each in thresholds]) == (2, [False, False, False, True])
