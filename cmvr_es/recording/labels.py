"""Labels given after the run. They live in a file beside the recording, which is never rewritten."""

import fcntl
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import StrictBool, ValidationError, field_validator

from cmvr_es.base.errors import CmvrError, InputError
from cmvr_es.base.files import Table, read_text
from cmvr_es.base.texts import task_mistake
from cmvr_es.recording.episodes import Span
from cmvr_es.recording.reader import Recording

FORMAT_VERSION = 1
_MAX_BYTES = 16 << 20


class _Label(Table):
    """Only the keys that are set take the place of the marks."""

    success: StrictBool | None = None
    discarded: StrictBool = False
    task: str = ""

    @field_validator("task")
    @classmethod
    def _one_line(cls, task: str) -> str:
        if mistake := task_mistake(task):
            raise ValueError(mistake)
        return task


class _Labels(Table):
    format_version: Literal[1]
    started_unix_ns: int
    """The recording's, so that they are never applied to another that has taken its name."""
    episodes: dict[int, _Label]


def labels_path(recording: Recording) -> Path:
    """Beside the file itself, so that a link to a recording has the same labels."""
    return recording.path.resolve().with_suffix(".labels.json")


def apply_labels(recording: Recording, spans: Iterable[Span]) -> None:
    labels = read_labels(recording)
    for span in spans:
        for name, value in labels.get(span.number, {}).items():
            setattr(span, name, value)


def relabel(recording: Recording, numbers: Iterable[int], changes: Mapping[str, Any]) -> None:
    """The labels' file is replaced whole, or not at all."""
    path = labels_path(recording)
    draft = path.with_name(f".{path.name}.part")
    try:
        with recording.path.open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # Or two at once could lose each other's labels.
            labels = read_labels(recording)
            labels |= {number: {**labels.get(number, {}), **changes} for number in numbers}
            document = {
                "format_version": FORMAT_VERSION,
                "started_unix_ns": recording.header.started_unix_ns,
                "episodes": dict(sorted(labels.items())),
            }
            with draft.open("w", encoding="utf-8") as file:
                print(json.dumps(document, indent=2, ensure_ascii=False), file=file, flush=True)
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        raise CmvrError(
            f"cannot write {path}: {error.strerror}. Copy the recording to a folder that can be written."
        ) from None


def read_labels(recording: Recording) -> dict[int, dict[str, Any]]:
    """For each episode's number, the fields of its `Span` that were changed."""
    if not os.path.lexists(path := labels_path(recording)):
        return {}
    fix = "Mend it, or remove it to go by the recording's own marks."
    try:
        document = json.loads(read_text(path, _MAX_BYTES, fix))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON: {error}. {fix}") from None
    if not isinstance(document, dict):
        raise InputError(f"{path}: not a file of labels. {fix}")
    if isinstance(version := document.get("format_version"), int) and version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format {version}, from a newer cmvr-es; this one reads up to {FORMAT_VERSION}. "
            "Upgrade cmvr-es."
        )
    try:
        labels = _Labels.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{path}: {'.'.join(map(str, first['loc']))}: {first['msg']}. {fix}") from None
    if labels.started_unix_ns != recording.header.started_unix_ns:
        raise InputError(f"{path} labels another recording than {recording.path}. Move it, or remove it.")
    return {number: label.model_dump(exclude_unset=True) for number, label in labels.episodes.items()}
