"""How a command does a person's acts: all or none, with a question first where one is due."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from maldiwatch.errors import Question, Refusal, UsageError
from maldiwatch_cli.installation import load_settings, open_store, whoami
from maldiwatch_cli.output.printing import printable, say
from maldiwatch_hub.actions.acting import Act

T = TypeVar("T")

Reason = Annotated[str, typer.Option(help="Why, for the audit trail.")]
Remark = Annotated[str | None, typer.Option("--reason", help="Why, for the audit trail.")]
Seen = Annotated[
    list[str] | None,
    typer.Option(help="The `seen` that was listed, for each: do nothing if one has changed."),
]


def with_seen(subjects: Sequence[T], seen: Sequence[str] | None) -> list[tuple[T, str | None]]:
    if seen and len(seen) != len(subjects):
        raise UsageError(f"give --seen once for each of the {len(subjects)}, in their order")
    return [(subject, seen[at] if seen else None) for at, subject in enumerate(subjects)]


def act_on(
    subjects: Sequence[object],
    action: Callable[[Act, Any], str],
    reason: str | None,
    seen: Sequence[str] | None,
    config: Path | None,
    home: Path | None,
    *,
    confirmed: bool = False,
) -> None:
    """What was done is then said for each, so that a mistyped number is noticed."""
    paired = with_seen(subjects, seen)
    sites = load_settings(config, home).sites
    try:
        with open_store(config, home).begin() as connection:
            done = [
                action(Act(connection, sites, whoami(), reason, token, confirmed), subject)
                for subject, token in paired
            ]
    except Question as question:
        # The transaction has ended, so nobody waits while this person thinks.
        if not sys.stdin.isatty():
            raise Refusal("question", f"{question}. Nothing was done: confirm with --yes") from None
        typer.confirm(f"{printable(question.reason)}. Go on?", abort=True, err=True)
        act_on(subjects, action, reason, seen, config, home, confirmed=True)
        return
    for words in done:
        say(words)
