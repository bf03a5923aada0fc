"""Between a tick's plain values and their recorded form. Inputs go both ways, exactly; outputs only out."""

from typing import Any

from cmvr_es.algorithms.obstacles import ObstacleSet, Track
from cmvr_es.algorithms.spline import Spline
from cmvr_es.base.joints import ArmReading, Vector
from cmvr_es.base.messages import ClientKind, EffortSource, Event, EventKind, RobotMode, State
from cmvr_es.base.proposals import PASSED, Finding, Reason, Shape, Verdict
from cmvr_es.control.modes import Control
from cmvr_es.control.robot.records import Permit, Setpoint
from cmvr_es.control.tick import Deadman, Order
from cmvr_es.edges.robot.samples import Authority, Course
from cmvr_es.edges.robot.slot import Plan
from cmvr_es.edges.robot.status import RobotStatus
from cmvr_es.edges.samples import Inputs, Outputs
from cmvr_es.edges.ume.status import RobotView, UmeStatus
from cmvr_es.recording.schema import Message

Fields = dict[str, Any]
"""A message's keyword arguments. None leaves a field unset."""
Link = RobotView | Authority


def recorded_inputs(inputs: Inputs[Link], link_changed: bool) -> Fields:
    fields = {
        "arms": [reading._asdict() for reading in inputs.readings],
        "orders": [order._asdict() for order in inputs.orders],
        "exiting": inputs.exiting,
        "deadman_until": inputs.deadman.until,
        "deadman_reason": inputs.deadman.reason,
    }
    if link_changed and isinstance(inputs.link, RobotView):
        fields["robot"] = _recorded_view(inputs.link)
    elif link_changed and isinstance(inputs.link, Authority):
        fields["authority"] = _recorded_authority(inputs.link)
    return fields


def _recorded_view(view: RobotView) -> Fields:
    released = view.released and {"reason": view.released.reason, "engagement": view.released.engagement}
    return view._asdict() | {"state": view.state and view.state._asdict(), "released": released}


def _recorded_authority(authority: Authority) -> Fields:
    permit, aim, reason = authority
    fields: Fields = {"permit": permit and permit._asdict(), "reason": reason}
    if isinstance(aim, Setpoint):
        fields["setpoint"] = aim._asdict()
    elif aim:
        tracks, expires_at, doubt = aim.obstacle_set
        fields["course"] = {
            "heard_at": aim.heard_at,
            "plan": aim.plan and _recorded_plan(aim.plan),
            "obstacles": [track._asdict() | {"centres": _recorded_rows(track.centres)} for track in tracks],
            "expires_at": expires_at,
            "doubt": doubt and doubt._asdict(),
        }
    return fields


def _recorded_plan(plan: Plan) -> Fields:
    fields = plan._asdict()
    times, q, dq = fields.pop("spline")
    return fields | {"times": times, "q": _recorded_rows(q), "dq": _recorded_rows(dq)}


def _recorded_rows(rows: tuple[Vector, ...]) -> list[Fields]:
    return [{"values": row} for row in rows]


def recorded_outputs(outputs: Outputs[UmeStatus | RobotStatus]) -> Fields:
    status = outputs.status
    arms = [command._asdict() | {"switch": switch and switch.value} for command, switch in outputs.arms]
    fields = {
        "arms": arms,
        "mode": status.mode,
        "reason": status.reason,
        "refusals": [refusal or "" for refusal in outputs.refusals],
    }
    count = len(outputs.arms[0].command.q)
    for index, arm in enumerate(arms):
        joints = slice(index * count, (index + 1) * count)
        if isinstance(status, UmeStatus):
            arm.update(feedback=status.feedback[index], target=status.intent.q[joints])
        else:
            arm.update(reference=status.reference[joints], effort=status.effort[joints])
    if isinstance(status, UmeStatus):
        return fields | {
            "engagement": status.intent.engagement,
            "target_time": status.intent.sampled_at,
            "feedback_level": status.feedback_level,
            "feedback_problem": status.feedback_problem,
        }
    return fields | {
        "engagement": status.permit and status.permit.engagement,
        "effort_valid": status.effort_valid,
        "gate": None if status.gate == PASSED else status.gate._asdict(),
    }


def plain_inputs(inputs: Message, link: Link) -> Inputs[Link]:
    """`link` is that of the tick before."""
    match inputs.WhichOneof("link"):
        case "robot":
            link = _plain_view(inputs.robot)
        case "authority":
            link = _plain_authority(inputs.authority)
    return Inputs(
        tuple([_plain_reading(arm) for arm in inputs.arms]),
        link,
        tuple([Order(Control(o.control), o.reason, _optional(o, "session")) for o in inputs.orders]),
        inputs.exiting,
        Deadman(inputs.deadman_until, inputs.deadman_reason),
    )


def _plain_reading(arm: Message) -> ArmReading:
    return ArmReading(
        arm.time,
        *(tuple(arm.q), tuple(arm.dq), tuple(arm.torque), tuple(arm.temperature), tuple(arm.driven)),
        *(arm.busy, _optional(arm, "fault"), arm.lost_replies),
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


def _plain_authority(authority: Message) -> Authority:
    permit = None
    aim: Setpoint | Course | None = None
    if p := _optional(authority, "permit"):
        permit = Permit(p.epoch, p.session, ClientKind(p.kind), p.engagement)
    if s := _optional(authority, "setpoint"):
        aim = Setpoint(s.sequence, s.received_at, s.expires_at, tuple(s.q), tuple(s.dq))
    elif course := _optional(authority, "course"):
        aim = _plain_course(course)
    return Authority(permit, aim, authority.reason)


def _plain_course(course: Message) -> Course:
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
    return Course(course.heard_at, plan, ObstacleSet(tracks, course.expires_at, doubt))


def _plain_rows(rows: Message) -> tuple[Vector, ...]:
    return tuple([tuple(row.values) for row in rows])


def _optional(message: Message, field: str) -> Any:
    return getattr(message, field) if message.HasField(field) else None
