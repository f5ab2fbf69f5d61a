"""Serves each view twice: as JSON under /api, and through its template."""

from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

import jinja2
from fastapi import APIRouter, Depends, Request
from fastapi.responses import HTMLResponse

from maldiwatch import __version__
from maldiwatch.models.calls import probability_in_words
from maldiwatch_hub.web import charts, formats
from maldiwatch_hub.web.access import Visitor
from maldiwatch_hub.web.live import LiveRoute
from maldiwatch_hub.web.views import (
    Shown,
    audit,
    capitalised,
    clones,
    clusters,
    documents,
    holding,
    instruments,
    isolates,
    messages,
    models,
    panel,
    plates,
    search,
    sentence,
    similar,
    spectra,
    spots,
    today,
)


class Page(NamedTuple):
    path: str
    view: Callable[..., Shown]
    template: str
    title: str
    section: str | None = None
    """The entry of the top bar that it belongs to."""
    refresh: int = 0
    """Seconds between the browser's looks for news. `news.py` says what is."""


PAGES = (
    Page("/", plates.bench, "bench", "Bench", "/", 1),
    Page("/today", today.today, "today", "Today", "/today", 5),
    Page("/plates", plates.plate_list, "plates", "Plates", "/plates", 5),
    Page("/plates/{id}", plates.plate, "plate", "Plate", "/plates", 1),
    Page("/search", search.search, "search", "Search"),
    Page("/isolates/{id}", isolates.isolate, "isolate", "Isolate", None, 2),
    Page("/isolates/{id}/similar", similar.similar, "similar", "Similar isolates"),
    Page("/clusters", clusters.cluster_list, "clusters", "Clusters", "/clusters", 5),
    Page("/clusters/{id}", clusters.cluster, "cluster", "Cluster", "/clusters", 5),
    Page("/clones", clones.clone_list, "clones", "Watched clones", "/clones", 5),
    Page("/clones/{id}", clones.clone, "clone", "Watched clone", "/clones", 2),
    Page("/spots/{id}", spots.spot, "spot", "Spot", None, 2),
    Page("/holding", holding.holding, "holding", "Holding list", "/holding", 2),
    Page("/parked", messages.parked, "parked", "Parked messages", "/parked", 2),
    Page(
        "/instruments", instruments.instrument_list, "instruments", "Instruments", "/instruments", 2
    ),
    Page(
        "/instruments/{site}/{instrument}",
        instruments.instrument,
        "instrument",
        "Instrument",
        "/instruments",
        5,
    ),
    Page("/panel", panel.panel, "panel", "Panel", "/panel", 10),
    Page("/panel/promote", panel.promotion, "promotion", "Promote", "/panel"),
    Page("/models", models.model_list, "models", "Models", "/panel", 10),
    Page("/models/{hash}", models.model, "model", "Model", "/panel", 5),
    Page("/documents", documents.documents, "documents", "Inspection", "/documents"),
    Page("/audit", audit.trail, "audit", "Audit trail", "/audit"),
)

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("maldiwatch_hub.web"),
    autoescape=True,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals["version"] = __version__
_templates.filters |= {
    "when": formats.when,
    "counted": formats.counted,
    "ago": formats.ago,
    "measured": formats.measured,
    "lay_out": charts.lay_out,
    "duration": formats.duration,
    "abbreviations": formats.abbreviations,
    "probability": probability_in_words,
    "subject_link": formats.subject_link,
    "sentence": sentence,
    "capitalize": capitalised,
}


def render(template: str, status: int, **context: Any) -> HTMLResponse:
    return HTMLResponse(_templates.get_template(f"{template}.html").render(context), status)


def router() -> APIRouter:
    routes = APIRouter()
    for page in PAGES:
        routes.get("/api/bench" if page.path == "/" else f"/api{page.path}")(page.view)
        route = LiveRoute if page.refresh else None
        routes.add_api_route(
            page.path, _as_html(page), include_in_schema=False, route_class_override=route
        )
    routes.get("/api/spots/{id}/spectrum")(spectra.spectrum)
    routes.include_router(documents.router)
    return routes


def _as_html(page: Page) -> Callable[..., HTMLResponse]:
    def show(
        request: Request, visit: Visitor, shown: Annotated[Any, Depends(page.view)]
    ) -> HTMLResponse:
        context: dict[str, Any] = {
            "visit": visit,
            "query": request.query_params,
            "waiting": holding.waiting(visit),
        }
        context["stamp"] = request.state.stamp if page.refresh else ""
        faults = [
            f for f in request.app.state.faults() if not f.site or visit.may("viewer", f.site)
        ]
        return render(page.template, 200, page=page, shown=shown, faults=faults, **context)

    return show
