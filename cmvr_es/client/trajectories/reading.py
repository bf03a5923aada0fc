"""Reads a CSV trajectory as people and spreadsheets save one, or names the line to mend."""

import csv
import difflib
import io
import re
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cmvr_es.algorithms.shaping import LONGEST_TIME
from cmvr_es.base.errors import InputError
from cmvr_es.base.files import read_text
from cmvr_es.base.models.rigid_body import Array

MAX_BYTES, MAX_ROWS = 8 * 1024 * 1024, 20_000
_HEADER_WITHIN = 50
"""Lines."""
_MOST_COLUMNS = 64
_DELIMITERS = ",;\t"
_NUMBER = re.compile(r"[+-]?((\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?|nan|inf|infinity)", re.IGNORECASE | re.ASCII)
_UNIT = re.compile(r"[(\[]([^()\[\]]{1,20})[)\]]$")
_SECONDS, _RADIANS = ("s", "sec", "seconds"), ("rad", "radians")

_Row = tuple[int, list[str]]
"""A line's number, and its cells."""


class Trajectory(NamedTuple):
    """As the file has it, so a value may be NaN and time may go back."""

    joints: tuple[str, ...]
    lines: tuple[int, ...]
    """Where each row is in the file."""
    times: Array
    q: Array
    """Indexed by row, then as `joints`."""
    notes: tuple[str, ...] = ()
    """The headings of the columns of text, which were left out."""


class _MalformedError(Exception):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"line {line}: {problem}")


def read_trajectory(path: Path, joints: Sequence[str]) -> Trajectory:
    """`joints` are the columns that it may have, besides `time`."""
    try:
        return _parse(read_text(path, MAX_BYTES), ("time", *joints))
    except _MalformedError as error:
        raise InputError(f"{path}: {error}") from None


def _parse(text: str, known: Sequence[str]) -> Trajectory:
    header_line, delimiter = _find_header(text, known)
    rows = _rows(text, header_line, delimiter)
    _, header = next(rows)
    if sum(map(bool, header)) > _MOST_COLUMNS:
        raise _MalformedError(
            header_line, f"past the limit of {_MOST_COLUMNS} columns. Keep time and joints."
        )
    body = list(islice(rows, MAX_ROWS + 1))
    if not body:
        raise _MalformedError(header_line, "no rows follow the header. Add one for each point.")
    if len(body) > MAX_ROWS:
        raise _MalformedError(body[-1][0], f"past the limit of {MAX_ROWS} rows. Split the file, or thin it.")
    notes = _notes(header, body, known)
    columns = _columns(header_line, header, known, notes)
    row_labels = () if header[0] else (0,)  # As pandas and R write them.
    numbers = _Numbers(columns, {*notes, *row_labels})
    values = np.array([numbers.of(line, cells) for line, cells in body])
    names, lines = list(columns.values()), tuple(line for line, _ in body)
    times = values[:, (time := names.index("time"))]
    _check_duration(lines, times)
    del names[time]
    return Trajectory(tuple(names), lines, times, np.delete(values, time, axis=1), tuple(notes.values()))


def _find_header(text: str, known: Sequence[str]) -> tuple[int, str]:
    """The line, and the delimiter, that give the most known names. What is above it is a title."""
    top = list(islice(io.StringIO(text, newline=None), _HEADER_WITHIN))
    most, found = 0, None
    for line, content in enumerate(top, start=1):
        for delimiter in _DELIMITERS:
            with suppress(csv.Error):
                cells = next(csv.reader([content], delimiter=delimiter, skipinitialspace=True), [])
                if sum(bool(_NUMBER.fullmatch(cell.strip())) for cell in cells) > max(1, len(cells) / 2):
                    return found or _no_header(line, known)
                if (count := len({_name(cell) for cell in cells}.intersection(known))) > most:
                    most, found = count, (line, delimiter)
    return found or _no_header(1, known)


def _no_header(line: int, known: Sequence[str]) -> tuple[int, str]:
    example = ",".join(known[:3])
    raise _MalformedError(
        line, f"no header. Begin with the columns' names, split by commas, semicolons or tabs: {example}"
    )


def _rows(text: str, first: int, delimiter: str) -> Iterator[_Row]:
    """Those that are not empty."""
    lines, line = islice(io.StringIO(text, newline=None), first - 1, None), first
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                yield line, cells
            line = first + reader.line_num
    except csv.Error as error:
        raise _MalformedError(line, f"not CSV: {error}. Look for a quote that is never closed.") from None


def _name(heading: str) -> str:
    """`Right J1 (rad)` is `right_j1`. NumPy puts a # before its header."""
    return re.sub(r"[\s_-]+", "_", _UNIT.sub("", heading.strip()).strip().lstrip("# ").lower())


def _notes(header: Sequence[str], body: Sequence[_Row], known: Sequence[str]) -> dict[int, str]:
    """The unknown columns with no number in them. One with numbers may be a joint that is misspelt."""
    unknown = {
        index: heading for index, heading in enumerate(header) if heading and _name(heading) not in known
    }
    for _, cells in body:
        for index, cell in enumerate(cells):
            if index in unknown and _NUMBER.fullmatch(cell):
                del unknown[index]
    return {index: _quoted(heading) for index, heading in unknown.items()}


def _columns(line: int, header: Sequence[str], known: Sequence[str], notes: Container[int]) -> dict[int, str]:
    columns: dict[int, str] = {}
    for index, heading in enumerate(header):
        if not heading or index in notes:
            continue
        if (name := _name(heading)) not in known:
            near = difflib.get_close_matches(name[:40], known, n=1)
            fix = f"Did you mean {near[0]}?" if near else f"Remove it; the columns are {', '.join(known)}."
            raise _MalformedError(line, f"unknown column {_quoted(heading)}. {fix}")
        if name in columns.values():
            raise _MalformedError(line, f"two columns are named {name}. Keep one.")
        units = _SECONDS if name == "time" else _RADIANS
        if (unit := _UNIT.search(heading)) and unit[1].strip().lower() not in units:
            raise _MalformedError(line, f"{name} is in {_quoted(unit[1])}. Convert it to {units[-1]}.")
        columns[index] = name
    if "time" not in columns.values():
        raise _MalformedError(line, "no column is named time. Add it, in seconds.")
    if len(columns) == 1:
        raise _MalformedError(line, f"no column names a joint. Add one, such as {known[1]}.")
    return columns


class _Numbers:
    """A file has one decimal mark. With both, 1.234 or 1,234 might be over a thousand."""

    def __init__(self, columns: dict[int, str], left_out: Container[int]) -> None:
        self._columns, self._left_out = columns, left_out
        self._first_with: dict[str, tuple[int, str]] = {}

    def of(self, line: int, cells: Sequence[str]) -> list[float]:
        for index, cell in enumerate(cells):
            if cell and index not in self._columns and index not in self._left_out:
                fix = "Name or remove that column; with decimal commas, split columns by semicolons."
                raise _MalformedError(line, f"{_quoted(cell)}, in column {index + 1}, has no heading. {fix}")
        return [
            self._number(line, name, cells[index] if index < len(cells) else "")
            for index, name in self._columns.items()
        ]

    def _number(self, line: int, name: str, cell: str) -> float:
        if not cell:
            raise _MalformedError(line, f"{name} has no value. Give every column one in every row.")
        if not _NUMBER.fullmatch(cell := cell.replace("\N{MINUS SIGN}", "-")):
            unit = "seconds" if name == "time" else "radians"
            fix = f"Write a plain number of {unit}, with no unit or thousands separator."
            raise _MalformedError(line, f"{name} is {_quoted(cell)}. {fix}")
        for mark in ".,":
            if mark in cell and mark not in self._first_with:
                for other_line, other in self._first_with.values():
                    clash = f"{name} is {_quoted(cell)}, but line {other_line} has {_quoted(other)}"
                    raise _MalformedError(line, f"{clash}. Use one decimal mark, and no thousands separator.")
                self._first_with[mark] = line, cell
        return float(cell.replace(",", "."))


def _check_duration(lines: Sequence[int], times: Array) -> None:
    first = float(times[0])
    for line, time in zip(lines, times.tolist(), strict=True):
        if LONGEST_TIME < time - first < np.inf:
            raise _MalformedError(
                line,
                f"{time - first:g} s after the first row, and the limit is {LONGEST_TIME:g} s. "
                "If the times are in milliseconds, convert them to seconds; otherwise split the file.",
            )


def _quoted(cell: str) -> str:
    return repr(cell if len(cell) <= 40 else f"{cell[:40]}...")
