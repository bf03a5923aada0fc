"""Compiles a URDF or an MJCF with MuJoCo, with either its collision shapes or its visual ones."""

import math
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import mujoco

from cmvr_es.base.errors import InputError
from cmvr_es.base.texts import printable

MAX_BYTES = 8 << 20
_MOST_FACES = 200_000
"""That MuJoCo reads from an STL."""


class Mimic(NamedTuple):
    leader: str
    multiplier: float
    offset: float


class RobotFile(NamedTuple):
    path: Path
    model: mujoco.MjModel
    velocities: dict[str, float]
    """The limits that a URDF gives, by joint."""
    mimics: dict[str, Mimic]
    has_masses: bool
    """If not, each link weighs what its shapes would in water."""


def read_robot_file(path: Path, mesh_folders: Sequence[Path], visual: bool = False) -> RobotFile:
    """A link with only one kind of shape has that. `visual` is for drawing: the masses may be wrong."""
    root = _parse(path)
    with explained(path):
        if root.tag == "mujoco":
            model = _compiled(_mjcf(path, mesh_folders, visual))
            return RobotFile(path, model, {}, dict(_coupled_joints(model)), has_masses=True)
        model = _compiled(_urdf(root, path, mesh_folders, visual))
        return RobotFile(path, model, dict(_velocities(root)), dict(_mimics(root)), _has_masses(root))


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Left alone, MuJoCo writes its warnings to standard output and to a log file."""
    handler = mujoco.get_mju_user_warning()
    mujoco.set_mju_user_warning(lambda _: None)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (ValueError, mujoco.FatalError) as error:
        cause = printable(" ".join(str(error).removeprefix("Error:").split()))
        raise InputError(f"{path}: MuJoCo cannot load it: {cause}. Correct the file.") from None
    finally:
        mujoco.set_mju_user_warning(handler)


def _parse(path: Path) -> Element:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InputError(f"{path}: larger than the limit of {MAX_BYTES >> 20} MiB. Check the path.")
        root = ElementTree.fromstring(content.lstrip())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{path}: not valid XML: {error}. Correct it, or name a URDF or an MJCF.") from None
    if path.suffix.lower() == ".xacro" or any("xacro" in child.tag for child in root):
        raise InputError(f"{path}: this is a xacro template. Expand it first: xacro {path.name} > arm.urdf")
    if root.tag not in ("robot", "mujoco"):
        raise InputError(
            f"{path}: begins with <{root.tag[:40]}>. Name a URDF (<robot>) or an MJCF (<mujoco>)."
        )
    return root


def _urdf(root: Element, path: Path, mesh_folders: Sequence[Path], visual: bool) -> mujoco.MjSpec:
    robot = Element("robot", name="arm")
    options = {"strippath": "false", "fusestatic": "false", "discardvisual": "true"}
    ElementTree.SubElement(ElementTree.SubElement(robot, "mujoco"), "compiler", options)
    for link in root.findall("link"):
        touched, drawn = link.findall("collision"), link.findall("visual")
        shapes = (drawn or touched) if visual else (touched or drawn)
        kept = ElementTree.SubElement(robot, "link", name=link.get("name", ""))
        kept.extend(link.findall("inertial"))
        for shape in shapes:
            collision = ElementTree.SubElement(kept, "collision")
            collision.extend([*shape.findall("origin"), *shape.findall("geometry")])
            for mesh in collision.iter("mesh"):
                mesh.set("filename", str(_find_mesh(mesh.get("filename", ""), path, mesh_folders)))
    for joint in root.findall("joint"):
        kept = ElementTree.SubElement(robot, "joint", joint.attrib)
        # A URDF's dynamics are tuned for some simulator, and must not be fed forward to a real arm.
        kept.extend(child for child in joint if child.tag not in ("mimic", "dynamics"))
        if joint.get("type") == "continuous":  # Its limits, which exporters write as 0, are not meant.
            for limit in kept.findall("limit"):
                limit.attrib |= {"lower": repr(-math.tau), "upper": repr(math.tau)}
        if any(
            float(limit.get("lower", 0)) > float(limit.get("upper", 0)) for limit in kept.findall("limit")
        ):
            # MuJoCo would take it to have no limits.
            raise ValueError(f"the lower limit of {joint.get('name')!r} is above its upper one")
    spec = mujoco.MjSpec.from_string(ElementTree.tostring(robot, encoding="unicode"))
    for mesh in spec.meshes:  # Only their vertices are used, so they need not be closed.
        mesh.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL
        if not (mesh.file.lower().endswith(".obj") or _is_binary_stl(Path(mesh.file))):
            _inline(mesh)
    spec.compiler.inertiafromgeom = not _has_masses(root)
    return spec


def _has_masses(root: Element) -> bool:
    return root.find("link/inertial") is not None


def _inline(mesh: mujoco.MjsMesh) -> None:
    """For the formats that URDFs use and MuJoCo does not read, such as COLLADA and text STL."""
    import trimesh  # Late, since it is slow to import.

    try:
        scene = trimesh.load_scene(mesh.file)
        shape = (scene.convert_units("meters") if scene.units else scene).to_mesh()
    except Exception as error:
        raise ValueError(f"cannot read the mesh {mesh.file} ({error})") from None
    mesh.uservert, mesh.userface, mesh.file = shape.vertices.ravel(), shape.faces.ravel(), ""


def _is_binary_stl(path: Path) -> bool:
    with path.open("rb") as file:
        faces = int.from_bytes(file.read(84)[80:], "little")
    return path.suffix.lower() == ".stl" and path.stat().st_size == 84 + 50 * faces and faces <= _MOST_FACES


def _mjcf(path: Path, mesh_folders: Sequence[Path], visual: bool) -> mujoco.MjSpec:
    # MuJoCo picks its parser by the file's ending, so any other is read as text.
    is_xml = path.suffix == ".xml"
    spec = (
        mujoco.MjSpec.from_file(str(path)) if is_xml else mujoco.MjSpec.from_string(path.read_text("utf-8"))
    )
    spec.compiler.fusestatic = False
    for body in spec.bodies:
        drawn = [geom for geom in body.geoms if not (geom.contype or geom.conaffinity)]
        touched = [geom for geom in body.geoms if geom.contype or geom.conaffinity]
        for geom in (touched if visual else drawn) if drawn and touched else ():
            if visual or body.explicitinertial or not geom.density or geom.mass == 0.0:
                spec.delete(geom)
    used = {geom.meshname for geom in spec.geoms}
    for mesh in spec.meshes:
        if (mesh.name or Path(mesh.file).stem) not in used:
            spec.delete(mesh)
        elif mesh.file:
            mesh.name = mesh.name or Path(mesh.file).stem
            mesh.file = str(_find_mesh(str(Path(spec.meshdir, mesh.file)), path, mesh_folders))
    for drawn_part in (*spec.geoms, *spec.sites, *spec.tendons):
        drawn_part.material = ""
    for unused in (*spec.materials, *spec.textures, *spec.sensors, *spec.pairs, *spec.keys):
        spec.delete(unused)
    return spec


def _compiled(spec: mujoco.MjSpec) -> mujoco.MjModel:
    """Published inertias are often impossible, and frames have none."""
    spec.compiler.balanceinertia, spec.compiler.boundmass, spec.compiler.boundinertia = True, 1e-8, 1e-12
    for geom in spec.geoms:  # Which spares working out convex hulls.
        geom.contype = geom.conaffinity = 0
    spec.compiler.discardvisual = False
    return spec.compile()


def _find_mesh(written: str, path: Path, mesh_folders: Sequence[Path]) -> Path:
    name = Path(unquote(written).replace("\\", "/").removeprefix("file://").split("://")[-1])
    here = path.absolute().parent
    ros = [Path(folder) for folder in os.environ.get("ROS_PACKAGE_PATH", "").split(":") if folder]
    ros += [Path(folder, "share") for folder in os.environ.get("AMENT_PREFIX_PATH", "").split(":") if folder]
    folders = [*mesh_folders, here, *ros, *here.parents, here / "meshes"]
    # A package's folder may have any name, and a file's path may be from its author's computer.
    tails = [name, *(Path(*name.parts[first:]) for first in range(1, len(name.parts)))]
    places = (folder / tail for tail in tails for folder in folders)
    if not (found := next((place for place in places if os.path.isfile(place)), None)):  # noqa: PTH113
        raise InputError(
            f"{path}: cannot find the mesh {printable(written)!r}. Put its package beside the file, or name "
            "the folder that holds it in description.mesh_folders."
        )
    return found.absolute()


def _velocities(root: Element) -> Iterator[tuple[str, float]]:
    for joint in root.findall("joint"):
        for limit in joint.findall("limit"):
            yield joint.get("name", ""), float(limit.get("velocity", 0.0))


def _mimics(root: Element) -> Iterator[tuple[str, Mimic]]:
    for joint in root.findall("joint"):
        for mimic in joint.findall("mimic"):
            figures = float(mimic.get("multiplier", 1.0)), float(mimic.get("offset", 0.0))
            yield joint.get("name", ""), Mimic(mimic.get("joint", ""), *figures)


def _coupled_joints(model: mujoco.MjModel) -> Iterator[tuple[str, Mimic]]:
    for number in range(model.neq):
        if model.eq_type[number] == mujoco.mjtEq.mjEQ_JOINT and model.eq_obj2id[number] >= 0:
            one, other = (model.joint(ids[number]).name for ids in (model.eq_obj1id, model.eq_obj2id))
            yield one, Mimic(other, *model.eq_data[number, 1::-1].tolist())
