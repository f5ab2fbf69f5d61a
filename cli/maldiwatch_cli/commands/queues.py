import secrets
from collections.abc import Collection
from pathlib import Path
from typing import Annotated

import typer

from maldiwatch.broker import envelope
from maldiwatch.broker.management import Management
from maldiwatch.broker.messages import Kind, Message
from maldiwatch.broker.queues import DeadLetterAction, depths, sort_dead_letters
from maldiwatch.errors import Refusal
from maldiwatch.results.rescoring import Request
from maldiwatch_cli.brokers import administered
from maldiwatch_cli.options import Config, Home, Json, new_app
from maldiwatch_cli.output.printing import print_rows

app = new_app("Set up and look into the broker. [broker] url must have an administrator's account.")

_HELP = "Set this password. A new account otherwise gets a random one."


@app.callback(invoke_without_command=True)
def queues(
    context: typer.Context, home: Home = None, config: Config = None, as_json: Json = False
) -> None:
    if context.invoked_subcommand is None:
        list_(home, config, as_json)
    else:
        # Options may also come before the subcommand.
        given = {"home": home, "config": config, "as_json": as_json}
        context.default_map = {context.invoked_subcommand: given}


@app.command()
def setup(
    worker_password: Annotated[
        str | None, typer.Option(envvar="MALDIWATCH_WORKER_PASSWORD", help=_HELP)
    ] = None,
    hub_password: Annotated[
        str | None, typer.Option(envvar="MALDIWATCH_HUB_PASSWORD", help=_HELP)
    ] = None,
    home: Home = None,
    config: Config = None,
    as_json: Json = False,
) -> None:
    """Declare the queues, and make the accounts of the workers and the hub. Safe to repeat."""
    rows = []
    with administered(config, home) as broker:
        management = Management(broker)
        management.declare()
        for service, given in (("worker", worker_password), ("hub", hub_password)):
            made = None if given or management.has_account(service) else secrets.token_urlsafe(24)
            management.set_service(service, given or made)
            state = "made" if made else "as given" if given else "kept"
            url = made and broker.url_for(service, made)
            rows.append({"account": service, "password": state, "url": url})
    print_rows(rows, ["account", "password", "url"], as_json)


@app.command("list")
def list_(home: Home = None, config: Config = None, as_json: Json = False) -> None:
    """Show how many messages wait in each queue."""
    with administered(config, home) as broker:
        rows = [{"queue": queue, **depth._asdict()} for queue, depth in depths(broker).items()]
    print_rows(rows, ["queue", "waiting", "consumers"], as_json)


@app.command()
def dead(home: Home = None, config: Config = None, as_json: Json = False) -> None:
    """Show the messages that the workers have given up on."""
    _sort("keep", (), home, config, as_json)


@app.command()
def replay(
    ids: Annotated[list[str] | None, typer.Argument(show_default="all")] = None,
    home: Home = None,
    config: Config = None,
    as_json: Json = False,
) -> None:
    """Give dead letters back to the workers."""
    _sort("replay", ids or (), home, config, as_json)


@app.command()
def discard(
    ids: list[str], home: Home = None, config: Config = None, as_json: Json = False
) -> None:
    """Delete dead letters. The hub keeps their originals."""
    _sort("discard", ids, home, config, as_json)


def _sort(
    action: DeadLetterAction,
    ids: Collection[str],
    home: Path | None,
    config: Path | None,
    as_json: bool,
) -> None:
    rows = []

    def decide(message: Message) -> DeadLetterAction:
        row = _describe(message)
        if ids and row["id"] not in ids:
            return "keep"
        rows.append(row)
        return action

    with administered(config, home) as broker:
        sort_dead_letters(broker, decide)
    print_rows(rows, ["id", "site", "instrument", "kind", "bytes", "path"], as_json)
    if missing := set(ids) - {str(row["id"]) for row in rows}:
        raise Refusal("unknown", f"no dead letter has the id {', '.join(sorted(missing))}")


def _describe(message: Message) -> dict[str, object]:
    rescoring = message.kind is Kind.RESCORE
    body = Request.decode(message.body).envelope if rescoring else message.body
    try:
        acquisition = envelope.unpack(body)
    except envelope.Unopened as unopened:
        acquisition = unopened.acquisition
    return {
        "id": acquisition.id(message.sender),
        "site": message.sender.site,
        "instrument": message.sender.instrument,
        "kind": message.kind,
        "bytes": len(message.body),
        "path": acquisition.path,
    }
