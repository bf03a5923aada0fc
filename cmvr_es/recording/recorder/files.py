"""Names for new recordings."""

import itertools
import re
import time
from pathlib import Path
from typing import BinaryIO


def create(folder: Path, prefix: str) -> tuple[Path, BinaryIO]:
    """A new file, named by the local time. It never takes the place of one that exists."""
    folder.mkdir(parents=True, exist_ok=True)
    stem = f"{prefix}-{time.strftime('%Y%m%d-%H%M%S')}"
    for attempt in itertools.count(1):
        path = folder / (f"{stem}.mcap" if attempt == 1 else f"{stem}_{attempt}.mcap")
        try:
            return path, path.open("xb")
        except FileExistsError:
            continue
    raise AssertionError


def is_as_created(path: Path, prefix: str) -> bool:
    """Whether `create` would have given it this very name."""
    return bool(re.fullmatch(rf"{prefix}-\d{{8}}-\d{{6}}(_\d+)?\.mcap", path.name))
