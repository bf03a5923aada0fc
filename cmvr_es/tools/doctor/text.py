"""The checks as plain text, 80 columns wide."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from cmvr_es.tools.doctor.checks import Check, Result

WIDTH = 80
_LABELS = {
    Result.PASSED: "ok",
    Result.WARNING: "WARN",
    Result.FAILED: "FAIL",
    Result.BLOCKED: "?",
    Result.SKIPPED: "-",
}
_MARGIN = " " * 6


def describe(checks: Sequence[Check]) -> Iterator[str]:
    """Neighbours that did not run, for the same reason, share an entry."""
    for _, neighbours in groupby(checks, _reason_to_share):
        first, *others = neighbours
        names = ", ".join(check.name for check in (first, *others))
        yield from _wrap(f"{names}: {first.detail}", _LABELS[first.result].ljust(len(_MARGIN)))
        if first.result in (Result.WARNING, Result.FAILED):
            for number, line in enumerate(first.fix.splitlines()):
                if line.startswith(" "):
                    yield _MARGIN + line  # Never wrapped, so that it can be pasted.
                else:
                    yield from _wrap(line if number else f"Fix: {line}", _MARGIN)


def summary(checks: Sequence[Check]) -> str:
    counts = Counter(check.result for check in checks)
    words = {
        Result.FAILED: "failed",
        Result.BLOCKED: "could not run (?)",
        Result.WARNING: "warned",
        Result.PASSED: "passed",
        Result.SKIPPED: "skipped (-)",
    }
    return ", ".join(f"{counts[result]} {word}" for result, word in words.items() if counts[result]) + "."


def _reason_to_share(check: Check) -> object:
    return (check.result, check.detail) if check.result in (Result.BLOCKED, Result.SKIPPED) else check


def _wrap(text: str, label: str) -> list[str]:
    """A peer's or a file's text must not be able to drive the terminal."""
    plain = "".join(character if character.isprintable() else " " for character in text)
    return textwrap.wrap(
        plain, WIDTH, initial_indent=label, subsequent_indent=_MARGIN, break_on_hyphens=False
    )
