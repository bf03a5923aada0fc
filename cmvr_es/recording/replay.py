"""Feeds a recording's inputs through the production step, and compares what comes out."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import numpy as np

from cmvr_es.base.compiled import prepare
from cmvr_es.base.errors import CmvrError, InputError
from cmvr_es.base.identity import follower_model, local_arm
from cmvr_es.base.joints import DriveTraits
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.settings.loading import Overrides, settings_from
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.base.settings.ume import UmeSettings
from cmvr_es.control.robot.controller import RobotController
from cmvr_es.control.ume.controller import UmeController
from cmvr_es.recording.header import Header
from cmvr_es.recording.inputs import Controller, Feeder
from cmvr_es.recording.reader import Progress, Recording
from cmvr_es.recording.schema import Message, Topic, class_named
from cmvr_es.recording.ticks import encoder_for

TOLERANCE = 1e-5
"""Absolute, or relative above 1. Another computer's maths library may round differently."""
_BATCH = 200
"""Ticks whose outputs are encoded at once. Few enough that all their texts are still known."""


class Difference(NamedTuple):
    output: str
    recorded: float | str
    replayed: float | str

    @property
    def size(self) -> float:
        recorded, replayed = self.recorded, self.replayed
        return 0.0 if isinstance(recorded, str) or isinstance(replayed, str) else abs(replayed - recorded)


@dataclass
class Change:
    """How one output differed. Times are seconds into the recording."""

    ticks: int
    first_at: float
    worst_at: float
    worst: Difference


@dataclass
class Replay:
    ticks: int = 0
    mismatches: int = 0
    """Ticks in which any output differed."""
    gap_at: float | None = None
    """Where a gap ended the replay, since a tick depends on all those before it."""
    changes: dict[str, Change] = field(default_factory=dict)

    def note(self, elapsed: float, differences: list[Difference]) -> None:
        self.ticks += 1
        self.mismatches += bool(differences)
        for difference in differences:
            change = self.changes.setdefault(difference.output, Change(0, elapsed, elapsed, difference))
            change.ticks += 1
            if difference.size > change.worst.size:
                change.worst_at, change.worst = elapsed, difference


def recorded_tick(recording: Recording, overrides: Overrides = None) -> Controller:
    """Built from the recording alone."""
    header = recording.header
    settings = settings_from(header.edge, header.settings, recording.path, overrides)
    try:
        models = [ArmModel.model_validate(arm.model) for arm in header.arms]
        followers = [ArmModel.model_validate(arm.follower_model) for arm in header.arms if arm.follower_model]
        if len(followers) != (len(models) if header.edge == "ume" else 0):
            raise ValueError("an arm has no follower")
    except ValueError:
        raise InputError(
            f"{recording.path}: its models are damaged. Use another copy of the file, or give --settings."
        ) from None
    return _tick(header, settings, models, followers)


def tick_with(header: Header, settings: RobotSettings | UmeSettings) -> Controller:
    models = [local_arm(settings, side).model for side in settings.sides]
    is_leader = isinstance(settings, UmeSettings)
    followers = [follower_model(settings, side) for side in settings.sides] if is_leader else []  # type: ignore[arg-type]
    ours = [
        (model.joint_names, len(robot.joints))
        for model, robot in zip(models, followers or models, strict=True)
    ]
    if ours != [(arm.joints, len(arm.robot_joints)) for arm in header.arms]:
        raise InputError("those settings are for other joints than the recording's. Use the same robot's.")
    return _tick(header, settings, models, followers)


def _tick(
    header: Header, settings: RobotSettings | UmeSettings, models: list[ArmModel], followers: list[ArmModel]
) -> Controller:
    if isinstance(settings, UmeSettings):
        loop = settings.loop.model_copy(update={"rate_hz": header.rate_hz})  # The ticks came at this rate.
        return UmeController(settings.model_copy(update={"loop": loop}), models, followers)
    drives = DriveTraits(*(header.drives.get(name, False) for name in DriveTraits._fields))
    return RobotController(settings, models, header.rate_hz, header.effort_verified, drives)


def replay(recording: Recording, controller: Controller, progress: Progress | None = None) -> Replay:
    """`controller` must be new."""
    prepare(type(controller).step)
    header, result, encoder = recording.header, Replay(), encoder_for(recording.header.edge)
    steps = _steps(recording, controller, result, progress)
    while batch := list(islice(steps, _BATCH)):
        rows = np.frombuffer(b"".join(record for _, _, record in batch), encoder.dtype)
        for (elapsed, recorded, _), data in zip(batch, encoder.outputs(rows), strict=True):
            replayed = class_named("Outputs").FromString(data)
            result.note(elapsed, [] if replayed == recorded else [*_compare(header, recorded, replayed)])
    if not result.ticks:
        raise CmvrError(f"{recording.path} ends before its first tick. Name another recording.")
    return result


def _steps(
    recording: Recording, controller: Controller, result: Replay, progress: Progress | None
) -> Iterator[tuple[float, Message, bytes]]:
    """For each tick until a gap: the seconds elapsed, its recorded outputs, and the record that it gives
    now."""
    header = recording.header
    feeder = Feeder(controller, [len(arm.joints) for arm in header.arms])
    for index, (_, time, recorded) in enumerate(recording.records([Topic.TICK], progress)):
        if recorded.index != index:
            if not index:
                raise CmvrError(
                    f"{recording.path} begins in the middle of a run, and a tick depends on all those before "
                    "it. Use `cmvr-es report` on it; to replay, record with --record."
                )
            result.gap_at = time - header.started_at
            return
        try:
            feeder.feed(recorded)
        except (ValueError, IndexError):
            raise InputError(
                f"{recording.path}: tick {index} is damaged. Use another copy of the file."
            ) from None
        controller.step()
        yield time - header.started_at, recorded.outputs, bytes(controller.io)


def _compare(header: Header, recorded: Message, replayed: Message) -> Iterator[Difference]:
    before, after = dict(_flattened(header, recorded)), dict(_flattened(header, replayed))
    for name in before | after:
        old, new = before.get(name, "none"), after.get(name, "none")
        if isinstance(old, str) or isinstance(new, str):
            if old != new:
                yield Difference(name, old, new)
        elif not abs(new - old) <= TOLERANCE * max(1.0, abs(old)):
            yield Difference(name, old, new)


def _flattened(header: Header, outputs: Message) -> Iterator[tuple[str, float | str]]:
    yield from ((name, getattr(outputs, name) or "none") for name in ("mode", "reason", "feedback_problem"))
    yield from ((name, str(getattr(outputs, name))) for name in ("engagement", "effort_valid", "clutched"))
    yield "refusals", "; ".join(outputs.refusals) or "none"
    yield "feedback_level", outputs.feedback_level
    yield "gate", f"{outputs.gate.verdict} {outputs.gate.reason}".strip() or "pass"
    for arm, output in zip(header.arms, outputs.arms, strict=True):
        yield f"{arm.side} switch", output.switch or "none"
        for name in ("q", "dq", "kp", "kd", "torque", "feedback", "target", "reference", "effort"):
            joints = arm.robot_joints if name == "target" else arm.joints
            # Not strict: each edge leaves some of these empty.
            yield from zip((f"{joint} {name}" for joint in joints), getattr(output, name), strict=False)
