"""Stands in for the `pylibfranka` module and its robot, on a test's clock.

The robot carries its own weight.
"""

from types import SimpleNamespace

import numpy as np

from cmvr_es.base.models.rigid_body import RigidBody

HOME = (0.0, -0.4, 0.0, -2.0, 0.0, 1.8, 0.6)
_INERTIA = np.array([2.0, 2.5, 1.5, 1.5, 0.2, 0.2, 0.1])
_PERIOD = 0.001


class _Errors(set):
    def __getattr__(self, name):
        return name in self


class FrankaStandIn:
    RealtimeConfig = SimpleNamespace(kIgnore=1)
    Torques = np.array
    FrankaException = type("FrankaException", (Exception,), {})
    CommandException = type("CommandException", (RuntimeError,), {})
    ControlException = type("ControlException", (RuntimeError,), {})
    NetworkException = type("NetworkException", (RuntimeError,), {})

    def __init__(self, setup):
        self.q, self.dq, self.torque = np.array(HOME), np.zeros(7), np.zeros(7)
        self.mode, self.errors = "Idle", _Errors()
        self.width, self.obstacle, self.force = 0.04, 0.0, 0.0
        self._clock, self._time, self._body = setup.clock, setup.clock(), RigidBody(setup.model)

    def trip(self, error):
        self.mode, self.errors, self.torque = "Reflex", _Errors({error}), np.zeros(7)

    def Robot(self, *_):  # noqa: N802
        return SimpleNamespace(
            read_once=self._state,
            start_torque_control=self._start,
            stop=self._stop,
            automatic_error_recovery=lambda: setattr(self, "mode", "Idle"),
        )

    def Gripper(self, _):  # noqa: N802
        return SimpleNamespace(
            read_once=lambda: SimpleNamespace(width=self.width, max_width=0.08),
            move=self._move,
            grasp=lambda width, speed, force, *_: setattr(self, "force", force) or True,
            stop=lambda: setattr(self, "force", 0.0),
        )

    def _move(self, width, speed):
        self.width = max(width, self.obstacle)
        return self.width == width

    def _state(self):
        while self._time < self._clock() - _PERIOD / 2:
            self._time += _PERIOD
            self.dq = self.dq + self.torque / _INERTIA * _PERIOD if self.mode == "Move" else np.zeros(7)
            self.q = self.q + self.dq * _PERIOD
        return SimpleNamespace(
            q=self.q.tolist(),
            dq=self.dq.tolist(),
            tau_J=(self.torque + self._body.torque(self.q, np.zeros(7))[:7]).tolist(),
            tau_J_d=self.torque.tolist(),
            robot_mode=SimpleNamespace(name=self.mode),
            last_motion_errors=self.errors,
        )

    def _start(self):
        if self.mode != "Idle":
            raise self.CommandException("libfranka: Move command rejected")
        self.mode = "Move"
        return SimpleNamespace(readOnce=self._read, writeOnce=self._write)

    def _stop(self):
        if self.mode != "Move":
            raise self.CommandException("libfranka: Stop command rejected")
        self.mode, self.torque = "Idle", np.zeros(7)

    def _read(self):
        if self.mode != "Move":
            raise self.ControlException(f'libfranka: motion aborted by reflex! ["{min(self.errors)}"]')
        return self._state(), SimpleNamespace(to_sec=lambda: _PERIOD)

    def _write(self, torque):
        if np.abs(torque - self.torque).max() > 1.0:
            self.trip("controller_torque_discontinuity")
        elif self.mode == "Move":
            self.torque = torque
