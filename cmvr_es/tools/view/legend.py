"""The HTML beside the scene. Every word that comes from an edge or its peer is escaped here."""

import math
from collections.abc import Iterator, Mapping
from html import escape

from cmvr_es.base.joints import Side, Vector
from cmvr_es.base.models.description import ArmModel
from cmvr_es.tools.view.scene import Picture, Role
from cmvr_es.tools.view.snapshot import Party, Snapshot
from cmvr_es.tools.view.stage import Stage

_LONGEST_TEXT = 300
_ALWAYS_LISTED = (Role.FOLLOWER, Role.TARGET, Role.CONTACT)
_READ_ONLY = "Read-only: this page cannot stop an arm."
_HOW_TO_DRAG = (
    "Drag the handle on the blue hand, or use keys: I/K forward and back, J/L left and right, "
    "U/O up and down, G grip. This page cannot stop an arm."
)
_Column = tuple[str, Mapping[Side, Vector], float | None]
"""Its heading, each arm's angles, and their age if they are stale."""


def legend(stage: Stage, seen: Snapshot, picture: Picture, now: float) -> str:
    blocks = [
        (_mode("Leader", seen.leader, now) if stage.leaders else "") + _mode("Follower", seen.follower, now),
        "".join(f"<div>{_text(line)}</div>" for line in _remarks(seen, picture)),
        " ".join(_key(role) for role in Role if role in (*_ALWAYS_LISTED, *picture.solids) and role.label),
        _angles(stage, seen, picture, now),
        f"<small>{_HOW_TO_DRAG if stage.draggable else _READ_ONLY}</small>",
    ]
    body = "".join(f'<div style="margin-bottom:.7em">{block}</div>' for block in blocks if block)
    return f'<div id="legend" style="padding:.3em .9em;font-size:14px;overflow-wrap:anywhere">{body}</div>'


def _text(words: str) -> str:
    return escape(words if len(words) <= _LONGEST_TEXT else words[:_LONGEST_TEXT] + "…")


def _mode(name: str, party: Party, now: float) -> str:
    if (age := party.age(now)) is None or not party.q:
        return f"<div>{name}: <b>{_text(party.mode)}</b></div>"
    since = f" for {age:.0f} s" if math.isfinite(age) else ""
    return f'<div>{name}: <b style="color:#c00">STALE{since}</b>, last {_text(party.mode)}</div>'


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


def _key(role: Role) -> str:
    red, green, blue = role.colour
    swatch = f'<span style="color:rgb({red},{green},{blue});opacity:{max(role.opacity, 0.55)}">■</span>'
    return f'<span style="white-space:nowrap;margin-right:.6em">{swatch} {role.label}</span>'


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
    rows = ['<th align="left">degrees</th>' + "".join(f"<th>{name}</th>" for name, _, _ in columns)]
    for side, model in models.items():
        for index, joint in enumerate(model.joint_names):
            cells = [f'<td align="left">{_text(joint)}</td>']
            for _, poses, age in columns:
                angle = f"{math.degrees(poses[side][index]):z.1f}" if side in poses else "-"
                cells.append(f"<td>{angle}</td>" if age is None else f'<td style="color:#aaa">{angle}</td>')
            rows.append("".join(cells))
    style = "width:100%;table-layout:auto;text-align:right;font-variant-numeric:tabular-nums"
    return f'<table style="{style}">' + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>"
