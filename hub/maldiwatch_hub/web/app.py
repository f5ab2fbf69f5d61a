"""Puts the pages, the API, model reports and /metrics together."""

import logging
from collections.abc import Callable, Sequence

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, REGISTRY, generate_latest
from prometheus_client.registry import Collector
from sqlalchemy import Engine
from sqlalchemy.exc import OperationalError
from starlette.exceptions import HTTPException

from maldiwatch import __version__
from maldiwatch.errors import Question, Refusal, UsageError
from maldiwatch.runtime.logs import DISK_FULL, describe
from maldiwatch.store.models.registry import load_report
from maldiwatch_hub.monitoring.faults import Check
from maldiwatch_hub.settings import Sites
from maldiwatch_hub.web import clone_routes, cluster_routes, pages, write_routes
from maldiwatch_hub.web.access import Visitor, not_found, open_visit
from maldiwatch_hub.web.news import News
from maldiwatch_hub.web.views import sentence

MAX_BODY = 65536
# A report is made elsewhere, so it gets no scripts, no network and an origin of its own.
REPORT_POLICY = (
    "sandbox; default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'none'"
)

log = logging.getLogger(__name__)


def create_app(
    engine: Engine,
    sites: Sites,
    collectors: Sequence[Collector],
    faults: Callable[[], Sequence[Check]],
) -> FastAPI:
    app = FastAPI(
        title="maldiwatch",
        version=__version__,
        openapi_url="/api/openapi.json",
        # FastAPI's own documentation pages load scripts from the internet.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        max_body_size=MAX_BODY,
        # Its traces and logs would hold addresses, and so sample ids.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.engine, app.state.sites = engine, sites
    app.state.faults, app.state.news = faults, News()
    app.state.collectors = (REGISTRY, *collectors)
    app.include_router(pages.router())
    app.include_router(write_routes.router)
    app.include_router(clone_routes.router)
    app.include_router(cluster_routes.router)
    app.get("/models/{hash}/report", include_in_schema=False)(_report)
    app.get("/metrics", include_in_schema=False)(_metrics)
    app.mount("/static", StaticFiles(packages=[("maldiwatch_hub.web", "static")]))
    for kind in (HTTPException, RequestValidationError, UsageError, Refusal, OperationalError):
        app.add_exception_handler(kind, _explain)
    return app


def _report(visit: Visitor, hash: str) -> HTMLResponse:
    visit.require_everything("A training report")
    report = load_report(visit.connection, hash)
    if report is None:
        raise not_found()
    return HTMLResponse(report, headers={"content-security-policy": REPORT_POLICY})


def _metrics(request: Request) -> Response:
    # A scrape on loopback must work while the database is down.
    if request.user is not None:
        with open_visit(request) as visit:
            visit.require_everything("A scrape")
    text = b"".join(map(generate_latest, request.app.state.collectors))
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


def _explain(request: Request, error: Exception) -> Response:
    """Every error has the same shape: a status and a sentence."""
    match error:
        case HTTPException(detail="Not Found"):
            status, detail = 404, not_found().detail
        case HTTPException():
            status, detail = error.status_code, error.detail
        case RequestValidationError():
            faults = (f"{fault['loc'][-1]}: {fault['msg']}" for fault in error.errors())
            status, detail = 422, "; ".join(faults)
        case OperationalError() if DISK_FULL in describe(error):
            status, detail = 503, "The database's disk is full, so nothing was changed."
        case OperationalError():
            log.warning("the page cannot reach the database: %s", error)
            status, detail = 503, "The database does not answer. Try again shortly."
        case _:
            status, detail = 409, sentence(str(error))
    if request.url.path.startswith("/api/"):
        asked = {"question": True} if isinstance(error, Question) else {}
        return JSONResponse({"detail": detail, **asked}, status)
    title = {403: "Not allowed", 404: "Not found"}.get(status, "That did not work")
    return pages.render("error", status, page={"title": title}, detail=detail)
