"""Moves any arm's tool as the wearer moves their hand, by differential inverse kinematics.

Motion is relative, from where hand and tool were at the engage or when the clutch was let go. Both base
frames have x forward, y left and z up, so there is no sign to choose.
"""

import math

from cmvr_es.algorithms.least_squares import LeastSquares
from cmvr_es.algorithms.tool import Tool
from cmvr_es.algorithms.vectors import (
    Vec3,
    at_most,
    cross,
    dot,
    length,
    mat3,
    minus,
    plus_scaled,
    product,
    scaled,
    store,
    store_rows,
    transposed,
    turn_between,
    vec3,
)
from cmvr_es.base.compiled import compiled
from cmvr_es.base.joints import clamp
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.models.rigid_body import Dynamics, Rows
from cmvr_es.base.models.sizing import size_of
from cmvr_es.base.records import ArmJoints, Floats, Record, Triple, fill

_CATCHING_UP, _ELBOW_CATCHING_UP, _SLOWING = 15.0, 6.0, 15.0
"""Per second: the share that is closed of an error, of the elbow's, and of the room to a limit."""
_MOST_ERROR, _MOST_TURN = 0.04, 0.15
"""That is chased at once: as a share of the reach, and in radians."""
_TURN_WEIGHT, _SPARE_TURN_WEIGHT, _ELBOW_WEIGHT, _BARRIER_WEIGHT = 0.1, 0.02, 0.1, 10.0
"""Against the tool's position. With fewer than six joints, orientation gets only what is to spare."""
_DAMPING, _ERROR_DAMPING = 0.007, 0.5
_LEAST_DEXTERITY = 0.05
"""The share of its best manipulability that the arm keeps. It so never passes through a singularity, where
an elbow or a wrist could come out the other way round."""
_LIMIT_MARGIN, _NUDGE = 0.02, 1e-4
"""Radians, both."""
_SHORT, _NEAR_LIMIT = 0.03, 0.03
"""From where the tool counts as falling short, as a share of the reach; and radians."""
_ASKEW = 0.3
_LEADERS_ELBOW = 3
FOLLOWING, OUT_OF_REACH = -1, -2


class PoseRetargeter(Record):
    """Solves from its own last solution, so the link's delay is not in the loop. It leaves a gripper out.

    `hand` must already be located on `leader`.
    """

    scale: float
    shoulder: Triple
    """The wearer's."""
    lower: ArmJoints
    upper: ArmJoints
    max_speed: ArmJoints
    least_dexterity: float
    body: Dynamics
    tool: Tool
    """At `q`."""
    q: ArmJoints
    dq: ArmJoints
    shortfall: int
    """`FOLLOWING`, `OUT_OF_REACH`, or the joint that is at its limit."""
    offset: Triple
    """The goal, less the hand's position times the scale."""
    grip: Rows
    """The hand's turn, times this, is the goal's."""
    elbow_offset: float
    floor: float
    """The manipulability to keep. An arm that starts with less only gains."""
    row: ArmJoints
    solver: LeastSquares

    def __init__(self, leader: ArmModel, follower: ArmModel, scale: float, max_speed: float) -> None:
        self.shoulder[:] = leader.shoulder.position if leader.shoulder else leader.links[0].point
        size, self.scale, self.body = size_of(follower), scale, Dynamics(follower)
        self.tool, self.least_dexterity = Tool(follower), _LEAST_DEXTERITY * size.dexterity
        fill(self.lower, [low + _LIMIT_MARGIN for low in follower.lower])
        fill(self.upper, [high - _LIMIT_MARGIN for high in follower.upper])
        fill(self.max_speed, [min(max_speed, joint.max_velocity or math.inf) for joint in follower.joints])

    @compiled
    def seed(self, leader: Dynamics, hand: Tool, follower_q: Floats, first: int) -> None:
        for joint in range(self.body.links):
            self.q[joint] = follower_q[first + joint]
        self._place()
        self.floor = 0.0
        self.rest(leader, hand)

    @compiled
    def rest(self, leader: Dynamics, hand: Tool) -> None:
        """The tool stays where it is, and is now tied to where the hand is."""
        tool, self.shortfall = self.tool, FOLLOWING
        store(self.offset, plus_scaled(vec3(tool.position), -self.scale, vec3(hand.position)))
        store_rows(self.grip, product(transposed(hand.turn(leader)), tool.turn(self.body)))
        self.elbow_offset = _elbow_out(tool, tool.count // 2) - self.scale * self._wearers_elbow(leader, hand)
        for joint in range(tool.count):
            self.dq[joint] = 0.0

    @compiled
    def step(self, leader: Dynamics, hand: Tool, leader_dq: Floats, dt: float) -> None:
        tool, solver, reach = self.tool, self.solver, self.tool.reach
        miss = minus(plus_scaled(vec3(self.offset), self.scale, vec3(hand.position)), vec3(tool.position))
        askew = turn_between(tool.turn(self.body), product(hand.turn(leader), mat3(self.grip)))
        self._note_shortfall(length(miss), length(askew))
        error, turn = at_most(_MOST_ERROR * reach, miss), at_most(_MOST_TURN, askew)
        gain, weight = _gain(_CATCHING_UP, dt), _TURN_WEIGHT if tool.count >= 6 else _SPARE_TURN_WEIGHT
        # Damping that grows with the error keeps it steady while the goal is out of reach.
        solver.begin(tool.count, (_DAMPING * reach) ** 2 + _ERROR_DAMPING * gain * dt * reach * length(error))
        for axis in range(3):
            solver.add(tool.jacobian[axis], self.scale * hand.rate(axis, leader_dq) + gain * error[axis], 1.0)
            solver.add(
                tool.jacobian[3 + axis], hand.rate(3 + axis, leader_dq) + gain * turn[axis], weight * reach
            )
        if tool.count > 6:
            self._follow_elbow(leader, hand, dt)
        self._bound_speeds(dt)
        solver.solve()
        self._keep_dexterous(dt)
        for joint in range(tool.count):
            self.dq[joint] = solver.x[joint]
            self.q[joint] += dt * solver.x[joint]
        self._place()

    @compiled
    def _place(self) -> None:
        self.body.place(self.q, 0)
        self.tool.locate(self.body)

    @compiled
    def _wearers_elbow(self, leader: Dynamics, hand: Tool) -> float:
        """Metres to the left of the line from their shoulder to their wrist. The hinge is beside the arm."""
        axis, hinge = (
            vec3(leader.axes[_LEADERS_ELBOW]),
            minus(vec3(hand.anchors[_LEADERS_ELBOW]), vec3(self.shoulder)),
        )
        elbow, line = (
            plus_scaled(hinge, -dot(hinge, axis), axis),
            minus(vec3(hand.position), vec3(self.shoulder)),
        )
        return elbow[1] - line[1] * dot(elbow, line) / dot(line, line)

    @compiled
    def _follow_elbow(self, leader: Dynamics, hand: Tool, dt: float) -> None:
        """The robot's elbow swings out to the same side as the wearer's, whether it is above or below."""
        tool, elbow, most = self.tool, self.tool.count // 2, _MOST_ERROR * self.tool.reach
        goal = self.elbow_offset + self.scale * self._wearers_elbow(leader, hand)
        sideways, point = _sideways(tool), vec3(tool.anchors[elbow])
        for joint in range(tool.count):
            motion = cross(vec3(self.body.axes[joint]), minus(point, vec3(tool.anchors[joint])))
            self.row[joint] = dot(sideways, motion) if joint < elbow else 0.0
        speed = _gain(_ELBOW_CATCHING_UP, dt) * clamp(goal - _elbow_out(tool, elbow), -most, most)
        self.solver.add(self.row, speed, _ELBOW_WEIGHT)

    @compiled
    def _bound_speeds(self, dt: float) -> None:
        """A joint that was found outside its range may stay there."""
        slowing = _gain(_SLOWING, dt)
        for joint in range(self.tool.count):
            q, most = self.q[joint], self.max_speed[joint]
            self.solver.lower[joint] = clamp(slowing * (self.lower[joint] - q), -most, 0.0)
            self.solver.upper[joint] = clamp(slowing * (self.upper[joint] - q), 0.0, most)

    @compiled
    def _keep_dexterous(self, dt: float) -> None:
        """Solves again if the speeds would close on a singularity too fast. It leaves the body misplaced."""
        now, squared, rate = self.tool.manipulability(), 0.0, 0.0
        self.floor = min(self.least_dexterity, max(self.floor, now))
        for joint in range(self.tool.count):
            q = self.q[joint]
            self.q[joint] = q + _NUDGE
            self._place()
            self.q[joint], self.row[joint] = q, (self.tool.manipulability() - now) / _NUDGE
            squared, rate = squared + self.row[joint] ** 2, rate + self.row[joint] * self.solver.x[joint]
        slowest = _gain(_SLOWING, dt) * (self.floor - now)
        if rate < slowest and now > 0.01 * self.least_dexterity and squared > 0.0:
            self.solver.add(self.row, slowest, _BARRIER_WEIGHT * self.tool.reach / math.sqrt(squared))
            self.solver.solve()

    @compiled
    def _note_shortfall(self, miss: float, askew: float) -> None:
        self.shortfall = FOLLOWING
        if miss > _SHORT * self.tool.reach or (askew > _ASKEW and self.tool.count >= 6):
            self.shortfall = OUT_OF_REACH
            for joint in range(self.tool.count):
                if min(self.q[joint] - self.lower[joint], self.upper[joint] - self.q[joint]) < _NEAR_LIMIT:
                    self.shortfall = joint


@compiled
def _gain(per_second: float, dt: float) -> float:
    """No more than half of anything is closed in one step, however long that is."""
    return per_second if per_second * dt < 0.5 else 0.5 / dt


@compiled
def _sideways(tool: Tool) -> Vec3:
    """Level, and square to the line from shoulder to tool. It fades out as that line comes upright."""
    across = cross((0.0, 0.0, 1.0), minus(vec3(tool.position), vec3(tool.anchors[1])))
    return scaled(1.0 / max(length(across), 0.2 * tool.reach), across)


@compiled
def _elbow_out(tool: Tool, elbow: int) -> float:
    return dot(_sideways(tool), minus(vec3(tool.anchors[elbow]), vec3(tool.anchors[1])))
