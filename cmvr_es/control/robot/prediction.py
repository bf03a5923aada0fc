"""Where the real arm will go if its reference brakes now.

The arm hangs on its reference by a spring, so it lags, sags, and swings on past a stop. This simulates that
from the measured state, with the inertia of the present pose and a guess at any load that nobody has
declared.
"""

import math
from typing import Annotated

from cmvr_es.algorithms.distances import Pose
from cmvr_es.algorithms.drag import with_default_drag
from cmvr_es.algorithms.payload import as_loaded
from cmvr_es.base.compiled import compiled
from cmvr_es.base.joint_records import MotorCommand, Reading
from cmvr_es.base.joints import clamp
from cmvr_es.base.models.attachments import with_point_mass
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.models.rigid_body import Dynamics
from cmvr_es.base.records import MAX_ARM_JOINTS, ArmJoints, Array, Record, fill
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.control.robot.feed_forward import SMOOTHING, FeedForward
from cmvr_es.control.robot.limiter import Limiter

PREDICTED_POSES = 13
_STEPS_A_POSE = 2
_SWING_TIME = 0.36
"""Seconds that are simulated after the longest stop: the arm swings past its reference, and back past it."""
_RESERVE, _RESERVE_FOR_LOAD = 1.15, 0.283
"""The predicted travel is stretched for all that the model leaves out. A load whips the wrist far from the
pose whose inertia is used, so this much is added for the root of its kilograms."""
_LIGHTEST_ROTOR = 0.002
"""Kg m², for a joint whose settings give none."""
_FORCE_SMOOTHING = 0.1
_INERTIA_PERIOD = 0.02
"""Seconds, both."""

_Matrix = Annotated[Array[ArmJoints], MAX_ARM_JOINTS]


class ArmPredictor(Record):
    """For one arm's linked joints, with one guess at the mass in its hand."""

    first: int
    count: int
    body: Dynamics
    step: float
    """Seconds of each simulated step."""
    reserve: float
    kp: ArmJoints
    kd: ArmJoints
    most_spring: ArmJoints
    rotors: ArmJoints
    inertia: _Matrix
    fed_inertia: _Matrix
    """The torque that is fed forward for a unit of each joint's acceleration."""
    mobility: _Matrix
    """The inverse of the inertia, with the terms that make each step implicit, and so stable for any
    gains."""
    weighed_at: float
    q: ArmJoints
    dq: ArmJoints
    outside: ArmJoints
    """Nm on each joint that the model does not explain: a load's weight, friction and contact."""
    x: ArmJoints
    v: ArmJoints
    force: ArmJoints
    asked: ArmJoints
    """The acceleration that is fed forward."""

    def __init__(self, model: ArmModel, settings: RobotSettings, first: int, load: float) -> None:
        servo, arm, count = (
            settings.servo,
            with_default_drag(settings.arm(model.side), model),
            len(model.links),
        )
        loaded = with_point_mass(as_loaded(model, arm), load, (0.0, 0.0, 0.0))
        self.first, self.count, self.body = first, count, Dynamics(loaded, (0.0, 0.0, 0.0))
        braking = max(v / a for v, a in zip(servo.max_velocity, servo.max_acceleration, strict=True))
        self.step, self.weighed_at = (
            (braking + _SWING_TIME) / (_STEPS_A_POSE * (PREDICTED_POSES - 1)),
            -math.inf,
        )
        self.reserve = _RESERVE + _RESERVE_FOR_LOAD * math.sqrt(
            load + (arm.payload.mass if arm.payload else 0.0)
        )
        fill(self.kp, servo.kp)
        fill(self.kd, servo.kd)
        # A stop may also end the engagement, and the bound then sinks from the one toward the other.
        fill(
            self.most_spring,
            [(a + b) / 2.0 for a, b in zip(servo.contact_torque, servo.holding_torque, strict=True)],
        )
        fill(self.rotors, [max(rotor, _LIGHTEST_ROTOR) for rotor in arm.rotor_inertia or (0.0,) * count])

    @compiled
    def sense(self, now: float, reading: Reading, obeyed: MotorCommand, fed: FeedForward, dt: float) -> None:
        """In every tick. `obeyed` is the command that the arm had when it was read."""
        if now - self.weighed_at >= _INERTIA_PERIOD:
            self.weighed_at = now
            self._weigh(reading, fed)
        for i in range(self.count):
            momentum = 0.0
            for j in range(self.count):
                momentum += self.inertia[i][j] * (reading.dq[j] - self.dq[j])
            servo = obeyed.kp[i] * (obeyed.q[i] - reading.q[i]) + obeyed.kd[i] * (
                obeyed.dq[i] - reading.dq[i]
            )
            outside = self.outside[i] + (momentum - dt * (servo + fed.torque[i] + self.outside[i])) / (
                _FORCE_SMOOTHING + dt
            )
            self.outside[i] = outside if reading.driven[i] and math.isfinite(outside) else 0.0
        self.q, self.dq = reading.q, reading.dq

    @compiled
    def pose_period(self) -> float:
        return _STEPS_A_POSE * self.step

    @compiled
    def predict(self, limiter: Limiter, fed: FeedForward, path: Array[Pose]) -> None:
        """Fills this arm's joints in the first `PREDICTED_POSES`. The limiter must have planned its stop."""
        x, v, h, motion = self.x, self.v, self.step, limiter.motion
        self.x, self.v, self.asked = self.q, self.dq, fed.acceleration
        returning = 0
        for number in range(_STEPS_A_POSE * (PREDICTED_POSES - 1) + 1):
            for i in range(self.count):
                j = self.first + i
                goal, speed, acceleration = limiter.joints[j].after(
                    motion.q[j], motion.dq[j], motion.ddq[j], (number + 0.5) * h
                )
                if v[i] * self.dq[i] < 0.0:
                    returning |= 1 << i
                if number % _STEPS_A_POSE == 0:
                    # Stretching the travel would shorten a swing back past the reference.
                    is_back = returning >> i & 1 and (goal - self.q[i]) * self.dq[i] > 0.0
                    origin = goal if is_back and (x[i] - goal) * self.dq[i] < 0.0 else self.q[i]
                    path[number // _STEPS_A_POSE][j] = origin + self.reserve * (x[i] - origin)
                spring = clamp(
                    self.kp[i] * (goal - x[i] - v[i] * h / 2.0), -self.most_spring[i], self.most_spring[i]
                )
                self.force[i] = spring + self.kd[i] * (speed - v[i]) + self.outside[i]
                self.asked[i] += (fed.level * acceleration - self.asked[i]) * h / (SMOOTHING + h)
            for i in range(self.count if fed.share else 0):
                for j in range(self.count):
                    self.force[i] += self.fed_inertia[j][i] * self.asked[j]
            for i in range(self.count):
                change, row = 0.0, self.mobility[i]
                for j in range(self.count):
                    change += h * row[j] * self.force[j]
                x[i], v[i] = x[i] + h * (v[i] + change / 2.0), v[i] + change

    @compiled
    def _weigh(self, reading: Reading, fed: FeedForward) -> None:
        unit, h, mobility = self.force, self.step, self.mobility
        for i in range(self.count):
            unit[i] = 0.0
        self.body.steady_torque(reading.q, unit)
        for i in range(self.count):
            unit[i] = 1.0
            self.body.add_acceleration(unit)
            if fed.share:
                fed.torque_for(unit, self.fed_inertia[i])
            unit[i], self.inertia[i] = 0.0, self.body.torque
            self.inertia[i][i] += self.rotors[i]
            mobility[i] = self.inertia[i]
            mobility[i][i] += h * self.kd[i] / 2.0 + h * h * self.kp[i] / 4.0
        for k in range(self.count):  # Gauss-Jordan, in place. It is positive definite, so no pivot is small.
            pivot, mobility[k][k] = mobility[k][k], 1.0
            for j in range(self.count):
                mobility[k][j] /= pivot
            for i in range(self.count):
                if i != k:
                    factor, mobility[i][k] = mobility[i][k], 0.0
                    for j in range(self.count):
                        mobility[i][j] -= factor * mobility[k][j]
