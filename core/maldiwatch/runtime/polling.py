"""The loop of a background job that takes its work from the database."""

import logging
import threading
from collections.abc import Callable

IDLE_SECONDS, BUSY_SECONDS, FAULT_SECONDS = 0.25, 0.01, 2.0

log = logging.getLogger(__name__)


def poll(work: Callable[[], object], stop: threading.Event, job: str) -> None:
    """Call `work` until stopped, sooner if it says there is more, and log each outage once."""
    failing = False
    while not stop.is_set():
        try:
            # Even a busy job pauses, since SQLite's waiting writers form no queue.
            pause = BUSY_SECONDS if work() else IDLE_SECONDS
        except Exception:
            if not failing:
                log.exception("%s has failed, and will keep trying", job)
            pause, failing = FAULT_SECONDS, True
        else:
            if failing:
                log.info("%s works again", job)
            failing = False
        stop.wait(pause)
