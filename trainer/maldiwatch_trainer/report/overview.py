"""A panel on one page: organisms by drugs, the models, and what each missing pair lacks."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from maldiwatch import __version__
from maldiwatch.labels import SPECIES
from maldiwatch_trainer.report.findings import Findings, Table, Tile
from maldiwatch_trainer.report.page import render
from maldiwatch_trainer.report.summary import SETS, rate

Line = Mapping[str, Any]

MOST_COLUMNS = 6


def overview(lines: Sequence[Line], warnings: Sequence[str]) -> str:
    models = [line for line in lines if line["model"]]
    pairs = [line for line in lines if line["target"] != SPECIES]
    missing = [
        [line["organism"], line["target"], auc(line), Tile(line["reason"], counts(line))]
        for line in lines
        if not line["model"]
    ]
    lacks = Table(["Organism", "Target", "AUC", "Why"], missing)
    sections = [
        Findings("pairs", "Organisms by drugs", lambda: _grids(pairs)),
        Findings("models", "Models", lambda: _models(models) if models else []),
        Findings("missing", "Without a model", lambda: [lacks] if missing else []),
    ]
    subtitle = f"{len(models)} models of {len(lines)} considered, maldiwatch {__version__}"
    return render("Panel", subtitle, warnings, sections)


def counts(line: Line) -> str:
    found = line["counts"]
    if len(found) > 3 or line["target"] == SPECIES:
        return f"{sum(found.values()):,} in {len(found)} classes"
    return ", ".join(f"{count:,} {name}" for name, count in found.items())


def called(line: Line) -> str | None:
    share = line["headline"] and line["headline"]["call_rate"]
    return None if share is None else f"{share:.0%}"


def auc(line: Line) -> str | None:
    figures = line["headline"] or line["cv"]
    return f"{figures['auc']:.2f}" if figures and figures["auc"] is not None else None


def _grids(pairs: Sequence[Line]) -> list[str | Table]:
    """Drugs go down the page, since they are many. Organisms with no pair tried are left out."""
    by_pair = {(line["organism"], line["target"]): line for line in pairs}
    organisms = sorted({line["organism"] for line in pairs if line["cv"]})
    grids: list[str | Table] = []
    for at in range(0, len(organisms), MOST_COLUMNS):
        some = organisms[at : at + MOST_COLUMNS]
        targets = sorted({target for organism, target in by_pair if organism in some})
        rows = [[t, *(_tile(by_pair.get((name, t))) for name in some)] for t in targets]
        grids.append(Table(["", *some], rows))
    return grids and [
        "A shaded pair has a model, and links to its report. Its figures are those of its hardest "
        "test. A patient counts once in each class.",
        *grids,
    ]


def _tile(line: Line | None) -> Tile | None:
    if line is None:
        return None
    if not line["model"]:
        return Tile(line["reason"].partition(":")[0], counts(line))
    text = f"AUC {auc(line)}, {called(line)} called"
    return Tile(text, counts(line), Path(line["report"]).name)


def _models(models: Sequence[Line]) -> list[str | Table]:
    errors = {"wrong": "Wrong calls", "very_major": "Very major", "major": "Major"}
    header = ["Model", "Hardest test", "AUC", "Called", *errors.values(), "Warnings"]
    rows = [
        [
            Tile(Path(line["model"]).stem, "", Path(line["report"]).name),
            *(SETS[line["headline"]["set"]], auc(line), called(line)),
            *(rate(line["headline"]["errors"][key]) for key in errors),
            len(line["warnings"]),
        ]
        for line in models
    ]
    return ["Read a model's warnings, in its report, before you promote it.", Table(header, rows)]
