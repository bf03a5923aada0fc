"""Reads a CSV trajectory as people, spreadsheets and robot tools save one, or names the line to mend."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cmvr_es.algorithms.shaping import LONGEST_TIME, SHORTEST_STEP
from cmvr_es.base.errors import InputError
from cmvr_es.base.files import read_text
from cmvr_es.base.models.rigid_body import Array
from cmvr_es.client.trajectories.columns import Columns, choose
from cmvr_es.client.trajectories.headings import RADIANS_IN, SECONDS_IN, Heading, Vocabulary
from cmvr_es.client.trajectories.table import MAX_COLUMNS, NUMBER, THIN_IT, MalformedError, Row, quoted, split

MAX_BYTES = 8 * 1024 * 1024
_UNIX_NANOSECONDS, _NOT_SECONDS = 1e17, 1e11
"""A stamp past the first is Unix time in ns. Between them it may be that in ms or us, or an uptime in ns."""
_UNIT_NAMES = {"ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}


class Trajectory(NamedTuple):
    """In seconds and radians, but otherwise as the file has it, so a value may be NaN and time may go
    back."""

    joints: tuple[str, ...]
    lines: tuple[int, ...]
    """Where each row is in the file."""
    times: Array
    q: Array
    """Indexed by row, then as `joints`."""
    notes: tuple[str, ...] = ()
    """Warnings about what was left out."""


class Choices(NamedTuple):
    """What a file may leave open. Each is the flag of its name."""

    time_unit: str | None = None
    angle_unit: str | None = None
    episode: int | None = None


def read_trajectory(path: Path, joints: Sequence[str], choices: Choices | None = None) -> Trajectory:
    """`joints` are those that it may have columns for."""
    try:
        with np.errstate(all="ignore"):  # What is not finite is left for the check to reject.
            return _parse(read_text(path, MAX_BYTES, THIN_IT), Vocabulary(joints), choices or Choices())
    except MalformedError as error:
        raise InputError(f"{path}: {error}") from None


def _parse(text: str, vocabulary: Vocabulary, choices: Choices) -> Trajectory:
    header, body = split(text, vocabulary)
    columns = choose(header, body, vocabulary)
    of_episode = _of_episode(header, body, columns.episode, choices.episode)
    # PlotJuggler gives other topics rows of their own, and `export` has rows from before the robot answered.
    rows = of_episode
    if columns.has_other_signals:
        rows = [row for row in rows if any(map(row.cell, columns.joints))] or rows
    notes = columns.notes
    if skipped := len(of_episode) - len(rows):
        notes += (f"rows with no joint's position are left out: {skipped}",)
    numbers = _Numbers(header, columns)
    values, lines = np.array([numbers.of(row) for row in rows]), tuple(row.line for row in rows)
    stamps, q = np.split(values, [len(columns.time)], axis=1)
    times = _seconds(header.line, lines, stamps, [*columns.time.values()], choices.time_unit)
    joints = columns.joints.values()
    q *= [RADIANS_IN[_unit(header.line, j, choices.angle_unit, RADIANS_IN, "angle") or "rad"] for j in joints]
    kept = _without_repeats(times, q)
    return Trajectory(
        tuple(j.name for j in joints), tuple(lines[i] for i in kept), times[kept], q[kept], notes
    )


def _of_episode(header: Row, body: list[Row], column: int | None, wanted: int | None) -> list[Row]:
    """Between two episodes the arm did something that the table does not have."""
    if column is None or not any(row.cell(column).isdecimal() for row in body):
        if wanted is not None:
            raise MalformedError(header.line, "no column numbers the episodes. Leave --episode out.")
        return body
    episodes = list(dict.fromkeys(row.cell(column) for row in body))
    if wanted is None and len(episodes) == 1:
        return body
    if str(wanted) not in episodes:
        listed = ", ".join(map(quoted, episodes[:10])) + ", ..." * (len(episodes) > 10)
        raise MalformedError(header.line, f"its episodes are {listed}. Choose one with --episode.")
    return [row for row in body if row.cell(column) == str(wanted)]


class _Numbers:
    """A file has one decimal mark. With both, 1.234 or 1,234 might be over a thousand."""

    def __init__(self, header: Row, columns: Columns) -> None:
        self._names = dict.fromkeys(columns.time, "time") | {i: j.name for i, j in columns.joints.items()}
        # The first may be pandas' or R's row label.
        self._unnamed = [index for index in range(1, MAX_COLUMNS) if not header.cell(index)]
        self._first_with: dict[str, tuple[int, str]] = {}

    def of(self, row: Row) -> list[float]:
        for index in self._unnamed[: bisect_left(self._unnamed, len(row.cells))]:
            if cell := row.cells[index]:
                fix = "Name or remove that column; with decimal commas, split columns by semicolons."
                raise MalformedError(
                    row.line, f"{quoted(cell)}, in column {index + 1}, has no heading. {fix}"
                )
        return [self._number(row.line, name, row.cell(index)) for index, name in self._names.items()]

    def _number(self, line: int, name: str, cell: str) -> float:
        if not cell:
            raise MalformedError(line, f"{name} has no value. Give every column one in every row.")
        if not NUMBER.fullmatch(cell := cell.replace("\N{MINUS SIGN}", "-")):
            unit = "seconds" if name == "time" else "radians"
            fix = f"Write a plain number of {unit}, with no unit or thousands separator."
            raise MalformedError(line, f"{name} is {quoted(cell)}. {fix}")
        for mark in ".,":
            if mark in cell and mark not in self._first_with:
                for other_line, other in self._first_with.values():
                    clash = f"{name} is {quoted(cell)}, but line {other_line} has {quoted(other)}"
                    raise MalformedError(line, f"{clash}. Use one decimal mark, and no thousands separator.")
                self._first_with[mark] = line, cell
        return float(cell.replace(",", "."))


def _unit(line: int, heading: Heading, chosen: str | None, known: Mapping[str, float], of: str) -> str | None:
    """As the heading or the flag gives it, if either does."""
    said = heading.unit and f"{heading.name or 'time'} is in {quoted(heading.unit)}"
    if heading.unit and heading.unit not in known:
        raise MalformedError(line, f"{said}. Convert it to one of {', '.join(known)}.")
    if heading.unit and chosen and heading.unit != chosen:
        raise MalformedError(line, f"{said}, but --{of}-unit is {chosen}. Leave the flag out.")
    return heading.unit or chosen


def _seconds(
    header_line: int, lines: Sequence[int], stamps: Array, headings: Sequence[Heading], chosen: str | None
) -> Array:
    unit, times = _unit(header_line, headings[0], chosen, SECONDS_IN, "time"), stamps[:, 0]
    first = float(times[np.isfinite(times).argmax()])
    if not unit and _UNIX_NANOSECONDS <= first < np.inf:
        unit = "ns"
    if not unit and _NOT_SECONDS <= first < np.inf:
        raise MalformedError(lines[0], f"time is {first:.0f}, too large to be seconds. {_which_unit(times)}")
    if len(headings) > 1:
        times = (times - first) + stamps[:, 1] * SECONDS_IN["ns"]
    elif unit and unit != "s":
        times = (times - first) * SECONDS_IN[unit]  # From the first row, or scaling would lose digits.
    elapsed = times - times[0]
    if (late := (elapsed > LONGEST_TIME) & np.isfinite(elapsed)).any():
        row = int(late.argmax())
        fix = "Split the file." if unit else f"{_which_unit(times)} If they are seconds, split the file."
        problem = f"{elapsed[row]:g} s after the first row, and the limit is {LONGEST_TIME:g} s"
        raise MalformedError(lines[row], f"{problem}. {fix}")
    return times


def _which_unit(times: Array) -> str:
    """Names each unit in which the times would make a trajectory."""
    finite = times[np.isfinite(times)]
    span, steps = float(np.ptp(finite)), max(1, len(np.unique(finite)) - 1)
    fitting = [u for u in _UNIT_NAMES if SHORTEST_STEP * steps / 2 <= span * SECONDS_IN[u] <= LONGEST_TIME]
    ways = [
        f"--time-unit {u} if they are {_UNIT_NAMES[u]} ({span * SECONDS_IN[u]:g} s in all)" for u in fitting
    ]
    return f"The times have no unit: add {', or '.join(ways) or '--time-unit s, ms, us or ns'}."


def _without_repeats(times: Array, q: Array) -> list[int]:
    """The rows to keep. A logger that is quicker than its source writes the same sample again."""
    kept, stamps, poses = [0], times.tolist(), q.tolist()
    for row in range(1, len(stamps)):
        step = round(stamps[row] - stamps[kept[-1]], 6)
        if not (0.0 <= step < SHORTEST_STEP and poses[row] == poses[kept[-1]]):
            kept.append(row)
    return kept
