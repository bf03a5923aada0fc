"""The campaign finds each mechanism that is broken on purpose."""

import pytest

from cmvr_es.sim.campaign.run import run_once
from tests.sim import sabotages


@pytest.mark.parametrize(
    ("sabotage", "fault", "rule"),
    [
        (sabotages.enable_on_opening, "lost_reply", "invariant 1"),
        (sabotages.enable_on_clear, "motor_fault_status", "invariant 2"),
        (sabotages.carry_the_engagement_over, "link_cut", "invariant 3"),
        (sabotages.never_expire, "link_half_open", "invariants 3 and 4"),
        (sabotages.accept_any_sequence, "lost_reply", "invariant 5"),
        (sabotages.follow_old_commands, "stall_then_burst", "invariants 3 and 4"),
        (sabotages.feel_any_effort, "invalid_effort", "invariant 7"),
        (sabotages.skip_the_handshake, "mismatched_client", "invariant 8"),
        (sabotages.share_the_lease, "second_client", "single lease"),
        (sabotages.keep_sending, "run_of_lost_replies", "stop sending when replies stop"),
        (sabotages.clear_every_motor, "over_temperature", "clear spares healthy motors"),
        (sabotages.press_without_bound, "follower_stops_tracking", "contact force is bounded"),
        (sabotages.disable_at_once, "over_temperature", "never suddenly limp"),
        (sabotages.never_unlatch, "over_temperature", "every mode has a way out"),
        (sabotages.see_no_collision, "proposal_into_the_torso", "no collision"),
        (sabotages.see_no_collision, "proposal_into_the_other_arm", "no collision"),
        (sabotages.see_no_obstacle, "proposal_into_an_obstacle", "no collision"),
        (sabotages.triple_the_limit("lower", "upper"), "proposal_past_the_limits", "position limit"),
        (
            sabotages.triple_the_limit("velocity", "acceleration"),
            "proposal_past_the_limits",
            "velocity limit",
        ),
        (sabotages.triple_the_limit("acceleration"), "planner_hangs", "acceleration limit"),
        (sabotages.triple_the_limit("jerk"), "planner_hangs", "jerk limit"),
        (sabotages.obey_a_planner_without_the_lease, "rival_planner", "invariants 3 and 4"),
        (sabotages.always_preempt, "wearer_preempts", "single lease"),
        (sabotages.hand_over_on_the_move, "wearer_preempts", "the arm rests between holders"),
        (sabotages.ignore_the_external_stop, "external_stop_lost", "invariants 3 and 4"),
        (sabotages.wait_for_a_hung_planner, "planner_hangs", "invariants 3 and 4"),
        (sabotages.trust_any_world, "world_expires_or_fails", "invariants 3 and 4"),
        (sabotages.unbound_the_spring, "held_back_without_effort", "invariant 7"),
        (sabotages.unbind_the_guard("max_torque"), "lunge_against_the_guard", "wearer's torque limit"),
        (sabotages.unbind_the_guard("max_torque_rate"), "lunge_against_the_guard", "torque never steps"),
        (sabotages.see_no_collision, "lunge_into_a_zone", "no collision"),
        (sabotages.see_no_collision, "lunge_out_of_the_workspace", "no collision"),
        (sabotages.guard_the_reference_alone, "lunge_into_a_zone", "the real arm enters nothing"),
        (sabotages.guard_the_reference_alone, "lunge_out_of_the_workspace", "the real arm enters nothing"),
        (sabotages.guard_the_reference_alone, "lunge_into_the_torso", "the real arm enters nothing"),
        (sabotages.lift_any_weight, "reach_past_the_motors_strength", "model torque"),
        (sabotages.feed_any_torque_forward, "reach_past_the_motors_strength", "the whole command is bounded"),
        (sabotages.take_obstacles_to_stand_still, "obstacle_crosses_the_path", "no collision"),
        (sabotages.forget_obstacles_at_a_take_over, "wearer_takes_over_near_an_obstacle", "no collision"),
        (sabotages.believe_any_speed, "wild_speed_reading", "wild readings are not used"),
        (
            sabotages.take_a_stall_for_a_bus_fault,
            "stall_while_carrying_the_arm",
            "a stall does not drop the exoskeleton",
        ),
        (sabotages.never_ease, "gripper_overheats_on_a_grasp", "a hot gripper is eased"),
        (sabotages.never_ease, "elbow_rests_on_its_stop", "effort at rest is relaxed"),
        (sabotages.feed_back_into_a_free_arm, "let_go_while_pressing", "no kick when let go"),
        (sabotages.slacken_the_gripper_at_a_stop, "grasp_then_disengage", "a stop keeps the grasp"),
        (sabotages.keep_an_estop_to_itself, "estop_with_no_session", "an estop reaches the robot"),
        (sabotages.show_only_the_first_stop, "motor_fault_during_an_estop", "every fault is shown"),
    ],
)
@pytest.mark.slow
def test_the_checker_notices_a_broken_mechanism(monkeypatch, sabotage, fault, rule):
    sabotage(monkeypatch)
    found = (violation.rule for seed in range(12) for violation in run_once(seed, [fault]).violations)
    assert rule in found


@pytest.mark.parametrize(
    ("sabotage", "fault", "rule"),
    [
        (sabotages.never_give_way, "lunge_at_the_wall", "contact force is bounded"),
        (sabotages.wait_for_a_silent_arm, "arm_falls_silent", "a fault stops the whole arm"),
        (sabotages.enable_the_drives_on_clear, "arm_trips", "invariant 2"),
        (sabotages.let_the_clutch_slip, "reach_with_the_clutch_in", "the clutch holds the robot"),
        (sabotages.never_expire, "link_half_open", "invariants 3 and 4"),
        (sabotages.see_no_collision, "proposal_into_the_torso", "no collision"),
    ],
)
@pytest.mark.slow
def test_the_checker_notices_it_on_a_six_joint_arm(monkeypatch, sabotage, fault, rule):
    def rules(seed):
        return [violation.rule for violation in run_once(seed, [fault], follower="xarm6").violations]

    with monkeypatch.context() as patch:
        sabotage(patch)
        caught = next((seed for seed in range(6) if rule in rules(seed)), None)
    assert caught is not None
    assert rules(caught) == []
