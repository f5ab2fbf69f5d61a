import os
import re
import secrets
from collections.abc import Collection
from dataclasses import asdict, astuple, replace
from pathlib import Path, PureWindowsPath
from typing import Annotated

import typer

from maldiwatch.broker.link import BrokerSettings, is_loopback
from maldiwatch.broker.management import Management
from maldiwatch.errors import UsageError
from maldiwatch.senders import Sender
from maldiwatch.store.spectra.instruments import Instrument, forget_instrument, list_instruments
from maldiwatch.store.spectra.serials import instruments_of
from maldiwatch_agent.config import write_config
from maldiwatch_cli.brokers import administered
from maldiwatch_cli.installation import is_unmade, load_settings, open_store
from maldiwatch_cli.options import Config, Home, Json, new_app
from maldiwatch_cli.output.printing import print_rows, say
from maldiwatch_cli.site_names import refuse_misspelt
from maldiwatch_hub.clocks import Clocks

app = new_app("Add and revoke instruments. [broker] url must have an administrator's account.")


@app.command()
def add(
    site: str,
    name: str,
    folder: Annotated[str, typer.Option(help="Where the instrument writes.")] = "D:\\Data",
    out: Annotated[
        Path | None, typer.Option(show_default="SITE.NAME.toml", help="The file to write.")
    ] = None,
    address: Annotated[
        str | None, typer.Option(help="The broker's TLS host:port, as the instrument reaches it.")
    ] = None,
    ca_file: Annotated[
        Path | None,
        typer.Option(
            exists=True,
            dir_okay=False,
            show_default="broker.ca_file, else the system's",
            help="The authority that signed the broker's certificate.",
        ),
    ] = None,
    home: Home = None,
    config: Config = None,
) -> None:
    """Make an instrument's account, and its agent's configuration file."""
    refuse_misspelt(site, load_settings(config, home).site_names)
    sender, password = Sender(site, name), secrets.token_urlsafe(24)
    out = out or Path(f"{sender.account}.toml")
    if not folder.isprintable():
        raise UsageError("--folder holds a control character")
    if not PureWindowsPath(folder).anchor:
        # The file is about to be moved, and a relative path would move with it.
        folder = str(Path(folder).expanduser().absolute())
    with administered(config, home) as broker:
        theirs = replace(
            _reached_at(address, broker) if address else broker,
            ca_file=str(ca_file) if ca_file else broker.ca_file,
        )
        theirs = replace(theirs, url=theirs.url_for(sender.account, password))
        # The file comes first, so that no account is left with a password that nobody has.
        _write_secret(out, write_config(folder, theirs))
        try:
            management = Management(broker)
            management.declare()
            management.add_instrument(sender, password)
        except BaseException:
            out.unlink()
            raise
    say(f"Added {sender.account}. {out} holds its password: move it to the instrument's PC, then")
    say(f"  python maldiwatch-agent.pyz doctor --config {out.name}")
    if is_loopback(host := theirs.address.hostname or ""):
        say(f"It names the broker as {host}, which only this computer can reach: see --address.")


@app.command()
def revoke(site: str, name: str, home: Home = None, config: Config = None) -> None:
    """Delete an instrument's account and disconnect it. Its results are kept."""
    sender = Sender(site, name)
    with administered(config, home) as broker:
        had_account = Management(broker).revoke_instrument(sender)
    if had_account:
        say(f"Revoked {sender.account}.")
    # Else its silence would raise an alert for ever.
    if sender in _heard(config, home, [sender]):
        with open_store(config, home).begin() as connection:
            forget_instrument(connection, sender)
        say(f"Took {sender.account} off the page and the metrics.")
    elif not had_account:
        raise UsageError(f"there is no instrument {sender.account}")


@app.command("list")
def list_(home: Home = None, config: Config = None, as_json: Json = False) -> None:
    """Show each instrument's account, and what its agent last said."""
    accounts = {}
    if load_settings(config, home).broker:
        with administered(config, home) as broker:
            accounts = Management(broker).instruments()
    heard, clocks = _heard(config, home, accounts), load_settings(config, home).clocks
    rows = [
        {**asdict(sender), "connected": accounts.get(sender), **_health(heard.get(sender), clocks)}
        for sender in sorted({*accounts, *heard}, key=astuple)
    ]
    columns = ["site", "instrument", "connected", "state", "heard_at", "backlog", "backfill"]
    print_rows(rows, [*columns, "software"], as_json)


def _heard(
    config: Path | None, home: Path | None, accounts: Collection[Sender]
) -> dict[Sender, Instrument]:
    """An account whose own instrument has been replaced is heard through the new one."""
    if is_unmade(load_settings(config, home).database):
        return {}
    with open_store(config, home).connect() as connection:
        heard = {Sender(i.site, i.instrument): i for i in list_instruments(connection)}
        sent_by = instruments_of(connection, accounts)
    return {account: heard[it] for it, account in sent_by.items() if it in heard} | heard


def _health(instrument: Instrument | None, clocks: Clocks) -> dict[str, object]:
    if not (instrument and instrument.heard_at and instrument.heartbeat):
        return {"state": "never heard"}
    beat, heard_at = instrument.heartbeat, clocks.local(instrument.heard_at, instrument.site)
    return {
        "state": "silent" if instrument.silent else "ok" if beat.folder_ok else "no folder",
        "heard_at": heard_at.isoformat(timespec="seconds"),
        "clock_offset": instrument.clock_offset,
        **asdict(beat),
    }


def _reached_at(address: str, broker: BrokerSettings) -> BrokerSettings:
    """Over TLS, even if the administrator comes in by a plain port on loopback."""
    node = address.removeprefix("amqps://").rstrip("/")
    if not re.fullmatch(r"([\w.-]+|\[[\w:.]+\])(:\d{1,5})?", node):
        raise UsageError("--address must look like broker.example.org:5671")
    url = broker.url_for(broker.account, broker.password, node)
    if not broker.allow_plain:
        url = url.replace("amqp://", "amqps://", 1)
    return replace(broker, url=url, other_nodes=(), management_url=None)


def _write_secret(path: Path, text: str) -> None:
    try:
        with open(path, "x", encoding="utf-8", opener=lambda p, f: os.open(p, f, 0o600)) as file:
            file.write(text)
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
