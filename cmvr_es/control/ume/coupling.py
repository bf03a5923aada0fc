"""Ties one exoskeleton arm to its follower, both ways: the wearer's pose out, and the robot's effort back."""

from typing import Annotated

from cmvr_es.algorithms.controllers.ume_legacy import JOINTS, UmeLegacyAlgorithm
from cmvr_es.algorithms.effort import MomentSolver, group_errors
from cmvr_es.algorithms.pairing import pair
from cmvr_es.algorithms.pose_retarget import FOLLOWING, OUT_OF_REACH, PoseRetargeter
from cmvr_es.algorithms.retarget import GripperRetargeter, Retargeter
from cmvr_es.algorithms.tool import Tool
from cmvr_es.algorithms.vectors import (
    Vec3,
    at_most,
    dot,
    length,
    minus,
    plus_scaled,
    scaled,
    store,
    turn_between,
    vec3,
)
from cmvr_es.base.compiled import compiled
from cmvr_es.base.faults import Code, Fault
from cmvr_es.base.joint_records import Reading, Target
from cmvr_es.base.joints import clamp
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.models.rigid_body import Dynamics
from cmvr_es.base.records import MAX_ARM_JOINTS, ArmJoints, Array, Floats, Joints, Name, Record, Triple, fill
from cmvr_es.base.settings.ume import UmeSettings
from cmvr_es.control.ume.records import StateRecord

GRIPPER = JOINTS - 1
_STIFFEST, _STIFFEST_TURN = 600.0, 2.0
"""N/m and Nm/rad at the hand, of the spring that bounds the feedback."""
_FORCE_SMOOTHING, _MOMENT_SMOOTHING, _MOMENT_SHARE = 0.08, 0.3, 0.2
"""Seconds, twice, and a share of the gain. A robot's wrist is far heavier than the exoskeleton's, which would
ring on the effort of moving it."""
_ARM_LENGTH = 0.45
"""Metres, which turn the shoulder's `gate_stiffness` into the hand's."""
_CLUTCH_RAMP = 0.2
"""Seconds."""


class _Named(Record):
    name: Name


class Coupling(Record):
    """`law.body` must be placed as the reading is. Torques are for the exoskeleton's joints."""

    first: int
    """The index of the follower's first joint in the session's vectors."""
    count: int
    names: Annotated[Array[_Named], MAX_ARM_JOINTS]
    gripper_at: int
    """In the session's vectors, or -1."""
    gate_stiffness: ArmJoints
    gripper: GripperRetargeter
    follows_pose: bool
    # Joint groups.
    joints: Retargeter
    moments: MomentSolver
    effort: Joints
    # The hand's pose.
    pose: PoseRetargeter
    hand: Tool
    robot: Dynamics
    tool: Tool
    force: Triple
    moment: Triple
    """That the tool exerts, smoothed."""
    is_clutched: bool
    unclutched: float
    """From 0 to 1."""

    def __init__(self, leader: ArmModel, follower: ArmModel, settings: UmeSettings, first: int) -> None:
        self.first, self.count, speed = first, len(follower.joints), settings.loop.max_target_speed
        self.follows_pose, scale = pair(leader, follower, settings.retargeting)
        self.gripper_at = first + self.count - 1 if self.count > follower.tool.after_joint else -1
        self.gripper = GripperRetargeter(leader, follower, speed, settings.arm(leader.side).gripper_closed)
        fill(self.names, map(_Named, follower.joint_names))
        fill(self.gate_stiffness, settings.feedback.gate_stiffness)
        if self.follows_pose:
            self.pose, self.robot = PoseRetargeter(leader, follower, scale, speed), Dynamics(follower)
            # At the wrist, so that a force does not act on the exoskeleton's lightest joints through a lever.
            self.hand, self.tool = Tool(leader, leader.wrist), Tool(follower)
        else:
            self.joints, self.moments = Retargeter(leader, follower, speed), MomentSolver(follower, leader)

    @compiled
    def seed(self, leader: Dynamics, reading: Reading, follower_q: Floats) -> None:
        self.is_clutched, self.unclutched = False, 1.0
        store(self.force, (0.0, 0.0, 0.0))
        self.moment = self.force
        self.gripper.seed(reading.q[GRIPPER])
        if self.follows_pose:
            self.hand.locate(leader)
            self.pose.seed(leader, self.hand, follower_q, self.first)
        else:
            self.joints.seed(leader, reading.q, follower_q, self.first)

    @compiled
    def aim(self, leader: Dynamics, reading: Reading, dt: float, target: Target) -> None:
        if self.follows_pose:
            self._aim_the_tool(leader, reading, dt, target)
        else:
            self.joints.step(leader, reading.q, reading.dq, dt, target, self.first)
        if self.gripper_at >= 0:
            self.gripper.step(reading.q[GRIPPER], reading.dq[GRIPPER], dt, target, self.gripper_at)
        target.count = self.first + self.count

    @compiled
    def _aim_the_tool(self, leader: Dynamics, reading: Reading, dt: float, target: Target) -> None:
        pose = self.pose
        self.hand.locate(leader)
        if self.is_clutched:
            pose.rest(leader, self.hand)
        else:
            pose.step(leader, self.hand, reading.dq, dt)
        for joint in range(pose.tool.count):
            target.q[self.first + joint], target.dq[self.first + joint] = pose.q[joint], pose.dq[joint]

    @compiled
    def falls_short(self, why: Fault) -> bool:
        """Whether the target is not where the wearer is."""
        joint = self.pose.shortfall if self.follows_pose else self.joints.joint_at_limit()
        if joint == OUT_OF_REACH:
            return why.set(Code.OUT_OF_REACH)
        return joint != FOLLOWING and why.set(Code.AT_LIMIT, self.names[joint].name)

    @compiled
    def feedback(self, law: UmeLegacyAlgorithm, state: StateRecord, dt: float, torque: Floats) -> None:
        moments, at = self.moments.moments, self.gripper_at
        errors = (0.0, 0.0, 0.0, 0.0)
        if not self.follows_pose:
            self.moments.solve(state.q, state.effort, self.first)
            errors = group_errors(state.reference, state.q, self.first)
        moments.gripper = state.effort[at] if at >= 0 else 0.0
        squeeze = abs(state.reference[at] - state.q[at]) if at >= 0 else 0.0
        law.feedback(moments, (errors[0], errors[1], errors[2], squeeze), torque)
        if self.follows_pose:
            self._feel_the_wrench(law, state, dt, torque)

    @compiled
    def _feel_the_wrench(
        self, law: UmeLegacyAlgorithm, state: StateRecord, dt: float, torque: Floats
    ) -> None:
        """It is never more than a spring from the hand to the robot's tool would give.

        That spring has no delay in it, so a stiff robot cannot throw the wearer about, and a robot that keeps
        up is not felt.
        """
        self.unclutched = clamp(self.unclutched + (-dt if self.is_clutched else dt) / _CLUTCH_RAMP, 0.0, 1.0)
        ahead, turn = self._lead_over(state.q)
        self.tool.explain(state.effort, self.first)
        _smooth(self.force, vec3(self.tool.force), dt / _FORCE_SMOOTHING)
        _smooth(self.moment, vec3(self.tool.moment), dt / _MOMENT_SMOOTHING)
        force = _within_spring(scaled(law.gain, vec3(self.force)), scaled(_STIFFEST, ahead))
        moment = _within_spring(
            scaled(_MOMENT_SHARE * law.gain, vec3(self.moment)), scaled(_STIFFEST_TURN, turn)
        )
        self._push_back(law.body, force, moment, law.limits, torque)

    @compiled
    def gate_spring(
        self, law: UmeLegacyAlgorithm, state: StateRecord, target: Floats, limits: Floats, torque: Floats
    ) -> None:
        """Toward the robot's reference.

        `target` is our own newest, so the link's delay is not in this loop.
        """
        moments, at, stiffness = self.moments.moments, self.gripper_at, self.gate_stiffness
        if not self.follows_pose:
            for joint in range(GRIPPER):
                j = self.first + joint
                self.effort[j] = stiffness[joint] * (target[j] - state.reference[j])
            self.moments.solve(state.reference, self.effort, self.first)
        moments.gripper = stiffness[GRIPPER] * (target[at] - state.reference[at]) if at >= 0 else 0.0
        law.reaction(moments, (1.0, 1.0, 1.0, 1.0), limits, torque)
        if self.follows_pose:
            ahead, turn = self._lead_over(state.reference)
            force = scaled(stiffness[0] / _ARM_LENGTH**2, ahead)
            self._push_back(law.body, force, scaled(stiffness[4], turn), limits, torque)

    @compiled
    def _lead_over(self, q: Floats) -> tuple[Vec3, Vec3]:
        """How far the target's tool is ahead of the one at `q`, in the wearer's metres, and in radians."""
        pose = self.pose
        self.robot.place(q, self.first)
        self.tool.locate(self.robot)
        ahead = scaled(1.0 / pose.scale, minus(vec3(pose.tool.position), vec3(self.tool.position)))
        return ahead, turn_between(self.tool.turn(self.robot), pose.tool.turn(pose.body))

    @compiled
    def _push_back(self, leader: Dynamics, force: Vec3, moment: Vec3, limits: Floats, torque: Floats) -> None:
        """All joints are scaled into their limits together, which keeps the direction."""
        self.hand.locate(leader)
        excess = 1.0
        for joint in range(GRIPPER):
            torque[joint] = -self.hand.torque(joint, force, moment)
            excess = max(excess, abs(torque[joint]) / limits[joint])
        for joint in range(GRIPPER):
            torque[joint] *= self.unclutched / excess


@compiled
def _smooth(values: Floats, toward: Vec3, share: float) -> None:
    store(values, plus_scaled(vec3(values), min(1.0, share), minus(toward, vec3(values))))


@compiled
def _within_spring(wanted: Vec3, spring: Vec3) -> Vec3:
    return at_most(max(0.0, dot(wanted, spring)) / max(length(wanted), 1e-9), wanted)
