"""The tool follows the hand, on any chain."""

from random import Random

import mink
import mujoco
import numpy as np
import pytest

from cmvr_es.algorithms.least_squares import LeastSquares
from cmvr_es.algorithms.tool import Tool
from cmvr_es.base.errors import InputError
from cmvr_es.base.faults import Fault
from cmvr_es.base.models.loading import load_model
from cmvr_es.base.models.mjcf import chain_xml, document_xml, numbers
from cmvr_es.base.models.rigid_body import Dynamics, RigidBody
from cmvr_es.base.models.sizing import manipulability, size_of, tool_jacobian
from cmvr_es.sim.operator import READY
from tests.algorithms.wearer import Wearer

STARTS = {"fr3": (0.2, -0.5, 0.1, -2.2, 0.1, 1.9, 0.6, -0.5), "xarm6": (0.1, -0.4, -0.9, 0.1, 0.9, 0.2)}
LEADER = load_model("ume_right")


def wearing(name, start=None, **settings):
    return Wearer("right", READY, start or STARTS[name], load_model(name), settings)


def pose_of(model, q, point=None):
    """A point of the last link, and how far that has turned from the zero pose."""
    body, link = RigidBody(model), model.tool.after_joint
    body.place(q)
    return body.rotations[link] @ (point or model.tool.position) + body.translations[link], body.rotations[
        link
    ]


def goal_for(name, hand_q, scale):
    (then, turned), (now, turn) = (pose_of(LEADER, q, LEADER.wrist.position) for q in (READY, hand_q))
    position, rotation = pose_of(load_model(name), STARTS[name])
    return position + scale * (now - then), turn @ turned.T @ rotation


def solved_by_mink(model, start, position, rotation):
    site = f'<site name="tool" pos="{numbers(model.tool.position)}"/>'
    xml = document_xml(chain_xml(model, extras={model.tool.after_joint: site}))
    configuration = mink.Configuration(
        mujoco.MjModel.from_xml_string(xml), np.array(start[: len(model.links)])
    )
    task = mink.FrameTask("tool", "site", position_cost=1.0, orientation_cost=1.0, gain=0.3)
    task.set_target(mink.SE3.from_rotation_and_translation(mink.SO3.from_matrix(rotation), position))
    for _ in range(60):
        configuration.integrate_inplace(mink.solve_ik(configuration, [task], 0.01, "daqp", 1e-9), 0.01)
    return configuration.q


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", STARTS)
def test_it_ends_where_mink_does(name, seed):
    chance, model, wearer = Random(seed), load_model(name), wearing(name, **{"retargeting.scale": 0.6})
    hand = [q + chance.uniform(-0.25, 0.25) for q in READY]
    wearer.move_to(hand)
    ours, theirs = wearer.settle().q, solved_by_mink(model, STARTS[name], *goal_for(name, hand, 0.6))
    for mine, its, within in zip(pose_of(model, ours), pose_of(model, theirs), (5e-4, 1e-2), strict=True):
        assert mine == pytest.approx(its, abs=within)
    if name == "xarm6":  # A seventh joint has a whole circle of solutions.
        assert ours == pytest.approx(theirs, abs=1e-3)


@pytest.mark.parametrize("name", STARTS)
def test_engaging_moves_nothing_and_a_moving_hand_is_not_trailed(name):
    wearer, count = wearing(name, **{"retargeting.scale": 0.5}), len(load_model(name).links)
    assert wearer.step(READY).q[:count] == pytest.approx(STARTS[name][:count], abs=1e-9)
    hand = np.add(READY, 0.3)
    told = wearer.move_to(hand, 1.0, 0.0025)
    assert pose_of(wearer.follower, told[-1].q)[0] == pytest.approx(goal_for(name, hand, 0.5)[0], abs=2e-3)
    assert np.subtract(told[-1].q, told[-2].q)[:count] / 0.0025 == pytest.approx(told[-1].dq[:count])


@pytest.mark.parametrize("way", [1.0, -1.0])
def test_the_seventh_joint_swings_the_elbow_the_wearers_way_and_leaves_the_tool(way):
    body, wearer, q = RigidBody(LEADER), wearing("fr3"), np.array(READY)
    at_wrist = LEADER.model_copy(update={"tool": LEADER.wrist})
    body.place(q)
    before = body.anchors[3].copy()
    for _ in range(40):  # Along the exoskeleton's own null space.
        still = np.linalg.svd(tool_jacobian(RigidBody(at_wrist), at_wrist, q))[2][-1]
        q[:7] += 0.01 * way * still * np.sign(still[1])
        wearer.step(q)
    body.place(q)
    robot, elbows = RigidBody(wearer.follower), []
    for pose in (STARTS["fr3"], wearer.settle().q):
        elbows.append((robot.tool_pose(pose)[0], robot.anchors[3][1]))
    assert elbows[1][0] == pytest.approx(elbows[0][0], abs=3e-3)
    wearers, robots = body.anchors[3][1] - before[1], elbows[1][1] - elbows[0][1]
    assert robots * np.sign(wearers) > 0.015


@pytest.mark.parametrize("dt", [0.0025, 0.01])
@pytest.mark.parametrize("name", STARTS)
def test_flailing_far_out_of_reach_stays_within_limits_and_clear_of_singularities(name, dt):
    model, wearer, chance = load_model(name), wearing(name, **{"retargeting.scale": 2.5}), Random(name)
    body, size, count = RigidBody(model), size_of(model), len(model.links)
    poses = [[q + chance.uniform(-1.1, 1.1) for q in READY] for _ in range(8)]
    path = np.array([told.q for pose in poses for told in wearer.move_to(pose, 0.6, dt)])[:, :count]
    assert np.all((path >= model.lower[:count]) & (path <= model.upper[:count]))
    assert np.all(np.abs(np.diff(path, axis=0)) / dt <= [j.max_velocity + 1e-9 for j in model.joints[:count]])
    least = min(manipulability(tool_jacobian(body, model, q), size.reach) for q in path[::10])
    assert least > 0.03 * size.dexterity


@pytest.mark.parametrize("name", STARTS)
def test_at_the_edge_of_reach_it_comes_to_rest_says_so_and_comes_back(name):
    wearer, why, far = (
        wearing(name, **{"retargeting.scale": 2.5}),
        Fault(),
        (0.3, 0, -0.9, 0.6, 0, 0, 0.6, -0.65),
    )
    wearer.move_to(far)
    assert np.abs(wearer.move_to(far, 6.0)[-1].dq).max() < 0.05
    assert wearer.coupling.falls_short(why)
    assert "cannot follow you" in str(why)
    wearer.move_to(READY)
    back = pose_of(wearer.follower, wearer.settle().q)[0]
    assert back == pytest.approx(pose_of(wearer.follower, STARTS[name])[0], abs=2e-3)
    assert not wearer.coupling.falls_short(why)


def test_the_clutch_lets_the_hand_move_alone():
    wearer, moved = wearing("xarm6"), np.add(READY, 0.4)
    wearer.coupling.is_clutched = True
    assert wearer.move_to(moved)[-1] == (STARTS["xarm6"], (0.0,) * 6)
    wearer.coupling.is_clutched = False
    assert wearer.settle().q == pytest.approx(STARTS["xarm6"], abs=1e-6)
    assert np.abs(np.subtract(wearer.move_to(READY)[-1].q, STARTS["xarm6"])).max() > 0.2


def test_an_arm_that_moves_in_a_plane_is_refused():
    model = load_model("xarm6")
    flat = [
        j.model_copy(update={"link": j.link.model_copy(update={"axis": (0.0, 1.0, 0.0)})})
        for j in model.joints
    ]
    with pytest.raises(InputError, match="cannot move in all three directions"):
        Wearer(follower=model.model_copy(update={"joints": tuple(flat)}))


@pytest.mark.parametrize("name", STARTS)
def test_efforts_are_explained_by_the_wrench_that_caused_them(name):
    model, wrench = load_model(name), np.array([12.0, -7.0, 20.0, 0.5, -1.0, 0.8])
    tool, body = Tool(model), Dynamics(model)
    body.place(STARTS[name])
    tool.locate(body)
    tool.explain(tool_jacobian(RigidBody(model), model, STARTS[name]).T @ wrench, 0)
    assert tool.force[:] == pytest.approx(wrench[:3], abs=1.0)
    assert tool.moment[:] == pytest.approx(wrench[3:], abs=0.2)


@pytest.mark.parametrize("seed", range(10))
def test_bounded_least_squares_is_optimal(seed):
    chance, solver = np.random.default_rng(seed), LeastSquares()
    rows, values = chance.normal(size=(6, 7)), 2.0 * chance.normal(size=6)
    solver.begin(7, 0.01)
    solver.lower[:7], solver.upper[:7] = [-0.5] * 7, [0.5] * 7
    for row, value in zip(rows, values, strict=True):
        solver.add(row, value, 1.0)
    solver.solve()
    x = np.array(solver.x[:7])
    slope = rows.T @ (rows @ x - values) + 0.01 * x
    assert np.clip(x - slope, -0.5, 0.5) == pytest.approx(x, abs=1e-9)
