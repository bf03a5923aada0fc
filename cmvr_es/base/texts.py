"""Text as compiled code carries it (a number, the same in every process), and as it is safe to show."""

import hashlib
import itertools
import re
import threading
from collections import OrderedDict
from collections.abc import Callable
from functools import lru_cache

_MOST_RECENT = 4096
_FORGOTTEN = "(a text that is no longer kept)"
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
"""Controls, line breaks, overrides of direction, and what is not UTF-8. `str.isprintable` also refuses the
spaces and joiners that many languages need."""
_LONGEST_SHOWN = 2000

_names: dict[int, str] = {0: ""}
_recent: OrderedDict[int, tuple[str, int]] = OrderedDict()
"""Each with the count at its last use. Peers write some, so it is bounded. Whatever is still in use stays."""
sources: list[Callable[[], str]] = []
"""Each gives a text that another process has numbered, and that a record may now refer to."""
_uses = itertools.count(1)
_lock = threading.Lock()


def first_unprintable(text: str) -> str | None:
    return found[0] if (found := _UNPRINTABLE.search(text)) else None


def printable(value: object) -> str:
    """One line, for a terminal or a page."""
    return _UNPRINTABLE.sub("?", str(value)[:_LONGEST_SHOWN])


@lru_cache(maxsize=256)
def _hashed(text: str) -> int:
    digest = hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


def name_id(text: str) -> int:
    """For the names that come from settings and models, which are kept for good."""
    number = _hashed(text) if text else 0
    _names[number] = text
    return number


def text_id(text: str | None) -> int:
    if not text:
        return 0
    number = _hashed(text)
    with _lock:
        _recent[number] = text, next(_uses)
        _recent.move_to_end(number)
        if len(_recent) > _MOST_RECENT:
            _recent.popitem(last=False)
    return number


def _ask_sources() -> None:
    for source in sources:
        text_id(source())


def text_of(number: int) -> str:
    if number in _names:
        return _names[number]
    if number not in _recent:
        _ask_sources()
    with _lock:
        if number not in _recent:
            return _FORGOTTEN
        _recent.move_to_end(number)
        text, _ = _recent[number]
        _recent[number] = text, next(_uses)
        return text


class TextNews:
    """What another process needs in order to read this one's records.

    It gives each to `name_id` or `text_id`.
    """

    def __init__(self) -> None:
        self._names = self._use = 0

    def take(self) -> tuple[list[str], list[str]]:
        """The names that are new since the last call, and the texts that have been used."""
        _ask_sources()
        names = list(_names.values())[self._names :] if len(_names) > self._names else []
        with _lock:
            used = [*itertools.takewhile(lambda entry: entry[1] > self._use, reversed(_recent.values()))]
            self._names, self._use = self._names + len(names), next(_uses)
        return names, [text for text, _ in reversed(used)]


MAX_TASK = 500
"""Characters in an episode's task."""


def task_mistake(task: object) -> str | None:
    if not isinstance(task, str) or len(task) > MAX_TASK:
        return f"the task must be one line of text, of at most {MAX_TASK} characters"
    if character := first_unprintable(task):
        return f"the task must be one line of text: remove the character U+{ord(character):04X}"
    return None
