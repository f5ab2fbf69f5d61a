"""The installation's isolates for `similar`, `clones` and `clusters`."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer
from sqlalchemy import ColumnElement, Connection, Engine, select

from maldiwatch.errors import UsageError
from maldiwatch.laboratory.samples import fold
from maldiwatch.store.spectra.clones import cases, clones
from maldiwatch.store.spectra.isolates import Isolate, get_isolate, sample_id_of
from maldiwatch_cli.installation import check_site, is_unmade, load_settings, open_store
from maldiwatch_cli.output.printing import say
from maldiwatch_hub.collection.catching_up import catch_up
from maldiwatch_hub.collection.listing import list_clones
from maldiwatch_hub.collection.watching import Watching
from maldiwatch_hub.reporting.tracing import find_isolates
from maldiwatch_hub.settings import Sites

Species = Annotated[str | None, typer.Option(help="For training, if nothing names it.")]


def open_collection(
    site: str | None, config: Path | None, home: Path | None
) -> tuple[Engine, Sites]:
    settings = load_settings(config, home)
    if is_unmade(settings.database):
        raise UsageError("this installation has no isolates yet: check --home or --config")
    check_site(site, config, home)
    catch_up(engine := open_store(config, home), settings.sites, say)
    return engine, settings.sites


def find_isolate(connection: Connection, name: str, site: str | None, sites: Sites) -> Isolate:
    """The one isolate that a sample id means. "isolate:12" means the one with that number."""
    if numbered := re.fullmatch(r"isolate:([0-9]{1,18})", name):
        found = [get_isolate(connection, int(numbered[1]))]
    else:
        found = list(find_isolates(connection, name, site, sites))
    found = [each for each in found if fold(sample_id_of(each)) == fold(name)] or found
    if len(found) > 1:
        choices = (
            f"isolate:{i.id} ({sample_id_of(i)} at {i.site}, {i.first_at:%Y-%m-%d})" for i in found
        )
        hint = "give --site, or " if len({each.site for each in found}) > 1 else ""
        raise UsageError(f"{name!r} is several isolates: {hint}name one of {', '.join(choices)}")
    return found[0]


def check_clone_now(engine: Engine, which: ColumnElement[bool]) -> None:
    """Compare at once, so that a watch that can find nothing does not pass for a working one."""
    Watching(engine).check_clones()
    with engine.connect() as connection:
        theirs = clones.c.id.in_(select(cases.c.clone_id).where(which))
        warn_of_blind_clones(list_clones(connection, theirs, limit=1))


def warn_of_blind_clones(listed: Sequence[Mapping[str, Any]]) -> None:
    for clone in listed:
        if clone["problem"]:
            say(f"Warning: nothing can match clone {clone['id']}, because {clone['problem']}.")
