"""`maldiwatch watch`: the whole of maldiwatch on one PC."""

from pathlib import Path
from typing import Annotated

import typer
from sqlalchemy import Connection

from maldiwatch.models.markers.recipes import published_names
from maldiwatch.runtime.logs import set_up_logging
from maldiwatch.runtime.service import run_until_stopped, serve_metrics
from maldiwatch.store.models import registry
from maldiwatch_cli.commands.models import register_file
from maldiwatch_cli.installation import load_settings, make_home, open_store
from maldiwatch_cli.options import Config, Home, Json, Resend, new_app
from maldiwatch_cli.output.printing import say
from maldiwatch_cli.output.ticker import Ticker
from maldiwatch_cli.single_process import SingleProcess
from maldiwatch_cli.site_names import refuse_misspelt
from maldiwatch_hub.monitoring.scrape import Scrape

app = new_app()


@app.command()
def watch(
    folder: Annotated[
        Path,
        typer.Argument(metavar="DIR", exists=True, file_okay=False, help="Where spectra arrive."),
    ],
    model: Annotated[
        list[Path] | None,
        typer.Option(help="Register this model or marker, in shadow."),
    ] = None,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Serve the page and /metrics here.")
    ] = None,
    backfill: Annotated[
        bool, typer.Option("--backfill", help="Also score the old runs. They are never reported.")
    ] = False,
    resend: Resend = None,
    as_json: Json = False,
    home: Home = None,
    config: Config = None,
) -> None:
    """Score each spectrum that arrives in a folder, record it, and report to the LIS."""
    settings = load_settings(config, home)
    site, named = settings.watch.site, settings.site_names
    refuse_misspelt(site, named)
    if named and site not in named:
        say(
            f"These spectra belong to the site {site}, so no LIS hears of them. If they are from "
            f"{' or '.join(sorted(named))}, give that as `site` under [watch]."
        )
    engine = open_store(config, home)
    ticker = Ticker(engine, as_json, settings.sites)
    with engine.begin() as connection:
        for file in model or ():
            register_file(connection, file)
        if not registry.list_models(connection):
            _start_with_markers(connection)
    process = SingleProcess(engine, settings, ticker.show)
    process.watch(
        folder, settings.watch.sender, make_home(home), backfill, resend and resend.date()
    )
    if port is not None or "web" in settings.model_fields_set:
        page = process.serve_page(make_home(home), port)
        say(page.greeting())
        if not as_json and page.link not in page.greeting():
            ticker.write(f"Open {page.link}")
    set_up_logging()
    if settings.metrics.listen:
        serve_metrics(settings.metrics.listen, 0, [Scrape(engine)])
    run_until_stopped(*process.loops, ticker.run)


def _start_with_markers(connection: Connection) -> None:
    names = published_names()
    for name in names:
        register_file(connection, Path(name), "the installation had no model")
    say(f"There is no model yet, so the published markers start in shadow: {', '.join(names)}.")
