"""`maldiwatch clones`: watch for a clone, and decide on its matches."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

import typer

from maldiwatch.store.spectra.clones import Standing, cases, get_clone
from maldiwatch.store.spectra.clones import clones as clone_table
from maldiwatch_cli.acting import Reason, Remark, Seen, act_on
from maldiwatch_cli.options import Config, Home, Json, new_app
from maldiwatch_cli.output.printing import print_rows
from maldiwatch_cli.stored_isolates import (
    Species,
    check_clone_now,
    find_isolate,
    open_collection,
    warn_of_blind_clones,
)
from maldiwatch_hub.actions import clones
from maldiwatch_hub.actions.acting import Act
from maldiwatch_hub.clocks import Clocks
from maldiwatch_hub.collection.listing import list_cases, list_clones

app = new_app("Watch for a clone, and confirm or reject its matches. None of it goes to the LIS.")

COLUMNS = (
    *("id", "site", "name", "members", "undecided", "earlier", "confirmed", "rejected"),
    *("ended_at", "seen"),
)
OF_A_CASE = ("sample_id", "first_at", "standing", "similarity", "seen", "note")

Site = Annotated[str | None, typer.Option(help="Only this site.")]
Limit = Annotated[int, typer.Option(min=1, help="Only the latest so many.")]
Number = Annotated[
    int, typer.Argument(metavar="CLONE", min=1, max=2**63 - 1, help="Its number in `clones list`.")
]
Samples = Annotated[list[str], typer.Argument(metavar="SAMPLE_ID...")]


@app.command("list")
def list_all(
    site: Site = None,
    limit: Limit = 1000,
    as_json: Json = False,
    home: Home = None,
    config: Config = None,
) -> None:
    """List the clones, and count their members and matches."""
    engine, sites = open_collection(site, config, home)
    with engine.connect() as connection:
        rows = list_clones(connection, *([clone_table.c.site == site] if site else []), limit=limit)
    print_rows(map(Clocks(sites).localise, rows), COLUMNS, as_json)
    warn_of_blind_clones(rows)


@app.command()
def show(
    clone: Number,
    limit: Limit = 1000,
    as_json: Json = False,
    home: Home = None,
    config: Config = None,
) -> None:
    """List a clone's members and matches, newest first."""
    engine, sites = open_collection(None, config, home)
    with engine.connect() as connection:
        this = clone_table.c.id == get_clone(connection, clone).id
        rows = map(Clocks(sites).localise, list_cases(connection, this, limit=limit))
        print_rows(rows if as_json else map(_with_note, rows), OF_A_CASE, as_json)
        warn_of_blind_clones(list_clones(connection, this, limit=1))


@app.command()
def watch(
    samples: Samples,
    name: Annotated[str, typer.Option(help="What to call the clone.")],
    species: Species = None,
    site: Annotated[str | None, typer.Option(help="The site of these sample ids.")] = None,
    reason: Remark = None,
    seen: Seen = None,
    home: Home = None,
    config: Config = None,
) -> None:
    """Name one or more isolates as a clone, and flag later ones that are indistinguishable."""
    engine, sites = open_collection(site, config, home)
    with engine.connect() as connection:
        ids = [find_isolate(connection, sample, site, sites).id for sample in samples]
    act_on([ids], partial(clones.watch, name=name, species=species), reason, seen, config, home)
    check_clone_now(engine, cases.c.isolate_id == ids[0])


def _on_cases(action: Callable[[Act, int, int], str]) -> Callable[..., None]:
    def command(
        clone: Number,
        samples: Samples,
        reason: Remark = None,
        seen: Seen = None,
        home: Home = None,
        config: Config = None,
    ) -> None:
        engine, sites = open_collection(None, config, home)
        with engine.connect() as connection:
            site = get_clone(connection, clone).site
            ids = [find_isolate(connection, sample, site, sites).id for sample in samples]
        act_on(ids, lambda act, key: action(act, clone, key), reason, seen, config, home)
        check_clone_now(engine, cases.c.clone_id == clone)

    return command


for verb, action in clones.CASE_ACTS.items():
    app.command(verb, help=action.__doc__)(_on_cases(action))


@app.command()
def end(
    clone: Number, reason: Reason, seen: Seen = None, home: Home = None, config: Config = None
) -> None:
    """Stop watching for a clone. Its labels stay."""
    act_on([clone], clones.end_watch, reason, seen, config, home)


def _with_note(case: dict[str, Any]) -> dict[str, Any]:
    earlier = case["standing"] == Standing.UNDECIDED and not case["later"]
    note = "no spot counts" if not case["counts"] else "earlier" if earlier else ""
    return case | {"similarity": case["similarity"] and f"{case['similarity']:.3f}", "note": note}
