"""Files that commands write for people."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from maldiwatch.errors import Refusal


@contextmanager
def open_private(path: Path) -> Iterator[TextIO]:
    """Sample ids are in it, so a new file is private, as the database is."""
    try:
        private = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
        with os.fdopen(private, "w", encoding="utf-8", newline="") as file:
            yield file
    except OSError as error:
        raise Refusal("unwritable", f"cannot write {path}: {error.strerror}") from None
