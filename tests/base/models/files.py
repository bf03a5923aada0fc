"""Small robot files, written as their users' tools write them."""

import trimesh

AXES = ("0 0 1", "0 1 0", "0 1 0", "0 0 1", "0 1 0", "0 0 1")
LENGTHS = (0.15, 0.35, 0.3, 0.1, 0.1, 0.05)
LIMIT = '<limit lower="-2" upper="2.5" effort="60" velocity="3"/>'
MESH_SIZE = (0.2, 0.1, 0.06)


def link(name, length=0.1, mass=1.5, shape=None):
    origin = f'<origin xyz="0.01 0 {length / 2}" rpy="0.1 0 0"/>'
    inertia = '<inertia ixx="0.01" iyy="0.012" izz="0.004" ixy="0.001" ixz="0" iyz="0"/>'
    inertial = f'<inertial>{origin}<mass value="{mass}"/>{inertia}</inertial>' if mass else ""
    shape = shape or f'<box size="0.02 0.02 {length}"/>'
    collision = f'<collision><origin xyz="0 0 {length / 2}"/><geometry>{shape}</geometry></collision>'
    return f'<link name="{name}">{inertial}{collision}</link>\n'


def joint(name, parent, child, xyz, kind="revolute", axis="0 0 1", extra=LIMIT, rpy="0 0 0"):
    return (
        f'<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{child}"/>'
        f'<origin xyz="{xyz}" rpy="{rpy}"/><axis xyz="{axis}"/>{extra}</joint>\n'
    )


def arm(prefix="", y=0.0, count=6, mass=1.5, twist=0.0, **joints):
    """It stands upright on the link `base`. Its joints are a1, a2 and so on, and its links l1, l2."""
    text, parent, xyz = "", "base", f"0 {y} 0.1"
    for number, axis, length in zip(range(1, count + 1), AXES, LENGTHS, strict=False):
        child = f"{prefix}l{number}"
        text += link(child, length, mass)
        text += joint(f"{prefix}a{number}", parent, child, xyz, axis=axis, rpy=f"{twist} 0 {twist}", **joints)
        parent, xyz = child, f"0 0 {length}"
    return text


def finger(name, sign, extra=""):
    limit = f'<limit lower="0" upper="0.04" effort="20" velocity="0.2"/>{extra}'
    slide = joint(name, "l6", f"{name}_pad", f"0 {0.01 * sign} 0.05", "prismatic", f"0 {sign} 0", limit)
    return link(f"{name}_pad", 0.06, 0.05) + slide


FINGERS = finger("near", 1) + finger("far", -1, '<mimic joint="near"/>')


def urdf(folder, *parts, base=None, name="arm.urdf"):
    base = link("base", mass=0, shape=base)
    (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        f'<?xml version="1.0"?>\n<robot name="sample">\n{base}{"".join(parts or [arm()])}</robot>\n'
    )
    return path


def mesh(path, file_type):
    path.parent.mkdir(parents=True, exist_ok=True)
    trimesh.creation.box(MESH_SIZE).export(path, file_type)


MJCF = """<mujoco>
  <compiler angle="degree"/>
  <default><joint range="-120 120" armature="0.1"/><geom type="capsule" size="0.03"/></default>
  <worldbody>
    <geom type="plane" size="2 2 0.1"/>
    <body name="stand"><geom type="box" size="0.05 0.05 0.05" pos="0 0 0.05"/>
      <body pos="0 0 0.1"><joint name="pan" axis="0 0 1"/><geom fromto="0 0 0 0 0 0.1"/>
        <body pos="0 0 0.1" euler="10 20 0"><joint name="lift" axis="0 1 0" ref="30" pos="0.01 0 0"/>
          <geom fromto="0 0 0 0.3 0 0"/>
          <body pos="0.3 0 0"><joint name="elbow" axis="0 1 0" frictionloss="0.4" damping="0.2"/>
            <geom fromto="0 0 0 0.25 0 0"/><site name="tcp" pos="0.28 0 0"/>
            <body pos="0.2 0.03 0"><geom type="sphere" mass="0.4"/></body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor joint="pan" gear="20" ctrlrange="-1 1"/>
    <position joint="lift" kp="500" forcerange="-45 45"/>
  </actuator>
</mujoco>
"""


def mjcf(folder, name="arm.xml"):
    (path := folder / name).write_text(MJCF)
    return path
