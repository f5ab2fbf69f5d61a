"""What every long-running command does: run loops until told to stop, and serve /metrics."""

import gc
import logging
import signal
import threading
import time
from collections.abc import Callable, Iterable

from prometheus_client import REGISTRY, CollectorRegistry, start_http_server
from prometheus_client.registry import Collector

from maldiwatch.errors import UsageError
from maldiwatch.runtime.logs import describe

log = logging.getLogger(__name__)

Loop = Callable[[threading.Event], None]

GRACE_SECONDS = 10.0
SPARE_PORTS = 10
GARBAGE_OBJECTS = 20_000
"""A batch makes thousands of short-lived objects. At Python's 700, each is searched many times."""


def run_until_stopped(*loops: Loop) -> None:
    """Run each loop in a thread until a signal comes or one of them ends.

    If one has died, exit with status 1, so that whatever started the service starts it again.
    """
    stop, died = threading.Event(), threading.Event()
    signalled: list[int] = []
    gc.freeze()
    gc.set_threshold(GARBAGE_OBJECTS)

    def run(loop: Loop) -> None:
        try:
            loop(stop)
        except BaseException:
            log.exception("stopping, because a part of the service has failed")
            died.set()
        finally:
            stop.set()

    # The handler takes no lock, since it may have interrupted the holder.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: signalled.append(number))
    # Daemons, so that a hung share or a blocked broker cannot hold up the exit.
    threads = [threading.Thread(target=run, args=[loop], daemon=True) for loop in loops]
    for thread in threads:
        thread.start()
    while not (signalled or stop.wait(0.25)):
        pass
    stop.set()
    deadline = time.monotonic() + GRACE_SECONDS
    for thread in threads:
        thread.join(max(deadline - time.monotonic(), 0))
    if died.is_set():
        raise SystemExit(1)


def serve_metrics(
    listen: tuple[str, int] | None, default_port: int, collectors: Iterable[Collector] = ()
) -> None:
    """Unless told where, take the first free loopback port, so that a host can run several."""
    registry = CollectorRegistry()
    for collector in (REGISTRY, *collectors):
        registry.register(collector)
    usual = [("127.0.0.1", default_port + offset) for offset in range(SPARE_PORTS)]
    for host, port in [listen] if listen else usual:
        try:
            server, _ = start_http_server(port, host, registry)
        except OSError as error:
            if listen:
                raise UsageError(f"metrics.listen: {host}:{port}: {describe(error)}") from None
        else:
            log.info("metrics at http://%s:%d/metrics", host, server.server_port)
            return
    log.warning(
        "no /metrics, because the ports from %d are taken: set metrics.listen", default_port
    )
