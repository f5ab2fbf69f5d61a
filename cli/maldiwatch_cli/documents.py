"""What the commands that make a document for an inspector share."""

from datetime import date
from pathlib import Path
from typing import Annotated

import typer

from maldiwatch.errors import UsageError
from maldiwatch_cli.installation import check_site, known_sites, load_settings, open_store, whoami
from maldiwatch_cli.output.files import open_private
from maldiwatch_cli.output.printing import print_json, say
from maldiwatch_hub.settings import DEFAULT_SITE
from maldiwatch_hub.validation.documents import Maker
from maldiwatch_hub.validation.scope import Scope

Site = Annotated[str | None, typer.Option(help="Needed if there are several.")]
Model = Annotated[str | None, typer.Option(help="Only this model, instead of the whole panel.")]
Out = Annotated[
    Path | None, typer.Option(dir_okay=False, help="F.html. Else it is named for what it covers.")
]


def find_scope(
    site: str | None,
    days: tuple[date, date],
    model: str | None,
    config: Path | None,
    home: Path | None,
) -> Scope:
    check_site(site, config, home)
    if site is None:
        known = sorted(known_sites(config, home))
        if len(known) != 1:
            raise UsageError(f"name a site with --site. Known: {', '.join(known) or 'none yet'}")
        (site,) = known
    return Scope(site, load_settings(config, home).sites.get(site, DEFAULT_SITE), *days, model)


def write_document(
    make: Maker,
    out: Path | None,
    as_json: bool,
    config: Path | None,
    home: Path | None,
) -> None:
    if out and out.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"{out}: the name must end in .html. A browser prints that to PDF")
    engine = open_store(config, home)
    document = make(engine, whoami())
    out = out or Path(document.file_name)
    # No file without its audit entry, and no entry without its file.
    with engine.begin() as connection:
        document.note(connection, whoami())
        with open_private(out) as file:
            file.write(document.html)
    for line in document.figures if as_json else ():
        print_json(line)
    say(f"Wrote {out}. Open it in a browser to read or print it.")
