"""Feeds a recording's inputs through the production tick, and compares what comes out."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cmvr_es.base.errors import CmvrError, InputError
from cmvr_es.base.identity import follower_model, local_arm
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.settings.loading import Overrides, settings_from
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.base.settings.ume import UmeSettings
from cmvr_es.edges.robot.samples import Authority
from cmvr_es.edges.robot.tick import RobotTick
from cmvr_es.edges.samples import Tick
from cmvr_es.edges.ume.status import RobotView
from cmvr_es.edges.ume.tick import UmeTick
from cmvr_es.recording.header import Header
from cmvr_es.recording.reader import Progress, Recording
from cmvr_es.recording.schema import Message, Topic, class_of
from cmvr_es.recording.ticks import Link, plain_inputs, recorded_outputs

TOLERANCE = 1e-5
"""Absolute, or relative above 1. Another computer's maths library may round differently."""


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


def recorded_tick(recording: Recording, overrides: Overrides = None) -> Tick[Any, Any]:
    """Built from the recording alone."""
    header = recording.header
    settings = settings_from(header.edge, header.settings, recording.path, overrides)
    try:
        models = [ArmModel.model_validate(arm.model) for arm in header.arms]
        followers = [ArmModel.model_validate(arm.follower_model) for arm in header.arms if arm.follower_model]
    except ValueError:
        raise InputError(
            f"{recording.path}: its models are damaged. Use another copy of the file, or give --settings."
        ) from None
    return _tick(header, settings, models, followers)


def tick_with(header: Header, settings: RobotSettings | UmeSettings) -> Tick[Any, Any]:
    models = [local_arm(settings, side).model for side in settings.sides]
    if [model.joint_names for model in models] != [arm.joints for arm in header.arms]:
        raise InputError("those settings are for other joints than the recording's. Use the same robot's.")
    is_leader = isinstance(settings, UmeSettings)
    followers = [follower_model(settings, side) for side in settings.sides] if is_leader else []  # type: ignore[arg-type]
    return _tick(header, settings, models, followers)


def _tick(
    header: Header, settings: RobotSettings | UmeSettings, models: list[ArmModel], followers: list[ArmModel]
) -> Tick[Any, Any]:
    if isinstance(settings, UmeSettings):
        loop = settings.loop.model_copy(update={"rate_hz": header.rate_hz})  # The ticks came at this rate.
        return UmeTick(settings.model_copy(update={"loop": loop}), models, followers)
    return RobotTick(settings, models, header.rate_hz, header.effort_verified)


def replay(recording: Recording, tick: Tick[Any, Any], progress: Progress | None = None) -> Replay:
    header, result = recording.header, Replay()
    link: Link = RobotView() if header.edge == "ume" else Authority()
    for _, time, recorded in recording.records([Topic.TICK], progress):
        if recorded.index != result.ticks:
            if not result.ticks:
                raise CmvrError(
                    f"{recording.path} begins in the middle of a run, and a tick depends on all those before "
                    "it. Use `cmvr-es report` on it; to replay, record with --record."
                )
            result.gap_at = time - header.started_at
            break
        inputs = plain_inputs(recorded.inputs, link)
        link, outputs = inputs.link, recorded_outputs(tick.step(recorded.time, inputs))
        replayed = class_of(Topic.TICK)(outputs=outputs).outputs
        same = replayed == recorded.outputs
        result.note(time - header.started_at, [] if same else [*_compare(header, recorded.outputs, replayed)])
    if not result.ticks:
        raise CmvrError(f"{recording.path} ends before its first tick. Name another recording.")
    return result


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
    yield from ((name, str(getattr(outputs, name))) for name in ("engagement", "effort_valid"))
    yield "refusals", "; ".join(outputs.refusals) or "none"
    yield "feedback_level", outputs.feedback_level
    yield "gate", f"{outputs.gate.verdict} {outputs.gate.reason}".strip() or "pass"
    for arm, output in zip(header.arms, outputs.arms, strict=True):
        yield f"{arm.side} switch", output.switch or "none"
        for name in ("q", "dq", "kp", "kd", "torque", "feedback", "target", "reference", "effort"):
            # Not strict: each edge leaves some of these empty.
            yield from zip((f"{joint} {name}" for joint in arm.joints), getattr(output, name), strict=False)
