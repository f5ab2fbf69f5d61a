"""`maldiwatch results`: search, export, trace and re-score what the hub has recorded."""

import csv
import gc
import json
from collections.abc import Iterator, Mapping
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from sqlalchemy import ColumnElement, Connection, select

from maldiwatch.errors import Refusal, UsageError
from maldiwatch.labels import SPECIES
from maldiwatch.models.card import Card
from maldiwatch.runtime.service import GARBAGE_OBJECTS
from maldiwatch.store import audit
from maldiwatch.store.labels.findings import labels_by_isolate
from maldiwatch.store.models import registry
from maldiwatch.store.reporting.answers import answers_of
from maldiwatch.store.reporting.outbox import messages_by_isolate
from maldiwatch.store.spectra.isolates import called, isolates
from maldiwatch.store.spectra.records import PAGE, read_results, results, sample_starts_with
from maldiwatch.tables.spreadsheets import as_text
from maldiwatch_cli.installation import check_site, load_settings, open_store, whoami
from maldiwatch_cli.options import Config, Home, Json, new_app
from maldiwatch_cli.output.files import open_private
from maldiwatch_cli.output.printing import print_json, print_rows
from maldiwatch_cli.output.traces import print_trace, summary
from maldiwatch_hub.actions.isolates import isolate_token
from maldiwatch_hub.clocks import Clocks
from maldiwatch_hub.reporting import tracing
from maldiwatch_hub.settings import DEFAULT_SITE, Sites, every_site

app = new_app("Search, export, trace and re-score results.")

Sample = Annotated[str | None, typer.Option(help="Only sample ids that start like this.")]
Site = Annotated[str | None, typer.Option(help="Only this site.")]
Instrument = Annotated[str | None, typer.Option(help="Only this instrument.")]
Run = Annotated[str | None, typer.Option(help="Only this run.")]
OutcomeOption = Annotated[
    Literal["read", "flat", "refuse"] | None, typer.Option(help="Only these.")
]
Since = Annotated[datetime | None, typer.Option(help="Only spectra from this time at their site.")]
Until = Annotated[datetime | None, typer.Option(help="Only spectra acquired before this time.")]

COLUMNS = (
    *("result_id", "acquired", "instrument", "sample_id", "isolate_id", "spot"),
    *("outcome", "answers"),
)
RESULT_CELLS = (
    *("result_id", "id", "scan", "site", "instrument", "run", "spot", "sample_id", "assigned_id"),
    *("role", "isolate_id", "acquired_at", "backfill", "outcome", "reference", "software", "path"),
)
ANSWER_CELLS = ("status", "label", "reason")
REPORTED_CELLS = ("answer", "to")
PREDICTION_CELLS = ("model", "model_hash", "target", "status", "label", "shift_ppm")


@app.command("list")
def list_results(
    sample: Sample = None,
    site: Site = None,
    instrument: Instrument = None,
    run: Run = None,
    outcome: OutcomeOption = None,
    since: Since = None,
    until: Until = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Only the latest so many.")] = None,
    as_json: Json = False,
    home: Home = None,
    config: Config = None,
) -> None:
    """List results, in the order in which they were recorded."""
    check_site(site, config, home)
    clocks = load_settings(config, home).clocks
    where = _where(sample, clocks.sites, site=site, instrument=instrument, run=run, outcome=outcome)
    where += clocks.between(results.c.acquired_at, results.c.site, since, until)
    with open_store(config, home).connect() as connection:
        latest = select(results.c.id).where(*where).order_by(results.c.id.desc())
        after = connection.scalar(latest.offset(limit).limit(1)) if limit else None
        rows = _rows(connection, where, clocks, after or 0)
        print_rows(rows if as_json else (summary(row, clocks) for row in rows), COLUMNS, as_json)


@app.command()
def export(
    out: Annotated[Path, typer.Option(dir_okay=False, help="F.csv, F.json or F.jsonl.")],
    sample: Sample = None,
    site: Site = None,
    instrument: Instrument = None,
    run: Run = None,
    outcome: OutcomeOption = None,
    since: Since = None,
    until: Until = None,
    home: Home = None,
    config: Config = None,
) -> None:
    """Write results to a file. A CSV file has a row for each prediction."""
    check_site(site, config, home)
    form = out.suffix.lower()
    if form not in (".csv", ".json", ".jsonl"):
        raise UsageError(f"{out}: the name must end in .csv, .json or .jsonl")
    clocks = load_settings(config, home).clocks
    where = _where(sample, clocks.sites, site=site, instrument=instrument, run=run, outcome=outcome)
    where += clocks.between(results.c.acquired_at, results.c.site, since, until)
    with open_store(config, home).connect() as connection:
        _write(_rows(connection, where, clocks), out, form, registry.load_cards(connection))


@app.command()
def trace(
    name: Annotated[
        str, typer.Argument(metavar="ID", help="MSH-10, OBR-3, a sample id or a result's id.")
    ],
    site: Site = None,
    recompute: Annotated[
        bool, typer.Option("--recompute", help="Score the originals again, and compare.")
    ] = False,
    as_json: Json = False,
    home: Home = None,
    config: Config = None,
) -> None:
    """Follow a report back to its files, models, references and software."""
    check_site(site, config, home)
    settings = load_settings(config, home)
    with open_store(config, home).connect() as connection:
        traces: list[dict[str, Any]] = [
            tracing.trace(connection, i, settings.sites) | {"seen": isolate_token(i)}
            for i in tracing.find_isolates(connection, name, site, settings.sites)
        ]
        if recompute:
            from maldiwatch_hub.reporting import rescoring

            conditions = settings.worker.conditions_for
            for found in traces:
                ids = [result["result_id"] for result in found["results"]]
                found["recomputed"] = list(rescoring.recompute(connection, ids, conditions))
    for found in traces:
        (print_json if as_json else print_trace)(found)
    if not all(check["same"] for found in traces for check in found.get("recomputed", ())):
        raise Refusal("differs", "some predictions differ, or could not be computed again")


@app.command()
def rescore(
    models: Annotated[list[str], typer.Option("--model", help="A registered model. Repeatable.")],
    sample: Sample = None,
    site: Site = None,
    instrument: Instrument = None,
    run: Run = None,
    since: Since = None,
    until: Until = None,
    as_json: Json = False,
    home: Home = None,
    config: Config = None,
) -> None:
    """Score the archive with models that have not seen it. No report changes."""
    check_site(site, config, home)
    from maldiwatch_cli.rescoring import rescore_archive

    engine, settings = open_store(config, home), load_settings(config, home)
    with engine.begin() as connection:
        hashes = list(dict.fromkeys(registry.find_model(connection, name).hash for name in models))
        for key in hashes:
            audit.note(connection, whoami(), "rescore", f"model {key}", site=site)
    where = _where(sample, settings.sites, site=site, instrument=instrument, run=run)
    where += settings.clocks.between(results.c.acquired_at, results.c.site, since, until)
    rescore_archive(engine, settings, hashes, where, as_json)


def _where(sample: str | None, sites: Sites, **equal: str | None) -> list[ColumnElement[bool]]:
    where = [results.c[name] == value for name, value in equal.items() if value is not None]
    if sample:
        named = select(isolates.c.id).where(called(sample, every_site(sites)))
        where.append(sample_starts_with(sample) | results.c.isolate_id.in_(named))
    return where


def _rows(
    connection: Connection, where: list[ColumnElement[bool]], clocks: Clocks, after: int = 0
) -> Iterator[dict[str, Any]]:
    gc.set_threshold(GARBAGE_OBJECTS)
    rows = read_results(connection, *where, after=after)
    while page := list(islice(rows, PAGE)):
        ids = {record.isolate_id for record, _ in page} - {None}
        answers, labels = answers_of(connection, ids), labels_by_isolate(connection, ids)
        messages = messages_by_isolate(connection, ids)
        for row in tracing.describe_results(connection, page, clocks):
            key, site = row["isolate_id"], clocks.sites.get(row["site"], DEFAULT_SITE)
            yield row | {
                "isolate_answers": tracing.describe_answers(answers[key]),
                "reported": tracing.describe_reported(messages[key], site.test_lis),
                "labels": labels[key],
            }


def _write(rows: Iterator[dict[str, Any]], out: Path, form: str, cards: Mapping[str, Card]) -> None:
    with open_private(out) as file:
        if form == ".csv":
            table = csv.writer(file)
            table.writerow(
                [
                    *RESULT_CELLS,
                    *PREDICTION_CELLS,
                    "probabilities",
                    "reason",
                    "set_aside",
                    *(f"isolate_{name}" for name in ANSWER_CELLS),
                    *(f"reported_{name}" for name in REPORTED_CELLS),
                    "laboratory_result",
                    "laboratory_species",
                ]
            )
            table.writerows(cells for row in rows for cells in _cells(row, cards))
        elif form == ".jsonl":
            file.writelines(f"{json.dumps(row)}\n" for row in rows)
        else:
            file.write("[")
            file.writelines(f"{',' if n else ''}\n{json.dumps(row)}" for n, row in enumerate(rows))
            file.write("\n]\n")


def _cells(row: dict[str, Any], cards: Mapping[str, Card]) -> Iterator[list[object]]:
    of_isolate = {answer["model_hash"]: answer for answer in row["isolate_answers"]}
    reported = {said["model_hash"]: said for said in row["reported"]}
    shared = [as_text(row[name]) for name in RESULT_CELLS]
    for answer in row["predictions"] or [{}]:
        key = answer.get("model_hash")
        own = (
            *map(answer.get, PREDICTION_CELLS),
            json.dumps(answer["probabilities"]) if answer else None,
            answer.get("reason") or row["reason"],
            row["set_aside"],
            *map(of_isolate.get(key, {}).get, ANSWER_CELLS),
            *map(reported.get(key, {}).get, REPORTED_CELLS),
            row["labels"].get(cards[key].purpose.target) if key in cards else None,
            row["labels"].get(SPECIES),
        )
        yield [*shared, *map(as_text, own)]
