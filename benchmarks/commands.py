"""What one run of the `maldiwatch` command costs."""

import os
import subprocess
import sys
import time
from typing import NamedTuple

# Linux counts a parent's memory in its child's peak, so a small process starts the command.
_STARTER = """
import resource, subprocess, sys
subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL) and sys.exit(1)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
"""


class Cost(NamedTuple):
    wall_seconds: float
    cpu_seconds: float
    """Of all its processes."""
    peak_mb: float
    """Of its largest process."""


def measured(*arguments, stderr=None, environment=os.environ):
    started, command = time.monotonic(), [sys.executable, "-m", "maldiwatch_cli"]
    # An installation has its bytecode.
    environment = {k: v for k, v in environment.items() if k != "PYTHONDONTWRITEBYTECODE"}
    line = [sys.executable, "-S", "-c", _STARTER, *command, *map(str, arguments)]
    done = subprocess.run(line, stdout=subprocess.PIPE, stderr=stderr, env=environment, check=False)
    if done.returncode:
        raise SystemExit(f"maldiwatch {arguments[0]} failed")
    return Cost(time.monotonic() - started, *map(float, done.stdout.split()))
