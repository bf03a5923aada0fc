"""Chooses the columns of a table that give the time and the joints, and accounts for all the others."""

import difflib
from collections.abc import Sequence
from typing import NamedTuple

from cmvr_es.client.trajectories.headings import Heading, Kind, Vocabulary
from cmvr_es.client.trajectories.table import NUMBER, MalformedError, Row, quoted

_MOST_NAMED = 3


class Columns(NamedTuple):
    """Each by its index in a row."""

    time: dict[int, Heading]
    """One, or whole seconds and then the nanoseconds to add."""
    joints: dict[int, Heading]
    episode: int | None
    has_other_signals: bool
    notes: tuple[str, ...]


def choose(header: Row, body: Sequence[Row], vocabulary: Vocabulary) -> Columns:
    headings = {index: vocabulary.meaning(cell) for index, cell in enumerate(header.cells) if cell}
    _name_positions(header, body, headings, vocabulary)

    def of(kind: Kind) -> dict[int, Heading]:
        return {index: heading for index, heading in headings.items() if heading.kind is kind}

    for index, heading in of(Kind.UNKNOWN).items():
        distinct = {cells[index] for _, cells in body if index < len(cells)}
        if any(map(NUMBER.fullmatch, distinct)):  # It may be a joint that is misspelt.
            raise _unknown(header.line, header.cells[index], heading, vocabulary)
    time, joints = _best(of(Kind.TIME)), _best(of(Kind.JOINT))
    names = [heading.name for heading in joints.values()]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise MalformedError(header.line, f"two columns are named {repeated[0]}. Keep one.")
    if not time:
        raise MalformedError(header.line, "no column is named time. Add it, in seconds.")
    if len(time) > 1 and [heading.unit for heading in time.values()] != ["s", "ns"]:
        raise MalformedError(header.line, "two columns are named time. Keep one.")
    if not joints:
        raise MalformedError(
            header.line, f"no column names a joint. Add one, such as {vocabulary.joints[0]}."
        )
    left_out = {index: heading for index, heading in headings.items() if index not in time | joints}
    notes = _notes(header, left_out, joints)
    return Columns(time, joints, next(iter(of(Kind.EPISODE)), None), bool(of(Kind.OTHER)), notes)


def _best(headings: dict[int, Heading]) -> dict[int, Heading]:
    best = min((heading.rank for heading in headings.values()), default=0)
    return {index: heading for index, heading in headings.items() if heading.rank == best}


def _name_positions(
    header: Row, body: Sequence[Row], headings: dict[int, Heading], vocabulary: Vocabulary
) -> None:
    """Gives each numbered position the meaning of the name that goes with it."""
    names = {heading.name: index for index, heading in headings.items() if heading.kind is Kind.NAME}
    for index, heading in headings.items():
        if heading.kind is not Kind.POSITION:
            continue
        if (column := names.get(heading.name)) is None:
            headings[index] = heading._replace(kind=Kind.UNKNOWN, name="")
            continue
        first, *others = [row for row in body if row.cell(column)] or body[:1]
        name = first.cell(column)
        if other := next((row for row in others if row.cell(column) != name), None):
            clash = f"{quoted(other.cell(column))} is where line {first.line} has {quoted(name)}"
            raise MalformedError(other.line, f"{clash}. Keep the rows of one publisher.")
        if (named := vocabulary.meaning(name)).kind not in (Kind.JOINT, Kind.FINGER):
            raise _unknown(first.line, name, named, vocabulary)
        headings[index], header.cells[index] = named._replace(unit=heading.unit), name


def _unknown(line: int, written: str, heading: Heading, vocabulary: Vocabulary) -> MalformedError:
    words = [word for word in heading.name.split("_") if word not in ("openarm", "position")]
    known = ("time", *vocabulary.joints)
    if sided := [joint for joint in vocabulary.joints if words and joint.partition("_")[2] == words[-1]]:
        fix = f"Name the arm, as in {' or '.join(sided)}."
    elif near := difflib.get_close_matches("_".join(words)[:40], known, n=1):
        fix = f"Did you mean {near[0]}?"
    else:
        fix = f"Rename or remove it; the columns are {', '.join(known)}."
    return MalformedError(line, f"unknown column {quoted(written)}. {fix}")


def _notes(header: Row, left_out: dict[int, Heading], joints: dict[int, Heading]) -> tuple[str, ...]:
    notes, others = [], []
    if joints[first := next(iter(joints))].rank:
        notes.append(f"the joints are read from {quoted(header.cells[first])} and the columns like it")
    for index, heading in left_out.items():
        written = quoted(header.cells[index])
        if heading.kind is Kind.UNKNOWN:
            notes.append(f"the column {written} holds no numbers, and is left out")
        elif heading.kind is Kind.FINGER:
            notes.append(
                f"the column {written} is a finger's travel in metres, and is left out: "
                "to move the gripper, give it a column in radians"
            )
        else:
            others.append(written)
    if others:
        more = f", and {len(others) - _MOST_NAMED} more" if len(others) > _MOST_NAMED else ""
        notes.append(f"only time and positions are used; left out: {', '.join(others[:_MOST_NAMED])}{more}")
    return tuple(notes)
