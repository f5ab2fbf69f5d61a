"""The work of `results rescore`: by the workers where there is a broker, else on every core."""

import time
from collections.abc import Generator, Sequence
from contextlib import closing

from sqlalchemy import ColumnElement, Connection, Engine

from maldiwatch.errors import Refusal
from maldiwatch.results.rescoring import Reply
from maldiwatch.store.spectra.rescored import with_records
from maldiwatch_cli.installation import Settings
from maldiwatch_cli.output.printing import print_json, say
from maldiwatch_cli.parallel import map_in_order
from maldiwatch_hub.reporting.dispatching import score_by_workers
from maldiwatch_hub.reporting.job import recount_all
from maldiwatch_hub.reporting.rescoring import Unscored, load_model, score_here
from maldiwatch_hub.reporting.tracing import describe_results

PROGRESS_SECONDS = 5.0


def rescore_archive(
    engine: Engine,
    settings: Settings,
    hashes: Sequence[str],
    where: Sequence[ColumnElement[bool]],
    as_json: bool,
) -> None:
    with engine.connect() as connection:
        unscored = Unscored(connection, hashes, *where)
        archived, pruned = unscored.count()
        tally = _Tally(archived)
        if archived:
            with closing(_score(connection, settings, hashes, unscored)) as pages:
                try:
                    for replies in pages:
                        tally.add(replies)
                        if as_json:
                            _print(connection, settings, replies)
                        _check(replies)
                except Refusal:
                    so_far = f"Scored {tally.scored:,} of {archived:,} spectra"
                    say(f"{so_far}. Run the command again for the rest.")
                    raise
    recount_all(engine, settings.sites)
    unreadable = pruned + tally.done - tally.scored
    say(f"Scored {tally.scored:,} spectra. {unreadable:,} more have no readable original.")


def _score(
    connection: Connection, settings: Settings, hashes: Sequence[str], unscored: Unscored
) -> Generator[list[Reply], None, None]:
    jobs = unscored.jobs(settings.worker.conditions_for)
    if settings.broker:
        yield from score_by_workers(connection.engine, settings.broker, jobs, say)
    else:
        models = [load_model(connection, key) for key in hashes]
        yield from score_here(connection, jobs, models, map_in_order)


def _print(connection: Connection, settings: Settings, replies: Sequence[Reply]) -> None:
    spots = with_records(connection, [result for reply in replies for result in reply.results])
    for row in describe_results(connection, spots, settings.clocks):
        print_json(row)


def _check(replies: Sequence[Reply]) -> None:
    for reply in replies:
        if reply.failure:
            code, reason = reply.failure
            raise Refusal(code, f"a worker cannot load a model or a reference: {reason}")


class _Tally:
    """Counts spectra, and now and then says how far the work is."""

    def __init__(self, total: int) -> None:
        self.done = self.scored = 0
        self._total, self._said_at = total, time.monotonic()

    def add(self, replies: Sequence[Reply]) -> None:
        self.done += sum(len(reply.scans) for reply in replies)
        self.scored += sum(r.outcome != "refuse" for reply in replies for r in reply.results)
        if time.monotonic() > self._said_at + PROGRESS_SECONDS:
            self._said_at = time.monotonic()
            say(f"{self.done:,} of {self._total:,} spectra...")
