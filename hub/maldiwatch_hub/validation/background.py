"""Makes a document in a process of its own, where it keeps no thread of the hub waiting."""

import multiprocessing
import os
import threading
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

from sqlalchemy import URL, Engine

from maldiwatch.errors import Refusal
from maldiwatch.store.database import make_engine
from maldiwatch_hub.validation.documents import Document, Maker


def make_apart(make: Maker, engine: Engine, actor: str) -> Document:
    # A fork would copy the locks that the hub's other threads hold.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        try:
            return pool.submit(_make, make, engine.url, actor).result()
        except BrokenProcessPool:
            why = "the process that was making it was stopped: try fewer days, or one model"
            raise Refusal("stopped", why) from None


def _make(make: Maker, url: URL, actor: str) -> Document:
    threading.Thread(target=_end_with_the_hub, daemon=True).start()
    return make(make_engine(url.render_as_string(hide_password=False)), actor)


def _end_with_the_hub() -> None:
    """A pool's process would outlive a parent that was killed."""
    if hub := multiprocessing.parent_process():
        hub.join()
        os._exit(1)
