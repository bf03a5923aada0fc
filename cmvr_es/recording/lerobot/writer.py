"""The files of a LeRobot v3.0 dataset. It knows nothing of recordings."""

import json
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from cmvr_es.recording.lerobot.statistics import Statistics
from cmvr_es.recording.signals import Block

if TYPE_CHECKING:
    from cmvr_es.recording.lerobot.video import Pixels, Video

FILES_A_CHUNK, EPISODES_A_FILE = 1000, 100
_FILE = "chunk-{chunk_index:03d}/file-{file_index:03d}"
_DATA, _EPISODES = f"data/{_FILE}.parquet", f"meta/episodes/{_FILE}.parquet"
_VIDEO = f"videos/{{video_key}}/{_FILE}.mp4"
_PIXELS_A_SIDE = 32
"""A picture's statistics come from a grid of about so many."""
_TASK_IS_THE_INDEX = {
    "index_columns": ["task"],
    "column_indexes": [],
    "columns": [
        {"name": name, "field_name": name, "pandas_type": kind, "numpy_type": stored, "metadata": None}
        for name, kind, stored in (("task_index", "int64", "int64"), ("task", "unicode", "object"))
    ],
}
"""For pandas. Without it, LeRobot silently takes a task's number for its text."""


class Feature(NamedTuple):
    """A column of the table: a vector if it has several names, and otherwise one value."""

    dtype: str
    names: tuple[str, ...] = ()

    @property
    def width(self) -> int:
        return len(self.names) or 1

    @property
    def arrow_type(self) -> Any:
        kind = pa.from_numpy_dtype(np.dtype(self.dtype))
        return pa.list_(kind, self.width) if self.width > 1 else kind


_COUNTERS = {"timestamp": Feature("float32")} | dict.fromkeys(
    ("frame_index", "episode_index", "index", "task_index"), Feature("int64")
)


class Writer:
    """For each episode: `begin`, any number of `add_rows` and `add_picture`, and `end`. Then `finish`.

    `videos` gives each one's width and height. An episode has its own files, so nothing grows in memory.
    """

    def __init__(
        self, root: Path, rate: int, features: Mapping[str, Feature], videos: Mapping[str, tuple[int, int]]
    ) -> None:
        self.episodes = self.frames = 0
        """So many have ended."""
        self._root, self._rate, self._features, self._sizes = root, rate, {**features, **_COUNTERS}, videos
        self._schema = pa.schema({key: feature.arrow_type for key, feature in self._features.items()})
        self._tasks: dict[str, int] = {}
        self._unwritten: list[dict[str, Any]] = []
        self._overall, self._files = self._new_statistics(), ExitStack()

    def begin(self, task: str) -> None:
        self._task, self._length, self._statistics = task, 0, self._new_statistics()
        self._tasks.setdefault(task, len(self._tasks))
        table = parquet.ParquetWriter(self._opened(_DATA, self.episodes), self._schema)
        self._table = self._files.enter_context(table)
        self._videos = {key: self._new_video(key) for key in self._sizes}

    def add_rows(self, rows: Block) -> None:
        count = len(rows["action"])
        frame = self._length + np.arange(count)
        rows = rows | {"timestamp": frame / self._rate, "frame_index": frame, "index": self.frames + frame}
        rows["episode_index"] = np.full(count, self.episodes)
        rows["task_index"] = np.full(count, self._tasks[self._task])
        columns = []
        for key, feature in self._features.items():
            values = rows[key].astype(feature.dtype).ravel()
            self._count(key, values)
            flat = pa.array(values)
            columns.append(
                pa.FixedSizeListArray.from_arrays(flat, feature.width) if feature.width > 1 else flat
            )
        self._table.write_table(pa.table(columns, schema=self._schema))
        self._length += count

    def add_picture(self, key: str, rgb: "Pixels") -> None:
        self._videos[key].add(rgb)
        step = max(1, max(rgb.shape) // _PIXELS_A_SIDE)
        self._count(key, rgb[::step, ::step])

    def end(self) -> None:
        self.close()
        index, length = self.episodes, self._length
        row: dict[str, Any] = {"episode_index": index, "tasks": [self._task], "length": length}
        row |= {"dataset_from_index": self.frames, "dataset_to_index": self.frames + length}
        row |= _prefixed("data", _place(index)) | _prefixed("meta/episodes", _place(index // EPISODES_A_FILE))
        for key in self._sizes:
            span = {"from_timestamp": 0.0, "to_timestamp": length / self._rate}
            row |= _prefixed(f"videos/{key}", _place(index) | span)
        for key, summary in self._summaries(self._statistics, length).items():
            row |= _prefixed(f"stats/{key}", summary)
        self._unwritten.append(row)
        self.episodes, self.frames = index + 1, self.frames + length
        if len(self._unwritten) == EPISODES_A_FILE:
            self._write_episodes()

    def finish(self, robot_type: str, provenance: Mapping[str, Any]) -> None:
        if self._unwritten:
            self._write_episodes()
        tasks = pa.table({"task_index": list(self._tasks.values()), "task": list(self._tasks)})
        with (self._root / "meta/tasks.parquet").open("xb") as file:
            parquet.write_table(
                tasks.replace_schema_metadata({"pandas": json.dumps(_TASK_IS_THE_INDEX)}), file
            )
        info = {
            "codebase_version": "v3.0",
            "robot_type": robot_type,
            "fps": self._rate,
            "total_episodes": self.episodes,
            "total_frames": self.frames,
            "total_tasks": len(self._tasks),
            "chunks_size": FILES_A_CHUNK,
            "splits": {"train": f"0:{self.episodes}"},
            "data_path": _DATA,
            "video_path": _VIDEO if self._sizes else None,
            "features": self._described_features(),
        }
        stats = self._summaries(self._overall, self.frames)
        for name, document in ("info", info), ("stats", stats), ("cmvr-es", provenance):
            (self._root / f"meta/{name}.json").write_text(json.dumps(document, indent=2) + "\n")

    def close(self) -> None:
        """Closes the files of the episode that is open, if any."""
        self._files.close()

    def _described_features(self) -> dict[str, Any]:
        described: dict[str, Any] = {
            key: {"dtype": feature.dtype, "shape": [feature.width], "names": feature.names or None}
            for key, feature in self._features.items()
        }
        for key, (width, height) in self._sizes.items():
            from cmvr_es.recording.lerobot.video import video_info

            described[key] = {
                "dtype": "video",
                "shape": [height, width, 3],
                "names": ["height", "width", "channels"],
                "info": video_info(width, height, self._rate),
            }
        return described

    def _new_video(self, key: str) -> "Video":
        from cmvr_es.recording.lerobot.video import Video

        video = Video(self._path(_VIDEO, self.episodes, video_key=key), *self._sizes[key], self._rate)
        self._files.callback(video.close)
        return video

    def _write_episodes(self) -> None:
        with self._path(_EPISODES, (self.episodes - 1) // EPISODES_A_FILE).open("xb") as file:
            parquet.write_table(pa.Table.from_pylist(self._unwritten), file)
        self._unwritten.clear()

    def _opened(self, pattern: str, number: int) -> Any:
        return self._files.enter_context(self._path(pattern, number).open("xb"))

    def _path(self, pattern: str, number: int, **fields: str) -> Path:
        path = self._root / pattern.format(**_place(number), **fields)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def _new_statistics(self) -> dict[str, Statistics]:
        widths = {key: feature.width for key, feature in self._features.items()} | dict.fromkeys(
            self._sizes, 3
        )
        return {key: Statistics(width) for key, width in widths.items()}

    def _count(self, key: str, values: Any) -> None:
        self._statistics[key].add(values)
        self._overall[key].add(values)

    def _summaries(self, statistics: Mapping[str, Statistics], frames: int) -> dict[str, dict[str, Any]]:
        return {
            key: each.image_summary(frames) if key in self._sizes else each.summary()
            for key, each in statistics.items()
        }


def _place(number: int) -> dict[str, Any]:
    return dict(zip(("chunk_index", "file_index"), divmod(number, FILES_A_CHUNK), strict=True))


def _prefixed(prefix: str, values: Mapping[str, Any]) -> dict[str, Any]:
    return {f"{prefix}/{name}": value for name, value in values.items()}
