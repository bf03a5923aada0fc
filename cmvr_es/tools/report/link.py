"""What became of the link's frames, and whether a silence was the link's doing or a computer's."""

import math
from collections import deque
from dataclasses import dataclass, field

from cmvr_es.recording.schema import Message
from cmvr_es.tools.report.bounded import Capped, Envelope, Histogram
from cmvr_es.tools.report.clocks import Anchors
from cmvr_es.tools.report.stutters import Cause, Clues, Stutter, ms

SILENCE = 0.025
"""Seconds beyond their usual spacing for which commands or states must cease to count as a stutter."""
_HICCUP = 0.016
"""Seconds. On a congested link an edge spaces its frames out on purpose, but by less than this."""
_BACKLOG, _HELD_UP = 3, 0.005
"""If this many commands after a silence are each this many seconds overdue, they were sent in time."""
_DRIFT = 0.05
"""Seconds per second by which the usual round trip may be learned to have grown, as at the edges."""
_LIVE_SESSIONS, _KNOWN_SESSIONS, _REMEMBERED_FRAMES = 32, 10_000, 2048


class Cadence:
    """Learns how often something comes, since a file does not hold its peer's rates."""

    def __init__(self) -> None:
        self.last: float | None = None
        self.usual: float | None = None

    def silence_before(self, time: float) -> float:
        """Seconds since the one before, if that was too long; otherwise 0."""
        last, self.last = self.last, time
        if last is None:
            return 0.0
        interval = time - last
        usual = min(interval, SILENCE) if self.usual is None else self.usual
        self.usual = usual + 0.05 * (min(interval, usual + SILENCE) - usual)
        return interval if interval - usual >= SILENCE else 0.0


@dataclass
class _Session:
    sent: int = 0
    heard: int = 0
    echoed: int = 0
    sent_at: dict[int, float] = field(default_factory=dict)
    usual_trip: float = math.inf
    usual_at: float = 0.0
    commands: Cadence = field(default_factory=Cadence)
    states: Cadence = field(default_factory=Cadence)
    state_left_at: float = 0.0
    """On the robot's clock."""
    heartbeat_at: float = -math.inf
    suspect: Stutter | None = None
    """A silence, until the commands after it show who caused it."""
    backlog: int = 0


@dataclass
class Sequences:
    """`cyclic` frames are the robot's commands, or the exoskeleton's states."""

    sent: int = 0
    received: int = 0
    cyclic: int = 0
    overwritten: int = 0
    too_old: int = 0
    lost: int = 0
    unrecorded: int = 0


class LinkWatch:
    def __init__(self, edge: str, clues: Clues) -> None:
        self.round_trips, self.history, self.anchors = Histogram(), Envelope(1, 0.025), Anchors()
        self.sessions: dict[str, None] = {}
        self.sequences, self.hiccups = Sequences(), Capped[Stutter]()
        self._edge, self._clues = edge, clues
        self._live: dict[str, _Session] = {}
        self._engaged: tuple[_Session, float] | None = None
        """The session that last brought a command, or the state of an engaged robot, and when."""
        self._waiting: deque[float] = deque(maxlen=_REMEMBERED_FRAMES)
        self._used_at = -math.inf
        self._missing = self._missing_sent = self._dropped = 0

    def sent(self, time: float, frame: Message) -> None:
        self.sequences.sent += 1
        if not (session := self._session(frame)):
            return
        self._missing_sent += self._skipped(session, session.sent, frame)
        session.sent, session.sent_at[frame.sequence] = frame.sequence, time
        if len(session.sent_at) > _REMEMBERED_FRAMES:
            del session.sent_at[next(iter(session.sent_at))]
        match frame.WhichOneof("body"):
            case "command":
                self._sent_cyclic(time, session.commands, "command")
            case "state" if session.commands.last is not None:
                self._sent_cyclic(time, session.states, "state")
            case "engage" | "release" | "event":
                session.commands.last = session.states.last = None

    def received(self, time: float, frame: Message) -> None:
        self.sequences.received += 1
        if not (session := self._session(frame)):
            return
        self._missing += self._skipped(session, session.heard, frame)
        session.heard = frame.sequence
        asked_at = session.sent_at.get(frame.echo)
        if (news := frame.echo > session.echoed) and asked_at is not None:
            session.usual_trip = min(time - asked_at, session.usual_trip + _DRIFT * (time - session.usual_at))
            session.echoed, session.usual_at = frame.echo, time
            self.round_trips.add(time - asked_at)
            self.history.add(time, time - asked_at)
        match frame.WhichOneof("body"):
            case "command":
                overdue = 0.0 if asked_at is None else time - asked_at - session.usual_trip
                self._command(session, time, overdue, frame.command.valid_for_us / 1e6)
            case "state":
                left_at = (frame.state.robot_time_us + frame.state.age_us) / 1e6
                if news and asked_at is not None:
                    self.anchors.see(frame.session, asked_at, left_at, time)
                self._state(session, time, left_at, frame.state)
            case "heartbeat":
                session.heartbeat_at = time
            case "engage" | "release":
                session.commands.last = session.states.last = self._engaged = None

    def used(self, received_at: float) -> None:
        """A tick has read the command or state that arrived then. Any before it were overwritten."""
        if received_at > self._used_at:
            self._used_at, passed = received_at, 0
            while self._waiting and self._waiting[0] <= received_at + 1e-6:
                self._waiting.popleft()
                passed += 1
            self.sequences.overwritten += max(0, passed - 1)

    def gap(self, dropped_others: int) -> None:
        self._waiting.clear()
        self._dropped += dropped_others

    def watchdog_tripped(self, time: float) -> None:
        """The silence that ended an engagement has no frame after it to tell its story."""
        if self._engaged is None:
            return
        (session, last), self._engaged = self._engaged, None
        if session.heartbeat_at > last + SILENCE:
            evidence = f"it sent heartbeats but no command for {ms(time - last)}, and the watchdog tripped"
            self._clues.note(Stutter(last, time, Cause.JITTER, "ume", evidence, time - last))
        else:
            start = min(last, session.sent_at.get(session.echoed + 1, last), time - SILENCE)
            evidence = f"nothing usable got through for {ms(time - start)}, and the watchdog tripped"
            self._clues.note(Stutter(start, time, Cause.LINK, None, evidence, time - start))

    def finish(self) -> None:
        excused = min(self._missing, max(0, self._dropped - self._missing_sent))
        self.sequences.lost, self.sequences.unrecorded = self._missing - excused, excused + self._missing_sent

    def _session(self, frame: Message) -> _Session | None:
        if not frame.session:
            return None
        session = self._live.pop(frame.session, None) or _Session()
        self._live[frame.session], self.sessions[frame.session] = session, None
        for known, most in ((self._live, _LIVE_SESSIONS), (self.sessions, _KNOWN_SESSIONS)):
            if len(known) > most:
                del known[next(iter(known))]
        return session

    def _skipped(self, session: _Session, newest: int, frame: Message) -> int:
        skipped: int = max(0, frame.sequence - newest - 1) if newest else 0
        if skipped:  # Frames that the file lacks are no silence.
            session.commands.last = session.states.last = None
        return skipped

    def _sent_cyclic(self, time: float, cadence: Cadence, what: str) -> None:
        last, silence = cadence.last, cadence.silence_before(time)
        if last is not None and (silence or time - last > max(_HICCUP, 2.0 * (cadence.usual or 0.0))):
            evidence = f"it sent no {what} for {ms(time - last)}"
            pause = Stutter(last, time, Cause.JITTER, self._edge, evidence, time - last)
            (self._clues.note if silence else self.hiccups.append)(pause)

    def _arrived(self, time: float) -> None:
        if time > self._used_at + 1e-6 or self._waiting:  # Its tick may have been filed just before it.
            self._waiting.append(time)

    def _command(self, session: _Session, time: float, overdue: float, valid_for: float) -> None:
        self._engaged = session, time
        self.sequences.cyclic += 1
        if overdue >= valid_for:
            self.sequences.too_old += 1
        else:
            self._arrived(time)
        if silence := session.commands.silence_before(time):
            evidence = f"no command arrived for {ms(silence)}, and then came ones that had been held up"
            session.suspect = Stutter(time - silence, time, Cause.LINK, None, evidence, silence)
            session.backlog = 0
        if not (suspect := session.suspect):
            return
        session.backlog += 1
        if overdue < _HELD_UP:
            suspect.cause, suspect.edge = Cause.JITTER, "ume"
            suspect.evidence = f"no command arrived for {ms(suspect.weight)}, and none had been held up"
        if overdue < _HELD_UP or session.backlog >= _BACKLOG:
            self._clues.note(suspect)
            session.suspect = None

    def _state(self, session: _Session, time: float, left_at: float, state: Message) -> None:
        self.sequences.cyclic += 1
        self._arrived(time)
        unsent, session.state_left_at = left_at - session.state_left_at, left_at
        silence = session.states.silence_before(time)
        if not state.engagement:
            return
        self._engaged = session, time
        if (age := state.age_us / 1e6) >= SILENCE:
            evidence = f"its loop measured nothing for {ms(age)}"
            self._clues.note(Stutter(time - age, time, Cause.JITTER, "robot", evidence, age))
        if silence and unsent > 0.6 * silence:
            evidence = f"it sent no state for {ms(unsent)}"
            self._clues.note(Stutter(time - silence, time, Cause.JITTER, "robot", evidence, silence))
        elif silence:
            evidence = f"no state arrived for {ms(silence)}, though the robot had sent them on time"
            self._clues.note(Stutter(time - silence, time, Cause.LINK, None, evidence, silence))
