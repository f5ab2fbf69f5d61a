"""`maldiwatch packet`: write the validation packet of a model or the panel at a site."""

from datetime import datetime
from functools import partial
from typing import Annotated

import typer

from maldiwatch_cli.documents import Model, Out, Site, find_scope, write_document
from maldiwatch_cli.options import Config, Home, Json, new_app
from maldiwatch_hub.validation.documents import make_packet

app = new_app()

_day = partial(typer.Option, formats=["%Y-%m-%d"], metavar="YYYY-MM-DD")


@app.command()
def packet(
    first: Annotated[datetime, _day("--from", help="The first day.")],
    last: Annotated[datetime, _day("--to", help="The last day, included.")],
    site: Site = None,
    model: Model = None,
    breakpoints: Annotated[
        str, typer.Option(help="The breakpoints and edition that gave the laboratory's results.")
    ] = "",
    out: Out = None,
    as_json: Json = False,
    home: Home = None,
    config: Config = None,
) -> None:
    """Write a validation packet, as one file to print and sign. The days are the site's."""
    scope = find_scope(site, (first.date(), last.date()), model, config, home)
    write_document(partial(make_packet, scope, breakpoints=breakpoints), out, as_json, config, home)
