from hypothesis import settings, strategies
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from cmvr_es.messages import ClientKind
from cmvr_es.safety.lease import Lease, Permit


class LeaseMachine(RuleBasedStateMachine):
    """Sessions ask in any order, and give back any permit that was ever granted, however old."""

    def __init__(self):
        super().__init__()
        self.lease, self.granted, self.valid = Lease(), [], None

    @rule(session=strategies.sampled_from("ab"), kind=strategies.sampled_from(ClientKind))
    def a_client_asks(self, session, kind):
        answer = self.lease.acquire(session, kind, engagement=1)
        if kind is ClientKind.OBSERVER:
            assert "observer" in answer
        elif self.valid and self.valid.session != session:
            assert f"held by a {self.valid.kind}" in answer
        else:
            assert answer == Permit(answer.epoch, session, kind, 1)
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
    max_examples=30, stateful_step_count=20, derandomize=True, deadline=None, database=None
)
