"""The gate's promise of clearance, for the arms whose acceleration is fed forward."""

from random import Random

import mujoco
import numpy as np
import pytest

from cmvr_es.base.joints import smoothstep
from cmvr_es.base.models.loading import load_model
from cmvr_es.base.models.mjcf import box_attributes, chain_xml, document_xml
from cmvr_es.base.models.rigid_body import RigidBody
from cmvr_es.sim.staging import stage_for
from tests.swings import PAYLOAD, Floor

NAMES = ("openarm_v1", "openarm_v2", "fr3", "xarm6")


def distance_to(model, zone):
    boxes = {
        n: "".join(f"<geom {box_attributes(*b)}/>" for b in link.boxes)
        for n, link in enumerate(model.links, 1)
    }
    xml = document_xml(f"<geom {box_attributes(*zone)}/>{chain_xml(model, extras=boxes)}")
    solids = mujoco.MjModel.from_xml_string(xml)
    data = mujoco.MjData(solids)

    def distance(q):
        data.qpos[:] = q[: solids.nq]
        mujoco.mj_kinematics(solids, data)
        return min(
            mujoco.mj_geomDistance(solids, data, 0, geom, 1.0, None) for geom in range(1, solids.ngeom)
        )

    return distance


def swing_at_a_zone(name, seed):
    """The real arm's least distance from it."""
    model, chance = load_model(name), Random(seed)
    start = np.array((0.5, 0.5, 0.0, 1.0, 0.0, 0.0, 0.0, -0.5) if model.shoulder else stage_for(model).start)
    while True:
        end = np.clip([q + chance.uniform(-0.9, 0.9) for q in start], model.lower, model.upper)
        tool, half = (
            np.array(RigidBody(model).tool_pose(end)[0]),
            [chance.uniform(0.02, 0.2) for _ in range(3)],
        )
        distance = distance_to(model, zone := ((tool - half).tolist(), (tool + half).tolist()))
        if distance(start) > 0.05:
            break
    settings = {"right.model": name, "gate.keep_out": [{"name": "zone", "low": zone[0], "high": zone[1]}]}
    settings |= {"simulation.start": start.tolist(), "simulation.payload": PAYLOAD if seed % 2 else None}
    floor, seconds, distances = Floor(settings, {"right": start}), chance.uniform(0.3, 1.0), []

    def wear(elapsed):
        done, slope = smoothstep((elapsed - 0.5) / seconds)
        return floor.teleoperate(start + done * (end - start), slope / seconds * (end - start))

    floor.run(1.4 + seconds, wear, lambda: distances.append(distance(floor.rigs["right"].plant.q)))
    assert floor.status.permit, floor.status.reason
    return min(distances)


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_swung_at_zones_the_real_arm_enters_none(name):
    least = [swing_at_a_zone(name, seed) for seed in range(16)]
    assert min(least) > 0.0
    assert np.median(least) < 0.03
