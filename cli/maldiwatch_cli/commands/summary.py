"""`maldiwatch summary`: write a site's monthly summary."""

from functools import partial
from typing import Annotated

import typer

from maldiwatch_cli.documents import Model, Out, Site, find_scope, write_document
from maldiwatch_cli.options import Config, Home, Json, new_app
from maldiwatch_hub.validation.documents import make_summary
from maldiwatch_hub.validation.scope import days_of

app = new_app()


@app.command()
def summary(
    month: Annotated[str, typer.Option(metavar="YYYY-MM", help="By the site's clock.")],
    site: Site = None,
    model: Model = None,
    out: Out = None,
    as_json: Json = False,
    home: Home = None,
    config: Config = None,
) -> None:
    """Write a month's volume, failed spots, calls, errors and hours gained, as one file."""
    scope = find_scope(site, days_of(month), model, config, home)
    write_document(partial(make_summary, scope), out, as_json, config, home)
