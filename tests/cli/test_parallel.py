import itertools
import os

import pytest

from maldiwatch.errors import Refusal
from maldiwatch_cli import parallel


@pytest.fixture
def eager(monkeypatch):
    monkeypatch.setattr(parallel, "ALONE_SECONDS", 0)
    monkeypatch.setattr(parallel, "BATCH_SECONDS", 0)
    monkeypatch.setattr(parallel, "_cores", lambda: 2)


def test_a_small_job_stays_in_this_process(monkeypatch):
    monkeypatch.setattr(parallel, "ALONE_SECONDS", 600)
    assert set(parallel.map_in_order(lambda _: os.getpid(), range(5))) == {os.getpid()}


def test_a_long_job_is_shared_in_order_and_reads_little_ahead(eager):
    files = itertools.count()
    results = parallel.map_in_order(lambda file: (file, os.getpid()), files)
    order, pids = zip(*itertools.islice(results, 100), strict=True)
    results.close()
    assert order == tuple(range(100))
    assert len(set(pids)) > 1
    assert next(files) < 110


def test_an_error_comes_back_as_itself(eager):
    def work(file):
        if file == 7:
            raise Refusal("corrupt", "seven")

    with pytest.raises(Refusal, match="seven"):
        list(parallel.map_in_order(work, range(10)))
