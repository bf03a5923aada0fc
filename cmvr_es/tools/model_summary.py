"""What was understood of a follower's model, as a JSON document and as text."""

import itertools
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from cmvr_es.algorithms.pairing import pair
from cmvr_es.base.errors import InputError
from cmvr_es.base.models.description import ArmModel, Joint
from cmvr_es.base.models.shapes import can_meet
from cmvr_es.base.models.sizing import rotor_inertias, servo_defaults, size_of
from cmvr_es.base.settings.ume import RetargetingSettings
from cmvr_es.base.texts import printable

Summary = dict[str, Any]
_COLUMNS = {"max_torque": "Nm", "max_velocity": "rad/s", "rotor_inertia": "rotor, kg m²", "mass": "link, kg"}
_WIDTH = 110


def summarize(model: ArmModel, leader: ArmModel, retargeting: RetargetingSettings) -> Summary:
    """Links are counted from 1, and 0 is the torso."""
    boxes = [model.torso, *(link.boxes for link in model.links)]
    pairs = list(itertools.combinations([number for number, some in enumerate(boxes) if some], 2))
    rotors = [joint.rotor_inertia for joint in model.joints] if model.names_motors else rotor_inertias(model)
    gripper = None if model.gripper is None else model.joints[model.gripper]
    return {
        "hash": model.fingerprint(),
        "joints": list(map(_joint, model.joint_names, model.joints, rotors)),
        "gripper": gripper and {"makers_name": gripper.makers_name, "opening": gripper.opening},
        "tool": model.tool.model_dump(),
        "mass": round(sum(link.mass for link in model.links), 3),
        "reach": round(size_of(model).reach, 3),
        "checked_pairs": [links for links in pairs if can_meet(model, *links)],
        "unchecked_pairs": [links for links in pairs if not can_meet(model, *links)],
        "links_without_boxes": [number for number, some in enumerate(boxes) if not some],
        "weak_joints": [
            name
            for name, joint, weight in zip(
                model.joint_names, model.joints, size_of(model).weight, strict=False
            )
            if joint.max_torque and joint.max_torque < weight
        ],
        "teleoperation": _teleoperation(model, leader, retargeting),
        "derived_defaults": {} if model.names_motors else servo_defaults(model),
    }


def _joint(name: str, joint: Joint, rotor_inertia: float | None) -> Summary:
    is_rotor_guessed = joint.rotor_inertia is None and rotor_inertia is not None
    return joint.model_dump(include={"makers_name", "motor", "range", "max_torque", "max_velocity"}) | {
        "name": name,
        "rotor_inertia": rotor_inertia,
        "mass": joint.link and joint.link.mass,
        "guessed": [*joint.guessed, *["rotor_inertia"] * is_rotor_guessed],
    }


def _teleoperation(model: ArmModel, leader: ArmModel, retargeting: RetargetingSettings) -> Summary:
    try:
        follows_pose, scale = pair(leader, model, retargeting)
    except InputError as error:
        return {"mode": None, "scale": None, "refusal": str(error)}
    return {"mode": "pose" if follows_pose else "joints", "scale": scale, "refusal": None}


def as_text(title: str, summary: Summary) -> str:
    joints, tool, weak = summary["joints"], summary["tool"], summary["weak_joints"]
    lines = [f"{printable(title)}, with hash {summary['hash']}", ""]
    lines += _table(
        [["joint", "maker's name", "motor", "range, rad", *_COLUMNS.values()], *map(_row, joints)]
    )
    if any(joint["guessed"] for joint in joints):
        lines.append("* Guessed, since the file does not say. Check these before driving a real arm.")
    place = ", ".join(f"{value:z.3f}" for value in tool["position"])
    facts = {
        "Gripper": _gripper_words(summary["gripper"]),
        "Tool": f"on link {tool['after_joint']}, at ({place}) m with every joint at zero",
        "Moving mass": f"{summary['mass']:.2f} kg",
        "Reach": f"about {summary['reach']:.2f} m from the first joint",
        "Kept apart": _pair_words(summary["checked_pairs"]),
        "Not checked": _pair_words(summary["unchecked_pairs"]),
        "No shape": ", ".join(map(_link_word, summary["links_without_boxes"])),
        "Too weak": ", ".join(weak) + " cannot hold the arm up in every pose" if weak else "",
        "Teleoperation": _teleoperation_words(**summary["teleoperation"]),
    }
    lines.append("")
    for heading, words in facts.items():
        lines += textwrap.wrap(words, _WIDTH, initial_indent=f"{heading:<15}", subsequent_indent=" " * 15)
    if defaults := summary["derived_defaults"]:
        lines += ["", "Defaults derived from the model. robot-edge's settings may give others:"]
        each = {key: values for key, values in defaults.items() if isinstance(values, list)}
        lines += _table([[key, *(f"{value:g}" for value in values)] for key, values in each.items()])
        lines += [f"{key}  {value:g}" for key, value in defaults.items() if key not in each]
    return "\n".join(lines)


def _row(joint: Summary) -> list[str]:
    cells = {"range": "{:z.2f} to {:z.2f}".format(*joint["range"])}
    cells |= {key: "-" if joint[key] is None else f"{joint[key]:.4g}" for key in _COLUMNS}
    names = [printable(joint[key] or "-") for key in ("name", "makers_name", "motor")]
    return names + [cell + "*" * (key in joint["guessed"]) for key, cell in cells.items()]


def _table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _gripper_words(gripper: Summary | None) -> str:
    if gripper is None:
        return "none"
    return f"opens {1000 * gripper['opening']:.0f} mm" if gripper["opening"] else "on a motor of its own"


def _link_word(number: int) -> str:
    return str(number or "torso")


def _pair_words(pairs: Iterable[tuple[int, int]]) -> str:
    return ", ".join("/".join(map(_link_word, links)) for links in pairs) or "no links"


def _teleoperation_words(mode: str | None, scale: float | None, refusal: str | None) -> str:
    if mode == "pose":
        return f"the tool follows the hand's pose, at a scale of {scale:g}"
    return "the shoulder, elbow and wrist copy the wearer's" if mode else f"refused. {refusal}"
