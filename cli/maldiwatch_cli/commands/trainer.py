"""`maldiwatch trainer`: candidate models from new labels, and references from routine spectra."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated

import typer

from maldiwatch.errors import UsageError
from maldiwatch.runtime.logs import set_up_logging
from maldiwatch.runtime.service import run_until_stopped, serve_metrics
from maldiwatch.store.models.trainings import Attempt, Ending, latest_attempts
from maldiwatch_cli.installation import load_settings, open_store
from maldiwatch_cli.options import Config, Home, Json, new_app
from maldiwatch_cli.output.printing import print_rows, say
from maldiwatch_hub.clocks import Clocks
from maldiwatch_trainer.service.trainer import Trainer

app = new_app()

METRICS_PORT = 9490
HISTORY = 50


@app.command()
def trainer(
    config: Config = None,
    home: Home = None,
    once: Annotated[bool, typer.Option("--once", help="Do what is due, and exit.")] = False,
    history: Annotated[
        bool, typer.Option("--history", help="Only show the latest attempts, and why each ended.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Retrain models as labels arrive, and keep each instrument's reference."""
    if once and history:
        raise UsageError("give --once or --history, not both")
    settings, engine = load_settings(config, home), open_store(config, home)
    if history:
        with engine.connect() as connection:
            _show(latest_attempts(connection, HISTORY), settings.clocks, as_json)
        return
    service = Trainer(engine, settings.trainer, settings.worker.conditions)
    set_up_logging()
    if not once:
        serve_metrics(settings.metrics.listen, METRICS_PORT)
        run_until_stopped(service.run)
        return
    if attempts := service.work():
        _show(attempts, settings.clocks, as_json)
    for job, why in service.waiting.items():
        say(f"{job}: {why}")
    if any(attempt.outcome in (Ending.FAILED, Ending.REFUSED) for attempt in attempts):
        raise typer.Exit(1)


def _show(attempts: Sequence[Attempt], clocks: Clocks, as_json: bool) -> None:
    def local(moment: datetime | None) -> str | None:
        return clocks.local(moment, None).isoformat(timespec="seconds") if moment else None

    rows = [
        attempt._asdict()
        | {"started_at": local(attempt.started_at), "ended_at": local(attempt.ended_at)}
        for attempt in attempts
    ]
    print_rows(rows, ("started_at", "job", "outcome", "product", "reason"), as_json)
