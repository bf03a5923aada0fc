"""Writes a dataset as one Parquet or CSV table, a block at a time."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

from cmvr_es.base.errors import CmvrError, InputError
from cmvr_es.recording.dataset import Dataset
from cmvr_es.recording.outline import Part
from cmvr_es.recording.signals import Block

FORMAT_VERSION = 1
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@])")
"""Where a spreadsheet would begin one. In many countries it splits cells at semicolons, quoted or not."""


def check_destination(path: Path) -> None:
    if path.suffix.lower() not in (".parquet", ".csv"):
        raise InputError(f"{path}: the table's name must end in .parquet or .csv.")
    if os.path.lexists(path):
        raise CmvrError(f"{path} exists, and is never overwritten. Give another name, or remove it.")


def export(dataset: Dataset, path: Path) -> dict[str, Any]:
    """Returns what was written. The file appears whole, or not at all."""
    is_csv, rows = path.suffix.lower() == ".csv", Counter[int]()
    if not dataset.parts:
        raise CmvrError(f"every episode of {dataset.recording.path} was discarded. Add --discarded for them.")
    schema = _table(dataset, dataset.parts[0], dataset.signals.take(), is_csv).schema
    schema = schema.with_metadata({"cmvr-es": json.dumps(_provenance(dataset))})
    with _new_file(path) as file:
        writer = csv.CSVWriter(file, schema) if is_csv else parquet.ParquetWriter(file, schema)
        with writer:
            for part, block, _ in dataset.blocks():
                if count := len(block["time"]):
                    writer.write_table(_table(dataset, part, block, is_csv))
                    rows[part.span.number] += count
        if not rows:
            raise CmvrError(f"{dataset.recording.path} has no tick in any episode. Name another recording.")
    return {
        "path": str(path),
        "rows": rows.total(),
        "episodes": [_described(part) | {"rows": rows[part.span.number]} for part in dataset.parts],
        "left_out": dataset.left_out,
        "truncated": dataset.recording.truncated,
    }


def _described(part: Part) -> dict[str, Any]:
    return _constants(part) | {"gaps": [asdict(gap) for gap in part.gaps]}


def _constants(part: Part) -> dict[str, Any]:
    span = part.span
    return {"episode": span.number, "task": span.task, "discarded": span.discarded, "cut_off": part.cut_off}


def _provenance(dataset: Dataset) -> dict[str, Any]:
    header = dataset.recording.header
    return {
        "format_version": FORMAT_VERSION,
        "recording": dataset.recording.path.name,
        "edge": header.edge,
        "joints": dataset.signals.joints,
        "ume_joints": dataset.signals.ume_joints,
        "rate_hz": dataset.rate or header.rate_hz,
        "episodes": [_described(part) for part in dataset.parts],
    }


def _table(dataset: Dataset, part: Part, block: Block, is_csv: bool) -> Any:
    constants = {name: np.full(len(block["time"]), value) for name, value in _constants(part).items()}
    columns: Block = {}
    for name, values in (constants | block).items():
        if labels := dataset.signals.labels.get(name):
            columns |= {f"{name}_{label}": values[:, index] for index, label in enumerate(labels)}
        else:
            columns[name] = _as_text(values) if is_csv and values.dtype.kind == "U" else values
    # from_pandas makes each NaN a null, which in CSV is an empty cell.
    return pa.table({name: pa.array(values, from_pandas=True) for name, values in columns.items()})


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
