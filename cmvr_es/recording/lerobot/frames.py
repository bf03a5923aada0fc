"""What a dataset's rows hold, and which of a recording's samples become rows."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from cmvr_es.base.messages import RobotMode
from cmvr_es.recording.commands import NOBODY, PERSON, POLICY
from cmvr_es.recording.dataset import Dataset
from cmvr_es.recording.lerobot.writer import Feature
from cmvr_es.recording.outline import Part
from cmvr_es.recording.signals import OBJECT, POSE, Block

SOURCES = (NOBODY, PERSON, POLICY)
"""`source` is an index into this, since LeRobot's batches hold numbers."""
SUCCESSES = {None: -1, False: 0, True: 1}


def features_of(dataset: Dataset) -> dict[str, Feature]:
    """LeRobot takes whatever begins with `observation` or `action` for a policy's, so labels do not."""
    header = dataset.recording.header

    def joints(suffix: str) -> Feature:
        return Feature("float32", tuple(f"{joint}.{suffix}" for joint in header.robot_joints))

    features = {
        "action": joints("pos"),
        "observation.state": joints("pos"),
        "observation.velocity": joints("vel"),
        "observation.effort": joints("effort"),
    }
    if objects := objects_of(dataset):
        names = tuple(f"{name}.{axis}" for name in objects for axis in POSE)
        features["observation.environment_state"] = Feature("float32", names)
    features |= {"source": Feature("int64"), "success": Feature("int64"), "effort_valid": Feature("bool")}
    features["time"] = Feature("float64")
    features["captured_at.state"] = Feature("float64", tuple(str(arm.side) for arm in header.arms))
    for camera in header.cameras:
        features[f"captured_at.images.{camera.name}"] = Feature("float64")
        features[f"fresh.{camera.name}"] = Feature("bool")
    return features


def objects_of(dataset: Dataset) -> Sequence[str]:
    return sorted(dataset.signals.objects)


def stretches(dataset: Dataset) -> Iterator[tuple[Part, Block, bool]]:
    """Rows, with their recorded episode and whether they begin one of the dataset's.

    LeRobot's frames are evenly spaced and hold no NaN. So one of its episodes begins where somebody drives,
    and ends where a frame is missing, the motors are off or a measurement is unknown.
    """
    follows = None  # The frame that would continue the episode.
    for part, block, last in dataset.blocks():
        rows, frames = _rows(dataset, part, block), block["frame"]
        usable = block["robot_mode"] != RobotMode.PASSIVE
        for values in rows.values():
            usable &= np.isfinite(values).all(axis=tuple(range(1, values.ndim)))
        kept = np.flatnonzero(usable)
        breaks = np.flatnonzero(np.diff(frames[kept]) != 1) + 1
        for start, stop in pairwise([0, *breaks, len(kept)] if len(kept) else []):
            run = kept[start:stop]
            if begins := frames[run[0]] != follows:
                run = run[np.logical_or.accumulate(rows["source"][run] != 0)]
            if len(run):
                follows = frames[run[-1]] + 1
                yield part, {key: values[run] for key, values in rows.items()}, bool(begins)
        if last:
            follows = None


def _rows(dataset: Dataset, part: Part, block: Block) -> Block:
    effort = block["robot_effort"]
    effort_valid = np.asarray(np.isfinite(effort).all(axis=1))
    rows: Block = {
        "action": block["command"],
        "observation.state": block["robot_position"],
        "observation.velocity": block["robot_velocity"],
        "observation.effort": np.where(effort_valid[:, None], effort, 0.0),
        "source": np.array([SOURCES.index(source) for source in block["source"]], np.int64),
        "success": np.full(len(effort), SUCCESSES[part.span.success]),
        "effort_valid": effort_valid,
        "time": block["time"],
        "captured_at.state": block["robot_captured_at"],
    }
    if objects := objects_of(dataset):
        rows["observation.environment_state"] = np.hstack([block[OBJECT + name] for name in objects])
    return rows
