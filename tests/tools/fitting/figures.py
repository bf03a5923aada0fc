"""Prints the figures in docs/how-to/calibrate.md. Run `.venv/bin/python -m tests.tools.fitting.figures`."""

import numpy as np

from cmvr_es.sim.plant import OPENARM_FRICTION
from cmvr_es.tools.fitting.judging import fit_arm
from tests.tools.fitting.sweeps import PAYLOAD, as_settings, false_feedback, on_mock_clock, pressing, swept

ROBOT = {"servo.rate_hz": 800}
NO_DRAG = {"right.friction": {"coulomb": 0.0, "viscous": 0.0}, "right.rotor_inertia": 0.0}
UME = {"loop.rate_hz": 800, "link.command_rate_hz": 400, "link.state_rate_hz": 400}

if __name__ == "__main__":
    for mass in (None, 0.5, 1.0):
        robot = ROBOT | {"simulation.payload": mass and PAYLOAD | {"mass": mass}}
        fit = fit_arm(*on_mock_clock(swept, robot))
        print(f"\nHidden payload, kg: {mass}\n{fit.toml()}")
        for kind, found in fit.friction:
            errors = np.divide(found, getattr(OPENARM_FRICTION, kind)) - 1
            print(f"worst {kind} error: {np.abs(errors).max():.0%}")
        for name, settings in (("before", robot | NO_DRAG), ("after", robot | as_settings(fit))):
            felt = [
                on_mock_clock(false_feedback, settings, UME | {"simulation.scenario": scenario})
                for scenario in ("free", "still")
            ]
            wall = on_mock_clock(pressing, settings, 0.0)["feedback_nm"]
            print(f"{name}: swinging {felt[0]:.2f} Nm, still {felt[1]:.2f} Nm, on the wall {wall:.2f} Nm")
