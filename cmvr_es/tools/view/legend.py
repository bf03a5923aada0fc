"""The HTML around the scene. Every word that comes from an edge or its peer is escaped here."""

import math
import time
from collections.abc import Iterator, Mapping
from html import escape

from cmvr_es.base.joints import Side, Vector
from cmvr_es.base.models.description import ArmModel
from cmvr_es.tools.view.scene import Picture, Role
from cmvr_es.tools.view.snapshot import Party, Snapshot
from cmvr_es.tools.view.stage import Stage
from cmvr_es.tools.view.stops import Stop

_LONGEST_TEXT = 300
_ALWAYS_LISTED = (Role.FOLLOWER, Role.TARGET, Role.CONTACT, Role.FLOOR)
_HEADINGS = {"estop": "EMERGENCY STOP", "fault": "FAULT"}
_READ_ONLY = "Read-only: this page cannot stop an arm."
_HOW_TO_DRAG = (
    "Drag the hand's red, green and blue axes to move it, and their arcs to turn it. Or use the keys "
    "<kbd>I</kbd> forward, <kbd>K</kbd> back, <kbd>J</kbd> left, <kbd>L</kbd> right, <kbd>U</kbd> up, "
    "<kbd>O</kbd> down and <kbd>G</kbd> grip. This page cannot stop an arm."
)
_Column = tuple[str, Mapping[Side, Vector], float | None]
"""Its heading, each arm's angles, and their age if they are stale."""


def legend(stage: Stage, seen: Snapshot, picture: Picture, now: float) -> dict[str, str]:
    """By the id of the element in browser.js that it fills. What changes in height comes after the key."""
    modes = _mode("Leader", seen.leader, now) if stage.leaders else ""
    modes += _mode("Follower", seen.follower, now)
    key = "".join(_key(role) for role in Role if role in (*_ALWAYS_LISTED, *picture.solids))
    remarks = "".join(f"<div>{_text(line)}</div>" for line in _remarks(seen, picture))
    hint = _HOW_TO_DRAG if stage.draggable else _READ_ONLY
    stops = [(edge, each.last) for edge, each in seen.stops.items() if each.last and each.is_in_force]
    stops.sort(key=lambda each: each[1].mode not in _HEADINGS)  # A latch first: it caused the other.
    return {
        "stops": "".join(_banner(edge, stop) for edge, stop in stops),
        "summary": f'<section><h1>{_text(stage.title)}</h1>{modes}</section><section id="key">{key}</section>'
        f"<section><small>{hint}</small></section>",
        "details": f"<section>{remarks}</section>{_angles(stage, seen, picture, now)}",
    }


def _banner(edge: str, stop: Stop) -> str:
    heading = _HEADINGS.get(stop.mode, "STOPPED")
    return f'<div class="stop"><b>{heading}</b> {edge}-edge, {_when(stop)}<br>{_text(stop.reason)}</div>'


def _when(stop: Stop) -> str:
    """By the clock of the edge's computer, as its log has it."""

    def clock(moment: float) -> str:
        return time.strftime("%H:%M:%S", time.localtime(moment + time.time() - time.monotonic()))

    if stop.after is None:
        return f"before {clock(stop.by)}"
    if stop.by - stop.after > 1.0:  # The view was held up.
        return f"between {clock(stop.after)} and {clock(stop.by)}"
    return f"at {clock(stop.by)}"


def _text(words: str) -> str:
    return escape(words if len(words) <= _LONGEST_TEXT else words[:_LONGEST_TEXT] + "…")


def _mode(name: str, party: Party, now: float) -> str:
    if (age := party.age(now)) is None or not party.q:
        return f"<div>{name}: <b>{_text(party.mode)}</b></div>"
    since = f" for {age:.0f} s" if math.isfinite(age) else ""
    return f'<div>{name}: <b class="lost">STALE{since}</b>, last {_text(party.mode)}</div>'


def _remarks(seen: Snapshot, picture: Picture) -> Iterator[str]:
    for side, newtons in sorted(picture.force.items()):
        yield f"Contact, {side}: about {newtons:.0f} N"
    for side, newtons in sorted(picture.felt.items()):
        yield f"Felt, {side}: {newtons:.1f} N at the hand, {abs(seen.feedback[side][-1]):.2f} Nm in the grip"
    if seen.scene.get("success"):
        yield "The task is done."
    if picture.target and not seen.target:
        yield "The target is where engage would send the robot."
    if seen.gate.get("detail"):
        yield f"Gate: {seen.gate['detail']}"
    if obstacles := seen.gate.get("obstacles"):
        yield "Obstacles: " + ", ".join(obstacle["id"] for obstacle in obstacles)
    yield from seen.notes
    for edge, stops in seen.stops.items():
        if stops.last and not stops.is_in_force:
            yield f"{edge}-edge last stopped {_when(stops.last)}: {stops.last.reason}"


def _key(role: Role) -> str:
    red, green, blue = role.colour
    colour = f"rgb({red} {green} {blue} / {max(role.opacity, 0.55)})"
    return f'<span><i style="background:{colour}"></i>{role.label}</span>'


def _angles(stage: Stage, seen: Snapshot, picture: Picture, now: float) -> str:
    """The leader has a table of its own, unless the follower's joints stand for its own one to one."""
    leader: _Column = ("leader", seen.leader.q, seen.leader.age(now))
    robot: list[_Column] = [
        ("target", picture.target, None),
        ("follower", seen.follower.q, seen.follower.age(now)),
    ]
    if not stage.leaders:
        return _table(stage.followers, robot)
    if stage.copied == list(stage.leaders):
        return _table(stage.followers, [leader, *robot])
    return _table(stage.followers, robot) + _table(stage.leaders, [leader])


def _table(models: Mapping[Side, ArmModel], columns: list[_Column]) -> str:
    rows = ["<th>degrees</th>" + "".join(f"<th>{name}</th>" for name, _, _ in columns)]
    for side, model in models.items():
        for index, joint in enumerate(model.joint_names):
            cells = [f"<td>{_text(joint)}</td>"]
            for _, poses, age in columns:
                angle = f"{math.degrees(poses[side][index]):z.1f}" if side in poses else "-"
                cells.append(f"<td>{angle}</td>" if age is None else f'<td class="old">{angle}</td>')
            rows.append("".join(cells))
    return "<table>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>"
