"""Between a planner's plain values and their protobuf forms. What is missing takes its safe meaning here."""

import math
from collections.abc import Sequence

from cmvr_es.base import messages as m
from cmvr_es.base import proposals as p
from cmvr_es.base.joints import Vector, joined
from cmvr_es.wire._generated.cmvr.teleop import v1 as pb
from cmvr_es.wire.values import plain_enum, plain_state, text, vector, wire_enum, wire_state

_MAX_LABEL = 40


def wire_control(frame: p.ControlFrame) -> pb.ControlFrame:
    return pb.ControlFrame(
        planner_time_us=planner_time_us(frame),
        mode=wire_enum(pb.ControlMode, frame.mode),
        quality=wire_enum(pb.Quality, frame.quality),
        proposals=[_wire_proposal(proposal) for proposal in frame.proposals],
        basis=frame.basis,
        action=wire_enum(pb.Action, frame.action),
        strategy=wire_enum(pb.Strategy, frame.strategy),
        constraints=pb.Constraints(*frame.constraints),
        world=_wire_world(frame.world) if frame.world else None,
    )


def planner_time_us(frame: p.ControlFrame) -> int:
    return min(max(0, round(frame.time * 1e6)), 2**64 - 1)


def plain_control(frame: pb.ControlFrame) -> p.ControlFrame:
    limits = frame.constraints or pb.Constraints()
    return p.ControlFrame(
        mode=plain_enum(p.ControlMode, frame.mode) or p.ControlMode.IDLE,
        quality=plain_enum(p.Quality, frame.quality) or p.Quality.INVALID,
        proposals=tuple(map(_plain_proposal, frame.proposals)),
        basis=frame.basis,
        action=plain_enum(p.Action, frame.action) or p.Action.MOVE,
        strategy=plain_enum(p.Strategy, frame.strategy) or p.Strategy.FIRST,
        constraints=p.Constraints(limits.max_speed, limits.max_acceleration, limits.stopping_distance),
        world=None if frame.world is None else _plain_world(frame.world),
        time=frame.planner_time_us / 1e6,
    )


def _wire_proposal(proposal: p.Proposal) -> pb.Proposal:
    points = proposal.points
    return pb.Proposal(
        time=[point.time for point in points],
        position=end_to_end([point.q for point in points]),
        velocity=end_to_end([point.dq for point in points]),
        acceleration=end_to_end([point.ddq for point in points]),
        cost=proposal.cost,
    )


def _plain_proposal(proposal: pb.Proposal) -> p.Proposal:
    rows = _timed_rows(proposal.time, proposal.position, proposal.velocity, proposal.acceleration)
    return p.Proposal(tuple(p.Point(time, *vectors) for time, vectors in rows), proposal.cost)


def end_to_end(rows: Sequence[Vector]) -> list[float]:
    """Rows of unequal length must not divide evenly, or the reader would cut them into other, valid rows."""
    values = list(joined(rows))
    if len(set(map(len, rows))) > 1 and len(values) % len(rows) == 0:
        values.append(math.nan)
    return values


def _timed_rows(times: Sequence[float], *lists: Sequence[float]) -> list[tuple[float, list[Vector]]]:
    """Each time, with its share of each list. Values without a time get NaN, for the gate to refuse."""
    if any(lists) and not times:
        times = [math.nan]
    shares = [_rows(values, len(times)) for values in lists]
    return [(time, [share[row] for share in shares]) for row, time in enumerate(times)]


def _rows(values: Sequence[float], count: int) -> list[Vector]:
    """Values that do not divide evenly are all left in the first row, for the gate to refuse."""
    if not count or len(values) % count:
        return [vector(values), *[()] * (count - 1)]
    width = len(values) // count
    return [tuple(values[row * width : (row + 1) * width]) for row in range(count)]


def _wire_world(world: p.WorldState) -> pb.WorldState:
    obstacles = [
        pb.Obstacle(
            id=obstacle.id,
            category=obstacle.category,
            shape=wire_enum(pb.Shape, obstacle.shape),
            size=list(obstacle.size),
            position=list(obstacle.position),
            velocity=list(obstacle.velocity),
            path_time=[waypoint.time for waypoint in obstacle.path],
            path_position=end_to_end([waypoint.position for waypoint in obstacle.path]),
            lifetime=obstacle.lifetime,
        )
        for obstacle in world.obstacles
    ]
    health = wire_enum(pb.Health, world.health)
    return pb.WorldState(obstacles, world.lifetime, health, world.confidence, world.task, world.progress)


def _plain_world(world: pb.WorldState) -> p.WorldState:
    obstacles = tuple(
        p.Obstacle(
            id=text(each.id),
            size=vector(each.size),
            position=vector(each.position),
            shape=plain_enum(p.Shape, each.shape) or p.Shape.BOX,
            velocity=vector(each.velocity),
            path=tuple(p.Waypoint(time, *at) for time, at in _timed_rows(each.path_time, each.path_position)),
            lifetime=each.lifetime,
            category=text(each.category)[:_MAX_LABEL],
        )
        for each in world.obstacles
    )
    health, task = plain_enum(p.Health, world.health) or p.Health.UNHEALTHY, text(world.task_id)[:_MAX_LABEL]
    return p.WorldState(obstacles, world.lifetime, health, world.confidence, task, world.task_progress)


def wire_status(status: m.Status) -> pb.Status:
    answer = status.answer
    return pb.Status(
        answer=pb.Answer(
            answer.sequence,
            _wire_finding(answer.gate),
            answer.chosen,
            [_wire_finding(finding) for finding in answer.findings],
        ),
        state=wire_state(status.state),
        running=status.running,
        remaining=status.remaining,
        base=pb.Pose(*map(list, status.base)),
        tools=[pb.Pose(*map(list, tool)) for tool in status.tools],
        estop_input=wire_enum(pb.EstopInput, status.estop_input),
        zone_violation=status.zone_violation,
        least_distance=status.least_distance,
        controller_load=status.load,
        error=wire_enum(pb.ErrorCode, status.error),
        reason=status.reason,
    )


def plain_status(status: pb.Status) -> m.Status:
    answer = status.answer or pb.Answer()
    gate, findings = _plain_finding(answer.gate or pb.Finding()), tuple(map(_plain_finding, answer.findings))
    return m.Status(
        answer=p.Answer(answer.sequence, gate, answer.chosen, findings),
        state=plain_state(status.state or pb.State()),
        running=status.running,
        remaining=status.remaining,
        base=_plain_pose(status.base or pb.Pose()),
        tools=tuple(map(_plain_pose, status.tools)),
        estop_input=plain_enum(m.EstopInput, status.estop_input) or m.EstopInput.PRESSED,
        zone_violation=status.zone_violation,
        least_distance=status.least_distance,
        load=status.controller_load,
        error=plain_enum(m.ErrorCode, status.error) or m.ErrorCode.DEVICE,
        reason=text(status.reason),
    )


def _wire_finding(finding: p.Finding) -> pb.Finding:
    verdict, reason = wire_enum(pb.Verdict, finding.verdict), wire_enum(pb.Reason, finding.reason)
    return pb.Finding(verdict, reason, text(finding.detail), finding.joint, finding.value, finding.bound)


def _plain_finding(finding: pb.Finding) -> p.Finding:
    verdict = plain_enum(p.Verdict, finding.verdict) or p.Verdict.REJECTED
    reason = plain_enum(p.Reason, finding.reason) or p.Reason.UNSPECIFIED
    return p.Finding(verdict, reason, text(finding.detail), text(finding.joint), finding.value, finding.bound)


def _plain_pose(pose: pb.Pose) -> p.Pose:
    return p.Pose(vector(pose.position), vector(pose.orientation))
