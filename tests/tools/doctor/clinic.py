"""The whole examination, on a computer whose CAN interfaces lead to emulated motors."""

import json
from contextlib import contextmanager

from cmvr_es.base.pacing import Timing
from cmvr_es.cli.settings import load_either
from cmvr_es.devices.socketcan import exclusive_use
from cmvr_es.sim.cable import Cable
from cmvr_es.sim.rigs import rig_for
from cmvr_es.tools.doctor.checks import Result
from cmvr_es.tools.doctor.examination import Computer, examine

PUNCTUAL = Timing(ticks=400, skipped=0, overran=0, worst_wake=0.0001, rate_hz=800.0)
_DECIDED = {
    "format_version": 1,
    "hardware.enabled": True,
    "hardware.status_whitelist": [0, 1],
    "hardware.max_mos_temperature": 70,
    "hardware.max_coil_temperature": 80,
    "hardware.motor_timeout_ms": 100,
}
_OFFSETS = {"right": 0.25, "left": 0.3}


def healthy_link(name):
    """In the form that `ip -json -details -statistics link show` gives."""
    can = {"ctrlmode": ["FD"], "state": "ERROR-ACTIVE", "berr_counter": {"tx": 0, "rx": 0}, "restart_ms": 0}
    can |= {"bittiming": {"bitrate": 1_000_000}, "data_bittiming": {"bitrate": 5_000_000}}
    link = {"ifname": name, "link_type": "can", "flags": ["NOARP", "UP"], "mtu": 72, "txqlen": 10}
    return link | {"qdisc": "pfifo_fast", "linkinfo": {"info_kind": "can", "info_data": can}}


class Clinic:
    """It starts healthy. Tamper with `motors`, `cables`, `link`, `values` or `computer`, then `examine`."""

    def __init__(self, folder, edge="robot"):
        self.path = folder / f"{edge}.toml"
        self.values = _DECIDED | {"edge": edge}
        if edge == "robot":
            self.values |= {"hardware.on_exit": "torque-off", "link.listen": "127.0.0.1:0"}
        for side, name in (("right", "can0"), ("left", "can1")):
            (folder / f"{side}.toml").write_text(
                f"format_version = 1\noffset = {_OFFSETS[side]}\ndirection = 1\nmotor_serials = 7\n"
            )
            self.values |= {f"{side}.interface": name, f"{side}.calibration": f"{side}.toml"}
            self.values[f"{side}.peer_calibration_hash"] = "0" * 16
        # The plant's clock stands still, so that the arm stays where a test puts it.
        self.cables = {side: Cable(rig_for(self.settings(), side), lambda: 0.0) for side in _OFFSETS}
        self.motors = self.cables["right"].rig.motors
        self.link = healthy_link("can0")
        self.can = self.link["linkinfo"]["info_data"]
        self.sent = []
        self.computer = {
            "links": lambda: [self.link, healthy_link("can1")],
            "may_use_realtime": lambda priority: True,
            "measure_wake_ups": lambda *_: PUNCTUAL,
        }

    def settings(self):
        given = {key: value for key, value in self.values.items() if value is not None}
        self.path.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in given.items()))
        return load_either(self.path)

    def lock(self, side):
        return exclusive_use(f"{self.path}/{side}")

    def examine(self):
        """Every examination, whatever the defect, is held to the same two promises."""
        checks = list(examine(self.settings(), self.path, Computer(self._claim, **self.computer)))
        assert {(can_id, data[2]) for can_id, data in self.sent} <= {(0x7FF, 0x33), (0x7FF, 0xCC)}
        assert all(check.fix for check in checks if not check.ok or check.result is Result.WARNING)
        assert len({check.name for check in checks}) == len(checks)
        return {check.name: check for check in checks}

    @contextmanager
    def _claim(self, settings, side):
        cable = self.cables[side]
        cable.sent_taps.append(lambda _now, can_id, data: self.sent.append((can_id, data)))
        with self.lock(side):
            yield cable.open


def having(checks, result):
    return [name for name, check in checks.items() if check.result is result]


def said(check):
    return f"{check.detail}\n{check.fix}"
