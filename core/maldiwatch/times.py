"""How a time is written for people: never without its zone."""

from datetime import datetime


def zone_name(local: datetime) -> str:
    """Such as "CET", or "UTC+04" for a zone that has no letters."""
    name = local.tzname() or ""
    return f"UTC{name}" if name.startswith(("+", "-")) else name


def time_in_words(local: datetime) -> str:
    return f"{local:%Y-%m-%d %H:%M:%S} {zone_name(local)}"
