"""The wearer's hand, moved as the page would move it, without a browser."""

from functools import partial

import numpy as np
import pytest
import trio

from cmvr_es.base.settings.loading import load_robot_settings, load_ume_settings
from cmvr_es.sim.operator import PRESSING
from cmvr_es.testing import open_rig
from cmvr_es.tools.view.handles import KEYS
from cmvr_es.tools.view.legend import legend
from cmvr_es.tools.view.scene import Role, Scene
from cmvr_es.tools.view.snapshot import Snapshot
from cmvr_es.tools.view.stage import Stage
from cmvr_es.tools.view.steering import Steering
from cmvr_es.tools.view.wearing import Wearer, Wish

ROBOT, UME = load_robot_settings(), load_ume_settings()
WISH = Wish(arm="right", q=(0.0,) * 8).model_dump_json().encode()
SIMULATED, REAL = ({"arms": {"right": {"q": [0.0] * 8} | more}} for more in ({"simulation": {}}, {}))
BOTH = {"robot": SIMULATED, "ume": SIMULATED}


def on(settings, interface):
    return settings.model_copy(update={"right": settings.right.model_copy(update={"interface": interface})})


@pytest.mark.parametrize(
    ("edges", "documents", "line", "heeded"),
    [
        ((ROBOT, UME), BOTH, WISH, True),
        ((UME,), BOTH, WISH, False),
        ((ROBOT,), BOTH, WISH, False),
        ((on(ROBOT, "can0"), UME), BOTH, WISH, False),
        ((ROBOT, on(UME, "can0")), BOTH, WISH, False),
        ((on(ROBOT, "unix:motors"), UME), BOTH, WISH, False),
        ((ROBOT, UME), BOTH | {"robot": REAL}, WISH, False),
        ((ROBOT, UME), {"ume": SIMULATED}, WISH, False),
        ((ROBOT, UME), BOTH, WISH.replace(b"0.0", b"NaN"), False),
        ((ROBOT, UME), BOTH, WISH.replace(b"right", b"left"), False),
        ((ROBOT, UME), BOTH, b'{"arm": "right", "q": [0]}', False),
        ((ROBOT, UME), BOTH, b"\xff", False),
    ],
)
def test_the_page_is_heeded_only_on_a_rig_that_is_known_to_be_simulated(edges, documents, line, heeded):
    wearer = Wearer(Stage.of(*edges))
    wearer.hear(line, documents)
    assert wearer.dragged.is_set() == heeded


async def look(rig, stage):
    documents, seen = {edge: await rig.ask(edge, "status") for edge in ("robot", "ume")}, Snapshot()
    for document in documents.values():
        document["arms"]["right"]["age_ms"] = 0.0  # The command line adds it.
    seen.take(documents)
    return documents, seen, Scene(stage).picture(seen, trio.current_time())


@pytest.mark.slow
async def test_a_drag_into_the_wall_is_felt_and_a_wild_one_trips_nothing(autojump_clock):
    stage = Stage.of(ROBOT, UME)
    wearer, steering = Wearer(stage), Steering(stage, "right")
    async with (
        open_rig({"simulation.wall_x": 0.5}, {"simulation.scenario": "still"}) as rig,
        trio.open_nursery() as nursery,
    ):
        await rig.engage()
        documents, seen, _ = await look(rig, stage)
        nursery.start_soon(wearer.run, lambda: documents, partial(rig.ask, "ume"))
        steering.see(PRESSING)
        in_the_wall = steering.hand
        steering.see(seen.leader.q["right"])
        for _ in range(3):
            steering.move(in_the_wall)
        assert steering.hand.position == pytest.approx(in_the_wall.position, abs=0.001)
        steering.nudge((0.0, 0.0, 0.01))
        assert steering.hand.position[2] == pytest.approx(in_the_wall.position[2] + 0.01, abs=0.001)
        steering.close(1.0)
        wearer.hear(steering.news().model_dump_json(), documents)
        await trio.sleep(2.5)
        _, seen, picture = await look(rig, stage)
        assert rig.truth("robot", "right").contact_force > 5.0
        assert rig.truth("robot", "right").q[-1] == pytest.approx(0.0, abs=0.1)
        hand, force = picture.solids[Role.FELT]
        assert force.position[0] < hand.position[0] - 0.02
        assert "Felt, right" in legend(stage, seen, picture, trio.current_time())["details"]
        hint = legend(stage, seen, picture, trio.current_time())["summary"]
        assert all(f"<kbd>{key}</kbd> {way}" in hint for key, (way, _) in KEYS.items())

        wearer.hear(
            Wish(arm="right", q=(0.3, 0.0, 3.0, 3.0, 3.0, 0.0, 0.0, 3.0)).model_dump_json(), documents
        )
        await trio.sleep(2.5)
        assert np.all(np.less(rig.truth("ume", "right").q, UME.guard.upper))
        assert (await rig.ask("ume", "status"))["mode"] == "engaged"
        nursery.cancel_scope.cancel()


@pytest.mark.slow
async def test_the_scene_is_drawn_where_the_physics_has_it(autojump_clock):
    changes = {"simulation.scene": "pick"}
    stage = Stage.of(load_robot_settings(None, changes), UME)
    stage = Stage.model_validate_json(stage.model_dump_json())
    async with open_rig(changes) as rig:
        await rig.ask("robot", "reset", seed=3)
        await trio.sleep(0.1)
        documents, _, picture = await look(rig, stage)
    (cube,), (table,) = picture.solids[Role.OBJECT], picture.solids[Role.GROUND]
    assert cube.position == pytest.approx(documents["robot"]["scene"]["objects"]["cube"][:3])
    assert cube.position[2] - 0.02 == pytest.approx(table.position[2] + 0.01, abs=0.002)
    assert len(picture.solids[Role.FIXTURE]) == 5
