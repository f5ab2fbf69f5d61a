"""Fills the documents' templates."""

from datetime import datetime
from typing import Any

import jinja2
from markupsafe import Markup

from maldiwatch import __version__
from maldiwatch.isolates.band_setting import DELAY
from maldiwatch.isolates.bands import band_name
from maldiwatch.isolates.error_rates import CONFIDENCE, Rate
from maldiwatch.store.columns import storable
from maldiwatch.store.reporting.performance import RECENT
from maldiwatch.times import time_in_words, zone_name
from maldiwatch_hub.validation.criteria import criteria_for, has_sides
from maldiwatch_hub.validation.scope import Scope


def _percent(share: float) -> str:
    """Rounding must not turn a few errors into none."""
    if 0 < share < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= share < 1 else f"{share:.1%}"


def _rate(rate: Rate) -> Markup:
    if rate.rate is None:
        return Markup('<span class="quiet">none to count</span>')
    form = Markup("<span>{:,}/{:,} = <b>{}</b></span> <small>({} to {})</small>")
    return form.format(rate.count, rate.total, *map(_percent, (rate.rate, *rate.interval)))


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("maldiwatch_hub.validation"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= {
    "rate": _rate,
    "number": "{:,}".format,
    "limit": lambda share: f"{100 * share:g}%",
    "band_name": band_name,
    "zone_name": zone_name,
}
_templates.globals |= {
    "version": __version__,
    "confidence": CONFIDENCE,
    "replay_delay": DELAY,
    "on_model_page": RECENT,
    "criteria_for": criteria_for,
    "has_sides": has_sides,
}


def render(template: str, scope: Scope, **context: Any) -> str:
    def when(moment: datetime) -> str:
        return time_in_words(scope.local(moment))

    page = _templates.get_template(f"{template}.html").render(scope=scope, when=when, **context)
    return storable(page)
