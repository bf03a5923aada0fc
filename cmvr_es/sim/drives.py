"""The controller of a maker's arm: drives with brakes, behind the records that a driver's process speaks."""

from cmvr_es.base.compiled import compiled
from cmvr_es.base.faults import Code
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.models.sizing import servo_defaults
from cmvr_es.base.native import address_of, receive_bytes, send_bytes, size_of
from cmvr_es.base.records import ArmJoints, Record, fill
from cmvr_es.devices.remote import AT_ONCE, MOST_WAITING, Report, Request
from cmvr_es.sim.plant import Plant

_STIFFER, _TEMPERATURE = 50.0, 35.0
"""A position loop, or a brake, is this many times as stiff as the servo's default."""
_COASTING = 0.01
"""Seconds for which a command's speed is kept up, if no other comes."""


class Drives(Record):
    count: int
    links: int
    is_position_controlled: bool
    kp: ArmJoints
    kd: ArmJoints
    is_enabled: bool
    has_tripped: bool
    """As on a collision. Only a clear lifts it."""
    is_silent: bool
    braked_at: ArmJoints
    max_torque: ArmJoints
    speeds_before: ArmJoints
    """The last step of the physics."""
    commanded_at: float
    request: Request
    report: Report

    def __init__(self, model: ArmModel, plant: Plant, is_position_controlled: bool) -> None:
        self.count = self.report.reading.count = len(model.joints)
        self.links, self.is_position_controlled = model.tool.after_joint, is_position_controlled
        defaults, self.braked_at = servo_defaults(model), plant.angles
        # Stiffness is integrated explicitly, so a light joint needs this much damping to stay stable.
        fill(self.kp, [_STIFFER * kp for kp in defaults["servo.kp"]])
        fill(
            self.kd,
            [max(7.0 * kd, 0.006 * kp) for kd, kp in zip(defaults["servo.kd"], self.kp[:], strict=False)],
        )
        fill(self.max_torque, [joint.max_torque or 0.0 for joint in model.joints])
        fill(self.report.reading.temperature, [_TEMPERATURE] * self.count)

    @compiled
    def serve(self, now: float, descriptor: int, plant: Plant) -> bool:
        """Answers the newest request. Returns whether the other end is still there."""
        size, heard = size_of(self.request), False
        for _ in range(MOST_WAITING):
            received = receive_bytes(descriptor, address_of(self.request), size, AT_ONCE)
            if received == 0:
                self.is_enabled = False
                return False
            if received != size:
                break
            heard = True
        if heard and not self.is_silent:
            self._obey(now)
            self._measure(plant)
            send_bytes(descriptor, address_of(self.report), size_of(self.report), AT_ONCE)
        return True

    @compiled
    def _obey(self, now: float) -> None:
        request, obeyed = self.request, self.report.obeyed
        self.has_tripped = self.has_tripped and request.clear <= obeyed
        if request.torque_off >= request.torque_on or self.has_tripped:
            self.is_enabled = False
        elif request.torque_on > obeyed:
            self.is_enabled = True
        self.commanded_at, self.report.obeyed = now, request.sequence

    @compiled
    def _measure(self, plant: Plant) -> None:
        reading = self.report.reading
        reading.time, reading.q, reading.dq = self.request.time, plant.angles, plant.speeds
        reading.fault.set(Code.ARM_TRIPPED if self.has_tripped else Code.NONE)
        for joint in range(self.count):
            reading.driven[joint], reading.torque[joint] = self.is_enabled, self._torque(joint, plant)

    @compiled
    def _torque(self, joint: int, plant: Plant) -> float:
        """MuJoCo gives it as at the start of the step, and not with the damping that it then applied."""
        torque, gained = plant.torques[joint], plant.speeds[joint] - self.speeds_before[joint]
        return torque + plant.bias[joint][2] * gained if abs(torque) < self.max_torque[joint] else torque

    @compiled
    def drive(self, now: float, plant: Plant) -> None:
        command, age = self.request.command, now - self.commanded_at
        self.speeds_before = plant.speeds
        for j in range(self.count):
            if not self.is_enabled or self.has_tripped:
                plant.set_target(j, self.braked_at[j], 0.0, self.kp[j], self.kd[j], 0.0)
                continue
            self.braked_at[j], dq = plant.angles[j], command.dq[j] if age < _COASTING else 0.0
            if self.is_position_controlled and j < self.links:
                plant.set_target(j, command.q[j], dq, self.kp[j], self.kd[j], 0.0)
            else:
                plant.set_target(j, command.q[j], dq, command.kp[j], command.kd[j], command.torque[j])
