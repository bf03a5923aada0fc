"""The example's settings, changed for a test, and robot-edge on them."""

import json
import tomllib

from tests.ethercat.emulators import EXAMPLE
from tests.processes import PATIENT


def _dotted(table, prefix=""):
    for key, value in table.items():
        yield from _dotted(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]


def example(lab, changes=None):
    """Makes them the lab's, with watchdogs that suit a loaded machine. None leaves a key out."""
    values = dict(_dotted(tomllib.loads(EXAMPLE.read_text())))
    values |= {key: str(EXAMPLE.parent / values[key]) for key in ("right.model", "right.calibration")}
    values |= PATIENT["robot"] | {"link.listen": lab.address, "servo.align_speed": 1.0}
    values |= {"hardware.enabled": True, "hardware.motor_timeout_ms": 1000}
    values |= changes or {}
    lab.overrides["robot"] = {key: value for key, value in values.items() if value is not None}
    return lab.settings("robot")


def enable(edge, drives):
    edge.do("torque-on")
    edge.reaches("holding")
    truth = drives.until(lambda truth: all(truth["enabled"]))
    assert max(truth["jump_at_enable"]) < 1e-3
    return truth


def recover(edge, drives):
    """Clearing must take the drives to OP, with no error, and enable none."""
    drives.order("mend")
    edge.do("clear")
    drives.until(lambda truth: set(truth["state"]) == {"OP"} and not any(truth["error_code"]))
    frames = drives.truth()["frames"]
    truth = drives.until(lambda truth: any(truth["enabled"]) or truth["frames"] > frames + 150)
    assert set(truth["drive_state"]) == {"switch on disabled"}
    assert edge.status()["mode"] == "passive", edge.log


def doctor(lab, settings):
    process = lab.run("doctor", f"--settings={settings}", "--json")
    process.wait()
    return {check["name"].removeprefix("right."): check for check in json.loads(process.log)["checks"]}
