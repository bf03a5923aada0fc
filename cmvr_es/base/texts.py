"""Text as compiled code carries it: a number that stands for it, the same in every process."""

import hashlib
import threading
from collections import OrderedDict
from functools import lru_cache

_MOST_RECENT = 4096
_FORGOTTEN = "(a text that is no longer kept)"

_names: dict[int, str] = {0: ""}
_recent: OrderedDict[int, str] = OrderedDict()
"""Peers write some of these, so it is bounded. Whatever is still being read or written stays."""
_lock = threading.Lock()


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
        _recent[number] = text
        _recent.move_to_end(number)
        if len(_recent) > _MOST_RECENT:
            _recent.popitem(last=False)
    return number


def text_of(number: int) -> str:
    if number in _names:
        return _names[number]
    with _lock:
        if number not in _recent:
            return _FORGOTTEN
        _recent.move_to_end(number)
        return _recent[number]
