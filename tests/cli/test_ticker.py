import threading
from dataclasses import replace

from maldiwatch.results import Prediction, Result
from maldiwatch_cli.output.ticker import Ticker
from support.installation.laboratory import SERIAL


def shown(lab, capsys, *predictions, sample_id="A1", serial=SERIAL):
    ticker, stop = Ticker(lab.engine), threading.Event()
    ticker.show(
        [
            Result(
                serial=serial,
                id="1",
                path="fid",
                outcome="read",
                sample_id=sample_id,
                predictions=predictions,
            )
        ]
    )
    stop.set()
    ticker.run(stop)
    return capsys.readouterr().out


def call(model_hash):
    answer = {"status": "call", "label": "R", "probabilities": {"R": 0.9, "S": 0.1}}
    return Prediction(model="cro", model_hash=model_hash, target="ceftriaxone", **answer)


OTHER = Prediction(
    model="s_aureus",
    model_hash="c",
    target="oxacillin",
    status="not_applicable",
    reason_code="novel",
)


def test_models_that_do_not_apply_are_shown_only_when_none_does(lab, capsys):
    assert shown(lab, capsys, call("a"), OTHER).endswith(" cro: R 0.90\n")
    assert shown(lab, capsys, OTHER).endswith(" s_aureus: not applicable (novel)\n")


def test_a_model_has_the_identifier_that_the_lis_gets(lab, capsys):
    first, second = (lab.add("cro", "resistance", version=v, promote=()) for v in ("74011e06", ""))
    line = shown(lab, capsys, call(first), call(second))
    assert line.endswith(f" cro 74011e06: R 0.90 | cro {second[:12]}: R 0.90\n")


def test_a_sample_id_cannot_steer_the_terminal(lab, capsys):
    assert "\x1b" not in shown(lab, capsys, sample_id="A1\x1b[2J")


def test_a_call_that_the_sites_band_does_not_allow_is_not_shown(lab, capsys):
    line = shown(lab, capsys, call(lab.add("cro", "resistance")), serial="another")
    assert line.endswith(" cro 1: no call (band closed)\n")


def test_a_control_shows_its_check_and_a_held_spot_says_so(lab, capsys):
    lab.add("cro", "resistance")
    ticker, stop = Ticker(lab.engine), threading.Event()
    ticker.show([lab.shoot("A260001", run="before", cro=1.0)])
    ticker.show([lab.shoot("BTS", calibrant_ppm=15_000.0)])
    ticker.show([lab.shoot("A260002")])
    stop.set()
    ticker.run(stop)
    free, control, held = capsys.readouterr().out.splitlines()
    assert free.endswith("A260001      cro 1: R > 0.99")
    assert "control failed: the calibrant's masses are off" in control
    assert held.endswith(" held, as a control has failed: cro 1: R 0.95")


def test_another_species_resistance_model_shows_no_call(lab, capsys):
    lab.add_usual_models()
    ticker, stop = Ticker(lab.engine), threading.Event()
    ticker.show([replace(lab.shoot("A260001", species=0.01), site="north")])
    stop.set()
    ticker.run(stop)
    assert capsys.readouterr().out.endswith(" species 1: Klebsiella pneumoniae 0.99\n")
