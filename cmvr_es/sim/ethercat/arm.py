"""The arm that the settings describe: a chain of slaves, with the simulator's physics behind their drives."""

import math
from typing import Any

from cmvr_es.base.errors import InputError
from cmvr_es.base.identity import local_arm
from cmvr_es.base.joints import Side
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.sim.ethercat import drive, slave
from cmvr_es.sim.ethercat.chain import Chain
from cmvr_es.sim.ethercat.eeprom import Identity
from cmvr_es.sim.ethercat.objects import ERROR_CODE, POSITION
from cmvr_es.sim.rigs import rig_for

LONGEST_STEP = 0.004
"""Seconds. The physics steps after each frame of outputs, and at least this often."""
_LONGEST_CATCH_UP = 0.02
"""Seconds. As in the other simulators, the rest of a longer pause is left out."""
_COUNTS_PER_TURN, _GEAR_RATIO, _OVERLOAD, _FIRST_SERIAL = 2**17, 100.0, 2.0, 1001
"""For what the settings leave to the drives. The overload is the joint's most torque over its rated one."""
_POWER_UP_GAP, _DRIFT = 37_000_000, 15e-6
"""Between neighbours' clocks: nanoseconds, and a share."""
_LEAST_TORQUE = 1e-6
"""Nm. MuJoCo needs a range that is not empty."""


class EmulatedArm:
    """For one thread at a time. `now` is in nanoseconds."""

    def __init__(self, settings: RobotSettings, side: Side, now: int) -> None:
        table, (model, mounting) = settings.arm(side).ethercat, local_arm(settings, side)
        if table is None:
            raise InputError(f"{side}.ethercat: missing. Describe the drives, as examples/ethercat does.")
        if model.names_motors:
            raise InputError(f"{side}.model: has Damiao motors. Name the URDF of the arm with the drives.")
        rig = rig_for(settings, side)
        self._plant, self._time = rig.plant, now
        self.slaves: list[slave.Slave] = []
        """In the order of the joints, however they are cabled."""
        for j, joint in enumerate(model.joints):
            gear, most = table.gear_ratio[j] if table.gear_ratio else _GEAR_RATIO, joint.max_torque or 0.0
            identity = Identity(
                table.vendor_id[j],
                table.product_code[j],
                table.serials[j] if table.serials else _FIRST_SERIAL + j,
                table.aliases[j] if table.aliases else 0,
            )
            mechanics = drive.Mechanics(
                table.counts_per_turn[j] if table.counts_per_turn else _COUNTS_PER_TURN,
                gear,
                table.rated_torque[j]
                if table.rated_torque
                else math.ceil(1e3 * most / gear / _OVERLOAD) / 1e3,
                most,
                rig.core.drives.kp[j],
                rig.core.drives.kd[j],
                mounting.direction[j],
                mounting.offset[j],
            )
            powered_at, drift = now - (j + 1) * _POWER_UP_GAP, (j % 5 - 2) * _DRIFT
            self.slaves.append(slave.Slave(identity, mechanics, powered_at, drift))
            self.slaves[j].drive.sense(0.0, rig.plant.angles[j], 0.0, 0.0)
        self.chain = Chain([each.esc for each in self.slaves])
        self._drives = [each.drive for each in self.slaves]
        self._limits = [each.torque_limit for each in self._drives]

    def advance(self, now: int) -> None:
        """All that the slaves do between two frames. As in real ones, no reply waits for it."""
        had_outputs = False
        for each in self.slaves:
            had_outputs |= each.esc.has_outputs
            each.serve(now)
        span = min((now - self._time) / 1e9, _LONGEST_CATCH_UP)
        if span >= LONGEST_STEP / 2 or (had_outputs and span > 0.0):
            self._time, steps = now, math.ceil(span / LONGEST_STEP)
            for _ in range(steps):
                self._step(span / steps)
            for each in self.slaves:
                each.publish()

    def _step(self, dt: float) -> None:
        plant, limits, dampings = self._plant, self._limits, []
        for j, each in enumerate(self._drives):
            law = each.control(dt)
            plant.set_target(j, *law)
            dampings.append(law[3])
            if (limit := each.torque_limit or _LEAST_TORQUE) != limits[j]:
                plant.torque_limits[j], limits[j] = (-limit, limit), limit
        before = plant.dq.tolist()
        plant.apply()
        plant.integrate(dt)
        q, dq, torques = plant.q.tolist(), plant.dq.tolist(), plant.motor_torque.tolist()
        for j, each in enumerate(self._drives):
            # MuJoCo gives the torque as at the start of the step, without the damping that it then applied.
            damped = dampings[j] * (dq[j] - before[j]) if abs(torques[j]) < limits[j] else 0.0
            each.sense(dt, q[j], dq[j], torques[j] - damped)

    def truth(self) -> dict[str, Any]:
        """Each list is in the order of the joints."""
        plant, drives, slaves = self._plant, self._drives, self.slaves
        plant.measure()
        return {
            "q": plant.q.tolist(),
            "dq": plant.dq.tolist(),
            "contact_force_n": plant.contact_force,
            "enabled": [each.is_powered for each in drives],
            "brake": [not each.is_powered for each in drives],
            "drive_state": [drive.STATE_NAMES[each.state] for each in drives],
            "error_code": [each.objects.values[ERROR_CODE] for each in slaves],
            "state": [slave.STATE_NAMES[each.state] for each in slaves],
            "al_status_code": [int(each.code) for each in slaves],
            "counts": [each.objects.values[POSITION] for each in slaves],
            "offset": [each.offset for each in drives],
            "jump_at_enable": [each.jump_at_enable for each in drives],
            "sync0_cycle_ns": [each.esc.clock.sync0_cycle for each in slaves],
            "frames": self.chain.frames,
        }
