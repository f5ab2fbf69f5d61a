"""The loop of a background job that takes its work from the database."""

import logging
import threading
import time
from collections.abc import Callable

IDLE_SECONDS, BUSY_SECONDS, FAULT_SECONDS = 0.25, 0.01, 2.0

log = logging.getLogger(__name__)


def poll(
    work: Callable[[], object],
    stop: threading.Event,
    job: str,
    *,
    idle: float = IDLE_SECONDS,
    share: float = 1.0,
) -> None:
    """Call `work` until stopped, and log each outage once.

    It rests for `idle` seconds unless it says that there is more, and for long enough that it
    takes at most this `share` of a core.
    """
    failing = False
    while not stop.is_set():
        started = time.thread_time()
        try:
            # Even a busy job pauses, since SQLite's waiting writers form no queue.
            pause = BUSY_SECONDS if work() else idle
            pause = max(pause, (time.thread_time() - started) * (1 / share - 1))
        except Exception:
            if not failing:
                log.exception("%s has failed, and will keep trying", job)
            pause, failing = FAULT_SECONDS, True
        else:
            if failing:
                log.info("%s works again", job)
            failing = False
        stop.wait(pause)
