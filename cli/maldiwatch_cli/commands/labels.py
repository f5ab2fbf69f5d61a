import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from maldiwatch.errors import Refusal, UsageError
from maldiwatch.labels import MIXED, SPECIES
from maldiwatch.laboratory.files import read_parts
from maldiwatch.laboratory.reading import Reading
from maldiwatch.laboratory.summary import Summary
from maldiwatch.senders import LOCAL
from maldiwatch_cli.installation import known_sites, load_settings, open_store
from maldiwatch_cli.label_options import Dates, SampleColumn, SiteName, UniqueIds, source_site
from maldiwatch_cli.options import Config, Home, Json, new_app
from maldiwatch_cli.output.printing import print_rows, say
from maldiwatch_cli.site_names import refuse_misspelt, refuse_unknown

app = new_app("Import laboratory results, and see what they were linked to.")

COLUMNS = ("sample_id", "isolate", "organism", "target", "value")


@app.command("import")
def import_files(
    files: Annotated[list[Path], typer.Argument(help="HL7 files, tables or Biotyper reports.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the labels only.")] = False,
    site: SiteName = None,
    dates: Dates = None,
    sample_column: SampleColumn = None,
    unique_ids: UniqueIds = False,
    as_json: Json = False,
    home: Home = None,
    config: Config = None,
) -> None:
    """Read species, susceptibility and clone results, and link them to spectra."""
    if missing := next((file for file in files if not file.exists()), None):
        raise UsageError(f"{missing}: no such file")
    settings = load_settings(config, home)
    engine = None if dry_run else open_store(config, home)
    known = known_sites(config, home) if engine else settings.site_names
    site = _choose(site, known or {LOCAL.site}, dry_run)
    source = source_site(settings, site, dates, sample_column)
    refused = False
    for file in files:
        summary = Summary()
        try:
            for part in read_parts(file, source):
                summary.add(part)
                if engine:
                    from maldiwatch_hub.labels.intake import import_reading

                    import_reading(engine, source, part, file.name, summary, unique_ids=unique_ids)
                if as_json:
                    sys.stdout.writelines(f"{json.dumps(row)}\n" for row in _rows(file, part))
                elif dry_run and part.findings:
                    print_rows(_rows(file, part), COLUMNS, as_json)
        except Refusal as refusal:
            refused = True
            say(refusal.reason)
            continue
        sys.stdout.flush()
        say(f"{file}: " + "\n".join(summary.lines()))
        refused |= bool(summary.refused)
    if engine:
        from maldiwatch_hub.reporting.job import recount_all

        recount_all(engine, settings.sites)
    raise typer.Exit(int(refused))


@app.command("list")
def list_labels(
    sample: Annotated[str, typer.Argument(help="The start of an accession.")] = "",
    as_json: Json = False,
    home: Home = None,
    config: Config = None,
) -> None:
    """Show the labels that stand for isolates with a spectrum."""
    from maldiwatch.store.labels.findings import linked_labels

    with open_store(config, home).connect() as connection:
        print_rows(linked_labels(connection, sample), ("site", *COLUMNS), as_json)


@app.command("files")
def list_files(
    limit: Annotated[int, typer.Option(min=1, max=10**6)] = 20,
    as_json: Json = False,
    home: Home = None,
    config: Config = None,
) -> None:
    """Show what became of the latest files in the watched folders."""
    from maldiwatch.store.labels.label_files import latest_files

    with open_store(config, home).connect() as connection:
        files = latest_files(connection, limit)
    clocks = load_settings(config, home).clocks
    rows = [
        {**clocks.localise(file._asdict()), "summary": line}
        if at == 0
        else dict.fromkeys(file._fields, "") | {"summary": line}
        for file in files
        for at, line in enumerate([file.summary] if as_json else file.summary.split("\n"))
    ]
    print_rows(rows, ("imported_at", "site", "name", "outcome", "summary"), as_json)


def _choose(asked: str | None, known: set[str], dry_run: bool) -> str:
    if asked is not None:
        # A dry run does not open the database, which may know more sites.
        (refuse_misspelt if dry_run else refuse_unknown)(asked, known)
        return asked
    if len(known) > 1 and not dry_run:
        raise UsageError(f"say whose results these are with --site: {', '.join(sorted(known))}")
    return known.pop() if len(known) == 1 else LOCAL.site


def _rows(file: Path, reading: Reading) -> Iterator[dict[str, object]]:
    """Beside drug results the species is a field, and not a line of its own."""
    for finding in reading.findings:
        about = {
            "sample_id": finding.sample_id,
            "isolate": finding.number,
            "organism": finding.organism,
        }
        for label in finding.labels:
            if label.value not in (None, MIXED) and (
                reading.species_only or label.target != SPECIES
            ):
                yield {**about, "target": label.target, "value": label.value, "file": str(file)}
