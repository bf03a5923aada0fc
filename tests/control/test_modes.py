"""Whatever the operator, the link and the motors do, in whatever order."""

import pytest
from hypothesis import settings, strategies
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from cmvr_es.base.joints import Switch
from cmvr_es.control.modes import Control
from cmvr_es.edges.robot.slot import CommandSlot
from tests.benches import POSE, RobotBench, UmeBench

QUICK = settings(max_examples=12, stateful_step_count=25, derandomize=True, deadline=None, database=None)
CONTROLS = strategies.sampled_from(list(Control))
WAITS = strategies.sampled_from([0.005, 0.04, 0.12])


class EitherEdge(RuleBasedStateMachine):
    def __init__(self, bench):
        super().__init__()
        self.bench, self.latched, self.may_move = bench, False, False

    def give(self, control):
        bench, before = self.bench, len(self.bench.switches)
        refusal = bench.order(control)
        if Switch.TORQUE_ON in bench.switches[before:]:
            assert (control, self.latched, refusal) == (Control.TORQUE_ON, False, None)
        if control in (Control.ESTOP, Control.DISENGAGE, Control.TORQUE_OFF):
            self.may_move = False
        cleared = control is Control.CLEAR and refusal is None
        self.latched = control is Control.ESTOP or (self.latched and not cleared)
        return refusal

    @rule()
    def a_motor_faults(self):
        self.bench.change(fault="broken")
        self.bench.step()
        self.latched, self.may_move = True, False

    @invariant()
    def only_clear_lifts_a_latch(self):
        assert (self.bench.status.mode in ("fault", "estop")) == self.latched


class RobotModes(EitherEdge):
    def __init__(self):
        super().__init__(RobotBench({"servo.lowering_s": 0.1}))

    @rule(control=CONTROLS)
    def the_operator_acts(self, control):
        self.give(control)

    @rule()
    def a_client_engages(self):
        self.bench.grant()
        self.may_move = not self.latched and all(self.bench.readings[0].driven)
        self.bench.step()

    @rule()
    def the_session_ends(self):
        self.bench.link, self.may_move = CommandSlot(reason="closed"), False
        self.bench.step()

    @rule(seconds=WAITS, commands=strategies.booleans())
    def time_passes(self, seconds, commands):
        self.bench.run(seconds, lambda: commands and self.bench.send((1.0, *POSE[1:])))
        self.may_move = self.may_move and (commands or seconds < 0.1)

    @invariant()
    def motion_needs_a_new_engage(self):
        assert self.may_move or self.bench.status.mode not in ("aligning", "following")

    def teardown(self):
        """Every mode has a way out."""
        self.bench.run(0.2)
        self.bench.order("clear")
        self.bench.following()


class UmeModes(EitherEdge):
    def __init__(self):
        super().__init__(UmeBench({"loop.ramp_s": 0.05}))
        self.session = 0

    def hear(self):
        self.bench.hear(str(self.session))

    @rule(control=CONTROLS)
    def the_operator_acts(self, control):
        if self.give(control) is None and control is Control.ENGAGE:
            self.may_move = True

    @rule()
    def the_link_reconnects(self):
        self.session, self.may_move = self.session + 1, False
        self.bench.run(0.005, self.hear)

    @rule(seconds=WAITS, states=strategies.booleans())
    def time_passes(self, seconds, states):
        self.bench.run(seconds, lambda: states and self.hear())
        self.may_move = self.may_move and (states or seconds < 0.1)

    @invariant()
    def commands_need_a_new_engage(self):
        assert self.may_move or not self.bench.status.intent.engagement

    def teardown(self):
        self.bench.run(0.15)
        self.bench.order("clear")
        self.bench.run(0.15)
        self.bench.engaged()


TestRobotModes, TestUmeModes = RobotModes.TestCase, UmeModes.TestCase
TestRobotModes.settings = TestUmeModes.settings = QUICK


@pytest.mark.parametrize("before", ["nothing", "an estop", "another fault"])
@pytest.mark.parametrize("make", [lambda: RobotBench().following(), lambda: UmeBench().engaged()])
def test_a_clear_does_not_lift_a_fault_that_arrives_with_it(make, before):
    bench = make()
    if before == "an estop":
        bench.order("estop", session="s")
    elif before == "another fault":
        bench.change(fault="right_j7 is too hot", driven=(True,) * 6 + (False, True))
        bench.step()
    bench.change(fault="right_j2 tripped", driven=(True, False, True, True, True, True, False, True))
    assert "a new fault came" in bench.order("clear")
    assert bench.status.mode in ("fault", "estop")
    assert Switch.CLEAR not in bench.switches
    bench.run(1.5)
    assert bench.order("clear") is None
