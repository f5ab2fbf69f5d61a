import base64
import json
import lzma
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
from sqlalchemy import delete, update

from maldiwatch.models.scoring import score
from maldiwatch.results.messages import decode_results, encode_results
from maldiwatch.similarity.peak_lists import PeakList
from maldiwatch.store.admin.backups import back_up, restore
from maldiwatch.store.admin.retention import prune_results
from maldiwatch.store.database import open_database, sqlite_url
from maldiwatch.store.spectra.peak_lists import peak_lists, peaks_in
from maldiwatch.store.spectra.records import originals, results
from maldiwatch_cli.simulator import Instrument, acquire, culture
from maldiwatch_hub.actions import isolates, sample_ids
from maldiwatch_hub.collection.filling import Filling
from maldiwatch_hub.collection.reading import SiteCollection
from support.installation.laboratory import COLI, COLI_GROUP, KLEBSIELLA, Laboratory, sqlite_only
from support.installation.wards import Ward

AUREUS = "Staphylococcus aureus"
RELEASES = sorted((Path(__file__).parents[2] / "core/store/releases").glob("*.sql.xz"))


def refresh(ward, held):
    ward.settle()
    with ward.lab.engine.connect() as connection:
        return held.refresh(connection)


def collected(ward, site="north"):
    refresh(ward, held := SiteCollection(site))
    return held


def spot_counts(held):
    return {each.accession: len(each.stored_peaks) for each in held.isolates.values()}


def test_peaks_travel_in_the_message_and_are_not_printed(tmp_path):
    rng = np.random.default_rng(0)
    isolate = culture("A260001", COLI, rng)
    (result,) = score(acquire(tmp_path, "A1", isolate, Instrument("a"), rng), [])
    peaks = PeakList.from_bytes(peaks_in(*decode_results(encode_results([result]))))
    tallest = isolate.mz[isolate.abundance.argsort()[-10:]]
    assert abs(peaks.mz[:, None] / tallest - 1).min(axis=0).max() < 500e-6
    assert "peak_list" not in result.to_dict()
    old = json.dumps({"format": 1, "results": [result.to_dict()]}).encode()
    assert decode_results(old)[0].peak_list is None


@sqlite_only
def test_only_spots_that_count_are_collected(ward):
    lab = ward.lab
    lab.add("species", "species", detects_mixtures=True)
    ward.shoot("A260001", 1)
    ward.shoot("A260001", 1, spots=1, reason_code="noisy", reason="noisy")
    ward.shoot("A260002", 2, mixed=True)
    lab.act(isolates.retract, ward.shoot("A260003", 3))
    ward.shoot("BTS", 4)
    ward.shoot("A260005", 5, site="east")
    lab.shoot("BTS", flat=True, site="east")
    ward.shoot("A260006", 6, site="south")
    ward.shoot("A260007", 7, spots=1, backfill=True)
    lipids = PeakList(np.linspace(1300, 1900, 9), np.ones(9)).to_bytes()
    for nonsense in (lipids, b"\1\2", b"\1" + b"\xff" * 48, b"\1" + bytes(48), b"\x09" * 49):
        ward.shoot("A260008", 8, spots=1, peak_list=base64.b64encode(nonsense).decode())
    ward.shoot("A260008", 8, spots=1, peak_list="not base64 é")
    assert spot_counts(collected(ward)) == {"A260001": 2, "A260007": 1}
    assert spot_counts(collected(ward, "east")) == {}


def test_a_reader_follows_every_change(ward):
    lab, held = ward.lab, SiteCollection("north")
    lab.configure(lis=None)
    one, two = ward.shoot("A260001", 1), ward.shoot("A260002", 2)
    assert refresh(ward, held) == {one, two}
    assert refresh(ward, held) == set()
    assert held.isolates[one].patient == "specimen A260001"

    ward.order("A260001", "0077")
    lab.identify("A260002", COLI)
    assert refresh(ward, held) == {one, two}
    assert (held.isolates[one].patient, held.isolates[two].species) == ("patient 77", COLI)
    lab.identify("A260002", COLI, ceftriaxone="R")
    assert refresh(ward, held) == set()

    lab.act(sample_ids.assign, 1, "A260002", only_this_spot=True, confirmed=True)
    assert refresh(ward, held) == {one, two}
    assert spot_counts(held) == {"A260001": 1, "A260002": 3}
    lab.act(isolates.retract, two)
    assert (refresh(ward, held), list(held.isolates)) == ({two}, [one])
    lab.act(isolates.release, two)
    assert (refresh(ward, held), held.isolates) == ({two}, collected(ward).isolates)

    prune_results(lab.engine, datetime.now(UTC) + timedelta(days=1))
    assert (refresh(ward, held), held.isolates) == ({one, two}, {})
    assert lab.rows("peak_lists") == lab.rows("collection") == lab.rows("exemplars") == []


@sqlite_only
def test_the_species_is_the_laboratorys_else_a_models_else_the_groups(ward):
    def populations():
        found = collected(ward).by_species().items()
        return {name: [each.isolate_id for each in its] for name, its in found}

    coli, aureus = ward.fill(4), ward.fill(3, AUREUS, prefix="C")
    assert sorted(populations().values()) == [coli, aureus]
    ward.lab.identify("C260000", AUREUS)
    ward.lab.identify("C260001", "Gram positive cocci")
    ward.lab.add("species", "species", promote=())
    called, overruled = ward.shoot("D260001", 1), ward.shoot("D260002", 2, KLEBSIELLA)
    ward.lab.identify("D260002", KLEBSIELLA)
    assert populations() == {
        COLI_GROUP: [*coli, called],
        AUREUS: aureus,
        "Klebsiella pneumoniae complex": [overruled],
    }


def test_missing_peaks_are_filled_in_from_the_originals(archive):
    archive.shoot(4)
    lab = Laboratory(archive.engine)
    picked, (first, second, *_) = lab.rows("peak_lists"), lab.rows("results")
    long_ago = datetime.now(UTC) - timedelta(days=2)
    with lab.engine.begin() as connection:
        connection.execute(update(peak_lists).values(peaks=None))
        gone = originals.c.acquisition.in_([first.acquisition, second.acquisition])
        connection.execute(delete(originals).where(gone))
        connection.execute(update(results).filter_by(id=first.id).values(received_at=long_ago))
    assert collected(Ward(lab)).isolates == {}
    filling = Filling(lab.engine)
    while filling.fill_page():
        pass
    # The second's original may still be on its way.
    assert lab.rows("peak_lists") == [(second.id, None, None), *picked[2:]]
    assert len(collected(Ward(lab)).isolates) == 2


def test_a_released_database_gets_its_peaks_and_reports_nothing(tmp_path):
    with closing(sqlite3.connect(file := tmp_path / "released.db")) as stored:
        stored.executescript(lzma.decompress(RELEASES[0].read_bytes()).decode())
    ward = Ward(Laboratory(open_database(sqlite_url(file))))
    Filling(ward.lab.engine).fill_page()
    assert ward.settle() == []
    assert len(collected(ward, ward.lab.rows("isolates")[0].site).isolates) == 2
    ward.lab.engine.dispose()


def test_a_backup_holds_the_collection(ward, tmp_path):
    ward.fill(2)
    before = collected(ward).isolates
    back_up(ward.lab.engine, file := tmp_path / "backup.db")
    restore(file, engine := open_database(sqlite_url(tmp_path / "new.db")), actor="ada")
    assert collected(Ward(Laboratory(engine))).isolates == before != {}
    engine.dispose()
