"""Start-up, torque-on and clear. Each is a generator that yields once a tick, so none of them blocks."""

from collections.abc import Callable, Generator

from cmvr_es.devices.damiao import codec
from cmvr_es.devices.damiao.chain import MotorChain
from cmvr_es.devices.damiao.motor import CHECKED_REGISTERS, Motor

Procedure = Generator[None, None, None]
Clock = Callable[[], float]

_QUIET_TIME = 0.02
_CONFIRM_TIME = 0.1


def survey(chain: MotorChain, clock: Clock) -> Procedure:
    """Checks the motors that are not driven, and takes over those that are rightly enabled already."""
    for motor in (yield from _inspect(chain, clock)):
        motor.driven = motor.armed and motor.status == codec.ENABLED


def enable(chain: MotorChain, clock: Clock) -> Procedure:
    motors = yield from _inspect(chain, clock)
    if chain.fault:
        return
    # No command follows Enable until every motor has confirmed it. So if power fails now, the frames left
    # in the kernel's queue can at worst enable a motor with zero gains.
    for motor in motors:
        motor.armed, motor.pending_frame = True, (motor.id, codec.ENABLE)
    try:
        yield from _wait(clock, lambda: bool(chain.fault) or all(m.status == codec.ENABLED for m in motors))
        if late := [motor.name for motor in motors if motor.status != codec.ENABLED]:
            chain.latch(f"{', '.join(late)} did not confirm Enable: check the bus, and try again")
        for motor in motors:
            motor.driven = not chain.fault
    finally:
        for motor in motors:
            motor.armed, motor.pending_frame = motor.driven, None


def clear(chain: MotorChain, clock: Clock) -> Procedure:
    if chain.port.failure:
        chain.port.reopen()
    idle = [motor for motor in chain.motors if not motor.driven]
    for motor in idle:
        motor.silent, motor.unanswered = False, 0
    yield from _poll(idle, clock)
    # Clear Error also disables, so a healthy motor must never get it: it may be holding up the arm.
    faulted = [motor for motor in idle if motor.has_bad_status and not motor.silent]
    for motor in faulted:
        motor.armed, motor.pending_frame = False, (motor.id, codec.CLEAR_ERROR)
    yield from _wait(clock, lambda: not any(motor.has_bad_status for motor in faulted))
    chain.fault = None
    for motor in chain.motors:
        if motor.silent:
            chain.latch(chain.port.failure or f"{motor.name} still does not reply: check power and cable")
        elif abs(motor.slip) > 0.05:
            chain.latch(f"{motor.name} has jumped: send torque-off, and check its encoder, before clear")
    # Hear from the driven motors too, so that a cause that remains latches again before clear is done.
    yield from _poll(chain.motors, clock)
    yield from survey(chain, clock)


def _inspect(chain: MotorChain, clock: Clock) -> Generator[None, None, list[Motor]]:
    """Returns the motors that are not driven but are fit to be. What is wrong with the others is latched."""
    idle = [motor for motor in chain.motors if not motor.driven]
    if len(idle) == len(chain.motors) and not (yield from _is_quiet(chain, clock)):
        chain.latch(f"{chain.port.name} is not quiet: stop whatever else is sending on it")
        return []
    # The kernel's queue is first in, first out, so these replies also prove that no old frame is left in it.
    for register in CHECKED_REGISTERS:
        for motor in idle:
            motor.registers.pop(register, None)
        while unread := [motor for motor in idle if register not in motor.registers and not motor.silent]:
            for motor in unread:
                motor.pending_frame = (codec.REGISTER_ID, codec.read_request(motor.id, register))
            yield
    yield from _poll(idle, clock)
    fit = []
    for motor in idle:
        if not motor.silent and all(register in motor.registers for register in CHECKED_REGISTERS):
            if problem := motor.adopt_registers() or motor.pose_problem():
                chain.latch(problem)
            else:
                fit.append(motor)
    return fit


def _is_quiet(chain: MotorChain, clock: Clock) -> Generator[None, None, bool]:
    chain.muted = True
    try:
        yield from _wait(clock, lambda: not any(motor.unanswered for motor in chain.motors), _QUIET_TIME)
        # The first spell may still bring late answers to our own polls.
        for _ in range(3):
            heard = chain.frames_heard
            yield from _wait(clock, lambda: False, _QUIET_TIME)
            if chain.frames_heard == heard:
                return True
        return False
    finally:
        chain.muted = False


def _poll(motors: list[Motor], clock: Clock) -> Procedure:
    asked = clock()
    while any(motor.measured_at < asked and not motor.silent for motor in motors):
        yield


def _wait(clock: Clock, done: Callable[[], bool], timeout: float = _CONFIRM_TIME) -> Procedure:
    deadline = clock() + timeout
    while not done() and clock() < deadline:
        yield
