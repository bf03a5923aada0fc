"""The Safety Gate's last word: in each tick, the one way from anyone's target to the motors' reference.

A step is taken only if the reference could still brake to rest from it without entering a margin. Otherwise
it brakes instead, which the step before has already proved safe. The real arm does not stay on its reference,
so a joint also brakes as soon as its stop would swing or sag the real arm into a margin.
"""

import math
from collections.abc import Sequence
from typing import Annotated

from cmvr_es.algorithms.collision import Clearance
from cmvr_es.base.compiled import compiled
from cmvr_es.base.faults import Objection
from cmvr_es.base.joint_records import MotorCommand, Reading, Target
from cmvr_es.base.joints import clamp
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.proposals import Reason, Verdict
from cmvr_es.base.records import MAX_ARMS, Array, Floats, Record
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.control.robot.feed_forward import FeedForward
from cmvr_es.control.robot.limiter import STOPPING_POSES, JointLimiter, Limiter, Motion, limits_for
from cmvr_es.control.robot.prediction import PREDICTED_POSES, ArmPredictor
from cmvr_es.control.robot.torque import ModelTorque

_MOST_PIECES = 24
"""Bounds a tick's work. Very near something, it therefore bounds the speed too."""
_MOST_PREDICTED_PIECES, _MOST_PREDICTED_HITS = 64, 16
_LOADS = 2
"""An empty hand and a loaded one.

Neither is always the worse: a heavy hand swings further, but trails more.
"""
_SLOW_LOOP = 0.002
"""Seconds."""
_EVERY_JOINT = -1
_ATTEMPTS = 3
_ACCELERATION_SCALES = (1.0, 0.2, 0.03)
_SUDDEN_TOOL_SPEED, _TOOL_SPEED_RAMP = 0.4, 0.5
"""The share of its limit that a tool may take up at once, and the seconds of a ramp from zero to all of it.

After a sudden start, the real arm overshoots its reference's speed by more than half.
"""
_BRISK = 1.0
"""Rad/s."""
_CATCH_UP = 0.05
"""Radians of error that are chased after an intervention: about 1 rad/s, so that the arm does not lunge."""
_MEMORY = 0.1
"""Seconds for which an intervention is reported. At a boundary they come in every other tick."""


class SafetyGate(Record):
    """Nothing outside it touches `_limiter`."""

    _limiter: Limiter
    torque: ModelTorque
    predictors: Annotated[Array[Annotated[Array[ArmPredictor], MAX_ARMS]], _LOADS]
    feed_forwards: Annotated[Array[FeedForward], MAX_ARMS]
    takes_turns: bool
    turn: int
    max_tool_speed: float
    before: Motion
    gentlest: Motion
    is_vetted: bool
    catching_up: bool
    in_the_way: Objection
    """What `track` last found there."""
    intervention: Objection
    intervened_at: float
    slowed_at: float
    """When `max_tool_speed` last held a tool back. That is routine, and no intervention."""
    clearance: Clearance

    def __init__(self, settings: RobotSettings, models: Sequence[ArmModel], period: float) -> None:
        self._limiter = Limiter(limits_for(settings, models), period)
        self.clearance, self.torque = Clearance(models, settings.gate), ModelTorque(settings, models)
        self.takes_turns = period < _SLOW_LOOP
        self.intervened_at, self.max_tool_speed = -math.inf, settings.gate.max_tool_speed or math.inf
        self.slowed_at = -math.inf
        for arm, model in enumerate(models):
            self.feed_forwards[arm] = FeedForward(model, settings.arm(model.side))
            for load, mass in enumerate((0.0, settings.gate.unknown_payload)):
                self.predictors[load][arm] = ArmPredictor(model, settings, arm * len(model.joints), mass)

    @compiled
    def sense(self, now: float, arm: int, reading: Reading, obeyed: MotorCommand, dt: float) -> None:
        for load in range(_LOADS):
            self.predictors[load][arm].sense(now, reading, obeyed, self.feed_forwards[arm], dt)

    @compiled
    def accelerating_torque(self, first: int, reading: Reading, is_blocked: bool, dt: float) -> Floats:
        """Once in a tick, after the reference's step, for the arm whose joints begin at `first`."""
        feed_forward = self.feed_forwards[first // reading.count]
        feed_forward.step(reading.q, self._limiter.motion.ddq, first, is_blocked, dt)
        return feed_forward.torque

    @compiled
    def reference(self) -> Floats:
        return self._limiter.motion.q

    @compiled
    def reference_speed(self) -> Floats:
        return self._limiter.motion.dq

    @compiled
    def limits(self, joint: int) -> JointLimiter:
        return self._limiter.joints[joint]

    @compiled
    def at_rest(self) -> bool:
        return self._limiter.at_rest()

    @compiled
    def seat(self, joint: int, q: float) -> None:
        """Puts one joint's reference at rest at `q`, for a motor that is not following it."""
        self._limiter.seat(joint, q)

    @compiled
    def brake(self, dt: float) -> None:
        self._limiter.brake(dt)

    @compiled
    def recent_intervention(self, now: float) -> Objection:
        self.intervention.verdict = Verdict.LIMITED if now - self.intervened_at < _MEMORY else Verdict.PASS
        return self.intervention

    @compiled
    def track(self, now: float, target: Target, dt: float, is_vetted: bool = False) -> bool:
        """Steps toward the target, which it may alter. Returns whether something was `in_the_way`."""
        limiter, clearance, before = self._limiter, self.clearance, self.before
        self.before, self.is_vetted = limiter.motion, is_vetted
        if self.catching_up:
            self._keep_near(target)
        held, blocked = 0, False
        for joint in range(limiter.count):
            clearance.start[joint] = before.q[joint]
        clearance.start[limiter.count] = now
        for _ in range(_ATTEMPTS):
            self._step_within_torque(now, target, dt, held)
            limiter.stopping_path(now, clearance.path, 1)
            clearance.path[0], clearance.end = clearance.start, clearance.path[STOPPING_POSES]
            if self.torque.too_heavy(clearance.start, clearance.end, self.intervention):
                self.intervened_at = now
                break
            # Only the joints that close a gap are held, so that the rest of the robot can go on.
            if self._path_is_clear():
                closing = self._closing_for_the_real_arm(now, held)
                if not closing:
                    return blocked
            else:
                closing = clearance.closing_joints() & ~held
            if not blocked:
                self.in_the_way, blocked = clearance.objection, True
            self.intervention, self.intervened_at, self.catching_up = self.in_the_way, now, True
            if not closing or closing == _EVERY_JOINT:
                break
            held |= closing
        limiter.motion, self.catching_up = before, True
        limiter.brake(dt)
        return blocked

    @compiled
    def _closing_for_the_real_arm(self, now: float, held: int) -> int:
        """A bit for each joint, not yet held, that moves toward a margin which the real arm would enter.

        Until one of the loads comes near something, they take turns, which halves the usual cost. A slow
        loop has the time for both, and could not afford the delay.
        """
        self.turn = (self.turn + 1) % _LOADS
        for load in range(1 if self.takes_turns and now - self.intervened_at >= _MEMORY else _LOADS):
            closing = self._closing_with((self.turn + load) % _LOADS, now, held)
            if closing:
                return closing
        return 0

    @compiled
    def _closing_with(self, load: int, now: float, held: int) -> int:
        clearance, count = self.clearance, self._limiter.count
        for pose in range(PREDICTED_POSES):
            clearance.path[pose] = clearance.start
            clearance.path[pose][count] = now + pose * self.predictors[0][0].pose_period()
        for arm in range(self.torque.arm_count):
            self.predictors[load][arm].predict(self._limiter, self.feed_forwards[arm], clearance.path)
        clearance.is_forecast, clearance.pieces_left = True, _MOST_PREDICTED_PIECES
        clearance.begin(PREDICTED_POSES)
        for _ in range(_MOST_PREDICTED_HITS):
            clearance.hit = -1
            while clearance.examine_next():
                pass
            if clearance.hit < 0:
                return 0
            if load and clearance.waiting and clearance.objection.reason == Reason.OWN_ARM:
                continue  # A load that may not be there folds the wrist in any brisk move.
            if not clearance.waiting:  # The sweep has given up.
                return _EVERY_JOINT
            closing = clearance.closing_joints() & ~held or clearance.leading_joints() & ~held
            if closing:
                return closing | self._brisk_joints_beside(closing)
        return _EVERY_JOINT

    @compiled
    def _brisk_joints_beside(self, closing: int) -> int:
        """Of the same arm. Left to run, they would swing the others further than their stop foresaw."""
        brisk, count = 0, self.torque.arm_joints
        for joint in range(self._limiter.count):
            arm = ((1 << count) - 1) << (joint - joint % count)
            if closing & arm and abs(self.before.dq[joint]) > _BRISK:
                brisk |= 1 << joint
        return brisk

    @compiled
    def _keep_near(self, target: Target) -> None:
        self.catching_up = False
        for joint in range(self._limiter.count):
            near = clamp(target.q[joint], self.before.q[joint] - _CATCH_UP, self.before.q[joint] + _CATCH_UP)
            self.catching_up = self.catching_up or near != target.q[joint]
            target.q[joint] = near

    @compiled
    def _path_is_clear(self) -> bool:
        clearance = self.clearance
        clearance.pieces_left, clearance.is_forecast = _MOST_PIECES, False
        clearance.begin(1 + STOPPING_POSES)
        while clearance.examine_next():
            pass
        return clearance.hit < 0

    @compiled
    def _slow_the_tools(self, now: float, dt: float) -> None:
        """Scales all of an arm's joints together, which keeps the tool's direction."""
        wanted = self._limiter.wanted
        for arm in range(self.torque.arm_count):
            body, first = self.torque.bodies[arm], arm * self.torque.arm_joints
            body.place(self.before.q, first)
            most = self.max_tool_speed
            if not self.is_vetted:
                gaining = body.tool_speed(self.before.dq, first) + most * dt / _TOOL_SPEED_RAMP
                most = clamp(gaining, _SUDDEN_TOOL_SPEED * most, most)
            share = most / max(most, body.tool_speed(wanted, first))
            if share < 1.0:
                self.slowed_at = now
            for joint in range(first, first + body.tool_link):
                wanted[joint] *= share

    @compiled
    def _step_within_torque(self, now: float, target: Target, dt: float, held: int) -> None:
        """Tries ever gentler steps, and last a brake, which is taken if it needs less torque still."""
        limiter, model, joint = self._limiter, self.torque, -1
        limiter.motion = self.before
        limiter.steer(target, held)
        if self.max_tool_speed < math.inf:
            self._slow_the_tools(now, dt)
        for acceleration_scale in _ACCELERATION_SCALES:
            limiter.motion = self.before
            limiter.step(dt, acceleration_scale)
            model.compute(limiter.motion)
            joint = model.worst_joint()
            if joint < 0:
                return
            model.object_to(joint, model.needed[joint], self.intervention)
            self.intervened_at = now
        self.gentlest, needed = limiter.motion, abs(model.needed[joint])
        limiter.motion = self.before
        limiter.brake(dt)
        model.compute(limiter.motion)
        if abs(model.needed[joint]) > needed:
            limiter.motion = self.gentlest
