"""Answers an open page that asks for news. With none it is not drawn, and else once for all.

A page carries a stamp of what it was drawn from, and sends that back in `If-None-Match`.
"""

import asyncio
import functools
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from typing import Any

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse
from fastapi.routing import APIRoute

from maldiwatch_hub.actions.acting import state_token
from maldiwatch_hub.web.access import open_visit

MOST_KEPT = 64
"""Of each kind of page."""


@dataclass
class _Drawn:
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    stamp: str = ""
    html: bytes = b""


class LiveRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        draw = super().get_route_handler()

        @functools.lru_cache(MOST_KEPT)
        def last_drawn(user: str | None, address: str) -> _Drawn:
            return _Drawn()

        async def answer(request: Request) -> Response:
            # Taken before the page is drawn, so that whatever happens meanwhile is still news.
            stamp = request.state.stamp = await run_in_threadpool(_stamp, request)
            shown = request.headers.get("if-none-match")
            if shown is None:
                return await draw(request)
            if shown == stamp:
                return Response(status_code=304)
            drawn = last_drawn(request.user, str(request.url))
            async with drawn.lock:
                if drawn.stamp != stamp:
                    drawn.html, drawn.stamp = bytes((await draw(request)).body), stamp
                return HTMLResponse(drawn.html)

        return answer


def _stamp(request: Request) -> str:
    """Roles are read at each request, so a person who has lost theirs is refused at once."""
    state = request.app.state
    with open_visit(request) as visit:
        version = state.news.version(visit.connection, visit.limited_to)
        return f'"{state_token(*version, *sorted(visit.roles.items()), *state.faults())}"'
