"""Puts a recorded tick's inputs back into a controller's records."""

from typing import Any

from cmvr_es.algorithms.obstacles import ObstacleSet, Track
from cmvr_es.algorithms.spline import Spline
from cmvr_es.base.joint_records import Target
from cmvr_es.base.joints import ArmReading, Vector
from cmvr_es.base.messages import ClientKind, EffortSource, Event, EventKind, RobotMode, State
from cmvr_es.base.proposals import Finding, Reason, Shape, Verdict
from cmvr_es.control.modes import Control
from cmvr_es.control.robot.controller import RobotController
from cmvr_es.control.robot.records import Permit, Setpoint
from cmvr_es.control.tick import Deadman, Order
from cmvr_es.control.ume.attitude import ImuSample
from cmvr_es.control.ume.controller import UmeController
from cmvr_es.edges.robot.slot import CommandSlot, GuidanceWriter, Plan, PlannerInput
from cmvr_es.edges.ume.status import RobotView
from cmvr_es.recording.schema import Message

Controller = RobotController | UmeController


class Feeder:
    def __init__(self, controller: Controller, joints: list[int]) -> None:
        """`joints` has each arm's count."""
        self._controller, self._joints = controller, joints
        self._guidance = (
            GuidanceWriter(controller.guidance) if isinstance(controller, RobotController) else None
        )

    def feed(self, recorded: Message) -> None:
        """Raises ValueError or IndexError if the tick does not fit."""
        controller, inputs = self._controller, recorded.inputs
        tick = controller.io.tick
        if [len(arm.q) for arm in inputs.arms] != self._joints:
            raise ValueError("other joints than the header's")
        tick.time, tick.exiting, tick.order_count = recorded.time, inputs.exiting, len(inputs.orders)
        tick.deadman = Deadman(inputs.deadman_until, inputs.deadman_reason)
        for index, arm in enumerate(inputs.arms):
            tick.readings[index].take(_plain_reading(arm))
        for index, order in enumerate(inputs.orders):
            tick.orders[index] = Order(Control(order.control), order.reason, order.session)
        if isinstance(controller, UmeController):
            if inputs.HasField("robot"):
                controller.io.robot = _plain_view(inputs.robot).record()
            controller.io.imu = _imu_sample(inputs.imu) if inputs.HasField("imu") else ImuSample()
        elif self._guidance and inputs.HasField("authority"):
            self._guidance.write(slot := _plain_authority(inputs.authority))
            controller.io.slot = slot.record()


def _imu_sample(imu: Message) -> ImuSample:
    sample = ImuSample()
    sample.count, sample.time, sample.gravity[:] = imu.count, imu.time, imu.gravity[:]
    sample.corrupt_count, sample.problem = imu.corrupt_count, imu.problem
    return sample


def _plain_reading(arm: Message) -> ArmReading:
    return ArmReading(
        arm.time,
        *(tuple(arm.q), tuple(arm.dq), tuple(arm.torque), tuple(arm.temperature), tuple(arm.driven)),
        *(arm.busy, _optional(arm, "fault"), arm.lost_replies, arm.stalled_for),
    )


def _plain_view(view: Message) -> RobotView:
    state = released = None
    if s := _optional(view, "state"):
        state = State(
            *(s.time, s.age, RobotMode(s.mode), s.engagement),
            *(tuple(s.q), tuple(s.dq), tuple(s.reference), tuple(s.torque), tuple(s.effort)),
            *(EffortSource(s.effort_source), s.effort_valid, s.held_back),
        )
    if event := _optional(view, "released"):
        released = Event(EventKind.RELEASED, event.reason, event.engagement)
    session = _optional(view, "session")
    return RobotView(session, state, view.received_at, view.held_up, view.round_trip, released, view.problem)


def _plain_authority(authority: Message) -> CommandSlot:
    permit = None
    aim: Setpoint | PlannerInput | None = None
    if p := _optional(authority, "permit"):
        permit = Permit(p.epoch, p.session, ClientKind(p.kind), p.engagement)
    if s := _optional(authority, "setpoint"):
        aim = Setpoint(s.sequence, s.received_at, s.expires_at, Target.of(s.q[:], s.dq[:]))
    elif course := _optional(authority, "course"):
        aim = _plain_course(course)
    return CommandSlot(permit, aim, authority.reason)


def _plain_course(course: Message) -> PlannerInput:
    plan = doubt = None
    if p := _optional(course, "plan"):
        spline = Spline(tuple(p.times), _plain_rows(p.q), _plain_rows(p.dq))
        plan = Plan(p.run, spline, p.aligning_until, p.stopping_distance)
    if d := _optional(course, "doubt"):
        doubt = Finding(Verdict(d.verdict), Reason(d.reason), d.detail, d.joint, d.value, d.bound)
    tracks = tuple(
        Track(t.name, Shape(t.shape), tuple(t.size), tuple(t.times), _plain_rows(t.centres), t.expires_at)
        for t in course.obstacles
    )
    return PlannerInput(course.heard_at, plan, ObstacleSet(tracks, course.expires_at, doubt))


def _plain_rows(rows: Message) -> tuple[Vector, ...]:
    return tuple([tuple(row.values) for row in rows])


def _optional(message: Message, field: str) -> Any:
    return getattr(message, field) if message.HasField(field) else None
