"""An xArm 6's control box and gripper, as far as its TCP protocol goes. It has weight, and no inertia."""

import math
import socket
import struct
import threading
from contextlib import suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer

from cmvr_es.base.models.rigid_body import RigidBody

HOME = (0.0, -0.5, -0.8, 0.0, 1.0, 0.0)
COLLISION, EMERGENCY_STOP = 31, 1
_SPEED = math.pi
_READY, _STOPPED, _MODE_CHANGED = 2, 4, 5
_HAS_ERROR, _NOT_READY, _INVALID = 0x40, 0x10, 0x08
_GRIPPER_ENABLED, _GRIPPER_GOAL, _GRIPPER_POSITION, _GRIPPER_ERROR, _GRIPPER_RESET = (
    0x100, 0x700, 0x702, 0x00F, 0x109
)  # fmt: skip


class XArmEmulator:
    def __init__(self, setup, port=0):
        self.q, self.goal, self._body = list(HOME), list(HOME), RigidBody(setup.model)
        self.powered, self.mode, self.state, self.error = False, 0, _STOPPED, 0
        self.gripper = {_GRIPPER_POSITION: 425}
        self.gripper_is_stuck = threading.Event()
        self.port, self._clock, self._time = port, setup.clock, setup.clock()
        self._lock, self._clients, self._server = threading.Lock(), [], None
        self.plug_in()

    @property
    def obeys(self):
        return self.powered and self.mode == 1 and self.state == _READY

    def trip(self, error):
        with self._lock:
            self.error, self.state = error, _STOPPED

    def plug_in(self):
        emulator = self

        class Client(StreamRequestHandler):
            disable_nagle_algorithm = True

            def handle(self):
                emulator._clients.append(self.connection)
                self.connection.settimeout(None)
                with suppress(OSError):
                    while len(header := self.rfile.read(6)) == 6:
                        body = self.rfile.read(int.from_bytes(header[4:]))
                        reply = body[:1] + emulator._answer(body[0], body[1:])
                        self.wfile.write(header[:4] + len(reply).to_bytes(2) + reply)

        class Server(ThreadingTCPServer):
            allow_reuse_address = daemon_threads = True

        self._server = Server(("127.0.0.1", self.port), Client)
        self.port = self._server.server_address[1]
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def unplug(self):
        self._server.shutdown()
        self._server.server_close()
        while self._clients:
            with suppress(OSError):
                self._clients.pop().shutdown(socket.SHUT_RDWR)

    def _answer(self, register, data):
        if register == 124 and self.gripper_is_stuck.is_set():
            threading.Event().wait(0.3)
        with self._lock:
            self._move()
            reply = self._carry_out(register, data)
            status = (_HAS_ERROR if self.error else 0) | (0 if self.state == _READY else _NOT_READY)
            return bytes([status | (_INVALID if reply is None else 0)]) + (reply or b"")

    def _move(self):
        now = self._clock()
        step, self._time = _SPEED * (now - self._time), now
        if not self.obeys:
            self.goal = list(self.q)
        self.q = [q + max(-step, min(step, goal - q)) for q, goal in zip(self.q, self.goal, strict=True)]

    def _carry_out(self, register, data):
        match register:
            case 1:
                return b"6,6,XI1305,AC1300,v2.5.0".ljust(40, b"\0")
            case 11:
                self.powered, self.state = bool(data[1]) and not self.error, _STOPPED
            case 12:
                self.state = _READY if data[0] == 0 and self.powered and not self.error else _STOPPED
            case 13:
                return bytes([self.state])
            case 15:
                return bytes([self.error, 0])
            case 16:
                self.error = 0
            case 17 | 70:  # Clear warnings; report torques or currents.
                pass
            case 19:
                self.mode, self.state = data[0], _MODE_CHANGED
            case 29:
                self.goal = list(struct.unpack("<10f", data)[:6]) if self.obeys else self.goal
            case 42:
                weight = self._body.torque(self.q, [0.0] * 6)[:6]
                return struct.pack("<21f", *self.q, 0.0, *[0.0] * 7, *weight, 0.0)
            case 124:
                return data[:3] + self._modbus(data[2], *struct.unpack(">HH", data[3:7]), data[8:])
            case _:
                return None
        return b""

    def _modbus(self, function, address, count, value):
        if function == 3:
            return bytes([2 * count]) + self.gripper.get(address, 0).to_bytes(2 * count)
        self.gripper[address] = int.from_bytes(value)
        if address == _GRIPPER_GOAL and self.gripper.get(_GRIPPER_ENABLED):
            self.gripper[_GRIPPER_POSITION] = self.gripper[address]
        if address == _GRIPPER_RESET:
            self.gripper[_GRIPPER_ERROR] = 0
        return struct.pack(">HH", address, count)

    def trip_gripper(self):
        self.gripper[_GRIPPER_ERROR] = 11
