"""`train --panel`: fills a folder with models, their reports and one overview."""

import json
from collections.abc import Mapping, Sequence
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

import typer
from threadpoolctl import threadpool_limits

from maldiwatch.errors import Refusal, UsageError
from maldiwatch.models.recipe import Recipe, load_recipe
from maldiwatch_cli.output.printing import print_rows, say
from maldiwatch_cli.parallel import map_in_order, map_jobs
from maldiwatch_cli.training_options import check_writable, say_what_was_read, with_bar, write_whole
from maldiwatch_trainer.datasets.dataset import Request
from maldiwatch_trainer.datasets.reading.archive import Archive
from maldiwatch_trainer.datasets.reading.spectra import load_archive
from maldiwatch_trainer.export.cards import SIMULATED
from maldiwatch_trainer.panel.plan import Entry, plan_panel
from maldiwatch_trainer.panel.shared_features import SharedFeatures
from maldiwatch_trainer.panel.training import Outcome, shared_view, train_entry
from maldiwatch_trainer.report import overview

Line = dict[str, Any]

OVERVIEW = "overview.html"


@dataclass(frozen=True)
class PanelFolder:
    """Each finished entry leaves a record, from which an interrupted run goes on."""

    path: Path

    @property
    def records(self) -> Path:
        return self.path / ".panel"

    def files(self, name: str) -> tuple[Path, Path]:
        return self.path / f"{name}.onnx", self.path / f"{name}.html"

    def recall(self, name: str, digest: str) -> Line | None:
        with suppress(OSError, ValueError, KeyError):
            record = json.loads((self.records / f"{name}.json").read_bytes())
            line: Line = record["line"]
            whole = line["reason"] or all(file.is_file() for file in self.files(name))
            if record["digest"] == digest and whole:
                model, report = (None, None) if line["reason"] else map(str, self.files(name))
                return line | {"model": model, "report": report}
        return None

    def keep(self, name: str, digest: str, outcome: Outcome) -> None:
        record = self.records / f"{name}.json"
        if outcome.trained:
            model, report = self.files(name)
            write_whole(report, outcome.trained.report().encode())
            write_whole(record, b"{}")  # From here on the files are known to be the panel's.
            write_whole(model, outcome.trained.model)
        write_whole(record, json.dumps({"digest": digest, "line": outcome.line}).encode())

    def set_aside(self, current: set[str]) -> None:
        """Move away an earlier run's models, which `models add DIR/*.onnx` would take."""
        for record in self.records.glob("*.json"):
            if record.stem not in current:
                for file in filter(Path.is_file, self.files(record.stem)):
                    (self.path / "earlier").mkdir(exist_ok=True)
                    file.replace(self.path / "earlier" / file.name)
                record.unlink()


def run_panel(
    data: Path,
    request: Request,
    recipe: Recipe,
    settings: Mapping[str, Any],
    targets: Sequence[str],
    organism: str | None,
    out: Path,
    seed: int,
    as_json: bool,
) -> NoReturn:
    """Exits with status 1 if a labelled file could not be read, or if there is no model at all."""
    if out.suffix.lower() == ".onnx" or out.is_file():
        raise UsageError(f"several targets give several models: --out names a folder, not {out}")
    if not data.is_dir():
        raise UsageError(f"a panel is trained on a folder of spectra, which {data} is not")
    check_writable(out / OVERVIEW)
    common = {k: v for k, v in settings.items() if k.startswith(("validation.", "processing."))}
    archive = load_archive(data, request, recipe, map_in_order, with_bar)
    say_what_was_read(archive.labels.matching, archive.left_out)
    species_recipe = load_recipe("species").changed(common)
    entries = plan_panel(archive, request, recipe, species_recipe, targets, organism)
    lines = _train(archive, entries, recipe, out, seed)
    _print(lines, as_json)
    for warning in _warnings(archive):
        say(f"Warning: {warning}")
    models = sum(bool(line["model"]) for line in lines)
    say(f"{models} of {len(lines)} targets have a model. See {out / OVERVIEW}.")
    raise typer.Exit(not models or any(item.unreadable for item in archive.left_out))


def _train(
    archive: Archive, entries: Sequence[Entry], recipe: Recipe, out: Path, seed: int
) -> list[Line]:
    folder, view = PanelFolder(out), shared_view(archive, recipe)
    tried = sum(entry.dataset is not None for entry in entries)
    digests = {entry.name: entry.digest(view.keys, tried, seed) for entry in entries}
    due = [entry for entry in entries if not folder.recall(entry.name, digests[entry.name])]
    try:
        folder.records.mkdir(exist_ok=True)
        folder.set_aside(digests.keys() - {entry.name for entry in due})
        (out / OVERVIEW).unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"cannot write {error.filename}: {error.strerror}") from None
    source = archive.source
    if source.takes == "spectra" and any(entry.dataset for entry in due):
        source = SharedFeatures(source, view, with_bar)

    def work(entry: Entry) -> None:
        folder.keep(entry.name, digests[entry.name], train_entry(entry, source, tried, seed))

    import_module("maldiwatch_trainer.report.reports")  # Once, and not in each process.
    # Longest first, so that no core waits at the end. Each core has a process, and so one thread.
    due.sort(key=lambda entry: -len(entry.dataset or ()))
    doing = f"Working on {len(due)} of {len(entries)} targets"
    try:
        with threadpool_limits(1):
            list(with_bar(map_jobs(work, due), doing, len(due)))
    except BrokenProcessPool:
        advice = "give the same command to go on, under `taskset` to use fewer cores"
        raise Refusal("killed", f"a process was killed, perhaps for memory: {advice}") from None
    lines = [line for name, digest in digests.items() if (line := folder.recall(name, digest))]
    if len(lines) < len(entries):
        raise UsageError(f"{out} was changed meanwhile: give each run a folder of its own")
    write_whole(out / OVERVIEW, overview.overview(lines, _warnings(archive)).encode())
    return lines


def _warnings(archive: Archive) -> list[str]:
    warnings = list(archive.warnings)
    if archive.left_out:
        warnings.append(f"Unreadable, flat or poor spectra left out: {len(archive.left_out)}.")
    if any((origin.instrument or "").startswith(SIMULATED) for origin in archive.source.origins):
        warnings.append("The spectra are simulated: this says nothing about real isolates.")
    return warnings


def _print(lines: Sequence[Line], as_json: bool) -> None:
    rows = [
        {
            **line,
            "isolates": overview.counts(line),
            "AUC": overview.auc(line),
            "called": overview.called(line),
            "outcome": line["reason"].partition(": p ")[0] if line["reason"] else line["model"],
        }
        for line in lines
    ]
    columns = "organism", "target", "isolates", "AUC", "called", "outcome"
    print_rows(lines if as_json else rows, columns, as_json)
