import math

import numpy as np
import pytest
import ruckig

from cmvr_es.base.joint_records import Target
from cmvr_es.control.robot.limiter import LONGEST_STEP, Limiter, Limits
from tests.entries import brake, track

PERIOD = 1 / 800
ROUNDING = 1 + 1e-6
# The simulated arm, the hardware template, and the four corners of what the settings allow.
LIMITS = Limits(
    lower=(-1.0, -0.2, -0.5, -0.5, -0.5, -0.5),
    upper=(1.0, 0.3, 0.5, 0.5, 0.5, 0.5),
    velocity=(4.0, 1.5, 20.0, 20.0, 20.0, 0.1),
    acceleration=(40.0, 15.0, 200.0, 200.0, 1.0, 1.0),
    jerk=(4000.0, 1500.0, 50_000.0, 50.0, 50_000.0, 50.0),
)


def one_joint(q=0.0):
    limiter = Limiter(Limits(*[values[:1] for values in LIMITS]), PERIOD)
    limiter.seat(0, q)
    return limiter


def motion_of(limiter):
    motion = limiter.motion
    return [part[: limiter.count] for part in (motion.q, motion.dq, motion.ddq)]


def chase(limiter, target, seconds, velocity=0.0):
    path = []
    for _ in range(round(seconds / PERIOD)):
        track(limiter, Target.of([target], [velocity]), PERIOD)
        path.append(limiter.motion.q[0])
    return np.array(path)


@pytest.mark.parametrize("period", [1 / 100, 1 / 800])
@pytest.mark.parametrize("seed", range(4))
def test_no_stream_of_targets_breaks_a_limit(seed, period):
    rng, limiter, rows = np.random.default_rng(seed), Limiter(LIMITS, period), []
    while len(rows) < 3000:
        target, velocity = (rng.normal(size=(2, 6)) * rng.choice([0, 0.3, 3, 1e6], size=(2, 6))).tolist()
        braking = rng.random() < 0.15
        for dt in period * rng.choice([0.2, 1, 1, 1, 2, 50], size=rng.choice([1, 3, 20, 200])):
            brake(limiter, dt) if braking else track(limiter, Target.of(target, velocity), dt)
            rows.append((*motion_of(limiter), (min(dt, LONGEST_STEP * period),) * 6))
    q, dq, ddq, dt = np.swapaxes(rows, 0, 1)
    assert np.all((np.subtract(LIMITS.lower, 1e-9) <= q) & (q <= np.add(LIMITS.upper, 1e-9)))
    for values, limit in ((q, LIMITS.velocity), (dq, LIMITS.acceleration), (ddq, LIMITS.jerk)):
        assert np.all(abs(np.diff(values, axis=0)) / dt[1:] <= np.multiply(limit, ROUNDING))


def test_legal_motion_is_tracked_to_a_tenth_of_a_degree():
    limiter, errors = one_joint(), []
    for t in np.arange(0, 3, PERIOD):
        track(
            limiter, Target.of([0.4 * math.sin(math.pi * t)], [0.4 * math.pi * math.cos(math.pi * t)]), PERIOD
        )
        errors.append(limiter.motion.q[0] - 0.4 * math.sin(math.pi * (t + PERIOD)))
    assert np.abs(errors[400:]).max() < math.radians(0.1)


@pytest.mark.parametrize("step", [0.001, 0.1, 0.9, -0.9])
def test_a_step_is_reached_without_overshoot(step):
    path = chase(one_joint(), step, 1.0) / step
    assert path.max() <= ROUNDING
    assert path[-1] == pytest.approx(1.0, abs=1e-4)


@pytest.mark.parametrize("start", [1.0, 1.05, -1.0, -1.05])
def test_at_or_outside_a_limit_a_joint_moves_inward_and_never_outward(start):
    limiter = one_joint(start)
    assert set(chase(limiter, 2 * start, 0.1, velocity=start)) == {start}
    path = chase(limiter, 0.0, 1.0)
    assert abs(path).max() <= abs(start)
    assert path[-1] == pytest.approx(0.0, abs=1e-4)


def test_braking_from_full_speed_takes_the_least_time_that_the_limits_allow():
    limiter, steps = one_joint(-1.0), 0
    chase(limiter, 1.0, 0.3)
    assert limiter.motion.dq[0] == pytest.approx(4.0)
    while not limiter.at_rest() and steps < 800:
        brake(limiter, PERIOD)
        steps += 1
    assert steps * PERIOD == pytest.approx(4 / 40 + 40 / 4000, abs=1.01 * PERIOD)


@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf])
def test_a_target_that_is_not_finite_moves_nothing_and_brakes_what_is_moving(bad):
    for target, velocity in ((bad, 0.0), (0.0, bad)):
        limiter = one_joint(0.5)
        assert set(chase(limiter, target, 0.01, velocity)) == {0.5}
        chase(limiter, -1.0, 0.05)
        braked = limiter.copy()
        chase(limiter, target, PERIOD, velocity)
        brake(braked, PERIOD)
        assert motion_of(limiter) == motion_of(braked)


@pytest.mark.parametrize("joint", range(6))
def test_the_closed_form_is_ruckigs_velocity_interface(joint):
    rng, plan = np.random.default_rng(joint), Limiter(LIMITS, PERIOD).joints[joint]
    generator, given, theirs = ruckig.Ruckig(1), ruckig.InputParameter(1), ruckig.Trajectory(1)
    given.control_interface = ruckig.ControlInterface.Velocity
    given.synchronization = ruckig.Synchronization.No
    given.max_acceleration, given.max_jerk = [plan.acceleration], [plan.jerk]
    for _ in range(200):
        shares = rng.uniform(-1.0, 1.0, 3) * rng.choice([0.0, 0.01, 1.0, 1.0], 3)
        v, a, goal = shares * (plan.velocity, plan.acceleration, plan.velocity)
        given.current_position, given.current_velocity, given.current_acceleration = [0.3], [v], [a]
        given.target_velocity = [goal]
        assert generator.calculate(given, theirs) == ruckig.Result.Working
        assert plan.plan(v, a, goal) == pytest.approx(theirs.duration, abs=1e-7)
        for time in rng.uniform(0.0, 1.2 * theirs.duration, 3):
            assert plan.after(0.3, v, a, time) == pytest.approx(np.ravel(theirs.at_time(time)), abs=1e-6)
