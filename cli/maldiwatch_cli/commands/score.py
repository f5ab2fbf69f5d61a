"""`maldiwatch score`: every model's answer for spectrum files, or for the rows of a table."""

import gc
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from maldiwatch.errors import Refusal
from maldiwatch.files.acquisition import Acquisition
from maldiwatch.files.folders import collect, find
from maldiwatch.results import Prediction, Result
from maldiwatch_cli.options import Json, new_app
from maldiwatch_cli.output.printing import print_json, printable, say
from maldiwatch_cli.pairs import pairs
from maldiwatch_cli.parallel import map_in_order

if TYPE_CHECKING:
    from maldiwatch.models.card import Card
    from maldiwatch.models.model import Model

TABLE_SUFFIXES = ".csv", ".tsv", ".txt", ".xlsx", ".xz", ".gz"
AWAY = (
    "Its error limits do not hold there, and no LIS would get these calls until the site's "
    "labels have set its band: see `evaluate --replay`."
)

app = new_app()


@app.command()
def main(
    paths: Annotated[list[Path], typer.Argument(help="Spectra, folders of them, or tables.")],
    model: Annotated[list[Path], typer.Option(help="A model or marker. Give as many as you like.")],
    condition: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="How they were cultured: culture_age=24h."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Score spectrum files or table rows, and say why wherever there is no call."""
    # Searching the libraries' objects for cycles, as they load and at exit, would be a third of a
    # short run. So whatever exists after the first file is exempt.
    gc.disable()
    from maldiwatch.isolates.answers import withhold_if_mixed
    from maldiwatch_cli.model_files import open_model

    # The shell expands `--model *.onnx` into one option and more paths.
    files = [*model, *(path for path in paths if path.suffix == ".onnx")]
    found = find(path for path in paths if path.suffix != ".onnx")
    models, conditions = [open_model(file)[0] for file in files], pairs(condition, "--condition")
    cards = {each.hash: each.card for each in models}
    scored = map_in_order(lambda path: _score(path, models, conditions), found)
    first, outcomes, callers = list(islice(scored, 1)), set(), set()
    gc.freeze()
    gc.enable()
    for result in chain.from_iterable(chain(first, scored)):
        outcomes.add(result.outcome)
        result = withhold_if_mixed(result, cards, serving=cards)
        callers |= {(p.model_hash, result.serial) for p in result.predictions if p.label}
        if as_json:
            print_json(result.to_dict())
        else:
            print("\n".join(map(printable, _lines(result, cards))))
    for key in sorted({key for key, serial in callers if _is_away(cards[key], serial)}):
        say(f"Warning: {cards[key].identifier(key)} was not trained on this instrument. {AWAY}")
    if not outcomes:
        raise Refusal("no_spectra", f"no spectra in {', '.join(map(str, paths))}")
    raise typer.Exit("refuse" in outcomes)


def _is_away(card: "Card", serial: str | None) -> bool:
    """Files that state no instrument may be from the model's own."""
    return bool(
        card.thresholds.band and card.instruments and serial not in (None, *card.instruments)
    )


def _score(path: Path, models: Sequence["Model"], conditions: Mapping[str, str]) -> list[Result]:
    from maldiwatch.models.scoring import refused, score

    nothing = Acquisition(path.absolute().as_posix(), b"")
    try:
        results = score(collect(path), models, conditions=conditions)
    except Refusal as refusal:
        results = [refused(nothing, refusal)]
    wants_rows = any(model.card.takes == "table" for model in models)
    if not (wants_rows and path.suffix.lower() in TABLE_SUFFIXES):
        return results

    from maldiwatch.models.rows import read_features
    from maldiwatch.models.scoring.row_scoring import score_rows

    try:
        return list(score_rows(read_features(path.absolute()), models, conditions))
    except Refusal as refusal:
        return [refused(nothing, refusal)] if results[0].outcome == "refuse" else results


def _lines(result: Result, cards: Mapping[str, "Card"]) -> Iterator[str]:
    place = f"{result.path} [{result.scan}]" if result.scan else result.path
    yield f"{result.sample_id}  {place}" if result.sample_id else place
    if result.outcome == "refuse":
        yield f"  refused: {result.reason}"
    for prediction in result.predictions:
        card = cards[prediction.model_hash]
        yield f"  {card.identifier(prediction.model_hash)}: {_answer(card, prediction)}"


def _answer(card: "Card", prediction: Prediction) -> str:
    from maldiwatch.models.calls import probability_in_words
    from maldiwatch.models.ranks import probability_of

    if prediction.label is None:
        return f"{prediction.status.replace('_', ' ')} ({prediction.reason})"
    if card.marker:
        return f"{prediction.label} (marker peak at m/z {card.marker.mz:,g})"
    peaks = ", ".join(f"{mz:.0f}" for mz in prediction.peaks)
    probability = probability_of(prediction.label, prediction.rank, prediction.probabilities)
    answer = f"{prediction.label} (probability {probability_in_words(probability)}"
    return f"{answer}; m/z {peaks})" if peaks else f"{answer})"
