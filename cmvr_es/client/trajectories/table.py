"""Splits CSV text into a header and rows, in bounded time and memory."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, takewhile
from typing import NamedTuple

from cmvr_es.client.trajectories.headings import Kind, Vocabulary

MAX_ROWS, MAX_COLUMNS, MAX_LINES, MAX_LINE_LENGTH = 20_000, 512, 200_000, 65_536
NUMBER = re.compile(r"[+-]?((\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?|nan|inf|infinity)", re.IGNORECASE | re.ASCII)
THIN_IT = "Split the file, or thin it, such as with `cmvr-es export --rate 50`."
_HEADER_WITHIN = 50
"""Lines."""
_DELIMITERS = ",;\t"


class Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


class MalformedError(Exception):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"line {line}: {problem}")


def split(text: str, vocabulary: Vocabulary) -> tuple[Row, list[Row]]:
    """The header, and at least one row."""
    lines = _lines(text)
    if header := _header_for_ros_echo(lines[0], vocabulary):
        rows = _rows(lines, 1, ",")
    else:
        rows = _rows(lines, *_find_header(lines, vocabulary))
        header = next(rows)
    body = list(islice(rows, MAX_ROWS + 1))
    if not body:
        raise MalformedError(header.line, "no rows follow the header. Add one for each point.")
    if len(body) > MAX_ROWS:
        raise MalformedError(body[-1].line, f"past the limit of {MAX_ROWS} rows. {THIN_IT}")
    return header, body


def quoted(cell: str) -> str:
    return repr(cell if len(cell) <= 60 else f"{cell[:60]}...")


def _lines(text: str) -> list[str]:
    text = text.rstrip(f"{_DELIMITERS} \r\n")  # A spreadsheet may save a million empty rows.
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n", MAX_LINES)
    if len(lines) > MAX_LINES:
        raise MalformedError(len(lines), f"past the limit of {MAX_LINES} lines. Remove the empty ones.")
    for number, line in enumerate(lines, start=1):
        if len(line) > MAX_LINE_LENGTH:
            raise MalformedError(
                number, f"past the limit of {MAX_LINE_LENGTH} characters. Give each point a line of its own."
            )
    return lines


def _header_for_ros_echo(line: str, vocabulary: Vocabulary) -> Row | None:
    """`ros2 topic echo --csv` writes none.

    A JointState is stamp, frame, names, and then a list of each value.
    """
    if not re.match(r"\d+,\d+,", line) or len(cells := line.split(",")) > MAX_COLUMNS:
        return None
    names = list(takewhile(lambda cell: not NUMBER.fullmatch(cell), cells[3:]))
    if not any(vocabulary.meaning(name).kind is Kind.JOINT for name in names):
        return None
    fields = [
        f"{field}{n}" for field in ("name", "position", "velocity", "effort") for n in range(len(names))
    ]
    return Row(1, ["sec", "nanosec", "field.header.frame_id", *fields][: len(cells)])


def _find_header(lines: list[str], vocabulary: Vocabulary) -> tuple[int, str]:
    """The line, and the delimiter, that give the most known names. What is above it is a title."""
    most, found, line = 0, None, 1
    for line, cells, delimiter in _top(lines):
        if sum(bool(NUMBER.fullmatch(cell)) for cell in cells) > max(1, len(cells) / 2):
            break
        kinds = (vocabulary.meaning(cell).kind for cell in set(cells))
        if (count := sum(kind in (Kind.TIME, Kind.JOINT, Kind.POSITION) for kind in kinds)) > most:
            most, found = count, (line, delimiter)
    else:
        line = 1
    if not found:
        example = ",".join(("time", *vocabulary.joints[:2]))
        raise MalformedError(
            line, f"no header. Begin with the columns' names, split by commas, semicolons or tabs: {example}"
        )
    return found


def _top(lines: list[str]) -> Iterator[tuple[int, list[str], str]]:
    """The cells that are not empty, for each of the first lines and each way to split it."""
    for line, content in enumerate(lines[:_HEADER_WITHIN], start=1):
        for delimiter in _DELIMITERS:
            with suppress(csv.Error):
                cells = next(csv.reader([content], delimiter=delimiter, skipinitialspace=True), [])
                yield line, _within_limit(line, list(filter(None, map(str.strip, cells)))), delimiter


def _rows(lines: list[str], first: int, delimiter: str) -> Iterator[Row]:
    """Those that are not empty."""
    reader = csv.reader(
        (f"{line}\n" for line in lines[first - 1 :]), delimiter=delimiter, skipinitialspace=True
    )
    line = first
    try:
        for cells in reader:
            if any(cells := list(map(str.strip, cells))):
                yield Row(line, _within_limit(line, cells))
            line = first + reader.line_num
    except csv.Error as error:
        raise MalformedError(line, f"not CSV: {error}. Look for a quote that is never closed.") from None


def _within_limit(line: int, cells: list[str]) -> list[str]:
    if any(cells[MAX_COLUMNS:]):
        raise MalformedError(line, f"past the limit of {MAX_COLUMNS} columns. Keep time and joints.")
    return cells[:MAX_COLUMNS]
