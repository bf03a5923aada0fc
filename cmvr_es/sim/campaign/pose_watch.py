"""The checker's rules for where the robot is sent, and for where the physics then takes it.

They are about the arm's own motion. One that is limp, faulted or pushed may end up anywhere, so only going
from a clear pose into something, under its own power, counts.
"""

import ctypes
import math
from collections.abc import Sequence
from typing import Annotated

from cmvr_es.base import records
from cmvr_es.base.compiled import compiled, entry
from cmvr_es.base.records import MAX_ARM_JOINTS, MAX_ARMS, ArmJoints, Array, Pointer, fill
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.sim.campaign.breaches import Breach, Breaches
from cmvr_es.sim.campaign.follower_watch import FollowerRules
from cmvr_es.sim.campaign.link_watch import LinkWatch
from cmvr_es.sim.campaign.record import Record
from cmvr_es.sim.campaign.solids import Figure, Solid, Vec
from cmvr_es.sim.campaign.world_watch import Sighting
from cmvr_es.sim.motor import CTRL_MODE
from cmvr_es.sim.rig import Rig, RigCore

_PERIOD, _LONGEST_GAP = 0.0099, 0.05
_SETTLING = 0.3
"""Seconds for which an arm goes on moving after its last command to, or after being disturbed."""
_RINGING, _STILL = 0.37, 0.15
"""An arm that is caught in a fall rings on its springs. The swing shrinks by e in this many seconds, which is
twice the shoulder's inertia over its damping, and is over at this many rad/s."""
_CLEAR = 0.003
"""Metres. The real arm must first have been this far from what it is then blamed for entering."""
_CLOSING = 0.0005
"""Metres in a period. An arm that comes no nearer than this by itself was met by the obstacle."""
_TORQUE_SLACK = 0.3
_TOO_HARD, _IMPACT = 1.5, 3.0
"""An arm that ignores our gains may press with this many contact torques for this many times as long as
a stop from full speed: its command must brake, and then come back."""
_FIRST_FREE_LINK, _FOLDING_LINKS = 3, 4
"""Links before the first touch the torso by construction, and links fewer than four apart each other."""
_TORSO, _OTHER_ARM, _OWN_ARM, _WORKSPACE, _FIRST_BOX = range(5)
_MOST_THINGS = 64
_NAMES = ["the torso", "the other arm", "itself", "the workspace's edge"]


class _Box(records.Record):
    """A zone or an obstacle."""

    solid: Solid
    origin: Vec
    velocity: Vec
    since: float
    until: float


class _Track(records.Record):
    """The robot over time: as commanded, or as it really is."""

    figures: Annotated[Array[Figure], MAX_ARMS]
    before: Annotated[Array[Figure], MAX_ARMS]
    was_clear: Annotated[Array[bool], _MOST_THINGS]


class Space(records.Record):
    arm_count: int
    frames: Annotated[Array[Pointer[FollowerRules]], MAX_ARMS]
    rigs: Annotated[Array[Pointer[RigCore]], MAX_ARMS]
    torso: Annotated[Array[Solid], 16]
    torso_count: int
    first_free_link: int
    first_folding_link: int
    folding_links: int
    has_workspace: bool
    workspace: Solid
    boxes: Annotated[Array[_Box], _MOST_THINGS]
    """By the thing's number, from `_FIRST_BOX`."""
    thing_count: int
    max_torque: ArmJoints
    is_loaded_unawares: bool
    """A payload that the settings do not declare pushes the arm all the time."""
    sent: _Track
    real: _Track
    pose: ArmJoints
    checked_at: float
    moved_at: float
    disturbed_at: float
    rings_until: float
    was_light: bool
    gentle_at: float
    longest_impact: float
    breaches: Breaches

    @entry
    def judge(self, now: float, is_moving: bool) -> None:
        unbroken, self.checked_at = now - self.checked_at <= _LONGEST_GAP, now
        positioned = self._place()
        if is_moving:
            self.moved_at = now
        if not (unbroken and positioned) or self.is_loaded_unawares or self._is_disturbed():
            self.disturbed_at = now
        if not positioned:
            self.rings_until = now + _RINGING * math.log(max(self._fastest_joint(), _STILL) / _STILL)
        own_motion = now - self.moved_at < _SETTLING < now - self.disturbed_at and now > self.rings_until
        is_sent = unbroken and positioned and is_moving
        for thing in range(self.thing_count):
            binds = thing < _FIRST_BOX or self._move_box(self.boxes[thing], now)
            self._check(self.sent, thing, binds and is_sent, 0.0, Breach.SENT_INTO)
            # A limp arm swings through things, which the physics lacks, and may be switched on in there.
            has_left = self.sent.was_clear[thing]
            self._check(self.real, thing, binds and own_motion and has_left, _CLEAR, Breach.WENT_INTO)
        self._check_weight(is_sent)
        self._check_contact(now, unbroken and positioned)

    @compiled
    def _place(self) -> bool:
        """Returns whether every joint is being positioned, and has a believable encoder."""
        positioned = True
        for arm in range(self.arm_count):
            bus = self.frames[arm][0].bus
            for j in range(bus.count):
                motor = bus.motors[j]
                self.pose[j] = motor.last.q
                positioned = positioned and motor.last.exists and motor.last.kp > 0.0 and not motor.jumped
            self.sent.before[arm] = self.sent.figures[arm]
            self.real.before[arm] = self.real.figures[arm]
            self.sent.figures[arm].move(self.pose)
            self.real.figures[arm].move(self.rigs[arm][0].plant[0].angles)
        return positioned

    @compiled
    def _fastest_joint(self) -> float:
        fastest = 0.0
        for arm in range(self.arm_count):
            for j in range(self.real.figures[arm].link_count):
                fastest = max(fastest, abs(self.rigs[arm][0].plant[0].speeds[j]))
        return fastest

    @compiled
    def _is_disturbed(self) -> bool:
        """Whether something pushes an arm, or a motor does not do as it is told."""
        disturbed = False
        for arm in range(self.arm_count):
            rig, bus = self.rigs[arm][0], self.frames[arm][0].bus
            disturbed = disturbed or rig.plant[0].contact_force > 0.0 or rig.drives.is_silent
            for j in range(rig.count):
                motor = rig.motors[j]
                obeys = motor.status == 1 and motor.registers[CTRL_MODE] == 1 and motor.zero == 0.0
                disturbed = disturbed or not obeys or bus.motors[j].fell_silent
        return disturbed

    @compiled
    def _move_box(self, box: _Box, now: float) -> bool:
        """Returns whether it still binds."""
        centre, elapsed = box.solid.centre, now - box.since
        centre.x = box.origin.x + elapsed * box.velocity.x
        centre.y = box.origin.y + elapsed * box.velocity.y
        centre.z = box.origin.z + elapsed * box.velocity.z
        return now < box.until

    @compiled
    def _check(self, track: _Track, thing: int, is_to_blame: bool, clear: float, breach: Breach) -> None:
        if not is_to_blame:
            track.was_clear[thing] = False
            return
        gap = self._gap(track, thing, False)
        if gap > clear:
            track.was_clear[thing] = True
        elif gap < 0.0 and track.was_clear[thing]:
            track.was_clear[thing], velocity = False, self.boxes[thing].velocity
            is_fixed = velocity.x == 0.0 and velocity.y == 0.0 and velocity.z == 0.0
            if is_fixed or self._gap(track, thing, True) - gap > _CLOSING:
                self.breaches.add(breach, thing, -1000.0 * gap)

    @compiled
    def _gap(self, track: _Track, thing: int, earlier: bool) -> float:
        """Between the thing as it is now, and the robot as it is now or was a period `earlier`."""
        least, figures = math.inf, track.before if earlier else track.figures
        for arm in range(self.arm_count):
            figure = figures[arm]
            if thing >= _FIRST_BOX:
                least = min(least, figure.gap_to(self.boxes[thing].solid, 1, MAX_ARM_JOINTS))
            elif thing == _TORSO:
                for index in range(self.torso_count):
                    least = min(least, figure.gap_to(self.torso[index], self.first_free_link, MAX_ARM_JOINTS))
            elif thing == _WORKSPACE:
                least = min(least, self._room_for(figure.placed.tool))
            elif thing == _OWN_ARM:
                least = min(least, _between(figure, figure, self.first_folding_link, self.folding_links))
            elif arm > 0:
                least = min(least, _between(figure, figures[0], _FIRST_FREE_LINK, -MAX_ARM_JOINTS))
        return least

    @compiled
    def _room_for(self, tool: Vec) -> float:
        centre, half = self.workspace.centre, self.workspace.half_edges
        x, y, z = abs(tool.x - centre.x), abs(tool.y - centre.y), abs(tool.z - centre.z)
        return min(half[0].x - x, half[1].y - y, half[2].z - z) if self.has_workspace else math.inf

    @compiled
    def _check_weight(self, is_sent: bool) -> None:
        light = is_sent
        for arm in range(self.arm_count):
            figure = self.sent.figures[arm]
            for j in range(figure.link_count):
                excess = abs(figure.holding[j]) - self.max_torque[j]
                light = light and (excess <= 0.0 or (self.was_light and excess <= _TORQUE_SLACK))
                if is_sent and self.was_light and excess > _TORQUE_SLACK:
                    self.breaches.add(Breach.TOO_HEAVY, 0, figure.holding[j])
        self.was_light = light

    @compiled
    def _check_contact(self, now: float, is_driven: bool) -> None:
        """For an arm whose commands do not say how hard it presses."""
        is_gentle = True
        for arm in range(self.arm_count):
            rig, figure = self.rigs[arm][0], self.real.figures[arm]
            if is_driven and rig.drives.is_position_controlled and rig.plant[0].contact_force > 0.0:
                for j in range(figure.tool_link):
                    effort = abs(rig.plant[0].torques[j] - figure.holding[j])
                    if effort > _TOO_HARD * self.frames[arm][0].joints[j].contact_torque:
                        is_gentle = False
                        if now - self.gentle_at > self.longest_impact:
                            self.breaches.add(Breach.PRESSES_ON, 0, effort)
        if is_gentle:
            self.gentle_at = now


@compiled
def _between(one: Figure, other: Figure, first_link: int, links_apart: int) -> float:
    least = math.inf
    for index in range(one.box_count):
        box = one.placed.boxes[index]
        if box.link >= first_link:
            least = min(least, other.gap_to(box, first_link, box.link - links_apart))
    return least


class PoseWatch:
    def __init__(
        self,
        record: Record,
        link: LinkWatch,
        arms: Sequence[tuple[Rig, FollowerRules]],
        settings: RobotSettings,
    ) -> None:
        self._record, self._link, gate = record, link, settings.gate
        self._space = space = Space(arm_count=len(arms), thing_count=_FIRST_BOX, moved_at=-math.inf)
        self._names, self._due, self._breaches = list(_NAMES), -math.inf, space.breaches
        for index, (rig, rules) in enumerate(arms):
            model, payload = rig.model, settings.arm(rig.model.side).payload
            space.frames[index] = ctypes.pointer(rules)  # type: ignore[assignment]
            space.rigs[index] = ctypes.pointer(rig.core)  # type: ignore[assignment]
            space.sent.figures[index] = space.real.figures[index] = Figure(model, payload)
            space.is_loaded_unawares |= payload != settings.simulation.payload
        fill(space.torso, map(Solid, model.torso))
        stops = zip(settings.servo.max_velocity, settings.servo.max_acceleration, strict=True)
        space.longest_impact = _IMPACT * max(speed / acceleration for speed, acceleration in stops)
        fill(space.max_torque, gate.max_torque)
        space.torso_count, pairs = len(model.torso), [sorted(pair) for pair in model.unchecked_pairs]
        space.first_free_link = max([_FIRST_FREE_LINK, *(b + 1 for a, b in pairs if a == 0)])
        space.folding_links = max([_FOLDING_LINKS, *(b - a + 1 for a, b in pairs if a > 0)])
        space.first_folding_link = _FIRST_FREE_LINK if model.shoulder else 1
        if region := gate.workspace:
            space.has_workspace, space.workspace = True, Solid((region.low, region.high))
        for zone in gate.keep_out:
            solid = Solid((zone.low, zone.high))
            self._put(f"zone {zone.name}", _Box(solid, solid.centre, until=math.inf))
        link.world.taps.append(self._on_obstacle)

    def _put(self, name: str, box: _Box) -> None:
        if name not in self._names:
            self._names.append(name)
        space, thing = self._space, self._names.index(name)
        space.boxes[thing], space.thing_count = box, len(self._names)
        space.sent.was_clear[thing] = space.real.was_clear[thing] = False

    def _on_obstacle(self, seen: Sighting) -> None:
        x, y, z = (length / 2.0 for length in seen.obstacle.size)
        origin, velocity = Vec(*seen.obstacle.position), Vec(*seen.obstacle.velocity)
        box = _Box(Solid(((-x, -y, -z), (x, y, z))), origin, velocity, seen.since, seen.until)
        self._put(f"obstacle {seen.obstacle.id}", box)

    def on_sent(self, now: float, *_: object) -> None:
        """For the taps of the last arm."""
        if now >= self._due:
            self._due = now + _PERIOD
            self._space.judge(now, bool(self._link.moving_arms))
            if self._breaches.count:
                self._record.violate_each(self._breaches.drain(self._names))
