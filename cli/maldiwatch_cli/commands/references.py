"""`maldiwatch references`: where each instrument's peaks usually lie, and its usual quality."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer
from sqlalchemy import Connection

from maldiwatch.errors import Refusal, UsageError
from maldiwatch.files.folders import find
from maldiwatch.senders import LOCAL, Sender
from maldiwatch.spectra.quality.references import Reference
from maldiwatch.spectra.quality.surveys import FIGURES, Survey, summarise, survey
from maldiwatch.spectra.readers import read_file
from maldiwatch.store.spectra import references as stored
from maldiwatch.store.spectra.instruments import list_instruments
from maldiwatch.store.spectra.records import results
from maldiwatch.store.spectra.references import LAST
from maldiwatch_cli.installation import check_site, load_settings, open_store, whoami
from maldiwatch_cli.options import Config, Home, Json, new_app
from maldiwatch_cli.output.printing import print_json, print_rows, say
from maldiwatch_cli.parallel import map_in_order

app = new_app("Build and show instrument references, against which drift is measured.")

STRONGEST = 5

Site = Annotated[str | None, typer.Option(help="The instrument's site, if there are several.")]
Instrument = Annotated[
    str | None, typer.Option(help="Its name at that site, if there are several.")
]
Plot = Annotated[
    Path | None,
    typer.Option(dir_okay=False, help="Draw peaks before and after alignment: .png, .svg or .pdf."),
]


@app.command()
def build(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[PATH]...", help="Spectra to use in place of the stored ones."),
    ] = None,
    site: Site = None,
    instrument: Instrument = None,
    last: Annotated[int, typer.Option(min=1, help="How many stored spectra to use.")] = LAST,
    since: Annotated[
        datetime | None,
        typer.Option(help="Only stored spectra acquired from this time at the site."),
    ] = None,
    afresh: Annotated[
        bool,
        typer.Option(
            "--afresh",
            help="Take these spectra as the new normal, as after a service. Without it, known "
            "kinds keep their masses and usual quality, and drift stays visible.",
        ),
    ] = False,
    plot: Plot = None,
    as_json: Json = False,
    home: Home = None,
    config: Config = None,
) -> None:
    """Build or refresh an instrument's reference. Workers use it at once; no call changes."""
    check_site(site, config, home, may_be_new=True)
    if paths and (since or last != LAST):
        raise UsageError("--last and --since choose among stored spectra: leave out the paths")
    engine = open_store(config, home)
    with engine.connect() as connection:
        sender = _meant(connection, site, instrument)
        since = since and since.replace(tzinfo=load_settings(config, home).clocks.zone(sender.site))
        previous = None if afresh else stored.current_reference(connection, sender)
        surveys, refused = (
            _survey_files(paths) if paths else (_survey_store(connection, sender, last, since), 0)
        )
    reference = summarise(surveys, previous)
    if plot:
        _plot(surveys, reference, plot)
    with engine.begin() as connection:
        stored.add_reference(connection, sender, reference, whoami())
    _describe(sender, reference, as_json)
    if refused:
        raise typer.Exit(1)


@app.command("list")
def list_all(as_json: Json = False, home: Home = None, config: Config = None) -> None:
    """List every version of every instrument's reference, oldest first."""
    clocks = load_settings(config, home).clocks
    with open_store(config, home).connect() as connection:
        versions = stored.list_references(connection)
        current = {(row.site, row.instrument): row.number for row in versions}.values()
        rows = [
            {
                **_summary(
                    Sender(row.site, row.instrument), stored.load_reference(connection, row.id)
                ),
                "built_at": clocks.local(row.built_at, row.site).isoformat(timespec="seconds"),
                "current": row.number in current,
            }
            for row in versions
        ]
    columns = ["id", "site", "instrument", "built_at", "spectra", "kinds", "current", "previous"]
    print_rows(rows, columns, as_json)


@app.command()
def show(
    id: Annotated[
        str | None, typer.Argument(help="A version's id, in place of the instrument's current one.")
    ] = None,
    site: Site = None,
    instrument: Instrument = None,
    plot: Plot = None,
    spectra: Annotated[
        list[Path] | None,
        typer.Option(help="What --plot aligns, in place of the instrument's last stored spectra."),
    ] = None,
    as_json: Json = False,
    home: Home = None,
    config: Config = None,
) -> None:
    """Show a reference's kinds of spectrum, each with its usual quality and strongest peaks."""
    if spectra and not plot:
        raise UsageError("--spectra goes with --plot")
    refused = 0
    with open_store(config, home).connect() as connection:
        sender, reference = _find(connection, id or _meant(connection, site, instrument))
        if plot and spectra:
            surveys, refused = _survey_files(spectra)
            _plot(surveys, reference, plot)
        elif plot:
            _plot(_survey_store(connection, sender, LAST, None), reference, plot)
    _describe(sender, reference, as_json)
    if refused:
        raise typer.Exit(1)


def _meant(connection: Connection, site: str | None, instrument: str | None) -> Sender:
    """What is left out is as for `watch` or, where that is unknown, the only one that fits."""
    usual = Sender(site or LOCAL.site, instrument or LOCAL.instrument)
    known = {Sender(each.site, each.instrument) for each in list_instruments(connection)}
    fitting = {
        each
        for each in known.union(stored.current_reference_ids(connection))
        if site in (None, each.site) and instrument in (None, each.instrument)
    }
    if usual in fitting or not fitting:
        return usual
    if len(fitting) > 1:
        names = ", ".join(sorted(each.account for each in fitting))
        raise UsageError(f"say which instrument, with --site and --instrument: {names}")
    return fitting.pop()


def _find(connection: Connection, wanted: str | Sender) -> tuple[Sender, Reference]:
    """A version by its id, or an instrument's current one."""
    for row in reversed(stored.list_references(connection)):
        owner = Sender(row.site, row.instrument)
        if wanted in (row.id, owner):
            return owner, stored.load_reference(connection, row.id)
    missing = (
        f"{wanted.account} has no reference"
        if isinstance(wanted, Sender)
        else f"there is no reference {wanted!r}"
    )
    raise UsageError(f"{missing}: see `maldiwatch references list`")


def _survey_store(
    connection: Connection, sender: Sender, last: int, since: datetime | None
) -> list[Survey]:
    recent = [results.c.acquired_at >= since] if since else []
    if surveys := survey(stored.routine_spectra(connection, sender, last, *recent)):
        return surveys
    when = f" since {since}" if since else ""
    raise Refusal(
        "few_spectra", f"no good spectra of {sender.account} are stored{when}: name files"
    )


def _survey_files(paths: list[Path]) -> tuple[list[Survey], int]:
    """The usable spectra, and how many were refused."""
    surveys, refused = [], 0
    for usable, reasons in map_in_order(_survey_file, find(paths)):
        surveys += usable
        refused += len(reasons)
        for reason in reasons:
            say(reason)
    serials = sorted({each.serial for each in surveys if each.serial})
    if len(serials) > 1:
        raise UsageError(f"a reference is one instrument's, and these spectra are from {serials}")
    return surveys, refused


def _survey_file(path: Path) -> tuple[list[Survey], list[str]]:
    scans = read_file(path)
    usable = survey(scan for scan in scans if not isinstance(scan, Refusal))
    return usable, [f"{path}: {scan.reason}" for scan in scans if isinstance(scan, Refusal)]


def _plot(surveys: Sequence[Survey], reference: Reference, out: Path) -> None:
    from maldiwatch.spectra.plots import plot_alignment, save

    save(plot_alignment((each.pattern for each in surveys), reference.landmarks), out)
    say(f"wrote {out}")


def _summary(sender: Sender, reference: Reference) -> dict[str, object]:
    return {
        "id": reference.id,
        "site": sender.site,
        "instrument": sender.instrument,
        "spectra": reference.spectra,
        "kinds": len(reference.landmarks),
        "previous": reference.previous,
    }


def _describe(sender: Sender, reference: Reference, as_json: bool) -> None:
    kinds = [
        {
            "kind": number,
            **vars(usual),
            "strongest": " ".join(f"{mz:.0f}" for mz in kind.ranked[:STRONGEST]),
            "landmarks": kind.mz.tolist(),
        }
        for number, (kind, usual) in enumerate(
            zip(reference.landmarks.kinds, reference.usual, strict=True)
        )
    ]
    if as_json:
        print_json({**_summary(sender, reference), "usual": kinds})
        return
    lineage = f", keeping the masses of {reference.previous}" if reference.previous else ""
    say(f"Reference {reference.id} of {sender.account}: {reference.spectra} spectra{lineage}")
    print_rows(kinds, ["kind", "spectra", *FIGURES, "strongest"], False)
