"""`maldiwatch models markers` and `models wrap`: models that need no training here."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from maldiwatch.errors import Refusal, UsageError
from maldiwatch_cli import training_options
from maldiwatch_cli.options import Json
from maldiwatch_cli.output.printing import print_json, print_rows, say
from maldiwatch_cli.parallel import map_in_order
from maldiwatch_cli.training_options import Changes

if TYPE_CHECKING:
    from maldiwatch.spectra.processing import Processing
    from maldiwatch_trainer.datasets.dataset import Dataset

MARKER_COLUMNS = ("name", "organism", "target", "mz", "tolerance", "source")


def markers(
    name: Annotated[
        str | None, typer.Argument(metavar="[RECIPE]", help="A marker to print, or your own file.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="Write it as a model file.")] = None,
    spectra: Annotated[
        list[Path] | None, typer.Option(help="Find its landmarks in these spectra of its organism.")
    ] = None,
    as_json: Json = False,
) -> None:
    """List the published single-peak markers, which `models add NAME` registers, or print one."""
    from maldiwatch.models.markers.recipes import PUBLISHED, load_marker_recipe, published_names
    from maldiwatch.spectra.processing import PROTEINS

    if (out and not name) or (spectra and not out):
        raise UsageError("--out needs a marker's name or recipe, and --spectra needs --out")
    recipes = [load_marker_recipe(each) for each in ([name] if name else published_names())]
    if out:
        from maldiwatch_trainer.export.markers import marker_model, try_marker

        _check_out(out, Path(name or ""))
        local = _read_spectra(spectra, PROTEINS) if spectra else None
        training_options.write_whole(out, model := marker_model(recipes[0], local))
        for line in try_marker(recipes[0], model, local) if local is not None else ():
            say(line)
        say(f"Wrote {out}. Register it with `maldiwatch models add {out}`.")
    elif name in published_names() and not as_json:
        print((PUBLISHED / f"{name}.toml").read_text("utf-8"), end="")
    else:
        rows = [recipe.model_dump() for recipe in recipes]
        print_rows(rows, MARKER_COLUMNS, as_json)
        names = name or " ".join(published_names())
        say(f"To score every spectrum in shadow: maldiwatch models add {names}")


def wrap(
    file: Annotated[
        Path,
        typer.Argument(
            metavar="THEIRS.onnx", exists=True, dir_okay=False, help="Or a table's model."
        ),
    ],
    recipe: Annotated[
        str,
        typer.Option(
            "--recipe", "--preset", help="The preset or file that makes its features: often driams."
        ),
    ],
    spectra: Annotated[
        list[Path], typer.Option(help="Local spectra of what it is for. They need no labels.")
    ],
    out: Annotated[Path, typer.Option(help="The model file to write.")],
    target: Annotated[str | None, typer.Option(help="The antibiotic, species or clone.")] = None,
    organism: Annotated[str | None, typer.Option(help="The species that it is for.")] = None,
    positive: Annotated[
        str | None, typer.Option(help="Which of its classes is the resistant one, or the clone.")
    ] = None,
    classes: Annotated[
        str | None, typer.Option(metavar="A,B", help="Names for its classes, in its order.")
    ] = None,
    outputs: Annotated[
        Literal["probabilities", "logits"] | None, typer.Option(help="What its scores are.")
    ] = None,
    output: Annotated[str | None, typer.Option(help="Which of several outputs has them.")] = None,
    columns: Annotated[
        Path | None,
        typer.Option(metavar="TABLE", help="A table with the m/z bins that it was trained on."),
    ] = None,
    named_by: Annotated[
        Literal["lower", "upper"] | None, typer.Option(help="The edge that names a table's bins.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="By default, that of the file.")] = None,
    changes: Changes = None,
    as_json: Json = False,
) -> None:
    """Make any ONNX classifier, or a model trained on a table of m/z bins, score spectra."""
    from maldiwatch.models.recipe import load_recipe
    from maldiwatch_trainer.export.cards import card_figures
    from maldiwatch_trainer.wrapping.wrapping import Description, Wrapper

    _check_out(out, file)
    chosen = load_recipe(recipe).changed(training_options.recipe_changes(changes))
    described = Description(
        name=training_options.model_name(name, out),
        target=target,
        organism=organism,
        positive=positive,
        classes=[each.strip() for each in classes.split(",")] if classes else (),
        outputs=outputs,
        output=output,
        columns=_bins_of(columns) if columns else (),
        named_by=named_by,
    )
    with _naming(file):
        wrapper = Wrapper.open(file, chosen, described)
    local = _read_spectra(spectra, chosen.processing)
    with _naming(file):
        model, card, warnings = wrapper.wrap(local)
    training_options.write_whole(out, model)
    if as_json:
        print_json({"model": str(out), **card_figures(card), "warnings": warnings})
    for warning in warnings:
        say(f"Warning: {warning}")
    say(
        f"Wrote {out}, with landmarks and a novelty test from {len(local)} spectra. Register it "
        f"with `maldiwatch models add {out}`. No LIS gets a call until the site's labels allow."
    )


@contextmanager
def _naming(file: Path) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        raise Refusal(refusal.code, f"{file}: {refusal.reason}") from None
    except UsageError as error:
        raise UsageError(f"{file}: {error}") from None


def _check_out(out: Path, source: Path) -> None:
    if out.resolve() == source.resolve():
        raise UsageError(f"--out would overwrite {source}")
    training_options.check_writable(out)


def _read_spectra(paths: list[Path], processing: "Processing") -> "Dataset":
    from maldiwatch_trainer.datasets.reading.unlabelled import load_unlabelled

    spectra = load_unlabelled(paths, processing, map_in_order)
    training_options.say_what_was_read((), spectra.left_out)
    return spectra


def _bins_of(table: Path) -> list[str]:
    from maldiwatch.models.rows import mz_columns, read_features

    if not (names := list(mz_columns(read_features(table)))):
        raise UsageError(f"{table} has no columns that are named by their m/z")
    return names
