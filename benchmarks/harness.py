"""What the benchmarks share: the public data, CPU timing and Markdown tables."""

import atexit
import functools
import os
import platform
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
import venv
from pathlib import Path

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("MALDIWATCH_TEST_DATA", ROOT.parent / "shared" / "data")).resolve()


def scratch():
    """A new folder, removed when the benchmark ends."""
    folder = Path(tempfile.mkdtemp(prefix="maldiwatch-benchmark-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


@functools.cache
def unpacked(name):
    """A folder of the spectra of one labelled set, such as "klebsiella-plate"."""
    archive = next((DATA / "labelled" / name).glob("*.tar.xz"), None)
    if archive is None:
        raise SystemExit(f"no set {name} in {DATA}: set MALDIWATCH_TEST_DATA")
    folder = scratch()
    with tarfile.open(archive) as tar:
        tar.extractall(folder, filter="data")
    return folder


def peer_python(*requirements):
    """The Python of a new environment with these, so that a peer's pins never meet ours."""
    folder = scratch()
    venv.create(folder, with_pip=True)
    python = folder / "bin" / "python"
    install = [python, "-m", "pip", "install", "--quiet", "--no-compile", *requirements]
    subprocess.run(install, stdout=sys.stderr, check=True)
    return python


def cpu_ms(function, items, repeats=3):
    """This process's CPU milliseconds for each item: the best pass, after one call to warm up."""
    items = list(items)
    function(items[0])
    passes = []
    for _ in range(repeats):
        started = time.process_time()
        for item in items:
            function(item)
        passes.append(time.process_time() - started)
    return 1000 * min(passes) / len(items)


def hardware():
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    processor = next(names, platform.machine())
    return f"{processor}, {os.cpu_count()} cores, Python {platform.python_version()}"


def print_table(title, columns, rows):
    """Print a Markdown table. Floats get three significant digits."""
    print(f"\n### {title}\n")
    for cells in (columns, ["---"] * len(columns), *rows):
        print("| " + " | ".join(map(_cell, cells)) + " |", flush=True)


def _cell(value):
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return "-" if value is None else str(value)
