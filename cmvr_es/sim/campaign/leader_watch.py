"""The checker's rules for the frames that one of the exoskeleton's arms is sent."""

import math
from typing import Annotated

from cmvr_es.base import records
from cmvr_es.base.compiled import compiled, entry
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.models.rigid_body import Dynamics
from cmvr_es.base.records import MAX_ARM_JOINTS, ArmJoints, Array
from cmvr_es.base.settings.ume import UmeSettings
from cmvr_es.devices.frames import Batch
from cmvr_es.sim.cable import Cable
from cmvr_es.sim.campaign.breaches import Breach
from cmvr_es.sim.campaign.bus import TORQUE_STEP, Bus
from cmvr_es.sim.campaign.link_watch import LinkWatch
from cmvr_es.sim.campaign.record import Orders, Record

_COMPENSATION = (1.1,) * 4 + (0.17,) * 4
"""The most that friction and stiction compensation add, in Nm, with room for the torque-rate limit."""


class _Joint(records.Record):
    lower: float
    upper: float
    speed: float
    torque: float
    torque_rate: float
    spring: float
    compensation: float


class LeaderRules(records.Record):
    bus: Bus
    joints: Annotated[Array[_Joint], MAX_ARM_JOINTS]
    body: Dynamics
    q: ArmJoints
    dq: ArmJoints
    period: float
    ramp: float
    fading: float
    """Seconds in which feedback must be gone."""
    effort_at: float
    held_back_at: float
    spring_left: float
    """Seconds of running for which the gate's spring may still be felt."""
    ticks_without_effort: int
    ticks_within_limits: int
    only_weight: bool
    """The arm's weight, friction and the spring are now all that it may be given."""

    def __init__(self, model: ArmModel, settings: UmeSettings, orders: Orders) -> None:
        guard, feedback = settings.guard, settings.feedback
        self.bus, self.body = Bus(model, orders), Dynamics(model, settings.loop.gravity)
        self.period, self.ramp = 1.0 / settings.loop.rate_hz, settings.loop.ramp_s
        self.fading = feedback.stale_after_ms / 1000.0 + feedback.ramp_out_s + 2.0 * self.period
        self.effort_at = self.held_back_at = -math.inf
        limits = guard.max_speed, guard.max_torque, guard.max_torque_rate, feedback.gate_max_torque
        for index, joint in enumerate(zip(*guard.range(model.side), *limits, _COMPENSATION, strict=True)):
            self.joints[index] = _Joint(*joint)

    @entry
    def judge(self, now: float, batch: Batch, effort_at: float, held_back_at: float) -> bool:
        """Returns whether a tick began."""
        began = False
        for index in range(batch.count):
            j = self.bus.take(now, batch.frames[index])
            if j == 0:
                began = True
                self._begin_tick(effort_at, held_back_at)
            if j >= 0:
                self._check(j)
                self.bus.motors[j].remember()
        return began

    @compiled
    def _check(self, j: int) -> None:
        drive, last = self.bus.motors[j].drive, self.bus.motors[j].last
        limits, breaches = self.joints[j], self.bus.breaches
        if drive.kp > 0.0:
            breaches.add(Breach.POSITIONED, j, drive.kp)
        if abs(drive.torque) > limits.torque + TORQUE_STEP:
            breaches.add(Breach.TOO_STRONG, j, drive.torque)
        step = abs(drive.torque - (last.torque if last.exists else 0.0))
        most = limits.torque_rate * (drive.time - last.time if last.exists else self.period)
        if step > most + TORQUE_STEP:
            breaches.add(Breach.TORQUE_STEPS, j, step)
        settled = drive.kd == 0.0 and step < most - TORQUE_STEP
        felt = drive.torque - max(-limits.torque, min(self.body.torque[j], limits.torque))
        spring = limits.spring if self.spring_left > 0.0 else 0.0
        if self.only_weight and settled and abs(felt) > limits.compensation + spring:
            breaches.add(Breach.STALE_EFFORT, j, felt)

    @compiled
    def _begin_tick(self, effort_at: float, held_back_at: float) -> None:
        if effort_at > self.effort_at:
            self.effort_at, self.ticks_without_effort = effort_at, 0
        self.ticks_without_effort += 1
        self.ticks_within_limits += 1
        for j in range(self.bus.count):
            motor, limits = self.bus.motors[j], self.joints[j]
            self.q[j], self.dq[j] = motor.q, motor.dq
            within = limits.lower < motor.q < limits.upper and abs(motor.dq) < limits.speed
            if not within or motor.jumped or motor.status != 1:
                self.ticks_within_limits = 0
        self.spring_left -= self.period
        if held_back_at > self.held_back_at:
            self.held_back_at, self.spring_left = held_back_at, self.fading
        steady = min(self.bus.motors[0].commands, self.ticks_within_limits) * self.period > self.ramp + 0.05
        self.only_weight = steady and self.ticks_without_effort * self.period > self.fading
        self.body.steady_torque(self.q, self.dq, 0)


class LeaderWatch:
    def __init__(self, record: Record, link: LinkWatch, cable: Cable, settings: UmeSettings) -> None:
        self._record, self._link, model = record, link, cable.rig.model
        self.rules = LeaderRules(model, settings, record.orders["ume"])
        self._bus, self._breaches = self.rules.bus, self.rules.bus.breaches
        self._names = [f"ume {name}" for name in model.joint_names]
        self._keeps_time = model.side == settings.sides[0]
        cable.sent_batch_taps.append(self._on_sent)
        cable.heard_batch_taps.append(self._on_heard)

    def _on_heard(self, now: float, batch: Batch) -> None:
        if self._bus.hear(batch):
            self._link.ume_stopped()

    def _on_sent(self, now: float, batch: Batch) -> None:
        link = self._link
        began = self.rules.judge(now, batch, link.effort_usable_at, link.held_back_at)
        if began and self._keeps_time and link.ume_ran_since_stop is not None:
            link.ume_ran_since_stop += self.rules.period
        if self._breaches.count:
            self._record.violate_each(self._breaches.drain(self._names))
