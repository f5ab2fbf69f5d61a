"""`maldiwatch clusters`: what the hub has noticed, and what a person can do about it."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from sqlalchemy import select

from maldiwatch.store.spectra.clones import cases
from maldiwatch.store.spectra.clusters import SUMMARY, State, clusters, get_cluster, members
from maldiwatch_cli.acting import Reason, Remark, Seen, act_on
from maldiwatch_cli.installation import check_site, load_settings, open_store
from maldiwatch_cli.options import Config, Home, Json, new_app
from maldiwatch_cli.output.files import open_private
from maldiwatch_cli.output.printing import print_rows, say
from maldiwatch_cli.stored_isolates import Species, check_clone_now
from maldiwatch_hub.actions import clusters as acts
from maldiwatch_hub.line_lists import line_list, write_csv

app = new_app("List and export the clusters that a running hub has found, and act on them.")

COLUMNS = ("id", "site", "species", "state", "patients", "first_at", "last_at", "seen")
LINE_COLUMNS = ("sample_id", "patient_id", "repeat", "acquired_at", "plate", "indistinguishable")

Number = Annotated[
    int, typer.Argument(metavar="CLUSTER", min=1, max=2**63 - 1, help="Its `clusters list` id.")
]


@app.command("list")
def list_clusters(
    site: Annotated[str | None, typer.Option(help="Only this site.")] = None,
    state: Annotated[State | None, typer.Option(help="Only clusters in this state.")] = None,
    as_json: Json = False,
    home: Home = None,
    config: Config = None,
) -> None:
    """List the clusters, oldest first."""
    check_site(site, config, home)
    clocks = load_settings(config, home).clocks
    wanted = {key: value for key, value in {"site": site, "state": state}.items() if value}
    with open_store(config, home).connect() as connection:
        found = connection.execute(select(*SUMMARY).filter_by(**wanted).order_by(clusters.c.id))
        rows = [clocks.localise(row._asdict()) | {"seen": acts.cluster_token(row)} for row in found]
    print_rows(rows, COLUMNS, as_json)


@app.command()
def export(
    cluster: Number,
    out: Annotated[Path | None, typer.Option(dir_okay=False, help="A CSV file to write.")] = None,
    as_json: Json = False,
    home: Home = None,
    config: Config = None,
) -> None:
    """Print or write a cluster's line list: a row for each isolate."""
    clocks = load_settings(config, home).clocks
    with open_store(config, home).connect() as connection:
        lines = line_list(connection, get_cluster(connection, cluster), clocks)
    if out is None:
        print_rows((line._asdict() for line in lines), LINE_COLUMNS, as_json)
        return
    with open_private(out) as file:
        write_csv(lines, file)
    say(f"Wrote {len(lines):,} isolates to {out}.")


@app.command()
def acknowledge(
    cluster: Number,
    reason: Remark = None,
    seen: Seen = None,
    home: Home = None,
    config: Config = None,
) -> None:
    """Say that someone is looking into a cluster, which ends its alert."""
    act_on([cluster], acts.acknowledge, reason, seen, config, home)


@app.command()
def dismiss(
    cluster: Number, reason: Reason, seen: Seen = None, home: Home = None, config: Config = None
) -> None:
    """Say that a cluster is no outbreak, which ends its alert."""
    act_on([cluster], acts.dismiss, reason, seen, config, home)


@app.command()
def watch(
    cluster: Number,
    name: Annotated[str, typer.Option(help="What to call the clone.")],
    species: Species = None,
    reason: Remark = None,
    seen: Seen = None,
    home: Home = None,
    config: Config = None,
) -> None:
    """Watch for a clone whose members are each patient's first isolate in a cluster."""
    act_on([cluster], partial(acts.watch, name=name, species=species), reason, seen, config, home)
    its = select(members.c.isolate_id).filter_by(cluster_id=cluster)
    check_clone_now(open_store(config, home), cases.c.isolate_id.in_(its))
