"""Which keys work on this screen, and what the operator should do next."""

import math
from enum import StrEnum

from rich.text import Text

from cmvr_es.edges.keys import EPISODE_KEYS, KEYS
from cmvr_es.tools.panel.recording import takes_episodes
from cmvr_es.tools.panel.text import Document, labelled, line


class Keyboard(StrEnum):
    EDGE = "edge"
    VIEWER = "viewer"
    """`cmvr-es status`, which takes only the stop."""
    NONE = "none"


_KEY_FOR = {command: key for key, command in KEYS.items()}
_REFUSED_AT = {"robot": "engage", "ume": "home"}
_CLUTCH = ("clutch", "unclutch")
_SHORT = {"torque-off": "off"}
_STOP_STYLE = "bold reverse red"
_ROBOT_NEEDS = {"passive": "torque-on", "fault": "clear", "estop": "clear"}


def key_rows(edge: str, keyboard: Keyboard, width: int, has_clutch: bool = False) -> list[Text]:
    """The way to stop comes first. The other keys run on to further rows."""
    if keyboard is Keyboard.NONE:
        return [
            line((" TO STOP: cmvr-es ctl estop ", _STOP_STYLE), "  Add this edge's --control, if it has one.")
        ]
    if keyboard is Keyboard.VIEWER:
        keys = {"q": "close this view (the edge runs on)"}
    else:
        unlisted = ("estop", _REFUSED_AT.get(edge), *EPISODE_KEYS.values(), *(() if has_clutch else _CLUTCH))
        keys = {key: _SHORT.get(name, name) for key, name in KEYS.items() if name not in unlisted}
    rows = [line((" SPACE = STOP ", _STOP_STYLE))]
    for key, label in keys.items():
        entry = line("  ", (key, "bold"), f" {label}")
        if len(rows[-1]) + len(entry) > width:
            rows.append(line())
        rows[-1].append_text(entry)
    return rows


def episode_key_rows(status: Document, keyboard: Keyboard) -> list[Text]:
    if keyboard is not Keyboard.EDGE or not takes_episodes(status):
        return []
    keys = {key: name if key == "s" else name.removeprefix("episode-") for key, name in EPISODE_KEYS.items()}
    return [labelled("", *[part for key, name in keys.items() for part in ((key, "bold"), f" {name}  ")])]


def way_on(status: Document, keyboard: Keyboard) -> str:
    def give(command: str) -> str:
        if keyboard is Keyboard.EDGE:
            return f"press {_KEY_FOR[command]} ({command})"
        return f"cmvr-es ctl {command}"

    command, mode, pedal = status["next"], status["mode"], status.get("pedal", {})
    hold_to_run = pedal.get("held") is not None
    if status["exiting"]:
        return "Exiting: wait while the motors are stopped."
    if gap := status["alignment"]:
        error = abs(gap["error"])
        return f"Aligning: {gap['joint']} has {error:.2f} rad ({math.degrees(error):.0f}°) to go."
    if status.get("clutched"):
        return f"The robot is not following your hand. To go on: {give('unclutch')}."
    if mode in ("following", "engaged") or (mode == "holding" and status["lease"] == "planner"):
        return f"To end it: {'lift the pedal' if hold_to_run else give('disengage')}."
    if not command:
        return "Next: wait."
    if mode == "fault" and command == "torque-off":
        return f"Next: let the motor cool, or {give(command)} to rest it."
    if mode == "fault":
        return f"Next: mend the cause, then {give(command)}."
    if status["edge"] == "robot" and status["gate"]["estop_input"] == "pressed":
        return f"Next: release the external emergency stop, then {give(command)}."
    if command != "engage":
        return f"Next: {give(command)}."
    if status["edge"] == "robot":
        return "Next: engage, at the exoskeleton or from a planner."
    engage = give(command)
    if hold_to_run:
        engage = "lift the pedal and press it again" if pedal["held"] else "press and hold the pedal"
    if hold_to_run and not pedal["connected"]:
        return "Next: plug in the pedal."
    if not status["session"]:
        return f"Next: wait for the link to robot-edge, then {engage}."
    first = _ROBOT_NEEDS.get(status["robot_mode"])
    return f"Next: {first} at the robot, then {engage} here." if first else f"Next: {engage}."
