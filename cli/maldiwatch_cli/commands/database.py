"""`maldiwatch database`: upgrade, backup, restore, retention and the audit trail."""

from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from sqlalchemy import select

from maldiwatch.errors import UsageError
from maldiwatch.store import audit
from maldiwatch.store.admin import backups, retention, roles
from maldiwatch.store.columns import now
from maldiwatch.store.schema import REVISIONS
from maldiwatch_cli.installation import check_site, load_settings, open_store, whoami
from maldiwatch_cli.options import Config, Home, Json, new_app
from maldiwatch_cli.output.printing import print_rows, say
from maldiwatch_hub.reporting.job import recount_all

app = new_app("Upgrade, back up, restore and prune the database, and read its audit trail.")

MAX_DAYS = 36500


@app.command()
def upgrade(
    worker_role: Annotated[
        str | None, typer.Option(help="A PostgreSQL role to let read what a worker needs.")
    ] = None,
    home: Home = None,
    config: Config = None,
) -> None:
    """Create the tables, or bring them up to this version. Safe to repeat."""
    engine = open_store(config, home)
    with engine.begin() as connection:
        if worker_role:
            roles.admit_worker(connection, worker_role)
    recount_all(engine, load_settings(config, home).sites)
    say(f"The database is at revision {REVISIONS[-1]}.")


@app.command()
def backup(
    file: Annotated[Path, typer.Argument(help="A new file, or a folder for dated files.")],
    keep: Annotated[
        int | None, typer.Option(min=1, help="In a folder, then delete all but the newest so many.")
    ] = None,
    home: Home = None,
    config: Config = None,
) -> None:
    """Write the whole database to one new file. The services may go on running."""
    if file.is_dir():
        file /= f"maldiwatch-{now():%Y%m%dT%H%M%SZ}.db"
    elif keep:
        raise UsageError(f"--keep needs a folder, and {file} is none")
    backups.back_up(open_store(config, home), file)
    say(f"Wrote {file} ({file.stat().st_size / 1e6:,.1f} MB).")
    if keep:
        dated = sorted(set(file.parent.glob("maldiwatch-????????T??????Z.db")) - {file})
        for old in dated[::-1][keep - 1 :]:
            old.unlink()


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)],
    home: Home = None,
    config: Config = None,
) -> None:
    """Fill a new, empty database from a backup. Every outbox starts paused."""
    paused = backups.restore(file, engine := open_store(config, home), actor=whoami())
    recount_all(engine, load_settings(config, home).sites)
    say(f"Restored {file}.")
    for site in paused:
        say(f"The outbox of {site} is paused until `maldiwatch reports resume {site} --reason R`.")


@app.command()
def prune(
    originals_days: Annotated[
        int | None,
        typer.Option(min=1, max=MAX_DAYS, help="Delete older files, unless training can use them."),
    ] = None,
    results_days: Annotated[
        int | None,
        typer.Option(min=30, max=MAX_DAYS, help="Delete older results, and all that is theirs."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count.")] = False,
    home: Home = None,
    config: Config = None,
) -> None:
    """Delete what was received more than so many days ago. Models and the audit trail stay."""
    if not (originals_days or results_days):
        raise UsageError("say what to keep, with --originals-days or --results-days")
    engine = open_store(config, home)
    named = load_settings(config, home).trainer.species_isolates
    for what, days, remove in (
        ("results", results_days, retention.prune_results),
        ("originals", originals_days, partial(retention.prune_originals, species_isolates=named)),
    ):
        if days:
            count = remove(engine, now() - timedelta(days), dry_run=dry_run)
            say(f"{'Would delete' if dry_run else 'Deleted'} {count:,} {what}.")
            if not dry_run:
                with engine.begin() as connection:
                    audit.note(connection, whoami(), "prune", what, days=days, count=count)


@app.command("audit")
def show_audit(
    site: Annotated[str | None, typer.Option(help="Only this site's entries.")] = None,
    as_json: Json = False,
    home: Home = None,
    config: Config = None,
) -> None:
    """Print the audit trail, oldest first."""
    check_site(site, config, home, may_be_new=True)
    clocks = load_settings(config, home).clocks
    query = select(audit.audit).order_by(audit.audit.c.id).execution_options(yield_per=1000)
    with open_store(config, home).connect() as connection:
        entries = connection.execute(query.filter_by(site=site) if site else query)
        rows = (clocks.localise(entry._asdict()) for entry in entries)
        print_rows(rows, ("at", "actor", "action", "site", "subject", "reason"), as_json)
