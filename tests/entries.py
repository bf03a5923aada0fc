"""Ways into the machine code of parts that, in the product, only other compiled code calls."""

from cmvr_es.algorithms.controllers.ume_legacy import Moments, UmeLegacyAlgorithm
from cmvr_es.algorithms.effort import MomentSolver
from cmvr_es.base.compiled import entry
from cmvr_es.base.joint_records import MotorCommand, Reading, Target
from cmvr_es.base.models.rigid_body import Dynamics
from cmvr_es.base.records import Joints, Record, fill
from cmvr_es.control.last_check import LastCheck
from cmvr_es.control.robot.gate import SafetyGate
from cmvr_es.control.robot.limiter import Limiter
from cmvr_es.control.ume.coupling import Coupling
from cmvr_es.control.ume.guard import JointGuard
from cmvr_es.devices.damiao.codec import Codec, Feedback
from cmvr_es.devices.frames import CanFrame
from cmvr_es.devices.port import Port
from tests.base.compiled_samples import Cloud, colour_at, sleep_for


class Values(Record):
    """An entry takes only records and numbers."""

    each: Joints

    def __init__(self, values=()):
        fill(self.each, values)


@entry
def track(limiter: Limiter, target: Target, dt: float) -> None:
    limiter.steer(target, 0)
    limiter.step(dt, 1.0)


@entry
def brake(limiter: Limiter, dt: float) -> None:
    limiter.brake(dt)


@entry
def pass_gate(gate: SafetyGate, target: Target, dt: float) -> bool:
    return gate.track(0.0, target, dt)


@entry
def guard_joint(
    guard: JointGuard, q: float, dq: float, support: float, push: float, level: float, last: float, dt: float
) -> float:
    return guard.step(q, dq, support, push, level, last, dt)


@entry
def screen(check: LastCheck, wanted: MotorCommand, reading: Reading, may_let_down: bool, dt: float) -> None:
    check.screen(wanted, reading, may_let_down, dt)


@entry
def compensate(algorithm: UmeLegacyAlgorithm, q: Values, dq: Values) -> None:
    algorithm.compensate(q.each, dq.each)


@entry
def feed_back(algorithm: UmeLegacyAlgorithm, moments: Moments, errors: Values, torque: Values) -> None:
    each = errors.each
    algorithm.feedback(moments, (each[0], each[1], each[2], each[3]), torque.each)


@entry
def solve(solver: MomentSolver, q: Values, effort: Values) -> None:
    solver.solve(q.each, effort.each, 0)


@entry
def seed(coupling: Coupling, leader: Dynamics, wearer: Reading, follower_q: Values) -> None:
    leader.place(wearer.q)
    coupling.seed(leader, wearer, follower_q.each)


@entry
def retarget(coupling: Coupling, leader: Dynamics, wearer: Reading, dt: float, target: Target) -> None:
    leader.place(wearer.q)
    coupling.aim(leader, wearer, dt, target)


@entry
def encode(codec: Codec, frame: CanFrame, q: float, dq: float, kp: float, kd: float, torque: float) -> None:
    codec.encode(frame, q, dq, kp, kd, torque)


@entry
def decode(codec: Codec, frame: CanFrame, feedback: Feedback) -> None:
    codec.decode(frame, feedback)


@entry
def receive(port: Port) -> None:
    port.receive()


@entry
def send(port: Port) -> None:
    port.send()


TEST_ENTRIES = (
    *(track, brake, pass_gate, guard_joint, screen, compensate, feed_back, solve, seed, retarget),
    *(encode, decode, receive, send, Cloud.stir, colour_at, sleep_for),
)
