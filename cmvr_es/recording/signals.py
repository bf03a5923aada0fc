"""Which signals a dataset has, and where each is in a recorded tick."""

import math
from array import array
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cmvr_es.recording.commands import NOBODY, PERSON, Plans, source_of
from cmvr_es.recording.header import Header
from cmvr_es.recording.schema import Message

Block = dict[str, NDArray[Any]]
"""Some consecutive samples of each signal."""
_Values = Sequence[float]
_UNKNOWN: _Values = ()
OBJECT, POSE = "object_", ("x", "y", "z", "qw", "qx", "qy", "qz")
"""What comes before an object's name to make its signal's, and that signal's columns."""
_OLDEST_SCENE = 0.25
"""Seconds after which objects that have not been seen again are not known."""


class Sample(NamedTuple):
    frame: int
    segment: int
    tick: Message
    link: Message
    """The RobotView or Authority that was in force."""
    scene: Message = None
    """The newest, if there is one."""


class Signals:
    """Gathers samples into blocks."""

    def __init__(self, header: Header, objects: tuple[str, ...] = ()) -> None:
        self._header, self._is_ume = header, header.edge == "ume"
        self.joints, self.ume_joints = header.robot_joints, header.ume_joints
        arms = tuple(str(arm.side) for arm in header.arms)
        self.labels: dict[str, tuple[str, ...]] = {"action_at": (), "action": self.joints}
        """For each measured signal, the names of its columns; none if it has a single value."""
        bodies = ("robot", self.joints, ("effort", "reference")), ("ume", self.ume_joints, ("feedback",))
        for body, joints, own in bodies[: 1 + self._is_ume]:
            self.labels[f"{body}_captured_at"] = arms
            self.labels |= {f"{body}_{name}": joints for name in ("position", "velocity", "torque", *own)}
        self.labels["command"] = self.joints
        self.objects, self._plans = objects, Plans()
        if objects:
            self.labels |= {"objects_at": ()} | {OBJECT + name: POSE for name in objects}
        self._blanks = [[math.nan] * (len(labels) or 1) for labels in self.labels.values()]
        self._clear()

    def __len__(self) -> int:
        return len(self._times)

    def add(self, sample: Sample) -> None:
        frame, segment, tick, link, scene = sample
        self._counts.extend((frame, segment, self._header.unix_ns(tick.time)))
        self._times.append(tick.time)
        if self._is_ume:
            self._modes["ume_mode"].append(tick.outputs.mode)
        self._modes["robot_mode"].append(link.state.mode if self._is_ume else tick.outputs.mode)
        signals = self._at_ume(tick, link) if self._is_ume else self._at_robot(tick, link)
        action = signals[1]
        if self._is_ume:
            self._modes["source"].append(PERSON if action else NOBODY)
            signals.append(action or link.state.reference[:])
        else:
            self._modes["source"].append(source_of(tick, link))
            signals.append(action or self._plans.asked(tick, link) or _joined(tick.outputs.arms, "reference"))
        if self.objects:
            signals += self._poses(tick, scene)
        for values, blank in zip(signals, self._blanks, strict=True):
            self._numbers.extend(values if len(values) == len(blank) else blank)

    def take(self) -> Block:
        """All that was added since the last call."""
        origin, widths = self._header.started_at, [len(blank) for blank in self._blanks]
        frame, segment, unix_ns = np.array(self._counts, np.int64).reshape(-1, 3).T
        block: Block = {"frame": frame, "segment": segment, "time": np.array(self._times) - origin}
        block |= {"unix_ns": unix_ns} | {name: np.array(said, np.str_) for name, said in self._modes.items()}
        numbers = np.array(self._numbers).reshape(-1, sum(widths))
        signals = np.split(numbers, np.cumsum(widths)[:-1], axis=1)
        for (name, labels), values in zip(self.labels.items(), signals, strict=True):
            if name.endswith("_at") and not name.startswith(OBJECT):
                values -= origin
            block[name] = values if labels else values[:, 0]
        self._clear()
        return block

    def _clear(self) -> None:
        self._counts, self._times, self._numbers = array("q"), array("d"), array("d")
        self._modes: dict[str, list[str]] = {"robot_mode": []} | ({"ume_mode": []} if self._is_ume else {})
        self._modes["source"] = []

    def _poses(self, tick: Message, scene: Message) -> list[_Values]:
        if scene is None or tick.time - scene.time > _OLDEST_SCENE:
            return [_UNKNOWN] * (1 + len(self.objects))
        poses = {each.name: each.pose[:] for each in scene.objects}
        return [[scene.time], *(poses.get(name, _UNKNOWN) for name in self.objects)]

    def _at_ume(self, tick: Message, view: Message) -> list[_Values]:
        """In the order of `labels`."""
        outputs, state = tick.outputs, view.state
        action = _joined(outputs.arms, "target")
        captured_at = [view.received_at - view.held_up - state.age] * len(outputs.arms)
        return [
            [outputs.target_time] if action else _UNKNOWN,
            action,
            captured_at if view.HasField("state") else _UNKNOWN,
            *(state.q[:], state.dq[:], state.torque[:]),
            state.effort[:] if state.effort_valid else _UNKNOWN,
            state.reference[:],
            *_measured(tick.inputs.arms),
            _joined(outputs.arms, "feedback"),
        ]

    def _at_robot(self, tick: Message, authority: Message) -> list[_Values]:
        """In the order of `labels`."""
        outputs, setpoint = tick.outputs, authority.setpoint
        obeyed = outputs.engagement and authority.HasField("setpoint") and tick.time < setpoint.expires_at
        captured_at, position, velocity, torque = _measured(tick.inputs.arms)
        return [
            *(([setpoint.received_at], setpoint.q[:]) if obeyed else (_UNKNOWN, _UNKNOWN)),
            *(captured_at, position, velocity),
            torque if self._header.effort_verified else _UNKNOWN,
            _joined(outputs.arms, "effort") if outputs.effort_valid else _UNKNOWN,
            _joined(outputs.arms, "reference"),
        ]


def _measured(arms: Message) -> list[list[float]]:
    """Capture times, positions, velocities and torques. An arm has none until every motor has answered."""
    signals: list[list[float]] = [[], [], [], []]
    times, q, dq, torque = signals
    for arm in arms[:]:
        known, blank = math.isfinite(arm.time), [math.nan] * len(arm.q)
        times.append(arm.time if known else math.nan)
        q += arm.q[:] if known else blank
        dq += arm.dq[:] if known else blank
        torque += arm.torque[:] if known else blank
    return signals


def _joined(arms: Message, field: str) -> list[float]:
    # Slicing a repeated field is several times quicker than iterating over it.
    return [value for arm in arms[:] for value in getattr(arm, field)[:]]
