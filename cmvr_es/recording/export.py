"""Writes datasets as one Parquet or CSV table, a block at a time."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from itertools import pairwise
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

from cmvr_es.base.errors import CmvrError, InputError
from cmvr_es.recording.dataset import Dataset
from cmvr_es.recording.signals import Block
from cmvr_es.wire.values import text

FORMAT_VERSION = 1
_NULLABLE = {"success": pa.bool_(), "seed": pa.int64()}
"""Their types cannot be told from an episode that has none."""
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@])")
"""Where a spreadsheet would begin one. In many countries it splits cells at semicolons, quoted or not."""


def check_destination(path: Path) -> None:
    if path.suffix.lower() not in (".parquet", ".csv"):
        raise InputError(f"{path}: the table's name must end in .parquet or .csv.")
    if os.path.lexists(path):
        raise CmvrError(f"{path} exists, and is never overwritten. Give another name, or remove it.")


def export(datasets: Sequence[Dataset], path: Path) -> dict[str, Any]:
    """Returns what was written. The file appears whole, or not at all."""
    is_csv, rows, first = path.suffix.lower() == ".csv", Counter[int](), datasets[0]
    check_alike(datasets)
    names = ", ".join(str(dataset.recording.path) for dataset in datasets)
    if not (episodes := _described(datasets)):
        raise CmvrError(f"every episode of {names} was discarded. Add --discarded for them.")
    schema = _table(first, episodes[0], first.signals.take(), is_csv).schema
    schema = schema.with_metadata({"cmvr-es": json.dumps(_provenance(datasets) | {"episodes": episodes})})
    with _new_file(path) as file:
        writer = csv.CSVWriter(file, schema) if is_csv else parquet.ParquetWriter(file, schema)
        with writer:
            index = 0
            for dataset in datasets:
                for _, block, last in dataset.blocks():
                    if count := len(block["time"]):
                        writer.write_table(_table(dataset, episodes[index], block, is_csv))
                        rows[index] += count
                    index += last
        if not rows:
            raise CmvrError(f"{names} has no tick in any episode. Name another recording.")
    return {
        "path": str(path),
        "rows": rows.total(),
        "episodes": [episode | {"rows": rows[index]} for index, episode in enumerate(episodes)],
        "left_out": sum(dataset.left_out for dataset in datasets),
        "truncated": any(dataset.recording.truncated for dataset in datasets),
    }


def check_alike(datasets: Sequence[Dataset]) -> None:
    """Recordings in one export must have the same columns."""

    def traits(dataset: Dataset) -> dict[str, tuple[str, ...]]:
        signals = dataset.signals
        return {
            "edge": (dataset.recording.header.edge,),
            "joints": signals.joints,
            "exoskeleton's joints": signals.ume_joints,
            "objects": signals.objects,
        }

    for one, other in pairwise(datasets):
        for name, ours in traits(one).items():
            if ours != (theirs := traits(other)[name]):
                raise InputError(
                    f"{one.recording.path} and {other.recording.path} differ in their {name}: "
                    f"{', '.join(ours) or 'none'}, against {', '.join(theirs) or 'none'}. Export them apart."
                )


def _described(datasets: Sequence[Dataset]) -> list[dict[str, Any]]:
    parts = [(dataset.recording, part) for dataset in datasets for part in dataset.parts]
    return [
        {
            "episode": part.span.number,
            "task": part.span.task,
            "discarded": part.span.discarded,
            "cut_off": part.cut_off,
            "success": part.span.success,
            "seed": part.span.seed,
            "recording": text(recording.path.name),
            "episode_index": index,
            "gaps": [asdict(gap) for gap in part.gaps],
        }
        for index, (recording, part) in enumerate(parts)
    ]


def _provenance(datasets: Sequence[Dataset]) -> dict[str, Any]:
    first = datasets[0]
    return {
        "format_version": FORMAT_VERSION,
        "recording": first.recording.path.name,
        "recordings": [dataset.recording.path.name for dataset in datasets],
        "edge": first.recording.header.edge,
        "joints": first.signals.joints,
        "ume_joints": first.signals.ume_joints,
        "objects": first.signals.objects,
        "rate_hz": first.rate or first.recording.header.rate_hz,
    }


def _table(dataset: Dataset, episode: dict[str, Any], block: Block, is_csv: bool) -> Any:
    count = len(block["time"])
    constants = {name: np.full(count, value) for name, value in episode.items() if name != "gaps"}
    columns: Block = {}
    for name, values in (constants | block).items():
        if labels := dataset.signals.labels.get(name):
            columns |= {f"{name}_{label}": values[:, index] for index, label in enumerate(labels)}
        else:
            columns[name] = _as_text(values) if is_csv and values.dtype.kind == "U" else values
    # from_pandas makes each NaN a null, which in CSV is an empty cell.
    return pa.table(
        {name: pa.array(values, _NULLABLE.get(name), from_pandas=True) for name, values in columns.items()}
    )


def _as_text(cells: Any) -> Any:
    distinct, places = np.unique(cells, return_inverse=True)
    return np.array([_FORMULA.sub(r"\1'", cell) for cell in distinct], np.str_)[places]


@contextmanager
def _new_file(path: Path) -> Iterator[BinaryIO]:
    draft = path.with_name(f".export-{os.urandom(4).hex()}.part")
    try:
        with suppress(FileExistsError):  # If that is a file, opening the draft says so better.
            path.parent.mkdir(parents=True)
        file = draft.open("xb")
        try:
            with file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            path.touch(exist_ok=False)  # Claims the name. A hard link would too, but not on a USB stick.
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise CmvrError(
            f"cannot write {path}: {error.strerror or error}. Nothing was kept; name another place."
        ) from None
