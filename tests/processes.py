"""Edges and emulators as real processes, at the shipped rates, with watchdogs that suit a loaded machine."""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import can
import trio

from cmvr_es.base.errors import CmvrError
from cmvr_es.edges.control import ask, is_live
from cmvr_es.sim.remote import UnixBus

PATIENCE = 40.0
"""Seconds. Only a failing test waits this long."""

_BOTH = {
    "device.watchdog_ms": 500,
    "device.reply_timeout_ms": 500,
    "device.shutdown_budget_s": 20,
    "link.watchdog_ms": 1000,
    "link.max_round_trip_ms": 1000,
}
PATIENT = {
    "robot": _BOTH
    | {
        "servo.align_speed": 2.0,
        "servo.resume_tolerance": 0.5,
        "servo.max_tracking_error": 1.5,
        "servo.lowering_s": 1.0,
        "link.max_valid_for_ms": 200,
    },
    "ume": _BOTH
    | {
        "loop.ramp_s": 0.25,
        "link.valid_for_ms": 200,
        "feedback.stale_after_ms": 200,
        "hardware.motor_timeout_ms": 1000,
    },
}
"""Each edge's settings, by dotted key."""


def eventually(condition, explain=lambda: "it never happened"):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, explain()
        time.sleep(0.03)
    return value


class Process:
    """`cmvr-es ARGUMENTS`, with its output in a file unless `options` for Popen say otherwise."""

    def __init__(self, log, arguments, python=("-m", "cmvr_es"), **options):
        self._log = log
        with log.open("w") as output:
            options = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output} | options
            command = [sys.executable, *python, *map(str, arguments)]
            self.popen = subprocess.Popen(command, start_new_session=True, **options)

    @property
    def log(self):
        return self._log.read_text()

    def signal(self, number):
        self.popen.send_signal(number)

    def wait(self):
        return self.popen.wait(PATIENCE)

    def kill(self):
        self.popen.kill()
        self.wait()

    def wait_for(self, condition):
        """Fails at once, with the log, if the process ends first."""

        def while_running():
            ended = self.popen.poll() is not None
            value = condition()
            assert value or not ended, self.log
            return value

        return eventually(while_running, lambda: self.log)

    def logs(self, text):
        self.wait_for(lambda: text in self.log)

    @contextmanager
    def frozen(self):
        self.signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.signal(signal.SIGCONT)


class EdgeProcess(Process):
    def __init__(self, log, arguments, control, **options):
        super().__init__(log, [*arguments, f"--control={control}"], **options)
        self.control = control

    def ready(self):
        """The socket listens before the arms are open, which on a loaded machine outlasts one question."""

        def answers():
            with suppress(CmvrError):
                return is_live(self.control) and self.status()

        self.wait_for(answers)
        return self

    def ask(self, command):
        return trio.run(ask, self.control, command)

    def status(self):
        return self.ask("status")

    def do(self, *commands):
        for command in commands:
            answer = self.ask(command)
            assert answer["ok"], f"{command}: {answer}\n{self.log}"

    def until(self, condition):
        """Returns the first status document that meets the condition."""
        return self.wait_for(lambda: condition(status := self.status()) and status)

    def reaches(self, mode):
        return self.until(lambda status: status["mode"] == mode)


class Motor(NamedTuple):
    status: int
    q: float


class Emulator(Process):
    def __init__(self, log, arguments, path):
        super().__init__(log, arguments)
        self.path = path

    def motors(self, poll=False):
        """Overhears each motor's next reply. Poll only with no edge on the bus: it would latch a fault."""
        heard = {}
        with UnixBus(str(self.path)) as bus:

            def all_heard():
                while frame := bus.recv():
                    number, data = frame.arbitration_id - 0x10, frame.data
                    if 1 <= number <= 8 and data[1]:  # A register's reply has a zero there.
                        heard[number] = Motor(data[0] >> 4, (int.from_bytes(data[1:3]) / 32767.5 - 1) * 12.5)
                return len(heard) == 8

            for number in range(1, 9) if poll else ():  # A refresh does not feed the motor's TIMEOUT.
                bus.send(can.Message(arbitration_id=0x7FF, data=bytes([number, 0, 0xCC]).ljust(8, b"\0")))
            self.wait_for(all_heard)
        return [heard[number] for number in sorted(heard)]


class Lab:
    """Starts processes without waiting for them, so that several can load at once."""

    def __init__(self, folder, address, stack):
        self.folder, self.address = folder, address
        self.overrides = {"robot": {}, "ume": {}}
        """Settings by dotted key, for the processes that are started from now on."""
        self._stack, self._count = stack, 0

    def settings(self, edge):
        values = {"format_version": 1, "edge": edge, "right.interface": "sim", "left.interface": "sim"}
        values["link.listen" if edge == "robot" else "link.robot"] = self.address
        values |= PATIENT[edge] | self.overrides[edge]
        path = self._new_file("toml")
        path.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in values.items()))
        return path

    def run(self, *arguments, **options):
        return self.own(Process(self._new_file("log"), arguments, **options))

    def edge(self, edge, *arguments, control=None, **options):
        arguments = [f"{edge}-edge", f"--settings={self.settings(edge)}", *arguments]
        control = control or self.folder / f"{edge}.sock"
        return self.own(EdgeProcess(self._new_file("log"), arguments, control, **options))

    def emulators(self, *edges):
        """Moves these edges' right arms to `cmvr-es emulate`, and waits until they can be opened."""
        started = []
        for edge in edges:
            path = self.folder / f"{edge}.bus"
            self.overrides[edge]["right.interface"] = f"unix:{path}"
            arguments = ["emulate", f"--settings={self.settings(edge)}"]
            started.append(self.own(Emulator(self._new_file("log"), arguments, path)))
        for emulator in started:
            emulator.logs("emulating")
        return started

    def _new_file(self, suffix):
        self._count += 1
        return self.folder / f"{self._count}.{suffix}"

    def own(self, process):
        self._stack.callback(process.kill)
        return process


@contextmanager
def short_folder():
    """pytest's own are too long for a Unix socket's path."""
    with tempfile.TemporaryDirectory(prefix="cmvr-") as folder:
        yield Path(folder)


@contextmanager
def open_lab():
    """On leaving, every process that the lab started is killed."""
    with short_folder() as folder, socket.socket() as reservation, ExitStack() as stack:
        # Bound but never listening: the robot can use this port across restarts, and nobody else is given it.
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind(("127.0.0.1", 0))
        yield Lab(folder, f"127.0.0.1:{reservation.getsockname()[1]}", stack)


def engage(ume, robot):
    """From passive, floating or holding to following.

    While aligning, a gap of a few ticks looks like contact. An operator would engage again, and so does this.
    """
    ume.until(lambda status: status["robot_mode"])
    robot.do("torque-on")
    ume.do("torque-on")

    def aligned():
        ume.ask("engage")
        status = ume.until(lambda status: status["mode"] != "aligning")
        assert status["mode"] == "engaged" or "while aligning" in status["reason"], ume.log
        return status["mode"] == "engaged"

    ume.wait_for(aligned)


def take_terminal():
    """For Popen's `preexec_fn`: makes standard input the new session's controlling terminal."""
    os.close(os.open(os.ttyname(0), os.O_RDWR))
