import math

import pytest

from cmvr_es.base.joints import Switch
from tests.benches import PERIOD, POSE, RobotBench

EPSILON = 1e-6


def moving_at(speed, overrides=None):
    """A bench whose elbow is following at a steady speed. Its last command has just been sent."""
    bench = RobotBench(overrides).following()
    began = bench.now

    def send(valid_for=0.03):
        elbow = POSE[3] + speed * (bench.now - began)
        bench.send((*POSE[:3], elbow, *POSE[4:]), (0, 0, 0, speed, 0, 0, 0, 0), valid_for)

    bench.run(0.3, send)
    assert bench.command.dq[3] == pytest.approx(speed, abs=0.01)
    return bench, send


@pytest.mark.parametrize(("margin", "mode"), [(EPSILON, "following"), (-EPSILON, "stopping")])
def test_a_command_is_followed_until_it_expires_and_no_longer(margin, mode):
    bench, send = moving_at(1.0)
    send(20 * PERIOD + margin)
    bench.run(20 * PERIOD)
    assert bench.status.mode == mode


def test_a_command_has_expired_at_the_very_end_of_its_validity():
    bench, send = moving_at(1.0)
    send()
    bench.link.aim.expires_at = (bench.ticks + 9) * PERIOD
    bench.run(9 * PERIOD)
    assert bench.status.mode == "stopping"


def test_braking_begins_within_the_validity_plus_two_periods_and_ends_holding():
    bench, send = moving_at(1.0)
    send()
    bench.run(0.03 - PERIOD)
    cruising = bench.command.dq[3]
    bench.run(3 * PERIOD)
    assert bench.command.dq[3] < cruising - 0.005
    bench.run(0.05)
    assert (bench.status.mode, bench.command.dq[3], bench.status.reason) == ("holding", 0.0, None)


@pytest.mark.parametrize(("silent_ticks", "resumes"), [(78, True), (81, False)])
def test_a_fresh_command_resumes_only_before_the_watchdog(silent_ticks, resumes):
    bench, send = moving_at(0.5)
    send()
    bench.run(silent_ticks * PERIOD)
    bench.run(0.05, send)
    assert (bench.status.mode == "following") == resumes
    assert resumes or "watchdog" in bench.status.reason


@pytest.mark.parametrize(("jump", "mode"), [(0.249, "following"), (0.251, "holding")])
def test_a_fresh_command_resumes_only_within_tolerance(jump, mode):
    bench = RobotBench().following()
    bench.run(0.05)
    bench.run(0.02, lambda: bench.send((POSE[0] + jump, *POSE[1:])))
    assert bench.status.mode == mode


def test_a_permit_that_was_refused_or_lost_never_moves_the_arm_again():
    bench = RobotBench()
    bench.grant()
    bench.step()
    assert "torque-on" in bench.status.ended.reason
    bench.order("torque-on")
    bench.run(0.2, lambda: bench.send((1.0, *POSE[1:])))
    assert (bench.status.mode, bench.command.q) == ("holding", POSE)


def test_aligning_catches_a_moving_target_without_a_jump():
    bench = RobotBench()
    bench.order("torque-on")
    bench.grant()
    began, speeds = bench.now, []

    def send():
        bench.send((1.0 + 0.3 * (bench.now - began), *POSE[1:]), (0.3, *(0.0,) * 7))
        speeds.append(bench.command.dq[0])

    bench.run(1.0, send)
    assert bench.status.mode == "aligning"
    bench.run(0.3, send)
    assert bench.status.mode == "following"
    assert max(speeds) < 0.3 + 1.05


def test_aligning_aborts_on_contact():
    bench = RobotBench()
    bench.order("torque-on")
    bench.grant()
    bench.blocked = True
    bench.run(1.0, lambda: bench.send((1.0, *POSE[1:])))
    assert bench.status.mode == "holding"
    assert "right_j1 touched something" in bench.status.reason


def test_contact_is_bounded_and_no_fault_and_holding_relaxes_it_but_not_the_grip():
    bench = RobotBench().following()
    bench.blocked = True

    def pressing(joint):
        return bench.command.kp[joint] * (bench.command.q[joint] - POSE[joint])

    bench.run(1.0, lambda: bench.send((*POSE[:3], 2.4, *POSE[4:7], 0.0)))
    assert (bench.status.mode, pressing(3), pressing(7)) == ("following", pytest.approx(12), pytest.approx(2))
    bench.run(1.0)
    assert (bench.status.mode, pressing(3), pressing(7)) == ("holding", pytest.approx(9), pytest.approx(2))


def test_a_closed_gripper_stays_closed_until_the_leader_matches_it():
    bench = RobotBench(pose=(*POSE[:7], -0.02))
    bench.order("torque-on")
    bench.grant()
    for leader, expected in ((-0.9, -0.02), (-0.03, -0.03), (-0.9, -0.9)):
        bench.run(0.6, lambda leader=leader: bench.send((*POSE[:7], leader)))
        assert bench.q[7] == pytest.approx(expected, abs=0.005)


def test_an_arm_resting_outside_a_limit_moves_inward():
    bench = RobotBench(pose=(*POSE[:3], -0.04, *POSE[4:]))
    bench.order("torque-on")
    bench.grant()
    bench.run(1.5, lambda: bench.send(POSE))
    assert bench.q[3] == pytest.approx(POSE[3], abs=0.001)


def test_a_motor_that_does_not_give_its_torque_is_a_tracking_fault():
    bench = RobotBench().following()
    bench.obey = lambda arm, command: None
    bench.run(0.5, lambda: bench.send((*POSE[:3], 1.2, *POSE[4:])))
    assert bench.status.mode == "fault"
    assert "right_j4" in bench.status.reason


def test_one_arm_faulting_stops_and_holds_both():
    bench = RobotBench({"arms": "both"}).following()
    bench.change(1, fault="left_j2 is too hot")
    bench.run(0.1, lambda: bench.send(bench.q))
    assert (bench.status.mode, bench.status.permit, bench.status.effort_valid) == ("fault", None, False)
    assert all(all(command.kp) for command in bench.commands)


def test_torque_off_lowers_under_damping_before_it_disables():
    bench = RobotBench().following()
    held = bench.command.torque[1]
    bench.order("torque-off")
    assert not any(bench.command.kp)
    assert bench.command.torque[1] == pytest.approx(held, rel=0.01)
    bench.run(1.49)
    assert (bench.status.mode, bench.switches[-1]) == ("stopping", Switch.TORQUE_ON)
    bench.run(0.02)
    assert (bench.status.mode, bench.switches[-1]) == ("passive", Switch.TORQUE_OFF)


@pytest.mark.parametrize(("on_exit", "last"), [("hold", Switch.TORQUE_ON), ("torque-off", Switch.TORQUE_OFF)])
def test_exit_brakes_and_then_does_as_the_settings_say(on_exit, last):
    bench, _ = moving_at(1.0, {"hardware.on_exit": on_exit})
    bench.exiting = True
    while not bench.tick.finished and bench.now < 10:
        bench.step()
    assert (bench.tick.finished, bench.switches[-1], any(bench.command.dq)) == (True, last, False)


@pytest.mark.parametrize("taking_over", [False, True])
def test_a_disengage_ends_a_permit_that_came_in_the_same_tick(taking_over):
    bench = RobotBench().following() if taking_over else RobotBench()
    bench.order("torque-on")
    bench.grant()
    assert bench.order("disengage") is None
    bench.run(0.2, lambda: bench.send((1.0, *POSE[1:])))
    assert (bench.status.mode, bench.command.q) == ("holding", pytest.approx(POSE))
    assert bench.status.ended == (bench.epoch, "disengage given at the robot")


def test_a_denied_command_never_reaches_the_arm_and_latches_a_fault():
    bench, send = moving_at(1.0)
    good, joint = bench.command, bench.controller.followers[0].joints[2]
    kd, joint.kd = joint.kd, math.nan
    bench.step()
    assert bench.command == good._replace(dq=(0.0,) * 8)
    joint.kd = kd
    bench.run(0.1, send)
    assert (bench.status.mode, bench.status.permit, bench.status.at_rest) == ("fault", None, True)
    assert "the last check denied right_j3" in bench.status.reason
    bench.order("clear")
    assert bench.status.mode == "holding"


@pytest.mark.parametrize("field", ["q", "dq"])
@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_a_backend_that_reads_no_number_leaves_the_arm_held_and_latched(field, bad):
    bench = RobotBench().following()
    good, bench.obey = bench.command, lambda arm, command: None
    bench.change(**{field: (bad,) * 8})
    bench.run(0.01)
    assert (bench.status.mode, bench.command) == ("fault", good)
