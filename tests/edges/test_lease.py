import pytest
from hypothesis import settings, strategies
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from cmvr_es.base.messages import ClientKind
from cmvr_es.control.robot.records import Permit
from cmvr_es.edges.robot.lease import Lease

TELEOPERATOR, PLANNER, OBSERVER = ClientKind.TELEOPERATOR, ClientKind.PLANNER, ClientKind.OBSERVER
SESSIONS = [(f"{kind} {number}", kind) for kind in ClientKind for number in (1, 2)]


class LeaseMachine(RuleBasedStateMachine):
    """Two sessions of each kind ask in any order, and give back any permit ever granted, however old."""

    @initialize(preempts=strategies.booleans())
    def the_settings_are_read(self, preempts):
        self.lease, self.preempts = Lease(teleoperator_preempts=preempts), preempts
        self.granted, self.valid = [], None

    @rule(client=strategies.sampled_from(SESSIONS), engagement=strategies.integers(1, 2))
    def a_client_asks(self, client, engagement):
        session, kind = client
        answer = self.lease.acquire(session, kind, engagement)
        takes_over = self.preempts and kind is TELEOPERATOR and self.valid and self.valid.kind is PLANNER
        if kind is OBSERVER:
            assert "observer" in answer
        elif self.valid and self.valid.session != session and not takes_over:
            assert f"held by a {self.valid.kind}" in answer
        else:
            assert answer == Permit(answer.epoch, session, kind, engagement)
            assert all(answer.epoch > earlier.epoch for earlier in self.granted)
            self.granted.append(answer)
            self.valid = answer

    @precondition(lambda self: self.granted)
    @rule(age=strategies.integers(0, 3))
    def a_permit_is_given_back(self, age):
        permit = self.granted[-1 - age % len(self.granted)]
        self.lease.release(permit)
        if permit is self.valid:
            self.valid = None

    @invariant()
    def only_the_newest_unreleased_permit_holds(self):
        assert self.lease.holder is self.valid


TestLease = LeaseMachine.TestCase
TestLease.settings = settings(
    max_examples=60, stateful_step_count=20, derandomize=True, deadline=None, database=None
)


@pytest.mark.parametrize("preempts", [False, True])
def test_the_only_take_over_is_a_teleoperators_from_a_planner_when_the_settings_allow_it(preempts):
    take_overs = []
    for holder in (TELEOPERATOR, PLANNER):
        for newcomer in ClientKind:
            lease = Lease(teleoperator_preempts=preempts)
            first = lease.acquire("first", holder, 1)
            second = lease.acquire("second", newcomer, 1)
            lease.release(first)  # The loser's goodbye must not free the winner's lease.
            if lease.holder == second:
                take_overs.append((holder, newcomer))
    assert take_overs == ([(PLANNER, TELEOPERATOR)] if preempts else [])
