"""Judges what an arm's motors said about themselves."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping

from cmvr_es.devices.arm import ArmSetup
from cmvr_es.devices.damiao import codec
from cmvr_es.devices.damiao.codec import MOTOR_TYPES, Register
from cmvr_es.devices.damiao.probe import MotorReport
from cmvr_es.tools.doctor.checks import (
    Check,
    Commands,
    Result,
    blocked,
    failed,
    passed,
    skipped,
    to_type,
    warning,
)

Reports = Mapping[int, MotorReport]
"""By ESC_ID, which is the joint's number."""

MOTOR_CHECKS = (
    "motors",
    "ids",
    "frames",
    "firmware",
    "control_mode",
    "ranges",
    "timeout",
    "status",
    "temperature",
)
_FIRST_WITH_FD, _FIRST_RELIABLE = 15, 17
"""Firmware versions."""
_TOOL = "With Damiao's debugging tool"


def has_ranges_of(motor_type: str, report: MotorReport) -> bool:
    kind = MOTOR_TYPES[motor_type]
    return report.ranges in [kind.ranges._replace(velocity=vmax) for vmax in kind.velocity_ranges]


def check_motors(
    setup: ArmSetup, reports: Reports, has_interlocks: bool, commands: Commands, data_rate: int | None
) -> list[Check]:
    """A check passes only if every motor was there to be checked. `data_rate` is the interface's."""
    arm = _Arm(setup, reports, has_interlocks)
    answers = arm.answers()
    if not arm.heard:
        return [answers, *blocked((arm.key(check) for check in MOTOR_CHECKS[1:]), answers.name)]
    checks = [arm.ids(), arm.frames(data_rate), arm.firmware(), arm.control_mode(commands), arm.ranges()]
    checks += [arm.timeout(commands), arm.status(commands), arm.temperature()]
    return [answers, *(c if answers.ok or not c.ok else blocked([c.name], answers.name)[0] for c in checks)]


def _firmware(report: MotorReport) -> int | None:
    """The register holds four ASCII digits: the series, then the version."""
    digits = int(report.registers[Register.FIRMWARE]).to_bytes(4, "little")
    return int(digits[2:]) if digits.isdigit() else None


def _feedback(report: MotorReport) -> tuple[int, int, int]:
    """Status, and the MOS and coil temperatures. None of them depends on the motor's ranges."""
    assert report.feedback is not None
    return report.feedback[0] >> 4, report.feedback[6], report.feedback[7]


def _distinct(values: Iterable[str]) -> str:
    return ", ".join(sorted(set(values)))


class _Arm:
    def __init__(self, setup: ArmSetup, reports: Reports, has_interlocks: bool) -> None:
        self._setup, self._hardware, self._has_interlocks = setup, setup.hardware, has_interlocks
        self._names = dict(enumerate(setup.model.joint_names, start=1))
        self._strays = sorted(reports.keys() - self._names.keys())
        self._partly_heard = [i for i in self._names if i in reports and not reports[i].is_complete]
        self.heard = {i: reports[i] for i in self._names if i in reports and reports[i].is_complete}

    def key(self, check: str) -> str:
        return f"{self._setup.model.side}.{check}"

    def answers(self) -> Check:
        key, silent = self.key("motors"), [i for i in self._names if i not in self.heard]
        if not silent:
            return passed(key, f"all {len(self._names)} answer")
        who = ", ".join(f"{self._names[i]} (id {i})" for i in silent) if self.heard else "any joint's motor"
        if self._strays:
            detail = f"no answer from {who}, but id {', '.join(map(str, self._strays))} answers"
            return failed(key, detail, f"{_TOOL}, set each ESC_ID (register 8) to its joint's number.")
        if self._partly_heard:
            fix = "Check the connectors, and the 120 ohm terminator at each end of the bus."
            return failed(key, f"answers from {who} are being lost", fix)
        if self.heard:
            first = silent[0]
            fix = f"Check the power and CAN leads to {self._names[first]}, and that its ESC_ID is {first}."
            return failed(key, f"no answer from {who}", fix)
        fix = (
            "Switch motor power on, release the emergency stop, and check the CAN cable. Each motor needs "
            "firmware V15 or later, and can_br (register 35) at the bus's data rate: 9 for 5 Mbit/s."
        )
        return failed(key, f"no answer from {who}", fix)

    def ids(self) -> Check:
        def problem(number: int, report: MotorReport) -> str | None:
            if report.answered_twice:
                return f"two motors answer to id {number}"
            wanted = codec.REPLY_ID_OFFSET + number
            return None if report.reply_id == wanted else f"MST_ID 0x{report.reply_id:X}, not 0x{wanted:X}"

        if found := self._list(problem):
            fix = (
                f"{_TOOL}, and one motor connected at a time, set ESC_ID (register 8) to the joint's number, "
                "and MST_ID (register 7) to 0x10 plus that."
            )
            return failed(self.key("ids"), found, fix)
        return passed(self.key("ids"), "each replies on 0x10 plus its joint's number")

    def frames(self, data_rate: int | None) -> Check:
        def bit_rate(report: MotorReport) -> int | None:
            return dict(enumerate(codec.BIT_RATES)).get(int(report.registers[Register.BIT_RATE]))

        def stored(report: MotorReport) -> str:
            rate = bit_rate(report)
            meaning = f"{rate / 1e6:g} Mbit/s" if rate else "unknown"
            return f"can_br {report.registers[Register.BIT_RATE]} ({meaning})"

        key = self.key("frames")
        fix = f"{_TOOL}, set can_br (register 35) to 9, for 5 Mbit/s. Save it, and cycle the power."
        if found := self._list(lambda _, r: f"classic CAN frames, {stored(r)}" if r.is_classic else None):
            return warning(key, found, fix)
        if data_rate and (found := self._list(lambda _, r: None if bit_rate(r) == data_rate else stored(r))):
            return warning(key, f"{found}, but the bus's data rate is {data_rate / 1e6:g} Mbit/s", fix)
        return passed(key, f"CAN-FD, {_distinct(map(stored, self.heard.values()))}")

    def firmware(self) -> Check:
        def older_than(least: int) -> str:
            return self._list(lambda _, r: f"V{v}" if (v := _firmware(r)) is not None and v < least else None)

        key, fix = self.key("firmware"), f"{_TOOL}, update to V{_FIRST_RELIABLE} or later."
        if found := older_than(_FIRST_WITH_FD):
            return failed(key, f"{found}; CAN-FD needs V{_FIRST_WITH_FD}", fix)
        if found := older_than(_FIRST_RELIABLE):
            return warning(key, f"{found}; it can lose replies while registers are read", fix)
        if found := self._list(lambda _, r: "unreadable version" if _firmware(r) is None else None):
            return warning(key, found, f"{_TOOL}, check that it is V{_FIRST_RELIABLE} or later.")
        return passed(key, _distinct(f"V{_firmware(report)}" for report in self.heard.values()))

    def control_mode(self, commands: Commands) -> Check:
        def problem(_: int, report: MotorReport) -> str | None:
            mode = report.registers[Register.CTRL_MODE]
            return None if mode == codec.MIT_MODE else f"mode {mode}, in which commands are ignored"

        if found := self._list(problem):
            fix = to_type("Store MIT mode in the motors:", commands.on_arm("flash"))
            return failed(self.key("control_mode"), found, fix)
        return passed(self.key("control_mode"), "MIT")

    def ranges(self) -> Check:
        def problem(number: int, report: MotorReport) -> str | None:
            if has_ranges_of(motor_type := self._setup.model.joints[number - 1].motor or "", report):
                return None
            found, usual = (
                "/".join(f"{x:g}" for x in r) for r in (report.ranges, MOTOR_TYPES[motor_type][0])
            )
            return f"PMAX/VMAX/TMAX {found}, but a {motor_type} has {usual}"

        if found := self._list(problem):
            fix = f"Check that this is the intended arm and motor. {_TOOL}, restore registers 21 to 23."
            return failed(self.key("ranges"), found, fix)
        return passed(self.key("ranges"), "PMAX, VMAX and TMAX fit each motor's type")

    def timeout(self, commands: Commands) -> Check:
        def stored(report: MotorReport) -> float:
            return report.registers[Register.TIMEOUT] / codec.TIMEOUT_COUNTS_PER_MS

        key, wanted = self.key("timeout"), self._hardware.motor_timeout_ms
        if wanted is None:
            found = _distinct(f"{stored(report):g} ms" for report in self.heard.values())
            return self._unjudged(key, found, "hardware.motor_timeout_ms")
        if found := self._list(
            lambda _, r: None if math.isclose(stored(r), wanted, abs_tol=0.05) else f"{stored(r):g} ms"
        ):
            fix = to_type("Store it in the motors:", commands.on_arm("flash"))
            return failed(key, f"{found}; hardware.motor_timeout_ms is {wanted:g}", fix)
        return passed(key, f"{wanted:g} ms" if wanted else "off: if the host dies, the last command stays")

    def status(self, commands: Commands) -> Check:
        key = self.key("status")
        accepted = set(self._hardware.status_whitelist or (codec.DISABLED, codec.ENABLED)) - set(codec.FAULTS)

        def problem(_: int, report: MotorReport) -> str | None:
            status = _feedback(report)[0]
            meaning = codec.FAULTS.get(status, "not in hardware.status_whitelist")
            return None if status in accepted else f"status {status:X}, {meaning}"

        if found := self._list(problem):
            advice = "Remove the cause. Then cycle motor power, or start the edge and run:"
            return failed(key, found, to_type(advice, commands.on_edge("clear")))
        if found := self._list(lambda _, r: "enabled" if _feedback(r)[0] == codec.ENABLED else None):
            advice = "To let go, support the arm, start the edge and run:"
            fix = to_type(advice, commands.on_edge("torque-off"))
            return warning(key, f"{found}, with no program in charge", fix)
        return passed(key, "no faults, and none is enabled")

    def temperature(self) -> Check:
        key = self.key("temperature")
        most_mos, most_coil = self._hardware.max_mos_temperature, self._hardware.max_coil_temperature
        _, mos, coil = map(max, zip(*map(_feedback, self.heard.values()), strict=True))
        hottest = f"up to {mos} C (MOS) and {coil} C (coil)"
        if most_mos is None or most_coil is None:
            unset = f"hardware.max_{'mos' if most_mos is None else 'coil'}_temperature"
            return self._unjudged(key, hottest, unset)

        def problem(_: int, report: MotorReport) -> str | None:
            _, mos, coil = _feedback(report)
            return f"MOS {mos} C, coil {coil} C" if mos > most_mos or coil > most_coil else None

        if found := self._list(problem):
            return failed(
                key, f"{found}; the limits are {most_mos} and {most_coil}", "Let it cool, unpowered."
            )
        return passed(key, hottest)

    def _unjudged(self, key: str, reading: str, unset: str) -> Check:
        """Only real motors, and a rehearsal's, must have these settings."""
        detail = f"{reading}; not judged, as {unset} is not set"
        return (
            Check(key, Result.BLOCKED, detail, f"Set {unset}.")
            if self._has_interlocks
            else skipped(key, detail)
        )

    def _list(self, problem: Callable[[int, MotorReport], str | None]) -> str:
        """Each problem once, after the joints that have it."""
        joints = defaultdict(list)
        for number, report in self.heard.items():
            if found := problem(number, report):
                joints[found].append(self._names[number])
        return "; ".join(
            f"{'every motor' if len(names) == len(self._names) else ', '.join(names)}: {found}"
            for found, names in joints.items()
        )
