"""The sections about performance, which a training report and an evaluation share."""

from collections.abc import Mapping
from typing import Any

from matplotlib.figure import Figure

from maldiwatch.models.card import Card
from maldiwatch_trainer.calibration.thresholds import NO_CALLS
from maldiwatch_trainer.evaluation.predictions import Predictions
from maldiwatch_trainer.report import plots
from maldiwatch_trainer.report.findings import Table
from maldiwatch_trainer.report.summary import SETS, headline, rate, summary_table

Blocks = list[str | Table | Figure]
Figures = Mapping[str, Any]
Sets = Mapping[str, Predictions]

INTERMEDIATE = {"R": "counted as resistant", "S": "counted as susceptible", "exclude": "left out"}


def results(card: Card, figures: Figures) -> Blocks:
    blocks: Blocks = [
        *([headline(figures)] if "headline" in figures else []),
        summary_table(figures),
        "AUC, accuracy, MCC, sensitivity and specificity are over every spectrum, by its likeliest "
        "class and with no threshold; their intervals resample whole isolates. Calls and errors "
        "are over isolates, with exact intervals. As in service, an isolate whose spots contradict "
        "each other gets no call.",
    ]
    if card.positive is not None:
        blocks.append(
            f"A very major error is an isolate labelled {card.positive} and called otherwise, over "
            f"all labelled {card.positive}. A major error is any other called {card.positive}, "
            "over all the others."
        )
    if len(card.classes) > 2:
        blocks.append("AUC, sensitivity and specificity are means over the classes.")
    return blocks


def scope(card: Card) -> Blocks:
    facts = {
        "Predicts": f"{card.target} ({card.kind})",
        "Organism": card.organism,
        "Classes": ", ".join(card.classes),
        "I labels": card.intermediate and INTERMEDIATE[card.intermediate],
        "Takes": "the rows of a feature table" if card.takes == "table" else "spectra",
        "Mass range": card.mass_range and "m/z {:,.0f} to {:,.0f}".format(*card.mass_range),
        "Polarity": card.polarity,
        "Mode": card.mode,
        "Trained on instruments": ", ".join(card.instruments),
        **{name: ", ".join(values) for name, values in card.conditions.items()},
    }
    return [Table(["", ""], [fact for fact in facts.items() if fact[1]])]


def ranking(sets: Sets) -> Blocks:
    return [plots.curves(_ranked(sets))] if _ranked(sets) else []


def calibration(sets: Sets, figures: Figures) -> Blocks:
    if not _ranked(sets):
        return []
    scores = (f"{SETS[key].lower()} {figures[key]['brier']:.3f}" for key in sets if key != "local")
    return [
        plots.calibration(_ranked(sets)),
        "Points on the diagonal are probabilities that come true as often as they say, and larger "
        f"points hold more spectra. Brier score: {', '.join(scores)}.",
    ]


def calls(card: Card, sets: Sets) -> Blocks:
    band = card.thresholds.band
    if band is None:
        rule = f"A call needs a probability of {card.thresholds.confidence:.2f}."
    elif card.marker:
        rule = f"A peak at m/z {card.marker.mz:,g} is called {card.positive}, and nothing else is."
    elif band == NO_CALLS:
        rule = "No probability gets a call."
    else:
        rule = (
            f"A probability of {card.positive} under {band.lower:.3f} is called {card.negative}, "
            f"and one over {band.upper:.3f} is called {card.positive}."
        )
        if band.very_major_bound is not None and band.major_bound is not None:
            rule += (
                " On the isolates that this band was set on, the upper confidence bound is at most "
                f"{band.very_major_bound:.1%} for very major errors and {band.major_bound:.1%} for "
                "major errors. Another site's rates will differ: evaluate it there too."
            )
    if not _ranked(sets):
        return [rule]
    return [
        rule,
        plots.errors_by_call_rate(_ranked(sets)),
        "The lines call isolates in order of confidence. The dots are the model's own thresholds.",
    ]


def confusion(card: Card, figures: Figures) -> Blocks:
    return [
        plots.confusion(figures[key]["confusion"], card.classes, SETS[key])
        for key in ("cv", "test")
        if key in figures and figures[key]["n"]
    ]


def breakdown(card: Card, figures: Figures) -> Blocks:
    errors = {"very_major": "Very major", "major": "Major"} if card.positive else {"wrong": "Wrong"}
    blocks: Blocks = []
    for key in ("across_sites", "across_instruments", "cv", "test"):
        for column, values in figures.get(key, {}).get("by", {}).items():
            header = [column, "Isolates", "AUC", "Accuracy", "Called"]
            rows = [
                [
                    *(value, found["isolates"], found["auc"], found["accuracy"]),
                    None if found["call_rate"] is None else f"{found['call_rate']:.0%}",
                    *(rate(found["errors"][name]) for name in errors),
                ]
                for value, found in values.items()
            ]
            blocks += [f"{SETS[key]}, by {column}:", Table([*header, *errors.values()], rows)]
    return blocks or [
        "The data name no more than one site, instrument or day, so these figures cannot show "
        "how the model does elsewhere or later."
    ]


def _ranked(sets: Sets) -> Sets:
    """By title. A local band changes no probability, so it has no curves of its own."""
    known = {SETS[key]: found.of_known_classes() for key, found in sets.items() if key != "local"}
    return {title: found for title, found in known.items() if len(found.dataset)}
