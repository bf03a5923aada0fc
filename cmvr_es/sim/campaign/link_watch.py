"""The checker's view of the network. From the messages alone, it works out when the robot may move."""

import math
from dataclasses import dataclass

import trio

from cmvr_es.base import messages as m
from cmvr_es.base.proposals import Action, ControlFrame, ControlMode, Health, Quality
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.control.modes import Control
from cmvr_es.sim.campaign.record import Record
from cmvr_es.sim.campaign.world_watch import WorldWatch
from cmvr_es.sim.network import Network

_PASSING_ON = 0.03
"""Seconds of running that the exoskeleton may take to stop sending commands."""
_LONGEST_STALL = 0.35
"""Seconds. No fault holds up a device thread for as long."""


@dataclass
class _Session:
    is_planner: bool = False
    heard: int = 0
    void: bool = False
    """It broke the protocol, so nothing more that it says counts."""
    lapses_at: float = -math.inf
    may_move_until: float = -math.inf
    engagement: int = 0
    rested: bool = True
    """The arm has been at rest since it asked for the lease."""
    rivals: frozenset[str] = frozenset()
    """The sessions that were moving the arm when it asked."""
    proposing: bool = False
    world_expires_at: float = math.inf

    def revoke(self) -> None:
        self.proposing = False
        self.lapses_at = self.may_move_until = -math.inf


class LinkWatch:
    def __init__(self, record: Record, network: Network, settings: RobotSettings) -> None:
        self.effort_usable_at = -math.inf
        """When the exoskeleton was last given effort that it may let the wearer feel."""
        self.held_back_at = -math.inf
        """When it was last told that the gate is holding the robot back."""
        self.moving_arms: set[str] = set()
        self.owes_a_rest = False
        """The lease has passed on, and the arm has not yet stopped."""
        self.ume_ran_since_stop: float | None = None
        """Seconds for which the haptic loop has run since something that must end its engagement."""
        self._record, self._link = record, settings.link
        self._preempts = settings.planner.teleoperator_preempts
        self._planner_watchdog = settings.planner.heartbeat_ms * settings.planner.missed_heartbeats / 1000.0
        self._holder = _Session()
        """The last to be told that it is engaged."""
        self._home_over_at = 0.0
        self._period, self._first_tick_by = 1.0 / settings.servo.rate_hz, -math.inf
        self._joints = settings.joint_count * len(settings.sides)
        self._sessions: dict[str, _Session] = {}
        """Each client's current one."""
        self._ids: dict[str, str] = {}
        self._sent: dict[tuple[str, type], int] = {}
        self._opened_at = self._engage_used = -math.inf
        self._engaged_lately: list[tuple[str, int]] = []
        self._told: set[str] = set()
        """Sessions that have been told that their engagement is over."""
        self._robot_latched = False
        self._estop_owed_since = math.inf
        self.world = WorldWatch()
        network.sent_taps.append(self._on_sent)
        network.taps.append(self._on_delivered)

    def may_move(self, now: float) -> bool:
        homing = self._record.homed_at >= self._home_over_at
        asked = homing or any(now < session.may_move_until for session in self._sessions.values())
        # A right that ends before any tick has seen it is owed the same time to brake as any other.
        asked = asked or now <= self._first_tick_by
        return asked and not self.owes_a_rest and not self._record.external_stop

    def arm_commanded(self, name: str, moving: bool) -> None:
        if moving:
            self.moving_arms.add(name)
            return
        self.moving_arms.discard(name)
        if not self.moving_arms:
            self.owes_a_rest = False
            for session in self._sessions.values():
                session.rested = True

    def robot_stopped(self, latched: bool) -> None:
        self._robot_latched = self._robot_latched or latched
        self.home_ended()
        for session in self._sessions.values():
            session.revoke()

    def home_ended(self) -> None:
        self._home_over_at = trio.current_time()

    def robot_released(self) -> None:
        self._robot_latched = False

    def ume_latched(self, by_an_estop: bool) -> None:
        self._estop_owed_since = trio.current_time() if by_an_estop else math.inf

    def ume_stopped(self) -> None:
        if self.ume_ran_since_stop is None:
            self.ume_ran_since_stop = 0.0

    def _on_sent(self, client: str, frame: m.ClientFrame | m.RobotFrame, now: float) -> None:
        key, body = (frame.session, type(frame)), frame.body
        if frame.session and (client == "ume" or isinstance(frame, m.RobotFrame)):
            if frame.sequence <= self._sent.get(key, 0):
                self._record.violate(
                    "invariant 5", f"sequence {frame.sequence} was sent after {self._sent[key]}"
                )
            self._sent[key] = frame.sequence
        if isinstance(body, m.Opened):
            self._opened(client, frame.session, now, is_planner=body.heartbeat > 0.0)
        elif isinstance(body, m.Event) and body.kind in (m.EventKind.RELEASED, m.EventKind.CLOSING):
            self._told.add(frame.session)
            told = self._sessions[client]
            applies = body.kind is m.EventKind.CLOSING or body.engagement == told.engagement
            if applies and frame.session == self._ids[client]:
                told.revoke()  # It was refused the lease, or has lost it.
        elif isinstance(body, m.State) and body.engagement:
            self._told.discard(frame.session)
            self.world.holds_the_lease(frame.session)
            self._check_one_holder(self._sessions[client], (frame.session, body.engagement))
        elif client == "ume" and isinstance(body, m.Engage):
            asked = self._record.ordered_at["ume", Control.ENGAGE]
            if asked <= max(self._engage_used, self._opened_at - 0.25):
                self._record.violate("invariant 3", "Engage was sent without a new engage in this session")
            self._engage_used, self.ume_ran_since_stop = asked, None
        elif (
            client == "ume" and isinstance(body, m.Command) and (self.ume_ran_since_stop or 0.0) > _PASSING_ON
        ):
            self._record.violate("a stop ends the engagement", "the exoskeleton went on sending commands")

    def _opened(self, client: str, session: str, now: float, is_planner: bool) -> None:
        if client == "stranger":
            self._record.violate("invariant 8", "a client with other hashes was given a session")
        if session in self._ids.values():
            self._record.violate("invariant 3", "a session id was used twice")
        # The old session's last command stays valid for its time, but nothing can renew it.
        self._sessions[f"{client} before"] = self._sessions.get(client, _Session())
        self._ids[client], self._sessions[client] = session, _Session(is_planner)
        if client == "ume":
            self._opened_at = now

    def _check_one_holder(self, session: _Session, engagement: tuple[str, int]) -> None:
        if engagement in self._engaged_lately[:-1]:
            self._record.violate("single lease", "two sessions were engaged at once")
        if engagement not in self._engaged_lately:
            preempts = self._preempts and self._holder.is_planner and not session.is_planner
            if self._engaged_lately and self._engaged_lately[-1][0] in session.rivals and not preempts:
                self._record.violate("single lease", "the lease was taken from a client that was using it")
            self._engaged_lately.append(engagement)
            if preempts:
                self._holder.revoke()
            self._holder, self.owes_a_rest = session, not session.rested
            self.home_ended()

    def _moving_sessions(self) -> set[str]:
        now = trio.current_time()
        return {self._ids[client] for client in self._ids if now < self._sessions[client].may_move_until}

    def _on_delivered(self, client: str, frame: m.ClientFrame | m.RobotFrame, sent_at: float) -> None:
        now, body = trio.current_time(), frame.body
        if isinstance(frame, m.RobotFrame):
            if client == "ume" and isinstance(body, m.State) and body.engagement:
                self.effort_usable_at = now if body.effort_valid else self.effort_usable_at
                self.held_back_at = now if body.held_back else self.held_back_at
        elif (session := self._sessions.get(client)) and not isinstance(body, m.Open):
            if isinstance(body, m.Estop) and frame.sequence > session.heard and not session.void:
                self.robot_stopped(latched=frame.session == self._ids[client])
            session.void = (
                session.void or frame.sequence <= session.heard or frame.session != self._ids[client]
            )
            session.heard = frame.sequence
            if isinstance(body, m.Engage):
                session.engagement, session.rested = body.engagement, not self.moving_arms
                session.rivals = frozenset(self._moving_sessions() - self._told - {frame.session})
            if isinstance(body, ControlFrame) and body.world:
                self.world.declared(frame.session, body.world, now, not self.moving_arms)
            if client == "ume":
                self._check_estop_is_passed_on(frame.body, sent_at)
            judge = self._judge_planner if session.is_planner else self._judge
            had_the_right = now < session.may_move_until
            judge(session, frame.body, now, now - sent_at)
            if not had_the_right and now < session.may_move_until:
                self._first_tick_by = now + 1.001 * self._period

    def _check_estop_is_passed_on(self, body: m.ClientBody | None, sent_at: float) -> None:
        if isinstance(body, m.Estop):
            self._estop_owed_since = math.inf
        elif sent_at > max(self._estop_owed_since, self._opened_at) + _LONGEST_STALL:
            self._record.violate(
                "an estop reaches the robot", "the exoskeleton is latched, and did not say so"
            )

    def _judge_planner(self, session: _Session, body: m.ClientBody | None, now: float, age: float) -> None:
        """It may move the arm from a proposal until a stop, while its heartbeat and its world last."""
        if session.void or isinstance(body, m.Release):
            return session.revoke()
        engages = isinstance(body, m.Engage) and not self._robot_latched
        if age <= self._planner_watchdog and (engages or now <= session.lapses_at):
            session.lapses_at = now + self._planner_watchdog
        if isinstance(body, ControlFrame):
            if body.mode is ControlMode.EMERGENCY_STOP:
                self.robot_stopped(latched=True)
            if world := body.world:
                session.world_expires_at = now + world.lifetime if world.health is Health.HEALTHY else now
            if body.mode in (ControlMode.IDLE, ControlMode.EMERGENCY_STOP) or body.action is Action.WAIT:
                session.proposing = False
            elif body.proposals and body.quality is not Quality.INVALID and now <= session.lapses_at:
                session.proposing = True
        until = min(session.lapses_at, session.world_expires_at)
        session.may_move_until = until if session.proposing else -math.inf
        return None

    def _judge(self, session: _Session, body: m.ClientBody | None, now: float, age: float) -> None:
        watchdog, timely = self._link.watchdog_ms / 1000.0, age * 1000.0 <= self._link.max_round_trip_ms
        if isinstance(body, m.Command):
            whole = len(body.q) == len(body.dq) == self._joints
            session.void = session.void or not (whole and all(map(math.isfinite, body.q + body.dq)))
        if session.void or isinstance(body, m.Release):
            session.revoke()
        elif isinstance(body, m.Engage) and timely and not self._robot_latched:
            session.lapses_at = now + watchdog + _PASSING_ON
        elif isinstance(body, m.Command) and timely and now <= session.lapses_at and body.valid_for > 0.0:
            session.may_move_until = now + min(body.valid_for, self._link.max_valid_for_ms / 1000.0)
            session.lapses_at = now + watchdog + _PASSING_ON
