"""`cmvr-es label`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from cmvr_es.base.errors import InputError
from cmvr_es.base.texts import printable, task_mistake
from cmvr_es.cli.console import JsonFlag, print_json
from cmvr_es.recording.episodes import Spans
from cmvr_es.recording.labels import apply_labels, labels_path, relabel
from cmvr_es.recording.reader import Recording
from cmvr_es.recording.schema import Topic


class Result(StrEnum):
    SUCCESS = "success"
    FAILURE = "failure"
    UNKNOWN = "unknown"


RESULTS = {True: Result.SUCCESS, False: Result.FAILURE, None: Result.UNKNOWN}
_SUCCESS = {result: success for success, result in RESULTS.items()}


def label(
    file: Annotated[Path, typer.Argument(metavar="FILE.mcap", help="One edge's recording.")],
    episodes: Annotated[
        list[int] | None, typer.Argument(metavar="[EPISODE]...", help="The numbers of those to change.")
    ] = None,
    result: Annotated[Result | None, typer.Option(case_sensitive=False, help="How they went.")] = None,
    discard: Annotated[
        bool | None, typer.Option("--discard/--keep", help="Leave them out of exports, or take them back.")
    ] = None,
    task: Annotated[str | None, typer.Option(help="What they demonstrate.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """List a recording's episodes, or relabel some. The recording itself is never changed."""
    changes: dict[str, Any] = {"success": _SUCCESS[result]} if result else {}
    changes |= {name: value for name, value in (("discarded", discard), ("task", task)) if value is not None}
    if bool(changes) != bool(episodes):
        raise InputError("give both episode numbers and --result, --discard, --keep or --task, or neither.")
    if task is not None and (mistake := task_mistake(task)):
        raise InputError(f"--task: {mistake}.")
    recording, marks = Recording(file), Spans()
    for record in recording.records([Topic.EPISODE]):
        marks.see(record.message)
    spans = marks.all()
    if unknown := set(episodes or ()) - {span.number for span in spans}:
        raise InputError(
            f"{file} has no episode {min(unknown)}. Give {spans[0].number} to {spans[-1].number}."
        )
    if episodes:
        relabel(recording, episodes, changes)
    apply_labels(recording, spans)
    if as_json:
        path = labels_path(recording)
        listed = [
            {"episode": span.number, "task": span.task, "success": span.success, "discarded": span.discarded}
            for span in spans
        ]
        return print_json({"labels": str(path) if path.exists() else None, "episodes": listed})
    table = Table("Episode", "Task", "Result", "Notes")
    for span in spans:
        notes = ["discarded"] * span.discarded + ["cut off"] * span.cut_off
        table.add_row(str(span.number), Text(printable(span.task)), RESULTS[span.success], "; ".join(notes))
    return Console(highlight=False).print(table)
