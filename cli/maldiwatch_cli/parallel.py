"""Work through files on every core, in order and in flat memory."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor, as_completed
from itertools import islice
from typing import Any, TypeVar

T = TypeVar("T")
Job = TypeVar("Job")

ALONE_SECONDS = 0.25
"""A job that takes less than this, after its first file, is not worth more processes."""
BATCH_SECONDS = 0.05

_function: Callable[[Any], Any]


def map_in_order(function: Callable[[Job], T], paths: Iterable[Job]) -> Iterator[T]:
    """`map`, in forked processes once the job proves long enough.

    The first files are done here, so the processes inherit loaded models and compiled code.
    """
    files, cores = iter(paths), _cores()
    yield from map(function, islice(files, 1))
    started = time.monotonic()
    for done, path in enumerate(files, 1):
        yield function(path)
        if cores > 1 and (elapsed := time.monotonic() - started) > ALONE_SECONDS:
            size = max(1, round(BATCH_SECONDS * done / elapsed))
            yield from _in_processes(function, files, size, cores)


def map_jobs(function: Callable[[Job], T], jobs: Sequence[Job]) -> Iterator[T]:
    """For long jobs, each in a forked process, which inherits it. Results come as they finish."""
    if (cores := min(_cores(), len(jobs))) < 2:
        yield from map(function, jobs)
        return
    fork, others = multiprocessing.get_context("fork"), set(multiprocessing.active_children())
    with ProcessPoolExecutor(
        cores, fork, _start, (lambda n: function(jobs[n]), os.getpid())
    ) as pool:
        try:
            for future in as_completed([pool.submit(_work, [n]) for n in range(len(jobs))]):
                yield from future.result()
        except BaseException:
            # The pool would otherwise finish every job before Ctrl-C took effect.
            for process in set(multiprocessing.active_children()) - others:
                process.kill()
            raise


def _cores() -> int:
    # Windows cannot fork, and macOS's system libraries do not survive it.
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else 1


def _in_processes(
    function: Callable[[Job], T], files: Iterator[Job], size: int, cores: int
) -> Iterator[T]:
    fork = multiprocessing.get_context("fork")
    running: deque[Future[list[T]]] = deque()
    with ProcessPoolExecutor(cores, fork, _start, (function, os.getpid())) as pool:
        while batch := list(islice(files, size)):
            running.append(pool.submit(_work, batch))
            if len(running) > 2 * cores:
                yield from running.popleft().result()
        for future in running:
            yield from future.result()


def _start(function: Callable[[Any], Any], parent: int) -> None:
    global _function
    _function = function
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()


def _end_with(parent: int) -> None:
    """A pool's processes would outlive a parent that was killed."""
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


def _work(batch: list[Any]) -> list[Any]:
    return [_function(path) for path in batch]
