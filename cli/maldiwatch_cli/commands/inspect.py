"""`maldiwatch inspect`: what is in spectrum files."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from maldiwatch.errors import Refusal, UsageError
from maldiwatch.files.folders import find
from maldiwatch.spectra.readers import read, read_file
from maldiwatch.spectra.readers.summaries import Summary, summarise
from maldiwatch.spectra.spectrum import Spectrum
from maldiwatch_cli.options import Json, new_app
from maldiwatch_cli.output.printing import print_rows, say
from maldiwatch_cli.parallel import map_in_order

app = new_app()

COLUMNS = (
    *("outcome", "sample_id", "spot", "n_points", "first_mz", "last_mz"),
    *("calibrated_at", "calibration_ppm", "path", "scan"),
)
FIGURES = ("peak_count", "snr", "resolution", "height", "saturation", "poor")
QUALITY_COLUMNS = (*COLUMNS[:3], *FIGURES, *COLUMNS[-2:])


@app.command()
def inspect(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Files or folders.")],
    plot: Annotated[
        Path | None,
        typer.Option(
            dir_okay=False, help="Draw each processing step of one spectrum: .png, .svg or .pdf."
        ),
    ] = None,
    preset: Annotated[
        str | None, typer.Option(help="The preset or recipe file whose steps --plot draws.")
    ] = None,
    scan: Annotated[int | None, typer.Option(min=0, help="The scan that --plot draws.")] = None,
    quality: Annotated[
        bool, typer.Option("--quality", help="Also measure each spectrum's quality.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Say what is in spectrum files, or why they cannot be read."""
    if plot:
        _plot(paths, scan, preset, plot)
    elif preset or scan is not None:
        raise UsageError("--preset and --scan go with --plot")
    outcomes: Counter[object] = Counter()
    summaries = map_in_order(partial(_summaries, quality), find(paths))
    print_rows(_tallied(summaries, outcomes), QUALITY_COLUMNS if quality else COLUMNS, as_json)
    if not outcomes:
        raise Refusal("empty", "no spectrum files were found")
    say(f"{outcomes['read']} read, {outcomes['flat']} flat, {outcomes['refuse']} refused")
    if outcomes["refuse"]:
        raise typer.Exit(1)


def _summaries(with_quality: bool, path: Path) -> list[Summary]:
    scans = read_file(path)
    summaries = summarise(path, scans)
    if with_quality:
        for summary, scan in zip(summaries, scans, strict=True):
            summary |= dict.fromkeys(FIGURES) | _quality(scan)
    return summaries


def _quality(scan: Spectrum | Refusal) -> Summary:
    from maldiwatch.spectra.processing import process, standard_processing
    from maldiwatch.spectra.quality.measures import measure, poor

    if isinstance(scan, Refusal):
        return {}
    try:
        quality = measure(process(scan, standard_processing(scan)))
    except Refusal as refusal:
        return {"poor": refusal.code}
    figures = {name: value for name, value in quality.to_dict().items() if name in FIGURES}
    return {**figures, "poor": (fault := poor(quality)) and fault.code}


def _tallied(files: Iterable[list[Summary]], outcomes: Counter[object]) -> Iterator[Summary]:
    for summaries in files:
        for summary in summaries:
            outcomes[summary["outcome"]] += 1
            if summary["outcome"] == "refuse":
                scan = "" if summary["scan"] is None else f", scan {summary['scan']}"
                say(f"{summary['path']}{scan}: {summary['reason']}")
            yield summary


def _plot(paths: list[Path], scan: int | None, preset: str | None, out: Path) -> None:
    from maldiwatch.models.recipe import load_recipe
    from maldiwatch.spectra.plots import plot_steps, save

    if len(paths) > 1:
        raise UsageError("--plot draws one spectrum: give one path")
    processing = load_recipe(preset).processing if preset else None
    spectrum = read(paths[0], scan)
    try:
        save(plot_steps(spectrum, processing), out)
    except Refusal as refusal:
        raise Refusal(refusal.code, f"{paths[0]}: {refusal.reason}") from None
    say(f"wrote {out}")
