"""From messages and tables to the labels that stand for isolates with spectra."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta
from itertools import permutations

import pytest

from maldiwatch.laboratory.files import read_file
from maldiwatch.laboratory.sites import Site
from maldiwatch.laboratory.summary import Summary
from maldiwatch.store.labels.corrections import corrected_counts
from maldiwatch.store.labels.findings import linked_labels
from maldiwatch.store.reporting.orders import orders_by_isolate
from maldiwatch.store.reporting.performance import performance
from maldiwatch_hub.labels.intake import import_reading
from support.installation.laboratory import COLI, KLEBSIELLA, sqlite_only
from support.samples import cultures
from support.samples.cultures import culture, drug, message, order, organism, panel, stamp

RESISTANT, SUSCEPTIBLE = ({"species": COLI, "ceftriaxone": value} for value in "RS")


@pytest.fixture
def tell(lab, tmp_path):
    def tell(data, site="north", **options):
        (tmp_path / "file").write_bytes(data if isinstance(data, bytes) else data.encode())
        reading = read_file(tmp_path / "file", Site(site))
        import_reading(lab.engine, Site(site), reading, "file", summary := Summary(), **options)
        return "\n".join(summary.lines())

    return tell


def standing(lab):
    found = defaultdict(dict)
    with lab.engine.connect() as connection:
        for row in linked_labels(connection, ""):
            name = "-".join(filter(None, (row["sample_id"], row["isolate"])))
            found[name][row["target"]] = row["value"]
    return found


def result(value, status="F", hours=0, accession="A2600001", name=cultures.COLI, named="F"):
    segments = culture(accession), organism(name, status=named), drug("Ceftriaxone", value, status)
    return message(*segments, at=stamp(hours=hours))


def test_a_label_may_come_before_or_after_its_spectrum(lab, tell):
    assert "1 matched nothing, because no spectrum has this sample id yet: A26" in tell(result("R"))
    lab.shoot("A2600001")
    lab.shoot("a2600002")
    assert "1 of 1 isolates matched" in tell(result("S", accession="A2600002"))
    assert standing(lab) == {"A2600001": RESISTANT, "a2600002": SUSCEPTIBLE}


def test_a_repeated_message_changes_nothing(lab, tell):
    lab.shoot("A2600001")
    data = result("R")
    tell(data)
    before = lab.rows("findings"), lab.rows("labels")
    tell(data)
    assert (lab.rows("findings"), lab.rows("labels")) == before


@sqlite_only
@pytest.mark.parametrize(
    ("story", "expected"),
    [
        ([("S", "P"), ("S", "F"), ("R", "C")], RESISTANT),
        ([("S", "F"), ("S", "D")], {"species": COLI}),
        ([("S", "F"), ("", "W"), ("R", "F")], RESISTANT),
    ],
)
def test_the_latest_result_stands_in_whatever_order_they_come(lab, tell, story, expected):
    for number, arrival in enumerate(permutations(range(len(story)))):
        lab.shoot(accession := f"A260000{number}")
        for at in arrival:
            tell(result(*story[at], hours=9 - at, accession=accession))
        assert standing(lab)[accession] == expected


@sqlite_only
def test_a_deleted_organism_takes_its_results_along(lab, tell):
    lab.shoot("A2600001")
    tell(result("R", hours=2))
    tell(message(culture(), organism(status="D")))
    assert standing(lab) == {}


@sqlite_only
def test_a_corrected_species_does_not_inherit_the_panel(lab, tell):
    lab.shoot("A2600001")
    tell(result("R", hours=2))
    tell(message(culture(), organism(cultures.KLEBSIELLA, status="C")))
    assert standing(lab) == {"A2600001": {"species": KLEBSIELLA}}


@sqlite_only
def test_two_isolates_get_their_own_labels_and_an_unnumbered_spot_none(lab, tell):
    for name in ("A2600001-1", "A2600001-2", "A2600002"):
        lab.shoot(name)
    for accession in ("A2600001", "A2600002"):
        both = organism(cultures.COLI, "1"), organism(cultures.KLEBSIELLA, "2")
        said = tell(message(culture(accession), *both, panel("1", accession), drug("CRO", "R")))
    assert standing(lab) == {"A2600001-1": RESISTANT, "A2600001-2": {"species": KLEBSIELLA}}
    assert "2 matched nothing, because no spectrum is known to be of this one" in said


@sqlite_only
def test_an_id_means_nothing_at_another_site_or_in_another_year(lab, tell):
    lab.shoot("A2600001", age=timedelta(days=365))
    lab.shoot("A2600001", site="south")
    table = "Sample,Organism,CRO\nA2600001,eco,R\n"
    assert "from another time" in tell(table)
    assert standing(lab) == {}
    tell(table, unique_ids=True)
    assert [(row.site, row.value) for row in lab.rows("labels")] == [
        ("north", "R"),
        ("north", COLI),
    ]


@sqlite_only
def test_a_table_that_comes_again_with_a_change_corrects_the_label(lab, tell):
    lab.shoot("A2600001")
    for value, expected in [("R", RESISTANT), ("S", SUSCEPTIBLE), ("R", RESISTANT)]:
        tell(f"Sample,Date,Organism,CRO\nA2600001,{datetime.now(UTC).date()},eco,{value}\n")
        assert standing(lab) == {"A2600001": expected}


@sqlite_only
@pytest.mark.parametrize(("status", "expected"), [("F", RESISTANT), ("C", SUSCEPTIBLE)])
def test_a_table_replaces_an_earlier_message_but_not_a_correction(lab, tell, status, expected):
    lab.shoot("A2600001", age=timedelta(days=3))
    tell(result("S", status, hours=24))
    collected = datetime.now(UTC).date() - timedelta(days=4)
    tell(f"Sample,Specimen date,Organism,CRO\nA2600001,{collected},eco,R\n")
    assert standing(lab) == {"A2600001": expected}


@sqlite_only
def test_rows_that_contradict_each_other_give_no_label(lab, tell):
    lab.shoot("A2600001")
    tell("Sample,Organism,CRO\nA2600001,eco,R\nA2600001,eco,S\n")
    assert standing(lab) == {"A2600001": {"species": COLI}}


@sqlite_only
def test_a_disputed_species_gives_no_labels(lab, tell):
    lab.shoot("A2600001")
    lab.identify("A2600001", KLEBSIELLA, "biotyper")
    assert "species is disputed" in tell(result("R"))
    assert standing(lab) == {}


def test_a_correction_flags_the_models_that_learnt_the_old_label(lab, tell):
    digest = "ab" * 20
    lab.shoot("A2600001", fid_sha1=digest)
    tell(result("S", hours=3))
    model = lab.add("cro", "resistance", trained_on=(digest[:16],))
    lab.add("other", "resistance", promote=())
    for value, hours, flags in [("R", 2, {model: 1}), ("S", 1, {})]:
        tell(result(value, "C", hours))
        with lab.engine.connect() as connection:
            assert corrected_counts(connection) == flags


@pytest.mark.parametrize(
    ("rule", "counts"), [("R", (1, 2, 0)), ("S", (0, 1, 1)), ("exclude", (0, 1, 0))]
)
@sqlite_only
def test_each_model_is_judged_by_its_own_rule_for_i(lab, tell, rule, counts):
    model = lab.add("cro", "resistance", intermediate=rule, trained_on=("f" * 16,))
    lab.shoot("A2600001", cro=0.9, fid_sha1="a" * 40)
    lab.shoot("A2600002", cro=0.1, fid_sha1="b" * 40)
    lab.shoot("A2600003", cro=0.1, fid_sha1="f" * 40)
    lab.report()
    tell("Sample,Organism,CRO\nA2600001,eco,R\nA2600002,eco,I\nA2600003,eco,R\n")
    with lab.engine.connect() as connection:
        rates = performance(connection, model, "north")
    assert (rates.very_major.count, rates.very_major.total, rates.major.total) == counts


def test_an_order_holds_until_it_is_cancelled_or_contradicted(lab, tell):
    def patient():
        with lab.engine.connect() as connection:
            found = orders_by_isolate(connection, [1])[1].in_force
        return found[-1].patient_id if found else None

    tell(order(patient="1", f7=stamp(days=400)))
    lab.shoot("A2600001")
    assert patient() is None
    for data, expected in [
        (order(patient="2"), "2^H"),
        (order(patient="3"), None),
        (order(patient="2", control="CA"), "3^H"),
    ]:
        tell(data)
        assert patient() == expected
