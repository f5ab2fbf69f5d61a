"""`maldiwatch similar`: rank isolates, spectra or table rows by similarity to one isolate."""

import os
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from maldiwatch.errors import Refusal, UsageError
from maldiwatch_cli.options import Config, Home, Json, new_app
from maldiwatch_cli.output.printing import print_rows, say

if TYPE_CHECKING:
    from maldiwatch.similarity.metric import Metric
    from maldiwatch.similarity.ranking import Ranking
    from maldiwatch_cli.peak_files import Entry

SHOWN = "similarity", "sample_id", "path", "scan", "note"
OF_AN_ISOLATE = "similarity", "sample_id", "acquired_at", "instrument", "note"
NEAREST = 20

app = new_app()


@app.command()
def main(
    index: Annotated[
        str,
        typer.Argument(
            help="One isolate: its sample id or, with --among, a spectrum, a folder or a table."
        ),
    ],
    among: Annotated[
        list[Path] | None,
        typer.Option(metavar="DATA", help="A folder of spectra, or a table. May be repeated."),
    ] = None,
    site: Annotated[str | None, typer.Option(help="The site of that sample id.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="How many isolates to list: 20.")] = None,
    as_json: Json = False,
    home: Home = None,
    config: Config = None,
) -> None:
    """Rank the installation's isolates, or spectra or table rows, by similarity to one isolate."""
    if among and (site or limit):
        raise UsageError("--site and --limit are for the installation's isolates, not for --among")
    if among:
        compare_files(Path(index), among, as_json)
    else:
        compare_isolates(index, site, limit or NEAREST, as_json, config, home)


def compare_isolates(
    name: str, site: str | None, limit: int, as_json: bool, config: Path | None, home: Path | None
) -> None:
    from maldiwatch.store.spectra.collection import any_unfilled
    from maldiwatch_cli.stored_isolates import find_isolate, open_collection
    from maldiwatch_hub.clocks import Clocks
    from maldiwatch_hub.collection import searching
    from maldiwatch_hub.collection.census import Census
    from maldiwatch_hub.collection.indexing import update_index
    from maldiwatch_hub.collection.populations import Populations

    try:
        engine, sites = open_collection(site, config, home)
        with engine.connect() as connection:
            isolate = find_isolate(connection, name, site, sites)
    except UsageError as error:
        if os.access(name, os.F_OK):
            raise UsageError(f"to compare {name} with other files, give --among DATA") from error
        raise
    with engine.connect() as connection:
        index = searching.read_index(connection, isolate)
        census = Census.take(connection, isolate.site)
        update_index(connection, census, census.home(*index.cell), threading.Event())
        found = searching.search_from(connection, Populations(), census, index)
        shared = {"site": isolate.site, "threshold": found.metric.threshold}
        nearest = searching.list_nearest(connection, found, index, limit)
        lines = (Clocks(sites).localise(line | shared) for line in nearest)
        print_rows(lines if as_json else map(_isolate_for_people, lines), OF_AN_ISOLATE, as_json)
        say(f"Compared within {found.population} at {isolate.site}.")
        say(describe_threshold(found.metric, found.common))
        if any_unfilled(connection, isolate.site):
            say("Warning: some stored spectra have no peaks yet, so their isolates are missing.")


def compare_files(index: Path, among: Sequence[Path], as_json: bool) -> None:
    from maldiwatch.similarity.ranking import rank_by_similarity
    from maldiwatch_cli.peak_files import read_entries
    from maldiwatch_cli.peak_replicates import choose_batches, group_replicates

    spots = read_index(index)
    entries = read_entries(among, spots[0])
    if not entries:
        raise Refusal("no_spectra", f"no spectra in {', '.join(map(str, among))}")
    usable = [entry for entry in entries if entry.peaks]
    isolates = group_replicates(usable)
    ranking = rank_by_similarity(
        [entry.peaks for entry in spots if entry.peaks],
        [entry.peaks for entry in usable if entry.peaks],
        isolates,
        choose_batches(usable, isolates),
    )
    lines = sorted(_ranked(usable, ranking), key=lambda line: -line["similarity"])
    lines += [_line(entry, ranking) for entry in entries if not entry.peaks]
    print_rows(lines if as_json else map(_for_people, lines), SHOWN, as_json)
    if ranking.same_species.any():
        say(describe_threshold(ranking.metric, ranking.common))
    elif usable:
        say("Nothing here is of the index's species.")
    if len(usable) < len(entries):
        say(f"{len(entries) - len(usable):,} of {len(entries):,} could not be compared.")
    raise typer.Exit(not usable or any(entry.damaged for entry in entries))


def read_index(path: Path) -> list["Entry"]:
    """The usable spots of the index. There is at least one."""
    from maldiwatch.similarity.species import same_species
    from maldiwatch_cli.peak_files import read_entries

    entries = read_entries([path])
    if not (usable := [entry for entry in entries if entry.peaks]):
        reason = entries[0].reason if entries else "it holds no spectra"
        raise Refusal("no_spectra", f"{path} cannot be the index: {reason}")
    if any(entry.headings != usable[0].headings for entry in usable):
        entries = read_entries([path], usable[0])
    for entry in entries:
        if entry.reason:
            say(f"Left out of the index: {entry.origin.path} [{entry.origin.scan}]: {entry.reason}")
    spots = [entry.peaks for entry in entries if entry.peaks]
    if not same_species(spots[:1], spots).all():
        say("Warning: the index's spots look like more than one species, and are taken as one.")
    if len(ids := {entry.origin.sample_id for entry in usable} - {None}) > 1:
        say(f"Warning: the index has {len(ids)} sample ids, and is taken as one isolate.")
    return [entry for entry in entries if entry.peaks]


def describe_threshold(metric: "Metric", common: tuple[int, int] | None) -> str:
    from maldiwatch.similarity.replicates import MIN_REPLICATED

    if common is None:
        cause = (
            f"that takes replicates of {MIN_REPLICATED} isolates of the index's species, and "
            f"there are those of {metric.replicated}"
            if metric.replicated < MIN_REPLICATED
            else "the replicates are little more similar than different isolates are"
        )
        return f"No other isolate is called indistinguishable: {cause}."
    return (
        f"Indistinguishable by MALDI-TOF: {common[0]:,} of the {common[1]:,} other isolates of the "
        f"index's species (similarity {metric.threshold:.3f} or more, set by the replicates of "
        f"{metric.replicated:,} isolates).\nThat is a reason to type isolates, never proof."
    )


def _ranked(entries: Sequence["Entry"], ranking: "Ranking") -> Iterator[dict[str, Any]]:
    for at, entry in enumerate(entries):
        yield _line(entry, ranking) | {
            "similarity": round(float(ranking.similarity[at]), 6),
            "indistinguishable": bool(ranking.indistinguishable[at]),
            "same_species": bool(ranking.same_species[at]),
            "index": bool(ranking.is_index[at]),
        }


def _line(entry: "Entry", ranking: "Ranking") -> dict[str, Any]:
    threshold, (alike, others) = ranking.metric.threshold, ranking.common or (None, None)
    return {
        "path": entry.origin.path,
        "scan": entry.origin.scan,
        "sample_id": entry.origin.sample_id,
        "similarity": None,
        "indistinguishable": False,
        "same_species": None,
        "index": False,
        "threshold": threshold and round(threshold, 6),
        "isolates_with_pattern": alike,
        "isolates_compared": others,
        "reason": entry.reason,
    }


def _isolate_for_people(line: dict[str, Any]) -> dict[str, Any]:
    notes = [name for name in ("indistinguishable", "same_patient", "same_plate") if line[name]]
    note = ", ".join(notes).replace("_", " ")
    return line | {"similarity": f"{line['similarity']:.3f}", "note": note}


def _for_people(line: dict[str, Any]) -> dict[str, Any]:
    if not line["same_species"]:
        return line | {"similarity": None, "note": line["reason"] or "another species"}
    called = "indistinguishable" if line["indistinguishable"] else ""
    note = "the index" if line["index"] else called
    return line | {"similarity": f"{line['similarity']:.3f}", "note": note}
