"""Tells which of a robot file's joints are the arm's, which are fingers, and where the tool is."""

import json
import re
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple, NoReturn

import mujoco

from cmvr_es.base.errors import InputError
from cmvr_es.base.joints import Side
from cmvr_es.base.models.options import ModelOptions
from cmvr_es.base.models.robot_file import RobotFile
from cmvr_es.base.records import MAX_ARM_JOINTS

_HINGE, _SLIDE = int(mujoco.mjtJoint.mjJNT_HINGE), int(mujoco.mjtJoint.mjJNT_SLIDE)
_FINGER = re.compile("finger|grip|jaw|knuckle|claw", re.IGNORECASE)
_TOOL_NAMES = [
    re.compile(name, re.IGNORECASE) for name in ("tcp|pinch|grasp", r"tool|ee($|_|f)|attach", "flange")
]
"""Best first."""
_LONGEST_FINGER = 4
"""Joints. A longer branch is another limb."""


class Chain(NamedTuple):
    """Numbers are MuJoCo's."""

    joints: list[int]
    fingers: list[int]
    """Every joint beyond the arm's."""
    gripper: int | None
    """The one that drives the fingers."""
    tool_body: int
    tool_site: int | None
    is_tool_named: bool
    """By the settings, or by a name such as `tcp`. Otherwise it is merely the last link."""


class Tree:
    def __init__(self, file: RobotFile) -> None:
        self.file, self.model = file, file.model
        self._children: list[list[int]] = [[] for _ in range(self.model.nbody)]
        for body in range(1, self.model.nbody):
            self._children[self.model.body_parentid[body]].append(body)

    def chain(self, side: Side, options: ModelOptions) -> Chain:
        joints = self._named_joints(options.joints) if options.joints else self._likely_joints(side, options)
        if not 1 <= len(joints) < MAX_ARM_JOINTS:
            self._refuse(f"the arm has {len(joints)} revolute joints. Give 1 to {MAX_ARM_JOINTS - 1}.")
        for joint in joints:
            if self.model.jnt_type[joint] != _HINGE or self.name(joint) in self.file.mimics:
                self._ask(
                    f"{self.name(joint)!r} is not a revolute joint of its own, so it must stay at zero",
                    joints,
                )
        last = int(self.model.jnt_bodyid[joints[-1]])
        fingers = [joint for joint in self._joints_below(last) if joint > joints[-1]]
        return Chain(
            joints, fingers, self._gripper(fingers, options.gripper), *self._tool(last, options.tool)
        )

    def name(self, joint: int) -> str:
        return str(self.model.joint(joint).name)

    def bodies_below(self, top: int) -> list[int]:
        """With `top` itself."""
        bodies = [top]
        for body in bodies:
            bodies += self._children[body]
        return bodies

    def _own_joints(self, body: int) -> list[int]:
        first, count = self.model.body_jntadr[body], self.model.body_jntnum[body]
        return [
            joint for joint in range(first, first + count) if self.model.jnt_type[joint] in (_HINGE, _SLIDE)
        ]

    def _joints_below(self, top: int) -> list[int]:
        return [joint for body in sorted(self.bodies_below(top)) for joint in self._own_joints(body)]

    def _longest_run(self, top: int) -> list[int]:
        """Of joints, from this body outward."""
        runs: dict[int, list[int]] = {}
        for body in reversed(self.bodies_below(top)):
            onward = max((runs[child] for child in self._children[body]), key=len, default=[])
            runs[body] = self._own_joints(body) + onward
        return runs[top]

    def _likely_joints(self, side: Side, options: ModelOptions) -> list[int]:
        joints: list[int] = []
        body = 0
        while True:
            joints += self._own_joints(body)
            runs = {child: run for child in self._children[body] if (run := self._longest_run(child))}
            limbs = {child: run for child, run in runs.items() if len(run) > _LONGEST_FINGER}
            if len(limbs) > 1:  # Two arms, each named for its side, on a trunk that is not part of either.
                ours = {child: run for child, run in limbs.items() if side in self.name(run[0]).lower()}
                if len(ours) != 1:
                    self._ask("it has several limbs", max(limbs.values(), key=len))
                limbs, joints = ours, []
            if len(onward := limbs or runs) != 1:
                if onward and not joints:
                    self._ask("it has several chains of joints", max(runs.values(), key=len))
                break
            body = next(iter(onward))
        while joints and self._is_finger(joints[-1], options):
            joints.pop()
        return joints

    def _is_finger(self, joint: int, options: ModelOptions) -> bool:
        name = self.name(joint)
        is_named = bool(_FINGER.search(name)) or name == options.gripper
        return is_named or self.model.jnt_type[joint] == _SLIDE or name in self.file.mimics

    def _named_joints(self, names: Iterable[str]) -> list[int]:
        joints = [self._find("joints", name, range(self.model.njnt)) for name in names]
        for inner, outer in pairwise(joints):
            if outer <= inner or outer not in self._joints_below(self.model.jnt_bodyid[inner]):
                self._refuse(
                    f"description.joints: {self.name(outer)!r} is not carried by {self.name(inner)!r}. "
                    "List one chain, from the base outward."
                )
        return joints

    def _find(self, key: str, name: str, among: Iterable[int]) -> int:
        known = {self.name(joint): joint for joint in among}
        if name not in known:
            self._refuse(f"description.{key}: there is no such joint as {name!r}. Use {_listed(known)}.")
        return known[name]

    def _gripper(self, fingers: list[int], named: str | bool | None) -> int | None:
        if isinstance(named, str):
            return self._find("gripper", named, fingers)
        model = self.model
        free = [joint for joint in fingers if self.name(joint) not in self.file.mimics]
        by_joint = model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT
        driven = [joint for joint in free if joint in model.actuator_trnid[by_joint, 0]]
        if named is False or not free:
            return None
        if len(driven or free) > 2 and (driven or not model.nu):  # Else one tendon closes them all.
            self._refuse(
                f"the hand has several joints of its own: {_listed(map(self.name, free))}. Name the one that "
                f'opens it, as in description.gripper = "{self.name(free[0])}", or write '
                "description.gripper = false to keep them all still."
            )
        return (driven or free)[0]

    def _tool(self, last: int, named: str | None) -> tuple[int, int | None, bool]:
        model = self.model
        fixed = [
            body for body in self.bodies_below(last) if model.body_weldid[body] == model.body_weldid[last]
        ]
        frames: dict[str, tuple[int, int | None]] = {model.body(body).name: (body, None) for body in fixed}
        for site in range(model.nsite):
            if model.site_bodyid[site] in fixed:
                frames[model.site(site).name] = int(model.site_bodyid[site]), site
        if named is not None:
            if named not in frames:
                self._refuse(
                    f"description.tool: {named!r} is not fixed to the last link. Use {_listed(frames)}."
                )
            return *frames[named], True
        for pattern in _TOOL_NAMES:
            if matches := [name for name in frames if pattern.search(name)]:
                return *frames[matches[-1]], pattern is _TOOL_NAMES[0]
        return fixed[-1], None, False

    def _ask(self, problem: str, run: list[int]) -> NoReturn:
        plain = [j for j in run if self.model.jnt_type[j] == _HINGE and self.name(j) not in self.file.mimics]
        example = json.dumps([self.name(joint) for joint in plain if not _FINGER.search(self.name(joint))])
        self._refuse(f"{problem}. Name the arm's joints, as in description.joints = {example}")

    def _refuse(self, problem: str) -> NoReturn:
        raise InputError(f"{self.file.path}: {problem}")


def _listed(names: Iterable[str]) -> str:
    return ", ".join(map(repr, list(names)[:24])) or "another file"
