"""Makes an `ArmModel` of a URDF or an MJCF. All that is fixed to a link, and any fingers, join that link."""

import itertools
import math
from pathlib import Path
from typing import Any, NamedTuple

import mujoco
import numpy as np

from cmvr_es.base.errors import InputError
from cmvr_es.base.files import validate
from cmvr_es.base.joints import Side, Vector
from cmvr_es.base.models.attachments import GRIP_FORCE
from cmvr_es.base.models.chain import Tree
from cmvr_es.base.models.description import FORMAT_VERSION, GRIPPER_RANGE, ArmModel
from cmvr_es.base.models.mounting import inertia_values, mount_rotation, rounded
from cmvr_es.base.models.options import ModelOptions
from cmvr_es.base.models.rigid_body import Array
from cmvr_es.base.models.robot_file import RobotFile, read_robot_file
from cmvr_es.base.models.shapes import always_touching, boxes_around, geom_points
from cmvr_es.base.models.sizing import likely_torque_limits

_LIGHTEST_LINK, _LEAST_INERTIA = 1e-3, 1e-7
_UNKNOWN_TORQUE = 1.0
"""Nm that stand in until the arm has been weighed."""
_WIDEST_RANGE = 6.3
"""Radians each way: one turn, as files round it. Any range is cut to a turn."""
_HANGING = ((0.0, 0.0, 1.0), (0.0, 1.0, 0.0), (-1.0, 0.0, 0.0))
"""The shoulder's and the wrist's frame on an arm that hangs straight down."""
Document = dict[str, Any]


class PlacedBody(NamedTuple):
    """One of the file's bodies, by MuJoCo's number, and the link that it is part of. The torso is 0."""

    number: int
    link: int
    closed: Vector
    opened: Vector
    """x, y, z and w, x, y, z in the base frame, with the arm's joints at zero and its gripper at each end."""


def placed_bodies(file: RobotFile, side: Side, options: ModelOptions) -> list[PlacedBody]:
    return _Importer(Tree(file), side, options).bodies()


def import_model(path: Path, side: Side, options: ModelOptions) -> ArmModel:
    document = _Importer(Tree(read_robot_file(path, options.mesh_folders)), side, options).document()
    likely = likely_torque_limits(validate(ArmModel, document, path))
    for joint, torque in zip(document["joints"], likely, strict=False):
        if "max_torque" in joint["guessed"]:
            joint["max_torque"] = rounded(torque, 1)
    if options.motors:
        if len(options.motors) != len(document["joints"]):
            raise InputError(
                f"{path}: description.motors: give {len(document['joints'])}, one for each joint."
            )
        for joint, motor in zip(document["joints"], options.motors, strict=True):
            joint["motor"] = motor.upper()
    pairs = {*document["unchecked_pairs"], *always_touching(validate(ArmModel, document, path))}
    return validate(ArmModel, document | {"unchecked_pairs": sorted(pairs)}, path)


class _Importer:
    def __init__(self, tree: Tree, side: Side, options: ModelOptions) -> None:
        self._tree, self._side, self._chain = tree, side, tree.chain(side, options)
        self._model, self._data = tree.model, mujoco.MjData(tree.model)
        self._turn, self._shift = mount_rotation(options), np.array(options.mount_position)
        self._link_of = np.zeros(tree.model.nbody, dtype=int)
        """For each body, the number of the link that it is part of."""
        for number, joint in enumerate(self._chain.joints, start=1):
            self._link_of[tree.bodies_below(tree.model.jnt_bodyid[joint])] = number

    def document(self) -> Document:
        chain = self._chain
        closed, opened = sorted((0, 1), key=self._finger_spread)
        self._place(closed)
        swept, tip, shut = self._points(len(chain.joints)), self._fingertip(), self._finger_spread(closed)
        opening = self._finger_spread(opened) - shut
        joints = [self._joint(number, swept) for number in range(1, len(chain.joints) + 1)]
        return {
            "format_version": FORMAT_VERSION,
            "side": self._side,
            "joints": joints + ([] if chain.gripper is None else [self._gripper(chain.gripper, opening)]),
            "tool": self._tool(tip),
            "torso": boxes_around(self._points(0)),
            "unchecked_pairs": self._excluded_pairs(),
        } | _human_frames(joints, self._tool(tip)["position"])

    def bodies(self) -> list[PlacedBody]:
        closed, opened = map(self._poses, sorted((0, 1), key=self._finger_spread))
        links = range(len(self._chain.joints) + 1)
        return [PlacedBody(b, link, closed[b], opened[b]) for link in links for b in self._bodies(link)]

    def _poses(self, end: int) -> list[Vector]:
        self._place(end)
        poses = np.hstack([self._mounted(self._data.xpos), self._data.xquat])
        for pose, rotation in zip(poses, self._data.xmat.reshape(-1, 3, 3), strict=True):
            mujoco.mju_mat2Quat(pose[3:], (self._turn @ rotation).ravel())
        return [tuple(pose) for pose in poses.tolist()]

    def _place(self, end: int) -> None:
        """With the arm's joints at zero, and the gripper at the low (0) or the high (1) end of its range."""
        model, data, chain, tree = self._model, self._data, self._chain, self._tree
        data.qpos[:] = model.qpos0
        data.qpos[model.jnt_qposadr[chain.joints]] = 0.0
        if chain.gripper is not None:
            for joint in chain.fingers:
                if joint == chain.gripper or self._is_twin(joint, chain.gripper):
                    data.qpos[model.jnt_qposadr[joint]] = self._finger_end(joint, chain.gripper, end)
            for joint in chain.fingers:
                if (mimic := tree.file.mimics.get(tree.name(joint))) and joint != chain.gripper:
                    leader = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_JOINT, mimic.leader)
                    angle = data.qpos[model.jnt_qposadr[leader]] if leader >= 0 else 0.0
                    data.qpos[model.jnt_qposadr[joint]] = mimic.offset + mimic.multiplier * angle
        mujoco.mj_kinematics(model, data)

    def _is_twin(self, joint: int, gripper: int) -> bool:
        """The other finger, in a file that does not say that it mimics."""
        model, bodies = self._model, self._model.jnt_bodyid[[joint, gripper]]
        mounts = model.body_weldid[model.body_parentid[bodies]]
        travels = np.ptp(model.jnt_range[[joint, gripper]], axis=1)
        return bool(mounts[0] == mounts[1] and math.isclose(*travels, rel_tol=1e-3))

    def _finger_end(self, joint: int, gripper: int, end: int) -> float:
        ours, theirs = self._model.jnt_range[joint], self._model.jnt_range[gripper]
        return float(ours[end] if np.allclose(ours, theirs) else ours[1 - end])

    def _finger_centres(self) -> Array:
        """Of each finger's outermost part."""
        model, data = self._model, self._data
        bodies = {int(model.jnt_bodyid[joint]) for joint in self._chain.fingers}
        tips = [b for b in sorted(bodies) if not bodies & set(self._tree.bodies_below(b)[1:])]
        shapes = [geom_points(model, data, self._tree.bodies_below(body)) for body in tips]
        centres = [
            (shape.min(axis=0) + shape.max(axis=0)) / 2.0 if len(shape) else data.xipos[body]
            for body, shape in zip(tips, shapes, strict=True)
        ]
        return self._mounted(np.reshape(centres, (-1, 3)))

    def _finger_spread(self, end: int) -> float:
        """Metres between the fingers, or from a single jaw to the fixed one. It leaves them at that end."""
        self._place(end)
        centres = self._finger_centres()
        if len(centres) == 1:
            wrist = self._mounted(self._data.xanchor[self._chain.joints[-1]])
            axis = self._turn @ self._data.xaxis[self._chain.joints[-1]]
            return float(np.linalg.norm(np.cross(centres[0] - wrist, axis)))
        return max((math.dist(a, b) for a, b in itertools.combinations(centres, 2)), default=0.0)

    def _fingertip(self) -> Array | None:
        """Between closed fingers, near their ends."""
        if self._chain.gripper is None or self._chain.is_tool_named:
            return None
        model = self._model
        bodies = [
            b for joint in self._chain.fingers for b in self._tree.bodies_below(model.jnt_bodyid[joint])
        ]
        centre: Array = self._finger_centres().mean(axis=0)
        outward = centre - self._mounted(self._data.xanchor[self._chain.joints[-1]])
        outward /= np.linalg.norm(outward) or 1.0
        beyond = (self._mounted(geom_points(model, self._data, bodies)) - centre) @ outward
        return centre + outward * 0.8 * float(beyond.max(initial=0.0))

    def _mounted(self, points: Array) -> Array:
        placed: Array = points @ self._turn.T + self._shift
        return placed

    def _points(self, number: int) -> Array:
        return self._mounted(geom_points(self._model, self._data, self._bodies(number)))

    def _bodies(self, number: int) -> list[int]:
        """The torso is all that the arm stands on: neither other limbs, nor the scene's floor and objects."""
        model = self._model
        bodies = np.flatnonzero(self._link_of == number)
        if not number:
            mount = model.body_parentid[model.jnt_bodyid[self._chain.joints[0]]]
            is_part = model.body_weldid[bodies] == model.body_weldid[mount]
            bodies = bodies[is_part & (model.body_rootid[bodies] == model.body_rootid[mount])]
            if not self._tree.file.velocities:  # A URDF's root link is MuJoCo's world in some versions.
                bodies = bodies[bodies > 0]
        return [int(body) for body in bodies]

    def _joint(self, number: int, closed_hand: Array) -> Document:
        model, data, joint = self._model, self._data, self._chain.joints[number - 1]
        name, dof = self._tree.name(joint) or f"joint {number}", model.jnt_dofadr[joint]
        points = self._points(number)
        if number == len(self._chain.joints):
            points = np.vstack([points, closed_hand])
        torque, speed = self._torque_limit(joint), self._tree.file.velocities.get(name, 0.0)
        travel = model.jnt_range[joint] if model.jnt_limited[joint] else (-math.inf, math.inf)
        is_ranged = np.abs(travel).max() < _WIDEST_RANGE
        given = {"range": is_ranged, "max_torque": torque, "mass": self._tree.file.has_masses}
        friction = model.dof_frictionloss[dof], model.dof_damping[dof]
        return {
            "name": f"j{number}",
            "makers_name": name,
            "range": rounded(np.clip(travel, -math.tau, math.tau), 6),
            "max_torque": rounded(torque or _UNKNOWN_TORQUE),
            "max_velocity": speed if 0.0 < speed < math.inf else None,
            "rotor_inertia": rounded(model.dof_armature[dof]) or None,
            "friction": rounded(friction) if any(friction) else None,
            "guessed": [key for key, is_given in given.items() if not is_given],
            "link": self._mass(number)
            | {
                "axis": rounded(self._turn @ data.xaxis[joint]),
                "point": rounded(self._mounted(data.xanchor[joint])),
                "boxes": boxes_around(points),
            },
        }

    def _torque_limit(self, joint: int) -> float:
        model = self._model
        limits = [np.abs(model.jnt_actfrcrange[joint]).min()]
        by_joint = (model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT) & (
            model.actuator_trnid[:, 0] == joint
        )
        for actuator in np.flatnonzero(by_joint):
            gear = abs(model.actuator_gear[actuator, 0])
            limits.append(gear * np.abs(model.actuator_forcerange[actuator]).min())
            if model.actuator_biastype[actuator] == mujoco.mjtBias.mjBIAS_NONE:
                gain = abs(model.actuator_gainprm[actuator, 0])
                limits.append(gear * gain * np.abs(model.actuator_ctrlrange[actuator]).min())
        return float(min((limit for limit in limits if 0.0 < limit < math.inf), default=0.0))

    def _mass(self, number: int) -> Document:
        model, data, bodies = self._model, self._data, np.flatnonzero(self._link_of == number)
        if not len(bodies):  # Two joints of one body, such as a universal joint's.
            bodies, share = model.jnt_bodyid[self._chain.joints[number - 1 : number]], 1e-9
        else:
            share = 1.0
        masses, centres = share * model.body_mass[bodies], self._mounted(data.xipos[bodies])
        com, inertia = masses @ centres / masses.sum(), _LEAST_INERTIA * np.eye(3)
        for body, mass, apart in zip(bodies, masses, centres - com, strict=True):
            axes = self._turn @ data.ximat[body].reshape(3, 3)
            inertia += share * axes @ np.diag(model.body_inertia[body]) @ axes.T
            inertia += mass * (apart @ apart * np.eye(3) - np.outer(apart, apart))
        mass = max(rounded(masses.sum()), _LIGHTEST_LINK)
        return {"mass": mass, "com": rounded(com), "inertia": inertia_values(inertia)}

    def _gripper(self, joint: int, opening: float) -> Document:
        opening, travel = max(opening, 0.01), float(np.ptp(self._model.jnt_range[joint]))
        # The same work over the whole stroke.
        torque = min(self._torque_limit(joint) * travel or math.inf, GRIP_FORCE * opening)
        figures = {"max_torque": max(rounded(torque, 3), 0.05), "opening": rounded(opening, 3)}
        return {
            "name": "gripper",
            "makers_name": self._tree.name(joint) or None,
            "range": GRIPPER_RANGE,
            "guessed": [] if self._torque_limit(joint) else ["max_torque"],
        } | figures

    def _tool(self, fingertip: Array | None) -> Document:
        data, body, site = self._data, self._chain.tool_body, self._chain.tool_site
        position, rotation = (
            (data.xpos[body], data.xmat[body])
            if site is None
            else (data.site_xpos[site], data.site_xmat[site])
        )
        return {
            "after_joint": len(self._chain.joints),
            "position": rounded(self._mounted(position) if fingertip is None else fingertip),
            "rotation": rounded(self._turn @ rotation.reshape(3, 3)),
        }

    def _excluded_pairs(self) -> list[tuple[int, ...]]:
        bodies = (divmod(int(signature), 1 << 16) for signature in self._model.exclude_signature)
        pairs = {tuple(sorted(self._link_of[list(pair)].tolist())) for pair in bodies}
        return [pair for pair in pairs if pair[1] - pair[0] > 1]


def _human_frames(joints: list[Document], tool: Array) -> Document:
    """For an arm that hangs as a person's does: three joints, an elbow that bends forward, and three more."""
    if len(joints) != 7:
        return {}
    axes, points = (np.array([joint["link"][key] for joint in joints]) for key in ("axis", "point"))
    is_ball = all(np.allclose(three @ three.T, np.eye(3), atol=5e-5) for three in (axes[:3], axes[4:]))
    arm = tool - points[1]
    bend = max(-axes[3][1] * end for end in joints[3]["range"])
    if not (is_ball and -arm[2] > 0.95 * np.linalg.norm(arm) and abs(axes[3][1]) > 0.999 and bend > 1.5):
        return {}
    frames = {"shoulder": (3, points[1]), "wrist": (7, points[5])}
    return {
        name: {"after_joint": after, "position": rounded(point), "rotation": _HANGING}
        for name, (after, point) in frames.items()
    }
