"""How the templates write times, figures and names."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, tzinfo

from markupsafe import Markup

from maldiwatch.store.columns import now
from maldiwatch.times import zone_name

LINKS = {
    "isolate": "/isolates",
    "result": "/spots",
    "plate": "/plates",
    "model": "/models",
    "clone": "/clones",
    "cluster": "/clusters",
}


def when(moment: datetime, zone: tzinfo | None) -> Markup:
    """By the site's clock and with its zone, and as much of the date as differs from today's."""
    local, today = moment.astimezone(zone), now().astimezone(zone)
    day = f"{local.day} {local:%b}" if local.year == today.year else f"{local.day} {local:%b %Y}"
    text = f"{'today' if local.date() == today.date() else day} {local:%H:%M} {zone_name(local)}"
    stamp = local.isoformat(" ", "seconds")
    return Markup('<time datetime="{0}" title="{0}">{1}</time>').format(stamp, text)


def duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds // length:.0f} {unit}"
    return f"{max(seconds, 0):.0f} s"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def ago(moment: datetime) -> str:
    return f"{duration((now() - moment).total_seconds())} ago"


def measured(value: float, unit: str, brief: bool = False) -> str:
    """A control chart's value. On an axis it is brief."""
    figure, suffix = {
        "ppm": (f"{value:+z.0f}", " ppm"),
        "times the usual": (f"{value:.0%}", " of usual"),
        "share": (f"{value:.1%}", ""),
    }.get(unit, (f"{value:.2f}", ""))
    return figure if brief else figure + suffix


def abbreviations(species: Iterable[str]) -> dict[str, str]:
    """What fits in a spot: "Eco" for Escherichia coli. No two species get the same letters."""
    alike = defaultdict(list)
    for name in sorted(set(species)):
        genus, _, epithet = name.partition(" ")
        alike[genus[:1] + epithet[:2] if epithet else genus[:3]].append(name)
    return {
        name: f"{letters}{number}" if len(names) > 1 else letters
        for letters, names in alike.items()
        for number, name in enumerate(names, 1)
    }


def subject_link(subject: str, site: str | None) -> str | None:
    """The page of an audit entry's subject. A model has one at each site."""
    kind, _, key = subject.partition(" ")
    if kind not in LINKS or not key.isalnum():
        return None
    return f"{LINKS[kind]}/{key}" + (f"?site={site}" if kind == "model" and site else "")
