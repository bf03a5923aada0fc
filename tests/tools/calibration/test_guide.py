import math

import pytest

from cmvr_es.base.errors import CmvrError
from cmvr_es.base.models.loading import load_model
from cmvr_es.sim.motor import ESC_ID, MST_ID, PMAX
from cmvr_es.tools.calibration.guide import Guide
from cmvr_es.tools.calibration.instructions import trial_move, zero_pose
from tests.tools.calibration.workshop import Workshop


def assert_recovered(shop, found):
    assert found.direction == tuple(motor.direction for motor in shop.rig.motors)
    assert found.offset == pytest.approx([motor.zero for motor in shop.rig.motors], abs=0.001)


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("side", ["right", "left"])
@pytest.mark.parametrize("edge", ["ume", "robot"])
def test_it_recovers_the_hidden_mounting_and_only_ever_asks(edge, side, seed):
    shop = Workshop(edge, side, seed)
    assert_recovered(shop, found := shop.calibrate())
    assert set(found.direction) == {1, -1}
    assert found.warnings == ()
    assert {(can_id, data[2]) for can_id, data in shop.sent} == {(0x7FF, 0xCC), (0x7FF, 0x33)}


@pytest.mark.parametrize("name", ["openarm_right", "openarm_left", "ume_right", "ume_left"])
def test_every_move_is_clear_of_the_body_and_within_range(name):
    model = load_model(name)
    for index, joint in enumerate(model.joints[:7]):
        move = trial_move(model, index)
        assert move.way in ("forward", "outward")
        assert joint.range[0] <= move.sign * math.radians(30) <= joint.range[1]


def test_the_zero_pose_is_mirrored_and_shows_the_exoskeletons_tilted_hand():
    for kind, hand in (("openarm", "straight down"), ("ume", "down, tilted 31 degrees inward")):
        for side in ("right", "left"):
            assert zero_pose(load_model(f"{kind}_{side}"))[:2] == [
                "The arm points straight down, with the elbow straight.",
                f"The hand points {hand}.",
            ]


@pytest.mark.parametrize(
    ("slip", "complaint"),
    [
        ("turn j2 outward 5", "j2 turned only 5 degrees"),
        ("turn j4 forward", "id 4 (j4) turned, not id 2"),
    ],
)
def test_a_wrong_move_is_explained_and_asked_again(slip, complaint):
    shop = Workshop()
    shop.slips["turn j2 outward 30"] = [slip]
    assert_recovered(shop, shop.calibrate())
    assert shop.heard(complaint)


def test_two_joints_at_once_prove_nothing():
    shop = Workshop()

    def turn_both():
        shop.move("turn j2 outward")
        shop.rig.hand.release()
        shop.rig.plant.q[0] = 0.5
        shop.move("close")

    shop.slips["turn j2 outward 30"] = [turn_both]
    assert_recovered(shop, shop.calibrate())
    assert shop.heard("j1 is also 29 degrees from the zero pose")


def test_an_arm_that_is_not_held_still_is_not_measured():
    shop = Workshop()

    def drop():
        shop.move("turn j1 forward 60")
        shop.move("release")

    shop.slips["zero"] = [drop]
    assert_recovered(shop, shop.calibrate())
    assert shop.heard("Hold it still")


def test_a_first_zero_that_cannot_be_repeated_fails():
    shop = Workshop()
    shop.slips["zero"] = ["turn j3 inward 8"]
    with pytest.raises(CmvrError, match="j3 is 8 degrees from where it was in step 1"):
        shop.calibrate()


def test_swapped_ids_are_named():
    shop = Workshop("ume")
    for motor, number in zip(shop.rig.motors[4:6], (6, 5), strict=True):
        motor.registers[ESC_ID], motor.registers[MST_ID] = number, 0x10 + number
    with pytest.raises(CmvrError, match=r"id 6 \(j6\) turned, not id 5.*swapped"):
        shop.calibrate()


@pytest.mark.parametrize(("side", "closed"), [("right", -1.0), ("left", 1.3)])
def test_the_closed_gripper_reads_what_the_settings_call_closed(side, closed):
    shop = Workshop("ume", side, overrides={f"{side}.gripper_closed": closed})
    found = shop.calibrate()
    shop.move("close")
    assert found.direction[7] * (shop.open().angle(7) - found.offset[7]) == pytest.approx(closed, abs=0.001)


@pytest.mark.parametrize(
    ("opened", "warning"), [(-0.7, "40 degrees, but the model needs 60"), (-1.4, "allows 60")]
)
def test_a_gripper_range_that_disagrees_with_the_model_is_reported(opened, warning):
    shop = Workshop()

    def open_it():
        shop.rig.hand.goal[7] = opened
        shop.sleep(0.5)

    shop.slips["open"] = ["close", open_it]
    (found,) = shop.calibrate().warnings
    assert warning in found
    assert shop.heard("turned only 0 degrees. Open it further.")


def test_offsets_are_those_that_hold_after_the_next_power_up():
    shop = Workshop()
    shop.rig.motors[0].zero, shop.rig.motors[1].zero = 1.0 + math.tau, 3.1
    found = shop.calibrate()
    assert found.offset[:2] == pytest.approx((1.0, 3.1), abs=0.001)
    assert "j1 has counted a full turn" in found.warnings[0]
    assert "j2's zero is half a turn" in found.warnings[1]


@pytest.mark.parametrize(
    ("defect", "message"),
    [
        (lambda shop: shop.rig.motors[2].trip(1), "right_j3 is enabled"),
        (lambda shop: shop.rig.motors[2].trip(4), "right_j3 reports the unknown status 4"),
        (lambda shop: shop.cable.cut_power(), "no reply from right_j1"),
        (lambda shop: shop.cable.go_bus_off(), "bus-off"),
        (lambda shop: shop.cable.inject(3), "another program is commanding"),
    ],
)
def test_trouble_on_the_bus_ends_it_at_any_step(defect, message):
    shop = Workshop()
    shop.slips["close"] = [lambda: defect(shop)]
    with pytest.raises(CmvrError, match=message):
        shop.calibrate()


def test_a_lost_reply_and_an_expired_timeout_do_no_harm():
    shop = Workshop()
    shop.cable.to_lose[0x13] = 1
    shop.rig.motors[0].trip(0xD)
    assert_recovered(shop, shop.calibrate())


@pytest.mark.parametrize("most", [0.0, math.nan])
def test_a_motor_whose_angles_cannot_be_scaled_is_refused(most):
    shop = Workshop()
    shop.rig.motors[1].registers[PMAX] = most
    with pytest.raises(CmvrError, match=f"right_j2 has PMAX {most:g}"):
        shop.open()


@pytest.mark.parametrize("side", ["right", "left"])
@pytest.mark.parametrize("name", ["openarm_v1", "openarm_v2"])
def test_it_calibrates_either_openarm(name, side):
    shop = Workshop("robot", side, overrides={"arms": side, f"{side}.model": name})
    assert_recovered(shop, found := shop.calibrate())
    assert found.warnings == ()


@pytest.mark.parametrize(
    ("named", "real", "words"),
    [("openarm_right", "openarm_v2", "OpenArm 2.0"), ("openarm_v2", "openarm_v1", "OpenArm v1")],
)
def test_the_other_openarms_wrist_is_recognised(named, real, words):
    shop = Workshop(overrides={"right.model": real})
    move = shop.move
    shop.move = lambda action: move(action.replace("j6", "j7"))  # The hand swings the way that was asked.
    with pytest.raises(CmvrError, match=f'wrist of an {words}.*right.model = "{real}"'):
        Guide(load_model(named), None, shop.open().angles, shop.sleep, shop).run()
    assert not shop.heard("swapped")
