"""Checks that recordings belong in one dataset, and streams them into a new folder."""

import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from cmvr_es.base.errors import CmvrError, InputError
from cmvr_es.recording.dataset import Dataset
from cmvr_es.recording.lerobot.frames import features_of, objects_of, stretches
from cmvr_es.recording.lerobot.writer import Writer
from cmvr_es.recording.outline import Part
from cmvr_es.recording.pictures import read_pictures
from cmvr_es.recording.reader import Recording
from cmvr_es.recording.signals import Block

FORMAT_VERSION = 1
"""Of meta/cmvr-es.json."""
DEFAULT_RATE = 30
ROBOT_TYPE = "cmvr_es"
"""The plug-in's name."""


def choose(recordings: Sequence[Recording], folder: Path, rate: float) -> list[Recording]:
    """The robot's among them, after every check that needs no long read.

    The exoskeleton's are passed over, so that a pattern may match both files of a run.
    """
    if not (rate >= 1 and float(rate).is_integer()):
        raise InputError(f"--rate is {rate:g}, and LeRobot needs a whole number. Give one, such as 30.")
    robots = [each for each in recordings if each.header.edge == "robot"]
    if not robots:
        raise InputError(
            f"{recordings[0].path} is the exoskeleton's recording, which has no pictures and no policy's "
            "actions. Name the robot's, from `robot-edge --record DIR`."
        )
    _check_alike("joints", {each.path: each.header.robot_joints for each in robots})
    _check_alike("cameras", {each.path: _cameras(each) for each in robots})
    if robots[0].header.cameras and not find_spec("av"):
        raise CmvrError("writing video needs PyAV. Install it with: pip install 'cmvr-es[camera]'")
    _check_is_new(folder)
    return robots


def export(datasets: Sequence[Dataset], folder: Path, fps: int) -> dict[str, Any]:
    """Of the chosen recordings, at `fps`. Returns what was written, which appears whole or not at all."""
    _check_alike("objects", {each.recording.path: objects_of(each) for each in datasets})
    cameras = datasets[0].recording.header.cameras
    sizes = {_video_key(camera.name): (camera.width, camera.height) for camera in cameras}
    with _new_folder(folder) as draft, closing(Writer(draft, fps, features_of(datasets[0]), sizes)) as writer:
        details: list[dict[str, Any]] = []
        empty: list[dict[str, Any]] = []
        for dataset in datasets:
            details += (copied := _Copy(dataset, writer, fps).run())
            numbers = {each["episode"] for each in copied}
            empty += [_origin(dataset, part) for part in dataset.parts if part.span.number not in numbers]
        left_out = sum(dataset.left_out for dataset in datasets)
        if not details:
            raise CmvrError(
                "every episode was discarded. Add --discarded for them."
                if left_out and not empty
                else "nobody drove the robot in any episode, so there is no action. Name other recordings."
            )
        written = {
            "episodes": writer.episodes,
            "frames": writer.frames,
            "cameras": [camera.name for camera in cameras],
            "rate_hz": fps,
            "stale_frames": {c.name: sum(each["stale_frames"][c.name] for each in details) for c in cameras},
            "frames_without_effort": sum(each["frames_without_effort"] for each in details),
            "left_out": left_out,
            "empty": empty,
            "truncated": [str(each.recording.path) for each in datasets if each.recording.truncated],
            "details": details,
        }
        writer.finish(ROBOT_TYPE, {"format_version": FORMAT_VERSION} | written)
    return {"path": str(folder)} | written


class _Copy:
    """Of one recording's episodes into the dataset."""

    def __init__(self, dataset: Dataset, writer: Writer, fps: int) -> None:
        self._dataset, self._writer, self._playbacks = dataset, writer, {}
        for camera in dataset.recording.header.cameras:
            from cmvr_es.recording.lerobot.video import Playback  # Late: PyAV is an extra.

            pictures = read_pictures(dataset.recording, camera.name)
            self._playbacks[camera.name] = Playback(pictures, camera.width, camera.height, fps)

    def run(self) -> list[dict[str, Any]]:
        """Describes each episode that it wrote."""
        details: list[dict[str, Any]] = []
        for part, rows, begins in stretches(self._dataset):
            if begins:
                if details:
                    self._writer.end()
                self._writer.begin(part.span.task)
                details.append(self._described(part))
            self._add(rows, details[-1], begins)
        if details:
            self._writer.end()
        return details

    def _add(self, rows: Block, detail: dict[str, Any], begins: bool) -> None:
        origin, count = self._dataset.recording.header.started_at, len(rows["time"])
        for name, playback in self._playbacks.items():
            captured_at, fresh = np.empty(count), np.empty(count, bool)
            for row, time in enumerate(rows["time"] + origin):
                rgb, captured_at[row], fresh[row] = playback.at(time, first=begins and not row)
                self._writer.add_picture(_video_key(name), rgb)
            rows |= {f"captured_at.images.{name}": captured_at - origin, f"fresh.{name}": fresh}
            detail["stale_frames"][name] += int((~fresh).sum())
        self._writer.add_rows(rows)
        detail["frames"] += count
        detail["frames_without_effort"] += int((~rows["effort_valid"]).sum())

    def _described(self, part: Part) -> dict[str, Any]:
        return {
            "episode_index": self._writer.episodes,
            **_origin(self._dataset, part),
            "task": part.span.task,
            "success": part.span.success,
            "seed": part.span.seed,
            "discarded": part.span.discarded,
            "cut_off": part.cut_off,
            "gaps": len(part.gaps),
            "frames": 0,
            "frames_without_effort": 0,
            "stale_frames": dict.fromkeys(self._playbacks, 0),
        }


def _origin(dataset: Dataset, part: Part) -> dict[str, Any]:
    return {"recording": str(dataset.recording.path), "episode": part.span.number}


def _video_key(camera: str) -> str:
    return f"observation.images.{camera}"


def _cameras(recording: Recording) -> list[str]:
    return sorted(f"{camera.name} {camera.width}x{camera.height}" for camera in recording.header.cameras)


def _check_alike(what: str, names: Mapping[Path, Sequence[str]]) -> None:
    (first, its), *others = names.items()
    for other, theirs in others:
        if its != theirs:
            raise InputError(
                f"the recordings' {what} differ: {first} has {', '.join(its) or 'none'}, and {other} has "
                f"{', '.join(theirs) or 'none'}. Export them as separate datasets."
            )


def _check_is_new(folder: Path) -> None:
    if os.path.lexists(folder):
        raise CmvrError(f"{folder} exists, and is never overwritten. Give another name, or remove it.")


@contextmanager
def _new_folder(folder: Path) -> Iterator[Path]:
    draft = folder.parent / f".export-{os.urandom(4).hex()}.part"
    try:
        with suppress(FileExistsError):  # If that is a file, making the draft says so better.
            folder.parent.mkdir(parents=True)
        draft.mkdir()
        try:
            yield draft
            for path in (*draft.rglob("*"), draft):  # Or a power cut could leave the name with empty files.
                _sync(path)
            _check_is_new(folder)
            draft.rename(folder)  # It fails if anything but an empty folder has appeared since.
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    except OSError as error:
        raise CmvrError(
            f"cannot write {folder}: {error.strerror or error}. Nothing was kept; name another place."
        ) from None


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
