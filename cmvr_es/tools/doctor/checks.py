"""What one check found."""

import shlex
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from cmvr_es.base.joints import Side


class Result(StrEnum):
    PASSED = "passed"
    WARNING = "warning"
    FAILED = "failed"
    BLOCKED = "blocked"
    """It could not run, because another check failed."""
    SKIPPED = "skipped"
    """It does not apply to these settings."""


class Check(NamedTuple):
    name: str
    result: Result
    detail: str
    fix: str = ""
    """A line that begins with a space is to be typed as it stands."""

    @property
    def ok(self) -> bool:
        return self.result not in (Result.FAILED, Result.BLOCKED)


def passed(name: str, detail: str) -> Check:
    return Check(name, Result.PASSED, detail)


def warning(name: str, detail: str, fix: str) -> Check:
    return Check(name, Result.WARNING, detail, fix)


def failed(name: str, detail: str, fix: str) -> Check:
    return Check(name, Result.FAILED, detail, fix)


def skipped(name: str, why: str) -> Check:
    return Check(name, Result.SKIPPED, why)


def blocked(names: Iterable[str], by: str) -> list[Check]:
    return [Check(name, Result.BLOCKED, f"not checked: needs {by}", f"Fix {by} first.") for name in names]


def needed_on_hardware(name: str, detail: str, fix: str, is_physical: bool) -> Check:
    """A failure on a real rig, and a warning on a simulated one."""
    return (failed if is_physical else warning)(name, detail, fix)


def to_type(advice: str, *lines: str) -> str:
    """A fix that ends in commands or settings."""
    return "\n  ".join([advice, *lines])


class Commands(NamedTuple):
    """Spells the commands in one arm's fixes, so that they can be pasted."""

    settings: Path
    edge: str
    side: Side

    def on_arm(self, name: str) -> str:
        return f"cmvr-es {name} --settings {shlex.quote(str(self.settings))} --arms {self.side}"

    def on_edge(self, command: str) -> str:
        return f"cmvr-es ctl {command} --edge {self.edge}"
