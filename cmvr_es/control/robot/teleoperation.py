"""A teleoperator's engagement: aligning, following, and command expiry."""

from typing import Annotated

from cmvr_es.base.compiled import compiled
from cmvr_es.base.faults import WHILE_ALIGNING, Code, Fault
from cmvr_es.base.joints import ALIGNED_WITHIN, clamp, smoothstep
from cmvr_es.base.messages import RobotMode
from cmvr_es.base.records import MAX_JOINTS, Array, Floats, Joints, Record
from cmvr_es.base.settings.robot import ServoSettings
from cmvr_es.control.robot.engagement import Engagement
from cmvr_es.control.robot.gate import SafetyGate
from cmvr_es.control.robot.records import Setpoint

_SHORTEST_ALIGNMENT = 0.3
_CONTACT_SHARE = 0.6
"""Aligning aborts when a joint presses with this share of its contact torque, beyond how it began."""
_CONTACT_TIME = 0.1
"""Seconds. Inertia looks like contact too, but only briefly."""
_LAG = 0.03
"""Seconds by which a joint that is moving may trail its reference. A blocked one is not moving."""
_LATELY = 2.0
"""Seconds. The gate holds back a wearer who sways only in part of each sway."""
_SHUT_WITHIN = 0.1
_SQUEEZING = 0.06
"""Nm. Any less is spent on the gripper's own dry friction, and does not reach an object."""
_MATCHED_SQUEEZE = 0.9
"""A client takes over a grasp once it asks for this share of the squeeze."""


class Alignment(Record):
    """Decays the first offset while tracking the target. A slow chase would never catch a moving person."""

    speed: float
    timeout: float
    active: bool
    began: float
    duration: float
    clear_at: float
    """When it last had no problem."""
    problem: Fault
    offset: Joints
    contact_error: Joints

    @compiled
    def step(self, now: float, engagement: Engagement, reference: Floats) -> bool:
        """Blends the engagement's aim. Returns whether the arm has arrived."""
        aim, error = engagement.aim, 0.0
        if not self.active:
            self._begin(now, engagement, reference)
        if not self._has_problem(now, engagement, reference):
            self.clear_at = now
        elif now - self.clear_at >= _CONTACT_TIME:
            engagement.over = self.problem
        done, slope = smoothstep((now - self.began) / self.duration)
        for j in range(engagement.count):
            error = max(error, abs(engagement.joints[j].leashed(aim.q[j]) - reference[j]))
            aim.q[j] += (1.0 - done) * self.offset[j]
            aim.dq[j] -= slope / self.duration * self.offset[j]
        return not self.problem.code and now - self.began >= self.duration and error <= ALIGNED_WITHIN

    @compiled
    def is_overdue(self) -> bool:
        return self.active and self.clear_at - self.began >= self.duration + _SHORTEST_ALIGNMENT

    @compiled
    def _begin(self, now: float, engagement: Engagement, reference: Floats) -> None:
        self.active, self.began, self.duration = True, now, _SHORTEST_ALIGNMENT
        for j in range(engagement.count):
            joint = engagement.joints[j]
            self.offset[j] = reference[j] - engagement.aim.q[j]
            self.contact_error[j] = abs(reference[j] - joint.q) + _CONTACT_SHARE * joint.contact_error
            # A smoothstep's peak speed is 1.5 times its mean.
            self.duration = max(self.duration, 1.5 * abs(self.offset[j]) / self.speed)

    @compiled
    def _has_problem(self, now: float, engagement: Engagement, reference: Floats) -> bool:
        if now - self.began > self.timeout:
            return self.problem.set(Code.ALIGNING_TOO_LONG, bound=self.timeout)
        for j in range(engagement.count):
            joint = engagement.joints[j]
            error, most = abs(reference[j] - joint.q), self.contact_error[j] + _LAG * abs(joint.dq)
            if error > most and not joint.is_gripper:
                return self.problem.set(Code.TOUCHED_WHILE_ALIGNING, joint.name, error, most)
        return self.problem.set(Code.NONE)


class _GripperHold(Record):
    """Keeps a closed gripper closed after an engage, until the client's own gripper has closed as far."""

    active: bool
    reference: float
    matched_at: float


class Teleoperation(Record):
    resume_tolerance: float
    setpoint: Setpoint
    """The newest, brought within the limits."""
    expired: bool
    started: bool
    aligned: bool
    alignment: Alignment
    grippers: Annotated[Array[_GripperHold], MAX_JOINTS]

    def __init__(self, servo: ServoSettings) -> None:
        self.resume_tolerance = servo.resume_tolerance
        self.alignment = Alignment(servo.align_speed, servo.align_timeout_s)

    @compiled
    def begin(self, now: float) -> None:
        self.setpoint.target.count, self.alignment.clear_at = 0, now
        self.expired = self.started = self.aligned = self.alignment.active = False

    @compiled
    def aim(self, now: float, offered: Setpoint, engagement: Engagement, gate: SafetyGate) -> bool:
        """Returns whether the engagement has an aim in this tick. If not, the arm brakes."""
        setpoint, aim = self.setpoint, engagement.aim
        is_new = offered.sequence != setpoint.sequence or offered.received_at != setpoint.received_at
        if offered.target.count and (is_new or not setpoint.target.count) and now < offered.expires_at:
            self._take(offered, engagement, gate)
        if engagement.over.code or engagement.has_starved(now, Code.NO_COMMAND) or not setpoint.target.count:
            return False
        if now >= setpoint.expires_at:
            self.expired, self.alignment.active, engagement.mode = True, False, RobotMode.HOLDING
            return False
        if not self.started:
            if not gate.at_rest():
                return False  # After a hand-over, the arm comes to rest before the newcomer aligns.
            self._hold_grippers(engagement, gate)
        for j in range(engagement.count):
            hold, aim.dq[j] = self.grippers[j], setpoint.target.dq[j]
            aim.q[j] = setpoint.target.q[j] + aim.dq[j] * (now - setpoint.received_at)
            hold.active = hold.active and aim.q[j] < hold.matched_at
            if hold.active:
                aim.q[j], aim.dq[j] = hold.reference, 0.0
        if not self.aligned:
            self.aligned = self.alignment.step(now, engagement, gate.reference())
            if engagement.over.code == Code.ALIGNING_TOO_LONG:
                self._blame_the_gate(now, engagement.over, gate)
        engagement.mode = RobotMode.FOLLOWING if self.aligned else RobotMode.ALIGNING
        for j in range(engagement.count):
            joint = engagement.joints[j]
            aim.q[j], aim.dq[j] = joint.leashed(aim.q[j]), joint.leashed_speed(aim.q[j], aim.dq[j])
        return not engagement.over.code

    @compiled
    def interrupt(self, engagement: Engagement, obstruction: Fault) -> None:
        """A wearer who is being followed feels it, and backs away. One who is not yet must be told."""
        if not self.aligned and self.alignment.is_overdue():
            engagement.over.copy_within(obstruction, WHILE_ALIGNING)

    @compiled
    def _blame_the_gate(self, now: float, timeout: Fault, gate: SafetyGate) -> None:
        """If it was the gate that kept the arm from arriving, holding still would not have helped."""
        # A gap that was too wide to close in time is the cause, unless the gate is in the way right now.
        had_time = self.alignment.duration < self.alignment.timeout
        lately = max(self.alignment.began, now - (_LATELY if had_time else _CONTACT_TIME))
        if gate.intervened_at >= lately:
            timeout.copy_within(gate.intervention.fault, WHILE_ALIGNING)
        elif gate.slowed_at >= lately:
            timeout.set(Code.ALIGNING_SLOWED, bound=self.alignment.timeout)

    @compiled
    def _take(self, offered: Setpoint, engagement: Engagement, gate: SafetyGate) -> None:
        setpoint, goal = self.setpoint, self.setpoint.target
        for j in range(engagement.count):
            limits, asked = gate.limits(j), offered.target.q[j]
            q = clamp(asked, limits.lower, limits.upper)
            if self.expired and abs(q - goal.q[j]) > self.resume_tolerance:
                name, moved = engagement.joints[j].name, abs(q - goal.q[j])
                engagement.over.set(Code.MOVED_WHILE_PAUSED, name, moved, self.resume_tolerance)
                return
            goal.q[j] = q
            goal.dq[j] = clamp(offered.target.dq[j], -limits.velocity, limits.velocity) if q == asked else 0.0
        setpoint.sequence, setpoint.received_at = offered.sequence, offered.received_at
        setpoint.expires_at, goal.count, self.expired = offered.expires_at, engagement.count, False
        engagement.feed(offered.received_at)

    @compiled
    def _hold_grippers(self, engagement: Engagement, gate: SafetyGate) -> None:
        self.started = True
        for j in range(engagement.count):
            joint, hold = engagement.joints[j], self.grippers[j]
            hold.reference = gate.reference()[j]
            squeezes = joint.kp * (hold.reference - joint.q) > _SQUEEZING
            slack = (1.0 - _MATCHED_SQUEEZE) * (hold.reference - joint.q) if squeezes else ALIGNED_WITHIN
            hold.matched_at = hold.reference - slack
            hold.active = joint.is_gripper and (squeezes or joint.q > gate.limits(j).upper - _SHUT_WITHIN)
