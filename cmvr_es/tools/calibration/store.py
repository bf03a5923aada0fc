"""Writes calibration and settings files: whole or not at all, and never at the cost of an earlier one."""

import itertools
import json
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from cmvr_es.base.errors import InputError
from cmvr_es.base.settings.calibration import FORMAT_VERSION, Adapter


def check_writable(path: Path) -> None:
    """So that nobody goes through every step, only to lose the result."""
    with _explained(path):
        with suppress(FileNotFoundError):
            if not stat.S_ISREG(path.stat().st_mode):
                raise InputError(f"{path}: not a regular file. Name a file as the arm's calibration.")
        folder = next(parent for parent in path.resolve().parents if parent.exists())
        tempfile.TemporaryFile(dir=folder).close()


def save(
    path: Path,
    title: str,
    offset: Sequence[float],
    direction: Sequence[int],
    motor_serials: Sequence[int] = (),
    adapter: Adapter | None = None,
) -> Path | None:
    """Returns what `replace_file` does."""
    text = (
        f"# {title}\n# Joint angle = direction * (motor angle - offset), in radians.\n"
        f"format_version = {FORMAT_VERSION}\n"
        f"offset = {[round(angle, 5) + 0.0 for angle in offset]}\n"  # Adding zero clears a negative zero.
        f"direction = {list(direction)}\n"
    )
    if motor_serials:
        text += f"# The edge enables no other motors than these.\nmotor_serials = {list(motor_serials)}\n"
    if adapter:
        text += "\n# The edge enables no motor through any other adapter than this.\n[adapter]\n"
        for key, value in adapter.model_dump(exclude_none=True).items():
            text += f"{key} = {json.dumps(value)}\n"
    return replace_file(path, text)


def replace_file(path: Path, text: str) -> Path | None:
    """Returns where the previous file is now kept, if there was one: PATH.1, then PATH.2, and so on."""
    path, kept = path.resolve() if path.is_symlink() else path, None
    with _explained(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            (draft := Path(folder, path.name)).write_bytes(text.encode())
            _sync(draft)
            if path.exists():
                names = (Path(f"{path}.{number}") for number in itertools.count(1))
                shutil.copy2(path, kept := next(name for name in names if not os.path.lexists(name)))
                _sync(kept)
                shutil.copymode(path, draft)
            draft.replace(path)
        _sync(path.parent)
    return kept


def _sync(path: Path) -> None:
    """The next thing that an integrator does may be to cut the power."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot write it: {error.strerror}. Check its folder.") from None
