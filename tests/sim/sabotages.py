"""Ways to break one safety mechanism each. They take pytest's `monkeypatch`."""

import math

import trio

from cmvr_es.algorithms import collision, obstacles
from cmvr_es.algorithms.obstacles import ObstacleSet
from cmvr_es.base.faults import Code, Objection
from cmvr_es.base.settings.robot import PlannerSettings
from cmvr_es.control.lowering import Lowering
from cmvr_es.control.robot import limiter
from cmvr_es.control.robot.controller import RobotController
from cmvr_es.control.ume.controller import UmeController
from cmvr_es.devices.damiao import chain, codec
from cmvr_es.devices.damiao.arm import DamiaoArm
from cmvr_es.devices.damiao.driver import Driver
from cmvr_es.devices.damiao.procedures import Goal, Stage
from cmvr_es.devices.remote import RemoteDriver
from cmvr_es.edges.base import Edge
from cmvr_es.edges.robot import estop_input, lease, server, session, shared
from cmvr_es.edges.robot import planner_session as planner
from cmvr_es.wire import sequence as link


def once_built(patch, kind, spoil):
    """Machine code cannot be patched, but the records that it works on can."""
    build = kind.__init__

    def build_and_spoil(record, *arguments, **keywords):
        build(record, *arguments, **keywords)
        spoil(record)

    patch.setattr(kind, "__init__", build_and_spoil)


def before_each(patch, kind, method, spoil):
    call = getattr(kind, method)
    patch.setattr(kind, method, lambda record, *arguments: (spoil(record), call(record, *arguments))[1])


def interpret(patch):
    patch.setattr("cmvr_es.base.compiled.INTERPRETED", True)


def blind_the_last_check(robot):
    for follower in robot.followers:
        for bounds in follower.check.joints:
            bounds.lower, bounds.upper, bounds.speed, bounds.spring = -math.inf, math.inf, math.inf, math.inf


def enable_on_opening(patch):
    once_built(patch, Driver, lambda driver: driver.procedure.begin(driver.chain, Goal.ENABLE))
    patch.setattr("cmvr_es.sim.campaign.run._LONGEST_RUN", 0.5)


def enable_on_clear(patch):
    def go_on_to_enable(driver):
        if (driver.procedure.goal, driver.procedure.stage) == (Goal.CLEAR, Stage.READ_REGISTERS):
            driver.procedure.goal = Goal.ENABLE

    before_each(patch, Driver, "read", go_on_to_enable)
    patch.setattr("cmvr_es.sim.campaign.bus._ORDER_REACH", 0.2)


def carry_the_engagement_over(patch):
    def follow_any_session(ume):
        view, engagement = ume.io.robot, ume.engagement
        if engagement.active:
            view.session = engagement.session = view.session or engagement.session
            view.has_released, view.received_at = False, ume.io.tick.time
            view.state.count, view.state.engagement = 8 * ume.io.tick.arm_count, engagement.number

    before_each(patch, UmeController, "step", follow_any_session)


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
    once_built(patch, RobotController, lambda robot: setattr(robot, "link_watchdog", 9.0))
    once_built(patch, UmeController, lambda ume: setattr(ume, "watchdog", 9.0))
    patch.setattr(link.SequenceTracker, "_since_sending", lambda *_: 0.0)
    patch.setattr(link.Watchdog, "expired", lambda *_: False)
    patch.setattr(
        link.Watchdog, "__init__", lambda dog, now, timeout: vars(dog).update(timeout=9.0, deadline=99.0)
    )


def feel_any_effort(patch):
    feed_back_into_a_free_arm(patch)  # Or the fade against kickback would hide it.
    before_each(patch, UmeController, "step", lambda ume: setattr(ume.io.robot.state, "effort_valid", True))


def skip_the_handshake(patch):
    patch.setattr(server, "differences", lambda *_: [])


def share_the_lease(patch):
    acquire = lease.Lease.acquire

    def take_it_anyway(self, *arguments):
        self.holder = None
        return acquire(self, *arguments)

    patch.setattr(lease.Lease, "acquire", take_it_anyway)


def keep_sending(patch):
    interpret(patch)
    patch.setattr(chain, "MOST_UNANSWERED", 20)


def clear_every_motor(patch):
    def clear_all(arm):
        if arm.driver.chain.fault.code:
            arm._bus.send([(motor, codec.CLEAR_ERROR) for motor in range(1, 9)], math.inf)

    before_each(patch, DamiaoArm, "clear_fault", clear_all)


def press_without_bound(patch):
    def unbind(robot):
        blind_the_last_check(robot)
        for joint in robot.engagement.joints:
            joint.contact_error = 1e3
        for follower in robot.followers:
            for joint in follower.joints:
                joint.contact_torque = joint.holding_torque = 1e3

    once_built(patch, RobotController, unbind)


def disable_at_once(patch):
    once_built(patch, Lowering, lambda lowering: setattr(lowering, "duration", 1e-6))


def never_unlatch(patch):
    def latch_again(controller):
        controller.interlock.latch = max(controller.interlock.latch, vars(controller).get("was", 0))
        controller.was = controller.interlock.latch

    for kind in (RobotController, UmeController):
        before_each(patch, kind, "step", latch_again)
    patch.setattr("cmvr_es.sim.campaign.run._WAY_OUT_TIME", 1.0)


def see_no_collision(patch):
    def sweep(*_):
        yield

    def forget_the_pairs(robot):
        distances = robot.gate.clearance.distances
        distances.pair_count = distances.fixed_pairs = 0

    patch.setattr(collision.PathChecker, "sweep", sweep)
    once_built(patch, RobotController, forget_the_pairs)


def see_no_obstacle(patch):
    surround = collision.PathChecker.surround
    patch.setattr(collision.PathChecker, "surround", lambda checker, *_: surround(checker, (), 0.0))
    before_each(patch, RobotController, "step", lambda robot: setattr(robot.guidance.obstacles, "count", 0))


def triple_the_limit(*names):
    def sabotage(patch):
        strict = limiter.Limits

        def loose(*values):
            limits = strict(*values)
            return limits._replace(**{name: tuple(3.0 * x for x in getattr(limits, name)) for name in names})

        patch.setattr(limiter, "Limits", loose)
        once_built(patch, RobotController, blind_the_last_check)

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
    before_each(patch, RobotController, "step", lambda robot: setattr(robot.teleoperation, "started", True))


def ignore_the_external_stop(patch):
    deadman = estop_input.Deadman
    patch.setattr(estop_input, "Deadman", lambda _, reason: deadman(math.inf, reason))


def wait_for_a_hung_planner(patch):
    patch.setattr(PlannerSettings, "watchdog", 9.0)


def trust_any_world(patch):
    def forget_all_doubt(robot):
        robot.guidance.doubt, robot.guidance.expires_at = Objection(), math.inf

    patch.setattr(ObstacleSet, "problem", lambda *_: None)
    before_each(patch, RobotController, "step", forget_all_doubt)


def unbound_the_spring(patch):
    feed_back_into_a_free_arm(patch)  # Or the fade against kickback would hide it.

    def double(ume):
        for leader in ume.leaders:
            for values in (leader.coupling.gate_stiffness, leader.spring.limits):
                values[:4] = [2.0 * value for value in values[:4]]  # More would throw the hand out of range.

    once_built(patch, UmeController, double)


def unbind_the_guard(name):
    def spoil(ume):
        for leader in ume.leaders:
            for joint, bounds in zip(leader.guard.joints, leader.check.joints, strict=True):
                setattr(joint, name, 1e6)
                bounds.torque = 1e6  # The last check would clip it too.

    return lambda patch: once_built(patch, UmeController, spoil)


def guard_the_reference_alone(patch):
    def predict_nothing(robot):
        for predictors in robot.gate.predictors:
            for predictor in predictors:
                predictor.count = 0

    once_built(patch, RobotController, predict_nothing)


def lift_any_weight(patch):
    def spoil(robot):
        for motor in robot.gate.torque.motors:
            motor.limit = math.inf

    once_built(patch, RobotController, spoil)


def feed_any_torque_forward(patch):
    def spoil(robot):
        for follower in robot.followers:
            for bounds in follower.check.joints:
                bounds.torque = 1e6

    lift_any_weight(patch)
    once_built(patch, RobotController, spoil)


def take_obstacles_to_stand_still(patch):
    track = obstacles._track
    patch.setattr(obstacles, "_track", lambda obstacle, *rest: track(obstacle._replace(velocity=()), *rest))


def forget_obstacles_at_a_take_over(patch):
    before_each(
        patch, RobotController, "step", lambda robot: setattr(robot, "inherited", obstacles.Obstacles())
    )


def believe_any_speed(patch):
    interpret(patch)
    patch.setattr("cmvr_es.devices.damiao.motor._SPEED_MARGIN", math.inf)
    patch.setattr("cmvr_es.control.robot.follower._FASTEST", math.inf)


def take_a_stall_for_a_bus_fault(patch):
    def spoil(ume):
        for reading in ume.io.tick.readings:
            if reading.fault.code is Code.LOCAL_WATCHDOG:
                reading.fault.code = Code.BUS_OFF

    before_each(patch, UmeController, "step", spoil)


def never_ease(patch):
    def spoil(robot):
        for follower in robot.followers:
            follower.easing.hot = math.inf
            for joint in follower.easing.joints:
                joint.resting_for = 0.0

    before_each(patch, RobotController, "step", spoil)


def feed_back_into_a_free_arm(patch):
    def spoil(ume):
        for leader in ume.leaders:
            leader.kickback.limits[:] = [math.inf] * len(leader.kickback.limits)
            leader.lowering.damping[4:7] = [0.0] * 3  # A loaded wrist's damping is the other half of it.

    once_built(patch, UmeController, spoil)


def slacken_the_gripper_at_a_stop(patch):
    def spoil(robot):
        for follower in robot.followers:
            gripper = follower.joints[7]
            gripper.contact_torque = gripper.holding_torque = (
                0.01 if robot.io.outputs.mode == "holding" else 2.0
            )

    before_each(patch, RobotController, "step", spoil)


def keep_an_estop_to_itself(patch):
    async def say_nothing(*_):
        await trio.lowlevel.checkpoint()

    patch.setattr("cmvr_es.edges.ume.link._Session._tell_estop", say_nothing)


def show_only_the_first_stop(patch):
    document = Edge.document
    patch.setattr(
        Edge, "document", lambda edge: document(edge) | {"reason": edge.status.reason, "warnings": []}
    )


def never_give_way(patch):
    once_built(patch, RobotController, lambda robot: setattr(robot.followers[0], "yields", False))


def wait_for_a_silent_arm(patch):
    once_built(patch, RemoteDriver, lambda driver: setattr(driver, "patience", math.inf))


def enable_the_drives_on_clear(patch):
    def spoil(driver):
        driver.request.torque_on = max(driver.request.torque_on, driver.request.clear)

    before_each(patch, RemoteDriver, "read", spoil)
    patch.setattr("cmvr_es.sim.campaign.bus._ORDER_REACH", 0.2)


def let_the_clutch_slip(patch):
    before_each(
        patch, UmeController, "step", lambda ume: setattr(ume.leaders[0].coupling, "is_clutched", False)
    )
