"""How every command talks: plain logs, one JSON document, and errors without a traceback."""

import errno
import json
import logging
import sys
import traceback
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Annotated, Any

import typer

from cmvr_es.base.errors import CmvrError, InputError

INTERRUPTED = 130
"""The exit status after Ctrl-C, as a shell reports it."""
JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON document, and nothing else.")]


class EventLog(logging.Handler):
    """Writes to standard error, and keeps the recent lines for the panel."""

    def __init__(self) -> None:
        super().__init__()
        self.recent: deque[str] = deque(maxlen=12)
        self._held: deque[str] | None = None
        self.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%H:%M:%S"))

    def install(self) -> None:
        logger = logging.getLogger("cmvr_es")
        logger.setLevel(logging.INFO)
        logger.addHandler(self)
        silence_libraries()

    def emit(self, record: logging.LogRecord) -> None:
        self.recent.append(line := self.format(record))
        if self._held is None:
            _write(line)
        else:
            self._held.append(line)

    @contextmanager
    def held(self) -> Iterator[None]:
        """While a panel has the screen. The last lines are written out afterwards."""
        held: deque[str] = deque(maxlen=50)
        self._held = held
        try:
            yield
        finally:
            self._held = None
            for line in held:
                _write(line)


def silence_libraries() -> None:
    """They would print a traceback for each bad peer or bus. Our own message names the cause."""
    for library in ("grpclib", "asyncio", "can"):
        logging.getLogger(library).setLevel(logging.CRITICAL)


def _write(line: str) -> None:
    with suppress(OSError):  # After a hang-up there is no terminal, and the motors must still be stopped.
        print(line, file=sys.stderr, flush=True)


def print_json(document: Any) -> None:
    print(json.dumps(document))


def leaves(error: BaseException) -> Iterator[BaseException]:
    if isinstance(error, BaseExceptionGroup):
        for inner in error.exceptions:
            yield from leaves(inner)
    else:
        yield error


def _explanation(error: BaseException) -> str:
    if isinstance(error, OSError) and error.errno == errno.ENOSPC:
        return "The disk is full. Free some space, or send the output elsewhere."
    return str(error) if isinstance(error, CmvrError) else "".join(traceback.format_exception(error))


@contextmanager
def errors_explained(interrupted: int = INTERRUPTED) -> Iterator[None]:
    """Reports every leaf of a group. Only a bug gets a traceback."""
    try:
        yield
    except (Exception, BaseExceptionGroup) as failure:
        errors = [error for error in leaves(failure) if not isinstance(error, KeyboardInterrupt)]
        for error in errors:
            _write(_explanation(error))
        if errors and "--json" in sys.argv:
            with suppress(OSError):  # Standard output may be what failed.
                print_json({"ok": False, "error": "\n".join(map(str, errors))})
        status = 2 if all(isinstance(error, InputError) for error in errors) else 1
        raise SystemExit(status if errors else interrupted) from None
