"""What a LIS hears from models that were not trained at its site."""

import pytest

from maldiwatch.errors import UsageError
from maldiwatch.isolates.band_setting import Labelled, set_band
from maldiwatch.isolates.bands import Basis
from maldiwatch.store.models.bands import current_band
from maldiwatch.store.reporting.performance import performance
from maldiwatch_hub.actions import promotions
from maldiwatch_hub.actions.readiness import MIN_LABELS
from support.installation.laboratory import COLI

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)

FOUND, ABSENT = 1.0, 0.5
MARKER = {
    "marker": {"mz": 4590, "tolerance": 3},
    "thresholds": {"band": {"lower": 0, "upper": 0.5}},
    "limits": {"confidence": 0.5},
    "instruments": [],
}
WRAPPED = {"wrapped": True, "thresholds": {"band": {"lower": 0, "upper": 1}}, "instruments": []}


def said(lab, probability):
    (message,) = lab.work_up([(True, probability)], labelled=False)
    return message.body.decode()


def test_a_marker_rules_in_from_the_first_day_and_never_out(lab):
    lab.add("species", "species")
    key = lab.add("cro", "resistance", **MARKER)
    found = said(lab, FOUND)
    assert "Resistance likely" in found and "m/z 4590" in found and "PROB-CRO" not in found
    # However rare the peak is, and however well its absence has gone with S.
    lab.work_up([(False, ABSENT)] * 60 + [(True, ABSENT)] * 45)
    absent = said(lab, ABSENT)
    assert "rules nothing out" in absent and "nlikely" not in absent
    assert "Resistance likely" in said(lab, FOUND)
    with lab.engine.connect() as connection:
        rates, band = performance(connection, key, "north"), current_band(connection, key, "north")
    assert (rates.very_major.count, rates.very_major.total, band.fails) == (0, 46, False)


def test_a_marker_stops_where_the_labels_refute_it(lab):
    lab.add("species", "species")
    lab.add("cro", "resistance", **MARKER)
    lab.work_up([(False, FOUND)] * 4)
    assert "No prediction" in said(lab, FOUND)


def test_a_marker_does_not_silence_a_trained_model_unannounced(lab):
    lab.add("species", "species")
    lab.add("trained", "resistance")
    key = lab.add("cro", "resistance", **MARKER, promote=())
    lab.work_up([(False, ABSENT), (True, FOUND)] * MIN_LABELS)
    with pytest.raises(UsageError, match="would end the calls of trained 1"):
        lab.act(promotions.promote, key, "north", reason=None)
    assert "without its peak with no prediction" in lab.act(promotions.promote, key, "north")
    other = lab.add("other", "resistance", **MARKER, promote=())
    assert "without its peak" not in lab.act(promotions.promote, other, "north")


def test_a_wrapped_model_calls_nothing_until_the_labels_allow(lab):
    lab.add("species", "species")
    lab.add("cro", "resistance", **WRAPPED)
    sent = lab.work_up([(False, 0.001), (True, 0.999)] * 20)
    assert len(sent) == 40 and not any("likely" in message.body.decode() for message in sent)
    lab.work_up([(False, 0.001), (True, 0.999)] * 25)
    assert "Resistance likely" in said(lab, 0.9999)
    assert "Resistance unlikely" in said(lab, 0.0001)


def test_a_wrapped_species_model_waits_too(lab):
    card = lab.cards[lab.add("species", "species", wrapped=True)]
    lab.shoot("A260001")
    assert not any("coli" in message.body.decode() for message in lab.report())
    right = Labelled(COLI, COLI, None)
    assert [set_band(card, [right] * n).positive.basis for n in (39, 40)] == [
        Basis.WAITING,
        Basis.OWN,
    ]


def test_a_wrapped_models_page_shows_no_band_of_its_own(lab, client):
    page = client.get(f"/models/{lab.add('cro', 'resistance', **WRAPPED)}?site=north").text
    assert "trained elsewhere" in page and "0.000 to 1.000" not in page
