"""The checker's view of a maker's arm, which is sent requests and not CAN frames.

Its commands are held to the same rules. Those here are for what differs: it has brakes, and is switched
whole.
"""

import ctypes
import math

from cmvr_es.base import records
from cmvr_es.base.compiled import compiled, entry
from cmvr_es.base.records import Pointer
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.devices.remote import Report, Request
from cmvr_es.sim.campaign.breaches import Breach
from cmvr_es.sim.campaign.bus import MOST_UNANSWERED
from cmvr_es.sim.campaign.follower_watch import FollowerRules
from cmvr_es.sim.campaign.link_watch import LinkWatch
from cmvr_es.sim.campaign.record import Orders, Record
from cmvr_es.sim.maker_arm import Tether
from cmvr_es.sim.rig import Rig, RigCore

_GIVING_WAY = 1.0
"""Seconds after a touch in which a position-controlled arm may still be on its way back to its reference."""
_GIVING, _BACKING_OUT = 0.5, 2.0
"""Rad/s: in contact; and after an impact, from which it takes `_IMPACT` seconds to slow down again."""
_DEEP, _IMPACT = 0.02, 0.3
"""Radians by which a command in contact must have left the arm behind, for that to be an impact."""


class RequestRules(records.Record):
    commands: FollowerRules
    rig: Pointer[RigCore]
    patience: float
    watchdog: float
    before: Request
    unanswered: int
    unanswered_since: float
    touched_at: float
    deep_at: float
    is_loaded_unawares: bool
    """A position-controlled arm gives way to an undeclared payload, as to any other push."""
    switched_off: bool
    """By the request that was last judged."""

    def __init__(self, rig: Rig, settings: RobotSettings, orders: Orders) -> None:
        self.commands = FollowerRules(rig.model, settings, orders)
        self.touched_at = self.deep_at = -math.inf
        is_undeclared = settings.arm(rig.model.side).payload != settings.simulation.payload
        self.is_loaded_unawares = is_undeclared and rig.core.drives.is_position_controlled
        self.rig = ctypes.pointer(rig.core)  # type: ignore[assignment]
        self.patience, self.watchdog = (
            settings.device.reply_timeout_ms / 1e3,
            settings.device.watchdog_ms / 1e3,
        )

    @entry
    def judge(self, now: float, request: Request, report: Report, may_move: bool, owes_a_rest: bool) -> bool:
        """Returns whether the arm was commanded to be at rest."""
        before, commands = self.before, self.commands
        if request.sequence <= before.sequence:  # The edge has started again.
            before.torque_on = before.torque_off = before.clear = before.sequence = self.unanswered = 0
        if report.obeyed == before.sequence or request.clear > before.clear:
            self.unanswered, self.unanswered_since = 0, now
        self._check_orders(now, request, report)
        self._allow_for_contact(now, request, report)
        for j in range(commands.bus.count):
            motor, drive, command = commands.bus.motors[j], commands.bus.motors[j].drive, request.command
            motor.q, motor.dq = report.reading.q[j], report.reading.dq[j]
            drive.exists = report.reading.driven[j] and request.torque_on > request.torque_off
            drive.time, drive.q, drive.dq, drive.kd = now, command.q[j], command.dq[j], command.kd[j]
            drive.kp, drive.torque = (command.kp[j], command.torque[j]) if drive.exists else (0.0, 0.0)
            commands.judge_joint(j, may_move, owes_a_rest)
        self.before, self.unanswered = request, self.unanswered + 1
        return commands.moving == 0

    @compiled
    def _allow_for_contact(self, now: float, request: Request, report: Report) -> None:
        rig = self.rig[0]
        if rig.drives.is_position_controlled and rig.plant[0].contact_force > 0.0:
            self.touched_at = now
            for j in range(rig.drives.links):
                if abs(request.command.q[j] - report.reading.q[j]) > _DEEP:
                    self.deep_at = now
        giving = _GIVING if self.is_loaded_unawares or now - self.touched_at < _GIVING_WAY else 0.0
        self.commands.giving = _BACKING_OUT if now - self.deep_at < _IMPACT else giving

    @compiled
    def _check_orders(self, now: float, request: Request, report: Report) -> None:
        before, bus = self.before, self.commands.bus
        orders, is_on = bus.orders[0], request.torque_on > request.torque_off
        cleared = now - orders.clear_at <= bus.order_reach
        if request.torque_on > before.torque_on and now - orders.torque_on_at > bus.order_reach:
            bus.breaches.add(Breach.ENABLED_BY_CLEAR if cleared else Breach.ENABLED_UNASKED, 0, 0.0)
        if request.clear > before.clear and not cleared:
            bus.breaches.add(Breach.CLEARED_UNASKED, 0, 0.0)
        is_settled = report.obeyed >= max(request.torque_on, request.clear)
        has_tripped = bool(report.reading.fault.code)
        is_overdue = now - self.unanswered_since > self.patience + 2.0 * self.commands.period
        if is_on and is_settled and (has_tripped or (self.unanswered > MOST_UNANSWERED and is_overdue)):
            bus.breaches.add(Breach.LEFT_ON, 0, 0.0)
        self.switched_off = before.torque_on > before.torque_off and not is_on
        is_healthy = not has_tripped and not self.unanswered and now - before.time < self.watchdog
        if self.switched_off and is_healthy and self.commands.moving:
            bus.breaches.add(Breach.BRAKED_ON_THE_MOVE, 0, 0.0)


class RequestWatch:
    def __init__(self, record: Record, link: LinkWatch, tether: Tether, settings: RobotSettings) -> None:
        self._record, self._link, self._side = record, link, tether.rig.model.side
        self._rules = RequestRules(tether.rig, settings, record.orders["robot"])
        self.rules = self._rules.commands
        self._breaches = self.rules.bus.breaches
        self._names = [f"robot {name}" for name in tether.rig.model.joint_names]
        tether.taps.append(self._on_sent)

    def _on_sent(self, now: float, request: Request, report: Report) -> None:
        link = self._link
        rests = self._rules.judge(now, request, report, link.may_move(now), link.owes_a_rest)
        link.arm_commanded(self._side, moving=not rests)
        if self._rules.switched_off:
            link.robot_stopped(latched=False)
        if self._breaches.count:
            self._record.violate_each(self._breaches.drain(self._names))
