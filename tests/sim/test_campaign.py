"""The campaign finds nothing in the product, and does find each mechanism that is broken on purpose."""

import math

import pytest
from cmvr_es.edges.ume.tick import UmeTick

from cmvr_es.algorithms import collision
from cmvr_es.algorithms.obstacles import ObstacleSet
from cmvr_es.base.settings.robot import PlannerSettings
from cmvr_es.control import contact, gate, limiter, lowering, modes
from cmvr_es.devices.damiao import chain, codec, procedures
from cmvr_es.edges.robot import estop_input, lease, server, session, shared, teleoperation
from cmvr_es.edges.robot import planner_session as planner
from cmvr_es.sim.campaign.run import KINDS, run_once
from cmvr_es.wire import sequence as link


@pytest.mark.parametrize("first", range(0, len(KINDS), 5))
def test_every_kind_of_fault_is_survived(first):
    outcome = run_once(first, KINDS[first : first + 5])
    assert outcome.violations == [], "\n".join(outcome.timeline)
    assert outcome.faults == list(KINDS[first : first + 5])


@pytest.mark.parametrize("faults", [None, ["hostile_proposals", "external_stop_lost"]])
def test_the_same_seed_gives_the_same_run(faults):
    first = run_once(3, faults)
    assert first == run_once(3, faults)
    assert len(first.timeline) > 10


@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(261, id="restart while squeezing"),
        pytest.param(312, id="jump in the gripper"),
        pytest.param(618, id="silence while squeezing"),
        pytest.param(1295, id="home moves before it is answered"),
    ],
)
def test_rare_combinations_are_survived(seed):
    assert run_once(seed).violations == []


def enable_on_opening(patch):
    patch.setattr(procedures, "survey", procedures.enable)
    patch.setattr("cmvr_es.sim.campaign.run._LONGEST_RUN", 0.5)


def enable_on_clear(patch):
    clear = procedures.clear

    def clear_and_enable(*arguments):
        yield from clear(*arguments)
        yield from procedures.enable(*arguments)

    patch.setattr(procedures, "clear", clear_and_enable)
    patch.setattr("cmvr_es.sim.campaign.bus_watch._ORDER_REACH", 0.2)


def carry_the_engagement_over(patch):
    def follow_any_session(tick, now, engagement, view):
        engagement.session = view.session or engagement.session
        engagement.accepted = engagement.aligned = True

    patch.setattr(UmeTick, "_follow_robot", follow_any_session)


def never_expire(patch):
    setpoint = session.Setpoint
    patch.setattr(session, "Setpoint", lambda n, received, _, *rest: setpoint(n, received, math.inf, *rest))


def accept_any_sequence(patch):
    accept = link.SequenceTracker.accept
    patch.setattr(
        link.SequenceTracker,
        "accept",
        lambda sequences, now, _, echo: accept(sequences, now, 0.5 + sequences.heard, echo),
    )
    patch.setattr(
        link.SequenceTracker, "stamp", lambda sequences, now: (sequences._sent_at.append(now), (1, 0))[1]
    )


def follow_old_commands(patch):
    patch.setattr(link.SequenceTracker, "_since_sending", lambda *_: 0.0)
    patch.setattr(link.Watchdog, "expired", lambda *_: False)
    patch.setattr(
        link.Watchdog, "__init__", lambda dog, now, timeout: vars(dog).update(timeout=9.0, deadline=99.0)
    )


def feel_any_effort(patch):
    patch.setattr("cmvr_es.edges.ume.tick.effort_problem", lambda *_: None)


def skip_the_handshake(patch):
    patch.setattr(server, "differences", lambda *_: [])


def share_the_lease(patch):
    acquire = lease.Lease.acquire

    def take_it_anyway(self, *arguments):
        self.holder = None
        return acquire(self, *arguments)

    patch.setattr(lease.Lease, "acquire", take_it_anyway)


def keep_sending(patch):
    patch.setattr(chain, "MOST_UNANSWERED", 20)


def clear_every_motor(patch):
    clear = procedures.clear

    def clear_all(motors, clock):
        motors.port.send([(motor.id, codec.CLEAR_ERROR) for motor in motors.motors], math.inf)
        yield from clear(motors, clock)

    patch.setattr(procedures, "clear", clear_all)


def press_without_bound(patch):
    patch.setattr(contact.ContactBound, "stiffness", lambda bound, *_: bound._kp)
    patch.setattr(teleoperation, "leashed", lambda target, velocity, *_: (target, velocity))


def disable_at_once(patch):
    patch.setattr(lowering.Lowering, "finished", lambda *_: True)


def never_unlatch(patch):
    patch.setattr(modes.Interlock, "clear", lambda _: None)
    patch.setattr("cmvr_es.sim.campaign.run._WAY_OUT_TIME", 1.0)


def see_no_collision(patch):
    def sweep(*_):
        yield

    patch.setattr(collision.Clearance, "sweep", sweep)


def see_no_obstacle(patch):
    surround = collision.Clearance.surround
    patch.setattr(collision.Clearance, "surround", lambda clearance, *_: surround(clearance, (), 0.0))


def triple_the_limit(*names):
    def sabotage(patch):
        def loose(*values):
            limits = limiter.Limits(*values)
            return limits._replace(**{name: tuple(3.0 * x for x in getattr(limits, name)) for name in names})

        patch.setattr(gate, "Limits", loose)

    return sabotage


def obey_a_planner_without_the_lease(patch):
    take, submit, holders = planner.PlannerSession.take, planner.PlannerSession.submit, []
    patch.setattr(
        planner.PlannerSession, "take", lambda it, executor: (holders.append(it), take(it, executor))
    )
    patch.setattr(planner.PlannerSession, "submit", lambda _, *arguments: submit(holders[-1], *arguments))


def always_preempt(patch):
    patch.setattr(shared, "Lease", lambda _: lease.Lease(teleoperator_preempts=True))


def hand_over_on_the_move(patch):
    aim = teleoperation.Teleoperation.aim

    def aim_at_once(self, now, offered, q, dq):
        if self._grippers is None:
            self._hold_grippers(self._gate.limiter.q, q)
        return aim(self, now, offered, q, dq)

    patch.setattr(teleoperation.Teleoperation, "aim", aim_at_once)


def ignore_the_external_stop(patch):
    deadman = estop_input.Deadman
    patch.setattr(estop_input, "Deadman", lambda _, reason: deadman(math.inf, reason))


def wait_for_a_hung_planner(patch):
    patch.setattr(PlannerSettings, "watchdog", 9.0)


def trust_any_world(patch):
    patch.setattr(ObstacleSet, "problem", lambda *_: None)


def unbound_the_spring(patch):
    patch.setattr(
        "cmvr_es.edges.ume.leader.Leader.felt", property(lambda it: [2 * t for t in it.spring.torque])
    )


@pytest.mark.parametrize(
    ("sabotage", "fault", "rule"),
    [
        (enable_on_opening, "lost_reply", "invariant 1"),
        (enable_on_clear, "motor_fault_status", "invariant 2"),
        (carry_the_engagement_over, "link_cut", "invariant 3"),
        (never_expire, "link_half_open", "invariants 3 and 4"),
        (accept_any_sequence, "lost_reply", "invariant 5"),
        (follow_old_commands, "stall_then_burst", "invariants 3 and 4"),
        (feel_any_effort, "invalid_effort", "invariant 7"),
        (skip_the_handshake, "mismatched_client", "invariant 8"),
        (share_the_lease, "second_client", "single lease"),
        (keep_sending, "run_of_lost_replies", "stop sending when replies stop"),
        (clear_every_motor, "over_temperature", "clear spares healthy motors"),
        (press_without_bound, "follower_stops_tracking", "contact force is bounded"),
        (disable_at_once, "over_temperature", "never suddenly limp"),
        (never_unlatch, "over_temperature", "every mode has a way out"),
        (see_no_collision, "proposal_into_the_torso", "no collision"),
        (see_no_collision, "proposal_into_the_other_arm", "no collision"),
        (see_no_obstacle, "proposal_into_an_obstacle", "no collision"),
        (triple_the_limit("lower", "upper"), "proposal_past_the_limits", "position limit"),
        (triple_the_limit("velocity", "acceleration"), "proposal_past_the_limits", "velocity limit"),
        (triple_the_limit("acceleration"), "planner_hangs", "acceleration limit"),
        (triple_the_limit("jerk"), "planner_hangs", "jerk limit"),
        (obey_a_planner_without_the_lease, "rival_planner", "invariants 3 and 4"),
        (always_preempt, "wearer_preempts", "single lease"),
        (hand_over_on_the_move, "wearer_preempts", "the arm rests between holders"),
        (ignore_the_external_stop, "external_stop_lost", "invariants 3 and 4"),
        (wait_for_a_hung_planner, "planner_hangs", "invariants 3 and 4"),
        (trust_any_world, "world_expires_or_fails", "invariants 3 and 4"),
        (unbound_the_spring, "held_back_without_effort", "invariant 7"),
    ],
)
def test_the_checker_notices_a_broken_mechanism(monkeypatch, sabotage, fault, rule):
    sabotage(monkeypatch)
    found = (violation.rule for seed in range(6) for violation in run_once(seed, [fault]).violations)
    assert rule in found
