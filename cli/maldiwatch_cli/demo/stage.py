"""Sets up the demo: an ordinary one-PC installation, two simulated instruments and a test LIS."""

import logging
from functools import partial
from pathlib import Path

import numpy as np

from maldiwatch.runtime.logs import set_up_logging
from maldiwatch.runtime.service import run_until_stopped
from maldiwatch.senders import Sender
from maldiwatch_cli.demo.lis import Lis
from maldiwatch_cli.demo.models import ORGANISM, PRESET, serve_first_models
from maldiwatch_cli.demo.story import NEW_ISOLATES, SITE, Story
from maldiwatch_cli.installation import load_settings, open_store
from maldiwatch_cli.output.ticker import Ticker
from maldiwatch_cli.simulator import ANTIBIOTIC, Bench, Instrument
from maldiwatch_cli.single_process import SingleProcess

SEED = 7
INSTRUMENTS = Instrument("bench-1", shift_ppm=150), Instrument("bench-2", -250, 620, gain=0.7)


def _settings(lis_port: int) -> str:
    return f"""
[sites.{SITE}]
settle_seconds = 2
max_age_hours = 720  # The outbreak's plates are dated back.
lis.address = {lis_port}
lis.test = true

[labels.sites.{SITE}]
listen = 0

[trainer]
interval_seconds = 1

[[trainer.targets]]
name = "{ANTIBIOTIC}"
organism = "{ORGANISM}"
target = "{ANTIBIOTIC}"
preset = "{PRESET}"
new_isolates = {NEW_ISOLATES}
"""


def run_demo(home: Path, port: int, keep_going: bool) -> None:
    rng = np.random.default_rng(SEED)
    benches = [Bench(each, home / "data" / each.name, rng) for each in INSTRUMENTS]
    with Lis() as lis:
        (home / "maldiwatch.toml").write_text(_settings(lis.address.port))
        engine = open_store(None, home)
        ticker = Ticker(engine)
        story = Story(engine, benches, lis, ticker, rng)
        process = SingleProcess(engine, load_settings(None, home), story.show)
        page = process.serve_page(home, port).link
        serve_first_models(engine, SITE, INSTRUMENTS, rng)
        for bench in benches:
            process.watch(bench.folder, Sender(SITE, bench.instrument.name), home)
        ticker.write(f"The page is at {page}\nTry: maldiwatch results list --home {home}")
        labels_port = process.hub.listeners.ports[SITE]
        set_up_logging(level=logging.WARNING)
        tell = partial(story.tell, labels_port, page if keep_going else None)
        run_until_stopped(*process.loops, ticker.run, tell)
        engine.dispose()
