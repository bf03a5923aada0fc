"""The production driver on emulated motors, ticked by hand on an explicit clock."""

from cmvr_es.base.joints import ServoCommand, clamp, zeros
from cmvr_es.base.models.loading import load_model
from cmvr_es.base.models.rigid_body import EARTH_GRAVITY, RigidBody
from cmvr_es.base.settings.calibration import load_calibration
from cmvr_es.base.settings.common import DeviceSettings, HardwareSettings
from cmvr_es.base.settings.robot import RobotSimulationSettings
from cmvr_es.devices.arm import ArmSetup
from cmvr_es.devices.damiao.arm import OpenArm, UmeRobotArm
from cmvr_es.sim.cable import Cable
from cmvr_es.sim.rig import exoskeleton_rig, follower_rig

PERIOD = 1 / 256
"""A power of two, so that sums of periods are exact and a bound can be hit exactly."""
ALL, NONE = (True,) * 8, (False,) * 8
KP = (240.0, 240.0, 240.0, 240.0, 24.0, 31.0, 25.0, 16.0)
KD = (3.0, 3.0, 3.0, 3.0, 0.2, 0.2, 0.2, 0.2)
RAISED = (0.1, 0.1, 0.0, 0.3, 0.0, 0.0, 0.0, -0.5)
HOLD = ServoCommand(RAISED, zeros(8), KP, KD, RigidBody(load_model("openarm_right")).torque(RAISED, zeros(8)))
LIMP = ServoCommand(*[zeros(8)] * 5)

_SPEED = 1.5
_HEALTHY = {"status_whitelist": (0, 1), "max_mos_temperature": 70, "max_coil_temperature": 80}
_SPECIALS = {0xFB: "clear", 0xFC: "enable", 0xFD: "disable", 0xFE: "set zero"}
_OPERATIONS = {0xCC: "poll", 0x33: "read", 0x55: "write", 0xAA: "save"}


class Bench:
    """The motors can be tampered with before `open`. `sent` lists each frame as (motor id, kind)."""

    period = PERIOD

    def __init__(self, backend, rig, command, hardware):
        self.now = 0.0
        self.backend, self.rig, self.motors, self.command = backend, rig, rig.motors, command
        self.hardware = HardwareSettings(**_HEALTHY | hardware)
        self.calibration = load_calibration(None, 8)
        self.cable = Cable(rig, self.clock)
        self.sent = []
        self.cable.sent_taps.append(self._note)
        self.interface, self.open_bus = "can0", self.cable.open
        self.arm = self.reading = None
        self._reference = zeros(8)

    @classmethod
    def follower(cls, **hardware):
        """It starts hanging at rest, and is commanded to `RAISED`."""
        timeout_ms = hardware.setdefault("motor_timeout_ms", 0.0)
        rig = follower_rig(load_model("openarm_right"), RobotSimulationSettings(), timeout_ms)
        return cls(OpenArm, rig, HOLD, hardware)

    @classmethod
    def leader(cls, **hardware):
        timeout_ms = hardware.setdefault("motor_timeout_ms", 100.0)
        rig = exoskeleton_rig(load_model("ume_right"), "still", EARTH_GRAVITY, timeout_ms)
        return cls(UmeRobotArm, rig, LIMP._replace(torque=(0.1,) * 8), hardware)

    def clock(self):
        return self.now

    def open(self, **device):
        """Opens the arm, as a new process would, and ticks until its start-up checks are over."""
        self.close()
        parts = self.rig.model, self.calibration, self.hardware, DeviceSettings(**device)
        self.arm = self.backend(ArmSetup(self.interface, *parts, self.clock), self.open_bus)
        return self.settle()

    def close(self):
        if self.arm:
            self.arm.close()

    def start(self, **device):
        """Opens and enables the arm, and lets it reach its command."""
        self.open(**device)
        self.torque_on()
        reading = self.run(0.3)
        assert (reading.fault, reading.driven) == (None, ALL), reading
        self.sent.clear()
        return self

    def tick(self, after=None):
        self.now += self.period if after is None else after
        self.reading = reading = self.arm.read(self.now)
        # As an edge does, start each joint from where it is, and bound its speed.
        step = _SPEED * self.period
        self._reference = tuple(
            clamp(goal, last - step, last + step) if driven else q
            for goal, last, q, driven in zip(
                self.command.q, self._reference, reading.q, reading.driven, strict=True
            )
        )
        self.arm.servo(self.now, self.command._replace(q=self._reference))
        return reading

    def run(self, seconds):
        for _ in range(round(seconds / self.period)):
            self.tick()
        return self.reading

    def settle(self):
        deadline = self.now + 2.0
        while self.tick().busy:
            assert self.now < deadline, "the driver is still busy"
        return self.reading

    def torque_on(self):
        self.arm.torque_on(self.now)
        return self.settle()

    def clear(self):
        self.arm.clear_fault(self.now)
        return self.settle()

    @property
    def enabled(self):
        """What the motors themselves say, whatever the driver believes."""
        return tuple(motor.status == 1 for motor in self.motors)

    def kinds_sent(self):
        return {kind for _, kind in self.sent}

    def got(self, kind):
        """The ids of the motors that were sent this kind of frame, in order."""
        return [motor_id for motor_id, sent in self.sent if sent == kind]

    def _note(self, _now, can_id, data):
        if can_id == 0x7FF:
            self.sent.append((data[0], _OPERATIONS[data[2]]))
        else:
            self.sent.append((can_id, (data[:7] == b"\xff" * 7 and _SPECIALS.get(data[7])) or "command"))
