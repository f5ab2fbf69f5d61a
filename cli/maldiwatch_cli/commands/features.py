"""`maldiwatch features`: a matrix with one row for each spectrum."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from maldiwatch.errors import Refusal, UsageError
from maldiwatch.files.folders import find
from maldiwatch.models.recipe import load_recipe
from maldiwatch.spectra.alignment import align, build_landmarks
from maldiwatch.spectra.alignment.warps import Warp
from maldiwatch.spectra.features import extract
from maldiwatch.spectra.processing import Processed, Processing, process
from maldiwatch.spectra.readers import read_file
from maldiwatch_cli.options import new_app
from maldiwatch_cli.output.matrices import Row, csv_values, npz_values, write_csv, write_npz
from maldiwatch_cli.output.printing import say
from maldiwatch_cli.parallel import map_in_order

T = TypeVar("T")

REMEDIES = {"mass_range": "their mass_range", "peak_list": "peak_lists = true and steps = []"}

app = new_app()


@app.command()
def features(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Files or folders.")],
    preset: Annotated[str, typer.Option(help="A preset's name, or a recipe file.")],
    out: Annotated[Path, typer.Option(dir_okay=False, help="A .csv or .npz file.")],
    align_to: Annotated[
        Path | None, typer.Option(help="Align to landmarks built from the spectra in this folder.")
    ] = None,
) -> None:
    """Write a matrix of features. Flat and refused spectra are named, and left out."""
    if out.suffix.lower() not in (".csv", ".npz"):
        raise UsageError(f"{out}: --out takes a .csv or .npz file")
    as_csv, recipe = out.suffix.lower() == ".csv", load_recipe(preset)
    processing, columns = recipe.processing, recipe.features
    if not len(columns.mz(processing)):
        raise UsageError(f"{preset} chooses its ions in training: list them in a recipe file")
    files = (file for file in find(paths) if file.name != out.name or not _same(file, out))
    landmarks = None
    if align_to:
        peaks = _each(find([align_to]), processing, lambda _, done: done.peaks, Counter())
        landmarks = build_landmarks(peaks)

    def row(file: Path, done: Processed) -> Row:
        warp = Warp() if landmarks is None else align(done.peaks, landmarks)
        values = (csv_values if as_csv else npz_values)(extract(done, warp, columns))
        origin = done.raw.origin
        return Row(str(file), origin.scan, origin.sample_id or "", origin.spot or "", values)

    tally: Counter[str] = Counter()
    rows = _each(files, processing, row, tally)
    draft = out.with_name(f".{out.name}.{os.getpid()}")
    try:
        if as_csv:
            write_csv(draft, columns.names(processing), rows)
        else:
            write_npz(draft, columns.mz(processing), rows)
        draft.replace(out)
    except OSError as error:
        raise UsageError(f"{out}: {error.strerror}") from None
    finally:
        if draft.exists():
            draft.unlink()
    say(f"wrote {tally['kept']} rows to {out}; {tally['flat']} flat, {tally['refused']} refused")
    if tally["refused"]:
        raise typer.Exit(1)


def _same(file: Path, other: Path) -> bool:
    return file.resolve() == other.resolve()


def _each(
    files: Iterable[Path],
    processing: Processing,
    use: Callable[[Path, Processed], T],
    tally: Counter[str],
) -> Iterator[T]:
    """What `use` makes of each spectrum that can be processed. The others are reported."""
    codes = set()
    for item in chain.from_iterable(map_in_order(partial(_of_file, processing, use), files)):
        if isinstance(item, Refusal):
            tally["flat" if item.code == "flat" else "refused"] += 1
            codes.add(item.code)
            say(item.reason)
        else:
            tally["kept"] += 1
            yield item
    for code in sorted(codes & REMEDIES.keys()):
        say(f"to take these, give --preset a recipe file whose [processing] has {REMEDIES[code]}")
    if not tally["kept"]:
        raise Refusal("empty", "no usable spectra were found, so nothing was written")


def _of_file(
    processing: Processing, use: Callable[[Path, Processed], T], file: Path
) -> list[T | Refusal]:
    scans = read_file(file)
    items: list[T | Refusal] = []
    for index, scan in enumerate(scans):
        try:
            if isinstance(scan, Refusal):
                raise Refusal(scan.code, scan.reason)
            if scan.flat:
                raise Refusal("flat", "the spot gave no signal")
            items.append(use(file, process(scan, processing)))
        except Refusal as refusal:
            place = f"{file}, scan {index}" if len(scans) > 1 else file
            items.append(Refusal(refusal.code, f"{place}: {refusal.reason}"))
    return items
