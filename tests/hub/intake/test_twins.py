"""A fid and its exports are one shot, and keep one sample id."""

import pytest

from maldiwatch_hub.actions.sample_ids import assign


@pytest.fixture(autouse=True)
def models(lab):
    lab.add_usual_models()


def assign_it(lab, fid):
    lab.act(assign, 1, "A260002")


def rename_its_folder(lab, fid):
    path = fid.path.replace("A260001", "A260002")
    lab.shoot("A260002", id=fid.id, fid_sha1=fid.fid_sha1, path=path)


@pytest.mark.parametrize("correct", [assign_it, rename_its_folder])
def test_every_late_export_follows_its_fid_to_the_right_id(lab, correct):
    correct(lab, lab.shoot("A260001", fid_sha1="same"))
    lab.record(
        lab.result("A260001", fid_sha1="same", path="/A260001.mzXML"),
        lab.result("A260001", fid_sha1="same", path="/A260001.mzML"),
    )
    assert [result.isolate_id for result in lab.rows("results")] == [2, 2, 2]


def test_an_export_keeps_its_id_if_only_another_fid_was_renamed(lab):
    rename_its_folder(lab, lab.shoot("A260001"))
    lab.shoot("A260003", fid_sha1="same")
    lab.shoot("A260004", fid_sha1="same", path="/A260004.mzXML")
    assert [result.assigned_id for result in lab.rows("results")] == [None] * 3


def test_a_spectrum_that_was_sent_many_times_takes_no_more_queries_to_record(lab):
    lab.record(*(lab.result(f"B26{n:04}", fid_sha1="often") for n in range(50)))
    fresh = lab.count_statements(lambda: lab.shoot("A260001"))
    assert lab.count_statements(lambda: lab.shoot("A260002", fid_sha1="often")) <= fresh
